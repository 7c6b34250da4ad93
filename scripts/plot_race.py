"""Draws docs/race.svg from the bench.json of `legged-rl bench race=true`: python scripts/plot_race.py BENCH_JSON"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

from legged_rl.evaluate.report.charts import picture

TRAINERS = {"legged_rl": "legged-rl, default recipe", "rsl_rl": "rsl_rl 6.1, tuned, with gentler pushes"}
ERRORS = {"planar_error": "Velocity error (m/s)", "yaw_error": "Yaw rate error (rad/s)"}


def draw(figure: Figure, race: dict) -> None:
    figure.set_figheight(2.8)
    for axes, (key, label) in zip(figure.subplots(1, 2), ERRORS.items(), strict=True):
        for colour, (trainer, name) in enumerate(TRAINERS.items()):
            for number, run in enumerate(race[trainer]["seeds"]):
                seconds, errors = zip(*((point["seconds"], point[key]) for point in run["curve"]), strict=True)
                axes.plot(seconds, errors, f"C{colour}.-", lw=1, label=None if number else name)
        axes.set(xlabel="Training time on two CPU cores (s)", ylabel=label, xlim=0, ylim=0)
    figure.axes[0].legend()


if __name__ == "__main__":
    results = json.loads(Path(sys.argv[1]).read_bytes())
    (Path(__file__).parents[1] / "docs/race.svg").write_bytes(picture(draw, 8.5, "svg", results["race"]))

"""The suite's results, for a terminal."""

from itertools import zip_longest
from typing import Any

from rich import box
from rich.table import Table

GAIT_ROWS = {  # key -> label, format
    "speed": ("speed", "{:.2f} m/s"),
    "cost_of_transport": ("cost of transport", "{:.2f}"),
    "swing_height": ("lowest foot swing", "{:.3f} m"),
    "slip": ("slip", "{:.3f} m/s"),
    "peak_power": ("peak power", "{:.0f} W"),
    "target_change": ("target change", "{:.3f} rad a step"),
    "torque_saturation": ("at the torque limit", "{:.1%}"),
    "touchdown_speed": ("touchdown speed", "{:.2f} m/s"),
}
OBSTACLE_ROWS = {  # key -> label, unit
    "stairs": ("Stairs up", "cm"),
    "stairs_blanked": ("Stairs up,\nimage blanked", "cm"),
    "stairs_down": ("Stairs down", "cm"),
    "blocks": ("Blocks", "cm"),
    "slopes": ("Slope up", "degrees"),
    "slopes_down": ("Slope down", "degrees"),
}


def score_table(columns: dict[str, dict[str, Any]]) -> Table:
    """One column for each of the named results."""
    title = "Evaluation in {sim}, seed {seed}".format(**next(iter(columns.values())))
    table = Table("Scenario", "Case", *columns, title=title, box=box.SIMPLE_HEAD, pad_edge=False)
    sections = [_sections(results) for results in columns.values()]
    for scenario, cases in max(sections, key=len).items():
        labels = scenario.splitlines()
        for label, case in zip_longest(labels, cases, fillvalue=""):
            table.add_row(label, case, *(cells.get(scenario, {}).get(case, "-") for cells in sections))
    return table


def _sections(results: dict[str, Any]) -> dict[str, dict[str, str]]:
    tracking = "{planar_error:.3f} {yaw_error:.3f} {falls}/{trials}"
    gait, standing = results["gait"], results["standing"]
    return {
        "Tracking:\nm/s, rad/s,\nfalls": {
            name.replace("_", " "): tracking.format(**row) for name, row in results["tracking"].items()
        },
        "Pushes": {f"{speed} m/s": f"{share:.0%} survived" for speed, share in results["pushes"].items()},
        **{
            label: {f"{size} {unit}": f"{share:.0%} crossed" for size, share in results[key].items()}
            for key, (label, unit) in OBSTACLE_ROWS.items()
            if key in results
        },
        "Gait at 1 m/s": {
            label: "-" if gait[key] is None else form.format(gait[key]) for key, (label, form) in GAIT_ROWS.items()
        },
        "Standing": {
            "drift": f"{standing['drift']:.3f} m",
            "power": f"{standing['power']:.1f} W",
            "falls": str(standing["falls"]),
        },
    }

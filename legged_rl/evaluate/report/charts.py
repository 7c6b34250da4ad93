"""The report's charts, as SVG."""

import io
import math
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from legged_rl.evaluate.report.history import History
from legged_rl.evaluate.report.tour import Tour
from legged_rl.task.gaits import VELOCITY_UNITS

WIDTH = 10  # inches
MAX_POINTS = 500  # on a line
STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "text.parse_math": False,
}
CURVES = {
    "reward": "Reward a step",
    "episode_return": "Return of an episode",
    "episode_steps": "Steps in an episode",
    "planar_error": "Planar error, m/s",
    "yaw_error": "Yaw error, rad/s",
    "curriculum": "Share of the commands opened",
    "terrain_level": "Terrain level",
    "loss/imitation": "Imitation loss",
    "entropy": "Entropy",
}
HEAT_MAPS = {"weight": "Curriculum weight", "planar_error": CURVES["planar_error"], "yaw_error": CURVES["yaw_error"]}


def chart(draw: Callable[Concatenate[Figure, ...], None]) -> Callable[..., bytes]:
    """Hands `draw` an empty figure, and returns what it drew."""

    @wraps(draw)
    def svg(*args: Any) -> bytes:
        with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure, file = Figure(layout="constrained"), io.BytesIO()
            draw(figure, *args)
            figure.savefig(file, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return file.getvalue()

    return svg


@chart
def learning_curves(figure: Figure, histories: dict[str, History]) -> None:
    names = [name for name in CURVES if any(name in history.curves for history in histories.values())]
    rows = math.ceil(len(names) / 4)
    figure.set_size_inches(WIDTH, 2.1 * rows + 0.3)
    lines = {}
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, 4, place, title=CURVES[name], xlabel="Steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(nbins=4)
        for index, (label, history) in enumerate(histories.items()):
            if name in history.curves:
                points = np.stack([history.curves["steps"], history.curves[name]], 1)
                points = _thinned(points[np.isfinite(points[:, 1])])
                (lines[label],) = axes.plot(*points.T, f"C{index}", lw=1, marker="." if len(points) < 20 else "")
    if len(lines) > 1:
        figure.legend(lines.values(), lines, loc="outside upper left", ncols=3)


@chart
def reward_shares(figure: Figure, history: History) -> None:
    means = {name[7:]: history.late_mean(name) for name in history.curves if name.startswith("reward/")}
    names, whole = sorted(means, key=means.__getitem__), sum(map(abs, means.values())) or 1
    shares = [100 * means[name] / whole for name in names]
    figure.set_size_inches(WIDTH, 0.22 * len(names) + 0.6)
    axes = figure.add_subplot(xlabel="% of the sum of all terms' sizes")
    bars = axes.barh(names, shares, color=["C0" if share > 0 else "C3" for share in shares])
    axes.bar_label(
        bars, [f"{share:.1f}% ({means[name]:+.3g})" for name, share in zip(names, shares, strict=True)], padding=3
    )
    axes.use_sticky_edges = False
    axes.margins(0.18, 0.02)


@chart
def bin_maps(figure: Figure, history: History) -> None:
    """Over the two commands with the most bins. Each gait has a row."""
    assert history.commands
    ranges = {name: getattr(history.commands, name) for name in VELOCITY_UNITS}
    hidden = min(("vy", "yaw_rate", "vx"), key=lambda name: ranges[name].bins)
    across, up = (name for name in ranges if name != hidden)
    gaits = history.commands.gaits.names if history.commands.gaits else [""]
    figure.set_size_inches(WIDTH, 2.1 * len(gaits) + 0.6)
    grid = figure.subplots(len(gaits), len(history.bins), squeeze=False, sharex=True, sharey=True)
    edges = [np.linspace(*_widened(*ranges[name].range), ranges[name].bins + 1) for name in (across, up)]
    for column, (name, values) in zip(grid.T, history.bins.items(), strict=True):
        cells = np.ma.masked_invalid(values.reshape(len(gaits), *(axis.bins for axis in ranges.values())))
        cells = cells.mean(1 + list(ranges).index(hidden))
        colours = (
            {"cmap": "Blues", "vmax": 1} if name == "weight" else {"cmap": "YlOrRd", "vmax": cells.filled(0).max() or 1}
        )
        for axes, layer in zip(column, cells, strict=True):
            axes.set_facecolor("0.85")
            mesh = axes.pcolormesh(*edges, layer.T, vmin=0, **colours)
        figure.colorbar(mesh, ax=column, aspect=20 * len(gaits))
        column[0].set_title(HEAT_MAPS[name])
        column[-1].set_xlabel(f"{across}, {VELOCITY_UNITS[across]}")
    for axes, gait in zip(grid[:, 0], gaits, strict=True):
        axes.set_ylabel(f"{gait}\n{up}, {VELOCITY_UNITS[up]}".strip())


@chart
def velocities(figure: Figure, tours: dict[str, Tour]) -> None:
    figure.set_size_inches(WIDTH, 4.6)
    panels, lines = figure.subplots(len(VELOCITY_UNITS), sharex=True), {}
    for index, (label, tour) in enumerate(tours.items()):
        time = _thinned(tour.dt * np.arange(len(tour.asked)))
        real, asked = _thinned(tour.velocity), _thinned(tour.asked)
        for axis, axes in enumerate(panels):
            (lines["commanded"],) = axes.plot(time, asked[:, axis], "k--", lw=1, zorder=3)
            (lines[f"real: {label}"],) = axes.plot(time, real[:, axis], f"C{index}", lw=1)
    for axes, (name, unit) in zip(panels, VELOCITY_UNITS.items(), strict=True):
        axes.set(ylabel=f"{name}, {unit}", xmargin=0)
    panels[-1].set_xlabel("Time, s")
    figure.legend(lines.values(), lines, loc="outside upper left", ncols=4)


@chart
def footfalls(figure: Figure, tours: dict[str, Tour]) -> None:
    figure.set_size_inches(WIDTH, 1.35 * len(tours) + 0.4)
    panels = figure.subplots(len(tours), squeeze=False, sharex=True)[:, 0]
    for index, (axes, (label, tour)) in enumerate(zip(panels, tours.items(), strict=True)):
        for row, contact in enumerate(tour.contact.T):
            edges = tour.dt * np.flatnonzero(np.diff(contact, prepend=False, append=False)).reshape(-1, 2)
            axes.broken_barh([(down, up - down) for down, up in edges], (row - 0.35, 0.7), facecolor=f"C{index}")
        for start, leg in zip([0, *(leg.end for leg in tour.legs)], tour.legs, strict=False):
            axes.axvline(start, color="0.4", lw=0.8)
            axes.text(start + 0.04, -0.6, leg.caption, fontsize=7)
        axes.set_yticks(range(len(tour.robot.feet)), tour.robot.feet)
        axes.set(
            xlim=(0, tour.legs[-1].end), ylim=(len(tour.robot.feet) - 0.5, -1.2), title=label if len(tours) > 1 else ""
        )
    panels[-1].set_xlabel("Time, s")


@chart
def torques(figure: Figure, tours: dict[str, Tour]) -> None:
    figure.set_size_inches(WIDTH, 1.8 * len(tours) + 0.7)
    panels = figure.subplots(len(tours), squeeze=False)[:, 0]
    for index, (axes, (label, tour)) in enumerate(zip(panels, tours.items(), strict=True)):
        names = [name.removesuffix("_joint") for name in tour.robot.joint_names]
        places = np.arange(len(names))
        axes.bar(names, np.abs(tour.torque).max(0), 0.6, color=f"C{index}", alpha=0.35, label="peak")
        axes.bar(names, np.sqrt(np.square(tour.torque).mean(0)), 0.6, color=f"C{index}", label="RMS")
        axes.hlines(
            tour.robot.torque_limit * tour.robot.motor_strength, places - 0.42, places + 0.42, "k", label="limit"
        )
        axes.set(ylabel="N m", xmargin=0.01, title=label if len(tours) > 1 else "")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper left", ncols=3)


def _thinned(values: np.ndarray) -> np.ndarray:
    """Means of runs of rows."""
    if len(values) <= MAX_POINTS:
        return values
    return np.array([part.mean(0) for part in np.array_split(values, MAX_POINTS)])


def _widened(low: float, high: float) -> tuple[float, float]:
    return (low, high) if low < high else (low - 0.05, high + 0.05)

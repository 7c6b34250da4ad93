"""The report's charts, as SVG."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable
from functools import partial, wraps
from itertools import cycle
from typing import Any, Concatenate, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from legged_rl.evaluate.report.demos import Demo
from legged_rl.evaluate.report.history import History, band, thinned
from legged_rl.task.gaits import VELOCITY_UNITS

WIDE, NARROW = 10, 3.9  # inches. On a phone the narrow one is shown, with its text at the size that it was given
STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "pdf.fonttype": 42,  # TrueType, which journals ask for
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


class Chart(NamedTuple):
    """One chart as two SVG files, for wide and for narrow screens."""

    wide: bytes
    narrow: bytes


def chart(draw: Callable[Concatenate[Figure, ...], None]) -> Callable[..., Chart]:
    """Makes a `Chart` from a function that fills an empty figure and sets its height."""

    @wraps(draw)
    def both(*args: Any) -> Chart:
        return Chart(*(picture(draw, width, "svg", *args) for width in (WIDE, NARROW)))

    return both


def picture(draw: Callable[Concatenate[Figure, ...], None], width: float, kind: str, *args: Any) -> bytes:
    """An `svg` or a `pdf` file."""
    unwanted = {"svg": ("Creator", "Date", "Format", "Type"), "pdf": ("Creator", "CreationDate")}[kind]
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, file = Figure((width, 1), layout="constrained"), io.BytesIO()
        draw(figure, *args)
        figure.savefig(file, format=kind, metadata=dict.fromkeys(unwanted))
    return file.getvalue()


def is_narrow(figure: Figure) -> bool:
    return figure.get_figwidth() < WIDE


def draw_curves(figure: Figure, groups: dict[str, list[History]]) -> None:
    """Draws learning curves. A group of runs is drawn as their mean, in a band of one standard deviation."""
    names = [name for name in CURVES if any(name in run.curves for runs in groups.values() for run in runs)]
    columns, legend_columns = (1, 1) if is_narrow(figure) else (4, 3)
    rows, lines = math.ceil(len(names) / columns), {}
    figure.set_figheight(
        (1.6 if is_narrow(figure) else 2.1) * rows + 0.1 + 0.2 * math.ceil(len(groups) / legend_columns)
    )
    for place, name in enumerate(names, 1):
        axes = figure.add_subplot(rows, columns, place, title=CURVES[name], xlabel="Steps")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.locator_params(nbins=4)
        for index, (label, runs) in enumerate(groups.items()):
            steps, mean, std = band(runs, name)
            if len(steps):
                (lines[label],) = axes.plot(steps, mean, f"C{index}", lw=1, marker="." if len(steps) < 20 else "")
            if len(steps) and len(runs) > 1:
                axes.fill_between(steps, mean - std, mean + std, color=f"C{index}", alpha=0.25, lw=0)
    if len(groups) > 1 or any(len(runs) > 1 for runs in groups.values()):
        figure.legend(
            lines.values(), map(partial(_wrapped, width=48), lines), loc="outside upper left", ncols=legend_columns
        )


learning_curves = chart(draw_curves)


@chart
def reward_shares(figure: Figure, history: History) -> None:
    means = {name[7:]: history.late_mean(name) for name in history.curves if name.startswith("reward/")}
    names, whole = sorted(means, key=means.__getitem__), sum(map(abs, means.values())) or 1
    shares = [100 * means[name] / whole for name in names]
    figure.set_figheight(0.22 * len(names) + 0.6)
    axes = figure.add_subplot(xlabel="% of all terms' summed sizes")
    axes.barh(names, shares, color=["C0" if share > 0 else "C3" for share in shares])
    labels = [f"{share:.1f}% ({means[name]:+.3g})" for name, share in zip(names, shares, strict=True)]
    axes.secondary_yaxis("right").set_ticks(range(len(names)), labels)
    axes.margins(y=0.02)


@chart
def bin_maps(figure: Figure, history: History) -> None:
    """Draws heat maps over the two commands with the most bins. Each gait has a row."""
    assert history.commands
    ranges = {name: getattr(history.commands, name) for name in VELOCITY_UNITS}
    hidden = min(("vy", "yaw_rate", "vx"), key=lambda name: ranges[name].bins)
    across, up = (name for name in ranges if name != hidden)
    gaits = history.commands.gaits.names if history.commands.gaits else [""]
    rows, columns = (len(gaits) * len(history.bins), 1) if is_narrow(figure) else (len(gaits), len(history.bins))
    figure.set_figheight(2.1 * rows + 0.6)
    grid = figure.subplots(rows, columns, squeeze=False, sharey=True).T.reshape(-1, len(gaits))  # [map, gait]
    edges = [np.linspace(*_widened(*ranges[name].range), ranges[name].bins + 1) for name in (across, up)]
    for column, (name, values) in zip(grid, history.bins.items(), strict=True):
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
    for axes, gait in zip(grid.flat[:rows], cycle(gaits)):
        axes.set_ylabel(f"{gait}\n{up}, {VELOCITY_UNITS[up]}".strip())


@chart
def velocities(figure: Figure, demos: dict[str, Demo]) -> None:
    figure.set_figheight(4.6 + 0.2 * len(demos) * is_narrow(figure))
    panels, lines = figure.subplots(len(VELOCITY_UNITS), sharex=True), {}
    for index, (label, demo) in enumerate(demos.items()):
        time = thinned(demo.dt * np.arange(len(demo.asked)))
        real, asked = thinned(demo.velocity), thinned(demo.asked)
        for axis, axes in enumerate(panels):
            (lines["commanded"],) = axes.plot(time, asked[:, axis], "k--", lw=1, zorder=3)
            (lines[f"real: {label}"],) = axes.plot(time, real[:, axis], f"C{index}", lw=1)
    for axes, (name, unit) in zip(panels, VELOCITY_UNITS.items(), strict=True):
        axes.set(ylabel=f"{name}, {unit}", xmargin=0)
    panels[-1].set_xlabel("Time, s")
    figure.legend(lines.values(), lines, loc="outside upper left", ncols=1 if is_narrow(figure) else 4)


@chart
def footfalls(figure: Figure, demos: dict[str, Demo]) -> None:
    figure.set_figheight((2.6 if is_narrow(figure) else 1.35) * len(demos) + 0.4)
    panels = figure.subplots(len(demos), squeeze=False, sharex=True)[:, 0]
    for index, (axes, (label, demo)) in enumerate(zip(panels, demos.items(), strict=True)):
        for row, contact in enumerate(demo.contact.T):
            edges = demo.dt * np.flatnonzero(np.diff(contact, prepend=False, append=False)).reshape(-1, 2)
            axes.broken_barh([(down, up - down) for down, up in edges], (row - 0.35, 0.7), facecolor=f"C{index}")
        for start, segment in zip([0, *(segment.end for segment in demo.segments)], demo.segments, strict=False):
            axes.axvline(start, color="0.4", lw=0.8)
            if is_narrow(figure):  # upright, above the bars
                axes.text(start + 0.04, -0.6, _wrapped(segment.caption, 20), fontsize=9, rotation=90, va="bottom")
            else:
                axes.text(start + 0.04, -0.6, segment.caption, fontsize=7)
        axes.set_yticks(range(len(demo.robot.feet)), demo.robot.feet)
        axes.set(xlim=(0, max(other.seconds for other in demos.values())), title=label if len(demos) > 1 else "")
        axes.set_ylim(len(demo.robot.feet) - 0.5, -6 if is_narrow(figure) else -1.2)
    panels[-1].set_xlabel("Time, s")


@chart
def torques(figure: Figure, demos: dict[str, Demo]) -> None:
    figure.set_figheight((2.3 if is_narrow(figure) else 1.8) * len(demos) + 0.7)
    panels = figure.subplots(len(demos), squeeze=False)[:, 0]
    for index, (axes, (label, demo)) in enumerate(zip(panels, demos.items(), strict=True)):
        names = [name.removesuffix("_joint") for name in demo.robot.joint_names]
        places = np.arange(len(names))
        axes.bar(names, np.abs(demo.torque).max(0), 0.6, color=f"C{index}", alpha=0.35, label="peak")
        axes.bar(names, np.sqrt(np.square(demo.torque).mean(0)), 0.6, color=f"C{index}", label="RMS")
        axes.hlines(
            demo.robot.torque_limit * demo.robot.motor_strength, places - 0.42, places + 0.42, "k", label="limit"
        )
        axes.tick_params("x", labelrotation=90 * (is_narrow(figure) or sum(map(len, names)) > 110))
        axes.set(ylabel="N m", xmargin=0.01, title=label if len(demos) > 1 else "")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper left", ncols=3)


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(text, width, max_lines=3)


def _widened(low: float, high: float) -> tuple[float, float]:
    return (low, high) if low < high else (low - 0.05, high + 0.05)

"""What `fit` shows: its table, its warnings, and a page of measured against simulated joints."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from rich import box
from rich.table import Table

from legged_rl.deploy.fitting.estimate import Fit
from legged_rl.deploy.fitting.log import Log
from legged_rl.deploy.fitting.replay import MAX_LATENCY
from legged_rl.evaluate.report.charts import chart, is_narrow
from legged_rl.evaluate.report.page import render

# key -> its heading, its decimals, and the standard error up to which it is determined, however small it is itself
JOINT_PARAMETERS = {
    "joint_damping": ("Damping,\nN m s/rad", 3, 0.02),
    "joint_friction": ("Friction,\nN m", 2, 0.05),
    "armature": ("Armature,\nkg m^2", 4, 0.001),
    "motor_strength": ("Strength", 2, 0.0),
}
DETERMINED_SHARE, DETERMINED_LATENCY = 0.15, 0.002  # standard errors: of a joint's figure, and in s
POOR_FIT = 0.03  # rad
SHOWN_SECONDS = 3.2


def fit_warnings(summary: dict[str, Any]) -> list[str]:
    errors, warnings = summary["errors"], []
    vague = ["latency"] * (errors["latency"] > DETERMINED_LATENCY)
    for key, (_, _, enough) in JOINT_PARAMETERS.items():
        if count := sum(
            errors[key][name] > max(DETERMINED_SHARE * value, enough) for name, value in summary[key].items()
        ):
            vague.append(f"{key} at {count} of {len(errors[key])} joints")
    if vague:
        warnings.append(f"Poorly determined: {', '.join(vague)}. Quicker and more varied motion shows them better.")
    if summary["rms_after"] > min(POOR_FIT, summary["rms_before"]) or summary["latency"] > 0.99 * MAX_LATENCY:
        warnings.append(
            "The fitted robot follows the log badly, or no better than the given one. Check the gains and base=."
        )
    return warnings


def fit_table(summary: dict[str, Any]) -> Table:
    table = Table("Joint", *(entry[0] for entry in JOINT_PARAMETERS.values()), box=box.SIMPLE_HEAD, pad_edge=False)
    for name, cells in _rows(summary).items():
        table.add_row(name, *cells)
    return table


def write_fit_page(summary: dict[str, Any], fit: Fit, log: Log, path: Path) -> None:
    rows, errors = _rows(summary), (fit.rms(angles, log, 0) for angles in (fit.before, fit.after))
    for cells, before, after in zip(rows.values(), *errors, strict=True):
        cells += [f"{before:.4f}", f"{after:.4f}"]
    headings = [*(entry[0] for entry in JOINT_PARAMETERS.values()), "Error before,\nrad", "Error after,\nrad"]
    parts = {"title": f"{summary['robot']}, fitted to {log.path.name}", "headings": headings, "rows": rows}
    render("fit.html", parts | {"fit": summary, "joints": _joints(fit, log, list(rows))}, path)


def _rows(summary: dict[str, Any]) -> dict[str, list[str]]:
    return {
        name: [
            f"{summary[key][name]:.{decimals}f} ± {summary['errors'][key][name]:.{decimals}f}"
            for key, (_, decimals, _) in JOINT_PARAMETERS.items()
        ]
        for name in summary["armature"]
    }


@chart
def _joints(figure: Figure, fit: Fit, log: Log, names: list[str]) -> None:
    """Each joint's angles, and below them the errors, about the middle of the rows that the fit did not see."""
    middle = fit.unseen[len(fit.unseen) // 2]
    rows = np.flatnonzero(np.abs(log.time - log.time[middle]) < SHOWN_SECONDS / 2)
    columns = 1 if is_narrow(figure) else 3
    time, lines = log.time[rows], -(-len(names) // columns)
    figure.set_figheight(2.6 * lines)
    grid = figure.subplots(2 * lines, columns, squeeze=False, sharex=True, height_ratios=[2, 1] * lines)
    for joint, name in enumerate(names):
        angles, errors = grid[2 * (joint // columns) :, joint % columns][:2]
        measured = log.pos[rows, joint]
        angles.plot(time, log.target[rows, joint], color="0.8", linewidth=0.8, label="target")
        angles.plot(time, measured, color="k", linewidth=2, label="measured")
        for label, colour, simulated in (("before", "C3", fit.before), ("after", "C9", fit.after)):
            angles.plot(time, simulated[rows, joint], color=colour, linewidth=1, label=label)
            errors.plot(time, simulated[rows, joint] - measured, color=colour, linewidth=1)
        for axes in (angles, errors):
            unseen = np.isin(rows, fit.unseen)
            axes.fill_between(time, 0, 1, unseen, color="0.93", transform=axes.get_xaxis_transform(), zorder=0)
        angles.set(title=name, ylabel="rad" * (joint % columns == 0))
        errors.set(ylabel="error" * (joint % columns == 0))
    figure.supxlabel("Time, s", fontsize=9)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=columns + 1)

"""The suite's results as a table, for the terminal and the report."""

from itertools import zip_longest
from typing import Any

from rich import box
from rich.table import Table

from legged_rl.evaluate.gaits import followed
from legged_rl.evaluate.size import GAIT_SPEED, PAYLOAD, Size
from legged_rl.task.gaits import GAIT_UNITS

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
    "stairs_down_blanked": ("Stairs down,\nimage blanked", "cm"),
    "blocks": ("Blocks", "cm"),
    "slopes": ("Slope up", "degrees"),
    "slopes_down": ("Slope down", "degrees"),
}


def score_rows(columns: dict[str, dict[str, Any]]) -> dict[str, dict[str, list[str]]]:
    """Scenario -> case -> a cell for each of the named results. A scenario's name may have several lines."""
    rows: dict[str, dict[str, list[str]]] = {}
    for column, results in enumerate(columns.values()):
        for scenario, cases in _sections(results).items():
            for case, cell in cases.items():
                rows.setdefault(scenario, {}).setdefault(case, ["-"] * len(columns))[column] = cell
    return rows


def score_title(columns: dict[str, dict[str, Any]]) -> str:
    sims = dict.fromkeys(results["sim"] for results in columns.values())
    return f"Evaluation in {' and '.join(sims)}, seed {next(iter(columns.values()))['seed']}"


def score_table(columns: dict[str, dict[str, Any]]) -> Table:
    table = Table("Scenario", "Case", *columns, title=score_title(columns), box=box.SIMPLE_HEAD, pad_edge=False)
    for scenario, cases in score_rows(columns).items():
        for label, case in zip_longest(scenario.splitlines(), cases, fillvalue=""):
            table.add_row(label, case, *cases.get(case, ()))
    return table


def _sections(results: dict[str, Any]) -> dict[str, dict[str, str]]:
    tracking = "{planar_error:.3f} {yaw_error:.3f} {falls}/{trials}"
    gait, standing = results["gait"], results["standing"]
    scale = Size(**results["scale"])
    names = {"payload_4kg": f"payload {PAYLOAD * scale.payload:g}kg"}
    blanked = {"image blanked": results["tracking_blanked"]} if "tracking_blanked" in results else {}
    return {
        "Tracking:\nm/s, rad/s,\nfalls": {
            names.get(name, name.replace("_", " ")): tracking.format(**row)
            for name, row in (results["tracking"] | blanked).items()
        },
        "Pushes": {f"{speed} m/s": f"{share:.0%} survived" for speed, share in results["pushes"].items()},
        **{
            label: {
                f"{size} {unit}": _crossed(share, results["slow"][key][size]) for size, share in results[key].items()
            }
            for key, (label, unit) in OBSTACLE_ROWS.items()
            if key in results
        },
        f"Gait at {GAIT_SPEED * scale.speed:g} m/s": {
            label: "-" if gait[key] is None else form.format(gait[key]) for key, (label, form) in GAIT_ROWS.items()
        },
        "Standing": {
            "drift": f"{standing['drift']:.3f} m",
            "power": f"{standing['power']:.1f} W",
            "falls": str(standing["falls"]),
        },
        "Top speed": {
            label: f"{row['reached']:.2f} {unit}" if (row := results[key]) else "-"
            for label, key, unit in (("forward", "top_speed", "m/s"), ("turning", "top_yaw_rate", "rad/s"))
        },
        **_cut_off(results),
        **_gaits(results),
    }


def _crossed(in_time: float, later: float) -> str:
    return f"{in_time:.0%} crossed" + f", {later:.0%} more slowly" * bool(later)


def _cut_off(results: dict[str, Any]) -> dict[str, dict[str, str]]:
    if not results["power_limit"]:
        return {}
    rows = results["cut_off"] | {"top speed": results["top_speed"], "top yaw rate": results["top_yaw_rate"]}
    form = "{time_above_limit:.3f} s {trips}/{trials}"
    cells = {name.replace("_", " "): form.format(**row) if row else "-" for name, row in rows.items()}
    for speed, trips in results["push_trips"].items():
        cells[f"pushes of {speed} m/s"] = f"{trips}/{results['cut_off']['pushes']['trials'] // len(results['pushes'])}"
    return {f"Above {results['power_limit']:g} W:\ntime, trips": cells}


def _gaits(results: dict[str, Any]) -> dict[str, dict[str, str]]:
    """Each cell is the worst of its trials."""
    if not (rows := results.get("gait_commands")):
        return {}
    cases: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        if row["name"] == "frequency":
            cases.setdefault(row["gait"], []).append(row)
    cases |= {"after a change": results["gait_changes"]} if "gait_changes" in results else {}
    errors = {name: [abs(row["reached"] - row["asked"]) for row in rows if row["name"] == name] for name in GAIT_UNITS}
    return {
        "Gaits:\ncontacts, m/s,\nfalls": {
            case: f"{min(row['contact_match'] for row in own):.0%} {max(row['planar_error'] for row in own):.3f} "
            f"{sum(row['falls'] for row in own)}/{len(own)}"
            for case, own in cases.items()
        },
        "Gait commands:\nlargest error,\nrange followed": {
            name.replace("_", " "): f"{max(errors[name]):.3f} {unit}, {_percent(followed(rows, name))}"
            for name, unit in GAIT_UNITS.items()
        },
        "Pushes in gaits": {
            "{gait}, {speed:g} m/s".format(**row): f"{row['survived']:.0%} survived" for row in results["gait_pushes"]
        },
    }


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"

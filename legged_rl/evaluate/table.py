"""The suite's results, for a terminal."""

from itertools import zip_longest
from typing import Any

from rich import box
from rich.table import Table

from legged_rl.env.gaits import GAIT_UNITS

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
        "Top speed": {
            label: f"{row['reached']:.2f} {unit}" if (row := results[key]) else "-"
            for label, key, unit in (("forward", "top_speed", "m/s"), ("turning", "top_yaw_rate", "rad/s"))
        },
        **_cut_off(results),
        **_gaits(results),
    }


def _cut_off(results: dict[str, Any]) -> dict[str, dict[str, str]]:
    if not results["power_limit"]:
        return {}
    rows = results["cut_off"] | {"top speed": results["top_speed"], "top yaw rate": results["top_yaw_rate"]}
    form = "{time_above_limit:.3f} s {trips}/{trials}"
    cells = {name.replace("_", " "): form.format(**row) if row else "-" for name, row in rows.items()}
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
        "Gait commands:\nlargest error": {
            name.replace("_", " "): f"{max(errors[name]):.3f} {unit}" for name, unit in GAIT_UNITS.items()
        },
    }

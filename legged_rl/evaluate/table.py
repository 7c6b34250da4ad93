"""The suite's results, for a terminal."""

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


def score_table(results: dict[str, Any]) -> Table:
    title = f"Evaluation in {results['sim']}, seed {results['seed']}"
    table = Table("Scenario", "Case", "Result", title=title, box=box.SIMPLE_HEAD)

    def section(scenario: str, rows: dict[str, str]) -> None:
        for index, (case, result) in enumerate(rows.items()):
            table.add_row("" if index else scenario, case, result)

    tracking = "{planar_error:.3f} m/s  {yaw_error:.3f} rad/s  {falls}/{trials} falls"
    section("Tracking", {name.replace("_", " "): tracking.format(**row) for name, row in results["tracking"].items()})
    section("Pushes", {f"{speed} m/s": f"{share:.0%} survived" for speed, share in results["pushes"].items()})
    section("Stairs", {f"{riser} cm": f"{share:.0%} climbed" for riser, share in results["stairs"].items()})
    gait, standing = results["gait"], results["standing"]
    section(
        "Gait at 1 m/s",
        {label: "-" if gait[key] is None else form.format(gait[key]) for key, (label, form) in GAIT_ROWS.items()},
    )
    section(
        "Standing",
        {"drift": f"{standing['drift']:.3f} m", "power": f"{standing['power']:.1f} W", "falls": str(standing["falls"])},
    )
    return table

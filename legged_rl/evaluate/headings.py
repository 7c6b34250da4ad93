"""Each figure of the results, under its heading, with its unit and whether more of it is better."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from legged_rl.evaluate.gaits import followed
from legged_rl.evaluate.obstacles import Lane
from legged_rl.evaluate.scenarios import GAIT_SPEED, PAYLOAD, TrialScale
from legged_rl.task.gaits import GAIT_UNITS

MORE, LESS, NEITHER = 1, -1, 0  # what is better
GAIT_ROWS = {  # key -> label, format, what is better
    "speed": ("speed, m/s", "{:.2f}", NEITHER),
    "cost_of_transport": ("cost of transport", "{:.2f}", LESS),
    "swing_height": ("lowest foot swing, m", "{:.3f}", NEITHER),
    "slip": ("slip, m/s", "{:.3f}", LESS),
    "peak_power": ("peak power, W", "{:.0f}", LESS),
    "target_change": ("target change, rad a step", "{:.3f}", LESS),
    "torque_saturation": ("at the torque limit", "{:.1%}", LESS),
    "touchdown_speed": ("touchdown speed, m/s", "{:.2f}", LESS),
}
OBSTACLE_ROWS = {  # key -> label, unit
    "stairs": ("Stairs up", "cm"),
    "stairs_blanked": ("Stairs up, image blanked", "cm"),
    "stairs_down": ("Stairs down", "cm"),
    "stairs_down_blanked": ("Stairs down, image blanked", "cm"),
    "blocks": ("Blocks", "cm"),
    "slopes": ("Slope up", "degrees"),
    "slopes_down": ("Slope down", "degrees"),
}


class Score(NamedTuple):
    value: float | None
    form: str
    better: int
    trials: int | None = None  # of which the value is a count
    rare: bool = False  # its row is left out where it is 0 for every policy

    @property
    def text(self) -> str:
        return "-" if self.value is None else self.form.format(self.value) + f" of {self.trials}" * bool(self.trials)


Sections = dict[str, dict[str, Score]]  # heading -> case -> its score


def lane_title(lane: Lane) -> str:
    """The lane's title, such as "Stairs up, 12 cm"."""
    label, unit = OBSTACLE_ROWS[lane.scenario]
    return f"{label}, {lane.size:g} {unit}"


def sections(results: dict[str, Any]) -> Sections:
    if "mean_return" in results:
        return {"Return": {"mean": Score(results["mean_return"], "{:.2f}", MORE)}}
    if "success" in results:
        return _success_sections(_by_change(results["success"], results))
    blanked = {"image blanked": results["tracking_blanked"]} if "tracking_blanked" in results else {}
    tracking, standing = _by_change(results["tracking"] | blanked, results), results["standing"]
    return {
        "Planar error, m/s": _column(tracking, "planar_error", "{:.3f}", LESS),
        "Yaw error, rad/s": _column(tracking, "yaw_error", "{:.3f}", LESS),
        "Falls": _counts(tracking, "falls", LESS),
        "Pushes survived": {f"{speed} m/s": Score(share, "{:.0%}", MORE) for speed, share in results["pushes"].items()},
        **{
            f"{label}, crossed": _crossed(results, key, unit)
            for key, (label, unit) in OBSTACLE_ROWS.items()
            if key in results
        },
        f"Gait at {GAIT_SPEED * TrialScale(**results['scale']).speed:g} m/s": {
            label: Score(results["gait"][key], form, better) for key, (label, form, better) in GAIT_ROWS.items()
        },
        "Standing": {
            "drift, m": Score(standing["drift"], "{:.3f}", LESS),
            "power, W": Score(standing["power"], "{:.1f}", LESS),
            "falls": Score(standing["falls"], "{:g}", LESS, standing["trials"]),
        },
        "Top speed": {
            label: Score(results[key] and results[key]["reached"], "{:.2f}", MORE)
            for label, key in (("forward, m/s", "top_speed"), ("turning, rad/s", "top_yaw_rate"))
        },
        **_cut_off(results),
        **_gaits(results),
    }


def _by_change(rows: Mapping[str, Any], results: dict[str, Any]) -> dict[str, Any]:
    names = {"payload_4kg": f"payload {PAYLOAD * TrialScale(**results['scale']).payload:g}kg"}
    return {names.get(name, name.replace("_", " ")): row for name, row in rows.items()}


def _column(rows: Mapping[str, Any], key: str, form: str, better: int) -> dict[str, Score]:
    return {case: Score(row and row[key], form, better) for case, row in rows.items()}


def _counts(rows: Mapping[str, Any], key: str, better: int) -> dict[str, Score]:
    return {case: Score(row[key], "{:g}", better, row["trials"]) for case, row in rows.items()}


def _success_sections(rows: dict[str, Any]) -> Sections:
    return {
        "Successes": _counts(rows, "successes", MORE),
        "Time to succeed, median, s": _column(rows, "seconds", "{:.2f}", LESS),
        "Falls": _counts(rows, "falls", LESS),
        "Trips of the power cut-off": _counts(rows, "trips", LESS),
        "Peak power, median, W": _column(rows, "peak_power", "{:.0f}", LESS),
        "Peak joint speed, median, rad/s": _column(rows, "peak_joint_speed", "{:.1f}", LESS),
    }


def _crossed(results: dict[str, Any], key: str, unit: str) -> dict[str, Score]:
    cases = {}
    for size, share in results[key].items():
        cases[f"{size} {unit}"] = Score(share, "{:.0%}", MORE)
        cases[f"{size} {unit}, only slowly"] = Score(results["slow"][key][size], "{:.0%}", NEITHER, rare=True)
    return cases


def _cut_off(results: dict[str, Any]) -> Sections:
    if not results["power_limit"]:
        return {}
    groups = {name.replace("_", " "): row for name, row in results["cut_off"].items()}
    trials = results["cut_off"]["pushes"]["trials"] // len(results["pushes"])
    pushes = {
        f"pushes of {speed} m/s": {"trips": trips, "trials": trials} for speed, trips in results["push_trips"].items()
    }
    tops = {"top speed": results["top_speed"], "top yaw rate": results["top_yaw_rate"]}
    return {
        f"Longest time above {results['power_limit']:g} W, s": _column(
            groups | tops, "time_above_limit", "{:.3f}", LESS
        ),
        "Trips of the power cut-off": _counts(groups | pushes, "trips", LESS),
    }


def _gaits(results: dict[str, Any]) -> Sections:
    if not (rows := results.get("gait_commands")):
        return {}
    cases: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        if row["name"] == "frequency":
            cases.setdefault(row["gait"], []).append(row)
    cases |= {"after a change": results["gait_changes"]} if "gait_changes" in results else {}
    worst = {
        case: {"trials": len(members)}
        | {
            key: pick(row[key] for row in members)
            for key, pick in (("contact_match", min), ("planar_error", max), ("falls", sum))
        }
        for case, members in cases.items()
    }
    errors = {name: [abs(row["reached"] - row["asked"]) for row in rows if row["name"] == name] for name in GAIT_UNITS}
    return {
        "Gaits: worst contact match": _column(worst, "contact_match", "{:.0%}", MORE),
        "Gaits: worst planar error, m/s": _column(worst, "planar_error", "{:.3f}", LESS),
        "Gaits: falls": _counts(worst, "falls", LESS),
        "Gait commands: largest error": {
            f"{name.replace('_', ' ')}, {unit}": Score(max(errors[name]), "{:.3f}", LESS)
            for name, unit in GAIT_UNITS.items()
        },
        "Gait commands: range followed": {
            name.replace("_", " "): Score(followed(rows, name), "{:.0%}", NEITHER) for name in GAIT_UNITS
        },
        "Gaits: pushes survived": {
            "{gait}, {speed:g} m/s".format(**row): Score(row["survived"], "{:.0%}", MORE)
            for row in results["gait_pushes"]
        },
    }

"""Each joint's limits as the file gives them, guesses for those that it lacks, and gains to suit."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from legged_rl.robot.importer.actuators import Actuators
from legged_rl.robot.importer.findings import Findings, listing
from legged_rl.robot.importer.gains import guess_gains
from legged_rl.robot.importer.posed import PosedRobot
from legged_rl.robot.importer.robot_file import Setting
from legged_rl.robot.importer.source import Source
from legged_rl.robot.scale import GRAVITY, Scale, two_digits

SPEED_LIMIT = 25.0  # rad/s, about a Go1's
TORQUE_RESERVE, UNREAL_RESERVE = 5.0, 50.0  # times the largest torque of standing
SWING = 1.3  # rad, either way from the standing pose
HEAVY_LOAD = 0.5  # of the torque limit, which leaves nothing for walking
PLACEHOLDER = 1e3  # rad or rad/s. From here on, a limit stands for none


def file_ranges(source: Source, posed: PosedRobot, findings: Findings) -> np.ndarray:
    """The joint ranges [2, joint] that the file gives, and infinite ones where it gives none."""
    model, names = source.model, np.array(posed.names)
    ranges = model.jnt_range[posed.sources].T.copy()
    widest = np.abs(ranges).max(0)
    known = model.jnt_limited[posed.sources] & (ranges[0] < ranges[1]) & (widest < PLACEHOLDER)
    if (degrees := known & (widest > 15) & (widest <= 360) & (source.kind == "urdf")).any():
        findings.problems.append(
            f"Wrong units: these limits look like degrees, and are taken so: {listing(names[degrees])}."
        )
        ranges[:, degrees] = np.radians(ranges[:, degrees])
    if (stuck := known & (ranges[1] - ranges[0] < 0.13)).any():
        advice = ' If the limits are in radians, the units are wrong: add <compiler angle="radian"/>.'
        findings.problems.append(f"These can hardly move: {listing(names[stuck])}.{advice * (source.kind == 'mjcf')}")
    return np.where(known, ranges, [[-np.inf], [np.inf]])


def too_weak(load: float, names: Iterable[str]) -> str:
    return (
        f"Motors too weak: standing alone takes {load:.0%} of the torque limit, and walking takes twice that: "
        f"{listing(names)}."
    )


def motor_settings(
    source: Source, posed: PosedRobot, ranges: np.ndarray, motors: Actuators, findings: Findings, stiffer: float
) -> dict[str, Setting]:
    """Keys of a robot's config, for the robot's pose. A guessed kp is `stiffer` times the first guess."""
    torques = motors.torque_limit
    names, pose, holding = np.array(posed.names), posed.data.qpos[7:], posed.holding_torque()
    if posed.biped:  # on one leg, its hips also keep the pelvis level
        holding = np.maximum(holding, HEAVY_LOAD * posed.stepping_torque())
    scale = Scale.of(posed.height(), posed.mass, posed.mass, len(names), len(posed.legs))
    load = max(holding.max(), 0.06 * posed.mass * GRAVITY * posed.height() / scale.feet)
    settings, dofs = {}, source.model.jnt_dofadr[posed.sources]

    def fill(key: str, values: np.ndarray, known: np.ndarray, guess: Any, unit: str, how: str) -> np.ndarray:
        which = "the file has none" if not known.any() else f"the file has none for {listing(names[~known])}"
        values = np.where(known, values, guess)
        settings[key] = Setting(
            values.T, f"{unit}. " + ("From the file." if known.all() else f"Guessed, since {which}: {how}.")
        )
        return values

    if (free := np.isinf(ranges[0])).any():
        findings.repairs.append(f"Missing joint limits are guessed: {listing(names[free])}.")
    ranges = fill(
        "joint_range", ranges, ~free, pose + np.array([[-SWING], [SWING]]), "rad", f"{SWING} either way from standing"
    )
    clamped = np.isfinite(motors.target_range[0])
    fill("target_range", motors.target_range, clamped, ranges, "rad", "targets are clamped to the joints' limits")
    if (unlimited := np.isinf(torques)).any():
        findings.problems.append(
            f"Missing torque limits are guessed, so put the real ones in: {listing(names[unlimited])}."
        )
    torques = fill(
        "torque_limit",
        torques,
        ~unlimited,
        two_digits(TORQUE_RESERVE * load),
        "N m",
        f"{TORQUE_RESERVE:g} times what standing takes",
    )
    if (unreal := torques > UNREAL_RESERVE * load).any():
        findings.problems.append(
            f"Torque limits of up to {torques.max():g} N m look like placeholders, since standing takes {load:.2g}. "
            f"Put the real ones in: {listing(names[unreal])}."
        )
    if (weak := holding > HEAVY_LOAD * torques).any():
        findings.problems.append(too_weak((holding / torques).max(), names[weak]))
    speeds = np.array([source.speed_limits.get(name, 0) for name in names])
    fill(
        "speed_limit",
        speeds,
        (speeds > 0) & (speeds < PLACEHOLDER),
        two_digits(SPEED_LIMIT / scale.time),
        "rad/s, for tasks with a torque-speed curve",
        "a Go1's, scaled",
    )
    settings["joint_friction"] = Setting(
        source.model.dof_frictionloss[dofs].clip(min=0), "N m. From the file, where none means 0."
    )
    if source.model.dof_damping[dofs].any() or source.model.jnt_stiffness[posed.sources].any():
        findings.repairs.append("The joints' own damping and springs are left out: kd takes their place.")

    guesses = guess_gains(posed, motors, torques, load, scale, stiffer)
    raised = {"kp": f"; and then {stiffer:g} times that, so that it stands" * (stiffer > 1)}
    for key, unit in (("armature", "kg m^2, of a rotor through its gears"), ("kp", "N m/rad"), ("kd", "N m s/rad")):
        given, (guess, how) = getattr(motors, key), guesses[key]
        fill(key, given, given > 0, guess, unit, how + raised.get(key, ""))
    kps, kds, action_scale = settings["kp"].value, settings["kd"].value, guesses["action_scale"]
    return settings | {
        "max_kp": Setting(
            min(two_digits(3 * kps.max()), 1e5), "Higher gains are refused. Guessed: put in what the real motors take."
        ),
        "max_kd": Setting(min(two_digits(4 * kds.max()), 1e4), ""),
        "action_scale": Setting(
            action_scale.value, f"rad of target for one unit of action. Guessed: {action_scale.how}."
        ),
    }

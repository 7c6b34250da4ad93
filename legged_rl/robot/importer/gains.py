"""Guesses of each joint's gains, armature and action scale. They give a Go1 and a G1 about their own figures."""

from typing import NamedTuple

import numpy as np

from legged_rl.robot.importer.actuators import Actuators
from legged_rl.robot.importer.posed import PosedRobot
from legged_rl.robot.model import ANKLE_HEIGHT
from legged_rl.robot.scale import GRAVITY, Scale, two_digits

SAG = 0.15  # rad, of the most loaded joint under the robot's weight
SINK = 0.12  # of the standing height, by which the base may then drop. It is what counts for sprawling legs
DAMPING_RATIO = 0.3
SLOWEST = 25.0  # rad/s: the least natural frequency of a Go1's leg on its motor's spring
ARMATURE, ACTION_SCALES = 0.005, (0.15, 0.35)
LONGEST_STEP = 0.01  # s. With an armature of less than half of kp dt^2, a light link would ring at such physics steps
# A biped's kp, as a share of its weight times its height; and its kd, in s at a Go1's size times that kp.
HIP, KNEE, ANKLE = (0.4, 0.012), (0.6, 0.016), (0.16, 0.03)
BIPED_ACTION_SCALES = {True: 0.45, False: 0.25}  # rad, by whether the joint swings the leg forwards
HELD_FREQUENCY, HELD_SAG = 30.0, 0.03  # rad/s at a Go1's size, and rad under the load that it carries
HELD_SOFTEST = 0.1  # of the stiffest held joint's kp, for one that carries next to nothing
MAX_KP, MAX_KD = 3e4, 2e3

rounded = np.vectorize(two_digits)


class Guess(NamedTuple):
    value: np.ndarray  # [joint]
    how: str


def guess_gains(
    posed: PosedRobot, motors: Actuators, torques: np.ndarray, load: float, scale: Scale, stiffer: float
) -> dict[str, Guess]:
    """Guesses for the robot's present pose, in which `load` is the largest torque.

    A kp is `stiffer` times the first guess.
    """
    guesses = (
        _biped(posed, motors, scale, stiffer)
        if posed.biped
        else _quadruped(posed, motors, torques, load, scale, stiffer)
    )
    if not posed.held.any():
        return guesses
    inertia = posed.inertia() + motors.armature
    kp = np.maximum(inertia * (HELD_FREQUENCY / scale.time) ** 2, posed.holding_torque() / HELD_SAG)
    kp = kp.clip(min=HELD_SOFTEST * kp[posed.held].max())
    kp = _given_or(motors.kp, rounded(stiffer * kp).clip(max=MAX_KP))
    held = {
        "armature": Guess(rounded(kp * LONGEST_STEP**2), "what keeps its motor from ringing"),
        "kp": Guess(kp, f"what keeps it within {HELD_SAG} rad, and quick"),
        "kd": Guess(_damping(kp, inertia + kp * LONGEST_STEP**2), f"a damping ratio of {DAMPING_RATIO}"),
    }
    return guesses | {
        key: Guess(
            np.where(posed.held, guess.value, guesses[key].value), f"{guesses[key].how}. A held joint has {guess.how}"
        )
        for key, guess in held.items()
    }


def _quadruped(
    posed: PosedRobot, motors: Actuators, torques: np.ndarray, load: float, scale: Scale, stiffer: float
) -> dict[str, Guess]:
    """Guesses for a robot with more than two legs. All its leg joints get the same values."""
    legs, ones, weight = ~posed.held, np.ones(len(torques)), posed.mass * GRAVITY
    stiffness = max(load / SAG, np.square(posed.holding_torque()[legs]).sum() / (weight * SINK * posed.height()))
    armature = max(
        two_digits(ARMATURE * scale.mass * scale.length**2 / scale.feet),
        two_digits(0.5 * max(stiffer * stiffness, motors.kp[legs].max()) * LONGEST_STEP**2),
    )
    inertia, torque = (posed.inertia() + _given_or(motors.armature, armature))[legs].mean(), np.median(torques[legs])
    kp = min(two_digits(stiffer * max(stiffness, min(inertia * (SLOWEST / scale.time) ** 2, 3 * torque))), MAX_KP)
    kps = _given_or(motors.kp, kp)
    action_scale = two_digits(np.clip(0.5 * torque / np.median(kps[legs]), *ACTION_SCALES))
    return {
        "armature": Guess(armature * ones, "a Go1's, scaled"),
        "kp": Guess(kps, f"its weight bends a joint by up to {SAG} rad, and lowers it by up to {SINK:.0%}"),
        "kd": Guess(_damping(kps, inertia), f"a swinging leg has a damping ratio of {DAMPING_RATIO}"),
        "action_scale": Guess(
            action_scale * ones, f"{ACTION_SCALES[1]}, or less where that would take over half the torque limit"
        ),
    }


def _biped(posed: PosedRobot, motors: Actuators, scale: Scale, stiffer: float) -> dict[str, Guess]:
    shares = np.tile(HIP, (len(posed.names), 1))
    for leg in posed.legs:
        joints, heights = np.array(leg.joints), posed.points(leg)[:, 2]
        heights = (heights[:-1] - heights[-1]) / posed.height()
        shares[joints[posed.pitching(leg)[1:]]] = KNEE
        shares[joints[(heights < ANKLE_HEIGHT) & posed.on_soles]] = ANKLE
    kp = shares[:, 0] * posed.mass * GRAVITY * posed.height()
    kp *= max((posed.holding_torque() / SAG / kp)[~posed.held].max(), 1)  # bent legs need more than a G1's
    kp = _given_or(motors.kp, rounded(stiffer * kp).clip(max=MAX_KP))
    return {
        "armature": Guess(rounded(kp * LONGEST_STEP**2), "a G1's, scaled"),
        "kp": Guess(kp, "a G1's, scaled"),
        "kd": Guess(rounded(kp * shares[:, 1] * scale.time).clip(max=MAX_KD), "a G1's, scaled"),
        "action_scale": Guess(
            np.array([BIPED_ACTION_SCALES[pitching] for pitching in posed.pitches()]), "about a G1's"
        ),
    }


def _damping(kp: np.ndarray, inertia: np.ndarray) -> np.ndarray:
    return rounded(2 * DAMPING_RATIO * np.sqrt(kp * inertia)).clip(max=MAX_KD)


def _given_or(given: np.ndarray, guess: np.ndarray | float) -> np.ndarray:
    return np.where(given > 0, given, guess)

"""The fitted parameters as one vector, in which each is divided by a typical size."""

from dataclasses import dataclass

import mujoco
import numpy as np
from scipy.linalg import block_diag

from legged_rl.deploy.fitting.replay import MAX_LATENCY, Candidates
from legged_rl.robot.model import Robot


@dataclass(frozen=True)
class FitParameter:
    """The prior of one field of `Candidates`."""

    given: np.ndarray  # by the robot's file
    unit: np.ndarray  # a typical size, in which the next three are counted
    low: float
    high: float
    spread: float = np.inf  # how far a joint is expected to lie from the same joint of the other legs


class FitParameters:
    """What a log does not determine stays as it was given, and like the same joint of the other legs."""

    def __init__(self, robot: Robot) -> None:
        model, one = mujoco.MjModel.from_xml_string(robot.mjcf), np.ones(1)
        kp, limit, strength = (
            values.double().numpy() for values in (robot.kp, robot.torque_limit, robot.motor_strength)
        )
        self._parameters = {  # for a Go1, units of 20 ms, 0.35 N m s/rad, 0.6 to 0.9 N m and 0.014 kg m^2
            "latency": FitParameter(one * robot.latency, one * 0.02, 0, MAX_LATENCY / 0.02),
            "joint_damping": FitParameter(model.dof_damping[6:], kp / 100, 0, 8, 0.1),
            "joint_friction": FitParameter(robot.joint_friction.double().numpy(), limit / 40, 0, 5, 0.3),
            "armature": FitParameter(model.dof_armature[6:], kp / 2500, 0.01, 8, 0.03),
            "motor_strength": FitParameter(strength, np.ones_like(kp), 0.3, 1.7, 0.03),
            "ground_friction": FitParameter(one * 0.8, one, 0.2, 1.5),
        }
        parameters = self._parameters.values()
        self._sizes = [len(parameter.given) for parameter in parameters]
        self.units = np.concatenate([parameter.unit for parameter in parameters])
        self.given = np.concatenate([parameter.given for parameter in parameters]) / self.units
        self.shared_bounds = np.array([(parameter.low, parameter.high) for parameter in parameters])
        self.bounds = self.for_every_joint(self.shared_bounds.T)

        depths = _depths(model, model.jnt_bodyid[1:])
        alike = depths[:, None] == depths
        from_mean = np.eye(len(depths)) - alike / alike.sum(1)
        unlike = block_diag(
            *(from_mean / parameter.spread if parameter.spread < np.inf else [[0]] for parameter in parameters)
        )
        moved = np.diag(2 / np.ptp(self.bounds, axis=0))
        # prior @ point - expected has a row for each of those beliefs, in its standard deviations.
        self.prior, self.expected = np.vstack([unlike, moved]), np.concatenate([0 * self.given, moved @ self.given])

    def for_every_joint(self, shared: np.ndarray) -> np.ndarray:
        """Expands points with one number for each kind of parameter to points with one for each joint."""
        return np.repeat(shared, self._sizes, -1)

    def candidates(self, points: np.ndarray) -> Candidates:
        values = np.split(np.atleast_2d(points) * self.units, np.cumsum(self._sizes)[:-1], 1)
        return Candidates(**dict(zip(self._parameters, values, strict=True)))


def _depths(model: mujoco.MjModel, bodies: np.ndarray) -> np.ndarray:
    """How many bodies lie between each of these and the world."""
    return (bodies > 0) + _depths(model, model.body_parentid[bodies]) if bodies.any() else 0 * bodies

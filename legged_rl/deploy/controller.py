"""The sources of joint targets: the policy under the sticks' command, or the excitation for system identification."""

from typing import Any, NamedTuple

import numpy as np

from legged_rl.deploy.hardware import Hardware
from legged_rl.deploy.links.link import Imu, Joints
from legged_rl.deploy.monitor import gravity
from legged_rl.deploy.runtime import HELD_KEYS, Policy

DEAD_ZONE = 0.1  # of a stick's travel
EXCITATION_SECONDS, SWEEP_SECONDS = 24.0, 8.0
SWEEP_HZ = (0.3, 7.0)
SWEEP_SIZE, SWEEP_SPEED = 0.3, 2.5  # rad and rad/s, at most


class DriveOptions(NamedTuple):
    max_speed: float = 1.0  # m/s at full stick, if the policy's range goes that far
    max_yaw_rate: float = 1.0  # rad/s
    contact_counts: float = 0.0  # a foot's sensor reads more than this on the ground. 0 takes the hardware's


class Controller:
    """The policy, with joints and feet in the hardware's order. Joints that it does not drive are held."""

    def __init__(self, policy: Policy, hardware: Hardware, options: DriveOptions) -> None:
        self.policy, self._hardware, self._options, manifest = policy, hardware, options, policy.manifest
        self.dt = manifest["control_dt"]
        self._to_policy = [hardware.joints.index(name) for name in manifest["joint_names"]]
        self.pose, self.kp, self.kd = (for_each_joint(manifest, key, hardware) for key in HELD_KEYS)
        self._gaits = list(manifest.get("gaits") or [None])  # the first is in use

    @property
    def gait(self) -> "str | None":
        return self._gaits[0]

    def next_gait(self) -> None:
        self._gaits.append(self._gaits.pop(0))

    def velocity(self, sticks: np.ndarray) -> np.ndarray:
        """vx, vy and the yaw rate. The remote counts to the right, and the robot to the left."""
        sticks = np.array([sticks[1], -sticks[0], -sticks[2]])
        shares = np.clip((np.abs(sticks) - DEAD_ZONE) / (1 - DEAD_ZONE), 0, 1)
        limits = np.array([self._options.max_speed, self._options.max_speed, self._options.max_yaw_rate])
        low, high = np.array([[entry["low"], entry["high"]] for entry in self.policy.manifest["commands"][:3]]).T
        return shares * np.where(sticks > 0, np.clip(high, 0, limits), np.clip(low, -limits, 0)) + 0  # no -0

    def target(self, joints: Joints, imu: Imu, velocity: np.ndarray) -> np.ndarray:
        manifest, (vx, vy, yaw_rate) = self.policy.manifest, velocity
        readings: "dict[str, Any]" = {
            "joint_pos": joints.pos[self._to_policy],
            "joint_vel": joints.vel[self._to_policy],
            "base_ang_vel": imu.gyro,
            "projected_gravity": gravity(imu.quat),
            "command": self.policy.command(self.gait, vx=vx, vy=vy, yaw_rate=yaw_rate),
        }
        if "foot_contact" in manifest["inputs"]:
            counts = imu.foot_counts[[self._hardware.feet.index(name) for name in manifest["foot_names"]]]
            readings["foot_contact"] = counts > (self._options.contact_counts or self._hardware.contact_counts)
        target = self.pose.copy()
        target[self._to_policy] = self.policy(**readings)
        return target


def for_each_joint(manifest: "dict[str, Any]", key: str, hardware: Hardware) -> np.ndarray:
    """The manifest's values of a key in `HELD_KEYS`, for driven and held joints alike, in the hardware's order."""
    names, held = manifest["joint_names"], manifest.get(HELD_KEYS[key], {})
    driven = np.array(manifest[key], float).reshape(len(names))
    return np.array([driven[names.index(name)] if name in names else held[name] for name in hardware.joints], float)


def excitation(time: float, hardware: Hardware) -> np.ndarray:
    """Offsets from the standing pose: sweeps in which slow motion shows friction, and quick motion latency and inertia.

    There are three, which each begin at another point, so that neighbouring joints do not move alike.
    """
    (lowest, highest), progress = SWEEP_HZ, (time / SWEEP_SECONDS + np.arange(3) / 3) % 1
    hertz = lowest * (highest / lowest) ** progress
    phase = 2 * np.pi * SWEEP_SECONDS * (hertz - lowest) / np.log(highest / lowest)
    fade = np.clip(20 * np.minimum(progress, 1 - progress), 0, 1) * np.clip(min(time, EXCITATION_SECONDS - time), 0, 1)
    return hardware.sweeps @ (fade * np.minimum(SWEEP_SIZE, SWEEP_SPEED / (2 * np.pi * hertz)) * np.sin(phase))

"""The simplified robot, to be posed and measured."""

from typing import NamedTuple

import mujoco
import numpy as np

from legged_rl.robot.importer.anatomy import Anatomy
from legged_rl.robot.scale import GRAVITY


class Limb(NamedTuple):
    joints: list[int]  # places among `PosedRobot.names`
    foot: str


class PosedRobot:
    """The simplified robot in some pose, with its base at the origin.

    Arrays over joints are in the order of `names`.
    """

    def __init__(self, mjcf: str, anatomy: Anatomy) -> None:
        self.model = model = mujoco.MjModel.from_xml_string(mjcf)
        self.data = mujoco.MjData(model)
        self.names = [model.joint(joint).name for joint in range(1, model.njnt)]
        self.sources = [anatomy.model.joint(name).id for name in self.names]  # ids in the source's model
        self.legs = [Limb([self.sources.index(joint) for joint in leg.joints], leg.foot) for leg in anatomy.legs]
        self.held = np.isin(self.sources, anatomy.held)
        self.biped, self.on_soles = anatomy.biped, anatomy.legs[0].sole is not None
        self.length = float(np.mean([leg.length for leg in anatomy.legs]))
        self.mass = float(model.body_mass.sum())

    def pose(self, joint_pos: np.ndarray) -> None:
        self.data.qpos[7:] = joint_pos
        mujoco.mj_kinematics(self.model, self.data)

    def points(self, leg: Limb) -> np.ndarray:
        """The positions of the leg's joints, and then of its sole."""
        shape = self.model.body(leg.foot).geomadr[0]
        sole = self.data.geom_xpos[shape] - [0, 0, self.model.geom_size[shape, 2 * self.on_soles]]
        return np.vstack([self.data.xanchor[1:][leg.joints], sole])

    def axes(self, leg: Limb) -> np.ndarray:
        return self.data.xaxis[1:][leg.joints]

    def pitching(self, leg: Limb) -> np.ndarray:
        """The places in the leg of the joints that swing it forwards."""
        return np.flatnonzero(self.pitches()[leg.joints])

    def pitches(self) -> np.ndarray:
        """[joint]: whether it turns about the base's y axis, more or less."""
        return np.abs(self.data.xaxis[1:, 1]) > 0.7

    def sole_turn(self, leg: Limb) -> np.ndarray:
        """The sines by which its sole is pitched, rolled and yawed. A ball has none."""
        return self.data.body(leg.foot).xmat[[2, 5, 3] if self.on_soles else []]

    def soles(self) -> np.ndarray:
        return np.array([self.points(leg)[-1] for leg in self.legs])

    def height(self) -> float:
        """The base's height above the lowest sole, or a small length if no sole is below the base."""
        return max(-self.soles()[:, 2].min(), 0.1 * self.length)

    def centre_of_mass(self) -> np.ndarray:
        return np.average(self.data.xipos, 0, self.model.body_mass)

    def holding_torque(self) -> np.ndarray:
        """The torques for standing in this pose, with the weight shared between the feet as evenly as it can be."""
        model, data, soles = self.model, self.data, self.soles()
        mujoco.mj_forward(model, data)
        balance = np.vstack([np.ones(len(soles)), (soles - self.centre_of_mass())[:, :2].T / self.length])
        loads = np.linalg.lstsq(balance, [1, 0, 0], 1e-2)[0].clip(min=0)
        torque, jacobian = data.qfrc_bias.copy(), np.zeros((3, model.nv))
        for leg, sole, load in zip(self.legs, soles, loads / max(loads.sum(), 1e-9), strict=True):
            mujoco.mj_jac(model, data, jacobian, None, sole, model.body(leg.foot).id)
            torque -= jacobian[2] * load * self.mass * GRAVITY
        return np.abs(torque[6:])

    def stepping_torque(self) -> np.ndarray:
        """The most that it takes to stand on any one foot, which pushes towards the centre of mass as in a walk."""
        model, data, torques, jacobian = self.model, self.data, [], np.zeros((3, self.model.nv))
        mujoco.mj_forward(model, data)
        for leg, sole in zip(self.legs, self.soles(), strict=True):
            mujoco.mj_jac(model, data, jacobian, None, sole, model.body(leg.foot).id)
            way = self.centre_of_mass() - sole
            torques.append(data.qfrc_bias - way / max(way[2], 0.1 * self.length) @ jacobian * self.mass * GRAVITY)
        return np.abs(torques).max(0)[6:]

    def inertia(self) -> np.ndarray:
        """The inertia that each joint moves, with the other joints and the base held still."""
        mujoco.mj_forward(self.model, self.data)
        return self.data.M[self.model.M_rowadr + self.model.M_rownnz - 1][6:].copy()

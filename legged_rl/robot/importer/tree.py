"""Queries on a file's kinematic tree."""

from collections import Counter
from collections.abc import Sequence

import mujoco
import numpy as np

from legged_rl.errors import UserError
from legged_rl.robot.importer.source import Source

Joint = mujoco.mjtJoint


class Tree:
    """The `bodies` of whatever in the file has the most hinges. Only `joints` count as moving. All are ids."""

    def __init__(self, source: Source) -> None:
        self._rest = source.rest
        self.model = model = source.model
        self.data = mujoco.MjData(model)
        self.names = [model.body(body).name for body in range(model.nbody)]
        hinges = [joint for joint in range(model.njnt) if model.jnt_type[joint] == Joint.mjJNT_HINGE]
        hinges = [joint for joint in hinges if model.body_parentid[model.jnt_bodyid[joint]]]  # not the root's own
        if not hinges:
            raise UserError(f"robot '{source.name}' has no revolute joints, and so no legs or feet")
        root = Counter(model.body_rootid[model.jnt_bodyid[hinges]]).most_common(1)[0][0]
        self.base = int(root)
        self.bodies = np.flatnonzero(model.body_rootid == root).tolist()
        self.joints = [joint for joint in hinges if model.jnt_bodyid[joint] in self.bodies]
        self.pose()

    def link_of(self, body: int) -> int:
        """The body that carries it, once all that cannot move against each other are one."""
        chain = self.chain(body)
        return int(self.model.jnt_bodyid[chain[-1]]) if chain else self.base

    def parts(self, link: int) -> list[int]:
        return [body for body in self.bodies if self.link_of(body) == link]

    def shapes(self, bodies: Sequence[int]) -> list[int]:
        return np.flatnonzero(np.isin(self.model.geom_bodyid, bodies) & (self.model.geom_contype > 0)).tolist()

    def line(self, body: int) -> list[int]:
        """The bodies from the root down to this one."""
        line = [int(body)]
        while parent := int(self.model.body_parentid[line[-1]]):
            line.append(parent)
        return line[::-1]

    def chain(self, body: int) -> list[int]:
        """The joints that move it."""
        line = self.line(body)
        return [joint for joint in self.joints if self.model.jnt_bodyid[joint] in line]

    def pose(self) -> None:
        """Poses the model with `joints` at zero, and all other joints at rest."""
        model, qpos = self.model, self.data.qpos
        for joint in np.flatnonzero(np.isin(model.jnt_type, (Joint.mjJNT_HINGE, Joint.mjJNT_SLIDE))):
            value = self._rest[model.jnt_qposadr[joint]]
            value = value.clip(*model.jnt_range[joint]) if model.jnt_limited[joint] else value
            qpos[model.jnt_qposadr[joint]] = 0 if joint in self.joints else value
        mujoco.mj_kinematics(model, self.data)

    def ends(self) -> list[int]:
        """The last joint of each limb."""
        inner = {joint for last in self.joints for joint in self.chain(self.model.jnt_bodyid[last]) if joint < last}
        return [joint for joint in self.joints if joint not in inner]

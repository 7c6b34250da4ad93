"""How far a robot reaches below its base, in any pose."""

import mujoco
import torch
from torch import Tensor

from legged_rl.robot.model import Robot
from legged_rl.robot.soles import balls


class Outline:
    """The robot's shapes as balls, where they lie in the base's frame at the model's reference angles."""

    def __init__(self, robot: Robot) -> None:
        self._robot, model = robot, mujoco.MjModel.from_xml_string(robot.mjcf)
        data, new = mujoco.MjData(model), robot.kp.new_tensor
        data.qpos[:7] = [0, 0, 0, 1, 0, 0, 0]
        mujoco.mj_kinematics(model, data)
        self._reference, self._anchors, self._axes = new(model.qpos0[7:]), new(data.xanchor[1:]), new(data.xaxis[1:])
        # Link 0 is the base, and joint j turns link j + 1.
        self._parents = [max(parent - 5, 0) for parent in model.dof_parentid[6:].tolist()]
        welded = model.body_weldid[model.geom_bodyid]
        self._balls = []  # a link, and the centres and the radius of one of its shapes' balls
        for geom, link in enumerate((model.body_jntadr + model.body_jntnum - 1)[welded].tolist()):
            centres, radius = balls(model, data, geom)
            self._balls.append((link, new(centres), radius))

    def depth(self, up: Tensor, joint_pos: Tensor) -> Tensor:
        """The distance [env] in m from the base down to the lowest point.

        `up` [env, 3] is the world's z axis in the base's frame.
        """
        # The point x of a link lies at the height heights[link] + ups[link] . x.
        ups, heights = [up], [torch.zeros_like(up[:, 0])]
        joint_pos = self._robot.with_held(joint_pos, self._robot.whole.default_joint_pos)
        angles = (joint_pos - self._reference).split(1, 1)
        for parent, anchor, axis, angle in zip(self._parents, self._anchors, self._axes, angles, strict=True):
            old = ups[parent]
            along = (old @ axis)[:, None] * axis
            ups.append(along + (old - along) * angle.cos() + old.cross(axis.expand_as(old), 1) * angle.sin())
            heights.append(heights[parent] + (old - ups[-1]) @ anchor)
        lowest = [heights[link] + (ups[link] @ centres.T).amin(1) - radius for link, centres, radius in self._balls]
        return -torch.stack(lowest, 1).amin(1)

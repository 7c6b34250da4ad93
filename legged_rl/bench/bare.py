"""The reference that does nothing but step MuJoCo, with the settings that trainers usually give it."""

import mujoco
import numpy as np
import torch
from mujoco.batch import Batch

from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from legged_rl.settings.schema import Config
from legged_rl.sim.mujoco import build_model
from legged_rl.terrain import Terrain

ROBOTS, SUBSTEPS, STEPS = 1024, 4, 12
EVERY_SHAPE = ("sim.dt=0.005", "sim.collisions=all", "sim.self_collisions=false", "sim.lagged_feet=false")
ACTION_STD = 0.5  # that of a policy at the start of training, which is when training is timed


def bare_scene() -> tuple[mujoco.MjModel, list[float], np.ndarray]:
    """A Go1 on a plane, without sensors or randomisation; its starting qpos; and targets [step, robot, joint]."""
    config = compose(["sim=mujoco", "robot=go1", "sim.solver_iterations=4", *EVERY_SHAPE])
    assert isinstance(config, Config)
    robot = load_robot(config.robot)
    model = build_model(config.sim, robot, Terrain())
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
    model.actuator_gainprm[:, 0] = robot.kp
    model.actuator_biasprm[:, 1:3] = -torch.stack([robot.kp, robot.kd], 1)
    model.dof_frictionloss[6:] = robot.joint_friction
    pose = robot.default_joint_pos.numpy()
    targets = np.random.default_rng(0).normal(pose, ACTION_STD * robot.action_scale.numpy(), (STEPS, ROBOTS, len(pose)))
    return model, [0, 0, robot.height, 1, 0, 0, 0, *pose], targets


class BareBatch:
    """Steps the bare scene in `mujoco.batch`. A call takes `steps` control steps in all."""

    steps = ROBOTS * STEPS

    def __init__(self) -> None:
        model, qpos, self._targets = bare_scene()
        self.batch = Batch(model, ROBOTS, nthread=torch.get_num_threads())
        self.batch.bind("qpos")[:] = qpos
        self._ctrl = self.batch.bind("ctrl")

    def __call__(self) -> None:
        for target in self._targets:
            self._ctrl[:] = target
            self.batch.step(nstep=SUBSTEPS)

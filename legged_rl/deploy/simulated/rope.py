"""The rope from which a biped hangs, with a winch on a trolley that follows the robot."""

import mujoco
import numpy as np

HOOK = (0.02, 0.0, 0.35)  # m in the torso's frame: at the neck, above the centre of mass
LENGTH = 1.0  # m
HOISTED, SLACK = 0.86, 0.55  # m: the heights at which it holds the base
WINCH_SPEED = 0.1  # m/s
FOLLOWING = 0.1  # s, the trolley's lag


def add_rope(spec: mujoco.MjSpec, torso: mujoco.MjsBody) -> None:
    torso.add_site(name="hook", pos=HOOK)
    spec.worldbody.add_body(name="trolley", mocap=True).add_site(name="trolley")
    rope = spec.add_tendon(limited=mujoco.mjtLimited.mjLIMITED_TRUE, range=[0, LENGTH])
    for end in ("hook", "trolley"):
        rope.wrap_site(end)


class Rope:
    """A rope that begins taut. Set `hoisted` to work the winch."""

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData) -> None:
        mujoco.mj_kinematics(model, data)
        self._hook, self._trolley, self._dt = data.site("hook").xpos, data.mocap_pos[0], model.opt.timestep
        self._trolley[:] = self._hook + np.array([0, 0, LENGTH])
        self._above_base, self.hoisted = self._trolley[2] - data.qpos[2], True

    def step(self) -> None:
        goal, most = self._above_base + (HOISTED if self.hoisted else SLACK), WINCH_SPEED * self._dt
        self._trolley[:2] += (self._hook - self._trolley)[:2] * (self._dt / FOLLOWING)
        self._trolley[2] += min(max(goal - self._trolley[2], -most), most)

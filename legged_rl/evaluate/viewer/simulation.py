"""One robot in the suite's physics, under the panel's commands."""

import math
import time
from itertools import count

import mujoco
import numpy as np
import torch
import viser
from torch import Tensor

from legged_rl.deploy import Policy
from legged_rl.evaluate.runner import Trial, TrialRunner
from legged_rl.evaluate.scenarios import TrialScale
from legged_rl.evaluate.success import SuccessTrials
from legged_rl.evaluate.suite import PUSH_SPEEDS
from legged_rl.evaluate.viewer.grounds import grounds
from legged_rl.evaluate.viewer.panel import Panel
from legged_rl.evaluate.viewer.scene import Scene
from legged_rl.robot.model import Robot
from legged_rl.settings.schema import EvalConfig
from legged_rl.task.user_commands import UserCommands
from legged_rl.terrain import HeightMap

STATUS_EVERY = 5  # control steps
CAMERA, AIM = np.array([-1.2, -4.2, 2.4]), np.array([0, 0, 0.6])  # in standing heights: from behind, to show the risers
CAMERA_CLEARANCE = 0.7  # standing heights above the ground
# A robot has got up once it has been this level, in rad, and this high, as a share of its height, for so many seconds.
UP_TILT, UP_HEIGHT, UP_SECONDS = 0.3, 0.75, 0.5


class Viewer:
    """Simulates one robot in a browser.

    After a fall, the `recovery` policy gets it up. With a `task`, it starts as that task's trials do.
    """

    def __init__(
        self,
        server: viser.ViserServer,
        name: str,
        policy: Policy,
        robot: Robot,
        visual: mujoco.MjModel,
        recovery: Policy | None = None,
        user_commands: UserCommands | None = None,
        task: SuccessTrials | None = None,
    ) -> None:
        self._server, self._policy, self._robot = server, policy, robot
        self._recovery, self._user_commands, self._task = recovery, user_commands, task
        self.recovering, self._up_for, size = False, 0.0, TrialScale.of(robot.scale)
        self._grounds, self._random, self._steps, self._trials = (
            grounds(size.length),
            np.random.default_rng(0),
            0,
            count(),
        )
        self._scene = Scene(server.scene, visual, robot.whole.joint_names, robot.height)
        server.initial_camera.position, server.initial_camera.look_at = robot.height * CAMERA, robot.height * AIM
        actions = {"Terrain": self._load_terrain, "Push": self._shove, "Reset": self._reset}
        hardest_push = max(PUSH_SPEEDS[-1] * size.push, 1.5)
        self.panel = Panel(server.gui, name, policy, list(self._grounds), hardest_push, actions)
        self._load_terrain()

    def run(self, seconds: float) -> None:
        """Steps for `seconds` in real time, or as near to it as the machine allows."""
        started = due = time.monotonic()
        while time.monotonic() - started < seconds:
            self.step()
            due = max(due + self.runner.control_dt, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))

    def step(self) -> None:
        self._push = torch.zeros(1, 2)
        self.panel.serve()
        recovery = self._recovery if self.recovering else None
        command = torch.tensor((recovery.command() if recovery else self.panel.command())[None])
        sample = {name: visual[0] for name, visual in self.runner.step(command, self._push, brief=True).items()}
        self._watch_falls(bool(sample["fallen"]), command)
        with self._server.atomic():
            self._scene.show_pose(self.runner.pose()[0].numpy())
        self._steps += 1
        if self._steps % STATUS_EVERY == 0:
            self.panel.state.value = "Getting up" if self.recovering else "Fallen" if sample["fallen"] else "Upright"
            self.panel.velocity.value = "{:z.2f}  {:z.2f}  {:z.2f}".format(
                *(command[0, :3] + sample["error"][0]).tolist()
            )
            if self.runner.camera:
                self.panel.show_depth(self.runner.camera.nearness(self.runner.images["depth"][0]).numpy())
            self._keep_cameras_above_ground()

    def _watch_falls(self, fallen: bool, command: Tensor) -> None:
        if self.recovering:
            state = self.runner.state(command)
            level = -state.projected_gravity[0, 2] > math.cos(UP_TILT)
            up = bool(level and state.base_height[0] > UP_HEIGHT * self._robot.height)
            self._up_for = (self._up_for + self.runner.control_dt) * up
            if self._up_for >= UP_SECONDS:
                self.recovering = False
                self.runner.hand_over(None)
        elif fallen and self._recovery:
            self.recovering, self._up_for = True, 0.0
            self.runner.hand_over(self._recovery)

    def _keep_cameras_above_ground(self) -> None:
        for client in self._server.get_clients().values():
            aim, place = client.camera.look_at, client.camera.position
            x, y, z = torch.tensor(place + self._scene.origin, dtype=torch.float32)[:, None]
            ground = self._heights(x, y)
            if ground > 0 and (lack := float(ground - z) + CAMERA_CLEARANCE * self._robot.height) > 0:
                with client.atomic():  # moving a camera moves its aim too
                    client.camera.position, client.camera.look_at = place + np.array([0, 0, 1.1 * lack]), aim

    def _shove(self) -> None:
        angle = self._random.uniform(0, math.tau)
        self._push = self.panel.push() * torch.tensor([[math.cos(angle), math.sin(angle)]])

    def _reset(self) -> None:
        self.panel.restore()
        for client in self._server.get_clients().values():
            with client.atomic():
                client.camera.position, client.camera.look_at = self._robot.height * CAMERA, self._robot.height * AIM
        self._restart()

    def _restart(self) -> None:
        self.recovering = False
        if not self._task:
            return self.runner.restart()
        random = self._task.random(np.array([next(self._trials)]))
        self.runner.restart(self._task.resets.draw(random, self._heights, lambda: self._start), self._task.success.limp)

    def _load_terrain(self) -> None:
        terrain, start = self._grounds[self.panel.terrain.value]
        self._start, self._heights = torch.tensor([[start, 0.0]]), HeightMap(terrain)
        self.runner = TrialRunner(
            self._policy, self._robot, EvalConfig(), [Trial(start=(start, 0))], terrain, self._user_commands
        )
        self._scene.show_terrain(terrain)
        self._restart()

"""Driving an export from a browser, in the suite's physics."""

import math
import time
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

import mujoco
import numpy as np
import torch
import viser

from legged_rl.config import EvalConfig
from legged_rl.deploy import Policy
from legged_rl.evaluate.obstacles import CASES, obstacle_course
from legged_rl.evaluate.rig import Rig, Trial
from legged_rl.evaluate.scene import Scene
from legged_rl.evaluate.size import Size
from legged_rl.evaluate.suite import PUSH_SPEEDS
from legged_rl.evaluate.table import OBSTACLE_ROWS
from legged_rl.robot.model import Robot

START = -1.5  # m before the obstacle, for a Go1
STATUS_EVERY = 10  # control steps


def terrains(scale: float) -> dict[str, list[tuple[str, int]]]:
    """Each choice's name, with its true size, and its cases for `obstacle_course`."""
    lanes = obstacle_course(CASES, scale)[1]
    names = ("{0}, {2:g} {1}".format(*OBSTACLE_ROWS[lane.scenario], lane.size) for lane in lanes)
    return {"Flat": []} | {name: [case] for name, case in zip(names, CASES, strict=True)}


class Viewer:
    """Viser calls back on threads of its own, so what touches the simulation is queued for `step`."""

    def __init__(
        self, server: viser.ViserServer, name: str, policy: Policy, robot: Robot, looks: mujoco.MjModel
    ) -> None:
        self._server, self._policy, self._robot = server, policy, robot
        self._size = Size.of(robot.scale)
        self._terrains = terrains(self._size.length)
        self._requests: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._random, self._steps = np.random.default_rng(0), 0
        self._scene = Scene(server.scene, looks, robot.joint_names, robot.height)
        server.initial_camera.position = robot.height * np.array([-1.2, -4.2, 2.4])  # from behind, to show the risers
        server.initial_camera.look_at = robot.height * np.array([0, 0, 0.6])
        self._add_controls(name)
        self._load_terrain()

    def run(self, seconds: float) -> None:
        """In real time, or as near as the machine allows."""
        started = due = time.monotonic()
        while time.monotonic() - started < seconds:
            self.step()
            due = max(due + self.rig.control_dt, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))

    def step(self) -> None:
        self._push = torch.zeros(1, 2)
        while not self._requests.empty():
            self._requests.get()()
        command = torch.tensor(
            self._policy.command(None, **{name: own.value for name, own in self.sliders.items()})[None]
        )
        sample = {name: looks[0] for name, looks in self.rig.step(command, self._push, brief=True).items()}
        with self._server.atomic():
            self._scene.show_pose(self.rig.pose()[0].numpy())
        self._steps += 1
        if self._steps % STATUS_EVERY == 0:
            velocity = (command[0, :3] + sample["error"][0]).tolist()
            self._state.value = "Fallen: press Reset" if sample["fallen"].item() else "Upright"
            self._velocity.value = "{:z.2f}  {:z.2f}  {:z.2f}".format(*velocity)

    def _add_controls(self, name: str) -> None:
        gui, manifest = self._server.gui, self._policy.manifest
        gui.configure_theme(control_width="large", show_logo=False, show_share_button=False)
        gui.main_panel.dock_right()
        gui.add_text("Policy", name, disabled=True)
        self._state = gui.add_text("State", "", disabled=True)
        self._velocity = gui.add_text("Real vx, vy, yaw", "", disabled=True)
        self._terrain = gui.add_dropdown("Terrain", list(self._terrains))
        self._terrain.on_update(lambda _: self._requests.put(self._load_terrain))
        self._push_speed = gui.add_slider("Push, m/s", 0.5, max(PUSH_SPEEDS[-1] * self._size.speed, 1.5), 0.5, 1.5)
        actions = {"Stop": self._stop, "Push": self._shove, "Reset": self._reset}
        self._add_buttons("Robot", actions)
        if gaits := manifest.get("gaits"):
            self._add_buttons("Gait", {gait: partial(self._set, phases) for gait, phases in gaits.items()})
        self.sliders = {}
        for entry in manifest["commands"]:
            low, high = entry["low"], entry["high"]
            step = 10.0 ** math.floor(math.log10(high - low or 1) - 1.3)  # 20 to 200 stops
            label = f"{entry['name']}, {entry['unit']}"
            self.sliders[entry["name"]] = gui.add_slider(label, low, high, step, entry["default"], disabled=low == high)

    def _add_buttons(self, label: str, actions: dict[str, Callable[[], None]]) -> None:
        async def clicked(event: viser.GuiEvent) -> None:  # not on a thread, so before the next click is taken in
            self._requests.put(actions[event.target.value])

        self._server.gui.add_button_group(label, list(actions)).on_click(clicked)

    def _set(self, values: dict[str, float]) -> None:
        for name, value in values.items():
            self.sliders[name].value = value

    def _stop(self) -> None:
        self._set({entry["name"]: entry["default"] for entry in self._policy.manifest["commands"][:3]})

    def _shove(self) -> None:
        angle = self._random.uniform(0, math.tau)
        self._push = self._push_speed.value * torch.tensor([[math.cos(angle), math.sin(angle)]])

    def _reset(self) -> None:
        self.rig.restart()

    def _load_terrain(self) -> None:
        terrain, _ = obstacle_course(self._terrains[self._terrain.value], self._size.length)
        self.rig = Rig(self._policy, self._robot, EvalConfig(), [Trial(start=(START * self._size.length, 0))], terrain)
        self._scene.show_terrain(terrain)
        self._reset()

"""From a robot's sensor readings to its joint targets."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from legged_rl.config import Config
from legged_rl.export.controller import Controller
from legged_rl.export.robots import hardware_of
from legged_rl.robot.spec import per_joint
from legged_rl.settings import to_yaml
from legged_rl.task.description import Task
from legged_rl.task.state import SENSOR_READINGS, Sensors, State


def describe_actuator(config: Config) -> dict[str, Any]:
    """The manifest's entries for an actuator model, whose history is by the physics steps that it was trained at."""
    return {"actuator": config.task.actuator, "actuator_dt": config.sim.dt} if config.task.actuator else {}


class RobotController(Controller):
    """Runs the task's own observer and control. Its own state is the gait phase and the last action,
    which the suite reads too, and then the action before that if it computes a user's term, which may ask for it.

    Each term that it cannot compute from those is one more reading, and so is the depth image.
    """

    output = "joint_target"
    tolerance = 1e-4  # rad

    def __init__(self, config: Config, task: Task, actor: Any, bin_weights: Tensor) -> None:
        """`bin_weights` say how far the curriculum has opened the commands."""
        self._config, self._task, self._bin_weights = config, task, bin_weights
        blank = [torch.zeros(1, *task.schema[name].shape) for name in task.images]
        readings = {name: tuple(value.shape[1:]) for name, value in self._readings(task.example, blank).items()}
        actions = 1 + any(term.label and not term.port for term in task.observer.terms.values())
        self._own_layout = [1, *[task.action_size] * actions]
        super().__init__(actor, task.observer.size, readings, own_state=sum(self._own_layout))

    def read(self, env: Any, images: Sequence[Tensor]) -> dict[str, Tensor]:
        return self._readings(env.sensors, images)

    def _readings(self, sensors: State, images: Sequence[Tensor]) -> dict[str, Tensor]:
        readings, camera = sensors.readings(self._task.observer.given), self._task.camera
        return readings | ({"depth": camera.depth(images[0][..., 0])} if camera else {})

    def convert(self, action: Tensor) -> Tensor:
        return self._task.control.target(self._task.control.limit(action))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        task, (*values, state) = self._task, inputs
        given = dict(zip(self.readings, values, strict=True))
        phase, *actions, rest = state.split([*self._own_layout, self.state_size - sum(self._own_layout)], 1)
        sensed = {name: given.pop(name) for name in SENSOR_READINGS}
        sensors = Sensors(robot=task.robot, action=actions[0], previous_action=actions[-1], phase=phase, **sensed)
        frame = task.observer(sensors, given=given)
        action, kept = self.act(frame, [task.camera.nearness(given["depth"])[..., None]] if task.camera else [], rest)
        phase = task.control.tick(phase, sensed["command"])
        return self.convert(action), torch.cat([phase, task.control.limit(action), *actions[:-1], *kept], 1)

    def describe(self) -> dict[str, Any]:
        config, names = self._config, self._task.robot.joint_names
        own = {  # the user's terms that are inputs, as the suite must call them
            name: {key: value for key, value in settings.items() if key not in ("scale", "noise")}
            for name, settings in config.observations().actor.items()
            if (term := self._task.observer.terms[name]).label and term.port
        }
        return {
            "robot": config.robot.name,
            "hardware": hardware_of(config.robot),
            "control_dt": config.task.control_dt,
            "joint_names": names,
            **{
                key: per_joint(config.robot, key, names).tolist()
                for key in ("default_joint_pos", "kp", "kd", "torque_limit")
            },
            "torque_speed_curve": config.task.torque_speed_curve,
            **self._task.commands.describe(self._bin_weights),
            "foot_names": self._task.robot.feet,
            **({"camera": asdict(self._task.camera.config)} if self._task.camera else {}),
            "deployable": not self._task.observer.privileged,
            "privileged": self._task.observer.privileged,
            **({"own_inputs": own} if own else {}),
            **describe_actuator(config),
            **({} if config.task.scale_to_robot else {"scale_to_robot": False}),
        }

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "robot.yaml").write_text(to_yaml(self._config.robot), encoding="utf-8")

"""From a robot's sensor readings to its joint targets."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from legged_rl.config import Config
from legged_rl.deploy.controller import Controller
from legged_rl.env import LocomotionEnv
from legged_rl.env.state import SENSOR_READINGS, Sensors
from legged_rl.robot.spec import per_joint
from legged_rl.settings import to_yaml


class RobotController(Controller):
    """Runs the env's own observer and control. Its own state is the gait phase and the last action.

    Each term that it cannot compute from those is one more reading, and so is the depth image.
    """

    output = "joint_target"
    tolerance = 1e-4  # rad

    def __init__(self, config: Config, env: LocomotionEnv, actor: Any) -> None:
        self._config, self._env = config, env
        blank = [torch.zeros(1, *env.schema[name].shape) for name in env.images]
        readings = {name: tuple(value.shape[1:]) for name, value in self.read(blank).items()}
        super().__init__(actor, env.observer.size, readings, own_state=1 + env.action_size)

    def read(self, images: Sequence[Tensor]) -> dict[str, Tensor]:
        readings, camera = self._env.sensors.readings(self._env.observer.given), self._env.camera
        return readings | ({"depth": camera.depth(images[0][..., 0])} if camera else {})

    def convert(self, action: Tensor) -> Tensor:
        return self._env.control.target(self._env.control.limit(action))

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        env, (*values, state) = self._env, inputs
        given = dict(zip(self.readings, values, strict=True))
        phase, action, rest = state.split([1, env.action_size, self.state_size - 1 - env.action_size], 1)
        sensed = {name: given.pop(name) for name in SENSOR_READINGS}
        frame = env.observer(Sensors(robot=env.robot, action=action, phase=phase, **sensed), given=given)
        action, kept = self.act(frame, [env.camera.nearness(given["depth"])[..., None]] if env.camera else [], rest)
        phase = env.control.tick(phase, sensed["command"])
        return self.convert(action), torch.cat([phase, env.control.limit(action), *kept], 1)

    def describe(self) -> dict[str, Any]:
        config, names = self._config, self._env.robot.joint_names
        own = {  # the user's terms that are inputs, as the suite must call them
            name: {key: value for key, value in settings.items() if key not in ("scale", "noise")}
            for name, settings in config.observations().actor.items()
            if (term := self._env.observer.terms[name]).label and term.port
        }
        return {
            "robot": config.robot.name,
            "control_dt": config.task.control_dt,
            "joint_names": names,
            **{
                key: per_joint(config.robot, key, names).tolist()
                for key in ("default_joint_pos", "kp", "kd", "torque_limit")
            },
            "torque_speed_curve": config.task.torque_speed_curve,
            **self._env.commands.describe(),
            "foot_names": self._env.robot.feet,
            **({"camera": asdict(self._env.camera.config)} if self._env.camera else {}),
            "deployable": not self._env.observer.privileged,
            "privileged": self._env.observer.privileged,
            **({"own_inputs": own} if own else {}),
        }

    def save(self, folder: Path) -> None:
        super().save(folder)
        (folder / "robot.yaml").write_text(to_yaml(self._config.robot), encoding="utf-8")

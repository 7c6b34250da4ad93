"""The exported controller that maps a robot's sensor readings to its joint targets."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from legged_rl.deploy.runtime import HELD_KEYS
from legged_rl.export.lookup import hardware_of
from legged_rl.models.controller import Controller
from legged_rl.robot.spec import per_joint
from legged_rl.settings import to_yaml
from legged_rl.settings.schema import Config, TrialConfig
from legged_rl.task.description import Task
from legged_rl.task.state import SENSOR_READINGS, Sensors, State


def describe_actuator(config: Config) -> dict[str, Any]:
    """The manifest's entries for an actuator model, whose history is by the physics steps that it was trained at."""
    return {"actuator": config.task.actuator, "actuator_dt": config.sim.dt} if config.task.actuator else {}


class RobotController(Controller):
    """Runs the task's own observer and control. Its own state is the gait phase and the last action,
    which the suite reads too, then the action before that if it computes a user's term, which may ask for it, and then
    the memories of the terms that it computes.

    Each term that it cannot compute from those is one more reading, and so is the depth image.
    """

    output = "joint_target"
    tolerance = 1e-4  # rad

    def __init__(self, config: Config, task: Task, actor: Any, bin_weights: Tensor) -> None:
        """`bin_weights` say how far the curriculum has opened the commands."""
        self._config, self._task, self._bin_weights = config, task, bin_weights
        blank = [torch.zeros(1, *task.schema[name].shape) for name in task.images]
        examples = self._readings(task.example, task.actor_group(task.example), blank)
        readings = {name: tuple(value.shape[1:]) for name, value in examples.items()}
        computed = [term.function for term in task.actor_group.terms.values() if not term.port]
        self._memory_shapes = {term.key: term.memory_shape for term in computed if term.memory_shape is not None}
        actions = 1 + any(term.label and not term.port for term in task.actor_group.terms.values())
        self._state_layout = [1, *[task.action_size] * actions, *map(math.prod, self._memory_shapes.values())]
        super().__init__(actor, task.actor_group.size, readings, extra_state=sum(self._state_layout))

    def read(self, env: Any, frame: Tensor, images: Sequence[Tensor]) -> dict[str, Tensor]:
        return self._readings(env.sensors, frame, images)

    def _readings(self, sensors: State, frame: Tensor, images: Sequence[Tensor]) -> dict[str, Tensor]:
        group, camera = self._task.actor_group, self._task.camera
        given = {port: (frame / group.scale)[:, term.columns] for port, term in group.given.items()}
        readings = sensors.readings() | given
        return readings | ({"depth": camera.depth(images[0][..., 0])} if camera else {})

    def convert(self, action: Tensor, readings: Mapping[str, Tensor]) -> Tensor:
        return self._task.control.target(self._task.control.limit(action), readings["joint_pos"])

    def kept_action(self, action: Tensor) -> Tensor:
        return self._task.control.limit(action)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        task, (*values, state) = self._task, inputs
        given = dict(zip(self.readings, values, strict=True))
        phase, *kept_here, rest = state.split([*self._state_layout, self.actor_state_size], 1)
        actions = kept_here[: len(kept_here) - len(self._memory_shapes)]
        parts = zip(self._memory_shapes.items(), kept_here[len(actions) :], strict=True)
        memory = {key: part.reshape(-1, *shape) for (key, shape), part in parts}
        sensed = {name: given.pop(name) for name in SENSOR_READINGS}
        sensors = Sensors(task.robot, task.setup, action=actions[0], previous_action=actions[-1], phase=phase, **sensed)
        frame = task.actor_group(sensors, memory, given)
        action, kept = self.act(frame, [task.camera.nearness(given["depth"])[..., None]] if task.camera else [], rest)
        remembered = [memory[key].reshape(-1, math.prod(shape)) for key, shape in self._memory_shapes.items()]
        kept_here = [
            task.control.tick(phase, sensed["command"]),
            task.control.limit(action),
            *actions[:-1],
            *remembered,
        ]
        return self.convert(action, sensed), torch.cat([*kept_here, *kept], 1)

    def describe(self) -> dict[str, Any]:
        config, names, held = self._config, self._task.robot.joint_names, self._task.robot.held
        every = self._task.robot.whole.joint_names
        by_name = {
            key: dict(zip(every, per_joint(config.robot, key, every).tolist(), strict=True))
            for key in ("default_joint_pos", "kp", "kd", "torque_limit")
        }
        user_inputs = {  # the user's terms that are inputs, as the suite must call them
            name: {key: value for key, value in settings.items() if key not in ("scale", "noise")}
            for name, settings in config.observations().actor.items()
            if (term := self._task.actor_group.terms[name]).label and term.port
        }
        trial = TrialConfig(config.task.success, config.task.spawn, config.task.resets, config.task.terminations)
        return {
            "robot": config.robot.name,
            "hardware": hardware_of(config.robot),
            "control_dt": config.task.control_dt,
            "joint_names": names,
            **{key: [values[name] for name in names] for key, values in by_name.items()},
            **{
                held_key: {name: by_name[key][name] for name in held.names}
                for key, held_key in HELD_KEYS.items()
                if held
            },
            "torque_speed_curve": config.task.torque_speed_curve,
            **self._task.commands.describe(self._bin_weights),
            "foot_names": self._task.robot.feet,
            **({"camera": asdict(self._task.camera.config)} if self._task.camera else {}),
            "deployable": not self._task.actor_group.privileged,
            "privileged": self._task.actor_group.privileged,
            **({"own_inputs": user_inputs} if user_inputs else {}),
            **({"own_commands": config.task.commands.own} if config.task.commands.own else {}),
            **({"trial": asdict(trial)} if config.task.success else {}),
            **describe_actuator(config),
            **({} if config.task.scale_to_robot else {"scale_to_robot": False}),
        }

    def files(self) -> dict[str, str]:
        return {"robot.yaml": to_yaml(self._config.robot)}

"""A task without a simulator: its terms, and the sizes and mirrors that the networks and the export are built from."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.robot.model import Robot, load_robot
from legged_rl.rollout import Field
from legged_rl.settings.schema import Config
from legged_rl.sim.protocol import Physics
from legged_rl.task.actuator_model import ActuatorModel
from legged_rl.task.actuators import DelayLine, speed_limit
from legged_rl.task.camera import Camera
from legged_rl.task.commands import Commands
from legged_rl.task.control import Control
from legged_rl.task.observation_group import ObservationGroup, why_no_mirror
from legged_rl.task.randomisation import DomainParams, Randomisation
from legged_rl.task.resets import Resets
from legged_rl.task.rewards import REWARDS
from legged_rl.task.scaling import fit, fit_terrain
from legged_rl.task.state import EpisodeState, State, TaskInfo
from legged_rl.task.terminations import TERMINATIONS, Success
from legged_rl.task.terms import REQUIRED
from legged_rl.task.user_code import import_functions
from legged_rl.task.user_commands import UserCommands, columns_of
from legged_rl.terrain import HeightMap, Terrain

EXAMPLE_ENVS = 4


class Task:
    """A task's terms and sizes, as a `legged_rl.learn.EnvSpec`.

    Making one tries every term on `example`, so that a mistake in any of them shows at once.
    """

    discrete = False
    clipped: Tensor | None = None

    def __init__(self, config: Config, device: torch.device | str = "cpu") -> None:
        import_functions(config)
        task, on_host = fit(config.task, load_robot(config.robot))
        self.config, self.terrain = task, fit_terrain(config.terrain, on_host.scale)  # scaled to the robot
        self.robot = robot = on_host.to(device)
        self.action_size = len(robot.joint_names)
        self.control = Control(task, robot)
        self.commands = Commands(task.commands, robot, task.control_dt)
        self.num_bins = self.commands.grid.size
        self.randomisation = Randomisation(task.randomisation, robot)
        longest_delay = robot.latency + task.randomisation.latency[1]
        self.delay = DelayLine(task.control_dt, config.sim.dt, longest_delay, robot.kp.device)
        self.speed_limit = speed_limit(robot) if task.torque_speed_curve else None
        self.actuator = ActuatorModel(task.actuator, robot, config.sim.dt, EXAMPLE_ENVS) if task.actuator else None
        self.camera = Camera(task.camera, task.control_dt, robot.kp.device) if task.camera else None
        self.images: tuple[str, ...] = ("depth",) if self.camera else ()
        self.resets = Resets(task.spawn, task.resets, robot, EXAMPLE_ENVS)
        self.rollout_steps = config.algo.rollout_steps  # between two moves of the ramp and the command curriculum
        self.run_steps = config.iterations * self.rollout_steps

        entries = Commands(task.commands, on_host, task.control_dt).describe()["commands"]  # it reads tensors
        self.setup = TaskInfo(
            task.control_dt, self.control.has_clock, config.sim.collisions == "feet", columns_of(entries)
        )
        self.example = example = standing_state(robot, self.setup, [entry["default"] for entry in entries])
        self.user_commands = UserCommands(task.commands.own, example) if task.commands.own else None
        if task.success:  # only `eval` uses it, where every shape collides
            Success(task.success, replace(example, setup=replace(self.setup, only_feet_collide=False)))

        terms = config.observations()
        self.actor_group = ObservationGroup("actor", terms.actor, example, noisy=True)
        self.observation_groups = {"observation": self.actor_group}
        if config.teacher:
            teachers = config.of_teacher().observations().actor
            self.observation_groups["teacher_observation"] = ObservationGroup(
                "actor", teachers, example, noisy=True, key="teacher"
            )
        self.observation_groups["privileged"] = ObservationGroup("critic", terms.critic, example)
        if terms.estimated:
            self.observation_groups["estimator_target"] = ObservationGroup("estimated", terms.estimated, example)
        self.terms = {name: group.sizes for name, group in self.observation_groups.items()}
        mirrors = {name: group.mirror() for name, group in self.observation_groups.items()}
        self.why_no_mirror = why_no_mirror(config)
        mirrors["action"] = robot.joint_mirror
        self.mirrors = {name: matrix for name, matrix in mirrors.items() if matrix is not None and config.robot.mirror}

        if not task.rewards:
            raise UserError("task.rewards needs at least one term")
        common = {"weight": REQUIRED, "ramp_from": 1.0}
        rewards = [REWARDS.term(name, settings, example, common) for name, settings in task.rewards.items()]
        self.rewards = [function for function, _ in rewards]
        self.reward_weights, self.ramp_from = (
            robot.kp.new_tensor([common[key] for _, common in rewards]) for key in ("weight", "ramp_from")
        )
        self.terminations = [
            TERMINATIONS.term(name, settings, example)[0] for name, settings in task.terminations.items()
        ]
        observations = [term.function for group in self.observation_groups.values() for term in group.terms.values()]
        self.all_terms = [*self.rewards, *self.terminations, *observations]

        self.schema = {
            **{name: Field((group.size,), observed=True) for name, group in self.observation_groups.items()},
            "bin": Field(dtype=torch.long, observed=True),
            "disturbed": Field(dtype=torch.bool),
            "settled": Field(dtype=torch.bool),
            "reward_terms": Field((len(rewards),)),
            "tracking_error": Field((2,)),
            "fault": Field(dtype=torch.int32),
        }
        if self.camera:
            self.schema["depth"] = Field((*self.camera.shape, 1), torch.uint8, observed=True, period=self.camera.period)


def standing_state(robot: Robot, setup: TaskInfo, command: Sequence[float]) -> State:
    """A few nominal robots, at rest in their default pose."""

    def rows(values: Tensor) -> Tensor:
        return values.repeat(EXAMPLE_ENVS, *[1] * values.ndim)

    new, joints = robot.kp.new_tensor, rows(robot.default_joint_pos)
    feet = rows(torch.cat([robot.foot_place * new(robot.stance_size), robot.foot_radius[:, None]], 1))
    base_pos, base_quat = rows(new([0, 0, robot.height])), rows(new([1, 0, 0, 0]))
    motion = base_pos, base_quat, 0 * base_pos, 0 * base_pos, joints, 0 * joints, 0 * joints
    forces = 0 * feet, joints.new_zeros(EXAMPLE_ENVS, len(robot.body_names), 3)
    turning, every_joint = (rows(robot.foot_axes), 0 * feet), rows(robot.whole.default_joint_pos)
    physics = Physics(*motion, feet, 0 * feet, *forces, *turning, every_joint)
    ground, variation = HeightMap(Terrain(), joints.device), DomainParams.nominal(robot, EXAMPLE_ENVS)
    return State.read(robot, setup, physics, ground, variation, rows(new(command)), EpisodeState.at_start(0 * joints))

"""One control step of velocity tracking, for any robot and any engine.

It is plain torch, with masks and fixed shapes throughout. Over the native engine it is traced and becomes one kernel.
Over the others it runs as it stands, and never waits for the device.
"""

import math
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from legged_rl.compiler import live, mark, when
from legged_rl.env.faults import Faults, cleaned
from legged_rl.env.memory import Episode, Memory, Schedules
from legged_rl.sim.protocol import Physics, Simulator
from legged_rl.task.actuators import Driven, Motors
from legged_rl.task.commands import Command
from legged_rl.task.description import Task
from legged_rl.task.levels import Levels, Tile
from legged_rl.task.random import Random, draw_seeds
from legged_rl.task.randomisation import Variation
from legged_rl.task.rotations import from_rotation_vector, tilt_frame
from legged_rl.task.state import State
from legged_rl.terrain import HeightMap

SPAWN_HEIGHT = 1.1  # times the standing height, which leaves room for the legs' random offsets
FOOTPRINT = 0.9  # standing heights from the base. A robot starts above all the ground that near, or between its feet
SETTLING_TIME = 1.0  # s after a push or a new command, which the reported tracking errors leave out

Fields = dict[str, Tensor]  # of a rollout's slot


class Step:
    """Takes the envs' memory and an action, and gives the next memory and the slot's fields. It keeps nothing itself:
    the physics is the simulator's, and of the `schedules` it changes only the bins' successes.
    """

    def __init__(
        self, task: Task, sim: Simulator, schedules: Schedules, ground: HeightMap, levels: Levels | None
    ) -> None:
        self._task, self._sim, self._schedules, self._terrain = task, sim, schedules, task.terrain
        self.ground, self.levels = ground, levels
        self.faults = Faults(task)
        self._episode_steps = max(round(task.config.episode_length / task.config.control_dt), 1)

    def start(self, tile: Tile | None) -> tuple[Memory, Fields]:
        """Every env's first episode, with new seeds from torch's generator, and its observed fields."""
        task, sim = self._task, self._sim
        random, everyone = Random(draw_seeds(sim.num_envs, sim.device)), torch.ones(sim.num_envs, device=sim.device) > 0
        variation, episode = self._vary(random, everyone), self._restart(random, everyone, tile)
        # First episodes are cut short at random, so that time limits do not all fall in one rollout.
        steps_left = (random.shares(1)[:, 0] * self._episode_steps).int().clamp(max=self._episode_steps - 1) + 1
        physics = sim.read()
        memory = Memory(
            episode=replace(episode, steps_left=steps_left),
            command=self._draw_command(random, tile),
            variation=variation,
            ended=~everyone,
            redraw_due=~everyone,
            random_seeds=random.next_seeds,
            tile=tile and replace(tile, distances=torch.zeros_like(tile.distances)),
            camera_poses=task.camera.holding(physics) if task.camera else None,
        )
        observed = self._observe(random, self.state(memory, physics))
        fields = {name: cleaned(values) for name, values in observed.items()} | {"bin": memory.command.bin}
        return replace(memory, ended=self.faults.first(list(observed.values())) > 0), fields

    def __call__(self, memory: Memory, action: Tensor) -> tuple[Memory, Fields]:
        task, random = self._task, Random(memory.random_seeds)
        action = task.control.limit(action)
        pushed = self._push(random, memory.tile)
        episode, driven = self._drive(memory, action)
        restart = memory.ended | driven.diverged
        memory = self._restarted(random, replace(memory, episode=episode, random_seeds=random.next_seeds), restart)

        physics, episode, tile = self._sim.read(), memory.episode, memory.tile
        state = self.state(memory, physics)
        fallen = crossed = torch.zeros_like(restart)
        for term in task.terminations:
            fallen = fallen | term(state)
        if self.levels and tile:
            crossed = self.levels.crossed(tile, state)
        terminated, truncated = fallen & ~restart, ((episode.steps_left <= 0) | crossed) & ~fallen & ~restart
        ended = terminated | truncated
        if self.levels and tile:
            tile = self.levels.step(random, tile, state, restart, fallen, crossed, ended)

        terms = self._rewards(state).masked_fill(restart[:, None], 0)
        errors = torch.stack([state.planar_error, state.yaw_error], 1)
        command, renewed = self._next_command(
            random, task.commands.scored(memory.command, errors), tile, restart, ended
        )
        disturbed = pushed | renewed
        settling = (episode.settling - task.config.control_dt).masked_fill(disturbed, SETTLING_TIME)
        settling = settling.masked_fill(restart, 0)
        observed = self._observe(random, replace(state, command=command.value))

        # A step on which any number went bad does not count. Unless its env has just restarted, it does so next.
        flags = [driven.model_failed] * bool(task.actuator) + [driven.diverged]
        fault = self.faults.first([action, torch.where(torch.stack(flags, 1), math.inf, 0), terms, *observed.values()])
        bad = fault > 0
        valid, terms = ~restart & ~bad, terms.masked_fill(bad[:, None], 0)
        reward, floor = terms.sum(1), task.config.reward_floor
        if floor is not None:  # the step of a fall is not floored, so that a fall's costs count
            reward = torch.where(terminated, reward, reward.clamp(min=floor))
        poses = memory.camera_poses
        memory = replace(
            memory,
            episode=replace(episode, settling=settling),
            command=command,
            ended=ended | (bad & ~driven.diverged),
            tile=tile,
            camera_poses=task.camera.follow(poses, physics, restart) if task.camera and poses is not None else None,
        )
        return memory, {name: cleaned(values) for name, values in observed.items()} | {
            "bin": command.bin,
            "reward": reward,
            "reward_terms": terms,
            "tracking_error": cleaned(errors),
            "valid": valid,
            "terminated": terminated & valid,
            "truncated": truncated & valid,
            "settled": (settling <= 0) & valid,
            "disturbed": disturbed,
            "fault": fault,
        }

    def state(self, memory: Memory, physics: Physics) -> State:
        episode = memory.episode
        own = memory.command.value, episode.action, episode.previous_action, episode.phase
        return State.read(self._task.robot, physics, self.ground, memory.variation, *own)

    def set_dynamics(self, mask: Tensor, variation: Variation) -> None:
        self._sim.set_dynamics(mask, variation.dynamics(self._task.robot, pd_control=not self._task.actuator))

    def _ramped(self, start: Tensor | float) -> Tensor:
        return start + (1 - start) * live(self._schedules.ramp)

    def _push(self, random: Random, tile: Tile | None) -> Tensor:
        """Returns the envs that were pushed."""
        pushes, (chance, area, turn) = self._task.config.pushes, random.shares(3).split(1, 1)
        chosen = chance < self._task.config.control_dt / pushes.interval
        speed = pushes.speed * self._ramped(pushes.ramp_from) * area.sqrt() * chosen  # evenly over a disc
        if self.levels and tile:
            speed = speed * (1 - (1 - self._terrain.hardest_push) * self.levels.difficulty(tile.level)[:, None])
        direction = 2 * math.pi * turn
        self._sim.push(pad(speed * torch.cat([direction.cos(), direction.sin()], 1), (0, 1)))
        return speed[:, 0] > 0

    def _drive(self, memory: Memory, action: Tensor) -> tuple[Episode, Driven]:
        """Steps the physics, and the episode's clocks."""
        task, episode, variation = self._task, memory.episode, memory.variation
        # A motor steers its encoder's reading to the target, so an offset moves the joint itself.
        sent = task.delay.send(episode.sent_targets, task.control.target(action) - variation.encoder_offset)
        model = partial(task.actuator.torque, variation) if task.actuator else None
        motors = Motors(task.robot.torque_limit * variation.strength(task.robot), task.speed_limit, model)
        received = partial(task.delay.received, sent, variation.delay(task.robot))
        driven = motors.drive(self._sim, received, task.delay.steps, episode.actuator_history)
        phase, steps_left = task.control.tick(episode.phase, memory.command.value), episode.steps_left - 1
        return Episode(action, episode.action, phase, steps_left, episode.settling, sent, driven.history), driven

    def _restarted(self, random: Random, memory: Memory, mask: Tensor) -> Memory:
        """With new episodes for the envs in `mask`, and a new robot for each as soon as the engine takes one."""
        variation, due = memory.variation, memory.redraw_due | mask
        if self._sim.takes_dynamics:
            variation, due = when(due, partial(self._vary, random, due), variation), torch.zeros_like(due)
        episode = when(mask, partial(self._restart, random, mask, memory.tile), memory.episode)
        return replace(memory, episode=episode, variation=variation, redraw_due=due)

    def _vary(self, random: Random, mask: Tensor) -> Variation:
        variation = self._task.randomisation.draw(random)
        self.set_dynamics(mask, variation)
        return variation

    def _restart(self, random: Random, mask: Tensor, tile: Tile | None) -> Episode:
        task, robot, spawn = self._task, self._task.robot, self._task.config.spawn
        joints = robot.default_joint_pos + random.uniform(-spawn.joint_pos, spawn.joint_pos, task.action_size)
        joints = joints.clamp(*robot.joint_range)
        zero = torch.zeros_like(joints[:, :1])
        place, height = torch.cat([zero, zero], 1), zero + SPAWN_HEIGHT * robot.height
        if self.levels and tile:
            place = self.levels.draw_start(random, tile)
            footprint = max(FOOTPRINT * robot.height, math.hypot(*robot.stance_size) / 2)
            height = height + self.ground.highest(place, footprint)[:, None]
        heading = from_rotation_vector(pad(random.uniform(-math.pi, math.pi, 1), (2, 0)))
        velocity = pad(random.uniform(-spawn.velocity, spawn.velocity, 6), (0, task.action_size))
        self._sim.reset(mask, torch.cat([place, height, heading, joints], 1), velocity)
        return Episode(
            action=torch.zeros_like(joints),
            previous_action=torch.zeros_like(joints),
            phase=zero,
            steps_left=torch.full_like(mask, self._episode_steps, dtype=torch.int32),
            settling=zero[:, 0],
            sent_targets=task.delay.holding(joints),
            actuator_history=task.actuator.no_history(len(mask)) if task.actuator else None,
        )

    def _rewards(self, state: State) -> Tensor:
        """[env, term], weighted. The weights are inputs of a kernel, so a sweep over them compiles once."""
        weights = live(self._task.reward_weights) * self._ramped(live(self._task.ramp_from))
        return torch.stack([term(state) for term in self._task.rewards], 1) * weights

    def _next_command(
        self, random: Random, command: Command, tile: Tile | None, restarted: Tensor, ended: Tensor
    ) -> tuple[Command, Tensor]:
        """Also returns the envs whose command ran out. Only a command that lasts its whole time can succeed."""
        # An episode's last observation keeps its command, since the bootstrap is for that command.
        finished = (command.time_left <= 0) & ~restarted & ~ended

        def renew() -> Command:
            mark(self._schedules.bin_successes, command.bin, finished & command.succeeded)
            return self._draw_command(random, tile)

        return when(finished | restarted, renew, command), finished

    def _draw_command(self, random: Random, tile: Tile | None) -> Command:
        rough = self.levels.difficulty(tile.level) > 0 if self.levels and tile else None
        return self._task.commands.draw(random, live(self._schedules.bin_totals), self._terrain.crossing, rough)

    def _observe(self, random: Random, state: State) -> Fields:
        sensors, strength = state.measured(tilt_frame(state.variation.imu_tilt)), self._task.config.sensor_noise
        return {
            name: observer(sensors) + observer.draw_noise(random, strength) if observer.noisy else observer(state)
            for name, observer in self._task.observers.items()
        }

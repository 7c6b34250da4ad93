"""One control step of a task, for any robot and any engine.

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
from legged_rl.env.divergence import DivergenceCheck, cleaned
from legged_rl.env.memory import EnvMemory, Episode, Schedules
from legged_rl.robot.rotations import tilt_frame
from legged_rl.sim.protocol import Physics, Simulator
from legged_rl.task.actuators import DriveResult, Motors
from legged_rl.task.commands import Command
from legged_rl.task.description import Task
from legged_rl.task.random import Random, draw_seeds
from legged_rl.task.randomisation import DomainParams
from legged_rl.task.state import EpisodeState, State
from legged_rl.task.terms import TermMemory, blank_memory
from legged_rl.task.terrain_curriculum import TerrainCurriculum, Tile
from legged_rl.terrain import HeightMap

SETTLING_TIME = 1.0  # s after a push or a new command, which the reported tracking errors leave out

Fields = dict[str, Tensor]  # of a rollout's slot


class Step:
    """The step as a function from the envs' memory and an action to the next memory and the slot's fields.

    It keeps nothing itself: the physics is the simulator's, and of the `schedules` it changes only the bins' successes.
    """

    def __init__(
        self, task: Task, sim: Simulator, schedules: Schedules, ground: HeightMap, levels: TerrainCurriculum | None
    ) -> None:
        self._task, self._sim, self._schedules, self._terrain = task, sim, schedules, task.terrain
        self.ground, self.terrain_curriculum = ground, levels
        self.faults = DivergenceCheck(task)
        self.episode_steps = max(round(task.config.episode_length / task.config.control_dt), 1)

    def start(self, tile: Tile | None) -> tuple[EnvMemory, Fields]:
        """Starts every env's first episode, with seeds from torch's generator.

        Returns the memory and the observations.
        """
        sim = self._sim
        random, everyone = Random(draw_seeds(sim.num_envs, sim.device)), torch.ones(sim.num_envs, device=sim.device) > 0
        variation, episode = self._randomise(random, everyone), self._restart(random, everyone, tile)
        # First episodes are cut short at random, so that time limits do not all fall in one rollout.
        steps_left = (random.rand(1)[:, 0] * self.episode_steps).int().clamp(max=self.episode_steps - 1) + 1
        memory = EnvMemory(
            episode=replace(episode, steps_left=steps_left),
            command=self._draw_command(random, tile),
            variation=variation,
            ended=~everyone,
            redraw_due=~everyone,
            random_seeds=random.next_seeds,
            tile=tile,
            camera_poses=None,
        )
        return self._first_observation(random, memory)

    def restart(self, memory: EnvMemory) -> tuple[EnvMemory, Fields]:
        """New episodes now, for the envs whose episode has ended. The observed fields hold only for those."""
        random, ended = Random(memory.random_seeds), memory.ended
        memory = self._restarted(random, memory, ended)
        fresh = replace(memory, command=self._draw_command(random, memory.tile), random_seeds=random.next_seeds)
        fresh, fields = self._first_observation(random, fresh)
        return when(ended, lambda: fresh, memory), fields

    def __call__(self, memory: EnvMemory, action: Tensor) -> tuple[EnvMemory, Fields]:
        task, random = self._task, Random(memory.random_seeds)
        action = task.control.limit(action)
        pushed = self._push(random, memory.tile)
        episode, driven = self._drive(memory, action)
        restart = memory.ended | driven.diverged
        memory = self._restarted(random, replace(memory, episode=episode, random_seeds=random.next_seeds), restart)

        physics, episode, tile = self._sim.read(), memory.episode, memory.tile
        state = self.state(memory, physics)
        fallen = crossed = torch.zeros_like(restart)
        term_memory = dict(episode.term_memory)
        for term in task.terminations:
            fallen = fallen | term(state, term_memory)
        if self.terrain_curriculum and tile:
            crossed = self.terrain_curriculum.crossed(tile, state)
        terminated, truncated = fallen & ~restart, ((episode.steps_left <= 0) | crossed) & ~fallen & ~restart
        ended = terminated | truncated
        if self.terrain_curriculum and tile:
            tile = self.terrain_curriculum.step(random, tile, state, restart, fallen, crossed, ended)

        state.terminated = terminated
        terms = self._rewards(state, term_memory).masked_fill(restart[:, None], 0)
        if term_memory:  # a step that only resets leaves no trace
            term_memory = when(restart, lambda: episode.term_memory, term_memory)
        errors = torch.stack([state.planar_error, state.yaw_error], 1)
        command = task.commands.scored(task.commands.steered(memory.command, state), errors)
        command, renewed = self._next_command(random, command, state, tile, restart, ended)
        command = task.commands.steered(command, state)
        disturbed = pushed | renewed
        settling = (episode.settling - task.config.control_dt).masked_fill(disturbed, SETTLING_TIME)
        settling = settling.masked_fill(restart, 0)
        observed = self._observe(random, self._commanded(state, command), term_memory)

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
            episode=replace(episode, settling=settling, terminated=terminated, term_memory=term_memory),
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

    def state(self, memory: EnvMemory, physics: Physics) -> State:
        task, command = self._task, memory.command
        state = State.read(
            task.robot, task.setup, physics, self.ground, memory.variation, command.value, memory.episode
        )
        return self._commanded(state, task.commands.steered(command, state))

    def set_dynamics(self, mask: Tensor, variation: DomainParams) -> None:
        self._sim.set_dynamics(mask, variation.dynamics(self._task.robot, pd_control=not self._task.actuator))

    def _commanded(self, state: State, command: Command) -> State:
        if not self._task.user_commands or command.own is None:
            return replace(state, command=command.value)
        return self._task.user_commands.followed(replace(state, command=torch.cat([command.value, command.own], 1)))

    def _first_observation(self, random: Random, memory: EnvMemory) -> tuple[EnvMemory, Fields]:
        """Computes the first observations of new episodes, for which a velocity command has been drawn."""
        task, physics, tile = self._task, self._sim.read(), memory.tile
        state, term_memory = self.state(memory, physics), dict(memory.episode.term_memory)
        command = task.commands.steered(self._with_user_commands(random, memory.command, state), state)
        observed = self._observe(random, self._commanded(state, command), term_memory)
        memory = replace(
            memory,
            episode=replace(memory.episode, term_memory=term_memory),
            command=command,
            ended=self.faults.first(list(observed.values())) > 0,
            tile=tile and replace(tile, distances=torch.zeros_like(tile.distances)),
            camera_poses=task.camera.holding(physics) if task.camera else None,
        )
        return memory, {name: cleaned(values) for name, values in observed.items()} | {"bin": command.bin}

    def _ramped(self, start: Tensor | float) -> Tensor:
        return start + (1 - start) * live(self._schedules.ramp)

    def _push(self, random: Random, tile: Tile | None) -> Tensor:
        """Returns the envs that were pushed."""
        pushes, (chance, area, turn) = self._task.config.pushes, random.rand(3).split(1, 1)
        chosen = chance < self._task.config.control_dt / pushes.interval
        speed = pushes.speed * self._ramped(pushes.ramp_from) * area.sqrt() * chosen  # evenly over a disc
        if self.terrain_curriculum and tile:
            speed = speed * (
                1 - (1 - self._terrain.hardest_push) * self.terrain_curriculum.difficulty(tile.level)[:, None]
            )
        direction = 2 * math.pi * turn
        self._sim.push(pad(speed * torch.cat([direction.cos(), direction.sin()], 1), (0, 1)))
        return speed[:, 0] > 0

    def _drive(self, memory: EnvMemory, action: Tensor) -> tuple[Episode, DriveResult]:
        """Steps the physics, and the episode's clocks."""
        task, episode, variation = self._task, memory.episode, memory.variation
        # A motor steers its encoder's reading to the target, so an offset moves the joint itself.
        before, offset = self._sim.read(), variation.encoder_offset
        sent = task.delay.send(episode.sent_targets, task.control.target(action, before.joint_pos + offset) - offset)
        model = partial(task.actuator.torque, variation) if task.actuator else None
        motors = Motors(task.robot.torque_limit * variation.strength(task.robot), task.speed_limit, model)
        received = partial(task.delay.received, sent, variation.delay(task.robot))
        driven = motors.drive(self._sim, received, task.delay.steps, episode.actuator_history)
        episode = replace(
            episode,
            action=action,
            previous_action=episode.action,
            phase=task.control.tick(episode.phase, memory.command.value),
            steps=episode.steps + 1,
            steps_left=episode.steps_left - 1,
            previous_joint_vel=before.joint_vel,
            sent_targets=sent,
            actuator_history=driven.history,
        )
        return episode, driven

    def _restarted(self, random: Random, memory: EnvMemory, mask: Tensor) -> EnvMemory:
        """Resets the envs in `mask`. Each also gets new domain parameters, as soon as the engine can take them."""
        variation, due = memory.variation, memory.redraw_due | mask
        if self._sim.takes_dynamics:
            variation, due = when(due, partial(self._randomise, random, due), variation), torch.zeros_like(due)
        episode = when(mask, partial(self._restart, random, mask, memory.tile), memory.episode)
        return replace(memory, episode=episode, variation=variation, redraw_due=due)

    def _randomise(self, random: Random, mask: Tensor) -> DomainParams:
        variation = self._task.randomisation.draw(random)
        self.set_dynamics(mask, variation)
        return variation

    def _restart(self, random: Random, mask: Tensor, tile: Tile | None) -> Episode:
        task = self._task
        if self.terrain_curriculum and tile:
            qpos, qvel = task.resets.draw(
                random, self.ground, partial(self.terrain_curriculum.draw_start, random, tile)
            )
        else:
            qpos, qvel = task.resets.draw(random)
        self._sim.reset(mask, qpos, qvel)
        return Episode(
            **vars(EpisodeState.at_start(qvel[:, 6:])),
            steps_left=torch.full_like(mask, self.episode_steps, dtype=torch.int32),
            settling=torch.zeros_like(qpos[:, 0]),
            sent_targets=task.delay.holding(qpos[:, 7:]),
            actuator_history=task.actuator.no_history(len(mask)) if task.actuator else None,
            term_memory=blank_memory(task.all_terms, qpos),
        )

    def _rewards(self, state: State, term_memory: TermMemory) -> Tensor:
        """Returns the weighted reward terms [env, term].

        The weights are inputs of a kernel, so a sweep over them compiles once.
        """
        weights = live(self._task.reward_weights) * self._ramped(live(self._task.ramp_from))
        return torch.stack([term(state, term_memory) for term in self._task.rewards], 1) * weights

    def _next_command(
        self, random: Random, command: Command, state: State, tile: Tile | None, restarted: Tensor, ended: Tensor
    ) -> tuple[Command, Tensor]:
        """Returns the next command, and the mask of envs whose command ran out.

        Only a command that lasts its whole time can succeed.
        """
        # An episode's last observation keeps its command, since the bootstrap is for that command.
        finished = (command.time_left <= 0) & ~restarted & ~ended

        def renew() -> Command:
            mark(self._schedules.bin_successes, command.bin, finished & command.succeeded)
            return self._with_user_commands(random, self._draw_command(random, tile), state)

        return when(finished | restarted, renew, command), finished

    def _draw_command(self, random: Random, tile: Tile | None) -> Command:
        rough = self.terrain_curriculum.difficulty(tile.level) > 0 if self.terrain_curriculum and tile else None
        return self._task.commands.draw(random, live(self._schedules.bin_totals), self._terrain.crossing, rough)

    def _with_user_commands(self, random: Random, command: Command, state: State) -> Command:
        """The task's own commands are drawn after the velocity, and see their own columns as zeros."""
        if not self._task.user_commands:
            return command
        blank = pad(command.value, (0, self._task.example.command.shape[1] - command.value.shape[1]))
        return replace(command, own=self._task.user_commands.draw(replace(state, command=blank), random))

    def _observe(self, random: Random, state: State, term_memory: TermMemory) -> Fields:
        sensors, strength = state.measured(tilt_frame(state.variation.imu_tilt)), self._task.config.sensor_noise
        fields = {}
        for name, group in self._task.observation_groups.items():
            fields[name] = group(sensors if group.noisy else state, term_memory)
            if group.noisy:
                fields[name] = fields[name] + group.draw_noise(random, strength)
        return fields

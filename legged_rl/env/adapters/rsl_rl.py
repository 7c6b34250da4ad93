"""Our env as an rsl_rl `VecEnv`. Needs the `bench` extra."""

from typing import Any

from rsl_rl.env import VecEnv
from tensordict import TensorDict
from torch import Tensor

from legged_rl.env.adapters.stepper import Stepper


class RslRlAdapter(VecEnv):
    """As rsl_rl expects, the step that ends an episode gives the first observation of the next."""

    def __init__(self, stepper: Stepper, reward_scale: float | None) -> None:
        self._stepper, self.env, env = stepper, stepper.env, stepper.env
        self.num_envs, self.num_actions, self.device = env.num_envs, env.action_size, env.device
        self.cfg, self.max_episode_length = env.task.config, env.episode_steps
        self._reward_scale = env.task.config.control_dt if reward_scale is None else reward_scale
        self._log_names = [f"/reward/{name}" for name in env.task.config.rewards]
        stepper.reset()
        stepper.restart_ended()  # which compiles it now, and not within a runner's first timed step

    @property
    def episode_length_buf(self) -> Tensor:
        """A runner sets it at random, so that time limits do not all fall on one step."""
        return self.max_episode_length - self.env.time_left.long()

    @episode_length_buf.setter
    def episode_length_buf(self, steps: Tensor) -> None:
        self.env.time_left = self.max_episode_length - steps

    def get_observations(self) -> TensorDict:
        return TensorDict(self._stepper.observations, [self.num_envs])

    def step(self, actions: Tensor) -> tuple[TensorDict, Tensor, Tensor, dict[str, Any]]:
        fields = self._stepper.step(actions)
        log = dict(zip(self._log_names, fields["reward_terms"].mean(0), strict=True))
        extras = {"time_outs": fields["truncated"], "final_obs": self.get_observations(), "log": log}
        self._stepper.restart_ended()
        reward, done = fields["reward"] * self._reward_scale, fields["terminated"] | fields["truncated"]
        return self.get_observations(), reward, done, extras

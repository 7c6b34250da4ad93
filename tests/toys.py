"""Small Gymnasium envs. `task.id=tests.toys:NAME` imports this module, which registers them."""

import copy

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import SyncVectorEnv


class Recall(gymnasium.Env):
    """Shows one of two cues, then nothing, and pays 1 for naming the cue on the last step. A guess earns 0.5."""

    observation_space, action_space = spaces.Box(-1, 1, (2,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.left = self.np_random.integers(2), self.np_random.integers(3, 6)
        return np.float32([2 * self.cue - 1, 0]), {}

    def step(self, action):
        self.left -= 1
        done = bool(self.left == 0)
        return np.float32([0, self.left == 1]), float(done and action == self.cue), done, False, {}


class Spot(gymnasium.Env):
    """Pays 1 for naming the quarter of a noisy picture that has a bright spot. A guess earns 0.25."""

    observation_space = spaces.Dict(picture=spaces.Box(0, 255, (12, 12, 3), np.uint8), noise=spaces.Box(0, 1, (2,)))
    action_space = spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        row, column = self.np_random.integers(12, size=2)
        picture = self.np_random.integers(40, size=(12, 12, 3), dtype=np.uint8)
        picture[row, column], self.quarter = 255, row // 6 * 2 + column // 6
        self.seen = {"picture": picture, "noise": self.np_random.random(2, np.float32)}
        return self.seen, {}

    def step(self, action):
        return copy.deepcopy(self.seen), float(action == self.quarter), True, False, {}


class Counter(gymnasium.Env):
    """Shows its episode's step count, and pays the action. The third step ends the episode."""

    observation_space, action_space = spaces.Box(0, 3, (1,)), spaces.Discrete(2, start=7)

    def __init__(self, reward=None):
        self.reward = reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.count = 0
        return np.float32([0]), {}

    def step(self, action):
        self.count += 1
        return np.float32([self.count]), float(self.reward or action), False, self.count == 3, {}


SPACES = {
    "box": spaces.Box(np.float32([[2, -np.inf]]), np.float32([[6, 1]])),
    "discrete": spaces.Discrete(3, start=-1),
    "picture": spaces.Box(0, 255, (3, 8, 9), np.uint8),
    "dict": spaces.Dict(
        cameras=spaces.Dict(left=spaces.Box(0, 255, (8, 9, 3), np.uint8), depth=spaces.Box(0, 5, (7, 7), np.float64)),
        gear=spaces.Discrete(4),
        speed=spaces.Box(-1, 1, ()),
    ),
    "integers": spaces.Box(0, 9, (2,), np.int64),
    "multi": spaces.MultiDiscrete([2, 3]),
    "tuple": spaces.Tuple([spaces.Discrete(2)] * 2),
    "text": spaces.Dict(note=spaces.Text(5)),
}


class Random(gymnasium.Env):
    """Any of `SPACES`. It raises on an action outside its space."""

    def __init__(self, observation="box", action="box"):
        self.observation_space, self.action_space = SPACES[observation], SPACES[action]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observation_space.sample(), 1.0, False, False, {}


for env in (Recall, Spot, Counter):
    gymnasium.register(f"{env.__name__}-v0", env)
gymnasium.register("Random-v0", Random, max_episode_steps=5)
gymnasium.register(
    "Handed-v0", vector_entry_point=lambda num_envs, mode: SyncVectorEnv([Counter] * num_envs, autoreset_mode=mode)
)

"""Trials in which a walking robot is pushed."""

import math

import numpy as np

from legged_rl.evaluate.rig import SETTLE, Trial

DIRECTIONS = 16


def push_trials(command: tuple[float, ...], speed: float, random: np.random.Generator) -> list[Trial]:
    """From every direction, at any point of the stride."""
    return [Trial(command, push=push, push_time=SETTLE + random.uniform(0, 1)) for push in compass(speed, DIRECTIONS)]


def compass(length: float, count: int) -> list[tuple[float, float]]:
    return [(length * math.cos(math.tau * i / count), length * math.sin(math.tau * i / count)) for i in range(count)]

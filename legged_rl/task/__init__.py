"""What a task is made of: terms, commands, motors, randomisation and curricula. None of it holds a simulator."""

from legged_rl.task import recovery  # noqa: F401  (which adds its terms to the registries)

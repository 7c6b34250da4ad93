"""Scoring an export on its Gymnasium env."""

from contextlib import closing
from typing import Any

import numpy as np

from legged_rl.env.gym.env import make_vector_env
from legged_rl.rollout.fields import entries

ENVS = 25
MAX_STEPS = 100_000  # an env without a time limit may never end


def run_episodes(policy: Any, seed: int) -> dict[str, Any]:
    """Scores a `legged_rl.deploy.Policy`, and returns the contents of `eval.json`.

    Each env's first episode after a reset counts, since the first episodes to end would favour short ones.
    """
    task, returns, unfinished = policy.manifest["gym"], [], 0
    count = min(ENVS, task["episodes"])
    with closing(make_vector_env(task["id"], task["arguments"], count)) as envs:
        for done in range(0, task["episodes"], count):
            observation, _ = envs.reset(seed=seed * task["episodes"] + done)
            policy.reset()
            counted = min(count, task["episodes"] - done)
            totals, running = np.zeros(count), np.arange(count) < counted
            for _ in range(MAX_STEPS):
                action = policy(**dict(entries("observation", observation))).astype(envs.single_action_space.dtype)
                observation, reward, terminated, truncated, _ = envs.step(action)
                totals += np.where(running, reward, 0)
                running &= ~np.logical_or(terminated, truncated)
                if not running.any():
                    break
            returns += totals[:counted].tolist()
            unfinished += int(running.sum())
    mean, std = float(np.mean(returns)), float(np.std(returns))
    summary = f"Return over {len(returns)} episodes of {task['id']}: {mean:.2f} (std {std:.2f})"
    return {
        "verdict": {"outcome": None, "summary": summary, "warnings": []},
        "id": task["id"],
        "seed": seed,
        "provenance": policy.manifest.get("provenance"),
        "mean_return": mean,
        "std_return": std,
        "unfinished": unfinished,
        "returns": returns,
    }

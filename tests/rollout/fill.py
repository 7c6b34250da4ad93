import torch

from legged_rl.rollout import Field, Rollout


def add(rollout, **values):
    """One step. The built-in fields that are not given describe an ordinary step."""
    count = rollout.num_envs
    defaults = {
        "reward": [0.0] * count,
        "terminated": [False] * count,
        "truncated": [False] * count,
        "valid": [True] * count,
    }
    rollout.slot().write(**{name: torch.as_tensor(value) for name, value in (defaults | values).items()})
    rollout.advance()


def one_env(events, rewards, values):
    """An event is `.` for an ordinary step, F a fall, T a time limit, B both, and x an invalid step."""
    rollout = Rollout({"value": Field()}, len(events), 1)
    for event, reward, value in zip(events, rewards, values, strict=True):
        flags = {"terminated": [event in "FB"], "truncated": [event in "TB"], "valid": [event != "x"]}
        add(rollout, reward=[float(reward)], value=[float(value)], **flags)
    return rollout

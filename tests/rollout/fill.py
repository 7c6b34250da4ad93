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
    rollout.slot().write(**defaults | values)
    rollout.advance()


def one_env(events, rewards, values, intrinsic=None):
    """An event is `.` for an ordinary step, F a fall, T a time limit, B both, and x an invalid step."""
    columns = {"reward": rewards, "value": values} | ({"intrinsic_reward": intrinsic} if intrinsic else {})
    rollout = Rollout(dict.fromkeys(columns, Field()), len(events), 1)
    for step, event in enumerate(events):
        flags = {"terminated": [event in "FB"], "truncated": [event in "TB"], "valid": [event != "x"]}
        add(rollout, **{name: [float(column[step])] for name, column in columns.items()}, **flags)
    return rollout

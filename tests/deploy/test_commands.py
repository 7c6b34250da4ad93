import pytest

from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.settings.files import data_folder


def by_name(name, *gait, **values):
    policy = Policy(data_folder("policies") / name)
    names = [entry["name"] for entry in policy.manifest["commands"]]
    return dict(zip(names, policy.command(*gait, **values).tolist(), strict=True))


@pytest.mark.parametrize(
    ("gait", "phases"),
    [
        (None, [0.5, 0.5, 0]),
        ("trot", [0.5, 0.5, 0]),
        ("pace", [0.5, 0, 0.5]),
        ("bound", [0, 0.5, 0.5]),
        ("pronk", [0] * 3),
    ],
)
def test_a_gait_is_asked_for_by_name_and_the_rest_takes_its_default(gait, phases):
    command = by_name("go1_gaits", gait, vx=0.5)
    assert [command[f"phase_{foot}"] for foot in ("FL", "RR", "RL")] == phases
    assert [command[name] for name in ("vx", "vy", "frequency", "stance_fraction", "pitch")] == [0.5, 0, 3, 0.5, 0]


def test_a_phase_that_is_given_wins_over_the_gaits():
    assert by_name("go1_gaits", "pronk", phase_RL=0.25)["phase_RL"] == 0.25


@pytest.mark.parametrize(
    ("name", "gait", "values", "message"),
    [
        ("go1_gaits", "trott", {}, "Did you mean 'trot'"),
        ("go1_gaits", None, {"frequncy": 3}, "Did you mean 'frequency'"),
        ("go1_flat", "trot", {}, "takes no gait"),
        ("go1_flat", None, {"pitch": 0.1}, "unknown command 'pitch'"),
    ],
)
def test_a_name_that_the_policy_lacks_is_refused(name, gait, values, message):
    with pytest.raises(UserError, match=message):
        by_name(name, gait, **values)

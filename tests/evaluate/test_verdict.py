import pytest

from legged_rl.evaluate.verdict import judge

FEET = ("FR_foot", "FL_foot", "RR_foot", "RL_foot")


def verdict(planar=0.05, yaw=0.06, falls=0, speed=1.0, lift=0.05, late_falls=0, standing_falls=0, trips=(0, 0, 0)):
    nominal = {"planar_error": planar, "yaw_error": yaw, "falls": falls, "trials": 12}
    cut_offs = zip(("tracking", "speed_attempts", "pushes"), trips, (72, 12, 64), strict=True)
    results = {
        "tracking": {"nominal": nominal, "delay_40ms": {"falls": late_falls}},
        "commands": [{"command": [0.6, 0.8, 5]}, {"command": [-1, 0, 0]}],  # standing still scores 1 m/s
        "gait": {"speed": speed, "swing_heights": [0.05, 0.05, lift, 0.05]},
        "standing": {"falls": standing_falls},
        "power_limit": 900.0,
        "cut_off": {name: {"trips": count, "trials": trials} for name, count, trials in cut_offs},
    }
    return judge(results, FEET)


@pytest.mark.parametrize(
    ("changes", "outcome", "words"),
    [
        ({}, "walks", "Walks, and follows its commands with errors of 0.050 m/s and 0.060 rad/s."),
        ({"planar": 0.25, "yaw": 0.3}, "walks", "Walks"),
        ({"planar": 0.26}, "strays", "does not follow its commands"),
        ({"yaw": 0.31}, "strays", "does not follow its commands"),
        ({"planar": 0.9, "speed": -0.8}, "strays", "does not follow its commands"),
        ({"planar": 0.7, "speed": 0.1}, "strays", "does not follow its commands"),
        ({"planar": 0.9, "speed": 0.1, "lift": 0}, "stands still", "does not follow its commands"),
        ({"falls": 2, "late_falls": 9}, "falls", "in 2 of 12 trials"),
        ({"standing_falls": 1}, "falls", "when asked to stand"),
    ],
)
def test_the_outcome(changes, outcome, words):
    result = verdict(**changes)
    assert (result["outcome"], words in result["summary"], result["warnings"]) == (outcome, True, [])


def test_the_warnings():
    assert verdict(lift=0.012, late_falls=1, trips=(3, 0, 40))["warnings"] == [
        "Drags a foot: at 1 m/s, RR_foot lifts 1.2 cm.",
        "Falls when the robot is changed: delay 40ms.",
        "Would trip the power cut-off of 900 W: in 3 of 72 tracking trials, and 40 of 64 pushes.",
    ]

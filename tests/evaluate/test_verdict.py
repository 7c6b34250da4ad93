import json
import shutil

import pytest

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.evaluate.scenarios import TrialScale, conditions
from legged_rl.evaluate.verdict import CHANGES, judge
from legged_rl.export.write import record_verdict
from legged_rl.settings.files import shipped_policies

FEET = ("FR_foot", "FL_foot", "RR_foot", "RL_foot")


def verdict(planar=0.05, yaw=0.06, speed=1.0, lift=0.05, inputs=("joint_pos", "foot_contact"), size=(), **failures):
    """`failures` are the falls and the trips of a scenario, by its name."""

    def row(name, trials):
        return dict(zip(("falls", "trips"), failures.get(name, (0, 0)), strict=True)) | {"trials": trials}

    pushes = {speed: row(f"push_{speed}", 16) for speed in "1234"}
    results = {
        "tracking": {
            name: {"planar_error": planar, "yaw_error": yaw} | row(name, 12) for name in conditions(TrialScale())
        },
        "commands": [{"command": [0.6, 0.8, 5]}, {"command": [-1, 0, 0]}],  # standing still scores 1 m/s
        "gait": {"speed": speed, "swing_heights": [0.05, 0.05, lift, 0.05]},
        "standing": row("standing", 2),
        "scale": TrialScale(*size)._asdict(),
        "power_limit": 900.0,
        "cut_off": {"pushes": {"trials": 64}},
        "pushes": {speed: 1 - max(own["falls"], own["trips"]) / 16 for speed, own in pushes.items()},
        **{f"push_{kind}": {speed: own[kind] for speed, own in pushes.items()} for kind in ("falls", "trips")},
        "speed_attempts": [{"name": "vx", "asked": asked} | row(f"vx_{asked}", 1) for asked in (1, 2, 3)],
        "gait_changes": [row("gait_changes", 1), row("", 1)],
        "gait_pushes": [{"gait": "pace", "speed": 2.0} | row("pace", 16)],
    }
    return judge(results, FEET, {"inputs": inputs})


@pytest.mark.parametrize(
    ("changes", "outcome", "words"),
    [
        ({}, "walks", "Walks, and follows its commands with errors of 0.050 m/s and 0.060 rad/s."),
        ({"planar": 0.25, "yaw": 0.3}, "walks", "Walks"),
        ({"planar": 0.26}, "strays", "does not follow its commands"),
        ({"planar": 0.49, "lift": 0.1, "size": (2, 2, 1)}, "walks", "Walks"),
        ({"yaw": 0.31}, "strays", "does not follow its commands"),
        ({"planar": 0.9, "speed": -0.8}, "strays", "does not follow its commands"),
        ({"planar": 0.7, "speed": 0.1}, "strays", "does not follow its commands"),
        ({"planar": 0.9, "speed": 0.1, "lift": 0}, "stands still", "does not follow its commands"),
        ({"nominal": (2, 0), "delay_40ms": (9, 0)}, "falls", "in 2 of 12 trials"),
        ({"standing": (1, 0)}, "falls", "when asked to stand"),
    ],
)
def test_the_outcome(changes, outcome, words):
    result = verdict(**changes)
    assert (result["outcome"], words in result["summary"], result["warnings"]) == (outcome, True, [])
    assert result["answer"] == ("yes" if outcome == "walks" else "no")


@pytest.mark.parametrize(
    ("changes", "limit", "warning"),
    [
        ({"pace": (2, 0)}, "no pushes in a pace", "Pushed at 2 m/s in a pace, it falls in 2 of 16 trials."),
        (
            {"payload_4kg": (1, 0), "size": (2, 1.4, 4)},
            "no payload",
            "With a payload of 16 kg it falls in 1 of 12 trials.",
        ),
        ({"delay_20ms": (1, 0)}, None, "With 20 ms of delay it falls in 1 of 12 trials."),
        ({"nominal": (0, 2)}, None, "On level ground it would trip the power cut-off of 900 W in 2 of 12 trials."),
        ({"inputs": ("joint_pos", "depth")}, None, "Reads depth, which no link to this robot supplies."),
        ({"vx_1": (1, 0)}, None, "Asked for 1 m/s, it falls in 1 of 1 trials."),
        ({"vx_2": (1, 0)}, "max_speed=1", "Asked for 2 m/s, it falls in 1 of 1 trials."),
        ({"delay_40ms": (3, 0)}, "at most 20 ms of delay", "With 40 ms of delay it falls in 3 of 12 trials."),
        ({"push_1": (1, 0)}, "no pushes", "Pushed at 1 m/s, it falls in 1 of 16 trials."),
        (
            {"push_2": (0, 7), "push_4": (1, 9)},
            "no push above 1 m/s",
            "Pushed at 2 m/s, it would trip the power cut-off of 900 W in 7 of 16 trials.",
        ),
        ({"lift": 0.012}, "smooth ground", "Drags a foot: at 1 m/s, RR_foot lifts 1.2 cm."),
        (
            {"gait_changes": (1, 0)},
            "the default gait and gait commands",
            "When its gait changes it falls in 1 of 2 trials.",
        ),
    ],
)
def test_each_failure_sets_a_limit_or_rules_the_policy_out(changes, limit, warning):
    result = verdict(**changes)
    assert (result["outcome"], result["warnings"]) == ("walks", [warning])
    assert (result["answer"], result["limits"]) == (("within limits", [limit]) if limit else ("no", []))
    assert (limit or "Do not run") in result["advice"]


def test_one_failure_without_a_limit_outweighs_the_rest_and_every_scenario_has_its_words():
    assert verdict(delay_20ms=(1, 0), delay_40ms=(9, 0))["answer"] == "no"
    assert list(CHANGES) == list(conditions(TrialScale()))


def test_another_seed_replaces_an_exports_verdict_only_if_it_is_no_better(tmp_path):
    policy = Policy(shutil.copytree(shipped_policies()["go2_flat"], tmp_path / "export"))
    kept = []
    for answer, seed in (("within limits", 0), ("yes", 1), ("no", 2), ("yes", 0), ("yes", 2)):
        record_verdict(policy, {"answer": answer, "seed": seed})
        kept.append(Policy(policy.folder).verdict["answer"])
    assert kept == ["within limits", "within limits", "no", "no", "yes"]
    policy.manifest["weights_id"] = "of the export that this one has replaced"
    record_verdict(policy, {"answer": "no", "seed": 0})
    assert Policy(policy.folder).verdict["answer"] == "yes"


@pytest.mark.slow
def test_an_export_carries_the_verdict_on_its_own_weights_and_robot_alone(trained_run, tmp_path, brief_suite):
    run = shutil.copytree(trained_run, tmp_path / "run")

    def after(*arguments):
        assert main([arguments[0], str(run), *arguments[1:]]) == 0
        return json.loads((run / "export/policy.json").read_text())["verdict"]

    assert after("eval", "checkpoint=2") is None
    assert after("eval", "robot=go2") is None
    assert not (run / "eval.json").exists() and len(list(run.glob("eval_iteration4_mujoco_seed0_robot*"))) == 1
    scored = after("eval")
    assert scored.items() > json.loads((run / "eval.json").read_text())["verdict"].items()
    after("export", f"out={tmp_path / 'copy'}")
    assert Policy(tmp_path / "copy").verdict == scored
    assert (after("export"), after("export", "checkpoint=2")) == (scored, None)

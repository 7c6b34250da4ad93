"""Users' own terms and actuator models."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from legged_rl.cli import main
from legged_rl.deploy import Policy
from legged_rl.env import Drive, extra_sensor, privileged, sensed, signs, swap_feet
from legged_rl.errors import UserError
from legged_rl.evaluate.suite import nominal_tracking
from legged_rl.settings import load_config
from legged_rl.settings.schema import EvalConfig
from legged_rl.task import user_code
from scripts.kill_and_resume import same
from tests.support import ENGINES, QUIET, TINY, Driver, close, entries_of, make_learner

HERE, entry = __name__, entries_of(__name__)
PAGE = (Path(__file__).parents[2] / "docs/own-task.md").read_text(encoding="utf-8")


def lean(state, signs=(1, 1), power=1):
    return state.projected_gravity[:, :2] ** power * state.joint_pos.new_tensor(signs)


def climb(state, gain=1.0):
    return gain * state.base_lin_vel[:, 2:]


@sensed(signs(1))
def lying(state):
    return state.base_lin_vel[:, 2:]


@sensed(signs(1, 1, 1))
def misfit(state):
    return lean(state)


@extra_sensor(swap_feet)
def whiskers(state):
    return state.foot_height


@privileged()
def secret(state):
    return state.joint_pos[:, :1]


def constant(state, value):
    return torch.full_like(state.base_height, value)


def wide(state):
    return state.joint_pos


def nothing(state):
    pass


def broken(state):
    return state.feet_air_time


def root(state, wide=False):
    return (-1 - state.phase if wide else -1 - state.phase[:, 0]).sqrt()


def sorted_out(state):
    return state.joint_pos.cummax(1).values


def moody(state):
    return state.phase if state.phase.max() > 0.5 else -state.phase


def meddling(state, how):
    if how == "slice":
        gap = state.base_lin_vel[:, 0]
        gap -= state.command[:, 0]
    elif how == "late" and state.phase.max() > 0:  # which it is not in the trial when the task is made
        state.joint_vel.zero_()
    elif how == "cached":
        state.moving.neg_()
    elif how == "robot":
        state.robot.default_joint_pos.mul_(1)
    elif how == "variation":
        state.variation.friction.clamp_(max=0.5)
    elif how == "assignment":
        state.base_height = state.base_height - 1
    elif how == "numpy":
        state.base_lin_vel.numpy()[:] = 7
    return state.base_height


def meddling_motor(drive):
    return drive.target.sub_(drive.joint_pos)


def weighted(state, weight):
    return state.base_height


def pd(drive, factor=1.0):
    return factor * drive.kp * (drive.target - drive.joint_pos) - drive.kd * drive.joint_vel


def remembering(drive):
    return drive.errors[..., 2] + 100 * (torch.arange(12) == 0)


class Network(torch.nn.Linear):
    def forward(self, drive):
        return super().forward(torch.cat([drive.errors, drive.speeds], -1))[..., 0]


network = Network(6, 1)


@pytest.mark.slow
def test_the_manuals_task_trains_exports_and_resumes_from_elsewhere(tmp_path, monkeypatch):
    home, run = tmp_path / "my läb", tmp_path / "run"
    home.mkdir()
    for name, text in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", PAGE, re.DOTALL):
        (home / name).write_text(text, encoding="utf-8")
    monkeypatch.setattr(sys, "path", list(sys.path))
    assert main(["train", *TINY, "iterations=2", f"task={home / 'level.yaml'}", f"out={run}"]) == 0
    assert load_config(run / "config.yaml").algo.symmetry
    assert json.loads((run / "metrics.jsonl").read_text().splitlines()[0])["reward/keep_level"] > 0
    with monkeypatch.context() as inside:
        inside.chdir(home)
        exec(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)[-1], {})

    (home / "level.yaml").unlink()
    command = [sys.executable, "-m", "legged_rl", "train", f"resume={run}", "iterations=3"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
    shutil.rmtree(home)
    monkeypatch.setattr(user_code, "IMPORTED", {})
    policy = Policy(run / "export")
    assert policy.manifest["deployable"] and "roll_pitch" not in policy.manifest["inputs"]
    assert policy.manifest.pop("actuator")["fn"] == "my_lab.late_damping"
    assert np.isfinite(nominal_tracking(policy, EvalConfig())["planar_error"])


def test_the_manual_names_only_fields_that_exist():
    state = Driver().env.state
    rows = PAGE.split("| Class | Fields |")[1].split("\n\n")[0].splitlines()[2:]
    holders = [dir(state), dir(state), Drive.__annotations__, [*dir(state.robot), *dir(state.robot.scale)]]
    for row, holder in zip(rows, holders, strict=True):
        assert set(re.findall(r"`(\w+)`", row.split("|")[2])) <= set(holder)


def test_parameters_of_any_kind_reach_a_users_term():
    terms = [*entry("rewards.mine", "constant", value=-0.1, weight=2)]
    driver = Driver(*terms, *entry("observations.actor.lean", "lean", signs="[2,-3]", scale=5))
    driver.step(times=3)
    close(driver.last("reward_terms")[:, -1], -0.2)
    close(driver.seen("lean"), driver.env.sensors.projected_gravity[:, :2] * torch.tensor([2, -3]))


@pytest.mark.slow
def test_terms_that_a_robot_cannot_compute_become_inputs_and_a_student_drops_the_privileged(tmp_path, capsys):
    terms = [
        *entry("observations.actor.lean", "lean"),
        *entry("observations.actor.slow", "climb", gain=0.5),
        *entry("observations.actor.fast", "climb", gain=2, noise=0.1),
        *entry("observations.actor.whiskers", "whiskers"),
        *entry("observations.actor.secret", "secret"),
    ]
    run, student = tmp_path / "run", tmp_path / "student"
    assert main(["train", *TINY, *terms, "iterations=1", f"out={run}"]) == 0
    assert "without symmetry, which is slower, since observation 'lean'" in capsys.readouterr().out
    policy = Policy(run / "export")
    assert policy.manifest["privileged"] == ["slow", "fast", "secret"]
    assert policy.manifest["own_inputs"]["fast"] == {"fn": f"{HERE}.climb", "gain": 2}
    assert np.isfinite(nominal_tracking(policy, EvalConfig())["planar_error"])
    assert main(["distill", str(run), "iterations=1", "evaluate=false", f"out={student}"]) == 0
    manifest = Policy(student / "export").manifest
    assert (manifest["deployable"], list(manifest["own_inputs"])) == (True, ["whiskers"])

    user_code.IMPORTED.clear()
    assert main(["eval", str(shutil.copytree(run / "export", tmp_path / "alone"))]) == 2
    assert "an export never imports code" in capsys.readouterr().err
    assert not user_code.IMPORTED


@pytest.mark.slow
def test_an_actuator_network_and_a_plain_term_train_with_memory_and_adaptation(tmp_path):
    terms = [*entry("actuator", "network", history=3), *entry("observations.estimated.x", "climb")]
    assert main(["train", *TINY, *terms, "algo=rma", "model=gru", "iterations=1", f"out={tmp_path / 'run'}"]) == 0
    assert not load_config(tmp_path / "run/config.yaml").algo.symmetry
    assert network.weight.grad is None


MISTAKES = {
    r"reward 'x' .*wide\) must return a tensor \[env\], here \[4\], not one of shape \[4, 12\]": entry(
        "rewards.x", "wide", weight=1
    ),
    r"observation 'x' .* must return a tensor \[env, size\]": entry("observations.critic.x", "constant", value=1),
    "termination 'x' .* must return a bool tensor": entry("terminations.x", "constant", value=1),
    "not NoneType": entry("rewards.x", "nothing", weight=1),
    r"AttributeError: .*'feet_air_time' \(.*test_user_terms.py, line \d+\)": entry("rewards.x", "broken", weight=1),
    "reward 'x' .* not finite": entry("rewards.x", "root", weight=1),
    "observation 'x' .* not finite": entry("observations.actor.x", "root", wide=True),
    "observation 'y' .* not finite": entry("observations.critic.y", "root", wide=True),
    "actuator 'model' .* not finite": entry("actuator", "pd", factor="nan"),
    r"actuator 'model' .*meddling_motor\) changes the state's target": entry("actuator", "meddling_motor"),
    "history must be a whole number": entry("actuator", "pd", history=0.5),
    "cannot sense state.base_lin_vel": entry("observations.actor.x", "lying"),
    "mirror of observation 'x' does not fit its 2 values": entry("observations.actor.x", "misfit"),
    "sorted_out cannot be exported": entry("observations.actor.x", "sorted_out"),
    "moody cannot be exported": entry("observations.actor.x", "moody"),
    "needs a name of its own": entry("observations.actor.state", "climb"),
    "needs algo.symmetry=false": [*entry("observations.actor.x", "lean"), "algo.symmetry=true"],
    "needs a value for 'value'": entry("rewards.x", "constant", weight=1),
    "cannot have a parameter 'weight'": entry("rewards.x", "weighted", weight=1),
    "Did you mean 'constant'": entry("rewards.x", "konstant", weight=1),
    "there is no module 'nowhere.terms'": ["task.rewards.x={fn:nowhere.terms.f,weight:1}"],
    "Name your own as fn: module.function": ["task.actuator.history=2"],
}


@pytest.mark.parametrize("cause", MISTAKES)
def test_a_faulty_term_is_named_before_anything_is_written(cause, tmp_path, capsys):
    assert main(["train", *TINY, *MISTAKES[cause], "iterations=1", f"out={tmp_path / 'run'}"]) == 2
    message = capsys.readouterr().err
    assert re.search(cause, message)
    assert message.count("\n") == 1
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("engine", ["native", "mujoco", "genesis"])  # it is refused before the engine is started
@pytest.mark.parametrize(
    ("how", "name"),
    [
        ("slice", "base_lin_vel"),
        ("late", "joint_vel"),
        ("cached", "moving"),
        ("robot", "robot.default_joint_pos"),
        ("variation", "variation.friction"),
        ("assignment", "base_height"),
    ],
)
def test_a_term_that_writes_into_the_state_is_refused_by_name(how, name, engine, tmp_path, capsys):
    term = entry("rewards.gap", "meddling", weight=1, how=how)
    assert main(["train", *TINY, f"sim={engine}", *term, f"out={tmp_path / 'run'}"]) == 2
    assert f"reward 'gap' ({HERE}.meddling) changes the state's {name}," in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_a_write_that_torch_cannot_see_reaches_no_other_term(engine):
    drivers = [Driver(f"sim={engine}", *term) for term in ([], entry("rewards.x", "meddling", weight=1, how="numpy"))]
    for driver in drivers:
        driver.step(times=3)
    assert torch.equal(*(driver.rollout["privileged"] for driver in drivers))


@pytest.mark.parametrize(("text", "cause"), [("def f(:", "SyntaxError"), ("import absent_one", "'absent_one'.*line 1")])
def test_a_module_that_fails_to_import_is_named(text, cause, tmp_path, monkeypatch):
    (tmp_path / "faulty_terms.py").write_text(text)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(UserError, match=f"cannot import faulty_terms.f: .*{cause}"):
        Driver("task.rewards.x={fn:faulty_terms.f,weight:1}")


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_a_pd_model_moves_the_robot_as_the_engines_own_control_does(engine):
    ends = []
    for model in ([], entry("actuator", "pd"), entry("actuator", "pd", factor=0.5)):
        driver = Driver(*QUIET, f"sim={engine}", "sim.dt=0.002", *model)
        driver.step(0.3, times=12)
        ends.append(driver.env.state.joint_pos)
    close(ends[1], ends[0], 0.01)
    assert (ends[2] - ends[0]).abs().max() > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["native", "mujoco"])
def test_a_models_history_is_by_physics_step_is_clipped_resets_and_is_saved(engine):
    driver = Driver(f"sim={engine}", *QUIET, *entry("actuator", "remembering", history=3))
    driver.step(1.0)
    close(driver.env.state.joint_torque, [23.7] + [0] * 11)  # two physics steps have filled two places
    driver.step(1.0)
    close(driver.env.state.joint_torque[:, 1:], 0.35, 0.2)
    driver.place(0, quat=(0, 1, 0, 0))
    driver.step(1.0, times=3)  # it falls, restarts, and takes its first step
    close(driver.env.state.joint_torque[0, 1:], 0)

    first, second = (make_learner(f"sim={engine}", *entry("actuator", "remembering", history=3)) for _ in range(2))
    first.iterate()
    second.load_state_dict(first.state_dict())
    assert first.env.memory["episode.actuator_history"].any()
    assert same(first.env.state_dict(), second.env.state_dict())

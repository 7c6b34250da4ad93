"""A rollout and an update are recorded once. Replayed while every schedule moves, they equal the eager run."""

import pytest
import torch

from legged_rl.compiler import named_tensors
from legged_rl.compiler.replay import replay
from scripts.kill_and_resume import same
from tests.support import make_learner, make_student, on_threads

pytestmark = pytest.mark.slow

MOVING = [
    *("sim=native", "num_envs=40", "task.ramp=1", "algo.entropy_weight=[0.1,0]", "algo.target_kl=[0.05,0.0001]"),
    *("algo.calm_emphasis=[0,1]", "algo.regression_decay=[1,0]"),
    *(f"task.commands.{name}_threshold=0" for name in ("planar", "yaw")),  # so that the curriculum moves
]
LEARNERS = {
    "mlp": lambda *settings: make_learner(*settings),
    "gru": lambda *settings: make_learner(*settings, "model=gru"),
    "distillation": lambda *settings: make_student([], *settings, "model=gru", "teacher.imitation=0.5"),
    "rma": lambda *settings: make_learner(*settings, "algo=rma", "model=lstm", "algo.batching=chunks"),
    "curiosity": lambda *settings: make_learner(
        *settings, "algo.curiosity.weight=[1,0]", "algo.normalise_values=true", "algo.precision=bfloat16"
    ),
}


def run_of(kind, monkeypatch, replayed, *settings, iterations=6):
    with monkeypatch.context() as patch:
        patch.setattr(replay, "SMALLEST_SHARED", 16)  # so that these few envs make several jobs
        if not replayed:
            patch.setattr(replay, "RECORDINGS", {})
        torch.manual_seed(0)
        learner = LEARNERS[kind](*MOVING, f"iterations={iterations}", *settings)
        rows = [learner.iterate() | {"seconds": 0} for _ in range(iterations)]
    return learner, learner.state_dict() | {"seconds": 0, "rows": rows}


def replays(learner):
    return learner._fill, learner.ppo._begin, learner.ppo._step, learner.ppo._end, learner._report


@pytest.mark.parametrize("kind", LEARNERS)
def test_replays_on_two_threads_equal_the_eager_run_on_one_bit_for_bit(kind, monkeypatch):
    with on_threads(2):
        learner, replayed = run_of(kind, monkeypatch, replayed=True)
    with on_threads(1):
        plain, eager = run_of(kind, monkeypatch, replayed=False)
    assert [len(own.recordings) for own in replays(learner)] == [1] * 5
    assert not any(own.recordings for own in replays(plain))
    assert same(replayed, eager)
    assert replayed["rows"][-1]["curriculum"] > replayed["rows"][1]["curriculum"]


def test_a_camera_whose_frames_fall_on_other_steps_of_each_rollout_is_replayed_too(monkeypatch):
    settings = ("task=vision", "terrain=flat", "algo.rollout_steps=6", "model.convolutions=[4]")
    (learner, replayed), (_, eager) = (run_of("mlp", monkeypatch, own, *settings) for own in (True, False))
    assert len(learner._fill.recordings) == 2
    assert same(replayed, eager)


def test_a_replay_runs_none_of_the_learners_python(monkeypatch):
    learner, _ = run_of("mlp", monkeypatch, replayed=True, iterations=2)
    learner.iterations, before = 3, learner.agent.actor.log_std.detach().clone()
    learner.agent.act = learner.env.step = learner.ppo.targets = learner.ppo.optimiser.step = learner.measure = None
    learner.iterate()
    assert not torch.equal(learner.agent.actor.log_std, before)


@pytest.mark.parametrize("kind", ["mlp", "gru", "distillation"])
def test_no_tensor_of_the_hot_path_changes_its_address_and_a_loaded_state_is_replayed_from(kind, monkeypatch):
    learner, state = run_of(kind, monkeypatch, replayed=True, iterations=3)
    ppo, env = learner.ppo, learner.env

    def addresses():
        held = [learner.agent.state_dict(), ppo.optimiser._state(), learner.rollout._data, env.memory._data]
        held += [
            vars(env.schedules),
            {"chosen": ppo._chosen},
            ppo._scheduled,
            *(own.results for own in replays(learner)),
        ]
        return [tensor.data_ptr() for part in held for _, tensor in named_tensors({"": dict(part)})]

    state["model"] = {name: weight.clone() for name, weight in state["model"].items()}
    before, learner.iterations = addresses(), 10
    first = learner.iterate() | {"seconds": 0}
    assert learner.load_state_dict(state) == []
    assert learner.iterate() | {"seconds": 0} == first
    assert addresses() == before
    assert len(before) > 80


def test_the_envs_state_is_read_anew_after_a_replayed_rollout(monkeypatch):
    learner, _ = run_of("mlp", monkeypatch, replayed=True, iterations=3)
    before = learner.env.state.joint_pos
    learner.iterate()
    assert not torch.equal(learner.env.state.joint_pos, before)

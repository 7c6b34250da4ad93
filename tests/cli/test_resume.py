"""However a run is stopped, it goes on as if it had been left alone."""

import os
import resource
import shutil
import signal

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from legged_rl.cli import main
from legged_rl.learn import Learner
from legged_rl.run.folder import RunFolder
from scripts.kill_and_resume import kill_and_resume, outcome, same
from tests.support import TINY, contents, make_learner, on_threads, rows_of

AS_TRAINED = ["train", *TINY, "iterations=4", "checkpoint_every=2"]


@pytest.fixture
def run(trained_run, tmp_path):
    return RunFolder(shutil.copytree(trained_run, tmp_path / "run"))


@pytest.fixture
def before_iteration(monkeypatch):
    """Does something once, as that iteration begins."""

    def plan(number, event):
        iterate, events = Learner.iterate, {number: event}
        monkeypatch.setattr(Learner, "iterate", lambda self: [events.pop(self.iteration + 1, dict)(), iterate(self)][1])

    return plan


def send(*signals):
    return lambda: [signal.raise_signal(number) for number in signals]


@pytest.mark.slow
@pytest.mark.parametrize(("signals", "status"), [([signal.SIGINT], 130), ([signal.SIGTERM] * 2, 143)])
def test_stopped_by_a_signal_and_resumed_equals_left_alone(signals, status, trained_run, tmp_path, before_iteration):
    before_iteration(2, send(*signals))
    assert main(["train", *TINY, "iterations=4", f"out={tmp_path}"]) == status
    assert list(RunFolder(tmp_path).checkpoints.saved()) == [2]
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    assert main(["train", f"resume={tmp_path}"]) == 0
    assert same(outcome(tmp_path), outcome(trained_run))
    assert rows_of(tmp_path)[-1]["curriculum"] > rows_of(tmp_path)[0]["curriculum"]


@pytest.mark.slow
def test_a_second_ctrl_c_exits_at_once_and_the_run_resumes_from_its_start(trained_run, tmp_path, before_iteration):
    before_iteration(2, send(signal.SIGINT, signal.SIGINT))
    assert main([*AS_TRAINED, f"out={tmp_path}"]) == 130
    assert (len(rows_of(tmp_path)), RunFolder(tmp_path).checkpoints.saved()) == (1, {})
    assert main(["train", f"resume={tmp_path}"]) == 0
    assert same(outcome(tmp_path), outcome(trained_run))
    assert not (tmp_path / "start.pt").exists()
    assert [event.step for event in EventAccumulator(str(tmp_path)).Reload().Scalars("reward")] == [1, 2, 3, 4]


@pytest.mark.slow
def test_a_student_stopped_before_its_first_checkpoint_keeps_its_teacher(run, tmp_path, before_iteration):
    words = ["distill", str(run.path), "iterations=2", "evaluate=false"]
    assert main([*words, f"out={tmp_path / 'alone'}"]) == 0
    before_iteration(1, send(signal.SIGINT, signal.SIGINT))
    assert main([*words, f"out={tmp_path / 'stopped'}"]) == 130
    shutil.rmtree(run.path)
    assert main(["distill", f"resume={tmp_path / 'stopped'}"]) == 0
    assert same(outcome(tmp_path / "stopped"), outcome(tmp_path / "alone"))


@pytest.mark.slow
def test_a_damaged_checkpoint_and_torn_rows_are_passed_over(run, trained_run, capsys):
    newest, lines = run.checkpoints.saved()[4], run.metrics.path.read_bytes().splitlines(keepends=True)
    newest.write_bytes(newest.read_bytes()[:-100])
    run.metrics.path.write_bytes(b"".join([*lines[:3], b"\0\xff\0\n", lines[3][:-100]]))
    export = contents(run.export)
    assert main(["export", str(run.path), "checkpoint=4"]) == 2
    assert "Choose another, such as checkpoint=2" in capsys.readouterr().err
    assert contents(run.export) == export
    assert main(["train", f"resume={run.path}"]) == 0
    assert "000004.pt is damaged" in capsys.readouterr().out
    assert same(outcome(run.path), outcome(trained_run))
    assert newest.with_suffix(".damaged").exists()


def test_with_no_good_checkpoint_nothing_is_changed(run, capsys):
    for path in run.checkpoints.saved().values():
        path.write_bytes(b"")
    before = contents(run.path)
    assert main(["train", f"resume={run.path}"]) == 2
    assert "no earlier one is good" in capsys.readouterr().err
    assert contents(run.path) == before


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["metrics.jsonl", "000004.pt"])
def test_a_write_that_finds_no_room_leaves_a_run_that_resumes(victim, trained_run, tmp_path, before_iteration, capsys):
    """The system's limit on a file's size cuts a write short, as a full disk does."""
    usual, rows = resource.getrlimit(resource.RLIMIT_FSIZE), (trained_run / "metrics.jsonl").stat().st_size
    room = rows - 500 if victim == "metrics.jsonl" else rows + 500
    before_iteration(3, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1])))
    try:
        assert main([*AS_TRAINED, f"out={tmp_path}"]) == 2
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert f"{victim}'. resume={tmp_path} goes on from iteration 2" in capsys.readouterr().err
    assert os.listdir(tmp_path / "checkpoints") == ["000002.pt"]  # noqa: PTH208
    assert main(["train", f"resume={tmp_path}"]) == 0
    assert same(outcome(tmp_path), outcome(trained_run))


@pytest.mark.slow
def test_a_start_that_was_cut_off_is_given_again(tmp_path, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(RunFolder, "save_config", lambda *_: send(signal.SIGINT, signal.SIGINT)())
        assert main([*AS_TRAINED, f"out={tmp_path}"]) == 130
    assert main(["train", f"resume={tmp_path}"]) == 2
    assert "stopped before its run began" in capsys.readouterr().err
    assert main([*AS_TRAINED, f"out={tmp_path}"]) == 0


@pytest.mark.slow
def test_while_a_run_trains_no_other_command_writes_it(run, tmp_path, before_iteration, capsys):
    def intrude():
        def written():  # TensorBoard's thread is still writing for the run itself
            return {path: data for path, data in contents(run.path).items() if "tfevents" not in path.name}

        before = written()
        for words in (["train", f"resume={run.path}"], ["export", str(run.path)], ["eval", str(run.path)]):
            assert main(words) == 2
            assert "another process is writing" in capsys.readouterr().err
        assert main(["export", str(run.path), f"out={tmp_path / 'aside'}"]) == 0
        assert written() == before

    before_iteration(5, intrude)
    assert main(["train", f"resume={run.path}", "iterations=5"]) == 0
    assert (tmp_path / "aside/policy.onnx").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "reason", "steps"),
    [
        ("num_envs=12", "num_envs was 8", 96),
        ("sim=mujoco", "the engine is another", 64),
        pytest.param("sim=genesis", "the engine is another", 64, marks=pytest.mark.genesis),
    ],
)
def test_a_run_resumes_elsewhere_and_back_and_says_what_is_lost(change, reason, steps, run, capsys):
    assert main(["train", f"resume={run.path}", "iterations=5", change, "algo.precision=float32"]) == 0
    assert f"Not carried over: the episodes under way, since {reason}" in capsys.readouterr().out
    assert run.config().sim.solver_iterations == (25 if "genesis" in change else 4)
    assert main(["train", f"resume={run.path}", "iterations=6", "sim=native", "num_envs=8"]) == 0
    rows = rows_of(run.path)
    assert [row["steps"] for row in rows[3:]] == [256, 256 + steps, 320 + steps]
    assert rows[-1]["curriculum"] >= rows[3]["curriculum"] > rows[0]["curriculum"]
    assert [row["divergences"] for row in rows] == [0] * 6


@pytest.mark.slow
def test_with_other_envs_all_that_was_learnt_carries_over_and_robots_stand_on_their_levels():
    rough = ["task=rough", "model=gru", "terrain.levels=4", "terrain.start_level=0"]
    old, new = make_learner(*rough, "num_envs=20"), make_learner(*rough, "num_envs=50")
    old.iterate()
    old.env.memory["tile.level"] = old.env.terrain_curriculum.kind % 4
    state = old.state_dict()
    state["random"]["cuda"] = torch.zeros(16, dtype=torch.uint8)
    notes = new.load_state_dict(state)
    assert [note.partition(",")[0] for note in notes] == ["the random numbers", "the episodes under way"]
    loaded, levels = new.state_dict(), new.env.terrain_curriculum
    assert all(same(loaded[key], state[key]) for key in ("model", "optimiser", "iteration", "steps"))
    tile = new.env.memory.read().tile
    assert torch.equal(tile.level, levels.kind % 4) and tile.level.max() == 3
    assert not levels.crossed(tile, new.env.state).any()
    assert not new.rollout.latest("actor_state").any()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("bins: 7", "bins: 8", "undo the edit"),
        ("latency: [0.0, 0.04]", "latency: [0.0, 0.05]", "undo the edit"),
        ("tiles: {}", "tiles: {flat: {share: 1, size: [0, 0]}}", "undo the edit"),
    ],
)
def test_a_config_that_was_edited_to_no_longer_fit_is_named(old, new, cause, run, capsys):
    run.config_file.write_text(run.config_file.read_text().replace(old, new))
    assert main(["train", f"resume={run.path}", "iterations=5"]) == 2
    assert cause in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("model", ["model=mlp", "model=gru algo.precision=bfloat16"])
def test_a_seed_gives_the_same_run_on_one_thread_and_two_even_where_torch_would_share_out_a_sum(model):
    large = ["num_envs=2100", "algo.rollout_steps=16", "algo.minibatches=1", "model.actor=[16,300,260]"]
    if "gru" in model:
        large = ["num_envs=300", *model.split()]
    runs = []
    for threads in (1, 2):
        with on_threads(threads):
            torch.manual_seed(0)
            learner = make_learner("sim=native", *large, "algo.normalise_values=true")
            rows = [learner.iterate() | {"seconds": 0} for _ in range(3)]
            runs.append(learner.state_dict() | {"seconds": 0, "rows": rows})
    assert same(*runs)


@pytest.mark.slow
def test_another_seed_gives_other_numbers(trained_run, tmp_path):
    assert main([*AS_TRAINED, "seed=1", f"out={tmp_path}"]) == 0
    assert not same(outcome(tmp_path)["model"], outcome(trained_run)["model"])


@pytest.mark.long
def test_a_run_that_is_killed_at_random_moments_loses_nothing(tmp_path):
    done = kill_and_resume(["train", *TINY, "iterations=30", "checkpoint_every=1"], tmp_path, kills=3)
    assert done["training"] >= 2

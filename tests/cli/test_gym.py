import json
import sys

import numpy as np
import onnxruntime
import pytest
import torch

from legged_rl.cli import main
from legged_rl.deploy import Policy
from tests.support import close, losses, make_gym_learner, minibatches, rows_of, toy

BRIEF = ["num_envs=4", "iterations=1", "algo.epochs=1", "task.episodes=3"]


def ports(folder):
    session = onnxruntime.InferenceSession(folder / "export/policy.onnx")
    return {port.name: port.shape[1:] for port in session.get_inputs()}, [port.name for port in session.get_outputs()]


def test_a_reset_step_is_no_transition_and_the_last_observation_is_kept():
    learner = make_gym_learner("Counter", "num_envs=4", "algo.rollout_steps=9")
    metrics, rollout = learner.iterate(), learner.rollout
    assert rollout["observation"][:, 0, 0].tolist() == [0, 1, 2, 3, 0, 1, 2, 3, 0]
    assert rollout["valid"][:, 0].tolist() == [True, True, True, False] * 2 + [True]
    assert rollout["truncated"][:, 0].tolist() == [False, False, True, False] * 2 + [False]
    assert torch.equal(rollout["reward"], (rollout["action"] + 7.0) * rollout["valid"])
    assert (metrics["episodes"], metrics["episode_steps"]) == (8, 3)


def test_a_resumed_run_starts_its_episodes_anew_and_says_so():
    first, second = (make_gym_learner("Counter", "num_envs=4", "algo.rollout_steps=6") for _ in range(2))
    first.iterate()
    assert "a Gymnasium env cannot be saved" in second.load_state_dict(first.state_dict())[0]
    assert second.iterate()["episode_steps"] == 3
    assert second.rollout["observation"][:, 0, 0].tolist() == [0, 1, 2, 3, 0, 1]
    assert second.rollout["valid"][:, 0].tolist() == [True, True, True, False, True, True]


def test_box_actions_span_their_bounds_and_are_clipped_to_them():
    spaces = make_gym_learner("Random", "num_envs=4").env.spaces
    close(spaces.action(torch.tensor([[-0.5, -9.0], [3.0, 3.0]])), [[[3, -9]], [[6, 1]]])


def test_a_mean_far_beyond_a_bound_is_pulled_back_and_an_unbounded_one_is_not():
    learner = make_gym_learner("Random", "num_envs=4")
    last = learner.agent.actor.policy[-1]
    last.weight.data.zero_()
    last.bias.data.fill_(-4.5)
    learner.collect()
    batch = minibatches(learner)[0]
    loss, parts = losses(learner, batch | {"advantage": 0 * batch["advantage"]})
    close(parts["loss/overshoot"], 0.1 * 3**2)
    close(torch.autograd.grad(loss, last.bias)[0], [-0.6, 0])


def test_images_are_stored_in_their_own_type_with_channels_last_and_a_discrete_entry_is_one_hot():
    learner = make_gym_learner("Random", "num_envs=4", "task.arguments.observation=dict")
    readings, latest = learner.env.readings, learner.rollout.latest
    assert latest("image/observation.cameras.left").dtype == torch.uint8
    assert latest("image/observation.cameras.depth").shape == (4, 7, 7, 1)
    expected = torch.cat([torch.eye(4)[readings["observation.gear"]], readings["observation.speed"][:, None]], 1)
    close(latest("observation")[:, 0], expected)
    learner = make_gym_learner("Random", "num_envs=4", "task.arguments.observation=picture")
    assert torch.equal(learner.rollout.latest("image/observation"), learner.env.readings["observation"].movedim(1, 3))


@pytest.mark.slow
def test_an_images_normaliser_moves_even_if_every_rollout_ends_on_a_reset_step():
    learner = make_gym_learner("Spot", "num_envs=4")
    learner.iterate()
    assert not learner.rollout["valid"][-1].any()
    close(learner.agent.actor.trunk.encoders[0].normaliser.mean, (143 * 19.5 + 255) / 144, 1)


DICT = {"cameras.depth": [7, 7], "cameras.left": [8, 9, 3], "gear": [], "speed": []}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("observation", "action", "more", "inputs"),
    [
        ("box", "discrete", [], {"observation": [1, 2]}),
        ("discrete", "box", ["preset=gpu"], {"observation": []}),
        ("picture", "box", ["algo.curiosity.weight=[1]"], {"observation": [3, 8, 9]}),
        ("box", "box", ["model.actor_history=3"], {"observation": [1, 2], "state": [5]}),
        ("dict", "discrete", ["model=lstm"], {f"observation.{k}": v for k, v in DICT.items()} | {"state": [128]}),
    ],
)
def test_every_supported_space_trains_exports_and_is_scored(observation, action, more, inputs, tmp_path):
    spaces = f"task.arguments={{observation:{observation},action:{action}}}"
    assert main(["train", *toy("Random"), spaces, *BRIEF, *more, f"out={tmp_path}"]) == 0
    assert ports(tmp_path) == (inputs, ["action", "next_state"] if "state" in inputs else ["action"])
    assert json.loads((tmp_path / "eval.json").read_text())["returns"] == [5, 5, 5]
    assert rows_of(tmp_path)[0]["skipped_updates"] == 0


@pytest.mark.slow
def test_cartpole_exports_an_index_and_resumes_and_is_scored_again(tmp_path, capsys):
    assert main(["train", "task=gym", "device=cpu", *BRIEF, f"out={tmp_path}"]) == 0
    assert main(["train", f"resume={tmp_path}", "iterations=2", "evaluate=false"]) == 0
    action = Policy(tmp_path / "export")(observation=np.zeros((5, 4)))
    assert (action.dtype, action.shape) == (np.int64, (5,))
    assert main(["eval", str(tmp_path), "seed=1"]) == 0
    scores = json.loads((tmp_path / "eval.json").read_text())
    assert (scores["seed"], scores["provenance"]["iteration"]) == (1, 2)
    assert f"3 episodes of CartPole-v1: {scores['mean_return']:.2f}" in capsys.readouterr().out
    assert main(["distill", str(tmp_path)]) == 2
    assert "distill needs a robot" in capsys.readouterr().err


def test_a_reward_that_is_not_finite_exits_2(tmp_path, capsys):
    assert main(["train", *toy("Counter"), *BRIEF, "task.arguments.reward=nan", f"out={tmp_path}"]) == 2
    assert "the env's reward is not finite" in capsys.readouterr().err


def test_missing_gymnasium_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    for name in [name for name in sys.modules if name.startswith("legged_rl.env.gym")]:
        monkeypatch.delitem(sys.modules, name)
    assert main(["train", "task=gym", "device=cpu"]) == 2
    assert "pip install gymnasium" in capsys.readouterr().err

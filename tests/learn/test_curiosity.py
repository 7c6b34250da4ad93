import pytest
import torch

from tests.support import close, make_gym_learner, make_learner

pytestmark = pytest.mark.slow


def test_the_intrinsic_reward_reaches_the_returns_and_is_logged_apart():
    settings = ["algo.curiosity.weight=[4,0]", "algo.gamma=0", "algo.normalise_values=false", "iterations=4"]
    learner = make_gym_learner("Counter", "num_envs=4", "task.arguments.reward=1", *settings)
    rows = [learner.iterate() for _ in range(3)]
    assert [row["intrinsic_reward"] for row in rows] == pytest.approx([4, 3, 2])
    assert {(row["reward"], row["episode_return"]) for row in rows} == {(1, 3)}
    rollout, valid = learner.rollout, learner.rollout["valid"]
    close(learner.ppo.targets()["value_target"][valid], 1 + rollout["intrinsic_reward"][valid])
    assert not rollout["intrinsic_reward"][~valid].any()


def test_a_transition_never_seen_is_the_most_rewarded():
    learner = make_gym_learner("Counter", "num_envs=4", "algo.curiosity.weight=[1]")
    rows = [learner.iterate() for _ in range(6)]
    assert rows[-1]["loss/forward"] < rows[0]["loss/forward"]
    learner.collect()
    rollout = learner.rollout
    assert rollout["observation"][2, 1] == 2
    rollout["observation"][2, 1] = -2  # ends one step, and begins the next
    learner.agent.curiosity.reward(rollout, 1.0, torch.clone)
    assert set(rollout["intrinsic_reward"].flatten().topk(2).indices.tolist()) == {1 * 4 + 1, 2 * 4 + 1}


def test_the_inverse_model_learns_a_robots_actions():
    learner = make_learner("algo.curiosity.weight=[0.1]", "model=gru", "num_envs=64")
    rows = [learner.iterate() for _ in range(25)]
    assert rows[-1]["loss/inverse"] < 0.75 * rows[-1]["action_std"] ** 2  # which is the best without the observations

"""The storage as a library, in a REINFORCE loop."""

import gymnasium
import numpy as np
import torch

from legged_rl.rollout import (
    EpisodeStats,
    Field,
    Rollout,
    fields_from_spaces,
    flat_batches,
    gae,
    masked_mean,
    normalise,
)


def test_reinforce_learns_cartpole_from_partly_filled_rollouts():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    envs = gymnasium.make_vec("CartPole-v1", 32)
    schema = fields_from_spaces(envs.single_observation_space, envs.single_action_space) | {"value": Field()}
    rollout, actor = Rollout(schema, steps=200, num_envs=32), torch.nn.Linear(4, 2)
    optimiser = torch.optim.Adam(actor.parameters(), lr=0.2)

    for iteration in range(20):
        actor.cpu()  # collect beside the env, and learn on the device
        rollout.to("cpu").start().write(observation=envs.reset(seed=iteration)[0])
        ended, ends = np.zeros(32, bool), 0
        while not rollout.full and ends < 32:  # partly filled while episodes are short
            action = torch.distributions.Categorical(logits=actor(rollout.latest("observation"))).sample()
            observation, reward, terminated, truncated, _ = envs.step(action.numpy())
            rollout.slot().write(observation=observation, action=action, reward=reward, value=np.zeros(32))
            rollout.slot().write(terminated=terminated, truncated=truncated, valid=~ended)
            rollout.advance()
            ended = terminated | truncated
            ends += ended.sum()
        score = EpisodeStats(32).update(rollout)["episode_return"]

        actor.to(device)
        _, returns = gae(rollout.to(device), torch.zeros(32, device=device), gamma=0.97, lam=1)
        (batch,) = flat_batches(rollout, weight=normalise(returns, rollout["valid"]))
        log_prob = torch.distributions.Categorical(logits=actor(batch["observation"])).log_prob(batch["action"])
        optimiser.zero_grad()
        masked_mean(-log_prob * batch["weight"], batch["valid"]).backward()
        optimiser.step()

    assert score > 50  # a random policy lasts 22 steps

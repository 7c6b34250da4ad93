"""Finding the mistakes that only show when the env and the networks are built, before an engine compiles them."""

from dataclasses import replace

from legged_rl.env import make_env
from legged_rl.errors import UserError
from legged_rl.export.write import try_export
from legged_rl.learn import Learner
from legged_rl.learn.agent import Agent
from legged_rl.learn.divergence import describe
from legged_rl.learn.ppo import choose_batching
from legged_rl.run import devices
from legged_rl.run.memory import refuse_unless_it_fits
from legged_rl.settings.schema import AnyConfig

TRIAL_STEPS = 12


def refuse_mistakes(config: AnyConfig) -> None:
    devices.choose_device(config.device)
    env = make_env(config.miniature())
    refuse_unless_it_fits(config, env)
    choose_batching(Agent(env, config.model, config.algo), config.algo, config.num_envs)
    if config.user_functions():
        algo = replace(config.algo, rollout_steps=TRIAL_STEPS, chunk_length=1, minibatches=1, epochs=1)
        learner = Learner(env, config.model, algo, config.iterations)
        metrics = learner.iterate()
        if not learner.rollout["valid"].any():
            raise UserError(f"no step of a trial on {env.num_envs} robots was good: {describe(metrics)}")
        try_export(config.require_robot("a term of your own"), learner.state_dict())

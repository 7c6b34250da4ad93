"""Holds the compiled step on a GPU to the CPU's, and shows that it never waits. It needs only the base install.

python scripts/check_kernels.py
"""

import torch

from legged_rl.env import make_env
from legged_rl.rollout import Rollout
from legged_rl.settings import compose
from legged_rl.settings.schema import Config

CASES = ("preset=gpu", "preset=cpu num_envs=13", "preset=gpu task=gaits", "preset=gpu task=sprint num_envs=1")
STEPS = 100  # by when robots have fallen and restarted


def check_kernel(settings: str) -> None:
    config = compose(["sim=native", "device=cuda", *settings.split()])
    assert isinstance(config, Config)
    env = make_env(config)
    rollout = Rollout(env.schema, STEPS, env.num_envs, env.device, "next_step")  # left out, it is checked with a wait
    actions = torch.randn(STEPS, env.num_envs, env.action_size, device=env.device)
    env.reset(rollout.start())
    start, results = env.state_dict(), []
    for stream in (torch.cuda.current_stream(), torch.cuda.Stream()):
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            env.load_state_dict(start)
            rollout.carry_over()
            torch.cuda.set_sync_debug_mode("error")
            try:
                for action in actions:
                    env.step(action, rollout.slot())
                    rollout.advance()
            finally:
                torch.cuda.set_sync_debug_mode("default")
            results.append(rollout["reward_terms"].cpu())
    assert results[0].any() and torch.equal(*results), "the same steps on another stream gave other rewards"
    env.compare_with_cpu()


if __name__ == "__main__":
    for case in CASES:
        check_kernel(case)
        print(f"{case}: equals the CPU's step, repeats exactly, and never waits")

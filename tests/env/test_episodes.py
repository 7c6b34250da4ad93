"""Episode ends, resets, and where the env's outputs live."""

import math

import pytest
import torch

from tests.support import ENGINES, QUIET, Driver, close

UPSIDE_DOWN = (0, 1, 0, 0)


@pytest.fixture(params=["native", "mujoco"])
def engine(request):
    """One that runs the step compiled, and one that runs it eagerly."""
    return request.param


def test_the_env_writes_into_the_rollouts_own_memory(engine):
    driver = Driver(f"sim={engine}", steps=3)
    rollout = driver.rollout
    memory = {name: rollout[name].untyped_storage().data_ptr() for name in rollout.schema}
    for _ in range(2):
        rollout.carry_over()
        for _ in range(3):
            slot = rollout.slot()
            for name in ("observation", "privileged", "estimator_target", "reward", "reward_terms", "tracking_error"):
                slot[name].fill_(math.nan)
            driver.env.step(torch.zeros(8, 12), slot)
            assert {name: slot[name].untyped_storage().data_ptr() for name in rollout.schema} == memory
            rollout.advance()
    assert all(rollout[name].isfinite().all() for name in rollout.schema)
    close(rollout.latest("estimator_target")[:, :3], 2 * driver.env.state.base_lin_vel)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_a_time_limit_is_flagged_once_and_the_next_step_only_resets(engine):
    driver = Driver(f"sim={engine}", *QUIET, "task.episode_length=0.1")
    driver.step(times=18)
    for env in range(8):
        flags = zip(driver.rollout["truncated"][:, env], driver.rollout["valid"][:, env], strict=True)
        events = "".join({(0, 1): ".", (1, 1): "T", (0, 0): "x"}[int(a), int(b)] for a, b in flags)
        assert events.lstrip(".")[:13] == "Tx....Tx....T"
    assert not driver.rollout["terminated"].any()
    assert not driver.rollout["reward"][~driver.rollout["valid"]].any()


@pytest.mark.slow
def test_a_fall_on_the_last_step_is_a_termination(engine):
    driver = Driver(f"sim={engine}", *QUIET, "task.episode_length=0.02")
    driver.place(0, UPSIDE_DOWN)
    driver.step()
    assert driver.last("terminated").tolist() == [True] + [False] * 7
    assert driver.last("truncated").tolist() == [False] + [True] * 7


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_the_final_observation_is_kept_and_the_next_episode_starts_clean(engine):
    driver = Driver(
        f"sim={engine}",
        *QUIET,
        "task.commands.stand_chance=0",
        "task.commands.vx.zero_chance=0",
        "task.commands.vx.start=[1,1.4]",
    )
    driver.step(1.0, times=3)
    driver.place(0, UPSIDE_DOWN)
    command = driver.seen("command")[0]
    driver.step(1.0)
    assert driver.last("terminated")[0]
    close(driver.seen("projected_gravity")[0, 2], 1, 0.02)
    close(driver.seen("command")[0], command)
    driver.step(1.0)
    assert not driver.last("valid")[0]
    close(driver.seen("projected_gravity")[0], [0, 0, -1])
    close(driver.seen("last_action")[:2], [[0], [1]])
    close(driver.seen("gait_clock")[0], [0, 0, 0, 0, 1, -1, -1, 1])


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_an_absurd_action_stays_bounded(engine):
    driver = Driver(f"sim={engine}", "task=velocity")
    for sign in (1, -1) * 10:
        driver.step(sign * 1e6)
    assert driver.rollout["observation"].abs().max() < 20
    assert driver.rollout["reward_terms"].abs().max() < 100
    reward, fell = driver.rollout["reward"], driver.rollout["terminated"]
    assert ((reward >= 0) & (reward < 10))[~fell].all()
    close(reward[fell], driver.rollout["reward_terms"].sum(2)[fell], 1e-4)
    control = driver.env.task.control
    close(control.target(control.limit(torch.full((12,), 1e6)), None), [1.047, 0.9 + 5 * 0.35, -0.837] * 4)
    close(control.target(control.limit(torch.full((12,), -1e6)), None), [-1.047, -0.663, -2.721] * 4)


@pytest.mark.slow
@pytest.mark.parametrize("engine", ENGINES)
def test_a_diverged_env_alone_resets_and_is_counted(engine):
    def run(speed):
        driver = Driver(f"sim={engine}", "task.episode_length=1e5")
        driver.step(times=2)
        driver.place(3, height=0.3, qvel=(speed,))
        driver.step(times=8)
        return driver

    calm, broken = run(0), run(math.nan)
    assert (~broken.rollout["valid"]).nonzero().tolist() == [[2, 3]]
    assert all(broken.rollout[name].isfinite().all() for name in broken.rollout.schema)
    assert calm.env.report(calm.rollout)["divergences"] == 0
    assert {name: count for name, count in broken.env.report(broken.rollout).items() if "diverg" in name and count} == {
        "divergences": 1,
        "divergences/the physics": 1,
    }
    others = torch.arange(8) != 3
    assert torch.equal(broken.rollout["privileged"][:, others], calm.rollout["privileged"][:, others])


@pytest.mark.parametrize("engine", ENGINES)
def test_gravity_and_the_gyroscope_are_in_the_body_frame(engine):
    driver, half = Driver(f"sim={engine}", *QUIET), math.sqrt(0.5)
    driver.place(0, quat=(half, half, 0, 0))
    driver.place(1, quat=(half, 0, 0, half), qvel=(1, 0, 0, 0, -2, 0))
    driver.step()
    close(driver.seen("projected_gravity")[0], [0, -1, 0], 1e-3)
    close(driver.seen("base_ang_vel")[1], [0, -2, 0], 0.05)
    close(driver.env.state.base_lin_vel[1, :2], [0, -1], 0.03)
    # That reading is a spin about the world's x: it carries the left feet, which are at -x, no differently from the
    # right ones, and lifts the front feet, which are at +y, relative to the rear ones.
    rising = driver.env.state.foot_vel[1, :, 2]
    close(rising[:2] - rising[2:], 2 * 2 * 0.1881, 0.03)
    close(rising[0], rising[1], 0.03)


@pytest.mark.slow
def test_a_step_that_ends_with_a_new_command_is_marked_as_disturbed(engine):
    driver = Driver(
        f"sim={engine}",
        *QUIET,
        "task.commands.duration=[0.05,0.05]",
        "task.commands.stand_chance=0",
        "task.commands.vx.zero_chance=0",
    )
    driver.step(times=7)
    commands = driver.rollout["observation"][..., driver.env.task.actor_group.slices["command"]]
    assert torch.equal(driver.rollout["disturbed"][:-1], (commands[1:] != commands[:-1]).any(2))
    assert driver.rollout["disturbed"][:, 0].nonzero().flatten().tolist() == [2, 5]


@pytest.mark.slow
def test_a_step_counts_as_settled_a_second_after_a_disturbance(engine):
    driver = Driver(f"sim={engine}", *QUIET, "task.commands.duration=[1.49,1.49]", "num_envs=1")
    driver.step(times=140)
    unsettled = (~driver.rollout["settled"][:, 0]).nonzero().flatten().tolist()
    assert unsettled in (list(range(74, 124)), list(range(74, 125)))  # 50 steps, give or take the timer's rounding

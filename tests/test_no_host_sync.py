"""Every shipped task, algorithm and model runs under the guard: a new file in their folders joins by itself."""

from itertools import product

import numpy as np
import pytest
import torch

from legged_rl.env import LocomotionEnv
from legged_rl.evaluate.examine import examine
from legged_rl.learn.ppo import PPO
from legged_rl.rollout import Rollout
from legged_rl.settings import compose
from legged_rl.settings.files import data_folder
from legged_rl.task.description import Task
from legged_rl.task.rewards import REWARDS
from legged_rl.terrain import make_course
from tests.env.test_user_terms import entry
from tests.guard import HostSync, StandInSimulator, no_host_sync
from tests.robots import hexapod, saved
from tests.support import TINY, learner_for, make_gym_learner, make_learner, make_student


def options(group, folder):
    return [
        f"{group}={file.stem}" for file in sorted(folder.glob("*.yaml")) if file.stem != "gym"
    ]  # its env is on the host


LEARNERS = list(product(*(options(group, data_folder("configs") / group) for group in ("algo", "model"))))
# A learner knows of a task only whether it has images.
CHOICES = [(task, *learner) for task in ("task=flat", "task=vision") for learner in LEARNERS]
CHOICES += [(task,) for task in options("task", data_folder("tasks"))]
CHOICES += [
    ("model=lstm", f"algo.batching={batching}", "algo.chunk_length=1") for batching in ("trajectories", "chunks")
]
CHOICES += [("algo.curiosity.weight=[1]", "algo.normalise_values=true", "algo.time_limits=termination")]


def stand_in_env(config, device="meta"):
    task = Task(config, device)
    sim = StandInSimulator(task.robot, config.num_envs, config.sim.dt, device)
    return LocomotionEnv(task, sim, make_course(config.terrain))


def stand_in_learner(*overrides, device="meta"):
    camera = ["task.camera.frame_rate=25"] * ("task=vision" in overrides)  # so that the two steps take a frame
    config = compose([*TINY, "algo.rollout_steps=2", "terrain.levels=2", *camera, *overrides])
    return learner_for(config, env=stand_in_env(config, device))


@pytest.fixture(autouse=True)
def no_episode_ends(monkeypatch):
    """Finding the trajectories is the one wait that a rollout is allowed."""
    monkeypatch.setattr(Rollout, "trajectories", lambda self: (self._envs, torch.full_like(self._envs, self.cursor)))


def guarded_iteration(learner):
    """All of an iteration but the one transfer of the metrics."""
    with no_host_sync():
        learner.env.prepare(0.5, torch.clone)
        learner.ppo.schedule(0.5)
        learner.collect()
        return learner.measure() | learner.ppo.update()


@pytest.mark.slow
@pytest.mark.parametrize("choice", CHOICES, ids=" ".join)
def test_an_iteration_never_waits_for_the_device(choice):
    learner = stand_in_learner(*choice)
    metrics = guarded_iteration(learner)
    assert learner.rollout.full
    assert all(value.is_meta for value in metrics.values())


@pytest.mark.slow
def test_a_users_robot_terms_and_actuator_model_add_no_wait(tmp_path):
    robot = saved(tmp_path, examine(saved(tmp_path, hexapod())).text, "robot.yaml")
    terms = [*entry("rewards.x", "constant", value=1, weight=1), *entry("observations.critic.x", "climb")]
    metrics = guarded_iteration(stand_in_learner(f"robot={robot}", *terms, *entry("actuator", "pd", history=2)))
    assert [value.is_meta for key, value in metrics.items() if "test_user_terms" in key] == [True] * 3


@pytest.mark.slow
@pytest.mark.parametrize("imitation", [0, 1])
def test_distillation_never_waits_for_the_device(imitation):
    settings = ("model=gru", "algo.rollout_steps=2", f"teacher.imitation={imitation}")
    assert guarded_iteration(make_student(["model=lstm"], *settings, make_env=stand_in_env))["loss/imitation"].is_meta


@pytest.mark.slow
def test_distilling_into_a_student_with_a_camera_never_waits_for_the_device():
    settings = ("task=vision", "algo.rollout_steps=4")
    learner = make_student(["task=rough", "terrain.levels=2"], *settings, make_env=stand_in_env)
    assert guarded_iteration(learner)["loss/imitation"].is_meta
    assert any("trunk.encoders" in name for name in learner.ppo.optimiser.weights)


def test_images_and_discrete_actions_never_wait_for_the_device():
    learner = make_gym_learner("Spot", "num_envs=4", "algo.rollout_steps=2", "algo.curiosity.weight=[1]")
    learner.agent.to("meta")
    learner.ppo = PPO(learner.agent, learner.ppo.config, learner.rollout.to("meta"))
    learner.env.step = lambda action, slot: slot.unwritten.clear()
    learner.measure = dict
    assert guarded_iteration(learner)["loss/inverse"].is_meta


def test_padding_trajectories_waits_once_a_rollout(monkeypatch):
    monkeypatch.undo()
    learner, nonzero, calls = make_learner("model=gru", "algo.batching=trajectories"), torch.Tensor.nonzero, []
    monkeypatch.setattr(torch.Tensor, "nonzero", lambda tensor: calls.append(1) or nonzero(tensor))
    for _ in range(2):
        learner.collect()
        learner.ppo.update()
    assert len(calls) == 2


def assign_by_mask(x):
    x.clone()[x > 0] = 0


FAULTS = {
    "item": lambda x: x.sum().item(),
    "branch": lambda x: 1 if x.any() else 0,
    "nonzero": lambda x: x.nonzero(),
    "one-argument where": lambda x: torch.where(x > 0),
    "mask index": lambda x: x[x > 0],
    "mask assignment": assign_by_mask,
    "list index": lambda x: x[[0, 1]],
    "array index": lambda x: x[np.arange(2)],
    "torch.tensor": lambda x: torch.tensor([1.0], device=x.device),
    "new_tensor": lambda x: x.new_tensor([1.0]),
    "host tensor moved over": lambda x: torch.zeros(2).to(x.device),
    "host index": lambda x, index=torch.arange(2): x[index],  # noqa: B008
    "host generator": lambda x: torch.rand(2, generator=torch.Generator(), device=x.device),
    "copy to the host": lambda x: x.cpu(),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_guard_catches_a_fault_planted_in_a_reward(fault, monkeypatch):
    planted = []

    def alive(state):
        for run in planted:
            run(state.base_height)
        return state.base_height

    monkeypatch.setitem(REWARDS.functions, "alive", alive)
    learner = stand_in_learner()
    planted.append(FAULTS[fault])  # only now, since an env tries each term as it is built
    with pytest.raises(HostSync):
        guarded_iteration(learner)


@pytest.mark.parametrize("site", ["storage", "loss"])
def test_the_guard_reaches_the_storage_and_the_loss(site, monkeypatch):
    learner = stand_in_learner()
    if site == "storage":
        monkeypatch.setattr(Rollout, "advance", lambda self: self.slot()["valid"].nonzero())
    else:
        monkeypatch.setattr("legged_rl.models.Gaussian.entropy", lambda self: self.std.sum().item())
    with pytest.raises(HostSync):
        guarded_iteration(learner)

"""An engine, a loss and a robot link are each one new file and one line. This module stands for that file."""

import numpy as np
import pytest
import torch
from torch import nn

from legged_rl.cli import main
from legged_rl.deploy import Policy, links
from legged_rl.deploy.command import drive, read_request
from legged_rl.deploy.links.go1 import GO1
from legged_rl.deploy.links.link import Imu, Joints, Link, Remote
from legged_rl.deploy.loop import Clock
from legged_rl.learn.added_losses import ADDED_LOSSES, AddedLoss
from legged_rl.run.folder import RunFolder
from legged_rl.settings.files import shipped_policies
from legged_rl.sim.engines import ENGINES, Engine
from legged_rl.sim.mujoco import MujocoSimulator
from tests.support import TINY, make_learner


class CountingSimulator(MujocoSimulator):
    steps = 0

    def step(self, targets, min_torque, max_torque):
        CountingSimulator.steps += len(targets)
        return super().step(targets, min_torque, max_torque)


def test_a_new_engine_trains_with_the_solver_settings_of_its_row(tmp_path, monkeypatch):
    monkeypatch.setitem(
        ENGINES, "counting", Engine("counting", f"{__name__}:CountingSimulator", "mujoco-core", 1, 7, 9)
    )
    assert main(["train", *TINY, "sim=counting", "iterations=1", f"out={tmp_path}"]) == 0
    assert CountingSimulator.steps == 8 * 2  # control steps, and physics steps in each
    assert RunFolder(tmp_path).config().sim.solver_iterations == 7


class MeanRewardLoss(AddedLoss):
    names, fields = ("loss/mean_reward",), ("reward",)

    def __init__(self, env, algo):
        super().__init__(env, algo)
        self.guess = nn.Parameter(torch.tensor(100.0))

    def forward(self, agent, batch, output):
        return [(self.guess - batch["reward"]).abs()]


def test_a_new_loss_is_logged_and_its_own_weights_are_trained_and_saved(monkeypatch):
    monkeypatch.setattr("legged_rl.learn.agent.ADDED_LOSSES", [*ADDED_LOSSES, f"{__name__}:MeanRewardLoss"])
    learner = make_learner("algo.regression_rate=0.5")
    metrics = learner.iterate()
    guess = learner.agent.added_losses["MeanRewardLoss"].guess.item()
    assert 98 <= guess < 99.5  # Adam moves it by up to the learning rate in each of four steps
    assert guess - 0.3 < metrics["loss/mean_reward"] + metrics["reward"] < 100
    restored = make_learner()
    restored.load_state_dict(learner.state_dict())
    assert restored.agent.added_losses["MeanRewardLoss"].guess.item() == guess


class BenchLink(Link, Clock):
    """A robot whose joints follow their targets at once, and whose remote presses R2 after half a second."""

    hardware, url_pattern, url_help = GO1._replace(name="dog", damping=5.0), "dog://", "url=dog://"
    sources = dict.fromkeys((Joints, Imu, Remote), "the bench")

    def __init__(self):
        self.time, self.pos, self.sent = 0.0, GO1.lying, []

    @classmethod
    def connect(cls, url):
        return None

    def read(self):
        noise, pressed = 1e-3 * self.time + np.zeros(12), np.array([0, 0, 0, self.time > 0.5])
        imu = Imu(np.array([1.0, 0, 0, 0]), noise[:3], noise[:3], noise[:4])
        return [Joints(self.pos, noise, noise), imu, Remote(noise[:4], pressed)]

    def send(self, target, kp, kd):
        self.pos = target if np.any(kp) else self.pos
        self.sent.append((np.max(kp), np.max(kd)))

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds


def test_a_new_link_is_driven_by_the_safety_state_machine(tmp_path, monkeypatch):
    monkeypatch.setitem(links.LINKS, "dog", BenchLink)
    monkeypatch.setitem(links.HARDWARE, "dog", BenchLink.hardware)
    policy, link = Policy(shipped_policies()["go1_flat"]), BenchLink()
    policy.manifest["hardware"] = "dog"
    assert drive(read_request(policy, ["url=dog://", "minutes=0.05", f"out={tmp_path}"]), link, link) == 0
    assert link.pos == pytest.approx(policy.manifest["default_joint_pos"])
    assert (link.sent[0], link.sent[-1]) == ((0, 5), (0, 5))

import shlex

import pytest

from legged_rl.cli import main

MISTAKES = {
    "trian": "Did you mean 'train'",
    "train num_env=8": "Did you mean 'num_envs'",
    "train +typo=1": "unknown key 'typo'",
    "train gamma=0.9": "Did you mean 'algo.gamma'",
    "train algo.gama=0.9": "Did you mean 'algo.gamma'",
    "train resum=x": "Did you mean 'resume'",
    "train task=flatt": "Did you mean 'flat'",
    "train task=missing.yaml": "no such file: missing.yaml",
    "train robot=go": "Did you mean 'go1'",
    "train sim=mujoko": "Did you mean 'mujoco'",
    "train device=gpu": "unknown device 'gpu'",
    "train num_envs=0": "num_envs must be from 1 to 131,072",
    "train num_envs=1e12": "num_envs must be from 1 to 131,072",
    "train num_envs=many": "num_envs must be a whole number",
    "train iterations=1.5": "iterations must be a whole number",
    "train seed=-1": "seed must be from 0",
    "train seed=1,2": "several values",
    "train minutes=0": "minutes must be above 0",
    "train evaluate=maybe": "evaluate must be true or false",
    "train out=": "out= needs a value",
    "train flat": "cannot read 'flat'",
    "train algo.gamma=nan": "algo.gamma must be from 0 to 1",
    "train algo.target_kl=0.01": "algo.target_kl must be a list",
    "train algo.target_kl=[]": "algo.target_kl needs at least one number",
    "train model.actor=64": "model.actor must be a list",
    "train model.actor_history=99": "must not exceed model.history",
    "train num_envs=1 algo.minibatches=99": "algo.minibatches (99) must not exceed",
    "train sim.dt=0.003": "whole number of sim.dt",
    "train task.rewards.powr.weight=-1": "Did you mean 'power'",
    "train sim=genesis task.rewards.aliv.weight=1": "Did you mean 'alive'",
    "train task.randomisation.friction=[1,0.5]": "from low to high",
    "train task.randomisation.payload=[-9,0]": "leave some of the base's 5.204 kg",
    "train task.commands.vx.start=[5,6]": "must overlap its range",
    "train robot.kp=100": "robot.kp must be above 0 and at most 60",
    "train robot.kp={FR_hip_jiont:20}": "Did you mean 'FR_hip_joint'",
    "train robot.kp={FR_hip_joint:20}": "no value for FR_thigh_joint",
    "train robot.feet=[FR_fot]": "Did you mean 'FR_foot'",
    "train robot.quadruped.trunk.inertia=[1,1,5]": "not a valid model",
    "train resume=nowhere": "nowhere is not a run folder",
    "train resume=RUN num_envs=4": "not num_envs=4",
    "train resume=RUN iterations=2": "fewer than the 4",
    "train --multirun seed=range(1000000000)": "limit of 1,000 jobs",
    "train --multirun seed=range(0)": "gives no values",
    "train --multirun algo.lam=interval(0,1)": "cannot be swept",
    "train --multirun seed=0,1 out=RUN": "is not empty",
    "train --multirun resume=RUN": "neither resume= nor torchrun",
    "bench num_envs=[256,0]": "num_envs must be from 1 to 131,072",
    "bench seconds=-1": "seconds must be from 0",
    "bench sim=isaac": "unknown sim 'isaac'",
    "bench task.rewards.powr.weight=-1": "Did you mean 'power'",
    "bench out=RUN": "is not empty",
    "export RUN checkpoint=3": "unknown checkpoint '3'",
    "export RUN chekpoint=2": "Did you mean 'checkpoint'",
    "eval go1_flt": "Did you mean 'go1_flat'",
    "eval go1_flat out=RUN": "another run's folder",
    "eval .": "not an export folder",
    "eval go1_flat sim=isaac": "unknown sim 'isaac'",
    "eval go1_flat checkpoint=best": "needs a run folder",
}


@pytest.mark.parametrize("command", MISTAKES)
def test_a_mistake_exits_2_names_its_cause_and_writes_nothing(command, trained_run, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("legged_rl.hardware.choose_device", lambda asked: asked or "cpu")
    assert main([word.replace("RUN", str(trained_run)) for word in shlex.split(command)]) == 2
    message = capsys.readouterr().err
    assert MISTAKES[command] in message
    assert message.count("\n") == 1
    assert not list(tmp_path.iterdir())

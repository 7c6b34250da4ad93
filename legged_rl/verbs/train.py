"""`legged-rl train`."""

from collections.abc import Sequence
from datetime import datetime
from itertools import count
from pathlib import Path

import torch

from legged_rl import hardware
from legged_rl.config import Config, EvalConfig
from legged_rl.deploy.export import write_export
from legged_rl.env import make_env
from legged_rl.errors import UserError
from legged_rl.learn import Learner
from legged_rl.learn.ppo import PPO
from legged_rl.learn.run_folder import RunFolder
from legged_rl.learn.runner import run_learner
from legged_rl.settings import compose, parse_overrides, to_yaml
from legged_rl.verbs.arguments import Settings, plain_console
from legged_rl.verbs.evaluate import score
from legged_rl.verbs.provenance import provenance

RESUME_KEYS = ("iterations", "minutes", "checkpoint_every", "evaluate")


def train(arguments: Sequence[str], print_config: bool = False) -> None:
    console, settings = plain_console(), Settings(arguments)
    out, resume, init = (settings.take_path(key) for key in ("out", "resume", "init"))
    if resume:
        if init or (out and out.resolve() != resume.resolve()):
            raise UserError("resume= continues a run in its own folder, so it takes neither out= nor init=")
        run = RunFolder.open(resume)
        config = _resumed_config(run, settings)
    else:
        config = _new_config(settings)
        run = RunFolder(out or _unused_path(config))
    if print_config:
        console.print(to_yaml(config), end="")
        return
    if not resume:
        run.refuse_if_taken()
    source = resume or init
    checkpoint = RunFolder.open(source).load_checkpoint() if source else None
    if resume and checkpoint and checkpoint["iteration"] > config.iterations:
        raise UserError(
            f"iterations={config.iterations} is fewer than the {checkpoint['iteration']} that {resume} has done"
        )

    PPO(make_env(config.miniature()), config.model, config.algo)  # finds mistakes before Genesis compiles for minutes

    torch.manual_seed(config.seed)
    console.print(
        f"Training {config.robot.name} on {config.task.name}: sim={config.sim.name} device={config.device}, "
        f"{config.num_envs} envs, {config.iterations} iterations, seed {config.seed}"
    )
    if config.sim.name == "genesis":
        console.print("Genesis may take a few minutes to compile its kernels. It keeps them for the next run.")
    learner = Learner(make_env(config), config.model, config.algo, config.iterations)
    if checkpoint and resume:
        learner.load_state_dict(checkpoint)
        run.save_config(config)
    else:
        if checkpoint:
            learner.ppo.load_weights(checkpoint["model"])
        run.create(config)
    run_learner(learner, config, run, provenance(arguments, config, checkpoint and checkpoint["provenance"]), console)

    write_export(config, run.load_checkpoint(), run.export)
    console.print(f"Run folder: {run.path}\nExport: {run.export}")
    if config.evaluate:
        score(run.export, EvalConfig(), run.path, console)


def _new_config(settings: Settings) -> Config:
    """The engine and the preset follow the device, unless they are given."""
    device = hardware.choose_device(settings.peek("device"))
    defaults = ["device=cuda", "sim=genesis", "preset=gpu"] if device == "cuda" else []
    return compose([*defaults, *settings.rest])


def _resumed_config(run: RunFolder, settings: Settings) -> Config:
    for text in settings.rest:
        if text.partition("=")[0] not in RESUME_KEYS:
            raise UserError(f"resume= uses the run's saved config, and takes only {', '.join(RESUME_KEYS)}: not {text}")
    config = run.config(**{"minutes": None} | parse_overrides(settings.rest))
    hardware.choose_device(config.device)
    return config


def _unused_path(config: Config) -> Path:
    name = Path(f"{config.robot.name}_{config.task.name}_{datetime.now():%Y%m%d_%H%M%S}").name
    paths = (Path("runs") / (f"{name}_{number}" if number else name) for number in count())
    return next(path for path in paths if not path.exists())

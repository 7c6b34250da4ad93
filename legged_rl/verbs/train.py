"""`legged-rl train`, alone or as one of torchrun's ranks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from rich.console import Console

from legged_rl import hardware
from legged_rl.config import Config, EvalConfig
from legged_rl.deploy.export import write_export
from legged_rl.env import make_env
from legged_rl.errors import UserError
from legged_rl.files import unused_path
from legged_rl.learn import Learner
from legged_rl.learn.run_folder import RunFolder
from legged_rl.learn.runner import run_learner
from legged_rl.ranks import Ranks, join_ranks
from legged_rl.settings import parse_overrides, to_yaml
from legged_rl.verbs.arguments import Settings, new_config, plain_console, refuse_mistakes
from legged_rl.verbs.evaluate import score
from legged_rl.verbs.provenance import provenance

PATH_KEYS = ("out", "resume", "init")
RESUME_KEYS = ("iterations", "minutes", "checkpoint_every", "evaluate")


@dataclass(frozen=True)
class Plan:
    """All that is read from disk. The leader sends it to the other ranks, whose nodes need none of the files."""

    config: Config
    run: RunFolder
    resumed: bool
    checkpoint: dict[str, Any] | None  # to continue, or else to take weights from


def train(arguments: Sequence[str], print_config: bool = False) -> None:
    if print_config:
        settings = Settings(arguments)
        _, resume, _ = (settings.take_path(key) for key in PATH_KEYS)
        plain_console().print(to_yaml(_config(settings, resume)), end="")
        return
    with join_ranks() as ranks:
        console = plain_console(quiet=not ranks.leads)
        plan = ranks.share(lambda: _plan(Settings(arguments), ranks.size))
        config, run = plan.config, plan.run
        learner = _learner(plan, ranks, console)
        ranks.share(lambda: run.save_config(config) if plan.resumed else run.create(config))
        made_by = provenance(arguments, config, ranks.size, plan.checkpoint and plan.checkpoint["provenance"])
        run_learner(learner, config, run, made_by, console)
    if ranks.leads:
        write_export(config, run.load_checkpoint(), run.export)
        console.print(f"Run folder: {run.path}\nExport: {run.export}")
        if config.evaluate:
            score(run.export, EvalConfig(), run.path, console)


def _plan(settings: Settings, ranks: int) -> Plan:
    out, resume, init = (settings.take_path(key) for key in PATH_KEYS)
    if resume and (init or (out and out.resolve() != resume.resolve())):
        raise UserError("resume= continues a run in its own folder, so it takes neither out= nor init=")
    config = _config(settings, resume)
    run = RunFolder(resume or out or unused_path(f"{config.robot.name}_{config.task.name}"))
    checkpoint: dict[str, Any] | None
    if resume:
        checkpoint = run.load_checkpoint()
        if (done := checkpoint["iteration"]) > config.iterations:
            raise UserError(f"iterations={config.iterations} is fewer than the {done} that {resume} has done")
        if (saved := 1 + len(checkpoint["other_ranks"])) != ranks:
            raise UserError(
                f"{resume} has the envs of {saved} rank(s), and this job has {ranks}. "
                f"Resume it with torchrun --nproc-per-node={saved}, or start from its weights with init="
            )
    else:
        run.refuse_if_taken()
        checkpoint = RunFolder.open(init).load_checkpoint() if init else None
    refuse_mistakes(config)
    return Plan(config, run, bool(resume), checkpoint)


def _config(settings: Settings, resume: Path | None) -> Config:
    if not resume:
        return new_config(settings)
    run = RunFolder.open(resume)
    for text in settings.rest:
        if text.partition("=")[0] not in RESUME_KEYS:
            raise UserError(f"resume= uses the run's saved config, and takes only {', '.join(RESUME_KEYS)}: not {text}")
    return run.config(**{"minutes": None} | parse_overrides(settings.rest))


def _learner(plan: Plan, ranks: Ranks, console: Console) -> Learner:
    config = plan.config
    if hardware.choose_device(config.device) == "cuda" and ranks.short_of_gpus:
        raise UserError("each rank needs a GPU of its own: lower --nproc-per-node, or pass device=cpu")
    torch.manual_seed(ranks.seed(config.seed))
    console.print(
        f"Training {config.robot.name} on {config.task.name}: sim={config.sim.name} device={config.device}, "
        f"{config.algo.precision}, {config.num_envs} envs{f' on each of {ranks.size} ranks' * (ranks.size > 1)}, "
        f"{config.iterations} iterations, seed {config.seed}"
    )
    if config.sim.name == "genesis":
        console.print("Genesis may take a few minutes to compile its kernels. It keeps them for the next run.")
    learner = Learner(make_env(config), config.model, config.algo, config.iterations, ranks)
    if plan.checkpoint and plan.resumed:
        learner.load_state_dict(plan.checkpoint)
    elif plan.checkpoint:
        learner.ppo.load_weights(plan.checkpoint["model"])
    return learner

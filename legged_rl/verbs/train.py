"""`legged-rl train` and `legged-rl distill`, alone or as one of torchrun's ranks."""

from collections.abc import Sequence
from pathlib import Path

import torch
from rich.console import Console

from legged_rl import hardware
from legged_rl.config import Config, GymConfig
from legged_rl.env import LocomotionEnv, make_env
from legged_rl.env.observer import why_no_mirror
from legged_rl.errors import UserError
from legged_rl.learn import Learner
from legged_rl.learn.networks import load_weights, make_actor
from legged_rl.learn.runner import run_learner
from legged_rl.learn.teacher import Teacher
from legged_rl.ranks import Ranks, join_ranks
from legged_rl.robot.scale import Scale
from legged_rl.settings import to_yaml
from legged_rl.verbs.arguments import Settings, plain_console
from legged_rl.verbs.evaluate import conclude
from legged_rl.verbs.export import export_checkpoint
from legged_rl.verbs.plan import Plan, make_plan, read_request
from legged_rl.verbs.provenance import provenance


def train(arguments: Sequence[str], print_config: bool = False) -> None:
    _run(["train", *arguments], Settings(arguments), None, print_config)


def distill(path: str, arguments: Sequence[str], print_config: bool = False) -> None:
    """A student's run holds its teacher, so with resume= the path may be left out."""
    teacher, words = Path(path).expanduser(), [path, *arguments]
    left_out = "=" in path and not teacher.exists() and Settings(words).peek("resume")
    _run(["distill", *words], Settings(words if left_out else arguments), teacher, print_config)


def _run(words: list[str], settings: Settings, teacher: Path | None, print_config: bool) -> None:
    if print_config:
        plain_console().print(to_yaml(read_request(settings, teacher).config), end="")
        return
    with join_ranks() as ranks:
        console = plain_console(quiet=not ranks.leads)
        plan = ranks.share(lambda: make_plan(read_request(settings, teacher), ranks.size))
        config, run = plan.config, plan.run
        learner = _learner(plan, ranks, console)
        ranks.share(lambda: run.save_config(config) if plan.resumed else run.create(config))
        made_by = provenance(words, config, ranks.size, plan.checkpoint and plan.checkpoint["provenance"])
        run_learner(learner, config, run, made_by, console)
    if not ranks.leads:
        return
    console.print(f"Run folder: {run.path}")
    checkpoint = run.load_checkpoint()
    export_checkpoint(config, checkpoint, run.export, console)
    conclude(run, config, checkpoint, console)


def _learner(plan: Plan, ranks: Ranks, console: Console) -> Learner:
    config, checkpoint = plan.config, plan.checkpoint
    if hardware.choose_device(config.device) == "cuda" and ranks.short_of_gpus:
        raise UserError("each rank needs a GPU of its own: lower --nproc-per-node, or pass device=cpu")
    torch.manual_seed(ranks.seed(config.seed))
    _announce(config, ranks, console)
    teacher, env = make_teacher(config), make_env(config)
    if isinstance(env, LocomotionEnv) and (scale := env.robot.scale) != Scale():
        console.print(
            f"The task is scaled from a Go1: lengths by {scale.length:g}, speeds by {scale.speed:.2g}, "
            f"masses by {scale.mass:g}"
        )
    learner = Learner(env, config.model, config.algo, config.iterations, ranks, teacher)
    if checkpoint and plan.resumed:
        learner.load_state_dict(checkpoint)
    elif checkpoint and teacher and isinstance(env, LocomotionEnv):
        load_weights(teacher.actor, checkpoint["model"], "actor")
        learner.agent.load_weights(checkpoint["model"], "critic")
        env.adopt_curriculum(checkpoint["env"])
    elif checkpoint:
        learner.agent.load_weights(checkpoint["model"], "actor", "critic", "encoder")
    return learner


def make_teacher(config: Config | GymConfig) -> Teacher | None:
    """Without its weights yet."""
    if isinstance(config, GymConfig) or not config.teacher:
        return None
    its = config.of_teacher()
    return Teacher(make_actor(make_env(its.miniature()), its.model, its.algo), config.teacher.imitation)


def _announce(config: Config | GymConfig, ranks: Ranks, console: Console) -> None:
    if isinstance(config, GymConfig):
        subject = f"{config.task.id}:"
    else:
        subject = (
            f"{'a student for ' * bool(config.teacher)}{config.robot.name} on {config.task.name}: sim={config.sim.name}"
        )
    console.print(
        f"Training {subject} device={config.device}, "
        f"{config.algo.precision}, {config.num_envs} envs{f' on each of {ranks.size} ranks' * (ranks.size > 1)}, "
        f"{config.iterations} iterations, seed {config.seed}"
    )
    if isinstance(config, Config) and (reason := why_no_mirror(config)):
        console.print(f"It trains without symmetry, which is slower, since {reason}.")
    if isinstance(config, Config) and config.sim.name == "genesis":
        console.print("Genesis may take a few minutes to compile its kernels. It keeps them for the next run.")

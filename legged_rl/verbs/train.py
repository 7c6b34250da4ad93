"""`legged-rl train` and `legged-rl distill`, alone or as one of torchrun's ranks."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import torch
from rich.console import Console

from legged_rl import hardware
from legged_rl.config import Config, GymConfig
from legged_rl.engines import ENGINES
from legged_rl.env import LocomotionEnv, make_env
from legged_rl.errors import UserError, one_line
from legged_rl.export.write import provenance_of
from legged_rl.folders import unused_path
from legged_rl.learn import Learner
from legged_rl.learn.networks import load_weights, make_actor
from legged_rl.learn.teacher import Teacher
from legged_rl.learn.transfer import transfer
from legged_rl.ranks import Ranks, join_ranks
from legged_rl.robot.scale import Scale
from legged_rl.run.checkpoints import Checkpoint
from legged_rl.run.folder import RunFolder
from legged_rl.run.results import set_aside_stale
from legged_rl.run.runner import run_learner
from legged_rl.settings import to_yaml
from legged_rl.signals import deferred_stop
from legged_rl.task.description import Task
from legged_rl.task.observer import why_no_mirror
from legged_rl.verbs.arguments import Settings, plain_console
from legged_rl.verbs.evaluate import conclude
from legged_rl.verbs.export import exported, update_export
from legged_rl.verbs.plan import Plan, Request, make_plan, read_request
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
    with ExitStack() as lock:  # the leader's, on the run folder
        with join_ranks() as ranks:
            console = plain_console(quiet=not ranks.leads)
            plan = ranks.share(lambda: _plan(read_request(settings, teacher), lock))
            config, learner = plan.config, _learner(plan, ranks, console)
            made_by = provenance(words, config, ranks.size, plan.checkpoint.get("provenance"), plan.earlier)
            began = learner.iteration
            with deferred_stop() as stop:
                start = {} if plan.resumed else learner.state_dict() | {"provenance": made_by}
                run = ranks.share(lambda: _folder(plan, start, lock))
                run_learner(learner, config, run, made_by, console, stop)
        if ranks.leads:
            console.print(f"Run folder: {run.path}")
            _finish(run, config, learner.iteration > began, console)


def _finish(run: RunFolder, config: Config | GymConfig, trained: bool, console: Console) -> None:
    """Exports and scores. A `resume=` that had nothing to train does only what an earlier command left undone."""
    checkpoint, manifest = run.load_checkpoint(tell=console.print), exported(run)
    current = manifest.get("provenance") == provenance_of(config, checkpoint)
    if trained or not (current or manifest.get("checkpoint", "latest") != "latest"):
        update_export(run, config, checkpoint, console)
    else:
        set_aside_stale(run.path, manifest["provenance"])
        console.print(f"The run is finished, and its export of iteration {manifest['provenance']['iteration']} stays")
    conclude(run, config, checkpoint, console)


def _plan(request: Request, lock: ExitStack) -> Plan:
    if request.source and request.resumed:
        lock.enter_context(request.source.locked())
    return make_plan(request)


def _folder(plan: Plan, start: Checkpoint, lock: ExitStack) -> RunFolder:
    config = plan.config
    name = "gym" if isinstance(config, GymConfig) else f"{config.robot.name}_{config.task.name}"
    run = RunFolder(plan.out or unused_path(name))
    if plan.resumed:
        run.save_config(config)
    else:
        lock.enter_context(run.created(config, start))
    return run


def _learner(plan: Plan, ranks: Ranks, console: Console) -> Learner:
    config, checkpoint, notes = plan.config, plan.checkpoint, list(plan.notes)
    if hardware.choose_device(config.device) == "cuda" and ranks.short_of_gpus:
        raise UserError("each rank needs a GPU of its own: lower --nproc-per-node, or pass device=cpu")
    torch.manual_seed(ranks.seed(config.seed))
    _announce(config, ranks, console)
    teacher, env = make_teacher(config), make_env(config)
    if isinstance(env, LocomotionEnv) and (scale := env.robot.scale) != Scale():
        console.print(
            f"The task is scaled from a Go1: lengths by {scale.length:g}, speeds by {scale.pace:.2g}, "
            f"masses by {scale.mass:g}"
        )
    learner = Learner(env, config.model, config.algo, config.iterations, ranks, teacher)
    if plan.resumed:
        try:
            lost = learner.load_state_dict(checkpoint)
        except (LookupError, AttributeError, RuntimeError) as error:
            raise UserError(
                f"the checkpoint does not fit {plan.out}/config.yaml ({one_line(error):.100}). If that was edited, "
                "undo the edit, and make the change in a new run with init="
            ) from error
        notes += [f"Resuming from iteration {learner.iteration}", *(f"Not carried over: {what}" for what in lost)]
    elif teacher and isinstance(env, LocomotionEnv):
        load_weights(teacher.actor, checkpoint["model"], "actor")
        notes += transfer(learner.agent, env, checkpoint, ["critic"])
        env.adopt_curriculum(checkpoint["env"])
    elif checkpoint:
        notes += transfer(learner.agent, env, checkpoint)
    for note in notes:
        console.print(note)
    return learner


def make_teacher(config: Config | GymConfig) -> Teacher | None:
    """Without its weights yet."""
    if isinstance(config, GymConfig) or not config.teacher:
        return None
    its = config.of_teacher()
    return Teacher(make_actor(Task(its), its.model, its.algo), config.teacher.imitation)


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
    if (config.device, config.algo.precision) == ("cpu", "bfloat16") and not hardware.cpu_has_bfloat16():
        console.print("This CPU only emulates bfloat16, so algo.precision=float32 would be faster.")
    if isinstance(config, Config) and (reason := why_no_mirror(config)):
        console.print(f"It trains without symmetry, which is slower, since {reason}.")
    if isinstance(config, Config) and (note := ENGINES[config.sim.name].note):
        console.print(note)

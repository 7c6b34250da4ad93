"""From the arguments of `train` or `distill` to all that a run needs from disk."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from legged_rl.config import Config, GymConfig
from legged_rl.env import make_env
from legged_rl.errors import UserError
from legged_rl.files import data_folder
from legged_rl.folders import unused_path
from legged_rl.learn.run_folder import RunFolder
from legged_rl.learn.tracking import check_wandb
from legged_rl.settings import compose_student, parse_overrides
from legged_rl.verbs.arguments import Settings, default_precision, fit_symmetry, new_config, refuse_mistakes

RESUME_KEYS = ("iterations", "minutes", "checkpoint_every", "evaluate", "wandb")


@dataclass(frozen=True)
class Request:
    config: Config | GymConfig
    out: Path | None
    source: RunFolder | None  # the run to resume, to take weights from, or to learn from
    which: str  # of its checkpoints
    resumed: bool


@dataclass(frozen=True)
class Plan:
    """The leader sends it to the other ranks, whose nodes need none of the files."""

    config: Config | GymConfig
    run: RunFolder
    resumed: bool
    checkpoint: dict[str, Any] | None  # of the request's source


def read_request(settings: Settings, teacher: Path | None) -> Request:
    out, resume, init = (settings.take_path(key) for key in ("out", "resume", "init"))
    if resume:
        if init or (out and out.resolve() != resume.resolve()):
            raise UserError("resume= continues a run in its own folder, so it takes neither out= nor init=")
        run = RunFolder.open(resume)
        for text in settings.rest:
            if text.partition("=")[0] not in RESUME_KEYS:
                raise UserError(
                    f"resume= uses the run's saved config, and takes only {', '.join(RESUME_KEYS)}: not {text}"
                )
        return Request(run.config(**{"minutes": None} | parse_overrides(settings.rest)), resume, run, "latest", True)
    if teacher:
        if init:
            raise UserError("distill starts a new student, so it takes no init=. To train one further, use train init=")
        run, which = _teachers_run(teacher), settings.take("checkpoint") or "latest"
        return Request(_student_config(run, settings), out, run, which, False)
    return Request(new_config(settings), out, RunFolder.open(init) if init else None, "latest", False)


def make_plan(request: Request, ranks: int) -> Plan:
    config = request.config
    name = "gym" if isinstance(config, GymConfig) else f"{config.robot.name}_{config.task.name}"
    run = RunFolder(request.out or unused_path(name))
    if not request.resumed:
        run.refuse_if_taken()
    checkpoint = request.source.load_checkpoint(request.which) if request.source else None
    if request.resumed and checkpoint:
        if "optimiser" not in checkpoint:
            raise UserError(f"{run.path} holds only weights, so it cannot be resumed. Start from them with init=")
        if (done := checkpoint["iteration"]) > config.iterations:
            raise UserError(f"iterations={config.iterations} is fewer than the {done} that {run.path} has done")
        if (saved := 1 + len(checkpoint["other_ranks"])) != ranks:
            raise UserError(
                f"{run.path} has the envs of {saved} rank(s), and this job has {ranks}. "
                f"Resume it with torchrun --nproc-per-node={saved}, or start from its weights with init="
            )
    refuse_mistakes(config)
    if config.wandb:
        check_wandb(config.wandb)
    return Plan(config, run, request.resumed, checkpoint)


def _teachers_run(path: Path) -> RunFolder:
    """A shipped policy's name stands for the run of its teacher."""
    shipped = {run.parent.name: run for run in data_folder("policies").glob("*/teacher")}
    if not path.exists() and str(path) in shipped:
        return RunFolder.open(shipped[str(path)])
    return RunFolder.open(path)


def _student_config(teacher: RunFolder, settings: Settings) -> Config:
    """Whatever the task lists, the student's actor reads only what a robot can sense."""
    saved = teacher.config()
    if isinstance(saved, GymConfig):
        raise UserError(f"{teacher.path} is a Gymnasium run, and distill needs a robot's")
    config = compose_student(saved, [default_precision(settings.peek("device") or saved.device), *settings.rest])
    bound, terms = make_env(config.miniature()).observer.terms, config.task.observations
    terms = replace(terms, actor={name: own for name, own in terms.actor.items() if bound[name].declared.sensed})
    return fit_symmetry(replace(config, task=replace(config.task, observations=terms)), settings)

"""From the arguments of `train` or `distill` to all that a run needs from disk."""

import re
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from legged_rl.config import Config, GymConfig
from legged_rl.errors import UserError, unknown
from legged_rl.export.write import provenance_of
from legged_rl.files import data_folder, shipped_policies
from legged_rl.run.checkpoints import Checkpoint
from legged_rl.run.folder import RunFolder
from legged_rl.run.tracking import check_wandb
from legged_rl.run.trust import allow, named_code, remember, trusted_config
from legged_rl.settings import Change, compose_resumed, compose_student
from legged_rl.task.description import Task
from legged_rl.verbs.arguments import Settings
from legged_rl.verbs.defaults import fit_symmetry, new_config, probe_hardware
from legged_rl.verbs.preflight import refuse_mistakes
from legged_rl.verbs.reorder import in_robots_order

RESUME_KEYS = (
    *("iterations", "minutes", "checkpoint_every", "keep_checkpoints", "evaluate", "wandb"),
    *("sim", "device", "num_envs", "algo.precision", "task.reward_floor"),
)


@dataclass(frozen=True)
class Request:
    config: Config | GymConfig
    out: Path | None
    source: RunFolder | None = None  # the run to resume, to take weights from, or to learn from
    which: str = "latest"  # of its checkpoints
    resumed: bool = False


@dataclass(frozen=True)
class Plan:
    """The leader sends it to the other ranks, whose nodes need none of the files."""

    config: Config | GymConfig
    out: Path | None
    resumed: bool
    checkpoint: Checkpoint  # of the request's source, and empty without one
    notes: list[str]
    earlier: dict[str, Any] | None  # the provenance of the policy that the run started from, or learns from


def read_request(settings: Settings, teacher: Path | None) -> Request:
    out, resume, init = (settings.take_path(key) for key in ("out", "resume", "init"))
    trust = settings.take_flag("trust")
    if resume:
        if init or (out and out.resolve() != resume.resolve()):
            raise UserError("resume= continues a run in its own folder, so it takes neither out= nor init=")
        run = RunFolder.open(resume)
        for text in settings.rest:
            if text.partition("=")[0] not in RESUME_KEYS:
                raise UserError(
                    f"resume= uses the run's saved config, and takes only {', '.join(RESUME_KEYS)}: not {text}"
                )
        return Request(compose_resumed(trusted_config(run, trust), settings.rest), resume, run, resumed=True)
    if teacher:
        if init:
            raise UserError("distill starts a new student, so it takes no init=. To train one further, use train init=")
        run, which = _teachers_run(teacher), settings.take("checkpoint") or "latest"
        return Request(_student_config(run, settings, trust), out, run, which)
    if init:
        run, which = _starting_run(init, settings), settings.take("checkpoint") or "latest"
        return Request(new_config(settings, _same_model(run, settings)), out, run, which)
    return Request(new_config(settings), out)


def make_plan(request: Request) -> Plan:
    config, source = request.config, request.source
    if request.out and not request.resumed:
        RunFolder(request.out).refuse_if_taken()
    checkpoint: Checkpoint = {}
    notes: list[str] = []
    earlier = None
    if source and request.resumed:
        checkpoint, notes = _to_resume(source, config.iterations)
        earlier = checkpoint["provenance"].get("earlier")
    elif source:
        checkpoint = source.load_checkpoint(request.which, notes.append)
        earlier = provenance_of(source.config(), checkpoint)
        checkpoint = in_robots_order(checkpoint, source.config(), config, notes.append)
    refuse_mistakes(config)
    remember(code := named_code(config))
    notes += [f"Your code: {file}" for file in dict.fromkeys(place.file for place in code.values())]
    if config.wandb:
        check_wandb(config.wandb)
    return Plan(config, request.out, request.resumed, checkpoint, notes, earlier)


def _to_resume(run: RunFolder, iterations: int) -> tuple[Checkpoint, list[str]]:
    checkpoint, notes = run.checkpoints.last_good()
    if "optimiser" not in checkpoint:
        raise UserError(f"{run.path} holds only weights, so it cannot be resumed. Start from them with init=")
    if (done := checkpoint["iteration"]) > iterations:
        raise UserError(f"iterations={iterations} is fewer than the {done} that {run.path} has done")
    return checkpoint, notes


def _same_model(run: RunFolder, settings: Settings) -> list[Change]:
    """Weights fit only the layers and the units that they were trained in, whatever the new task's recipe says."""
    config = run.config()
    model = asdict(config.model)
    if settings.peek("model"):
        del model["actor_memory"], model["critic_memory"]
    return [
        *((f"model.{key}", value) for key, value in model.items()),
        ("algo.normalise_values", config.algo.normalise_values),
    ]


def _starting_run(path: Path, settings: Settings) -> RunFolder:
    """A shipped policy's name stands for its weights. Its robot and its task are then the defaults."""
    shipped = shipped_policies()
    if path.exists() or len(path.parts) > 1:
        return RunFolder.open(path)
    if path.name not in shipped:
        raise unknown("run folder or shipped policy", path, shipped)
    run = RunFolder.open(shipped[path.name] / "run")
    config = run.config()
    assert isinstance(config, Config)
    settings.rest[:0] = [f"task={config.task.name}", f"robot={config.robot.name}"]
    return run


def _teachers_run(path: Path) -> RunFolder:
    """A shipped policy's name stands for the run of its teacher."""
    shipped = {run.parent.name: run for run in data_folder("policies").glob("*/teacher")}
    if not path.exists() and str(path) in shipped:
        return RunFolder.open(shipped[str(path)])
    return RunFolder.open(path)


def _student_config(teacher: RunFolder, settings: Settings, trust: bool) -> Config:
    """Whatever the task lists, the student's actor reads only what a robot can sense."""
    saved = teacher.config()
    if isinstance(saved, GymConfig):
        raise UserError(f"{teacher.path} is a Gymnasium run, and distill needs a robot's")
    config = compose_student(saved, settings.rest, probe_hardware)
    # Code is the user's own only if they named it, and it lies where `train` would have found it.
    named = {word for text in settings.rest for word in re.findall(r"[\w.-]+", text.partition("=")[2])}
    folders = [Path.cwd()]
    if task := settings.peek("task"):
        named |= set(replace(config, teacher=None).own_functions())
        folders.append(Path(task).expanduser().resolve().parent)
    theirs = {
        name: place
        for name, place in named_code(config).items()
        if name not in named or (place.folder and Path(place.folder) not in folders)
    }
    allow(theirs, teacher.path, trust)
    bound, terms = Task(config).observer.terms, config.task.observations
    terms = replace(terms, actor={name: own for name, own in terms.actor.items() if bound[name].declared.sensed})
    return fit_symmetry(replace(config, task=replace(config.task, observations=terms)), settings)

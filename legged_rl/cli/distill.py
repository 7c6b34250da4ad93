"""Train a deployable student from a teacher, export it and score both.

arguments:
  RUN                       the teacher's run folder, or go1_rough
  task=vision               give the student a depth camera
  model=mlp|gru|lstm        the student's networks
  teacher.imitation=        the share of the run spent imitating
  checkpoint=latest|best|N  which of the teacher's checkpoints to read
  KEY=                      train's settings, which default to the teacher's

example:
  legged-rl distill go1_rough task=vision
"""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from legged_rl.cli.arguments import Arguments
from legged_rl.cli.plan import Request, fit_symmetry, probe_hardware, read_request
from legged_rl.cli.train import train
from legged_rl.errors import UserError
from legged_rl.run.folder import RunFolder
from legged_rl.run.trust import allow
from legged_rl.settings import compose_student
from legged_rl.settings.schema import Config
from legged_rl.task.description import Task


def run(arguments: Arguments, path: str, cfg: str | None = None) -> None:
    teacher, words = Path(path).expanduser(), [path, *arguments.rest]
    if "=" in path and not teacher.exists() and Arguments(words).peek("resume"):
        arguments = Arguments(words)  # a student's run holds its teacher, so with resume= the path may be left out
    train(["distill", *words], partial(read_request, arguments, partial(_new_run, teacher)), print_config=bool(cfg))


def _new_run(path: Path, arguments: Arguments, trust: bool) -> Request:
    if arguments.peek("init"):
        raise UserError("distill starts a new student, so it takes no init=. To train one further, use train init=")
    teacher, which = RunFolder.named(path, "teacher"), arguments.take("checkpoint") or "latest"
    return Request(_student_config(teacher, arguments, trust), teacher, which)


def _student_config(teacher: RunFolder, arguments: Arguments, trust: bool) -> Config:
    """Composes the student's config. Whatever the task lists, its actor reads only what a real robot can sense."""
    config = compose_student(teacher.config().require_robot("distill"), arguments.rest, probe_hardware)
    # Code is the user's own only if they named it, and it lies where `train` would have found it.
    named = {word for text in arguments.rest for word in re.findall(r"[\w.-]+", text.partition("=")[2])}
    folders = [Path.cwd()]
    if task := arguments.peek("task"):
        named |= set(replace(config, teacher=None).user_functions())
        folders.append(Path(task).expanduser().resolve().parent)
    theirs = {
        name: place
        for name, place in config.user_code().items()
        if name not in named or (place.folder and Path(place.folder) not in folders)
    }
    allow(theirs, teacher.path, trust)
    bound, terms = Task(config).actor_group.terms, config.task.observations
    terms = replace(
        terms, actor={name: settings for name, settings in terms.actor.items() if bound[name].declared.sensed}
    )
    return fit_symmetry(replace(config, task=replace(config.task, observations=terms)), arguments)

"""Composing the config with Hydra, from the shipped groups, the user's files and overrides."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from legged_rl.config import Config, GymConfig, RobotConfig
from legged_rl.engines import ENGINES, JUDGES, REFERENCE
from legged_rl.errors import UserError, unknown
from legged_rl.files import data_folder, dump_yaml, read_yaml
from legged_rl.settings.overrides import GROUPS, as_change, parse_overrides
from legged_rl.settings.task_file import as_overrides, read_task, take_recipe
from legged_rl.settings.validate import build

FILE_GROUPS = ("task", "robot")  # these also take the path of the user's own file
ROBOT_GROUPS = ("robot", "terrain", "sim")


def compose(overrides: Sequence[str] = ()) -> Config | GymConfig:
    """The defaults for a CPU, changed by `key=value` overrides. The last for a key wins."""
    return compose_for(overrides, REFERENCE)


def compose_for(overrides: Sequence[str], terrain_engine: str) -> Config | GymConfig:
    """`terrain_engine` is the default for what the native engine cannot do, such as ground that is not flat."""
    given, _ = _split(overrides)
    task = read_task(_option_file("task", given.get("task", "flat")), _options("task"))
    choices, changes = _split([*take_recipe(task, given.get("preset", "cpu")), *overrides])
    schema = GymConfig if "id" in task else Config
    if schema is GymConfig:
        for group in choices.keys() & ROBOT_GROUPS:
            raise UserError(f"a Gymnasium task takes no {group}=")
        choices["preset"] = f"gym/{choices.get('preset', 'cpu')}"
    files = {"task": task, "robot": read_yaml(_option_file("robot", choices.get("robot", "go1")))}
    values = _hydra("config", files, choices, [as_change(text, schema) for text in changes])
    if schema is GymConfig:
        return build(GymConfig, {key: value for key, value in values.items() if key not in ROBOT_GROUPS})
    if values.get("teacher"):
        raise UserError("a run gets its teacher from `legged-rl distill RUN`")
    config = build(Config, values)
    if _beyond_engine(config) and "sim" not in choices:
        return compose_for([*overrides, f"sim={terrain_engine}"], terrain_engine)
    return _with_module_folders(_obeyed_by_engine(config), given.get("task"))


def compose_student(teacher: Config, overrides: Sequence[str], terrain_engine: str = REFERENCE) -> Config:
    """The teacher's config, changed by `student.yaml`, by the task's `student`, and then by the overrides."""
    given, _ = _split(overrides)
    if "algo" in given or is_gym_task(given.get("task")):
        raise UserError("distill trains a robot's student with PPO, so it takes neither algo= nor task=gym")
    base = asdict(teacher)
    base["teacher"] = {"observations": base["task"]["observations"], "model": base["model"], "algo": base["algo"]}
    if "task" in given:
        base["task"] = read_task(_option_file("task", given["task"]), _options("task"))
        base["task"].pop("recipe", None)  # the ground and the physics stay the teacher's
    if "robot" in given:
        base["robot"] = read_yaml(_option_file("robot", given["robot"]))
    if "terrain" in given:
        del base["terrain"]
    choices, changes = _split([*as_overrides(base["task"].get("student", {}), "task.student"), *overrides])
    values = _hydra("student", {"teacher_run": base}, choices, [as_change(text, Config) for text in changes])
    config = build(Config, values)
    if config.algo.privileged_actor or not config.teacher:
        raise UserError("a student needs its teacher, and algo.privileged_actor=false")
    if _beyond_engine(config) and "sim" not in choices:
        return compose_student(teacher, [*overrides, f"sim={terrain_engine}"])
    return _with_module_folders(_obeyed_by_engine(config), given.get("task"), teacher.task.module_folders)


def compose_resumed(saved: Config | GymConfig, overrides: Sequence[str]) -> Config | GymConfig:
    """Another engine brings its solver's settings, and keeps the run's time step and collision shapes."""
    choices, changes = _split(overrides)
    values: dict[str, Any] = asdict(saved) | {"minutes": None}
    if "sim" in choices and isinstance(saved, GymConfig):
        raise UserError("a Gymnasium task takes no sim=")
    if "sim" in choices and choices["sim"] != values["sim"]["name"]:
        values["sim"] |= read_yaml(_option_file("sim", choices["sim"]))
    for key, value in parse_overrides(changes).items():
        group, _, name = key.rpartition(".")
        (values[group] if group else values)[name] = value
    config = build(type(saved), values)
    return _obeyed_by_engine(config) if isinstance(config, Config) else config


def is_gym_task(choice: str | None) -> bool:
    return choice is not None and "id" in read_task(_option_file("task", choice), _options("task"))


def load_config(path: Path) -> Config | GymConfig:
    """A run's saved config, which needs no other file."""
    values = read_yaml(path)
    try:
        return build(Config, values) if "robot" in values else build(GymConfig, values)
    except UserError as error:
        raise UserError(f"{path} was edited, or is from a newer legged-rl, which needs an upgrade: {error}") from None


def load_robot_config(name: str, own_file: Path) -> RobotConfig:
    """The shipped robot of that name, or else the one in `own_file`."""
    shipped = _options("robot")
    if name not in shipped and not own_file.is_file():
        raise unknown("robot", name, shipped)
    return build(RobotConfig, read_yaml(shipped.get(name, own_file)), "robot.")


def to_yaml(config: Any) -> str:
    return dump_yaml(asdict(config))


def _beyond_engine(config: Config) -> str | None:
    """What the config asks that its engine cannot do."""
    name, others = config.sim.name, " or ".join(f"sim={name}" for name in JUDGES)
    if (config.terrain.file or config.terrain.tiles) and not ENGINES[name].terrain_default:
        return f"sim={name} has only flat ground. For terrain, use {others}"
    if ENGINES[name].line_search == (config.sim.line_search_iterations is None):
        rule = "needs a number for" if ENGINES[name].line_search else "has no line search, so it takes no"
        return f"sim={name} {rule} sim.line_search_iterations"
    return None


def _obeyed_by_engine(config: Config) -> Config:
    if reason := _beyond_engine(config):
        raise UserError(reason)
    return config


def _with_module_folders(config: Config, task: str | None, known: Sequence[str] = ()) -> Config:
    """Notes which of the task's folder and the current one hold the user's modules, for use from any other."""
    beside = _option_file("task", task or "flat").resolve().parent
    given = [str(beside / Path(folder).expanduser()) for folder in (*config.task.module_folders, *known)]
    packages = [path.partition(".")[0] for path in config.own_functions()]
    found = [
        str(folder)
        for folder, package in product((beside, Path.cwd()), filter(str.isidentifier, packages))
        if (folder / package).is_dir() or (folder / f"{package}.py").is_file()
    ]
    return replace(config, task=replace(config.task, module_folders=list(dict.fromkeys(given + found))))


def _split(overrides: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """The choices of groups, whose paths Hydra's grammar cannot always take, and all other overrides."""
    choices, changes = {}, []
    for text in overrides:
        key, _, value = text.partition("=")
        if key in GROUPS:
            _option_file(key, value)
            choices[key] = value
        else:
            changes.append(text)
    return choices, changes


@contextmanager
def _stored(files: dict[str, dict[str, Any]]) -> Iterator[None]:
    """Each as its group's option `chosen`. Hydra's store is the whole process's, and is copied for each composition."""
    store = ConfigStore.instance()
    before, store.repo = store.repo, store.repo | {group: {} for group in files}
    try:
        for group, values in files.items():
            store.store("chosen", values, group=group)
        yield
    finally:
        store.repo = before


def _hydra(name: str, files: dict[str, dict[str, Any]], choices: dict[str, str], changes: list[str]) -> Any:
    with _plain_errors(), hydra.initialize_config_dir(str(data_folder("configs")), version_base=None), _stored(files):
        groups = {group: choice for group, choice in choices.items() if group not in FILE_GROUPS}
        if own_terrain := groups.get("terrain", "flat") not in _options("terrain"):
            groups["terrain"] = "flat"
        composed = hydra.compose(name, [f"{group}={choice}" for group, choice in groups.items()] + changes)
        values: Any = OmegaConf.to_container(composed, resolve=True)
    if own_terrain and isinstance(values.get("terrain"), dict):
        values["terrain"]["file"] = str(_option_file("terrain", choices["terrain"]))
    return values


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        raise UserError(str(error).strip().splitlines()[0]) from None


def _options(group: str) -> dict[str, Path]:
    folder = data_folder("tasks") if group == "task" else data_folder("configs") / group
    return {path.stem: path for path in folder.glob("*.yaml")}


def _option_file(group: str, choice: str) -> Path:
    options = _options(group)
    if choice in options:
        return options[choice]
    path = Path(choice).expanduser()
    if group == "robot" and path.suffix.lower() in (".urdf", ".xml", ".mjcf", ".xacro"):
        raise UserError(f"robot= takes a YAML file. Write one with: legged-rl check {shlex.quote(choice)}")
    if group in (*FILE_GROUPS, "terrain") and (path.suffix or len(path.parts) > 1):
        return path
    raise unknown(group, choice, options)

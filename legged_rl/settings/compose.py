"""Composing a config. Hydra joins the shipped groups, and all else is merged into those in layers."""

import operator
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import hydra
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from legged_rl.config import Config, GymConfig, RobotConfig
from legged_rl.engines import ENGINES, REFERENCE
from legged_rl.errors import UserError, unknown
from legged_rl.files import data_folder, dump_yaml, read_yaml
from legged_rl.settings.bipeds import is_biped
from legged_rl.settings.merge import Change, as_changes, changed, merged
from legged_rl.settings.modules import holding
from legged_rl.settings.overrides import GROUPS, read_change, refuse_unknown
from legged_rl.settings.task_file import read_task
from legged_rl.settings.validate import build

ROBOT_GROUPS = ("robot", "terrain", "sim")

# So that a recipe can set one figure in proportion to another, for any robot.
OmegaConf.register_new_resolver("legged_rl.divide", operator.truediv, replace=True)


class Hardware(NamedTuple):
    """The defaults that follow from a device."""

    device: str = "cpu"
    preset: str = "cpu"
    precision: str = "float32"  # for a robot's networks


Probe = Callable[[str | None], Hardware]  # from the device that was asked for, if any


def compose(overrides: Sequence[str] = ()) -> Config | GymConfig:
    """The defaults for a CPU, changed by `key=value` overrides. The last for a key wins."""
    return compose_for(overrides, lambda asked: Hardware())


def compose_for(overrides: Sequence[str], probe: Probe, inherited: Sequence[Change] = ()) -> Config | GymConfig:
    """The layers, in order: the groups, the hardware's defaults, the recipe, `inherited`, and the overrides."""
    given = list(map(read_change, overrides))
    file = _option_file("task", dict(given).get("task", "flat"))
    task = read_task(file, _options("task"))
    schema = GymConfig if "id" in task else Config
    early = dict([*_recipe(task, "all"), *given])
    hardware = probe(early.get("device"))
    preset = early.get("preset", hardware.preset)
    defaults: list[Change] = [("device", hardware.device), ("preset", preset)]
    defaults += [("algo.precision", hardware.precision)] * (schema is Config)

    def layers(task: dict[str, Any]) -> tuple[dict[str, str], list[Change]]:
        choices, changes = _split(
            [*defaults, *_recipe(task, "all"), *_recipe(task, preset), *inherited, *given], schema
        )
        task.pop("recipe", None)
        return choices, changes

    choices, changes = layers(task)
    if schema is GymConfig:
        for group in choices.keys() & ROBOT_GROUPS:
            raise UserError(f"a Gymnasium task takes no {group}=")
        groups = _groups("config", choices | {"preset": f"gym/{choices['preset']}"})
        base = {key: value for key, value in groups.items() if key not in ROBOT_GROUPS}
        return build(GymConfig, _resolved(changed(base | {"task": task}, changes, GymConfig)))

    robot = read_yaml(_option_file("robot", choices.get("robot", "go1")))
    if _is_biped(robot, changes):
        choices, changes = layers(task := read_task(file, _options("task"), biped=True))
    if any(key.partition(".")[0] == "teacher" for key, _ in changes):
        raise UserError("a run gets its teacher from `legged-rl distill RUN`")
    config = _robot_config(_groups("config", choices) | {"task": task, "robot": robot}, changes)
    return _with_module_folders(config, file.resolve().parent)


def compose_student(teacher: Config, overrides: Sequence[str], probe: Probe = lambda asked: Hardware()) -> Config:
    """The teacher's config, changed by `student.yaml`, by the task's `student`, and then by the overrides."""
    given = list(map(read_change, overrides))
    chosen, base = dict(given), _as_text(asdict(teacher))
    file = _option_file("task", chosen.get("task", "flat"))
    base["teacher"] = {"observations": base["task"]["observations"], "model": base["model"], "algo": base["algo"]}
    base["task"]["module_folders"] = []
    if "task" in chosen:
        base["task"] = read_task(file, _options("task"), is_biped(teacher.robot.feet, teacher.robot.mjcf))
        base["task"].pop("recipe", None)  # the ground and the physics stay the teacher's
    layers = [*_from_task(base["task"].get("student"), "task.student"), *given]
    hardware = probe(dict(layers).get("device", teacher.device))
    choices, changes = _split([("algo.precision", hardware.precision), *layers], Config)
    if "algo" in choices or "id" in base["task"]:
        raise UserError("distill trains a robot's student with PPO, so it takes neither algo= nor task=gym")
    if "robot" in choices:
        base["robot"] = read_yaml(_option_file("robot", choices["robot"]))
    if "terrain" in choices:
        del base["terrain"]
    config = _robot_config(merged(base, _groups("student", choices), Config), changes)
    if config.algo.privileged_actor or not config.teacher:
        raise UserError("a student needs its teacher, and algo.privileged_actor=false")
    return _with_module_folders(config, file.resolve().parent, teacher.task.module_folders)


def compose_resumed(saved: Config | GymConfig, overrides: Sequence[str]) -> Config | GymConfig:
    """Another engine brings its solver's settings, and keeps the run's time step and collision shapes."""
    choices, changes = _split([("minutes", None), *map(read_change, overrides)], type(saved))
    if "sim" in choices:
        if isinstance(saved, GymConfig):
            raise UserError("a Gymnasium task takes no sim=")
        if choices["sim"] != saved.sim.name:
            changes.insert(0, ("sim", read_yaml(_option_file("sim", choices["sim"]))))
    config = build(type(saved), _resolved(changed(_as_text(asdict(saved)), changes, type(saved))))
    return _obeyed_by_engine(config) if isinstance(config, Config) else config


def load_config(path: Path) -> Config | GymConfig:
    """A run's saved config, which needs no other file."""
    values = read_yaml(path)
    try:
        return build(Config, values) if "robot" in values else build(GymConfig, values)
    except UserError as error:
        raise UserError(f"{path} was edited, or is from a newer legged-rl, which needs an upgrade: {error}") from None


def load_robot_file(choice: str | Path) -> RobotConfig:
    """A file, or the name of a shipped robot."""
    return build(
        RobotConfig, read_yaml(choice if isinstance(choice, Path) else _option_file("robot", choice)), "robot."
    )


def to_yaml(config: Any) -> str:
    return dump_yaml(asdict(config))


def _robot_config(base: dict[str, Any], changes: list[Change]) -> Config:
    return _obeyed_by_engine(build(Config, _resolved(changed(base, changes, Config))))


def _obeyed_by_engine(config: Config) -> Config:
    name = config.sim.name
    if ENGINES[name].line_search == (config.sim.line_search_iterations is None):
        if ENGINES[name].line_search:
            raise UserError(f"sim={name} needs a number for sim.line_search_iterations")
        raise UserError(f"sim={name} has no line search. For sim.line_search_iterations, pass sim={REFERENCE}")
    return config


def _with_module_folders(config: Config, beside_task: Path, of_teacher: Sequence[str] = ()) -> Config:
    """Notes which folders hold the user's modules, for use from any other."""
    named = [beside_task / Path(folder).expanduser() for folder in config.task.module_folders]
    folders = holding(config.own_functions(), [*named, beside_task, *of_teacher, Path.cwd()])
    return replace(config, task=replace(config.task, module_folders=folders))


def _is_biped(robot: dict[str, Any], changes: list[Change]) -> bool:
    values = robot | {key.removeprefix("robot."): own for key, own in changes if key in ("robot.feet", "robot.mjcf")}
    return is_biped(values.get("feet"), values.get("mjcf"))


def _recipe(task: dict[str, Any], section: object) -> list[Change]:
    return _from_task((task.get("recipe") or {}).get(str(section)), f"task.recipe.{section}")


def _from_task(settings: Any, path: str) -> list[Change]:
    changes = as_changes(settings or {}, path)
    if "task" in dict(changes):
        raise UserError(f"{path} cannot choose another task. Use extends")
    return changes


def _split(layers: Iterable[Change], schema: type) -> tuple[dict[str, str], list[Change]]:
    """The choices of groups, and all other changes."""
    choices, changes = {}, []
    for key, value in layers:
        if key in GROUPS:
            _option_file(key, value)
            choices[key] = value
        else:
            refuse_unknown(key, schema)
            changes.append((key, value))
    return choices, changes


def _groups(name: str, choices: dict[str, str]) -> dict[str, Any]:
    """The shipped groups under `configs/NAME.yaml`. A height file takes the place of flat ground."""
    shipped = {group: choice for group, choice in choices.items() if group not in ("task", "robot")}
    if (ground := shipped.get("terrain", "flat")) in _options("terrain"):
        return _hydra(name, *(f"{group}={choice}" for group, choice in sorted(shipped.items())))
    file = _as_text(str(Path(ground).expanduser()))
    return merged(_groups(name, shipped | {"terrain": "flat"}), {"terrain": {"file": file}})


@cache
def _hydra(name: str, *choices: str) -> Any:
    with hydra.initialize_config_dir(str(data_folder("configs")), version_base=None):
        return OmegaConf.to_container(hydra.compose(name, list(choices)))


def _resolved(values: dict[str, Any]) -> Any:
    """With the value of each interpolation, such as ${algo.gamma} or ${oc.env:SEED}."""
    if "${" not in repr(values):  # OmegaConf is slow
        return values
    try:
        return OmegaConf.to_container(OmegaConf.create(values), resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(str(error).strip().splitlines()[0]) from None


def _as_text(value: Any) -> Any:
    """A saved value or a path, in which nothing is to be taken for an interpolation."""
    if isinstance(value, dict):
        return {key: _as_text(own) for key, own in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    return value.replace("${", r"\${") if isinstance(value, str) else value


def _options(group: str) -> dict[str, Path]:
    folder = data_folder("tasks") if group == "task" else data_folder("configs") / group
    return {path.stem: path for path in folder.glob("*.yaml")}


def _option_file(group: str, choice: object) -> Path:
    options = _options(group)
    if not isinstance(choice, str):
        raise UserError(f"{group} takes the name of one of its options: {', '.join(sorted(options))}")
    if choice in options:
        return options[choice]
    path = Path(choice).expanduser()
    if group == "robot" and path.suffix.lower() in (".urdf", ".xml", ".mjcf", ".xacro"):
        raise UserError(f"robot= takes a YAML file. Write one with: legged-rl check {shlex.quote(choice)}")
    if group in ("task", "robot", "terrain") and (path.suffix or len(path.parts) > 1):
        return path
    raise unknown(group, choice, options)

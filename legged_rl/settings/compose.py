"""Composing a config. Hydra joins the shipped groups, and all else is merged into those in layers."""

import operator
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import cache, reduce
from pathlib import Path
from typing import Any, NamedTuple

import hydra
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from legged_rl.errors import UserError, unknown
from legged_rl.settings.files import data_folder, dump_yaml, read_yaml
from legged_rl.settings.merge import Change, as_changes, changed, merged
from legged_rl.settings.modules import holding
from legged_rl.settings.overrides import GROUPS, read_change, refuse_unknown
from legged_rl.settings.schema import AnyConfig, Config, GymConfig, RobotConfig, is_biped
from legged_rl.settings.task_file import read_task
from legged_rl.settings.validate import build
from legged_rl.sim.engines import ENGINES, REFERENCE_ENGINE

ROBOT_GROUPS = ("robot", "terrain", "sim")
# Keys that the config.yaml of an earlier release lacks, with the values by which its run went.
ADDED_KEYS = {
    "algo.regression_decay": [1.0],
    "teacher.algo.regression_decay": [1.0],
    "terrain.shuffle": 0.0,
    "sim.lagged_feet": False,
    "sim.self_collisions": False,
    "keep_checkpoints": 5,
    "wandb": None,
}

# So that a recipe can set one figure in proportion to another, for any robot.
OmegaConf.register_new_resolver("legged_rl.divide", operator.truediv, replace=True)


class DeviceDefaults(NamedTuple):
    """The settings that follow from the device. These are a CPU's."""

    device: str = "cpu"
    preset: str = "cpu"
    precision: str = "float32"  # of a robot's networks


Probe = Callable[[str | None], DeviceDefaults]  # from the device that was asked for, if any


def compose(overrides: Sequence[str] = ()) -> AnyConfig:
    """The defaults for a CPU, changed by `key=value` overrides. The last for a key wins."""
    return compose_for(overrides, lambda asked: DeviceDefaults())


def compose_for(overrides: Sequence[str], probe: Probe, inherited: Sequence[Change] = ()) -> AnyConfig:
    """The layers, in order: the groups, the hardware's defaults, the recipe, `inherited`, and the overrides."""
    given = list(map(read_change, overrides))
    file = _option_file("task", dict(given).get("task", _hydra("config")["task"]))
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

    robot = read_yaml(_option_file("robot", choices.get("robot", _hydra("config")["robot"])))
    if _is_biped(robot, changes):
        choices, changes = layers(task := read_task(file, _options("task"), biped=True))
    if any(key.partition(".")[0] == "teacher" for key, _ in changes):
        raise UserError("a run gets its teacher from `legged-rl distill RUN`")
    choices.setdefault("sim", _hydra("config")["sim"]["name"])
    config = _robot_config(_groups("config", choices) | {"task": task, "robot": robot}, changes)
    return _with_module_folders(config, file.resolve().parent)


def compose_student(teacher: Config, overrides: Sequence[str], probe: Probe = lambda asked: DeviceDefaults()) -> Config:
    """The teacher's config, changed by `student.yaml`, by the task's `student`, and then by the overrides."""
    given = list(map(read_change, overrides))
    chosen, base = dict(given), _as_text(asdict(teacher))
    file = _option_file("task", chosen.get("task", _hydra("config")["task"]))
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


def compose_resumed(saved: AnyConfig, overrides: Sequence[str]) -> AnyConfig:
    """Applies overrides to a saved config. Another engine brings its solver's settings, but not another time step."""
    choices, changes = _split([("minutes", None), *map(read_change, overrides)], type(saved))
    if "sim" in choices and choices["sim"] != saved.require_robot("sim=").sim.name:
        changes.insert(0, ("sim", ENGINES[choices["sim"]].settings))
    return build(type(saved), _resolved(changed(_as_text(asdict(saved)), changes, type(saved))))


def load_config(path: Path) -> AnyConfig:
    """A run's saved config, which needs no other file."""
    values = read_yaml(path)
    for key, value in ADDED_KEYS.items():
        *parents, name = key.split(".")
        with suppress(LookupError, TypeError, AttributeError):  # this run has no such section
            reduce(operator.getitem, parents, values).setdefault(name, value)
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
    if bool(config.engine.line_search_iterations) != bool(config.sim.line_search_iterations):
        if config.engine.line_search_iterations:
            raise UserError(f"sim={name} needs a number for sim.line_search_iterations")
        raise UserError(f"sim={name} has no line search. For sim.line_search_iterations, pass sim={REFERENCE_ENGINE}")
    return config


def _with_module_folders(config: Config, beside_task: Path, of_teacher: Sequence[str] = ()) -> Config:
    """Records which folders hold the user's modules, so that the run works from any current folder."""
    named = [beside_task / Path(folder).expanduser() for folder in config.task.module_folders]
    folders = holding(config.user_functions(), [*named, beside_task, *of_teacher, Path.cwd()])
    return config.with_paths(folders, config.terrain.file)


def _is_biped(robot: dict[str, Any], changes: list[Change]) -> bool:
    values = robot | {
        key.removeprefix("robot."): value for key, value in changes if key in ("robot.feet", "robot.mjcf")
    }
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
            if key != "sim":
                _option_file(key, value)
            elif str(value) not in ENGINES:
                raise unknown(key, value, ENGINES)
            choices[key] = value
        else:
            refuse_unknown(key, schema)
            changes.append((key, value))
    return choices, changes


def _groups(name: str, choices: dict[str, str]) -> dict[str, Any]:
    """Composes `configs/NAME.yaml` with the chosen groups. A height file takes the place of flat ground."""
    shipped = {group: choice for group, choice in choices.items() if group not in ("task", "robot", "sim")}
    changes: dict[str, Any] = {"sim": ENGINES[choices["sim"]].settings} if "sim" in choices else {}
    if (ground := shipped.get("terrain")) and ground not in _options("terrain"):
        shipped["terrain"], changes["terrain"] = "flat", {"file": _as_text(str(Path(ground).expanduser()))}
    groups = _hydra(name, *(f"{group}={choice}" for group, choice in sorted(shipped.items())))
    return merged(groups, changes) if changes else groups


@cache
def _hydra(name: str, *choices: str) -> Any:
    with hydra.initialize_config_dir(str(data_folder("configs")), version_base=None):
        return OmegaConf.to_container(hydra.compose(name, list(choices)))


def _resolved(values: dict[str, Any]) -> Any:
    """Resolves each interpolation, such as ${algo.gamma} or ${oc.env:SEED}."""
    if "${" not in repr(values):  # OmegaConf is slow
        return values
    try:
        return OmegaConf.to_container(OmegaConf.create(values), resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(str(error).strip().splitlines()[0]) from None


def _as_text(value: Any) -> Any:
    """A saved value or a path, in which nothing is to be taken for an interpolation."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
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

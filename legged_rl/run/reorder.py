"""Taking a checkpoint to a robot that lists the same joints and feet in another order."""

from collections.abc import Callable

import torch
from torch import Tensor

from legged_rl.errors import UserError
from legged_rl.learn.agent import Agent
from legged_rl.learn.transfer import Layout, layout, reordered
from legged_rl.robot.model import load_robot
from legged_rl.run.checkpoints import Checkpoint
from legged_rl.settings.schema import AnyConfig, Config
from legged_rl.task.description import Task
from legged_rl.task.observation_group import Observation
from legged_rl.task.observations import PER_FOOT, swap_joints


def in_robots_order(
    checkpoint: Checkpoint, source: AnyConfig, config: AnyConfig, tell: Callable[[str], object]
) -> Checkpoint:
    """Permutes a checkpoint to the joint and foot order of `config`.

    `source` is the config that it was trained with, none of whose code is imported.
    """
    if not (isinstance(source, Config) and isinstance(config, Config)):
        return checkpoint
    checkpoint = checkpoint | {"layout": checkpoint["layout"] or _layout_of(source)}
    if source.robot == config.robot:
        return checkpoint
    old, new = load_robot(source.robot), load_robot(config.robot)
    joints = _places("joint", old.joint_names, new.joint_names)
    if set(old.feet) == set(new.feet):
        feet = _places("foot", old.feet, new.feet)
    else:  # files call their feet by many names
        feet = _places("foot on the joint", old.foot_joints, new.foot_joints)
    if all(torch.equal(places, torch.arange(len(places))) for places in (joints, feet)):
        return checkpoint
    groups, observation_groups = {}, dict(Task(config).observation_groups)
    if config.teacher:  # whose actor this checkpoint holds
        observation_groups |= {
            name: group for name, group in Task(config.of_teacher()).observation_groups.items() if name != "privileged"
        }
    for field, group in observation_groups.items():
        groups[field] = {name: _columns(term, joints, feet) for name, term in group.terms.items()}
    tell("The joints or the feet are in another order than the checkpoint's, and are matched by name")
    return reordered(checkpoint, groups, joints)


def _layout_of(source: Config) -> Layout:
    """Rebuilds the layout of a checkpoint in an early format, which does not say which term each weight reads."""
    if source.user_functions():
        raise UserError("the checkpoint does not say which term each weight reads, so they cannot be matched by name")
    task = Task(source)
    with torch.device("meta"):
        return layout(Agent(task, source.model, source.algo), task)


def _places(kind: str, old: tuple[str, ...], new: tuple[str, ...]) -> Tensor:
    """The index of each new name among the old ones."""
    for name in sorted(set(old) ^ set(new))[:1]:
        has, lacks = ("the checkpoint's robot", "this one") if name in old else ("this robot", "the checkpoint's")
        raise UserError(f"weights are matched by name, and {has} has a {kind} '{name}' that {lacks} lacks")
    if len(set(new)) < len(new) or len(old) > len(new):
        raise UserError("the feet have other names than the checkpoint's, and several are on one joint")
    return torch.tensor([old.index(name) for name in new])


def _columns(term: Observation, joints: Tensor, feet: Tensor) -> Tensor:
    """The old index of each of a term's values. Its mirror image says whether it has a value for each joint or foot."""
    size, mirror = term.columns.stop - term.columns.start, term.declared.mirror
    if mirror is swap_joints:
        return joints
    if mirror in PER_FOOT:
        return torch.arange(size).view(-1, len(feet))[:, feet].flatten()
    if term.label and not (size % len(joints) and size % len(feet)):
        raise UserError(
            f"the joints or the feet are in another order than the checkpoint's, and {term.label} does not say which "
            "of its values is whose. Declare it with swap_joints or swap_feet, or keep the checkpoint's order"
        )
    return torch.arange(size)

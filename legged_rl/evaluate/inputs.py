"""An export's inputs from a simulated state, and its targets in the robot's order."""

from collections.abc import Mapping

from torch import Tensor

from legged_rl.deploy import Policy
from legged_rl.env.divergence import cleaned
from legged_rl.models.controller import ACTION_COLUMN
from legged_rl.robot.model import Robot
from legged_rl.task.description import standing_state
from legged_rl.task.observations import OBSERVATIONS
from legged_rl.task.state import SENSOR_READINGS, State, TaskInfo
from legged_rl.task.terms import TermMemory
from legged_rl.task.user_commands import columns_of


def example_state(policy: Policy, robot: Robot) -> State:
    """A state of standing robots with the shapes that the policy's task has, for trying terms on."""
    setup = TaskInfo(policy.manifest["control_dt"], user_commands=columns_of(policy.manifest["commands"]))
    return standing_state(robot, setup, policy.command().tolist())


class PolicyInputs:
    """Feeds a policy from a simulated state, and computes each term that the export takes as an input.

    Joints are matched by name.
    """

    def __init__(self, policy: Policy, robot: Robot) -> None:
        self.policy, manifest, example = policy, policy.manifest, example_state(policy, robot)
        self.setup, names = example.setup, manifest["joint_names"]
        self._to_policy = [robot.joint_names.index(name) for name in names]
        self.from_policy = [names.index(name) for name in robot.joint_names]
        terms = [name for name in manifest["inputs"] if name not in (*SENSOR_READINGS, "depth", "state")]
        user_terms = manifest.get("own_inputs", {})
        self._given = {name: OBSERVATIONS.term(name, user_terms.get(name, {}), example)[0] for name in terms}
        self.reset()

    def reset(self) -> None:
        self.policy.reset()
        self._memory: TermMemory = {}

    def act(self, sensors: State, images: Mapping[str, Tensor]) -> Tensor:
        """[trial, joint]: the targets, which may not be finite."""
        readings = sensors.readings()
        readings |= {name: readings[name][:, self._to_policy] for name in ("joint_pos", "joint_vel")}
        readings |= {name: cleaned(term(sensors, self._memory)) for name, term in self._given.items()}
        readings |= {name: image for name, image in images.items() if name in self.policy.manifest["inputs"]}
        targets = self.policy(**{name: value.cpu().numpy() for name, value in readings.items()})
        return sensors.joint_pos.new_tensor(targets)[:, self.from_policy]

    def clock_and_action(self, like: Tensor) -> tuple[Tensor, Tensor]:
        """The policy's state begins with these. Only terms read them, so they stay 0 for a policy that names none."""
        joints, named = len(self.from_policy), self.policy.manifest.keys() & {"own_inputs", "own_commands", "trial"}
        if self.policy.state is None or not named:
            return like.new_zeros(len(like), 1), like.new_zeros(len(like), joints)
        phase, action = like.new_tensor(self.policy.state[:, : ACTION_COLUMN + joints]).tensor_split([ACTION_COLUMN], 1)
        return phase, action[:, self.from_policy]

"""The frozen teacher of DAgger-style distillation, which labels each state that the student visits."""

from torch import Tensor, nn

from legged_rl.learn.networks import actor_fields, run_actor
from legged_rl.models import Actor, Distribution, Gaussian
from legged_rl.rollout import Batch, Field, Rollout


class Teacher(nn.Module):
    """Labels the student's rollout. `imitation` is the share of the run in which the student imitates it."""

    INPUTS = ("teacher_observation", "teacher_state")
    LABELS = ("teacher_mean", "teacher_std")

    def __init__(self, actor: Actor, imitation: float) -> None:
        super().__init__()
        self.actor, self.imitation = actor.requires_grad_(False), imitation

    def schema(self, action: Field) -> dict[str, Field]:
        return actor_fields(self.actor, *self.INPUTS) | dict.fromkeys(self.LABELS, action)

    def label(self, rollout: Rollout, envs: slice) -> None:
        """Writes its share of the slot, for these envs."""
        for name, parameter in zip(self.LABELS, run_actor(self.actor, rollout, *self.INPUTS, envs=envs), strict=True):
            rollout.slot()[name][envs] = parameter

    def loss(self, batch: Batch, student: Distribution) -> Tensor:
        """KL(teacher || student). The student's std thereby grows to cover what it cannot know."""
        assert isinstance(student, Gaussian)
        return Gaussian(batch["teacher_mean"], batch["teacher_std"]).kl(student)

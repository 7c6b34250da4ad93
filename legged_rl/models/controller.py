"""A whole policy as one function from sensor readings and a state to an output and the next state."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

ACTION_COLUMN = 1  # of a robot's state, after the gait phase


class Controller(nn.Module):
    """The module that is exported.

    It takes `readings`, in order, and then the state if there is one. Gives `output`, and then the next state.

    `actor` is called as `legged_rl.models.Actor` is, and has its `history` and `state_size`.
    """

    output: str
    tolerance: float  # of the output, against the trainer's

    def __init__(self, actor: Any, frame_size: int, readings: dict[str, tuple[int, ...]], extra_state: int = 0) -> None:
        super().__init__()
        self.actor, self.readings = actor, readings
        earlier = (actor.history - 1) * frame_size
        self._layout = [min(earlier, 1), earlier, actor.state_size]  # started, earlier frames, recurrent state
        self.actor_state_size = sum(self._layout)
        self.state_size = extra_state + self.actor_state_size
        self.inputs = readings | ({"state": (self.state_size,)} if self.state_size else {})

    def read(self, env: Any, frame: Tensor, images: Sequence[Tensor]) -> dict[str, Tensor]:
        """The readings of an env of its task, as they are now. `frame` and `images` are as the trainer reads them."""
        raise NotImplementedError

    def convert(self, action: Tensor, readings: Mapping[str, Tensor]) -> Tensor:
        """The output for an action that was taken on these readings."""
        raise NotImplementedError

    def kept_action(self, action: Tensor) -> Tensor:
        """What the state keeps of an action, from its column `ACTION_COLUMN` on."""
        return torch.zeros(len(action), 0)

    def describe(self) -> dict[str, Any]:
        """The entries that this controller adds to the manifest."""
        raise NotImplementedError

    def act(self, frame: Tensor, images: Sequence[Tensor], state: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        """The likeliest action, and the parts of the actor's next state."""
        frames, memory, kept, size = frame, None, [], frame.shape[1]
        if state is not None:
            started, earlier, memory = state.split(self._layout, 1)
            if self.actor.history > 1:  # as in the rollout, an episode's first frame stands in for those before it
                frames = torch.where(started > 0, torch.cat([earlier, frame], 1), frame.repeat(1, self.actor.history))
                kept = [torch.ones_like(started), frames[:, size:]]
        history = frames.reshape(-1, self.actor.history, size)
        policy, _, memory = self.actor(history, images, memory if self.actor.state_size else None)
        return policy.mode, kept if memory is None else [*kept, memory]

    def files(self) -> dict[str, str]:
        """Further text files for the export folder, by name."""
        return {}

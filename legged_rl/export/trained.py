"""A run's config and its trained actor, for use from Python."""

import os
from pathlib import Path

import torch
from torch import Tensor

from legged_rl.config import Config
from legged_rl.errors import UserError
from legged_rl.export.controller import Controller
from legged_rl.export.write import load_controller
from legged_rl.files import shipped_policies
from legged_rl.run.folder import RunFolder
from legged_rl.run.trust import trusted_config
from legged_rl.task.camera import FULL_SCALE


class TrainedActor:
    """The actor's observation in, and the likeliest action out, on the observation's device.

    It keeps each env's earlier frames and recurrent state. `network` is the torch module.
    """

    def __init__(self, controller: Controller, frame_size: int) -> None:
        self._controller, self._frame_size, self.network = controller, frame_size, controller.actor
        self._state: Tensor | None = None

    def reset(self, mask: Tensor | None = None) -> None:
        """Forgets the past: of every env, or of those in a boolean mask."""
        self._state = None if mask is None or self._state is None else self._state.masked_fill(mask[:, None], 0)

    @torch.no_grad()
    def __call__(self, observation: Tensor, depth: Tensor | None = None) -> Tensor:
        """Takes one frame [env, size] and, with a camera, the image, as the adapters give them."""
        if observation.shape[1:] != (self._frame_size,):
            raise UserError(
                f"the observation must be one frame [env, {self._frame_size}], not {list(observation.shape)}"
            )
        if (depth is None) == ("depth" in self._controller.readings):
            raise UserError("this actor reads a depth image too" if depth is None else "this actor reads no image")
        if self._state is None:
            self._state = observation.new_zeros(len(observation), self._controller.actor_state_size)
            self.network.to(observation.device)
        if len(self._state) != len(observation):
            raise UserError(f"the batch changed from {len(self._state)} to {len(observation)} envs: call reset() first")
        images = [] if depth is None else [depth.movedim(1, -1) * FULL_SCALE]
        action, kept = self._controller.act(observation, images, self._state)
        self._state = torch.cat(kept, 1) if kept else self._state
        return action


def load_run(
    run: str | os.PathLike[str], checkpoint: str | int = "latest", trust: bool = False
) -> tuple[Config, TrainedActor]:
    """Of a robot's run folder, or of a shipped policy's name. `checkpoint` and `trust` are as on the command line."""
    path, shipped = Path(run).expanduser(), shipped_policies()
    folder = RunFolder.open(shipped[str(run)] / "run" if str(run) in shipped and not path.exists() else path)
    config = trusted_config(folder, trust)
    if not isinstance(config, Config):
        raise UserError(f"{path} is a Gymnasium env's run. Its policy is legged_rl.deploy.Policy('{folder.export}')")
    with torch.random.fork_rng(devices=[]):  # new networks draw weights, before they are given the run's
        controller = load_controller(config, folder.load_checkpoint(str(checkpoint)))
    return config, TrainedActor(controller, controller.actor.normaliser.mean.shape[0])

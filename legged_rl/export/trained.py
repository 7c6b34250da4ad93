"""Opening a trained policy together with its run: the actor for use from Python, and the user's code that it needs."""

import os
from pathlib import Path

import torch
from torch import Tensor

from legged_rl.deploy import Policy
from legged_rl.errors import UserError
from legged_rl.export.controller import describe_actuator
from legged_rl.export.write import load_controller
from legged_rl.models.controller import Controller
from legged_rl.run.folder import RunFolder
from legged_rl.run.trust import allow, trusted_config
from legged_rl.settings.modules import places_in_gym_id
from legged_rl.settings.schema import Config
from legged_rl.task.camera import FULL_SCALE
from legged_rl.task.user_code import import_functions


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
    """Loads the config and the actor of a robot's run folder, or of a shipped policy.

    `checkpoint` and `trust` are as on the command line.
    """
    folder = RunFolder.named(Path(run).expanduser())
    config = trusted_config(folder, trust).require_robot("load_run")
    with torch.random.fork_rng(devices=[]):  # new networks draw weights, before they are given the run's
        controller = load_controller(config, folder.load_checkpoint(str(checkpoint)))
    return config, TrainedActor(controller, controller.actor.normaliser.mean.shape[0])


def run_of(folder: Path) -> RunFolder | None:
    """The run that it is, or whose export it is."""
    full = folder.resolve()
    return RunFolder.find(folder) or (RunFolder.find(full.parent) if full.name == "export" else None)


def import_for(policy: Policy, run: RunFolder | None, trust: bool) -> None:
    """Readies the code that scoring or driving the policy needs. Only a run can supply the user's terms."""
    manifest = policy.manifest
    if not policy.has_robot:
        allow(places_in_gym_id(str(manifest["gym"]["id"])), policy.folder, trust)
    elif run:
        config = run.config().require_robot("this export")
        manifest |= describe_actuator(config)  # which the first exports did not record
        if manifest.keys() & {"own_inputs", "own_commands", "trial", "actuator"}:
            allow(config.user_code(), run.path, trust)
            import_functions(config)

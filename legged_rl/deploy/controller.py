"""The whole controller as one function of sensor readings, and the two file formats that hold it."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from legged_rl.env import LocomotionEnv
from legged_rl.env.state import Sensors

READINGS = ("joint_pos", "joint_vel", "base_ang_vel", "projected_gravity", "command")
OUTPUTS = ("joint_target", "next_state")
OPSET = 13  # low, for the old runtimes on robots


class Controller(nn.Module):
    """Runs the env's own observer and control. The state is: started, gait phase, last action, earlier frames.

    `actor` is called as `legged_rl.models.Actor` is, and has its `history`.
    """

    def __init__(self, env: LocomotionEnv, actor: Any) -> None:
        super().__init__()
        self.actor = actor
        self._robot, self._observer, self._control = env.robot, env.observer, env.control
        self._layout = [1, 1, env.action_size, (actor.history - 1) * env.observer.size]
        self.input_sizes = {name: getattr(env.sensors, name).shape[1] for name in READINGS} | {
            "state": sum(self._layout)
        }

    def forward(
        self,
        joint_pos: Tensor,
        joint_vel: Tensor,
        base_ang_vel: Tensor,
        projected_gravity: Tensor,
        command: Tensor,
        state: Tensor,
    ) -> tuple[Tensor, Tensor]:
        started, phase, action, earlier = state.split(self._layout, 1)
        sensors = Sensors(self._robot, joint_pos, joint_vel, base_ang_vel, projected_gravity, command, action, phase)
        frame = self._observer(sensors)
        # As in the rollout, an episode's first frame stands in for those before it.
        frames = torch.where(started > 0, torch.cat([earlier, frame], 1), frame.repeat(1, self.actor.history))
        policy, _ = self.actor(frames.reshape(-1, self.actor.history, self._observer.size))
        action = self._control.limit(policy.mean)
        memory = [torch.ones_like(started), self._control.tick(phase), action, frames[:, self._observer.size :]]
        return self._control.target(action), torch.cat(memory, 1)

    @torch.no_grad()
    def save(self, folder: Path) -> None:
        example = tuple(torch.zeros(2, size) for size in self.input_sizes.values())
        with warnings.catch_warnings():
            # Both exporters are deprecated, but the newer ONNX one embeds local paths and needs more packages.
            warnings.simplefilter("ignore")
            torch.onnx.export(
                self,
                example,
                str(folder / "policy.onnx"),
                input_names=list(self.input_sizes),
                output_names=list(OUTPUTS),
                dynamic_axes={name: {0: "batch"} for name in (*self.input_sizes, *OUTPUTS)},
                opset_version=OPSET,
                dynamo=False,
            )
            script = io.BytesIO()
            torch.jit.save(torch.jit.trace(self, example), script)
        # TorchScript's debug records hold the paths of this machine's source files, and loading does not need them.
        with zipfile.ZipFile(script) as source, zipfile.ZipFile(folder / "policy.pt", "w") as target:
            for name in source.namelist():
                if not name.endswith(".debug_pkl"):
                    target.writestr(name, source.read(name))

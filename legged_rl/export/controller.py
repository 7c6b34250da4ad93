"""A whole policy as one function of readings and a state, and the two file formats that hold it."""

import hashlib
import io
import warnings
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

OPSET = 13  # low, for the old runtimes on robots
ACTION_COLUMN = 1  # of a robot's state, after the gait phase


class Controller(nn.Module):
    """Takes `readings`, in order, and then the state if there is one. Gives `output`, and then the next state.

    `actor` is called as `legged_rl.models.Actor` is, and has its `history` and `state_size`.
    """

    output: str
    tolerance: float  # of the output, against the trainer's

    def __init__(self, actor: Any, frame_size: int, readings: dict[str, tuple[int, ...]], own_state: int = 0) -> None:
        super().__init__()
        self.actor, self.readings = actor, readings
        earlier = (actor.history - 1) * frame_size
        self._layout = [min(earlier, 1), earlier, actor.state_size]  # started, earlier frames, recurrent state
        self.actor_state_size = sum(self._layout)
        self.state_size = own_state + self.actor_state_size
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
        """Its own entries of the manifest."""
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

    @torch.no_grad()
    def save(self, folder: Path) -> None:
        example = tuple(torch.zeros(2, *shape) for shape in self.inputs.values())
        outputs = [self.output, "next_state"] if self.state_size else [self.output]
        with warnings.catch_warnings():
            # Both exporters are deprecated, but the newer ONNX one embeds local paths and needs more packages.
            warnings.simplefilter("ignore")
            torch.onnx.export(
                self,
                example,
                str(folder / "policy.onnx"),
                input_names=list(self.inputs),
                output_names=outputs,
                dynamic_axes={name: {0: "batch"} for name in (*self.inputs, *outputs)},
                opset_version=OPSET,
                dynamo=False,
            )
            _fix_ports(folder / "policy.onnx", self.inputs, self(*example))
            script = io.BytesIO()
            torch.jit.save(torch.jit.trace(self, example), script)
        # TorchScript's debug records hold the paths of this machine's source files, and loading does not need them.
        with zipfile.ZipFile(script) as source, zipfile.ZipFile(folder / "policy.pt", "w") as target:
            for name in source.namelist():
                if not name.endswith(".debug_pkl"):
                    target.writestr(name, source.read(name))


def stamp(path: Path) -> str:
    """Writes a hash of an ONNX file into it, and returns that for the manifest, which so names its own weights."""
    content = path.read_bytes()
    model, identity = onnx.load_model_from_string(content), hashlib.sha256(content).hexdigest()[:16]
    onnx.helper.set_model_props(model, {"weights_id": identity})
    path.write_bytes(model.SerializeToString())
    return identity


def _fix_ports(path: Path, inputs: dict[str, tuple[int, ...]], examples: Tensor | tuple[Tensor, ...]) -> None:
    """The exporter drops an input that no term reads, so a caller that gives all the manifest's would be refused. And
    it leaves the sizes of outputs open where it cannot infer them, though a caller allocates its buffers by them.
    """
    model = onnx.load_model_from_string(path.read_bytes())
    del model.graph.input[:]
    for name, shape in inputs.items():
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["batch", *shape]))
    for port, example in zip(model.graph.output, [examples] if isinstance(examples, Tensor) else examples, strict=True):
        for axis, size in zip(port.type.tensor_type.shape.dim[1:], example.shape[1:], strict=True):
            axis.dim_value = size
    path.write_bytes(model.SerializeToString())

"""Saving a controller as ONNX and as TorchScript."""

import hashlib
import io
import warnings
import zipfile
from pathlib import Path

import onnx
import torch
from torch import Tensor

from legged_rl.models.controller import Controller

OPSET = 13  # low, for the old runtimes on robots


@torch.no_grad()
def save_graphs(controller: Controller, folder: Path) -> None:
    """Writes `policy.onnx` and `policy.pt`."""
    example = tuple(torch.zeros(2, *shape) for shape in controller.inputs.values())
    outputs = [controller.output, "next_state"] if controller.state_size else [controller.output]
    with warnings.catch_warnings():
        # Both exporters are deprecated, but the newer ONNX one embeds local paths and needs more packages.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            controller,
            example,
            str(folder / "policy.onnx"),
            input_names=list(controller.inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in (*controller.inputs, *outputs)},
            opset_version=OPSET,
            dynamo=False,
        )
        _fix_ports(folder / "policy.onnx", controller.inputs, controller(*example))
        script = io.BytesIO()
        torch.jit.save(torch.jit.trace(controller, example), script)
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

"""Runs an export folder, with numpy and onnxruntime alone."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from legged_rl.errors import UserError, check_format_version, unknown

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else onnxruntime reports to Microsoft, from its import on

FORMAT_VERSION = 1
REQUIRED_KEYS = {"state_size": int, "inputs": dict}
ROBOT_KEYS: "dict[str, Any]" = {"robot": str, "control_dt": (int, float)}
ROBOT_KEYS.update(joint_names=list, kp=list, kd=list, commands=list)
# For each key with a list over the driven joints, the one that maps the held joints' names to the same figure.
HELD_KEYS = {"default_joint_pos": "held_joint_pos", "kp": "held_kp", "kd": "held_kd"}


class Policy:
    """Sensor readings in, joint targets out: call it once every `manifest["control_dt"]` seconds.

    For a Gymnasium env, the observation goes in and the action comes out.
    """

    def __init__(self, folder: "str | os.PathLike[str]") -> None:
        import onnxruntime  # only now, so that the watchdog's process does without it

        self.folder = Path(folder)
        self.manifest = _read_manifest(self.folder / "policy.json")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # the network is too small to share out
        path = self.folder / "policy.onnx"
        try:
            self._session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
        except Exception as error:  # onnxruntime's errors share no base class
            raise UserError(f"cannot load {path}: {str(error).splitlines()[0]}") from None
        misfit = _misfit(self._session, self.manifest)
        if misfit:
            raise UserError(f"{path} does not fit the policy.json beside it: {misfit}. Export the run again")
        self._shapes = {name: tuple(shape) for name, shape in self.manifest["inputs"].items() if name != "state"}
        self._fed = [port.name for port in self._session.get_inputs()]  # ONNX drops a reading that no term uses
        self.state: "np.ndarray | None" = None

    @property
    def verdict(self) -> "dict[str, Any] | None":
        """The suite's, if it has scored these very weights."""
        verdict, weights = self.manifest.get("verdict"), self.manifest.get("weights_id")
        return verdict if isinstance(verdict, dict) and verdict.get("weights_id", weights) == weights else None

    @property
    def has_robot(self) -> bool:
        """False for the policy of a Gymnasium env."""
        return _has_robot(self.manifest)

    def require_robot(self, user: str) -> None:
        if not self.has_robot:
            raise UserError(f"{user} needs a robot, and this policy is for a Gymnasium env")

    def why_not_deployable(self) -> "str | None":
        names = self.manifest.get("privileged")
        if not names:
            return None
        return (
            f"this policy is not deployable: it reads {', '.join(names)}, which a real robot cannot sense. "
            "`legged-rl distill RUN` trains a student that does without"
        )

    def command(self, gait: "str | None" = None, **values: float) -> np.ndarray:
        """The `command` input, from commands by name and a gait by name. The others take their defaults."""
        command = {entry["name"]: entry["default"] for entry in self.manifest.get("commands", ())}
        gaits = self.manifest.get("gaits", {})
        if gait is not None and gait not in gaits:
            raise unknown("gait", gait, gaits) if gaits else UserError("this policy takes no gait; task=gaits does")
        for name in values.keys() - command.keys():
            raise unknown("command", name, command)
        return np.array([*{**command, **gaits.get(gait, {}), **values}.values()], np.float32)

    def reset(self, mask: "ArrayLike | None" = None) -> None:
        """Forgets the past: of every robot, or of those in a boolean mask."""
        if mask is None or self.state is None:
            self.state = None
        else:
            if np.shape(mask) != (len(self.state),):
                raise UserError(f"the mask must have shape {(len(self.state),)}, not {np.shape(mask)}")
            self.state[np.asarray(mask, dtype=bool)] = 0

    def __call__(self, **readings: "ArrayLike") -> np.ndarray:
        """Runs one step. It takes the manifest's `inputs` but `state`, for one robot or with a leading batch axis."""
        if not readings.keys() >= set(self.manifest.get("privileged", ())):
            raise UserError(self.why_not_deployable())
        if readings.keys() != self._shapes.keys():
            raise UserError(f"this policy takes {', '.join(self._shapes)}; it was given {', '.join(readings)}")
        arrays = {name: np.asarray(readings[name], dtype=np.float32) for name in self._shapes}
        first = next(iter(arrays))
        batch = arrays[first].shape[:1] if arrays[first].ndim > len(self._shapes[first]) else ()
        for name, array in arrays.items():
            if array.shape != batch + self._shapes[name]:
                raise UserError(f"{name} must have shape {batch + self._shapes[name]}, not {array.shape}")
            if not np.isfinite(array).all():  # it would stay in the state for good
                raise UserError(f"{name} is not finite")
        count = batch[0] if batch else 1
        if self.state is None or not self.state.size:
            self.state = np.zeros((count, self.manifest["state_size"]), np.float32)
        if len(self.state) != count:
            raise UserError(f"the batch changed from {len(self.state)} to {count} robots: call reset() first")
        feed = {"state": self.state, **{name: array if batch else array[None] for name, array in arrays.items()}}
        output, *state = self._session.run(None, {name: feed[name] for name in self._fed})
        if state:
            self.state = state[0]
        return output if batch else output[0]


def _has_robot(manifest: "dict[str, Any]") -> bool:
    return "gym" not in manifest


def _misfit(session: Any, manifest: "dict[str, Any]") -> "str | None":
    stamped = session.get_modelmeta().custom_metadata_map.get("weights_id")
    if stamped and manifest.get("weights_id", stamped) != stamped:
        return "they are of different exports"
    state = [manifest["state_size"]]
    inputs = {**manifest["inputs"], "state": state}
    for port in session.get_inputs():
        if port.shape[1:] != inputs.get(port.name) or port.type != "tensor(float)":
            return (
                f"it takes {port.name} as {port.type} {port.shape[1:]}, where the manifest has {inputs.get(port.name)}"
            )
    outputs = session.get_outputs()
    wanted = [("joint_names", len(manifest["joint_names"]) if _has_robot(manifest) else None)]
    wanted += [("state_size", state[0])] * (state != [0])
    if len(outputs) != len(wanted):
        return f"its outputs are {', '.join(port.name for port in outputs)}"
    for index, (key, size) in enumerate(wanted):
        shape = outputs[index].shape[1:]
        if size and any(isinstance(length, int) and length != size for length in shape):
            return f"its {outputs[index].name} has the shape {shape}, and {key} asks for {size}"
    return None


def _read_manifest(path: Path) -> "dict[str, Any]":
    try:
        manifest = json.loads(path.read_bytes())
        version = manifest["format_version"]
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"{path.parent} is not an export folder: it has no {path.name}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not a policy's manifest: {error}") from None
    check_format_version(path, version, FORMAT_VERSION)
    required = {**REQUIRED_KEYS, **ROBOT_KEYS} if _has_robot(manifest) else REQUIRED_KEYS
    missing = [key for key in required if key not in manifest]
    if missing:
        raise UserError(f"{path} lacks {', '.join(missing)}")
    for key, kind in required.items():
        if not isinstance(manifest[key], kind):
            raise UserError(f"{path} is not a policy's manifest: its {key} is {manifest[key]!r:.60}")
    if not all(isinstance(shape, list) for shape in manifest["inputs"].values()):
        raise UserError(f"{path} is not a policy's manifest: each of its inputs needs a shape")
    return manifest

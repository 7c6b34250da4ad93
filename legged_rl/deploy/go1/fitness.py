"""Whether an export may drive a Go1. It is settled before anything is sent."""

import json

import numpy as np

from legged_rl.deploy.go1.messages import FEET, JOINTS, TARGET_RANGE
from legged_rl.deploy.runtime import Policy
from legged_rl.errors import UserError

SUPPLIED = ("joint_pos", "joint_vel", "base_ang_vel", "projected_gravity", "command", "foot_contact", "state")
# The bridge bounds nothing but the targets.
BOUNDS = {"kp": (1, 60), "kd": (0, 2), "default_joint_pos": tuple(TARGET_RANGE)}
CONTROL_DT = (0.002, 0.05)  # s
TOLERANCE = 1e-3  # rad, against the recorded sequence


def refuse_unfit(policy: Policy) -> None:
    manifest = policy.manifest
    if manifest.get("robot") != "go1":
        raise UserError(f"this policy is for {manifest.get('robot') or 'a Gymnasium env'}, and deploy drives a go1")
    reason = policy.why_not_deployable()
    if reason:
        raise UserError(reason)
    lacking = [name for name in manifest["inputs"] if name not in SUPPLIED]
    if lacking:
        raise UserError(f"this policy reads {', '.join(lacking)}, which the Go1's bridge cannot supply")
    try:
        _check_manifest(policy)
        _replay(policy)
    except UserError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise UserError(f"the export in {policy.folder} is damaged: {type(error).__name__}: {error}") from None


def _check_manifest(policy: Policy) -> None:
    manifest = policy.manifest
    if sorted(manifest["joint_names"]) != sorted(JOINTS) or sorted(manifest.get("foot_names", FEET)) != sorted(FEET):
        raise UserError("the policy's joint_names or foot_names are not a Go1's")
    order = [manifest["joint_names"].index(name) for name in JOINTS]
    for key, (low, high) in BOUNDS.items():
        values = np.array(manifest[key], float).reshape(len(JOINTS))[order]
        outside = values != np.clip(values, low, high)
        if outside.any():
            raise UserError(f"the policy's {key} of {values[outside][0]:g} at {JOINTS[outside.argmax()]} is not safe")
    if not CONTROL_DT[0] <= manifest["control_dt"] <= CONTROL_DT[1]:
        raise UserError("deploy needs a control_dt from {} to {} s".format(*CONTROL_DT))
    velocities = manifest["commands"][:3]
    if [entry["name"] for entry in velocities if entry["low"] <= entry["high"]] != ["vx", "vy", "yaw_rate"]:
        raise UserError("the sticks command vx, vy and yaw_rate, and this policy takes other commands")


def _replay(policy: Policy) -> None:
    """Shows that this machine's onnxruntime computes what the trainer's did, and takes the slow first call."""
    for step in json.loads((policy.folder / "sequence.json").read_bytes()):
        expected = step.pop("joint_target")
        if not np.abs(policy(**step) - expected).max() <= TOLERANCE:
            raise UserError(f"here, the policy.onnx in {policy.folder} does not give the targets in its sequence.json")

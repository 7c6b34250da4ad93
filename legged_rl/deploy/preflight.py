"""Checking that an export may drive a robot, before anything is sent."""

import json

import numpy as np

from legged_rl.deploy.controller import for_each_joint
from legged_rl.deploy.hardware import Hardware, unsupplied
from legged_rl.deploy.links import HARDWARE, KNOWN_ROBOTS
from legged_rl.deploy.runtime import Policy
from legged_rl.errors import UserError, printable

MIN_KP = 1.0
CONTROL_DT = (0.002, 0.05)  # s
TOLERANCE = 1e-3  # rad, against the recorded sequence
YES, WITHIN_LIMITS, NO = ANSWERS = ("yes", "within limits", "no")  # of a verdict, from best to worst
NEVER_SCORED = "This policy was never scored, so nothing shows that it can walk. Run `legged-rl eval` on it first"


def hardware_for(policy: Policy) -> Hardware:
    """The robot that the policy can drive. Refuses one that fits none."""
    manifest = policy.manifest
    policy.require_robot("deploy")
    name = str(manifest.get("hardware", manifest["robot"]))
    if name not in HARDWARE:
        raise UserError(f"this policy is for {manifest['robot']}, whose joints are not those of {KNOWN_ROBOTS}")
    reason = policy.why_not_deployable()
    if reason:
        raise UserError(reason)
    lacking = unsupplied(manifest["inputs"], HARDWARE[name])
    if lacking:
        raise UserError(f"this policy reads {', '.join(lacking)}, which no link to this robot supplies")
    try:
        _check_manifest(policy, HARDWARE[name])
        _replay(policy)
        verdict_lines(policy)
        speed_limits(policy)
    except UserError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"the export in {policy.folder} is damaged: {type(error).__name__}: {error}") from None
    return HARDWARE[name]


def verdict_lines(policy: Policy) -> "list[str]":
    verdict = policy.verdict
    if not verdict:
        return [NEVER_SCORED]
    heading = f"Verdict: {verdict['outcome']}." + (f" {verdict['advice']}" if "advice" in verdict else "")
    return [printable(line) for line in (heading, *(f"- {warning}" for warning in verdict["warnings"]))]


def speed_limits(policy: Policy) -> "dict[str, float]":
    """The verdict's limits that are keys of `deploy`, such as `max_speed=3`."""
    pairs = (limit.split("=") for limit in (policy.verdict or {}).get("limits", ()) if limit.startswith("max_"))
    return {key: float(value) for key, value in pairs}


def refuse_by_verdict(policy: Policy, rehearsal: bool) -> None:
    """Refuses a policy that the suite did not clear.

    One that falls is refused even in a rehearsal, so that no rehearsal can seem to clear it.
    """
    verdict = policy.verdict or {}
    if verdict.get("outcome") == "falls" or (verdict.get("answer") == NO and not rehearsal):
        reasons = " ".join([verdict.get("summary", "It falls."), *verdict["warnings"]])
        raise UserError(printable(f"by its verdict, this policy may not run on a robot. {reasons}"))


def _check_manifest(policy: Policy, hardware: Hardware) -> None:
    manifest, joints = policy.manifest, hardware.joints
    names, feet = (
        [*manifest["joint_names"], *manifest.get("held_joint_pos", ())],
        manifest.get("foot_names", hardware.feet),
    )
    if sorted(names) != sorted(joints):
        odd = min(set(names) - set(joints) or set(joints) - set(names) or names)
        raise UserError(f"the policy's joint_names are not a {hardware.title}'s: they differ in {odd}")
    if "foot_contact" in manifest["inputs"] and sorted(feet) != sorted(hardware.feet):
        raise UserError(f"the policy reads foot_contact, and its foot_names are not a {hardware.title}'s")
    max_kp, max_kd = hardware.max_gains
    bounds = {"kp": (MIN_KP, max_kp), "kd": (0, max_kd), "default_joint_pos": tuple(hardware.target_range)}
    for key, (low, high) in bounds.items():
        values = for_each_joint(manifest, key, hardware)
        outside = values != np.clip(values, low, high)
        if outside.any():
            raise UserError(f"the policy's {key} of {values[outside][0]:g} at {joints[outside.argmax()]} is not safe")
    if not CONTROL_DT[0] <= manifest["control_dt"] <= CONTROL_DT[1]:
        raise UserError("deploy needs a control_dt from {} to {} s".format(*CONTROL_DT))
    velocities = manifest["commands"][:3]
    if [entry["name"] for entry in velocities if entry["low"] <= entry["high"]] != ["vx", "vy", "yaw_rate"]:
        raise UserError("the sticks command vx, vy and yaw_rate, and this policy takes other commands")


def _replay(policy: Policy) -> None:
    """Shows that this machine's onnxruntime computes what the trainer's did, and takes the slow first call."""
    policy.reset()
    for step in json.loads((policy.folder / "sequence.json").read_bytes()):
        expected = step.pop("joint_target")
        if not np.abs(policy(**step) - expected).max() <= TOLERANCE:
            raise UserError(f"here, the policy.onnx in {policy.folder} does not give the targets in its sequence.json")

"""What an MJCF says of each joint's motor."""

from dataclasses import dataclass

import mujoco
import numpy as np

from legged_rl.robot.importer.findings import Findings, listing

INTEGRATOR = int(mujoco.mjtDyn.mjDYN_INTEGRATOR)  # whose control is a speed


@dataclass(frozen=True)
class Actuators:
    """The file's motors, as arrays over joints in the joints' own units.

    What the file does not give is 0, or infinite if it is a limit.
    """

    torque_limit: np.ndarray
    kp: np.ndarray
    kd: np.ndarray
    armature: np.ndarray
    target_range: np.ndarray  # [2, joint]


def read_actuators(model: mujoco.MjModel, joints: list[int], findings: Findings) -> Actuators:
    """A URDF has only its efforts, which MuJoCo keeps as the joints' own limits."""
    count, dofs = len(joints), model.jnt_dofadr[joints]
    kp, kd, armature = np.zeros(count), np.zeros(count), model.dof_armature[dofs].copy()
    torque = np.where(model.jnt_actfrclimited[joints], np.abs(model.jnt_actfrcrange[joints]).max(1), np.inf)
    targets, unlike = np.array([[-np.inf], [np.inf]]).repeat(count, 1), []
    for index, joint in enumerate(joints):
        for motor in np.flatnonzero(model.actuator_trnid[:, 0] == joint).tolist():
            gear, gain = model.actuator_gear[model.actuator_outadr[motor], 0], model.actuator_gainprm[motor, 0]
            control, bias = model.actuator_ctrladr[motor], mujoco.mjtBias(model.actuator_biastype[motor])
            controls = model.actuator_ctrlrange[control] if model.actuator_ctrllimited[control] else None
            bounds = [gear * model.actuator_forcerange[motor]] if model.actuator_forcelimited[motor] else []
            armature[index] += gear**2 * model.actuator_armature[motor]
            if model.actuator_dyntype[motor] or model.actuator_gaintype[motor] or model.actuator_delay[motor]:
                unlike.append(model.joint(joint).name)
            if bias == mujoco.mjtBias.mjBIAS_AFFINE:  # force = gain ctrl + offset - stiffness x - damping dx/dt
                offset, stiffness, damping = model.actuator_biasprm[motor, :3] * [1, -1, -1]
                kp[index] += gear**2 * stiffness
                kd[index] += gear**2 * (damping + model.actuator_damping[motor])
                if controls is not None and gear * stiffness and model.actuator_dyntype[motor] != INTEGRATOR:
                    targets[:, index] = np.sort((gain * controls + offset) / (gear * stiffness))
            elif bias == mujoco.mjtBias.mjBIAS_NONE and controls is not None:
                bounds.append(gear * gain * controls)
            torque[index] = min(
                filter(None, [torque[index], *(np.abs(bound).max() for bound in bounds)]), default=np.inf
            )
    if unlike:
        findings.problems.append(
            f"The file's actuators have a filter, a delay or a law that is not simulated, so each joint gets a plain "
            f"PD motor. task.actuator can model them: {listing(unlike)}."
        )
    if model.nu and (passive := [joint for joint in joints if joint not in model.actuator_trnid[:, 0]]):
        names = listing(model.joint(joint).name for joint in passive)
        findings.problems.append(f"These have no actuator of their own in the file, and each gets a motor: {names}.")
    kd = np.where((kp > 0) & (kd <= 0), model.dof_damping[dofs], kd)  # many files damp a servo at its joint
    return Actuators(np.where(torque > 0, torque, np.inf), kp, kd, armature, targets)

"""Standing the robot up."""

import mujoco
import numpy as np

from legged_rl.config import SimConfig
from legged_rl.engines import REFERENCE
from legged_rl.importer.anatomy import Anatomy
from legged_rl.importer.findings import Findings, listing
from legged_rl.robot.model import Robot
from legged_rl.robot.scale import GRAVITY
from legged_rl.sim.mujoco import DIVERGENCE_WARNINGS, build_model, silence_warnings
from legged_rl.sim.protocol import MAX_SPEED, Dynamics
from legged_rl.terrain import Terrain

SECONDS = 3
PHYSICS = SimConfig(REFERENCE, 0.01, "all", 50, 50, [0, 0, -GRAVITY])  # the longest step that a preset takes
MAX_TILT, MIN_HEIGHT, MAX_JOINT_SPEED = np.radians(15), 0.7, 1.0  # rad; of the standing height; rad/s
STEADIED, STEADYING = [0, 1, 3, 4, 5], 1e5  # all the base's freedoms but its height, and their added inertia per kg
OVERLAP = 0.02  # of a leg's length


def stand(robot: Robot, findings: Findings) -> tuple[np.ndarray, str, np.ndarray]:
    """With the motors aiming at the default pose. No fixed targets balance a biped, so its base is kept upright.

    Returns the last pose, a sentence if it stands, and the share of its torque limit that each joint then takes.
    """
    model, whole = build_model(PHYSICS, robot, Terrain()), robot.whole
    nominal = Dynamics.nominal(robot, 1)
    model.geom_friction[:, 0], model.dof_frictionloss[6:] = nominal.friction.item(), nominal.joint_friction[0]
    model.actuator_gainprm[:, 0], model.actuator_biasprm[:, 1:3] = nominal.kp[0], -np.vstack([nominal.kp, nominal.kd]).T
    model.dof_armature[STEADIED] = STEADYING * robot.mass * robot.biped
    data = mujoco.MjData(model)
    data.qpos[:] = start = np.array([0, 0, robot.height, 1, 0, 0, 0, *whole.default_joint_pos])
    data.ctrl[:] = whole.default_joint_pos.clamp(*whole.target_range)
    silence_warnings()
    mujoco.mj_step(model, data, round(SECONDS / PHYSICS.dt))
    diverged = data.warning.number[DIVERGENCE_WARNINGS].any() or not np.abs(data.qvel).max() < MAX_SPEED
    pose = start if diverged else data.qpos.copy()
    load = np.abs(data.actuator_force * (not diverged)) / whole.torque_limit.numpy()
    tilt, height = np.arccos(np.clip(1 - 2 * np.square(pose[4:6]).sum(), -1, 1)), pose[2]
    state = f"after {SECONDS} s the base has sunk to {height:.3f} m"
    state += " while it is kept upright" if robot.biped else f" and tilts {np.degrees(tilt):.0f} degrees"
    if diverged:
        trouble = "The simulation blows up. Look at the masses and inertias, or raise armature."
    elif tilt > MAX_TILT or height < MIN_HEIGHT * robot.height:
        trouble = f"It does not stand: {state}. Look at default_joint_pos, torque_limit and kp."
    elif touching := _touching(model, data, robot):
        trouble = f"It rests on more than its feet: {listing(touching)}. Look at default_joint_pos, or raise kp."
    elif np.abs(data.qvel[6:]).max() > MAX_JOINT_SPEED:
        trouble = "It shakes as it stands. Raise armature, or lower kp."
    else:
        return pose, f"It stands: {state}, with at most {load.max():.0%} of a motor's torque.", load
    findings.problems.append(trouble)
    return pose, "", load


def _touching(model: mujoco.MjModel, data: mujoco.MjData, robot: Robot) -> list[str]:
    mujoco.mj_fwdPosition(model, data)
    names = [model.body(body).name for body in model.geom_bodyid[data.contact.geom].ravel() if body]
    return [name for name in names if name not in robot.feet]


def overlaps(anatomy: Anatomy, joint_pos: dict[str, float]) -> list[str]:
    """Between the file's own shapes. Links of one leg with at most two joints between them meet by design."""
    model, data = anatomy.model, mujoco.MjData(anatomy.model)
    data.qpos[:] = anatomy.data.qpos
    for name, value in joint_pos.items():
        data.joint(name).qpos = value
    mujoco.mj_kinematics(model, data)
    depth, found = OVERLAP * max(leg.length for leg in anatomy.legs), []
    geoms = anatomy.shapes(anatomy.bodies)
    chains = {geom: set(anatomy.chain(model.geom_bodyid[geom])) for geom in geoms}
    centres, radii = data.geom_xpos[geoms], model.geom_rbound[geoms]
    near = np.triu(np.linalg.norm(centres[:, None] - centres, axis=2) < radii[:, None] + radii, 1)
    for one, other in np.array(geoms, dtype=int)[np.argwhere(near)].tolist():
        inner, outer = sorted((chains[one], chains[other]), key=len)
        adjacent = inner <= outer and len(outer - inner) <= 2
        if not adjacent and mujoco.mj_geomDistance(model, data, one, other, 0.0, None) < -depth:
            found.append(" with ".join(model.body(body).name for body in model.geom_bodyid[[one, other]]))
    advice = "Training collides only legs with other legs, so it would learn motions that the real one cannot make"
    return [f"Links overlap in the standing pose: {listing(found)}. {advice}."] if found else []

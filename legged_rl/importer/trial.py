"""Standing the robot up."""

import mujoco
import numpy as np

from legged_rl.config import SimConfig
from legged_rl.engines import REFERENCE
from legged_rl.importer.anatomy import Anatomy
from legged_rl.importer.findings import Findings, listing
from legged_rl.robot.model import Robot
from legged_rl.robot.scale import GRAVITY
from legged_rl.sim import make_simulator
from legged_rl.sim.mujoco import build_model
from legged_rl.task.rotations import to_matrix
from legged_rl.terrain import Terrain

SECONDS = 3
PHYSICS = SimConfig(REFERENCE, 0.01, "all", 50, 50, [0, 0, -GRAVITY])  # the longest step that a preset takes
MAX_TILT, MIN_HEIGHT, MAX_JOINT_SPEED = np.radians(15), 0.7, 1.0  # rad; of the standing height; rad/s
OVERLAP = 0.02  # of a leg's length


def stand(robot: Robot, findings: Findings) -> tuple[np.ndarray, str, np.ndarray]:
    """With the motors aiming at the default pose.

    Returns the last pose, a sentence if it stands, and the share of its torque limit that each joint then takes.
    """
    sim = make_simulator(PHYSICS, robot, Terrain(), 1, "cpu")
    start, limit = sim.read(), robot.torque_limit[None]
    target = robot.default_joint_pos.clamp(*robot.target_range)
    diverged = sim.step(target.expand(round(SECONDS / sim.dt), 1, -1), -limit, limit).item()
    end = start if diverged else sim.read()
    pose, load = end.pose()[0].numpy(), (end.joint_torque / limit)[0].abs().numpy()
    tilt, height = np.arccos(to_matrix(end.base_quat)[0, 2, 2].clamp(-1, 1).item()), pose[2]
    state = f"after {SECONDS} s the base has sunk to {height:.3f} m and tilts {np.degrees(tilt):.0f} degrees"
    if diverged:
        trouble = "The simulation blows up. Look at the masses and inertias, or raise armature."
    elif tilt > MAX_TILT or height < MIN_HEIGHT * robot.height:
        trouble = f"It does not stand: {state}. Look at default_joint_pos, torque_limit and kp."
    elif touching := _touching(robot, pose):
        trouble = f"It rests on more than its feet: {listing(touching)}. Look at default_joint_pos, or raise kp."
    elif end.joint_vel.abs().max() > MAX_JOINT_SPEED:
        trouble = "It shakes as it stands. Raise armature, or lower kp."
    else:
        return pose, f"It stands: {state}, with at most {load.max():.0%} of a motor's torque.", load
    findings.problems.append(trouble)
    return pose, "", load


def _touching(robot: Robot, pose: np.ndarray) -> list[str]:
    model = build_model(PHYSICS, robot, Terrain())
    data = mujoco.MjData(model)
    data.qpos[:] = pose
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
    advice = "Training never collides a robot with itself, so it would learn motions that the real one cannot make"
    return [f"Links overlap in the standing pose: {listing(found)}. {advice}."] if found else []

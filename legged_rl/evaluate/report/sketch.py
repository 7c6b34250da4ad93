"""A stick figure on a grid, which needs no OpenGL."""

import mujoco
import numpy as np
import torch
from PIL import Image, ImageDraw

from legged_rl.evaluate.report.view import HEIGHT, WIDTH, project, size_of
from legged_rl.robot.model import Robot
from legged_rl.terrain import HeightMap, Terrain

FINE = 2  # it is drawn at this many times its size, for smooth lines
GRID = np.arange(-3, 3.01, 0.125)  # sizes from the robot. Every fourth is a line


def sketch(robot: Robot, terrain: Terrain, aims: np.ndarray, poses: np.ndarray, zoom: int) -> list[Image.Image]:
    model, ground, height = mujoco.MjModel.from_xml_string(robot.mjcf), HeightMap(terrain), size_of(robot)
    data, pictures = mujoco.MjData(model), []
    bones = [(model.body_parentid[body], body) for body in range(2, model.nbody)]
    feet = [model.body(name).id for name in robot.feet]
    for aim, pose in zip(aims, poses, strict=True):
        picture = Image.new("RGB", (FINE * WIDTH, FINE * HEIGHT), "#eef2f7")
        draw = ImageDraw.Draw(picture)
        x, y = np.meshgrid(*(height * (np.round(2 * along / height) / 2 + GRID) for along in aim[:2]))
        z = ground(torch.tensor(x, dtype=torch.float32), torch.tensor(y, dtype=torch.float32)).numpy()
        grid = FINE * project(np.stack([x, y, z], -1), aim, height)
        for line in (*grid[::4], *grid.swapaxes(0, 1)[::4]):
            draw.line(line.ravel().tolist(), "#b4c0d0", FINE)

        data.qpos[:] = pose
        mujoco.mj_kinematics(model, data)
        joints = FINE * project(data.xpos, aim, height)
        for parent, body in sorted(bones, key=lambda bone: -data.xpos[bone[1], 1]):  # the far side first
            colour = "#1b2430" if data.xpos[body, 1] < pose[1] else "#7d8999"
            draw.line([*joints[parent], *joints[body]], colour, 5 * FINE)
            draw.circle(tuple(joints[body]), 5 * FINE, "#d9480f" if body in feet else colour)
        pictures.append(picture.reduce(FINE // zoom))
    return pictures

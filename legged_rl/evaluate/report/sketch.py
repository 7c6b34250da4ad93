"""A stick figure on a grid, which needs no OpenGL."""

from collections.abc import Iterator

import mujoco
import numpy as np
import torch
from PIL import Image, ImageDraw

from legged_rl.evaluate.report.view import Pixels, project, size_of
from legged_rl.robot.model import Robot
from legged_rl.terrain import HeightMap, Terrain

FINE = 2  # it is drawn at this many times its size, for smooth lines
GRID = np.arange(-3, 3.01, 0.125)  # sizes from the robot. Every fourth is a line


def sketch(robot: Robot, terrain: Terrain, aims: np.ndarray, poses: np.ndarray, size: Pixels) -> Iterator[Image.Image]:
    model, ground, height = mujoco.MjModel.from_xml_string(robot.mjcf), HeightMap(terrain), size_of(robot)
    data, thick = mujoco.MjData(model), FINE * max(size[1] // 50, 1)
    bones = [(model.body_parentid[body], body) for body in range(2, model.nbody)]
    feet = [model.body(name).id for name in robot.feet]
    for aim, pose in zip(aims, poses, strict=True):
        picture = Image.new("RGB", (FINE * size[0], FINE * size[1]), "#eef2f7")
        draw = ImageDraw.Draw(picture)
        x, y = np.meshgrid(*(height * (np.round(2 * along / height) / 2 + GRID) for along in aim[:2]))
        z = ground(torch.tensor(x, dtype=torch.float32), torch.tensor(y, dtype=torch.float32)).numpy()
        grid = FINE * project(np.stack([x, y, z], -1), aim, height, size)
        for line in (*grid[::4], *grid.swapaxes(0, 1)[::4]):
            draw.line(line.ravel().tolist(), "#b4c0d0", FINE)

        data.qpos[:] = pose
        mujoco.mj_kinematics(model, data)
        joints = FINE * project(data.xpos, aim, height, size)
        for parent, body in sorted(bones, key=lambda bone: -data.xpos[bone[1], 1]):  # the far side first
            colour = "#1b2430" if data.xpos[body, 1] < pose[1] else "#7d8999"
            draw.line([*joints[parent], *joints[body]], colour, thick)
            draw.circle(tuple(joints[body]), thick, "#d9480f" if body in feet else colour)
        yield picture.reduce(FINE)

"""A robot's poses as pictures: rendered by MuJoCo, or else sketched."""

import os
import subprocess
import sys
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mujoco
import numpy as np
from PIL import Image

from legged_rl.config import RobotConfig
from legged_rl.evaluate.report.sketch import sketch
from legged_rl.evaluate.report.view import AZIMUTH, DISTANCE, ELEVATION, FIELD_OF_VIEW, Pixels, aims, size_of
from legged_rl.robot.looks import dressed
from legged_rl.robot.model import Robot
from legged_rl.sim.collisions import box_shape, height_field_shape
from legged_rl.terrain import Terrain

SKY, TILES = (0.9, 0.93, 0.97), ((0.72, 0.79, 0.87), (0.66, 0.74, 0.83))
STEPS = (0.87, 0.74, 0.55, 1), (0.8, 0.66, 0.47, 1)
PORTRAIT = (768, 512)


def draw(
    config: RobotConfig, robot: Robot, terrain: Terrain, poses: np.ndarray, size: Pixels
) -> tuple[Iterator[Image.Image], bool]:
    """A picture of each pose, made as it is asked for, and whether they have to be sketched."""
    centres = aims(poses, robot.height)
    rendered = _render(_stage(config, robot, terrain, size), centres, poses, size)
    if first := next(rendered, None):
        return chain([first], rendered), False
    return sketch(robot, terrain, centres, poses, size), True


def portrait(config: RobotConfig, robot: Robot, pose: np.ndarray) -> Image.Image:
    """From the right, and from the front."""
    poses = np.array([pose, pose], dtype=float)
    poses[:, :2] = 0
    mujoco.mju_mulQuat(poses[1, 3:7], np.array([1, 0, 0, -1]) / 2**0.5, poses[0, 3:7])
    return Image.fromarray(np.hstack([np.asarray(view) for view in draw(config, robot, Terrain(), poses, PORTRAIT)[0]]))


def _stage(config: RobotConfig, robot: Robot, terrain: Terrain, size: Pixels) -> mujoco.MjModel:
    spec, height = dressed(config), size_of(robot)
    view = spec.visual.global_
    view.offwidth, view.offheight, view.fovy = *size, FIELD_OF_VIEW
    view.azimuth, view.elevation, spec.stat.extent = AZIMUTH, ELEVATION, DISTANCE * height
    spec.visual.quality.shadowsize, spec.visual.quality.offsamples = 1024 if size[1] <= PORTRAIT[1] else 4096, 4
    spec.visual.quality.numslices, spec.visual.quality.numstacks, spec.visual.quality.numquads = 16, 8, 24
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.4] * 3, [0.3] * 3
    spec.visual.map.shadowclip = 0.6
    kinds, patterns = mujoco.mjtTexture, mujoco.mjtBuiltin
    texels = {"width": 64, "height": 64}
    spec.add_texture(type=kinds.mjTEXTURE_SKYBOX, builtin=patterns.mjBUILTIN_FLAT, rgb1=SKY, rgb2=SKY, **texels)
    spec.add_texture(
        name="floor",
        type=kinds.mjTEXTURE_2D,
        builtin=patterns.mjBUILTIN_CHECKER,
        rgb1=TILES[0],
        rgb2=TILES[1],
        **texels,
    )
    floor = spec.add_material(name="floor", texuniform=True, texrepeat=[1, 1], specular=0)
    floor.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "floor"
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[60, 60, 60], material="floor")
    for index, box in enumerate(terrain.boxes):
        spec.worldbody.add_geom(rgba=STEPS[index % 2], **box_shape(box))
    if terrain.height_field:
        spec.worldbody.add_geom(rgba=STEPS[0], **height_field_shape(spec, terrain.height_field))
    sun = spec.worldbody.add_body(mocap=True)  # it follows the robot, so that a small shadow map is enough
    direction = np.array([0.1, 0.15, -1.0])
    sun.add_light(
        pos=-5 * height * direction,
        dir=direction,
        type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
        diffuse=[0.45] * 3,
        specular=[0] * 3,
    )
    return spec.compile()


def _render(model: mujoco.MjModel, centres: np.ndarray, poses: np.ndarray, size: Pixels) -> Iterator[Image.Image]:
    """Nothing if no back end works. Unless the user names one, Linux tries those that need no display."""
    chosen = os.environ.get("MUJOCO_GL", "")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        mujoco.mj_saveModel(model, str(folder / "model.mjb"))
        np.save(folder / "poses.npy", np.hstack([centres, poses]))
        command = [sys.executable, "-P", str(Path(__file__).with_name("renderer.py")), scratch]
        for back_end in [chosen] if chosen or sys.platform != "linux" else ["egl", "osmesa"]:
            environment = {key: value for key, value in os.environ.items() if key != "PYOPENGL_PLATFORM"}
            pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            with subprocess.Popen(command, env=environment | {"MUJOCO_GL": back_end}, **pipes) as renderer:
                assert renderer.stdout
                length, count = 3 * size[0] * size[1], 0
                while len(frame := renderer.stdout.read(length)) == length:
                    count += 1
                    yield Image.frombytes("RGB", size, frame)
            if count == len(poses):
                return
            if count:
                raise OSError(f"MuJoCo's renderer stopped after {count} of {len(poses)} pictures")

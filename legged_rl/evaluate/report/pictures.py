"""Rendering a robot's poses with MuJoCo, from a camera that follows the robot."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryDirectory

import mujoco
import numpy as np
from PIL import Image

from legged_rl.errors import UserError
from legged_rl.robot.model import Robot
from legged_rl.robot.visual import visual_spec
from legged_rl.settings.schema import RobotConfig
from legged_rl.sim.collisions import box_shape, height_field_shape
from legged_rl.terrain import Terrain

SKY, TILES = (0.9, 0.93, 0.97), ((0.72, 0.79, 0.87), (0.66, 0.74, 0.83))
STEPS = (0.87, 0.74, 0.55, 1), (0.8, 0.66, 0.47, 1)
PORTRAIT = (768, 512)
AZIMUTH, ELEVATION, FIELD_OF_VIEW = 76.0, -22.0, 36.0  # degrees, as MuJoCo counts them
DISTANCE = 5.2  # sizes
SMOOTHING = 13  # frames


Pixels = tuple[int, int]  # a picture's width and height


class NoOpenGL(UserError):
    def __init__(self) -> None:
        super().__init__(
            "MuJoCo found no OpenGL, so it draws no picture or video. On Debian or Ubuntu: "
            "apt-get install libegl1 libegl-mesa0 libgl1. No display is needed"
        )


def draw(config: RobotConfig, robot: Robot, terrain: Terrain, poses: np.ndarray, size: Pixels) -> Iterator[Image.Image]:
    """Yields a picture of each pose. On Linux the default back end is EGL, which needs no display."""
    back_end = {"MUJOCO_GL": "egl"} if sys.platform == "linux" else {}
    length, count = 3 * size[0] * size[1], 0
    with TemporaryDirectory() as scratch:
        mujoco.mj_saveModel(_stage(config, robot, terrain, size), str(Path(scratch, "model.mjb")))
        np.save(Path(scratch, "poses.npy"), np.hstack([aims(poses, robot.height), poses]))
        command = [sys.executable, "-P", str(Path(__file__).with_name("renderer.py")), scratch]
        with Popen(command, env=back_end | dict(os.environ), stdout=PIPE, stderr=DEVNULL) as renderer:
            assert renderer.stdout
            while len(frame := renderer.stdout.read(length)) == length:
                count += 1
                yield Image.frombytes("RGB", size, frame)
    if count < len(poses):
        raise OSError(f"MuJoCo's renderer stopped after {count} of {len(poses)} pictures") if count else NoOpenGL()


def portrait(config: RobotConfig, robot: Robot, pose: np.ndarray) -> Image.Image:
    """Renders the robot from the right and from the front."""
    poses = np.array([pose, pose], dtype=float)
    poses[:, :2] = 0
    mujoco.mju_mulQuat(poses[1, 3:7], np.array([1, 0, 0, -1]) / 2**0.5, poses[0, 3:7])
    return Image.fromarray(np.hstack([np.asarray(view) for view in draw(config, robot, Terrain(), poses, PORTRAIT)]))


def _stage(config: RobotConfig, robot: Robot, terrain: Terrain, size: Pixels) -> mujoco.MjModel:
    spec, height = visual_spec(config), size_of(robot)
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


def size_of(robot: Robot) -> float:
    """The length by which the camera frames a robot.

    It is the standing height, but more for a robot that is low and wide, and less for a biped.
    """
    return max(robot.height * (0.75 if robot.biped else 1), 0.7 * max(robot.stance_size))


def aims(poses: np.ndarray, height: float) -> np.ndarray:
    """[frame, 3]: a little below the base, without the sway of its steps."""
    padded = np.pad(poses[:, :3], ((SMOOTHING // 2,) * 2, (0, 0)), "reflect", reflect_type="odd")
    return np.lib.stride_tricks.sliding_window_view(padded, SMOOTHING, 0).mean(-1) - [0, 0, 0.2 * height]

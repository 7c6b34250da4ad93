"""Tours side by side as an animated WebP: rendered by MuJoCo, or else sketched."""

import contextlib
import io
import math
import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import mujoco
import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from legged_rl.config import RobotConfig
from legged_rl.evaluate.report.sketch import sketch
from legged_rl.evaluate.report.tour import SECONDS, Tour
from legged_rl.evaluate.report.view import AZIMUTH, DISTANCE, ELEVATION, FIELD_OF_VIEW, HEIGHT, WIDTH, aims
from legged_rl.robot.looks import dressed
from legged_rl.sim.collisions import box_shape

FRAME_RATE = 25
SKY, TILES = (0.9, 0.93, 0.97), ((0.72, 0.79, 0.87), (0.66, 0.74, 0.83))
STEPS = (0.87, 0.74, 0.55, 1), (0.8, 0.66, 0.47, 1)
RENDER_TIMEOUT = 600  # s
NO_OPENGL = (
    "MuJoCo found no OpenGL, so the video is sketched from the joint positions. For a rendered one, on Debian or "
    "Ubuntu: apt-get install libegl1 libegl-mesa0 libgl1. No display is needed."
)


class Clip(NamedTuple):
    name: str
    robot: RobotConfig
    tour: Tour


def film(clips: list[Clip]) -> tuple[bytes, str | None]:
    """The file, and what to install if it had to be sketched."""
    columns, advice = math.ceil(math.sqrt(len(clips))), None
    size = (columns * WIDTH, math.ceil(len(clips) / columns) * HEIGHT)
    frames = [Image.new("RGB", size, "white") for _ in range(SECONDS * FRAME_RATE)]
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), 14)
    for place, (name, robot, tour) in enumerate(clips):
        poses = tour.pose[np.linspace(0, len(tour.pose), len(frames), endpoint=False).astype(int)]
        centres = aims(poses, tour.robot.height)
        if (pictures := None if advice else _render(_stage(robot, tour), centres, poses)) is None:
            pictures, advice = sketch(tour, centres, poses), NO_OPENGL
        for index, (frame, picture) in enumerate(zip(frames, pictures, strict=True)):
            ImageDraw.Draw(picture).text((10, 8), f"{name}\n{tour.caption(index / FRAME_RATE)}", "#1b2430", font)
            frame.paste(picture, (place % columns * WIDTH, place // columns * HEIGHT))
    file = io.BytesIO()
    frames[0].save(
        file, "WEBP", save_all=True, append_images=frames[1:], duration=1000 // FRAME_RATE, quality=50, method=4
    )
    return file.getvalue(), advice


def _stage(robot: RobotConfig, tour: Tour) -> mujoco.MjModel:
    spec, height = dressed(robot), tour.robot.height
    view = spec.visual.global_
    view.offwidth, view.offheight, view.fovy = WIDTH, HEIGHT, FIELD_OF_VIEW
    view.azimuth, view.elevation, spec.stat.extent = AZIMUTH, ELEVATION, DISTANCE * height
    spec.visual.quality.shadowsize, spec.visual.quality.offsamples = 1024, 4
    spec.visual.quality.numslices, spec.visual.quality.numstacks, spec.visual.quality.numquads = 16, 8, 24
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.4] * 3, [0.3] * 3
    spec.visual.map.shadowclip = 0.6
    kinds, patterns = mujoco.mjtTexture, mujoco.mjtBuiltin
    size = {"width": 64, "height": 64}
    spec.add_texture(type=kinds.mjTEXTURE_SKYBOX, builtin=patterns.mjBUILTIN_FLAT, rgb1=SKY, rgb2=SKY, **size)
    spec.add_texture(
        name="floor", type=kinds.mjTEXTURE_2D, builtin=patterns.mjBUILTIN_CHECKER, rgb1=TILES[0], rgb2=TILES[1], **size
    )
    floor = spec.add_material(name="floor", texuniform=True, texrepeat=[1, 1], specular=0)
    floor.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "floor"
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[60, 60, 60], material="floor")
    for index, box in enumerate(tour.terrain.boxes):
        spec.worldbody.add_geom(rgba=STEPS[index % 2], **box_shape(box))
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


def _render(model: mujoco.MjModel, centres: np.ndarray, poses: np.ndarray) -> list[Image.Image] | None:
    """None if no back end works. Unless the user names one, Linux tries those that need no display."""
    chosen = os.environ.get("MUJOCO_GL", "")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        mujoco.mj_saveModel(model, str(folder / "model.mjb"))
        np.save(folder / "poses.npy", np.hstack([centres, poses]))
        command = [sys.executable, "-P", str(Path(__file__).with_name("renderer.py")), scratch]
        for back_end in [chosen] if chosen or sys.platform != "linux" else ["egl", "osmesa"]:
            environment = {key: value for key, value in os.environ.items() if key != "PYOPENGL_PLATFORM"}
            with contextlib.suppress(subprocess.SubprocessError):
                subprocess.run(
                    command,
                    env=environment | {"MUJOCO_GL": back_end},
                    capture_output=True,
                    timeout=RENDER_TIMEOUT,
                    check=True,
                )
                return [Image.fromarray(frame) for frame in np.load(folder / "frames.npy")]
    return None

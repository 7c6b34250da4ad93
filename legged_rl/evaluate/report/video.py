"""Tours side by side as an animated WebP."""

import io
import math
from typing import NamedTuple

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from legged_rl.config import RobotConfig
from legged_rl.evaluate.report.pictures import draw
from legged_rl.evaluate.report.tour import SECONDS, Tour
from legged_rl.evaluate.report.view import HEIGHT, WIDTH

FRAME_RATE = 25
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
        pictures, sketched = draw(robot, tour.robot, tour.terrain, poses, render=not advice)
        advice = NO_OPENGL if sketched else None
        for index, (frame, picture) in enumerate(zip(frames, pictures, strict=True)):
            ImageDraw.Draw(picture).text((10, 8), f"{name}\n{tour.caption(index / FRAME_RATE)}", "#1b2430", font)
            frame.paste(picture, (place % columns * WIDTH, place // columns * HEIGHT))
    file = io.BytesIO()
    frames[0].save(
        file, "WEBP", save_all=True, append_images=frames[1:], duration=1000 // FRAME_RATE, quality=50, method=4
    )
    return file.getvalue(), advice

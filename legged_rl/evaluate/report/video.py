"""Tours side by side as an animated WebP for the report, or as an MP4 file."""

import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from legged_rl.config import RobotConfig
from legged_rl.errors import import_extra
from legged_rl.evaluate.report.pictures import draw
from legged_rl.evaluate.report.tour import Tour
from legged_rl.evaluate.report.view import Pixels
from legged_rl.files import replacing

FRAME_RATE = 25
ALONE, TILE = (672, 420), (384, 256)  # pixels in the report: of one clip, and of each of several
NO_OPENGL = (
    "MuJoCo found no OpenGL, so the video is sketched from the joint positions. For a rendered one, on Debian or "
    "Ubuntu: apt-get install libegl1 libegl-mesa0 libgl1. No display is needed."
)


class Clip(NamedTuple):
    name: str
    robot: RobotConfig
    tour: Tour


def film(clips: list[Clip]) -> tuple[bytes, str | None]:
    """The WebP file, and what to install if it had to be sketched."""
    columns, rows = _grid(clips)
    frames, advice = _frames(clips, ALONE if len(clips) == 1 else (columns * TILE[0], rows * TILE[1]))
    (first, *rest), file = frames, io.BytesIO()
    first.save(file, "WEBP", save_all=True, append_images=rest, duration=1000 // FRAME_RATE, quality=50, method=2)
    return file.getvalue(), advice


def write_mp4(clips: list[Clip], size: Pixels, path: Path) -> str | None:
    """In H.264, as every player takes it. Returns what to install if it had to be sketched."""
    av, (frames, advice) = import_extra("av", "video="), _frames(clips, size)
    with replacing(path) as partial, partial.open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("h264", FRAME_RATE, {"crf": "18"})
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())
    return advice


def _grid(clips: list[Clip]) -> tuple[int, int]:
    columns = math.ceil(math.sqrt(len(clips)))
    return columns, math.ceil(len(clips) / columns)


def _frames(clips: list[Clip], size: Pixels) -> tuple[Iterator[Image.Image], str | None]:
    """In real time, and one by one, since a large video would not fit in memory. A shorter clip ends on a still."""
    (columns, rows), seconds = _grid(clips), max(clip.tour.seconds for clip in clips)
    width, height = tile = size[0] // columns, size[1] // rows
    times, drawn = np.arange(max(round(seconds * FRAME_RATE), 1)) / FRAME_RATE, []
    for _, robot, tour in clips:
        poses = tour.pose[(times / tour.dt).round().astype(int).clip(max=len(tour.pose) - 1)]
        drawn.append(draw(robot, tour.robot, tour.terrain, poses, tile))
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), max(height // 24, 14))

    def frames() -> Iterator[Image.Image]:
        for time, *pictures in zip(times, *(own for own, _ in drawn), strict=True):
            frame = Image.new("RGB", size, "white")
            for place, (clip, picture) in enumerate(zip(clips, pictures, strict=True)):
                ImageDraw.Draw(picture).text((10, 8), f"{clip.name}\n{clip.tour.caption(time)}", "#1b2430", font)
                frame.paste(picture, (place % columns * width, place // columns * height))
            yield frame

    return frames(), NO_OPENGL if any(sketched for _, sketched in drawn) else None

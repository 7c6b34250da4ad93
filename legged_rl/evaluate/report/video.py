"""Tours side by side as an animated WebP for the report, or as an MP4 file."""

import io
import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from legged_rl.errors import import_extra
from legged_rl.evaluate.report.demos import Demo
from legged_rl.evaluate.report.pictures import Pixels, draw
from legged_rl.run.atomic import replacing
from legged_rl.settings.schema import RobotConfig

FRAME_RATE = 25
ALONE, TILE = (672, 420), (384, 256)  # pixels in the report: of one clip, and of each of several


class Clip(NamedTuple):
    name: str
    robot: RobotConfig
    demo: Demo


def film(clips: list[Clip]) -> bytes:
    """Returns the contents of an animated WebP file."""
    columns, rows = _grid(clips)
    frames = _frames(clips, ALONE if len(clips) == 1 else (columns * TILE[0], rows * TILE[1]))
    (first, *rest), file = frames, io.BytesIO()
    first.save(file, "WEBP", save_all=True, append_images=rest, duration=1000 // FRAME_RATE, quality=50, method=2)
    return file.getvalue()


def write_mp4(clips: list[Clip], size: Pixels, path: Path) -> None:
    """Encodes H.264, which every player takes."""
    av, frames = import_extra("av", "video="), _frames(clips, size)
    with replacing(path) as partial, partial.open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("h264", FRAME_RATE, {"crf": "18"})
        stream.width, stream.height, stream.pix_fmt = *size, "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode())


def _grid(clips: list[Clip]) -> tuple[int, int]:
    columns = math.ceil(math.sqrt(len(clips)))
    return columns, math.ceil(len(clips) / columns)


def _frames(clips: list[Clip], size: Pixels) -> Iterator[Image.Image]:
    """Yields the frames at real-time speed, one by one, since a large video would not fit in memory.

    A shorter clip ends on a still.
    """
    (columns, rows), seconds = _grid(clips), max(clip.demo.seconds for clip in clips)
    width, height = tile = size[0] // columns, size[1] // rows
    times, drawn = np.arange(max(round(seconds * FRAME_RATE), 1)) / FRAME_RATE, []
    for _, robot, demo in clips:
        poses = demo.pose[(times / demo.dt).round().astype(int).clip(max=len(demo.pose) - 1)]
        drawn.append(draw(robot, demo.robot, demo.terrain, poses, tile))
    font = ImageFont.truetype(font_manager.findfont("DejaVu Sans"), max(height // 24, 14))

    for time, *pictures in zip(times, *drawn, strict=True):
        frame = Image.new("RGB", size, "white")
        for place, (clip, picture) in enumerate(zip(clips, pictures, strict=True)):
            ImageDraw.Draw(picture).text((10, 8), f"{clip.name}\n{clip.demo.caption(time)}", "#1b2430", font)
            frame.paste(picture, (place % columns * width, place // columns * height))
        yield frame

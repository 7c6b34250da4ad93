"""Users' own height grids, as they really come."""

import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

from legged_rl.cli import main
from legged_rl.run.folder import RunFolder
from legged_rl.settings import compose
from legged_rl.terrain import HeightMap, make_course
from legged_rl.terrain.height_file import read_heights
from tests.support import TINY, close

PICTURE = np.array([[0, 51, 255], [102, 0, 0]], np.uint8)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA", "16 bits"])
def test_a_picture_is_a_map_from_black_to_white(tmp_path, mode):
    picture = Image.fromarray(PICTURE * np.uint16(257)) if mode == "16 bits" else Image.fromarray(PICTURE).convert(mode)
    picture.save(tmp_path / "map.PNG")
    np.testing.assert_allclose(read_heights(tmp_path / "map.PNG", 0.5), [[0.2, 0], [0, 0.1], [0, 0.5]])


@pytest.mark.parametrize("dtype", ["<f2", ">f4", "f8", "i2"])
@pytest.mark.parametrize("order", "CF")
def test_an_array_is_in_metres_along_x_then_y_and_centred(tmp_path, dtype, order):
    path = tmp_path / "l'été (1), a=b ${x}.npy"
    np.save(path, np.array([[0, 1], [2, 3], [-4, 5]], dtype, order=order))
    course = make_course(compose(["task=rough", f"terrain={path}", "terrain.cell=4"]).terrain)
    close(HeightMap(course.terrain)(torch.tensor([-4.0, 0, 2]), torch.tensor([0.0, 1, -2])), [0.5, 2.75, -1])
    assert course.finish == pytest.approx((3.2, 1.2))


@pytest.mark.slow
def test_a_run_keeps_its_ground_when_the_file_and_the_folder_move(tmp_path):
    heights = np.random.default_rng(0).uniform(0, 0.05, (80, 90))
    np.save(tmp_path / "my hills.npy", heights)
    settings = ["task=rough", f"terrain={tmp_path / 'my hills.npy'}", "iterations=1", f"out={tmp_path / 'run'}"]
    assert main(["train", *TINY, *settings]) == 0
    (tmp_path / "my hills.npy").unlink()
    run = (tmp_path / "run").rename(tmp_path / "moved")
    assert main(["train", f"resume={run}", "iterations=2"]) == 0
    assert np.array_equal(make_course(RunFolder(run).config().terrain).terrain.height_field.heights, heights)


def claimed_png(side):
    """Only a header, which claims a huge picture."""
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0), b"IDAT"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def with_one(value):
    heights = np.zeros((80, 80))
    heights[3, 7] = value
    return heights


FAULTS = {
    "missing.npy": (None, "no such file"),
    "heights.csv": (b"1,2", "must be a .png or a .npy file"),
    "empty.npy": (b"", "cannot be read as .npy"),
    "text.png": (b"1 2 3", "cannot be read as .png"),
    "cut.png": (claimed_png(100), "cannot be read as .png"),
    "large.png": (claimed_png(10_000), "the limit is 4096 a side"),
    "bomb.png": (claimed_png(100_000), "limit of 4096 points a side"),
    "long.npy": (np.zeros((4097, 2)), "has 4097 by 2 points, and the limit is 4096"),
    "nan.npy": (with_one(np.nan), "not finite: nan at [3, 7]"),
    "inf.npy": (with_one(-np.inf), "not finite: -inf at [3, 7]"),
    "no_data.npy": (with_one(-9999), "beyond the limit of 1000 m: -9999"),
    "row.npy": (np.zeros(80), "its shape is [80]"),
    "complex.npy": (np.zeros((80, 80), complex), "real numbers"),
    "pickle.npy": (np.full((80, 80), None), "cannot be read as .npy"),
    "small.npy": (np.zeros((21, 81)), "covers 1 by 4 m"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_faulty_file_exits_2_with_the_cause(name, tmp_path, capsys):
    content, cause = FAULTS[name]
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    elif content is not None:
        np.save(tmp_path / name, content)
    assert main(["train", "device=cpu", f"terrain={tmp_path / name}", f"out={tmp_path / 'run'}"]) == 2
    message = capsys.readouterr().err
    assert cause in message and name in message and message.count("\n") == 1
    assert not (tmp_path / "run").exists()

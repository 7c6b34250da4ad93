"""`eval video=`."""

import av
import numpy as np
import pytest

from legged_rl.cli import main
from legged_rl.cli.eval import read_size
from legged_rl.deploy import Policy
from legged_rl.evaluate.report.demos import named_demos
from legged_rl.settings.files import shipped_policies
from legged_rl.settings.schema import EvalConfig


def frames_of(path):
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        return np.array([frame.to_ndarray(format="rgb24") for frame in container.decode()], int)


@pytest.mark.parametrize("text", ["640x360", "640X360", " 640 x 360", "640,360"])
def test_a_size_may_be_typed_in_several_ways(text):
    assert read_size(text) == (640, 360)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["video=nominal", "size=641x360"], "even sides"),
        (["video=nominal", "size=99999x360"], "from 128 to 3840"),
        (["size=640x360"], "needs video=SCENARIO"),
        (["video=stairs"], "Choices: nominal, delay_20ms"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(settings, cause, tmp_path, capsys):
    assert main(["eval", "go1_flat", *settings, f"out={tmp_path / 'out'}"]) == 2
    assert cause in capsys.readouterr().err and not (tmp_path / "out").exists()


@pytest.mark.slow
def test_a_push_scenario_pushes_as_hard_as_its_name_says():
    demo = named_demos(Policy(shipped_policies()["go1_flat"]), EvalConfig())["pushes_2"]()
    assert (demo.velocity[750, 1] - demo.velocity[749, 1]) == pytest.approx(2, abs=0.15)
    assert demo.caption(2) == "pushed to the left at 2 m/s"


@pytest.mark.slow
def test_an_earlier_video_is_kept_and_without_opengl_none_is_written(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("legged_rl.evaluate.report.demos.SECONDS", 1)
    (tmp_path / "friction_0.3.mp4").write_text("mine")
    assert main(["eval", "go1_recover", "video=Friction_0.3", "size=200x128", f"out={tmp_path}"]) == 0
    monkeypatch.setenv("MUJOCO_GL", "disable")
    assert main(["eval", "go1_recover", "video=Friction_0.3", f"out={tmp_path}"]) == 2
    assert "apt-get install libegl1" in capsys.readouterr().err
    assert frames_of(tmp_path / "friction_0.3_1.mp4").shape == (4 * 25, 128, 200, 3)
    assert (tmp_path / "friction_0.3.mp4").read_text() == "mine" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.slow
def test_two_policies_are_filmed_side_by_side_on_a_slope(tmp_path, monkeypatch):
    monkeypatch.setattr("legged_rl.evaluate.report.video.FRAME_RATE", 2)
    assert main(["eval", "go1_rough", "go2_rough", "video=slopes_20", "size=642x240", f"out={tmp_path}"]) == 0
    frames = frames_of(tmp_path / "slopes_20.mp4")
    assert frames.shape == (20, 240, 642, 3)
    for half in np.split(frames[10], 2, 1):
        assert (half[..., 0] > half[..., 2] + 30).mean() > 0.3  # the sand-coloured slope
    assert np.abs(frames[10] - frames[11]).max() > 100

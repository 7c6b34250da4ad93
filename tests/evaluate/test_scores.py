"""Made-up traces, whose scores are known."""

from dataclasses import replace

import numpy as np
import pytest

from legged_rl.evaluate import scores
from legged_rl.evaluate.rig import Trace

STEPS = 1001  # two seconds
TIME = np.arange(STEPS) * 0.002


def trot():
    """One trial at 0.8 m/s and 100 W. Feet swing for 0.2 s in every 0.4 s, the last one lowest."""
    swinging = np.arange(STEPS) % 200 >= 100
    contact = np.tile(~swinging[:, None, None], (1, 1, 4))
    foot_vel = np.where(contact[..., None], [0.03, 0.04, 0], [2.0, 0, -0.7])
    return Trace(
        position=np.stack([0.8 * TIME, 0 * TIME, 0.3 + TIME], 1)[:, None],
        error=np.tile([-0.2, 0, 0], (STEPS, 1, 1)),
        fallen=np.zeros((STEPS, 1), bool),
        power=np.full((STEPS, 1), 100.0),
        saturation=np.full((STEPS, 1), 0.25),
        target=np.tile((np.arange(STEPS) // 10 % 2 * 0.1)[:, None, None], (1, 1, 12)),
        foot_height=~contact * np.array([0.08, 0.07, 0.06, 0.05]),
        foot_vel=foot_vel,
        foot_contact=contact,
    )


def test_gait_quality():
    quality = scores.gait_quality(trot(), commanded_speed=1, mass=10, control_dt=0.02)
    assert quality.pop("swing_heights") == [0.08, 0.07, 0.06, 0.05]
    assert quality == pytest.approx(
        {
            **{"speed": 0.8, "cost_of_transport": 100 / (10 * 9.81 * 0.8), "swing_height": 0.05, "slip": 0.05},
            **{"peak_power": 100, "target_change": 0.1, "torque_saturation": 0.25, "touchdown_speed": 0.7},
        }
    )


def test_a_dragged_foot_has_no_swing():
    trace = trot()
    trace.foot_contact[..., 1] = True
    assert scores.gait_quality(trace, 1, 10, 0.02)["swing_height"] == 0


def test_errors_are_instantaneous_so_a_wobble_does_not_average_out():
    wobble = np.where(np.arange(STEPS) % 2, 1, -1)[:, None, None] * np.array([0.3, 0.4, 0.2])
    assert scores.tracking_errors(replace(trot(), error=wobble)) == pytest.approx(
        {"planar_error": 0.5, "yaw_error": 0.2}
    )


def test_an_obstacle_counts_only_when_its_end_comes_before_a_fall_and_within_the_lane():
    def share(fall_time, goal=1.0, line=0.0):
        return scores.crossed(replace(trot(), fallen=np.isclose(TIME, fall_time)[:, None]), goal, line, 1.5)

    assert (share(1.5), share(1.0), share(9, goal=3)) == (1, 0, 0)
    assert (share(9, line=1.4), share(9, line=1.6), share(9, line=-1.6)) == (1, 0, 0)

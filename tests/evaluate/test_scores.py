"""Made-up traces, whose scores are known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from legged_rl.evaluate import scores
from legged_rl.evaluate.gaits import Setting, contact_match, reached
from legged_rl.evaluate.runner import Trace, overload
from legged_rl.evaluate.speed import Attempt, speed_results
from legged_rl.robot.model import load_robot
from legged_rl.settings import compose
from legged_rl.task.gaits import GAIT_UNITS

STEPS = 1001  # two seconds
TIME = np.arange(STEPS) * 0.002


def trot():
    """One trial at 0.8 m/s and 100 W. Feet swing for 0.2 s in every 0.4 s, the last one lowest."""
    swinging = np.arange(STEPS) % 200 >= 100
    contact = np.tile(~swinging[:, None, None], (1, 1, 4))
    foot_vel = np.where(contact[..., None], [0.03, 0.04, 0], [2.0, 0, -0.7])
    return Trace(
        dt=0.002,
        position=np.stack([0.8 * TIME, 0 * TIME, 0.3 + TIME], 1)[:, None],
        forward=np.tile([1.0, 0, 0], (STEPS, 1, 1)),
        error=np.tile([-0.2, 0, 0], (STEPS, 1, 1)),
        fallen=np.zeros((STEPS, 1), bool),
        tripped=np.zeros((STEPS, 1), bool),
        power=np.full((STEPS, 1), 100.0),
        saturation=np.full((STEPS, 1), 0.25),
        target=np.tile((np.arange(STEPS) // 10 % 2 * 0.1)[:, None, None], (1, 1, 12)),
        foot_pos=(~contact * np.array([0.08, 0.07, 0.06, 0.05]))[..., None] * [0, 0, 1],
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


def test_skips_between_steps_do_not_hide_the_steps():
    trace, time = trot(), np.arange(STEPS) % 200
    skipping = ((time >= 20) & (time < 35)) | ((time >= 60) & (time < 75))  # twice for 30 ms, in every stance
    trace.foot_contact[skipping, 0, 1], trace.foot_pos[skipping, 0, 1, 2] = False, 0.003
    assert scores.swing_heights(trace) == [0.08, 0.07, 0.06, 0.05]


def test_errors_are_instantaneous_so_a_wobble_does_not_average_out():
    wobble = np.where(np.arange(STEPS) % 2, 1, -1)[:, None, None] * np.array([0.3, 0.4, 0.2])
    assert scores.tracking_errors(replace(trot(), error=wobble)) == pytest.approx(
        {"planar_error": 0.5, "yaw_error": 0.2}
    )


@pytest.mark.parametrize("failure", ["fallen", "tripped"])
def test_an_obstacle_counts_only_when_its_end_comes_before_a_fall_or_a_trip_and_within_the_lane(failure):
    def time(failed_at, goal=1.0, line=0.0):
        trace = replace(trot(), **{failure: np.isclose(TIME, failed_at)[:, None]})
        return scores.crossing_times(trace, goal, line, 1.5)[0]

    assert (time(1.5), time(1.0), time(9, goal=3)) == pytest.approx((1.25, np.inf, np.inf), abs=0.005)
    assert np.isfinite([time(9, line=1.4), time(9, line=1.6), time(9, line=-1.6)]).tolist() == [True, False, False]


def test_a_trial_that_trips_the_cut_off_has_not_survived():
    fallen, tripped = np.zeros((2, STEPS, 4), bool)
    fallen[5, :2], tripped[9:, 1:3] = True, True
    trace = replace(trot(), fallen=fallen, tripped=tripped)
    assert (scores.survived(trace), scores.failures(trace)) == (0.25, {"falls": 2, "trips": 2, "trials": 4})


@pytest.mark.parametrize(
    ("ticks", "trips"),
    [("+++++", 0), ("++++++", 1), ("+++++-++", 1), ("+-" * 50, 0), ("+++++-----+++++", 0), ("-" * 99 + "++++++", 1)],
)
def test_the_cut_off_trips_after_six_more_ticks_above_the_limit_than_below(ticks, trips):
    trace, count = trot(), torch.zeros(1)
    for index, tick in enumerate(ticks):
        trace.power[index] = 901 if tick == "+" else 900
        count, trace.tripped[index] = overload(count, torch.tensor([tick == "+"]), 0.002)
    expected = {"peak_power": 901, "time_above_limit": 0.002 * ticks.count("+"), "trips": trips, "trials": 2}
    assert scores.cut_off([trot(), trace], 900) == pytest.approx(expected)
    assert scores.cut_off([trace], None)["time_above_limit"] == 0


def test_the_top_speed_is_the_fastest_without_a_fall_or_a_trip_and_a_turn_is_its_slower_way():
    def attempt(errors, fallen=False, tripped=False):
        arrays = {
            name: np.concatenate([array] * len(errors), 1) for name, array in vars(trot()).items() if name != "dt"
        }
        trace = replace(Trace(**arrays, dt=0.002), error=np.tile(errors, (STEPS, 1, 1)))
        trace.fallen[0], trace.tripped[0] = fallen, tripped  # before the part whose speed counts
        return trace

    traces = {
        Attempt("vx", 1): attempt([[0.1, 0, 0]]),
        Attempt("vx", 2): attempt([[-1.5, 0, 0]]),
        Attempt("vx", 3): attempt([[0, 0, 0]], fallen=True),
        Attempt("vx", 4): attempt([[0, 0, 0]], tripped=True),
        Attempt("yaw_rate", 2): attempt([[0, 0, 0.1], [0, 0, 0.3]]),
    }
    results = speed_results(load_robot(compose().robot), traces)
    assert (results["top_speed"]["reached"], results["top_yaw_rate"]["reached"]) == pytest.approx((1.1, 1.7))


def test_contacts_are_matched_against_the_commanded_clock():
    """The made-up feet all leave the ground at 0.2 s, half a cycle into the clock."""

    def match(start, phases, stance_fraction=0.5):
        return contact_match(trot(), start, 2.5, phases, stance_fraction)

    matches = [match(0, [0.5] * 4), match(0.2, [0] * 4), match(0, [0] * 4), match(0, [0.5, 0.5, 0.5, 0])]
    assert matches == pytest.approx([1, 1, 0, 0.75], abs=0.011)
    assert match(0, [0.5] * 4, stance_fraction=0.7) == pytest.approx(0.8, abs=0.011)


def test_what_each_gait_command_reached():
    """The robot faces along y with its nose 0.2 rad down, and its feet are 0.3 m by 0.2 m apart."""
    trace = replace(trot(), forward=np.tile([0, np.cos(0.2), -np.sin(0.2)], (STEPS, 1, 1)))
    trace.foot_pos[..., :2] = trace.position[:, :, None, :2] + [[0.1, 0.2], [-0.1, 0.2], [0.1, -0.1], [-0.1, -0.1]]
    expected = {"frequency": 2.5, "stance_fraction": 0.5, "swing_height": 0.05, "body_height": 1.3, "pitch": 0.2}
    expected |= {"stance_length": 0.3, "stance_width": 0.2}
    robot = load_robot(compose().robot)
    found = {name: reached(Setting("trot", name, 0.07), trace, robot) for name in GAIT_UNITS}
    assert found == pytest.approx(expected, abs=0.001)

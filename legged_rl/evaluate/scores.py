"""Computing scores from traces. Each function is handed only the trials and the time that it scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from legged_rl.evaluate.runner import Trace
from legged_rl.robot.scale import GRAVITY

MIN_SWING = 0.02  # s; a shorter loss of contact is chatter, not a step


def falls(trace: Trace) -> int:
    return int(trace.fallen.any(0).sum())


def failures(trace: Trace) -> dict[str, int]:
    return {"falls": falls(trace), "trips": int(trace.tripped.any(0).sum()), "trials": trace.fallen.shape[1]}


def survived(trace: Trace) -> float:
    """The share of trials with neither a fall nor a trip of the power cut-off."""
    return float(1 - (trace.fallen | trace.tripped).any(0).mean())


def tracking_errors(trace: Trace) -> dict[str, float]:
    """RMS over all trials and instants together. A robot that has fallen goes on counting."""
    squares = np.square(trace.error, dtype=float).mean((0, 1))
    return {"planar_error": float(np.sqrt(squares[:2].sum())), "yaw_error": float(np.sqrt(squares[2]))}


def crossing_times(trace: Trace, goal: float, line: float, leeway: float) -> np.ndarray:
    """The time at which each trial's base passed x = `goal`.

    It is infinite unless that was before a fall or a trip, and within `leeway` of y = `line`.
    """
    failed = np.logical_or.accumulate(trace.fallen | trace.tripped | (np.abs(trace.position[..., 1] - line) > leeway))
    past = (trace.position[..., 0] > goal) & ~failed
    return np.where(past.any(0), (past.argmax(0) + 1) * trace.dt, np.inf)


def gait_quality(trace: Trace, commanded_speed: float, mass: float, control_dt: float) -> dict[str, Any]:
    speed = commanded_speed + float(trace.error[..., 0].mean())
    heights = swing_heights(trace)
    touchdowns = [
        -trace.foot_vel[span.stop - 1, trial, foot, 2]
        for foot, swings in enumerate(_swings_by_foot(trace))
        for trial, span in swings
    ]
    sliding = np.linalg.norm(trace.foot_vel[trace.foot_contact][:, :2], axis=1)
    targets = trace.target[:: round(control_dt / trace.dt)]
    return {
        "speed": speed,
        "cost_of_transport": float(trace.power.mean()) / (mass * GRAVITY * speed) if speed > 0.01 else None,
        "swing_height": min(heights),
        "swing_heights": heights,
        "slip": float(sliding.mean()) if len(sliding) else None,
        "peak_power": float(trace.power.max()),
        "target_change": float(np.abs(np.diff(targets, axis=0)).mean()),
        "torque_saturation": float(trace.saturation.mean()),
        "touchdown_speed": float(np.mean(touchdowns)) if touchdowns else None,
    }


def swing_heights(trace: Trace) -> list[float]:
    """The median peak height of each foot's swings.

    A swing counts by its duration, so a skip after each step does not hide the step.
    """
    heights = []
    for foot, swings in enumerate(_swings_by_foot(trace)):
        peaks = [trace.foot_pos[span, trial, foot, 2].max() for trial, span in swings]
        durations = [span.stop - span.start for _, span in swings]
        heights.append(float(np.median(np.repeat(peaks, durations))) if swings else 0.0)
    return heights


def step_frequencies(trace: Trace) -> list[float]:
    """Each foot's step frequency in Hz, from the mean time between its lift-offs in one trial."""
    periods = [np.diff([span.start for _, span in swings]) for swings in _swings_by_foot(trace)]
    return [float(1 / (trace.dt * gaps.mean())) if len(gaps) else 0.0 for gaps in periods]


def cut_off(traces: Sequence[Trace], power_limit: float | None) -> dict[str, Any]:
    """The longest time that a trial spends above the limit, and the number of trials that would have tripped it."""
    power, dt = np.concatenate([trace.power for trace in traces], 1), traces[0].dt
    above = power > (power_limit or np.inf)
    return {
        "peak_power": float(power.max()),
        "time_above_limit": float(above.sum(0).max() * dt),
        "trips": sum(failures(trace)["trips"] for trace in traces),
        "trials": power.shape[1],
    }


def stillness(trace: Trace) -> dict[str, float]:
    drift = np.linalg.norm(trace.position[-1, :, :2] - trace.position[0, :, :2], axis=1)
    return {"drift": float(drift.mean()), "power": float(trace.power.mean())}


def _swings_by_foot(trace: Trace) -> list[list[tuple[int, slice]]]:
    """The trial and the span of each."""
    return [
        [(trial, span) for trial, contact in enumerate(trials) for span in _swings(contact, trace.dt)]
        for trials in trace.foot_contact.T
    ]


def _swings(contact: np.ndarray, dt: float) -> list[slice]:
    """The spans from a lift-off to the next touchdown."""
    touching = np.flatnonzero(contact)
    gaps = np.flatnonzero(np.diff(touching) > round(MIN_SWING / dt))
    return [slice(touching[gap] + 1, touching[gap + 1]) for gap in gaps]

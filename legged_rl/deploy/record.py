"""A run's record: a CSV file with a row for each tick."""

import csv
import threading
from collections.abc import Sequence
from pathlib import Path
from queue import Queue
from typing import Any

import numpy as np

from legged_rl.deploy.hardware import Hardware
from legged_rl.deploy.monitor import gravity
from legged_rl.deploy.safety import SafetyStateMachine
from legged_rl.errors import printable


def joint_columns(quantity: str, joints: "Sequence[str]") -> "list[str]":
    return [f"{quantity}_{joint[: -len('_joint')] if joint.endswith('_joint') else joint}" for joint in joints]


class Record:
    """A thread does the writing, so that a slow or a full disk never holds up the robot."""

    def __init__(self, path: Path, hardware: Hardware) -> None:
        self.path = path
        self.error: "OSError | None" = None
        self._file = path.open("x", newline="", encoding="utf-8", buffering=1)
        self._rows: "Queue[list[Any] | None]" = Queue()
        columns = ["time", "mode", "gait", "step_ms", "vx", "vy", "yaw_rate", "power"]
        columns += [f"{name}_{axis}" for name in ("gyro", "gravity") for axis in "xyz"]
        columns += [f"counts_{foot[:2]}" for foot in hardware.feet]
        for quantity in ("pos", "vel", "torque", "target", "kp", "kd"):
            columns += joint_columns(quantity, hardware.joints)
        self._rows.put([*columns, "step"])
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    @np.errstate(all="ignore")  # after a fault, the readings may be anything
    def add(self, time: float, step: int, tick_seconds: float, machine: SafetyStateMachine) -> None:
        joints, imu = machine.monitor.joints, machine.monitor.imu
        sent = [
            np.zeros(len(joints.pos)) + values
            for values in (np.nan if machine.target is None else machine.target, *machine.gains)
        ]
        body = [[1000 * tick_seconds], machine.velocity, [np.abs(joints.torque * joints.vel).sum()], imu.gyro]
        numbers = np.concatenate([*body, gravity(imu.quat), imu.foot_counts, *joints, *sent]).tolist()
        texts = [machine.mode, _as_text(machine.controller.gait or "")]
        self._rows.put([f"{time:.4f}", *texts, *(f"{number:.5g}" for number in numbers), step])

    def close(self) -> None:
        self._rows.put(None)
        self._writer.join()

    def _write(self) -> None:
        rows = iter(self._rows.get, None)
        try:
            with self._file:
                csv.writer(self._file).writerows(rows)
        except OSError as error:
            self.error = error
            for _ in rows:
                pass


def _as_text(name: str) -> str:
    """Escapes a cell, since a spreadsheet runs one that begins with a formula sign, and may split a row at a `;`."""
    name = printable(name).replace(";", " ")
    return f"'{name}" if name.lstrip()[:1] in ("=", "+", "-", "@") else name

"""A run's record: a CSV file with a row for each control step."""

import csv
import threading
from pathlib import Path
from queue import Queue
from typing import Any

import numpy as np

from legged_rl.deploy.go1.link import Link
from legged_rl.deploy.go1.messages import FEET, JOINTS
from legged_rl.deploy.go1.pilot import Pilot

COLUMNS = [
    *("time", "mode", "gait", "step_ms", "vx", "vy", "yaw_rate", "power"),
    *(f"{name}_{axis}" for name in ("gyro", "gravity") for axis in "xyz"),
    *(f"counts_{foot[:2]}" for foot in FEET),
    *(f"{name}_{joint[:-6]}" for name in ("pos", "vel", "torque", "target") for joint in JOINTS),
]


class Record:
    """A thread does the writing, so that a slow or a full disk never holds up the robot."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.error: "OSError | None" = None
        self._file = path.open("x", newline="", encoding="utf-8", buffering=1)
        self._rows: "Queue[list[Any] | None]" = Queue()
        self._rows.put(COLUMNS)
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()

    @np.errstate(all="ignore")  # after a fault, the readings may be anything
    def add(self, time: float, step_seconds: float, pilot: Pilot, link: Link) -> None:
        target = np.full(len(JOINTS), np.nan) if pilot.target is None else pilot.target
        power = np.abs(link["tau_est"] * link["qd"]).sum()
        body = [[1000 * step_seconds], pilot.velocity, [power], link["omegaBody"], link.gravity()]
        numbers = np.concatenate([*body, link["contact_estimate"], link["q"], link["qd"], link["tau_est"], target])
        self._rows.put([f"{time:.4f}", pilot.mode, pilot.gait, *(f"{number:.5g}" for number in numbers)])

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

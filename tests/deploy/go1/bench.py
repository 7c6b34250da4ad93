"""A test bench: the controller and the simulated bridge, with hands on the remote and on the wire."""

import csv
import json
import shutil
import struct
from functools import cache

import numpy as np

from legged_rl.deploy import Policy
from legged_rl.deploy.go1.command import Request, connect, drive
from legged_rl.deploy.go1.pilot import Tuning
from legged_rl.deploy.go1.simulated import SimulatedBridge
from legged_rl.files import data_folder
from legged_rl.settings import compose

POLICIES = data_folder("policies")
STAND, RUN = (0.1, 0.15, {"R2": 1}), (1.3, 1.35, {"R2": 1})  # from, until, and the remote's fields


@cache
def go1():
    return compose().robot


def changed_export(folder, name="go1_flat", **changes):
    shutil.copytree(POLICIES / name, folder)
    (folder / "policy.json").write_text(json.dumps(Policy(folder).manifest | changes))
    return folder


class Bench(SimulatedBridge):
    """`tamper(time, messages)` may change or drop what the bridge is about to send."""

    def __init__(self, *script, policy="go1_flat", tamper=lambda time, messages: None):
        def operate(time):
            return {key: value for start, end, own in script if start <= time < end for key, value in own.items()}

        self.bus = connect("memq://")
        super().__init__(self.bus, go1(), operate)
        self.policy, self._tamper = Policy(POLICIES / policy), tamper
        self.sent, self.path = [], []
        self.bus.subscribe("pd_plustau_targets", self._overhear)

    def _overhear(self, channel, data):
        fields = np.reshape(struct.unpack(">Q60d3q4d", data)[1:61], (5, 12))
        self.sent.append({"time": self.now(), **dict(zip(("q", "qd", "tau", "kp", "kd"), fields, strict=True))})

    def messages(self):
        messages = super().messages()
        self.path.append(np.concatenate([self.data.qpos[:7], self.data.qvel[:6]]))
        self._tamper(self.now(), messages)
        return messages

    def drive(self, seconds, out, **tuning):
        self.out = out
        try:
            return drive(Request(self.policy, "sim", seconds, out, Tuning(**tuning)), self.bus, self)
        finally:
            self.sleep(0)

    def rows(self):
        with (self.out / "record.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def modes(self):
        modes = [row["mode"] for row in self.rows()]
        return [mode for mode, before in zip(modes, [None, *modes], strict=False) if mode != before]

    def velocity(self, start, end):
        """The mean of vx, vy and the yaw rate, along the robot's heading."""
        w, x, y, z, vx, vy, _, _, _, spin = np.array(self.path[round(start * 500) : round(end * 500)]).T[3:]
        planar = (vx + 1j * vy) * np.exp(-1j * np.arctan2(w * z + x * y, 0.5 - y * y - z * z))
        return [planar.real.mean(), planar.imag.mean(), spin.mean()]

    def height(self, time):
        return self.path[round(time * 500)][2]

    def damped_since(self):
        """The time of the first of the dampings that end the run, after checking all that was sent."""
        assert all(np.isfinite(value).all() for message in self.sent for value in message.values())
        assert not any(message["tau"].any() or message["qd"].any() for message in self.sent)
        last_stiff = max(index for index, message in enumerate(self.sent) if message["kp"].any())
        dampings = self.sent[last_stiff + 1 :]
        assert len(dampings) >= 10
        assert all((message["kd"] == 8).all() for message in dampings)
        assert not self.command["kp"].any()
        return dampings[0]["time"]


def overwrite(messages, channel, offset, *numbers):
    data = bytearray(messages[channel])
    struct.pack_into(f">{len(numbers)}f", data, offset, *numbers)
    messages[channel] = bytes(data)

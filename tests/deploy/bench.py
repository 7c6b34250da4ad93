"""A test bench: the controller and a simulated robot, with hands on the remote and on the readings."""

import csv
import json
import shutil
from dataclasses import replace
from functools import cache

import numpy as np

from legged_rl.deploy import Policy
from legged_rl.deploy.command import Request, drive
from legged_rl.deploy.controller import DriveOptions
from legged_rl.deploy.links import HARDWARE, LINKS
from legged_rl.deploy.links.link import BUTTONS, Remote
from legged_rl.deploy.simulated.body import SimulatedBody
from legged_rl.deploy.simulated.rehearsal import ROBOTS
from legged_rl.settings import load_robot_file
from legged_rl.settings.files import data_folder

POLICIES = data_folder("policies")
STAND, RUN = (0.1, 0.15, {"R2": 1}), (1.5, 1.55, {"R2": 1})  # from, until, and what the hands do

stock = cache(load_robot_file)


def changed_export(folder, name="go1_flat", **changes):
    shutil.copytree(POLICIES / name, folder)
    (folder / "policy.json").write_text(json.dumps(Policy(folder).manifest | changes))
    return folder


class Bench:
    """Its times count from the first command that the robot gets, and are negative until then.

    `tamper(time, readings)` may replace the `joints`, the `imu` or the `remote` that are about to be sent, or empty
    the mapping, and then nothing is sent. `changes` are to the robot's description.
    """

    def __init__(self, *script, policy="go1_flat", tamper=None, fixed=False, on_loopback=False, **changes):
        self.policy, self._script, self._tamper = Policy(POLICIES / policy), script, tamper
        name = self.policy.manifest["hardware"]
        self.hardware, self._random = HARDWARE[name], np.random.default_rng(0)
        self.description = replace(stock(name), **changes)
        self.body, kind = SimulatedBody(self.description, self.hardware, fixed), ROBOTS[name]
        bus, self.other_end = kind.on_loopback() if on_loopback else kind.in_memory()
        self.robot = robot = kind(bus, self.body, self._operate, paced=on_loopback)
        self.sent, self.path = [], []
        self._publish, robot.publish, self._obey, robot.obey = robot.publish, self._tampered, robot.obey, self._overhear

    def now(self):
        return (
            -1 / (1 + self.robot.now())
            if self.robot.commanded_at is None
            else self.robot.now() - self.robot.commanded_at
        )

    def _operate(self, robot):
        hands = {
            key: value for start, end, own in self._script if start <= self.now() < end for key, value in own.items()
        }
        sticks = np.array([*hands.get("left", (0, 0)), *hands.get("right", (0, 0))]) + self._random.normal(0, 1e-5, 4)
        return Remote(sticks, np.array([hands.get(name, 0) for name in BUTTONS]))

    def _overhear(self, *command):
        self._obey(*command)
        self.sent.append({"time": self.now(), **dict(zip(("q", "kp", "kd", "qd", "tau"), command, strict=True))})

    def _tampered(self, *sensed):
        readings = dict(zip(("joints", "imu", "remote"), sensed, strict=True))
        if self.now() >= 0:
            self.path.append([self.body.data.qpos[2], *self.body.velocity(), np.abs(self.body.data.qvel[6:]).max()])
        if self._tamper:
            self._tamper(self.now(), readings)
        if readings:
            self._publish(*readings.values())

    def request(self, seconds, out, excite=False, **options):
        self.out = out
        return Request(self.policy, self.hardware, self.other_end, seconds, out, DriveOptions(**options), excite)

    def drive(self, seconds, out, announce=lambda: None, **options):
        """For `seconds` after the time that the link usually takes to get control."""
        request = self.request(
            seconds + {"go1": 0.204, "go2": 4.216, "g1": 4.5}[self.hardware.name], out, **options
        )._replace(url="sim")
        try:
            return drive(request, LINKS[self.hardware.name](self.other_end, self.robot.now), self.robot, announce)
        finally:
            self.robot.receive()

    def rows(self):
        with (self.out / "record.csv").open(newline="") as file:
            return list(csv.DictReader(file))

    def modes(self):
        modes = [row["mode"] for row in self.rows()]
        return [mode for mode, before in zip(modes, [None, *modes], strict=False) if mode != before]

    def during(self, start, end):
        """[tick, ...]: the base's height, vx, vy, the yaw rate, and the speed of the fastest joint."""
        return np.array(self.path[round(start * 500) : round(end * 500)])

    def velocity(self, start, end):
        return self.during(start, end)[:, 1:4].mean(0)

    def height(self, time):
        return self.path[round(time * 500)][0]

    def damped_since(self):
        """The time of the first of the dampings that end the run, after checking all that was sent."""
        assert all(np.isfinite(value).all() for message in self.sent for value in message.values())
        assert not any(message["tau"].any() or message["qd"].any() for message in self.sent)
        last_stiff = max(index for index, message in enumerate(self.sent) if message["kp"].any())
        dampings = self.sent[last_stiff + 1 :]
        assert len(dampings) >= 10
        assert all((message["kd"] == {"go1": 8, "go2": 3, "g1": 8}[self.hardware.name]).all() for message in dampings)
        assert not self.body.stiff
        return dampings[0]["time"]


def written(part, field, *numbers, at=0):
    def spoil(readings):
        values = getattr(readings[part], field).astype(float)
        values[at : at + len(numbers)] = numbers
        readings[part] = readings[part]._replace(**{field: values})

    return spoil


def frozen(*parts):
    kept = {}
    return lambda readings: readings.update({name: kept.setdefault(name, readings[name]) for name in parts})

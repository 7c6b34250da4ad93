"""Through the simulated bridge, in its own time."""

import numpy as np
import pytest

from legged_rl.deploy.go1.link import Link
from legged_rl.deploy.go1.messages import JOINTS, TARGETS
from tests.deploy.go1.bench import RUN, STAND, Bench, overwrite

POSE = np.array([0, 0.9, -1.8] * 4)


@pytest.mark.parametrize("name", ["go1_flat", "go1_gaits", "go1_rough", "go1_sprint"])
def test_a_shipped_policy_stands_up_walks_as_the_sticks_command_and_stops(name, tmp_path):
    sticks = [{"left_stick": (0, 0.55)}, {"left_stick": (1, 0)}, {"right_stick": (-1, 0)}, {"left_stick": (0.09, 0)}]
    script = [(1.5 + 2 * index, 3.5 + 2 * index, own) for index, own in enumerate(sticks)]
    bench = Bench(STAND, RUN, *script, (9.5, 9.6, {"L2": 1}), policy=name)
    assert bench.drive(12, tmp_path, max_speed=0.6) == 0
    assert bench.modes() == ["damped", "rising", "standing", "running", "damped"]
    assert bench.height(0.1) < 0.15 and bench.height(1.3) > 0.24 and bench.height(12) < 0.2
    assert bench.velocity(2.5, 3.5) == pytest.approx([0.3, 0, 0], abs=0.12)
    assert bench.velocity(4.5, 5.5) == pytest.approx([0, -0.6, 0], abs=0.2)
    assert bench.velocity(6.5, 7.5) == pytest.approx([0, 0, 1], abs=0.15)
    assert bench.velocity(8.5, 9.5) == pytest.approx([0, 0, 0], abs=0.03)
    assert bench.damped_since() == pytest.approx(9.5, abs=0.021)
    assert not bench.tripped


def test_it_rises_from_the_measured_pose_at_one_radian_a_second(tmp_path):
    bench = Bench(STAND)
    bench.drive(1.5, tmp_path)
    first = next(row for row in bench.rows() if row["mode"] == "rising")
    measured = [float(first[f"pos_{joint[:-6]}"]) for joint in JOINTS]
    targets = np.array([measured, *(message["q"] for message in bench.sent if message["kp"].any())])
    assert np.abs(np.diff(targets, axis=0)).max(1)[1:40] == pytest.approx(0.02, abs=0.002)
    assert np.abs(targets[1] - measured).max() < 0.03
    assert targets[-1] == pytest.approx(POSE)


@pytest.mark.parametrize(
    ("script", "modes"),
    [
        ([(0, 9, {"R2": 1})], ["damped"]),  # held from before the start
        ([(0.1, 9, {"R2": 1})], ["damped", "rising", "standing"]),
        ([STAND, (0.5, 9, {"R2": 1})], ["damped", "rising", "standing"]),  # pressed again too early
        ([(0.105, 0.109, {"R2": 1})], ["damped", "rising", "standing"]),  # between two control steps
        ([STAND, (0, 9, {"L1": 1})], ["damped"]),
        ([STAND, (0.505, 0.509, {"L1": 1}), RUN], ["damped", "rising", "damped", "rising"]),
    ],
)
def test_each_step_up_takes_a_fresh_press_and_a_stop_overrules_it(script, modes, tmp_path):
    bench = Bench(*script)
    bench.drive(1.4, tmp_path)
    assert bench.modes() == modes


class Spy:
    """Lists its joints and feet in orders that are not their own inverses, and gives each joint its own values."""

    def __init__(self, policy, target):
        self.command, self.manifest, self.readings, self.resets, self._target = (
            policy.command,
            policy.manifest,
            [],
            0,
            target,
        )
        self.manifest |= {"joint_names": np.roll(JOINTS, 1).tolist(), "default_joint_pos": np.roll(POSE, 1)}
        self.manifest |= {"kp": 30 + np.arange(12), "kd": 0.5 + np.arange(12) / 100}
        self.manifest |= {"foot_names": ["RL_foot", "FR_foot", "FL_foot", "RR_foot"]}
        self.manifest["inputs"]["foot_contact"] = [4]

    def reset(self):
        self.resets += 1

    def __call__(self, **readings):
        self.readings.append(readings)
        return self._target


def test_readings_targets_and_gains_go_by_name_and_targets_are_clamped(tmp_path):
    def tamper(time, messages):
        if time > 1.25:
            overwrite(messages, "leg_control_data", 8, *POSE + np.arange(12) / 100, *range(12))
            overwrite(messages, "state_estimator_data", 44, 9, 9, 9, 1, 2, 3)  # rpy, and the gyroscope
            overwrite(messages, "state_estimator_data", 96, 300, 0, 199, 201)

    bench = Bench(STAND, RUN, tamper=tamper)
    bench.policy = spy = Spy(bench.policy, np.array([-9, 9, *POSE[1:11] + 0.001 * np.arange(1, 11)]))
    bench.drive(1.31, tmp_path)
    (readings,) = spy.readings
    assert readings["joint_pos"] == pytest.approx(np.roll(POSE + np.arange(12) / 100, 1))
    assert readings["joint_vel"].tolist() == [11, *range(11)]
    assert readings["base_ang_vel"].tolist() == [1, 2, 3]
    assert readings["foot_contact"].tolist() == [True, True, False, False]
    last = [message for message in bench.sent if message["kp"].any()][-1]
    assert last["q"] == pytest.approx([1.047, *POSE[1:11] + 0.001 * np.arange(1, 11), -2.721])
    assert last["kp"].tolist() == [*range(31, 42), 30]
    assert last["kd"] == pytest.approx(0.5 + np.roll(np.arange(12), -1) / 100)
    assert spy.resets == 1


def test_the_sticks_stay_within_the_policys_ranges_and_r1_takes_the_next_gait(tmp_path):
    sticks = {"left_stick": (-5, -0.55), "right_stick": (0.55, 1)}
    bench = Bench(STAND, RUN, (0, 9, sticks), (1.31, 1.33, {"R1": 1}), policy="go1_gaits")
    bench.policy = spy = Spy(bench.policy, np.roll(POSE, 1))
    bench.drive(1.33, tmp_path, max_speed=9, max_yaw_rate=0.8)
    trot, pace = (readings["command"] for readings in spy.readings)
    assert trot[:4] == pytest.approx([-0.7, 0.7, -0.4, 3])
    assert [trot[-3:].tolist(), pace[-3:].tolist()] == [[0.5, 0.5, 0], [0.5, 0, 0.5]]


def test_e8_gravity_and_the_gyroscope_are_in_the_bodys_frame():
    bench, half = Bench(), np.sqrt(0.5)
    link = Link(bench.bus, bench.now)

    def read(quat, world_spin):
        bench.data.qpos[2:7] = 2, *quat
        bench.data.qvel[:] = 0
        bench.sleep(0.002)
        bench.data.qvel[3:6] = world_spin @ bench.data.body("trunk").xmat.reshape(3, 3)
        bench.sleep(0.002)
        link.poll()
        return link.gravity(), link["omegaBody"], link["rpy"]

    gravity, _, rpy = read([half, half, 0, 0], np.zeros(3))
    assert [*gravity, *rpy] == pytest.approx([0, -1, 0, np.pi / 2, 0, 0], abs=0.01)
    _, gyroscope, rpy = read([half, 0, 0, half], np.array([2, 0, 0]))
    assert [*gyroscope, *rpy] == pytest.approx([0, -2, 0, 0, 0, np.pi / 2], abs=0.05)


def test_the_simulated_bridge_sends_at_500_hz_clamps_and_holds_its_last_command():
    bench, heard = Bench(), []
    bench.bus.subscribe(".*_(data|command)", lambda channel, data: heard.append(channel))
    bench.data.qpos[2] = 100
    bench.bus.publish(TARGETS.channel, TARGETS.encode(q_des=[0, 9, -9] * 4, kp=20, kd=2))
    bench.sleep(1)
    bench.sleep(0)
    assert sorted(heard) == sorted(["leg_control_data", "state_estimator_data", "rc_command"] * 500)
    assert bench.data.qpos[7:] == pytest.approx([0, 2.966, -2.721] * 4, abs=0.05)


def test_the_simulated_bridge_cuts_its_motors_for_good_after_six_net_ticks_above_900_w():
    bench, trips = Bench(), []
    bench.data.qpos[2] = 100
    bench.bus.publish(TARGETS.channel, TARGETS.encode(tau_ff=10))
    for speed in [0] * 3 + [8] * 5 + [4] + [8] * 2 + [0] * 9:  # 10 N m and 8 rad/s at 12 joints are 960 W
        bench.data.qpos[7:], bench.data.qvel[:6] = POSE, 0
        bench.data.qvel[6:] = speed
        bench.sleep(0.002)
        trips.append(bench.tripped)
    assert trips == [False] * 10 + [True] * 10
    assert not bench.data.actuator_force.any()

"""The simulated robots, and the hardware's table."""

import numpy as np
import pytest

from legged_rl.deploy.links import HARDWARE, LINKS
from legged_rl.deploy.links.go1 import GO1, JOINTS
from legged_rl.deploy.links.lcm_messages import TARGETS
from legged_rl.deploy.monitor import Monitor, gravity
from legged_rl.deploy.power import CutOff
from legged_rl.deploy.simulated.body import roll_pitch_yaw
from legged_rl.robot.model import load_robot
from tests.deploy.bench import Bench, stock

POSE = np.array([0, 0.9, -1.8] * 4)


@pytest.mark.parametrize("hardware", HARDWARE.values(), ids=HARDWARE)
def test_the_hardware_is_the_shipped_robot_of_its_name(hardware):
    robot = load_robot(stock(hardware.name)).whole
    assert JOINTS[:4] == ("FR_hip_joint", "FR_thigh_joint", "FR_calf_joint", "FL_hip_joint")
    assert (robot.joint_names, robot.power_limit) == (hardware.joints, hardware.cut_off)
    assert hardware.feet == (() if hardware.name == "g1" else robot.feet)
    np.testing.assert_allclose(robot.target_range, hardware.target_range, rtol=1e-6)
    strongest = robot.torque_limit.masked_fill(robot.torque_limit == 35, 50)  # a G1's linkages have either
    np.testing.assert_allclose(strongest, hardware.torque_limit, rtol=1e-6)
    assert hardware.weight == pytest.approx(9.81 * robot.mass, abs=0.5)


def test_support_is_the_knees_torque_over_its_lever():
    lever = 0.213 * np.sin(0.9)
    assert GO1.support(POSE, np.array([9, 9, 125 / 4 * lever] * 4)) == pytest.approx(1)
    assert GO1.support(np.array([0, 0.4, -0.89] * 4), np.full(12, 9.0)) == 0  # against their stops


@pytest.mark.parametrize("name", ["go1_flat", "go2_flat"])
def test_gravity_and_the_gyroscope_are_in_the_bodys_frame(name):
    bench, half = Bench(policy=name), np.sqrt(0.5)
    data, monitor = bench.body.data, Monitor(LINKS[name[:3]](bench.other_end, bench.now), bench.now)
    monitor.poll()

    def read(quat, world_spin):
        data.qpos[2:7], data.qvel[:] = (2, *quat), 0
        bench.robot.sleep(0.002)
        data.qvel[3:6] = world_spin @ data.body("trunk").xmat.reshape(3, 3)
        bench.robot.sleep(0.002)
        monitor.poll()
        return gravity(monitor.imu.quat), monitor.imu.gyro, roll_pitch_yaw(monitor.imu.quat)

    down, _, rpy = read([half, half, 0, 0], np.zeros(3))
    assert [*down, *rpy] == pytest.approx([0, -1, 0, np.pi / 2, 0, 0], abs=0.01)
    _, gyroscope, rpy = read([half, 0, 0, half], np.array([2, 0, 0]))
    assert [*gyroscope, *rpy] == pytest.approx([0, -2, 0, 0, 0, np.pi / 2], abs=0.1)


def test_the_bridge_sends_at_500_hz_clamps_and_holds_its_last_command():
    bench, heard = Bench(fixed=True), []
    bench.other_end.subscribe(".*_(data|command)", lambda channel, data: heard.append(channel))
    bench.other_end.publish(TARGETS.channel, TARGETS.encode(q_des=[0, 9, -9] * 4, kp=20, kd=2))
    bench.robot.sleep(1)
    bench.robot.receive()
    assert sorted(heard) == sorted(["leg_control_data", "state_estimator_data", "rc_command"] * 500)
    assert bench.body.data.qpos == pytest.approx([0, 0, 0.7, 1, 0, 0, 0, *[0, 2.966, -2.721] * 4], abs=0.05)


@pytest.mark.parametrize(
    ("ticks", "trips"),
    [("+++++", 0), ("++++++", 1), ("+++++-++", 1), ("+-" * 50, 0), ("+++++-----+++++", 0), ("-" * 99 + "++++++---", 1)],
)
def test_the_cut_off_trips_for_good_after_six_more_ticks_above_the_limit_than_below(ticks, trips):
    cut_offs = CutOff(900), CutOff(None)
    for tick in ticks:
        for cut_off in cut_offs:
            cut_off.look(np.array([450.5 if tick == "+" else 450, -45]), np.array([-1, -10]))
    assert [(own.tripped, own.peak) for own in cut_offs] == [(trips, 900.5), (False, 900.5)]


def test_a_tripped_robots_motors_give_nothing():
    body = Bench(fixed=True).body
    body.command(POSE, 0, 0, 0, 10)
    for _ in range(7):
        body.data.qpos[7:], body.data.qvel[6:] = POSE, 8  # 10 N m and 8 rad/s at 12 joints are 960 W
        body.step()
    assert body.cut_off.tripped and not body.data.actuator_force.any()


def test_the_motors_have_the_robots_latency_and_strength_and_no_more_torque_than_real_ones():
    body, torques = Bench(fixed=True, latency=0.005, motor_strength=0.5, torque_limit=100).body, []
    body.command(POSE, 0, 0, 0, np.array([8, 80, 0] * 4))
    for _ in range(4):
        body.step()
        torques.append(body.joints().torque[:2].tolist())
    np.testing.assert_allclose(torques, [[0, 0], [0, 0], [2, 11.85], [4, 11.85]], atol=1e-6)

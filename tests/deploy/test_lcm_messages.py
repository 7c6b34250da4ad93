"""Against the bridge's own sizes, offsets and fingerprints."""

import struct

import numpy as np
import pytest

from legged_rl.deploy.links.lcm_messages import IMU, LEGS, REMOTE, TARGETS

STAMPS = ("timestamp_us", "id", "robot_id")
WIRE = {  # channel: message, bytes, fingerprint, format, offsets
    "pd_plustau_targets": (
        *(TARGETS, 544, "db 10 25 1d e2 52 39 82", ">Q60d3q4d"),
        {"q_des": 8, "qd_des": 104, "tau_ff": 200, "kp": 296, "kd": 392, "se_contactState": 512}
        | dict(zip(STAMPS, (488, 496, 504), strict=True)),
    ),
    "leg_control_data": (
        *(LEGS, 272, "53 52 51 6a 69 7f 89 0f", ">Q60f3q"),
        {"q": 8, "qd": 56, "p": 104, "v": 152, "tau_est": 200} | dict(zip(STAMPS, (248, 256, 264), strict=True)),
    ),
    "state_estimator_data": (
        *(IMU, 160, "d5 0f 90 50 5d ff cb 6d", ">Q32f3q"),
        {"p": 8, "vWorld": 20, "vBody": 32, "rpy": 44, "omegaBody": 56, "omegaWorld": 68, "quat": 80}
        | {"contact_estimate": 96, "aBody": 112, "aWorld": 124}
        | dict(zip(STAMPS, (136, 144, 152), strict=True)),
    ),
    "rc_command": (
        *(REMOTE, 46, "8e e4 d6 05 d8 7c fb c5", ">Qh6f6h"),
        {"mode": 8, "left_stick": 10, "right_stick": 18, "knobs": 26, "L1": 34, "L2": 36, "R1": 40, "R2": 44},
    ),
}


@pytest.mark.parametrize("channel", WIRE)
def test_a_message_is_the_bridges_byte_for_byte(channel):
    message, size, fingerprint, form, offsets = WIRE[channel]
    assert message.channel == channel
    assert message.encode() == bytes.fromhex(fingerprint).ljust(size, b"\0")
    assert {name: message.layout.fields[name][1] for name in offsets} == offsets

    mark, *zeros = struct.unpack(form, message.encode())
    numbers = range(1, len(zeros) + 1)
    data = struct.pack(form, mark, *numbers)
    record = message.decode(data)
    fields = {name: record[name] for name in message.layout.names[1:]}
    assert np.hstack(list(fields.values())).tolist() == list(numbers)
    assert message.encode(**fields) == data
    assert [message.decode(other) for other in (data[:-1], data + b"\0", b"\0" + data[1:], b"")] == [None] * 4

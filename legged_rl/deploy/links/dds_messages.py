"""Unitree's DDS messages: their types, their bytes and their CRC."""

import struct
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

# A field is a name, a type and, for an array, its length. A type is one of struct's codes, or another of these.
_GO_HEAD = "head B 2, level_flag B, frame_reserve B, sn I 2, version I 2, bandwidth H"
_IMU = "quaternion f 4, gyroscope f 3, accelerometer f 3, rpy f 3"
TYPES = {
    "unitree_go": {  # the Go2's
        "LowCmd_": f"{_GO_HEAD}, motor_cmd MotorCmd_ 20, bms_cmd BmsCmd_, wireless_remote B 40, led B 12, fan B 2, "
        "gpio B, reserve I, crc I",
        "MotorCmd_": "mode B, q f, dq f, tau f, kp f, kd f, reserve I 3",
        "BmsCmd_": "off B, reserve B 3",
        "LowState_": f"{_GO_HEAD}, imu_state IMUState_, motor_state MotorState_ 20, bms_state BmsState_, "
        "foot_force h 4, foot_force_est h 4, tick I, wireless_remote B 40, bit_flag B, adc_reel f, temperature_ntc1 B, "
        "temperature_ntc2 B, power_v f, power_a f, fan_frequency H 4, reserve I, crc I",
        "IMUState_": f"{_IMU}, temperature B",
        "MotorState_": "mode B, q f, dq f, ddq f, tau_est f, q_raw f, dq_raw f, ddq_raw f, temperature B, lost I, "
        "reserve I 2",
        "BmsState_": "version_high B, version_low B, status B, soc B, current i, cycle H, bq_ntc B 2, mcu_ntc B 2, "
        "cell_vol H 15",
    },
    "unitree_hg": {  # the G1's
        "LowCmd_": "mode_pr B, mode_machine B, motor_cmd MotorCmd_ 35, reserve I 4, crc I",
        "MotorCmd_": "mode B, q f, dq f, tau f, kp f, kd f, reserve I",
        "LowState_": "version I 2, mode_pr B, mode_machine B, tick I, imu_state IMUState_, motor_state MotorState_ 35, "
        "wireless_remote B 40, reserve I 4, crc I",
        "IMUState_": f"{_IMU}, temperature h",
        "MotorState_": "mode B, q f, dq f, ddq f, tau_est f, temperature h 2, vol f, sensor I 2, motorstate I, "
        "reserve I 4",
    },
    "unitree_api": {
        "Request_": "header RequestHeader_, parameter string, binary bytes",
        "RequestHeader_": "identity RequestIdentity_, lease RequestLease_, policy RequestPolicy_",
        "RequestIdentity_": "id q, api_id q",
        "RequestLease_": "id q",
        "RequestPolicy_": "priority i, noreply ?",
        "Response_": "header ResponseHeader_, data string, binary bytes",
        "ResponseHeader_": "identity RequestIdentity_, status ResponseStatus_",
        "ResponseStatus_": "code i",
    },
}
HEADER = b"\0\1\0\0"  # plain CDR, little-endian
REMOTE = struct.Struct("<2xH5f16x")  # `wireless_remote`: the keys, and the sticks' lx, rx, ry, nothing and ly
KEY_BITS = {"R1": 1, "L1": 2, "R2": 16, "L2": 32}
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Request(NamedTuple):
    id: int
    api_id: int


class Response(NamedTuple):
    id: int
    api_id: int
    code: int  # 0 on success
    data: str


def fields(package: str, name: str) -> "list[tuple[str, str, int]]":
    """The name, type and length of each field of a type. The length is 0 unless the field is an array."""
    parts = (field.split() for field in TYPES[package][name].split(", "))
    return [(words[0], words[1], int(words[2]) if words[2:] else 0) for words in parts]


class Message:
    """A type of fixed size that ends in a CRC. A path such as `motor_cmd.q` stands for that field of every motor.

    cyclonedds would make an object of each motor, 500 times a second, and the CRC needs a layout of its own anyway.
    """

    def __init__(self, package: str, name: str) -> None:
        self.package, self.name = package, name
        self._kinds: "dict[str, np.dtype]" = {}
        places: "dict[str, list[int]]" = {}
        in_cdr, in_struct = [-1], [-1]  # where each byte of a number lies
        for path, code, aligned in self._numbers(name, ""):
            size = struct.calcsize(f"<{code}")
            self._kinds[path] = np.dtype(f"<{code}")
            for offsets, alignment in ((in_cdr, size), (in_struct, 4 if aligned else size)):
                first = offsets[-1] + 1 + -(offsets[-1] + 1) % alignment
                offsets.extend(range(first, first + size))
            places.setdefault(path, []).extend(in_cdr[-size:])
        self._places = {path: np.array(offsets) + len(HEADER) for path, offsets in places.items()}
        self._in_cdr, self._in_struct = np.array(in_cdr[1:]) + len(HEADER), np.array(in_struct[1:])
        self._size = self._in_cdr[-1] + 1

    def encode(self, values: "dict[str, Any]") -> bytes:
        """Values fill a path from its start, and the rest is zero. The CRC is filled in."""
        data = np.zeros(self._size, np.uint8)
        data[: len(HEADER)] = list(HEADER)
        for path, value in values.items():
            content = np.array(value, self._kinds[path]).ravel().view(np.uint8)
            data[self._places[path][: len(content)]] = content
        return data[:-4].tobytes() + struct.pack("<I", self.crc(data.tobytes()))

    def fits(self, data: bytes) -> bool:
        return len(data) == self._size and data[:2] == HEADER[:2]

    def field(self, data: bytes, path: str) -> np.ndarray:
        return np.frombuffer(data, np.uint8)[self._places[path]].view(self._kinds[path])

    def crc(self, data: bytes) -> int:
        """CRC-32/MPEG-2 of the C struct's words, high byte first. That is zlib's CRC with every bit order reversed."""
        content = np.zeros(self._in_struct[-1] + 1, np.uint8)
        content[self._in_struct] = np.frombuffer(data, np.uint8)[self._in_cdr]
        words = content[:-4].view("<u4").astype(">u4").tobytes()
        return int(f"{zlib.crc32(words.translate(_MIRRORED)) ^ 0xFFFFFFFF:032b}"[::-1], 2)

    def _numbers(self, name: str, prefix: str) -> "Iterator[tuple[str, str, bool]]":
        """Yields each number's path, its type code, and whether it begins or follows a struct, which C aligns to 4."""
        aligned = True
        for field, kind, length in fields(self.package, name):
            for _ in range(length or 1):
                nested = kind in TYPES[self.package]
                if nested:
                    yield from self._numbers(kind, f"{prefix}{field}.")
                else:
                    yield prefix + field, kind, aligned
                aligned = nested

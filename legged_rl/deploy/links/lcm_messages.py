"""The Go1 bridge's four messages. Each is a fingerprint and then big-endian fields without padding."""

from typing import Any

import numpy as np


class Message:
    def __init__(self, channel: str, fingerprint: int, *fields: "tuple[Any, ...]") -> None:
        self.channel, self._fingerprint = channel, fingerprint
        self.layout = np.dtype([("fingerprint", ">u8"), *fields])

    def encode(self, **values: Any) -> bytes:
        """Fields that are not given are zero."""
        record = np.zeros((), self.layout)
        record["fingerprint"] = self._fingerprint
        for name, value in values.items():
            record[name] = value
        return record.tobytes()

    def decode(self, data: bytes) -> Any:
        """Returns the fields by name, or None if `data` is some other message."""
        if len(data) != self.layout.itemsize or int.from_bytes(data[:8], "big") != self._fingerprint:
            return None
        return np.frombuffer(data, self.layout)[0]


_STAMPS = [(name, ">i8") for name in ("timestamp_us", "id", "robot_id")]  # the bridge neither reads nor fills them

TARGETS = Message(
    "pd_plustau_targets",
    0xDB10251DE2523982,
    *((name, ">f8", 12) for name in ("q_des", "qd_des", "tau_ff", "kp", "kd")),
    *_STAMPS,
    ("se_contactState", ">f8", 4),
)
LEGS = Message(
    "leg_control_data",
    0x5352516A697F890F,
    *((name, ">f4", 12) for name in ("q", "qd", "p", "v", "tau_est")),
    *_STAMPS,
)
IMU = Message(
    "state_estimator_data",
    0xD50F90505DFFCB6D,
    *((name, ">f4", 3) for name in ("p", "vWorld", "vBody", "rpy", "omegaBody", "omegaWorld")),
    *((name, ">f4", 4) for name in ("quat", "contact_estimate")),
    *((name, ">f4", 3) for name in ("aBody", "aWorld")),
    *_STAMPS,
)
REMOTE = Message(
    "rc_command",
    0x8EE4D605D87CFBC5,
    ("mode", ">i2"),
    *((name, ">f4", 2) for name in ("left_stick", "right_stick", "knobs")),
    *((name, ">i2") for name in ("L1", "L2", "left_unused", "R1", "right_unused", "R2")),
)

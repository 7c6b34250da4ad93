"""Against what Unitree's own Python SDK gives, on cyclonedds 0.10.2, for messages whose numbers count from 1 to 101."""

import hashlib
from collections import defaultdict
from itertools import cycle

import numpy as np
import pytest

from legged_rl.deploy.links.dds import Types
from legged_rl.deploy.links.dds_messages import TYPES, Message, Request, Response, fields

SDK = {  # the CRC, the start of the payload's SHA-256, and the type's hash
    ("unitree_go", "LowCmd_"): (1895806541, "6e912c7fa32f6ec1", "832876ceec9737d69f6ed62a3f63"),
    ("unitree_go", "LowState_"): (2863978258, "2c23f23dcf3496a0", "853a99e23d0daa1610b65c526b40"),
    ("unitree_hg", "LowCmd_"): (406744906, "4c1c35291d3629fd", "6569fc15f0d47aa8600b9e91fbbc"),
    ("unitree_hg", "LowState_"): (2457826011, "2c1195f0205368f4", "2f38296b52aa0230b92d378b1e39"),
}


def paths(package, name, prefix=""):
    for field, kind, length in fields(package, name):
        for _ in range(length or 1):
            yield from paths(package, kind, f"{prefix}{field}.") if kind in TYPES[package] else [prefix + field]


def type_hash(kind):
    """The minimal one, in the type information that is announced."""
    idl = Types().of(kind).__idl__
    idl.fill_type_data()
    return bytes(idl._xt_data[0].minimal.typeid_with_size.type_id.value).hex()


@pytest.mark.parametrize(("package", "name"), SDK)
def test_a_message_is_the_sdks_byte_for_byte(package, name):
    message, values = Message(package, name), defaultdict(list)
    for path, number in zip(paths(package, name), cycle(range(1, 102))):
        values[path].append(number)
    data = message.encode(values)
    values["crc"] = [message.crc(data)]
    assert (*values["crc"], hashlib.sha256(data).hexdigest()[:16], type_hash(message)) == SDK[package, name]
    assert {path: message.field(data, path).tolist() for path in values} == values
    assert [message.fits(own) for own in (data, data[:-1], b"\0\7" + data[2:], b"")] == [True, False, False, False]


def test_a_change_to_any_number_changes_the_crc():
    message = Message("unitree_go", "LowCmd_")
    changes = [{path: [0] * index + [1]} for path in ("motor_cmd.mode", "motor_cmd.kp") for index in range(20)]
    assert len(np.unique([message.crc(message.encode(change)) for change in [{}, *changes]])) == 41


def test_a_request_is_the_sdks():
    assert [type_hash(Request), type_hash(Response)] == ["cba4dc965d393ada76b4de081925", "48c997d379c3e18c530b5f8fe946"]
    expected = (
        "00010000 0700000000000000 eb03000000000000 0000000000000000 00000000 00000000 03000000 7b7d0000 00000000"
    )
    assert Types().sample(Request, Request(7, 1003)).serialize() == bytes.fromhex(expected)

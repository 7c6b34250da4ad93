"""Unitree's topics on a DDS domain, through cyclonedds."""

import re
from html import escape
from typing import Any

from legged_rl.deploy.links.dds_messages import TYPES, Message, Request, Response, fields
from legged_rl.deploy.links.link import BACKLOG
from legged_rl.errors import UserError, import_extra

URL = r"dds://([^?\s]+)\?domain=(\d{1,3})"
LOOPBACK = ("lo", "lo0")
CONFIG = """<CycloneDDS><Domain Id="any"><General>
<Interfaces><NetworkInterface name="{interface}"/></Interfaces>{general}</General>{discovery}</Domain></CycloneDDS>"""
UNICAST = {  # so that nothing goes to a multicast address, or leaves this computer
    "general": "<AllowMulticast>false</AllowMulticast>",
    "discovery": "<Discovery><ParticipantIndex>auto</ParticipantIndex>"
    '<Peers><Peer Address="127.0.0.1"/></Peers></Discovery>',
}
NUMBERS = {"H": "uint16", "h": "int16", "I": "uint32", "i": "int32", "q": "int64", "f": "float32"}


class Dds:
    """A DDS participant.

    `topics` gives each topic's type: `Request`, `Response`, or a `Message`, which is sent as bytes.
    """

    def __init__(self, url: str, topics: "dict[str, Any]") -> None:
        import_extra("cyclonedds", "deploy")
        from cyclonedds.core import DDSException
        from cyclonedds.domain import Domain, DomainParticipant
        from cyclonedds.topic import Topic

        match = re.fullmatch(URL, url)
        assert match
        interface, domain = match.group(1), int(match.group(2))
        parts = UNICAST if interface in LOOPBACK else dict.fromkeys(UNICAST, "")
        try:
            self._domain = Domain(domain, CONFIG.format(interface=escape(interface), **parts))
            self._participant = DomainParticipant(domain)
        except DDSException:
            raise UserError(f"DDS cannot open domain {domain} on the network interface '{interface}'") from None
        self._kinds, self._types = topics, Types()
        self._topics = {name: Topic(self._participant, name, self._types.of(kind)) for name, kind in topics.items()}
        self._writers: "dict[str, Any]" = {}
        self._readers: "dict[str, Any]" = {}

    def advertise(self, topic: str) -> None:
        """Makes the writer early, since what is written before a reader has found the writer is lost."""
        from cyclonedds.pub import DataWriter

        self._writers[topic] = DataWriter(self._participant, self._topics[topic])

    def write(self, topic: str, message: Any) -> None:
        self._writers[topic].write(self._types.sample(self._kinds[topic], message))

    def take(self, topic: str) -> "list[Any]":
        """What others have written since the last call."""
        if topic not in self._readers:
            from cyclonedds.core import Policy, Qos
            from cyclonedds.sub import DataReader

            qos = Qos(Policy.History.KeepLast(BACKLOG), Policy.IgnoreLocal.Participant)
            self._readers[topic] = DataReader(self._participant, self._topics[topic], qos)
        samples = self._readers[topic].take(BACKLOG)
        return [_message(self._kinds[topic], sample) for sample in samples if sample.sample_info.valid_data]

    def close(self) -> None:
        """cyclonedds ends an entity when its last reference goes."""
        vars(self).clear()


def _pass_bytes_through(kind: Any) -> None:
    """A sample of this class then holds its `data`, which cyclonedds neither packs nor unpacks."""
    kind.__init__ = lambda self, data: setattr(self, "data", data)
    kind.serialize = lambda self, **options: self.data
    kind.deserialize = staticmethod(lambda data, **options: kind(data))


class Types:
    """cyclonedds's classes for Unitree's types. A reader may refuse a writer whose type has another hash."""

    def __init__(self) -> None:
        from cyclonedds.idl import types

        octet = getattr(types, "byte", types.uint8)  # 0.10 has no `byte`. In later versions `uint8` has another hash
        self._known = {code: getattr(types, name) for code, name in NUMBERS.items()}
        self._known.update({"B": octet, "?": bool, "string": str, "bytes": types.sequence[octet]})
        self._made: "dict[tuple[str, str], Any]" = {}

    def of(self, kind: Any) -> Any:
        if isinstance(kind, Message):
            return self._struct(kind.package, kind.name, raw=True)
        return self._struct("unitree_api", f"{kind.__name__}_")

    def sample(self, kind: Any, message: Any) -> Any:
        def new(name: str, *values: Any) -> Any:
            return self._struct("unitree_api", name)(*values)

        if isinstance(kind, Message):
            return self.of(kind)(message)
        identity = new("RequestIdentity_", message.id, message.api_id)
        if kind is Request:
            header = new("RequestHeader_", identity, new("RequestLease_", 0), new("RequestPolicy_", 0, False))
            return new("Request_", header, "{}", [])
        return new(
            "Response_", new("ResponseHeader_", identity, new("ResponseStatus_", message.code)), message.data, []
        )

    def _struct(self, package: str, name: str, raw: bool = False) -> Any:
        from cyclonedds.idl import annotations, make_idl_struct, types

        if (package, name) not in self._made:
            members = {}
            for field, kind, length in fields(package, name):
                element = self._struct(package, kind) if kind in TYPES[package] else self._known[kind]
                members[field] = types.array[element, length] if length else element
            made = make_idl_struct(name, f"{package}.msg.dds_.{name}", members)
            if raw:
                _pass_bytes_through(made)
            self._made[package, name] = annotations.final(annotations.autoid("sequential")(made))
        return self._made[package, name]


def _message(kind: Any, sample: Any) -> Any:
    if isinstance(kind, Message):
        return sample.data
    identity = sample.header.identity.id, sample.header.identity.api_id
    return Request(*identity) if kind is Request else Response(*identity, sample.header.status.code, sample.data)

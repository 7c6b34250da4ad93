"""The DDS buses of a rehearsal: on loopback, and in memory."""

import secrets
import socket
from collections import defaultdict
from contextlib import suppress
from typing import Any

from legged_rl.deploy.links.dds import Dds
from legged_rl.errors import UserError

DOMAINS = range(20, 100)  # a real robot's is 0. Those above 100 have ports that Linux hands out to other programs
FIRST_PORT, PORTS_A_DOMAIN = 7400, 250  # as RTPS lays them out


class UnusedDomain(Dds):
    """A DDS participant on loopback, in a domain that no other rehearsal has.

    It claims one by binding the last of the domain's ports.
    """

    def __init__(self, topics: dict[str, Any]) -> None:
        self._claim = socket.socket(type=socket.SOCK_DGRAM)
        for domain in secrets.SystemRandom().sample(DOMAINS, len(DOMAINS)):
            with suppress(OSError):
                self._claim.bind(("127.0.0.1", FIRST_PORT + PORTS_A_DOMAIN * (domain + 1) - 1))
                break
        else:
            self._claim.close()
            raise UserError("every DDS domain that a rehearsal may use is taken by another rehearsal")
        self.loopback_url = f"dds://lo?domain={domain}"
        super().__init__(self.loopback_url, topics)

    def close(self) -> None:
        self._claim.close()
        super().close()


class MemoryBus:
    """Does what `Dds` does, among the `ends` in one process."""

    def __init__(self, ends: list["MemoryBus"]) -> None:
        self.ends, self._arrived = ends, defaultdict[str, list[Any]](list)
        ends.append(self)

    def advertise(self, topic: str) -> None:
        """Does nothing, since every end is found at once."""

    def write(self, topic: str, message: Any) -> None:
        for end in self.ends:
            if end is not self:
                end._arrived[topic].append(message)

    def take(self, topic: str) -> list[Any]:
        return self._arrived.pop(topic, [])

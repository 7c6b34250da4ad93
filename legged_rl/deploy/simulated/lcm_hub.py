"""The server of LCM's `tcpq://`, which joins processes without multicast. LCM has one only in Java."""

import select
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

GREETING = struct.pack(">II", 0x287617FA, 0x0100)  # the server's mark, and the version. A client's is as long
PUBLISH, SUBSCRIBE = 1, 2


@dataclass
class _Client:
    incoming: bytearray = field(default_factory=bytearray)
    outgoing: bytearray = field(default_factory=bytearray)
    greeted: bool = False
    channels: set[str] = field(default_factory=set)


class Hub:
    """A tcpq server that looks like an `lcm.LCM` to its owner.

    It never waits, not even for a client that is stopped.
    """

    def __init__(self) -> None:
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"tcpq://127.0.0.1:{self._server.getsockname()[1]}"
        self._clients: dict[socket.socket, _Client] = {}
        self._handlers: dict[str, Callable[[str, bytes], None]] = {}

    def subscribe(self, channel: str, handler: Callable[[str, bytes], None]) -> None:
        self._handlers[channel] = handler

    def publish(self, channel: str, data: bytes) -> None:
        packet = struct.pack(">I", PUBLISH) + b"".join(
            struct.pack(">I", len(part)) + part for part in (channel.encode(), data)
        )
        for connection, client in self._clients.items():
            if channel in client.channels:
                client.outgoing += packet
                with suppress(OSError):
                    del client.outgoing[: connection.send(client.outgoing)]

    def handle_timeout(self, milliseconds: int) -> int:
        ready, _, _ = select.select([self._server, *self._clients], [], [], milliseconds / 1000)
        for connection in ready:
            if connection is self._server:
                self._accept()
            else:
                self._receive(connection)
        return len(ready)

    def close(self) -> None:
        for connection in (self._server, *self._clients):
            connection.close()

    def _accept(self) -> None:
        connection, _ = self._server.accept()
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(GREETING)
        connection.setblocking(False)
        self._clients[connection] = _Client()

    def _receive(self, connection: socket.socket) -> None:
        client, data = self._clients[connection], b""
        with suppress(ConnectionError):
            data = connection.recv(65536)
        if not data:
            del self._clients[connection]
            return connection.close()
        # LCM writes a message in pieces, and each would wait for our delayed acknowledgement of the one before.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        client.incoming += data
        if not client.greeted and len(client.incoming) >= len(GREETING):
            client.incoming, client.greeted = client.incoming[len(GREETING) :], True
        while client.greeted and (packet := _take_packet(client.incoming)):
            kind, channel, payload = packet
            if kind == SUBSCRIBE:
                client.channels.add(channel)
            elif kind == PUBLISH:
                self.publish(channel, payload)
                if channel in self._handlers:
                    self._handlers[channel](channel, payload)


def _take_packet(stream: bytearray) -> tuple[int, str, bytes] | None:
    """Removes one whole packet from the stream, and returns its kind, channel and payload. None if it is incomplete."""
    kind, parts, end = int.from_bytes(stream[:4]), [b"", b""], 4
    for index in range(1 + (kind == PUBLISH)):
        start, end = end + 4, end + 4 + int.from_bytes(stream[end : end + 4])
        parts[index] = bytes(stream[start:end])
    if end > len(stream):
        return None
    del stream[:end]
    return kind, parts[0].decode(errors="replace"), parts[1]

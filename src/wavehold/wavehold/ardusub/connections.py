"""UDP, TCP and serial connections that behave alike on Linux, macOS and Windows.

Opening one may block. A write never does, and a read only for its timeout. Faults are OSErrors.
"""

import select
import socket
import sys
import time
from contextlib import suppress
from typing import Protocol

CONNECT_TIME, PEER_MEMORY = 2.0, 3.0
MAX_READ = 65535
MAX_DATAGRAMS = 256  # in one read, so that a flood cannot keep the caller from its other work
# More bytes than this, waiting for a slow serial line, would delay every command behind them.
MAX_BACKLOG = 256
POLL_PERIOD = 0.001


class Connection(Protocol):
    def read(self, timeout: float) -> bytes: ...
    def write(self, packet: bytes) -> None: ...
    def close(self) -> None: ...


class Udp:
    """A client sends to `host`. A server listens there, and sends to those that it has heard."""

    def __init__(self, host: str, port: int, server: bool) -> None:
        address, self._server = (socket.gethostbyname(host), port), server
        self._peers = {} if server else {address: 0.0}  # when each was last heard
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        try:
            self._socket.setblocking(False)
            self._socket.bind(address if server else ("", 0))  # Windows reads no unbound socket
        except OSError:
            self._socket.close()
            raise

    def read(self, timeout: float) -> bytes:
        datagrams = []
        for _ in range(MAX_DATAGRAMS):
            if not select.select([self._socket], [], [], timeout)[0]:
                break
            timeout = 0
            # Windows reports here that an earlier datagram found no listener.
            with suppress(BlockingIOError, ConnectionResetError):
                datagram, peer = self._socket.recvfrom(MAX_READ)
                datagrams.append(datagram)
                if self._server:
                    now = time.monotonic()
                    recent = {each: t for each, t in self._peers.items() if now - t < PEER_MEMORY}
                    self._peers = recent | {peer: now}
        return b"".join(datagrams)

    def write(self, packet: bytes) -> None:
        for peer in self._peers:
            self._socket.sendto(packet, peer)

    def close(self) -> None:
        self._socket.close()


class Tcp:
    def __init__(self, host: str, port: int) -> None:
        self._socket = socket.create_connection((host, port), CONNECT_TIME)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setblocking(False)

    def read(self, timeout: float) -> bytes:
        if not select.select([self._socket], [], [], timeout)[0]:
            return b""
        if not (data := self._socket.recv(MAX_READ)):
            raise ConnectionResetError("the other end closed the connection")
        return data

    def write(self, packet: bytes) -> None:
        self._socket.send(packet)

    def close(self) -> None:
        self._socket.close()


class Serial:
    def __init__(self, device: str, baud: int) -> None:
        import serial  # type: ignore[import-untyped, unused-ignore]

        self._port = serial.Serial(device, baud, timeout=0, write_timeout=0)

    def read(self, timeout: float) -> bytes:
        if sys.platform == "win32":  # where select takes only sockets
            deadline = time.perf_counter() + timeout
            while not self._port.in_waiting and time.perf_counter() < deadline:
                time.sleep(POLL_PERIOD)
        else:
            select.select([self._port], [], [], timeout)
        return bytes(self._port.read(MAX_READ))

    def write(self, packet: bytes) -> None:
        if self._port.out_waiting < MAX_BACKLOG:
            self._port.write(packet)

    def close(self) -> None:
        self._port.close()

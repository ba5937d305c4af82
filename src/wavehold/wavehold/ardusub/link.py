"""The direct link to the autopilot: UDP, TCP or serial, opened again whenever it fails."""

import ctypes
import re
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Protocol

from wavehold.ardusub.connections import Connection, Serial, Tcp, Udp
from wavehold.core.errors import WaveholdError

_NETWORK = re.compile(r"(udpin|udpout|udp|tcp):([\w.-]+):(\d{1,5})")
_SERIAL = re.compile(r"(/dev/[^,]+|(?i:COM)\d+)(?:,([1-9]\d{0,7}))?")
_NUMERIC_HOST = re.compile(r"\d+(\.\d+){3}")
MAVROS = re.compile(r"mavros(?::(/?\w+(?:/\w+)*))?")
REOPEN_AFTER, RETRY_PERIOD = 3.0, 0.5


class Link(Protocol):
    problem: str

    def read(self, timeout: float) -> bytes: ...
    def write(self, packets: list[bytes]) -> None: ...
    def close(self) -> None: ...


def listening_port(address: str) -> tuple[str, int] | None:
    match = _NETWORK.fullmatch(address)
    return (match[2], int(match[3])) if match and match[1] in ("udpin", "udp") else None


def free_port() -> int:
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)


def check_address(address: str) -> None:
    network = _NETWORK.fullmatch(address)
    has_port = network and 0 < int(network[3]) < 2**16
    if not (has_port or _SERIAL.fullmatch(address) or MAVROS.fullmatch(address)):
        raise WaveholdError(
            f"link '{address}' is none of: udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT, "
            "/dev/DEVICE[,BAUD], COMn[,BAUD], mavros[:/uas1]"
        )
    if port := listening_port(address):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            try:
                probe.bind(port)
            except (OSError, TypeError) as error:  # the second for a name that is no host's
                raise WaveholdError(f"link '{address}': {_reason(error)}") from None


def _opener(address: str) -> tuple[Callable[[], Connection], bool]:
    """What opens it, and whether that may block."""
    if serial := _SERIAL.fullmatch(address):
        return partial(Serial, serial[1], int(serial[2] or 115200)), True
    if not (network := _NETWORK.fullmatch(address)):
        raise WaveholdError(f"link '{address}' needs ROS")
    kind, host, port = network[1], network[2], int(network[3])
    if kind == "tcp":
        return partial(Tcp, host, port), True
    return partial(Udp, host, port, kind != "udpout"), not _NUMERIC_HOST.fullmatch(host)


class DirectLink:
    """No call waits for longer than its timeout. One thread may read while another writes."""

    def __init__(self, address: str) -> None:
        check_address(address)
        self._address, self.problem = address, ""
        self._connect, self._may_block = _opener(address)
        self._connection: Connection | None = None
        self._lock, self._opening, self._closed = threading.Lock(), False, False
        self._last_data = self._last_try = self._write_failed = -REOPEN_AFTER
        if sys.platform == "win32":  # or each short wait would last 16 ms
            ctypes.windll.winmm.timeBeginPeriod(1)
        self._start_opening()

    def _start_opening(self) -> None:
        self._opening = True
        if self._may_block:
            threading.Thread(target=self._open, daemon=True).start()
        else:
            self._open()

    def _open(self) -> None:
        try:
            connection = self._connect()
        except (OSError, ValueError) as error:
            self._note(error)
        else:
            with self._lock:
                self._last_data, self._connection = time.monotonic(), connection
            if self._closed:
                self._drop()
        self._last_try, self._opening = time.monotonic(), False

    def _note(self, error: Exception) -> None:
        self.problem = f"{self._address}: {_reason(error)}"

    def _drop(self) -> None:
        with self._lock:
            connection, self._connection = self._connection, None
        if connection:
            with suppress(OSError):
                connection.close()

    def read(self, timeout: float) -> bytes:
        now, connection = time.monotonic(), self._connection
        if connection is None:
            if not (self._opening or self._closed or now - self._last_try < RETRY_PERIOD):
                self._start_opening()
            time.sleep(timeout)
            return b""
        try:
            if data := connection.read(timeout):
                self._last_data, self.problem = now, ""
            elif now - self._last_data > REOPEN_AFTER:
                raise TimeoutError("nothing arrives")
        except (OSError, ValueError) as error:  # the second if it was closed meanwhile
            if now - self._write_failed > REOPEN_AFTER:  # which tells more, such as "no route"
                self._note(error)
            self._drop()
            return b""
        return data

    def write(self, packets: list[bytes]) -> None:
        """What cannot be sent now is lost, since a late command is worse than none."""
        if connection := self._connection:
            try:
                for packet in packets:
                    connection.write(packet)
            except (OSError, ValueError) as error:
                self._write_failed = time.monotonic()
                self._note(error)

    def close(self) -> None:
        self._closed = True
        self._drop()

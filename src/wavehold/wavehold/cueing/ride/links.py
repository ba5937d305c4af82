"""The sockets and the serial line. None of them keeps the 100 Hz loop waiting."""

import re
import socket
from typing import Protocol

import serial  # type: ignore[import-untyped, unused-ignore]

from wavehold.core.errors import WaveholdError
from wavehold.cueing.ride.output import PlatformFormat
from wavehold.cueing.ride.template import Splitter

LOOPBACK = "127.0.0.1"
MOST_A_STEP = 100  # packets, so that a flood cannot hold up a step
BITS_A_BYTE, LINE_SHARE = 10, 0.9  # with start and stop bits; the rest lets a late step catch up
WRITE_SECONDS = 0.05


class LinkError(WaveholdError):
    """A packet did not reach the platform, so the next one might be a jump."""


def _address(text: str, option: str) -> tuple[str, int]:
    found = re.fullmatch(r"(?:udp(?:in|out)?:(?://)?)?(?:([\w.-]+):)?(\d{1,5})", text, re.A | re.I)
    if not found or not 0 < int(found[2]) < 2**16:
        raise WaveholdError(f"{option} should be a UDP port or HOST:PORT, got '{text[:60]}'")
    try:
        return socket.gethostbyname(found[1] or LOOPBACK), int(found[2])
    except (OSError, UnicodeError):
        raise WaveholdError(f"{option}: no host is named '{found[1]}'") from None


class Listener:
    """A UDP port, on this computer alone unless the address names another interface."""

    def __init__(self, address: str, option: str) -> None:
        self.host, self.port = _address(address, option)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        if exclusive := getattr(socket, "SO_EXCLUSIVEADDRUSE", None):  # Windows shares otherwise
            self._socket.setsockopt(socket.SOL_SOCKET, exclusive, 1)
        try:
            self._socket.bind((self.host, self.port))
        except OSError as error:
            self._socket.close()
            raise WaveholdError(
                f"{option}: cannot listen on {self.host}:{self.port} ({error.strerror})"
            ) from None
        self._socket.setblocking(False)

    def receive(self) -> list[tuple[bytes, str]]:
        """The packets that wait, each with its sender's host."""
        packets = []
        for _ in range(MOST_A_STEP):
            try:
                packet, (host, _) = self._socket.recvfrom(2**16)
            except BlockingIOError:
                break
            packets.append((packet, host))
        return packets

    def close(self) -> None:
        self._socket.close()


class Link(Protocol):
    def send(self, packet: bytes) -> None: ...

    def replies(self) -> list[bytes]: ...

    def close(self) -> None: ...


class UdpLink:
    def __init__(self, address: str, measured: str | None) -> None:
        self._host, self._port = _address(address, "--send")
        self._replies = Listener(measured, "--measured") if measured else None
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        try:
            self._socket.connect((self._host, self._port))  # so that a closed port is reported
        except OSError as error:
            self.close()
            raise WaveholdError(f"--send: cannot reach {self._host} ({error.strerror})") from None

    def send(self, packet: bytes) -> None:
        try:
            self._socket.send(packet)
        except OSError as error:
            raise LinkError(
                f"{self._host}:{self._port} takes no packets ({error.strerror})"
            ) from None

    def replies(self) -> list[bytes]:
        heard = self._replies.receive() if self._replies else []
        return [packet for packet, host in heard if host == self._host]

    def close(self) -> None:
        self._socket.close()
        if self._replies:
            self._replies.close()


class SerialLink:
    def __init__(self, device: str, baud: int, stated: PlatformFormat) -> None:
        if (needed := stated.longest * BITS_A_BYTE * stated.rate / LINE_SHARE) > baud:
            raise WaveholdError(
                f"{stated.rate} packets a second of up to {stated.longest} bytes need "
                f"{needed:.0f} baud; raise --baud, or lower the format's rate"
            )
        self._device, self._splitter = device, Splitter(stated.reply) if stated.reply else None
        try:
            self._line = serial.Serial(
                device, baud, timeout=0, write_timeout=WRITE_SECONDS, exclusive=True
            )
        except (OSError, ValueError) as error:
            raise WaveholdError(
                f"--send is neither udp:HOST:PORT nor a serial port that opens ({error})"
            ) from None
        # What waits in the line's queue reaches the platform late, and so would a stop.
        self._most_queued = max(baud * WRITE_SECONDS / BITS_A_BYTE, 4 * stated.longest)

    def send(self, packet: bytes) -> None:
        try:
            if self._line.out_waiting > self._most_queued:
                raise OSError("it does not keep up")
            self._line.write(packet)
        except OSError as error:
            raise LinkError(f"{self._device} takes no packets ({error})") from None

    def replies(self) -> list[bytes]:
        try:
            data = self._line.read(self._line.in_waiting)  # also when unused, or its sender blocks
        except OSError as error:
            raise LinkError(f"{self._device} is gone ({error})") from None
        return self._splitter.add(data) if self._splitter else []

    def close(self) -> None:
        self._line.close()


def open_link(target: str, baud: int, measured: str | None, stated: PlatformFormat) -> Link:
    if not re.match(r"udp|[\w.-]*:?\d+$", target, re.I) or re.fullmatch(r"com\d+", target, re.I):
        if measured:
            raise WaveholdError("--measured is for UDP; a serial line carries its own replies")
        return SerialLink(target, baud, stated)
    if bool(measured) != bool(stated.reply):
        raise WaveholdError("over UDP, a reply in the format and --measured PORT need each other")
    return UdpLink(target, measured)

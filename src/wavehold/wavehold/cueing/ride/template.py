"""A packet as the user states it: fixed bytes, with `{name:type}` wherever a number stands.

The template is only ever split into these parts. Nothing in it is evaluated.
"""

import re
import string
import struct
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import xor
from typing import Literal

from fastcrc import crc16

from wavehold.core.errors import WaveholdError

ByteOrder = Literal["little", "big"]
BINARY = {"i8": "b", "u8": "B", "i16": "h", "u16": "H", "i32": "i", "u32": "I"}
BINARY |= {"i64": "q", "u64": "Q", "f32": "f", "f64": "d"}
# Each is taken over all the bytes before it, and has this many bits.
CHECKSUMS: dict[str, tuple[Callable[[bytes], int], int]] = {
    "sum": (lambda data: sum(data) % 256, 8),
    "xor": (lambda data: reduce(xor, data, 0), 8),
    "crc16": (crc16.modbus, 16),
}
SKIP, REST = "skip", "rest"
MAX_BYTES = 1400  # one datagram that Ethernet does not split
_TEXT = re.compile(r"\+?0?(?P<width>[1-9]\d?)?(?:(?:\.(?P<decimals>\d))?f|(?P<whole>[dxX]))", re.A)
# Atomic, so that no packet can make the search slow. Python 3.11.2 gets possessive groups wrong.
_NUMBER = rb"(?>[ \t]*+[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf(?:inity)?)))"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class PacketError(WaveholdError):
    """A packet that is not of the expected format."""


@dataclass(frozen=True)
class Field:
    name: str
    spec: str
    binary: struct.Struct | None = None
    width: int = 0  # in bytes; 0 where it varies
    step: float = 0.0  # the least change that it can carry; 0 for a binary float
    radix: int = 10

    def __str__(self) -> str:
        return f"{{{self.name}:{self.spec}}}" if self.spec else f"{{{self.name}}}"

    @property
    def count(self) -> int:
        """How many whole numbers from 0 up fit; 2³² where the width varies."""
        if self.binary:
            return int(256**self.width // (2 if self.spec[0] == "i" else 1))
        return int(self.radix**self.width) if self.width else 2**32

    def write(self, number: float) -> bytes:
        """A number that does not fit is an error: it is never wrapped or clipped."""
        try:
            value = round(number) if self.step == 1 else number
            if self.binary:
                return self.binary.pack(value)
            text = format(value, self.spec or ".6f")
            if (self.width or len(text)) == len(text) and (self.radix == 10 or value >= 0):
                return text.encode()
        except (struct.error, OverflowError, ValueError):
            pass
        raise WaveholdError(f"{number:g} does not fit {self}")

    def read(self, data: bytes) -> float:
        if self.binary:
            return float(self.binary.unpack(data)[0])
        try:
            return float(int(data, 16) if self.radix == 16 else data)
        except (ValueError, OverflowError):
            raise PacketError(f"its {self} is not a number") from None

    def pattern(self) -> bytes:
        if self.name == REST:
            return rb".*"
        if self.width:
            return rb".{%d}" % self.width
        return rb"[0-9a-fA-F]++" if self.radix == 16 else _NUMBER


def _field(name: str, spec: str, order: ByteOrder) -> Field:
    if name == SKIP and re.fullmatch(r"[1-9]\d{0,3}", spec, re.A):
        return Field(name, spec, width=int(spec))
    if code := BINARY.get(spec.lower()):
        packing = struct.Struct((">" if order == "big" else "<") + code)
        return Field(name, spec.lower(), packing, packing.size, float(code not in "fd"))
    if not spec:
        return Field(name, spec, step=1.0 if name in (*CHECKSUMS, "count") else 1e-6)
    if not (text := _TEXT.fullmatch(spec)):
        raise WaveholdError(
            f"{{{name}:{spec[:20]}}} has an unknown type; use text such as .3f, d, 04d or 02X, "
            f"or one of: {', '.join(BINARY)}"
        )
    step = 1.0 if text["whole"] else 10.0 ** -int(text["decimals"] or 6)
    return Field(name, spec, None, int(text["width"] or 0), step, 16 if spec[-1] in "xX" else 10)


def _fixed_bytes(text: str) -> bytes:
    """YAML resolves escapes only between double quotes, so any that are left are resolved here."""
    text = re.sub(
        r"\\(?:([nrt])|x([0-9a-fA-F]{2}))",
        lambda found: _ESCAPES[found[1]] if found[1] else chr(int(found[2], 16)),
        text,
    )
    try:
        return text.encode("latin-1")
    except UnicodeEncodeError as error:
        raise WaveholdError(
            f"'{text[error.start]}' is not one byte; use plain quotes, and \\xNN for a byte"
        ) from None


def _parts(text: str, names: Collection[str], order: ByteOrder) -> list[bytes | Field]:
    doubling = "a brace that is part of the packet is written twice"
    try:
        pieces = list(string.Formatter().parse(text))
    except ValueError:
        raise WaveholdError(f"its braces do not pair up; {doubling}") from None
    parts: list[bytes | Field] = []
    for fixed, name, spec, conversion in pieces:
        if fixed:
            parts.append(_fixed_bytes(fixed))
        if name is None:
            continue
        if conversion or name.strip().lower() not in (*names, *CHECKSUMS):
            known = " ".join((*names, *CHECKSUMS))
            raise WaveholdError(f"{{{name[:20]}}} is not one of: {known}; {doubling}")
        field = _field(name.strip().lower(), (spec or "").strip(), order)
        if parts and isinstance(last := parts[-1], Field) and not last.width:
            raise WaveholdError(f"nothing shows where {last} ends and {field} starts")
        if field.name in CHECKSUMS and (
            field.step != 1 or field.count < 2 ** CHECKSUMS[field.name][1]
        ):
            raise WaveholdError(f"{field} cannot hold that checksum")
        parts.append(field)
    return parts


class Template:
    def __init__(self, text: str, names: Collection[str], order: ByteOrder) -> None:
        """`names` are those that may stand in it, beside the checksums."""
        self.parts = _parts(text, names, order)
        self.fields = [part for part in self.parts if isinstance(part, Field)]
        self.names = {field.name for field in self.fields}
        if any(isinstance(part, Field) and part.name == REST for part in self.parts[:-1]):
            raise WaveholdError(f"{{{REST}}} must come last")
        self._text = not any(field.binary or field.spec.isdigit() for field in self.fields)
        patterns = [self._pattern(part) for part in self.parts]
        self._in_stream = re.compile(b"".join(patterns), re.DOTALL)
        if self._text:  # senders differ in how they end a datagram's line
            if self.parts and isinstance(last := self.parts[-1], bytes):
                patterns[-1] = self._pattern(last.rstrip())
            patterns.append(rb"[\s\0]*+")
        self._whole = re.compile(b"".join(patterns), re.DOTALL)

    def _pattern(self, part: bytes | Field) -> bytes:
        if isinstance(part, Field):
            return b"(%s)" % part.pattern()
        if self._text:
            return rb"\r?\n".join(map(re.escape, re.split(rb"\r?\n", part)))
        return re.escape(part)

    def write(self, numbers: Mapping[str, float]) -> bytes:
        packet = b""
        for part in self.parts:
            if isinstance(part, bytes):
                packet += part
            elif part.name in CHECKSUMS:
                packet += part.write(CHECKSUMS[part.name][0](packet))
            else:
                packet += part.write(numbers[part.name])
        return packet

    def read(self, packet: bytes) -> dict[str, float]:
        if not (found := self._whole.fullmatch(packet)):
            raise PacketError(f"its {len(packet)} bytes do not match the stated packet")
        numbers = {}
        for group, field in enumerate(self.fields, start=1):
            if field.name in CHECKSUMS:
                if field.read(found[group]) != CHECKSUMS[field.name][0](
                    packet[: found.start(group)]
                ):
                    raise PacketError(f"its {field} is wrong")
            elif field.name not in (SKIP, REST):
                numbers[field.name] = field.read(found[group])
        return numbers

    def find(self, stream: bytes) -> tuple[int, int] | None:
        """Where the first packet in a stream of bytes starts and ends."""
        return found.span() if (found := self._in_stream.search(stream)) else None


class Splitter:
    """Cuts a serial line's bytes into packets."""

    def __init__(self, template: Template) -> None:
        last = template.parts[-1]
        if len(template.parts) == len(template.fields) or (
            isinstance(last, Field) and not last.width
        ):
            raise WaveholdError(
                "on a serial line, nothing shows where the reply ends; end it with fixed bytes, "
                "such as \\n"
            )
        self._template, self._bytes, self._in_step = template, b"", False

    def add(self, data: bytes) -> list[bytes]:
        """Only a packet that directly follows another counts: any other may have lost its start."""
        packets, self._bytes = [], self._bytes + data
        if len(self._bytes) > 2 * MAX_BYTES:
            self._bytes, self._in_step = self._bytes[-2 * MAX_BYTES :], False
        while span := self._template.find(self._bytes):
            if self._in_step and not span[0]:
                packets.append(self._bytes[: span[1]])
            self._bytes, self._in_step = self._bytes[span[1] :], True
        return packets

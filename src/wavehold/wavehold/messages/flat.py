"""CDR encoding of the ROS 2 messages that are a header followed by float64 values.

Sensors, odometry and commands are all of this shape. Building them as nested objects would cost
a node more than its real work.
"""

import struct
from collections.abc import Sequence
from functools import cache

_LITTLE_ENDIAN = b"\0\1\0\0"
_ORDERS = (">", "<")  # by the second byte
_STAMPS, _LENGTHS = ([struct.Struct(order + kinds) for order in _ORDERS] for kinds in ("iI", "I"))
_SEQUENCE_OF_ONE = _LITTLE_ENDIAN + struct.pack("<I", 1)


def pack_text(text: str) -> bytes:
    data = text.encode()
    return struct.pack("<I", len(data) + 1) + data + b"\0"


@cache
def _layout(frames: tuple[str, ...], count: int, lead: bytes) -> tuple[struct.Struct, bytes]:
    names = b""
    for frame in frames:
        names += bytes(-len(names) % 4) + pack_text(frame)
    padding = (4 - len(lead) - len(names)) % 8
    return struct.Struct(f"<{len(lead)}siI{len(names) + padding}s{count}d"), names


def split_time(t: float) -> tuple[int, int]:
    """Seconds and nanoseconds, to the microsecond that a float holds."""
    return divmod(round(t * 1e6) * 1000, 10**9)


def pack(t: float, frames: tuple[str, ...], numbers: Sequence[float]) -> bytes:
    """`frames` is the header's, and then any child frame."""
    layout, names = _layout(frames, len(numbers), _LITTLE_ENDIAN)
    return layout.pack(_LITTLE_ENDIAN, *split_time(t), names, *numbers)


def pack_one_of_many(t: float, frames: tuple[str, ...], numbers: Sequence[float]) -> bytes:
    """A message that is a sequence of such messages, with one in it."""
    layout, names = _layout(frames, len(numbers), _SEQUENCE_OF_ONE)
    return layout.pack(_SEQUENCE_OF_ONE, *split_time(t), names, *numbers)


def stamp_of(data: bytes) -> float:
    seconds, nanoseconds = _STAMPS[data[1]].unpack_from(data, 4)
    return float(seconds + nanoseconds * 1e-9)


@cache
def _numbers(order: int, count: int) -> struct.Struct:
    return struct.Struct(f"{_ORDERS[order]}{count}d")


def unpack(data: bytes, frames: int, count: int) -> tuple[float, tuple[float, ...], str]:
    """The stamp, the numbers, and the text that follows them in some messages."""
    order, at = data[1], 12
    for _ in range(frames):
        at += -at % 4
        at += 4 + _LENGTHS[order].unpack_from(data, at)[0]
    at += (4 - at) % 8  # alignment counts from the end of the first four bytes
    text = data[at + 8 * count + 4 :].rstrip(b"\0").decode(errors="replace")
    return stamp_of(data), _numbers(order, count).unpack_from(data, at), text

"""The messages of an MCAP file or a ROS 1 bag that was cut short, and so has no index."""

import bz2
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["Message", "Topic", "mcap_messages", "ros1_messages", "zstd"]

_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}
MAX_CHUNK_BYTES = 2**30
_DAMAGE = (struct.error, LookupError, ValueError, OSError, RuntimeError, zstd.ZstdError)
SCHEMA, CHANNEL, MCAP_MESSAGE, MCAP_CHUNK = 3, 4, 5, 6
ROS1_MESSAGE, ROS1_CHUNK, CONNECTION = b"\x02", b"\x05", b"\x07"


class Topic(NamedTuple):
    name: str
    kind: str
    definition: str  # empty where the bag has none


Message = tuple[Topic, int, bytes]  # with the recorder's time in nanoseconds


def _unpacked(data: memoryview, compression: bytes) -> memoryview:
    """As much of a chunk as is there."""
    if compression in (b"", b"none"):
        return data
    return memoryview(_DECOMPRESSORS[compression]().decompress(data, MAX_CHUNK_BYTES))


def _sized(data: memoryview, at: int) -> tuple[memoryview, int]:
    end = at + 4 + struct.unpack_from("<I", data, at)[0]
    return data[at + 4 : end], end


def _mcap_records(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at + 9 <= len(data):
        kind, length = struct.unpack_from("<BQ", data, at)
        body, at = data[at + 9 : at + 9 + length], at + 9 + length
        if kind == MCAP_CHUNK:
            with suppress(*_DAMAGE):  # the chunks after a damaged one may be whole
                compression, start = _sized(body, 28)
                yield from _mcap_records(_unpacked(body[start + 8 :], bytes(compression)))
        elif len(body) == length:
            yield kind, body


def mcap_messages(data: memoryview) -> Iterator[Message]:
    schemas, topics = {0: ("", "")}, dict[int, Topic]()
    for kind, body in _mcap_records(data[8:]):
        with suppress(*_DAMAGE):
            if kind == MCAP_MESSAGE:
                channel, _, time = struct.unpack_from("<HIQ", body)
                yield topics[channel], time, bytes(body[22:])
            elif kind == SCHEMA:
                name, at = _sized(body, 2)
                definition = _sized(body, _sized(body, at)[1])[0]
                schemas[struct.unpack_from("<H", body)[0]] = (
                    str(name, "utf-8"),
                    str(definition, "utf-8"),
                )
            elif kind == CHANNEL:
                channel, schema = struct.unpack_from("<HH", body)
                topics[channel] = Topic(str(_sized(body, 4)[0], "utf-8"), *schemas[schema])


def _ros1_header(data: memoryview) -> dict[bytes, bytes]:
    fields, at = {}, 0
    while at < len(data):
        field, at = _sized(data, at)
        name, _, fields[name] = bytes(field).partition(b"=")
    return fields


def _ros1_records(data: memoryview) -> Iterator[tuple[dict[bytes, bytes], memoryview]]:
    at = 0
    with suppress(*_DAMAGE):
        while at < len(data):
            head, start = _sized(data, at)
            header, (body, at) = _ros1_header(head), _sized(data, start)
            if header[b"op"] == ROS1_CHUNK:
                # A recorder writes a chunk's length only when it closes the chunk.
                body, at = (body, at) if len(body) else (data[at:], len(data))
                yield from _ros1_records(_unpacked(body, header[b"compression"]))
            elif at <= len(data):
                yield header, body


def ros1_messages(data: memoryview) -> Iterator[Message]:
    topics: dict[bytes, Topic] = {}
    for header, body in _ros1_records(data[len("#ROSBAG V2.0\n") :]):
        with suppress(*_DAMAGE):
            if header[b"op"] == ROS1_MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                yield topics[header[b"conn"]], seconds * 10**9 + nanoseconds, bytes(body)
            elif header[b"op"] == CONNECTION:
                details = _ros1_header(body)
                kind = details[b"type"].decode().replace("/", "/msg/")
                topics[header[b"conn"]] = Topic(
                    header[b"topic"].decode(), kind, details[b"message_definition"].decode()
                )

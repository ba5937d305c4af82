"""The messages in the records of an MCAP file or a ROS 1 bag, whole, damaged or cut short.

rosbags needs a sound index, and copies every message of a chunk. Here a message of no use, such
as a camera's, is stepped over.
"""

import bz2
import re
import struct
import sys
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import lz4.frame

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["McapRecords", "Message", "Records", "Ros1Records", "Topic", "zstd"]

_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}
MAX_CHUNK_BYTES = 2**30
_DAMAGE = (struct.error, LookupError, ValueError, OSError, RuntimeError, zstd.ZstdError)
SCHEMA, CHANNEL, MCAP_MESSAGE, MCAP_CHUNK = 3, 4, 5, 6
_MCAP_RECORD, _MCAP_MESSAGE = struct.Struct("<BQ"), struct.Struct("<H4xq8x")
ROS1_CHUNK, CONNECTION = b"\x05", b"\x07"
# A message's header, with its three fields in any order, and its length.
_ROS1_MESSAGE = re.compile(
    rb"\x26\0\0\0(?:\x04\0\0\0op=\x02|\x09\0\0\0conn=(.{4})|\x0d\0\0\0time=(.{8})){3}(.{4})",
    re.DOTALL,
)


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


@dataclass
class Records(ABC):
    """A walk over records. It learns the topics that it meets, beyond those of an index."""

    topics: dict[int, Topic]
    wanted: Collection[str] | None  # None gives every message, without its content
    damaged: bool = False
    _schemas: dict[int, tuple[str, str]] = field(default_factory=lambda: {0: ("", "")})

    @abstractmethod
    def messages(self, data: memoryview) -> Iterator[Message]: ...

    @contextmanager
    def _past_damage(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE:
            self.damaged = True


class McapRecords(Records):
    def messages(self, data: memoryview) -> Iterator[Message]:
        topics, wanted, end, size = self.topics, self.wanted, 0, len(data)
        while (start := end + _MCAP_RECORD.size) <= size:
            kind, length = _MCAP_RECORD.unpack_from(data, end)
            end = start + length
            if kind != MCAP_MESSAGE:
                with self._past_damage():
                    if kind == MCAP_CHUNK:
                        yield from self._chunk(data[start:end])
                    elif end <= size:
                        self._learn(kind, data[start:end])
            elif (content := start + _MCAP_MESSAGE.size) <= end <= size:
                channel, time = _MCAP_MESSAGE.unpack_from(data, start)
                if (topic := topics.get(channel)) and (wanted is None or topic.name in wanted):
                    yield topic, time, data[content:end].tobytes() if wanted else b""

    def _chunk(self, body: memoryview) -> Iterator[Message]:
        (checksum,), (compression, at) = struct.unpack_from("<I", body, 24), _sized(body, 28)
        records = _unpacked(body[at + 8 :], bytes(compression))
        self.damaged |= bool(checksum) and zlib.crc32(records) != checksum
        return self.messages(records)

    def _learn(self, kind: int, body: memoryview) -> None:
        if kind == SCHEMA:
            (key,), (name, at) = struct.unpack_from("<H", body), _sized(body, 2)
            definition = _sized(body, _sized(body, at)[1])[0]
            self._schemas[key] = str(name, "utf-8"), str(definition, "utf-8")
        elif kind == CHANNEL:
            key, schema = struct.unpack_from("<HH", body)
            if key not in self.topics:
                self.topics[key] = Topic(str(_sized(body, 4)[0], "utf-8"), *self._schemas[schema])


def _ros1_header(data: memoryview) -> dict[bytes, bytes]:
    fields, at = {}, 0
    while at < len(data):
        entry, at = _sized(data, at)
        name, _, fields[name] = bytes(entry).partition(b"=")
    return fields


class Ros1Records(Records):
    def messages(self, data: memoryview) -> Iterator[Message]:
        topics, wanted, end, size = self.topics, self.wanted, 0, len(data)
        with self._past_damage():
            while end < size:
                if found := _ROS1_MESSAGE.match(data, end):
                    key, seconds, nanos, length = struct.unpack("<4I", b"".join(found.groups(b"")))
                    end = (start := found.end()) + length
                    topic = topics.get(key)
                    if topic and end <= size and (wanted is None or topic.name in wanted):
                        content = data[start:end].tobytes() if wanted else b""
                        yield topic, seconds * 10**9 + nanos, content
                    continue
                head, start = _sized(data, end)
                header, (body, end) = _ros1_header(head), _sized(data, start)
                if header[b"op"] == ROS1_CHUNK:
                    # A recorder writes a chunk's length only when it closes the chunk.
                    body, end = (body, end) if len(body) else (data[end:], size)
                    with self._past_damage():
                        yield from self.messages(_unpacked(body, header[b"compression"]))
                elif header[b"op"] == CONNECTION and end <= size:
                    with self._past_damage():
                        self._learn(header, _ros1_header(body))

    def _learn(self, header: dict[bytes, bytes], details: dict[bytes, bytes]) -> None:
        kind = details[b"type"].decode().replace("/", "/msg/")
        topic = Topic(header[b"topic"].decode(), kind, details[b"message_definition"].decode())
        self.topics.setdefault(int.from_bytes(header[b"conn"], "little"), topic)

"""MCAP files and ROS 1 bags. rosbags reads the index, and the records are parsed here.

rosbags refuses a file with no valid index, and the mcap package stops at the first bad chunk.
These parsers skip damage, read a partial chunk, and never copy a message that is not wanted.
"""

import bz2
import mmap
import re
import struct
import sys
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import lz4.frame
from rosbags import rosbag1
from rosbags.rosbag2.storage_mcap import McapReader

from wavehold.logs.binary import memory_map
from wavehold.logs.storage import CUT_SHORT, Message, Storage, Topic, zstd

DAMAGED = "is damaged in places; its intact messages were read"
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}
MAX_CHUNK_BYTES = 2**30
_PARSE_ERRORS = (struct.error, LookupError, ValueError, OSError, RuntimeError, zstd.ZstdError)
SCHEMA, CHANNEL, MCAP_MESSAGE, MCAP_CHUNK = 3, 4, 5, 6
_MCAP_RECORD, _MCAP_MESSAGE = struct.Struct("<BQ"), struct.Struct("<H4xq8x")
ROS1_CHUNK, CONNECTION = b"\x05", b"\x07"
# A message's header, with its three fields in any order, and its length.
_ROS1_MESSAGE = re.compile(
    rb"\x26\0\0\0(?:\x04\0\0\0op=\x02|\x09\0\0\0conn=(.{4})|\x0d\0\0\0time=(.{8})){3}(.{4})",
    re.DOTALL,
)
Wanted = Collection[str] | None  # topic names; None gives every message, without its content


def _decompress(data: memoryview, compression: bytes) -> memoryview:
    """A chunk that is cut short gives as much as it holds."""
    if compression in (b"", b"none"):
        return data
    return memoryview(_DECOMPRESSORS[compression]().decompress(data, MAX_CHUNK_BYTES))


def _length_prefixed(data: memoryview, at: int) -> tuple[memoryview, int]:
    """The bytes that follow a 32-bit length, and the offset after them."""
    end = at + 4 + struct.unpack_from("<I", data, at)[0]
    return data[at + 4 : end], end


class ChunkedStorage(Storage, ABC):
    first_record: int  # its offset in the file

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._data = memory_map(path)
        self._chunks: list[tuple[int, int, Collection[int]]] = []  # start, end and topic ids
        try:
            self._read_index(path)
        except Exception:  # rosbags raises many kinds of error on a damaged file
            self.problem, self._chunks = CUT_SHORT, []
            self._count(self.messages(None))

    @abstractmethod
    def _read_index(self, path: Path) -> None: ...

    @abstractmethod
    def _parse(self, data: memoryview, wanted: Wanted) -> Iterator[Message]:
        """Yield the messages in a run of records, and add the topics that the records define."""

    def _set_topics(self, connections: list[Any], counts: Counter[int], times: list[int]) -> None:
        for each in connections:
            self.topics[each.id] = Topic(each.topic, each.msgtype, each.msgdef.data)
            self.counts[self.topics[each.id]] += counts[each.id]
        self.times = times if self.counts.total() else []

    def messages(self, wanted: Wanted) -> Iterator[Message]:
        ids = self._ids(wanted or ())
        for start, end, in_chunk in self._chunks or [(self.first_record, len(self._data), ())]:
            if not in_chunk or ids.intersection(in_chunk):
                yield from self._parse(memoryview(self._data)[start:end], wanted)
                if sys.platform != "win32":  # or the whole file stays in our memory
                    self._data.madvise(mmap.MADV_DONTNEED)

    @contextmanager
    def _skipping_damage(self) -> Iterator[None]:
        try:
            yield
        except _PARSE_ERRORS:
            self.problem = self.problem or DAMAGED


class McapStorage(ChunkedStorage):
    format, first_record = "rosbag2 MCAP", 8

    def __init__(self, path: Path) -> None:
        self._schemas = {0: ("", "")}  # each type's name and definition; id 0 means no schema
        super().__init__(path)

    def _read_index(self, path: Path) -> None:
        reader = McapReader(path)
        reader.open()
        with closing(reader):
            for chunk in reader.chunks:
                end = chunk.chunk_start_offset + chunk.chunk_length
                self._chunks.append((chunk.chunk_start_offset, end, chunk.message_index_offsets))
            counts = Counter({each.id: each.msgcount for each in reader.connections})
            times = [reader.metadata.start_time, reader.metadata.end_time - 1]
            self._set_topics(reader.connections, counts, times)

    def _parse(self, data: memoryview, wanted: Wanted) -> Iterator[Message]:
        topics, end, size = self.topics, 0, len(data)
        while (start := end + _MCAP_RECORD.size) <= size:
            opcode, length = _MCAP_RECORD.unpack_from(data, end)
            end = start + length
            if opcode != MCAP_MESSAGE:
                with self._skipping_damage():
                    if opcode == MCAP_CHUNK:
                        yield from self._parse(self._chunk_records(data[start:end]), wanted)
                    elif end <= size:
                        self._add_definition(opcode, data[start:end])
            elif length >= _MCAP_MESSAGE.size and end <= size:
                channel, time = _MCAP_MESSAGE.unpack_from(data, start)
                topic = topics.get(channel)
                if topic and (wanted is None or topic.name in wanted):
                    content = data[start + _MCAP_MESSAGE.size : end].tobytes() if wanted else b""
                    yield topic, time, content

    def _chunk_records(self, body: memoryview) -> memoryview:
        (checksum,) = struct.unpack_from("<I", body, 24)
        compression, at = _length_prefixed(body, 28)
        records = _decompress(body[at + 8 :], bytes(compression))
        if checksum and zlib.crc32(records) != checksum:  # 0 means that there is none
            self.problem = self.problem or DAMAGED
        return records

    def _add_definition(self, opcode: int, body: memoryview) -> None:
        if opcode == SCHEMA:
            (key,) = struct.unpack_from("<H", body)
            name, at = _length_prefixed(body, 2)
            _encoding, at = _length_prefixed(body, at)
            definition, _ = _length_prefixed(body, at)
            self._schemas[key] = str(name, "utf-8"), str(definition, "utf-8")
        elif opcode == CHANNEL:
            key, schema = struct.unpack_from("<HH", body)
            if key not in self.topics:
                name, _ = _length_prefixed(body, 4)
                self.topics[key] = Topic(str(name, "utf-8"), *self._schemas[schema])


def _ros1_header(data: memoryview) -> dict[bytes, bytes]:
    fields, at = {}, 0
    while at < len(data):
        entry, at = _length_prefixed(data, at)
        name, _, value = bytes(entry).partition(b"=")
        fields[name] = value
    return fields


class _Ros1ChunkIndex(rosbag1.Reader):
    def read_index_data(self, *_: Any, **__: Any) -> None:
        """Skip the entry for each message, which would take most of the time and memory."""


class Ros1Storage(ChunkedStorage):
    format, first_record = "ROS 1 bag", 13

    def _read_index(self, path: Path) -> None:
        with _Ros1ChunkIndex(path) as reader:
            counts = Counter[int]()
            for info in reader.chunk_infos:
                counts.update(info.connection_counts)
                end = reader.chunks[info.pos].datapos + reader.chunks[info.pos].datasize
                self._chunks.append((info.pos, end, info.connection_counts))
            self._set_topics(reader.connections, counts, [reader.start_time, reader.end_time - 1])

    def _parse(self, data: memoryview, wanted: Wanted) -> Iterator[Message]:
        topics, end, size = self.topics, 0, len(data)
        with self._skipping_damage():
            while end < size:
                if found := _ROS1_MESSAGE.match(data, end):
                    key, seconds, nanos, length = struct.unpack("<4I", b"".join(found.groups(b"")))
                    start, end = found.end(), found.end() + length
                    topic = topics.get(key)
                    if topic and end <= size and (wanted is None or topic.name in wanted):
                        content = data[start:end].tobytes() if wanted else b""
                        yield topic, seconds * 10**9 + nanos, content
                    continue
                head, start = _length_prefixed(data, end)
                header = _ros1_header(head)
                body, end = _length_prefixed(data, start)
                if header[b"op"] == ROS1_CHUNK:
                    if not len(body):  # a recorder writes the length when it closes the chunk
                        body, end = data[end:], size
                    with self._skipping_damage():
                        yield from self._parse(_decompress(body, header[b"compression"]), wanted)
                elif header[b"op"] == CONNECTION and end <= size:
                    with self._skipping_damage():
                        self._add_definition(header, _ros1_header(body))

    def _add_definition(self, header: dict[bytes, bytes], details: dict[bytes, bytes]) -> None:
        msgtype = details[b"type"].decode().replace("/", "/msg/")
        topic = Topic(header[b"topic"].decode(), msgtype, details[b"message_definition"].decode())
        self.topics.setdefault(int.from_bytes(header[b"conn"], "little"), topic)

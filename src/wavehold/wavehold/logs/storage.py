"""One file of a bag, whatever its container: what it holds, and its messages. Never written to."""

import mmap
import os
import shutil
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from rosbags.rosbag1 import Reader as Ros1Reader
from rosbags.rosbag2.storage_mcap import McapReader

from wavehold.errors import WaveholdError
from wavehold.logs.magic import MCAP, ROS1, SQLITE, ZSTD, magic
from wavehold.logs.salvage import Message, Topic, mcap_messages, ros1_messages, zstd

ROS1_FORMAT = "ROS 1 bag"
MAX_UNPACKED_BYTES = 50_000_000_000
_WHOLE = "typeof(timestamp) = 'integer' AND typeof(data) = 'blob'"
CUT = "was cut short or not closed; read as far as it goes"


@dataclass
class Storage:
    format: str
    messages: Callable[[Collection[str]], Iterator[Message]]  # of the topics with these names
    counts: Counter[Topic] = field(default_factory=Counter)
    times: list[int] = field(default_factory=list)  # the first and last, if there are any
    problem: str = ""


def open_storage(path: Path, stack: ExitStack) -> Storage:
    """Whatever has to stay open or be removed afterwards goes on `stack`."""
    start = magic(path)
    if start.startswith(ZSTD):
        return _compressed(path, stack)
    if start.startswith(SQLITE):
        return _sqlite(path, stack)
    if start.startswith(MCAP):
        return _indexed("rosbag2 MCAP", McapReader(path), path, mcap_messages, stack)
    if start.startswith(ROS1):
        return _indexed(ROS1_FORMAT, Ros1Reader(path), path, ros1_messages, stack)
    return Storage("rosbag2", lambda _: iter(()), problem="is empty or not a bag file")


def _scratch(stack: ExitStack) -> Path:
    return Path(stack.enter_context(tempfile.TemporaryDirectory()), "unpacked")


def _compressed(path: Path, stack: ExitStack) -> Storage:
    copy, problem = _scratch(stack), ""
    with zstd.open(path) as packed, copy.open("wb") as unpacked:
        try:
            while block := packed.read1(2**20):
                if unpacked.write(block) and unpacked.tell() > MAX_UNPACKED_BYTES:
                    raise WaveholdError(f"{path}: may unpack to {MAX_UNPACKED_BYTES // 10**9} GB")
        except (EOFError, zstd.ZstdError):
            problem = CUT
    storage = open_storage(copy, stack)
    storage.problem = storage.problem or problem
    return storage


def _counted(storage: Storage, headers: Iterator[tuple[Any, ...]]) -> Storage:
    first, last = 2**64, 0
    for topic, time, *_ in headers:
        storage.counts[topic] += 1
        first, last = min(first, time), max(last, time)
    storage.times = [first, last] if first <= last else []
    return storage


def _indexed(
    name: str,
    reader: Any,
    path: Path,
    scan: Callable[[memoryview], Iterator[Message]],
    stack: ExitStack,
) -> Storage:
    def scanned(wanted: Collection[str] | None = None) -> Iterator[Message]:
        with path.open("rb") as file:
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return (each for each in scan(data) if wanted is None or each[0].name in wanted)

    try:
        reader.open()
    except Exception:  # rosbags raises many kinds of error on a damaged file
        storage = Storage(name, scanned, problem=CUT)
        return _counted(storage, scanned())
    stack.callback(reader.close)
    topics = {
        each.id: Topic(each.topic, each.msgtype, each.msgdef.data) for each in reader.connections
    }

    def messages(wanted: Collection[str]) -> Iterator[Message]:
        connections, given = (
            [each for each in reader.connections if each.topic in wanted],
            Counter[str](),
        )
        try:
            for connection, time, data in reader.messages(connections) if connections else ():
                given[connection.topic] += 1
                yield topics[connection.id], time, data
        except Exception:
            storage.problem = "is damaged in places; the whole messages were read"
            for message in scanned(wanted):
                given[message[0].name] -= 1
                if given[message[0].name] < 0:
                    yield message

    storage, span = Storage(name, messages), getattr(reader, "metadata", reader)
    for each in reader.connections:
        storage.counts[topics[each.id]] += each.msgcount
    storage.times = [span.start_time, span.end_time - 1] if storage.counts.total() else []
    return storage


def _sqlite(path: Path, stack: ExitStack) -> Storage:
    """Through sqlite3 itself, which can read up to a cut where rosbags' opening queries fail."""
    journal, mode = Path(f"{path}-wal"), "immutable=1"
    with path.open("rb") as file:
        torn = path.stat().st_size % max(int.from_bytes(file.read(18)[16:], "big"), 512)
    pending = journal.exists() and journal.stat().st_size
    if torn or pending:
        # SQLite would fill a torn last page with zeros. And a killed recorder leaves its last
        # messages in the journal, which cannot be read without writing.
        path, mode = shutil.copyfile(path, _scratch(stack)), "mode=rw"
        os.truncate(path, path.stat().st_size - torn)
        if pending:
            shutil.copyfile(journal, f"{path}-wal")
    database = stack.enter_context(
        closing(sqlite3.connect(f"{path.absolute().as_uri()}?{mode}", uri=True))
    )

    def rows(query: str) -> Iterator[Any]:
        try:
            yield from database.execute(query)
        except sqlite3.DatabaseError:
            storage.problem = CUT

    def messages(wanted: Collection[str]) -> Iterator[Message]:
        ids = ",".join(str(key) for key, topic in topics.items() if topic.name in wanted)
        found = (
            rows(
                f"SELECT topic_id, timestamp, data FROM messages "
                f"WHERE {_WHOLE} AND topic_id IN ({ids})"
            )
            if ids
            else ()
        )
        return ((topics[key], time, data) for key, time, data in found)

    storage, definitions = Storage("rosbag2 SQLite", messages), {}
    storage.problem = CUT if torn else ""
    list(rows("PRAGMA writable_schema = ON"))  # accepts a file that is shorter than it says
    with suppress(sqlite3.DatabaseError):  # older bags have no such table
        definitions = dict(
            database.execute(
                "SELECT topic_type, encoded_message_definition FROM message_definitions"
            )
        )
    topics = {
        key: Topic(name, kind, definitions.get(kind, ""))
        for key, name, kind in rows("SELECT id, name, type FROM topics")
    }
    storage.counts.update(dict.fromkeys(topics.values(), 0))
    summary = list(
        rows(
            f"SELECT topic_id, count(*), min(timestamp), max(timestamp) FROM messages "
            f"WHERE {_WHOLE} GROUP BY topic_id"
        )
    )
    if storage.problem:
        headers = rows(f"SELECT topic_id, timestamp FROM messages WHERE {_WHOLE}")
        return _counted(storage, ((topics[key], time) for key, time in headers if key in topics))
    for key, count, *span in summary:
        storage.counts[topics.get(key, Topic(f"topic {key}", "", ""))] += count
        storage.times += span
    return storage

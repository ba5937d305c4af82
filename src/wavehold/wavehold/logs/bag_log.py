"""A ROS 2 or ROS 1 bag as a log. Every message is counted, and only those in use are decoded."""

import json
import re
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np
from rosbags.serde import SerdeError
from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.logs.bag_signals import STAMP, Tables, add_signals
from wavehold.logs.binary import MCAP, ROS1, SQLITE, ZSTD, check_message_count, magic
from wavehold.logs.fields import decode_fields
from wavehold.logs.log import Log
from wavehold.logs.mapping import ColumnMap
from wavehold.logs.records import McapStorage, Ros1Storage
from wavehold.logs.statuses import StatusFields, read_statuses
from wavehold.logs.storage import CUT_SHORT, SqliteStorage, Storage, Topic, temporary_file, zstd
from wavehold.logs.topics import MAVROS_TYPES, Source, choose_sources, find_topic
from wavehold.messages.types import SETTINGS_TOPIC, decode, typestore

BATCH = 20_000  # messages decoded at once, which bounds the memory
MAX_UNPACKED_BYTES = 50_000_000_000
TIME_TYPE = "builtin_interfaces/msg/Time"


def bag_files(path: Path) -> list[Path]:
    """A bag's files in order. They are listed from the folder, as its metadata may be wrong."""
    if not path.is_dir():
        return [path]
    files = [each for each in path.iterdir() if re.search(r"\.(mcap|db3)(\.zstd)?$", each.name)]
    # Reading a compressed bag with ROS leaves the unpacked file beside it.
    files = [
        each for each in files if not (each.suffix == ".zstd" and each.with_suffix("") in files)
    ]
    files = files or list(path.glob("*.bag"))
    if not files:
        inner = f"; try {path / 'bag'}" if (path / "bag").is_dir() else ""
        raise WaveholdError(
            f"{path}: this folder holds no .mcap or .db3 file, nor a ROS 1 .bag{inner}"
        )
    # Padding the numbers sorts run_2 before run_10.
    return sorted(
        files, key=lambda each: re.sub(r"\d+", lambda digits: digits[0].zfill(20), each.name)
    )


def open_storage(path: Path, stack: ExitStack) -> Storage:
    """`stack` takes the open databases and the temporary files."""
    start = magic(path)
    if start.startswith(ZSTD):
        return _open_compressed(path, stack)
    if start.startswith(SQLITE):
        return SqliteStorage(path, stack)
    if start.startswith(MCAP):
        return McapStorage(path)
    if start.startswith(ROS1):
        return Ros1Storage(path)
    return Storage("is empty or not a bag file")


def _open_compressed(path: Path, stack: ExitStack) -> Storage:
    copy, problem = temporary_file(stack), ""
    with zstd.open(path) as source, copy.open("wb") as target:
        try:
            while block := source.read1(2**20):
                target.write(block)
                if target.tell() > MAX_UNPACKED_BYTES:
                    raise WaveholdError(f"{path}: unpacks to over {MAX_UNPACKED_BYTES // 10**9} GB")
        except (EOFError, zstd.ZstdError):
            problem = CUT_SHORT
    storage = open_storage(copy, stack)
    storage.problem = storage.problem or problem
    return storage


def read_bag(path: Path, column_map: ColumnMap) -> Log:
    with ExitStack() as stack:
        storages = {file.name: open_storage(file, stack) for file in bag_files(path)}
        largest = max(storages.values(), key=lambda storage: storage.counts.total())
        log = Log(path.resolve().name, largest.format)
        counts = Counter[Topic]()
        for storage in storages.values():
            counts.update(storage.counts)
        for topic, count in counts.items():
            log.counts[topic.name] = log.counts.get(topic.name, 0) + count
        times = [time for storage in storages.values() for time in storage.times]
        log.duration = (max(times) - min(times)) / 1e9 if times else 0.0

        topics = [topic for topic, count in counts.items() if count]
        _require_namespace(column_map, log)
        sources = choose_sources(topics, column_map, log)
        for source in sources:
            check_message_count(path, source.topic.name, log.counts[source.topic.name])
        settings = find_topic(SETTINGS_TOPIC, "String", topics, column_map.topic_prefix, log)
        tables, statuses = _decode(list(storages.values()), sources, settings, log)
        log.warnings += [
            f"{name} {storage.problem}" for name, storage in storages.items() if storage.problem
        ]
    for name, table in tables.items():
        listed, read = log.counts[name], len(table["arrival"])
        if listed != read:
            log.warn(f"the index lists {listed} messages on {name}, and {read} were read")
    if path.is_dir() and log.format != Ros1Storage.format:
        _compare_with_metadata(path / "metadata.yaml", log)
    add_signals(log, sources, tables, column_map, statuses)
    return log


def _require_namespace(column_map: ColumnMap, log: Log) -> None:
    prefix, namespace = column_map.topic_prefix, column_map.namespace
    if prefix != "/" and not any(f"/{name.lstrip('/')}".startswith(prefix) for name in log.counts):
        raise WaveholdError(
            f"{log.name}: no topic in the map's namespace '{namespace}'; "
            f"found {', '.join(log.counts)[:300]}"
        )


def _compare_with_metadata(path: Path, log: Log) -> None:
    try:
        metadata = YAML(typ="safe").load(path)["rosbag2_bagfile_information"]
        listed = Counter[str]()
        for entry in metadata["topics_with_message_count"] or ():
            listed[entry["topic_metadata"]["name"]] += entry["message_count"]
        total = metadata["message_count"]
        names = [Path(name).name for name in metadata["relative_file_paths"]]
        missing = [name for name in names if not (path.parent / name).exists()]
        topics = sorted(listed.keys() | log.counts.keys())
    except (OSError, YAMLError, LookupError, TypeError, ValueError, RecursionError):
        log.warn("metadata.yaml is missing or unreadable, so the count cannot be checked")
        return
    log.warnings += [f"{name} is listed in metadata.yaml but missing" for name in missing]
    differing = [
        f"{name}: {listed[name]} listed, {log.counts.get(name, 0)} found"
        for name in topics
        if listed[name] != log.counts.get(name, 0)
    ]
    found = sum(log.counts.values())
    if differing or total != found:
        details = f" ({'; '.join(differing)})" if differing else ""
        log.warn(f"metadata.yaml lists {total} messages and the files hold {found}{details}")


def _types_for(topic: Topic, ros1: bool, log: Log) -> Typestore:
    """The bag's own definition comes first, since a type can change between releases."""
    ours, store = typestore(), get_typestore(Stores.EMPTY)
    if ros1:  # its definitions use this type without stating it
        store.fielddefs[TIME_TYPE] = ours.fielddefs[TIME_TYPE]
    else:
        store.fielddefs.update(ours.fielddefs)
        known = topic.msgtype in ours.fielddefs
        if known and topic.definition in ("", ours.generate_msgdef(topic.msgtype, 2)[0]):
            return ours  # parsing a definition is slow
    with suppress(TypesysError):
        if "IDL: " in topic.definition:
            for part in re.split(r"=+\nIDL: .*\n", topic.definition)[1:]:
                store.fielddefs.update(get_types_from_idl(part))
        elif definition := topic.definition or MAVROS_TYPES.get(topic.msgtype):
            store.fielddefs.update(get_types_from_msg(definition, topic.msgtype))
    if topic.msgtype not in store.fielddefs:
        raise WaveholdError(
            f"{log.name}: the bag has no definition of {topic.msgtype}, the type of {topic.name}"
        )
    return store


def _decompressed(message: bytes) -> bytes:
    try:
        return zstd.decompress(message)
    except zstd.ZstdError:
        return b""  # counted among the messages that do not fit their type


def _read_settings(message: bytes, topic: Topic, log: Log) -> None:
    try:
        log.settings = dict(json.loads(decode(SETTINGS_TOPIC, message).data))
    except (ValueError, TypeError, IndexError, RecursionError, SerdeError):
        log.warn(f"the run's settings on {topic.name} are unreadable")


def _decode(
    storages: list[Storage], sources: list[Source], settings: Topic | None, log: Log
) -> tuple[Tables, list[StatusFields]]:
    """Decode what `sources` name and each status, and read the run's settings into `log`."""
    ros1 = log.format == Ros1Storage.format
    topics = {source.topic.name: source.topic for source in sources}
    types = {name: _types_for(topic, ros1, log) for name, topic in topics.items()}
    paths = {name: [*STAMP] for name in topics}
    for source in sources:
        known = paths[source.topic.name]
        known += [path for path in dict.fromkeys(source.paths) if path not in known]
    pending: dict[str, tuple[list[int], list[bytes]]] = {name: ([], []) for name in topics}
    blocks: dict[str, list[Array]] = {name: [] for name in topics}
    statuses: list[StatusFields] = []
    status_topics = [each.topic.name for each in sources if each.signal == "hold" and not ros1]

    def flush(name: str) -> None:
        times, messages = pending[name]
        fields = decode_fields(types[name], topics[name].msgtype, messages, paths[name], ros1)
        if name in status_topics:
            statuses.extend(read_statuses(types[name], topics[name].msgtype, messages))
        seconds, nanoseconds = np.divmod(np.array(times, dtype=np.int64), 10**9)
        blocks[name].append(np.vstack([seconds + nanoseconds * 1e-9, fields.T]))
        pending[name] = [], []

    wanted = {*topics, settings.name} if settings else set(topics)
    if not wanted:
        return {}, []
    for storage in storages:
        for topic, time, message in storage.messages(wanted):
            if message[:4] == ZSTD and not ros1:  # rosbag2 can compress each message
                message = _decompressed(message)
            if topic.name not in pending:
                _read_settings(message, topic, log)
                continue
            times, messages = pending[topic.name]
            times.append(time)
            messages.append(message)
            if len(times) == BATCH:
                flush(topic.name)
    tables = {}
    for name in topics:
        flush(name)
        columns = np.hstack(blocks.pop(name))
        tables[name] = dict(zip(["arrival", *paths[name]], columns, strict=True))
    return tables, statuses

"""The first bytes of each kind of bag, apart from the readers, which are slow to load."""

from pathlib import Path

MCAP, SQLITE, ROS1, ZSTD = b"\x89MCAP", b"SQLite format 3", b"#ROSBAG V2.0", b"\x28\xb5\x2f\xfd"
BAG_MAGIC = (MCAP, SQLITE, ROS1, ZSTD)


def magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)

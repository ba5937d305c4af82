"""Time and memory of reading logs, beside the bare libraries: python benchmarks/reading.py

It writes synthetic logs of one and ten hours to a temporary folder (about 1.5 GB at a time), and
reads each in a fresh process. The baselines only decode: `needed` the messages that we use, and
`all` every message. They build no table. An argument sets another length, in minutes.
"""

import os
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import polars as pl
from pymavlink import mavutil
from pymavlink.dialects.v20 import ardupilotmega as dialect
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import wavehold.logs.bag_log
import wavehold.logs.csv_log
import wavehold.logs.telemetry  # noqa: F401  (imports are not part of the timing)
from wavehold.logs.mapping import ColumnMap
from wavehold.logs.reading import read_log
from wavehold.state import COMMAND_COLUMNS, VELOCITY_COLUMNS

# Each topic's type, and how many messages it has in a tenth of a second.
TOPICS = {
    "/mavros/imu/data": ("sensor_msgs/msg/Imu", 2),
    "/mavros/local_position/odom": ("nav_msgs/msg/Odometry", 1),
    "/mavros/rc/out": ("mavros_msgs/msg/RCOut", 1),
    "/mavros/imu/mag": ("sensor_msgs/msg/MagneticField", 1),
}
CAMERA = {"/camera": ("sensor_msgs/msg/Image", 1)}
NEEDED = [
    *list(TOPICS)[:3],
    "IMU",
    "XKF1",
    "RCOU",
    "ATTITUDE",
    "LOCAL_POSITION_NED",
    "SERVO_OUTPUT_RAW",
]


def filled(store, node):
    shape, detail = node
    if shape == Nodetype.NAME:
        return store.types[detail](
            *(filled(store, inner) for _, inner in store.fielddefs[detail][1])
        )
    if shape == Nodetype.BASE:
        return "base_link" if detail[0] == "string" else 1
    kind = detail[0][1][0]
    return np.full(
        detail[1] or (320 * 240 * 3 if kind == "uint8" else 8),
        15 if kind == "uint8" else 1500,
        kind,
    )


def write_bag(path, seconds, container, topics=TOPICS):
    ros1 = container == "ros1"
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)
    store.register(
        get_types_from_msg("std_msgs/Header header\nuint16[] channels", "mavros_msgs/msg/RCOut")
    )
    plugin = rosbag2.StoragePlugin.MCAP if container == "mcap" else rosbag2.StoragePlugin.SQLITE3
    with (
        rosbag1.Writer(path)
        if ros1
        else rosbag2.Writer(path, version=8, storage_plugin=plugin) as bag
    ):
        cycle = []
        for topic, (kind, count) in topics.items():
            data = bytes(
                (store.serialize_ros1 if ros1 else store.serialize_cdr)(
                    filled(store, (Nodetype.NAME, kind)), kind
                )
            )
            connection = bag.add_connection(topic, kind, typestore=store)
            cycle += [(part * 10**8 // count, connection, data) for part in range(count)]
        cycle.sort(key=lambda entry: entry[0])
        for tick in range(10, 10 + 10 * seconds):
            for offset, connection, data in cycle:
                stamp = tick * 10**8 + offset
                bag.write(
                    connection,
                    stamp,
                    data[:4] + struct.pack("<II", *divmod(stamp, 10**9)) + data[12:],
                )


def write_dataflash(path, seconds):
    formats = {
        "IMU": ("QBffffff", "I,GyrX,GyrY,GyrZ,AccX,AccY,AccZ"),
        "XKF1": ("QBffffffffffff", "C,Roll,Pitch,Yaw,VN,VE,VD,PN,PE,PD,GX,GY,GZ"),
        "RCOU": ("QHHHHHHHH", "C1,C2,C3,C4,C5,C6,C7,C8"),
        "MAG": ("QBfff", "I,MagX,MagY,MagZ"),
        "VIBE": ("QBfff", "I,VibeX,VibeY,VibeZ"),
    }
    with path.open("wb") as file:
        tails = []
        for kind, (name, (code, columns)) in enumerate(formats.items()):
            fields = (name.encode(), code.encode(), f"TimeUS,{columns}".encode())
            file.write(
                b"\xa3\x95\x80"
                + struct.pack("<BB4s16s64s", kind, 3 + struct.calcsize(f"<{code}"), *fields)
            )
            tails.append(
                struct.pack(f"<{code[1:]}", *[1500 if name == "RCOU" else 0] * (len(code) - 1))
            )
        for tick in range(10, 10 + 10 * seconds):
            stamp = struct.pack("<Q", tick * 10**5)
            file.write(
                b"".join(
                    bytes([0xA3, 0x95, kind]) + stamp + tail for kind, tail in enumerate(tails)
                )
            )


def write_telemetry(path, seconds):
    link = dialect.MAVLink(None, 1, 1)
    others = [dialect.MAVLink_vfr_hud_message(1, 1, 1, 1, 1, 1).pack(link)] * 2
    with path.open("wb") as file:
        for ms in range(1000, 1000 + 1000 * seconds, 100):
            messages = (
                dialect.MAVLink_attitude_message(ms, *[0.1] * 6),
                dialect.MAVLink_local_position_ned_message(ms, *[0.1] * 6),
                dialect.MAVLink_servo_output_raw_message(ms * 1000 % 2**32, 0, *[1500] * 8),
            )
            stamp = struct.pack(">Q", 1_700_000_000_000_000 + 1000 * ms)
            file.write(
                b"".join(
                    stamp + frame for frame in (*(each.pack(link) for each in messages), *others)
                )
            )


def write_csv(path, seconds):
    values = np.random.default_rng(0).uniform(-1, 1, (12, 25 * seconds)).round(6)
    columns = dict(zip((*VELOCITY_COLUMNS, *COMMAND_COLUMNS), values, strict=True))
    pl.DataFrame({"t": np.arange(25 * seconds) / 25, **columns}).write_csv(path)


def bare(path, needed):
    if path.suffix == ".csv":
        pl.read_csv(path).to_numpy()
    elif path.suffix in (".BIN", ".tlog"):
        source = mavutil.mavlink_connection(str(path))
        while source.recv_match(type=NEEDED if needed else None):
            pass
    else:
        with AnyReader([path]) as bag:
            for connection, _, data in bag.messages(
                [each for each in bag.connections if not needed or each.topic in NEEDED]
            ):
                bag.deserialize(data, connection.msgtype)


def peak_mb():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000


def measure(path, how):
    """Seconds and megabytes. A short read is noisy, so it gets the best of several."""
    command, runs = [sys.executable, __file__, path, how], []
    while len(runs) < 7 and sum(seconds for seconds, _ in runs) < 2:
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        runs.append([float(word) for word in done.stdout.split()[-2:]])
    return min(runs)


CASES = {
    "MCAP": ("run", lambda path, seconds: write_bag(path, seconds, "mcap")),
    "SQLite": ("run", lambda path, seconds: write_bag(path, seconds, "sqlite")),
    "ROS 1": ("run.bag", lambda path, seconds: write_bag(path, seconds, "ros1")),
    "DataFlash": ("run.BIN", write_dataflash),
    "tlog": ("run.tlog", write_telemetry),
    "CSV": ("run.csv", write_csv),
    "MCAP, mostly camera": (
        "run",
        lambda path, seconds: write_bag(path, seconds, "mcap", TOPICS | CAMERA),
    ),
}

if len(sys.argv) == 3:
    layout = ColumnMap()  # pydantic's start-up is no part of the timing either
    log, before, start = Path(sys.argv[1]), peak_mb(), time.perf_counter()
    if sys.argv[2] == "ours":
        assert read_log(log, layout).has("velocity", "command")
    else:
        bare(log, sys.argv[2] == "needed")
    print(time.perf_counter() - start, peak_mb() - before)
else:
    print(
        "| Log | Minutes | MB | Ours, s | Needed, s | All, s | Our memory, MB |\n"
        + "|---" * 7
        + "|"
    )
    lengths = [int(sys.argv[1])] if sys.argv[1:] else [60, 600]
    for name, (file_name, write) in CASES.items():
        for minutes in [min(*lengths, 10)] if "camera" in name else lengths:
            with tempfile.TemporaryDirectory() as folder:
                write(log := Path(folder, file_name), 60 * minutes)
                size = sum(each.stat().st_size for each in Path(folder).rglob("*")) / 1e6
                seconds, memory = measure(log, "ours")
                others = [
                    f"{measure(log, how)[0]:.3g}" if minutes < 600 or name == "CSV" else ""
                    for how in ("needed", "all")
                ]
                print(
                    f"| {name} | {minutes} | {size:.0f} | {seconds:.3g} | "
                    f"{' | '.join(others)} | {memory:.0f} |",
                    flush=True,
                )

"""ArduSub's on-board log (.BIN), of which only the fields in use are decoded.

pymavlink supplies the field types. Its reader gives up at some damage and prints a line for each
byte of the rest, and is many times slower, so the messages are found here.
"""

import mmap
import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pymavlink.DFReader import FORMAT_TO_STRUCT

from wavehold.core.frames import wrap
from wavehold.core.state import Array
from wavehold.logs.ardusub import add_odometry, add_position_deltas, add_water_pressure, is_aided
from wavehold.logs.binary import check_message_count, gather, memory_map
from wavehold.logs.log import DAY, Log, Signal
from wavehold.logs.odometry import DOWNWARD

ARMED_EVENT, DISARMED_EVENT = 10, 11
GOOD_RANGE = 4  # a range finder's status
# Before 4.1, each sensor and EKF core had a message of its own in place of an instance field.
_LATER_INSTANCES = {
    "IMU": ("IMU2", "IMU3"),
    "BARO": ("BAR2", "BAR3"),
    "NKF1": ("NKF6",),
    "XKF1": ("XKF6",),
}
HEADER_BYTES = 3
# A message that describes another: its type, length, name, field letters and field names.
_FMT = re.compile(rb"\xa3\x95\x80(.)(.)(\w[\w\0]{3})([A-Za-z\0]{16})(.{64})", re.DOTALL)


class _Format(NamedTuple):
    name: str
    length: int
    letters: str
    columns: list[str]


def _text(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")


@lru_cache(4096)
def _size(letters: str) -> int:
    """The size in bytes of a message's header and these fields."""
    return HEADER_BYTES + struct.calcsize("<" + "".join(FORMAT_TO_STRUCT[c][0] for c in letters))


def _formats(data: mmap.mmap) -> dict[int, _Format]:
    formats = {0x80: _Format("FMT", 89, "", [])}
    for type_id, length, name, letters, columns in _FMT.findall(data):
        found = _Format(_text(name), length[0], _text(letters), _text(columns).split(","))
        # If the fields do not fit the stated length, the type can be counted but not decoded.
        if not set(found.letters) <= FORMAT_TO_STRUCT.keys() or _size(found.letters) > found.length:
            found = found._replace(letters="")
        if found.length > HEADER_BYTES:
            formats.setdefault(type_id[0], found)
    return formats


def _message_offsets(data: mmap.mmap, formats: dict[int, _Format]) -> Any:
    """There is no checksum, so a message counts as intact if the next starts where it should."""
    type_ids = defaultdict[int, bytes](bytes)
    for type_id, each in formats.items():
        type_ids[each.length] += b"\\x%02x" % type_id
    bodies = b"|".join(b"[%s].{%d}" % (type_ids[size], size - HEADER_BYTES) for size in type_ids)
    message = re.compile(rb"\xa3\x95(?:%s)(?=\xa3\x95|\xa3?\Z)" % bodies, re.DOTALL)
    return np.fromiter(map(re.Match.start, message.finditer(data)), np.int64)


class _Messages:
    def __init__(self, path: Path) -> None:
        data = memory_map(path)
        self._path, self._data = path, np.frombuffer(data, dtype=np.uint8)
        formats = _formats(data)
        starts = _message_offsets(data, formats)
        type_ids = self._data[starts + 2]
        present = np.flatnonzero(np.bincount(type_ids)).tolist()
        self._formats = {formats[each].name: formats[each] for each in present}
        self._offsets = {formats[each].name: starts[type_ids == each] for each in present}

    def offsets(self, name: str) -> Any:
        return self._offsets.get(name, np.empty(0, dtype=int))

    def summary(self) -> Iterator[tuple[str, int, int, Array]]:
        """Each type's name, count and bytes, and its first and last time if it has any."""
        for name, offsets in self._offsets.items():
            ends = self._fields(name, ["TimeUS"], offsets[[0, -1]])[:, 0] / 1e6
            yield name, len(offsets), len(offsets) * self._formats[name].length, ends[ends > 0]

    def _fields(self, name: str, fields: list[str], offsets: Any) -> Array:
        values = np.full((len(offsets), len(fields)), np.nan)
        if not len(offsets):
            return values
        _, _, letters, names = self._formats[name]
        for column, field in enumerate(fields):
            if field and field in names[: len(letters)]:
                index = names.index(field)
                code, factor, _ = FORMAT_TO_STRUCT[letters[index]]
                if not code.endswith("s"):
                    numbers = gather(self._data, offsets + _size(letters[:index]), f"<{code}")
                    values[:, column] = numbers
                    values[:, column] *= factor or 1.0
        return values

    def instances(self, name: str, key: str, fields: str) -> dict[int, tuple[Array, Array]]:
        """Times and values for each sensor or EKF core. A field that is absent is NaN."""
        found = self._by_key(name, key, fields)
        for number, other in enumerate(_LATER_INSTANCES.get(name, ()), 1):
            for samples in self._by_key(other, "", fields).values():
                found.setdefault(number, samples)
        return found

    def _by_key(self, name: str, key: str, fields: str) -> dict[int, tuple[Array, Array]]:
        offsets = self.offsets(name)
        check_message_count(self._path, name, len(offsets))
        rows = self._fields(name, [key, "TimeUS", *fields.split()], offsets)
        rows = rows[np.isfinite(rows[:, 1])]
        keys = np.nan_to_num(rows[:, 0])
        return {
            int(each): (rows[keys == each, 1] / 1e6, rows[keys == each, 2:])
            for each in np.unique(keys)
        }

    def first(self, name: str, key: str, fields: str) -> tuple[Array, Array]:
        """Times and values of the lowest-numbered instance."""
        nothing = np.empty(0), np.empty((0, len(fields.split())))
        return next(iter(self.instances(name, key, fields).values()), nothing)

    def parameters(self) -> Iterator[tuple[str, float]]:
        offsets = self.offsets("PARM")
        if len(offsets):
            names = gather(self._data, offsets + 11, "S16")  # after the header and TimeUS
            values = self._fields("PARM", ["Value"], offsets)[:, 0].tolist()
            yield from zip(map(_text, names), values, strict=True)


def read_dataflash(path: Path) -> Log:
    messages, log = _Messages(path), Log(path.name, "ArduSub DataFlash")
    summary = list(messages.summary())
    log.counts = {name: count for name, count, _, _ in summary}
    times = np.concatenate([[], *(ends for *_, ends in summary)])
    if len(times):  # with no checksum, a damaged stamp shows only by how far off it is
        log.duration = float(
            np.ptp(times[np.abs(times - np.sort(times)[len(times) // 2]) < 7 * DAY])
        )
    if unread := path.stat().st_size - sum(size for _, _, size, _ in summary):
        log.warn(f"cut short or damaged: {unread} bytes belong to no intact message")
    log.set_parameters(messages.parameters())

    # EKF2, the default before 4.1, logs NKF messages, and EKF3 logs XKF. Both may run at once.
    ekf2_flies = log.parameters.get("AHRS_EKF_TYPE") == 2 or "XKF1" not in log.counts
    ekf = "NKF" if ekf2_flies and "NKF1" in log.counts else "XKF"
    t, state = messages.first(f"{ekf}1", "C", "Roll Pitch Yaw VN VE VD PN PE PD")
    log.add("angles", t, wrap(np.radians(state[:, :3])), f"{ekf}1")
    log.add("world_velocity", t, state[:, 3:6], f"{ekf}1")
    log.add("position", t, state[:, 6:], f"{ekf}1")
    t, angles = messages.first("ATT", "", "Roll Pitch Yaw")
    log.add("angles", t, wrap(np.radians(angles)), "ATT")
    t, status = messages.first(f"{ekf}4", "C", "SS")
    log.add("aided", t, is_aided(status), f"{ekf}4")
    log.add("pwm", *messages.first("RCOU", "", "C1 C2 C3 C4 C5 C6 C7 C8"), "RCOU")
    log.add("location", *messages.first("POS", "", "Lat Lng"), "POS")
    barometers = messages.instances("BARO", "I", "Press")
    add_water_pressure(log, {n: (*each, f"BARO {n}") for n, each in barometers.items()})

    t, events = messages.first("EV", "", "Id")
    changes = np.isin(events[:, 0], (ARMED_EVENT, DISARMED_EVENT))
    if changes.any():
        armed = events[changes, 0] == ARMED_EVENT
        log.add("armed", np.append(0.0, t[changes]), np.append(~armed[0], armed), "EV")
    _fuse_imus(log, messages, f"{ekf}1")
    _add_dvl(log, messages)
    return log


def _add_dvl(log: Log, messages: _Messages) -> None:
    add_position_deltas(log, *messages.first("VISO", "", "dt PosDX PosDY PosDZ conf"), "VISO")
    t, velocity = messages.first("VISV", "", "VX VY VZ")
    add_odometry(log, t, velocity, np.zeros_like(velocity), "VISV")
    for number, (t, rows) in messages.instances("RFND", "Instance", "Dist Stat Orient").items():
        good = (rows[:, 0] > 0) & (rows[:, 1] == GOOD_RANGE) & (rows[:, 2] == DOWNWARD)
        log.add("altitude", t[good], rows[good, 0], f"RFND {number}")


def _fuse_imus(log: Log, messages: _Messages, ekf: str) -> None:
    """The mean of the healthy gyros, each less the bias that its EKF core had found by then."""
    imus = messages.instances("IMU", "I", "GyrX GyrY GyrZ AccX AccY AccZ GH")
    biases = messages.instances(ekf, "C", "GX GY GZ")
    if not imus:
        return
    # A gyro without an EKF core has an unknown bias, so it is used only if none has a core.
    used = [number for number in imus if number in biases] or list(imus)
    times, samples = imus[used[0]][0], []
    for number in used:
        t, values = imus[number]
        healthy = values[:, 6] != 0
        if healthy.any():
            # The stamps of one loop differ a little.
            sample = Signal(t[healthy], values[healthy, :6], "").at(times + 1e-3)
            if number in biases:
                sample[:, :3] -= np.radians(Signal(*biases[number], "", lasting=True).at(times))
            samples.append(sample)
    if samples:
        known = np.isfinite(samples).sum(axis=0)
        fused = np.nansum(samples, axis=0) / np.where(known, known, np.nan)
        source = f"IMU {' and '.join(map(str, used))}" + (f", less {ekf}'s bias" if biases else "")
        log.add("rates", times, fused[:, :3], source)
        log.add("imu", times, fused, source)

"""ArduSub's on-board log (.BIN). pymavlink indexes it, and only the fields in use are decoded."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink import DFReader

from wavehold.logs.log import Log, Signal
from wavehold.logs.packed import gather, require_countable
from wavehold.state import Array

ARMED_EVENT, DISARMED_EVENT = 10, 11
# Bits of the EKF's status, which EKF_STATUS_REPORT shares.
HORIZONTAL_VELOCITY, CONSTANT_POSITION = 2, 128


def is_aided(flags: Array) -> Array:
    bits = flags.astype(int) & (HORIZONTAL_VELOCITY | CONSTANT_POSITION)
    return np.asarray(bits == HORIZONTAL_VELOCITY, dtype=float)


class _Index(DFReader.DFReader_binary):  # type: ignore[misc]
    def init_clock(self) -> None:
        """Skip the search for a GPS time, which decodes the whole of a log that has none."""


class _Messages:
    def __init__(self, path: Path) -> None:
        self._path, self._index = path, _Index(str(path))
        self._data = np.frombuffer(self._index.data_map, dtype=np.uint8)
        self._index.filehandle.close()
        self._index.name_to_id.setdefault("FMT", 0x80)  # not every log describes its own FMT

    def offsets(self, name: str) -> Any:
        """Of the messages that are whole."""
        if (kind := self._index.name_to_id.get(name)) is None:
            return np.empty(0, dtype=int)
        offsets = np.array(self._index.offsets[kind], dtype=int)
        return offsets[offsets + self._index.formats[kind].len <= len(self._data)]

    def census(self) -> Iterator[tuple[str, int, int, Array]]:
        """Each type's name, count and bytes, and its first and last time if it has any."""
        for name, kind in self._index.name_to_id.items():
            if len(offsets := self.offsets(name)):
                ends = self._fields(name, ["TimeUS"], offsets[[0, -1]])[:, 0] / 1e6
                yield (
                    name,
                    len(offsets),
                    len(offsets) * self._index.formats[kind].len,
                    ends[ends > 0],
                )

    def _fields(self, name: str, fields: list[str], offsets: Any) -> Array:
        values = np.full((len(offsets), len(fields)), np.nan)
        if not len(offsets):
            return values
        layout = self._index.formats[self._index.name_to_id[name]]
        codes = [DFReader.FORMAT_TO_STRUCT[letter] for letter in layout.format]
        for column, field in enumerate(fields):
            if field in layout.columns:
                place = layout.columns.index(field)
                start = 3 + struct.calcsize("<" + "".join(code[0] for code in codes[:place]))
                values[:, column] = gather(self._data, offsets + start, f"<{codes[place][0]}")
                values[:, column] *= codes[place][1] or 1.0
        return values

    def instances(self, name: str, key: str, fields: str) -> dict[int, tuple[Array, Array]]:
        """Times and values for each sensor or EKF core. A field that is absent is NaN."""
        offsets = self.offsets(name)
        require_countable(self._path, name, len(offsets))
        rows = self._fields(name, [key, "TimeUS", *fields.split()], offsets)
        keys = np.nan_to_num(rows[:, 0])
        return {
            int(each): (rows[keys == each, 1] / 1e6, rows[keys == each, 2:])
            for each in np.unique(keys)
        }

    def first(self, name: str, key: str, fields: str) -> tuple[Array, Array]:
        nothing = np.empty(0), np.empty((0, len(fields.split())))
        return next(iter(self.instances(name, key, fields).values()), nothing)

    def parameters(self) -> Iterator[tuple[str, float]]:
        offsets = self.offsets("PARM")
        if len(offsets):
            names = gather(self._data, offsets + 11, "S16")  # after the header and TimeUS
            values = self._fields("PARM", ["Value"], offsets)[:, 0].tolist()
            yield from zip((name.decode(errors="replace") for name in names), values, strict=True)


def read_dataflash(path: Path) -> Log:
    messages, log = _Messages(path), Log(path.name, "ArduSub DataFlash")
    census = list(messages.census())
    log.counts = {name: count for name, count, _, _ in census}
    times = np.concatenate([[], *(ends for *_, ends in census)])
    log.duration = float(np.ptp(times)) if len(times) else 0.0
    if unread := path.stat().st_size - sum(size for _, _, size, _ in census):
        log.warnings.append(f"cut short or damaged: {unread} bytes belong to no whole message")
    for name, value in messages.parameters():
        if log.parameters.setdefault(name, value) != value and name.endswith("_DIRECTION"):
            log.warnings.append(
                f"{name} changes during the log; its first value is used throughout"
            )

    t, ekf = messages.first("XKF1", "C", "Roll Pitch Yaw VN VE VD PN PE PD")
    log.add("angles", t, np.radians(ekf[:, :3]), "XKF1")
    log.add("world_velocity", t, ekf[:, 3:6], "XKF1")
    log.add("position", t, ekf[:, 6:], "XKF1")
    t, angles = messages.first("ATT", "", "Roll Pitch Yaw")
    log.add("angles", t, np.radians(angles), "ATT")
    t, status = messages.first("XKF4", "C", "SS")
    log.add("aided", t, is_aided(status), "XKF4")
    log.add("pwm", *messages.first("RCOU", "", "C1 C2 C3 C4 C5 C6 C7 C8"), "RCOU")
    log.add("location", *messages.first("POS", "", "Lat Lng"), "POS")
    barometers = messages.instances("BARO", "I", "Press")
    if (primary := int(log.parameters.get("BARO_PRIMARY", 0))) in barometers:
        log.add("pressure", *barometers[primary], f"BARO {primary}")

    t, events = messages.first("EV", "", "Id")
    changes = np.isin(events[:, 0], (ARMED_EVENT, DISARMED_EVENT))
    if changes.any():
        armed = events[changes, 0] == ARMED_EVENT
        log.add("armed", np.append(0.0, t[changes]), np.append(~armed[0], armed), "EV")
    _fuse_imus(log, messages)
    return log


def _fuse_imus(log: Log, messages: _Messages) -> None:
    """The mean of the healthy gyros, each less the bias that its EKF core had found by then."""
    imus = messages.instances("IMU", "I", "GyrX GyrY GyrZ AccX AccY AccZ GH")
    biases = messages.instances("XKF1", "C", "GX GY GZ")
    if not imus:
        return
    # A gyro that no core follows has an unknown bias, so it is used only for want of another.
    used = [number for number in imus if number in biases] or list(imus)
    times, samples = imus[used[0]][0], []
    for number in used:
        t, values = imus[number]
        healthy = values[:, 6] != 0
        if healthy.any():
            sample = Signal(t[healthy], values[healthy, :6], "").at(
                times + 1e-3
            )  # one loop's stamps differ
            if number in biases:
                sample[:, :3] -= np.radians(Signal(*biases[number], "", lasting=True).at(times))
            samples.append(sample)
    if samples:
        known = np.isfinite(samples).sum(axis=0)
        fused = np.nansum(samples, axis=0) / np.where(known, known, np.nan)
        source = f"IMU {' and '.join(map(str, used))}" + (", less XKF1's bias" if biases else "")
        log.add("rates", times, fused[:, :3], source)
        log.add("imu", times, fused, source)

"""A ground station's MAVLink log (.tlog), on the autopilot's clock.

pymavlink supplies the message layouts. Its reader builds an object for each message and stops
at some damaged ones, so the frames are found here and only the fields in use are decoded.
"""

import mmap
import re
import struct
from array import array
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from fastcrc.crc16 import mcrf4xx
from pymavlink.dialects.v20.ardupilotmega import mavlink_map

from wavehold.core.state import GRAVITY, Array
from wavehold.logs.ardusub import add_odometry, add_position_deltas, add_water_pressure, is_aided
from wavehold.logs.binary import check_message_count, gather, memory_map
from wavehold.logs.checks.kinematics import sinking_ratio
from wavehold.logs.log import RESTART_GAP, Log, Signal
from wavehold.logs.odometry import is_altitude

STAMP_BYTES = 8  # each frame follows the ground station's time
V1, V2 = 0xFE, 0xFD
SIGNED, SIGNATURE_BYTES = 1, 13
ARMED_FLAG, ARDUPILOT = 128, 3
WRAP_SECONDS = 2**32 / 1e6  # of a 32-bit count of microseconds
LONGEST_WAIT = 3600.0  # seconds; a longer step of the ground station's clock is no real time
PRESSURES = ("SCALED_PRESSURE", "SCALED_PRESSURE2", "SCALED_PRESSURE3")
_IDS = {kind.msgname: message_id for message_id, kind in mavlink_map.items()}
_CRC_EXTRA = {message_id: bytes([kind.crc_extra]) for message_id, kind in mavlink_map.items()}


def _frames(data: mmap.mmap) -> tuple[dict[int, "array[int]"], int]:
    """Where each type's valid frames start, and how many bytes belong to none."""
    found: dict[int, array[int]] = defaultdict(lambda: array("q"))
    at, size, read, previous = STAMP_BYTES, len(data), 0, STAMP_BYTES
    while at + 8 <= size:
        marker, length, flags = data[at : at + 3]
        if marker == V2:
            message_id, end = int.from_bytes(data[at + 7 : at + 10], "little"), at + 10 + length
            after = end + 2 + (SIGNATURE_BYTES if flags & SIGNED else 0)
        elif marker == V1:
            message_id, end = data[at + 5], at + 6 + length
            after = end + 2
        else:
            at += 1
            continue
        if message_id in _CRC_EXTRA:
            crc = mcrf4xx(data[at + 1 : end] + _CRC_EXTRA[message_id])
            valid = crc.to_bytes(2, "little") == data[end : end + 2]
        else:
            # Another dialect's message has no known checksum. It counts if it has a time like
            # that of the frame before, and if the next frame starts where it should.
            marker_at = after + STAMP_BYTES
            valid = data[at - 8 : at - 5] == data[previous - 8 : previous - 5] and (
                after == size or data[marker_at : marker_at + 1] in (b"\xfd", b"\xfe")
            )
        if valid and after <= size:
            found[message_id].append(at)
            read, previous, at = read + STAMP_BYTES + after - at, at, after + STAMP_BYTES
        else:
            at += 1
    return found, size - read


class _Messages:
    def __init__(self, path: Path) -> None:
        data = memory_map(path)
        found, self.unread = _frames(data)
        self.frames = {message_id: np.array(starts) for message_id, starts in found.items()}
        self._path, self._data = path, np.frombuffer(data, dtype=np.uint8)
        self.sender: int | None = None

    def wall_time(self, starts: Any) -> Array:
        return np.asarray(gather(self._data, starts - STAMP_BYTES, ">u8") / 1e6)

    def senders(self, starts: Any) -> Any:
        """System and component id as one number."""
        return gather(self._data, starts + np.where(self._data[starts] == V2, 5, 3), ">u2")

    def raw(self, name: str, fields: str, anyone: bool = False) -> tuple[Any, list[Any]]:
        """The frames of the chosen sender, or of `anyone`, and an array for each field."""
        kind, starts = mavlink_map[_IDS[name]], self.frames.get(_IDS[name], np.empty(0, dtype=int))
        check_message_count(self._path, name, len(starts))
        if self.sender is not None and not anyone:
            starts = starts[self.senders(starts) == self.sender]
        payloads = starts + np.where(self._data[starts] == V2, 10, 6)
        lengths = self._data[starts + 1]
        codes, columns = re.findall(r"\d*[a-zA-Z]", kind.unpacker.format), []
        for field in fields.split():
            index = kind.ordered_fieldnames.index(field)
            first = struct.calcsize("<" + "".join(codes[:index]))
            size = struct.calcsize("<" + codes[index])
            within = first + np.arange(size)
            cells = self._data.take(payloads[:, None] + within, mode="clip")
            cells[within >= lengths[:, None]] = 0  # MAVLink 2 leaves out trailing zeros
            values = cells.view(f"S{size}" if codes[index][-1] == "s" else f"<{codes[index][-1]}")
            columns.append(values if values.shape[1] > 1 else values[:, 0])
        return starts, columns


class _Clock:
    """The autopilot's time since boot. The ground station's clock bridges a reboot."""

    def __init__(self, messages: _Messages) -> None:
        self._messages = messages
        # Before 4.0, GLOBAL_POSITION_INT bears the time of the last GPS fix, so it comes last.
        names = ("ATTITUDE", "SYSTEM_TIME", "SCALED_PRESSURE", "RC_CHANNELS")
        self._starts, (boot,) = max(
            (messages.raw(name, "time_boot_ms") for name in names), key=lambda each: len(each[0])
        )
        if not len(boot):
            self._starts, (boot,) = messages.raw("GLOBAL_POSITION_INT", "time_boot_ms")
        if not len(boot):
            self._starts = np.sort(np.concatenate(list(messages.frames.values())))
            boot = 1000 * np.append(0, self._waits().cumsum())
        self._boot = boot / 1000
        steps = np.diff(self._boot)
        self.reboots = steps < -1
        bridges = np.where(self.reboots, np.maximum(self._waits(), RESTART_GAP) - steps, 0)
        self._shift = np.append(0, bridges.cumsum())
        self.duration = float(np.ptp(self._boot + self._shift))

    def _waits(self) -> Array:
        """The ground station's seconds between the frames, and 0 where its clock was set."""
        waits = np.diff(self._messages.wall_time(self._starts))
        return np.where((waits > 0) & (waits < LONGEST_WAIT), waits, 0.0)

    def read(self, name: str, fields: str, stamp: str = "") -> tuple[Array, Array]:
        """Times and values. With no `stamp` field, a message takes the latest time before it."""
        starts, columns = self._messages.raw(name, f"{fields} {stamp}")
        before = (np.searchsorted(self._starts, starts, side="right") - 1).clip(0)
        t = self._boot[before]
        if stamp:
            own = columns.pop() / (1e3 if stamp == "time_boot_ms" else 1e6)
            own += np.rint((t - own) / WRAP_SECONDS) * WRAP_SECONDS
            # Just after a reboot, a message belongs with the reference that follows it.
            after = np.minimum(before + 1, len(self._boot) - 1)
            before = np.where(np.abs(own - self._boot[after]) < np.abs(own - t), after, before)
            t = own
        return t + self._shift[before], np.column_stack(columns).astype(float)

    def read_others(self, name: str, fields: str) -> list[tuple[int, Array, Array]]:
        """Each sender's ids, times and values, the busiest first. Their stamps are often 0."""
        messages = self._messages
        starts, columns = messages.raw(name, fields, anyone=True)
        before = (np.searchsorted(self._starts, starts, side="right") - 1).clip(0)
        waits = messages.wall_time(starts) - messages.wall_time(self._starts[before])
        t = (self._boot + self._shift)[before] + np.where(abs(waits) < LONGEST_WAIT, waits, 0)
        senders, rows = messages.senders(starts), np.column_stack(columns).astype(float)
        ids, counts = np.unique(senders, return_counts=True)
        busiest = ids[np.argsort(-counts, kind="stable")].tolist()
        return [(each, t[senders == each], rows[senders == each]) for each in busiest]


def read_telemetry(path: Path) -> Log:
    messages, log = _Messages(path), Log(path.name, "MAVLink telemetry")
    for message_id, starts in messages.frames.items():
        name = mavlink_map[message_id].msgname if message_id in mavlink_map else f"id {message_id}"
        log.counts[name] = len(starts)
    if messages.unread:
        log.warn(f"cut short or damaged: {messages.unread} bytes belong to no intact message")
    if not messages.frames:
        return log

    # Cameras, companions and ground stations send heartbeats too.
    starts, (autopilot,) = messages.raw("HEARTBEAT", "autopilot")
    starts = starts[autopilot == ARDUPILOT]
    if not len(starts):
        starts, _ = messages.raw("ATTITUDE", "")
    if len(starts):
        senders, counts = np.unique(messages.senders(starts), return_counts=True)
        messages.sender = int(senders[counts.argmax()])
        if len(senders) > 1:
            log.warn(f"holds {len(senders)} autopilots; only system {messages.sender >> 8} is read")
    names, values = messages.raw("PARAM_VALUE", "param_id param_value")[1]
    decoded = [name.decode(errors="replace") for name in names]
    log.set_parameters(zip(decoded, values.tolist(), strict=True))
    clock = _Clock(messages)
    if clock.reboots.any():
        log.warn("the autopilot reboots; its clock is carried on after a gap")
    log.duration = clock.duration
    _add_signals(log, clock, _firmware(messages))
    _add_dvl(log, clock, messages)
    return log


def _add_dvl(log: Log, clock: _Clock, messages: _Messages) -> None:
    """From one sender, and none that is part of another vehicle."""
    starts, (kinds,) = messages.raw("HEARTBEAT", "autopilot", anyone=True)
    ours = (messages.sender or 0) >> 8
    others = set((messages.senders(starts[kinds == ARDUPILOT]) >> 8).tolist()) - {ours}

    def read(name: str, fields: str) -> list[tuple[int, Array, Array]]:
        return [each for each in clock.read_others(name, fields) if each[0] >> 8 not in others]

    name = "VISION_POSITION_DELTA"
    for _, t, rows in read(name, "time_delta_usec position_delta confidence"):
        add_position_deltas(log, t, rows / np.array([1e6, 1, 1, 1, 1]), name)
    for _, t, rows in read(name := "VISION_SPEED_ESTIMATE", "x y z covariance"):
        add_odometry(log, t, rows[:, :3], rows[:, 3::4], name)
    fields = "current_distance min_distance max_distance orientation signal_quality"
    ranges = read(name := "DISTANCE_SENSOR", fields)
    # The autopilot only repeats what an extension has told it.
    for _, t, rows in sorted(ranges, key=lambda each: each[0] == messages.sender):
        valid = is_altitude(*rows.T)
        log.add("altitude", t[valid], rows[valid, 0] / 100, name)
    for _, t, rows in read(name := "RANGEFINDER", "distance"):
        log.add("altitude", t[rows[:, 0] > 0], rows[rows[:, 0] > 0], name)


def _firmware(messages: _Messages) -> tuple[int, int] | None:
    """The major and minor version, if the ground station asked for it."""
    for version in messages.raw("AUTOPILOT_VERSION", "flight_sw_version")[1][0].tolist():
        if version:
            return version >> 24, version >> 16 & 0xFF
    for text in messages.raw("STATUSTEXT", "text")[1][0].tolist():
        if banner := re.match(rb"ArduSub V(\d+)\.(\d+)", text):
            return int(banner[1]), int(banner[2])
    return None


def _counts_upwards(log: Log, velocity: Signal, firmware: tuple[int, int] | None) -> bool:
    """ArduSub 3.5 sent GLOBAL_POSITION_INT's vz upwards, and 4.0 sends it downwards."""
    if firmware and firmware >= (4, 0):
        return False
    found = sinking_ratio(log, velocity)[0] if "depth" in log.signals else np.nan
    if np.isfinite(found):
        return found < 0
    # Too little diving to tell. The development builds between the two were all called 3.6.
    return firmware is not None and firmware < (3, 6)


def _add_signals(log: Log, clock: _Clock, firmware: tuple[int, int] | None) -> None:
    boot = "time_boot_ms"
    t, attitude = clock.read("ATTITUDE", "roll pitch yaw rollspeed pitchspeed yawspeed", boot)
    log.add("angles", t, attitude[:, :3], "ATTITUDE")
    log.add("rates", t, attitude[:, 3:], "ATTITUDE")  # the autopilot has taken the bias off

    t_local, local = clock.read("LOCAL_POSITION_NED", "x y z vx vy vz", boot)
    t, geodetic = clock.read("GLOBAL_POSITION_INT", "lat lon relative_alt vx vy vz", boot)
    # The local message is the finer one, but is sent only while the EKF has a position.
    if len(t_local) and (not len(t) or np.ptp(t_local) > 0.9 * np.ptp(t)):
        log.add("world_velocity", t_local, local[:, 3:], "LOCAL_POSITION_NED")
    log.add("position", t_local, local[:, :3], "LOCAL_POSITION_NED")
    log.add("depth", t, -geodetic[:, 2] / 1000, "GLOBAL_POSITION_INT")
    if "world_velocity" not in log.signals:
        log.add("world_velocity", t, geodetic[:, 3:] / 100, "GLOBAL_POSITION_INT")
        if len(t) and _counts_upwards(log, log.signals["world_velocity"], firmware):
            log.signals["world_velocity"].values[:, 2] *= -1
    fixed = geodetic[:, :2].any(axis=1)
    log.add("location", t[fixed], geodetic[fixed, :2] / 1e7, "GLOBAL_POSITION_INT")

    t, servos = clock.read(
        "SERVO_OUTPUT_RAW", "port " + " ".join(f"servo{n}_raw" for n in range(1, 9)), "time_usec"
    )
    log.add("pwm", t[servos[:, 0] == 0], servos[servos[:, 0] == 0, 1:], "SERVO_OUTPUT_RAW")
    t, imu = clock.read("RAW_IMU", "xgyro ygyro zgyro xacc yacc zacc", "time_usec")
    log.add("imu", t, imu * np.repeat([1e-3, GRAVITY / 1000], 3), "RAW_IMU")
    barometers = {}
    for place, name in enumerate(PRESSURES):
        t, hectopascals = clock.read(name, "press_abs", boot)
        barometers[place] = t, 100 * hectopascals, name
    add_water_pressure(log, barometers)

    t, modes = clock.read("HEARTBEAT", "base_mode")
    armed = (modes[:, 0].astype(int) & ARMED_FLAG) > 0
    # A disarm may have come at any time since the previous heartbeat, so it counts from then.
    log.add("armed", _from_start(t), armed & np.append(armed[1:], True), "HEARTBEAT")
    t, flags = clock.read("EKF_STATUS_REPORT", "flags")
    log.add("aided", _from_start(t), is_aided(flags), "EKF_STATUS_REPORT")


def _from_start(t: Array) -> Array:
    """A state is reported about once a second, so its first report also covers the time before."""
    return np.append(0.0, t[1:]) if len(t) else t

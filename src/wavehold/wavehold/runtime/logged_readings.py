"""A log's sensors as the estimator's readings."""

import heapq
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from wavehold.core.frames import to_body, to_euler
from wavehold.core.readings import Dvl, Heading, Imu, Magnetic, Pose, Pressure, Reading
from wavehold.core.settings import changed
from wavehold.core.state import GRAVITY
from wavehold.logs.log import SAME_TIME, Log, Signal
from wavehold.logs.odometry import extension_turn
from wavehold.vehicle.parameters import Vehicle, load_vehicle

# A slower IMU misses too much of the motion for the estimator to follow it.
MIN_IMU_RATE = 20.0
AUTOPILOT_VELOCITY_VARIANCE = (0.03**2,) * 3


def has_sensors(log: Log, needs_velocity: bool) -> bool:
    return (
        log.has("imu", "pressure")
        and log.signals["imu"].rate >= MIN_IMU_RATE
        and (log.has("heading") or log.has("angles"))
        and (any(map(log.has, ("dvl", "odometry", "velocity"))) or not needs_velocity)
    )


def _stream(
    signal: Signal, make: Callable[..., Reading], late: bool = False
) -> Iterator[tuple[int, Reading]]:
    """Each reading after its time of arrival, which is counted in units of `SAME_TIME`."""
    # Only a DVL or a tracker is `late` by design; the rest of a lag is the recorder's.
    arrival = (
        np.maximum(signal.arrival, signal.t) if late and signal.arrival is not None else signal.t
    )
    ticks = np.rint(arrival / SAME_TIME).astype(np.int64)
    for row in np.argsort(ticks, kind="stable"):
        yield ticks.item(row), make(signal.t.item(row), tuple(signal.values[row].tolist()))


def _in_dvl_axes(odometry: Signal, vehicle: Vehicle) -> Signal:
    """As the bridge would have passed it on."""
    velocity = to_body(extension_turn(vehicle), odometry.values[:, :3].T)
    variance = np.maximum(odometry.values[:, 3:], vehicle.dvl.noise**2)
    values = np.column_stack([*velocity, variance])
    return replace(odometry, t=odometry.t - vehicle.dvl.delay, values=values, arrival=odometry.t)


def _on_imu_stamps(headings: Signal, imu: Signal) -> Signal:
    """Over ROS a heading travels in an IMU message, but an autopilot logs the two apart."""
    nearest = imu.t[np.rint(np.interp(headings.t, imu.t, np.arange(len(imu.t)))).astype(int)]
    close = np.abs(nearest - headings.t) <= 1 / MIN_IMU_RATE
    return replace(headings, t=np.where(close, nearest, headings.t))


class LoggedReadings:
    def __init__(self, log: Log, vehicle: Vehicle | None = None) -> None:
        """`vehicle` has the mount of a DVL that the log holds as its extension sent it."""
        signals = dict(log.signals)
        if "odometry" in signals and "dvl" not in signals:
            signals["dvl"] = _in_dvl_axes(signals["odometry"], vehicle or load_vehicle())
        headings = _on_imu_stamps(signals.get("heading") or signals["angles"], signals["imu"])
        streams = [
            _stream(signals["imu"], lambda t, row: Imu(t, row[:3], row[3:])),
            _stream(signals["pressure"], lambda t, row: Pressure(t, row[0])),
            _stream(headings, lambda t, row: Heading(t, row[-1])),
        ]
        if "magnetic" in signals:
            streams.append(_stream(signals["magnetic"], Magnetic))
        if "dvl" in signals:
            streams.append(_stream(signals["dvl"], lambda t, row: Dvl(t, row[:3], row[3:]), True))
        # Our own logged velocity is no measurement: it came from these same readings.
        elif "velocity" in signals and not log.settings:
            variance = AUTOPILOT_VELOCITY_VARIANCE
            streams.append(_stream(signals["velocity"], lambda t, row: Dvl(t, row, variance), True))
        if log.has("tracked_position", "tracked_attitude"):
            place = signals["tracked_position"]
            angles = np.column_stack(to_euler(signals["tracked_attitude"].at(place.t).T))
            poses = replace(place, values=np.hstack([place.values, angles]))
            streams.append(_stream(poses, lambda t, row: Pose(t, row[:3], row[3:]), late=True))
        self._merged = heapq.merge(*streams, key=lambda each: each[0])
        self._next = next(self._merged, None)

    def until(self, t: float) -> list[Reading]:
        """Those that have arrived by `t` and were not given before, in order of arrival."""
        readings = []
        while self._next and self._next[0] <= t / SAME_TIME + 1:
            readings.append(self._next[1])
            self._next = next(self._merged, None)
        return readings


def as_logged(vehicle: Vehicle, log: Log, density: float) -> Vehicle:
    """With the sensors that someone else's log shows."""
    depth = log.signals["pressure"].values[:, 0] / (density * GRAVITY)
    noise = float(np.diff(depth, 2).std() / 6**0.5) if len(depth) > 3 else 0.0
    at_the_imu = {"position": vehicle.imu.position, "rotation": (0, 0, 0), "clock_offset": 0}
    return changed(
        vehicle,
        pressure={"noise": max(noise, vehicle.pressure.noise)},
        dvl={} if log.signals.keys() & {"dvl", "odometry"} else at_the_imu,
        imu={"rate": min(max(round(log.signals["imu"].rate), 100), 1000)},
    )

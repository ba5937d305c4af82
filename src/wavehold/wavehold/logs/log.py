"""A log of any format as named signals, in SI units, north-east-down and forward-right-down.

Signals keep their own clocks. Reading one at a time `t` never uses a later sample.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import (
    ACCELERATION_COLUMNS,
    ATTITUDE_COLUMNS,
    COMMAND_COLUMNS,
    POSITION_COLUMNS,
    PWM_COLUMNS,
    VELOCITY_COLUMNS,
    Array,
)

# The signals that a CSV or a map can name, with their columns.
COLUMNS = {
    "position": POSITION_COLUMNS,
    "angles": ATTITUDE_COLUMNS,
    "velocity": VELOCITY_COLUMNS[:3],
    "rates": VELOCITY_COLUMNS[3:],
    "command": COMMAND_COLUMNS,
    "pwm": PWM_COLUMNS,
    "acceleration": ACCELERATION_COLUMNS,
    "location": ("lat", "lon"),
    "depth": ("depth",),
    "solve_ms": ("solve_ms",),
    "armed": ("armed",),
    "aided": ("aided",),  # 1 while a sensor measures the horizontal velocity
    "attitude": ("qw", "qx", "qy", "qz"),
    "world_velocity": ("vn", "ve", "vd"),
}
# Readers also give the raw "imu", "pressure", "heading", "magnetic", "dvl" and "altitude", as in a
# row of readings; "odometry", which is a DVL's row as its BlueOS extension sent it; and the
# supervisor's "hold": engaged, holds a pose, position, attitude and velocity.
STATES = ("armed", "aided", "hold")
LASTING = (*STATES, "preview")  # each value holds until the next

# A pause of this many of a signal's own steps is a gap.
GAP_STEPS = 2.5
SAME_TIME = 1e-5  # seconds within which two stamps count as equal
MIN_RATE = 2.0
RATE_TOLERANCE = 0.05  # the same for two rates, as a fraction
# Seconds by which samples may come out of order. Beyond that, the clock was set back.
MAX_DISORDER = 1.0
MAX_VALUE = 1e30  # a larger value comes from damage, and would overflow a sum of squares
RESTART_GAP = 5.0  # the least seconds put between the parts of a log whose clock starts again
DAY = 86400.0
EPOCH_SECONDS = (1e9, 4e9)  # a time between these counts from 1970
LATEST_SECONDS = 1e11  # a later stamp counts milliseconds or less since 1970


def runs_backwards(t: Array) -> bool:
    return bool((np.diff(t) < -MAX_DISORDER).any())


def passes(t: Array) -> Any:
    """For each time, how often the clock has been set back before it."""
    return (np.diff(t, prepend=-np.inf) < -MAX_DISORDER).cumsum()


def thinned(values: Array, rows: int = 300) -> Array:
    """Up to that many rows, evenly spaced, so that judging a log costs the same at any length."""
    return values[:: len(values) // rows + 1]


def usual_step(t: Array) -> float:
    """The median step, or 0 for a single time."""
    steps = thinned(t[1:], 100) - thinned(t[:-1], 100)
    return float(np.sort(steps)[(len(steps) - 1) // 2]) if len(steps) else 0.0


def counted_on(clock: Array, period: float) -> Array:
    """The readings of a clock that turns over, as at midnight. NaN stays NaN."""
    known, t = np.isfinite(clock), clock.astype(float)
    t[known] += period * (np.diff(clock[known], prepend=-np.inf) < -period / 2).cumsum()
    return t


def _strays(t: Array) -> Any:
    """Which stamps lie far out of order, between two that are in order."""
    before, after = np.append(-np.inf, t[:-1]), np.append(t[1:], np.inf)
    return (before <= after) & ((t > after + MAX_DISORDER) | (t < before - MAX_DISORDER))


def _sums_before(values: Array) -> Array:
    """Row n is the sum of the first n rows."""
    return np.vstack([np.zeros((1, values.shape[1])), values.cumsum(axis=0)])


@dataclass(frozen=True, eq=False)
class Signal:
    t: Array  # strictly rising
    values: Array  # a row a sample; a column that the log lacks is NaN throughout
    source: str
    lasting: bool = False  # a state such as `armed`, which never goes stale
    arrival: Array | None = None  # when each sample reached the recorder, on the same clock
    snapshots: bool = False  # sampled more slowly than it changed, as logged PWM is
    bridged: float = 0.0  # a pause no longer than this is not a gap, however fast the signal

    @cached_property
    def rate(self) -> float:
        """From the mean of the ordinary steps, since rounded stamps bias the median."""
        steps = np.diff(self.t)
        if not len(steps) or (typical := np.median(steps)) <= 0:
            return 0.0
        regular = np.abs(steps / typical - 1) < 0.2
        ordinary = regular if regular.mean() > 0.9 else steps < GAP_STEPS * typical
        return float(f"{1 / steps[ordinary].mean():.4g}")

    @cached_property
    def step(self) -> float:
        """Rougher than `rate`, but as quick on a long signal as on a short one."""
        return usual_step(self.t)

    @cached_property
    def shelf_life(self) -> float:
        """The age in seconds at which a sample is stale."""
        if self.lasting:
            return np.inf
        return GAP_STEPS / self.rate if self.rate else SAME_TIME

    @cached_property
    def gaps(self) -> Any:
        """The index of the last sample before each gap."""
        return np.flatnonzero(np.diff(self.t) > max(self.shelf_life, self.bridged))

    def _latest(self, times: Array) -> Any:
        return np.searchsorted(self.t, times + SAME_TIME, side="right") - 1

    def at(self, times: Array) -> Array:
        """The latest sample at each time; NaN where there is none, or it has gone stale."""
        rows = self._latest(times)
        fresh = times - self.t[rows] <= self.shelf_life
        if self.bridged > self.shelf_life:
            fresh |= np.append(np.diff(self.t), np.inf)[rows] <= self.bridged
        values = self.values[rows]
        values[(rows < 0) | ~fresh] = np.nan
        return np.asarray(values)

    def near(self, times: Array) -> Array:
        """The next sample at each time, or NaN in a gap. It looks ahead, so is only for checks."""
        rows = np.minimum(np.searchsorted(self.t, times), len(self.t) - 1)
        values = self.values[rows]
        values[np.abs(self.t[rows] - times) > 2 * self.step] = np.nan
        return np.asarray(values)

    def extrapolated(self, times: Array) -> Array:
        """Like `at`, but extrapolated linearly from the last two samples, for up to one step."""
        rows = self._latest(times).clip(0)
        earlier = (rows - 1).clip(0)
        step, age = self.t[rows] - self.t[earlier], times - self.t[rows]
        usable = (step > 0) & (step <= self.shelf_life) & (age > SAME_TIME)
        fraction = np.divide(np.minimum(age, step), step, out=np.zeros(len(times)), where=usable)
        change = self.values[rows] - self.values[earlier]
        return np.asarray(self.at(times) + fraction[:, None] * change)

    def mean_before(self, times: Array, span: float) -> Array:
        """The mean of the samples in the `span` up to each time: a causal anti-alias filter."""
        last = self._latest(times)
        first = np.minimum(self._latest(times - span), last - 1)
        total = _sums_before(self.values)
        mean = (total[last + 1] - total[first + 1]) / (last - first)[:, None]
        return np.where(np.isnan(self.at(times)), np.nan, mean)

    def mean_between(self, edges: Array) -> Array:
        """The mean of the zero-order hold over each interval; NaN for one that meets a gap."""
        since = self.t - self.t[0]
        area = _sums_before(self.values[:-1] * np.diff(since)[:, None])
        rows = self._latest(edges)
        total = area[rows] + self.values[rows] * (edges - self.t[rows])[:, None]
        mean = np.diff(total, axis=0) / np.diff(edges)[:, None]
        mean[np.isnan(self.at(edges[:-1]))] = np.nan
        mean[np.diff(np.searchsorted(self.gaps, rows)) > 0] = np.nan
        return np.asarray(mean)

    def grids(self, rate: float) -> list[Array]:
        """Times at `rate` over each unbroken stretch, on the signal's own stamps where they fit."""
        every = max(round(self.rate / rate), 1)
        result: list[Array] = []
        for t in np.split(self.t, self.gaps + 1):
            if abs(self.rate / every / rate - 1) < RATE_TOLERANCE:
                index = np.append(0, np.maximum(np.rint(np.diff(t) * self.rate), 1).cumsum())
                result.append(np.interp(np.arange(0, index[-1] + 1, every), index, t))
            else:
                result.append(t[0] + np.arange(int((t[-1] - t[0]) * rate) + 1) / rate)
        return result


class Origin(NamedTuple):
    """Where a column came from and how it was read, for the checks and their remedies."""

    label: str  # its name in the file
    stated: bool = True  # the file, its format or the map gives its unit
    signed: bool = True  # the format or the map gives its sign
    scale: float = 1.0  # the map's
    frame: str = "flu"
    gravity: bool = False  # it was read as an accelerometer's
    mapped: bool = True  # a map's units and frame apply to it


class LoggedStatus(NamedTuple):
    """The supervisor's, from that time until the next."""

    t: float
    mode: str
    reason: str
    engagement: int
    holds_position: bool  # in surge and sway


@dataclass(eq=False)
class Log:
    name: str
    format: str
    signals: dict[str, Signal] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)  # messages of each topic or type
    duration: float = 0.0
    warnings: list[str] = field(default_factory=list)
    parameters: dict[str, float] = field(default_factory=dict)  # the autopilot's
    settings: dict[str, Any] = field(default_factory=dict)  # where wavehold made the run
    origins: dict[str, Origin] = field(default_factory=dict)  # of the columns that a map can mend
    reversed_motors: list[int] = field(default_factory=list)  # as the PWM was unmixed
    imu_fault: str = ""  # why the IMU's readings were left out
    restarts: int = 0  # of its clock
    statuses: list[LoggedStatus] = field(default_factory=list)  # each change

    def add(
        self, name: str, t: Array, values: Array, source: str, arrival: Array | None = None
    ) -> None:
        """Keep the complete samples in time order, unless an earlier source gave this signal."""
        if name in self.signals or not len(t):
            return
        values = np.asarray(values, dtype=float).reshape(len(t), -1)
        in_range = values.min() > -MAX_VALUE and values.max() < MAX_VALUE
        if not (in_range and (t[1:] > t[:-1]).all() and np.isfinite(t[[0, -1]]).all()):
            finite = np.abs(values) < MAX_VALUE
            present = finite.any(axis=0)
            rows = np.flatnonzero(finite[:, present].all(axis=1) & np.isfinite(t))
            if not (len(rows) and present.any()):
                return
            if runs_backwards(t[rows]):
                rows, shift = self._carried_on(t, values, rows)
                t, arrival = t + shift, None if arrival is None else arrival + shift
            # Where stamps repeat, keep the last sample of a state and the first of a measurement.
            rows = rows[::-1] if name in LASTING else rows
            rows = rows[np.unique(t[rows], return_index=True)[1]]
            t, values = t[rows], np.where(present, values[rows], np.nan)
            arrival = None if arrival is None else arrival[rows]
        self.signals[name] = Signal(t, values, source, name in LASTING, arrival)

    def _carried_on(self, t: Array, values: Array, rows: Any) -> tuple[Any, Array]:
        """The rows with a sound stamp, and the shift that puts each part after the one before."""
        samples = np.nan_to_num(np.column_stack([t[rows], values[rows]]))
        if len(new := np.unique(samples, axis=0, return_index=True)[1]) < len(rows):
            self.warn("parts of it overlap; a sample that was logged twice is read once")
            rows = rows[np.sort(new)]
        if (strays := _strays(t[rows])).any():
            self.warn("some stamps lie far out of order, and their samples were left out")
            rows = rows[~strays]
        shift, parts = np.zeros(len(t)), passes(t[rows])
        # By the calendar, parts that do not overlap were only read in the wrong order.
        interleaved = np.count_nonzero(np.diff(parts[np.argsort(t[rows])])) > parts[-1]
        if parts[-1] and (interleaved or t[rows].min() < EPOCH_SECONDS[0]):
            self.warn("its clock jumps back; each part is put after the one before, with a gap")
            self.restarts = max(self.restarts, int(parts[-1]))
            # One shift for all signals keeps them in step.
            shift[rows] = parts * (max(self.duration, np.ptp(t[rows])) + RESTART_GAP)
        return rows, shift

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def set_parameters(self, values: Iterable[tuple[str, float]]) -> None:
        for name, value in values:
            if self.parameters.setdefault(name, value) != value and name.endswith("_DIRECTION"):
                self.warn(f"{name} changes during the log; its first value is used throughout")

    def has(self, *names: str) -> bool:
        return all(
            name in self.signals and np.isfinite(self.signals[name].values[0]).all()
            for name in names
        )

    def missing_columns(self, *names: str) -> list[str]:
        return [
            column
            for name in names
            for index, column in enumerate(COLUMNS[name])
            if name not in self.signals or np.isnan(self.signals[name].values[0, index])
        ]

    def holds_between(self, name: str, edges: Array) -> Any:
        """Whether a state such as `armed` is on throughout each interval; true if not logged."""
        if name not in self.signals:
            return np.ones(len(edges) - 1, dtype=bool)
        return self.signals[name].mean_between(edges)[:, 0] > 1 - 1e-3


def motion_log(name: str, t: Array, velocity: Array, command: Array) -> Log:
    """Six body velocities and six axis commands on one clock."""
    log = Log(name, "arrays", counts={"rows": len(t)}, duration=float(t[-1] - t[0]))
    log.add("velocity", t, velocity[:, :3], name)
    log.add("rates", t, velocity[:, 3:], name)
    log.add("command", t, command, name)
    return log


def fingerprint(log: Log) -> str:
    """A SHA-256 of the signals. Hashing the file would be slow for a bag with camera frames."""
    digest = hashlib.sha256()
    for name, signal in sorted(log.signals.items()):
        for part in (name.encode(), signal.t.tobytes(), signal.values.tobytes()):
            digest.update(part)
    return digest.hexdigest()


def require_fast_enough(log: Log, signal: Signal) -> None:
    if signal.rate < MIN_RATE * (1 - RATE_TOLERANCE):
        raise WaveholdError(
            f"{log.name}: {signal.source} comes at {signal.rate:.3g} Hz; "
            f"t must be seconds (see time_unit in a map), at {MIN_RATE:g} Hz or faster"
        )

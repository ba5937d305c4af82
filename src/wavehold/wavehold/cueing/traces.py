"""A log, or a seeded manoeuvre, as a row of motion for each step."""

from dataclasses import dataclass, field, replace

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.cueing.settings import PERIOD, Safety
from wavehold.cueing.vestibular import FORCE, RATE
from wavehold.logs.gravity import RESTING, resting_at
from wavehold.logs.log import SAME_TIME, Log, Signal

MAX_SECONDS = 4 * 3600.0
MANOEUVRE_NAMES = ("braking", "slalom", "turn", "bumps")


@dataclass(frozen=True, eq=False)
class Trace:
    name: str
    motion: Array  # NaN where the source is silent
    start: float = 0.0
    notes: list[str] = field(default_factory=list)


def generated(name: str, seed: int, seconds: float | None = None) -> Trace:
    from wavehold.cueing.manoeuvres import SECONDS, manoeuvre  # scipy.signal is slow to load

    return Trace(name, manoeuvre(name, seed, max(seconds, 1.0) if seconds else SECONDS))


def manoeuvres(seeds: range) -> list[Trace]:
    """Every manoeuvre for each seed."""
    return [
        replace(generated(name, seed), name=f"{name} {seed}")
        for seed in seeds
        for name in MANOEUVRE_NAMES
    ]


def _resampled(signal: Signal, t: Array, silence: float, spike: Array) -> Array:
    """Interpolated, averaged where the signal is much faster than a step, and NaN in its gaps."""
    signal = replace(signal, values=signal.values.clip(-2 * spike, 2 * spike))
    values = np.column_stack([np.interp(t, signal.t, column) for column in signal.values.T])
    if signal.rate * PERIOD > 1.5:
        means = signal.mean_before(t, PERIOD)
        values = np.where(np.isnan(means), values, means)
    crashes = (np.abs(signal.values) > spike).any(axis=1)  # not to be averaged away
    steps = np.searchsorted(t, signal.t[crashes] - SAME_TIME).clip(max=len(t) - 1)
    values[steps] = signal.values[crashes]
    values[:, np.isnan(signal.values[0])] = 0.0
    after = np.searchsorted(signal.t, t - SAME_TIME).clip(max=len(signal.t) - 1)
    lasting = max(silence, signal.shelf_life)
    interval = signal.t[after] - signal.t[(after - 1).clip(0)]
    lapse = (interval > lasting) & (signal.t[after] - t > SAME_TIME)
    values[lapse | (np.abs(signal.t[after] - t) > lasting)] = np.nan
    return values


def from_log(log: Log, safety: Safety) -> Trace:
    """An accelerometer's readings, or else acceleration with gravity added from any attitude."""
    signals, notes = log.signals, list(log.warnings)
    silence, spikes = safety.silence, safety.spikes()
    if log.imu_fault and "acceleration" not in signals:
        raise WaveholdError(f"{log.name}: {log.imu_fault}")
    clock = signals.get("acceleration") or signals.get("imu") or signals.get("rates")
    if clock is None:
        raise WaveholdError(
            f"{log.name}: holds no IMU and none of ax ay az p q r; name its columns with --map"
        )
    # A table's last rows count even if they hold no numbers: that is a source falling silent.
    seconds = log.duration if log.format == "CSV" else float(clock.t[-1] - clock.t[0])
    if seconds > MAX_SECONDS:
        raise WaveholdError(
            f"{log.name}: lasts {seconds:.0f} s, and a trace may last {MAX_SECONDS:.0f}; "
            "split it, or set time_unit in a map"
        )
    if clock.rate < 2:
        raise WaveholdError(
            f"{log.name}: {clock.rate:g} samples a second are too few to feel; "
            "if its time is not in seconds, set time_unit in a map"
        )
    t = clock.t[0] + PERIOD * np.arange(int((seconds + SAME_TIME) / PERIOD) + 1)
    motion = np.zeros((len(t), 6))
    if clock is signals.get("imu"):
        readings = _resampled(clock, t, silence, np.roll(spikes, 3))
        motion[:, FORCE], motion[:, RATE] = readings[:, 3:] - RESTING, readings[:, :3]
    else:
        for name, columns in (("acceleration", FORCE), ("rates", RATE)):
            if name in signals:
                motion[:, columns] = _resampled(signals[name], t, silence, spikes[columns])
        if missing := log.missing_columns("acceleration", "rates"):
            notes.append(f"the trace has no {' '.join(missing)}; taken as 0")
        if angles := signals.get("angles"):
            unwrapped = Signal(angles.t, np.unwrap(angles.values, axis=0), angles.source)
            roll, pitch, _ = _resampled(unwrapped, t, silence, np.full(3, np.inf)).T
            gravity = np.column_stack(resting_at(roll, pitch))
            motion[:, FORCE] += gravity - RESTING
    if log.format == "CSV" and (lost := log.counts["rows"] - len(clock.t)) > 0:
        notes.append(f"{lost} of its rows lack a number and were left out")
    return Trace(log.name, motion, float(t[0]), notes)

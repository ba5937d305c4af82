"""Each signal alone: the range of its values, the sign of a depth, and the step of its time."""

from collections.abc import Iterator

import numpy as np

from wavehold.core.frames import wrap
from wavehold.core.state import Array
from wavehold.logs.checks.course import FEWEST, course_agreement, usual_speed
from wavehold.logs.checks.finding import (
    Finding,
    in_a_map,
    labels,
    negated,
    other_frame,
    states_unit,
)
from wavehold.logs.checks.kinematics import in_degrees
from wavehold.logs.checks.limits import TURN
from wavehold.logs.log import COLUMNS, DAY, EPOCH_SECONDS, LATEST_SECONDS, Log, thinned
from wavehold.logs.units import PACKED_TIME

TOP_SPEED = 100.0  # m/s, which leaves room for a racing car's trace
TOP_RATE = 4.0  # rad/s, kept up for a tenth of a log
DEEPEST = 11_000.0
FASTEST_DIVE = 5.0  # m/s
STEEP = 1.0  # rad of roll or pitch, kept up for a tenth of a log
ABOVE_WATER = -0.5  # m: a depth sensor's offset is less than this
SLOWEST_MOTION = 5.0  # seconds between samples of a rate, an acceleration or a command
# Fixes that are this many seconds apart and this slow have their time in a smaller unit.
SLOWEST_FIXES, SLOWEST_SPEED = 100.0, 0.005


def _typical_peak(values: Array) -> Array:
    """For each column, the size that a tenth of its samples reach."""
    sizes = np.abs(thinned(values))
    return np.asarray(np.nan_to_num(np.sort(sizes, axis=0)[int(0.9 * len(sizes))]))


def _in_degrees(log: Log, column: str, evidence: str) -> Finding:
    radians = {} if states_unit(log, column) else {"they are in radians": {"angle_unit": "rad"}}
    return Finding([column], evidence, {**in_degrees(log), **radians})


def check_angles(log: Log) -> Iterator[Finding]:
    if "angles" not in log.signals:
        return
    _, pitch, yaw = log.signals["angles"].values.T
    # Some compasses give a nose-down pitch as nearly a full turn.
    if not states_unit(log, "pitch") and (beyond := np.cos(thinned(pitch)) < -0.01).any():
        value = thinned(pitch)[beyond.argmax()]
        evidence = f"{labels(log, ['pitch'])} reaches {value:.3g}, which no pitch in radians does"
        yield _in_degrees(log, "pitch", evidence)
    elif "yaw" in log.origins and (peak := np.abs(yaw).max()) > TURN:
        runs = f"{labels(log, ['yaw'])} reaches {peak:.4g}"
        if (np.abs(np.abs(np.diff(yaw)) - 350) < 11).any():
            yield _in_degrees(log, "yaw", f"{runs} and jumps by 360, as if it were in degrees")
        elif not states_unit(log, "yaw") and course_agreement(log, yaw) < 0.6:
            yield _in_degrees(log, "yaw", f"{runs}, more than a full turn in radians")


def check_sizes(log: Log) -> Iterator[Finding]:
    for signal, limit, unit, other in (
        ("rates", TOP_RATE, "rad/s", "deg/s"),
        ("velocity", TOP_SPEED, "m/s", "mm/s"),
        ("world_velocity", TOP_SPEED, "m/s", "mm/s"),
        ("depth", DEEPEST, "m", "mm"),
    ):
        names = [name for name in COLUMNS[signal] if not states_unit(log, name)]
        if names and signal in log.signals:
            peak = _typical_peak(log.signals[signal].values).max()
            if peak > limit:
                evidence = f"{labels(log, names)} often reach {peak:.3g}, too much for {unit}"
                remedy = {"units": dict.fromkeys(names, other)}
                yield Finding(names, evidence, {f"they are in {other}": remedy})


def check_depth_unit(log: Log) -> Iterator[Finding]:
    if states_unit(log, "depth") or "depth" not in log.signals:
        return
    depth = log.signals["depth"]
    speeds = np.abs(np.diff(thinned(depth.values[:, 0], 20))) / np.diff(thinned(depth.t, 20))
    # With a vertical speed or a wrong clock, other checks know better.
    if len(speeds) < 10 or log.signals.keys() & {"velocity", "world_velocity"} or depth.step < 1e-3:
        return
    if (speed := np.sort(speeds)[len(speeds) // 2]) > FASTEST_DIVE:
        evidence = f"{labels(log, ['depth'])} usually changes by {speed:.3g} a second"
        remedies = {f"it is in {unit}": {"units": {"depth": unit}} for unit in ("cm", "mm")}
        yield Finding(["depth"], f"{evidence}, too fast for metres", dict(remedies))


def check_depth_sign(log: Log) -> Iterator[Finding]:
    origins = log.origins
    # Where both are given, z is the depth from an origin that need not be at the surface.
    name = "depth" if "depth" in origins else "z"
    if name not in origins or "depth" not in log.signals or origins[name].signed:
        return
    depth = thinned(log.signals["depth"].values[:, 0])
    if name == "z" and "command" in log.signals:  # these show the frame better
        return
    if "position" in log.signals and name == "depth":
        z = thinned(log.signals["position"].values[:, 2])
        if len(z) == len(depth) and np.allclose(z, depth, atol=0.1):
            return
    ordered = np.sort(depth)
    low, high = ordered[len(depth) // 50], ordered[-1 - len(depth) // 50]
    if low < ABOVE_WATER and high < -low / 4:
        evidence = f"{labels(log, [name])} lies from {low:.3g} to {high:.3g} m, above the water"
        remedies = {"it counts upwards": negated(log, [name])}
        if name == "z":
            remedies = dict([other_frame(log, name)]) | {
                "only it counts upwards": negated(log, "z")
            }
        yield Finding([name], evidence, remedies)


def _is_packed_time(t: Array, step: float) -> bool:
    if t[-1] >= 240_000 or t[0] // 100 == t[-1] // 100 or (thinned(t) % 100 >= 60).any():
        return False
    skips = np.diff(t)[np.diff(t // 100) > 0]
    return bool(step < 40 and abs(skips.min() - 40 - step) < step)


def check_time(log: Log) -> Iterator[Finding]:
    if states_unit(log, "t") or not log.signals:
        return
    label, signals = labels(log, ["t"]), log.signals
    signal = max(signals.values(), key=lambda each: len(each.t))
    t = signal.t
    step, smaller = signal.step, ("ms", "us", "ns")

    def finding(evidence: str, unit: str) -> Finding:
        remedies = {f"it is in {unit}": {"time_unit": unit}, "in seconds": {"time_unit": "s"}}
        return Finding(["t"], evidence, dict(remedies))

    if t[0] > LATEST_SECONDS:
        unit = smaller[int(np.clip(round(np.log10(t[0] / 2e9) / 3), 1, 3)) - 1]
        yield finding(f"{label} starts at {t[0]:.3g}, too late for seconds since 1970", unit)
        return
    has_motion = signals.keys() & {"rates", "acceleration", "command", "pwm"}
    # Microseconds since boot also pass through this range, but in longer steps.
    if EPOCH_SECONDS[0] < t[0] < EPOCH_SECONDS[1] and step < (1000 if has_motion else DAY):
        return
    if _is_packed_time(t, step):
        evidence = f"{label} skips from 59 to 100, as if it were hours, minutes and seconds"
        packed = {"units": {"t": PACKED_TIME}}
        yield Finding(["t"], evidence, {"it is": packed, "in seconds": {"time_unit": "s"}})
        return
    speed = usual_speed(log)
    if (has_motion and step >= SLOWEST_MOTION) or (step >= SLOWEST_FIXES and speed < SLOWEST_SPEED):
        unit = smaller[int(np.clip(np.log10(step / 2) // 3, 0, 2))]
        yield finding(f"{label} usually steps by {step:.4g}, too far for seconds", unit)
    elif speed > TOP_SPEED:
        evidence = f"by {label}, it usually moves at {speed:.3g} m/s"
        yield Finding(["t"], evidence, {"it counts a spreadsheet's days": {"time_unit": "days"}})


def warn_of_doubtful_units(log: Log) -> None:
    """Values that are possible as they are read, but likelier in another unit."""
    if log.has("location") and "lat" in log.origins:
        location = thinned(log.signals["location"].values)
        if not states_unit(log, "lat") and (np.abs(location) <= [np.pi / 2, 2 * np.pi]).all():
            log.warn(
                "lat and lon are read as degrees, but are small enough to be radians; call them "
                "lat_rad and lon_rad or lat_deg and lon_deg, or set location_unit in a map"
            )
        elif len(location) >= FEWEST and not (location % 1).any():
            log.warn(
                f"{labels(log, ['lat', 'lon'])} are whole degrees, so may be 100 km off; "
                "if other columns hold the minutes, call those lat_min and lon_min"
            )
    tilts = [name for name in ("roll", "pitch") if not states_unit(log, name)]
    if tilts and "angles" in log.signals and "rates" not in log.signals:
        tilt = _typical_peak(wrap(thinned(log.signals["angles"].values[:, :2]))).max()
        if tilt > STEEP:
            log.warn(
                f"{labels(log, tilts)} are read as radians, and often reach "
                f"{np.degrees(tilt):.0f}°; if they are degrees, {in_a_map({'angle_unit': 'deg'})}"
            )

"""Weighs each reading of a velocity sensor against the IMU, the thrust and the pressure.

Each fault has a cumulative sum of its log-likelihood over that of a sound sensor.
"""

import math
from typing import Any

import numpy as np

from wavehold.core.frames import Vector, add, dot, scale, subtract, to_body, to_world
from wavehold.estimation import inertial
from wavehold.estimation.layout import Record
from wavehold.util.compiled import helper, kernel, put, triple

# The sums. The first is for any fault, and the last only asks for a closer look.
LEANING, STUCK, TOO_LARGE, TURNED_LEFT, TURNED_RIGHT, DOUBT, SUMS = range(7)
ALARM = 18.0
MAX_EVIDENCE = 3.5  # from one reading
# Seconds over which the innovations are averaged, and the share of the motion that is no fault.
LEAN_TIME, TOLERANCE = 0.5, 0.06
# The lean is a chi-square of three degrees. Its excess over this, times the next, is evidence.
USUAL_LEAN, LEAN_WEIGHT = 8.0, 0.75
USUAL_ROUGHNESS = 1.5
# The IMU's own drift passes for motion that the sensor misses, so this share of it is excused.
EXCUSED = 0.25
# Seconds over which a stuck sensor's value is found, and over which the mounting is.
STUCK_TIME, MOUNTING_TIME = 3.0, 15.0
# Seconds over which the depth by pressure is compared with the sensor's, and its waves smoothed.
DEPTH_TIME, DEPTH_SMOOTHING, WAVE_MEMORY = 8.0, 1.5, 60.0
# They may differ by so many metres, this share of the way made, and so many sigmas of the waves.
DEPTH_MARGIN, WAY_SHARE, WAVE_SIGMAS, FIRST_WAVES = 0.15, 0.15, 7.0, 0.07
LEAST_WAVES = 0.05  # metres, by which they may always grow
# Seconds between readings: after more it starts again, and sooner ones were held up in a stall.
MAX_GAP, LEAST_GAP = 2.0, 0.03

EVIDENCE = np.dtype(
    [
        ("filter", inertial.FILTER),
        ("sums", float, SUMS),
        *[(name, float, 3) for name in ("lean", "own_lean", "mean_reading", "last_reading")],
        ("lean_variance", float),
        ("products", float, (3, 3)),
        ("powers", float, 4),  # the rest of the mounting's moments
        ("trusted_lag", float),
        *[(name, float) for name in ("began", "stepped_at", "knocked")],
        *[(name, float) for name in ("depth", "depth_gap", "smooth_gap", "waves", "way")],
        ("trend", float, 2),
        ("depth_error", float),  # 1 at the most that is allowed
    ]
)


@helper
def _noisier(e: Record) -> float:
    return float(max(e.filter.roughness / USUAL_ROUGHNESS, 1.0))


@helper
def _add(e: Record, fault: int, evidence: float) -> None:
    total = e.sums[fault] + min(evidence, MAX_EVIDENCE)
    e.sums[fault] = min(max(total, 0.0), 1.5 * ALARM)


@helper
def _weigh(e: Record, fault: int, error: Vector, excused: float) -> None:
    """For a fault that would give that innovation, in sigmas."""
    _add(
        e, fault, (dot(e.filter.innovation, error) - dot(error, error) / 2 - excused) / _noisier(e)
    )


@helper
def _weigh_lean(e: Record, own: Vector, dt: float) -> None:
    """The innovations of a sound sensor are white."""
    share = 1 - math.exp(-dt / LEAN_TIME)
    put(e.lean, 0, add(e.lean, scale(subtract(e.filter.innovation, e.lean), share)))
    put(e.own_lean, 0, add(e.own_lean, scale(subtract(own, e.own_lean), share)))
    e.lean_variance = (1 - share) ** 2 * e.lean_variance + share**2
    allowed = e.lean_variance * _noisier(e) + TOLERANCE**2 * dot(e.own_lean, e.own_lean)
    total = e.sums[LEANING] + LEAN_WEIGHT * share * (dot(e.lean, e.lean) / allowed - USUAL_LEAN)
    e.sums[LEANING] = min(max(total, 0.0), 1.5 * ALARM)


@helper
def _explain_outliers(e: Record, velocity: Vector) -> None:
    """A run of them is a step in the sensor, or if that hardly changed, a knock to the IMU."""
    f, change = e.filter, subtract(velocity, e.last_reading)
    miss = subtract(velocity, f.predicted)
    if f.outliers == 1:
        e.knocked = 4 * dot(change, change) < dot(miss, miss)
    elif f.outliers == inertial.OUTLIERS and e.knocked:
        e.lean[:] = 0.0
    elif f.outliers == inertial.OUTLIERS:
        e.stepped_at = f.t
    put(e.last_reading, 0, velocity)


@helper
def _weigh_faults(e: Record, velocity: Vector, pushed: float, dt: float) -> None:
    f, (forward, right, _) = e.filter, triple(e.filter.motion, 0)
    excused = EXCUSED * f.doubt
    stuck = scale(subtract(e.mean_reading, f.predicted), f.share / f.spread)
    _weigh(e, STUCK, stuck, f.doubt / 2)  # which no drift of the IMU can make up
    _weigh(e, DOUBT, stuck, excused * (1 - pushed**2))
    _weigh(e, TOO_LARGE, scale(f.motion, 1.5), excused)
    for fault, sine in ((TURNED_LEFT, -0.87), (TURNED_RIGHT, 0.87)):  # by 60 degrees
        _weigh(e, fault, (-forward / 2 - sine * right, sine * forward - right / 2, 0.0), excused)
    change = scale(subtract(velocity, e.mean_reading), dt / (STUCK_TIME + dt))
    put(e.mean_reading, 0, add(e.mean_reading, change))


@helper
def _correlate(e: Record, own: Vector, dt: float) -> None:
    f, kept = e.filter, math.exp(-dt / MOUNTING_TIME)
    for i in range(3):
        for j in range(3):
            e.products[i, j] = kept * e.products[i, j] + f.motion[i] * own[j]
    motion, read = dot(f.motion, f.motion), dot(own, own)
    put(e.powers, 0, add(scale(e.powers, kept), (motion, read, 1.0)))
    e.powers[3] = kept**2 * e.powers[3] + motion * read / 3
    # A lag would explain some of a turned sensor's error, and blur the finding.
    agreed = e.products[0, 0] + e.products[1, 1] + e.products[2, 2]
    if agreed < e.powers[0] / 4 or max(e.sums[TURNED_LEFT], e.sums[TURNED_RIGHT]) > ALARM:
        f.lag = e.trusted_lag


@helper
def _compare_depth(e: Record, velocity: Vector, depth: float, dt: float) -> None:
    if math.isfinite(depth + e.depth):
        sunk = to_world(e.filter.attitude, subtract(velocity, inertial.lever(e.filter)))[2] * dt
        e.depth_gap += depth - e.depth - sunk - dt / DEPTH_TIME * e.depth_gap
        e.smooth_gap += dt / (DEPTH_SMOOTHING + dt) * (e.depth_gap - e.smooth_gap)
        swing = e.smooth_gap
        for i in range(2):  # twice high-passed, so that a steady drift is not taken for waves
            e.trend[i] += dt / (2 * DEPTH_SMOOTHING + dt) * (swing - e.trend[i])
            swing -= e.trend[i]
        swing = min(swing**2, 4 * e.waves + LEAST_WAVES**2)
        e.waves += dt / min(e.filter.t - e.began + DEPTH_TIME, WAVE_MEMORY) * (swing - e.waves)
        e.way += dt * (math.sqrt(dot(e.mean_reading, e.mean_reading)) - e.way / DEPTH_TIME)
    allowed = DEPTH_MARGIN + WAY_SHARE * e.way + WAVE_SIGMAS * math.sqrt(e.waves)
    e.depth, e.depth_error = depth, abs(e.smooth_gap) / allowed


@helper
def _start(e: Record, x: Record, velocity: Vector) -> None:
    inertial.start(e.filter, x, velocity)
    e.sums[:], e.lean[:], e.own_lean[:], e.lean_variance, e.began = 0.0, 0.0, 0.0, 0.0, x.t
    e.depth, e.depth_gap, e.smooth_gap, e.trend[:], e.depth_error = math.nan, 0.0, 0.0, 0.0, 0.0
    e.waves = max(e.waves, FIRST_WAVES**2)
    put(e.mean_reading, 0, velocity)


@kernel
def take(
    records: Any,
    entries: Any,
    states: Any,
    newest: int,
    t: float,
    reading: tuple[Vector, float, bool],
    depth: float,
    pushed: float,
) -> None:
    """`reading` is a velocity, its variance, and whether it is in world axes and not the body's.

    `entries` and `states` are the filtered history. `depth` is the IMU's, by pressure. `pushed`
    goes from 0 to 1 as the thrust makes it certain that the vehicle moves.
    """
    e, size, (velocity, variance, in_world) = records[0], len(entries), reading
    dt, slot, oldest = t - e.filter.t, newest, max(newest - size + 2, 0)
    while slot > oldest and entries[slot % size].t > t:
        slot -= 1
    x = states[slot % size]
    if in_world:
        velocity = to_body(x.attitude, velocity)
    if abs(dt) > MAX_GAP:
        _start(e, x, velocity)
    elif dt > LEAST_GAP:
        while slot > oldest and entries[slot % size].t > min(e.filter.imu_time, t - inertial.REACH):
            slot -= 1
        inertial.predict(e.filter, x, entries, slot, newest, t)
        inertial.correct(e.filter, x, velocity, variance)
        own = add(e.filter.innovation, e.filter.motion)
        _weigh_lean(e, own, dt)
        _explain_outliers(e, velocity)
        _weigh_faults(e, velocity, pushed, dt)
        _correlate(e, own, dt)
        _compare_depth(e, velocity, depth, dt)

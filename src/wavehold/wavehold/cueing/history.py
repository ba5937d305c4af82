"""What the drive so far says of what comes next, as the inputs of the foresight network.

There are three kinds. The *bands* split each axis's recent past by how quickly it changed. The
*context* is mostly what followed when surge and sway last looked like this, as on the lap before.
The *statistics* say what kind of drive it is, and do not depend on its size.
"""

import math
from typing import NamedTuple

import numpy as np

from wavehold.core.state import Array
from wavehold.cueing.settings import PERIOD
from wavehold.util.compiled import helper

# Seconds over which the past is averaged. The bands are the differences of these averages.
LAGS = np.array([0.015, 0.04, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4])
SHARES = 1 - np.exp(-PERIOD / LAGS)
BANDS = len(LAGS) + 1
SMOOTHED = 2  # the average that is free of vibration
# The context and statistics are renewed once in so many steps, and eased in between.
STRIDE, EASING = 10, 0.2
INTERVAL = STRIDE * PERIOD
REMEMBERED = 6000  # intervals: a lap of ten minutes
RECALLED = np.array([0, 4, 9, 15, 22, 30, 38, 46])  # intervals after a like moment
NEAREST = int(RECALLED[-1])
# Seconds over which two moments are compared, and those of the running averages.
MATCH_SECONDS, BRIEF, LASTING, MEAN_SECONDS = 6.0, 1.5, 30.0, (12.0, 50.0)
SLIP_COST = 0.3  # of gaining or losing an interval on the earlier pass, in the signal's mean power
TOLERANCE = 0.6  # a moment counts until it fits worse than the best by this share
PAIRS = 5  # the slowest bands, each of which is correlated with the next but one
# Columns of an axis's running averages, after those of each band's power and each pair's product.
SIZE, POWER, VIBRATION, RECENT, MEANS = range(BANDS + PAIRS, BANDS + PAIRS + 5)
AXIS_CONTEXT, AXIS_STATISTICS = len(RECALLED) + 3, BANDS + PAIRS + 3
CONTEXT, STATISTICS = 2 * AXIS_CONTEXT, 2 * AXIS_STATISTICS + 5
INPUTS = 2 * BANDS + CONTEXT
TINY, FLOOR = 1e-30, 1e-4
# The sign that each input takes when left and right are exchanged.
MIRROR = np.repeat([1, -1, 1, -1, 1], [BANDS, BANDS, AXIS_CONTEXT, AXIS_CONTEXT - 1, 1])


class History(NamedTuple):
    averages: Array
    bands: Array
    past: Array  # smoothed surge and sway at each interval, the newest first
    mismatch: Array  # between the present and each moment of the past
    running: Array
    renewed: Array  # the context and then the statistics
    features: Array  # the bands of surge and sway, the context and the statistics


def new_history() -> History:
    shapes = (6, BANDS - 1), (6, BANDS), (2, REMEMBERED), (REMEMBERED + 1,), (2, MEANS + 2)
    features = np.zeros(CONTEXT + STATISTICS), np.zeros(INPUTS + STATISTICS)
    return History._make([*(np.zeros(shape) for shape in shapes), *features])


@helper
def _log_share(part: float, whole: float) -> float:
    return math.log(part / (whole + TINY) + FLOOR)


@helper
def _align(history: History, count: int) -> float:
    """Dynamic time warping with forgetting, since no two laps take the same time.

    Gives the mismatch of a moment at rest.
    """
    past, mismatch, kept = history.past, history.mismatch, 1 - INTERVAL / MATCH_SECONDS
    for axis in range(2):
        for age in range(count - 1, 0, -1):
            past[axis, age] = past[axis, age - 1]
        past[axis, 0] = history.averages[axis, SMOOTHED]
    at_rest = mismatch[0] = kept * mismatch[0] + past[0, 0] ** 2 + past[1, 0] ** 2
    slip, newer = SLIP_COST * (1 - kept) * at_rest, math.inf
    for age in range(NEAREST, count):
        best, newer = min(mismatch[age], min(newer, mismatch[age + 1]) + slip), mismatch[age]
        apart = (past[0, 0] - past[0, age]) ** 2 + (past[1, 0] - past[1, age]) ** 2
        mismatch[age] = kept * best + apart
    mismatch[count:][:2] = at_rest
    return float(at_rest)


@helper
def _recall(history: History, count: int) -> tuple[float, float, float]:
    """Put the mean of what followed the like moments into the context.

    Gives the best mismatch, the variance of what followed, and how many moments there were.
    """
    past, mismatch, context = history.past, history.mismatch, history.renewed
    best, total, variance = math.inf, 0.0, 0.0
    for age in range(NEAREST, count):
        best = min(best, mismatch[age])
    context[:CONTEXT] = 0.0
    margin = TOLERANCE * best + TINY
    for age in range(NEAREST, count):
        if mismatch[age] - best < margin:
            weight = (1 - (mismatch[age] - best) / margin) ** 2
            total += weight
            for axis in range(2):
                for lead in range(len(RECALLED)):
                    followed = past[axis, age - RECALLED[lead]]
                    context[axis * AXIS_CONTEXT + lead] += weight * followed
                    variance += weight * followed**2
    for place in range(CONTEXT):
        context[place] /= total
        variance -= total * context[place] ** 2
    return best, max(variance, 0.0) / (total * len(RECALLED)), total


@helper
def _average(history: History, axis: int, seconds: float) -> None:
    """Until an average has run for its time, it is a plain mean."""
    own, bands, now = history.running[axis], history.bands[axis], history.past[axis, 0]
    lasting, brief = INTERVAL / min(seconds, LASTING), INTERVAL / min(seconds, BRIEF)
    for band in range(BANDS):
        own[band] += lasting * (bands[band] ** 2 - own[band])
    for pair in range(PAIRS):
        product = bands[BANDS - 1 - pair] * bands[BANDS - 3 - pair]
        own[BANDS + pair] += lasting * (product - own[BANDS + pair])
    own[SIZE] += lasting * (abs(now) - own[SIZE])
    own[POWER] += lasting * (now**2 - own[POWER])
    own[VIBRATION] += brief * (bands[0] ** 2 + bands[1] ** 2 + bands[2] ** 2 - own[VIBRATION])
    own[RECENT] += brief * (now**2 - own[RECENT])
    for mean in range(2):
        own[MEANS + mean] += INTERVAL / min(seconds, MEAN_SECONDS[mean]) * (now - own[MEANS + mean])


@helper
def _renew(history: History, intervals: int) -> None:
    count, seconds = min(NEAREST + intervals, REMEMBERED), INTERVAL * intervals
    at_rest = _align(history, count)
    best, variance, moments = _recall(history, count)
    for axis in range(2):
        _average(history, axis, seconds)
    power = history.running[0, POWER] + history.running[1, POWER]
    for axis in range(2):
        own, context = history.running[axis], history.renewed[axis * AXIS_CONTEXT + len(RECALLED) :]
        context[0], context[1], context[2] = own[MEANS], own[MEANS + 1], math.sqrt(own[POWER])
        statistics = history.renewed[CONTEXT + axis * AXIS_STATISTICS :]
        for band in range(BANDS):
            statistics[band] = _log_share(own[band], power)
        for pair in range(PAIRS):
            powers = own[BANDS - 1 - pair] * own[BANDS - 3 - pair]
            statistics[BANDS + pair] = own[BANDS + pair] / (math.sqrt(powers) + TINY)
        statistics[SIZE] = own[SIZE] / (math.sqrt(own[POWER]) + TINY)  # low where events are rare
        statistics[SIZE + 1] = _log_share(own[VIBRATION], power)
        statistics[SIZE + 2] = _log_share(own[RECENT], power)
    shared = history.renewed[CONTEXT + 2 * AXIS_STATISTICS :]
    shared[0], shared[1] = _log_share(best, at_rest), _log_share(variance, power)
    shared[2], shared[3], shared[4] = math.log(moments), math.exp(-seconds / LASTING), 1.0


@helper
def observe(history: History, step: int, motion: Array) -> None:
    """Take in one row of motion, or of surge and sway alone."""
    averages, bands, features = history.averages, history.bands, history.features
    for axis in range(len(motion)):
        faster = motion[axis]
        for band in range(BANDS - 1):
            averages[axis, band] += SHARES[band] * (faster - averages[axis, band])
            bands[axis, band] = faster - averages[axis, band]
            faster = averages[axis, band]
        bands[axis, BANDS - 1] = faster
    for band in range(BANDS):
        features[band], features[BANDS + band] = bands[0, band], bands[1, band]
    if step % STRIDE == 0:
        _renew(history, step // STRIDE + 1)
    renewed, eased = history.renewed, features[2 * BANDS :]
    for place in range(len(renewed)):
        eased[place] += (EASING if step else 1.0) * (renewed[place] - eased[place])

"""What the general network is given for one fix and one lead, and the guesses that it mixes.

Times count in leads, speeds in the vehicle's own, and directions from its course. So one network
serves an AUV over seconds and a glider over hours.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wavehold.core.state import Array
from wavehold.forecast.plane import Plane
from wavehold.forecast.trail import Trail, usual_interval

# The ends of the stretches into which the past is cut, in leads before the fix.
EDGES = np.array(
    [0, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4, 0.55, 0.7, 0.9, 1.15, 1.5, 1.9, 2.4, 3, 4, 6, 10, 20]
)
PRESENT = 3  # the edge from which the present velocity is measured
COURSE_SPANS, HEADING_SPANS = ((3, 5), (6, 8), (11, 14)), (1, 5)  # edges that give a turn rate
DECAYS = np.array([0.3, 100.0])  # of a turn rate, in leads
PER_LEAD, SEARCHED, MATCHED = 6, 132, (6, 16)  # the analogues' samples: a lead, in all, in a match
SLOWEST, SHALLOWEST = 1e-4, 0.01  # m/s and m


class Features(NamedTuple):
    inputs: Array
    level: Plane  # guesses at the mean velocity to come, less the present one, in `unit`
    vertical: Array  # guesses at the change of depth, in `depth_unit`
    present: Plane  # m/s
    unit: Plane  # the usual speed, along the present course
    depth_unit: Array


def _turning(velocity: Plane, rate: Array, age: Array) -> Plane:
    """The mean over a lead, as a turn of `rate` radians a lead dies away at each of DECAYS."""
    times = (np.arange(6) + 0.5) / 6
    turned = age[:, None, None] - DECAYS[:, None] * np.expm1(-times / DECAYS[:, None])
    return velocity[:, None] * np.exp(1j * rate[:, None, None] * turned).mean(axis=2)


def _turns(ago: Array, offset: Plane, turned: Array) -> Plane:
    """Turns that go on, at rates from the course and from the heading."""
    ago, guesses = ago.clip(1e-9), []
    for near, far in COURSE_SPANS:
        before = offset[:, near] - offset[:, far]
        rate = np.angle(-offset[:, near] * before.conj()) / (ago[:, far] / 2)
        rate = np.where(ago[:, far] > ago[:, near], rate, 0)
        guesses.append(_turning(-offset[:, near] / ago[:, near], rate, ago[:, near] / 2))
    present = -offset[:, PRESENT] / ago[:, PRESENT]
    for edge in HEADING_SPANS:
        guesses.append(_turning(present, turned[:, edge] / ago[:, edge], ago[:, PRESENT] / 2))
    return np.hstack(guesses)


def _matches(series: Any, logged: Array) -> list[tuple[Any, Array, Any]]:
    """For each length of match and earlier moment: the product of that stretch with the latest,
    the sum of their squares, and whether the track reaches back so far.

    The series runs back in time. A complex one is also matched with its mirror image.
    """
    longest = max(MATCHED)
    recency = np.array([(1 - np.arange(longest) / n).clip(0) * 2 / (n + 1) for n in MATCHED]).T
    latest = series[:, :longest, None] * recency
    if np.iscomplexobj(series):
        latest = np.dstack([latest, latest.conj()])
    products = sliding_window_view(series.conj(), longest, axis=1)[:, PER_LEAD:] @ latest
    squares = sliding_window_view(np.abs(series) ** 2, longest, axis=1) @ recency
    shifts = np.arange(PER_LEAD, squares.shape[1])
    return [
        (
            products[..., place :: len(MATCHED)],
            (squares[:, :1, place] + squares[:, PER_LEAD:, place])[..., None],
            (shifts + length <= logged[:, None])[..., None],
        )
        for place, length in enumerate(MATCHED)
    ]


def _likeliest(outcomes: Any, mismatch: Array, logged: Any, floor: Array) -> tuple[Any, Array]:
    """The mean of what followed the best matches; and how good they were, and how they differed."""
    closeness = np.where(
        logged, floor[:, None, None] / (mismatch.clip(0) + floor[:, None, None]), 0
    )
    weights = closeness * closeness * closeness
    weights /= weights.sum(axis=(1, 2), keepdims=True) + 1e-30
    mean = (weights * outcomes).sum(axis=(1, 2))
    spread = (weights * np.abs(outcomes - mean[:, None, None]) ** 2).sum(axis=(1, 2))
    return mean, np.column_stack([closeness.max(axis=(1, 2)), np.sqrt(spread)])


def _analogues(offset: Plane, depth: Array, logged: Array) -> tuple[Plane, Array, Array]:
    """What followed earlier stretches that were like the latest, turned and mirrored to fit."""
    level, vertical, trust = [], [], []
    hops = -np.diff(offset) * PER_LEAD
    floor = 0.02 * hops[:, : max(MATCHED)].var(axis=1) + 1e-5
    for products, squares, usable in _matches(hops, logged):
        went = (offset[:, :-PER_LEAD] - offset[:, PER_LEAD:])[:, : products.shape[1]]
        size = np.abs(products)
        turned = went[..., None] * products / size.clip(1e-12)
        turned[..., 1] = turned[..., 1].conj()
        mean, quality = _likeliest(turned, squares - 2 * size, usable, floor)
        level.append(np.where(usable[:, 0, 0], mean, 1))
        trust.append(quality)
    products, squares, usable = _matches(depth, logged)[0]
    floor = 0.02 * depth[:, : max(MATCHED)].var(axis=1) + 1e-5
    sank = (depth[:, :-PER_LEAD] - depth[:, PER_LEAD:])[:, : products.shape[1], None]
    mean, quality = _likeliest(sank, squares - 2 * products, usable, floor)
    vertical.append(mean)
    return np.transpose(level), np.transpose(vertical), np.hstack([*trust, quality])


def features(trail: Trail, rows: Any, leads: Array) -> Features:
    """A row for each pair of a fix and a lead. Nothing after that fix is read."""
    now, lead = trail.t[rows, None], leads[:, None]
    history = (now - trail.since[rows, None]) / lead

    def since(values: Any, ago: Array) -> Any:
        """Less the value at the fix, and 0 where either is not known."""
        change = np.interp(now - ago * lead, trail.t, values) - values[rows, None]
        return np.where((ago > 0) & np.isfinite(change), change, 0)

    ago = np.minimum(EDGES, history)
    spans, offset = np.diff(ago), since(trail.position, ago) / lead
    logged = spans / np.diff(EDGES)
    shares = logged / logged.sum(axis=1, keepdims=True).clip(1e-9)
    velocity, present = -np.diff(offset) / spans.clip(1e-9), -offset[:, PRESENT]
    present = present / ago[:, PRESENT].clip(1e-9)
    speed = (np.abs(velocity) * shares).sum(axis=1).clip(SLOWEST)
    unit = speed * np.exp(1j * np.angle(present))
    offset, steady = offset / unit[:, None], (present / unit)[:, None]
    changes = (velocity / unit[:, None] - steady) * (spans > 0)

    turned, sunk = -since(trail.heading, ago), since(trail.depth, ago)
    bow = np.nan_to_num(np.exp(1j * (trail.heading[rows] - np.angle(unit))))[:, None]
    depth_unit = np.ptp(sunk, axis=1, keepdims=True).clip(SHALLOWEST)
    sunk = sunk / depth_unit
    even = np.minimum(np.arange(SEARCHED) / PER_LEAD, history)
    analogues, depth_analogues, trust = _analogues(
        (since(trail.position, even) / (unit[:, None] * lead)).astype(np.complex64),
        (since(trail.depth, even) / depth_unit).astype(np.float32),
        history[:, 0] * PER_LEAD,
    )
    depth = np.nan_to_num(trail.depth[rows, None])
    # A glider goes back to its submerged velocity after a drift, unless it has a new heading.
    submerged = spans / (1 + ago[:, 1:]) * (depth / depth_unit + sunk[:, 1:] > 0.05)
    submerged /= submerged.sum(axis=1, keepdims=True) + 1e-9
    as_before = [changes, bow * (1 - np.exp(-1j * turned[:, 1:]))]
    turns = _turns(ago, offset, turned)
    guesses = np.hstack([turns, analogues]) - steady
    # Free corrections come in units of this, so that a straight run is forecast to stay straight.
    unsteadiness = np.sqrt(
        (np.abs(changes) ** 2 * shares).sum(axis=1) + 0.3 * (np.abs(turns - steady) ** 2).mean(1)
    )[:, None].clip(1e-6)
    moved = np.column_stack([changes, guesses, *((x * submerged).sum(axis=1) for x in as_before)])
    level = np.hstack([moved, unsteadiness * np.hstack([bow, 1 + 0 * bow, 1j + 0 * bow])])
    dives = (-sunk / ago.clip(1e-9))[:, [1, PRESENT, 6]].clip(-3, 3)
    inputs = [
        *(np.arcsinh(part * 5) for part in (moved.real, moved.imag)),
        *(np.arcsinh(part / unsteadiness) for part in (moved.real, moved.imag)),
        np.arcsinh(turned[:, 1:] * 5) / 2,
        np.arcsinh(np.diff(turned) / spans.clip(1e-9) * 3) / 2,
        2 * sunk[:, 1:],
        logged[:, 6:],
        bow.real,
        np.arcsinh(bow.imag * 5),
        np.abs(bow),
        steady.real,
        dives,
        depth_analogues,
        np.log(trust + 0.003) / 2 + 1,
        np.log(unsteadiness + 0.001) / 2 + 1,
        np.log(lead) / 3 - 1.5,
        np.log(speed[:, None].clip(0.02, 5)),
        np.log((usual_interval(trail.t, rows)[:, None] / lead).clip(0.01, 3)) / 2 + 1,
        np.isfinite(trail.depth[rows, None]),
        np.arcsinh(depth) / 3,
        np.arcsinh(depth_unit) / 3,
        (depth / depth_unit).clip(0, 2),
    ]
    vertical = np.hstack([dives, depth_analogues, sunk[:, [11, 15]], 1 + 0 * depth])
    vertical *= depth_unit > SHALLOWEST
    return Features(np.hstack(inputs).clip(-6, 6), level, vertical, present, unit, depth_unit[:, 0])

"""Cases from simulated missions, for the general network to learn from."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from wavehold.core.state import Array
from wavehold.forecast.general.features import features
from wavehold.forecast.general.gliders import glider_mission
from wavehold.forecast.general.missions import log_uniform, powered_missions
from wavehold.forecast.trail import Trail

LEADS, CASES = 4, 24  # from each mission, and at each of those leads
AT_ONCE, GLIDER_SHARE = 1000, 0.25
LEAST_ERROR = 0.05  # of the distance run: a baseline that is better than this counts as this


class Examples(NamedTuple):
    """In the units of `Features`. A complex number is a last axis of two."""

    inputs: Array
    level: Array
    vertical: Array
    velocity: Array  # the true mean velocity, less the present one
    sink: Array
    weight: Array
    sink_weight: Array


def _examples(random: Generator, trail: Trail, shortest: float, longest: float) -> Examples:
    leads = log_uniform(random, shortest, longest, LEADS)[:, None]
    # Each lead's cases come from one stretch, and often from the start, where little is known.
    room = trail.t[-1] - trail.t[0] - leads
    width = np.minimum(25 * leads, room)
    start = random.uniform(-0.5, 1, leads.shape).clip(0) * (room - width)
    times = trail.t[0] + start + width * random.random((LEADS, CASES))
    rows = (np.searchsorted(trail.t, times.ravel()) - 1).clip(1)
    lead = leads.repeat(CASES)
    seen = features(trail, rows, lead)
    went, sank = (
        np.interp(trail.t[rows] + lead, trail.t, each) - each[rows]
        for each in (trail.position, trail.depth)
    )
    velocity, sink = (went / lead - seen.present) / seen.unit, np.nan_to_num(sank) / seen.depth_unit

    def weights(unit: Array, errors: Array, floor: float) -> Array:
        """So that each stretch counts by its error over that of its best single guess."""
        squares = np.square(np.abs(unit)).reshape(LEADS, CASES)
        best = np.abs(errors * unit[:, None]).reshape(LEADS, CASES, -1) ** 2
        scale = best.mean(axis=1).min(axis=1) + floor**2 * squares.mean(axis=1)
        return np.asarray((squares / scale[:, None]).ravel())

    def pairs(values: Array) -> Array:
        return np.stack([values.real, values.imag], axis=-1).clip(-30, 30)

    guesses = np.column_stack([seen.level, -seen.present / seen.unit])
    parts = (
        seen.inputs,
        pairs(seen.level),
        seen.vertical,
        pairs(velocity),
        sink.clip(-30, 30),
        weights(seen.unit, guesses - velocity[:, None], LEAST_ERROR),
        weights(seen.depth_unit, np.column_stack([sink, seen.vertical - sink[:, None]]), 0.2),
    )
    return Examples(*(part.astype(np.float16, order="C") for part in parts))


def simulate(seed: int, missions: int, advance: Callable[[], None] = lambda: None) -> Examples:
    random, parts = np.random.default_rng(seed), []
    for done in range(0, missions, AT_ONCE):
        count = min(AT_ONCE, missions - done)
        gliders = round(GLIDER_SHARE * count)
        for trail in powered_missions(random, count - gliders):
            duration = trail.t[-1] - trail.t[0]
            short = random.random() < 0.7  # where there is most to learn
            share = (0.005, 0.07) if short else (0.001, 0.4)
            parts.append(_examples(random, trail, *(duration * each for each in share)))
            advance()
        for _ in range(gliders):
            trail = glider_mission(random)
            longest = 0.4 * (trail.t[-1] - trail.t[0])
            usual = random.random() < 0.7
            parts.append(_examples(random, trail, *((1200, 18000) if usual else (10, longest))))
            advance()
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))

"""Invented losses, whose truth shares no formula with the forecast, to check its areas against."""

import cmath
from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from wavehold.core.state import Array
from wavehold.forecast.drift import Sea
from wavehold.forecast.fates import Fate, drifts
from wavehold.forecast.flow import Flow
from wavehold.forecast.general.gliders import HOUR, TIDE
from wavehold.forecast.general.missions import log_uniform, wander
from wavehold.forecast.plan import Plan, follows
from wavehold.forecast.plane import Plane, encloses
from wavehold.forecast.trail import trail_from

DRIFT_TIMES, PLAN_TIMES = np.array([600.0, HOUR, 6 * HOUR]), np.array([60.0, 300, 1200])
STEP, EDDIES = 60.0, 12
Result = tuple[str, float, bool, bool, float]  # case, time, in the outline, in the circle, radius


def _results(case: str, fate: Fate, times: Array, truth: Plane) -> Iterator[Result]:
    for row, t in enumerate(times.tolist()):
        inside, radius = encloses(fate.outlines[row], truth[row]), float(fate.radius[row])
        yield case, t, bool(inside), bool(abs(truth[row] - fate.offset[row]) <= radius), radius


def _any_way(random: Generator) -> complex:
    return complex(np.exp(2j * np.pi * random.random()))


def _drifted(random: Generator, t: Array, current: Plane, wind: Plane, depth: float) -> Plane:
    """Through eddies and a current that fades with depth, with a leeway that jibes."""
    waves = (
        2 * np.pi / log_uniform(random, 500, 30_000, EDDIES) * np.exp(7j * random.random(EDDIES))
    )
    phases, periods = random.uniform(0, 7, EDDIES), log_uniform(random, 3, 72, EDDIES) * HOUR
    swirl = 1j * waves / np.abs(waves) * log_uniform(random, 0.03, 0.12) * np.sqrt(2 / EDDIES)
    deep = (depth - log_uniform(random, 0.05, 0.5) * t).clip(0)
    jibes = (random.random(len(t)) < 0.1 * STEP / HOUR).cumsum() + random.integers(2)
    leeway = random.uniform(0.003, 0.03) * np.exp(1j * random.uniform(0, 0.7) * (-1) ** jibes)
    carried = current * (0.6 + 0.4 * np.exp(-deep / 30)) + (deep == 0) * leeway * wind
    places = [0j]
    for when, velocity in zip(t[:-1], carried, strict=False):
        angles = (places[-1] * waves.conj()).real + phases + 2 * np.pi * when / periods
        places.append(places[-1] + STEP * (velocity + swirl @ np.cos(angles)))
    return np.array(places)


def drift_results(seed: int) -> list[Result]:
    """The user has a forecast of the current and wind, wrong in phase, strength and bearing."""
    random, t = np.random.default_rng(seed), np.arange(0, DRIFT_TIMES[-1] + STEP, STEP)
    mean, axis = (log_uniform(random, 0.03, 0.4) * _any_way(random) for _ in range(2))
    phase, breeze = random.uniform(0, 7), 8 * random.weibull(2) * _any_way(random)

    def tidal(late: float) -> Plane:
        angle = 2 * np.pi * (t - late) / TIDE + phase
        return axis * (np.cos(angle) + 0.3j * np.sin(angle))

    def wrong(share: float) -> complex:
        return complex(np.exp(random.normal(0, share, 2) @ [1, 1j]))

    current = mean * wrong(0.25) + tidal(random.normal(0, 1200)) * wrong(0.1)
    wind, depth = breeze * wrong(0.2) + 1.5 * wander(random, t, 2 * HOUR), random.uniform(0, 60)
    truth = np.interp(DRIFT_TIMES, t, _drifted(random, t, current, wind, depth))
    trail, foreseen = trail_from([0, 1], [0, 0], [0, 0], [depth] * 2), mean + tidal(0)
    hourly = Flow(foreseen[::60].reshape(-1, 1, 1, 1), t[::60])
    found: list[Result] = []
    for case, sea in (("a series", Sea(hourly, Flow.steady(breeze))), ("nothing", Sea())):
        found += _results(
            f"drift, given {case}", drifts(trail, sea, DRIFT_TIMES), DRIFT_TIMES, truth
        )
    for row, ahead in enumerate(DRIFT_TIMES[:, None]):
        sea = Sea(Flow.steady(foreseen[t <= ahead].mean()), Flow.steady(breeze))
        found += _results("drift, given numbers", drifts(trail, sea, ahead), ahead, truth[row:])
    return found


def plan_results(seed: int) -> list[Result]:
    """A survey, run with a limited turn rate in a current that the user does not know."""
    random = np.random.default_rng(seed)
    line, spacing, speed = (
        log_uniform(random, 100, 800),
        log_uniform(random, 15, 80),
        random.uniform(0.8, 2),
    )
    corner = np.arange(200)  # more than it has the time for
    waypoints = (line * ((corner + 1) // 2 % 2) + 1j * spacing * (corner // 2)) * _any_way(random)
    t = np.arange(random.integers(200, 1500) + PLAN_TIMES[-1] + 1)
    stream = log_uniform(random, 0.02, 0.25) * (_any_way(random) + 0.3 * wander(random, t, 600))
    thrust = speed * (1 + 0.03 * wander(random, t, 200).real)
    fastest_turn = float(log_uniform(random, 0.1, 0.4))
    places = [-0.3 * waypoints[1]]
    heading = 0.0
    goal = 0
    for water, push in zip(stream[1:].tolist(), thrust.tolist(), strict=False):
        goal += abs(waypoints[goal] - places[-1]) < 1.5 * speed / fastest_turn
        error = cmath.phase((waypoints[goal] - places[-1]) * cmath.exp(-1j * heading))
        heading += (turn := min(max(0.3 * error, -fastest_turn), fastest_turn))
        places.append(places[-1] + water + push * (1 - abs(turn)) * cmath.exp(1j * heading))
    lost = len(t) - 1 - int(PLAN_TIMES[-1])
    path = np.array(places) - places[-1 - int(PLAN_TIMES[-1])]
    # Once it is lost, nothing corrects its dead reckoning.
    truth = path[lost + PLAN_TIMES.astype(int)] * (1 + random.normal(0, 0.015, 2) @ [1, 1j])
    trail = trail_from(t[: lost + 1], path[: lost + 1].real, path[: lost + 1].imag)
    unstated = np.full(len(corner), np.nan)
    plan = Plan(waypoints - places[lost], unstated, unstated, 0.0 * corner, corner + 1.0)
    return [*_results("plan", follows(plan, trail, Sea(), PLAN_TIMES), PLAN_TIMES, truth)]

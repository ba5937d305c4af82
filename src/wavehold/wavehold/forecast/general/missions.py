"""Invented missions of powered vehicles: surveys, transits, circles and stops, steered many ways.

All vehicles are stepped together, in units of their own cruising speed and of a time that is about
a second for a small AUV. Each is then given a size, and sensors.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from wavehold.core.frames import wrap
from wavehold.core.state import Array
from wavehold.forecast.plane import Plane
from wavehold.forecast.trail import Trail

STEP, DURATION, LEGS = 0.5, 900, 64
FOLLOW, AIM, HOLD = range(3)  # steer onto the line, at its end, or along its bearing
Leg = tuple[float, float, float]  # the turn onto it, its length and its curvature


def log_uniform(random: Generator, low: float, high: float, size: int | None = None) -> Array:
    return np.asarray(np.exp(random.uniform(np.log(low), np.log(high), size)))


def wander(random: Generator, t: Array, memory: float) -> Plane:
    """Smooth noise of unit deviation on each axis, which changes over about `memory`."""
    knots = np.arange(t[0], t[-1] + 2 * memory, memory) - random.uniform(0, memory)
    return 1.2 * np.interp(t, knots, random.normal(size=(len(knots), 2)) @ [1, 1j])


def _pattern(random: Generator) -> list[Leg]:
    side, line = random.choice([-1, 1]), float(log_uniform(random, 20, 200))
    across, count = min(line, float(log_uniform(random, 10, 70))), random.integers(2, 9)
    kind = random.choice(8, p=[0.26, 0.08, 0.05, 0.05, 0.22, 0.11, 0.18, 0.05])
    legs: list[Leg] = []
    for number in range(count):
        turn = side * (-1) ** number * np.pi / 2
        if kind == 0:  # a lawnmower with square corners
            legs += [(-turn, line, 0), (turn, across, 0)]
        elif kind == 1:  # one with round ends
            legs += [(0, line, 0), (0, across * np.pi / 2, np.sign(turn) * 2 / across)]
        elif kind == 2:  # a box
            legs += [(side * np.pi / 2, line, 0), (side * np.pi / 2, 2 * across, 0)]
        elif kind == 3:  # a zigzag
            legs += [(turn * (2 - across / line), line, 0)]
        elif kind == 4:  # scattered waypoints
            legs += [(random.normal(0, 1.5), line * random.lognormal(-0.3, 0.6), 0)]
        elif kind == 7:  # a pilot's hand
            legs += [
                (random.normal(0, 0.7), across * random.lognormal(0, 0.6), random.normal(0, 0.03))
                for _ in range(2)
            ]
    if kind == 5:  # a transit
        legs = [(0, float(log_uniform(random, 60, 1200)), 0)]
    elif kind == 6:  # an arc or a circle
        radius = float(log_uniform(random, 8, 200))
        legs = [(0, radius * random.uniform(1, 7), side / radius)]
    return [(random.uniform(-np.pi, np.pi) * random.random() ** 0.5, *legs[0][1:]), *legs[1:]]


def _plan(random: Generator) -> Array:
    """For each leg: its turn, length, curvature, speed, depth and way of steering."""
    rows: list[tuple[float, ...]] = []
    mode, depth = random.choice(3, p=[0.6, 0.25, 0.15]), random.uniform(2, 20)
    while len(rows) < LEGS:
        speed = random.lognormal(0, 0.2) if random.random() < 0.6 else 1.0
        depth = random.uniform(0, 20) if random.random() < 0.5 else depth
        rows += [(*leg, speed, depth, FOLLOW if leg[2] else mode) for leg in _pattern(random)]
        if random.random() < 0.05:  # it stops for a while
            rows.append((0, float(log_uniform(random, 1, 10)), 0, 0.0, depth, HOLD))
    return np.array(rows[:LEGS])


def _steer(random: Generator, count: int) -> tuple[Plane, Array, Array]:
    """Position, heading and depth, with a row for each vehicle."""

    def draw(low: float, high: float) -> Array:
        return log_uniform(random, low, high, count)

    def some(share: float) -> Array:
        return (random.random(count) < share).astype(float)

    plans, each = np.array([_plan(random) for _ in range(count)]), np.arange(count)
    gain, fastest_turn, turn_lag = draw(0.1, 0.5), draw(0.12, 0.5), draw(0.5, 2.5)
    slip_lag, speed_lag, drag = draw(0.5, 3), draw(2, 10), random.uniform(0, 1.2, count)
    lookahead, steepest = draw(0.6, 4) / gain, random.uniform(0.5, 1.5, count)
    early = random.uniform(0, 8, count) * some(0.5)  # how far before a corner it turns
    crabs, holds_ground_speed, trim = some(0.5), some(0.4), draw(0.002, 0.05) * some(0.4)
    current = draw(0.01, 0.3) * np.exp(2j * np.pi * random.random(count))
    gusts, dive_rate = draw(0.0005, 0.02), draw(0.05, 0.3)

    leg, place = np.zeros(count, dtype=int), np.zeros(count, complex)  # along and across the leg
    position, water = np.zeros(count, complex), np.ones(count, complex)
    bearing, heading, rate, bias, dive = np.zeros((5, count))
    speed, depth, log = np.ones(count), plans[:, 0, 4].copy(), []
    for _ in range(round(DURATION / STEP)):
        _, length, curvature, wanted_speed, wanted_depth, mode = plans[each, leg].T
        aside = np.where(mode == AIM, (length - place.real).clip(2), lookahead)
        intercept = np.arctan(place.imag / aside)
        intercept = np.where(mode == FOLLOW, intercept.clip(-steepest, steepest), intercept)
        course = bearing - intercept * (mode != HOLD)
        stream = current * np.exp(-1j * course)
        error = wrap(course - crabs * stream.imag - bias - heading)
        bias += (
            STEP * trim * (intercept * (mode == FOLLOW) * (np.abs(intercept) < 0.4) - 0.3 * bias)
        )
        wanted_rate = (gain * error + curvature * speed).clip(-fastest_turn, fastest_turn)
        rate += STEP * (wanted_rate - rate) / turn_lag + gusts * random.normal(size=count) / 2
        heading += STEP * rate
        thrust = (wanted_speed - holds_ground_speed * stream.real) * (wanted_speed > 0)
        speed += STEP * ((thrust - speed) / speed_lag - drag * speed * np.square(rate) * 2)
        water += STEP * (speed * np.exp(1j * heading) - water) / slip_lag
        hop = STEP * (water + current)
        position += hop
        progress = hop * np.exp(-1j * bearing)
        along = progress.real / (1 - curvature * place.imag).clip(0.3)
        place += np.where(wanted_speed > 0, along + 1j * progress.imag, 0.03 * STEP)
        bearing += curvature * along
        dive += STEP * ((0.1 * (wanted_depth - depth)).clip(-dive_rate, dive_rate) - dive) / 3
        depth += STEP * dive
        turn = plans[each, (leg + 1) % LEGS, 0]
        done = place.real > length - early * (turn != 0)
        keeps_line = (mode != HOLD) & (wanted_speed > 0)
        place = np.where(done, (place - length) * np.exp(-1j * turn) * keeps_line, place)
        bearing += done * turn
        leg = (leg + done) % LEGS
        log.append((position.astype(np.complex64), heading.copy(), depth.copy()))
    positions, headings, depths = (np.transpose(part) for part in zip(*log, strict=True))
    return positions, headings, depths


def sensed(random: Generator, trail: Trail, noise: float, compass_noise: float) -> Trail:
    """With noisy and missing fixes, and perhaps no depth or heading."""
    count, step = len(trail.t), trail.t[1] - trail.t[0]
    kept = random.random(count) > random.choice([0, 0, 0, 0.1, 0.4])
    scatter = wander(random, trail.t, step * float(log_uniform(random, 0.5, 10)))
    depth = trail.depth + random.normal(0, log_uniform(random, 0.003, 0.1), count)
    heading = trail.heading + random.normal(0, compass_noise, count)
    return Trail(
        trail.t[kept],
        (trail.position + noise * scatter)[kept],
        depth[kept] * (np.nan if random.random() < 0.2 else 1),
        heading[kept] * (np.nan if random.random() < 0.25 else 1),
    )


def powered_missions(random: Generator, count: int) -> Iterator[Trail]:
    for position, heading, depth in zip(*_steer(random, count), strict=True):
        large = random.random() < 0.25  # on long lines, which look the same from further off
        seconds = float(log_uniform(random, 2, 100) if large else log_uniform(random, 0.5, 2))
        metres = seconds * float(log_uniform(random, 0.2, 3) if random.random() < 0.3 else 1.8)
        t = STEP * np.arange(len(depth))
        swell = np.sin(2 * np.pi * t / random.uniform(4, 14) + 2 * wander(random, t, 30).real)
        orbit = log_uniform(random, 0.002, 0.1) * np.exp(2j * np.pi * random.random()) * swell
        position = (
            position
            + orbit
            + log_uniform(random, 0.002, 0.03) * STEP * wander(random, t, 60).cumsum()
        )
        if random.random() < 0.2:  # it dives and climbs by turns
            phase = t / log_uniform(random, 30, 300) + random.random()
            depth = depth + random.uniform(2, 10) * (
                np.arcsin(0.97 * np.sin(2 * np.pi * phase)) + 1.5
            )
        if random.random() < 0.07:  # an ROV need not face the way it goes
            heading = heading * random.integers(2) + wander(random, t, 40).real
        heading = heading + random.normal(0, 0.03) + 0.2 * np.abs(orbit).max() * swell
        depth = metres * (depth + log_uniform(random, 0.005, 0.3) * wander(random, t, 15).real)
        some = slice(random.integers(400), None, random.choice([1, 2, 2, 2, 2, 4, 10]))
        exact = Trail(seconds * t[some], metres * position[some], depth[some], heading[some])
        noise = (
            log_uniform(random, 0.001, 0.03)
            if random.random() < 0.7
            else log_uniform(random, 0.03, 2)
        )
        yield sensed(random, exact, metres * float(noise), float(log_uniform(random, 0.0005, 0.03)))

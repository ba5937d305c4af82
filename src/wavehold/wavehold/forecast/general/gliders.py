"""Invented glider deployments: dives towards waypoints, and drifts between them, in tides."""

import numpy as np
from numpy.random import Generator

from wavehold.core.state import Array
from wavehold.forecast.general.missions import log_uniform, sensed, wander
from wavehold.forecast.plane import Plane
from wavehold.forecast.trail import Trail

HOUR, ROWS = 3600.0, 4000
TIDE = 12.42 * HOUR


def _currents(random: Generator, t: Array) -> tuple[Plane, Plane]:
    """Over the depth of a dive, and at the surface."""

    def turning(period: float, low: float, high: float) -> Plane:
        return log_uniform(random, low, high) * np.exp(2j * np.pi * (t / period + random.random()))

    tide, inertial = turning(TIDE, 0.005, 0.3), random.choice([-1, 1]) * random.uniform(13, 30)
    ellipse = (tide.real + 1j * random.uniform(-1, 1) * tide.imag) * 1j ** random.uniform(0, 4)
    deep = ellipse + log_uniform(random, 0.02, 0.2) * wander(random, t, 60 * HOUR)
    deep += log_uniform(random, 0.005, 0.04) * wander(random, t, 3 * HOUR)
    windblown = log_uniform(random, 0.03, 0.2) * wander(random, t, 10 * HOUR)
    windblown += log_uniform(random, 0.01, 0.06) * wander(random, t, HOUR / 2)
    return deep, deep + windblown + turning(inertial * HOUR, 0.01, 0.15)


def glider_mission(random: Generator) -> Trail:
    step = float(log_uniform(random, 15, 90))
    t = step * np.arange(ROWS)
    deep, surface = _currents(random, t)
    speed, sinking = random.uniform(0.18, 0.4), random.uniform(0.08, 0.2)
    deepest, pause = float(log_uniform(random, 30, 1000)), float(log_uniform(random, 240, 1500))
    yos = max(round(float(log_uniform(random, 0.5, 4)) * HOUR * sinking / (2 * deepest)), 1)
    leg, corrects = float(log_uniform(random, 1500, 100_000)), random.random() < 0.5
    # What its log says of a dive: a line between surfacings, the truth, or dead reckoning.
    logged = random.choice(["line", "truth", "reckoning", "nothing"], p=[0.55, 0.2, 0.17, 0.08])
    velocity, depth = surface.copy(), np.zeros(ROWS)
    heading = 2 * wander(random, t, 8 * step).real
    yawing = log_uniform(random, 0.02, 0.25) * wander(random, t, 6 * step).real + random.normal(
        0, 0.1
    )
    # A compass reads one way when the nose is down, and another when it is up.
    tilt_error, compass_angle = log_uniform(random, 0.02, 0.4), random.uniform(0, 2 * np.pi)
    row, here, goal, drift = int(random.integers(20)), 0j, 0j, 0j
    while row < ROWS - 2:
        if abs(goal - here) < 500 or random.random() < 0.035:
            back = -here if random.random() < 0.4 else 1j ** random.uniform(0, 4)
            goal = here + leg * random.lognormal(0, 0.5) * np.exp(1j * np.angle(back))
        course = np.angle(goal - here)
        course -= corrects * np.arcsin(
            np.clip((drift / 1j ** (course * 2 / np.pi)).imag / speed, -0.9, 0.9)
        )
        bottom = deepest * (random.uniform(0.3, 1) if random.random() < 0.15 else 1)
        rows = max(round(2 * yos * bottom / sinking / step * random.lognormal(0, 0.04)), 4)
        dive = slice(row, min(row + rows, ROWS))
        phase = (np.arange(rows) * yos / rows % 1)[: ROWS - row]
        depth[dive] = bottom * (1 - np.abs(2 * phase - 1))
        heading[dive] = course + yawing[dive]
        through_water = speed * random.lognormal(0, 0.05) * np.exp(1j * heading[dive])
        heading[dive] += tilt_error * np.sign(phase - 0.5) * np.sin(course + compass_angle)
        true = through_water + deep[dive]
        if logged == "reckoning":  # the first fix at the surface puts it right
            velocity[dive] = through_water + corrects * drift
            velocity[dive.stop - 1] += (true - velocity[dive]).sum()
        else:
            velocity[dive] = true if logged == "truth" else true.mean()
        waited = (
            pause
            * random.lognormal(0, 0.4)
            * (random.uniform(10, 60) if random.random() < 0.02 else 1)
        )
        end = dive.stop + 1 + round(waited / step)
        row, here, drift = end, here + step * velocity[row:end].sum(), deep[dive].mean()
    if random.random() < 0.1:  # a boat carries it, with its logger running
        first = random.integers(ROWS)
        aboard = slice(first, first + round(float(log_uniform(random, 1, 10)) * HOUR / step))
        velocity[aboard], depth[aboard] = random.uniform(2, 6) * 1j ** random.uniform(0, 4), 0
    position = step * velocity.cumsum()
    position += (depth == 0) * log_uniform(random, 0.3, 4) * wander(random, t, step)
    heard = depth == 0 if logged == "nothing" else slice(None)
    exact = Trail(t[heard], position[heard], depth[heard], np.unwrap(heading)[heard])
    return sensed(
        random, exact, float(log_uniform(random, 0.01, 1)), float(log_uniform(random, 0.005, 0.08))
    )

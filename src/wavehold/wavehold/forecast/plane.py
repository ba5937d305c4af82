"""Paths and areas in a level plane, as north + i east in metres."""

import math
from typing import Any

import numpy as np

from wavehold.core.state import Array

Plane = Any  # an array of north + i east, so that a turn to starboard is a factor exp(i angle)
CORNERS = 72
# Anticlockwise on a chart, and back to the first.
DIRECTIONS = np.exp(-2j * np.pi * np.append(np.arange(CORNERS), 0) / CORNERS)
# A circular normal distribution holds 95% within this many deviations.
DEVIATIONS_95 = math.sqrt(-2 * math.log(0.05))
HULL_SHARE = 0.965  # of 1000 points; their hull holds 95% of fresh ones, as its corners fall short


def circle(centre: complex, radius: float, reach: float = np.inf) -> Plane:
    """Closed and anticlockwise, without the part that lies further than `reach` from 0.

    Its sides touch the true circle, so it leaves none of that out.
    """
    along = (centre * DIRECTIONS.conj()).real
    room = np.sqrt((along**2 + reach**2 - abs(centre) ** 2).clip(0)) - along
    return centre + np.minimum(radius / np.cos(np.pi / CORNERS), room) * DIRECTIONS


def outline_of(points: Plane) -> Plane:
    """A closed, convex and anticlockwise line around 95% of where such points fall."""
    spread = np.stack([points.real - points.real.mean(), points.imag - points.imag.mean()])
    covariance = np.cov(spread) + 1e-12 * np.eye(2)
    distance = (spread * np.linalg.solve(covariance, spread)).sum(axis=0)
    inner = points[distance <= np.quantile(distance, HULL_SHARE)]
    # Directions are spread evenly over the whitened cloud, so that a thin one keeps its sides.
    north, east = np.linalg.solve(
        np.linalg.cholesky(covariance).T, [DIRECTIONS.real, DIRECTIONS.imag]
    )
    furthest = (np.outer(north, inner.real) + np.outer(east, inner.imag)).argmax(axis=1)
    return inner[furthest[np.diff(furthest, prepend=-1) != 0]]


def encloses(outline: Plane, points: Plane) -> Any:
    """Whether each point lies within a convex outline from `circle` or `outline_of`."""
    return ((np.asarray(points)[..., None] - outline[:-1]) * np.diff(outline).conj()).imag.max(
        -1
    ) <= 0


def within(points: Plane, reach: Any) -> Plane:
    """Each point, drawn in towards 0 if it lies further off than `reach`."""
    return points * (reach / np.abs(points).clip(1e-12)).clip(max=1)


def interpolate_rates(knots: Array, values: Any, times: Array, power: int = 1) -> Any:
    """Mean rates are interpolated, which is exact for a steady acceleration.

    With a `power` of 0, the values themselves are.
    """
    place = np.interp(times, knots, np.arange(len(knots)))
    below = place.astype(int)
    rates, share = values / knots**power, place - below
    above = np.minimum(below + 1, len(knots) - 1)
    return (rates[..., below] * (1 - share) + rates[..., above] * share) * times**power

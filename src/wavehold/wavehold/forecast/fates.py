"""What may have become of a lost vehicle: for each case, where it is and where to search."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.drift import PARTICLES, Sea, drift, paired_normal, scatter
from wavehold.forecast.general.model import Outlook
from wavehold.forecast.plane import DEVIATIONS_95, Plane, circle, outline_of, within
from wavehold.forecast.reach import Reach
from wavehold.forecast.trail import PRESENT_SECONDS, Trail

LABELS = {"course": "carries on", "plan": "follows its plan", "drift": "stops and drifts"}
AREAS = 4  # times at which an outline is drawn
STEP, FEWEST_STEPS, MOST_STEPS = 120.0, 24, 400  # of a drift, in seconds and in all
COASTING = 3.0  # seconds for which a vehicle keeps its way after it stops
FIX_ERROR = 0.3  # m
SEED = 0


@dataclass(frozen=True, eq=False)
class Fate:
    """A row for each time ahead, in metres from the last fix."""

    name: str  # one of LABELS
    offset: Plane
    depth: Array  # NaN where it is not known
    radius: Array  # holds the vehicle 95 times in 100
    outlines: dict[int, Plane]  # so does each of these, at a few rows of which the last is one
    note: str = ""

    @property
    def label(self) -> str:
        return LABELS[self.name]


@dataclass(frozen=True, eq=False)
class Powered:
    """How the vehicle goes by its own power. Each function holds still once that has ended."""

    path: Callable[[Array], tuple[Plane, Array]]  # the likeliest offset and depth at these times
    particles: Callable[[Array], Plane]  # (times, particles)
    stop: Array  # when each particle loses its power


def area_rows(count: int) -> list[int]:
    return sorted({-(-count * part // AREAS) - 1 for part in range(1, AREAS + 1)})


def then_adrift(name: str, powered: Powered, sea: Sea, ahead: Array, note: str = "") -> Fate:
    rows = area_rows(len(ahead))
    steps = int(np.clip(ahead[-1] / STEP, FEWEST_STEPS, MOST_STEPS))
    # Finer at first, where the area is small.
    times = np.union1d(ahead[-1] * np.linspace(0, 1, steps + 1) ** 1.5, ahead[rows])
    stop, driven = powered.stop.clip(max=ahead[-1]), powered.particles(times)
    centres, depths = powered.path(times)
    deep = np.full(PARTICLES, np.nan_to_num(depths[-1]))
    drifted, depths = drift(sea, driven[-1], deep, stop, times, np.random.default_rng(SEED))
    # The centre drifts with the particles that have stopped, once most have.
    stopped = times[:, None] > stop
    shift = (drifted * stopped).mean(axis=1) / stopped.mean(axis=1).clip(0.5)
    shift *= stopped.mean(axis=1) > 0.5
    cloud, (offset, depth) = driven + drifted, powered.path(ahead)
    radius = np.quantile(np.abs(cloud - (centres + shift)[:, None]), 0.95, axis=1)
    return Fate(
        name,
        offset + np.interp(ahead, times, shift),
        depth + np.interp(ahead, times, np.median(depths - deep, axis=1)),
        np.interp(ahead, times, radius),
        {row: outline_of(cloud[np.searchsorted(times, ahead[row])]) for row in rows},
        note,
    )


def drifts(trail: Trail, sea: Sea, ahead: Array) -> Fate:
    """It loses its power at the last fix."""
    random = np.random.default_rng(SEED + 1)
    coast = COASTING * trail.velocity(PRESENT_SECONDS)
    coasts = coast * (1 + 0.4 * paired_normal(random) + 0.2j * paired_normal(random))
    start = FIX_ERROR * scatter(random)
    powered = Powered(
        lambda t: (-np.expm1(-t / COASTING) * coast, 0 * t + trail.depth[-1]),
        lambda t: start - np.expm1(-t / COASTING)[:, None] * coasts,
        np.zeros(PARTICLES),
    )
    return then_adrift("drift", powered, sea, ahead)


def carries_on(
    trail: Trail,
    outlook: Callable[[Array], Outlook],
    reach: Reach,
    sea: Sea,
    ahead: Array,
    endurance: float = np.inf,
) -> Fate:
    """It goes on as its track suggests, until its `endurance` in seconds is spent."""

    def expected(t: Array) -> tuple[Plane, Array, Array, Array]:
        t = t.clip(max=endurance).clip(1e-6)
        offset, sink, radius = (each[0] for each in reach.limit(outlook(t), t))
        depth = trail.depth[-1]
        return offset, (depth + sink).clip(min(depth, 0)), radius, reach.furthest(t)[0]

    if endurance >= ahead[-1]:
        offset, depth, radius, furthest = expected(ahead)
        rows = area_rows(len(ahead))
        outlines = {row: circle(offset[row], radius[row], furthest[row]) for row in rows}
        return Fate("course", offset, depth, radius, outlines)

    def particles(t: Array) -> Plane:
        offset, _, radius, furthest = (each[:, None] for each in expected(t))
        errors = scatter(np.random.default_rng(SEED + 1)) * radius / DEVIATIONS_95
        return within(offset + errors, furthest)

    powered = Powered(lambda t: expected(t)[:2], particles, np.full(PARTICLES, endurance))
    return then_adrift("course", powered, sea, ahead, f"it stops after {endurance:g} s")

"""A mission plan, the vehicle's place on it, and how it would go on along it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.forecast.drift import PARTICLES, Sea, paired_normal, scatter
from wavehold.forecast.fates import FIX_ERROR, SEED, Fate, Powered, then_adrift
from wavehold.forecast.plane import Plane, within
from wavehold.forecast.reach import Reach
from wavehold.forecast.trail import KEPT_UP_SECONDS, Trail

# Matching the track to the legs. A cost of 1 is about that of lying a few scales off a leg.
SAMPLES, SCALE_SHARE, LEAST_SCALE = 80, 0.02, 3.0
WRONG_WAY, APPROACH, SKIP, RESTART = 2.0, 2.0, 0.3, 8.0
MOVING = 0.05  # m/s
SPEED_SPREAD = 0.08  # the deviation of the logarithm of its mean speed
NAVIGATION_ERROR = 0.008  # on each axis, of the distance run
CORNERING = 3.5  # seconds' run by which it misses a line as it turns
CURRENT_SHARE = 0.06  # of a leg, by which a current sets it aside; the next leg takes that out
HOLDS_AT_END = 0.1  # the share of particles that stay at the last waypoint, as ArduSub does


@dataclass(frozen=True, eq=False)
class Plan:
    """A row for each waypoint, in the order in which they are visited."""

    position: Plane  # from the last fix
    depth: Array  # NaN where the plan gives none
    speed: Array  # on the way there, or NaN
    wait: Array  # seconds spent there
    number: Array  # as the plan counts it


class Progress(NamedTuple):
    waypoint: int  # the row that the vehicle is making for
    off_line: float  # metres from the leg that leads there


def _off_line(points: Plane, start: Plane, end: Plane) -> Array:
    leg = end - start
    along = ((points - start) * leg.conj()).real / (np.abs(leg) ** 2).clip(1e-9)
    return np.asarray(np.abs(points - start - along.clip(0, 1) * leg))


def progress(plan: Plan, trail: Trail) -> Progress:
    """The likeliest run of legs for the whole track, since lines may cross or lie side by side."""
    rows = (
        len(trail.t) - np.unique(np.geomspace(1, len(trail.t), SAMPLES).round().astype(int))[::-1]
    )
    position = trail.position - trail.position[-1]
    points = position[rows, None]
    course = points - position[(rows - np.diff(rows, prepend=0).clip(3)).clip(0), None]
    start, end = plan.position[:-1], plan.position[1:]
    scale = max(SCALE_SHARE * np.median(np.abs(end - start)) if len(end) else 0, LEAST_SCALE)
    # The first "leg" is the approach, from anywhere, to the first waypoint.
    off = np.hstack([np.zeros(points.shape), _off_line(points, start, end)])
    wanted = np.hstack([plan.position[0] - points, end - start + 0 * points])
    costs = np.log1p(off / scale) + WRONG_WAY * (1 - np.cos(np.angle(course * wanted.conj()))) / 2
    costs[:, 0] += APPROACH
    legs = np.arange(len(plan.position))
    total = 1e-6 * legs  # of laps that fit equally, the first
    for cost in costs:
        onward = np.minimum.accumulate(total - SKIP * legs) + SKIP * legs
        total = cost + np.minimum(onward, total.min() + RESTART + 1e-6 * legs)
    return Progress(int(total.argmin()), float(off[-1, total.argmin()]))


def _cruising(trail: Trail) -> float:
    """The median speed while it moved, over the later half of the track. NaN if it never did."""
    speeds = trail.speeds(KEPT_UP_SECONDS / 3)[0][trail.t >= (trail.since[-1] + trail.t[-1]) / 2]
    return float(np.median(moving)) if len(moving := speeds[speeds > MOVING]) else np.nan


def _leg_speeds(plan: Plan, first: int, trail: Trail, top_speed: float | None) -> Array:
    """The speed that it has shown holds until the plan changes it."""
    planned, shown = plan.speed[first:], _cruising(trail)
    unchanged = np.logical_and.accumulate(np.isclose(planned, planned[0], equal_nan=True))
    speeds = np.where((unchanged | np.isnan(planned)) & np.isfinite(shown), shown, planned)
    if top_speed is not None:
        return np.asarray(np.fmin(speeds, top_speed))
    if np.isnan(speeds).any():
        raise WaveholdError("neither the track nor the plan shows a speed; give --speed")
    return speeds


def _in_current(legs: Plane, speeds: Array, trail: Trail, sea: Sea) -> Array:
    """Its speed along each leg, if it holds its speed through the water and not over the ground."""
    current = (
        np.nan_to_num(sea.current.at(0, np.zeros(1, complex), np.nan_to_num(trail.depth[-1:])))
        if sea.current
        else 0j
    )
    heading = np.exp(1j * np.angle(legs))
    through_water = speeds * abs(heading[0] - current / speeds[0])
    stream = current * heading.conj()
    made_good = stream.real + np.sqrt((through_water**2 - stream.imag**2).clip(0))
    return np.asarray(made_good.clip(0.2 * speeds))


def follows(
    plan: Plan,
    trail: Trail,
    sea: Sea,
    ahead: Array,
    top_speed: float | None = None,
    endurance: float = np.inf,
    next_number: int | None = None,
) -> Fate:
    """It runs the rest of the plan, and stops at its end or when its `endurance` is spent."""
    if next_number is None:
        first, off_line = progress(plan, trail)
    elif next_number in plan.number:
        first, off_line = int((plan.number == next_number).argmax()), 0.0
    else:
        raise WaveholdError(f"the plan has no waypoint {next_number}")
    corners = np.append(0, plan.position[first:])
    speeds = _leg_speeds(plan, first, trail, top_speed)
    legs, random = np.diff(corners), np.random.default_rng(SEED + 1)
    lengths, waits = np.abs(legs), plan.wait[first:].clip(max=10 * ahead[-1])
    over_ground, through_water = lengths / speeds, lengths / _in_current(legs, speeds, trail, sea)
    # Each corner comes twice: as the vehicle arrives, and as it leaves.
    places, run = (np.append(0, each.repeat(2)) for each in (corners[1:], lengths.cumsum()))

    def schedule(share: float = 0.5, slowness: float = 1.0) -> Array:
        seconds = slowness * (over_ground + share * (through_water - over_ground))
        return np.append(0, np.column_stack([seconds, waits]).cumsum())

    depths = np.append(trail.depth[-1], plan.depth[first:].repeat(2))
    depths = depths[np.maximum.accumulate(np.isfinite(depths) * np.arange(len(depths)))]
    shares, slowness = random.random(PARTICLES), np.exp(SPEED_SPREAD * paired_normal(random))
    schedules = [schedule(*each) for each in zip(shares, slowness, strict=True)]
    ends = np.array([each[-1] for each in schedules])
    errors = scatter(random)
    reach = Reach.of(trail, np.array([len(trail.t) - 1]), top_speed, sea.fastest_current)
    reach = reach if top_speed else reach.at_least(speeds.max())

    def path(t: Array) -> tuple[Plane, Array]:
        t = t.clip(max=endurance)
        return np.interp(t, schedule(), places), np.interp(t, schedule(), depths)

    def particles(t: Array) -> Plane:
        t = t.clip(max=endurance)
        on_line, gone = (
            np.transpose([np.interp(t, each, values) for each in schedules])
            for values in (places, run)
        )
        astray = np.minimum(np.hypot(CORNERING * speeds[0], off_line / 2), gone / 5)
        pushed = CURRENT_SHARE * gone.clip(max=np.median(lengths))
        error = np.sqrt(FIX_ERROR**2 + astray**2 + pushed**2 + (NAVIGATION_ERROR * gone) ** 2)
        return within(on_line + error * errors, reach.furthest(t).T)

    holds = np.arange(PARTICLES) < HOLDS_AT_END * PARTICLES
    stop = np.where(holds, np.inf, ends).clip(max=endurance)
    note = f"making for waypoint {plan.number[first]:.0f} at {speeds[0]:.2g} m/s"
    note += f", {off_line:.0f} m off the line" if off_line >= 1 else ""
    if (end := min(schedule()[-1], endurance)) < ahead[-1]:
        note += f"; it stops after {end:.0f} s"
    return then_adrift("plan", Powered(path, particles, stop), sea, ahead, note)

"""Where to look for a vehicle whose link has just been lost, in the local metres of its track."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.forecast.drift import Sea
from wavehold.forecast.fates import carries_on, drifts
from wavehold.forecast.flow import Flow
from wavehold.forecast.general.model import general_outlook
from wavehold.forecast.geodesy import moved
from wavehold.forecast.reach import Reach
from wavehold.forecast.trail import trail_from

Pair = tuple[float, float]


@dataclass(frozen=True, eq=False)
class SearchArea:
    name: str  # "drift" or "course"
    label: str  # for people
    centre: Pair  # north and east
    outline: Array  # closed, with a row of north and east for each corner; it holds 95%
    radius: float  # so does this circle about the centre
    depth: float  # NaN if the track has none
    location: Pair | None  # the centre's latitude and longitude, given an origin


def search_areas(
    t: ArrayLike,
    north: ArrayLike,
    east: ArrayLike,
    depth: ArrayLike | None,
    elapsed: float,
    *,
    heading: ArrayLike | None = None,
    origin: Pair | None = None,
    current: Pair | None = None,
    wind: Pair | None = None,
) -> list[SearchArea]:
    """The cases `elapsed` seconds after the track's end: it stops and drifts, or it carries on.

    The first is the likelier for an ROV, since ArduSub disarms when its link is lost.
    `origin` is the latitude and longitude where north and east are 0. `heading` is in radians.
    `current` and `wind` are the north and east velocity of the water and of the air, in m/s:
    both point the way they go. One that is not given counts as unknown, not as still.
    """
    if not np.isfinite([elapsed, *(current or ()), *(wind or ())]).all():
        raise WaveholdError("the time since the loss, the current and the wind must be finite")
    trail, ahead = trail_from(t, north, east, depth, heading), np.array([max(elapsed, 1e-3)])
    water, air = (None if each is None else Flow.steady(complex(*each)) for each in (current, wind))
    sea = Sea(water, air)
    last = np.array([len(trail.t) - 1])
    outlook = partial(general_outlook, trail, last)
    reach = Reach.of(trail, last, None, sea.fastest_current)
    areas = []
    for fate in (drifts(trail, sea, ahead), carries_on(trail, outlook, reach, sea, ahead)):
        centre, outline = (trail.position[-1] + each for each in (fate.offset[0], fate.outlines[0]))
        lat, lon = moved(origin, centre) if origin else (np.nan, np.nan)
        areas.append(
            SearchArea(
                fate.name,
                fate.label,
                (float(centre.real), float(centre.imag)),
                np.column_stack([outline.real, outline.imag]),
                float(fate.radius[0]),
                float(fate.depth[0]),
                (float(lat), float(lon)) if origin else None,
            )
        )
    return areas

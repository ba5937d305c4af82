"""Where to look for the vehicle once its link is lost, from the places that it last reported."""

import math
from collections import deque
from dataclasses import replace

from wavehold.core.errors import WaveholdError
from wavehold.forecast.lost import search_areas
from wavehold.pilot.snapshot import SearchArea, Snapshot

TRACK_PERIOD, TRACK_POINTS = 0.5, 1200
RENEW_PERIOD = 2.0
# Shallower than this, it is on deck or in sight, and has most likely been switched off.
SUBMERGED = 0.3


class Search:
    def __init__(self) -> None:
        self._track: deque[tuple[float, ...]] = deque(maxlen=TRACK_POINTS)
        self._areas: tuple[SearchArea, ...] = ()
        self._renewed, self._lost = -math.inf, False

    def added_to(self, snapshot: Snapshot, now: float) -> Snapshot:
        track = self._track
        if snapshot.connected:
            if self._lost:  # the estimate starts again from a new origin
                track.clear()
            self._lost, self._renewed = False, -math.inf
            if (place := snapshot.place) and not (track and now - track[-1][0] < TRACK_PERIOD):
                heading = math.radians(place.heading)
                track.append((now, place.north, place.east, place.depth, heading))
            return snapshot
        self._lost = True
        if not (track and track[-1][3] > SUBMERGED):
            return snapshot
        elapsed = now - track[-1][0]
        if now - self._renewed >= RENEW_PERIOD:
            self._renewed, self._areas = now, self._forecast(elapsed)
        return replace(snapshot, lost_for=round(elapsed), search=self._areas)

    def _forecast(self, elapsed: float) -> tuple[SearchArea, ...]:
        t, north, east, depth, heading = zip(*self._track, strict=True)
        try:
            areas = search_areas(t, north, east, depth, elapsed, heading=heading)
        except WaveholdError:  # the track is too short
            return ()
        return tuple(
            SearchArea(each.label, each.centre, tuple(map(tuple, each.outline.round(2).tolist())))
            for each in areas
        )

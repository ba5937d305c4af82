"""How far a vehicle can have gone under its own power."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.general.model import Outlook
from wavehold.forecast.plane import within
from wavehold.forecast.trail import SPEED_HOPS, Trail

MARGIN = 1.1  # a vehicle may go this much faster than it has been seen to
SLACK_SECONDS, SLACK_METRES = 3.0, 1.0  # for a burst of speed, and for the error of a fix
LEAST_RADIUS = 0.01


@dataclass(frozen=True, eq=False)
class Reach:
    """Each array is a column, with a row for each case."""

    top_speed: Array  # over the ground
    margin: float
    course_unknown: Any  # too few fixes show a course, so the area is all that can be reached

    @classmethod
    def of(cls, trail: Trail, rows: Any, speed: float | None = None, current: float = 0) -> "Reach":
        """`speed` is the most through the water. Without it, the track shows what is."""
        few = rows[:, None] < SPEED_HOPS
        if speed is None:
            return cls(trail.top_speed[rows, None] + current, MARGIN, few)
        return cls(np.full(few.shape, speed + current), 1.0, few)

    def at_least(self, speed: float) -> "Reach":
        return replace(self, top_speed=self.top_speed.clip(speed))

    def run(self, times: Array) -> Array:
        return np.asarray(self.top_speed * (times + times.clip(max=SLACK_SECONDS)) + SLACK_METRES)

    def furthest(self, times: Array) -> Array:
        return self.margin * self.run(times)

    def limit(self, outlook: Outlook, times: Array) -> Outlook:
        run = self.run(times)
        radius = np.where(self.course_unknown, run, outlook.radius.clip(LEAST_RADIUS, run))
        return Outlook(within(outlook.offset, run), outlook.sink, radius)

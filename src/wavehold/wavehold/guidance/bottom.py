"""The depth of the bottom, from a range finder."""

import math
import statistics
from collections import deque

from wavehold.core.frames import to_world
from wavehold.core.state import State

TIMEOUT = 2.0
MAX_RANGE = 500.0
# The cosine of the tilt beyond which the beam says little about what lies below.
MIN_COSINE = 0.45
# The median is over the readings from the last half metre of travel, within these seconds. So a
# fish must stay for 4 s to move a vehicle that stands still, and a slope is followed closely.
STRETCH, SHORTEST, LONGEST = 0.5, 1.5, 8.0
MAX_READINGS = 400


class Bottom:
    """Adds our depth to each range, which takes our own motion in the waves out of it."""

    def __init__(self) -> None:
        # The time, north, east and the bottom's depth.
        self._readings: deque[tuple[float, float, float, float]] = deque(maxlen=MAX_READINGS)
        self.reset()

    def reset(self) -> None:
        self._depth, self._time = math.nan, -math.inf

    def depth(self, now: float) -> float:
        """NaN without a fresh range."""
        return self._depth if now - self._time <= TIMEOUT else math.nan

    def on_range(self, now: float, metres: float, state: State) -> None:
        cosine = to_world(state.attitude.tolist(), (0.0, 0.0, 1.0))[2]
        if not (0 < metres < MAX_RANGE and cosine > MIN_COSINE):
            return
        readings, (north, east, down) = self._readings, state.position.tolist()
        if now - self._time > TIMEOUT:
            readings.clear()
        readings.append((now, north, east, down + metres * cosine))
        while (age := now - readings[0][0]) > SHORTEST:
            near = state.aided and math.dist(readings[0][1:3], (north, east)) < STRETCH
            if near and age < LONGEST:
                break
            readings.popleft()
        self._depth, self._time = statistics.median(each[3] for each in readings), now

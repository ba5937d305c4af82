"""Another device's clock mapped to ours, from when its messages arrive."""

import math
from collections import deque

# Seconds over which the quickest message sets the offset. It is short enough to follow drift.
MEMORY = 5
RESTART = 0.5
# A reading's age on arrival, in seconds: what it usually is, and what it may be.
USUAL_AGES, POSSIBLE_AGES = (-0.1, 0.5), (-0.2, 0.6)
# Other ages show another clock once they come so often in a row. After usual ones, they must also
# be larger than a stall makes them, or last for longer than a slow link does.
FOREIGN_COUNT, STALL, FOREIGN_TIME = 3, 0.8, 3.0


class ClockMap:
    def __init__(self) -> None:
        self._quickest: deque[float] = deque(maxlen=MEMORY)  # one for each second
        self._second, self._latest = -math.inf, -math.inf

    def went_back(self, theirs: float) -> bool:
        return theirs < self._latest - RESTART

    def map(self, theirs: float, arrival: float) -> float:
        """Our time for their stamp, late by the link's least delay."""
        if self.went_back(theirs):
            self._quickest.clear()
        self._latest = theirs
        if not self._quickest or not 0 <= arrival - self._second < 1:
            self._quickest.append(math.inf)
            self._second = arrival
        self._quickest[-1] = min(self._quickest[-1], arrival - theirs)
        return self.ours(theirs)

    def ours(self, theirs: float) -> float:
        """The same, without learning from it. NaN until a stamp has been mapped."""
        return theirs + min(self._quickest, default=math.nan)


class ForeignStamps:
    """Keeps a driver's stamps if they are on our clock, and else maps them to it."""

    def __init__(self, delay: float) -> None:
        self._delay, self._clock = delay, ClockMap()
        self._in_a_row, self._usual_at = 0, -math.inf
        self.foreign = False

    def ours(self, stamp: float, arrival: float) -> float:
        """`delay` is taken as the age of the sensor's quickest message."""
        age, (least, most) = arrival - stamp, USUAL_AGES if self.foreign else POSSIBLE_AGES
        if fits := least <= age <= most:
            self._usual_at = arrival
        self._in_a_row = self._in_a_row + 1 if fits == self.foreign else 0
        # `arrival` is on the IMU's stamps, which parameter downloads hold up for any time.
        held_up = age < least and self._usual_at > -math.inf
        slow = arrival - self._usual_at > FOREIGN_TIME and not held_up
        lasting = fits or abs(age) > STALL or slow
        if self._in_a_row >= FOREIGN_COUNT and lasting:
            self.foreign, self._in_a_row, self._clock = not self.foreign, 0, ClockMap()
        if not self.foreign:
            return stamp
        return (self._clock.map(stamp, arrival) if stamp else arrival) - self._delay

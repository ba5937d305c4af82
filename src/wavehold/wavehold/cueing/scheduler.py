"""Which steps are due when a timer fires, and how well they have kept to 100 Hz."""

from wavehold.cueing.settings import PERIOD

# More steps at once would reach the platform as a jump, so any others are dropped.
CATCH_UP = 3


class Scheduler:
    def __init__(self, now: float) -> None:
        """The first step is due a period from now."""
        self._began, self.last = now + PERIOD, now
        self._next = self._late = self._missed = 0
        self._longest = 0.0

    def due(self, now: float) -> list[float]:
        """The time of each step to take now, from the start."""
        self._longest, self.last = max(self._longest, now - self.last), now
        end = max(round((now - self._began) / PERIOD) + 1, self._next)
        first = max(self._next, end - CATCH_UP)
        self._missed += first - self._next
        self._late += max(end - first - 1, 0)
        self._next = end
        return [PERIOD * step for step in range(first, end)]

    def summary(self) -> dict[str, float]:
        seconds = PERIOD * max(self._next, 1)
        return {
            "seconds": round(seconds, 2),
            "rate_hz": round((self._next - self._missed) / seconds, 3),
            "late_periods": self._late,
            "missed_periods": self._missed,
            "longest_interval_ms": round(1000 * self._longest, 2),
        }

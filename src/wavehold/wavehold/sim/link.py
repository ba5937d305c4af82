"""When what is sent over the link arrives, beyond its steady delay."""

import numpy as np

from wavehold.vehicle.parameters import Link


class Latency:
    """One direction of the link. Packets keep their order."""

    def __init__(self, link: Link, seed: int, direction: int) -> None:
        self.link, self._rng = link, np.random.default_rng([seed, 7, direction])
        # A stall holds up both directions.
        self._first_stall = link.stall_interval * np.random.default_rng([seed, 7]).random()
        self._last = 0.0
        self._draws: list[float] = []

    def arrival(self, sent: float) -> float:
        link = self.link
        if not self._draws:  # drawing one costs nearly as much as drawing many
            self._draws = self._rng.random(64)[::-1].tolist()
        t = sent + link.jitter * self._draws.pop()
        into_stall = (t - self._first_stall) % link.stall_interval
        self._last = max(self._last, t + max(link.stall - into_stall, 0.0))
        return self._last

"""Sentences for the ground station's message list. No I/O.

They go under our own component id. QGroundControl shows those; Cockpit shows only the
autopilot's. But a router that once hears the autopilot's ids from our end of the link takes its
messages for a loop, and passes us no more of them.
"""

import math
from collections import deque

from wavehold.ardusub.protocol import Endpoint, mavlink

PREFIX, CHUNK, MAX_LENGTH = "wavehold: ", 50, 199
PERIOD, REPEAT_TIME, MAX_WAITING = 1.0, 10.0, 4


class StatusTexts:
    def __init__(self, us: Endpoint) -> None:
        self._us, self._next, self._id = us, -math.inf, 0
        self._waiting: deque[tuple[str, bool]] = deque(maxlen=MAX_WAITING)  # the oldest give way
        self._last = "", -math.inf

    def add(self, now: float, text: str, warning: bool) -> None:
        last, told = self._last
        if (text == last and now - told < REPEAT_TIME) or not text.strip():
            return
        self._last = text, now
        if (text, warning) in self._waiting:  # the newest state must be the last to be shown
            self._waiting.remove((text, warning))
        self._waiting.append((text, warning))

    def step(self, now: float) -> None:
        if not self._waiting or now < self._next:
            return
        (text, warning), self._next = self._waiting.popleft(), now + PERIOD
        severity = mavlink.MAV_SEVERITY_WARNING if warning else mavlink.MAV_SEVERITY_INFO
        # A ground station decodes each chunk alone, so no character may span two.
        line = PREFIX + " ".join(text.replace("\0", " ").split())
        data = line.encode("ascii", "replace")[:MAX_LENGTH]
        if len(data) <= CHUNK:
            self._us.mav.statustext_send(severity, data)
            return
        self._id = self._id % 65535 + 1
        # A chunk that is not full marks the end, even if it is empty.
        for number, start in enumerate(range(0, len(data) + 1, CHUNK)):
            self._us.mav.statustext_send(severity, data[start : start + CHUNK], self._id, number)

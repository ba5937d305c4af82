"""The only code that sends RC overrides. It has no I/O.

It drives from a new engagement until any fault occurs. It then sends a short burst of neutral
and falls silent, so that the joystick and the autopilot's failsafes work again. It never sends a
release: with no receiver, ArduSub would keep the last thrust.
"""

import math
from collections import deque
from collections.abc import Callable

from wavehold.ardusub.protocol import LEAVE_CHANNEL, NEUTRAL_CHANNELS, Channels, Endpoint

BURST, BURST_PERIOD = 5, 0.02
# The autopilot's report of its channels may lag by ECHO_TIME. One mismatch may be a lost packet,
# so it takes STRAY_ECHOES of them within STRAY_MEMORY seconds to stop.
ECHO_TIME, STRAY_ECHOES, STRAY_MEMORY = 0.4, 2, 3.0
NOT_FOLLOWED = "the autopilot does not follow our commands: another sender, or a broken link"


class Driver:
    def __init__(self, sender: Endpoint, timeout: float) -> None:
        self.driving = False
        self.fault = ""
        """Why it stopped by itself, kept until the supervisor has disengaged too."""
        self.target = 0
        self._sender, self._timeout = sender, timeout
        # Unknown at first, so that an engagement from before a restart is not resumed.
        self._engaged: bool | None = None
        self._began = self.commanded = self.last_sent = self._next_neutral = -math.inf
        self._burst = 0
        self._sent: deque[tuple[float, Channels]] = deque()
        self._strays: deque[float] = deque(maxlen=STRAY_ECHOES)

    @property
    def silent(self) -> bool:
        return not (self.driving or self._burst)

    def permit(self, now: float, engaged: bool, blocked: str) -> None:
        """Follow the supervisor's state."""
        if not engaged:
            self.stop("")
            self.fault = ""
        elif self._engaged is None:
            self.fault = "the bridge started during the hold"
        elif not self._engaged:
            self.fault, self.driving = blocked, not blocked
            self._began = self.commanded = now
            self._sent.clear()
            self._strays.clear()
        self._engaged = engaged

    def command(self, now: float, channels: Channels) -> None:
        self.step(now)  # a process that was frozen must not carry on with what queued up
        if self.driving:
            self.commanded, self._burst = now, 0
            self._sent.append((now, channels))
            while len(self._sent) > 1 and now - self._sent[1][0] > ECHO_TIME:
                self._sent.popleft()
            self._send(now, channels)

    def repeat(self, now: float) -> None:
        """Send the last command again, since each message of a joystick overwrites it."""
        if self.driving and self._sent:
            self._send(now, self._sent[-1][1])

    def echo(self, now: float, channels: Channels, joysticks: Callable[[Channels], bool]) -> None:
        """Take the channels that the autopilot says it has. They may be the joystick's."""
        ours = any(channels == sent for _, sent in self._sent)
        if self.driving and now - self._began > ECHO_TIME and not (ours or joysticks(channels)):
            self._strays.append(now)
            if len(self._strays) == STRAY_ECHOES and now - self._strays[0] < STRAY_MEMORY:
                self.stop(NOT_FOLLOWED)

    def stop(self, fault: str) -> None:
        if self.driving:
            self.driving, self.fault = False, fault
            self._burst, self._next_neutral = BURST, -math.inf

    def step(self, now: float) -> None:
        if now - self.commanded > self._timeout:
            self.stop("the supervisor's commands stopped")
        if self._burst and now >= self._next_neutral:
            self._burst, self._next_neutral = self._burst - 1, now + BURST_PERIOD
            self._send(now, NEUTRAL_CHANNELS)

    def _send(self, now: float, channels: Channels) -> None:
        self.last_sent = now
        self._sender.mav.rc_channels_override_send(self.target, 1, *channels, *[LEAVE_CHANNEL] * 2)

"""Makes a held vehicle move a little, to settle whether a sensor is stuck.

A good hold and a stuck DVL both read next to nothing, and the hold itself hides most of what the
IMU could show. So while that is in doubt, the estimate's surge gains a slow swing. Any controller
answers with the opposite one, of a few centimetres, which a sound sensor reads at once.
"""

import math

# The doubt, as a log-likelihood, at which a swing starts, and the same under a lasting thrust.
DOUBT, DOUBT_UNDER_THRUST = 8.0, 4.0
# Seconds in a swing, and its speed in the sensor's sigmas within these limits in m/s.
PERIOD, SIGMAS, SPEEDS = 1.6, 4.0, (0.025, 0.06)
# A vehicle that is wedged cannot answer, so after so many swings there is a rest, in seconds.
SWINGS, REST = 4, 20.0


class Probe:
    def __init__(self) -> None:
        self._began, self._speed, self._swings = -math.inf, 0.0, 0

    def ask(self, t: float, doubt: float, spread: float, lasting_thrust: bool) -> None:
        """`spread` is the sensor's sigma."""
        since = t - self._began
        if since > REST:
            self._swings = 0
        least = DOUBT_UNDER_THRUST if lasting_thrust else DOUBT
        if doubt > least and since >= PERIOD and self._swings < SWINGS:
            self._began, self._swings = t, self._swings + 1
            self._speed = min(max(SIGMAS * spread, SPEEDS[0]), SPEEDS[1])

    def surge(self, t: float) -> float:
        phase = (t - self._began) / PERIOD
        return self._speed * math.sin(math.tau * phase) if 0 <= phase < 1 else 0.0

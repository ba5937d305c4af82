"""The last limits on a command: each motor's output, and the total current."""

from functools import lru_cache, partial

import numpy as np

from wavehold.control.settings import Safety
from wavehold.core.state import Array
from wavehold.vehicle.mixer import FULL_SCALE, Mixer
from wavehold.vehicle.parameters import Thrusters
from wavehold.vehicle.power import CURRENT_EXPONENT, current, voltage_gain


class OutputLimits:
    def __init__(self, limits: Safety, thrusters: Thrusters) -> None:
        self._limits, self._thrusters, self._mixer = limits, thrusters, Mixer(thrusters.frame)
        self._voltage_gain = lru_cache(1)(partial(voltage_gain, thrusters))
        self._drives_all = all(thrusters.axes)
        # Below this share of full PWM, the motors are within both limits at any voltage.
        all_full = len(thrusters.positions) * max(thrusters.full_currents)
        by_current = (limits.max_current / all_full) ** (1 / CURRENT_EXPONENT)
        self._harmless = 0.98 * min(limits.max_output, by_current)

    def apply(self, command: Array, voltage: float) -> Array:
        """The command itself if it is within the limits, and else a scaled-down copy.

        An axis that the frame lacks is left at neutral.
        """
        limits, gain = self._limits, self._voltage_gain(voltage)
        if not self._drives_all:
            command = np.where(self._mixer.actuated, command, 0.0)
        if max(map(abs, self._mixer.factors.dot(command).tolist())) < self._harmless * gain:
            return command
        if np.abs(command).max() > 1:
            command = command.clip(-1.0, 1.0)
        for _ in range(20):  # a saturated mixer needs several rounds
            pwm = self._mixer.mix(command / gain)
            peak, amperes = np.abs(pwm).max() / FULL_SCALE, current(self._thrusters, pwm, voltage)
            excess = max(
                peak / limits.max_output, (amperes / limits.max_current) ** (1 / CURRENT_EXPONENT)
            )
            if excess <= 1:
                return command
            command = command / max(excess, 1.1 if peak == 1 else 1.01)
        return np.zeros(6)

"""What the LSTM sees, with a column for each axis.

Everything is in units of that axis' own recent errors, so it carries over between vehicles and
seas.
"""

import numpy as np

from wavehold.control.self_tuning import sea
from wavehold.control.self_tuning.fit import Fit
from wavehold.control.self_tuning.response import PERIOD
from wavehold.core.state import Array, State

INPUTS, SIGNED_INPUTS = 31, 23  # the first ones change their sign with the motion
MAX_INPUT = 5.0
MEMORY = 250  # steps over which sizes and correlations are averaged
LEAD = 5  # steps after which a forecast is checked for the second time
_LEAST_SIZES = np.array([[3e-4], [3e-4], [1e-4], [1e-3], [1e-2]])
_OTHER_AXES = 1 - np.eye(6)


def _limit(values: Array, bound: float) -> Array:
    """In place. On so few values, `np.clip` takes much longer."""
    return np.asarray(np.minimum(np.maximum(values, -bound, out=values), bound, out=values))


class Features:
    def __init__(self) -> None:
        self._steps = 0
        self._powers, self._correlations = np.zeros((5, 6)), np.zeros((2, 5, 6, 6))
        self._mean_thrust: Array = np.zeros(6)
        self._last_thrust: Array = np.zeros(6)
        # Of the last steps, the newest first.
        self._signals, self._forecasts = np.zeros((LEAD, 5, 6)), np.zeros((LEAD, LEAD, 6))
        self._log_variances: tuple[Array, Array] | None = None  # the last, and the usual
        self.inputs: Array = np.zeros((INPUTS, 6))
        self.unit: Array = np.ones(6)
        """The RMS of each axis' one-step error."""

    def step(
        self,
        state: State,
        wanted: Array,
        unexplained: Array,
        forecast: Array,
        explained: Array,
        thrust: Array,
        fit: Fit,
    ) -> Array:
        """`forecast` is of the change in what is `unexplained`, and `thrust` is the acceleration
        last commanded."""
        self._steps += 1
        share, now, inputs = 1 / min(self._steps, MEMORY), unexplained[-1], self.inputs
        change, earlier = now - unexplained[-2], unexplained[-2] - unexplained[-3]
        self._mean_thrust += share * (thrust - self._mean_thrust)
        signals = inputs[:5]
        signals[:] = (
            change - self._forecasts[0, 0],
            change,
            change - earlier,
            now - 2 * unexplained[-4] + unexplained[-7],
            thrust - self._mean_thrust,
        )
        self._powers += share * (signals * signals - self._powers)
        sizes = np.sqrt(self._powers) + _LEAST_SIZES
        signals /= sizes
        self.unit = sizes[0]
        inputs[5:12] = (
            (now - unexplained[-1 - LEAD] - self._forecasts[-1, -1]) / 4,
            (state.velocity - wanted) / 2,
            forecast[0] - change,
            (forecast[4] - 5 * change) / 3,
            (forecast[9] - 2 * forecast[4]) / 6,
            (explained[sea.TAPS + 3] - explained[sea.TAPS - 1] + forecast[3]) / 2,
            (thrust - self._last_thrust) * PERIOD,
        )
        inputs[5:12] /= self.unit
        _limit(inputs[:12], MAX_INPUT)
        inputs[12:22] = self._coupling(inputs[:6:5], signals, share)
        inputs[23:25] = self._quality(state.variance, share)
        inputs[22] = signals[0] * inputs[23]
        inputs[25:27], inputs[27, :3] = np.log(sizes[1:3] / self.unit), 1.0
        delay = fit.delay + max(state.latency, 0.0)
        inputs[28:] = [[20 * delay - 2], [15 * fit.lag - 2], [40 * fit.start_time - 1]]
        self._signals[1:], self._signals[0] = self._signals[:-1], signals
        self._forecasts[1:], self._forecasts[0] = self._forecasts[:-1], forecast[:LEAD]
        self._last_thrust = thrust
        return _limit(inputs, MAX_INPUT)

    def _coupling(self, errors: Array, signals: Array, share: float) -> Array:
        """What each signal on the other axes says of the coming errors, to judge by the past."""
        products = errors[:, None, :, None] * self._signals[:: LEAD - 1, :, None] * _OTHER_AXES
        self._correlations += share * (products - self._correlations)
        return np.asarray(2 * (self._correlations @ signals[:, :, None]).reshape(10, 6))

    def _quality(self, variance: Array | None, share: float) -> Array:
        """How much the estimate has just improved, as at a DVL's reading, and how poor it is."""
        if variance is None or not all(0 < each < np.inf for each in variance.tolist()):
            return np.zeros((2, 6))
        now = np.log(variance)
        last, usual = self._log_variances or (now, now)
        self._log_variances = now, usual + share * (now - usual)
        return np.array((3 * _limit(last - now, 1.0), 2 * (now - usual)))

"""The LSTM, which predicts what the linear model and the sea's predictor will get wrong.

One small network serves every axis. Its output is bounded, in units of that axis' recent errors.
"""

import numpy as np

from wavehold.core.state import Array
from wavehold.models.lstm import Lstm

MAX_CORRECTION = 4.0


class Correction:
    def __init__(self, gates: Array, gate_bias: Array, output: Array) -> None:
        self._lstm, self._output = Lstm(gates, gate_bias), output
        self._hidden: Array = np.zeros((self._lstm.units, 6))
        self._cell: Array = self._hidden

    def step(self, inputs: Array) -> Array:
        """What to add to the forecast of each axis' velocity."""
        self._hidden, self._cell = self._lstm.remember(inputs, self._hidden, self._cell)
        return np.asarray(MAX_CORRECTION * np.tanh(self._output.dot(self._hidden)))

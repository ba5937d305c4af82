"""An LSTM layer in numpy, for everything that runs without torch. Columns are independent cases."""

from typing import NamedTuple

import numpy as np

from wavehold.core.state import Array

WORK = 9  # rows that a step works in, for each unit


class Parts(NamedTuple):
    """Views of those rows."""

    raw: Array  # the tanh of every gate's sum
    gates: Array  # the next four
    entering: Array
    forget: Array
    candidate: Array
    leaving: Array
    squashed: Array  # the tanh of the new cell


class Lstm:
    """`gates` is (4 * units, inputs + units), as in torch: input, forget, candidate, output."""

    def __init__(self, gates: Array, bias: Array) -> None:
        self.units = len(bias) // 4
        # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
        self.slope = np.repeat([0.5, 0.5, 1.0, 0.5], self.units)[:, None]
        self.gates = gates * self.slope
        self._bias = bias[:, None] * self.slope
        self._lift = 1 - self.slope

    def parts(self, work: Array) -> Parts:
        units = self.units
        each = work[4 * units :].reshape(5, units, -1)
        gates = work[4 * units : 8 * units]
        return Parts(work[: 4 * units], gates, each[0], each[1], each[2], each[3], each[4])

    def step(self, joined: Array, before: Array, hidden: Array, cell: Array, parts: Parts) -> Array:
        """From [sample, hidden] and the cell `before`, fill in `hidden` and `cell`."""
        raw, gates, entering, forget, candidate, leaving, squashed = parts
        self.gates.dot(joined, raw)
        np.tanh(np.add(raw, self._bias, raw), raw)
        np.add(np.multiply(raw, self.slope, gates), self._lift, gates)
        np.add(np.multiply(forget, before, cell), np.multiply(entering, candidate, squashed), cell)
        np.multiply(leaving, np.tanh(cell, squashed), hidden)
        return hidden

    def remember(self, sample: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
        """The hidden state and the cell after a sample."""
        joined = np.concatenate((sample, hidden))
        after = np.empty(cell.shape), np.empty(cell.shape)
        self.step(joined, cell, *after, self.parts(np.empty((WORK * self.units, cell.shape[1]))))
        return after

    def run(self, samples: Array) -> Array:
        """From rest over (steps, inputs, cases): every hidden state, as (steps, units, cases)."""
        hiddens = np.empty((len(samples), self.units, samples.shape[2]))
        hidden = cell = np.zeros(hiddens.shape[1:])
        for step, sample in enumerate(samples):
            hidden, cell = self.remember(sample, hidden, cell)
            hiddens[step] = hidden
        return hiddens

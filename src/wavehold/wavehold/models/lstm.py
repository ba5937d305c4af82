"""An LSTM layer in numpy, for everything that runs without torch. Columns are independent cases."""

from collections.abc import Sequence

import numpy as np

from wavehold.core.state import Array

# What a step leaves for its derivatives: the gates' raw tanh, the gates, the cell before it, and
# the tanh of the cell after it.
Trace = tuple[Array, Array, Array, Array]


class Lstm:
    """`gates` is (4 * units, inputs + units), as in torch: input, forget, candidate, output."""

    def __init__(self, gates: Array, bias: Array) -> None:
        self.units = len(bias) // 4
        # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
        self.slope = np.repeat([0.5, 0.5, 1.0, 0.5], self.units)[:, None]
        self.gates = gates * self.slope
        self._bias = bias[:, None] * self.slope
        self._lift = 1 - self.slope

    def traced(self, sample: Array, hidden: Array, cell: Array) -> tuple[Array, Array, Trace]:
        """The hidden state and the cell after a sample, and what `Derivatives` needs."""
        units = self.units
        raw = np.tanh(self.gates.dot(np.concatenate((sample, hidden))) + self._bias)
        gates = raw * self.slope + self._lift
        after = gates[units : 2 * units] * cell + gates[:units] * gates[2 * units : 3 * units]
        squashed = np.tanh(after)
        return gates[3 * units :] * squashed, after, (raw, gates, cell, squashed)

    def remember(self, sample: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
        return self.traced(sample, hidden, cell)[:2]

    def run(self, samples: Array) -> Array:
        """From rest over (steps, inputs, cases): every hidden state, as (steps, units, cases)."""
        hiddens = np.empty((len(samples), self.units, samples.shape[2]))
        hidden = cell = np.zeros(hiddens.shape[1:])
        for step, sample in enumerate(samples):
            hidden, cell = self.remember(sample, hidden, cell)
            hiddens[step] = hidden
        return hiddens


class Derivatives:
    """Carries exact derivatives along the steps that one case took, from a known state.

    Here each unknown has a row, since long rows suit numpy's loops.
    """

    def __init__(self, lstm: Lstm, traces: Sequence[Trace], unknowns: int) -> None:
        steps, units = len(traces), lstm.units
        # All steps at once, since numpy's cost is in the number of calls.
        kept = np.concatenate([part for trace in traces for part in trace])
        kept = np.ascontiguousarray(kept.reshape(steps, 10, 1, units).swapaxes(0, 1))
        raw, (entering, self._forget, candidate, leaving, before, squashed) = kept[:4], kept[4:]
        # Each gate's derivative, times what that gate multiplies.
        chain = (1 - raw * raw) * np.array((candidate, before, entering, squashed))
        self._chain = (chain * lstm.slope.reshape(4, 1, 1, units)).swapaxes(0, 1)
        self._through = leaving * (1 - squashed * squashed)
        self._gates = lstm.gates.reshape(4, units, -1).swapaxes(1, 2)
        self._hidden, self._cell = np.zeros((2, unknowns, units))

    def advance(self, step: int, sample: Array) -> Array:
        """From a sample's derivatives to the hidden state's. Later unknowns may join later."""
        rows, width = sample.shape
        hidden, cell = self._hidden[:rows], self._cell[:rows]
        if step:
            change = np.concatenate((sample, hidden), axis=1) @ self._gates
            cell *= self._forget[step]
        else:
            change = sample @ self._gates[:, :width]
        change *= self._chain[step]
        cell += change[0]
        cell += change[1]
        cell += change[2]
        return np.asarray(np.add(cell * self._through[step], change[3], out=hidden))

"""An LSTM layer in numpy, for everything that runs without torch. Columns are independent cases."""

import numpy as np

from wavehold.state import Array


class Lstm:
    """`gates` is (4 * units, inputs + units), as in torch: input, forget, candidate, output."""

    def __init__(self, gates: Array, bias: Array) -> None:
        self.units = len(bias) // 4
        # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
        self.slope = np.repeat([0.5, 0.5, 1.0, 0.5], self.units)[:, None]
        self.gates = gates * self.slope
        self._bias = bias[:, None] * self.slope
        self._lift = 1 - self.slope

    def activate(self, weighted: Array, cell: Array) -> tuple[Array, Array, Array, Array]:
        """From `gates @ [sample, hidden]`: the raw tanh, the gates, the new cell and its tanh."""
        raw = np.tanh(weighted + self._bias)
        gates = (raw * self.slope + self._lift).reshape(4, self.units, -1)
        cell = gates[1] * cell + gates[0] * gates[2]
        return raw, gates, cell, np.tanh(cell)

    def remember(self, sample: Array, hidden: Array, cell: Array) -> tuple[Array, Array]:
        _, gates, cell, squashed = self.activate(
            self.gates @ np.concatenate([sample, hidden]), cell
        )
        return gates[3] * squashed, cell

    def differentiate(self, inputs: Array, cell: Array) -> tuple[Array, Array]:
        """`remember` for one case, from [sample, hidden], with exact derivatives.

        Column 0 of each array is the value and the rest are its derivatives, so one product
        serves both.
        """
        weighted, before = self.gates @ inputs, cell[:, :1]
        raw, gates, after, squashed = self.activate(weighted[:, :1], before)
        # Each gate's derivative, times what that gate multiplies.
        chain = (1 - raw * raw) * self.slope
        chain *= np.concatenate([gates[2], before, gates[0], squashed])
        weighted *= chain
        change = weighted.reshape(4, self.units, -1)
        cell = gates[1] * cell + change[0] + change[1] + change[2]
        hidden = change[3] + gates[3] * (1 - squashed * squashed) * cell
        hidden[:, :1], cell[:, :1] = gates[3] * squashed, after
        return hidden, cell

    def run(self, samples: Array) -> Array:
        """From rest over (steps, inputs, cases): every hidden state, as (steps, units, cases)."""
        hiddens = np.empty((len(samples), self.units, samples.shape[2]))
        hidden = cell = np.zeros(hiddens.shape[1:])
        for step, sample in enumerate(samples):
            hidden, cell = self.remember(sample, hidden, cell)
            hiddens[step] = hidden
        return hiddens

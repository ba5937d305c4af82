"""One case of an LSTM over a few steps, and its derivatives with respect to some unknowns.

At these sizes numpy's cost is mostly in the number of calls, so every array and view is made once.
"""

from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from wavehold.core.state import Array
from wavehold.models.lstm import WORK, Lstm


class Unrolled:
    """`start`, `advance` through the steps, `linearise`, and `differentiate` through them again.

    What a method returns lasts until it is next called for that step.
    """

    def __init__(self, lstm: Lstm, unknowns: int, joining: Sequence[Array]) -> None:
        """So many `unknowns` may act from the start. Others join them on the way.

        `joining` has, for each step, the sample's derivatives for those that first act in it.
        Derivatives are computed in its precision.
        """
        steps, units, size = len(joining), lstm.units, lstm.gates.shape[1]
        self._lstm, width = lstm, size - units
        joined, cells = np.zeros((steps + 1, size, 1)), np.zeros((steps + 1, units, 1))
        work = np.zeros((steps, WORK * units, 1))
        self._hidden, self._cell = joined[0, width:], cells[0]
        self._values = [
            (
                joined[step, :width],
                (joined[step], cells[step], joined[step + 1, width:], cells[step + 1]),
                lstm.parts(work[step]),
            )
            for step in range(steps)
        ]
        parts = lstm.parts(work[:, :, 0].T)
        self._raw, self._forget, self._leaving = parts.raw.T, parts.forget.T, parts.leaving.T
        # What each gate multiplies.
        self._partners = parts.candidate.T, cells[:-1, :, 0], parts.entering.T, parts.squashed.T

        # Here each unknown has a row, since long rows suit numpy's loops. The five layers are for
        # the cell before the step, and then the four gates.
        zeros = partial(np.zeros, dtype=(dtype := joining[0].dtype))
        self._chain, self._through = zeros((steps, 5 * units)), zeros((steps, units))
        gates = lstm.gates.reshape(4, units, size).swapaxes(1, 2).astype(dtype, order="C")
        live = list(accumulate(map(len, joining), initial=unknowns))
        slopes = zeros((steps + 1, live[-1], size))
        layers = [zeros((5, rows, units)) for rows in (*live[1:], live[-1])]
        scratch, self._slopes = zeros(layers[-1].size), []
        for step, (earlier, rows) in enumerate(pairwise(live)):
            layers[step][1:, earlier:] = joining[step] @ gates[:, :width]
            terms = scratch[: layers[step].size].reshape(layers[step].shape)
            cell = layers[step + 1][0, :rows]
            self._slopes.append(
                (
                    slopes[step, :earlier, :width],
                    (slopes[step, :earlier], gates, layers[step][1:, :earlier]),
                    (layers[step], self._chain[step].reshape(5, 1, units), terms),
                    (np.ones(4, dtype), terms[:4].reshape(4, rows * units), cell.ravel()),
                    (cell, self._through[step], terms[0]),
                    (terms[0], terms[4], slopes[step + 1, :rows, width:]),
                )
            )

    def start(self, hidden: Array, cell: Array) -> None:
        self._hidden[:], self._cell[:] = hidden, cell

    def advance(self, step: int, sample: Array) -> Array:
        """From a sample to the hidden state, both as columns."""
        place, states, parts = self._values[step]
        place[:] = sample
        return self._lstm.step(*states, parts)

    def linearise(self) -> None:
        lstm, raw, squashed = self._lstm, self._raw, self._partners[3]
        partners = np.concatenate(self._partners, axis=1)
        self._chain[:, : lstm.units] = self._forget
        self._chain[:, lstm.units :] = (1 - raw * raw) * partners * lstm.slope.T
        self._through[:] = self._leaving * (1 - squashed * squashed)

    def differentiate(self, step: int, sample: Array) -> Array:
        """From the sample's derivatives, less the joining ones, to all of the hidden state's."""
        place, weighted, terms, cell, through, hidden = self._slopes[step]
        if len(sample):
            place[:] = sample
            np.matmul(*weighted)
        np.multiply(*terms)
        np.ndarray.dot(*cell)
        np.multiply(*through)
        np.add(*hidden)
        return hidden[2]

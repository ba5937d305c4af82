"""The model rolled out over a plan, with its sensitivities. Everything here is z-scored."""

from itertools import pairwise
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.models.one_step import Network
from wavehold.models.unrolled import Unrolled


class Rollout:
    """Its arrays and views are made once. What it returns lasts until the next call."""

    def __init__(self, network: Network, basis: Array) -> None:
        """`basis` (steps, 6, unknowns) is the plan's derivative, and sets the others' precision."""
        self._network, self._basis = network, basis
        (steps, _, unknowns), motions = basis.shape, len(network.linear)
        width = motions + 6
        window = network.linear.shape[1] // width
        # An unknown has no effect before the first step that it moves.
        moved = (basis.any(axis=1) * np.arange(1, unknowns + 1)).max(axis=1, initial=0)
        live = [0, *np.maximum.accumulate(moved).tolist()]

        samples = np.zeros((window + steps, width, 1))
        self._past, self._motion = samples[: window - 1], samples[window - 1, :motions, 0]
        self._plan = samples[window - 1 : -1, motions:, 0]
        self._values = [
            (samples[now - 1], samples[now - window : now], samples[now, :motions])
            for now in range(window, window + steps)
        ]
        slopes, self._slopes = np.zeros((unknowns, steps + 1, width), basis.dtype), []
        slopes[:, :steps, motions:] = basis.transpose(2, 0, 1)
        joining = []
        for step, (earlier, rows) in enumerate(pairwise(live)):
            joining.append(slopes[earlier:rows, step])
            if rows:
                recent = slopes[:rows, max(step + 1 - window, 0) : step + 1].reshape(rows, -1)
                linear = network.linear[:, -recent.shape[1] :].T.astype(basis.dtype, order="C")
                after = slopes[:rows, step + 1, :motions]
                self._slopes.append((step, slopes[:earlier, step], recent, linear, after))
        self._lstm = Unrolled(network, 0, joining) if network.has_lstm else None
        self._output = network.output.T.astype(basis.dtype, order="C")
        self._results = samples[window:, :motions, 0], slopes[:, 1:, :motions].transpose(1, 2, 0)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy is made anew, since copied views would no longer share their memory."""
        return Rollout, (self._network, self._basis)

    def __call__(
        self, past: Array, hidden: Array, cell: Array, offset: Array, motion: Array, plan: Array
    ) -> tuple[Array, Array]:
        """The motion (steps, motions) after each wrench, and its derivatives (..., unknowns).

        `past` is the rest of the present window, and `offset` is added to each prediction.
        """
        network, lstm = self._network, self._lstm
        self._past[:], self._motion[:], self._plan[:] = past, motion, plan
        if lstm:
            lstm.start(hidden, cell)
        for step, (sample, window, after) in enumerate(self._values):
            if lstm:
                hidden = lstm.advance(step, sample)
            np.add(network.predict(window, hidden), offset, after)
        if lstm and self._slopes:
            lstm.linearise()
        for step, sample, recent, linear, after in self._slopes:
            correction = lstm.differentiate(step, sample) @ self._output if lstm else 0.0
            np.add(recent @ linear, correction, after)
        return self._results

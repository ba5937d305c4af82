"""The linear path, by least squares on z-scored samples."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wavehold.core.state import Array

RIDGES = (1e-7, 1e-5, 1e-3)
WINDOW_SHARES = (0.125, 0.25, 0.5, 0.75, 1)


def moments(parts: Sequence[Array], window: int) -> Array:
    """The mean outer product of [a window of samples, the next sample, 1].

    Moving both lags on by one drops the product at a stretch's start and adds one at its end, so
    only the first lag takes a pass over the samples.
    """
    parts, width = [part for part in parts if len(part) > window], parts[0].shape[1]
    size = (window + 1) * width
    total = np.zeros((size + 1, size + 1))
    for part in parts:
        runs = sliding_window_view(part, len(part) - window, axis=0)  # lag, column, time
        total[:width, :size] += np.hstack(list(runs[0] @ runs.transpose(0, 2, 1)))
        sums = np.cumsum(np.vstack([runs[0].sum(axis=1), part[runs.shape[2] :] - part[:window]]), 0)
        total[:, -1] += np.append(sums, runs.shape[2])
    starts = np.array([part[:window].ravel() for part in parts])
    ends = np.array([part[len(part) - window :].ravel() for part in parts])
    change = ends.T @ ends - starts.T @ starts
    for first in range(width, size, width):
        earlier = slice(first - width, first), slice(first - width, size - width)
        total[first : first + width, first:size] = total[earlier] + change[earlier]
    return np.asarray((np.triu(total) + np.triu(total, 1).T) / total[-1, -1])


class LinearFit:
    """Passes over the samples once, and can then be fitted for any noise floor."""

    def __init__(
        self, training: Sequence[Array], validation: Sequence[Array], motions: int, longest: int
    ) -> None:
        self._motions, self._longest, self._width = motions, longest, training[0].shape[1]
        self._seen, self._unseen = moments(training, longest), moments(validation, longest)

    def fit(self, floor: Array) -> tuple[Array, Array]:
        """Weights (motions, window, sample) and bias, at the window and ridge that validate best.

        `floor` is white noise that the inputs are taken to carry, in validation too. Without
        it, a noise-free log gives weights that amplify a real sensor's noise.
        """
        longest, width, seen, unseen = self._longest, self._width, self._seen, self._unseen
        targets = np.arange(longest * width, longest * width + self._motions)
        candidates = []
        for window in sorted({max(round(longest * share), 1) for share in WINDOW_SHARES}):
            inputs = np.append(np.arange((longest - window) * width, longest * width), -1)
            square, cross = np.ix_(inputs, inputs), np.ix_(inputs, targets)
            noise = np.diag(np.append(np.tile(floor**2, window), 0.0))
            for ridge in RIDGES:
                penalty = noise + np.diag(ridge * (inputs >= 0))
                weights = np.linalg.solve(seen[square] + penalty, seen[cross])
                fitted = (unseen[square] + noise) @ weights
                error = unseen[targets, targets] + (weights * (fitted - 2 * unseen[cross])).sum(0)
                candidates.append((np.log(np.maximum(error[:6], 1e-12)).sum(), weights))
        weights = min(candidates, key=lambda candidate: candidate[0])[1]
        return weights[:-1].T.reshape(self._motions, -1, width), weights[-1]

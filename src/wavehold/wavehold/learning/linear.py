"""The linear path, by least squares on z-scored samples."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wavehold.state import Array

RIDGES = (1e-7, 1e-5, 1e-4, 1e-3, 1e-2)


def _moments(parts: Sequence[Array], window: int) -> Array:
    """The mean outer product of [a window of samples, the next sample, 1]."""
    size = (window + 1) * parts[0].shape[1] + 1
    total = np.zeros((size, size))
    for part in parts:
        lagged = sliding_window_view(part, window + 1, axis=0).transpose(0, 2, 1)
        for first in range(0, len(lagged), 4096):
            batch = lagged[first : first + 4096]
            rows = np.column_stack([batch.reshape(len(batch), -1), np.ones(len(batch))])
            total += rows.T @ rows
    return np.asarray(total / total[-1, -1])


def fit_linear(
    training: Sequence[Array], validation: Sequence[Array], motions: int, longest: int, floor: Array
) -> tuple[Array, Array]:
    """Weights (motions, window, sample) and bias, with the window and ridge that validate best.

    `floor` is white noise that the inputs are taken to carry. Without it, a noise-free log
    gives weights that amplify a real sensor's noise.
    """
    width = training[0].shape[1]
    seen, unseen = _moments(training, longest), _moments(validation, longest)
    targets = np.arange(longest * width, longest * width + motions)
    candidates = []
    for window in sorted({max(round(longest * share), 1) for share in (0.125, 0.25, 0.5, 0.75, 1)}):
        inputs = np.append(np.arange((longest - window) * width, longest * width), -1)
        for ridge in RIDGES:
            penalty = np.diag(np.append(np.tile(floor**2 + ridge, window), 0.0))
            weights = np.linalg.solve(
                seen[np.ix_(inputs, inputs)] + penalty, seen[np.ix_(inputs, targets)]
            )
            fitted = unseen[np.ix_(inputs, inputs)] @ weights
            error = unseen[targets, targets] + (
                weights * (fitted - 2 * unseen[np.ix_(inputs, targets)])
            ).sum(axis=0)
            candidates.append((np.log(np.maximum(error[:6], 1e-12)).sum(), weights))
    weights = min(candidates, key=lambda candidate: candidate[0])[1]
    return weights[:-1].T.reshape(motions, -1, width), weights[-1]

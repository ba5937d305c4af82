"""Loads the estimator's kernels ahead of the first reading, which could not wait for them."""

import numpy as np

from wavehold.estimation import evidence, history, layout

_ZERO = (0.0, 0.0, 0.0)


def load_filter() -> None:
    entries, states = np.zeros(1, layout.ENTRY), np.zeros(1, layout.STATE)
    history.run_filter(np.zeros(1, layout.TUNING), entries, states, 1, 0, _ZERO)


def load_check() -> None:
    """With `insert`, since the filter takes the longest."""
    entries, states = np.zeros(1, layout.ENTRY), np.zeros(1, layout.STATE)
    history.insert(entries, -1, 0.0, 0, _ZERO, _ZERO, layout.pack([]), False)
    records, reading = np.zeros(1, evidence.EVIDENCE), (_ZERO, 1.0, False)
    evidence.take(records, entries, states, 0, 0.0, reading, 0.0, 0.0)


LOADERS = load_filter, load_check

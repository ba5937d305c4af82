"""One FIR filter over many signals, as matrix products."""

from functools import cache
from typing import Any

import numpy as np

from wavehold.core.state import Array


@cache
def _band(block: int) -> Any:
    return block + np.arange(2 * block)[:, None] - np.arange(block)


def filtered(signals: Array, taps: Array) -> Array:
    """What `np.correlate(row, taps)` gives for each row, several times as fast.

    The rows are laid end to end and cut into blocks. A block of the result then depends on two.
    """
    block, size = 4 * (1 + (len(taps) - 2) // 4), signals.size
    blocks, padded = np.zeros((size // block + 2, block)), np.zeros(3 * block)
    blocks.ravel()[:size].reshape(signals.shape)[:] = signals
    padded[block : block + len(taps)] = taps
    band = padded.take(_band(block))
    result = blocks[:-1].dot(band[:block])
    result += blocks[1:].dot(band[block:])
    return np.asarray(result.ravel()[:size].reshape(signals.shape)[:, : 1 - len(taps)])

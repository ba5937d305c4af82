"""Columns of numbers from many messages of one fixed layout, without a loop over them."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wavehold.errors import WaveholdError
from wavehold.logs.log import MAX_SAMPLES

# Every message of such a file is indexed in memory.
MAX_ARDUPILOT_BYTES = 4_000_000_000


def require_countable(name: object, what: str, count: int) -> None:
    if count > MAX_SAMPLES:
        raise WaveholdError(
            f"{name}: {what} has {count} messages, and the limit is {MAX_SAMPLES}; split the log"
        )


def gather(data: Any, offsets: Any, kind: str) -> Any:
    """The number of numpy type `kind` that starts at each offset into the bytes `data`."""
    windows = sliding_window_view(data, np.dtype(kind).itemsize)
    return windows[offsets].view(kind)[:, 0]

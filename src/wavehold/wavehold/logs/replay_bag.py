"""Write a replay as a bag. No vehicle listens to its topics, so playing it moves nothing."""

from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.state import Array, State
from wavehold.logs.bag import BagWriter
from wavehold.messages.control import encode_command
from wavehold.messages.odometry import encode_odometry


def write_replay_bag(
    folder: Path,
    settings: dict[str, Any],
    t: Array,
    estimate: Array,
    command: Array,
    logged: Array,
    step_ms: Array,
) -> None:
    """Each array has a row for each step. Rows that hold NaN are left out."""
    t = t - min(t[0], 0.0)  # a bag's clock cannot be negative, though a CSV's can
    with closing(BagWriter(folder, settings, "/replay")) as bag:
        for row, now in enumerate(t.tolist()):
            if np.isfinite(state := estimate[row]).all():
                odometry = encode_odometry(State.from_row(now, state))
                bag.write("odometry", now, odometry)
            if np.isfinite(command[row]).all():
                bag.write("replayed_command", now, encode_command(now, command[row], step_ms[row]))
            if np.isfinite(logged[row]).all():
                bag.write("logged_command", now, encode_command(now, logged[row]))

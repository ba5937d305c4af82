"""A log as the columns of our CSV."""

import numpy as np

from wavehold.errors import WaveholdError
from wavehold.logs.log import COLUMNS, Log
from wavehold.state import Array

# Commands logged slower than this would thin the motion too much to serve as the rows.
MIN_COMMAND_RATE = 5.0


def as_columns(log: Log) -> dict[str, Array]:
    """A row for each command, or else for each sample of the fastest signal.

    Each cell comes from the latest samples, never a later one, and is empty once those are stale.
    """
    signals = {
        name: log.signals[name] for name in COLUMNS if name in log.signals and name != "attitude"
    }
    if log.has("velocity"):
        signals.pop("world_velocity", None)
    sampled = [signal for signal in signals.values() if not signal.lasting]
    if not sampled:
        raise WaveholdError(
            f"{log.name}: holds no motion, commands or position that is recognised; "
            "name them with --map"
        )
    clock = signals.get("command")
    if clock is None or clock.rate < MIN_COMMAND_RATE:
        clock = max(sampled, key=lambda signal: len(signal.t))
    # The rows of a CSV all stay, also those in which the clock's own cells were empty.
    t = (
        np.unique(np.concatenate([signal.t for signal in sampled]))
        if log.format == "CSV"
        else clock.t
    )
    columns = {"t": t}
    for name, signal in signals.items():
        values = signal.brought_forward(t) if name in ("velocity", "rates") else signal.at(t)
        if log.format == "CSV" and not signal.lasting:
            values[~np.isin(t, signal.t)] = np.nan
        columns |= {
            label: column
            for label, column in zip(COLUMNS[name], values.T, strict=True)
            if np.isfinite(column).any()
        }
    return columns

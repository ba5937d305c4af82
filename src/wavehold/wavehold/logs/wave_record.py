"""A wave gauge's or a buoy's record of the surface."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.logs.csv_log import read_rows
from wavehold.logs.mapping import load_map
from wavehold.logs.text import read_text
from wavehold.logs.vendor_tables import SPOTTER


class WaveRecord(NamedTuple):
    t: Array  # from the record's start
    elevation: Array  # about its mean
    lines: NDArray[np.int64]  # of each sample in the file
    from_buoy: bool
    states_unit: bool

    @property
    def height(self) -> float:
        """The significant wave height."""
        return 4 * float(self.elevation.std())


def read_wave_record(path: Path, column_map: str | None) -> WaveRecord:
    rows = read_rows(read_text(path), load_map(column_map), ("t", "elevation"))
    elevation = rows.converted("elevation")
    known = np.isfinite(elevation)
    if known.sum() < 2:
        raise WaveholdError(f"{path}: too few rows have both t and elevation")
    return WaveRecord(
        rows.t[known] - rows.t[known][0],
        elevation[known] - elevation[known].mean(),
        rows.table.lines[known],
        rows.layout.format == SPOTTER,
        rows.column_map.states_unit("elevation", rows.units["elevation"]),
    )

"""What training and a forecast cost on a track of 20,000 rows, as whole commands."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from wavehold.errors import WaveholdError
from wavehold.forecast.settings import load_forecast
from wavehold.forecast.simulated import survey
from wavehold.logs.export import as_columns
from wavehold.logs.table import write_table
from wavehold.studies.bench import SEED, Cost

ROWS, REPEATS = 20_000, 5


def _seconds(folder: str, arguments: str) -> float:
    command = [sys.executable, "-m", "wavehold", "forecast", *arguments.split()]
    start = time.perf_counter()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise WaveholdError(f"the forecast failed: {done.stderr.strip().splitlines()[-1:]}")
    return time.perf_counter() - start


def forecast_costs() -> Iterator[Cost]:
    """Nothing where torch is missing, since no model ships."""
    if find_spec("torch") is None:
        return
    note = f"{ROWS} rows, start-up included"
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "track.csv"), as_columns(survey(SEED, ROWS)))
        took = _seconds(folder, "train track.csv --out model")
        yield Cost(f"forecast train, {load_forecast().members} networks", took, None, "s", note)
        for name, suffixes in (
            ("CSV", ["csv"]),
            ("all formats", ["csv", "geojson", "gpx", "html"]),
        ):
            outs = " ".join(f"--out ahead.{suffix}" for suffix in suffixes)
            arguments = f"predict model track.csv --horizon 600 {outs}"
            times = [_seconds(folder, arguments) for _ in range(REPEATS)]
            yield Cost(f"forecast predict, {name}", float(np.median(times)), None, "s", note)

"""What training and a forecast cost on a track of 20,000 rows, as whole commands."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from wavehold.forecast.settings import load_forecast
from wavehold.forecast.simulated import survey
from wavehold.logs.export import as_columns
from wavehold.logs.table import write_table
from wavehold.util.timing import Cost, command_seconds

SEED, ROWS, REPEATS = 200, 20_000, 5


def forecast_costs() -> Iterator[Cost]:
    note = f"{ROWS} rows, start-up included"
    with tempfile.TemporaryDirectory() as folder:
        write_table(Path(folder, "track.csv"), as_columns(survey(SEED, ROWS)))
        took = command_seconds(Path(folder), "forecast", "train", "track.csv", "--out=model")
        yield Cost(f"forecast train, {load_forecast().members} networks", took, None, "s", note)
        every_format = [f"--out=ahead.{suffix}" for suffix in ("csv", "geojson", "gpx", "html")]
        for name, given in (
            ("no model, CSV", ["track.csv", every_format[0]]),
            ("CSV", ["model", "track.csv", every_format[0]]),
            ("drift, all formats", ["model", "track.csv", "--current=unknown", *every_format]),
        ):
            arguments = "forecast", "predict", "--horizon=600", *given
            times = [command_seconds(Path(folder), *arguments) for _ in range(REPEATS)]
            yield Cost(f"forecast predict, {name}", float(np.median(times)), None, "s", note)

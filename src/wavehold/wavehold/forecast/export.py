"""A forecast as a file of any kind. The user is waiting, so each writer loads on demand."""

from pathlib import Path

from wavehold.forecast.prediction import Forecast
from wavehold.forecast.track import Track

SUFFIXES = (".csv", ".geojson", ".json", ".gpx", ".html")


def write_forecast(path: Path, track: Track, forecast: Forecast) -> None:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        from wavehold.logs.table import write_table

        write_table(path, forecast.columns())
    elif suffix == ".html":
        from wavehold.forecast.report import write_map

        write_map(path, track, forecast)
    elif suffix == ".gpx":
        from wavehold.forecast.gpx import write_gpx

        write_gpx(path, track, forecast)
    else:
        from wavehold.forecast.geojson import write_geojson

        write_geojson(path, track, forecast)

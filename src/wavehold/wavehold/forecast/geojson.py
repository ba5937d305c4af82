"""A forecast as GeoJSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.geodesy import moved
from wavehold.forecast.prediction import Forecast
from wavehold.forecast.summary import point_facts, track_rows
from wavehold.forecast.track import Track
from wavehold.util.files import new_file


def _crossing(start: Array, end: Array, meridian: float) -> Array:
    return np.array([meridian, np.interp(meridian, *np.array(sorted([[*start], [*end]])).T)])


def _lines(lat: Array, lon: Array) -> list[Any]:
    """Cut at the date line, as RFC 7946 asks."""
    points = np.column_stack([np.unwrap(lon, period=360), lat])
    sheets = np.floor((points[:, 0] + 180) / 360)
    edges = [0, *(np.flatnonzero(np.diff(sheets)) + 1), len(points)]
    cuts = [
        [_crossing(points[row - 1], points[row], 360 * sheets[row - 1 : row + 1].max() - 180)]
        for row in edges[1:-1]
    ]
    parts = [
        np.array([*before, *points[first:last], *after]) - [360 * sheets[first], 0]
        for first, last, before, after in zip(
            edges, edges[1:], [[], *cuts], [*cuts, []], strict=False
        )
    ]
    return [part.round(8).tolist() for part in parts if len(part) > 1]


def _polygons(lat: Array, lon: Array) -> list[Any]:
    """A ring's parts, each closed along the date line, and over the pole if it holds one."""
    parts = _lines(lat, lon)
    if len(parts) > 1:
        parts = [parts[-1] + parts[0][1:], *parts[1:-1]]
    pole = float(np.copysign(90, lat[0]))
    for part in parts:
        if abs(part[0][0] - part[-1][0]) == 360:
            part += [[part[-1][0], pole], [part[0][0], pole]]
    return [[part if part[0] == part[-1] else [*part, part[0]]] for part in parts]


def write_geojson(path: Path, track: Track, forecast: Forecast) -> None:
    def feature(name: str, kind: str, coordinates: Any, **facts: Any) -> dict[str, Any]:
        if len(coordinates) == 1:
            coordinates = coordinates[0]
        elif kind != "Point":
            kind = f"Multi{kind}"
        geometry = {"type": kind, "coordinates": coordinates}
        return {"type": "Feature", "geometry": geometry, "properties": {"name": name, **facts}}

    last = track.location[-1]
    features = [
        feature("track", "LineString", _lines(*track.location[track_rows(track)].T)),
        feature(
            "last fix", "Point", np.round(moved(last, 0j)[::-1], 8).tolist(), t=float(track.t[-1])
        ),
    ]
    for fate in forecast.fates:
        path_ahead, prefix = moved(last, np.append(0, fate.offset)), forecast.prefix(fate, " ")
        facts = {"case": fate.name, "warnings": forecast.warnings}
        features.append(feature(f"{prefix}forecast", "LineString", _lines(*path_ahead), **facts))
        for row, outline in fate.outlines.items():
            polygons, facts = _polygons(*moved(last, outline)), point_facts(forecast, fate, row)
            features.append(feature(f"{prefix}search area", "Polygon", polygons, **facts))
        for row, point in enumerate(np.column_stack(path_ahead[::-1]).round(8).tolist()[1:]):
            features.append(
                feature(f"{prefix}position", "Point", point, **point_facts(forecast, fate, row))
            )
    with new_file(path) as partial:
        partial.write_text(json.dumps({"type": "FeatureCollection", "features": features}) + "\n")

"""A forecast in words, and as files. The user is waiting, so slow libraries load on demand."""

import json
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.fates import Fate
from wavehold.forecast.geodesy import moved
from wavehold.forecast.prediction import Forecast
from wavehold.forecast.track import Track
from wavehold.util.files import new_file

SUFFIXES = (".csv", ".geojson", ".json", ".gpx", ".html")
TRACK_POINTS = 2000
CALENDAR_FROM = 1e9  # a clock past this counts from 1970


def position(lat: Any, lon: Any) -> str:
    return f"{abs(lat):.6f}° {'NS'[int(lat < 0)]}, {abs(lon):.6f}° {'EW'[int(lon < 0)]}"


def _methods(names: list[str], ahead: Array) -> str:
    runs = groupby(zip(names, ahead, strict=True), key=lambda row: row[0])
    return ", ".join(f"{name} to {list(rows)[-1][1]:.6g} s" for name, rows in runs)


def _extent(fate: Fate) -> str:
    outline = fate.outlines[len(fate.offset) - 1]
    area = abs((outline[:-1] * outline[1:].conj()).imag.sum()) / 2
    return f"{area:,.0f} m²" if area < 1e5 else f"{area / 1e6:,.2f} km²"


def forecast_lines(track: Track, forecast: Forecast) -> list[str]:
    ahead = forecast.t - track.t[-1]
    lines = [
        f"Last fix: {position(*track.location[-1])} at t = {track.t[-1]:.12g}",
        *forecast.given,
    ]
    for fate in forecast.fates:
        offset, depth = fate.offset[-1], fate.depth[-1]
        deep = f", {depth:.1f} m deep" if np.isfinite(depth) else ""
        bearing = round(np.angle(offset, deg=True)) % 360
        lines += [
            f"If it {fate.label}{f' ({fate.note})' if fate.note else ''}:",
            f"  {ahead[-1]:.6g} s later: {position(*moved(forecast.last_fix, offset))}{deep}; "
            f"{abs(offset):.0f} m from the last fix, bearing {bearing:03}°",
            f"  Search within {fate.radius[-1]:.1f} m of there (95%); its outline covers "
            f"{_extent(fate)}",
        ]
        if fate is forecast.fates[0]:
            lines.append(f"  Position by: {_methods(forecast.methods, ahead)}")
            if deep:
                lines.append(f"  Depth by: {_methods(forecast.depth_methods, ahead)}")
    return lines


def track_rows(track: Track) -> Any:
    """Few enough for a plotter, and with the last fix."""
    return np.arange(len(track.t))[:: -len(track.t) // TRACK_POINTS][::-1]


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


def _facts(forecast: Forecast, fate: Fate, row: int) -> dict[str, Any]:
    depth = float(fate.depth[row])
    facts = {
        "case": fate.name,
        "t": round(float(forecast.t[row]), 6),
        "depth": round(depth, 2) if np.isfinite(depth) else None,
        "radius_95": round(float(fate.radius[row]), 2),
    }
    if fate is forecast.fates[0]:
        facts["method"] = forecast.methods[row]
        facts["depth_method"] = forecast.depth_methods[row] if np.isfinite(depth) else None
    return facts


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
            polygons, facts = _polygons(*moved(last, outline)), _facts(forecast, fate, row)
            features.append(feature(f"{prefix}search area", "Polygon", polygons, **facts))
        for row, point in enumerate(np.column_stack(path_ahead[::-1]).round(8).tolist()[1:]):
            features.append(
                feature(f"{prefix}position", "Point", point, **_facts(forecast, fate, row))
            )
    with new_file(path) as partial:
        partial.write_text(json.dumps({"type": "FeatureCollection", "features": features}) + "\n")


def write_gpx(path: Path, track: Track, forecast: Forecast) -> None:
    """Waypoints to steer for, and tracks for the rest, since GPX has no areas."""
    from gpxpy import gpx

    document = gpx.GPX()
    document.creator, document.description = "wavehold", "; ".join(forecast.warnings) or None

    def place(lat: float, lon: float) -> tuple[float, float]:
        return round(float(lat), 8), round((round(float(lon), 8) + 180) % 360 - 180, 8)

    def clock(t: float) -> datetime | None:
        return datetime.fromtimestamp(t, UTC) if t > CALENDAR_FROM else None

    def predicted(kind: Any, fate: Fate, at: Array, row: int, name: str | None = None) -> Any:
        facts = _facts(forecast, fate, row)
        point = kind(*place(*at[row]), time=clock(facts["t"]))
        point.name, point.elevation = name, facts["depth"] and -facts["depth"]
        point.description = ", ".join(f"{key} {each}" for key, each in facts.items() if each)
        return point

    def add_line(name: str, points: list[Any]) -> None:
        document.tracks.append(gpx.GPXTrack(name))
        document.tracks[-1].segments.append(gpx.GPXTrackSegment(points))

    last, lost = track.location[-1], float(track.t[-1])
    document.waypoints.append(gpx.GPXWaypoint(*place(*last), time=clock(lost), name="Last fix"))
    add_line("Track", [gpx.GPXTrackPoint(*place(*at)) for at in track.location[track_rows(track)]])
    for fate in forecast.fates:
        centres, prefix = (
            np.column_stack(moved(last, fate.offset)),
            forecast.prefix(fate, " ").title(),
        )
        points = [predicted(gpx.GPXTrackPoint, fate, centres, row) for row in range(len(centres))]
        add_line(f"{prefix}Forecast", points)
        for row, outline in fate.outlines.items():
            label = f"+{forecast.t[row] - lost:.0f} s"
            document.waypoints.append(
                predicted(gpx.GPXWaypoint, fate, centres, row, prefix + label)
            )
            corners = zip(*moved(last, outline), strict=True)
            add_line(
                f"{prefix}Search area {label}", [gpx.GPXTrackPoint(*place(*at)) for at in corners]
            )
    with new_file(path) as partial:
        partial.write_text(document.to_xml(), "utf-8")


def write_forecast(path: Path, track: Track, forecast: Forecast) -> None:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        from wavehold.logs.table import write_table

        write_table(path, forecast.columns())
    elif suffix == ".html":
        from wavehold.forecast.report import write_map

        write_map(path, track, forecast)
    elif suffix == ".gpx":
        write_gpx(path, track, forecast)
    else:
        write_geojson(path, track, forecast)

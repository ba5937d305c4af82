"""A forecast as GPX."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from gpxpy import gpx

from wavehold.core.frames import wrap_degrees
from wavehold.core.state import Array
from wavehold.forecast.fates import Fate
from wavehold.forecast.geodesy import moved
from wavehold.forecast.prediction import Forecast
from wavehold.forecast.summary import point_facts, track_rows
from wavehold.forecast.track import Track
from wavehold.logs.log import EPOCH_SECONDS
from wavehold.util.files import new_file


def write_gpx(path: Path, track: Track, forecast: Forecast) -> None:
    """Waypoints to steer for, and tracks for the rest, since GPX has no areas."""
    document = gpx.GPX()
    document.creator, document.description = "wavehold", "; ".join(forecast.warnings) or None

    def place(lat: float, lon: float) -> tuple[float, float]:
        return round(float(lat), 8), round(wrap_degrees(round(float(lon), 8)), 8)

    def clock(t: float) -> datetime | None:
        return datetime.fromtimestamp(t, UTC) if t > EPOCH_SECONDS[0] else None

    def predicted(kind: Any, fate: Fate, at: Array, row: int, name: str | None = None) -> Any:
        facts = point_facts(forecast, fate, row)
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
        centres = np.column_stack(moved(last, fate.offset))
        prefix = forecast.prefix(fate, " ").title()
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

"""The track, the forecast and the search area, on a page that needs no network."""

from pathlib import Path
from typing import Any

import numpy as np

from wavehold.forecast.export import forecast_lines, position, search_areas, track_rows
from wavehold.forecast.geodesy import moved, offset_between
from wavehold.forecast.plane import Plane
from wavehold.forecast.prediction import Forecast
from wavehold.forecast.track import Track
from wavehold.report.page import Chart, Trace, line, stacked, write_page
from wavehold.report.scores import Grid

TRACK, AHEAD, AREA = "#55616e", "#0b63ce", "#d1495b"
TABLE_ROWS = 12


def _map(track: Track, forecast: Forecast) -> Chart:
    last = track.location[-1]

    def drawn(name: str, points: Plane, colour: str, mode: str = "lines", **style: Any) -> Trace:
        return {
            "name": name,
            "x": points.imag.round(2).tolist(),
            "y": points.real.round(2).tolist(),
            "text": [position(*at) for at in zip(*moved(last, points), strict=True)],
            "hoverinfo": "text+name",
            "mode": mode,
            "line": {"color": colour, "width": 1 if "fill" in style else 2},
            "marker": {"color": colour, "size": 10},
            **style,
        }

    rings = search_areas(forecast)
    shaded = {"fill": "toself", "fillcolor": f"{AREA}18", "hoveron": "points"}
    traces = [
        drawn("track", offset_between(last, track.fixes.values[track_rows(track)]), TRACK),
        *(
            drawn(f"95% at +{forecast.t[row] - track.t[-1]:.6g} s", ring, AREA, **shaded)
            for row, ring in rings.items()
        ),
        drawn("forecast", np.append(0, forecast.offset), AHEAD),
        drawn("last fix", np.zeros(1, complex), TRACK, "markers"),
        drawn("expected", forecast.offset[list(rings)], AHEAD, "markers"),
    ]
    chart = stacked("Where to search", {"metres north": traces}, "metres east of the last fix", 620)
    # It opens on the search area, however long the track.
    shown = np.concatenate([[0], *rings.values()])
    margin = 0.4 * max(np.ptp(shown.real), np.ptp(shown.imag))
    for axis, values in (("xaxis", shown.imag), ("yaxis", shown.real)):
        chart.figure["layout"][axis]["range"] = [values.min() - margin, values.max() + margin]
    chart.figure["layout"]["xaxis"]["zeroline"] = False
    chart.figure["layout"]["yaxis"]["scaleanchor"] = "x"
    return chart


def _history(track: Track, forecast: Forecast) -> Chart:
    ahead = forecast.t - track.t[-1]
    panels = {"95% radius, m": [line("forecast", ahead, forecast.radius)]}
    if track.depth:
        before = track.depth.t - track.t[-1]
        recent = before >= -3 * ahead[-1]
        panels["depth, m"] = [
            line("forecast", ahead, forecast.depth),
            line("logged", before[recent], track.depth.values[recent, 0]),
        ]
    for traces in panels.values():
        traces[0]["line"]["color"] = AHEAD
    chart = stacked("Radius and depth", panels, "seconds after the last fix")
    if track.depth:
        chart.figure["layout"]["yaxis2"]["autorange"] = "reversed"
    return chart


def _table(track: Track, forecast: Forecast) -> Grid:
    rows = [
        [
            f"{forecast.t[row] - track.t[-1]:.6g}",
            position(forecast.lat[row], forecast.lon[row]),
            f"{forecast.depth[row]:.1f}" if track.depth else "",
            f"{forecast.radius[row]:.1f}",
            forecast.methods[row],
        ]
        for row in np.arange(len(forecast.t))[:: -len(forecast.t) // TABLE_ROWS][::-1]
    ]
    return Grid("Positions", ["s after the fix", "position", "depth m", "95% radius m", "by"], rows)


def write_map(path: Path, track: Track, forecast: Forecast) -> None:
    sections: list[Chart | Grid] = [
        _map(track, forecast),
        _table(track, forecast),
        _history(track, forecast),
    ]
    facts = forecast_lines(track, forecast)
    write_page(path, f"Forecast for {track.name}", facts, sections, forecast.warnings, {})

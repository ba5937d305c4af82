"""The track, the forecast and the search area, on a page that needs no network."""

from pathlib import Path
from typing import Any

import numpy as np

from wavehold.forecast.fates import Fate
from wavehold.forecast.geodesy import moved, offset_between
from wavehold.forecast.plane import Plane
from wavehold.forecast.prediction import Forecast
from wavehold.forecast.summary import forecast_lines, position, track_rows
from wavehold.forecast.track import Track
from wavehold.report.page import Chart, Trace, line, stacked, write_page
from wavehold.report.scores import Grid

TRACK, PLAN = "#55616e", "#9aa5b1"
COLOURS = {"course": "#0b63ce", "plan": "#1a9e8f", "drift": "#d1495b"}
TABLE_ROWS = 8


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

    traces = [
        drawn("last fix", np.zeros(1, complex), TRACK, "markers"),
        drawn("track", offset_between(last, track.fixes.values[track_rows(track)]), TRACK),
    ]
    for fate in forecast.fates:  # one name each, so that a click on the legend hides a whole case
        colour = COLOURS[fate.name]
        shaded = {"fill": "toself", "fillcolor": f"{colour}14", "hoveron": "points"}
        traces += [
            *(drawn(fate.label, outline, colour, **shaded) for outline in fate.outlines.values()),
            drawn(fate.label, fate.offset[list(fate.outlines)], colour, "markers"),
            drawn(fate.label, np.append(0, fate.offset), colour),
        ]
    if forecast.plan:
        traces.append(drawn("the plan", forecast.plan.position, PLAN))
    chart = stacked("Where to search", {"metres north": traces}, "metres east of the last fix", 620)
    # It opens on the search area, however long the track.
    shown = np.concatenate(
        [[0], *(each for fate in forecast.fates for each in fate.outlines.values())]
    )
    margin = 0.15 * max(np.ptp(shown.real), np.ptp(shown.imag))
    for axis, values in (("xaxis", shown.imag), ("yaxis", shown.real)):
        chart.figure["layout"][axis]["range"] = [values.min() - margin, values.max() + margin]
    chart.figure["layout"]["xaxis"]["zeroline"] = False
    chart.figure["layout"]["yaxis"]["scaleanchor"] = "x"
    return chart


def _history(track: Track, forecast: Forecast) -> Chart:
    ahead = forecast.t - track.t[-1]

    def lines(quantity: str) -> list[Trace]:
        return [
            line(fate.label, ahead, getattr(fate, quantity))
            | {"line": {"color": COLOURS[fate.name]}}
            for fate in forecast.fates
        ]

    panels = {"95% radius, m": lines("radius")}
    if track.depth:
        before = track.depth.t - track.t[-1]
        recent = before >= -3 * ahead[-1]
        logged = line("logged", before[recent], track.depth.values[recent, 0])
        panels["depth, m"] = [*lines("depth"), logged | {"line": {"color": TRACK}}]
    chart = stacked("Radius and depth", panels, "seconds after the last fix")
    if track.depth:
        chart.figure["layout"]["yaxis2"]["autorange"] = "reversed"
    return chart


def _table(track: Track, forecast: Forecast, fate: Fate) -> Grid:
    rows = [
        [
            f"{forecast.t[row] - track.t[-1]:.6g}",
            position(*moved(forecast.last_fix, fate.offset[row])),
            f"{fate.depth[row]:.1f}" if np.isfinite(fate.depth[row]) else "",
            f"{fate.radius[row]:.1f}",
        ]
        for row in np.arange(len(forecast.t))[:: -len(forecast.t) // TABLE_ROWS][::-1]
    ]
    return Grid(
        f"If it {fate.label}", ["s after the fix", "position", "depth m", "95% radius m"], rows
    )


def write_map(path: Path, track: Track, forecast: Forecast) -> None:
    sections: list[Chart | Grid] = [
        _map(track, forecast),
        *(_table(track, forecast, fate) for fate in forecast.fates),
        _history(track, forecast),
    ]
    # A page has no indents, so each case is one paragraph.
    text = "\n".join(forecast_lines(track, forecast))
    facts = text.replace(":\n  ", ": ").replace("\n  ", ". ").split("\n")
    write_page(path, f"Forecast for {track.name}", facts, sections, forecast.warnings, {})

"""A forecast in words, and the facts that its files give of each point."""

from itertools import groupby
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.fates import Fate
from wavehold.forecast.geodesy import moved
from wavehold.forecast.prediction import Forecast
from wavehold.forecast.track import Track

TRACK_POINTS = 2000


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


def point_facts(forecast: Forecast, fate: Fate, row: int) -> dict[str, Any]:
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

"""A model's errors on tracks that it has not seen, through the code that `predict` runs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from wavehold.core.frames import wrap_degrees
from wavehold.core.state import Array
from wavehold.forecast.blend import blend_at
from wavehold.forecast.cases import Future
from wavehold.forecast.geodesy import moved
from wavehold.forecast.model import LEARNED, METHODS, ForecastModel
from wavehold.forecast.reach import Reach
from wavehold.forecast.track import Track
from wavehold.forecast.training import cases_of
from wavehold.util.metrics import mae, rmse

CHOSEN = "predict"  # whichever method `predict` uses
QUANTITIES = ("lat_deg", "lon_deg", "north_m", "east_m", "horizontal_m", "depth_m")
Columns = dict[str, Array]


def column(method: str, quantity: str) -> str:
    return f"{method.replace(' ', '_')}_{quantity}"


def errors_on(model: ForecastModel, track: Track, times: Array) -> Columns:
    """A row for each fix and time ahead whose truth is known."""
    needed = [model.has_depth, model.has_attitude]
    rows, _, truth = cases_of(track, model.frame.lags, times, needed)
    outlook, found = blend_at(model, track, rows, times)
    assert found
    offset, sink, radius = Reach.of(track.trail, rows).limit(outlook, times)
    origins = track.location[rows].T[..., None]
    true_lat, true_lon = moved(origins, np.nan_to_num(truth.offset))
    table = {
        "t": track.t[rows, None],
        "ahead": times,
        "radius_95": radius,
        "used_learned": ((found.methods[0] == LEARNED) & found.trusted[:, None]).astype(float),
    }
    for method, each in zip(
        (*METHODS, CHOSEN), (*found.by_method, Future(offset, sink)), strict=True
    ):
        (lat, lon), miss = moved(origins, each.offset), each.offset - truth.offset
        degrees = lat - true_lat, wrap_degrees(lon - true_lon)
        errors = (*degrees, miss.real, miss.imag, np.abs(miss), each.sink - truth.sink)
        table |= {column(method, name): each for name, each in zip(QUANTITIES, errors, strict=True)}
    known = np.isfinite(truth.offset) & np.isfinite(truth.sink)
    return {name: np.broadcast_to(values, known.shape)[known] for name, values in table.items()}


def pooled(tables: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _metrics(error: Array) -> dict[str, float]:
    return {"mse": float(rmse(error) ** 2), "rmse": float(rmse(error)), "mae": float(mae(error))}


def scores(table: Mapping[str, Array]) -> list[dict[str, Any]]:
    """For each time ahead, equations 33 to 35 for each method and quantity."""
    found = []
    for ahead in np.unique(table["ahead"]):
        rows = {name: values[table["ahead"] == ahead] for name, values in table.items()}
        errors = {
            method: {name: _metrics(rows[column(method, name)]) for name in QUANTITIES}
            for method in (*METHODS, CHOSEN)
        }
        inside = rows[column(CHOSEN, "horizontal_m")] <= rows["radius_95"]
        found.append(
            {
                "ahead": float(ahead),
                "count": len(rows["t"]),
                "coverage": float(inside.mean()),
                "mean_radius": float(rows["radius_95"].mean()),
                "learned_share": float(rows["used_learned"].mean()),
                "errors": errors,
            }
        )
    return found

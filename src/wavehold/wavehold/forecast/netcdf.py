"""A current or a wind from a CF NetCDF file on a grid of latitude and longitude."""

import re
from datetime import UTC
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import wrap_degrees
from wavehold.core.state import Array
from wavehold.forecast.flow import Flow, Loss
from wavehold.logs.checks.course import METRES_A_DEGREE
from wavehold.logs.units import size_of

# The eastward and northward parts: by CF's standard names, and then as some services call them.
NAMES = {
    "current": [
        ("eastward_sea_water_velocity", "northward_sea_water_velocity"),
        ("surface_eastward_sea_water_velocity", "surface_northward_sea_water_velocity"),
        ("sea_water_x_velocity", "sea_water_y_velocity"),
        ("x_sea_water_velocity", "y_sea_water_velocity"),
        ("uo", "vo"),
        ("water_u", "water_v"),
    ],
    "wind": [("u10", "v10"), ("eastward_wind", "northward_wind"), ("x_wind", "y_wind")],
}
FASTEST_DRIFT, NEARBY = 3.0, 20_000.0  # m/s and m: only the part within this reach is read
WIND_HEIGHT = 10.0
MAX_VALUES = 30_000_000


def _parts(kind: str, file: Any) -> list[Any]:
    named = {getattr(each, "standard_name", ""): each for each in reversed(file.variables.values())}
    named |= file.variables
    for pair in NAMES[kind]:
        if all(name in named for name in pair):
            return [named[name] for name in pair]
    raise ValueError(
        f"it has no {' and '.join(NAMES[kind][kind == 'wind'])}; found {', '.join(file.variables)}"
    )


def _role(axis: Any) -> str:
    unit, name = str(getattr(axis, "units", "")).lower(), axis.name.lower()
    if " since " in unit:
        return "t"
    if re.fullmatch(r"degrees?_?n(orth)?", unit) or name in ("lat", "latitude"):
        return "lat"
    if re.fullmatch(r"degrees?_?e(ast)?", unit) or name in ("lon", "longitude"):
        return "east_of_fix"
    vertical = name not in ("x", "y") and getattr(axis, "axis", "Z") == "Z"
    return "depth" if vertical and size_of(unit, "depth") else ""


def _around(values: Array, low: float, high: float) -> Any:
    """The places of the values between those, and of the next on either side, in rising order."""
    order = np.unique(values, return_index=True)[1]
    first, last = np.searchsorted(values[order], [low, high])
    return order[max(first - 1, 0) : last + 1]


def _axis(kind: str, role: str, axis: Any, path: Path, loss: Loss) -> tuple[Array, Any]:
    """Its values as `Flow` counts them, and the places that are needed."""
    values = np.ma.filled(axis[:].astype(float), np.nan).ravel()
    if not np.isfinite(values).all():
        raise ValueError(f"'{axis.name}' has missing values")
    if role == "t":
        calendar = getattr(axis, "calendar", "standard")
        dates: Any = netCDF4.num2date(values, axis.units, calendar, False, True)
        values = np.array([date.replace(tzinfo=UTC).timestamp() for date in dates])
        values -= loss.utc_for(path)
        return values, _around(values, 0, loss.horizon)
    if role == "depth":
        values = np.abs(values) * size_of(axis.units, "depth")
        if kind == "wind":
            return values, np.abs(values - WIND_HEIGHT).argmin(axis=0, keepdims=True)
        return values, _around(values, 0, loss.deepest)
    reach, (lat, lon) = (NEARBY + FASTEST_DRIFT * loss.horizon) / METRES_A_DEGREE, loss.fix
    here = lat
    if role == "east_of_fix":
        values, here, reach = wrap_degrees(values - lon), 0.0, reach / np.cos(np.radians(lat))
    # A single point, such as a mooring's, serves the water around it.
    cell = np.median(np.diff(np.sort(values))) if len(values) > 1 else 1.0
    if np.abs(values - here).min() > cell:
        raise ValueError(f"the last fix, at {lat:.4f}, {lon:.4f}, lies outside its '{axis.name}'")
    return values, _around(values, here - reach, here + reach)


def _read(kind: str, file: Any, path: Path, loss: Loss) -> Flow:
    east, north = _parts(kind, file)
    if east.dimensions != north.dimensions:
        raise ValueError("its grid is staggered; regrid it to latitude and longitude")
    axes, places, order = dict[str, Array](), [], []
    for name, size in zip(east.dimensions, east.shape, strict=True):
        axis = file.variables.get(name)
        role = _role(axis) if axis is not None and axis.ndim == 1 else ""
        if role and role not in axes:
            values, needed = _axis(kind, role, axis, path, loss)
            axes[role] = values[needed]
            places.append(needed)
            order.append(role)
        elif size == 1:
            places.append(0)
        else:
            raise ValueError(
                f"its axis '{name}' is not time, depth, latitude or longitude; regrid it to those"
            )
    if np.prod([float(len(each)) for each in axes.values()]) > MAX_VALUES:
        raise ValueError(f"over {MAX_VALUES} of its values lie within reach; thin it")

    def in_si(part: Any) -> Array:
        unit = str(getattr(part, "units", ""))
        if not (size := size_of(unit, "vn")):
            raise ValueError(f"the unit of '{part.name}', '{unit}', is not a speed's")
        return np.asarray(size * np.ma.filled(part[tuple(places)].astype(float), np.nan))

    roles = ("t", "depth", "lat", "east_of_fix")
    velocity = (in_si(north) + 1j * in_si(east)).transpose(
        [order.index(r) for r in roles if r in order]
    )
    shape = [len(axes.get(role, [0])) for role in roles]
    flow = Flow(velocity.reshape(shape), **axes, fix=loss.fix)
    if np.isnan(flow.at(0, np.zeros(1, complex), 0.0)).any():
        raise ValueError(
            f"it has no {kind} at the last fix, which is land on its grid; give the {kind} as "
            "numbers"
        )
    return flow


def read_netcdf(kind: str, path: Path, loss: Loss) -> Flow:
    try:
        with netCDF4.Dataset(path.absolute()) as file:
            return _read(kind, file, path, loss)
    except WaveholdError:
        raise
    except (OSError, RuntimeError, ArithmeticError, IndexError, TypeError, ValueError) as error:
        raise WaveholdError(f"{path}: {getattr(error, 'strerror', None) or error!s:.250}") from None

"""Positions on the WGS 84 ellipsoid, and offsets from them as north + i east in metres.

Everything passes through Earth-centred coordinates, which have no date line and no poles.
"""

from typing import Any

import numpy as np
import pymap3d  # type: ignore[import-untyped, unused-ignore]

from wavehold.core.state import Array
from wavehold.forecast.plane import Plane


def centred(lat: Any, lon: Any) -> Array:
    """Earth-centred metres along the last axis."""
    return np.stack(pymap3d.geodetic2ecef(lat, lon, np.zeros_like(lat)), axis=-1)


def offset_between(place: Any, points: Array) -> Plane:
    """Earth-centred points as seen from a place, whose first axis is latitude and longitude."""
    lat, lon = place
    x, y, z = np.moveaxis(points - centred(lat, lon), -1, 0)
    east, north, _ = pymap3d.uvw2enu(x, y, z, lat, lon)
    return north + 1j * east


def north_in_plane(place: Any, lat: Array, lon: Array) -> Plane:
    """Which way north lies at these points, as seen in the plane that is tangent at a place."""
    east, north, _ = pymap3d.uvw2enu(*pymap3d.enu2uvw(0.0, 1.0, 0.0, lat, lon), *place)
    return np.exp(1j * np.arctan2(east, north))


def moved(place: Any, offset: Plane) -> tuple[Array, Array]:
    """The latitude and longitude at an offset from a place."""
    lat, lon, _ = pymap3d.enu2geodetic(offset.imag, offset.real, 0 * offset.real, *place, 0.0)
    return np.asarray(lat), np.asarray(lon)

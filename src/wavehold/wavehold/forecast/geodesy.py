"""Positions on the WGS 84 ellipsoid, and offsets from them as north + i east in metres.

Everything passes through Earth-centred coordinates, which have no date line and no poles.
"""

from typing import Any

import numpy as np
import pymap3d

from wavehold.state import Array

Plane = Any  # an array of north + i east, so that a turn to starboard is a factor exp(i angle)


def centred(lat: Any, lon: Any) -> Array:
    """Earth-centred metres along the last axis."""
    return np.stack(pymap3d.geodetic2ecef(lat, lon, np.zeros_like(lat)), axis=-1)


def offset_between(lat: Any, lon: Any, points: Array) -> Plane:
    """Earth-centred points as seen from a position."""
    x, y, z = np.moveaxis(points - centred(lat, lon), -1, 0)
    east, north, _ = pymap3d.uvw2enu(x, y, z, lat, lon)
    return north + 1j * east


def moved(lat: Any, lon: Any, offset: Plane) -> tuple[Array, Array]:
    """The latitude and longitude at an offset from a position."""
    lat, lon, _ = pymap3d.enu2geodetic(offset.imag, offset.real, 0 * offset.real, lat, lon, 0.0)
    return np.asarray(lat), np.asarray(lon)


def circle(centre: complex, radius: float, corners: int = 72) -> Plane:
    """Closed and anticlockwise. Its sides touch the true circle, so it leaves none of it out."""
    turns = np.append(np.arange(corners), 0) / corners
    return centre + radius / np.cos(np.pi / corners) * np.exp(-2j * np.pi * turns)

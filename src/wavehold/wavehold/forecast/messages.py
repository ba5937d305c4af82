"""A forecast as serialised ROS 2 messages."""

import numpy as np

from wavehold.core.frames import from_euler
from wavehold.forecast.geodesy import centred, moved, offset_between
from wavehold.forecast.plane import DEVIATIONS_95, Plane
from wavehold.forecast.prediction import Forecast
from wavehold.forecast.track import Origin
from wavehold.messages.geometry import pose_message
from wavehold.messages.odometry import UNMEASURED
from wavehold.messages.types import BODY_FRAME, encode, geometry_message, header_at, new_message

NO_FIX, APPROXIMATED = -1, 1


def encode_fix(t: float, forecast: Forecast) -> bytes:
    """The last row. Its status is "no fix", so that no filter takes it for a measurement."""
    variance = (forecast.radius[-1] / DEVIATIONS_95) ** 2
    return encode(
        "forecast/fix",
        header_at(t, BODY_FRAME),
        new_message("sensor_msgs/msg/NavSatStatus", NO_FIX, 0),
        forecast.lat[-1],
        forecast.lon[-1],
        -forecast.depth[-1],
        np.diag([variance, variance, UNMEASURED]).ravel(),
        APPROXIMATED,
    )


def _seen_from(origin: Origin, lat: Plane, lon: Plane) -> Plane:
    return offset_between(origin, centred(lat, lon))


def encode_path(t: float, forecast: Forecast, origin: Origin, frame: str) -> bytes:
    points = _seen_from(origin, forecast.lat, forecast.lon)
    positions = np.column_stack([points.real, points.imag, np.nan_to_num(forecast.depth)])
    poses = []
    for when, at, course in zip(forecast.t, positions, np.angle(np.gradient(points)), strict=True):
        pose = pose_message(at, np.array(from_euler(0.0, 0.0, course)))
        poses.append(geometry_message("PoseStamped", header_at(when, frame), pose))
    return encode("forecast/path", header_at(t, frame), poses)


def encode_area(t: float, forecast: Forecast, origin: Origin, frame: str) -> bytes:
    """The 95% area of the last row."""
    ring = moved(forecast.last_fix, forecast.fates[0].outlines[len(forecast.t) - 1][:-1])
    up = -float(np.nan_to_num(forecast.depth[-1]))
    corners = [
        geometry_message("Point32", at.imag, at.real, up) for at in _seen_from(origin, *ring)
    ]
    return encode("forecast/area", header_at(t, frame), geometry_message("Polygon", corners))

"""A track against its heading and its clock. A vehicle goes roughly where it points."""

from typing import Any

import numpy as np

from wavehold.core.frames import wrap_degrees
from wavehold.core.state import Array
from wavehold.logs.checks.finding import labels
from wavehold.logs.log import Log, thinned

METRES_A_DEGREE = 111_200.0
FEWEST = 10  # stretches of a track from which anything is judged
COURSES = 200


def _hops(log: Log) -> tuple[Array, Any]:
    """Times along the track, and the metres between them, as north + j east."""
    signal = log.signals["location"] if log.has("location") else log.signals.get("position")
    if signal is None:
        return np.empty(0), np.empty(0)
    t, (north, east) = thinned(signal.t, COURSES), thinned(signal.values, COURSES).T[:2]
    if not log.has("location"):
        return t, np.nan_to_num(np.diff(north + 1j * east))
    fixed = (north != 0) | (east != 0)  # a receiver with no fix says 0, 0
    t, north, east = t[fixed], north[fixed], east[fixed]
    across = wrap_degrees(np.diff(east)) * np.cos(np.radians(north[1:]))
    return t, METRES_A_DEGREE * (np.diff(north) + 1j * across)


def usual_speed(log: Log) -> float:
    """Over the ground, by latitude and longitude; NaN if the track is too short to tell."""
    if not log.has("location"):
        return np.nan
    t, hops = _hops(log)
    moved = hops != 0
    if moved.sum() < FEWEST - 1:
        return np.nan
    return float(np.median(np.abs(hops[moved]) / np.diff(t)[moved]))


def course_agreement(log: Log, yaw: Array) -> float:
    """The mean cosine between the course and `yaw`, a value for each sample of the angles."""
    t, hops = _hops(log)
    if (moved := hops != 0).sum() < FEWEST:
        return 0.0
    rows = np.searchsorted(log.signals["angles"].t, (t[:-1] + t[1:]) / 2).clip(max=len(yaw) - 1)
    return float(np.cos(np.angle(hops) - yaw[rows])[moved].mean())


def warn_of_mirrored_heading(log: Log) -> None:
    """Only a warning, since a vehicle that hovers may go one way and point another."""
    if log.has("location") and "yaw" in log.origins and "angles" in log.signals:
        yaw = log.signals["angles"].values[:, 2]
        mirrored = course_agreement(log, np.pi / 2 - yaw)
        if mirrored > 0.8 and mirrored > course_agreement(log, yaw) + 0.3:
            log.warn(
                f"{labels(log, ['yaw'])} mirrors the course: either latitude and longitude are "
                "swapped, or it counts from east (frame: flu in a map)"
            )

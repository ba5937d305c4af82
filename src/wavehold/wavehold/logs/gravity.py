"""Acceleration from an accelerometer's readings, which include gravity."""

from dataclasses import replace
from typing import Any

import numpy as np

from wavehold.core.frames import Vector, from_euler, to_body, to_world
from wavehold.core.state import GRAVITY
from wavehold.logs.log import Log

RESTING = np.array([0.0, 0.0, -GRAVITY])  # what a level accelerometer reads


def resting_at(roll: Any, pitch: Any) -> Vector:
    """What a tilted accelerometer reads at rest."""
    return to_body(from_euler(roll, pitch, 0.0), RESTING)


def remove_gravity(log: Log) -> None:
    """By the logged attitude or, with none, by taking the sensor's usual tilt as its mounting."""
    signals = log.signals
    readings = signals["acceleration"]
    absent, force = np.isnan(readings.values[0]), np.nan_to_num(readings.values)
    if "angles" in signals and not np.isnan(signals["angles"].values[0, :2]).any():
        angles = signals["angles"]
        rows = np.searchsorted(angles.t, readings.t).clip(max=len(angles.t) - 1)
        roll, pitch, _ = angles.values[rows].T
        resting = np.column_stack(resting_at(roll, pitch))
    else:
        x, y, z = np.median(force, axis=0)
        resting = RESTING
        # An axis that is missing or upside down shows no tilt; the checks report the latter.
        if z < 0 and not absent.any():
            mounting = from_euler(np.arctan2(-y, -z), np.arctan2(x, np.hypot(y, z)), 0.0)
            force = np.column_stack(to_world(mounting, force.T))
            if log.has("rates"):
                level = np.column_stack(to_world(mounting, signals["rates"].values.T))
                signals["rates"] = replace(signals["rates"], values=level)
    signals["acceleration"] = replace(readings, values=np.where(absent, np.nan, force - resting))

"""A DVL and a range finder as the vendors' BlueOS extensions put them into MAVLink.

The live link and the logs both read them with these, which take numbers or arrays alike.
"""

import math
from typing import Any

import numpy as np

from wavehold.core.frames import Quaternion, from_euler, to_world
from wavehold.vehicle.parameters import Vehicle

# Water Linked's confidence falls in a line from 100, to 0 at an error of this many m/s.
ERROR_AT_NO_CONFIDENCE = 0.4
# A longer interval, in seconds, spans a lost lock. No DVL measures a greater speed, in m/s.
INTERVALS, MAX_SPEED = (0.005, 1.0), 10.0
USUAL_AGE = 0.1  # seconds, of a DVL's reading as it arrives
DOWNWARD, INVALID_QUALITY = 25, 1  # DISTANCE_SENSOR's orientation and signal quality
_FORWARD, _UNTURNED = from_euler(0.0, math.pi / 2, 0.0), from_euler(0.0, 0.0, 0.0)


def is_locked(interval: Any, confidence: Any) -> Any:
    """Whether a VISION_POSITION_DELTA holds a velocity."""
    return (confidence > 0) & (interval >= INTERVALS[0]) & (interval <= INTERVALS[1])


def variance_of(confidence: Any) -> Any:
    """Only a low one counts, since senders rate it differently and the filter finds the noise."""
    return (ERROR_AT_NO_CONFIDENCE * (1 - np.minimum(confidence, 100) / 100) ** 3) ** 2


def is_altitude(distance: Any, least: Any, most: Any, orientation: Any, quality: Any) -> Any:
    """Of a DISTANCE_SENSOR. Some senders leave its limits at 0."""
    in_range = (distance > least) & ((distance < most) | (most == 0))
    return in_range & (orientation == DOWNWARD) & (quality != INVALID_QUALITY)


def faces_forward(vehicle: Vehicle) -> bool:
    """Its range is then to a wall, and no altitude."""
    forward, _, down = to_world(vehicle.dvl.turn(), (0.0, 0.0, 1.0))
    return bool(forward > abs(down))


def extension_turn(vehicle: Vehicle) -> Quaternion:
    """From the DVL's axes to its messages'. The extensions know two mounts: down and forward."""
    return _FORWARD if faces_forward(vehicle) else _UNTURNED

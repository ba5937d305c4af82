"""The scalar observations that the filter can take, of any point on the hull."""

from enum import IntEnum
from typing import NamedTuple

from wavehold.core.frames import Vector

AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


class Quantity(IntEnum):
    POSITION = 0  # along a world axis
    PRESSURE_DEPTH = 1  # depth plus the waves' pressure
    VELOCITY = 2  # over ground, along a body axis
    HEADING = 3
    # The next two may be off by an angle, which the filter finds.
    COMPASS = 4  # a heading
    MAGNETIC = 5  # the bearing of the field, which lies along a body axis
    # Velocity along a level world axis, less what the water's model gives.
    WATER_MODEL = 6  # which corrects only that model
    UNAIDED = 7  # which also corrects the estimate


class Observation(NamedTuple):
    quantity: Quantity
    value: float
    variance: float
    axis: Vector = AXES[2]
    arm: Vector = (0.0, 0.0, 0.0)  # from the IMU to the point

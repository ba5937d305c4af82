"""What the sensors report, in SI units and their own axes. `t` is when it was measured."""

from typing import Any, NamedTuple, Protocol

from wavehold.core.frames import Vector

# No lake has less air above it, in pascals.
LEAST_PRESSURE = 5e4
# A DVL that doubts its reading by this much, in m/s, has no bottom lock. Water Linked's BlueOS
# extension has no confidence left there.
MAX_DVL_DOUBT = 0.4


class Reading(Protocol):
    """Any named tuple whose first field is `t`."""

    @property
    def t(self) -> float: ...

    def __getitem__(self, fields: slice, /) -> Any: ...


class Imu(NamedTuple):
    t: float
    rate: Vector
    specific_force: Vector


class Pressure(NamedTuple):
    t: float
    pascals: float  # absolute


class Heading(NamedTuple):
    t: float
    angle: float  # from north


class Magnetic(NamedTuple):
    t: float
    field: Vector  # in teslas


class Dvl(NamedTuple):
    t: float
    velocity: Vector  # over ground
    variance: Vector = (0.0, 0.0, 0.0)  # zero where the sensor gives none


class Altitude(NamedTuple):
    t: float
    metres: float  # to the bottom, along the vehicle's down axis


class Pose(NamedTuple):
    """From motion capture or the like, in that system's own frame."""

    t: float
    position: Vector
    angles: Vector  # roll, pitch and yaw

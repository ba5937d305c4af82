"""The measurement model of each sensor that aids the IMU, and their registry."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from wavehold.core.events import Code, Event
from wavehold.core.frames import (
    Quaternion,
    conjugate,
    from_euler,
    multiply,
    scale,
    subtract,
    to_euler,
    to_world,
)
from wavehold.core.readings import (
    LEAST_PRESSURE,
    MAX_DVL_DOUBT,
    Dvl,
    Heading,
    Magnetic,
    Pose,
    Pressure,
)
from wavehold.core.state import ATMOSPHERE, GRAVITY
from wavehold.estimation.observation import AXES, Observation, Quantity
from wavehold.vehicle.parameters import Vehicle

# The changes of depth, in metres, that may be one step of a pressure sensor.
LEAST_STEP, MAX_STEP = 1e-6, 0.1
# The Earth's field is 22 to 67 µT. Far outside that, a magnetometer reads something else.
EARTH_FIELD = (1e-5, 1.5e-4)


class Sensor(ABC):
    """Turns one kind of reading into at most four observations, which are gated together."""

    name: ClassVar[str]
    reading: ClassVar[type]
    measures: ClassVar[tuple[str, ...]] = ()
    """Which of "horizontal", "depth" and "heading" it keeps from drifting."""
    frozen_after: ClassVar[float] = math.inf
    """Seconds of identical values after which a noisy sensor counts as frozen."""
    coarse = False
    """Whether its values come in steps that hide its noise, so that they may well stand still."""
    defines_frame: ClassVar[bool] = False
    """Whether it brings its own origin and north, from which the estimate then starts again."""
    latency: float | None = None
    """If its stamps may come from another clock: the age of its quickest reading."""
    clock_offset = 0.0  # added to its stamps
    dropped_as: ClassVar[Code | None] = None
    """The code of the event that names it."""
    checked: ClassVar[bool] = False
    """Whether the IMU is to check its first three observations, of velocity or of position."""
    mounted: Quaternion | None = None
    """Its stated turn on the hull, where that check can find the true one."""
    fault: Event | None = None
    """What its last reading showed to be wrong with it."""

    def __init__(self, vehicle: Vehicle, density: float) -> None:
        self.vehicle, self.density = vehicle, density

    @abstractmethod
    def observe(self, reading: Any) -> list[Observation]:
        """None of them, for a reading that is to be left out."""


SENSORS: dict[str, type[Sensor]] = {}


def register_sensor(sensor: type[Sensor]) -> type[Sensor]:
    """Every estimator that is made from now on takes its readings."""
    SENSORS[sensor.name] = sensor
    return sensor


@register_sensor
class PressureSensor(Sensor):
    name, reading, measures, frozen_after = "pressure", Pressure, ("depth",), 2.0
    dropped_as = Code.PRESSURE_DROPPED
    _last = math.nan
    _step = math.inf  # the smallest change so far

    def observe(self, reading: Pressure) -> list[Observation]:
        self.fault = None
        if reading.pascals < LEAST_PRESSURE:
            self.fault = Event(Code.PRESSURE_DROPPED, "it reads far less than the air's pressure")
            return []
        own, depth = self.vehicle.pressure, (reading.pascals - ATMOSPHERE) / self.density / GRAVITY
        change, self._last = abs(depth - self._last), depth
        if LEAST_STEP < change < min(self._step, MAX_STEP):
            self._step, self.coarse = change, change > 2 * own.noise
        rounding = self._step**2 / 12 if self.coarse else 0.0
        arm = subtract(own.position, self.vehicle.imu.position)
        return [Observation(Quantity.PRESSURE_DEPTH, depth, own.noise**2 + rounding, arm=arm)]


@register_sensor
class Compass(Sensor):
    name, measures = "heading", ("heading",)
    reading: ClassVar[type] = Heading
    _last_used = -math.inf

    def _is_due(self, t: float) -> bool:
        own = self.vehicle.compass
        # An autopilot repeats its heading in every IMU message, which is no new evidence.
        if not own.use or 0 <= t - self._last_used < 0.95 / own.rate:
            return False
        self._last_used = t
        return True

    def observe(self, reading: Any) -> list[Observation]:
        variance = math.radians(self.vehicle.compass.noise) ** 2
        due = self._is_due(reading.t)
        return [Observation(Quantity.COMPASS, reading.angle, variance)] if due else []


@register_sensor
class DopplerLog(Sensor):
    name, reading, measures, frozen_after = "dvl", Dvl, ("horizontal",), 0.5
    dropped_as, checked = Code.DVL_DROPPED, True

    def __init__(self, vehicle: Vehicle, density: float) -> None:
        own = vehicle.dvl
        self.latency, self.clock_offset, self._variance = own.delay, own.clock_offset, own.noise**2
        self.mounted = own.turn()
        self._axes = [to_world(tuple(map(float, self.mounted)), axis) for axis in AXES]
        self._arm = subtract(own.position, vehicle.imu.position)

    def observe(self, reading: Dvl) -> list[Observation]:
        self.fault = None
        if max(reading.variance) > MAX_DVL_DOUBT**2:
            self.fault = Event(Code.DVL_DROPPED, "it has no bottom lock")
            return []
        return [
            Observation(Quantity.VELOCITY, speed, variance or self._variance, axis, self._arm)
            for speed, variance, axis in zip(*reading[1:], self._axes, strict=True)
        ]


@register_sensor
class MotionCapture(Sensor):
    name, reading, measures = "pose", Pose, ("horizontal", "depth", "heading")
    frozen_after, defines_frame, latency = 0.25, True, 0.0
    dropped_as, checked = Code.POSE_DROPPED, True

    def __init__(self, vehicle: Vehicle, density: float) -> None:
        self._own = own = vehicle.external_pose
        self.clock_offset, self._to_hull = own.clock_offset, conjugate(own.turn())
        self._arm = subtract(own.position, vehicle.imu.position)

    def observe(self, reading: Pose) -> list[Observation]:
        heading = to_euler(multiply(from_euler(*reading.angles), self._to_hull))[2]
        return [
            *(
                Observation(Quantity.POSITION, value, self._own.noise**2, axis, self._arm)
                for value, axis in zip(reading.position, AXES, strict=True)
            ),
            Observation(Quantity.HEADING, heading, math.radians(self._own.heading_noise) ** 2),
        ]


@register_sensor
class Magnetometer(Compass):
    """It outranks a heading, which is another filter's estimate and slides while that settles."""

    name, reading, frozen_after = "magnetometer", Magnetic, 1.0

    def observe(self, reading: Magnetic) -> list[Observation]:
        strength = math.hypot(*reading.field)
        if not (EARTH_FIELD[0] < strength < EARTH_FIELD[1] and self._is_due(reading.t)):
            return []
        variance = math.radians(self.vehicle.compass.noise) ** 2
        return [Observation(Quantity.MAGNETIC, 0.0, variance, scale(reading.field, 1 / strength))]

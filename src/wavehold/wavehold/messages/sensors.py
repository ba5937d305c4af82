"""Sensor readings as ROS 2 messages."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from wavehold.core.frames import flip_body, flip_world, from_euler, to_euler
from wavehold.core.readings import (
    MAX_DVL_DOUBT,
    Altitude,
    Dvl,
    Heading,
    Imu,
    Magnetic,
    Pose,
    Pressure,
    Reading,
)
from wavehold.messages.flat import pack, unpack
from wavehold.messages.geometry import (
    NO_COVARIANCE_3,
    NO_COVARIANCE_6,
    attitude_from_ros,
    ros_quaternion,
)
from wavehold.messages.types import (
    ALTITUDE_TOPIC,
    BODY_FRAME,
    WORLD_FRAME,
    decode,
    encode,
    header_at,
    time_from,
)

# A Range lies along the x axis of its frame.
RANGE_FRAME, MAX_RANGE = "base_link_down", 500.0
# An Imu's orientation and its covariance.
_NO_ORIENTATION = (0.0, 0.0, 0.0, 1.0, -1.0, *NO_COVARIANCE_3[1:])
_HEADING_ONLY = (math.pi**2, 0.0, 0.0, 0.0, math.pi**2, 0.0, 0.0, 0.0, 0.0)
_SENSOR_SIZES = {
    "imu/data": 37,
    "magnetometer": 12,
    "pressure": 2,
    "dvl/twist": 42,
    "external_pose": 43,
}
SENSOR_TOPICS = tuple(_SENSOR_SIZES)


def imu_fields(
    rate: Sequence[float], force: Sequence[float], heading: float | None
) -> tuple[float, ...]:
    orientation: tuple[float, ...] = _NO_ORIENTATION
    if heading is not None:
        orientation = (*ros_quaternion(from_euler(0.0, 0.0, heading)), *_HEADING_ONLY)
    return (*orientation, *flip_body(rate), *NO_COVARIANCE_3, *flip_body(force), *NO_COVARIANCE_3)


def encode_altitude(t: float, metres: float) -> bytes:
    ultrasound, unknown = 0, 0.0
    fields = (ultrasound, unknown, 0.0, MAX_RANGE, min(metres, 2 * MAX_RANGE), unknown)
    return encode(ALTITUDE_TOPIC, header_at(t, RANGE_FRAME), *fields)


def altitudes_from(message: Any) -> list[Altitude]:
    """None for a range outside the sensor's limits, which is how a driver says "no echo"."""
    valid = message.min_range <= message.range <= (message.max_range or MAX_RANGE)
    return [Altitude(time_from(message), float(message.range))] if valid else []


class DriverOdometry:
    """The velocity in the odometry of Water Linked's ROS driver.

    That is forward-right-down and stamped by the DVL's own clock. It is repeated with each report
    of dead reckoning, and goes on without bottom lock.
    """

    def __init__(self, delay: float) -> None:
        """`delay` is the seconds from a measurement until its message."""
        self._delay, self._last = delay, (0.0, 0.0, 0.0)

    def decode(self, now: float, data: bytes) -> list[Dvl]:
        twist = unpack(data, 2, 85)[1][43:]
        velocity, variance = (twist[0], twist[1], twist[2]), (twist[6], twist[13], twist[20])
        repeated, self._last = velocity == self._last, velocity
        sound = all(0 <= each < MAX_DVL_DOUBT**2 for each in variance)
        if repeated or not (sound and 0 < math.hypot(*velocity) < math.inf):
            return []
        return [Dvl(now - self._delay, velocity, variance)]


def encode_readings(
    readings: Sequence[Reading], epoch: float = 0.0
) -> Iterator[tuple[str, float, bytes]]:
    """Topic, stamp and message for each reading. A heading goes in the IMU message."""
    headings = {each.t: each.angle for each in readings if isinstance(each, Heading)}
    for reading in readings:
        frame, stamp = BODY_FRAME, epoch + reading.t
        match reading:
            case Imu(t, rate, force):
                topic, numbers = "imu/data", imu_fields(rate, force, headings.get(t))
            case Magnetic(_, field):
                topic, numbers = "magnetometer", (*flip_body(field), *NO_COVARIANCE_3)
            case Pressure(_, pascals):
                topic, numbers = "pressure", (pascals, 0.0)
            case Dvl(_, velocity, variance):
                covariance = list(NO_COVARIANCE_6)
                covariance[:15:7] = variance
                topic, numbers = "dvl/twist", (*flip_body(velocity), 0.0, 0.0, 0.0, *covariance)
            case Pose(_, position, angles):
                pose = (*flip_world(position), *ros_quaternion(from_euler(*angles)))
                topic, numbers, frame = "external_pose", (*pose, *NO_COVARIANCE_6), WORLD_FRAME
            case Altitude(_, metres):
                yield ALTITUDE_TOPIC, stamp, encode_altitude(stamp, metres)
                continue
            case _:
                continue
        yield topic, stamp, pack(stamp, (frame,), numbers)


def decode_readings(topic: str, data: bytes) -> list[Any]:
    """The readings in a message on one of `SENSOR_TOPICS`, or on `ALTITUDE_TOPIC`."""
    if topic == ALTITUDE_TOPIC:
        return altitudes_from(decode(topic, data))
    t, numbers, _ = unpack(data, 1, _SENSOR_SIZES[topic])
    if topic == "pressure":
        return [Pressure(t, numbers[0])]
    if topic == "magnetometer":
        return [Magnetic(t, flip_body(numbers))]
    if topic == "external_pose":
        if not any(numbers[3:7]):  # a tracker that has lost its markers sends zeros
            return []
        return [Pose(t, flip_world(numbers), to_euler(attitude_from_ros(numbers[3:7])))]
    if topic == "dvl/twist":
        variance = numbers[6], numbers[13], numbers[20]
        # A negative variance is how drivers mark a lost bottom lock.
        return [] if min(variance) < 0 else [Dvl(t, flip_body(numbers), variance)]
    imu = Imu(t, flip_body(numbers[13:16]), flip_body(numbers[25:28]))
    if numbers[4] == -1 or not any(numbers[:4]):  # it has no orientation
        return [imu]
    return [imu, Heading(t, float(to_euler(attitude_from_ros(numbers))[2]))]

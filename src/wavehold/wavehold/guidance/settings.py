"""How fast the hold point moves, and where it may go."""

from typing import NamedTuple

from wavehold.core.settings import NonNegative, Positive, Settings, setting


class GuidanceSettings(Settings):
    speed: Positive = setting("Of a move or a route that names none.", "m/s", ge=0.01)
    turn_rate: Positive = setting("Fastest turn of a move or a route.", "deg/s", ge=1)
    stick_speed: Positive = setting("Speed over ground at full stick.", "m/s")
    stick_turn_rate: Positive = setting("Rate of yaw at full stick.", "deg/s")
    tilt_rate: Positive = setting("Rate of roll and pitch, by order or full stick.", "deg/s", ge=1)
    ramp_time: Positive = setting("A change of speed is spread over this.", "s", ge=0.4, le=5)
    min_altitude: NonNegative = setting("A descent stops this far above a known bottom.", "m")
    max_range: Positive = setting("A route or an orbit that goes further away is refused.", "m")


class Room(NamedTuple):
    """The bounds on the hold point, in metres, radians and seconds."""

    min_depth: float
    max_depth: float
    max_tilt: float
    max_speed: float
    max_rate: float
    max_distance: float  # of one move
    axes: tuple[bool, ...] = (True,) * 6  # those that the thrusters can drive

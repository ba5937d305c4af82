"""Why an order is refused. Each check raises `WaveholdError`."""

import math

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import from_euler, tilt
from wavehold.core.state import AXES, Array
from wavehold.guidance.bounds import DEPTH_MARGIN
from wavehold.guidance.settings import GuidanceSettings, Room

MIN_SPEED, MAX_TURN = 0.01, 3600.0  # of one order, in m/s and degrees
# In a frame that cannot roll or pitch, a set point may still tilt by these radians.
LEVEL_TOLERANCE = math.radians(0.5)


def check_speed(speed: float, room: Room) -> None:
    if not MIN_SPEED <= speed <= room.max_speed:
        raise WaveholdError(f"the speed must be from {MIN_SPEED} to {room.max_speed:g} m/s")


def check_turn(degrees: float) -> None:
    if abs(degrees) > MAX_TURN:
        raise WaveholdError(f"a turn may be {MAX_TURN:g} degrees at most")


def check_distance(place: Array, position: Array, room: Room) -> None:
    if math.dist(place[:3], position) > (most := room.max_distance):
        raise WaveholdError(f"it is further than safety.max_setpoint_distance, {most:g} m")


def check_range(places: Array, start: Array, settings: GuidanceSettings) -> None:
    if not np.abs(places).max() < 1e100:
        raise WaveholdError("it has a number that is not finite, or too large")
    if np.linalg.norm((places - start)[:, :3], axis=1).max() > (most := settings.max_range):
        raise WaveholdError(f"it goes further than guidance.max_range, {most:g} m")


def check_depths(depths: Array | float, allowed: Array | float, room: Room) -> None:
    """A vehicle may engage within the margin, so depths as far out as `allowed` may stay."""
    top, floor = room.min_depth + DEPTH_MARGIN, room.max_depth - DEPTH_MARGIN
    span, depths = np.append([top, floor], allowed), np.atleast_1d(depths)
    if len(outside := depths[(depths < span.min() - 1e-9) | (depths > span.max() + 1e-9)]):
        raise WaveholdError(
            f"a depth of {outside[0]:.4g} m is outside {top:g} to {floor:g} m, "
            f"which is {DEPTH_MARGIN} m inside safety.min_depth and max_depth"
        )


def check_altitude(altitude: float, bottom: float, settings: GuidanceSettings) -> None:
    if math.isnan(bottom):
        raise WaveholdError("an altitude needs a range to the bottom, and there is none")
    if altitude < (least := settings.min_altitude):
        raise WaveholdError(f"the altitude is less than guidance.min_altitude, {least:g} m")


def check_tilt(angles: Array, room: Room) -> None:
    """Of a roll and a pitch."""
    for axis, angle in zip((3, 4), angles, strict=True):
        if abs(angle) > LEVEL_TOLERANCE and not room.axes[axis]:
            raise WaveholdError(f"this vehicle's thrusters cannot hold a {AXES[axis]}")
    if max(tilt(from_euler(angles[0], angles[1], 0.0)), *np.abs(angles)) > room.max_tilt + 1e-8:
        most = math.degrees(room.max_tilt)
        raise WaveholdError(f"its tilt is past safety.max_setpoint_tilt, {most:.3g} degrees")

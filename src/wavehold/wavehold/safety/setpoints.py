"""What the operator may ask of a hold."""

import math
from collections.abc import Sequence

import numpy as np

from wavehold.control.settings import Safety
from wavehold.core.errors import WaveholdError
from wavehold.core.frames import to_euler
from wavehold.core.state import Reference, State
from wavehold.guidance.checks import check_distance, check_tilt
from wavehold.guidance.settings import Room
from wavehold.safety.monitors import SETPOINT_SHARE, Monitor


def room_within(safety: Safety, axes: tuple[bool, ...]) -> Room:
    return Room(
        safety.min_depth,
        safety.max_depth,
        math.radians(safety.max_setpoint_tilt),
        SETPOINT_SHARE * safety.max_speed,
        SETPOINT_SHARE * math.radians(safety.max_rate),
        safety.max_setpoint_distance,
        axes,
    )


def admit(asked: Reference, state: State, room: Room, monitors: Sequence[Monitor]) -> Reference:
    """With its speeds capped and its attitude of unit length. A refusal is a WaveholdError."""
    position, attitude, numbers = asked.position, asked.attitude, asked.velocity.tolist()
    length = 1.0 if attitude is None else math.hypot(*attitude.tolist())
    total = sum(numbers) + (0.0 if position is None else sum(position.tolist()))
    if not (math.isfinite(total) and 0 < length < math.inf):
        raise WaveholdError("it has a number that is not finite, or a quaternion of zeros")
    excess = math.hypot(*numbers[:3]) / room.max_speed, math.hypot(*numbers[3:]) / room.max_rate
    velocity = asked.velocity / np.maximum(excess, 1).repeat(3)
    attitude = None if attitude is None else attitude / length
    if attitude is not None:
        check_tilt(np.array(to_euler(attitude)[:2]), room)
    if position is not None:
        if not room.min_depth <= position[2] <= room.max_depth:
            raise WaveholdError("its depth is outside safety.min_depth to max_depth")
        check_distance(position, state.position, room)
    admitted = Reference(velocity, position, attitude, asked.preview)
    for monitor in monitors:
        if refusal := monitor.check_setpoint(admitted, state):
            raise WaveholdError(refusal)
    return admitted

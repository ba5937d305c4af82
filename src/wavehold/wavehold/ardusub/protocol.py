"""MAVLink packets, and ArduSub's names and numbers."""

from collections import deque
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np
from pymavlink.dialects.v20 import ardupilotmega

from wavehold.core.state import Array
from wavehold.vehicle.mixer import FULL_SCALE, NEUTRAL_PWM

mavlink: Any = ardupilotmega
Message = Any

ARDUSUB = (mavlink.MAV_TYPE_SUBMARINE, mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA)  # in its heartbeat
MODES = {
    0: "STABILIZE",
    1: "ACRO",
    2: "ALT_HOLD",
    3: "AUTO",
    4: "GUIDED",
    7: "CIRCLE",
    9: "SURFACE",
    16: "POSHOLD",
    19: "MANUAL",
    20: "MOTOR_DETECT",
    21: "SURFTRAK",
}
MODE_NUMBERS = {name: number for number, name in MODES.items()}
# Onboard computer 3. mavros and BlueOS take 191 and 194.
OUR_COMPONENT = 193
PRESSURE_MESSAGES = ("SCALED_PRESSURE", "SCALED_PRESSURE2", "SCALED_PRESSURE3")
COUPLING = "MOT_FV_CPLNG_K"
LEAK_TEXT, PILOT_FAILSAFE_TEXT = "Leak Detected", "Lost manual control"

# Channels 1 to 6 are pitch, roll, heave (up), yaw, forward and right.
_AXES, _SIGNS = [4, 3, 2, 5, 0, 1], [1, 1, -1, 1, 1, 1]
Channels = tuple[int, ...]
NEUTRAL_CHANNELS: Channels = (NEUTRAL_PWM,) * 6
_channel_fields = attrgetter(*(f"chan{number}_raw" for number in range(1, 7)))
LEAVE_CHANNEL = 65535  # in an override: keep the present value
RC_AXES = ("PITCH", "ROLL", "THROTTLE", "YAW", "FORWARD", "LATERAL")
# The RCn_* parameters with which ArduSub takes a channel unscaled.
_RC_RANGE = {"MIN": 1100, "MAX": 1900, "TRIM": 1500, "REVERSED": 0}
RC_RANGES = {f"RC{n}_{key}": value for n in range(1, 7) for key, value in _RC_RANGE.items()}
RC_MAP = {f"RCMAP_{axis}": n for n, axis in enumerate(RC_AXES, start=1)}


def to_channels(command: Array) -> Channels:
    axes = command.tolist()
    shares = (sign * min(max(axes[axis], -1), 1) for axis, sign in zip(_AXES, _SIGNS, strict=True))
    return tuple(NEUTRAL_PWM + round(share * FULL_SCALE) for share in shares)


def from_channels(channels: Sequence[float]) -> Array:
    command = np.empty(6)
    command[_AXES] = (np.array(channels) - NEUTRAL_PWM) * _SIGNS / FULL_SCALE
    return command


def channels_of(message: Message) -> Channels:
    return tuple(_channel_fields(message))


def centred(channels: Channels) -> bool:
    """Whether every channel is roughly within the thrusters' dead band."""
    return all(abs(channel - NEUTRAL_PWM) < 30 for channel in channels)


def mode_asked(message: Message, system: int) -> str | None:
    """The mode that a SET_MODE or a COMMAND_LONG asks of that vehicle."""
    kind = message.get_type()
    if kind not in ("SET_MODE", "COMMAND_LONG") or message.target_system not in (0, system):
        return None
    if kind == "SET_MODE":
        return MODES.get(message.custom_mode)
    return MODES.get(message.param2) if message.command == mavlink.MAV_CMD_DO_SET_MODE else None


def message_id(name: str) -> int:
    return int(getattr(mavlink, f"MAVLINK_MSG_ID_{name}"))


class Endpoint:
    """One sender's identity. What `mav` sends waits in `outbox` as whole packets."""

    def __init__(self, system: int, component: int, outbox: deque[bytes] | None = None) -> None:
        self.outbox = deque[bytes]() if outbox is None else outbox
        self.mav = mavlink.MAVLink(self, system, component)
        self.mav.robust_parsing = True

    def write(self, packet: bytes) -> None:
        self.outbox.append(bytes(packet))

    def take(self) -> list[bytes]:
        return [self.outbox.popleft() for _ in range(len(self.outbox))] if self.outbox else []

    def parse(self, data: bytes) -> list[Message]:
        """The complete, valid messages. A partial one is buffered until the rest arrives."""
        return [each for each in self.mav.parse_buffer(data) or () if each.get_msgId() >= 0]

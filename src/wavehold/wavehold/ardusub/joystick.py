"""The pilot's joystick, from the MANUAL_CONTROL that the ground station sends to the autopilot."""

import math
from collections import deque
from collections.abc import Mapping
from enum import IntEnum
from operator import sub

import numpy as np

from wavehold.ardusub.protocol import Channels, Message
from wavehold.core.state import Array
from wavehold.vehicle.mixer import FULL_SCALE, NEUTRAL_PWM

LIVE_TIME = 0.5
# Of MANUAL_CONTROL's 1000. A worn stick rests a little off centre.
DEAD_ZONE, FULL_STICK, UNUSED_AXIS = 80, 1000, 32767
BOUNCE_TIME = 0.3  # presses that are closer together are one
MEMORY = 25  # messages, so a second's
# Microseconds on a channel for each unit of a stick, at ArduSub's least and greatest gain.
LEAST_GAIN, MOST_GAIN = 0.04, 0.4
ROUNDING = 2  # microseconds
BUTTONS = range(32)
BUTTON_PARAMETERS = tuple(f"BTN{n}_{shift}FUNCTION" for shift in ("", "S") for n in BUTTONS)

Axes = tuple[int, int, int, int, int, int]


class Function(IntEnum):
    """Values of BTNn_FUNCTION."""

    SHIFT = 1
    MANUAL = 5
    HOLD = 91  # custom_1, with which ArduSub does nothing


def _raw_axes(message: Message) -> Axes:
    """In our order and with our signs."""
    down = message.z if message.z == UNUSED_AXIS else 2 * (500 - message.z)
    return message.x, message.y, down, message.t, message.s, message.r


def _deflection(axis: int) -> float:
    beyond = 0 if axis == UNUSED_AXIS else min(abs(axis), FULL_STICK) - DEAD_ZONE
    return math.copysign(beyond / (FULL_STICK - DEAD_ZONE), axis) if beyond > 0 else 0.0


def is_moved(message: Message) -> bool:
    return any(map(_deflection, _raw_axes(message)))


def _gains(offset: int, axis: int) -> tuple[float, float]:
    """The least and greatest gain with which a stick would move its channel by `offset`."""
    if axis == 0:
        return (-math.inf, math.inf) if abs(offset) <= ROUNDING else (math.inf, -math.inf)
    reach = math.copysign(math.inf, offset) if abs(offset) >= FULL_SCALE else offset
    ends = [(each + error) / axis for each in (offset, reach) for error in (-ROUNDING, ROUNDING)]
    return min(ends), max(ends)


class Joystick:
    def __init__(self, parameters: Mapping[str, float]) -> None:
        """`parameters` are the autopilot's, which say what each button does."""
        self._parameters = parameters
        self._recent: deque[tuple[float, Axes]] = deque(maxlen=MEMORY)
        self._buttons: dict[int, tuple[float, int]] = {}  # the last of each ground station
        self._last_press = -math.inf
        self.shortest_interval = 0.0
        """Between its recent messages."""
        self.steers_attitude = self.input_held = False
        """ArduSub's `roll_pitch_toggle` and `input_hold_set`."""

    @property
    def heard(self) -> float:
        return self._recent[-1][0] if self._recent else -math.inf

    def live(self, now: float) -> bool:
        return now - self.heard < LIVE_TIME

    def on_message(self, now: float, message: Message) -> set[float]:
        """Gives the functions of the buttons that have just been pressed."""
        self._recent.append((now, _raw_axes(message)))
        times = [t for t, _ in self._recent]
        self.shortest_interval = min(map(sub, times[1:], times), default=0.0)
        down, station = message.buttons | message.buttons2 << 16, message.get_srcComponent()
        last_time, before = self._buttons.get(station, (-math.inf, 0))
        self._buttons[station] = now, down
        if not down & ~before or now - last_time > LIVE_TIME:  # it may have been down all along
            return set()
        shift = "S" if Function.SHIFT in self._functions(down, "") else ""
        pressed = self._functions(down & ~before, shift)
        if Function.HOLD in pressed:
            if now - self._last_press < BOUNCE_TIME:
                pressed.remove(Function.HOLD)
            self._last_press = now
        return pressed

    def _functions(self, buttons: int, shift: str) -> set[float]:
        names = (f"BTN{n}_{shift}FUNCTION" for n in BUTTONS if buttons >> n & 1)
        return {self._parameters.get(name, 0) for name in names}

    def hold_buttons(self) -> list[str]:
        """The parameters that make a button the hold's."""
        return [name for name in BUTTON_PARAMETERS if self._parameters.get(name) == Function.HOLD]

    def sticks(self, now: float) -> Array | None:
        if not self.live(now):
            return None
        surge, sway, heave, roll, pitch, yaw = map(_deflection, self._recent[-1][1])
        if self.steers_attitude:
            surge, sway, roll, pitch = 0.0, 0.0, roll or sway, pitch or -surge
        return np.array([surge, sway, heave, roll, pitch, yaw])

    def explains(self, now: float, channels: Channels) -> bool:
        """Whether ArduSub could have made these channels of a recent message, at some gain.

        Roll and pitch are left out, since ArduSub adds trims to them that it does not report.
        """
        _, _, up, yaw, forward, right = (channel - NEUTRAL_PWM for channel in channels)
        for surge, sway, down, _, _, turn in {axes for t, axes in self._recent if now - t < 1}:
            pairs = [(yaw, turn)]
            if forward or right or not self.steers_attitude:
                pairs += [(forward, surge), (right, sway)]
            least, most = zip(*(_gains(*pair) for pair in pairs), strict=True)
            # Heave has a gain of its own on top, JS_THR_GAIN, of 0.5 to 4.
            heave = _gains(-up, down)
            heaves = heave[0] <= 4 * MOST_GAIN and heave[1] >= LEAST_GAIN / 2
            if heaves and max(*least, LEAST_GAIN) <= min(*most, MOST_GAIN):
                return True
        return False

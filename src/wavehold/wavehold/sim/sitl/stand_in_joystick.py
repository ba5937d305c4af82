"""What ArduSub makes of MANUAL_CONTROL: six channels, and the functions of its buttons."""

from collections.abc import Iterator, Mapping

from wavehold.ardusub.joystick import BUTTON_PARAMETERS, BUTTONS, Function
from wavehold.ardusub.protocol import Channels, Message
from wavehold.vehicle.mixer import FULL_SCALE, NEUTRAL_PWM

# Values of BTNn_FUNCTION.
ARM_TOGGLE, ARM, DISARM, GAIN_UP, GAIN_DOWN = 2, 3, 4, 42, 43
TILT_UP, TILT_DOWN, BRIGHTER, DIMMER = 22, 23, 32, 33
MODE_BUTTONS = dict(
    enumerate(
        ("MANUAL", "STABILIZE", "ALT_HOLD", "POSHOLD", "AUTO", "CIRCLE", "GUIDED", "ACRO"),
        start=Function.MANUAL,
    )
)
_STOCK = (0, 5, 7, 6, 4, 1, 3, 21, 48, 23, 22, 42, 43, 33, 32, 0)
_STOCK_SHIFTED = {9: 27, 10: 26, 11: 47, 12: 46, 13: 45, 14: 44}
GAIN_STEP, LIGHTS_STEP = 0.25, 0.125


def stock_buttons(count: int) -> dict[str, float]:
    values = {name: 0.0 for name in BUTTON_PARAMETERS if int(name[3 : name.index("_")]) < count}
    values |= {f"BTN{n}_FUNCTION": function for n, function in enumerate(_STOCK)}
    return values | {f"BTN{n}_SFUNCTION": function for n, function in _STOCK_SHIFTED.items()}


class StandInJoystick:
    def __init__(self, parameters: Mapping[str, float]) -> None:
        self._parameters, self._down = parameters, 0
        self.gain, self.lights, self.camera_tilt = 0.5, 0.0, NEUTRAL_PWM

    def buttons(self, message: Message) -> Iterator[int]:
        """Works those that are the joystick's own. Gives the function of each that is down."""
        before, self._down = self._down, message.buttons | message.buttons2 << 16
        down = [n for n in BUTTONS if self._down >> n & 1]
        shifted = any(self._parameters.get(f"BTN{n}_FUNCTION") == Function.SHIFT for n in down)
        self.camera_tilt = NEUTRAL_PWM
        for n in down:
            function = int(self._parameters.get(f"BTN{n}_{'S' * shifted}FUNCTION", 0))
            if function in (TILT_UP, TILT_DOWN):
                self.camera_tilt += FULL_SCALE if function == TILT_UP else -FULL_SCALE
            elif function in (GAIN_UP, GAIN_DOWN) and not before >> n & 1:
                step = GAIN_STEP if function == GAIN_UP else -GAIN_STEP
                self.gain = min(max(self.gain + step, GAIN_STEP), 1.0)
            elif function in (BRIGHTER, DIMMER) and not before >> n & 1:
                step = LIGHTS_STEP if function == BRIGHTER else -LIGHTS_STEP
                self.lights = min(max(self.lights + step, 0.0), 1.0)
            yield function

    def channels(self, message: Message) -> Channels:
        sticks = (2 * (message.z - 500), message.r, message.x, message.y)
        offsets = (message.s, message.t, *(0.4 * self.gain * stick for stick in sticks))
        return tuple(int(NEUTRAL_PWM + min(max(each, -FULL_SCALE), FULL_SCALE)) for each in offsets)

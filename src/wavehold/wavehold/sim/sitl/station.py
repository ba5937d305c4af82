"""A simulated ground station."""

import numpy as np

from wavehold.ardusub.protocol import Endpoint, mavlink

JOYSTICK_PERIOD = 0.04
TIMER_JITTER = 0.002  # a laptop's timer is this much early or late, so it drifts against ArduSub's
PRESS_TIME = 0.15
CENTRED = (0, 0, 500, 0)
HOLD_BUTTON = 0  # which is free on a stock vehicle


class Station:
    """A heartbeat, and a joystick once `sticks` is set."""

    def __init__(self, seed: int = 0, target: int = 1) -> None:
        self.target = target
        """The vehicle's system id."""
        self.endpoint = Endpoint(255, mavlink.MAV_COMP_ID_MISSIONPLANNER)
        self.connected = True
        self.sticks: tuple[int, ...] | None = None
        """MANUAL_CONTROL's x, y, z and r, and then s (pitch) and t (roll) if wanted."""
        self.buttons = 0
        """A bit for each that is held down."""
        self._rng = np.random.default_rng([seed, 18])
        self._t = self._next_beat = self._next_stick = 0.0
        self._releases: dict[int, float] = {}

    def arm(self) -> None:
        command = mavlink.MAV_CMD_COMPONENT_ARM_DISARM
        self.endpoint.mav.command_long_send(self.target, 1, command, 0, 1, *[0] * 6)

    def set_parameter(self, name: str, value: float) -> None:
        kind = mavlink.MAV_PARAM_TYPE_REAL32
        self.endpoint.mav.param_set_send(self.target, 1, name.encode(), value, kind)

    def press(self, button: int = HOLD_BUTTON, seconds: float = PRESS_TIME) -> None:
        self._releases[button] = self._t + seconds

    def step(self, t: float) -> list[bytes]:
        self._t = t
        if t >= self._next_beat:
            self._next_beat = t + 1
            kind = mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID
            self.endpoint.mav.heartbeat_send(*kind, 0, 0, 0)
        if self.sticks and t >= self._next_stick:
            period = JOYSTICK_PERIOD + self._rng.uniform(-TIMER_JITTER, TIMER_JITTER)
            self._next_stick = max(self._next_stick, t - JOYSTICK_PERIOD / 2) + period
            down = self.buttons | sum(1 << n for n, end in self._releases.items() if t < end)
            x, y, z, r, *tilt = self.sticks
            buttons = down & 0xFFFF, down >> 16
            extensions = 3 * bool(tilt), *tilt
            self.endpoint.mav.manual_control_send(self.target, x, y, z, r, *buttons, *extensions)
        packets = self.endpoint.take()
        return packets if self.connected else []

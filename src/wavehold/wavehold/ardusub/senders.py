"""Which other programs send to the autopilot under the ground station's id."""

import math

from wavehold.ardusub.joystick import is_moved
from wavehold.ardusub.protocol import OUR_COMPONENT, Message, mavlink

# Heartbeats come once a second.
TOPSIDE_TIMEOUT = 2.5
SENDER_TIMEOUT = 1.0


class Senders:
    def __init__(self) -> None:
        self._last: dict[str, float] = {}  # when each kind of sender was last heard

    def on_message(self, now: float, message: Message, target: int) -> None:
        """Take a message that has the ground station's id."""
        if message.get_srcComponent() == OUR_COMPONENT:  # a router has echoed ours
            return
        kind = message.get_type()
        if kind == "HEARTBEAT":
            self._last["topside" if message.type == mavlink.MAV_TYPE_GCS else "onboard"] = now
        elif kind == "MANUAL_CONTROL" and message.target == target:
            self._last["joystick"] = now
            if is_moved(message):
                self._last["stick"] = now
        elif kind == "RC_CHANNELS_OVERRIDE" and message.target_system in (0, target):
            self._last["overrides"] = now

    def present(self, now: float, who: str) -> bool:
        """One of: topside, onboard (a service's heartbeat), joystick, stick and overrides."""
        timeout = TOPSIDE_TIMEOUT if who in ("topside", "onboard") else SENDER_TIMEOUT
        return now - self._last.get(who, -math.inf) < timeout

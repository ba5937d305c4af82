"""The DVL and the range finder, from other programs' messages on the link. No I/O."""

import math
import re
from collections import deque
from collections.abc import Sequence
from itertools import pairwise

from wavehold.ardusub.protocol import Message
from wavehold.core.errors import WaveholdError
from wavehold.core.frames import scale, to_body
from wavehold.core.readings import Altitude, Dvl, Reading
from wavehold.logs.odometry import (
    MAX_SPEED,
    extension_turn,
    faces_forward,
    is_altitude,
    is_locked,
    variance_of,
)
from wavehold.vehicle.parameters import Vehicle

VELOCITY_MESSAGES = ("VISION_POSITION_DELTA", "VISION_SPEED_ESTIMATE")
RANGE_MESSAGES = ("DISTANCE_SENSOR", "RANGEFINDER")
# Seconds of silence after which another sender may take a sensor's place.
SWITCH_TIME = 1.5
RATE_MEMORY = 5.0
USUAL_INTERVAL = 0.1  # where a message names none
_WATERLINKED = re.compile(r"waterlinked:([\w.-]+)(?::(\d{1,5}))?")
WATERLINKED_PORT = 16171

Sender = tuple[str, int, int]  # the kind of message, the system and the component


def check_dvl(source: str) -> tuple[str, int] | None:
    """Refuses what is no value of `--dvl`. Gives the host and port of a Water Linked DVL."""
    if source in ("auto", "mavlink", "none"):
        return None
    match = _WATERLINKED.fullmatch(source)
    if not match or not 0 < (port := int(match[2] or WATERLINKED_PORT)) < 2**16:
        raise WaveholdError(f"dvl '{source}' is none of: auto, mavlink, waterlinked:HOST, none")
    return match[1], port


class OneSender:
    """The same measurement may come in several messages, so only one sender is listened to."""

    def __init__(self) -> None:
        self.sender: Sender | None = None
        self._rank, self._heard = 0, -math.inf

    def accepts(self, now: float, message: Message, rank: int = 0) -> bool:
        """A sender of lower `rank` takes over at once."""
        sender = message.get_type(), message.get_srcSystem(), message.get_srcComponent()
        if sender != self.sender and rank >= self._rank and now - self._heard < SWITCH_TIME:
            return False
        self.sender, self._rank, self._heard = sender, rank, now
        return True


class DvlFeed:
    """Gives readings in the DVL's own axes, and remembers what the checks report of them."""

    def __init__(self, vehicle: Vehicle, source: str) -> None:
        self._own, self._source = vehicle.dvl, source
        self._turn, self._faces_forward = extension_turn(vehicle), faces_forward(vehicle)
        self._velocity, self._range = OneSender(), OneSender()
        self._recent: deque[tuple[float, object]] = deque(maxlen=4)
        self._beside = {Dvl: -math.inf, Altitude: -math.inf}  # when each last came that way
        self._has_distance_sensor = False
        self.origin = ""
        """Where the last velocity came from, for people."""
        self.locks: deque[float] = deque(maxlen=200)
        """When each velocity was measured."""
        self.unlocked = -math.inf
        """When a message last said that there is no bottom lock."""
        self.altitude: Altitude | None = None

    def _listens(self, now: float, kind: type[Dvl | Altitude]) -> bool:
        free = now - self._beside[kind] > SWITCH_TIME
        return self._source == "mavlink" or (self._source == "auto" and free)

    def _is_repeat(self, sent: float, content: object, interval: float) -> bool:
        """Two routes may bring one message. Its sequence number and stamp are often 0."""
        if any(each == content and sent - t < interval / 2 for t, each in self._recent):
            return True
        self._recent.append((sent, content))
        return False

    def _floored(self, variances: Sequence[float]) -> tuple[float, float, float]:
        """A DVL's own figure leaves out most of its noise."""
        least = self._own.noise**2
        x, y, z = (float(each) if each > least else least for each in variances)
        return x, y, z

    def on_velocity(self, now: float, sent: float, message: Message) -> list[Reading]:
        """`sent` is when it left the vehicle."""
        if not self._listens(now, Dvl):
            return []
        if message.get_type() == "VISION_POSITION_DELTA":
            interval, stamp = message.time_delta_usec / 1e6, message.time_usec
            if not is_locked(interval, message.confidence):
                self.unlocked = now
                return []
            velocity = scale(message.position_delta, 1 / interval)
            variances = [variance_of(message.confidence)] * 3
        else:
            interval, stamp = USUAL_INTERVAL, message.usec
            velocity, variances = (message.x, message.y, message.z), message.covariance[::4]
            variances = variances[::-1] if self._faces_forward else variances
        if not (math.hypot(*velocity) < MAX_SPEED and self._velocity.accepts(now, message)):
            return []
        if self._is_repeat(sent, (stamp, velocity), interval):
            return []
        self.origin = "MAVLink"
        t = sent - max(self._own.delay, interval / 2)
        self.locks.append(t)
        return [Dvl(t, to_body(self._turn, velocity), self._floored(variances))]

    def on_range(
        self, now: float, sent: float, message: Message, from_autopilot: bool
    ) -> list[Reading]:
        if message.get_type() == "DISTANCE_SENSOR":
            limits = message.min_distance, message.max_distance
            marks = message.orientation, message.signal_quality
            valid = is_altitude(message.current_distance, *limits, *marks)
            # The autopilot only repeats what an extension has told it, and later.
            metres, rank = message.current_distance / 100, int(from_autopilot)
            self._has_distance_sensor |= valid
        else:  # which goes on with its last value when the bottom is lost
            metres, rank = message.distance, 2
            valid = 0 < metres < math.inf and not self._has_distance_sensor
        # Water Linked's extension calls its range downward, whatever the mount.
        if self._faces_forward or not (valid and self._listens(now, Altitude)):
            return []
        if not self._range.accepts(now, message, rank):
            return []
        t = sent - self._own.delay
        last = self.altitude
        if last and last.metres == metres and t - last.t < USUAL_INTERVAL / 3:
            return []
        self.altitude = Altitude(t, metres)
        return [self.altitude]

    def on_readings(self, now: float, readings: Sequence[Reading]) -> list[Reading]:
        """From a source beside the link. Gives those that are fit to use."""
        usable: list[Reading] = []
        for reading in readings:
            if isinstance(reading, Dvl):
                self._beside[Dvl], self.origin = now, "its own connection"
                self.locks.append(now - self._own.delay)
                usable.append(reading._replace(variance=self._floored(reading.variance)))
            elif isinstance(reading, Altitude) and not self._faces_forward:
                self._beside[Altitude], self.altitude = now, reading
                usable.append(reading)
        return usable

    def rate_and_lock(self, now: float) -> tuple[float, float] | None:
        """Its rate while locked, and the share of the last seconds for which it was."""
        times = [t for t in self.locks if now - t < RATE_MEMORY]
        if len(times) < 3 or now - times[-1] > SWITCH_TIME:
            return None
        steps = sorted(after - before for before, after in pairwise(times))
        usual = steps[len(steps) // 2]
        if usual <= 0:
            return None
        ordinary = [step for step in steps if step < 1.5 * usual]
        period = sum(ordinary) / len(ordinary)
        return 1 / period, min(len(steps) * period / (times[-1] - times[0]), 1.0)

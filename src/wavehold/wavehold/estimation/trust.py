"""Whether to believe each sensor. None is believed only because it keeps saying the same."""

import math
from collections import deque

from wavehold.core.clock import ForeignStamps
from wavehold.core.events import Event
from wavehold.core.frames import wrap
from wavehold.estimation import consistency
from wavehold.estimation.consistency import VelocityCheck
from wavehold.estimation.health import FreezeDetector
from wavehold.estimation.mounting import (
    AS_STATED,
    MIRRORED,
    Mounting,
    Verdict,
    find_mounting,
    may_be_right,
)
from wavehold.estimation.observation import Observation, Quantity
from wavehold.estimation.sensors import Sensor
from wavehold.vehicle.parameters import Vehicle

# Seconds of unusable readings before a sensor is named, since a DVL often loses a few.
NAMED_AFTER = 0.5
# A change from one reading to the next, in m, m/s or rad, that puts a dispute down to the sensor.
JUMP = 0.15
# Seconds after a jump in which it explains a fault, on top of the filter's patience.
JUMP_MEMORY = 2.0
# Seconds without a hold after which a sensor that jumped is believed, since it may have been wrong
# before.
FORGIVEN_AFTER = 30.0
# The mounting is looked at so often, in seconds, and counts once it is the same so many times.
MOUNTING_PERIOD, FINDINGS = 0.5, 3
# The pressure's own limits: the depth's greatest rate in m/s, and a jump over its usual change.
MAX_DEPTH_RATE, JUMP_FACTOR, CHANGE_MEMORY = 1.0, 6.0, 20
FIRST_READINGS = 5  # which may themselves be the wrong ones
JUMPED = "its readings jumped, and the IMU felt nothing"
LEAVES = "its change of depth disagrees with the other sensors"


class Source:
    """A sensor's model, with the checks on its readings."""

    def __init__(self, index: int, model: Sensor) -> None:
        self.index, self.model, self.freeze = index, model, FreezeDetector(model.frozen_after)
        self.stamps = None if model.latency is None else ForeignStamps(model.latency)
        self.dropped: Event | None = None  # until the other sensors confirm it
        self.dropped_at = -math.inf
        self.frozen, self.withheld = False, 0
        self.heard = self.usable = -math.inf  # when the last such reading arrived
        self.in_a_row, self.last_time = 0, -math.inf
        self.overrules = False
        """Whether the filter is to give way to its next outlier."""

    @property
    def fault(self) -> Event | None:
        if self.dropped:
            return self.dropped
        if self.model.fault and abs(self.heard - self.usable) > NAMED_AFTER:
            return self.model.fault
        return self._event("its readings stand still") if self.frozen else None

    def _event(self, why: str) -> Event | None:
        return Event(self.model.dropped_as, why) if self.model.dropped_as else None

    def drop(self, now: float, why: str) -> None:
        self.dropped, self.dropped_at, self.overrules = self._event(why), now, False

    def _forgiven(self, now: float, idle: float) -> bool:
        return min(idle, now - self.dropped_at) > FORGIVEN_AFTER


class DepthSource(Source):
    """The pressure. Waves change it faster than the filter expects, but never all at once."""

    depth = math.nan
    """The IMU's, by the last reading that was believed."""
    _t = _level = math.nan
    _usual_change = _jump = 0.0
    _believed = 0

    def take(self, t: float, depth: float, estimate: float, idle: float) -> None:
        """`idle` is the time since the last thrust."""
        change, dt, self._t = abs(depth - self.depth), abs(t - self._t), t
        allowed = max(JUMP, JUMP_FACTOR * self._usual_change) + MAX_DEPTH_RATE * dt
        if self.dropped:
            returned = abs(depth - estimate - self._level) < self._jump / 2
            if not (returned or self._forgiven(t, idle)):
                return
            self.dropped = None
        elif self._believed >= FIRST_READINGS and change > allowed:
            self._jump, self._level = change, self.depth - estimate
            self.drop(t, JUMPED)
            return
        elif change < math.inf:
            self._usual_change += (change - self._usual_change) / CHANGE_MEMORY
        self.depth, self._believed = depth, self._believed + 1

    def leave(self, now: float) -> None:
        """It has drifted from the other sensors, so nothing says where it should return to."""
        self._jump = 0.0
        self.drop(now, LEAVES)

    @property
    def fault(self) -> Event | None:
        spike = self.dropped and self._jump and self._t - self.dropped_at < NAMED_AFTER
        return None if spike else super().fault


class MotionSource(Source):
    """A DVL or motion capture, which the IMU can check."""

    def __init__(self, index: int, model: Sensor, vehicle: Vehicle) -> None:
        super().__init__(index, model)
        self.check, self.mounting = VelocityCheck(vehicle), Mounting()
        self._findings: deque[Mounting] = deque(maxlen=FINDINGS)
        self._last: list[Observation] = []
        self._jumped_at = self._mounting_time = -math.inf
        self.sound_until = -math.inf
        """When it has just been dropped: the time until which it is known to have been right."""
        self._offset = False  # whether it was dropped for a jump, which it has not undone

    def take(self, t: float, seen: list[Observation]) -> None:
        for new, old in zip(seen, self._last, strict=False):
            change = new.value - old.value
            if abs(wrap(change) if new.quantity == Quantity.HEADING else change) > JUMP:
                self._jumped_at = t
        self._last = seen
        self.check.take(t, seen)

    def judge(self, now: float, used: float, locked_out: bool, idle: float) -> None:
        """`used` is when the filter last took a reading, and `idle` the time since any thrust."""
        check, self._jumped_at = self.check, max(self._jumped_at, self.check.stepped_at)
        jumped = self._jumped_at > min(used, now - JUMP_MEMORY)
        self.overrules, self.sound_until = False, -math.inf
        if self.dropped:
            self._reconsider(now, idle)
        elif check.disagrees or (locked_out and (jumped or not self._is_borne_out())):
            why = JUMPED if jumped and not check.disagrees else consistency.DISAGREES
            self.drop(now, consistency.STUCK if check.stuck else why)
            self.sound_until = check.onset(jumped)
            self._offset, self.mounting = jumped, Mounting()
            self._findings.clear()
            check.forget()  # its sound past would blur the finding
        elif check.leaves_pressure and not check.depth_agreed:
            self.drop(now, consistency.SINKS)
        else:
            self.overrules = locked_out
            if self.mounting.verdict != Verdict.AS_STATED and self._look_at_mounting(now):
                self._name_mounting(now)

    def _is_borne_out(self) -> bool:
        return self.check.calm or may_be_right(self.check.moments)

    def _look_at_mounting(self, now: float) -> bool:
        if not self.model.mounted or 0 <= now - self._mounting_time < MOUNTING_PERIOD:
            return False
        found, self._mounting_time = find_mounting(self.check.moments, self.model.mounted), now
        self._findings.append(found)
        # A vaguer finding does not replace a wrong one, or the sentence would waver.
        firm = found.rotation or found in (AS_STATED, MIRRORED)
        first = found.verdict == Verdict.WRONG != self.mounting.verdict
        if (firm or first) and self._findings.count(found) == FINDINGS:
            self.mounting = found
        return True

    def _name_mounting(self, now: float) -> None:
        if self.mounting.verdict == Verdict.WRONG:
            self.drop(now, self.mounting.sentence.replace("the DVL", "it", 1))

    def _reconsider(self, now: float, idle: float) -> None:
        check = self.check
        if max(self._jumped_at, check.began) > self.dropped_at or self._forgiven(now, idle):
            self._offset = False
        if self._look_at_mounting(now):
            self._name_mounting(now)
        if self.mounting.verdict == Verdict.WRONG:
            return
        if check.calm and not self._offset and may_be_right(check.moments):
            self.dropped = None
        elif check.stuck and self.dropped == self._event(consistency.DISAGREES):
            self.dropped = self._event(consistency.STUCK)

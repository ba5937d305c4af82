"""Decides whose command reaches the thrusters. It has no I/O, and time is an argument.

    disengaged --engage--> engaged <--> fallback
         ^--------------------+-----------+    stop, or any fault but the controller's

Only `engage` ever leaves `disengaged`. Only a controller that tunes itself gets another try after
the fallback has taken over.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from wavehold.control.pid import make_fallback
from wavehold.control.settings import ControlSettings
from wavehold.core.errors import WaveholdError
from wavehold.core.events import Code, Event
from wavehold.core.frames import turn_between
from wavehold.core.state import AXES, Array, Autopilot, Command, Mode, Reference, State, Status
from wavehold.guidance.bottom import Bottom
from wavehold.guidance.guide import Guide
from wavehold.guidance.orders import Order, Progress
from wavehold.safety.limits import OutputLimits
from wavehold.safety.monitors import Monitor
from wavehold.safety.setpoints import admit, room_within
from wavehold.vehicle.parameters import Vehicle

NEUTRAL: Array = np.zeros(6)
TIMEOUT = 0.15
# Seconds without an estimate that end a hold. Real telemetry stalls for up to 0.6 s.
MAX_GAP = 1.0
# Seconds in the fallback before such a controller's first new try, and before any later one.
FIRST_RETRY, LAST_RETRY = 3.0, 60.0
AUTOPILOT_TIMEOUT = 1.0
LOW_BATTERY_TIME = 2.0
# An estimate that moves further in one step, in metres and radians, has a new origin.
POSITION_JUMP, ATTITUDE_JUMP = 0.5, 0.5
# Seconds that an estimate without a DVL needs to find the vertical.
SETTLING_TIME = 5.0
_WAITING = str(Event(Code.NO_ESTIMATE))
_SILENT = (Code.COMMAND_STALE, Code.COMMAND_LATE)
_SWINGING = (Code.OSCILLATION, Code.MODEL_MISFIT)
ALARM_MODES = {"neutral": None, "depth-hold": "ALT_HOLD", "surface": "SURFACE"}


def _finite(vector: Array) -> bool:
    return math.isfinite(sum(vector.tolist()))


def _length(vector: Array) -> float:
    return math.hypot(*vector.tolist())


def _jumped(last: State, state: State) -> bool:
    # A DVL that returns may correct the position a long way.
    distance = math.dist(state.position.tolist(), last.position.tolist())
    moved = state.aided == last.aided and distance > POSITION_JUMP
    turn = turn_between(last.attitude.tolist(), state.attitude.tolist())
    return moved or math.hypot(*turn) > ATTITUDE_JUMP


class Supervisor:
    def __init__(
        self,
        vehicle: Vehicle,
        settings: ControlSettings,
        period: float,
        monitors: Sequence[Monitor],
        timeout: float = TIMEOUT,
        bridged: bool = False,
        retries: bool = False,
    ) -> None:
        """`period` is the controller's. If `bridged`, an autopilot must agree to the hold.

        With `retries`, the controller is tried again after the fallback has held for a while.
        """
        self._safety, self._monitors, self._period = settings.safety, monitors, period
        self._timeout, self._bridged = timeout, bridged
        self._retries, self._retry_wait, self._retry_time = retries, FIRST_RETRY, math.inf
        self._fallback = make_fallback(vehicle, settings, period)
        self._limits = OutputLimits(settings.safety, vehicle.thrusters)
        self._room = room_within(settings.safety, vehicle.thrusters.axes)
        self._guidance, self._bottom = settings.guidance, Bottom()
        self._guide: Guide | None = None
        self.mode: Mode = "disengaged"
        self.event = Event(Code.NOT_ENGAGED)
        """The cause of the present mode, or of the last refusal to engage."""
        self.reason = str(self.event)
        self.dropped: tuple[Event, ...] = ()
        """The sensors that the estimator leaves out. The caller keeps it up to date."""
        self.engagements = self.missed_periods = 0
        self.wanted_mode: str | None = None
        """The autopilot mode that is to follow the hold. The caller clears it."""
        self._pilot_mode = ""  # the autopilot's, when the hold began
        self._state: State | None = None
        # When each estimate came and its stamp, from the one that was newest a timeout ago.
        self._arrivals: deque[tuple[float, float]] = deque()
        self._autopilot, self._command, self._answered = Autopilot(), NEUTRAL, math.nan
        self._state_time = self._command_time = self._now = -math.inf
        self._autopilot_time, self._low_since, self._tracking_since = -math.inf, math.inf, math.inf

    @property
    def engaged(self) -> bool:
        return self.mode != "disengaged"

    @property
    def estimate_due(self) -> float:
        """When the estimate counts as late, unless another comes first."""
        return self._state_time + self._timeout

    @property
    def reference(self) -> Reference | None:
        """What is being held; None while disengaged."""
        return self._guide.reference if self._guide else None

    @property
    def progress(self) -> Progress:
        return self._guide.progress if self._guide else Progress()

    @property
    def intention(self) -> str:
        """The answer to an order that was taken."""
        return self._guide.intention if self._guide else self.reason

    @property
    def altitude(self) -> float:
        """Metres straight down to the bottom; NaN without a fresh range."""
        if self._state is None:
            return math.nan
        return self._bottom.depth(self._now) - float(self._state.position[2])

    @property
    def axes_held(self) -> tuple[bool, ...]:
        """On the others it only cancels the waves, and drifts, or has no thrusters."""
        if not (self.engaged and self._state):
            return (False,) * 6
        measured = self._state.aided, self._state.aided, True, True, True, self._state.headed
        return tuple(map(min, measured, self._room.axes))

    @property
    def status(self) -> Status:
        reason = self.with_dropped(self.reason)
        return Status(self.mode, reason, self.engagements, self.reference, self.axes_held)

    @property
    def summary(self) -> str:
        axes = zip(AXES, self.axes_held, self._room.axes, strict=True)
        free = ", ".join(axis for axis, held, driven in axes if driven and not held)
        if free and self.engaged:
            return f"{self.status.reason}; cancelling waves, but free to drift, in {free}"
        return self.status.reason

    def with_dropped(self, sentence: str) -> str:
        if not self.dropped:
            return sentence
        return "; ".join(filter(None, (sentence, *map(str, self.dropped))))

    def _enter(self, mode: Mode, event: Event, sentence: str = "{}") -> None:
        self.mode, self.event, self.reason = mode, event, sentence.format(event)
        if mode == "disengaged":
            self._guide, self._command = None, NEUTRAL
        for monitor in self._monitors:
            monitor.reset(mode)

    def engage(self, now: float) -> bool:
        """Hold the present position and heading, level. On refusal, `reason` says why."""
        if self.engaged:
            return True
        if refusal := self.refusal(now):
            self._enter("disengaged", refusal, "cannot engage: {}")
            return False
        assert self._state is not None
        self._enter("engaged", Event(Code.ENGAGED))
        self._guide = Guide(self._guidance, self._room, self._state, self._bottom)
        self._command_time, self._answered = now, math.nan
        self.engagements, self._retry_wait = self.engagements + 1, FIRST_RETRY
        self._pilot_mode, self.wanted_mode = self._autopilot.hand_back, None
        return True

    def refusal(self, now: float) -> Event | None:
        if event := self._alarm(now) or self._blocked(now):
            return event
        if self._state is None or now - self._state_time > self._timeout:
            return Event(Code.NO_ESTIMATE)
        if self._monitors and not self._state.aided and now - self._tracking_since < SETTLING_TIME:
            return Event(Code.ESTIMATE_SETTLING)
        events = (
            each.check(self._state, None, NEUTRAL) for each in self._monitors if each.ends_hold
        )
        return next(filter(None, events), None)

    def stop_for_operator(self) -> None:
        """The pilot gets back the mode that they engaged from. After a fault they do not."""
        autopilot = self._autopilot
        sound = self.engaged and not autopilot.blocked and self._pilot_mode != "MANUAL"
        self.wanted_mode = self._pilot_mode if sound else None
        self.stop(Event(Code.STOPPED))
        if autopilot.armed and (mode := self.wanted_mode or autopilot.mode) != "MANUAL":
            self.reason += f", but ArduSub still drives the thrusters in {mode} until you disarm"

    def stop(self, event: Event) -> None:
        self._enter("disengaged", event)

    def fall_back(self, event: Event) -> None:
        """Hand over from the controller to the fallback PID, which starts from the last command."""
        if self.mode == "engaged":
            self._enter("fallback", event, "{}; the fallback PID holds")
            if self._guide:
                self._guide.on_fallback()
            # One swing of an oscillation is no command to carry on from.
            self._fallback.reset(None if event.code in _SWINGING else self._command)
            self._retry_time = math.inf
            # One that talks nonsense will not get better, and one that is silent may be dead.
            if event.code not in (*_SILENT, Code.COMMAND_NOT_FINITE):
                self._plan_retry()

    def on_fault(self, event: Event) -> None:
        """The controller reports a fault of its own, or that it has heard of the fallback."""
        if self.mode == "fallback":
            if self.event.code in _SILENT and self._retry_time == math.inf:  # so it is alive
                self._plan_retry()
        elif event.code != Code.FALLBACK:  # which would be of an earlier hold
            self.fall_back(event)

    def _plan_retry(self) -> None:
        if self._retries:
            self._retry_time = self._state_time + self._retry_wait
            self._retry_wait = min(2 * self._retry_wait, LAST_RETRY)

    def order(self, now: float, order: Order) -> str:
        """Take the operator's order, or say why not."""
        return self._ask(Reference(), lambda guide, _: guide.order(now, order))

    def visit(self, now: float, places: Array) -> str:
        """Take a route as rows of north, east, down and heading, or say why not."""
        return self._ask(Reference(), lambda guide, _: guide.visit(now, places))

    def steer(self, now: float, reference: Reference) -> str:
        """Go smoothly to the operator's pose, or follow their velocity, or say why not."""

        def take(guide: Guide, wanted: Reference) -> None:
            if wanted.position is None and (wanted.attitude is None or wanted.velocity.any()):
                guide.follow(now, wanted.velocity, wanted.attitude)
            else:
                guide.go_to(now, wanted.position, wanted.attitude)

        return self._ask(reference, take)

    def impose(self, reference: Reference) -> str:
        """Hold that reference as it stands, as an experiment or a replay needs, or say why not."""
        return self._ask(reference, Guide.impose)

    def _ask(self, reference: Reference, take: Callable[[Guide, Reference], None]) -> str:
        if not (self._guide and self._state):
            return "the hold is not engaged"
        try:
            take(self._guide, admit(reference, self._state, self._room, self._monitors))
        except WaveholdError as error:
            return str(error)
        return ""

    def on_sticks(self, now: float, deflection: Sequence[float] | Array) -> None:
        """Six numbers from -1 to 1, in the order of `AXES`. They lapse unless repeated."""
        values = [float(each) for each in deflection]
        if self._guide and len(values) == len(AXES) and math.isfinite(sum(values)):
            self._guide.deflect(now, values)

    def on_altitude(self, now: float, metres: float) -> None:
        """Take a range to the bottom, along the vehicle's down axis."""
        if self._state and now - self._state_time <= MAX_GAP:
            self._now = now
            self._bottom.on_range(now, metres, self._state)

    def on_autopilot(self, now: float, autopilot: Autopilot) -> None:
        self._autopilot, self._autopilot_time = autopilot, now
        low = autopilot.voltage < self._safety.min_voltage
        self._low_since = min(self._low_since, now) if low else math.inf
        self.step(now)

    def on_state(self, now: float, state: State) -> Command | None:
        """Take an estimate. In `fallback`, gives the command when one is due.

        An estimate counts as none if it is not finite, has no rotation for an attitude, or its
        stamp stands still.
        """
        self.step(now)
        last = self._state
        finite = _finite(state.position) and _finite(state.velocity) and math.isfinite(state.t)
        if not (finite and 0.5 < _length(state.attitude) < 2) or (last and state.t == last.t):
            return None
        # While the estimate was late, the controller had nothing to answer.
        if (waited := now - self._state_time) > self._timeout:
            self._command_time = now
        elif waited > self._period:
            self._command_time += waited - self._period
        self._state, self._state_time = state, now
        self._arrivals.append((now, state.t))
        while len(self._arrivals) > 1 and now - self._arrivals[1][0] > self._timeout:
            self._arrivals.popleft()
        # After a stall, the stamp rightly moves on by as long as that lasted, at once or in parts.
        back, ahead = max(2 * self._timeout, 0.5), max(self._timeout, MAX_GAP) + self._timeout
        if not last or not -back <= state.t - last.t <= ahead or _jumped(last, state):
            self._tracking_since = now
            self._bottom.reset()
            if self.engaged:
                self.stop(Event(Code.ESTIMATE_JUMPED))
        if self._guide and last:
            self._guide.step(now, state, min(max(state.t - last.t, 0.0), self._timeout))
            self._monitor(state)
        if self.mode == "fallback" and now >= self._retry_time:
            self._enter("engaged", Event(Code.RETURNED))
            self._command_time, self._answered = now, math.nan
        return self._fallback_command(state)

    def _monitor(self, state: State) -> None:
        for monitor in self._monitors:
            if event := monitor.check(state, self.reference, self._command):
                if monitor.ends_hold:
                    self.stop(event)
                elif self.mode == "fallback":
                    self._enter("disengaged", event, "{} under the fallback too")
                self.fall_back(event)
                return

    def _fallback_command(self, state: State) -> Command | None:
        if not (self.mode == "fallback" and self.reference and self._fallback.due(state.t)):
            return None
        axes = self._issue(self._fallback.step(state, self.reference))
        self._fallback.applied(axes)
        return Command(state.t, axes, notice=self.reason)

    def on_request(self, now: float, request: Command) -> Command | None:
        """The command for what the controller requests, if the controller is in charge."""
        self.step(now)
        if self.mode != "engaged" or self._state is None:
            return None
        if not _finite(request.axes):
            self.fall_back(Event(Code.COMMAND_NOT_FINITE))
        elif not abs(self._state.t - request.t) <= self._timeout:
            # The estimates that a stall held up come all at once. They may overtake a prompt
            # answer, or reach the controller before us.
            if not self._arrivals[0][1] < request.t < self._state.t + MAX_GAP:
                self.fall_back(Event(Code.COMMAND_LATE))
        else:
            if (skipped := (request.t - self._answered) / self._period - 1) > 0:
                self.missed_periods += int(skipped + 0.25)
            if self._state.t - request.t >= self._period:  # it came after the next was due
                self.missed_periods += 1
            self._command_time, self._answered = now, request.t
            return Command(request.t, self._issue(request.axes), *request[2:])
        return None

    def step(self, now: float) -> None:
        """Act on alarms, and on whatever has fallen silent."""
        self._now = now
        if self._guide is None or self._state is None:
            return
        if alarm := self._alarm(now):
            # If the pilot or a failsafe has already chosen a mode, that stands.
            if not self._blocked(now):
                self.wanted_mode = ALARM_MODES[self._safety.on_alarm]
            self.stop(alarm)
        elif blocked := self._blocked(now):
            self.stop(blocked)
        elif now - self._state_time > max(MAX_GAP, self._timeout):
            self.stop(Event(Code.ESTIMATE_STALE))
        # Measured from the last estimate, since without one the controller is not to blame.
        elif self.mode == "engaged" and self._state_time - self._command_time > self._timeout:
            self.fall_back(Event(Code.COMMAND_STALE))

    def idle_command(self, now: float) -> Command | None:
        """Neutral, once a hold has ended or while its estimate is late."""
        late = now - self._state_time > self._timeout
        if not (self._state and self.engagements and (late or not self.engaged)):
            return None
        self._command = NEUTRAL
        return Command(self._state.t, NEUTRAL, notice=_WAITING if self.engaged else self.reason)

    def _issue(self, requested: Array) -> Array:
        self._command = self._limits.apply(requested, self._autopilot.voltage)
        return self._command

    def _alarm(self, now: float) -> Event | None:
        if self._autopilot.leak:
            return Event(Code.LEAK)
        return Event(Code.LOW_BATTERY) if now - self._low_since >= LOW_BATTERY_TIME else None

    def _blocked(self, now: float) -> Event | None:
        if not self._bridged:
            return None
        if now - self._autopilot_time > AUTOPILOT_TIMEOUT:
            return Event(Code.BRIDGE_SILENT)
        blocked = self._autopilot.blocked
        return Event(Code.BRIDGE_BLOCKED, blocked) if blocked else None

"""The MAVLink side of a hold, as bytes in and bytes out. No I/O; time is an argument."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import takewhile

from wavehold.ardusub.checks import (
    Check,
    Setup,
    check_dvl_feed,
    check_parameters,
    check_traffic,
)
from wavehold.ardusub.driver import ECHO_TIME, Driver
from wavehold.ardusub.dvl import RANGE_MESSAGES, VELOCITY_MESSAGES, DvlFeed
from wavehold.ardusub.handover import Handover
from wavehold.ardusub.joystick import Function
from wavehold.ardusub.local_checks import check_model, check_placement
from wavehold.ardusub.protocol import (
    ARDUSUB,
    MODE_NUMBERS,
    NEUTRAL_CHANNELS,
    OUR_COMPONENT,
    Channels,
    Endpoint,
    Message,
    centred,
    channels_of,
    mavlink,
    mode_asked,
    to_channels,
)
from wavehold.ardusub.requests import RATE_WINDOW, Command
from wavehold.ardusub.session import LEAK_MEMORY, STALL, Session
from wavehold.ardusub.status_text import StatusTexts
from wavehold.core.errors import WaveholdError
from wavehold.core.readings import Reading
from wavehold.core.state import ATMOSPHERE, GRAVITY, PILOT_MODES, Array, Autopilot
from wavehold.vehicle.power import voltage_gain

LINK_TIMEOUT = 2.0
CHECK_PERIOD = 0.1
# The supervisor gets this long to act on a fault before the bridge does.
WATCHDOG_MARGIN = 0.05
LATE = 0.2  # the age of what a stall has held up
# A stall of a second is ridden out. A ping's period and its round trip come on top.
MAX_UNANSWERED = 1.3
# With no ping answered for this long, our commands are not arriving either.
UNHEARD = ECHO_TIME - WATCHDOG_MARGIN
# Our clock stands still while this computer sleeps, so the autopilot's then seems to leap ahead.
CLOCK_LEAP = 1.0
# ArduSub samples its channels at 50 Hz, and takes whatever was written last. A joystick's message
# leaks through if it is, so while one is due our command is repeated this often.
REPEAT_PERIOD, IDLE_PERIOD = 0.002, 0.01
# From these, ArduSub's own errands, a pilot who steers the hold may engage too.
ERRANDS = ("SURFACE", "AUTO", "GUIDED", "CIRCLE")
MANUAL_CHOSEN = "the pilot chose MANUAL"
SLEPT = "this computer has been asleep"
LATE_PRESS = "the hold button came too late; press it again"
NO_LINK, STICK = Autopilot().blocked, "the pilot moved a stick"
CHECKING, UNANSWERED = "still checking the autopilot", "the autopilot no longer hears us"


class Bridge:
    def __init__(self, setup: Setup, timeout: float, density: float = 1000.0) -> None:
        # We are a component of the vehicle, so that routers pass us the joystick's messages and
        # our heartbeat cannot stand in for the ground station's. Only overrides use its id.
        self._us = Endpoint(setup.system or 1, OUR_COMPONENT)
        self._as_station = Endpoint(255, OUR_COMPONENT, self._us.outbox)
        self._density, self._timeout = density, timeout + WATCHDOG_MARGIN
        self._texts, self._presses = StatusTexts(self._us), 0
        self.driver = Driver(self._as_station, self._timeout)
        self.driver.target = setup.system
        self._vehicles: dict[int, float] = {}  # when each was last heard
        self.session: Session | None = None
        self._handover: Handover | None = None  # while it drives
        self.checks: list[Check] = []
        """Empty until the autopilot has been heard for long enough."""
        self._next_heartbeat = self._next_check = self._stall_time = -math.inf
        self._repeat_from = math.inf
        self.findings: list[Check] = []
        """The caller's own, such as the estimator's of the DVL's mounting. They join `checks`."""
        self.excuses_failsafes = False
        """Between holds, `state` leaves out the checks that the caller mends before it engages."""
        self.use(setup)

    def use(self, setup: Setup) -> None:
        """Take another vehicle or model, such as the one for `session.frame_config`."""
        if self.driver.driving:
            raise WaveholdError("the vehicle cannot change during a hold")
        self._setup, self.checks = setup, []
        self._model_checks = {real: check_model(setup, real) for real in (False, True)}
        self._judged: object = None  # the version and parameters that were last checked
        self._parameter_checks: list[Check] = []
        self._placement = check_placement(setup.vehicle)
        self._voltage_gain = lru_cache(1)(partial(voltage_gain, setup.vehicle.thrusters))
        self.dvl = DvlFeed(setup.vehicle, setup.dvl)
        if self.session:
            self.session.expect(setup.vehicle)

    def receive(self, now: float, data: bytes) -> None:
        for message in self._us.parse(data) if data else ():
            if session := self._session_for(now, message):
                session.on_message(now, message)
                self._react(now, session, message)

    def _session_for(self, now: float, message: Message) -> Session | None:
        session, kind, system = self.session, message.get_type(), message.get_srcSystem()
        if message.get_srcComponent() != 1:
            return session
        if kind == "HEARTBEAT" and (message.type, message.autopilot) == ARDUSUB:
            self._vehicles[system] = now
            # Stay with the first vehicle found, however long it is silent.
            if session is None and self.driver.target in (0, system):
                self._us.mav.srcSystem = self.driver.target = system
                as_density = None if self._setup.own_density else self._density
                self.session = Session(now, self._us, system, self._setup.vehicle, as_density)
        is_imu = (kind, system) == ("RAW_IMU", self.driver.target)
        if session and is_imu:
            if session.clock.went_back(stamp := message.time_usec / 1e6):
                self._close_session("the autopilot rebooted")
            elif session.clock.ours(stamp) - now > CLOCK_LEAP:
                self._close_session(SLEPT)
        return self.session

    def _close_session(self, reason: str) -> None:
        self.driver.stop(reason)
        self.session, self._handover, self.checks = None, None, []

    def _react(self, now: float, session: Session, message: Message) -> None:
        kind, system = message.get_type(), message.get_srcSystem()
        if kind == "MANUAL_CONTROL":
            if (system, message.target) == (session.gcs_id, session.system):
                self._on_joystick(now, session, message)
        elif kind == "RC_CHANNELS" and system == session.system:
            stamp = session.clock.ours(message.time_boot_ms / 1000)
            # A stall, either way, leaves it showing commands that the driver has forgotten.
            unheard = stamp - session.answered > UNHEARD
            if not (unheard or LATE < now - stamp < LINK_TIMEOUT):
                self.driver.echo(now, channels_of(message), partial(self._joysticks, now, session))
        elif kind in VELOCITY_MESSAGES:
            if system == session.system or system not in self._vehicles:
                session.readings += self.dvl.on_velocity(now, session.sent_at(now), message)
        elif kind in RANGE_MESSAGES and system in (session.system, session.gcs_id, 255):
            autopilot = (system, message.get_srcComponent()) == (session.system, 1)
            if not (autopilot and session.range_finder_failed):
                session.readings += self.dvl.on_range(now, session.sent_at(now), message, autopilot)
        elif system == session.gcs_id and mode_asked(message, session.system) == "MANUAL":
            self._on_manual_chosen()

    def _on_joystick(self, now: float, session: Session, message: Message) -> None:
        pressed = session.joystick.on_message(now, message)
        if Function.HOLD in pressed:
            # One that a stall or a freeze held up may end a hold, but never start one.
            if self.driver.driving or now - session.answered <= UNHEARD:
                self._presses += 1
            else:
                self.tell(now, LATE_PRESS)
        if Function.MANUAL in pressed:
            self._on_manual_chosen()
        if not self._setup.sticks_steer and session.senders.present(now, "stick"):
            self.driver.stop(STICK)
            self._end_handover(give_back=True)
        self.driver.step(now)
        self.driver.repeat(now)
        if self._setup.sticks_steer:
            # The soonest that what we send can reach the autopilot with the joystick's next.
            quiet = session.joystick.shortest_interval - session.slow_round_trip
            self._repeat_from = now + quiet

    def _on_manual_chosen(self) -> None:
        """A hold drives in MANUAL, so the autopilot's mode does not show this takeover."""
        if self._setup.sticks_steer and self._handover:
            self._handover.pilot_mode = "MANUAL"
            self.driver.stop(MANUAL_CHOSEN)
            self._end_handover()

    def _joysticks(self, now: float, session: Session, channels: Channels) -> bool:
        if self._setup.sticks_steer:
            return session.joystick.explains(now, channels)
        return session.senders.present(now, "joystick") and centred(channels)

    def _next_repeat(self, now: float) -> float:
        if not (self.driver.driving and self.session and self.session.joystick.live(now)):
            return math.inf
        return max(self._repeat_from, self.driver.last_sent + REPEAT_PERIOD)

    def wait(self, now: float) -> float:
        """Seconds for which the caller may wait on the link before the next `step`."""
        return min(max(self._next_repeat(now) - now, REPEAT_PERIOD / 4), IDLE_PERIOD)

    def sticks(self, now: float) -> Array | None:
        """Six deflections from -1 to 1, in the order of `AXES`. None with no live joystick."""
        return self.session.joystick.sticks(now) if self.session else None

    def take_presses(self) -> int:
        """How often the hold button has been pressed since the last call."""
        presses, self._presses = self._presses, 0
        return presses

    def tell(self, now: float, text: str, warning: bool = True) -> None:
        """Show a sentence in the ground station. At most one is sent each second."""
        self._texts.add(now, text, warning)

    def on_dvl_readings(
        self, now: float, readings: Sequence[Reading], forward: bool = True
    ) -> None:
        """From a DVL beside the link. With `dvl="auto"`, the link's is left out while it lasts.

        They come out of `take_readings`, unless the estimator has them already: `forward=False`.
        """
        usable = self.dvl.on_readings(now, readings)
        if forward and self.session:
            self.session.readings += usable

    def permit(self, now: float, engaged: bool) -> None:
        self.driver.permit(now, engaged, self._blocked(now))
        if not self.driver.driving:
            self._end_handover()
        elif self.session and not self._handover:
            self._handover = Handover(now, self.session)

    def _end_handover(self, give_back: bool = False) -> None:
        if self._handover:
            self._handover.end(give_back)
        self._handover = None

    def command(self, now: float, command: Array, age: float = 0.0) -> None:
        """`age` is that of the estimate which the command answers."""
        # While the estimate is late, the supervisor's neutral bears the last one's stamp.
        oldest = 2 * self._timeout if any(command.tolist()) else LINK_TIMEOUT
        if not all(map(math.isfinite, command.tolist())):
            self.driver.stop("a command was not finite")
        elif self.session and abs(age) <= oldest:
            gain = self._voltage_gain(self.session.voltage)
            # Any other mode would take the channels for a pilot's sticks.
            manual = self._handover and self._handover.done
            self.driver.command(now, to_channels(command / gain) if manual else NEUTRAL_CHANNELS)

    def step(self, now: float) -> None:
        if now >= self._next_heartbeat:
            self._next_heartbeat = now + 1
            kind = mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID
            self._us.mav.heartbeat_send(*kind, 0, 0, mavlink.MAV_STATE_ACTIVE)
        if self.session and now - self.session.heard > LINK_TIMEOUT:
            self._close_session(NO_LINK)
        if session := self.session:
            if now >= self._next_check:
                self._next_check = now + CHECK_PERIOD
                self._check(now, session)
            if self.driver.driving and (blocked := self._blocked(now)):
                self.driver.stop(blocked)
            if not self.driver.driving:
                self._end_handover()
            elif self._handover and (failure := self._handover.step(now)):
                self.driver.stop(failure)
            session.step(now)
            self._texts.step(now)
            late = session.imu_age > LATE or now - session.answered > UNHEARD
            if late or now - session.imu_time > STALL:
                self._stall_time = now
            # Without telemetry the supervisor has nothing to answer, so it is not to blame. It
            # then needs a moment to work through what the stall held up.
            overdue = now - self.driver.commanded > self._timeout - WATCHDOG_MARGIN
            if overdue and now - self._stall_time < self._timeout:
                self.driver.command(now, NEUTRAL_CHANNELS)
        self.driver.step(now)
        if now >= self._next_repeat(now):
            self.driver.repeat(now)

    def _check(self, now: float, session: Session) -> None:
        if session.parameters.complete and now - session.began > 1.5 * RATE_WINDOW:
            self._as_station.mav.srcSystem = session.gcs_id or 255
            if self._judged != (session.version, session.parameters.values):
                self._judged = session.version, dict(session.parameters.values)
                self._parameter_checks = check_parameters(session, self._setup)
            self.checks = [
                *self._parameter_checks,
                *check_traffic(session, self._setup, now, self.driver.driving),
                *check_dvl_feed(self.dvl, self._setup.dvl, now),
                *self.findings,
                self._model_checks[not session.simulated],
                *self._placement,
                *self._ambiguity(now),
            ]

    def _ambiguity(self, now: float) -> list[Check]:
        heard = sorted(system for system, t in self._vehicles.items() if now - t < LINK_TIMEOUT)
        if self._setup.system or len(heard) < 2:
            return []
        detail = f"systems {' and '.join(map(str, heard))} share this link"
        return [Check("vehicles", "failed", detail, "choose one with system:= or --system")]

    def arm(self, now: float, armed: bool) -> Command | str:
        """The pending command, or why none was sent."""
        if (session := self.session) is None:
            return NO_LINK
        if armed and not session.armed:
            if not self.checks:
                return CHECKING
            if ambiguous := self._ambiguity(now):
                return str(ambiguous[0])
            if not centred(session.channels):  # ArduSub would arm, and the thrusters start at once
                return f"the channels read {session.channels}; centre the sticks"
        if not armed:
            self.driver.stop("the operator disarmed")
        return session.arm(armed)

    def set_mode(self, mode: str) -> Command | str:
        if (name := mode.strip().upper().replace("-", "_")) not in MODE_NUMBERS:
            return f"unknown mode '{mode}'; choose from: {', '.join(MODE_NUMBERS)}"
        self.driver.stop("the operator set the mode")
        self._end_handover()  # first, so that the operator's choice is the one that stands
        return self.session.set_mode(name) if self.session else NO_LINK

    def _blocked(self, now: float, excusing: bool = False) -> str:
        if (session := self.session) is None:
            return NO_LINK
        if not self.checks:
            return CHECKING
        if not self._setup.sticks_steer and session.senders.present(now, "stick"):
            return STICK
        for check in self.checks:
            if check.level == "failed" and not (excusing and check.parameters):
                return str(check)
        if now - session.answered > MAX_UNANSWERED:
            return UNANSWERED
        if self._handover and self._handover.overruled:
            return f"the mode was changed to {session.mode}"
        if session.mode not in PILOT_MODES:
            advice = "choose one that a pilot steers, such as MANUAL"
            if not (self._setup.sticks_steer and session.mode in ERRANDS):
                return f"the mode is {session.mode}; {advice}"
            if session.failsafe_mode:
                return f"a failsafe may have chosen the mode, {session.mode}; {advice}"
        return "" if session.armed else "the vehicle is disarmed"

    @property
    def delay(self) -> float:
        """Seconds that the link adds to a state's age, until its answer reaches the autopilot."""
        return self.session.delay.seconds if self.session else 0.0

    def state(self, now: float) -> Autopilot:
        excusing = self.excuses_failsafes and not self.driver.driving
        blocked = self.driver.fault or self._blocked(now, excusing)
        if (session := self.session) is None:
            return Autopilot(blocked=blocked)
        depth = (session.pressure - ATMOSPHERE) / (self._density * GRAVITY)
        leak = now - session.leak_time < LEAK_MEMORY
        reported = session.armed, session.mode, leak, depth, session.voltage, session.pwm
        return Autopilot(True, *reported, blocked, session.simulated)

    def take_packets(self) -> list[bytes]:
        return self._us.take()

    def take_readings(self) -> list[Reading]:
        """Held back while commands do not arrive, or the controller would push ever harder."""
        readings: list[Reading] = []
        if (session := self.session) and session.readings:
            until = session.answered + UNHEARD if self.driver.driving else math.inf
            readings = list(takewhile(lambda each: each.t <= until, session.readings))
            del session.readings[: len(readings)]
        return readings

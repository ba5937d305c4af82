"""What is known of one autopilot since its last boot. No I/O, and no thrust commands."""

import math
from collections import deque
from collections.abc import Callable
from itertools import islice
from operator import attrgetter

from wavehold.ardusub.accel_filter import AccelLead
from wavehold.ardusub.delay import LinkDelay
from wavehold.ardusub.joystick import BUTTON_PARAMETERS, Joystick
from wavehold.ardusub.protocol import (
    COUPLING,
    LEAK_TEXT,
    MODE_NUMBERS,
    MODES,
    PRESSURE_MESSAGES,
    RC_MAP,
    RC_RANGES,
    Channels,
    Endpoint,
    Message,
    channels_of,
    mavlink,
    message_id,
)
from wavehold.ardusub.requests import Command, Commands, Parameters, Streams
from wavehold.ardusub.senders import Senders
from wavehold.core.clock import ClockMap
from wavehold.core.frames import scale
from wavehold.core.readings import Heading, Imu, Magnetic, Pressure, Reading
from wavehold.core.state import ATMOSPHERE, GRAVITY
from wavehold.vehicle.parameters import Vehicle

GCS_ID_NAMES = ("MAV_GCS_SYSID", "SYSID_MYGCS")  # from 4.7, and before
PARAMETER_NAMES = (
    *GCS_ID_NAMES,
    "BARO_PRIMARY",
    "INS_ACCEL_FILTER",
    "BARO_SPEC_GRAV",
    "COMPASS_USE",
    COUPLING,
    *(f"BARO{number}_GND_PRESS" for number in (1, 2, 3)),
    *("FRAME_CONFIG", "ACRO_YAW_P", "MOT_PWM_MIN", "MOT_PWM_MAX", "SIM_SPEEDUP"),
    *("FS_PILOT_INPUT", "FS_PILOT_TIMEOUT", "FS_GCS_ENABLE", "FS_LEAK_ENABLE"),
    *("RC_OVERRIDE_TIME", "RC_OPTIONS", "RC_PROTOCOLS"),
    *RC_RANGES,
    *(f"LEAK{n}_PIN" for n in (1, 2, 3)),
    *RC_MAP,
)
# Rates in Hz. The heartbeat is fast because only it reports a disarm or a change of mode.
STREAMS = {
    "HEARTBEAT": 10,
    "ATTITUDE": 10,
    "RC_CHANNELS": 10,
    "SERVO_OUTPUT_RAW": 10,
    "SYS_STATUS": 5,
}
IMU_FIELDS = ("xgyro", "ygyro", "zgyro", "xacc", "yacc", "zacc")
_imu_counts = attrgetter(*IMU_FIELDS)
_motor_outputs = attrgetter(*(f"servo{motor}_raw" for motor in range(1, 9)))
DEPTH_RATE = 10  # ArduSub reads its barometers no faster
# A barometer gives the mean over its last period, which is then sent at some point in the next.
DEPTH_AGE = 0.1
LEAK_MEMORY = 25.0  # ArduSub repeats its warning every 20 s
VOLTAGE_TIME = 0.5
PING_PERIOD, VERSION_PERIOD = 0.1, 0.5
PLAUSIBLE_AIR, PLAUSIBLE_WATER = (6e4, 1.1e5), (900, 1300)
FRESH_WATER = 1000.0
MILLIGAUSS = 1e-7  # teslas
# Seconds without a message in which the link has stalled, and the most that jitter holds one up.
STALL, JITTER = 0.06, 0.03
# A download is under way for this many seconds after each of its messages. Until it has lasted
# MAX_DOWNLOAD, the delay that it causes is not taken for the link's own.
DOWNLOAD_MEMORY, MAX_DOWNLOAD = 0.5, 60.0
BY_NAME = 65535  # the index of a parameter that was asked for alone
# What ArduSub says when a button changes the meaning of the sticks, and its name for that state.
JOYSTICK_TEXTS = {
    "#Input Hold Set": ("InputHold", True),
    "#Input Hold Disabled": ("InputHold", False),
    "#Attitude Control": ("RollPitch", True),
    "#Movement Control": ("RollPitch", False),
}


class Session:
    def __init__(
        self, now: float, us: Endpoint, system: int, vehicle: Vehicle, as_density: float | None
    ) -> None:
        """Pressure is scaled so that `as_density` turns it into the autopilot's depth, if given."""
        self._as_density = as_density
        self.system, self.began, self.heard = system, now, now
        self.parameters = Parameters(us, system, PARAMETER_NAMES)
        self.buttons = Parameters(us, system, BUTTON_PARAMETERS)
        """Read after the others, since no hold needs to wait for them."""
        self.joystick = Joystick(self.buttons.values)
        self.streams = Streams(us, system)
        self.commands, self.senders, self.clock = Commands(us, system), Senders(), ClockMap()
        for name, rate in STREAMS.items():
            self.streams.want(name, rate)
        self.expect(vehicle)
        self.armed, self.mode = False, ""
        self.failsafe_mode = False
        """Whether a failsafe has been active at any time in this mode, so may have chosen it."""
        self.heave_filtered = True
        """Whether a mode that holds depth may have left its 2 Hz filter on the throttle."""
        self.version: tuple[int, int, int] | None = None
        self.pwm, self.angles = (0,) * 8, (math.nan,) * 3
        self.channels: Channels = (0,) * 6
        self.measured_pressure = ATMOSPHERE
        """As the sensor last gave it, before any correction."""
        self.pressure = self.voltage = self.current = math.nan
        self.depth_sensor_healthy = self.range_finder_failed = False
        self.round_trips: deque[float] = deque(maxlen=100)
        self.delay = LinkDelay()
        """From sending until the autopilot has it, on the clock of the readings' stamps."""
        self.imu_time, self.imu_age = now, 0.0
        """When the last IMU sample arrived, and how long it had been held up."""
        self.answered = now
        """When we sent the newest ping that has come back, so when the link last worked."""
        self.last_text = ""
        self.leak_time = -math.inf
        self.readings: list[Reading] = []
        """Stamped on the same clock as `now`. The caller empties it."""
        self._us, self._next_ping, self._next_version = us, now, now
        self._stall_end = self._download_began = self._download_heard = -math.inf
        self._heading: float | None = None
        self._lead = AccelLead()
        self._pings: deque[int] = deque(maxlen=30)
        self._handlers: dict[str, Callable[[float, Message], None]] = {
            "HEARTBEAT": self._on_heartbeat,
            "RAW_IMU": self._on_imu,
            "ATTITUDE": self._on_attitude,
            "SERVO_OUTPUT_RAW": self._on_outputs,
            "RC_CHANNELS": self._on_channels,
            "SYS_STATUS": self._on_status,
            "STATUSTEXT": self._on_text,
            "NAMED_VALUE_FLOAT": lambda _, message: self._on_named(message.name, message.value > 0),
            "TIMESYNC": self._on_pong,
            "AUTOPILOT_VERSION": self._on_version,
            "PARAM_VALUE": self._on_parameter,
            "LOG_DATA": self._on_download,
            "COMMAND_ACK": lambda _, message: self.commands.on_message(message),
        } | dict.fromkeys(PRESSURE_MESSAGES, self._on_pressure)

    def expect(self, vehicle: Vehicle) -> None:
        """Ask for what this vehicle needs."""
        motors = range(1, len(vehicle.thrusters.positions) + 1)
        self.parameters.want(
            name for n in motors for name in (f"MOT_{n}_DIRECTION", f"SERVO{n}_FUNCTION")
        )
        if self.streams.wanted.get("RAW_IMU") != vehicle.imu.rate:
            self.streams.want("RAW_IMU", vehicle.imu.rate, polled=True)

    @property
    def frame_config(self) -> int | None:
        """None until the autopilot has told it."""
        value = self.parameters.values.get("FRAME_CONFIG")
        return None if value is None else int(value)

    @property
    def slow_round_trip(self) -> float:
        """The longest of the last second's."""
        return max(islice(reversed(self.round_trips), 10), default=math.inf)

    def downloading(self, now: float) -> bool:
        """Whether some client's download of the parameters or a log holds up our messages."""
        going = now - self._download_heard < DOWNLOAD_MEMORY
        return going and now - self._download_began < MAX_DOWNLOAD

    def sent_at(self, now: float) -> float:
        """When another program on the vehicle sent what arrives now, on the readings' clock."""
        after_last_imu = min(self.imu_time - self.imu_age + 0.005, now)
        if now - self.heard > STALL or now - self._stall_end < STALL:
            return after_last_imu
        # The autopilot's messages may also wait in a queue of its own, which others do not share.
        return max(after_last_imu, now - JITTER)

    @property
    def gcs_id(self) -> int | None:
        """The only system id whose overrides the autopilot takes."""
        for name in GCS_ID_NAMES:
            if 1 <= (value := self.parameters.values.get(name, 0)) <= 255:
                return int(value)
        return None

    @property
    def simulated(self) -> bool:
        return "SIM_SPEEDUP" in self.parameters.values

    @property
    def density(self) -> float:
        """Of the water, as the pilot has set it."""
        density = FRESH_WATER * self.parameters.values.get("BARO_SPEC_GRAV", 1.0)
        return density if PLAUSIBLE_WATER[0] <= density <= PLAUSIBLE_WATER[1] else FRESH_WATER

    @property
    def depth_message(self) -> str | None:
        """ArduSub makes its water sensor the primary barometer, whichever index that has."""
        index = self.parameters.values.get("BARO_PRIMARY")
        return PRESSURE_MESSAGES[int(index)] if index in (0, 1, 2) else None

    def on_message(self, now: float, message: Message) -> None:
        if (message.get_srcSystem(), message.get_srcComponent()) == (self.system, 1):
            if now - self.heard > STALL:
                self._stall_end = now
            self.heard, kind = now, message.get_type()
            self.streams.on_message(now, kind)
            if handle := self._handlers.get(kind):
                handle(now, message)
        elif message.get_srcSystem() == self.gcs_id:
            self.senders.on_message(now, message, self.system)

    def step(self, now: float) -> None:
        if (depth := self.depth_message) and depth not in self.streams.wanted:
            self.streams.want(depth, DEPTH_RATE, polled=True)
        for requests in (self.parameters, self.streams, self.commands):
            requests.step(now)
        if self.parameters.complete:
            self.buttons.step(now)
        if now >= self._next_ping:
            self._next_ping = now + PING_PERIOD
            self._pings.append(round(now * 1e9))
            self._us.mav.timesync_send(0, self._pings[-1])
        if self.version is None and now >= self._next_version:
            self._next_version = now + VERSION_PERIOD
            self.commands.send(mavlink.MAV_CMD_REQUEST_MESSAGE, message_id("AUTOPILOT_VERSION"))

    def arm(self, armed: bool) -> Command:
        self.last_text = ""
        return self.commands.send(mavlink.MAV_CMD_COMPONENT_ARM_DISARM, armed)

    def set_mode(self, mode: str) -> Command:
        self.last_text = ""
        return self.commands.send(mavlink.MAV_CMD_DO_SET_MODE, 1, MODE_NUMBERS[mode])

    def _on_heartbeat(self, _: float, message: Message) -> None:
        self.armed = bool(message.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        last_mode, self.mode = self.mode, MODES.get(message.custom_mode, str(message.custom_mode))
        critical = message.system_status == mavlink.MAV_STATE_CRITICAL
        self.failsafe_mode = critical or (self.failsafe_mode and self.mode == last_mode)
        self.joystick.input_held &= self.armed
        if not self.armed or self.mode != "MANUAL":  # which alone leaves that filter as it is
            self.heave_filtered = self.armed and self.mode not in ("STABILIZE", "ACRO")

    def _on_parameter(self, now: float, message: Message) -> None:
        is_button = message.param_id.startswith("BTN")
        (self.buttons if is_button else self.parameters).on_message(message)
        if message.param_index != BY_NAME:
            self._on_download(now, message)

    def _on_download(self, now: float, _: Message) -> None:
        if now - self._download_heard > DOWNLOAD_MEMORY:
            self._download_began = now
        self._download_heard = now

    def _on_imu(self, now: float, message: Message) -> None:
        t = self.clock.ours(message.time_usec / 1e6)
        if not (t <= now and self.downloading(now)):
            t = self.clock.map(message.time_usec / 1e6, now)
        self.imu_time, self.imu_age = now, now - t
        counts = _imu_counts(message)
        # The autopilot truncates towards zero, so add half a count or small motions would shrink.
        values = [(n + math.copysign(0.5, n)) / 1000 if n else 0.0 for n in counts]
        cutoff = self.parameters.values.get("INS_ACCEL_FILTER", 0.0)
        force = self._lead.step(message.time_usec / 1e6, scale(values[3:], GRAVITY), cutoff)
        self.readings.append(Imu(t, scale(values, 1.0), force))
        if self._heading is not None:
            self.readings.append(Heading(t, self._heading))
            self._heading, field = None, (message.xmag, message.ymag, message.zmag)
            if any(field) and self.parameters.values.get("COMPASS_USE"):
                self.readings.append(Magnetic(t, scale(field, MILLIGAUSS)))

    def _on_attitude(self, _: float, message: Message) -> None:
        self.angles, self._heading = (message.roll, message.pitch, message.yaw), message.yaw

    def _on_pressure(self, now: float, message: Message) -> None:
        values = self.parameters.values
        if message.get_type() != self.depth_message:
            return
        self.measured_pressure = 100 * message.press_abs
        if not self.parameters.complete:
            return
        # Correct for the day's air pressure as measured at boot, unless it booted under water.
        air = values.get(f"BARO{int(values['BARO_PRIMARY']) + 1}_GND_PRESS", 0.0)
        offset = air - ATMOSPHERE if PLAUSIBLE_AIR[0] < air < PLAUSIBLE_AIR[1] else 0.0
        share = self._as_density / self.density if self._as_density else 1.0
        self.pressure = ATMOSPHERE + share * (self.measured_pressure - offset - ATMOSPHERE)
        self.readings.append(Pressure(now - self.imu_age - DEPTH_AGE, self.pressure))

    def _on_channels(self, _: float, message: Message) -> None:
        self.channels = channels_of(message)

    def _on_outputs(self, _: float, message: Message) -> None:
        if message.port == 0:
            self.pwm = _motor_outputs(message)

    def _on_status(self, _: float, message: Message) -> None:
        sensor = mavlink.MAV_SYS_STATUS_SENSOR_ABSOLUTE_PRESSURE
        self.depth_sensor_healthy = bool(message.onboard_control_sensors_health & sensor)
        failed = message.onboard_control_sensors_present & ~message.onboard_control_sensors_health
        self.range_finder_failed = bool(failed & mavlink.MAV_SYS_STATUS_SENSOR_LASER_POSITION)
        self.current = message.current_battery / 100 if message.current_battery >= 0 else math.nan
        # Without a battery monitor, or on USB power, it reads 0, 65535 or next to nothing.
        millivolts = message.voltage_battery
        volts = millivolts / 1000 if 6000 < millivolts < 60000 else math.nan
        share = 1 / (1 + VOLTAGE_TIME * STREAMS["SYS_STATUS"])
        known = not math.isnan(self.voltage)
        self.voltage = self.voltage + share * (volts - self.voltage) if known else volts

    def _on_text(self, now: float, message: Message) -> None:
        self.last_text = message.text
        if LEAK_TEXT in message.text:
            self.leak_time = now
        elif message.text in JOYSTICK_TEXTS:
            self._on_named(*JOYSTICK_TEXTS[message.text])

    def _on_named(self, name: str, on: bool) -> None:
        if name == "InputHold":
            self.joystick.input_held = on
        elif name == "RollPitch":
            self.joystick.steers_attitude = on

    def _on_pong(self, now: float, message: Message) -> None:
        if message.tc1 and message.ts1 in self._pings:
            sent, received = message.ts1 / 1e9, self.clock.ours(message.tc1 / 1e9)
            if not self.downloading(now) or now - sent < min(self.round_trips, default=math.inf):
                self.round_trips.append(now - sent)
            self.answered = max(self.answered, sent)
            # A mapped stamp is late by the least delay on the way back, as a state's is. So this
            # counts that once, and leaves out the jitter, which the state's own age shows.
            if not math.isnan(received):
                self.delay.add((received if sent <= received <= now else now) - sent)

    def _on_version(self, _: float, message: Message) -> None:
        number = message.flight_sw_version
        self.version = (number >> 24, number >> 16 & 255, number >> 8 & 255)

"""A stand-in for ArduSub that speaks real MAVLink and copies what SITL was seen to do.

That includes the hazards: it streams nothing until asked, takes overrides from one system id
only, keeps the last thrust on a release, and lets any sender under that id quiet its failsafes.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from wavehold.ardusub.accel_filter import filter_delay
from wavehold.ardusub.protocol import (
    ARDUSUB,
    LEAK_TEXT,
    LEAVE_CHANNEL,
    MODES,
    NEUTRAL_CHANNELS,
    PILOT_FAILSAFE_TEXT,
    RC_MAP,
    RC_RANGES,
    Endpoint,
    Message,
    channels_of,
    from_channels,
    mavlink,
    message_id,
)
from wavehold.control.stabilize import Stabilize
from wavehold.core.frames import from_euler, to_euler
from wavehold.core.state import ATMOSPHERE, GRAVITY, Array, Reference, State
from wavehold.sim.sitl.process import WATER_DENSITY, Frame
from wavehold.sim.sitl.stand_in_joystick import (
    ARM,
    ARM_TOGGLE,
    DISARM,
    MODE_BUTTONS,
    StandInJoystick,
    stock_buttons,
)
from wavehold.vehicle.mixer import NEUTRAL_PWM, Mixer, shipped_frames

SPOOL_TIME, RC_PERIOD, BAROMETER_PERIOD = 0.5, 0.02, 0.1
# A download of this many parameters slows the streams, and fills a queue that drains at this rate.
PARAMETER_COUNT, DOWNLOAD_SLOWDOWN, QUEUE_PACKETS, PACKET_RATE = 1400, 4, 360, 800
THROTTLE_FILTER_TIME = 0.08  # of the 2 Hz filter that a depth-holding mode leaves behind
IMU_CUTOFF = 20  # Hz
HEAVY = 2  # FRAME_CONFIG
STREAMS = (
    "HEARTBEAT",
    "RAW_IMU",
    "ATTITUDE",
    "SCALED_PRESSURE",
    "SCALED_PRESSURE2",
    "RC_CHANNELS",
    "SERVO_OUTPUT_RAW",
    "SYS_STATUS",
)


def factory_parameters(modern: bool, motors: int = 8) -> dict[str, float]:
    values: dict[str, float] = {
        "MAV_GCS_SYSID" if modern else "SYSID_MYGCS": 255,
        "FRAME_CONFIG": HEAVY,
        "BARO_PRIMARY": 1,  # as on a Pixhawk, whose first barometer is inside the hull
        "INS_ACCEL_FILTER": IMU_CUTOFF,
        "BARO_SPEC_GRAV": 1,
        "BARO1_GND_PRESS": ATMOSPHERE,
        "BARO2_GND_PRESS": ATMOSPHERE,
        "ACRO_YAW_P": 3.375,
        "MOT_PWM_MIN": 1100,
        "MOT_PWM_MAX": 1900,
        "FS_PILOT_INPUT": 2,
        "FS_PILOT_TIMEOUT": 3,
        "FS_GCS_ENABLE": 2,
        "FS_LEAK_ENABLE": 1,
        "RC_OVERRIDE_TIME": 3,
        "RC_OPTIONS": 0,
        "SIM_SPEEDUP": 1,
        "SIM_BATT_VOLTAGE": 16,
        "LEAK1_PIN": 27,
        "LEAK1_LOGIC": 0,
        "RC_PROTOCOLS": 0,
    }
    for n in range(1, 9):
        values |= {f"MOT_{n}_DIRECTION": 1, f"SERVO{n}_FUNCTION": 32 + n if n <= motors else 0}
    values |= stock_buttons(32 if modern else 16)
    return values | RC_RANGES | (RC_MAP if modern else {"RC3_TRIM": 1100})


class StandIn:
    name = "a stand-in for ArduSub"

    def __init__(
        self, parameters: Mapping[str, float], version: tuple[int, int] = (4, 7), system: int = 1
    ) -> None:
        self._version, self.system, self._modern = version, system, version >= (4, 7)
        frames = {float(frame.frame_config): frame for frame in shipped_frames()}
        self._mixer = Mixer(frames.get(parameters.get("FRAME_CONFIG", HEAVY), frames[HEAVY]))
        self._motor_count = len(self._mixer.factors)
        self.parameters = factory_parameters(self._modern, self._motor_count) | dict(parameters)
        self.reboot()

    def reboot(self) -> None:
        self._endpoint = Endpoint(self.system, 1)
        self._endpoint.write(b"\nInit ArduSub\n")
        self._mav, self._t = self._endpoint.mav, 0.0
        self.mode, self._armed_at = "MANUAL", math.inf
        self._overrides, self._channels = list(NEUTRAL_CHANNELS), NEUTRAL_CHANNELS
        self._throttle, self._throttle_filtered = float(NEUTRAL_PWM), False
        self._pilot_time = self._station_time = -math.inf
        self._leak_warning, self._to_download = 0.0, 0
        self._requested: list[str] = []
        self._pilot_lost, self._station_lost = True, False
        self._periods = {"HEARTBEAT": 1.0}
        self._due = dict.fromkeys((*STREAMS, "rc", "barometer"), 0.0)
        self._imu: Array = np.array([0, 0, 0, 0, 0, -GRAVITY])
        self._depths, self._depth = [0.0], 0.0
        self._still = np.zeros(self._motor_count)
        self._stabilize, self._level = Stabilize(), Reference()
        self._manual: tuple[tuple[int, ...], Array] = (NEUTRAL_CHANNELS, self._still)
        self.joystick = StandInJoystick(self.parameters)
        self.outputs = [NEUTRAL_PWM] * 8

    def close(self) -> None:
        pass

    @property
    def armed(self) -> bool:
        return self._armed_at <= self._t

    def _now_due(self, name: str, period: float) -> bool:
        if due := self._t >= self._due[name] - 1e-9:
            self._due[name] = max(self._due[name] + period, self._t + period / 2)
        return due

    def step(self, dt: float, frame: Frame, uplink: list[bytes]) -> tuple[Sequence[int], bytes]:
        self._t += dt
        self._frame = frame
        sample = np.array([*frame.gyro, *frame.accel])
        self._imu += (sample - self._imu) * dt / (dt + filter_delay(IMU_CUTOFF))
        self._depths.append(frame.position[2])
        if self._now_due("barometer", BAROMETER_PERIOD):
            self._depth, self._depths = sum(self._depths) / len(self._depths), []
        if self._now_due("rc", RC_PERIOD):
            self._check_failsafes()
            self._channels = tuple(self._overrides)
            self._signs = [self.parameters[f"MOT_{n}_DIRECTION"] for n in range(1, 9)]
        self._filter_throttle(dt)
        motors = zip(self._motors().tolist(), self._signs, strict=False)
        self.outputs = [int(NEUTRAL_PWM + offset * sign) for offset, sign in motors]
        self.outputs += [0] * (8 - self._motor_count)
        for message in self._endpoint.parse(b"".join(uplink)) if uplink else ():
            self._on_message(message)
        slowdown = DOWNLOAD_SLOWDOWN if self._to_download else 1
        for name, period in self._periods.items():
            if self._now_due(name, period * slowdown) or name in self._requested:
                self._stream(name)
        self._requested.clear()
        return self.outputs, b"".join(self._transmit(dt))

    def _transmit(self, dt: float) -> list[bytes]:
        queue, count = self._endpoint.outbox, round(PACKET_RATE * dt)
        for _ in range(min(self._to_download, QUEUE_PACKETS - len(queue), 2 * count)):
            self._to_download -= 1
            self._mav.param_value_send(b"OTHER", 0, 9, PARAMETER_COUNT, self._to_download)
        if self._to_download or len(queue) > 10 * count:
            return [queue.popleft() for _ in range(min(count, len(queue)))]
        return self._endpoint.take()

    def _filter_throttle(self, dt: float) -> None:
        if not self.armed or self.mode != "MANUAL":
            self._throttle_filtered = self.armed and self.mode not in ("STABILIZE", "ACRO")
        lag = THROTTLE_FILTER_TIME if self._throttle_filtered else 0.0
        self._throttle += (self._channels[2] - self._throttle) * dt / (dt + lag)

    def _motors(self) -> Array:
        frame, live = self._frame, self._t - self._armed_at > SPOOL_TIME
        if self.mode == "MANUAL" or not live:
            self._level.attitude = None
            channels = (*self._channels[:2], round(self._throttle), *self._channels[3:])
            if self._manual[0] != channels:
                self._manual = (channels, self._mixer.mix(from_channels(channels)))
            return self._manual[1] if live else self._still
        if self._level.attitude is None:
            self._level = Reference(attitude=from_euler(0.0, 0.0, to_euler(frame.attitude)[2]))
            self._stabilize.reset()
        state = State(self._t, frame.position, frame.attitude, (0, 0, 0, *frame.gyro))
        command = self._stabilize.step(state, self._level)
        command[:3] = from_channels(self._channels)[:3]
        command[2] = -0.3 if self.mode == "SURFACE" else command[2]
        return self._mixer.mix(command)

    def _check_failsafes(self) -> None:
        values = self.parameters
        # Before 4.7, the pilot-input failsafe is compiled out of SITL.
        action = values["FS_PILOT_INPUT"] if self._modern or "SIM_SPEEDUP" not in values else 0
        lost = bool(action) and self._t - self._pilot_time > values["FS_PILOT_TIMEOUT"]
        if lost and not self._pilot_lost:
            self._send_text(PILOT_FAILSAFE_TEXT)
            self._overrides = list(NEUTRAL_CHANNELS)
            self._armed_at = math.inf if action == 2 else self._armed_at
        self._pilot_lost = lost
        lost = math.inf > self._t - self._station_time > (5 if self._modern else 2.5)
        fires = lost and self.armed and not self._station_lost
        if fires and values["FS_GCS_ENABLE"] == 2:
            self._armed_at = math.inf
        self._station_lost = lost and (fires or self._station_lost)
        # As in SITL, a leak is made by inverting the probe's logic.
        if values["LEAK1_LOGIC"] and values["FS_LEAK_ENABLE"] and self._t > self._leak_warning + 20:
            self._leak_warning = self._t
            if values["FS_LEAK_ENABLE"] == 2 and self.armed:
                self._set_mode("SURFACE")
            self._send_text(LEAK_TEXT)

    def _send_text(self, text: str) -> None:
        self._mav.statustext_send(mavlink.MAV_SEVERITY_CRITICAL, text.encode())

    def _on_message(self, message: Message) -> None:
        kind, values = message.get_type(), self.parameters
        station = message.get_srcSystem() == values.get("MAV_GCS_SYSID", values.get("SYSID_MYGCS"))
        target = getattr(message, "target_system", getattr(message, "target", 0))
        if target not in (0, self.system):
            return
        if station and kind in ("HEARTBEAT", "RC_CHANNELS_OVERRIDE", "MANUAL_CONTROL"):
            self._station_time = self._t
        if station and kind == "RC_CHANNELS_OVERRIDE":
            pairs = zip(channels_of(message), self._overrides, strict=True)
            self._overrides = [old if new in (0, LEAVE_CHANNEL) else new for new, old in pairs]
            self._pilot_time = self._t
        elif station and kind == "MANUAL_CONTROL":
            for function in self.joystick.buttons(message):
                if function in MODE_BUTTONS:
                    self._set_mode(MODE_BUTTONS[function])
                elif function in (ARM, DISARM, ARM_TOGGLE):
                    self._arm(function == ARM or (function == ARM_TOGGLE and not self.armed))
            self._overrides = list(self.joystick.channels(message))
            self._pilot_time = self._t
        elif kind in ("PARAM_REQUEST_READ", "PARAM_SET") and message.param_id in values:
            name = message.param_id
            values[name] = message.param_value if kind == "PARAM_SET" else values[name]
            self._mav.param_value_send(name.encode(), values[name], 9, len(values), 65535)
        elif kind == "PARAM_REQUEST_LIST":
            self._to_download = PARAMETER_COUNT
        elif kind == "TIMESYNC" and not message.tc1:
            self._mav.timesync_send(round(self._t * 1e9), message.ts1)
        elif kind == "REQUEST_DATA_STREAM":
            self._periods |= dict.fromkeys(STREAMS[1:], 1 / max(message.req_message_rate, 1))
        elif kind == "COMMAND_LONG":
            done = self._execute(message)
            result = mavlink.MAV_RESULT_ACCEPTED if done else mavlink.MAV_RESULT_FAILED
            sender = message.get_srcSystem(), message.get_srcComponent()
            self._mav.command_ack_send(message.command, result, 0, 0, *sender)

    def _arm(self, armed: bool) -> bool:
        off_centre = abs(self._channels[2] - NEUTRAL_PWM) > 30
        if armed and not self.armed and self._modern and off_centre:
            self._send_text("Arm: Throttle not centered")
            return False
        self._armed_at = min(self._armed_at, self._t) if armed else math.inf
        return True

    def _set_mode(self, mode: str) -> bool:
        if mode == "AUTO":  # there is no mission
            return False
        self.mode = mode
        self._requested.append("HEARTBEAT")
        return True

    def _execute(self, command: Message) -> bool:
        kind = command.command
        name = next((each for each in STREAMS if message_id(each) == command.param1), None)
        if kind == mavlink.MAV_CMD_COMPONENT_ARM_DISARM:
            return self._arm(bool(command.param1))
        if kind == mavlink.MAV_CMD_DO_SET_MODE:
            return self._set_mode(MODES.get(int(command.param2), "AUTO"))
        if kind == mavlink.MAV_CMD_SET_MESSAGE_INTERVAL:
            if name is None or command.param2 <= 0:
                return False
            self._periods[name], self._due[name] = command.param2 / 1e6, self._t
        elif kind == mavlink.MAV_CMD_REQUEST_MESSAGE and name:
            self._requested.append(name)
        elif kind == mavlink.MAV_CMD_REQUEST_MESSAGE:
            number = self._version[0] << 24 | self._version[1] << 16
            self._mav.autopilot_version_send(0, number, 0, 0, 0, *[[0] * 8] * 3, 0, 0, 0)
        else:
            return False
        return True

    def _stream(self, name: str) -> None:
        mav, ms, us = self._mav, int(self._t * 1e3), round(self._t * 1e6)
        if name == "HEARTBEAT":
            number = next(number for number, mode in MODES.items() if mode == self.mode)
            flags = 1 + (mavlink.MAV_MODE_FLAG_SAFETY_ARMED if self.armed else 0)
            failsafe = self._pilot_lost or self._station_lost or self._leak_warning
            status = mavlink.MAV_STATE_CRITICAL if failsafe else mavlink.MAV_STATE_ACTIVE
            mav.heartbeat_send(*ARDUSUB, flags, number, status)
        elif name == "RAW_IMU":
            counts = np.concatenate([self._imu[3:] / GRAVITY, self._imu[:3]]) * 1000
            mav.raw_imu_send(us, *counts.clip(-32000, 32000).astype(int).tolist(), 0, 0, 0)
        elif name == "ATTITUDE":
            mav.attitude_send(ms, *to_euler(self._frame.attitude), *self._frame.gyro)
        elif name == "SCALED_PRESSURE":
            mav.scaled_pressure_send(ms, ATMOSPHERE / 100, 0, 3000)
        elif name == "SCALED_PRESSURE2":
            pascals = self.parameters["BARO2_GND_PRESS"] + WATER_DENSITY * GRAVITY * self._depth
            mav.scaled_pressure2_send(ms, pascals / 100, 0, 1500)
        elif name == "RC_CHANNELS":
            mav.rc_channels_send(ms, 0, *self._channels, *[0] * 12, 255)
        elif name == "SERVO_OUTPUT_RAW":
            mav.servo_output_raw_send(us % 2**32, 0, *self.outputs)
        else:
            has_depth = self.parameters["BARO_PRIMARY"] == 1
            sensors = mavlink.MAV_SYS_STATUS_SENSOR_ABSOLUTE_PRESSURE if has_depth else 0
            millivolts = round(1000 * self.parameters["SIM_BATT_VOLTAGE"])
            mav.sys_status_send(sensors, sensors, sensors, 0, millivolts, -1, -1, *[0] * 6)

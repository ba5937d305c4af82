"""The plant with an autopilot in the loop, and a ground station on the tether."""

import math
import os
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from wavehold.ardusub.joystick import Function
from wavehold.ardusub.protocol import NEUTRAL_CHANNELS, Endpoint
from wavehold.control.settings import ControlSettings
from wavehold.control.stabilize import ON_BOARD_RATE
from wavehold.core.errors import WaveholdError
from wavehold.core.frames import to_world
from wavehold.core.readings import Altitude, Dvl, Imu, Pressure, Reading
from wavehold.core.settings import changed
from wavehold.core.state import ATMOSPHERE, GRAVITY, Array
from wavehold.sim import plant as truth
from wavehold.sim.hull import Hull
from wavehold.sim.link import Latency
from wavehold.sim.scenario import Scenario
from wavehold.sim.sensors import Sensors
from wavehold.sim.sitl.poshold import SURFACE_SECONDS, DvlExtension, launch, poshold_parameters
from wavehold.sim.sitl.process import WATER_DENSITY, Firmware, Frame, Sitl, find_binary
from wavehold.sim.sitl.stand_in import StandIn
from wavehold.sim.sitl.station import CENTRED as CENTRED
from wavehold.sim.sitl.station import HOLD_BUTTON, Station
from wavehold.vehicle.mixer import FULL_SCALE, NEUTRAL_PWM
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.power import voltage_gain

STAND_IN = "stand-in"
BOOT_SECONDS = 15.0  # ArduSub reports no leak in its first 20 s
AUTOPILOT_DELAY = 0.01  # from an override to the PWM; the link takes the rest of the command delay


def choose_firmware(ardusub: str) -> str:
    """The user's binary, else the one in $ARDUSUB, else the stand-in."""
    if not (ardusub := ardusub or os.environ.get("ARDUSUB", "")):
        print("note: no SITL binary is named, so a stand-in plays ArduSub", file=sys.stderr)
    return STAND_IN if ardusub in ("", STAND_IN) else find_binary(ardusub)


def check_mode(ardusub: str, mode: str) -> None:
    if (ardusub, mode) == (STAND_IN, "POSHOLD"):
        raise WaveholdError("the stand-in has no POSHOLD; name a SITL binary in $ARDUSUB")


def make_firmware(
    ardusub: str,
    voltage: float,
    ready: bool = True,
    extra: Mapping[str, float] | None = None,
    system: int = 1,
) -> Firmware:
    """`ready` sets the failsafes as `wavehold doctor --fix` would, and a hold button."""
    parameters = {"SIM_BATT_VOLTAGE": voltage, **(extra or {})}
    if ready:
        parameters |= {"FS_PILOT_TIMEOUT": 0.5, "FS_PILOT_INPUT": 1}
        parameters |= {f"BTN{HOLD_BUTTON}_FUNCTION": Function.HOLD.value}
    if ardusub == STAND_IN:
        return StandIn(parameters, system=system)
    return Sitl(ardusub, parameters, system)


def _at_loop_rate(vehicle: Vehicle) -> Vehicle:
    """With an IMU at the autopilot's rate, and of the same noise density."""
    imu, gain = vehicle.imu, (ON_BOARD_RATE / vehicle.imu.rate) ** 0.5
    names = "gyro_noise", "accel_noise", "gyro_vibration", "accel_vibration"
    noise = {name: gain * getattr(imu, name) for name in names}
    return changed(vehicle, imu={"rate": ON_BOARD_RATE, **noise})


class CoSimulation:
    """It routes like BlueOS: the station's packets reach the autopilot, and then the bridge."""

    def __init__(
        self,
        scenario: Scenario,
        firmware: Firmware,
        voltage: float = 16.0,
        extension: DvlExtension | None = None,
        dvl_over_mavlink: bool = False,
    ) -> None:
        """With an `extension`, the autopilot hears the DVL too.

        With `dvl_over_mavlink`, an extension's messages are all that the bridge gets of it.
        """
        if dvl_over_mavlink:
            extension = extension or DvlExtension(scenario.actual)
        self.firmware, self._extension = firmware, extension
        self.station = Station(scenario.seed, firmware.system)
        self._dvl_over_mavlink, self._order = dvl_over_mavlink, np.random.default_rng(scenario.seed)
        self._scenario = scenario = scenario.with_vehicles(_at_loop_rate)
        vehicle = scenario.actual
        self.plant, self._sensors = scenario.make_plant(), self._make_sensors()
        self._untrimmed: Hull | None = None
        self.trim()
        self._gain = voltage_gain(vehicle.thrusters, voltage)
        self._delay = max(vehicle.thrusters.command_delay - AUTOPILOT_DELAY, 0.0)
        self._up, self._down = (Latency(vehicle.link, scenario.seed, way) for way in (0, 1))
        # What is on the tether, each with its time of arrival. Upwards go all packets, and
        # again those of the station.
        self._uplink: deque[tuple[float, list[bytes], list[bytes]]] = deque()
        self._downlink: deque[tuple[float, list[Reading], bytes]] = deque()
        self._depth, self._parser = 0.0, Endpoint(firmware.system, 1)
        self.uplink_works = self.downlink_works = True
        self.uplink_stalls_until = self.downlink_stalls_until = 0.0
        """Until then, what is sent that way queues up."""
        self.tampering: dict[str, Callable[[Any], None]] = {}
        """For faults: changes a kind of MAVLink message in place."""
        self.dvl_fault: Callable[[Dvl], Dvl] | None = None
        self.pwm: Array = np.zeros(len(self.plant.gains))
        """The autopilot's outputs, in microseconds from neutral."""

    def trim(self) -> None:
        """As a pilot would, keep the vehicle from floating up until the thrusters next run."""
        if self._untrimmed is None:
            self._untrimmed = hull = self.plant.hull
            self.plant.hull = hull._replace(displaced=hull.mass)

    def _make_sensors(self) -> Sensors:
        scenario, sea = self._scenario, self._scenario.sea
        bottom = sea.water_depth if self._dvl_over_mavlink else math.inf
        return Sensors(scenario.actual, sea.density, scenario.seed, bottom)

    def boot(self) -> None:
        """At rest on deck, where the autopilot takes its zero of depth and learns its gyros."""
        system = self.firmware.system
        attitude = self.plant.truth[truth.ATTITUDE : truth.VELOCITY].tolist()
        p, q, r, x, y, z = self._sensors.bias.tolist()
        frame = Frame((p, q, r), (x, y, z - GRAVITY), (0, 0, 0), attitude, (0, 0, 0))
        # On hardware the failsafe centres the channels. SITL 4.5 would arm at full thrust.
        self.station.endpoint.mav.rc_channels_override_send(system, 1, *NEUTRAL_CHANNELS, 0, 0)
        for tick in range(ticks := round(BOOT_SECONDS / self.plant.tick)):
            uplink = self.station.endpoint.take() if tick == ticks // 2 else []
            self.firmware.step(self.plant.tick, frame, uplink)
        if self._extension and self._extension.settings:
            sensors, descent = self._make_sensors(), round(SURFACE_SECONDS / self.plant.tick)
            for tick, row in enumerate(launch(self.plant.truth, self.plant.tick)):
                self._step_firmware(
                    row, sensors, self._extension.set_up(system) if tick == descent else []
                )
            self._sensors.bias[:] = sensors.bias

    def _step_firmware(
        self, row: Array, sensors: Sensors, uplink: list[bytes]
    ) -> tuple[Sequence[int], bytes, list[Reading], list[bytes]]:
        """Gives its outputs and its MAVLink, any DVL reading, and the extension's messages."""
        (imu, *readings), values, dvl = sensors.step(row[None]), row.tolist(), list[Reading]()
        assert isinstance(imu, Imu)
        for reading in readings:
            if isinstance(reading, Pressure):
                self._depth = (reading.pascals - ATMOSPHERE) / (WATER_DENSITY * GRAVITY)
            elif isinstance(reading, Dvl):
                dvl.append(self.dvl_fault(reading) if self.dvl_fault else reading)
            elif isinstance(reading, Altitude):
                dvl.append(reading)
        attitude = values[truth.ATTITUDE : truth.VELOCITY]
        position = (*values[truth.POSITION : truth.POSITION + 2], self._depth)
        velocity = to_world(attitude, values[truth.VELOCITY : truth.RATE])
        frame = Frame(imu.rate, imu.specific_force, position, attitude, velocity)
        # It runs on the vehicle, so the tether does not delay it.
        posted = self._extension.post(dvl) if self._extension and dvl else []
        return *self.firmware.step(self.plant.tick, frame, uplink + posted), dvl, posted

    def step(self, uplink: list[bytes]) -> tuple[Array, list[Reading], bytes]:
        """One tick. Gives the truth, any DVL reading, and the MAVLink for the bridge."""
        row = self.plant.step()[0]
        t, due = row[truth.TIME], row[truth.TIME] + self.plant.tick / 2
        topside = self.station.step(t)
        ours = uplink if self.uplink_works else []
        if topside or ours:
            # The last writer wins, and within one tick either may have been last.
            ours_last = not (topside and ours) or self._order.random() < 0.5
            packets = topside + ours if ours_last else ours + topside
            self._uplink.append((self._up.arrival(t) + self._delay, packets, topside))
        arrived, routed = list[bytes](), list[bytes]()
        while self._uplink and max(self._uplink[0][0], self.uplink_stalls_until) < due:
            _, packets, topside = self._uplink.popleft()
            arrived, routed = arrived + packets, routed + topside
        outputs, downlink, dvl, posted = self._step_firmware(row, self._sensors, arrived)
        if self._dvl_over_mavlink:
            dvl, routed = [], routed + posted
        # An output that is not yet live reads 0 or 1000, on which a speed controller stays still.
        offsets = (each - NEUTRAL_PWM for each in outputs[: len(self.pwm)])
        pwm = [each if abs(each) <= FULL_SCALE else 0 for each in offsets]
        if pwm != self.pwm.tolist():
            self.pwm = np.array(pwm, dtype=float)
            self.plant.drive(self.pwm * self._gain)
            if self._untrimmed:
                self.plant.hull, self._untrimmed = self._untrimmed, None
        if self.tampering:
            downlink = self._tamper(downlink)
        downlink += b"".join(routed)
        if dvl or downlink:
            self._downlink.append((self._down.arrival(t), dvl, downlink))
        readings, heard = list[Reading](), b""
        while self._downlink and max(self._downlink[0][0], self.downlink_stalls_until) < due:
            _, dvl, downlink = self._downlink.popleft()
            readings, heard = [*readings, *dvl], heard + downlink
        return row, readings, heard if self.downlink_works else b""

    def _tamper(self, downlink: bytes) -> bytes:
        for message in self._parser.parse(downlink):
            if change := self.tampering.get(message.get_type()):
                change(message)
            self._parser.mav.send(message)
        return b"".join(self._parser.take())

    def close(self) -> None:
        self.firmware.close()
        self.plant.close()


def co_simulate(
    scenario: Scenario,
    ardusub: str,
    settings: ControlSettings,
    mode: str = "",
    voltage: float = 16.0,
    ready: bool = True,
    dvl_over_mavlink: bool = False,
    system: int = 1,
) -> CoSimulation:
    """With the autopilot set up for its own `mode`, if one is to hold the vehicle."""
    check_mode(ardusub, mode)
    if scenario.changes:
        raise WaveholdError("the vehicle cannot change in mid-run with an autopilot in the loop")
    extension = None
    extra: dict[str, float] = {"FRAME_CONFIG": scenario.actual.thrusters.frame.frame_config}
    if mode == "POSHOLD":
        extra |= poshold_parameters(settings.poshold, scenario.vehicle)
        extension = DvlExtension(scenario.actual, settings.poshold)
    firmware = make_firmware(ardusub, voltage, ready, extra, system)
    return CoSimulation(scenario, firmware, voltage, extension, dvl_over_mavlink)

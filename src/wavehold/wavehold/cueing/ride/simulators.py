"""The UDP telemetry of driving and flight simulators, as an IMU in the vehicle would read it."""

import math
import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from wavehold.core.frames import add, body_rates, flip_world, from_euler, scale, to_body
from wavehold.core.state import GRAVITY, Array
from wavehold.cueing.ride.scaling import FOOT
from wavehold.cueing.ride.template import PacketError
from wavehold.logs.gravity import resting_at

MOVING = 0.5  # m/s
# Seconds between two states whose difference is taken as the motion.
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.008, 0.25


class Motion(NamedTuple):
    """Forward-right-down, in SI units. The force is specific force, so it includes gravity."""

    force: Sequence[float]
    rate: Sequence[float]


class NoMotion(Enum):
    PAUSED = auto()  # the simulator says so
    REPEATED = auto()  # the same instant again, which is a pause if it lasts
    OTHER = auto()  # a valid packet that gives no motion


class Decoder:
    """One simulator's packets, in their order. A packet of another format is a `PacketError`."""

    _instant: object = None

    def decode(self, packet: bytes) -> Motion | NoMotion:
        raise NotImplementedError

    def _repeats(self, instant: object) -> bool:
        before, self._instant = self._instant, instant
        return instant == before

    def _frozen(self, state: bytes, velocity: Sequence[float]) -> bool:
        """For a simulator that sends on while paused: a moving vehicle's state must change."""
        return self._repeats(state) and math.hypot(*velocity) > MOVING


def with_gravity(acceleration: Sequence[float], roll: float, pitch: float) -> Sequence[float]:
    if not math.isfinite(roll + pitch):
        return (math.nan,) * 3
    return add(acceleration, resting_at(roll, pitch))


def _require(holds: bool, packet: bytes, expected: str) -> None:
    if not holds:
        raise PacketError(f"its {len(packet)} bytes are not {expected}")


class Forza(Decoder):
    """Body axes right, up and forward, without gravity.

    They are left-handed, so positive turns are nose down, nose right and right side up.
    """

    def decode(self, packet: bytes) -> Motion | NoMotion:
        _require(len(packet) in (232, 311, 323, 324, 331), packet, "Forza's Data Out")
        racing, right, up, forward, q, r, p, pitch, roll = struct.unpack_from(
            "<i16x3f12x3f4x2f", packet
        )
        if racing != 1:
            return NoMotion.PAUSED
        return Motion(with_gravity((forward, right, -up), -roll, -pitch), (-p, -q, r))


class OutSim(Decoder):
    """World axes east, north and up, without gravity. The heading is anticlockwise."""

    def decode(self, packet: bytes) -> Motion | NoMotion:
        _require(len(packet) in (64, 68), packet, "OutSim with 'OutSim Opts 0'")
        time, *values = struct.unpack_from("<I9f", packet)
        if self._repeats(time):
            return NoMotion.REPEATED
        heading, pitch, roll = values[3:6]
        attitude = from_euler(roll, pitch, -heading)
        rate, acceleration = (to_body(attitude, flip_world(values[at:])) for at in (0, 6))
        return Motion(with_gravity(acceleration, roll, pitch), rate)


class BeamNg(Decoder):
    """Acceleration is right, forward and up, without gravity. Angles and rates are as ours."""

    def decode(self, packet: bytes) -> Motion | NoMotion:
        _require(packet[:4] == b"BNG1" and len(packet) >= 88, packet, "BeamNG's MotionSim")
        values = struct.unpack_from("<18f", packet, 4)
        if self._frozen(packet, values[3:6]):
            return NoMotion.REPEATED
        right, forward, up = values[6:9]
        return Motion(with_gravity((forward, right, -up), *values[12:14]), values[15:18])


class _Codemasters(Decoder):
    """A right-handed world with y up.

    The games' g-forces differ in sign and lack an axis, so the motion is taken from the change of
    the velocity and of the car's axes.
    """

    _last: tuple[float, Array, Array] | None = None

    def _motion(
        self, time: float, position: Any, velocity: Any, forward: Any, side: Any
    ) -> Motion | NoMotion:
        if not any(forward):
            return NoMotion.PAUSED
        if not all(abs(math.hypot(*each) - 1) < 0.05 for each in (forward, side)):
            raise PacketError("the car's axes in it are not unit vectors")
        state = np.array([position, velocity, forward, side])
        if self._frozen(state.tobytes(), velocity) or (self._last and time == self._last[0]):
            return NoMotion.REPEATED
        axes = np.array([forward, side, np.cross(forward, side)])
        if axes[2, 1] > 0:  # the side is the right in some games, and the left in others
            axes[1:] *= -1
        before, velocity_before, axes_before = self._last or (-math.inf, state[1], axes)
        if 0 < (interval := time - before) < SHORTEST_INTERVAL:
            return NoMotion.OTHER
        self._last = time, state[1], axes
        if not 0 < interval <= LONGEST_INTERVAL:  # the start, a flashback or a pause
            return NoMotion.OTHER
        middle = (axes + axes_before) / 2
        force = middle @ ((state[1] - velocity_before) / interval + (0, GRAVITY, 0))
        turning = (axes - axes_before) @ middle.T / interval
        return Motion(force.tolist(), (turning[1, 2], turning[2, 0], turning[0, 1]))


class F1(_Codemasters):
    # For each year's format: the header's packet kind, time and player; and the motion's size.
    _FORMATS = (
        {2018: ("<3xB8xf4xB", 1341), 2019: ("<5xB8xf4xB", 1343)}
        | dict.fromkeys((2020, 2021, 2022), ("<5xB8xf4xBx", 1464))
        | dict.fromkeys((2023, 2024, 2025), ("<6xB8xf8xBx", 1349))
    )
    _CAR_BYTES = 60

    def decode(self, packet: bytes) -> Motion | NoMotion:
        year = int.from_bytes(packet[:2], "little")
        header, size = self._FORMATS.get(year, ("", 0))
        start = struct.calcsize(header)
        _require(0 < start <= len(packet), packet, "F1's UDP format of 2018 to 2025")
        kind, time, player = struct.unpack_from(header, packet)
        if kind:
            return NoMotion.OTHER
        _require(len(packet) == size, packet, f"F1's motion packet of {year}")
        if player >= (20 if year < 2020 else 22):  # a spectator
            return NoMotion.PAUSED
        car = struct.unpack_from("<6f6h", packet, start + player * self._CAR_BYTES)
        forward, right = (scale(car[at:], 1 / 32767) for at in (6, 9))
        return self._motion(time, car[:3], car[3:6], forward, right)


class Dirt(_Codemasters):
    def decode(self, packet: bytes) -> Motion | NoMotion:
        _require(len(packet) >= 152, packet, 'DiRT\'s telemetry with extradata="3"')
        time, *car = struct.unpack_from("<f12x3f4x9f", packet)
        return self._motion(time, car[:3], car[3:6], car[9:], car[6:9])


class Wrc(_Codemasters):
    def decode(self, packet: bytes) -> Motion | NoMotion:
        _require(len(packet) == 237, packet, "the default packet of EA Sports WRC")
        time, *car = struct.unpack_from("<8xf37x6f12x6f", packet)
        return self._motion(time, car[:3], car[3:6], car[9:], car[6:9])


class XPlane(Decoder):
    """Rows of eight numbers. The loads are in g, with gravity: up, forward and right."""

    _TIMES, _LOADS, _RATES = 1, 4, 16

    def __init__(self, version: int) -> None:
        self._version = version

    def decode(self, packet: bytes) -> Motion | NoMotion:
        _require(packet[:4] == b"DATA" and len(packet) % 36 == 5, packet, "X-Plane's data output")
        rows = {index: row for index, *row in struct.iter_unpack("<i8f", packet[5:])}
        if not {self._LOADS, self._RATES} <= rows.keys():
            raise PacketError("it lacks row 4 or 16; tick both under Data Output")
        (up, forward, right), rates = rows[self._LOADS][4:7], rows[self._RATES][:3]
        mission_time = rows.get(self._TIMES, [])[2:3]
        if self._repeats((mission_time, up, forward, right, rates)):
            return NoMotion.REPEATED
        # X-Plane 11 sends q, p, r in rad/s, and 12 sends p, q, r in deg/s.
        rate = (rates[1], rates[0], rates[2]) if self._version < 12 else scale(rates, math.pi / 180)
        return Motion(scale((forward, right, -up), GRAVITY), rate)


class FlightGear(Decoder):
    """Big-endian. The force at the pilot's seat is in ft/s², with gravity; rates are Euler's."""

    def decode(self, packet: bytes) -> Motion | NoMotion:
        known = len(packet) >= 408 and int.from_bytes(packet[:4], "big") in (24, 25)
        _require(known, packet, "FlightGear's native-fdm")
        roll, pitch, *values = struct.unpack_from(">36x2f12x3f8x3f12x3f", packet)
        if self._frozen(packet[:112], scale(values[3:], FOOT)):
            return NoMotion.REPEATED
        return Motion(scale(values[6:], FOOT), body_rates(roll, pitch, values[:3]))


@dataclass(frozen=True)
class Simulator:
    decoder: Callable[[], Decoder]
    port: int | None
    spike_force: float | None = None  # where ordinary driving passes the default


SIMULATORS = {
    "forza": Simulator(Forza, 5300),
    "f1": Simulator(F1, 20777, spike_force=70.0),
    "dirt": Simulator(Dirt, 20777),
    "wrc": Simulator(Wrc, 20777),
    "outsim": Simulator(OutSim, 4123),
    "beamng": Simulator(BeamNg, 4444),
    "xplane11": Simulator(lambda: XPlane(11), 49005),
    "xplane12": Simulator(lambda: XPlane(12), 49005),
    "flightgear": Simulator(FlightGear, 5500),
}

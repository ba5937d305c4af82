"""The ways in which a sensor can be wrong and still plausible."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from wavehold.core.frames import add, from_euler, scale, times, to_world
from wavehold.core.readings import Dvl, Heading, Magnetic, Pose, Pressure

PASCALS_A_METRE = 1e4


class Spoiling(NamedTuple):
    """What a fault knows besides the sound reading."""

    first: Any  # the reading at which it began
    seconds: float  # since then
    rng: np.random.Generator

    def noise(self, size: float) -> Any:
        return scale(self.rng.normal(size=3).tolist(), size)


Fault = Callable[[Any, Spoiling], Any]


class Case(NamedTuple):
    sensor: type
    fault: Fault
    fitted: frozenset[type] = frozenset({Dvl})
    """Which of the DVL, motion capture and a magnetometer the vehicle has."""
    from_start: bool = False
    """Whether at engaging it has been wrong all along, and not just for a second."""
    watched: float = 20.0  # seconds
    matters: float | None = None  # the error from which it must be named, if not its sensor's usual


def _dvl(change: Callable[[Any, Spoiling], Any], from_start: bool = True) -> Case:
    return Case(Dvl, lambda r, s: Dvl(r.t, change(r.velocity, s)), from_start=from_start)


def _turned(degrees: float) -> Case:
    turn = from_euler(0.0, 0.0, math.radians(degrees))
    return _dvl(lambda velocity, _: to_world(turn, velocity))


def _scaled(*factors: float) -> Case:
    return _dvl(lambda velocity, _: times(velocity, factors))


def _compass(degrees: Callable[[float], float], **more: Any) -> Case:
    def turn(reading: Heading, spoiling: Spoiling) -> Heading:
        return Heading(reading.t, reading.angle + math.radians(degrees(spoiling.seconds)))

    return Case(Heading, turn, **more)


def _beside_steel(reading: Magnetic, spoiling: Spoiling) -> Magnetic:
    return Magnetic(reading.t, add(reading.field, (0.0, 1e-5 * min(spoiling.seconds / 3, 1), 0.0)))


def _frozen_pose(reading: Pose, spoiling: Spoiling) -> Pose:
    first = spoiling.first
    return Pose(reading.t, add(first.position, spoiling.noise(0.0003)), first.angles)


def _stray_pose(reading: Pose, spoiling: Spoiling) -> Pose | None:
    return None if spoiling.seconds else Pose(reading.t, (9.0, 9.0, 9.0), (0.0, 0.0, 2.0))


_POSE, _BOTH, _FIELD = frozenset({Pose}), frozenset({Pose, Dvl}), frozenset({Dvl, Magnetic})
CASES = {
    **{f"dvl-turned-{degrees}": _turned(degrees) for degrees in (45, 90, 180)},
    "dvl-mirrored": _scaled(1, -1, 1),
    "dvl-forward-right-down": _scaled(1, -1, -1),
    "dvl-negated": _scaled(-1, -1, -1),
    "dvl-tenth": _scaled(0.1, 0.1, 0.1),
    "dvl-in-feet": _scaled(3.28, 3.28, 3.28),
    "dvl-zero": _scaled(0, 0, 0),
    "dvl-zero-2mm-noise": _dvl(lambda _, s: s.noise(0.002)),
    "dvl-zero-8mm-noise": _dvl(lambda _, s: s.noise(0.008)),
    "dvl-no-lock": Case(
        Dvl,
        lambda r, s: Dvl(r.t, (0, 0, 0), scale((1, 1, 1), 7 + s.rng.random())),
        from_start=True,
    ),
    "dvl-offset": _dvl(lambda velocity, _: add(velocity, (0.2, 0.0, 0.0)), from_start=False),
    "dvl-sinking": _dvl(lambda velocity, _: add(velocity, (0.0, 0.0, 0.15)), from_start=False),
    "pressure-zero": Case(Pressure, lambda r, _: Pressure(r.t, 0.0)),
    "pressure-frozen": Case(Pressure, lambda r, s: Pressure(r.t, s.first.pascals)),
    "pressure-jump": Case(Pressure, lambda r, _: Pressure(r.t, r.pascals + PASCALS_A_METRE)),
    "compass-jump": _compass(lambda _: 30.0),
    "compass-beside-steel": _compass(lambda seconds: 10 * min(seconds, 3)),
    "compass-slide": _compass(lambda seconds: 0.35 * seconds, watched=60.0),
    "compass-settling": _compass(
        lambda seconds: 0.35 * seconds,
        fitted=_FIELD,
        from_start=True,
        watched=60.0,
        matters=math.radians(16),
    ),
    "magnetometer-beside-steel": Case(Magnetic, _beside_steel, _FIELD),
    "pose-frozen": Case(Pose, _frozen_pose, _POSE),
    "pose-frozen-with-dvl": Case(Pose, _frozen_pose, _BOTH),
    "pose-jump": Case(Pose, lambda r, _: r._replace(position=add(r.position, (1, 0, 0))), _BOTH),
    "pose-stray": Case(Pose, _stray_pose),
}

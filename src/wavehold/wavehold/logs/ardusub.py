"""What ArduSub's on-board and telemetry logs share."""

from collections.abc import Mapping

import numpy as np

from wavehold.core.state import GRAVITY, Array
from wavehold.logs.log import Log
from wavehold.logs.odometry import MAX_SPEED, USUAL_AGE, is_locked, variance_of

# Bits of the EKF's status, which EKF_STATUS_REPORT shares.
HORIZONTAL_VELOCITY, CONSTANT_POSITION = 2, 128
PASCALS_A_METRE = 1000 * GRAVITY
REPEAT_TIME = 0.03
# The parameter was renamed in 4.1.
PRIMARY_BAROMETER = ("BARO_PRIMARY", "GND_PRIMARY")
# For each barometer's place from 0: its times, its pascals and its name in the log.
Barometers = Mapping[int, tuple[Array, Array, str]]


def is_aided(flags: Array) -> Array:
    bits = flags.astype(int) & (HORIZONTAL_VELOCITY | CONSTANT_POSITION)
    return np.asarray(bits == HORIZONTAL_VELOCITY, dtype=float)


def add_water_pressure(log: Log, barometers: Barometers) -> None:
    """From the barometer that the log names. The others are inside the hull."""
    # ArduSub may send a thermometer's reading as a third barometer, with a pressure of 0.
    working = {place: each for place, each in barometers.items() if (each[1] > 0).any()}
    named = next((name for name in PRIMARY_BAROMETER if name in log.parameters), None)
    if named:
        chosen = [each for place, each in working.items() if place == log.parameters[named]]
        if working and not chosen:
            log.warn(f"the barometer that {named} names was not logged, so there is no pressure")
    else:
        # The first is on the autopilot's board. Of the rest, the water's follows the depth.
        heights = [log.signals[name] for name in ("depth", "position") if name in log.signals]
        least = (
            PASCALS_A_METRE * np.nan_to_num(heights[0].values[:, -1].std()) / 2 if heights else 0
        )
        chosen = [each for place, each in working.items() if place and each[1].std() >= least]
        chosen.sort(key=lambda each: -float(each[1].std()))
    for t, pascals, source in chosen[:1]:
        log.add("pressure", t, np.where(pascals > 0, pascals, np.nan), source)


def add_position_deltas(log: Log, t: Array, rows: Array, source: str) -> None:
    """Each row is a VISION_POSITION_DELTA: seconds, three distances and a confidence."""
    locked = is_locked(rows[:, 0], rows[:, 4])
    rows = rows[locked]
    variance = np.repeat(variance_of(rows[:, 4:]), 3, axis=1)
    add_odometry(log, t[locked], rows[:, 1:4] / rows[:, :1], variance, source)


def add_odometry(log: Log, t: Array, velocity: Array, variance: Array, source: str) -> None:
    """What a DVL's extension sent, at its times of arrival. Add the EKF's signals first."""
    # A message that came by two routes is there twice, with next to no time between.
    repeats = (np.diff(t, prepend=-np.inf) < REPEAT_TIME) & (
        np.diff(velocity, axis=0, prepend=np.nan) == 0
    ).all(axis=1)
    sound = (np.abs(velocity) < MAX_SPEED).all(axis=1) & ~repeats
    if "odometry" in log.signals or not sound.any():
        return
    variance = np.nan_to_num(variance, posinf=0, neginf=0).clip(0)
    log.add("odometry", t[sound], np.hstack([velocity, variance])[sound], source)
    aided = log.signals["aided"].values.any() if "aided" in log.signals else True
    if not (aided and "world_velocity" in log.signals):  # the EKF made no use of it
        for name in ("world_velocity", "aided"):
            log.signals.pop(name, None)
        log.add("velocity", t[sound] - USUAL_AGE, velocity[sound], source)

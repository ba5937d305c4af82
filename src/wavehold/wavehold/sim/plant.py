"""The simulated vehicle: link delay, mixer, thrusters and hull, stepped at the IMU's rate."""

import copy
import math
from collections import deque
from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import (
    Vector,
    add,
    cross,
    from_euler,
    from_rotation_vector,
    multiply,
    normalise,
    scale,
    subtract,
    to_body,
    to_world,
)
from wavehold.core.state import Array, State
from wavehold.sim.flow import Flow, flow_at
from wavehold.sim.hull import Hull, Loads, Motion, accelerate, loads_on, make_hull
from wavehold.sim.link import Latency
from wavehold.sim.sea import Sea, Waves, make_waves
from wavehold.util.compiled import helper, kernel, put, triple
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.thrust import ThrustMap

# The columns of a row of truth. Those from ACCELERATION to FLOOR_GAP are from the tick's middle.
# The row ends with each thruster's force.
TIME, POSITION, ATTITUDE, VELOCITY, RATE = 0, 1, 4, 8, 11
ACCELERATION, SPIN_UP, MEAN_RATE, WATER_ACCELERATION = 14, 17, 20, 23
HEAD, ELEVATION, HEADROOM, FLOOR_GAP, THRUST = 26, 27, 28, 29, 30
RUNAWAY_SPEED = 1e3


@helper
def motion_of(row: Array) -> Motion:
    attitude = (row[ATTITUDE], row[ATTITUDE + 1], row[ATTITUDE + 2], row[ATTITUDE + 3])
    return Motion(triple(row, POSITION), attitude, triple(row, VELOCITY), triple(row, RATE))


@helper
def moved(start: Motion, during: Motion, linear: Vector, angular: Vector, dt: float) -> Motion:
    return Motion(
        add(start.position, scale(to_world(during.attitude, during.velocity), dt)),
        normalise(multiply(start.attitude, from_rotation_vector(scale(during.rate, dt)))),
        add(start.velocity, scale(linear, dt)),
        add(start.rate, scale(angular, dt)),
    )


@helper
def spool(thrust: Array, wanted: Array, lag: float, dt: float) -> None:
    """Let the thrust follow its steady value for `dt`."""
    share = 1 - math.exp(-dt / lag)
    for motor in range(len(thrust)):
        thrust[motor] += share * (wanted[motor] - thrust[motor])


@helper
def record(
    row: Array,
    t: float,
    end: Motion,
    thrust: Array,
    middle: Motion,
    rates: tuple[Vector, Vector],
    flow: Flow,
    loads: Loads,
) -> None:
    """Write a row of truth. `middle` and what follows it are from the tick's middle."""
    for motor in range(len(thrust)):
        row[THRUST + motor] = thrust[motor]
    row[ATTITUDE], row[ATTITUDE + 1], row[ATTITUDE + 2], row[ATTITUDE + 3] = end.attitude
    for column, values in (
        (POSITION, end.position),
        (VELOCITY, end.velocity),
        (RATE, end.rate),
        (ACCELERATION, add(rates[0], cross(middle.rate, middle.velocity))),
        (SPIN_UP, rates[1]),
        (MEAN_RATE, middle.rate),
        (WATER_ACCELERATION, flow.acceleration),
    ):
        put(row, column, values)
    row[TIME], row[HEAD], row[ELEVATION] = t, flow.head, flow.elevation
    row[HEADROOM], row[FLOOR_GAP] = loads.headroom, loads.floor_gap


@kernel
def _integrate(
    hull_fields: Any,
    wave_fields: Any,
    last: Array,
    wanted: Array,
    lag: float,
    dt: float,
    rows: Array,
) -> None:
    """Fill `rows` by the midpoint rule. `wanted` holds each tick's steady thruster forces.

    The first stage only finds the midpoint, so the last midpoint's flow is good enough for it.
    """
    hull, waves = Hull(*hull_fields), Waves(*wave_fields)
    motion, thrust = motion_of(last), last[THRUST:].copy()
    flow = flow_at(waves, last[TIME], motion.position)
    for tick in range(len(rows)):
        t = (round(last[TIME] / dt) + tick + 1) * dt
        linear, angular = accelerate(hull, loads_on(hull, waves, flow, motion, thrust), motion)
        middle = moved(motion, motion, linear, angular, dt / 2)
        spool(thrust, wanted[tick], lag, dt / 2)
        flow = flow_at(waves, t - dt / 2, middle.position)
        loads = loads_on(hull, waves, flow, middle, thrust)
        linear, angular = accelerate(hull, loads, middle)
        motion = moved(motion, middle, linear, angular, dt)
        spool(thrust, wanted[tick], lag, dt / 2)
        record(rows[tick], t, motion, thrust, middle, (linear, angular), flow, loads)


@kernel
def _start_motors(wanted: Array, motors: Array, start_ticks: float) -> None:
    """Hold back the force of a motor that is starting or reversing.

    `motors` has rows for each one's direction, and for the ticks that it still has to wait.
    """
    for forces in wanted:
        for motor in range(len(forces)):
            direction = np.sign(forces[motor]) if abs(forces[motor]) > 1e-6 else 0.0
            if direction != motors[0, motor]:
                motors[0, motor], motors[1, motor] = direction, start_ticks
            forces[motor] *= min(max(1 - motors[1, motor], 0.0), 1.0)
            motors[1, motor] -= 1


def state_of(row: Array, epoch: float = 0.0) -> State:
    return State(
        epoch + row[TIME],
        row[POSITION:ATTITUDE],
        row[ATTITUDE:VELOCITY],
        row[VELOCITY:ACCELERATION],
    )


class Plant:
    """Starts at the hold point, level and moving with the water."""

    def __init__(self, vehicle: Vehicle, sea: Sea, seed: int, duration: float) -> None:
        sea_rng, gain_rng = (np.random.default_rng([seed, stream]) for stream in (0, 1))
        thrusters, motors = vehicle.thrusters, len(vehicle.thrusters.positions)
        self.tick = 1 / vehicle.imu.rate
        self.waves = make_waves(sea, sea_rng, duration)
        self._density, self._latency = sea.density, Latency(vehicle.link, seed, 0)
        self.gain_errors = 1 + thrusters.gain_error * gain_rng.uniform(-1, 1, motors)
        self._motors = np.zeros((2, motors))
        self._take_parameters(vehicle)
        self._ticks = 0
        self.warnings: list[tuple[float, str]] = []
        self._in_transit: deque[tuple[float, Array]] = deque()
        self._wanted: Array = np.zeros(motors)

        position = (0.0, 0.0, sea.vehicle_depth)
        attitude = from_euler(0.0, 0.0, math.radians(sea.vehicle_heading))
        self.truth: Array = np.zeros(THRUST + motors)
        self.truth[POSITION:VELOCITY] = (*position, *attitude)
        self.truth[VELOCITY:RATE] = to_body(attitude, flow_at(self.waves, 0.0, position).velocity)

    def _take_parameters(self, vehicle: Vehicle) -> None:
        thrusters, self.vehicle = vehicle.thrusters, vehicle
        self.hull, self.thrust_map = make_hull(vehicle, self._density), ThrustMap(thrusters)
        self.gains = self.gain_errors * (thrusters.gains or 1.0)
        self._lag, self._delay = thrusters.lag, thrusters.command_delay
        self._start_ticks, self._latency.link = thrusters.start_time / self.tick, vehicle.link

    def become(self, vehicle: Vehicle) -> None:
        """Change in mid-run. The hull stays where it is, even if its centre of gravity moves."""
        shift = subtract(self.vehicle.imu.position, vehicle.imu.position)
        self.truth = self.truth.copy()
        self.truth[POSITION:ATTITUDE] += to_world(self.truth[ATTITUDE:VELOCITY], shift)
        self._take_parameters(vehicle)

    def command(self, command: Array, wait: float = 0.0) -> None:
        """Send axis commands in `wait` seconds. They reach the motors over the link, and stay."""
        now = self._ticks * self.tick
        delay = self._latency.arrival(now + wait) - now + self._delay
        self._send(self.thrust_map.command_forces(command), delay)

    def drive(self, pwm: Array, delay: float = 0.0) -> None:
        """Set the motors, in microseconds from neutral, `delay` seconds from now."""
        self._send(self.thrust_map.forces(pwm), delay)

    def _send(self, forces: Array, delay: float) -> None:
        arrival = self._ticks + round(delay / self.tick, 6)
        self._in_transit.append((arrival, self.gains * forces))

    def __copy__(self) -> "Plant":
        """One that can be stepped ahead without moving this one."""
        twin = object.__new__(Plant)
        vars(twin).update(vars(self), _in_transit=self._in_transit.copy())
        twin._motors, twin._latency = self._motors.copy(), copy.deepcopy(self._latency)
        return twin

    def close(self) -> None:
        """Release whatever moves the vehicle."""

    def step(self, ticks: int = 1) -> Array:
        """Advance, and return a row of truth for each tick."""
        wanted = np.empty((ticks, len(self._wanted)))
        wanted[:] = self._wanted
        while self._in_transit and self._in_transit[0][0] < self._ticks + ticks:
            arrival, self._wanted = self._in_transit.popleft()
            tick, share = divmod(max(arrival - self._ticks, 0.0), 1.0)
            before = share * (wanted[int(tick)] - self._wanted)
            wanted[int(tick) :] = self._wanted
            wanted[int(tick)] += before
        if self._start_ticks:
            _start_motors(wanted, self._motors, self._start_ticks)
        rows = np.empty((ticks, len(self.truth)))
        self._move(wanted, rows)
        if not abs(rows[-1, VELOCITY]) + abs(rows[-1, RATE]) < RUNAWAY_SPEED:
            raise WaveholdError(
                f"the simulation blew up at {rows[-1, TIME]:.2f} s: the vehicle is too light "
                "for its damping; check body.inertia, or raise imu.rate for a finer step"
            )
        self.truth, self._ticks = rows[-1], self._ticks + ticks
        return rows

    def _move(self, wanted: Array, rows: Array) -> None:
        # numba checks the type of a plain tuple far sooner than that of a named one.
        _integrate(self.hull[:], self.waves[:], self.truth, wanted, self._lag, self.tick, rows)

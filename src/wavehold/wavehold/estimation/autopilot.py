"""A model of ArduSub's EKF3 on a DVL, a pressure sensor and a compass.

It knows nothing of waves, so their pressure moves its depth. It filters a moment in the past, by
which every reading has arrived, and an output predictor carries that to the present.
"""

import math
from bisect import insort
from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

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
    to_euler,
    to_world,
    turn_between,
    wrap,
)
from wavehold.core.readings import MAX_DVL_DOUBT, Dvl, Heading, Imu, Pressure, Reading
from wavehold.core.state import ATMOSPHERE, GRAVITY, Array, State
from wavehold.util.compiled import helper, kernel, put, triple
from wavehold.vehicle.parameters import Vehicle

# Where each part starts, in the state and in its error. The state ends with the quaternion.
POSITION, VELOCITY, GYRO_BIAS, ACCEL_BIAS, ATTITUDE = 0, 3, 6, 9, 12
ERRORS, STATES = 15, 16
FILTER_STEP = 0.0125  # ArduSub's process noises are for one such step
GYRO_BIAS_NOISE = 1e-3
MIN_VARIANCE = 1e-4  # of position and velocity
OUTPUT_TIME = 0.25  # in which the output follows the filter
DEPTH_PERIOD, DEPTH_DELAY = 0.1, 0.06
HEADING_NOISE = 0.3  # EK3_MAG_M_NSE over the horizontal field
MAX_DVL_NOISE = 0.9  # EK3_VIS_VERR_MAX, at no confidence


def dvl_confidence(vehicle: Vehicle) -> float:
    """From 0 to 1."""
    return max(1 - vehicle.dvl.noise / MAX_DVL_DOUBT, 0.0)


@helper
def _attitude(state: Array) -> tuple[float, float, float, float]:
    return state[ATTITUDE], state[ATTITUDE + 1], state[ATTITUDE + 2], state[ATTITUDE + 3]


@helper
def _turn(state: Array, turn: Vector) -> None:
    turned = normalise(multiply(_attitude(state), from_rotation_vector(turn)))
    state[ATTITUDE], state[ATTITUDE + 1], state[ATTITUDE + 2], state[ATTITUDE + 3] = turned


@helper
def _integrate(state: Array, rate: Vector, force: Vector, dt: float) -> None:
    _turn(state, scale(rate, dt / 2))
    change = scale(add(to_world(_attitude(state), force), (0.0, 0.0, GRAVITY)), dt)
    _turn(state, scale(rate, dt / 2))
    for axis in range(3):
        state[POSITION + axis] += (state[VELOCITY + axis] + change[axis] / 2) * dt
        state[VELOCITY + axis] += change[axis]


@helper
def _unit(axis: int) -> Vector:
    return 1.0 * (axis == 0), 1.0 * (axis == 1), 1.0 * (axis == 2)


@helper
def _predict(state: Array, covariance: Array, noise: Array, imu: Array, dt: float) -> None:
    """The attitude's error is a small turn in the body frame."""
    rate = subtract(triple(imu, 0), triple(state, GYRO_BIAS))
    force = subtract(triple(imu, 3), triple(state, ACCEL_BIAS))
    _integrate(state, rate, force, dt)
    jacobian, attitude = np.eye(ERRORS), _attitude(state)
    for axis in range(3):
        step = scale(_unit(axis), dt)
        jacobian[POSITION + axis, VELOCITY + axis] = dt
        jacobian[ATTITUDE + axis, GYRO_BIAS + axis] = -dt
        put(jacobian[:, ACCEL_BIAS + axis], VELOCITY, scale(to_world(attitude, step), -1.0))
        put(jacobian[:, ATTITUDE + axis], VELOCITY, to_world(attitude, cross(step, force)))
        put(jacobian[:, ATTITUDE + axis], ATTITUDE, add(_unit(axis), cross(step, rate)))
    covariance[:] = jacobian @ covariance @ jacobian.T
    for index in range(ERRORS):
        covariance[index, index] += noise[index] * dt
    for index in range(GYRO_BIAS):
        covariance[index, index] = max(covariance[index, index], MIN_VARIANCE)


@kernel
def _advance(
    state: Array,
    covariance: Array,
    noise: Array,
    samples: Array,
    outputs: Array,
    integral: Array,
    count: int,
    dt: float,
) -> None:
    """Take IMU sample number `count`. `samples` and `outputs` are rings as long as the delay."""
    size = len(samples)
    newest, oldest = count % size, (count + 1) % size
    pull = (0.0, 0.0, 0.0)
    if count >= size - 1:
        _predict(state, covariance, noise, samples[oldest], dt)
        lag = turn_between(_attitude(outputs[oldest]), _attitude(state))
        pull, share = scale(lag, 0.5 / (size * dt)), dt / OUTPUT_TIME
        for index in range(GYRO_BIAS):
            error = state[index] - outputs[oldest, index]
            integral[index] += error
            outputs[:, index] += share * (error + 0.1 * share * integral[index])
    outputs[newest] = outputs[(count - 1) % size]
    rate = subtract(triple(samples[newest], 0), triple(state, GYRO_BIAS))
    force = subtract(triple(samples[newest], 3), triple(state, ACCEL_BIAS))
    _integrate(outputs[newest], add(rate, pull), force, dt)


@helper
def _update(state: Array, covariance: Array, row: Array, innovation: float, noise: float) -> None:
    cross_covariance = covariance @ row
    gain = cross_covariance / (row @ cross_covariance + noise**2)
    covariance -= np.outer(gain, cross_covariance)
    covariance[:] = (covariance + covariance.T) / 2
    state[:ATTITUDE] += gain[:ATTITUDE] * innovation
    _turn(state, scale(triple(gain, ATTITUDE), innovation))


@kernel
def _fuse_velocity(state: Array, covariance: Array, measured: Vector, noise: float) -> None:
    for axis in range(3):
        row, predicted = np.zeros(ERRORS), to_body(_attitude(state), triple(state, VELOCITY))
        put(row, VELOCITY, to_world(_attitude(state), _unit(axis)))
        put(row, ATTITUDE, cross(_unit(axis), predicted))
        _update(state, covariance, row, measured[axis] - predicted[axis], noise)


@kernel
def _fuse_depth(state: Array, covariance: Array, depth: float, noise: float) -> None:
    row = np.zeros(ERRORS)
    row[POSITION + 2] = 1.0
    _update(state, covariance, row, depth - state[POSITION + 2], noise)


@kernel
def _fuse_heading(state: Array, covariance: Array, heading: float) -> None:
    row, attitude = np.zeros(ERRORS), _attitude(state)
    put(row, ATTITUDE, to_body(attitude, (0.0, 0.0, 1.0)))
    _update(state, covariance, row, wrap(heading - to_euler(attitude)[2]), HEADING_NOISE)


class AutopilotEkf:
    """It starts level, once it has a reading of each sensor. The IMU's rate must be steady."""

    dropped = ()

    def __init__(self, vehicle: Vehicle, density: float, parameters: Mapping[str, float]) -> None:
        self._vehicle, self._density, self._dt = vehicle, density, 1 / vehicle.imu.rate
        self._dvl_delay = parameters["VISO_DELAY_MS"] / 1000
        self._dvl_turn = tuple(map(float, vehicle.dvl.turn()))
        self._dvl_arm = subtract(vehicle.dvl.position, vehicle.imu.position)
        best, confidence = parameters["EK3_VIS_VERR_MIN"], dvl_confidence(vehicle)
        self._dvl_noise = confidence * best + (1 - confidence) * MAX_DVL_NOISE
        self._depth_noise = parameters["EK3_ALT_M_NSE"]
        names = "EK3_ACC_P_NSE", "EK3_ABIAS_P_NSE", "EK3_GYRO_P_NSE"
        accel, accel_bias, gyro = (parameters[name] for name in names)
        self._noise = np.repeat([0, accel, GYRO_BIAS_NOISE, accel_bias, gyro], 3) ** 2 * FILTER_STEP
        self._lag = max(round(max(self._dvl_delay, DEPTH_DELAY) / self._dt), 1)  # in samples
        self.reset()

    def reset(self) -> None:
        self._state: Array | None = None
        self._imu: Imu | None = None
        self._first: dict[type, Reading] = {}
        self._waiting: deque[tuple[float, Reading]] = deque()  # by when it takes them to be from
        self._next_depth, self._count = -math.inf, 0

    def applied(self, command: Array) -> None:
        """It makes no use of the thrust."""

    def step(self, readings: Sequence[Reading]) -> State | None:
        for reading in readings:
            if isinstance(reading, Imu):
                self._take_imu(reading)
            elif self._state is None:
                self._first[type(reading)] = reading
            elif self._imu:
                self._queue(reading, self._imu.t)
        return self._output()

    def _queue(self, reading: Reading, now: float) -> None:
        """ArduSub reads no stamp: it takes each sensor's age from a parameter."""
        if isinstance(reading, Pressure):
            if now < self._next_depth:
                return
            self._next_depth = now + DEPTH_PERIOD - self._dt / 2
        age = self._dvl_delay if isinstance(reading, Dvl) else DEPTH_DELAY
        if isinstance(reading, Heading):
            age = 0.0
        insort(self._waiting, (now - age, reading), key=lambda entry: entry[0])

    def _depth(self, pressure: Pressure) -> float:
        below = (pressure.pascals - ATMOSPHERE) / (self._density * GRAVITY)
        return below + self._vehicle.imu.position[2] - self._vehicle.pressure.position[2]

    def _velocity(self, dvl: Dvl, rate: Sequence[float]) -> Vector:
        """Of the IMU, in the body frame."""
        return subtract(to_world(self._dvl_turn, dvl.velocity), cross(rate, self._dvl_arm))

    def _start(self, imu: Imu) -> None:
        dvl, pressure, heading = (self._first.get(kind) for kind in (Dvl, Pressure, Heading))
        if not (
            isinstance(dvl, Dvl) and isinstance(pressure, Pressure) and isinstance(heading, Heading)
        ):
            return
        attitude, self._state = from_euler(0.0, 0.0, heading.angle), np.zeros(STATES)
        self._state[:2] = to_world(attitude, self._vehicle.imu.position)[:2]
        self._state[2:GYRO_BIAS] = (
            self._depth(pressure),
            *to_world(attitude, self._velocity(dvl, imu.rate)),
        )
        self._state[ATTITUDE:] = attitude
        self._covariance = np.diag(np.repeat([self._depth_noise, 0.5, 0.01, 0.1, 0.05], 3) ** 2)
        self._samples = np.zeros((self._lag + 1, 6))
        self._outputs, self._integral = np.tile(self._state, (self._lag + 1, 1)), np.zeros(6)

    def _take_imu(self, imu: Imu) -> None:
        self._imu, state = imu, self._state
        if state is None:
            self._start(imu)
            return
        covariance, samples, waiting = self._covariance, self._samples, self._waiting
        samples[self._count % len(samples)] = imu.rate + imu.specific_force
        history = samples, self._outputs, self._integral
        _advance(state, covariance, self._noise, *history, self._count, self._dt)
        self._count += 1
        while waiting and waiting[0][0] < imu.t - (self._lag - 0.5) * self._dt:
            reading = waiting.popleft()[1]
            if isinstance(reading, Dvl):
                velocity = self._velocity(reading, samples[self._count % len(samples)].tolist())
                _fuse_velocity(state, covariance, velocity, self._dvl_noise)
            elif isinstance(reading, Pressure):
                _fuse_depth(state, covariance, self._depth(reading), self._depth_noise)
            elif isinstance(reading, Heading):
                _fuse_heading(state, covariance, reading.angle)

    def _output(self) -> State | None:
        if self._state is None or self._imu is None:
            return None
        output = self._outputs[(self._count - 1) % len(self._outputs)].tolist()
        attitude, arm = output[ATTITUDE:], self._vehicle.imu.position
        rate = subtract(self._imu.rate, self._state[GYRO_BIAS:ACCEL_BIAS].tolist())
        velocity = subtract(to_body(attitude, output[VELOCITY:]), cross(rate, arm))
        position = subtract(output, to_world(attitude, arm))
        return State(self._imu.t, position, attitude, velocity + rate)

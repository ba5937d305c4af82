"""What the simulated sensors report of the truth, each from its own place on the hull."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from wavehold.core.frames import add, cross, dot, scale, subtract, to_body, to_euler, to_world, wrap
from wavehold.core.readings import Altitude, Dvl, Heading, Imu, Pressure, Reading
from wavehold.core.state import ATMOSPHERE, GRAVITY, Array
from wavehold.logs.odometry import faces_forward
from wavehold.sim import plant
from wavehold.util.compiled import kernel, put, triple
from wavehold.vehicle.parameters import Vehicle

# Where each sensor's random numbers start, among those of one tick.
_IMU_NOISE, _IMU_WANDER, _PRESSURE, _COMPASS, _DVL, _DVL_LOSS, _DRAWS = 0, 6, 12, 13, 14, 17, 18
_SAMPLE_WIDTH = 11
VIBRATION_FORCE = 10.2  # newtons from a T200 at 150 µs, either way on the mean
# A DVL's altitude: its noise and range in metres, and the cosine of the most tilt that it bears.
ALTITUDE_NOISE, MAX_ALTITUDE, MIN_UPRIGHT = 0.01, 50.0, 0.5


@kernel
def _sample(
    truth: Array, draws: Array, tick: float, mounts: Array, imu: Array, bias: Array
) -> Array:
    """For each tick: the IMU's six values, and the ideal depth, heading and DVL velocity.

    `mounts` has the places of the IMU, pressure sensor and DVL; `imu` has rows for its idle
    variance, its wander, and the variance that each newton of mean thrust adds.
    """
    samples = np.empty((len(truth), _SAMPLE_WIDTH))
    for i in range(len(truth)):
        row, draw, sample = truth[i], draws[i], samples[i]
        motion, arm = plant.motion_of(row), mounts[0]
        # Like a real IMU's filter, a sample is the mean over its interval.
        rate, gravity = triple(row, plant.MEAN_RATE), to_body(motion.attitude, (0.0, 0.0, GRAVITY))
        gravity = add(gravity, scale(cross(rate, gravity), tick / 2))
        lever = add(cross(triple(row, plant.SPIN_UP), arm), cross(rate, cross(rate, arm)))
        put(sample, 0, rate)
        put(sample, 3, subtract(add(triple(row, plant.ACCELERATION), lever), gravity))
        thrust = 0.0
        for column in range(plant.THRUST, len(row)):
            thrust += abs(row[column])
        thrust /= len(row) - plant.THRUST
        for axis in range(6):
            bias[axis] += imu[1, axis] * draw[_IMU_WANDER + axis]
            noise = math.sqrt(imu[0, axis] + imu[2, axis] * thrust)
            sample[axis] += bias[axis] + noise * draw[_IMU_NOISE + axis]
        offset = to_world(motion.attitude, mounts[1])
        head = row[plant.HEAD] - dot(triple(row, plant.WATER_ACCELERATION), offset) / GRAVITY
        sample[6] = max(motion.position[2] + offset[2] + head, 0.0)
        sample[7] = to_euler(motion.attitude)[2]
        put(sample, 8, add(motion.velocity, cross(motion.rate, mounts[2])))
    return samples


class Sensors:
    def __init__(
        self, vehicle: Vehicle, density: float, seed: int, water_depth: float = math.inf
    ) -> None:
        """With the bottom within its range, the DVL gives an altitude beside each velocity."""
        self._water_depth, self._altitude_rng = water_depth, np.random.default_rng([seed, 17])
        self._density, self._tick = density, 1 / vehicle.imu.rate
        self._rng, self._draws = np.random.default_rng([seed, 2]), np.empty((0, _DRAWS))
        self.bias = vehicle.imu.spreads()[1] * self._rng.standard_normal(6)
        self._first_gap = vehicle.dvl.gap_interval * np.random.default_rng([seed, 8]).random()
        self._late: deque[tuple[float, Reading]] = deque()  # each with its time of arrival
        self._counts, self._next_due = [0, 0, 0], 0.0  # of the sensors but the IMU
        self.become(vehicle)

    def become(self, vehicle: Vehicle) -> None:
        imu, self._vehicle = vehicle.imu, vehicle
        noise, _, wander = imu.spreads()
        shaken = np.repeat([math.radians(imu.gyro_vibration), imu.accel_vibration], 3)
        growth = np.maximum(shaken**2 - noise**2, 0) / VIBRATION_FORCE
        self._imu = np.array([noise**2, wander * math.sqrt(self._tick), growth])
        self._mounts = np.array([imu.position, vehicle.pressure.position, vehicle.dvl.position])
        self._rates = vehicle.pressure.rate, vehicle.compass.rate, vehicle.dvl.rate
        self._dvl_turn = tuple(map(float, vehicle.dvl.turn()))
        self._sees_bottom = self._water_depth < math.inf and not faces_forward(vehicle)

    def step(self, truth: Array) -> list[Reading]:
        """The readings that arrive during these ticks, in order of arrival."""
        if len(self._draws) < len(truth):  # drawing a few costs nearly as much as drawing many
            more = self._rng.standard_normal((len(truth) + 256, _DRAWS))
            self._draws = np.concatenate([self._draws, more])
        draws, self._draws = self._draws[: len(truth)], self._draws[len(truth) :]
        samples = _sample(truth, draws, self._tick, self._mounts, self._imu, self.bias).tolist()
        readings: list[Reading] = []
        for tick, t in enumerate(truth[:, plant.TIME].tolist()):
            p, q, r, x, y, z, *ideal = samples[tick]
            readings.append(Imu(t, (p, q, r), (x, y, z)))
            if t > self._next_due:
                readings += self._slow_readings(truth[tick], ideal, draws[tick].tolist())
            while self._late and self._late[0][0] < t + self._tick / 2:
                readings.append(self._late.popleft()[1])
        return readings

    def _altitude(self, row: Array) -> float:
        """Along the vehicle's down axis, from the DVL to a flat bottom."""
        attitude = row[plant.ATTITUDE : plant.VELOCITY].tolist()
        depth = row.item(plant.POSITION + 2) + to_world(attitude, self._vehicle.dvl.position)[2]
        if (upright := to_world(attitude, (0.0, 0.0, 1.0))[2]) < MIN_UPRIGHT:
            return math.inf
        noise = ALTITUDE_NOISE * self._altitude_rng.standard_normal()
        return float((self._water_depth - depth) / upright + noise)

    def _slow_readings(
        self, row: Array, ideal: list[float], draws: list[float]
    ) -> Iterator[Reading]:
        t = row.item(plant.TIME)
        vehicle, dvl, (depth, heading, *velocity) = self._vehicle, self._vehicle.dvl, ideal
        before, self._counts = self._counts, [int(t * rate + 1e-6) for rate in self._rates]
        self._next_due = min(
            (n + 1 - 2e-6) / rate for n, rate in zip(self._counts, self._rates, strict=True)
        )
        if self._counts[0] > before[0]:
            depth += vehicle.pressure.noise * draws[_PRESSURE]
            if step := vehicle.pressure.resolution:
                depth = step * round(depth / step)
            yield Pressure(t, ATMOSPHERE + self._density * GRAVITY * depth)
        if self._counts[1] > before[1]:
            yield Heading(t, wrap(heading + math.radians(vehicle.compass.noise) * draws[_COMPASS]))
        locked = (t - self._first_gap) % dvl.gap_interval >= dvl.gap
        heard = math.erfc(draws[_DVL_LOSS] / math.sqrt(2)) / 2 > dvl.loss
        if self._counts[2] > before[2] and locked and heard:
            measured = add(to_body(self._dvl_turn, velocity), scale(draws[_DVL:], dvl.noise))
            self._late.append((t + dvl.delay, Dvl(t - dvl.clock_offset, measured)))
            if self._sees_bottom and 0 < (altitude := self._altitude(row)) < MAX_ALTITUDE:
                self._late.append((t + dvl.delay, Altitude(t - dvl.clock_offset, altitude)))

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wavehold.core.frames import (
    add,
    cross,
    from_euler,
    multiply,
    subtract,
    to_euler,
    to_world,
    turn_between,
)
from wavehold.core.readings import Dvl, Heading, Imu, Pose, Pressure
from wavehold.core.settings import changed
from wavehold.core.state import ATMOSPHERE, GRAVITY
from wavehold.estimation.estimator import Estimator
from wavehold.sim import plant as column
from wavehold.sim.plant import Plant, state_of
from wavehold.sim.sea import load_sea
from wavehold.sim.sensors import Sensors
from wavehold.vehicle.parameters import load_vehicle


def drift(vehicle, sea, seed, seconds):
    """A vehicle left to the waves: its truth and its readings, ten ticks at a time."""
    plant, sensors = Plant(vehicle, sea, seed, seconds), Sensors(vehicle, sea.density, seed)
    for _ in range(seconds * 10):
        rows = plant.step(10)
        yield rows[-1], sensors.step(rows)


def each(kind, change, readings):
    return [change(reading) if isinstance(reading, kind) else reading for reading in readings]


def without(kind, readings):
    return [reading for reading in readings if not isinstance(reading, kind)]


def velocity_errors(vehicle, spoil, seconds=30):
    estimator, errors = Estimator(vehicle, 1000), []
    for row, readings in drift(vehicle, load_sea(), 0, seconds):
        state = estimator.step(spoil(row[column.TIME], readings))
        errors.append(
            np.inf if state is None else np.abs(state.velocity - state_of(row).velocity)[:3].max()
        )
    return estimator, np.array(errors)


def test_sensors_have_their_rates_noise_delay_and_loss(vehicle):
    batches = list(drift(vehicle, load_sea("calm"), 1, 200))
    imu, pressure, heading, dvl = (
        np.array([np.hstack(r) for _, batch in batches for r in batch if isinstance(r, kind)])
        for kind in (Imu, Pressure, Heading, Dvl)
    )
    assert (len(imu), len(pressure), len(heading)) == (20000, 4000, 2000)
    assert len(dvl) / 2000 == pytest.approx(0.98, abs=0.01)
    assert_allclose(
        np.diff(imu[:, 1:], axis=0).std(axis=0) / 2**0.5,
        [np.radians(0.05)] * 3 + [0.03] * 3,
        rtol=0.03,
    )
    assert imu[:, 6].mean() == pytest.approx(-GRAVITY, abs=0.2)
    depth = (pressure[:, 1] - ATMOSPHERE) / (1000 * GRAVITY)
    assert (depth.mean(), depth.std()) == pytest.approx((0.31, 0.002), rel=0.05)
    assert np.degrees([heading[:, 1].mean(), heading[:, 1].std()]) == pytest.approx(
        [30, 1], rel=0.05
    )
    assert dvl[:, 1:4].std() == pytest.approx(0.005, rel=0.05)
    ages = [row[column.TIME] - r.t for row, batch in batches for r in batch if isinstance(r, Dvl)]
    assert_allclose(ages, 0.1)


def test_covariance_is_consistent(vehicle):
    """The normalised error squared of a consistent filter averages 1 for each dimension."""
    scores, arm = [], vehicle.imu.position
    for seed in range(24):
        estimator = Estimator(vehicle, 1000)
        for row, readings in drift(vehicle, load_sea(), seed, 40):
            state, truth = estimator.step(readings), state_of(row)
            if truth.t < 15:
                continue
            # The covariance is that of the IMU's point.
            moving = [
                to_world(s.attitude, add(s.velocity[:3], cross(s.velocity[3:], arm)))
                for s in (truth, state)
            ]
            turn = to_world(state.attitude, turn_between(state.attitude, truth.attitude))
            error = np.array([*(truth.position - state.position), *subtract(*moving), *turn])
            covariance = estimator.covariance
            blocks = [slice(2, 3), slice(3, 6), slice(6, 9)]
            scores.append(
                [
                    error[b] @ np.linalg.solve(covariance[b, b], error[b]) / len(error[b])
                    for b in blocks
                ]
            )
    depth, velocity, attitude = np.mean(scores, axis=0)
    assert 0.8 < velocity < 1.2
    assert 0.6 < attitude < 1.5
    assert 0.6 < depth < 1.5


@pytest.mark.parametrize("sea", ["basin-irregular", "basin-regular", "coastal"])
def test_depth_does_not_follow_the_waves(vehicle, sea):
    sea = load_sea(sea)
    estimator, heads, errors = Estimator(vehicle, sea.density), [], []
    for row, readings in drift(vehicle, sea, 2, 80):
        errors.append(estimator.step(readings).position[2] - row[column.POSITION + 2])
        heads.append(row[column.HEAD])
    assert np.std(heads) > 0.025
    assert abs(np.polyfit(heads[200:], errors[200:], 1)[0]) < 0.03
    assert np.abs(errors[200:]).max() < 0.02


@pytest.mark.parametrize("noise", [0.004, 0.008, 0.025])
def test_the_variance_follows_a_dvl_whose_noise_changes(noise):
    """The file says 8 mm/s, which is true only for the first 20 s."""
    vehicle, scores, rng = load_vehicle(), [], np.random.default_rng(0)
    estimator = Estimator(vehicle, 1000)
    for row, readings in drift(changed(vehicle, dvl={"noise": 1e-6}), load_sea(), 0, 160):
        truth = state_of(row)
        size = noise if truth.t > 20 else vehicle.dvl.noise
        state = estimator.step(
            Dvl(r.t, add(r.velocity, rng.normal(0, size, 3))) if isinstance(r, Dvl) else r
            for r in readings
        )
        if truth.t > 40:
            scores.append((state.velocity - truth.velocity)[:3] ** 2 / state.variance[:3])
    assert np.mean(scores) == pytest.approx(1, abs=0.3)
    assert estimator.rejected("dvl") < 15


@pytest.mark.parametrize("period", [2, 5, 9])
def test_it_finds_the_period_of_the_waves(vehicle, period):
    sea = changed(load_sea("coastal"), period=period, height=0.3, vehicle_depth=1)
    estimator = Estimator(vehicle, sea.density)
    for _, readings in drift(vehicle, changed(sea, water_depth=2), 0, 80):
        estimator.step(readings)
    assert estimator.wave_period == pytest.approx(period, rel=0.25)


@pytest.mark.parametrize(("resolution", "lost"), [(0.03, False), (0.0, True)])
def test_only_a_pressure_in_coarse_steps_may_stand_still(vehicle, resolution, lost):
    estimator, stepped = (
        Estimator(vehicle, 1000),
        changed(vehicle, pressure={"resolution": resolution}),
    )
    for row, readings in drift(stepped, load_sea(), 0, 40):
        if row[column.TIME] < 30:
            last = next(r for r in readings if isinstance(r, Pressure))
        else:
            readings = [last._replace(t=r.t) if isinstance(r, Pressure) else r for r in readings]
        estimator.step(readings)
    assert estimator.lost == lost


def test_a_dvl_that_comes_late_is_believed_at_once_in_a_current(vehicle):
    estimator = Estimator(vehicle, 1000)
    for row, readings in drift(vehicle, changed(load_sea(), current=(0.3, 0.3)), 0, 31):
        state = estimator.step(readings if row[column.TIME] > 30.5 else without(Dvl, readings))
    assert estimator.rejected("dvl") == 0
    assert_allclose(state.velocity[:3], state_of(row).velocity[:3], atol=0.02)


@pytest.mark.parametrize("command", [1.0, np.nan])
def test_a_wrong_thrust_cannot_move_an_estimate_that_has_a_dvl(vehicle, command):
    told, plain = Estimator(vehicle, 1000), Estimator(vehicle, 1000)
    told.applied(np.full(6, command))
    for _, readings in drift(vehicle, load_sea(), 0, 10):
        first, second = told.step(readings), plain.step(readings)
    assert_allclose(first.as_row(), second.as_row(), atol=1e-9)


def test_a_late_reading_gives_the_same_estimate_as_a_prompt_one(vehicle):
    late = changed(vehicle, dvl={"delay": 0.37})
    arrived = [reading for _, batch in drift(late, load_sea(), 0, 10) for reading in batch]
    in_order = sorted(arrived, key=lambda r: (round(r.t, 6), isinstance(r, Dvl)))
    assert arrived != in_order
    first, second = (Estimator(late, 1000).step(readings) for readings in (arrived, in_order))
    assert_allclose(first.velocity, second.velocity, atol=1e-9)
    assert_allclose(first.position, second.position, atol=1e-9)


def test_outliers_and_nan_are_turned_away(vehicle):
    def spoil(t, readings):
        if t > 5 and round(t * 10) % 10 == 0:
            readings = each(Dvl, lambda r: Dvl(r.t, add(r.velocity, (1, 0, 0))), readings)
            readings = each(Heading, lambda r: Heading(r.t, r.angle + 1), readings)
            readings = each(Pressure, lambda r: Pressure(r.t, r.pascals + 5000), readings)
            readings[1] = readings[1]._replace(rate=(0, 0, np.nan))
        return readings

    estimator, errors = velocity_errors(vehicle, spoil)
    assert errors[50:].max() < 0.015
    assert all(estimator.rejected(kind) >= 20 for kind in ("dvl", "heading", "pressure"))


def test_it_rides_out_a_dvl_drop_out_and_says_so(vehicle):
    estimator, errors = velocity_errors(vehicle, lambda t, r: without(Dvl, r) if t > 27 else r)
    assert errors[50:].max() < 0.03
    assert estimator.silence("dvl") == pytest.approx(3.1, abs=0.11)


def test_a_long_dvl_outage_leaves_the_wave_band_until_the_dvl_returns(vehicle):
    estimator, errors = velocity_errors(vehicle, lambda t, r: without(Dvl, r) if 10 < t < 20 else r)
    assert errors[50:200].max() < 0.08
    assert errors[205:].max() < 0.015
    assert estimator.step([]).aided


def test_without_depth_there_is_no_estimate(vehicle):
    _, errors = velocity_errors(vehicle, lambda t, r: without(Pressure, r) if 10 < t < 20 else r)
    assert np.isinf(errors[132:198]).all()
    assert errors[205:].max() < 0.015


def test_a_frozen_dvl_is_left_out_but_a_steady_test_signal_is_not(vehicle):
    def freeze(t, readings):
        return each(Dvl, lambda r: Dvl(r.t, (0.01,) * 3) if t > 10 else r, readings)

    assert velocity_errors(vehicle, freeze)[0].silence("dvl") > 19
    steady = [
        reading
        for t in np.arange(500) / 100
        for reading in (
            Imu(t, (0, 0, 0), (0, 0, -GRAVITY)),
            Pressure(t, 2e5),
            Heading(t, 0),
            Dvl(t, (0.2, 0, 0)),
        )
    ]
    state = Estimator(vehicle, 1000).step(steady)
    assert (state.t, state.aided, state.velocity[0]) == (4.99, True, pytest.approx(0.2, abs=1e-3))


def test_a_turned_dvl_with_a_slow_clock_is_put_right(vehicle):
    """The readings are spoiled by hand, so that this does not rest on the simulator's mounting."""
    mounted = Estimator(changed(vehicle, dvl={"rotation": [0, 0, 90], "clock_offset": 0.2}), 1000)
    plain = Estimator(vehicle, 1000)
    for _, readings in drift(vehicle, load_sea(), 0, 5):
        wanted = plain.step(readings)
        # Its x points to starboard.
        turned = each(Dvl, lambda r: Dvl(r.t - 0.2, (r[1][1], -r[1][0], r[1][2])), readings)
        state = mounted.step(turned)
    assert_allclose(state.velocity, wanted.velocity, atol=1e-9)


def test_motion_capture_takes_the_place_of_the_dvl_and_the_compass(vehicle):
    arm, turn, origin = (0.1, 0.05, -0.3), from_euler(0, 0, 2.0), (5.0, -3.0, -1.0)
    marked = changed(
        vehicle, dvl={"loss": 1}, external_pose={"position": arm, "rotation": [180, 0, 0]}
    )
    estimator, errors = Estimator(marked, 1000), []
    for row, readings in drift(marked, load_sea(), 0, 60):
        truth = state_of(row)
        place = add(origin, to_world(turn, add(truth.position, to_world(truth.attitude, arm))))
        angles = to_euler(multiply(multiply(turn, truth.attitude), from_euler(np.pi, 0, 0)))
        state = estimator.step(readings + [Pose(truth.t, place, angles)] * (truth.t > 3))
        errors.append(np.abs(state.velocity - truth.velocity)[:3].max() if truth.t > 10 else 0)
    assert max(errors) < 0.015
    assert state.aided
    assert_allclose(state.position[:2], add(origin, to_world(turn, truth.position))[:2], atol=0.005)
    assert state.position[2] == pytest.approx(truth.position[2], abs=0.02)


def test_a_compass_that_is_left_out_cannot_turn_the_estimate(vehicle):
    def steel(t, readings):
        return each(Heading, lambda r: Heading(r.t, r.angle + np.sin(t)), readings)

    estimator, errors = velocity_errors(changed(vehicle, compass={"use": False}), steel)
    assert errors[50:].max() < 0.015
    assert not estimator.step([]).headed


def test_it_recovers_when_the_gate_has_locked_the_truth_out(vehicle):
    def knock(t, readings):
        if round(t * 10) == 100:
            # Half a metre a second that never was.
            return each(Imu, lambda r: Imu(*r[:2], add(r.specific_force, (5, 0, 0))), readings)
        return readings

    _, errors = velocity_errors(vehicle, knock)
    assert errors[101] > 0.3
    assert errors[130:].max() < 0.015


@pytest.mark.parametrize("jump", [-100, 100])
def test_it_starts_again_after_a_clock_jump(vehicle, jump):
    _, errors = velocity_errors(
        vehicle, lambda t, batch: [r._replace(t=r.t + jump * (t > 10)) for r in batch]
    )
    assert errors[150:].max() < 0.015


def test_the_way_made_before_the_first_dvl_reading_is_counted(vehicle):
    estimator = Estimator(vehicle, 1000.0)
    for tick in range(1, 300):
        t = tick / 100
        readings = [Imu(t, (0.0, 0.0, 0.0), (0.0, 0.0, -GRAVITY))]
        if tick % 10 == 1:
            readings += [Heading(t, 0.0), Pressure(t, ATMOSPHERE + 2000 * GRAVITY + tick % 7)]
            readings += [Dvl(t, (0.3 + 1e-4 * (tick % 7), 0.0, 0.0))] * (t > 0.5)
        state = estimator.step(readings)
    assert state.position[0] == pytest.approx(0.3 * t, abs=0.03)

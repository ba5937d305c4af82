"""The reference that orders and sticks make, for a vehicle that follows it exactly."""

import math
import os
import random
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wavehold import Reference, State
from wavehold.control.base import NoControl
from wavehold.control.settings import load_control
from wavehold.core.errors import WaveholdError
from wavehold.core.events import Code, Event
from wavehold.core.frames import from_euler, tilt, to_euler, to_world, turn_between, wrap
from wavehold.core.readings import Dvl
from wavehold.core.settings import changed
from wavehold.core.state import PREVIEW_STEP, PREVIEW_STEPS, Command
from wavehold.guidance.orders import (
    Cause,
    GoTo,
    HoldAt,
    Jog,
    Move,
    Orbit,
    Pause,
    Progress,
    Resume,
    Route,
    parse_order,
)
from wavehold.messages.control import encode_status, status_from
from wavehold.messages.flat import pack
from wavehold.messages.guidance import decode_preview, encode_preview
from wavehold.messages.sensors import DriverOdometry
from wavehold.messages.types import decode
from wavehold.runtime.stages import ControllerStage
from wavehold.safety.monitors import make_monitors
from wavehold.safety.supervisor import Supervisor
from wavehold.vehicle.parameters import load_vehicle

CONTROL, STEP, START = load_control(), 0.05, (1.0, 2.0, 3.0)
SQUARE = Route(
    waypoints=[{"forward": 2}, {"forward": 2, "right": 2, "turn": 90}, {"right": 2, "turn": 180}]
)
AHEAD = (0.6, 0, 0, 0, 0, 0)


class Dive:
    """The vehicle is wherever the reference is, unless it is `stuck`."""

    def __init__(self, heading=0.0, vehicle="bluerov2-heavy", step=STEP, shakes=False, **safety):
        control, vehicle = changed(CONTROL, safety=safety), load_vehicle(vehicle)
        monitors = make_monitors(vehicle, control, shakes)
        monitors = [each for each in monitors if each.ends_hold]
        self.supervisor = Supervisor(vehicle, control, step, monitors)
        self.t, self.step, self.stuck, self.aided, self.bottom = 0.0, step, False, True, None
        self.state = State(0, START, from_euler(0, 0, math.radians(heading)), np.zeros(6))
        self.references, self.axes = [], []
        self.run(0.2)
        assert self.supervisor.engage(self.t)

    def run(self, seconds, sticks=None):
        """Gives north, east, depth, and roll, pitch and heading in degrees, for each step."""
        supervisor, first = self.supervisor, len(self.references)
        for _ in range(round(seconds / self.step)):
            self.t += self.step
            if sticks is not None:
                supervisor.on_sticks(self.t, sticks)
            last, held = self.state, supervisor.reference
            motion = last.position, last.attitude, np.zeros(6)
            if held and not self.stuck:
                motion = held.position, held.attitude, held.velocity
            self.state = State(self.t, *motion, aided=self.aided)
            supervisor.on_state(self.t, self.state)
            supervisor.on_request(self.t, Command(self.t, np.zeros(6)))
            if self.bottom:
                below = self.bottom(self.state.position) - self.state.position[2]
                supervisor.on_altitude(self.t, below / math.cos(tilt(self.state.attitude)))
            if supervisor.reference:
                self.references.append(supervisor.reference)
                self.axes.append(self.state.attitude)
        return np.array([pose(each) for each in self.references[first:]])

    def order(self, order):
        assert self.supervisor.order(self.t, order) == ""
        return self

    def refusal(self, order):
        before = self.supervisor.progress
        refusal = self.supervisor.order(self.t, order)
        assert self.supervisor.progress == before
        return refusal

    def finish(self):
        poses = []
        while not poses or self.supervisor.progress.task != "holding":
            poses.append(self.run(0.5))
            assert len(poses) < 400
        return np.vstack(poses)

    @property
    def pose(self):
        return pose(self.supervisor.reference)

    def velocities(self):
        """Over ground, of each reference so far."""
        pairs = zip(self.axes, self.references, strict=True)
        return np.array([to_world(axes, each.velocity) for axes, each in pairs])


def pose(reference):
    return np.array([*reference.position, *np.degrees(to_euler(reference.attitude))])


def test_at_rest_the_reference_is_one_object_with_no_preview():
    dive = Dive()
    dive.order(Move(forward=0.3)).finish()
    held = dive.supervisor.reference
    dive.run(1, sticks=np.zeros(6))
    assert dive.supervisor.reference is held
    assert held.preview is None and not held.velocity.any()
    assert dive.supervisor.progress == Progress()


def test_moves_are_in_level_axes_and_add_up():
    dive = Dive(heading=90)
    dive.order(HoldAt(pitch=-30)).finish()
    dive.order(Move(forward=1)).run(1)
    dive.order(Move(forward=1, right=0.5, down=0.25, turn=-45)).finish()
    assert_allclose(dive.pose, [0.5, 4, 3.25, 0, -30, 45], atol=1e-6)


def test_what_an_order_does_not_name_stays():
    dive = Dive(heading=170)
    dive.order(HoldAt(pitch=20)).run(0.3)
    dive.order(HoldAt(depth=4)).run(0.3)
    poses = dive.order(HoldAt(heading=-170, roll=-10)).finish()
    assert np.abs(poses[:, 5]).min() > 169.9  # the short way round
    dive.order(GoTo(north=2, east=1)).finish()
    assert_allclose(dive.pose, [2, 1, 4, -10, 20, -170], atol=1e-6)


def test_a_bare_hold_brakes_and_stays():
    dive = Dive()
    dive.order(Move(forward=5)).run(4)
    north = dive.order(HoldAt()).finish()[:, 0]
    assert north[-1] == pytest.approx(2, abs=0.03)
    assert np.diff(north).min() >= 0


def test_a_stick_is_speed_over_ground_and_its_release_never_bounces_back():
    dive = Dive(heading=90)
    dive.order(HoldAt(pitch=-40)).finish()
    pushed = dive.run(4, sticks=AHEAD)
    assert dive.supervisor.progress.task == "steering"
    assert_allclose(dive.velocities()[-1], [0, 0.3, 0], atol=1e-6)
    poses = np.vstack([pushed, dive.run(2, sticks=np.zeros(6))])
    assert np.diff(poses[:, 1]).min() >= 0
    assert poses[-1, 1] == pytest.approx(2 + 4 * 0.3, abs=0.031)
    assert_allclose(np.ptp(poses[:, [0, 2, 3, 4, 5]], axis=0), 0, atol=1e-9)
    assert dive.supervisor.reference.preview is None


@pytest.mark.parametrize("axis", range(6))
def test_each_stick_moves_its_own_axis_the_right_way_and_lapses(axis):
    dive = Dive()
    dive.supervisor.on_sticks(dive.t, np.eye(6)[axis])
    moved = dive.finish()[-1] - [*START, 0, 0, 0]
    half_a_second = np.array([0.25, 0.25, 0.25, 7.5, 7.5, 22.5])
    assert_allclose(moved / half_a_second, np.eye(6)[axis], atol=1e-6)


def test_centred_sticks_leave_a_jog_alone_and_moved_ones_win():
    dive = Dive()
    dive.order(Jog(right=1)).run(3, sticks=np.zeros(6))
    assert dive.pose[1] == pytest.approx(2.25)
    dive.supervisor.on_sticks(dive.t, AHEAD)
    assert "sticks" in dive.refusal(Move(down=1))
    dive.order(Jog(right=1)).run(1, sticks=AHEAD)
    assert dive.finish()[-1, 1] == pytest.approx(2.25)


@pytest.mark.parametrize("order", [SQUARE, Orbit(radius=1, angle=-100, speed=0.4)])
def test_the_preview_is_the_velocity_that_follows(order):
    dive = Dive()
    dive.order(HoldAt(pitch=-30)).finish()
    dive.references.clear()
    dive.order(order).finish()
    velocities = np.array([each.velocity for each in dive.references])
    apart = round(PREVIEW_STEP / STEP)
    for at, reference in enumerate(dive.references[: -apart * PREVIEW_STEPS]):
        came = velocities[at + apart :: apart][:PREVIEW_STEPS]
        assert_allclose(reference.preview, came, atol=0.012)


def test_a_route_passes_each_waypoint_at_its_speed():
    dive = Dive(heading=90).order(SQUARE)
    assert dive.supervisor.progress[:3] == ("route", False, pytest.approx(6))
    assert_allclose(dive.supervisor.progress.path[-1], (-1, 2, 3), atol=1e-9)
    poses = dive.finish()
    for corner in ((1, 4), (-1, 4)):
        assert np.hypot(*(poses[:, :2] - corner).T).min() < 0.06
    assert_allclose(poses[-1], [-1, 2, 3, 0, 0, -90], atol=1e-6)
    assert np.linalg.norm(dive.velocities(), axis=1).max() == pytest.approx(0.25, abs=0.002)
    assert len(poses) * STEP < 6 / 0.25 + 2.1


def test_an_orbit_keeps_its_distance_and_its_nose_to_the_centre():
    dive = Dive().order(Orbit(radius=1.5, angle=720, speed=0.4))
    assert len(dive.supervisor.progress.path) == 200
    poses = dive.finish()
    north, east = (np.array([2.5, 2]) - poses[:, :2]).T
    assert_allclose(np.hypot(north, east), 1.5, atol=0.007)
    assert np.abs(wrap(np.arctan2(east, north) - np.radians(poses[:, 5]))).max() < 1e-3
    assert poses[40, 1] > 2.2  # it sets off to the right
    assert_allclose(poses[-1], [*START, 0, 0, 0], atol=1e-6)


def test_a_route_is_paused_nudged_and_resumed():
    dive = Dive().order(SQUARE)
    dive.run(3)
    dive.order(Move(down=0.5)).run(3)
    assert not dive.supervisor.progress.paused
    dive.order(Pause()).run(2)
    assert dive.supervisor.reference.preview is None
    assert dive.supervisor.progress[:2] == ("route", True)
    dive.order(Move(right=-1)).run(6)
    assert_allclose(dive.pose[1:3], [1, 3.5])
    assert_allclose(dive.order(Resume()).finish()[-1, :3], [1, 3, 3.5], atol=1e-6)
    assert "nothing is paused" in dive.refusal(Resume())


def test_the_pilot_steers_round_an_obstacle_and_the_route_goes_on_beyond_it():
    lanes = [{"forward": 6}, {"forward": 6, "right": 1}, {"right": 1}]
    dive = Dive().order(Route(waypoints=lanes))
    dive.run(2)
    dive.run(3, sticks=(0.6, 0.6, 0, 0, 0, 0))
    dive.run(2.5)
    assert dive.supervisor.progress.cause is Cause.STICKS
    north, east = dive.pose[:2]
    assert east > 2.9  # nearer to the lane that comes back
    poses = dive.order(Resume()).finish()
    far = poses[:, 0].argmax()
    assert poses[:far, 0].min() >= north - 1e-9
    assert (poses[:far, 1].min(), poses[far, 0]) == pytest.approx((2, 7), abs=0.01)


def test_a_route_pauses_without_the_dvl_and_in_the_fallback():
    dive = Dive().order(SQUARE)
    dive.run(2)
    dive.aided = False
    assert np.ptp(dive.run(3)[:, 0]) == 0
    assert dive.supervisor.progress.cause is Cause.NO_DVL
    for order in (Resume(), Move(right=1), GoTo(north=0, east=0), Orbit(radius=1), SQUARE):
        assert "DVL" in dive.refusal(order)
    assert dive.order(Move(down=0.5)).run(4)[-1, 2] == pytest.approx(3.5)
    dive.aided = True
    dive.run(0.1)
    dive.order(Resume()).run(2)
    dive.supervisor.fall_back(Event(Code.OSCILLATION))
    dive.run(2)
    assert dive.supervisor.progress.cause is Cause.FALLBACK
    assert dive.supervisor.reference.preview is None


def test_without_a_dvl_a_stick_asks_for_its_speed_but_only_the_depth_moves():
    dive = Dive()
    dive.aided = False
    poses = dive.run(3, sticks=(0.6, 0, 0.2, 0, 0, 0))
    assert_allclose(dive.velocities()[-1], [0.3, 0, 0.1], atol=1e-9)
    assert_allclose(poses[-1, :3], [1, 2, 3.23], atol=0.01)
    assert_allclose(dive.finish()[-1, :2], [1, 2])


@pytest.mark.parametrize("sticks", [None, (1, 0, 0, 0, 0, 0)])
def test_the_reference_waits_for_a_vehicle_that_is_stuck(sticks):
    dive = Dive().order(SQUARE)
    dive.stuck = True
    assert 0.2 < dive.run(10, sticks)[-1, 0] - START[0] < 0.45
    if sticks is None:
        assert dive.supervisor.progress.cause is Cause.WAITING
        dive.stuck = False
        assert_allclose(dive.finish()[-1, :2], [1, 4], atol=1e-6)


def test_an_altitude_follows_a_slope_and_keeps_the_depth_without_a_range():
    dive = Dive()
    assert math.isnan(dive.supervisor.altitude)
    assert "range" in dive.refusal(HoldAt(altitude=1))
    dive.bottom = lambda at: 5 + 0.2 * (at[0] - 1)
    dive.order(HoldAt(pitch=-30)).finish()
    assert dive.supervisor.altitude == pytest.approx(2)
    assert "min_altitude" in dive.refusal(HoldAt(altitude=0.2))
    assert dive.order(HoldAt(altitude=1)).finish()[-1, 2] == pytest.approx(4, abs=0.005)
    poses = dive.order(Move(forward=5)).finish()
    assert_allclose(dive.bottom(poses.T) - poses[:, 2], 1, atol=0.14)
    assert dive.supervisor.progress.altitude == pytest.approx(1)
    dive.run(10)
    dive.bottom, depth = None, dive.pose[2]
    assert depth == pytest.approx(5, abs=0.02)
    assert dive.order(Move(forward=-2)).finish()[-1, 2] == depth
    assert dive.supervisor.progress.cause is Cause.NO_RANGE
    assert math.isnan(dive.supervisor.altitude)
    assert dive.order(HoldAt(depth=4)).supervisor.progress.altitude is None


def test_neither_noise_nor_a_fish_moves_a_held_altitude_and_the_stick_changes_it():
    dive, draw = Dive(), random.Random(1)
    dive.bottom = lambda _: 4.2 if 12 < dive.t < 15 else draw.gauss(5, 0.02)
    dive.run(4)
    dive.order(HoldAt(altitude=2))
    assert np.ptp(dive.run(20)[:, 2]) < 0.005
    dive.run(2, sticks=(0, 0, 0.4, 0, 0, 0))
    assert dive.run(8, sticks=np.zeros(6))[-1, 2] == pytest.approx(3.4, abs=0.03)
    assert dive.supervisor.progress.altitude == pytest.approx(1.6, abs=0.03)


@pytest.mark.parametrize(
    "order", [None, HoldAt(depth=9), Move(down=4), Route(waypoints=[{"down": 3, "forward": 1}])]
)
def test_every_descent_stops_above_the_bottom(order):
    dive = Dive()
    if order:
        dive.order(order)
    dive.bottom = lambda _: 4.5
    depths = dive.run(20, sticks=None if order else (0, 0, 1, 0, 0, 0))[:, 2]
    assert 3.99 < depths[-1] <= depths.max() <= 4 + 1e-9
    assert dive.supervisor.progress.cause is Cause.BOTTOM


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        (HoldAt(depth=0.2), "min_depth"),
        (HoldAt(depth=3, altitude=1), "not both"),
        (HoldAt(depth=4, pitch=40, roll=40), "max_setpoint_tilt"),
        (HoldAt(pitch=360), "max_setpoint_tilt"),
        (Move(down=-2.8), "min_depth"),
        (Move(forward=11), "max_setpoint_distance"),
        (Move(turn=1e9), "3600"),
        (Move(forward=1, speed=0.9), "0.8 m/s"),
        (Move(forward=1, speed=1e-300), "0.01"),
        (GoTo(north=1e100, east=0), "max_setpoint_distance"),
        (Route(waypoints=[{"forward": 1}, {"down": 98}]), "max_depth"),
        (Route(waypoints=[{"forward": 1e6}]), "max_range"),
        (Orbit(radius=1e6), "max_range"),
        (Orbit(radius=1, angle=1e12), "3600"),
    ],
)
def test_an_order_past_a_limit_is_refused_and_changes_nothing(order, cause):
    dive = Dive().order(SQUARE)
    dive.run(0.5)
    assert cause in dive.refusal(order)


def test_six_thrusters_hold_no_pitch():
    dive = Dive(vehicle="bluerov2")
    assert dive.supervisor.axes_held == (True, True, True, True, False, True)
    assert "drift" not in dive.supervisor.summary
    assert "cannot hold a pitch" in dive.refusal(HoldAt(pitch=10))
    assert "pitch" in dive.supervisor.steer(dive.t, Reference(None, START, from_euler(0, 0.2, 0)))
    assert_allclose(dive.run(2, sticks=(0, 0, 0, 0, 1, 0))[-1, 3:], 0)


def test_orders_need_a_hold_and_none_survives_a_stop():
    dive = Dive().order(SQUARE)
    dive.run(2)
    dive.supervisor.stop_for_operator()
    assert "not engaged" in dive.refusal(Move(forward=1))
    dive.run(0.1, sticks=AHEAD)
    assert dive.supervisor.engage(dive.t)
    assert not np.ptp(dive.run(2), axis=0).any()
    assert dive.supervisor.progress == Progress()
    assert "box" in Dive(shakes=True).refusal(SQUARE)


def test_a_velocity_gives_up_an_imposed_point_that_is_still_far_off():
    for north, start in ((1.1, 1.1), (5, 1)):
        dive = Dive()
        assert not dive.supervisor.impose(Reference(None, (north, 2, 3), from_euler(0, 0, 0)))
        assert dive.pose[0] == north
        assert not dive.supervisor.steer(dive.t, Reference())
        assert dive.pose[0] == start


def test_a_route_in_the_estimators_frame_turns_the_short_way_and_may_leave_the_heading():
    dive, nan = Dive(heading=170), math.nan
    assert "finite" in dive.supervisor.visit(dive.t, np.array([[nan, 2, 3, 0]]))
    places = np.array([[2, 2, 3, nan], [2, 3, 3.5, math.radians(-170)], [1, 3, 3.5, nan]])
    assert not dive.supervisor.visit(dive.t, places)
    poses = dive.finish()
    assert np.abs(poses[:, 5]).min() > 169.9
    assert_allclose(poses[-1], [1, 3, 3.5, 0, 0, -170], atol=1e-6)
    assert dive.supervisor.intention == "holding 3.50 m deep, heading 190 degrees"


def test_a_route_is_over_as_soon_as_a_hold_drops_it():
    dive = Dive()
    assert not dive.supervisor.order(dive.t, Orbit(radius=2))
    dive.run(3)
    assert not dive.supervisor.order(dive.t, HoldAt())
    assert dive.supervisor.progress.task == "moving"
    assert dive.supervisor.intention.startswith("holding 3.00 m deep")


def test_an_order_as_text_is_checked():
    assert parse_order('move {"forward": 1}') == Move(forward=1)
    assert parse_order("pause") == Pause()
    for text, cause in (
        ("fly", "unknown order"),
        ("move [1]", "JSON"),
        ('move {"turn": NaN}', "finite"),
    ):
        with pytest.raises(WaveholdError, match=cause):
            parse_order(text)


def test_the_drivers_odometry_counts_once_and_only_with_bottom_lock():
    def report(right, variance):
        covariance = np.diag([variance] * 3 + [0.0] * 3).ravel()
        return pack(5.0, ("dvl_link", ""), (*[0.0] * 43, 0.1, right, 0, 0, 0, 0, *covariance))

    driver = DriverOdometry(0.1)
    assert driver.decode(9, report(0.2, 1e-4)) == [Dvl(8.9, (0.1, 0.2, 0), (1e-4,) * 3)]
    assert not driver.decode(9.1, report(0.2, 1e-4))
    assert not driver.decode(9.2, report(0.3, 2.7**2))


def test_a_preview_that_travels_apart_joins_its_reference_until_that_rests():
    dive, stage = Dive().order(Move(forward=0.5, turn=30)), ControllerStage(NoControl(STEP))
    dive.run(1)
    status = dive.supervisor.status
    stage.on_preview(decode_preview(encode_preview(dive.t, status.reference.preview)))
    for expected in (status.reference.preview, None):
        stage.on_status(status_from(decode("status", encode_status(dive.t, "pid", status))))
        assert np.array_equal(stage.reference.preview, expected)
        dive.finish()
        status = dive.supervisor.status


def any_order(draw):
    def some(**sizes):
        return {
            key: draw.uniform(-most, most) for key, most in sizes.items() if draw.random() < 0.6
        }

    def offset():
        return some(forward=2, right=2, down=2, turn=200)

    speed = draw.choice([None, 0.8, 0.05])
    return draw.choice(
        [
            HoldAt(**some(heading=400, pitch=50, roll=50)),
            HoldAt(**{draw.choice(["depth", "altitude"]): draw.uniform(0.1, 5)}),
            HoldAt(),
            Move(**offset(), speed=speed),
            GoTo(north=draw.uniform(-3, 3), east=draw.uniform(-3, 3), speed=speed),
            Route(waypoints=[offset() for _ in range(draw.randint(1, 4))], speed=speed),
            Orbit(radius=draw.choice([1e-9, 0.3, 2]), angle=draw.uniform(-400, 400), speed=speed),
            Jog(**some(forward=1, right=1, down=1, turn=1)),
            Pause(),
            Resume(),
        ]
    )


@pytest.mark.parametrize("seed", range(4 * int(os.environ.get("WAVEHOLD_FUZZ", 1))))
def test_no_sequence_breaks_a_bound_or_makes_the_reference_jump(seed):
    draw = random.Random(seed)
    dive = Dive(step=(0.04, 0.013, 0.1, 0.07)[seed % 4], min_depth=2, max_depth=4.5)
    while len(dive.references) < 2500:
        sticks, chance = None, draw.random()
        if chance < 0.6:
            dive.supervisor.order(dive.t, any_order(draw))
        elif chance < 0.75:
            sticks = [draw.choice([-1, 0, 0, 1, 0.1]) for _ in range(6)]
        elif chance < 0.83:
            dive.supervisor.steer(dive.t, Reference([draw.uniform(-3, 3) for _ in range(6)]))
        elif chance < 0.9:
            attitude = from_euler(*(draw.uniform(-most, most) for most in (0.7, 0.7, 3)))
            dive.supervisor.steer(dive.t, Reference(None, (0, 0, draw.uniform(2, 4.5)), attitude))
        else:
            depth = draw.uniform(3, 7)
            dive.bottom = draw.choice([None, lambda at, depth=depth: depth + math.sin(at[0])])
        dive.run(draw.choice([0.1, 0.4, 1, 4]), sticks)
        assert dive.supervisor.mode == "engaged", dive.supervisor.reason
        assert len(dive.supervisor.progress.path) <= 200

    step, held = dive.step, dive.references
    positions = np.array([each.position for each in held])
    assert 2 <= positions[:, 2].min() < positions[:, 2].max() <= 4.5
    assert max(math.degrees(tilt(each.attitude)) for each in held) <= 45 + 1e-6
    # A reversal at 0.8 m/s is spread over a second, and each end of that over 0.3 s.
    for order, most in ((1, 0.8), (2, 1.6), (3, 2 * 1.6 / 0.3)):
        sizes = np.linalg.norm(np.diff(positions, order, axis=0), axis=1) / step**order
        assert 0.1 * most < sizes.max() <= most + 1e-6
    turns = [turn_between(a.attitude, b.attitude) for a, b in pairwise(held)]
    assert np.degrees(np.linalg.norm(turns, axis=1).max()) / step <= 120 + 1e-6
    assert np.linalg.norm(np.diff(turns, axis=0), axis=1).max() / step**2 < 6
    velocities = dive.velocities()
    assert_allclose(
        (velocities[1:] + velocities[:-1]) / 2, np.diff(positions, axis=0) / step, atol=0.02
    )

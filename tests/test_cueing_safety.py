"""A person sits on the platform: its limits, its modes, and what it does about bad input."""

import os
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from wavehold import WaveholdError
from wavehold.control.mpc.qp import SolveError
from wavehold.core.settings import changed
from wavehold.core.state import GRAVITY
from wavehold.cueing.controller import Mode
from wavehold.cueing.factory import Setup
from wavehold.cueing.live import LiveSession
from wavehold.cueing.live_input import LiveInput
from wavehold.cueing.scheduler import Scheduler
from wavehold.cueing.study.limits import stress
from wavehold.cueing.traces import generated
from wavehold.cueing.workspace import Workspace, advance, states_along

SETUP = Setup.load("hexapod", None)
PUSH = np.array([[3.0, -2.0, 0.5, 0.0, 0.0, 0.2]])


def poses_of(controller, reference, steps):
    return np.array(
        [controller.step(reference) or controller.platform.pose.copy() for _ in range(steps)]
    )


def cueing(steps=300):
    controller = SETUP.controller()
    controller.enable()
    return controller, poses_of(controller, PUSH, steps)


def leg_lengths(legs, poses):
    """Worked out apart from the product's own kinematics."""

    def ring(radius, degrees, down):
        return np.array(
            [[radius * np.cos(a), radius * np.sin(a), down] for a in np.radians(degrees)]
        )

    low, high = legs.base_gap / 2, 60 - legs.top_gap / 2
    lower = ring(legs.base_radius, [a + b for a in (0, 120, 240) for b in (-low, low)], legs.height)
    upper = ring(legs.top_radius, [a + b for a in (0, 120, 240) for b in (-high, high)], 0)
    turns = Rotation.from_euler("ZYX", poses[:, :2:-1]).as_matrix()
    return np.linalg.norm(poses[:, None, :3] + upper @ turns.transpose(0, 2, 1) - lower, axis=2)


def assert_within(platform, poses):
    for order, (along, about) in enumerate(
        (
            (platform.travel, platform.rotation),
            (platform.speed, platform.rotation_speed),
            (platform.acceleration, platform.rotation_acceleration),
        )
    ):
        rates = np.diff(poses, order, axis=0) / 0.01**order
        assert (np.abs(rates) <= [*along, *np.radians(about)]).all()
    lengths = leg_lengths(platform.legs, poses)
    assert platform.legs.shortest <= lengths.min() <= lengths.max() <= platform.legs.longest
    assert np.abs(np.diff(lengths, axis=0)).max() <= 0.01 * platform.legs.speed
    return lengths


def random_platform(random):
    def some(low, high):
        return random.uniform(low, high, 3).tolist()

    return changed(
        SETUP.workspace.platform,
        travel=some(0.05, 0.5),
        speed=some(0.1, 1),
        acceleration=some(0.6, 10),
        rotation=some(5, 30),
        rotation_acceleration=some(30, 600),
        legs={
            "shortest": random.uniform(1.9, 2.08),
            "longest": random.uniform(2.18, 2.3),
            "speed": random.uniform(0.1, 1),
        },
    )


def test_the_default_platform_reaches_each_limit_alone():
    poses = np.vstack([np.eye(6), -np.eye(6)]) * [*[0.3] * 3, *[np.radians(20)] * 3]
    assert_allclose(SETUP.workspace.legs(poses), leg_lengths(SETUP.workspace.platform.legs, poses))
    assert all(SETUP.workspace.holds(0.999 * pose) for pose in poses)
    assert not any(SETUP.workspace.holds(1.001 * pose) for pose in poses)


@pytest.mark.parametrize("seed", range(4))
def test_the_guard_keeps_any_command_within_any_platforms_limits(seed):
    random = np.random.default_rng(seed)
    workspace, state, poses = Workspace(random_platform(random)), np.zeros((3, 6)), [np.zeros(6)]
    for _ in range(60):
        wanted = random.choice([-np.inf, -3, -0.3, 0, 0.3, 3, 1e300, np.nan], 6)
        for _ in range(random.integers(1, 150)):
            advance(workspace.table, state, wanted)
            poses.append(state[0].copy())
    lengths, legs = assert_within(workspace.platform, np.array(poses)), workspace.platform.legs
    assert min(lengths.min() - legs.shortest, legs.longest - lengths.max()) < 1e-3


def test_axes_that_are_each_within_their_speed_are_slowed_to_what_the_legs_can_do():
    workspace, state, poses = SETUP.workspace, np.zeros((3, 6)), [np.zeros(6)]
    for _ in range(100):
        advance(workspace.table, state, np.array([6.0, 0, 6, 0, 6, 0]))
        poses.append(state[0].copy())
    lengths = assert_within(workspace.platform, np.array(poses))
    assert np.abs(np.diff(lengths, axis=0)).max() / 0.01 == pytest.approx(0.6, rel=0.01)


@pytest.mark.parametrize(
    ("seed", "method", "preview"),
    [(0, "fixed", 0), (1, "adaptive", 0), (2, "washout", 0), (3, "fixed", 1)],
)
def test_no_input_breaks_a_limit_and_the_platform_can_always_park(seed, method, preview):
    platform = random_platform(np.random.default_rng(seed))
    controller = Setup(Workspace(platform), SETUP.settings).controller(method, preview)
    run, spent = stress(controller, 4000, seed)
    assert spent["cueing"] > 1000
    assert run.score().limit_share <= 1
    controller.park()
    assert_within(platform, np.vstack([run.poses, poses_of(controller, None, 2000)]))
    assert controller.mode is Mode.STOPPED or np.abs(controller.platform.pose).max() < 1e-3


def any_setup(random):
    """From a toy to a crane: any platform and settings that their files accept."""

    def some(low, high, count=3):
        return np.exp(random.uniform(np.log(low), np.log(high), count))

    size, speed, turning = some(0.05, 8, 1)[0], some(0.005, 20), some(1, 1000)
    geometry = {"base_radius": size, "base_gap": random.uniform(0, 59)}
    geometry |= {"top_radius": size * random.uniform(0.2, 2), "top_gap": random.uniform(0, 59)}
    legs = changed(
        SETUP.workspace.platform.legs, **geometry, height=size * random.uniform(0.2, 1.2)
    )
    rest, (inward, outward) = leg_lengths(legs, np.zeros((1, 6))).mean(), some(0.002, 0.5, 2)
    platform = changed(
        SETUP.workspace.platform,
        travel=(size * some(0.002, 2)).tolist(),
        speed=speed.tolist(),
        acceleration=(speed / some(0.001, 1.99)).tolist(),
        rotation=some(1, 45).tolist(),
        rotation_speed=turning.tolist(),
        rotation_acceleration=(turning / some(0.001, 1.99)).tolist(),
        tilt_rate=some(0.5, turning.min(), 1)[0],
        legs=vars(legs)
        | {"shortest": rest * (1 - inward), "longest": min(rest * (1 + outward), 20)}
        | {"speed": speed.mean()},
    )
    weights = ("rate", "position", "velocity", "tilt", "yaw", "jerk", "rate_change")
    settings = changed(
        SETUP.settings,
        method=str(random.choice(["fixed", "washout"])),
        scale=some(0.1, 10, 6).tolist(),
        safety={"resume_after": 0, "fade": some(0.01, 1, 1)[0]},
        mpc=dict(zip(weights, some(1e-4, 1e3, 7), strict=True)) | {"moves": random.integers(4, 20)},
    )
    return Setup(Workspace(platform), settings)


@pytest.mark.parametrize("seed", range(int(os.environ.get("WAVEHOLD_SEEDS", 16))))
def test_no_platform_input_or_order_of_buttons_breaks_a_limit(seed):
    random = np.random.default_rng(seed)
    setup = any_setup(random)
    controller, poses, felt = setup.controller(), [], []
    found = random.uniform(-1, 1, 6) * setup.workspace.limits[0] * (seed % 4 == 0)
    while not setup.workspace.holds(found):
        found /= 2
    controller.enable(found)
    buttons = [controller.stop, controller.park, *[controller.reset, controller.enable] * 6]
    for _ in range(40):
        for place in random.integers(len(buttons), size=random.integers(3)):
            with suppress(WaveholdError):
                buttons[place]()
        reference = random.choice([-1, -0.05, 0, 0.05, 1], (1, 6)) * SETUP.settings.safety.spikes()
        if random.random() < 0.1:
            reference[0, random.integers(6)] = random.choice([np.nan, np.inf, -1e308])
        silent = random.random() < 0.05
        for _ in range(random.choice([1, 2, 10, 100])):
            held, speed = (
                controller.mode in (Mode.IDLE, Mode.STOPPED),
                np.abs(controller.platform.velocity),
            )
            controller.step(None if silent else reference)
            assert not held or (np.abs(controller.platform.velocity) <= speed).all()
            poses.append(controller.platform.pose.copy())
            felt.append(controller.platform.vehicle)
    assert_within(setup.workspace.platform, np.array([found, found, *poses]))
    assert setup.workspace.usage(states_along(np.array(poses)), np.array(felt))["tilt"].max() <= 1
    assert np.ptp(poses, axis=0).any()


def test_usage_shows_each_kind_of_broken_limit():
    ramp, still = 0.01 * np.arange(50)[:, None], np.zeros((50, 6))
    for limit, poses in {
        "pose": still + 0.31 * np.eye(6)[0],
        "speed": 0.61 * ramp * np.eye(6)[1],
        "acceleration": 3.1 * ramp**2 * np.eye(6)[2],
        "stroke": still + np.array([0.3, 0.3, 0.3, -0.34, -0.34, 0]),
        "leg_speed": 0.55 * ramp * np.array([1, 0, 1, 0, 0, 0]),
        "tilt": np.radians(3.1) * ramp * np.eye(6)[4],
    }.items():
        assert SETUP.workspace.usage(states_along(poses), still)[limit].max() > 1


def test_it_moves_only_once_enabled_and_from_its_present_pose():
    controller, start = SETUP.controller(), np.array([0.1, 0, 0.25, 0, 0.1, 0])
    assert not poses_of(controller, PUSH, 50).any()
    for outside in (2 * start, np.nan * start):
        with pytest.raises(WaveholdError, match="outside its limits"):
            controller.enable(outside)
    controller.enable(start)
    poses = poses_of(controller, PUSH, 800)
    assert_array_equal(poses[0], start)
    assert_within(SETUP.workspace.platform, np.vstack([start, start, poses]))
    assert np.abs(poses).max(axis=1).min() < 1e-3
    assert controller.mode is Mode.CUEING


def test_enabling_in_mid_motion_fades_in_without_a_cue_the_wrong_way():
    controller = SETUP.controller()
    poses_of(controller, PUSH, 300)
    controller.enable()
    poses = poses_of(controller, PUSH, 20)
    assert (poses[:, [0, 1, 5]] * PUSH[0, [0, 1, 5]] >= 0).all()
    assert 0 < np.diff(poses[:6, 0], 2).max() < 0.2 * PUSH[0, 0] * 0.01**2


def test_the_emergency_stop_brakes_at_once_and_holds_until_it_is_reset():
    controller, before = cueing(40)
    controller.stop()
    with pytest.raises(WaveholdError, match="still braking"):
        controller.reset()
    after = poses_of(controller, PUSH, 100)
    assert_within(SETUP.workspace.platform, np.vstack([before, after]))
    assert np.ptp(after[10:], axis=0).max() < 1e-12 < np.abs(after[-1]).max()
    controller.park()
    with pytest.raises(WaveholdError, match="emergency stop is on"):
        controller.enable()
    controller.reset()
    assert_allclose(poses_of(controller, PUSH, 10)[-1], after[-1])
    assert controller.mode is Mode.IDLE


def fail(*_):
    raise SolveError("no plan")


@pytest.mark.parametrize(
    ("reference", "solver", "reason"),
    [
        (20 * PUSH, None, "spike"),
        (np.nan * PUSH, None, "not a number"),
        (None, None, "silent"),
        (PUSH, fail, "solve failed"),
        (PUSH, lambda *_: np.full(6, np.nan), "solve failed"),
    ],
)
def test_after_a_fault_it_eases_to_the_centre_before_it_resumes(
    reference, solver, reason, monkeypatch
):
    controller, _ = cueing()
    with monkeypatch.context() as patch:
        if solver:
            patch.setattr(controller.planner, "step", solver)
        poses = [*poses_of(controller, reference, 1)]
    assert (controller.mode, reason in controller.reason) == (Mode.EASING, True)
    while controller.mode is Mode.EASING and len(poses) < 1500:
        poses += [*poses_of(controller, PUSH, 1)]
    assert np.abs(poses[0]).max() > 0.1
    assert (controller.mode, np.abs(poses[-1]).max() < 2e-3) == (Mode.CUEING, True)
    assert np.abs(np.diff(poses[:-1], 2, axis=0)[:, :3]).max() <= 1.5e-4
    assert np.abs(np.diff(poses[:-1], axis=0)[:, 3:5]).max() <= np.radians(3) * 0.01


def test_weights_that_the_solver_refuses_are_refused_before_anything_moves():
    with pytest.raises(WaveholdError, match="too far apart"):
        Setup(SETUP.workspace, changed(SETUP.settings, mpc={"position": 1e99})).controller()


def test_a_fast_source_is_averaged_without_hiding_a_spike():
    source, level = LiveInput(SETUP.settings.safety), (0.0, 0.0, 0.0)
    assert source.take(0.0) == (None, "the source is silent")
    for forces, expected in (((1, 2, 3), 2), ((), 2), ((0, 50, 0, 0), 50), ((0, np.nan), np.nan)):
        for force in forces:
            source.add_imu(0.0, (force, 0, -GRAVITY), level)
        assert_array_equal(source.take(0.01)[0], [[expected, 0, 0, 0, 0, 0]])
    assert source.take(0.3)[0] is None


def test_a_source_without_gravity_or_with_lapsed_rates_is_refused():
    source = LiveInput(SETUP.settings.safety)
    source.add_imu(0.0, (0.1, 0, 0), (0, 0, 0))
    assert "no gravity" in source.take(0.0)[1]
    source = LiveInput(SETUP.settings.safety)
    source.add_rate(0.0, (0, 0, 0.1))
    source.add_acceleration(1.0, (1, 0, 0))
    assert "rates are silent" in source.take(1.0)[1]


def test_a_late_timer_is_caught_up_with_and_a_stall_is_not():
    scheduler = Scheduler(4.99)
    steps = [
        [round(100 * t) for t in scheduler.due(5 + now)] for now in (0, 0.011, 0.012, 0.03, 0.1)
    ]
    assert steps == [[0], [1], [], [2, 3], [8, 9, 10]]
    summary = scheduler.summary()
    assert (summary["late_periods"], summary["missed_periods"]) == (3, 4)
    assert summary["rate_hz"] == pytest.approx(700 / 11, abs=0.01)


def test_a_live_session_publishes_only_between_engaging_and_parking():
    session = LiveSession(SETUP, SETUP.controller("washout"), generated("slalom", 0, 1.0), 0.0)
    session.start(0.0)
    assert list(session.step(0.01)) == [None]
    with pytest.raises(WaveholdError, match="present pose is not known"):
        session.engage(0.01, pose_expected=True, assume_centred=False, advice="")
    session.measured = 0.01, np.zeros(6)
    session.engage(0.01, pose_expected=True, assume_centred=False, advice="")
    sent = [t is not None for step in range(2, 1000) for t in session.step(0.01 * step)]
    assert (all(sent[:100]), sent[-1], session.finished) == (True, False, True)
    with pytest.raises(WaveholdError, match="the run is over"):
        session.engage(10.0, pose_expected=False, assume_centred=True, advice="")


def test_an_unmeasured_platform_is_taken_to_be_centred_only_on_the_users_word():
    session = LiveSession(SETUP, SETUP.controller("washout"), generated("slalom", 0, 1.0), 0.0)
    session.start(0.0)
    with pytest.raises(WaveholdError, match="would jump; centre it"):
        session.engage(0.0, pose_expected=False, assume_centred=False, advice="centre it")
    with pytest.raises(WaveholdError, match="present pose is not known"):
        session.engage(0.0, pose_expected=True, assume_centred=True, advice="")
    assert list(session.step(0.01)) == [None]
    session.engage(0.01, pose_expected=False, assume_centred=True, advice="")
    assert list(session.step(0.02)) == [0.01]

"""The perception models, the methods, and the policies that choose a horizon."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file
from scipy import signal
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from wavehold import WaveholdError
from wavehold.core.settings import changed
from wavehold.core.state import GRAVITY
from wavehold.cueing import horizons
from wavehold.cueing.condensed import CHANNELS, move_edges
from wavehold.cueing.factory import Setup
from wavehold.cueing.history import INPUTS, MIRROR
from wavehold.cueing.prediction import (
    LEAD_EDGES,
    SHIPPED_FORESIGHT,
    MotionPredictor,
    load_foresight,
)
from wavehold.cueing.run import Run, play_trace
from wavehold.cueing.study.methods import recorded_drives
from wavehold.cueing.study.optimum import optimum
from wavehold.cueing.study.paper import rebuilt_plan
from wavehold.cueing.traces import MANOEUVRE_NAMES, Trace, generated
from wavehold.cueing.training import drives, foresight, tuning
from wavehold.cueing.training.policy import fit_policy
from wavehold.cueing.vestibular import motion_along, sensed_along, tracking_metrics
from wavehold.cueing.washout import ClassicalWashout
from wavehold.cueing.workspace import states_along
from wavehold.models.motion import SHIPPED_MODEL

SETUP = Setup.load("hexapod", None)


def run(trace, method="fixed", **options):
    return play_trace(SETUP.controller(method, **options), trace)


def steady(axis, value, seconds):
    return Trace("steady", np.tile(np.eye(6)[axis] * value, (100 * seconds, 1)))


def small_angle_rmse(run):
    """Sensed force error in the model of which `optimum` is the exact minimum."""
    force = np.diff(run.poses, 2, axis=0, prepend=run.poses[[0, 0]]) / 0.01**2
    for along, about, gravity in CHANNELS:
        force[:, along] += gravity * run.poses[:, about]
    return np.sqrt(np.square(sensed_along(force - run.vehicle)[:, :3]).sum(axis=1).mean())


def predictor_of(foresight=SHIPPED_FORESIGHT):
    return MotionPredictor(LEAD_EDGES, 0, SETUP.settings.mpc, load_foresight(foresight))


def test_the_vestibular_models_are_the_papers_transfer_functions_under_a_zero_order_hold():
    motion = np.random.default_rng(0).normal(size=(2000, 6)).cumsum(axis=0)
    sensed, t = sensed_along(motion), 0.01 * np.arange(2001)
    otolith = (0.4 * np.array([13.2, 1]), np.polymul([5.3, 1], [0.016, 1]))
    canal = ([5.3 * 30, 0, 0], np.polymul([30, 1], [5.3, 1]))
    for axis, system in ((0, otolith), (4, canal)):
        held = np.append(motion[:, axis], motion[-1, axis])
        expected = signal.lsim(system, held, t, interp=False)[1][1:]
        if system is canal:  # its direct share is of the sample that is ending
            expected -= np.diff(held)
        assert_allclose(sensed[:, axis], expected, atol=1e-8)


def test_the_platforms_motion_is_what_an_imu_on_it_would_read():
    poses = 0.3 * np.sin(np.outer(0.01 * np.arange(300), [1, 2, 3, 1.5, 2.5, 0.7]))
    turns, states = Rotation.from_euler("ZYX", poses[:, :2:-1]), states_along(poses)
    motion = motion_along(states)
    force = turns.inv().apply(states[:, 2, :3] - [0, 0, GRAVITY])
    assert_allclose(motion[:, :3] - force, np.tile([0, 0, GRAVITY], (300, 1)), atol=1e-9)
    assert_allclose(motion[1:, 3:], (turns[:-1].inv() * turns[1:]).as_rotvec() / 0.01, atol=4e-3)


def test_silence_has_a_defined_correlation():
    wave, silence = np.sin(np.arange(600.0)).reshape(100, 6), np.ones((100, 6))
    for wanted, given, correlation in (
        (silence, silence, 1),
        (wave, silence, 0),
        (wave, -wave, -1),
    ):
        result = tracking_metrics(wanted, given)
        assert_allclose(result[2:], correlation)
        assert result[0] == pytest.approx(np.sqrt(3 * np.square(wanted - given)[:, :3].mean()))


@pytest.mark.parametrize("method", ["fixed", "washout"])
def test_lasting_force_becomes_tilt_too_slowly_to_feel(method):
    for axis, about, sign in ((0, 4, 1), (1, 3, -1)):
        poses = run(steady(axis, 2.0, 6), method).poses
        assert poses[20, axis] > 0
        assert sign * poses[-1, about] > np.radians(2)
        assert np.abs(np.diff(poses[:, 3:5], axis=0)).max() <= np.radians(3) * 0.01


def test_a_reversal_of_tilt_can_be_kept_below_the_threshold_as_sensed_too():
    trace = Trace("reversal", np.vstack([steady(0, force, 5).motion for force in (4.0, -4.0)]))
    careful = Setup(
        SETUP.workspace, changed(SETUP.settings, mpc={"limit_sensed_tilt": True})
    ).controller()
    usual = run(trace).score().sensed_false_rotation
    assert play_trace(careful, trace).score().sensed_false_rotation < 0.02 * usual


def test_the_vehicles_own_rotation_is_passed_on_faster_than_tilt():
    t, motion = 0.01 * np.arange(2000), np.zeros((2000, 6))
    motion[:, 3:] = np.radians(15) * np.sin(np.outer(t, [3, 4, 5]))
    # With no force to go with it, the rotation is a false tilt, and so part of it is left out.
    assert run(Trace("spinning", motion[:600])).score().rate_correlation > 0.92
    motion[:, :2] = -GRAVITY * np.radians(15) * np.cos(np.outer(t, [4, 3])) / [4, -3]
    score = run(Trace("waves", motion)).score()
    assert score.rate_correlation > 0.95
    assert score.false_rotation < 1e-4


@pytest.mark.parametrize("name", MANOEUVRE_NAMES)
def test_the_mpc_beats_the_washout_and_nears_the_optimum_with_a_preview(name):
    trace = generated(name, 3, 30.0)
    washout, fixed, previewed = run(trace, "washout"), run(trace), run(trace, preview=10.0)
    bound = small_angle_rmse(optimum(SETUP.workspace, trace.motion))
    assert fixed.score().force_rmse < 0.9 * washout.score().force_rmse
    assert fixed.score().false_rotation <= washout.score().false_rotation + 1e-6
    assert bound < small_angle_rmse(previewed) < 1.25 * bound
    assert not fixed.notices + previewed.notices


def test_the_public_drives_are_cued_better_than_by_the_washout(measured):
    for trace in recorded_drives(measured / "driving", SETUP.settings.safety):
        trace = replace(trace, motion=trace.motion[:11500])
        assert run(trace).score().force_rmse < 0.92 * run(trace, "washout").score().force_rmse


@pytest.mark.parametrize("preview", [0.0, 0.5])
def test_nothing_beyond_the_preview_is_used(preview):
    trace = generated("turn", 0, 7.0)
    other = replace(trace, motion=np.vstack([trace.motion[:600], -trace.motion[600:]]))
    differs = (run(trace, preview=preview).poses != run(other, preview=preview).poses).any(axis=1)
    assert differs.argmax() == 600 - 100 * preview


@pytest.mark.parametrize("horizon", [100, 273, 450])
def test_the_cached_problem_gives_the_plan_of_one_rebuilt_from_the_equations(horizon):
    settings = changed(SETUP.settings, mpc={"horizon": horizon}, scale=[0.02] * 6)
    controller = Setup(SETUP.workspace, settings).controller()
    play_trace(controller, generated("turn", 1, 6.0))
    for channel in controller.planner.channels:
        channel.rest_angle = 1e-3
        plan = channel.solve(horizon)
        assert np.abs(plan).max() > 1e-3
        assert_allclose(plan, rebuilt_plan(channel, horizon, settings.mpc), atol=1e-7)


def test_a_warm_start_across_horizons_gives_the_cold_answer_even_past_a_limit():
    controller = SETUP.controller(horizons=horizons.QHorizons([(np.eye(6, 24), 0)]))
    play_trace(controller, generated("braking", 1, 4.0))
    for channel in controller.planner.channels:
        channel.bounds[:, 2 * channel.moves] += 1.0  # the first position is now out of reach
        for horizon in (450, 100, 240):
            warm = channel.solve(horizon)
            channel.reset()
            assert_allclose(warm, channel.solve(horizon), atol=1e-3)


def test_every_horizon_has_the_same_number_of_moves():
    for moves in (4, 14, 40):
        for horizon in horizons.EVERY_HORIZON:
            edges = move_edges(horizon, moves)
            assert (len(edges), edges[1], edges[-1]) == (moves + 1, 1, horizon)
            assert np.diff(edges).min() >= 1


@pytest.mark.parametrize("axis", [0, 2])
def test_the_forecast_learns_that_a_wave_swings_back(axis):
    predictor, wave = predictor_of(), np.sin(np.pi * 0.01 * np.arange(5000))
    errors = [
        predictor.step(wave[step] * np.eye(6)[[axis]])[12, axis]
        - wave[step + 1 :][LEAD_EDGES[12] - 1 : LEAD_EDGES[13] - 1].mean()
        for step in range(4000)
    ]
    assert np.std(errors[-400:]) < 0.25 * np.std(errors[:400])


def test_a_trained_foresight_runs_as_it_was_trained_at_any_size_of_motion(tmp_path, monkeypatch):
    monkeypatch.setattr(foresight, "OWN_UPDATES", 150)
    motion = generated("slalom", 0, 70.0).motion
    motion[3000] = np.nan
    trained, scores = foresight.fit_foresight([Trace("own", motion)], SETUP.settings.safety)
    assert scores["missed"] < 0.6
    trained.save(path := tmp_path / "own.safetensors", scores)
    start = motion[:900] / np.sqrt(2 * np.square(motion[:900, :2]).mean())
    inputs, statistics = np.split(foresight.examples_of(start[:, :2], 449)[0][1], [INPUTS])
    gains = np.split((1 + (statistics @ trained.statistics).clip(0) @ trained.gains).clip(0), 2)
    hidden = gains[0] * (inputs @ np.vstack([trained.first, trained.context])).clip(0)
    guess = gains[1] * (hidden @ trained.second).clip(0) @ trained.output
    assert np.ptp(gains) > 0.1
    for size in (1e-3, 20):
        predictor = predictor_of(path)
        *_, cells = (predictor.step(size * row[None]) for row in start[:450])
        assert_allclose(cells[1, :2] / size, guess.reshape(2, -1)[:, 0], atol=1e-5)

    replace(trained, second=np.ones((3, 3))).save(path, {})
    with pytest.raises(WaveholdError, match="do not fit"):
        Setup(SETUP.workspace, changed(SETUP.settings, mpc={"foresight": str(path)})).controller()


def test_refining_starts_from_the_shipped_foresight_and_seeded_training_from_nothing(monkeypatch):
    for name, value in (("OWN_UPDATES", 1), ("UPDATES", 100), ("SEEDS", range(5))):
        monkeypatch.setattr(foresight, name, value)
    refined, _ = foresight.fit_foresight([generated("turn", 0, 70.0)], SETUP.settings.safety)
    for name, layer in vars(load_foresight(SHIPPED_FORESIGHT)).items():
        assert_allclose(getattr(refined, name), layer, atol=0.02)
    assert foresight.fit_foresight([], SETUP.settings.safety)[1]["missed"] < 0.9


def test_a_foresight_of_format_1_guesses_from_the_bands_alone():
    path = Path(__file__).parent / "released" / "0.3.0" / "foresight.safetensors"
    layers, predictor = load_file(path), predictor_of(path)
    motion = generated("slalom", 0, 9.0).motion
    motion /= np.sqrt(2 * np.square(motion[:, :2]).mean())
    hidden = foresight.examples_of(motion[:, :2], 449)[0][1, :20] @ layers["first"]
    guess = (hidden.clip(0) @ layers["second"]).clip(0) @ layers["output"]
    *_, cells = (predictor.step(row[None]) for row in motion[:450])
    assert guess[0]
    assert_allclose(cells[1, :2], guess.reshape(2, -1)[:, 0], rtol=1e-4, atol=1e-6)


def test_the_features_of_a_mirrored_drive_are_those_that_training_takes_them_for():
    motion = drives.seeded_drive(0, 0)[:3000]
    plain, mirrored = (foresight.examples_of(motion * [1, side], 50)[0] for side in (1, -1))
    assert_array_equal(mirrored, np.hstack([plain[:, :INPUTS] * MIRROR, plain[:, INPUTS:]]))


def test_a_training_circuit_keeps_to_the_grip_and_both_brakes_and_corners():
    motion = drives.road(np.random.default_rng(0), racing=True, laps=True)
    assert (
        motion[:, 0].min() < -3 < 3 < np.abs(motion[:, 1]).max() <= np.hypot(*motion.T).max() < 20
    )


def test_a_lap_that_was_driven_before_is_foreseen_even_at_another_pace():
    corners = np.random.default_rng(0).normal(size=(16, 2)).repeat(250, axis=0)
    lap = gaussian_filter1d(corners, 40, axis=0, mode="wrap")
    rows = np.append(np.arange(4000), 1.04 * np.arange(4400)).astype(int) % 4000
    motion, predictor = np.pad(lap[rows], ((0, 0), (0, 4))), predictor_of()
    ahead = np.array([predictor.step(row[None])[14, :2] for row in motion])
    errors = np.square(ahead[:-300] - motion[300:, :2]).mean(axis=1)
    assert errors[5000:].mean() < 0.35 * errors[1000:3700].mean()


def test_a_tilted_sensors_lasting_force_is_given_in_full_between_manoeuvres():
    motion = 0.4 * generated("braking", 0, 60.0).motion + [2, 0, 0, 0, 0, 0]
    given = run(Trace("tilted", motion)).platform_motion
    assert given[3000:, 0].mean() > 0.8 * motion[3000:, 0].mean()


def test_a_gentle_drive_is_followed_closely_and_a_violent_one_keeps_more_in_reserve():
    t, weights = 0.01 * np.arange(3000), []
    for size in (8.0, 0.5):
        motion = size * np.outer(np.sin(0.2 * t), [0, 1, 0, 0, 0, 0.04])
        result = play_trace(controller := SETUP.controller(), Trace("bends", motion))
        weights.append(controller.planner.channels[2].centring)
    assert (np.divide(*weights) > 10).all()
    errors = np.abs(result.sensed - result.wanted).mean(axis=0)
    assert (errors[[1, 5]] < [0.1, 0.25] * np.abs(result.wanted[:, [1, 5]]).mean(axis=0)).all()


def test_the_washout_is_the_same_step_by_step_and_in_one_pass():
    trace = generated("slalom", 0, 10.0)
    at_once = ClassicalWashout(SETUP.workspace, SETUP.settings.washout).poses_along(
        trace.motion[1:]
    )
    assert_array_equal(run(trace, "washout").poses[1:], at_once)


def test_the_search_improves_a_poor_washout():
    trace, poor = generated("bumps", 0, 8.0), changed(SETUP.settings.washout, gain=[0.05] * 3)

    def cost(washout):
        poses = ClassicalWashout(SETUP.workspace, washout).poses_along(trace.motion)
        return tuning.cost([Run.along(SETUP.workspace, trace.motion, poses)])

    assert cost(tuning.tune_washout(SETUP.workspace, poor, [trace.motion], 8)) < 0.8 * cost(poor)


def test_tuning_on_a_trace_with_no_rates_still_uses_tilt():
    motion, shipped = steady(0, 1.0, 8).motion, SETUP.settings.washout
    tuned = tuning.tune_washout(SETUP.workspace, shipped, [motion], 4)
    assert tuned.tilt_gain[0] > shipped.tilt_gain[0]


def test_the_guided_label_follows_the_papers_equation():
    assert horizons.difficulty(np.array([0, 0, 1.0, 1.0])) == 0
    assert horizons.difficulty(np.array([99, 99, -1.0, -1.0])) == pytest.approx(0.8)
    expected = 0.25 * (1 - np.exp(-2)) + 0.25 * (1 - np.exp(-1)) + 0.15 * 0.6
    assert horizons.difficulty(np.array([0.1, 0.05, 0.5, 0.3])) == pytest.approx(expected)
    assert [horizons.horizon_at(share) for share in (-1, 0.5, 2, np.nan)] == [100, 275, 450, 450]


def test_the_shipped_policy_follows_the_guided_rule():
    trace = generated("turn", 5, 15.0)
    learned = run(trace, "adaptive").horizons[100:]
    guided = run(trace, horizons=horizons.GuidedHorizons()).horizons[100:]
    assert np.abs(learned - guided).mean() < 0.4 * guided.std()


def test_a_saved_policy_runs_in_numpy_as_it_did_in_torch(tmp_path):
    from wavehold.cueing.training.network import train_policy

    rows = np.random.default_rng(0).normal(3, 2, size=(200, 12))
    sequences = np.array([rows[end - 10 : end] for end in range(10, 201)])
    examples = (sequences, sequences[:, -1, 0] / 4)
    network = train_policy(examples, examples, 25, 0, lambda: None)
    network.policy().save(path := tmp_path / "policy.safetensors", {})
    policy = horizons.LstmHorizons(horizons.load_policy(path))
    expected = network(network.scaled(sequences)).tolist()
    assert np.std(expected) > 0.01
    assert_allclose([policy.share(row) for row in rows][9:], expected, atol=1e-4)

    replace(network.policy(), dense=np.ones((3, 3))).save(path, {})
    for wrong, problem in ((path, "do not fit"), (SHIPPED_MODEL, "not 'cueing policy'")):
        with pytest.raises(WaveholdError, match=problem):
            horizons.load_policy(wrong)


def test_the_q_network_learns_the_horizon_that_pays():
    from wavehold.cueing.training.network import train_selector

    def episode(selector):
        random = np.random.default_rng(0)
        actions = random.integers(6, size=200)
        errors = np.append(0, actions != 4)  # each window scores the choice before it
        selector.decisions = [
            (random.normal(size=24), action, np.array([error, 0, 0, 0]))
            for action, error in zip(actions, errors, strict=False)
        ]

    selector = horizons.QHorizons(train_selector([episode] * 3, 24, 0))
    assert set(run(steady(0, 0.1, 2), horizons=selector).horizons) == {horizons.Q_HORIZONS[4]}


def test_training_refuses_traces_that_are_too_short():
    with pytest.raises(WaveholdError, match="too short"):
        fit_policy(SETUP, [steady(0, 1.0, 1)])
    for trace in (steady(0, 1.0, 30), steady(2, 1.0, 100)):
        with pytest.raises(WaveholdError, match="too short"):
            foresight.fit_foresight([trace], SETUP.settings.safety)

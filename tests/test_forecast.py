"""Cleaning, baselines, networks and the forecast itself, on invented tracks."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

from forecast_rig import SMALL, dataset, edited, forecast_from, log_of, small_model
from wavehold import WaveholdError
from wavehold.core.settings import changed
from wavehold.forecast import live
from wavehold.forecast.analogue import analogue_at
from wavehold.forecast.baselines import fit_reckoning, reckon
from wavehold.forecast.blend import blend_at
from wavehold.forecast.cases import time_grid
from wavehold.forecast.cleaning import sample
from wavehold.forecast.ensemble import forward
from wavehold.forecast.geodesy import centred, offset_between
from wavehold.forecast.live import Tracker
from wavehold.forecast.model import (
    KIND,
    LEARNED,
    VERSION,
    load_forecast_model,
    save_forecast,
)
from wavehold.forecast.network import ATTITUDES, POSITIONS, Network
from wavehold.forecast.prediction import GENERAL, predict, times_ahead
from wavehold.forecast.reach import Reach
from wavehold.forecast.simulated import survey
from wavehold.forecast.study.scoring import errors_on, pooled, scores
from wavehold.forecast.track import track_from
from wavehold.forecast.training import cases_of, prepare, train
from wavehold.logs.log import Signal
from wavehold.models.weights import read_weights, write_weights

T = np.arange(100.0)


def test_a_gap_is_the_mean_of_two_samples_on_either_side_but_never_of_later_ones():
    signal = Signal(np.array([0.0, 1, 2, 4, 5]), np.array([[0.0], [1], [4], [16], [25]]), "")
    values, silence = sample(signal, np.full((3, 1), 3.0), np.zeros(3), np.array([5.0, 4, 3]), 1.0)
    assert values[0].item() == pytest.approx((1 + 4 + 16 + 25) / 4)
    assert values[1].item() == pytest.approx(
        np.polyval(np.polyfit([1, 2, 4, 4], [1, 4, 16, 16], 1), 3)
    )
    assert values[2].item() == 4
    assert silence.ravel().tolist() == [2, 2, 1]


@pytest.mark.parametrize("outlier", [[40], [40, 41], [97], [30, 60, 61]])
def test_outlying_and_repeated_fixes_are_left_out(outlier):
    offset, depth = 1.5 * T + 0j, np.full(100, 10.0)
    offset[outlier] += 40j
    offset[20:23], depth[50] = offset[19], 500
    track = track_from(log_of(T, offset, depth=depth))
    assert sorted(set(T) - set(track.t)) == [20, 21, 22, *outlier]
    assert (track.duplicates, track.outliers, track.depth.values.max()) == (3, len(outlier), 10)
    assert not track.unbroken_since.any()


@pytest.mark.parametrize(("speed", "noise"), [(12, 0), (0.3, 2)])
def test_a_fast_or_noisy_vehicle_keeps_its_fixes(speed, noise):
    scatter = np.random.default_rng(0).normal(0, noise, (100, 2)) @ [1, 1j]
    assert track_from(log_of(T, speed * T + scatter)).outliers == 0


def test_a_corrected_position_is_not_taken_for_speed():
    found = forecast_from(log_of(T, 1.5 * T + 800j * (T >= 90)))
    assert abs(found.offset[-1] - 45) < 5
    assert found.lon[-1] > 9.009


def test_the_area_covers_both_readings_of_a_frozen_position():
    found = forecast_from(log_of(T, 1.5 * T.clip(max=80) + 0j), horizon=5)
    assert found.t.tolist() == [100, 101, 102, 103, 104]
    assert abs(found.offset[-1] - 1.5 * 24) < 3
    assert (found.radius >= np.abs(found.offset)).all()
    assert "has not changed for the last 19 s" in found.warnings[-1]


def test_baselines_are_exact_on_a_line_and_a_circle():
    lags = leads = time_grid(1.0, 20.0, 10)
    for offset, method in ((T * (1 + 1j), 1), (40 * np.exp(0.04j * T), 2)):
        _, past, future = cases_of(track_from(log_of(T, offset)), lags, leads, [False, False])
        found = reckon(fit_reckoning(past, future, leads), past, leads)
        errors_of = [np.nanmax(np.abs(each.offset - future.offset)) for each in found]
        assert errors_of[method] < 0.1 < 5 < min(errors_of[:method])


def test_the_analogue_repeats_a_pattern_on_a_new_bearing_and_doubts_a_random_walk():
    t, leads, last = np.arange(200.0), np.array([10.0, 30]), np.array([169])
    weaving = np.exp(1j * (np.sin(2 * np.pi * t / 40) + 0.02 * t)).cumsum()
    depth = 10 + 3 * np.sin(2 * np.pi * t / 35)
    analogue = analogue_at(track_from(log_of(t, weaving, depth=depth)), last, leads)
    assert_allclose(analogue.offset[0], weaving[[179, 199]] - weaving[169], atol=0.6)
    assert_allclose(analogue.sink[0], depth[[179, 199]] - depth[169], atol=0.3)
    assert analogue.trust.min() > 0.9
    walk = (np.random.default_rng(1).normal(0, 0.5, (200, 2)) @ [1, 1j]).cumsum()
    assert analogue_at(track_from(log_of(t, walk)), last, leads).trust[0, 0].max() < 0.1


@pytest.mark.parametrize("kind", ["bilstm", "dbilstm"])
def test_numpy_gives_what_torch_gives(kind):
    torch.manual_seed(0)
    network = Network(changed(SMALL, network=kind), leads=4).eval()
    torch.nn.init.normal_(network.head.weight)
    inputs = torch.randn(5, 9, ATTITUDES), torch.randn(5, 9, POSITIONS)
    found = forward(network.weights(), *(each.double().numpy() for each in inputs))
    assert_allclose(found, network(*inputs).detach(), atol=1e-5)


def test_a_shut_gate_keeps_the_attitude_out():
    member, random = dict(small_model().members[0]), np.random.default_rng(0)
    attitudes, position = random.normal(size=(2, 1, 9, ATTITUDES)), np.ones((1, 9, POSITIONS))
    assert not np.allclose(*(forward(member, each, position) for each in attitudes))
    member["gates.bias"] = member["gates.bias"] - 100
    assert_allclose(*(forward(member, each, position) for each in attitudes))


def test_no_fold_trains_on_the_future_that_it_is_scored_on():
    clock = dataset().clock
    folds = [dataset().fold(number, 7) for number in range(7)]
    assert_array_equal(np.concatenate([held for _, held in folds]), np.arange(len(clock)))
    for rows, held in folds:
        assert np.abs(clock[rows, None] - clock[held]).min() > 30


def test_it_beats_the_baselines_on_new_tracks_and_its_radius_holds():
    tracks = [track_from(survey(seed, origin=(-60.0, 120.0))) for seed in range(10, 14)]
    tables = [errors_on(small_model(), track, np.array([10.0, 30])) for track in tracks]
    for score in scores(pooled(tables)):
        for quantity in ("horizontal_m", "depth_m"):
            *baselines, _, chosen = (each[quantity]["rmse"] for each in score["errors"].values())
            assert chosen < 0.9 * min(baselines)
        assert 0.9 <= score["coverage"] <= 0.995


def rough(seed):
    """With gaps, spikes and repeats, and a clock for each signal."""
    random = np.random.default_rng(seed)

    def roughen(t, values):
        values[random.random(len(t)) < 0.03] += 5 if values.shape[1] == 1 else 1e-3
        repeats = np.flatnonzero(random.random(len(t) - 1) < 0.05)
        values[repeats + 1] = values[repeats]
        kept = random.random(len(t)) < 0.7
        return (t + random.uniform(-0.3, 0.3, len(t)))[kept], values[kept]

    return edited(survey(seed, 200), all=roughen)


@pytest.mark.parametrize("seed", range(4))
def test_nothing_after_the_last_fix_reaches_a_prediction(seed):
    """Scored inside a whole track, or with the future scrambled, it equals the cut track's."""
    model, log, ahead = small_model(), rough(seed), np.arange(1.0, 31)
    whole = track_from(log)
    # Fixes just after a gap are those whose filling could reach forward.
    rows = np.flatnonzero(np.diff(whole.t) > 1.6)[3::6] + 1
    outlook, trained = blend_at(model, whole, rows, ahead)
    scored = Reach.of(whole.trail, rows).limit(outlook, ahead)
    assert (trained.methods == LEARNED).any() and trained.trusted.any()
    for case, now in enumerate(whole.t[rows]):

        def cut(t, values, now=now):
            return t[t <= now], values[t <= now]

        def scrambled(t, values, now=now):
            return t, np.where(t[:, None] <= now, values, values[::-1])

        expected = forecast_from(edited(log, all=cut))
        # The whole track lies in another tangent plane, and analogues are in single precision.
        assert_allclose(scored.offset[case], expected.offset, atol=1e-4)
        assert_allclose(
            whole.trail.depth[rows[case]] + scored.sink[case], expected.depth, atol=1e-4
        )
        assert_allclose(scored.radius[case], expected.radius, atol=1e-4)
        for other in (
            forecast_from(edited(log, all=scrambled), until=now),
            forecast_from(edited(log, all=scrambled, location=cut)),
        ):
            assert_array_equal(list(other.columns().values()), list(expected.columns().values()))


@pytest.mark.parametrize(
    ("origin", "bearing"),
    [((0.0, 179.9995), 0.0), ((-78.0, -179.999), 2.0), ((89.0, 30.0), np.pi), ((-33.0, 18.0), -1)],
)
def test_a_forecast_is_the_same_in_any_sea_and_on_any_bearing(origin, bearing):
    log = survey(20, 150)
    offset = offset_between((44.0, 9.0), centred(*log.signals["location"].values.T))
    angles, turn = log.signals["angles"].values + np.array([0, 0, bearing]), np.exp(1j * bearing)
    angles[:, 2] %= 2 * np.pi
    depth = log.signals["depth"]
    there = forecast_from(log_of(depth.t, offset * turn, origin, depth=depth.values, angles=angles))
    assert f"{GENERAL} and learned" in there.methods
    assert_allclose(there.offset, forecast_from(log).offset * turn, atol=0.15)
    assert np.abs(there.lon).max() <= 180


def test_a_vehicle_may_cross_the_pole():
    found = forecast_from(log_of(T, 1.5 * (T - 110) + 0j, (90.0, 0.0)))
    reached = offset_between((90.0, 0.0), centred(found.lat[-1], found.lon[-1]))
    assert abs(reached - 1.5 * 19) < 1


def test_the_learned_model_is_used_only_where_it_won():
    model = small_model()
    rmse = np.ones_like(model.validation.rmse)
    rmse[0, LEARNED] = np.where(model.frame.leads <= 4, 0.5, 1.1)
    rmse[0, LEARNED, -3:] = 0.999  # too narrow a win
    rmse[1, LEARNED] = np.where(model.frame.leads <= 2, 0.999, 1.001)
    model = replace(model, blended=False, validation=replace(model.validation, rmse=rmse))
    found = forecast_from(survey(21, 150), model=model)
    assert found.methods == ["learned"] * 4 + ["constant velocity"] * 26
    assert found.depth_methods == ["learned"] * 2 + ["last fix"] * 28
    assert not found.warnings


@pytest.mark.parametrize(
    ("changes", "warning"),
    [
        ({"all": lambda t, values: (t / 3, values)}, "speed lies outside"),
        ({"all": lambda t, values: (t[::20], values[::20])}, "fixes are over 5 s apart"),
        ({"all": lambda t, values: (t[:2], values[:2])}, "less than 5 s since it began"),
        ({"all": lambda t, values: (t[:1], values[:1])}, "less than 5 s since it began"),
        ({"angles": lambda t, values: (t[:100], values[:100])}, "no recent attitude"),
        ({"depth": None}, "no recent depth"),
    ],
)
def test_unfamiliar_motion_gets_a_warning_and_the_general_model(changes, warning):
    found = forecast_from(edited(survey(22, 150), **changes))
    assert any(warning in each for each in found.warnings)
    assert set(found.methods) == {GENERAL}
    assert np.isfinite([found.lat, found.lon, found.radius]).all()
    assert np.isnan(found.depth).all() == ("depth" in changes)


@pytest.mark.parametrize("every", [1, 20, 150])
def test_the_area_widens_for_noisy_or_scarce_fixes(every):
    inside = []
    for seed in range(10):
        log, noise = survey(seed, 170), np.random.default_rng(seed).normal(0, 2e-5, (170, 2))
        truth = log.signals["location"].values[160]
        worse = edited(log, location=lambda t, at, noise=noise: (t[::every], (at + noise)[::every]))
        found = forecast_from(worse, horizon=20, until=140 if every < 150 else 0)
        if every == 150:
            truth = log.signals["location"].values[20]
        miss = np.linalg.norm(centred(found.lat[-1], found.lon[-1]) - centred(*truth))
        inside.append(miss <= found.radius[-1] and f"the {GENERAL} is used" in found.warnings[0])
    assert sum(inside) >= 8


@pytest.mark.parametrize("heading", [True, False])
def test_a_model_that_saw_only_straight_lines_widens_the_area_for_a_slow_turn(heading):
    def cruise(rate, seed):
        noise = np.random.default_rng(seed).normal(0, 0.03, (100, 3))
        offset = (1.5 * np.exp(1j * rate * T)).cumsum() + noise[:, :2] @ [1, 1j]
        angles = {"angles": np.outer(rate * T + noise[:, 2] / 20, [0, 0, 1])} if heading else {}
        return log_of(T, offset, **angles)

    settings = changed(SMALL, horizon=20, units=2, updates=1)
    model = train(prepare([track_from(cruise(0, seed)) for seed in range(3)], settings), settings)
    for rate, most in ((0, 1), (0.01, 100)):
        found = forecast_from(log := cruise(rate, 3), 20, model, until=70)
        truth = centred(*log.signals["location"].values[90])
        assert np.linalg.norm(centred(found.lat[-1], found.lon[-1]) - truth) < found.radius[-1]
        assert (found.radius[-1] < most, bool(found.warnings)) == (True, bool(rate))


def test_dives_a_month_apart_in_one_log_train_like_two_logs_and_a_copy_counts_once():
    halves = [
        track_from(edited(survey(1), all=lambda t, values, part=part: (t[part], values[part])))
        for part in (slice(200), slice(200, None))
    ]
    whole = track_from(edited(survey(1), all=lambda t, values: (t + 2.6e6 * (t >= 200), values)))
    settings = changed(SMALL, horizon=None)
    apart, together = prepare([*halves, replace(halves[0])], settings), prepare([whole], settings)
    assert (len(apart.names), apart.frame.leads[-1], together.frame.leads[-1]) == (2, 33, 33)
    assert len(together.past) == pytest.approx(len(apart.past), abs=10)


def test_a_dive_longer_than_any_in_training_is_taken_to_go_on():
    found = forecast_from(edited(survey(26, 60), depth=lambda t, _: (t, 0.4 * t)), horizon=5)
    assert found.depth_methods[-1] == f"{GENERAL} and learned"
    assert found.depth[-1] == pytest.approx(0.4 * 64, abs=0.5)


def test_past_its_horizon_it_warns_and_the_area_keeps_growing():
    found = forecast_from(survey(23, 150), horizon=600)
    assert "trained up to 30 s" in found.warnings[0]
    assert set(found.methods[30:]) == {GENERAL}
    assert (np.diff(found.radius) > -1e-9).all()
    assert found.radius[-1] >= 20 * found.radius[29]
    assert 0 <= found.depth.min() <= found.depth.max() < 30


def test_limits_are_refused():
    for horizon, every in ((0, None), (np.nan, None), (1e9, None), (60, 0), (60, 1e-9)):
        with pytest.raises(WaveholdError, match="must"):
            times_ahead(small_model(), horizon, every)
    assert times_ahead(small_model(), 2.5).tolist() == [1, 2, 2.5]
    for rows, horizon, message in ((4, None, "too few"), (30, None, "usable"), (80, 30, "90 s")):
        with pytest.raises(WaveholdError, match=message):
            prepare([track_from(survey(0, rows))], changed(SMALL, horizon=horizon))


def test_a_model_file_gives_the_same_forecast_and_a_damaged_one_a_message(tmp_path):
    save_forecast(small_model(), path := tmp_path / "model")
    again = forecast_from(survey(24, 150), model=load_forecast_model(path))
    assert_allclose(again.offset, forecast_from(survey(24, 150)).offset, atol=1e-12)
    stored = read_weights(path, KIND, VERSION, lambda stored: stored)
    lags, leads = stored.tensors["frame.lags"], stored.tensors["frame.leads"]
    for name, damaged in (
        *((name, each[..., 1:]) for name, each in stored.tensors.items() if each is not lags),
        ("frame.lags", lags[::-1]),
        ("frame.lags", 1e12 * lags),
        ("frame.leads", leads[:1]),
        ("frame.position_standard", 0 * stored.tensors["frame.position_standard"]),
    ):
        write_weights(path, KIND, VERSION, stored.header, stored.tensors | {name: damaged})
        with pytest.raises(WaveholdError, match="not a whole"):
            load_forecast_model(path)


def test_the_tracker_agrees_with_the_file_and_remembers_through_a_long_silence():
    log, tracker = survey(25, 700), Tracker(small_model())
    assert tracker.step(0.0) is None
    for t, place, depth, angles in zip(
        log.signals["depth"].t, *(each.values for each in log.signals.values()), strict=True
    ):
        tracker.fix(t, *place, *depth)
        tracker.attitude(t, angles)
    assert not tracker.step(699.5).lost
    tracker.fix(700.0, np.nan, 9.0)
    tracker.fix(701.0, 0.0, 0.0)
    for t in np.arange(700.0, 2000.0):
        tracker.attitude(t, (1.0, 1.0, 1.0))
    found, expected = tracker.step(719.0), forecast_from(log, horizon=20)
    assert (found.lost, found.now.methods) == (True, [f"{GENERAL} and learned"])
    assert_allclose(found.now.offset[-1], expected.offset[-1], atol=1e-6)
    assert_allclose(found.now.radius[-1], expected.radius[-1], atol=1e-6)
    tracker.fix(5.0, 10.0, 10.0)  # a new clock
    assert tracker.track.t.tolist() == [5]


def test_a_tracker_needs_no_model_and_thins_what_is_old(monkeypatch):
    monkeypatch.setattr(live, "CAPACITY", 100)
    tracker = Tracker()
    for t in range(1000):
        tracker.fix(t, 44 - 1e-5 * t, 9.0)
    kept = tracker.track.t
    assert (len(kept) <= 100, kept[0], kept[-50:].tolist()) == (True, 0, [*range(950, 1000)])
    assert (tracker.step(1002.0).lost, (found := tracker.step(1019.0)).lost) == (False, True)
    assert abs(found.now.offset[0] + 20 * 1.111) < 0.5


@pytest.mark.parametrize("trained", [True, False])
@pytest.mark.parametrize("horizon", [120, 1800, 86400])
def test_far_ahead_a_run_south_is_forecast_south_whatever_turns_came_before(trained, horizon):
    t = np.arange(400.0)
    heading = np.interp(t, [0, 80, 95, 170, 185, 325, 340], np.radians([0, 0, 90, 90, 45, 45, 180]))
    log = log_of(
        t,
        (2 * np.exp(1j * heading)).cumsum(),
        depth=0 * t + 10,
        angles=np.outer(heading, [0, 0, 1]),
    )
    track, ahead = track_from(log), np.linspace(0, horizon, 41)[1:]
    found = predict(small_model() if trained else None, track, 399 + ahead)
    assert abs(np.angle(-found.offset[-1], deg=True)) < 10
    assert 0.6 < abs(found.offset[-1]) / (2 * horizon) < 1.01
    assert (found.radius < 2 * ahead + 8).all()
    for row, outline in found.fates[0].outlines.items():
        assert np.abs(outline).max() < 1.1 * (2 * ahead[row] + 8)


def test_a_trained_model_loses_its_share_on_a_mission_that_it_gets_wrong():
    t, times = np.arange(300.0), np.array([20.0])
    member = {name: 0 * each for name, each in small_model().members[0].items()}
    member["linear.level"][:, 0], member["head.bias"][1::3] = 1, 0.5  # it always turns to starboard
    model = replace(
        small_model(),
        members=[member],
        validation=replace(
            small_model().validation, echo_shares=0 * small_model().validation.echo_shares
        ),
    )
    track = track_from(log_of(t, 1.5 * t + 0j, depth=0 * t + 10, angles=np.zeros((300, 3))))
    outlook, trained = blend_at(model, track, np.array([299]), times)
    assert trained.trusted.all() and abs(trained.chosen.offset - 30) > 10
    assert abs(outlook.offset - 30) < 0.5

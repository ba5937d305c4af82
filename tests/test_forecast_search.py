"""The whale optimisers, and the study that compares them."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from optuna.distributions import FloatDistribution, IntDistribution
from rich.progress import Progress

from forecast_rig import SMALL, dataset
from wavehold import WaveholdError
from wavehold.core.settings import changed
from wavehold.forecast.simulated import survey
from wavehold.forecast.study import lost, networks
from wavehold.forecast.study.fleet import Fleet, Group, measured_fleet
from wavehold.forecast.study.report import report_networks
from wavehold.forecast.study.scoring import errors_on, pooled, scores
from wavehold.forecast.track import track_from
from wavehold.forecast.training import prepare, train
from wavehold.forecast.tuning import SAMPLERS, tune
from wavehold.util.search import best, search

SPACE = {
    "x": FloatDistribution(-5, 5),
    "rate": FloatDistribution(1e-4, 1, log=True),
    "count": IntDistribution(0, 100, step=5),
}
TINY = changed(SMALL, units=8, updates=2)


def bowl(values):
    return (
        (values["x"] - 1) ** 2
        + (np.log10(values["rate"]) + 2.5) ** 2
        + (values["count"] / 20 - 3) ** 2
    )


@pytest.mark.parametrize("name", ["awoa", "woa"])
def test_whales_stay_in_range_and_close_in(name):
    early, late = [], []
    for seed in range(3):
        trials = search(bowl, SPACE, 60, sampler=SAMPLERS[name](60, seed))
        for trial in trials:
            assert all(kind.low <= trial.values[key] <= kind.high for key, kind in SPACE.items())
            assert trial.values["count"] % 5 == 0
        early += [trial.cost for trial in trials[:4]]
        late += [trial.cost for trial in trials[-12:]]
    assert np.median(late) < 0.25 * np.median(early)


@pytest.mark.parametrize("name", ["awoa", "woa"])
def test_a_whale_search_resumes_and_bears_failed_trials(name, tmp_path):
    def flaky(values):
        return np.nan if values["x"] > 0 else bowl(values)

    first = search(flaky, SPACE, 14, sampler=SAMPLERS[name](14, 1), journal=tmp_path)
    assert search(None, SPACE, 14, sampler=SAMPLERS[name](14, 1), journal=tmp_path) == first
    assert best(first).cost < np.inf == max(trial.cost for trial in first)


def test_tuning_starts_from_the_settings_in_hand_and_resumes_only_its_own_journal(tmp_path):
    trials = tune(dataset(), TINY, "awoa", 2, journal=tmp_path)
    assert tune(dataset(), TINY, "awoa", 2, journal=tmp_path) == trials
    other = prepare([track_from(survey(9, 150))], TINY)
    for cases, settings in ((other, TINY), (dataset(), changed(TINY, updates=3))):
        with pytest.raises(WaveholdError, match="other tracks or settings"):
            tune(cases, settings, "awoa", 2, journal=tmp_path)
    assert trials[0].values["learning_rate"] == TINY.learning_rate
    assert 0 < trials[0].cost != trials[1].cost
    with pytest.raises(WaveholdError, match="choose from awoa"):
        tune(dataset(), TINY, "whale", 2)


def test_the_study_scores_only_tracks_that_were_left_out(tmp_path, monkeypatch):
    tracks = [track_from(survey(seed, 60)) for seed in range(3)]
    group = Group("short", tracks, 6, (2, 5))
    fleet = Fleet("<invented>", group, Group("other", tracks[:2], 6, (5,)))
    run, jobs = networks._run, []
    monkeypatch.setattr(networks, "_run", lambda job: jobs.append(job) or run(job))
    monkeypatch.setattr(networks, "FUNCTION_SEEDS", [0])
    with ThreadPoolExecutor(1) as pool:
        results, tables = networks.study_forecast(fleet, TINY, 1, pool, Progress(disable=True))
    assert not any(track in job.training for job in jobs for track, *_ in job.tests)
    assert [case["network"] for case in results["cases"][:3]] == [
        "BiLSTM",
        "DBiLSTM",
        "AWOA-DBiLSTM",
    ]
    assert list(tables) == [case["name"] for case in results["cases"]]
    errors = results["cases"][0]["scores"][1]["errors"]["last fix"]
    assert errors["horizontal_m"]["rmse"] == pytest.approx(5 * 1.4, rel=0.15)
    assert errors["north_m"]["mae"] == pytest.approx(errors["lat_deg"]["mae"] * 111_112, rel=1e-3)
    report_networks(tmp_path, json.loads(json.dumps(results, allow_nan=False)), tables)
    assert "&lt;invented&gt;" in (tmp_path / "report.html").read_text()


def test_the_lost_vehicle_study_trains_on_no_held_out_track(monkeypatch):
    tracks, trained_on = [track_from(survey(seed, 60)) for seed in range(3)], []
    group = Group("short", tracks, 6, (2, 5))
    monkeypatch.setattr(
        lost, "prepare", lambda some, *rest: trained_on.extend(some) or prepare(some, *rest)
    )
    found = lost.track_scores(group, TINY)
    assert trained_on == tracks[:2]
    assert {row["track"] for row in found if "held out" in row["table"]} == {"survey-2"}
    assert all(0 < row["of_constant_velocity"] <= row["of_best"] < 2 for row in found)
    grids = lost.grids_of(found, lost.area_scores(lost.plan_results(0)), 1)
    assert [len(grid.rows) for grid in grids] == [2, 2, 6, 3]


def test_a_real_leg_that_chose_nothing_needs_no_training(measured):
    legs = measured_fleet(measured / "tracks").first.tracks
    for row in lost.track_scores(Group("a leg", legs[8:], 66, (10, 30)), TINY):
        assert row["of_best"] < 0.9 and row["coverage"] > 0.9


def test_real_legs_left_out_of_training(measured):
    legs = measured_fleet(measured / "tracks").first.tracks
    # A model a twentieth of the default's cost, so the bounds are looser than the study's figures.
    settings = changed(SMALL, members=3, units=16, updates=150)
    model = train(prepare(legs[:2] + legs[3:5] + legs[6:8], settings), settings)
    tables = [errors_on(model, leg, np.array([10.0, 30])) for leg in legs[2::3]]
    for score in scores(pooled(tables)):
        rmse = {method: each["horizontal_m"]["rmse"] for method, each in score["errors"].items()}
        assert rmse["predict"] < {10: 0.62, 30: 0.83}[score["ahead"]] * rmse["constant velocity"]
        assert 0.9 <= score["coverage"] <= 0.995

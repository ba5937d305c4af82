"""What a run leaves: tables that hold all that its report shows, and figures."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from wavehold import WaveholdError, make_controller, simulate
from wavehold.cli.runs import sim
from wavehold.cli.simulation import run_once
from wavehold.core.settings import changed
from wavehold.report.answers import run_answer
from wavehold.report.figures import export_figures
from wavehold.report.page import line, stacked, write_page
from wavehold.report.runs import run_charts
from wavehold.sim import experiment as experiments
from wavehold.sim.experiment import Experiment
from wavehold.util.metrics import rmse


@pytest.fixture(autouse=True)
def apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wavehold.sim.cache.user_cache_path", lambda _: tmp_path / "cache")


def coastal(seconds):
    return Experiment.load("coastal", "bluerov2-heavy", None, None, 0, seconds)


def test_a_route_is_scored_against_the_moving_reference(capsys):
    Path("route.csv").write_text("forward,right,down,turn\n2,0,0.5,0\n")
    sim("pid", Path("out"), "coastal", route=Path("route.csv"), duration=30, baselines="pid,fuzzy")
    summary = json.loads(Path("out/summary.json").read_text())
    assert summary["tables"] == {"pid": "run.csv", "fuzzy": "baselines/fuzzy.csv"}
    for name, file in summary["tables"].items():
        table = pl.read_csv(Path("out", file)).filter(pl.col("t") > 10)
        away = np.linalg.norm([table[axis] - table[f"ref_{axis}"] for axis in "xyz"], axis=0)
        assert_allclose(summary["scores"][name]["position_rms"], rmse(away), rtol=1e-5)
        error = (table["u"] - table["ref_u"]).abs().mean()
        assert_allclose(summary["scores"][name]["mae"][0], error, rtol=1e-5)
    table = pl.read_csv("out/run.csv")
    assert_allclose(table.select("ref_x", "ref_y", "ref_z").row(-1), [3**0.5, 1, 3], atol=1e-3)
    assert summary["scores"]["pid"]["position_peak"] < 0.2
    assert (table["est_z"] - table["z"]).abs().mean() < 0.1
    assert (table["in_control"][0], table["in_control"][-1]) == (0, 1)
    assert 0.05 < table["elevation"].std() < 0.3
    assert "off its moving hold point" in capsys.readouterr().out


def test_a_route_that_is_refused_or_unfinished_says_so(capsys):
    Path("far.csv").write_text("forward\n5\n")
    sim("pid", Path("a"), "coastal", route=Path("far.csv"), duration=12)
    assert "m still to go" in capsys.readouterr().out
    assert not Path("a/baselines").exists()
    Path("high.csv").write_text("down\n-5\n")
    with pytest.raises(WaveholdError, match="the route is refused"):
        sim("pid", Path("b"), "coastal", route=Path("high.csv"), duration=12)


def test_a_baseline_is_simulated_again_only_when_its_run_would_differ(monkeypatch):
    ran, first = [], coastal(2)
    counted = lambda *given, **more: ran.append(1) or simulate(*given, **more)  # noqa: E731
    monkeypatch.setattr(experiments, "simulate", counted)
    softer = first.with_settings(changed(first.settings, hold={"position_gain": 0.1}))
    cases = [(first, "none"), (first, "fuzzy"), (first.with_scenario(seed=1), "none")]
    counts = []
    for number, (experiment, name) in enumerate([*cases, (softer, "none")]):
        run_once(experiment, name, Path(str(number)), ["pid"])
        counts.append(len(ran))
    assert counts == [1, 1, 2, 3]
    assert Path("0/baselines/pid.csv").read_text() == Path("1/baselines/pid.csv").read_text()
    for path in Path("cache").rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:5000])
    run_once(first, "none", Path("again"), ["pid"])
    assert len(ran) == 4


def test_no_chart_draws_the_hold_on_a_far_larger_baselines_scale():
    runs = {name: coastal(20).run_baseline(name) for name in ("pid", "none")}
    compared = 0
    for chart in run_charts(runs):
        drawn = [each for each in chart.figure["data"] if "visible" not in each]
        for own in (each for each in drawn if each["name"] == "pid"):
            shared = [each for each in drawn if each["yaxis"] == own["yaxis"]]
            assert "none" not in [each["name"] for each in shared]
        compared += any(each["name"] == "none" for each in chart.figure["data"])
    assert compared == 2


def test_the_answer_does_not_credit_a_controller_with_the_fallbacks_hold():
    def fail(step):
        if step.t > 15:
            step.pipeline.supervisor.fall_back(step.pipeline.supervisor.event)

    run = simulate(coastal(20).scenario, make_controller("pid"), on_step=fail)
    assert run_answer({"pid": run.score()})[0].startswith("pid was in control for only 50% of")


def test_the_wait_to_engage_is_no_loss_of_control_unless_it_never_ends():
    scenario = coastal(2).scenario
    assert simulate(scenario, make_controller("pid")).score().in_control == 1
    assert simulate(scenario, make_controller(), setpoint=lambda _: None).score().in_control == 0


@pytest.mark.browser
def test_each_chart_is_saved_as_an_svg_drawing():
    t = np.arange(50.0)
    charts = [stacked(title, {"m": [line("a <b> & ü", t, t)]}, "s") for title in ("../Up", "波")]
    write_page(Path("report.html"), "title", [], charts, [], {})
    paths = export_figures(Path(), None)
    assert paths == [Path("figures/1-up.svg"), Path("figures/2-chart.svg")]
    drawing = ElementTree.parse(paths[0]).getroot()
    assert "a <b> & ü" in drawing.itertext()
    assert any(each.get("class") == "js-line" and each.get("d") for each in drawing.iter())
    assert sorted(path.name for path in Path().iterdir()) == ["figures", "report.html"]

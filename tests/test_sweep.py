"""A sweep's file, what it reuses, what it survives, and its intervals."""

import json
import math
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import stats

from wavehold import Scenario, WaveholdError, load_sea, load_vehicle, make_controller, simulate
from wavehold.control.registry import CONTROLLERS
from wavehold.studies.sweep import command
from wavehold.studies.sweep.job import run_job
from wavehold.studies.sweep.plan import load_plan
from wavehold.studies.sweep.report import write_sweep
from wavehold.util.parallel import outcomes

MINE = """\
import os
from pathlib import Path
import numpy as np
from helper import SIGN
class Mine:
    period = 0.04
    def __init__(self, seed, gain=0.5):
        self.gain, self.seed = gain * np.loadtxt(Path(__file__).with_suffix(".txt")), seed
    def step(self, state, reference):
        if self.seed == 7:
            raise ValueError("seven")
        if self.seed == 8:
            os._exit(1)
        if self.seed == 9:
            Path(__file__).with_name(f"late-{self.seed}").read_text()
        return SIGN * self.gain * state.velocity
"""


@pytest.fixture(autouse=True)
def lab(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("lab").mkdir()
    t = np.arange(0, 5, 0.05)
    gauge = "t,elevation\n" + "".join(f"{each:.2f},{0.03 * np.sin(3 * each):.4f}\n" for each in t)
    files = {"mine.py": MINE, "helper.py": "SIGN = -1", "mine.txt": "1", "gauge.csv": gauge}
    for name, text in (files | {"sea.yaml": "height: 0.1", "late-9": "a"}).items():
        Path("lab", name).write_text(text)


def sweep_file(**content):
    usual = {"controllers": ["mine.py:Mine"], "baselines": ["pid"], "seeds": 1, "duration": 1}
    (path := Path("lab/sweep.yaml")).write_text(json.dumps(usual | content))
    return path


@pytest.fixture
def swept(monkeypatch):
    """Runs a sweep in this process, and gives the controllers that it had to run."""
    ran = []

    def here(work, jobs, *_):
        for job in jobs:
            ran.append(job.candidate.name.rpartition(":")[2])
            yield job, work(job)

    def sweep(path):
        ran.clear()
        assert command.run_sweep(path, Path("out"), None, None, None)
        return sorted(ran)

    monkeypatch.setattr(command, "outcomes", here)
    return sweep


def test_the_table_has_a_row_for_each_run_with_what_was_varied(swept):
    swept(
        sweep_file(
            controllers=[{"use": "mine.py:Mine", "name": "=mine", "vary": {"gain": [0.5, 1]}}],
            seas=["coastal", {"height": 0.1}],
            true_vehicles=[{"vary": {"thrusters": {"lag": [0.2]}}}],
            seeds="3-4",
        )
    )
    table = pl.read_csv("out/results.csv")
    assert table.height == table.select("controller", "sea", "seed").n_unique() == 12
    assert set(table["controller"]) == {"'=mine gain=0.5", "'=mine gain=1", "pid"}
    assert set(table["controller.gain"]) == {0.5, 1.0, None}
    (row,) = table.filter(controller="pid", sea="height=0.1", seed=4).to_dicts()
    assert (row["sea.height"], row["true_vehicle.thrusters.lag"], row["baseline"]) == (0.1, 0.2, 1)
    Path("slow.yaml").write_text("thrusters: {lag: 0.2}")
    parts = load_sea("lab/sea.yaml"), load_vehicle(), 4, 1
    run = simulate(Scenario(*parts, true_vehicle=load_vehicle("slow.yaml")), make_controller("pid"))
    assert (row["position_rms"], row["mae_q"]) == (run.score().position_rms, run.score().mae[4])


@pytest.mark.parametrize(
    ("file", "old", "new", "again"),
    [
        ("mine.py", "0.5", "0.6", ["Mine"] * 2),
        ("helper.py", "-1", "-2", ["Mine"] * 2),
        ("mine.txt", "1", "2", ["Mine"] * 2),
        ("late-9", "a", "b", ["Mine"] * 2),
        ("sea.yaml", "0.1", "0.2", ["Mine", "pid"]),
        ("gauge.csv", ",0.02", ",0.01", ["Mine", "pid"]),
        ("sweep.yaml", '"duration": 1', '"duration": 2', ["Mine", "Mine", "pid", "pid"]),
        ("sweep.yaml", "0.7", "0.8", ["Mine", "Mine", "pid", "pid"]),
        ("sweep.yaml", "0.9", "0.8", ["Mine"] * 2),
        ("sweep.yaml", "[9]", "[9, 1]", ["Mine", "Mine", "pid", "pid"]),
        ("sweep.yaml", '"mine.py:Mine"', '"mine.py:Mine", "none"', ["none"] * 2),
    ],
)
def test_a_change_repeats_exactly_the_runs_that_it_touches(swept, file, old, new, again):
    settings = {"hold.position_gain": 0.7, "self_tuning.lstm_share": 0.9}
    path = sweep_file(seas=["sea.yaml", "gauge.csv"], settings=[settings], seeds=[9])
    assert swept(path) == ["Mine", "Mine", "pid", "pid"]
    edited = Path("lab", file)
    edited.write_text(edited.read_text().replace(old, new))
    assert swept(path) == again


def test_a_moved_folder_resumes_and_a_damaged_result_is_run_again(swept):
    swept(sweep_file(seeds=2))
    table = Path("out/results.csv").read_text()
    Path("lab").rename("moved")
    assert swept(Path("moved/sweep.yaml")) == []
    assert Path("out/results.csv").read_text() == table
    next(Path("out").glob("*/*.json")).write_text('{"scores": ')
    assert len(swept(Path("moved/sweep.yaml"))) == 1


@pytest.mark.parametrize(
    "name", [name for name in CONTROLLERS if CONTROLLERS[name].unused_settings]
)
def test_a_controller_never_reads_the_settings_that_it_declares_unused(name, vehicle, control):
    without = control.model_copy(update=dict.fromkeys(CONTROLLERS[name].unused_settings))
    scenario = Scenario(load_sea(), vehicle, 0, 1)
    runs = [simulate(scenario, make_controller(name, settings=s), s) for s in (control, without)]
    assert (runs[0].truth == runs[1].truth).all()


def test_a_job_needs_no_shared_disk_and_names_the_users_file():
    sound, failing = (
        case.job for case in load_plan(sweep_file(seas="gauge.csv", seeds=[0, 7]), "none").cases
    )
    here, source = run_job(sound), Path("lab/mine.py").resolve()
    shutil.rmtree("lab")
    there = run_job(sound)
    assert (there["inputs"], there["scores"]["mae_u"]) == ({}, here["scores"]["mae_u"])
    with pytest.raises(WaveholdError, match=f"^{source}, line 11: ValueError: seven"):
        run_job(failing)


def test_an_exception_and_a_crash_cost_only_their_own_runs(cli):
    done = cli("sweep", sweep_file(seeds=[7, 8, 0]), "--out", "out", "--workers", 1)
    assert done.returncode == 1
    assert "error: 2 of 6 runs failed" in done.stderr
    table = pl.read_csv("out/results.csv")
    assert table["outcome"].to_list() == ["failed", "failed", *["engaged"] * 4]
    assert "mine.py, line 11: ValueError: seven" in table["notices"][0]
    assert "crashed" in table["notices"][1]
    assert "2 of 3 runs failed" in Path("out/report.html").read_text()


def test_a_killed_sweep_resumes(swept):
    path = sweep_file(controllers="pid", seeds=12, duration=10)
    words = [sys.executable, "-m", "wavehold", "sweep", path, "--out", "out", "--workers", "1"]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        while len(list(Path("out").glob("*/*.json"))) < 2 and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    kept = len(list(Path("out").glob("*/*.json")))
    assert kept >= 2
    assert len(swept(path)) == 12 - kept
    assert pl.read_csv("out/results.csv")["seed"].to_list() == list(range(12))


def test_it_runs_on_dask():
    distributed = pytest.importorskip("distributed")
    jobs = [case.job for case in load_plan(sweep_file(seeds=[0, 7]), "none").cases]
    expected = run_job(jobs[0])["scores"]["mae_u"]
    shutil.rmtree("lab")
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, processes=False, **local) as cluster:
        found = outcomes(run_job, jobs, cluster=cluster.scheduler_address)
        by_seed = {job.seed: result for job, result in found}
    assert by_seed[0]["scores"]["mae_u"] == expected
    assert "line 11: ValueError: seven" in str(by_seed[7])


def test_ratios_are_paired_by_seed():
    plan = load_plan(sweep_file(seeds=4))
    waves, share = np.array([0.01, 0.1, 0.05, 0.3]), np.array([0.5, 0.52, 0.48, 0.5])
    scores = {}
    for case, value in zip(plan.cases, [*waves * share, *waves], strict=True):
        errors = dict.fromkeys(("position_rms", "speed_mae", "turn_rate_mae", "thrust"), value)
        scores[case.job.key] = {"outcome": "engaged", "in_control": 1.0} | errors
    shown = write_sweep(Path("out"), "sweep", plan, scores)
    ratio = json.loads(Path("out/results.json").read_text())["ratios"][0]
    interval = stats.ttest_rel(np.log(waves * share), np.log(waves)).confidence_interval()
    assert [ratio["low"], ratio["high"]] == pytest.approx(list(map(math.exp, interval)))
    assert "mine.py:Mine was 5.8 cm off station, against 11.5 cm for pid." in shown


@pytest.mark.parametrize(
    ("chosen", "names"),
    [(None, ["lstm-mpc", "pid", "none"]), ("none", []), ("pid, none", ["pid", "none"])],
)
def test_baselines_are_chosen_or_skipped(chosen, names):
    cases = load_plan(sweep_file(baselines=None), chosen).cases
    assert [case.controller for case in cases if case.columns["baseline"]] == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"sea": "calm"}, "did you mean 'seas'"),
        ({"controllers": []}, "controllers: each needs a name"),
        ({"controllers": [{"mine.py": "Mine"}]}, "controllers: each needs a name"),
        ({"controllers": ["pid", "pid"]}, "'pid' stands twice"),
        ({"controllers": [{"use": "pid", "gain": 2}]}, "pid takes no arguments"),
        ({"controllers": [{"use": "mine.py:Mine", "gian": 2}]}, "no argument 'gian'"),
        ({"controllers": [{"use": "mine.py:Mine", "files": ["lost"]}]}, "lost: no such file"),
        ({"seas": [{"hieght": 0.1}]}, "seas: unknown setting 'hieght'; did you mean 'height'"),
        ({"seas": [{"vary": {"height": 0.1}}]}, "vary should give a list"),
        ({"seas": [3]}, "3 should be a name"),
        ({"seas": "gauge.csv", "duration": 60}, "the record lasts"),
        ({"seeds": [1.5]}, "seeds: should be whole numbers"),
        ({"seeds": 0}, "seeds: should be a count"),
        ({"seeds": 10**30}, "may have 100000 runs"),
        ({"seeds": 60_000, "seas": "calm, coastal"}, "may have 100000 runs"),
        ({"settling": 5}, "settling must end"),
    ],
)
def test_a_mistake_in_the_file_is_named_and_leaves_nothing(content, message):
    with pytest.raises(WaveholdError, match=f"sweep.yaml: .*{message}"):
        command.run_sweep(sweep_file(**content), Path("out"), None, None, None)
    assert not os.path.lexists("out")


@pytest.mark.parametrize("seeds", [3, "3", "0-2", "0 to 2", "0, 1, 2", [0, 1, 2, 1]])
def test_seeds_are_a_count_a_range_or_a_list(seeds):
    assert load_plan(sweep_file(seeds=seeds)).file.seeds == (0, 1, 2)


def test_a_folder_of_other_things_is_left_alone():
    with pytest.raises(WaveholdError, match="lab exists"):
        command.run_sweep(sweep_file(), Path("lab"), None, None, None)

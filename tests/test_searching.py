"""Searches and studies: resuming, clusters, and what they write."""

import json
import math
import os
import signal
import subprocess
import sys
import time

import pytest
from optuna.distributions import FloatDistribution

from wavehold import WaveholdError
from wavehold.control.settings import load_control
from wavehold.util.parallel import workers
from wavehold.util.search import at_random, best, search

SPACE = {name: FloatDistribution(-3, 3) for name in "xy"}
TUNE = ("tune", "--duration", 3, "--trials", 8, "--settings", "mine.yaml")


def bowl(values):
    return math.nan if values["x"] > 2 else (values["x"] - 1) ** 2 + values["y"] ** 2


def test_a_search_resumes_to_the_same_end_and_repeats_no_trial(tmp_path):
    calls = []

    def counted(values):
        if len(calls) == 14 and not (tmp_path / "resumed").exists():
            raise KeyboardInterrupt
        calls.append(values)
        return bowl(values)

    with pytest.raises(KeyboardInterrupt):
        search(counted, SPACE, 40, journal=tmp_path)
    (tmp_path / "resumed").touch()
    resumed = search(counted, SPACE, 40, journal=tmp_path)
    assert resumed == search(bowl, SPACE, 40)
    assert len(calls) == 40
    assert best(resumed).cost < 0.2
    with pytest.raises(WaveholdError, match="from another search"):
        search(bowl, SPACE, 4, sampler=at_random(1), journal=tmp_path)


def test_no_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("wavehold.util.parallel.CONNECT_SECONDS", 0.3)
    with pytest.raises(WaveholdError, match="no Dask scheduler"), workers("tcp://127.0.0.1:1"):
        pass


def wait_for(path):
    deadline = time.monotonic() + 120
    while not path.exists():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_tuning_gives_one_result_after_a_kill_and_on_a_cluster_that_loses_a_worker(cli, tmp_path):
    from distributed import LocalCluster

    def start(*more):
        command = [sys.executable, "-m", "wavehold", *map(str, TUNE), *more]
        return subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL, process_group=0)

    (tmp_path / "mine.yaml").write_text("limits: {thrust: 0.5}")
    with start("--out", "local") as process:
        wait_for(tmp_path / "local" / "trials" / "trial-0001.json")
        os.killpg(process.pid, signal.SIGKILL)
    assert not (tmp_path / "local" / "best.yaml").exists()
    assert cli(*TUNE, "--out", "local").returncode == 0

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as cluster:
        with start("--out", "cluster", "--cluster", cluster.scheduler_address) as process:
            wait_for(tmp_path / "cluster" / "trials" / "trial-0000.json")
            os.kill(cluster.workers[0].pid, signal.SIGKILL)
        assert process.returncode == 0
    local, remote = (
        json.loads((tmp_path / name / "results.json").read_text()) for name in ("local", "cluster")
    )
    assert local["cases"] == remote["cases"]
    assert len({case["cost"] for case in local["cases"]}) == 8
    assert (
        load_control(tmp_path / "local" / "best.yaml").mpc.horizon
        == local["best"]["mpc"]["horizon"]
    )
    assert load_control(tmp_path / "local" / "best.yaml").limits.thrust == 0.5
    assert "other settings" in cli(*TUNE, "--out", "local", "--sea", "coastal").stderr


def test_the_papers_study_has_every_table_beside_the_papers(cli, tmp_path):
    done = cli("study", "lstm-mpc", "--quick", "--duration", 3, "--out", "out")
    assert done.returncode == 0, done.stderr
    cases = {
        case["name"]: case["rows"]
        for case in json.loads((tmp_path / "out/results.json").read_text())["cases"]
    }
    assert list(cases) == [f"Table {n}" for n in (5, 6, 7, 9, 10, *(f"A{k}" for k in range(1, 8)))]
    assert {row["source"] for row in cases["Table 10"]} == {"paper", "surrogate", "physics"}
    sizes = [row["parameters"] for row in cases["Table A1"]]
    assert sizes[::2] == sizes[1::2]
    assert len(list((tmp_path / "out").glob("table-*.csv"))) == 12


def test_the_seas_study_compares_every_controller(cli, tmp_path):
    done = cli(
        "study",
        "seas",
        "--quick",
        "--case",
        "standard",
        "--seeds",
        2,
        "--duration",
        4,
        "--out",
        "out",
    )
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "out/results.json").read_text())
    shares = results["baselines"]["standard"]
    assert shares["stabilize"]["mean"] < 1 < shares["oracle-mpc"]["mean"]
    assert len({case["controller"] for case in results["cases"]}) == 12
    assert "unknown case" in cli("study", "seas", "--case", "storm").stderr

"""Work in forked copies. Each case has its own interpreter, since pytest's may have threads."""

import os
import subprocess
import sys

import polars as pl
import pytest

from wavehold.util.forking import shares

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
START = """
import os, signal, sys, threading
from wavehold.util import forking, parallel
parallel.core_count = lambda: 2
"""


def run(script, folder=None):
    """It returns only once every child has gone, since they share the output."""
    command, env = (
        [sys.executable, "-c", START + script],
        os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=200)
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout.strip()


def test_shares_keep_the_order_and_leave_the_most_to_the_last():
    assert shares("abc", 2) == ["a", "bc"]
    assert shares("ab", 8) == ["a", "b"]
    assert shares("", 2) == shares("ab", 0) == []


@linux_only
def test_results_come_from_other_processes_and_a_failed_job_gives_none():
    script = """
jobs = {"pid": os.getpid, "large": lambda: bytes(10**6), "bad": lambda: 1 / 0}
with forking.meanwhile(jobs, 3) as results:
    print(sorted(results()), results()["pid"] != os.getpid(), len(results()["large"]))
"""
    assert run(script) == "['large', 'pid'] True 1000000"


def test_a_process_with_threads_is_not_forked():
    script = """
threading.Thread(target=threading.Event().wait, daemon=True).start()
with forking.meanwhile({"pid": os.getpid}, 1) as results:
    print(results())
"""
    assert run(script) == "{}"


@linux_only
@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), signal.SIGKILL)"])
def test_no_child_outlives_its_parent(ending):
    script = f"""
with forking.meanwhile(dict.fromkeys("ab", threading.Event().wait), 2):
    print("started", flush=True)
    {ending}
"""
    assert run(script) == "started"


@linux_only
def test_sim_runs_its_baselines_elsewhere_with_the_same_results(tmp_path):
    script = """
from wavehold.cli.runs import sim
from wavehold.sim import baselines
from pathlib import Path
baselines.core_count, here = parallel.core_count, []
baselines.remembered = lambda own, name, simulate: here.append(name) or simulate()
for out in "ab":  # the first leaves threads behind
    sim(controller="pid", duration=3.0, baselines="stabilize,none", out=Path(out))
    here.append(out)
print(*here)
"""
    assert run(script, tmp_path).splitlines()[-1] == "a stabilize none b"
    for name in ("stabilize", "none"):
        first, second = (pl.read_csv(tmp_path / out / f"baselines/{name}.csv") for out in "ab")
        assert first.drop("solve_ms").equals(second.drop("solve_ms"))

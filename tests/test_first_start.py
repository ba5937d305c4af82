"""Kernels compile quickly, side by side, and all before a hold begins."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from test_fly import Dive
from wavehold.estimation import kernels
from wavehold.guidance.orders import Move
from wavehold.pilot import launch
from wavehold.sim.kernels import LOADERS
from wavehold.util import compiled, first_start, linking

TOY = """
import os
import numpy as np
from wavehold.util.compiled import helper, kernel

@helper
def ones(count):
    print("making", count)
    return np.zeros(count) + 1

@helper
def total(count):
    return ones(count).sum()

@kernel
def double(count):
    return total(count) + ones(count).sum()

@kernel
def quadruple(count):
    return 2 * double(count)

def load_double():
    if os.environ.get("FAIL_IN_CHILD") == str(os.getppid()):
        os._exit(1)
    double(1)
"""
START = """
import os, sys, threading, toy
from wavehold.util import first_start, parallel
parallel.core_count = first_start.core_count = lambda: 2
if os.environ.get("WITH_A_THREAD"):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
if sys.argv[1:]:
    os.environ["FAIL_IN_CHILD"] = str(os.getpid())
before = first_start.is_compiled(toy.load_double)
first_start.load(toy.load_double)
print(before, first_start.is_compiled(toy.load_double), bool(toy.double.stats.cache_hits))
"""


def run(folder, script, *words, **environment):
    """With the toy kernels, which no cache has yet."""
    (folder / "toy.py").write_text(TOY)
    command, env = [sys.executable, "-c", script, *words], os.environ | environment
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


@pytest.mark.parametrize("thread", ["", "which rules out a fork"])
def test_a_child_compiles_and_the_parent_only_loads(tmp_path, thread):
    assert run(tmp_path, START, WITH_A_THREAD=thread) == "False True True"


def test_the_parent_compiles_what_a_child_fails_at(tmp_path):
    assert run(tmp_path, START, "fail") == "False True False"


def test_with_no_cache_to_fill_it_starts_no_child(tmp_path):
    (blocked := tmp_path / "__pycache__").touch()
    caches = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    script = "import subprocess; del subprocess.Popen.wait" + START
    assert run(tmp_path, script, **caches) == "False True False"


def test_helpers_serve_nested_kernels_and_a_users_own_numba_code(tmp_path):
    script = """
import numba, toy
own = numba.njit(error_model="numpy")(lambda count: toy.total(count))
print(toy.quadruple(3), own(5))
"""
    assert run(tmp_path, script) == "12.0 5.0"


def test_the_installed_numba_optimises_once():
    assert linking.OLDEST <= numba.version_info.short <= linking.NEWEST


def test_the_products_match_numpys():
    matrix, vector = np.random.default_rng(0).normal(size=(3, 13)), np.arange(13.0)
    product = numba.njit(lambda a, b: compiled.product(a, b))
    assert product(matrix, vector) == pytest.approx(matrix @ vector, rel=1e-12)


def unloaded_kernels(monkeypatch):
    """New ones in place of those that a hold could call, whatever other tests have loaded."""
    fresh = {}
    for name, module in list(sys.modules.items()):
        if name.startswith("wavehold.") and not name.startswith("wavehold.cueing"):
            for attribute, value in list(vars(module).items()):
                if numba.extending.is_jitted(value):
                    fresh[name, attribute] = compiled.kernel(value.py_func)
                    monkeypatch.setattr(module, attribute, fresh[name, attribute])
    return fresh


def test_no_kernel_is_first_needed_after_the_start(tmp_path, monkeypatch):
    fresh = unloaded_kernels(monkeypatch)
    first_start.load(*LOADERS)
    loaded = {name: each.signatures for name, each in fresh.items()}
    assert loaded["wavehold.estimation.history", "run_filter"]

    dive = Dive(tmp_path).hold(4)
    assert dive.ask(Move(right=0.5, turn=20)).accepted
    dive.sim.dvl_fault = lambda dvl: dvl._replace(velocity=(dvl.velocity[0] + 1, 0.0, 0.0))
    assert "surge" not in dive.run(4).shown.axes_held  # the DVL is withdrawn, and a model stands in
    dive.sim.downlink_works = False
    dive.run(1.5).sim.downlink_works = True  # the estimator starts again
    assert dive.run(1).shown.connected
    assert {name: each.signatures for name, each in fresh.items()} == loaded


def test_only_a_first_start_says_that_it_takes_longer(monkeypatch, capsys):
    first_start.load(*kernels.LOADERS)
    launch._announce_compiling()
    assert not capsys.readouterr().out
    monkeypatch.setattr(kernels, "LOADERS", [lambda: numba.njit(lambda: 0)()])
    launch._announce_compiling()
    assert capsys.readouterr().out.startswith("The first start takes a little longer")

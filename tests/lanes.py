"""How `make test` shares the cores, as a pytest plugin for `--dist loadgroup`.

One worker takes the `realtime` tests in turn, and another the `waiting` ones. Both leave most of
the processor free, and all other tests get only what they leave. So any other test must bear being
paused for several seconds.
"""

import compileall
import gc
import os
from contextlib import suppress
from functools import cache

import pytest

from wavehold.sim.kernels import LOADERS
from wavehold.util import first_start
from wavehold.util.parallel import core_count

# These start first, so that no worker is still in a long file when the others have finished.
LONG_FILES = {
    f"test_{name}"
    for name in (
        *("holding", "cli", "self_tuning", "bridge", "wrong_sensors", "fly", "any_vehicle"),
        *("tracking", "no_dvl", "learning", "install", "searching"),
    )
}
FIRST_ROS_DOMAIN, ROS_DOMAINS = 70, 30  # above 101, a domain's ports may be in use on Linux


def lane(item):
    """None for a test that needs no priority."""
    marks = {mark.name for mark in item.iter_markers()}
    if "realtime" in marks or ("ros" in marks and "waiting" not in marks):
        return "realtime"
    return "waiting" if "waiting" in marks else None


def is_grouped_worker(config):
    return config.getoption("loadgroup", False)


@cache
def lower_priority():
    """For good, since only root could undo it. Children inherit it, unless they start a session."""
    os.nice(19)
    with suppress(AttributeError, OSError):  # only Linux has this still lower class
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))


def pytest_xdist_auto_num_workers():
    return core_count() + 1


def pytest_configure(config):
    if is_grouped_worker(config):
        number = int(config.workerinput["workerid"].removeprefix("gw"))
        os.environ["ROS_DOMAIN_ID"] = str(FIRST_ROS_DOMAIN + number % ROS_DOMAINS)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if is_grouped_worker(config):
        # The lanes go first, since a worker that has lowered its priority cannot take one.
        items.sort(key=lambda item: (not lane(item), item.path.stem not in LONG_FILES))
        for item in items:  # a file stays together, since its tests may share a run
            item.add_marker(pytest.mark.xdist_group(lane(item) or item.path.stem))


def pytest_collection_finish():
    gc.freeze()  # each full collection would search all of torch and scipy


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session):
    """While the workers collect, compile once what each of them and their children would."""
    if session.config.pluginmanager.has_plugin("dsession"):
        compileall.compile_dir(session.config.rootpath / "src", quiet=2)
        first_start.load(*LOADERS)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item):
    if is_grouped_worker(item.config) and not lane(item):
        lower_priority()

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from wavehold.util.scheduling import SLICE_NANOSECONDS

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="it is Linux's scheduler"),
    pytest.mark.waiting,  # so that they start at the usual priority
]


def after(script):
    """In a process of its own, with a second thread. Gives its niceness, policies and slices."""
    report = """
tasks = sorted(map(int, os.listdir('/proc/self/task')))
print(os.nice(0), *map(os.sched_getscheduler, tasks))
print(*(each.read_text() for each in Path('/proc/self/task').glob('*/sched')))
"""
    head = "import os, threading; from pathlib import Path; from wavehold.util.scheduling import *"
    head += "\ndef thread(): threading.Thread(target=threading.Event().wait, daemon=True).start()\n"
    text = subprocess.check_output([sys.executable, "-c", head + script + report], text=True)
    niceness, *policies = map(int, text.splitlines()[0].split())
    return niceness, policies, [int(each) for each in re.findall(r"se\.slice\s*:\s*(\d+)", text)]


def test_short_slices_reach_later_threads_and_keep_the_niceness():
    release = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2]))
    usual = os.sched_getscheduler(0) == os.SCHED_OTHER and Path("/proc/self/sched").exists()
    if release < (6, 12) or not usual:
        pytest.skip("this Linux has no slices to ask for")
    niceness, policies, slices = after("os.nice(1); wake_promptly(); thread()")
    assert (niceness, policies) == (min(os.nice(0) + 1, 19), [os.SCHED_OTHER] * 2)
    assert slices == [SLICE_NANOSECONDS] * 2


def test_giving_way_reaches_every_thread_and_that_policy_then_stands():
    niceness, policies, _ = after("thread(); give_way(2); wake_promptly()")
    assert (niceness, policies) == (min(os.nice(0) + 2, 19), [os.SCHED_BATCH] * 2)

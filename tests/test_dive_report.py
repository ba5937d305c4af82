"""The report of a recorded dive opens with its holds."""

import html
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from wavehold import Reference, State
from wavehold.cli.logs import inspect
from wavehold.core.state import Status
from wavehold.logs.bag import BagWriter
from wavehold.logs.reading import read_log
from wavehold.messages.control import encode_command, encode_status
from wavehold.messages.odometry import encode_odometry
from wavehold.report.dive import dive_answer, holds_in

EPOCH, LEVEL = 1.8e9, (1, 0, 0, 0)
DRIFTING = (False, False, True, True, True, True)


def status_at(t, axes):
    """A hold from 10 to 70 s, with 5 s of fallback, and one that moves from 80 s to the end."""
    if 10 <= t < 70:
        mode = ("fallback", "the vehicle oscillates") if 20 <= t < 25 else ("engaged", "engaged")
        return Status(*mode, 1, Reference(None, (0, 0, 2), LEVEL), axes)
    if t >= 80:
        reference = Reference([0.5, 0, 0, 0, 0, 0], (0.5 * (t - 80), 0, 2), LEVEL)
        return Status("engaged", "engaged", 2, reference, axes)
    return Status("disengaged", "there is a <leak>" if t > 10 else "not engaged yet", t > 10, None)


def record(folder, seconds=100, axes=(True,) * 6):
    """Always 3 cm east of the reference and 4 cm under it, and far away between the holds."""
    with closing(BagWriter(folder, {"controller": "pid"})) as bag:
        for t in (np.arange(10 * seconds + 1) / 10).tolist():
            status, now = status_at(t, axes), EPOCH + t
            place = np.add(status.reference.position if status.reference else 9, (0, 0.03, 0.04))
            bag.write("status", now, encode_status(now, "pid", status))
            bag.write("odometry", now, encode_odometry(State(now, place, LEVEL, np.zeros(6))))
            bag.write("command", now, encode_command(now, np.zeros(6)))
    return folder


def answer(folder):
    return dive_answer(log := read_log(folder), list(holds_in(log)))


def test_it_opens_with_how_long_how_far_and_why(tmp_path, capsys):
    inspect(record(tmp_path / "bag"), report=tmp_path / "report.html")
    opening = (tmp_path / "report.html").read_text().partition("<body>")[2].partition("<h2>")[0]
    assert "<leak>" not in opening
    for text in (html.unescape(opening), capsys.readouterr().out):
        assert "Held for 1 min 20 s in 2 holds, 5.0 cm off the hold point." in text
        assert "there is a <leak> (hold 1); still holding when the recording ends (hold 2)" in text
        assert "at worst it was 5.0 cm. The fallback PID held for 5.0 s of it." in text


def test_without_a_dvl_only_depth_counts(tmp_path):
    first, _, note = answer(record(tmp_path / "bag", 19, DRIFTING))
    assert first == "Held for 9.0 s, 4.0 cm off its depth."
    assert "Nothing measured its position, so only depth counts" in note


def test_a_dive_without_a_hold_says_why(tmp_path):
    assert answer(record(tmp_path / "bag", 5)) == ["Nothing was held: not engaged yet."]


def test_a_released_bag_has_its_hold():
    log = read_log(Path(__file__).parent / "released" / "0.3.0" / "bag")
    (hold,) = holds_in(log)
    assert hold.end - hold.start == pytest.approx(log.duration, abs=0.3)
    assert 0 < hold.distance.max() < 0.2

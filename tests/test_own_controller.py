"""A user's own controller: how it is named, what it is given, and what its mistakes lead to."""

import json
import re
import shlex
import sys
import textwrap
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from browser import why_no_browser
from ros_graph import graph
from wavehold import Reference, Scenario, State, WaveholdError, load_sea, make_controller, simulate
from wavehold.cli.app import app
from wavehold.cli.runs import replay
from wavehold.cli.simulation import run_once
from wavehold.control.registry import controller_names, find_controller
from wavehold.core.events import Code
from wavehold.logs.reading import read_log
from wavehold.report.running import running
from wavehold.sim.envelope import Conditions
from wavehold.sim.experiment import Experiment
from wavehold.studies.envelope import study

PAGE = (Path(__file__).parent.parent / "docs" / "research.md").read_text()
STATE = State(0, (0, 0, 1), (1, 0, 0, 0), [0.1] * 6)
SOUND = """\
import numpy as np
class Mine:
    period = 0.04
    def step(self, state, reference):
        return -0.5 * state.velocity
"""


@pytest.fixture(autouse=True)
def apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("wavehold.sim.cache.user_cache_path", lambda _: tmp_path / "cache")


def written(source, name="mine.py"):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(textwrap.dedent(source))
    return f"{name}:Mine"


def short(vehicle, seconds=2):
    return Scenario(load_sea("coastal"), vehicle, 0, seconds)


def test_the_pages_examples_run_as_written(monkeypatch, capsys):
    pytest.importorskip("gymnasium")
    monkeypatch.syspath_prepend(Path.cwd())
    blocks = re.findall(r"(?:as `(\S+)`:\n\n)?```(python|bash|yaml)\n(.*?)```", PAGE, re.DOTALL)
    for name, language, text in blocks:
        if name:
            Path(name).write_text(text)
        elif language == "python":
            exec(text, {})
        else:
            for _, *words in map(shlex.split, text.splitlines()):
                if words[0] != "figures" or not why_no_browser():
                    assert not app(words, standalone_mode=False)
    sys.modules.pop("mine", None)
    assert len(Path("mine.py").read_text().splitlines()) <= 15
    scores = json.loads(Path("runs/mine/summary.json").read_text())["scores"]
    assert list(scores) == ["mine.py:Damper", "lstm-mpc", "pid", "stabilize", "none"]
    own = scores["mine.py:Damper"]
    assert own["in_control"] == 1
    assert own["position_rms"] < 0.5 * scores["none"]["position_rms"]
    answer = f"mine.py:Damper was {100 * own['position_rms']:.1f} cm off station, against"
    assert answer in Path("runs/mine/report.html").read_text().partition("<h2>")[0]
    assert len(re.findall(r"^\d+\.\d cm engaged", capsys.readouterr().out, re.MULTILINE)) == 2
    assert pl.read_csv("runs/gains/results.csv").height == 3 * 2 * 3
    learned = json.loads(Path("runs/learned/summary.json").read_text())["scores"]
    assert learned["learned.py:linear"]["position_rms"] < 0.5 * learned["none"]["position_rms"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("reference):", "reference)", "mine.py, line 4: SyntaxError"),
        ("import numpy", "import numpi", "mine.py, line 1: ModuleNotFoundError"),
        ("import numpy as np", "raise SystemExit(3)", "mine.py, line 1: SystemExit: 3"),
        ("class Mine", "class Ours", "has no 'Mine'; try mine.py:Ours"),
        ("0.04", "25", r"mine.py, line 3: period must be .* got 25"),
        ("0.04", "0", "line 3: period must be"),
        ("0.04", "0.001", r"line 3: period must be .* from 0.01"),
        ("0.04", "np.nan", "line 3: period must be"),
        ("0.04", "'0.04'", "line 3: period must be"),
        ("period", "dt", "line 2: period must be .* it has none"),
        ("def step", "def update", r"line 2: it needs a method step\(self, state, reference\)"),
        ("self, state", "state", "line 4: it needs a method step"),
        ("period = 0.04", "def __init__(self, kp): pass", "line 2: .* the argument 'kp'"),
        ("period = 0.04", "def __init__(self): {}['kp']", "line 3: KeyError: 'kp'"),
    ],
)
def test_a_mistake_in_the_file_is_refused_with_its_line(old, new, message):
    with pytest.raises(WaveholdError, match=message):
        make_controller(written(SOUND.replace(old, new)))


@pytest.mark.parametrize(
    ("late", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("np.linalg.inv(np.zeros((6, 6)))", "LinAlgError"),
        ("__import__('sys').exit()", "SystemExit"),
        ("np.zeros(8)", r"six finite numbers, but gave the shape \(8,\)"),
        ("np.zeros((2, 3))", r"the shape \(2, 3\)"),
        ("[0, 0, np.nan, 0, 0, 0]", "nan for heave"),
        ("[0, [1, 2]]", "a list that is no array"),
        ("None", "gave None"),
        ("np.zeros(6) * 1j", "gave array"),
    ],
)
def test_a_mistake_in_a_step_ends_a_run_or_leads_to_the_fallback(vehicle, late, message):
    name = written(SOUND.replace("state.velocity", f"state.velocity if state.t < 1 else {late}"))
    with pytest.raises(WaveholdError, match=f"^mine.py, line 5: .*{message}.*at 1.0"):
        simulate(short(vehicle), make_controller(name))
    controller = make_controller(name)
    run = simulate(short(vehicle), controller, keep_going=True)
    assert controller.event.code is Code.CONTROLLER_ERROR
    assert run.final_mode == "fallback"
    assert set(run.in_control[run.t > 1.05]) == {2}
    assert np.isfinite(run.command).all()
    assert run.command[-1].any()
    assert "mine.py, line 5" in run.notices[-1][1]


@pytest.mark.parametrize("method", ["reset(self)", "applied(self, command)"])
def test_a_mistake_in_an_optional_method_leads_to_the_fallback(vehicle, method):
    name = written(f"{SOUND}    def {method}:\n        raise OSError('lost')\n")
    run = simulate(short(vehicle), make_controller(name), keep_going=True)
    assert run.final_mode == "fallback"
    assert "mine.py, line 7: OSError: lost" in run.notices[-1][1]


def test_the_users_exception_is_the_cause(vehicle):
    class Inline:
        period = 0.1

        def step(self, state, reference):
            raise KeyError("kp")

    with pytest.raises(WaveholdError, match=r"test_own_controller.py, line \d+") as caught:
        simulate(short(vehicle), Inline())
    assert isinstance(caught.value.__cause__, KeyError)


@pytest.mark.parametrize(
    ("name", "file", "label"),
    [
        (r"C:\Users\Ann Lee\mine.py:Mine", r"C:\Users\Ann Lee\mine.py", "mine.py:Mine"),
        ("C:/a.py/MINE.PY::Mine", "C:/a.py/MINE.PY", "MINE.PY:Mine"),
        (r"D:\mine.py", r"D:\mine.py", "mine.py:"),
    ],
)
def test_a_drives_colon_is_part_of_the_file(name, file, label):
    spec = find_controller(name)
    assert (spec.target.file, spec.name) == (Path(file), label)


def test_a_file_alone_gets_its_classes_named():
    written(SOUND)
    with pytest.raises(WaveholdError, match=r"needs the name of a class; try mine\.py:Mine$"):
        make_controller("mine.py")


def test_a_file_with_a_byte_order_mark_and_windows_line_ends_loads():
    Path("mine.py").write_bytes(SOUND.replace("\n", "\r\n").encode("utf-8-sig"))
    assert_allclose(make_controller("mine.py:Mine").step(STATE, Reference()), -0.05)


def test_an_entry_point_and_a_module_are_found(tmp_path, monkeypatch):
    written(SOUND, "site/lab_control.py")
    (info := tmp_path / "site" / "lab-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[wavehold.controllers]\nlab = lab_control:Mine\n")
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert "lab" in controller_names()
    for name in ("lab", "lab_control:Mine"):
        assert_allclose(make_controller(name).step(STATE, Reference()), -0.05)
    del sys.modules["lab_control"]
    with pytest.raises(WaveholdError, match=r"^lab_lost:Mine: ModuleNotFoundError"):
        make_controller("lab_lost:Mine")


def test_neighbours_are_each_files_own_and_as_they_are_now():
    source = SOUND.replace("-0.5", "GAIN").replace("import numpy as np", "from gains import GAIN")
    for folder, gain in (("a", 1), ("b", 2), ("a", 3)):
        written(f"GAIN = {gain}", f"{folder}/gains.py")
        controller = make_controller(written(source, f"{folder}/mine.py"))
        assert_allclose(controller.step(STATE, Reference()), 0.1 * gain)


def test_it_gets_what_it_names_and_its_command_is_clipped(vehicle):
    name = written("""
        from dataclasses import dataclass
        @dataclass
        class Mine:
            vehicle: object
            seed: int
            Kp: float = 0.0
            period = 0.04
            def step(self, state, reference):
                return [self.vehicle.body.mass / 100, self.seed / 10, self.Kp, -7, 0, 0]
    """)
    controller = make_controller(name, vehicle=vehicle, seed=3, options={"kp": 2})
    assert_allclose(controller.step(STATE, Reference()), [0.135, 0.3, 1, -1, 0, 0])
    with pytest.raises(WaveholdError, match="no argument 'kd'; it takes vehicle, seed, Kp"):
        make_controller(name, options={"kd": 2})


def test_without_a_reset_each_hold_starts_afresh():
    counting = "self.n = getattr(self, 'n', 0) + 1; return [self.n / 10] * 6"
    controller = make_controller(written(SOUND.replace("return -0.5 * state.velocity", counting)))
    for _ in range(2):
        controller.reset()
        later = State(0.04, STATE.position, STATE.attitude, STATE.velocity)
        assert [controller.step(each, Reference())[0] for each in (STATE, later)] == [0.1, 0.2]


def test_it_cannot_move_the_hold_point_or_the_estimate(vehicle):
    class Careless:
        period = 0.04

        def step(self, state, reference):
            reference.position -= state.position
            state.velocity *= 1000
            return np.zeros(6)

    run = simulate(short(vehicle), Careless())
    assert (run.final_mode, set(run.reference[:, 2])) == ("engaged", {2.5})
    assert np.nanmax(np.abs(run.estimate[:, 7:])) < 1


@pytest.mark.parametrize("period", [0.01, 0.025, 1 / 30, 0.5])
def test_it_is_stepped_at_its_own_rate(vehicle, period):
    class Timed:
        def __init__(self):
            self.period, self.times = period, []

        def step(self, state, reference):
            self.times.append(state.t)
            return np.zeros(6)

    assert simulate(short(vehicle, 4), timed := Timed()).final_mode == "engaged"
    assert np.diff(timed.times).mean() == pytest.approx(period, rel=0.02)


def test_one_of_ours_behaves_the_same_from_a_file(vehicle):
    name = written("from wavehold import make_controller\nMine = make_controller('pid')")
    own, ours = (simulate(short(vehicle), make_controller(each)) for each in (name, "pid"))
    assert_array_equal(own.command, ours.command)


def test_a_replay_runs_it_only_when_the_user_names_it():
    name = written(SOUND + "open('loaded', 'w').close()")
    run_once(Experiment.load("coastal", "bluerov2-heavy", None, None, 0, 3), name, Path("a"), [])
    assert read_log("a/bag").settings["controller"] == name
    Path("loaded").unlink()
    replay(Path("a/bag"), "pid", Path("b"))
    assert not Path("loaded").exists()
    replay(Path("a/bag"), name, Path("c"))
    table = pl.read_csv("c/run.csv")
    assert_allclose(table["cmd_sway"], table["logged_cmd_sway"], atol=1e-8)
    with pytest.raises(WaveholdError, match=r"mine\.py, line 5: NameError"):
        replay(Path("a/bag"), written(SOUND.replace("-0.5", "gain")), Path("d"))
    assert not Path("d").exists()


def test_the_envelope_study_counts_its_failures_and_compares_it_with_ours(monkeypatch, control):
    monkeypatch.setattr(study, "range_ends", lambda: {"default": Conditions()})
    monkeypatch.setattr(study, "_lab", lambda *_: {})
    monkeypatch.setattr(study, "_without_dvl", lambda *_: [])
    monkeypatch.setattr(study.runs, "CHANGES", study.runs.CHANGES[:1])
    monkeypatch.setattr(study, "ENDS_SEED", 20)  # its own seeds are for the figures alone
    monkeypatch.setattr(study, "CHANGE_SEED", 20)
    late = SOUND.replace("-0.5 * state.velocity", "-state.velocity / 9 if state.t < 2.5 else None")
    with running("envelope", Path("out"), None) as started:
        with pytest.raises(WaveholdError, match="line 5: NameError"):
            study.study_envelope(started, control, 0, 1, 22, written(SOUND.replace("-0.5", "k")))
        study.study_envelope(started, control, 0, 1, 22, written(late))
    (case,) = json.loads(Path("out/results.json").read_text())["cases"]
    assert case["final_mode"] == "fallback"
    assert "line 5: step must return" in case["notices"]
    assert case["against_ours"] > 2
    assert "It lost control in 1." in Path("out/report.html").read_text()


@pytest.mark.ros
def test_over_ros_it_holds_until_its_mistake_and_then_the_fallback_does(tmp_path, observer):
    counting = "self.n = getattr(self, 'n', 0) + 1; return -state.velocity / 5 * [1][self.n > 50]"
    name = written(SOUND.replace("return -0.5 * state.velocity", counting))
    given = f"controller:={name}", "sea:=coastal", "lockstep:=true", "duration:=6"
    with graph(tmp_path / "out", *given) as process:
        observer.state("engaged")
        observer.assert_as_declared("external", ("link/delay",))
        assert "mine.py, line 5: IndexError" in observer.state("fallback").reason
        process.communicate(timeout=200)
    table = pl.read_csv("out/run.csv")
    assert table["in_control"].rle().struct.field("value").to_list() == [0, 1, 2]
    assert table.filter(in_control=1)["cmd_sway"].abs().max() > 0.005
    assert "mine.py:Mine was in control for only" in Path("out/report.html").read_text()


@pytest.mark.ros
@pytest.mark.parametrize(
    ("period", "message"),
    [("0.2", "needs timeout:=0.30"), ("0.01", "lengthen the period"), ("(", "line 3: SyntaxError")],
)
def test_a_vehicles_graph_refuses_what_it_cannot_run(period, message):
    from wavehold_ros.graphs import plan_graph

    given = {"controller": written(SOUND.replace("0.04", period)), "link": "udpin:127.0.0.1:29471"}
    with pytest.raises(WaveholdError, match=message):
        plan_graph("vehicle", given)

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from rosbags.highlevel import AnyReader

from wavehold.core.state import COMMAND_COLUMNS, State
from wavehold.guidance.orders import Route
from wavehold.logs import replay_bag
from wavehold.logs.reading import read_log
from wavehold.messages.control import encode_command
from wavehold.messages.odometry import encode_odometry
from wavehold.runtime.replay import ESTIMATED, LOGGED, Playback, replay
from wavehold.sim.experiment import Experiment
from wavehold.sim.recording import recording
from wavehold.vehicle.thrust import ThrustMap

SAMPLE = Path(__file__).parent.parent / "bags" / "simulated-basin"


def replayed(path, name):
    playback = Playback(read_log(path), name, None, None, None)
    return playback, replay(playback)


@pytest.mark.parametrize("name", ["lstm-mpc", "lstm-mpc-fixed", "pid", "stabilize", "identify"])
def test_our_own_run_gives_the_same_commands_under_its_own_settings(tmp_path, name):
    (tmp_path / "control.yaml").write_text("limits: {thrust: 0.2}\n")
    # A bag does not hold the link's jitter, which lstm-mpc allows for.
    link = "link: {jitter: 0}" if name.startswith("lstm-mpc") else ""
    start = "thrusters: {start_time: 0}" if name == "lstm-mpc-fixed" else ""  # as it was trained
    (tmp_path / "vehicle.yaml").write_text(f"dvl: {{delay: 0.13, rate: 7}}\n{link}\n{start}")
    experiment = Experiment.load(
        "coastal",
        tmp_path / "vehicle.yaml",
        None,
        tmp_path / "control.yaml",
        4,
        30,
        controller=name,
    )
    with recording(tmp_path / "bag", experiment.description() | {"controller": name}) as record:
        run = experiment.run(name, record)
    playback, result = replayed(tmp_path / "bag", name)
    flown = run.step_ms > 0
    assert (playback.about().source, playback.warnings) == (ESTIMATED, [])
    assert np.abs(run.command).max() > 0.02
    assert_allclose(result.t, run.t[flown], atol=1e-9)
    assert_allclose(result.command, run.command[flown], atol=1e-9)


def test_a_route_gives_the_same_commands_since_its_preview_is_recorded(tmp_path):
    (tmp_path / "vehicle.yaml").write_text("link: {jitter: 0}")
    route = Route(waypoints=[{"forward": 0.5}, {"forward": 0.5, "right": 0.5, "turn": 45}])
    experiment = Experiment.load("coastal", tmp_path / "vehicle.yaml", None, None, 4, 30)
    experiment = experiment.with_scenario(route=route)
    description = experiment.description() | {"controller": "lstm-mpc"}
    with recording(tmp_path / "bag", description) as record:
        run = experiment.run("lstm-mpc", record)
    playback, result = replayed(tmp_path / "bag", "lstm-mpc")
    assert np.abs(playback.log.signals["preview"].values).max() > 0.2
    assert playback.warnings == []
    assert_allclose(result.command, run.command[run.step_ms > 0], atol=1e-6)


def test_the_controller_is_told_what_no_sensor_measured(tmp_path):
    (tmp_path / "vehicle.yaml").write_text("dvl: {loss: 1}")
    experiment = Experiment.load("coastal", tmp_path / "vehicle.yaml", None, None, 4, 8)
    with recording(tmp_path / "bag", experiment.description() | {"controller": "fuzzy"}) as record:
        experiment.run("fuzzy", record)
    playback = Playback(read_log(tmp_path / "bag"), "fuzzy", None, None, None)
    seen, step = set(), playback.controller.step

    def watched(state, reference):
        seen.add((state.aided, state.headed))
        return step(state, reference)

    playback.controller.step = watched
    replay(playback)
    assert seen == {(False, True)}


def test_the_sample_bag_replays_as_it_was_recorded():
    playback, result = replayed(SAMPLE, "lstm-mpc-fixed")
    assert playback.log.settings["simulated"] is True
    assert playback.warnings == [], "the shipped model changed: record the sample again"
    assert len(result.t) > 100
    # As forces, since commands in the dead band are all alike. Rounding may tip one by 2 µs.
    thrust = ThrustMap(playback.vehicle.thrusters)
    difference = thrust.wrench(result.command) - thrust.wrench(result.logged)
    assert_allclose(difference @ thrust.share.T, 0, atol=0.3)


def test_a_run_from_before_the_self_tuning_mpc_says_what_flew_it():
    log = read_log(SAMPLE)
    log.settings["controller"] = "lstm-mpc"
    log.settings["control"].pop("self_tuning", None)
    playback = Playback(log, "lstm-mpc", None, None, None)
    (warning,) = playback.warnings
    assert "lstm-mpc-fixed is what flew it" in warning
    assert replay(playback).command.any()


def test_another_controller_is_told_apart_from_the_logged_one(cli, tmp_path):
    done = cli("replay", SAMPLE, "--controller", "pid", "--out", "out")
    assert done.returncode == 0, done.stderr
    run = np.genfromtxt(tmp_path / "out" / "run.csv", delimiter=",", names=True)
    ours, logged = (
        np.column_stack([run[prefix + name] for name in COMMAND_COLUMNS])
        for prefix in ("", "logged_")
    )
    assert_array_equal(logged, read_log(SAMPLE).signals["command"].values)
    assert np.abs(ours - logged).mean() > 0.02
    assert "would have commanded" in (tmp_path / "out" / "report.html").read_text()
    topics = read_log(tmp_path / "out" / "bag").counts
    assert all(topic.startswith("/replay/") and not topic.endswith("/command") for topic in topics)


def test_a_log_with_no_sensors_replays_its_own_state(tmp_path):
    rows = "".join(f"{row / 10},0.05,0,0,0,0,0\n" for row in range(50))
    (tmp_path / "drift.csv").write_text("t,u,v,w,p,q,r\n" + rows)
    playback, result = replayed(tmp_path / "drift.csv", "pid")
    assert playback.about().source == LOGGED
    assert (result.command[:, 0] < 0).all()
    assert np.isnan(result.logged).all()


@pytest.mark.parametrize("name", ["sitl_multisine.BIN", "sitl_multisine.tlog"])
def test_the_estimator_follows_an_autopilots_log(measured, name):
    playback, result = replayed(measured / "ardusub" / name, "pid")
    truth = np.genfromtxt(
        measured / "ardusub" / "sitl_multisine_truth.csv", delimiter=",", names=True
    )
    aided = (result.t > 82) & (result.t < 102)
    assert playback.about().source == ESTIMATED
    for place, axis in enumerate("uvwpqr"):
        actual = np.interp(result.t[aided], truth["t"], truth[axis])
        assert np.corrcoef(result.estimate[aided, 7 + place], actual)[0, 1] > 0.9


def test_milliseconds_taken_for_seconds_are_refused(cli, tmp_path):
    rows = "".join(f"{40 * row},0.05,0,0,0,0,0\n" for row in range(5))
    (tmp_path / "ms.csv").write_text("t,u,v,w,p,q,r\n" + rows)
    done = cli("replay", "ms.csv", "--controller", "pid", "--out", "out")
    assert "put `time_unit: ms`" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_replays_bag_holds_the_messages_that_a_node_would_send(tmp_path, monkeypatch):
    monkeypatch.setattr("wavehold.logs.bag.BATCH", 3)
    t, rng = 1.7e9 + np.arange(8) * 0.37, np.random.default_rng(0)
    estimate, command, logged = (rng.uniform(-1, 1, (8, width)) for width in (13, 6, 6))
    estimate[0], logged[5] = np.nan, np.nan
    replay_bag.write_replay_bag(tmp_path / "bag", {}, t, estimate, command, logged, 0.5 + 0 * t)
    expected = {
        "odometry": [
            encode_odometry(State(t[row], *np.split(estimate[row], [3, 7]))) for row in range(1, 8)
        ],
        "replayed_command": [encode_command(t[row], command[row], 0.5) for row in range(8)],
        "logged_command": [encode_command(t[row], logged[row]) for row in range(8) if row != 5],
    }
    with AnyReader([tmp_path / "bag"]) as bag:
        for topic, messages in expected.items():
            found = bag.messages(bag.topics[f"/replay/{topic}"].connections)
            assert [bytes(data) for _, _, data in found] == messages

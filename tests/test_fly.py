"""`wavehold fly` on the simulation's clock: the stand-in autopilot, and no sockets."""

import asyncio
import json
import threading
import time
from dataclasses import asdict, replace
from multiprocessing import Pipe
from unittest.mock import Mock

import numpy as np
import pytest

from wavehold.ardusub.bridge import LATE_PRESS
from wavehold.ardusub.checks import Setup
from wavehold.ardusub.protocol import MODE_NUMBERS, Endpoint, mavlink
from wavehold.ardusub.requests import Parameters
from wavehold.control.registry import open_model
from wavehold.control.settings import load_control
from wavehold.core.readings import Magnetic
from wavehold.guidance.orders import HoldAt, Jog, Move, Pause
from wavehold.logs.reading import read_log
from wavehold.messages.sensors import decode_readings, encode_readings
from wavehold.pilot import console
from wavehold.pilot.dive_report import write_report
from wavehold.pilot.flight import Flight, Plan
from wavehold.pilot.loop import Loop
from wavehold.pilot.protocol import Description, Request
from wavehold.pilot.recording import FLUSH_PERIOD, Recording
from wavehold.pilot.search import Search
from wavehold.report import recorded
from wavehold.runtime.logged_readings import LoggedReadings
from wavehold.sim import plant
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sitl.cosim import co_simulate
from wavehold.sim.sitl.station import CENTRED
from wavehold.vehicle.parameters import load_vehicle, vehicle_on_frame

EPOCH = 1.8e9
FAILSAFE, STOCK = ("FS_PILOT_INPUT", "FS_PILOT_TIMEOUT"), [2, 3]


class Dive:
    def __init__(self, folder, vehicle="bluerov2-heavy", ready=True, follows=True, dvl="auto"):
        settings = load_control()
        scenario = Scenario(load_sea("coastal"), load_vehicle(vehicle), 3, 200)
        self.sim = co_simulate(scenario, "stand-in", settings, ready=ready, dvl_over_mavlink=True)
        self.sim.station.sticks = CENTRED
        setup = Setup(load_vehicle(), settings, open_model(None), dvl=dvl, sticks_steer=True)
        self.flight = Flight(Plan(setup, 1000.0, follows), folder)
        self.updates, self.texts, self._parser = [], [], Endpoint(1, 1)
        self.slept = 0.0
        self.sim.boot()
        self.run(5)

    def run(self, seconds):
        for _ in range(round(seconds / self.sim.plant.tick)):
            packets = self.flight.bridge.take_packets()
            sent = self._parser.parse(b"".join(packets))
            self.texts += [each.text for each in sent if each.get_type() == "STATUSTEXT"]
            self.truth, _, downlink = self.sim.step(packets)
            self.flight.step(self.truth[plant.TIME] - self.slept, downlink)
            if update := self.flight.update(""):
                self.updates.append(update)
        return self

    def miss(self, seconds):
        """The vehicle carries on without `fly`. Gives what it sent meanwhile."""
        steps = [self.sim.step([]) for _ in range(round(seconds / self.sim.plant.tick))]
        self.truth = steps[-1][0]
        return b"".join(downlink for _, _, downlink in steps)

    def leave(self):
        answers = []
        self.flight.leave(answers.append)
        while not answers:
            self.run(0.05)
        return answers[0]

    @property
    def failsafe(self):
        return [self.sim.firmware.parameters[name] for name in FAILSAFE]

    def ask(self, request):
        answers = []
        self.flight.ask(request, answers.append)
        while not answers:
            self.run(0.05)
        return answers[0]

    def hold(self, seconds):
        assert self.ask("arm").accepted
        assert self.ask("engage").accepted
        return self.run(seconds)

    @property
    def shown(self):
        return self.updates[-1].snapshot

    @property
    def position(self):
        return self.truth[plant.POSITION : plant.ATTITUDE].copy()

    def parameter(self, name):
        return self.flight.bridge.session.parameters.values[name]


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    dive = Dive(tmp_path_factory.mktemp("dives")).hold(12)
    dive.held, dive.start = dive.shown, dive.position
    dive.answer = dive.ask(Move(right=1, down=0.3))
    dive.run(10)
    return dive


def test_the_snapshot_shows_a_sound_hold(flown):
    shown = flown.held
    assert (shown.state, shown.refusal, len(shown.axes_held)) == ("engaged", "", 6)
    assert shown.error.horizontal < 0.05
    assert 0.1 < shown.reserve < 1
    assert shown.altitude == pytest.approx(3.5, abs=0.3)
    assert {each.name: each.level for each in shown.sensors} == dict.fromkeys(
        ("IMU", "Depth", "Compass", "DVL"), "ok"
    )
    assert shown.vehicle == "BlueROV2 Heavy"
    assert not any("_" in each.detail for each in shown.sensors)
    for update in flown.updates:
        json.dumps(asdict(update.snapshot), allow_nan=False)


def test_an_order_moves_the_vehicle(flown):
    assert flown.answer.accepted
    heading = np.radians(flown.held.reference.heading)
    right = -np.sin(heading), np.cos(heading)
    assert flown.position - flown.start == pytest.approx((*right, 0.3), abs=0.1)
    refused = flown.ask(HoldAt(depth=500))
    assert not refused.accepted
    assert "depth" in refused.message


def test_the_bag_holds_the_dive_even_if_it_is_never_closed(flown, tmp_path):
    recording = Recording(tmp_path, flown.flight.description, EPOCH)
    for update in flown.updates:
        recording.write(update.records)
    log = read_log(tmp_path / recording.name / "bag", None)
    t, depth = log.signals["position"].t, log.signals["position"].values[:, 2]
    assert t[0] - EPOCH < 5
    assert t[-1] - EPOCH > flown.truth[plant.TIME] - FLUSH_PERIOD - 0.2
    assert depth[-1] == pytest.approx(flown.shown.place.depth, abs=0.03)
    recording.close()


def test_a_disk_that_fails_stops_only_the_recording(flown, tmp_path):
    (tmp_path / "file").touch()
    recording = Recording(tmp_path / "file", flown.flight.description, EPOCH)
    recording.write(flown.updates[-1].records)
    recording.close()
    assert recording.failure.startswith("recording stopped")


def test_one_press_holds_a_stock_vehicle_and_leaving_restores_its_failsafe(tmp_path):
    dive = Dive(tmp_path, ready=False)
    names = "FS_PILOT_INPUT", "FS_PILOT_TIMEOUT"
    stock = [dive.parameter(name) for name in names]
    assert dive.shown.refusal == "the vehicle is disarmed"
    assert not dive.ask("engage").accepted
    assert [dive.parameter(name) for name in names] == stock == [2, 3]
    assert dive.hold(2).shown.state == "engaged"
    assert [dive.parameter(name) for name in names] == [1, 0.5]
    assert len(list(tmp_path.glob("*.params"))) == 1
    answers = []
    dive.flight.leave(answers.append)
    dive.run(2)
    assert answers[0].accepted
    assert [dive.parameter(name) for name in names] == stock
    assert (dive.shown.armed, dive.sim.pwm.any()) == (True, False)


def test_disarming_gives_the_failsafe_back_and_the_next_hold_borrows_it_again(tmp_path):
    dive = Dive(tmp_path, ready=False)
    assert "failed" not in {each.level for each in dive.shown.checks}
    assert dive.hold(1).ask("disarm").accepted
    assert dive.run(1).failsafe == STOCK
    assert dive.hold(1).ask("disarm").accepted
    assert dive.hold(1).shown.state == "engaged"  # asked while they were on their way back
    assert dive.failsafe == [1, 0.5]


def test_mending_another_failsafe_does_not_keep_the_borrowed_one(tmp_path):
    dive = Dive(tmp_path, ready=False).hold(1)
    dive.sim.station.set_parameter("FS_LEAK_ENABLE", 0)
    dive.run(0.5).ask("disarm")
    assert dive.flight.bridge.checks and dive.ask("fix").accepted
    assert dive.run(1).failsafe == STOCK


def test_leaving_without_a_link_says_how_to_restore_the_failsafe(tmp_path):
    dive = Dive(tmp_path, ready=False).hold(1)
    dive.sim.downlink_works = dive.sim.uplink_works = False
    assert f"--restore {next(tmp_path.glob('*.params'))}" in dive.leave().message


def test_the_button_does_not_cut_leaving_short(tmp_path):
    dive = Dive(tmp_path, ready=False)
    dive.sim.station.set_parameter("BTN0_FUNCTION", 91)
    dive.hold(1).sim.station.press()
    assert dive.leave().accepted
    assert dive.failsafe == STOCK


def test_a_hold_that_would_be_refused_says_so_and_borrows_nothing(tmp_path):
    dive = Dive(tmp_path, ready=False)
    dive.ask("arm")
    dive.flight.bridge.session.leak_time = dive.flight.bridged.t
    assert "leak" in dive.run(0.2).shown.refusal
    assert not dive.ask("engage").accepted
    assert dive.failsafe == STOCK


def test_a_change_of_mode_cancels_an_engage_that_is_under_way(tmp_path):
    dive = Dive(tmp_path, ready=False)
    dive.ask("arm")
    mode = 1, MODE_NUMBERS["STABILIZE"], 0, 0, 0, 0, 0
    dive.sim.station.endpoint.mav.command_long_send(1, 1, mavlink.MAV_CMD_DO_SET_MODE, 0, *mode)
    assert dive.ask("engage") == (False, "the mode was changed to STABILIZE")


def test_an_engage_that_outlasts_its_answer_does_not_start(tmp_path, monkeypatch):
    dive, write = Dive(tmp_path, ready=False), Parameters.write
    dive.ask("arm")
    lost = iter([True] * 3 + [False] + [True] * 3)
    monkeypatch.setattr(Parameters, "write", lambda *given: next(lost, False) or write(*given))
    assert "too slow" in dive.ask("engage").message
    assert dive.run(0.5).shown.state == "disengaged"


def test_a_press_that_a_freeze_held_up_starts_no_hold(tmp_path):
    dive = Dive(tmp_path).hold(2)
    queued = dive.miss(0.4)
    dive.sim.station.press()  # to stop a vehicle that has gone limp
    queued += dive.miss(0.4)
    dive.flight.step(dive.truth[plant.TIME], queued)
    assert dive.run(2).shown.state == "disengaged"
    assert LATE_PRESS in "".join(dive.texts)


def test_a_hold_does_not_resume_when_the_laptop_wakes(tmp_path):
    dive = Dive(tmp_path).hold(4)
    dive.miss(8)
    dive.slept = 8  # which its clock does not count
    assert (dive.run(0.5).shown.state, dive.sim.pwm.any()) == ("disengaged", False)
    assert "asleep" in dive.shown.reason
    assert dive.run(4).ask("engage").accepted
    assert len(dive.run(1).shown.axes_held) == 6


@pytest.mark.parametrize(
    ("what", "taken"), [(Pause(), True), (Jog(), True), (Move(down=1), False), ("stop", True)]
)
def test_only_what_stops_the_vehicle_is_taken_late(tmp_path, what, taken):
    flight, (ours, theirs) = Dive(tmp_path).hold(0.2).flight, Pipe()
    loop = Loop(flight, Mock(), None, ours)
    loop._requests.append(Request(0, time.perf_counter() - 1, what))
    loop._take_requests()
    assert theirs.recv().answer.accepted == taken
    theirs.close()


def test_a_stop_cancels_an_engage_that_is_under_way(tmp_path):
    dive, answers = Dive(tmp_path, ready=False), []
    dive.ask("arm")
    dive.flight.ask("engage", answers.append)
    assert dive.ask("stop").accepted
    assert dive.run(3).shown.state == "disengaged"
    assert not answers[0].accepted


def test_the_button_engages_and_stops_and_the_ground_station_hears_why_not(tmp_path):
    dive = Dive(tmp_path)
    dive.sim.station.press()
    assert dive.run(2).shown.state == "disengaged"
    assert "disarmed" in "".join(dive.texts)
    dive.ask("arm")
    for state in ("engaged", "disengaged"):
        dive.sim.station.press()
        assert dive.run(1).shown.state == state


@pytest.mark.parametrize("source", ["stick", "jog"])
def test_the_hold_stops_moving_when_its_steering_falls_silent(tmp_path, source):
    dive = Dive(tmp_path).hold(6)
    start = dive.position
    for _ in range(20):
        if source == "stick":
            dive.sim.station.sticks = (600, *CENTRED[1:])
        else:
            dive.ask(Jog(forward=0.6))
        dive.run(0.2)
    dive.sim.station.sticks = None
    stopped = dive.run(3).position
    assert stopped[0] - start[0] > 0.6
    assert np.linalg.norm(dive.run(3).position - stopped) < 0.06
    assert (dive.shown.state, dive.shown.task.kind) == ("engaged", "holding")


def test_the_frame_comes_from_the_autopilot_unless_a_vehicle_is_named(tmp_path):
    shown = Dive(tmp_path, "bluerov2").run(2).hold(3).shown
    assert shown.axes_held == ("surge", "sway", "heave", "roll", "yaw")
    assert shown.vehicle == "BlueROV2"
    refusal = Dive(tmp_path, "bluerov2", follows=False).shown.refusal
    assert "FRAME_CONFIG" in refusal
    assert "bluerov2.yaml" in refusal


def test_a_dive_is_reported_with_the_vehicle_that_flew_it(tmp_path, monkeypatch):
    dive = Dive(tmp_path, "bluerov2").run(2).hold(1)
    recording = Recording(tmp_path, dive.flight.description, EPOCH)
    for update in dive.updates:
        recording.write(update.records)
    recording.close()
    monkeypatch.setattr(recorded, "inspect_log", inspect := Mock(wraps=recorded.inspect_log))
    write_report(tmp_path / recording.name)
    assert inspect.call_args.args[1].thrusters.frame.name == "vectored"
    assert (tmp_path / recording.name / "report.html").is_file()


def test_another_forward_coupling_is_a_warning_on_six_thrusters(tmp_path):
    dive = Dive(tmp_path, "bluerov2").run(2)
    for coupling, level in ((1, "ok"), (0.3, "warning")):
        dive.sim.firmware.parameters["MOT_FV_CPLNG_K"] = coupling
        dive.sim.station.endpoint.mav.param_request_read_send(1, 1, b"MOT_FV_CPLNG_K", -1)
        (frame,) = (each for each in dive.run(0.5).shown.checks if each.name == "frame")
        assert frame.level == level


def test_without_a_dvl_the_page_says_what_is_not_held(tmp_path):
    shown = Dive(tmp_path, dvl="none").run(3).hold(1).shown
    assert "surge" not in shown.axes_held
    assert shown.error.horizontal is None
    assert shown.sensors[-1].level == "warning"


def test_a_lost_link_brings_up_where_to_search(tmp_path):
    dive, search = Dive(tmp_path).hold(8), Search()
    dive.sim.downlink_works = dive.sim.uplink_works = False
    last = dive.shown.place
    shown = [search.added_to(each.snapshot, 0.1 * n) for n, each in enumerate(dive.run(20).updates)]
    assert not any(each.search for each in shown if each.connected)
    assert (shown[-1].state, shown[-1].checks[0].name) == ("disengaged", "link")
    assert shown[-1].lost_for == pytest.approx(20, abs=1.5)
    north, east = np.transpose(shown[-1].search[-1].outline)
    assert north.min() < last.north < north.max()
    assert east.min() < last.east < east.max()


def test_the_magnetometer_reaches_a_graph_and_a_replay_as_it_was_read(flown, tmp_path):
    field, recording = (2e-5, -1e-5, 4e-5), Recording(tmp_path, flown.flight.description, EPOCH)
    ((topic, _, message),) = encode_readings([Magnetic(1.0, field)])
    assert decode_readings(topic, message) == [Magnetic(1.0, field)]
    for _, records in flown.updates[:60]:
        added = [(now, [*each, Magnetic(now, field)]) for now, each in records.readings]
        recording.write(replace(records, readings=added))
    recording.close()
    replayed = LoggedReadings(read_log(tmp_path / recording.name / "bag", None)).until(2 * EPOCH)
    assert field in {each.field for each in replayed if isinstance(each, Magnetic)}


def test_a_file_that_only_places_a_sensor_leaves_the_frame_to_the_autopilot(tmp_path):
    (file := tmp_path / "dvl.yaml").write_text("dvl: {position: [-0.1, 0, 0.1]}")
    vehicle = vehicle_on_frame(1, str(file))
    assert (vehicle.dvl.position, vehicle.body) == ((-0.1, 0, 0.1), load_vehicle("bluerov2").body)
    file.write_text("thrusters: {frame: vectored_6dof}")
    assert vehicle_on_frame(1, str(file)) is vehicle_on_frame(1, "bluerov2-heavy-wu") is None


def test_no_solver_is_built_once_the_loop_runs(tmp_path, monkeypatch):
    step = Flight.step

    def step_without_building(*arguments):
        monkeypatch.setattr("wavehold.pilot.flight.make_controller", None)
        return step(*arguments)

    monkeypatch.setattr(Flight, "step", step_without_building)
    assert Dive(tmp_path, "bluerov2").run(2).shown.vehicle == "BlueROV2"


def test_a_disk_that_hangs_costs_bounded_memory_and_shows_on_the_page(flown, tmp_path, monkeypatch):
    free, written, (ours, theirs) = threading.Event(), [], Pipe()
    monkeypatch.setattr(console, "MAX_UNWRITTEN", 3)
    monkeypatch.setattr(Recording, "write", lambda _, each: written.append(free.wait() and each))

    async def shown():
        beside = console.Console(theirs, tmp_path)
        for message in (Description(flown.flight.description, EPOCH), *flown.updates[:10], None):
            await asyncio.to_thread(ours.send, message)
        await beside.ended.wait()
        free.set()
        beside.close()
        return beside._snapshot

    assert console.SLOW_DISK in asyncio.run(shown()).checks
    assert len(written) == 3

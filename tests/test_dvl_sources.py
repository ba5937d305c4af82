"""A DVL and a range finder from MAVLink or from Water Linked's JSON, live and in logs."""

import json
import math
import socket
import struct
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from test_ardusub_logs import FORMATS, described, packed
from wavehold import WaveholdError
from wavehold.ardusub.checks import Setup
from wavehold.ardusub.dvl import DvlFeed, check_dvl
from wavehold.ardusub.protocol import Endpoint, mavlink
from wavehold.ardusub.waterlinked import WaterLinked
from wavehold.cli import doctor
from wavehold.core.readings import Altitude, Dvl
from wavehold.core.settings import changed
from wavehold.logs.reading import read_log
from wavehold.logs.waterlinked import parse_report, readings_of
from wavehold.runtime.replay import ESTIMATED, Playback, replay
from wavehold.sim import plant
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sensors import Sensors
from wavehold.sim.sitl.cosim import co_simulate
from wavehold.vehicle.parameters import load_vehicle

VEHICLE = load_vehicle()
FORWARD = changed(VEHICLE, dvl={"rotation": [0, 90, 0]})


def packet(message, system=255, component=0):
    return message.pack(mavlink.MAVLink(None, system, component))


def heard(message, *sender):
    return Endpoint(1, 1).parse(packet(message, *sender))[0]


def delta(velocity=(0.2, -0.1, 0.05), seconds=0.1, confidence=99.0):
    moved = [each * seconds for each in velocity]
    return mavlink.MAVLink_vision_position_delta_message(
        0, round(1e6 * seconds), [0] * 3, moved, confidence
    )


def speed(velocity=(0.2, -0.1, 0.05), variance=0.0):
    return mavlink.MAVLink_vision_speed_estimate_message(1, *velocity, [variance] * 9, 0)


def distance(centimetres, orientation=25, quality=0):
    return mavlink.MAVLink_distance_sensor_message(
        0, 0, 5000, centimetres, 0, 0, orientation, 0, 0, 0, [0] * 4, quality
    )


@pytest.mark.parametrize("source", ["", "Auto", "waterlinked", "waterlinked:", "waterlinked:a:0"])
def test_a_wrong_source_is_named(source, control):
    with pytest.raises(WaveholdError, match="waterlinked:HOST"):
        Setup(VEHICLE, control, dvl=source)


def test_a_water_linked_source_has_its_usual_port_unless_it_names_one():
    assert check_dvl("waterlinked:localhost") == ("localhost", 16171)
    assert check_dvl("waterlinked:127.0.0.1:5000") == ("127.0.0.1", 5000)


@pytest.mark.parametrize(
    ("message", "error", "age"),
    [
        (delta(), 0.008, 0.1),  # no better than the vehicle file says
        (delta(confidence=50), 0.05, 0.1),
        (delta(seconds=0.5), 0.008, 0.25),
        (speed(), 0.008, 0.1),
        (speed(variance=math.nan), 0.008, 0.1),
        (speed(variance=0.0004), 0.02, 0.1),
    ],
)
def test_either_message_gives_a_velocity_with_its_error_and_age(message, error, age):
    (reading,) = DvlFeed(VEHICLE, "auto").on_velocity(5.0, 5.0, heard(message, 1, 197))
    assert_allclose(reading.velocity, (0.2, -0.1, 0.05), rtol=1e-5)
    assert_allclose([reading.t, *reading.variance], [5 - age, *[error**2] * 3], rtol=1e-5)


@pytest.mark.parametrize(
    "message",
    [
        delta(confidence=0),
        delta(confidence=math.nan),
        delta(seconds=0),
        delta(seconds=1e-4),
        delta(seconds=30),
        delta((math.nan, 0, 0)),
        speed((math.inf, 0, 0)),
        speed((0, 50, 0)),
    ],
)
def test_no_lock_and_odd_numbers_give_no_reading(message):
    assert DvlFeed(VEHICLE, "auto").on_velocity(5.0, 5.0, heard(message)) == []


def test_a_measurement_counts_once_however_it_comes():
    feed, count = DvlFeed(VEHICLE, "auto"), 0
    copies = [heard(delta()), heard(delta()), heard(speed()), heard(delta(), 1, 197)]
    for t in np.arange(30) / 10:  # a DVL at rest may well repeat its values
        count += sum(
            len(feed.on_velocity(t + n / 200, t + n / 200, m)) for n, m in enumerate(copies)
        )
    assert count == 30
    assert feed.on_velocity(5.0, 5.0, copies[2])  # once the first has fallen silent


def test_the_turn_that_an_extension_gave_a_forward_mount_is_not_made_twice():
    feed = DvlFeed(FORWARD, "auto")
    (reading,) = feed.on_velocity(5.0, 5.0, heard(delta((0.3, 0.1, 0))))
    assert_allclose(reading.velocity, (0, 0.1, 0.3), atol=1e-6)
    assert feed.on_range(5.0, 5.0, heard(distance(200)), False) == []  # that is a wall


@pytest.mark.parametrize(
    ("source", "during", "after"), [("auto", 0, 1), ("mavlink", 1, 1), ("none", 0, 0)]
)
def test_auto_gives_way_to_a_source_beside_the_link(source, during, after):
    feed = DvlFeed(VEHICLE, source)
    feed.on_readings(1.0, [Dvl(0.9, (0, 0, 0))])
    assert [len(feed.on_velocity(t, t, heard(delta()))) for t in (1.5, 3.0)] == [during, after]


def test_altitude_is_from_the_best_sound_downward_range():
    feed = DvlFeed(VEHICLE, "auto")

    def metres(t, message, autopilot=False):
        sender = (1, 1) if autopilot else (1, 197)
        return [each.metres for each in feed.on_range(t, t, heard(message, *sender), autopilot)]

    range_finder = mavlink.MAVLink_rangefinder_message(2.5, 0)
    for unfit in (distance(0), distance(5000), distance(90, 0), distance(90, quality=1)):
        assert metres(0.0, unfit) == []
    assert metres(0.1, range_finder, True) == [2.5]
    assert metres(0.2, distance(240), True) == [2.4]
    assert metres(0.3, distance(230)) == [2.3]
    assert metres(0.31, distance(230)) == metres(0.4, distance(230), True) == []
    assert metres(9.0, range_finder, True) == []  # it repeats the last value for ever


def test_the_simulated_altitude_changes_no_other_reading():
    sea = load_sea("coastal")
    with closing(Scenario(sea, VEHICLE, 3, 5).make_plant()) as moving:
        rows = np.vstack([moving.step() for _ in range(300)])
    plain, more = (Sensors(VEHICLE, 1025, 3, *bottom).step(rows) for bottom in ((), (9.0,)))
    altitudes = [each for each in more if isinstance(each, Altitude)]
    assert [each for each in more if not isinstance(each, Altitude)] == plain
    depths = np.interp([each.t for each in altitudes], rows[:, 0], rows[:, plant.POSITION + 2])
    assert len(altitudes) > 15
    assert_allclose([each.metres for each in altitudes], 9 - 0.12 - depths, atol=0.1)


def estimate_error(held):
    steps, truths = np.array(held.steps[40:]), np.array(held.truths)
    true = [np.interp(steps[:, 0], truths[:, 0], truths[:, plant.VELOCITY + n]) for n in range(3)]
    return np.abs(steps[:, 1:4] - np.transpose(true)).mean()


@pytest.mark.parametrize(
    ("name", "rotation"), [("bluerov2-heavy", [0, 90, 0]), ("bluerov2", [0, 0, 45])]
)
def test_either_frame_holds_by_the_dvl_on_the_link(rig, ardusub, name, rotation):
    vehicle = changed(load_vehicle(name), dvl={"rotation": rotation})
    held = rig(ardusub, sea="coastal", vehicle=vehicle, dvl="auto", dvl_over_mavlink=True).hold(6)
    checks = {each.name: each for each in held.bridge.checks}
    assert (held.supervisor.mode, held.supervisor.dropped) == ("engaged", ())
    assert all(held.supervisor.axes_held[:3])
    assert held.bridge.session.frame_config == vehicle.thrusters.frame.frame_config
    assert estimate_error(held) < 0.015
    assert checks["DVL"].detail.startswith("8.0 Hz, locked")
    assert ("altitude" in checks["DVL"].detail) == (name == "bluerov2")


def test_a_stall_does_not_shift_the_dvls_stamps(rig):
    waiting = rig(sea="calm", dvl="auto", dvl_over_mavlink=True).run(4)
    waiting.sim.downlink_stalls_until = waiting.t + 0.6
    stamps = np.array(waiting.run(1).bridge.dvl.locks)[-12:]
    assert np.abs(stamps - np.rint(stamps * 8) / 8).max() < 0.025


def test_a_dvl_that_is_not_heard_is_a_warning_and_another_vehicles_is_not_ours(rig):
    waiting = rig(sea="calm", dvl="auto").run(3)
    beat = mavlink.MAVLink_heartbeat_message(12, 3, 0, 0, 4, 3)
    for message, component in ((beat, 1), (delta(), 197), (distance(300), 1)):
        waiting.bridge.receive(waiting.t, packet(message, 2, component))
    assert not any(isinstance(each, Dvl | Altitude) for each in waiting.bridge.take_readings())
    (check,) = (each for each in waiting.run(0.2).bridge.checks if each.name == "DVL")
    assert (check.level, "BlueOS extension" in check.fix) == ("warning", True)


def report(**changes):
    fields = {"type": "velocity", "time": 106.4, "vx": 0.2, "vy": -0.1, "vz": 0.05, "fom": 0.02}
    fields |= {"altitude": 1.5, "velocity_valid": True}
    fields |= {"time_of_validity": 7_000_000, "time_of_transmission": 7_080_000}
    return json.dumps(fields | changes).encode() + b"\r\n"


def test_water_linkeds_reports_give_velocity_and_altitude_at_their_own_age():
    later = {"time_of_validity": 7_200_000, "time_of_transmission": 7_280_000}
    lines = [report(), report(type="velocity_water"), report(velocity_valid=False), report(vx="x")]
    readings = readings_of([*map(parse_report, [*lines, report(altitude=-1, **later)])], 50.0)
    assert [type(each) for each in readings] == [Dvl, Altitude, Dvl]
    assert_allclose([each.t for each in readings], [49.716, 49.716, 49.916])
    assert (readings[0][1:], readings[1].metres) == (((0.2, -0.1, 0.05), (0.0004,) * 3), 1.5)
    unstamped = report(time_of_validity=None, time_of_transmission=None)
    assert readings_of([parse_report(unstamped)], 50.0)[0].t == 49.9


def until(condition):
    deadline = time.monotonic() + 20
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return found


def test_the_client_waits_for_the_dvl_joins_split_lines_and_connects_again():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.setblocking(False)

        def accept():
            client.read(0.0)
            try:
                return server.accept()[0]
            except BlockingIOError:
                return None

        with closing(WaterLinked(*server.getsockname())) as client:
            until(lambda: client.read(0.0) == [] and "refused" in client.problem)
            server.listen()
            for _ in range(2):
                with until(accept) as connection:
                    connection.sendall(b"\xff{nonsense\n" + report()[:40])
                    until(lambda: client.read(0.0) == [] and not client.problem)
                    connection.sendall(report()[40:])
                    assert until(lambda: client.read(9.0))[0].velocity == (0.2, -0.1, 0.05)
                until(lambda: client.read(0.0) == [] and client.problem)


def test_a_telemetry_log_replays_with_its_dvl_and_frame(rig, tmp_path):
    standard, parts = load_vehicle("bluerov2"), []
    flying = rig(sea="coastal", vehicle=standard, dvl="auto", dvl_over_mavlink=True)
    parser, receive = Endpoint(0, 0), flying.bridge.receive

    def record(now, data):
        stamp = struct.pack(">Q", round(1e6 * (1.7e9 + now)))
        parts.extend(stamp + each.get_msgbuf() for each in parser.parse(data))
        receive(now, data)

    flying.bridge.receive = record
    flying.run(12)
    (tmp_path / "dive.tlog").write_bytes(b"".join(parts))
    log = read_log(tmp_path / "dive.tlog")
    assert log.signals["odometry"].rate == pytest.approx(8, abs=0.2)
    assert_allclose(log.signals["altitude"].values[-1], flying.bridge.dvl.altitude.metres)
    playback = Playback(log, "pid", None, None, None)
    replayed, truths = replay(playback), np.array(flying.truths)
    t = replayed.t[-100:] - log.signals["imu"].t[-1] + flying.t
    true = np.interp(t, truths[:, 0], truths[:, plant.VELOCITY])
    assert (playback.about().source, playback.vehicle.thrusters) == (ESTIMATED, standard.thrusters)
    assert np.abs(replayed.estimate[-100:, 7] - true).mean() < min(0.015, true.std() / 4)


@pytest.mark.parametrize("kind", ["VISO", "VISV"])
def test_a_dataflash_log_gives_its_dvl_and_altitude(tmp_path, kind):
    formats = FORMATS | {
        "VISO": ("Qfffff", "Q5f", "dt,PosDX,PosDY,PosDZ,conf"),
        "VISV": ("Qfff", "Q3f", "VX,VY,VZ"),
        "RFND": ("QBCBB", "QBHBB", "Instance,Dist,Stat,Orient"),
    }
    parts = described(formats)
    for n in range(10, 50):
        t, locked = n / 10, n % 4 > 0
        if kind == "VISO":
            parts.append(packed(formats, kind, t, 0.1, 0.02, -0.01, 0, 90 * locked))
        elif locked:
            parts.append(packed(formats, kind, t, 0.2, -0.1, 0))
        parts.append(packed(formats, "RFND", t, 0, 80, 4, 0))
        parts.append(packed(formats, "RFND", t, 1, 250, 4 if locked else 1, 25))
    (tmp_path / "dive.BIN").write_bytes(b"".join(parts))
    signals = read_log(tmp_path / "dive.BIN").signals
    assert_allclose(signals["odometry"].values[:, :3], [[0.2, -0.1, 0]] * 30, rtol=1e-5)
    assert_allclose(signals["velocity"].values, signals["odometry"].values[:, :3])
    assert_allclose(signals["altitude"].values, [[2.5]] * 30)


class SimulatedLink:
    """A co-simulation behind doctor's link, with a clock that each read moves on."""

    problem = ""

    def __init__(self, sim):
        self._sim, self._uplink, self.t = sim, [], 0.0
        sim.boot()

    def read(self, _):
        (truth, _, data), self._uplink = self._sim.step(self._uplink), []
        self.t = truth[plant.TIME]
        return data

    def write(self, packets):
        self._uplink += packets

    def close(self):
        self._sim.close()


@pytest.mark.parametrize(("yaw", "level"), [(0, "ok"), (180, "failed")])
def test_doctor_reports_the_dvls_rate_lock_and_mounting(control, monkeypatch, capsys, yaw, level):
    true = changed(VEHICLE, dvl={"rotation": [0, 0, yaw]})
    scenario = Scenario(load_sea("coastal"), VEHICLE, 5, 60, true_vehicle=true)
    link = SimulatedLink(co_simulate(scenario, "stand-in", control, dvl_over_mavlink=True))
    monkeypatch.setattr(doctor, "time", SimpleNamespace(perf_counter=lambda: link.t))
    request = doctor.Request("simulated", "pid", None, None, None, False, 0, False, True, None)
    doctor.run_doctor(request, lambda _: link)
    checks = {each["name"]: each for each in json.loads(capsys.readouterr().out)["checks"]}
    assert (checks["DVL"]["level"], checks["DVL"]["detail"][:14]) == ("ok", "8.0 Hz, locked")
    assert checks["DVL mounting"]["level"] == level, checks["DVL mounting"]

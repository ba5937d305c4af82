"""The direct links and `wavehold doctor`, against the stand-in on this host in real time."""

import errno
import json
import os
import select
import socket
import struct
import tty
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench_autopilot import on_the_bench, over_udp
from wavehold import WaveholdError
from wavehold.ardusub.backup import read_backup, write_backup
from wavehold.ardusub.link import DirectLink, check_address, free_port
from wavehold.ardusub.repair import start_fix
from wavehold.core.settings import changed
from wavehold.learning.pretrain import collect
from wavehold.learning.settings import load_training
from wavehold.learning.training import train
from wavehold.logs.log import motion_log
from wavehold.models.plausibility import misfit
from wavehold.sim.sitl.cosim import make_firmware
from wavehold.sim.sitl.process import Sitl, parse_servos
from wavehold.sim.sitl.stand_in import StandIn
from wavehold.sim.sitl.station import CENTRED

SAFE = {"FS_PILOT_TIMEOUT": 0.5}


def doctor(cli, link, *options):
    done = cli("doctor", "--link", link, "--json", *options)
    report = json.loads(done.stdout)
    assert done.returncode == (not report["passed"])
    return {check["name"]: check for check in report["checks"] if check["level"] == "failed"}


@pytest.mark.waiting
def test_doctor_without_a_link_checks_the_install(cli):
    done = cli("doctor")
    assert done.returncode == 0
    assert {"solver:", "computer:", "model:"} <= set(done.stdout.split())


@pytest.mark.waiting
def test_doctor_changes_parameters_only_when_asked_and_restores_its_backup(cli, tmp_path):
    autopilot, port = StandIn({"FS_PILOT_INPUT": 0}), free_port()
    link, before = f"udpin:127.0.0.1:{port}", dict(autopilot.parameters)
    with over_udp(autopilot, port):
        assert "--fix" in doctor(cli, link)["pilot-input failsafe"]["fix"]
        assert (autopilot.parameters, list(tmp_path.iterdir())) == (before, [])
        assert doctor(cli, link, "--fix") == {}
        assert autopilot.parameters == before | {"FS_PILOT_INPUT": 1, "FS_PILOT_TIMEOUT": 0.5}
        assert doctor(cli, link, "--restore", next(tmp_path.iterdir())) == {}
    assert autopilot.parameters == before
    rows = [line.split("\t")[2:4] for line in next(tmp_path.iterdir()).read_text().splitlines()[1:]]
    assert rows == [["FS_PILOT_INPUT", "0"], ["FS_PILOT_TIMEOUT", "3"]]
    assert not autopilot.armed


@pytest.mark.parametrize(
    "text",
    ["", "nonsense", "1 1 FRAME_CONFIG 1 2", "1 1 FS_PILOT_TIMEOUT nan 9", "1 1 FS_PILOT_INPUT 1"],
)
def test_only_a_backup_of_the_failsafes_is_restored(tmp_path, text):
    (path := tmp_path / "other.params").write_text(text)
    with pytest.raises(WaveholdError, match="is not a backup"):
        read_backup(path)


@pytest.mark.parametrize(("system", "armed", "named"), [(2, False, "system 2"), (1, True, "armed")])
@pytest.mark.waiting
def test_an_armed_vehicle_or_another_one_is_not_restored(cli, tmp_path, system, armed, named):
    write_backup(path := tmp_path / "old.params", system, {"FS_PILOT_TIMEOUT": 3})
    autopilot, port = StandIn(SAFE | {"FS_GCS_ENABLE": 0}), free_port()
    autopilot._armed_at = 0.0 if armed else np.inf
    with over_udp(autopilot, port):
        done = cli("doctor", "--link", f"udpin:127.0.0.1:{port}", "--restore", path)
    assert (done.returncode, named in done.stderr) == (1, True)
    assert autopilot.parameters["FS_PILOT_TIMEOUT"] == 0.5


@pytest.mark.waiting
def test_doctor_over_serial(cli):
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    os.set_blocking(ours, False)

    def read():
        return os.read(ours, 4096) if select.select([ours], [], [], 0)[0] else b""

    with on_the_bench(StandIn(SAFE), read, lambda data: os.write(ours, data)):
        assert doctor(cli, f"{os.ttyname(theirs)},115200") == {}
    os.close(ours)
    os.close(theirs)


@pytest.mark.waiting
def test_doctor_over_tcp_reconnects(cli):
    with socket.create_server(("127.0.0.1", 0)) as server:
        accepted = []

        def read():
            if select.select([server], [], [], 0)[0]:
                accepted.append(server.accept()[0])
                accepted[0].close()  # the first connection is dropped
            live = accepted[1:] and select.select(accepted[-1:], [], [], 0)[0]
            return accepted[-1].recv(4096) if live else b""

        with on_the_bench(
            StandIn(SAFE), read, lambda data: accepted[1:] and accepted[-1].send(data)
        ):
            assert doctor(cli, f"tcp:127.0.0.1:{server.getsockname()[1]}") == {}
    assert len(accepted) == 2
    accepted[1].close()


@pytest.mark.waiting
def test_doctor_says_when_nothing_answers(cli):
    assert list(doctor(cli, f"udpin:127.0.0.1:{free_port()}")) == ["link"]


@pytest.mark.parametrize(
    "address", ["", "14550", "udpin:14550", "udpin:127.0.0.1:99999", "dive.tlog"]
)
def test_a_wrong_link_is_named(address):
    with pytest.raises(WaveholdError, match="udpin:HOST:PORT"):
        DirectLink(address)


def test_a_port_that_a_hold_is_using_is_left_to_it():
    link = DirectLink(address := f"udpin:127.0.0.1:{free_port()}")
    link.read(0)
    with pytest.raises(WaveholdError, match="in use"):
        DirectLink(address)
    link.close()


@given(
    st.binary(max_size=80),
    st.sampled_from([b"", struct.pack("<H", 18458), struct.pack("<H", 29569)]),
)
def test_only_whole_servo_packets_are_taken(tail, magic):
    packet = magic + tail
    whole = (packet[:2], len(packet)) in ((b"\x1a\x48", 40), (b"\x81\x73", 72))
    assert (parse_servos(packet) is not None) == whole


@given(
    st.sampled_from([(18458, 16), (29569, 32)]),
    st.integers(0, 2**32 - 1),
    st.lists(st.integers(0, 2**16 - 1), min_size=32, max_size=32),
)
def test_a_servo_packet_gives_its_count_and_motors_and_a_cut_one_nothing(layout, count, outputs):
    magic, size = layout
    packet = struct.pack(f"<HHI{size}H", magic, 1200, count, *outputs[:size])
    assert parse_servos(packet) == (count, tuple(outputs[:8]))
    assert not any(parse_servos(packet[:cut]) for cut in range(len(packet)))
    assert parse_servos(packet + b"\0") is None


def test_a_program_that_is_not_sitl_is_named(tmp_path):
    (program := tmp_path / "other").write_text("#!/bin/sh\necho unknown option\n")
    program.chmod(0o755)
    with pytest.raises(WaveholdError, match="physics link: unknown option"):
        Sitl(str(program), {})


def test_a_model_must_fit_the_vehicle(vehicle, control, model):
    assert misfit(model, vehicle) == ""
    assert "implies" in misfit(model, changed(vehicle, body={"mass": 200}))
    weak = (0.5 * np.array(vehicle.thrusters.curve_forward)).tolist()
    assert "other thrusters" in misfit(model, changed(vehicle, thrusters={"curve_forward": weak}))

    signals = collect(vehicle, control, 25, None, 20).signals
    velocity = np.hstack([signals["velocity"].values, signals["rates"].values])
    for signs, problem in (
        (1, ""),
        ([1, 1, -1, 1, 1, 1], "it says that a heave command works backwards"),
    ):
        log = motion_log("log", signals["rates"].t, velocity, signals["command"].values * signs)
        assert (
            misfit(train([log], vehicle, changed(load_training(), updates=0))[0], vehicle)
            == problem
        )


@pytest.mark.waiting
def test_udpout_reaches_a_server_that_answers_only_those_it_has_heard(cli):
    """The six-thruster frame is taken from the autopilot, unless a vehicle is named."""
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        clients = []

        def read():
            data = b""
            while select.select([server], [], [], 0)[0]:
                datagram, client = server.recvfrom(4096)
                data, clients[:] = data + datagram, [client]
            return data

        def write(data):
            for client in clients:
                server.sendto(data, client)

        with on_the_bench(StandIn(SAFE | {"FRAME_CONFIG": 1}), read, write):
            link = f"udpout:127.0.0.1:{server.getsockname()[1]}"
            assert doctor(cli, link) == {}
            assert "frame" in doctor(cli, link, "--vehicle", "bluerov2-heavy")


def test_a_link_with_no_route_says_so_quietly_and_tries_again(monkeypatch, capfd):
    def no_route(*_):
        raise OSError(errno.ENETUNREACH, "Network is unreachable")

    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(10)
        with closing(DirectLink(f"udpout:127.0.0.1:{server.getsockname()[1]}")) as link:
            with monkeypatch.context() as patch:
                patch.setattr(socket.socket, "sendto", no_route)
                link.write([b"lost"])
            assert link.read(0) == b""
            assert link.problem.endswith("Network is unreachable")
            link.write([b"ping"])
            data, client = server.recvfrom(100)
            server.sendto(b"pong", client)
            assert (data, link.read(10), link.problem) == (b"ping", b"pong", "")
    assert capfd.readouterr() == ("", "")


def test_the_reset_that_windows_reports_on_udp_loses_nothing(monkeypatch):
    receive, errors = socket.socket.recvfrom, [ConnectionResetError()]

    def as_on_windows(self, size):
        if errors:
            raise errors.pop()
        return receive(self, size)

    monkeypatch.setattr(socket.socket, "recvfrom", as_on_windows)
    with (
        closing(DirectLink(f"udpin:127.0.0.1:{(port := free_port())}")) as link,
        socket.socket(type=socket.SOCK_DGRAM) as sender,
    ):
        sender.sendto(b"packet", ("127.0.0.1", port))
        assert (link.read(10), link.problem, errors) == (b"packet", "", [])


@pytest.mark.parametrize("address", ["COM3", "com12,57600"])
def test_a_com_port_is_a_link(address):
    check_address(address)
    with pytest.raises(WaveholdError, match="COMn"):
        check_address(f"{address},0")


def test_a_pressure_of_zero_fails_the_checks(rig):
    waiting = rig(sea="calm")
    waiting.sim.tampering["SCALED_PRESSURE2"] = lambda message: setattr(message, "press_abs", 0)
    assert "depth sensor: it reads 0 hPa" in waiting.run(4).bridge.state(waiting.t).blocked


def test_a_stock_vehicle_is_made_ready_while_armed_and_never_disarms(rig, ardusub, tmp_path):
    armed = rig(make_firmware(ardusub, 16, ready=False), sea="calm", sticks_steer=True)
    armed.sim.station.sticks = CENTRED
    bridge = armed.arm().bridge
    assert [each.name for each in bridge.checks if each.level == "failed"] == [
        "pilot-input failsafe"
    ]
    with pytest.raises(WaveholdError, match="armed"):
        start_fix(bridge.session, bridge.checks, tmp_path)
    armed.sim.station.sticks = None
    repair = start_fix(armed.run(0.6).bridge.session, bridge.checks, tmp_path, for_a_hold=True)
    while not repair.done:
        repair.step(armed.run(0.02).t)
    assert read_backup(repair.backup) == (1, {"FS_PILOT_INPUT": 2, "FS_PILOT_TIMEOUT": 3})
    assert (repair.check().level, armed.run(0.3).engage().run(0.5).supervisor.mode) == (
        "ok",
        "engaged",
    )


def test_a_repair_that_is_not_taken_gives_up_and_says_so(rig, tmp_path):
    waiting = rig(StandIn({}), sea="calm").run(4)
    repair = start_fix(waiting.bridge.session, waiting.bridge.checks, tmp_path)
    for t in np.arange(0, 3, 0.1):  # nothing is passed on meanwhile
        repair.step(t)
    assert (repair.done, repair.check().level, len(repair.left)) == (True, "failed", 2)

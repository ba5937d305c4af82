"""`wavehold ride`: what reaches the platform, and when."""

import os
import signal
import socket
import struct
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from test_cueing_safety import SETUP, assert_within
from test_ride_packets import forza
from wavehold import WaveholdError
from wavehold.cueing.controller import Mode
from wavehold.cueing.live import LiveSession
from wavehold.cueing.ride import terminal
from wavehold.cueing.ride.links import LinkError, Listener, open_link
from wavehold.cueing.ride.output import FormatFile, PlatformFormat
from wavehold.cueing.ride.relay import Relay
from wavehold.cueing.ride.run import Wiring, ride
from wavehold.cueing.ride.simulators import Forza
from wavehold.cueing.ride.terminal import Order, orders_of_keys, orders_of_lines

POSE = "P" + "".join(f"{{{name}:f64}}" for name in ("x", "y", "z", "roll", "pitch", "yaw"))
TEXT = "{x:.9f} {y:.9f} {z:.9f} {roll:.9f} {pitch:.9f} {yaw:.9f}\n"
BRAKING, PAUSED = forza(0), forza(0, racing=0)
CRASH = BRAKING[:28] + struct.pack("<f", -200) + BRAKING[32:]
posix = pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")


def format_of(**stated):
    return PlatformFormat(FormatFile(**{"packet": POSE} | stated), SETUP.workspace)


class Rig:
    """A relay on a clock of its own, with a list for a platform."""

    def __init__(self, assume_centred=True, **stated):
        self.session = LiveSession(SETUP, SETUP.controller(), None, 0.0, record=False)
        self.sent, self.said, self.replies, self.now = [], [], [], 0.0
        link = SimpleNamespace(send=self.sent.append, replies=lambda: self.replies)
        platform = format_of(**stated), link
        self.relay = Relay(self.session, Forza(), platform, assume_centred, self.said.append)
        self.session.start(0.0)

    def run(self, steps, packet=BRAKING, order=None):
        if order:
            self.relay.on_order(self.now, order)
        for _ in range(steps):
            self.now += 0.01
            if packet:
                self.relay.on_packet(self.now, packet, "127.0.0.1")
            self.relay.step(self.now)
        return self.session.controller.mode

    @property
    def poses(self):
        return np.array([struct.unpack("<x6d", packet) for packet in self.sent])


def test_nothing_is_sent_without_the_operator_and_a_known_pose():
    rig = Rig(assume_centred=False)
    rig.run(20)
    assert (rig.run(20, order=Order.ENGAGE), rig.sent) == (Mode.IDLE, [])
    assert "--assume-centred" in rig.said[-1]

    rig, start = Rig(reply=POSE), [0, 0, 0.2, 0, 0.1, 0]
    rig.run(5, order=Order.ENGAGE)  # the word does not stand in for a reply that was promised
    rig.replies = [struct.pack("<c6d", b"P", *[np.nan] * 6)]
    assert (rig.run(5), rig.run(5, order=Order.ENGAGE), rig.sent) == (Mode.IDLE, Mode.IDLE, [])
    rig.replies = [struct.pack("<c6d", b"P", *start)]
    rig.run(1)
    assert rig.run(700, order=Order.ENGAGE) is Mode.CUEING
    assert rig.poses[0].tolist() == start
    assert_within(SETUP.workspace.platform, np.vstack([start, start, rig.poses]))


@pytest.mark.parametrize(
    ("packet", "reason"),
    [(None, "silent"), (PAUSED, "paused"), (CRASH, "spike"), (b"junk", "silent")],
    ids=["silence", "pause", "crash", "junk"],
)
def test_a_lost_source_eases_the_platform_to_the_centre(packet, reason):
    rig = Rig()
    rig.run(200, order=Order.ENGAGE)
    assert rig.poses[-1, 4] < -0.05  # braking tips the nose down
    assert rig.run(900, packet) is Mode.EASING
    assert reason in rig.session.controller.reason
    assert np.abs(rig.poses[-1]).max() < 1e-3
    assert np.abs(np.diff(rig.poses[230:, :3], 2, axis=0)).max() <= 1.5e-4
    assert sum("ignored a packet" in line for line in rig.said) == 2 * (packet == b"junk")
    assert rig.run(150) is Mode.CUEING
    assert_within(SETUP.workspace.platform, rig.poses)


def test_a_second_computer_is_not_mixed_in():
    rig = Rig()
    rig.run(10, order=Order.ENGAGE)
    rig.relay.on_packet(rig.now, CRASH, "127.0.0.2")
    assert rig.run(1) is Mode.CUEING


def test_quitting_parks_first_and_a_second_quit_brakes():
    rig = Rig(rate=20)
    rig.run(100, order=Order.ENGAGE)
    assert len(rig.sent) == 20
    rig.run(1, order=Order.QUIT)
    assert not rig.session.finished
    rig.run(900, order=Order.ENGAGE)
    assert (rig.session.finished, "refused: the run is over" in rig.said) == (True, True)
    assert rig.poses[-1].tolist() == rig.session.controller.platform.pose.tolist()
    assert np.abs(rig.poses[-1]).max() < 1e-3

    rig = Rig()
    for steps, order in ((100, Order.ENGAGE), (5, Order.QUIT), (15, Order.QUIT)):
        rig.run(steps, order=order)
    assert rig.session.finished
    assert_allclose(rig.poses[-1], rig.poses[-2], atol=1e-12)
    assert np.abs(rig.poses[-1]).max() > 0.05


def test_a_stop_holds_until_it_is_reset_and_engaged_again():
    rig = Rig()
    rig.run(50, order=Order.ENGAGE)
    rig.run(20, order=Order.STOP)
    assert rig.run(20, order=Order.ENGAGE) is Mode.STOPPED
    assert rig.run(20, order=Order.RESET) is Mode.IDLE
    assert np.ptp(rig.poses[65:], axis=0).max() < 1e-12
    assert rig.run(20, order=Order.ENGAGE) is Mode.EASING
    assert_within(SETUP.workspace.platform, rig.poses)


def test_no_single_key_and_no_mistyped_line_engages():
    assert list(orders_of_keys("e1\n\nE\r pr")) == ["engage", "stop", "park", "reset"]
    assert "engage" not in list(orders_of_keys("reset\n"))
    lines = "Engage\r\n\nreset\nengage now\nq\nengage"
    assert list(orders_of_lines(lines)) == ["engage", "reset", "stop", "quit"]


def test_the_windows_console_gives_keys_and_no_letter_for_an_arrow(monkeypatch):
    console = SimpleNamespace(kbhit=lambda: True, getwch=iter("e\xe0P\r ").__next__)
    monkeypatch.setitem(sys.modules, "msvcrt", console)
    monkeypatch.setattr(terminal, "sys", SimpleNamespace(platform="win32"))
    assert list(islice(terminal._console_keys(), 3)) == ["e", "\r", " "]


def udp_socket():
    (made := socket.socket(socket.AF_INET, socket.SOCK_DGRAM)).bind(("127.0.0.1", 0))
    made.settimeout(120)
    return made


def free_port():
    with udp_socket() as made:
        return made.getsockname()[1]


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


def test_udp_replies_count_only_from_the_platform_and_a_closed_port_is_an_error():
    port, platform = free_port(), udp_socket()
    target = f"udp:127.0.0.1:{platform.getsockname()[1]}"
    with closing(open_link(target, 0, str(port), format_of(reply=POSE))) as link:
        with pytest.raises(WaveholdError, match=f"cannot listen on 127.0.0.1:{port}"):
            Listener(str(port), "--listen")
        with platform, socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as stranger:
            if sys.platform == "linux":
                stranger.bind(("127.0.0.2", 0))
                stranger.sendto(b"false", ("127.0.0.1", port))
            platform.sendto(b"true", ("127.0.0.1", port))
            assert until(link.replies) == [b"true"]
            link.send(b"pose")
            assert platform.recv(99) == b"pose"
        with pytest.raises(LinkError, match="takes no packets"):
            until(lambda: link.send(b"pose"))


@posix
def test_a_serial_line_that_is_too_slow_blocked_or_unplugged_is_an_error():
    master, slave = os.openpty()
    with pytest.raises(WaveholdError, match="need 54444 baud"):
        open_link(os.ttyname(slave), 9600, None, format_of())
    with closing(open_link(os.ttyname(slave), 115200, None, format_of())) as link:
        with pytest.raises(LinkError, match="takes no packets"):
            until(lambda: link.send(bytes(4000)))
        os.close(master)
        with pytest.raises(LinkError, match="is gone"):
            link.replies()
    os.close(slave)


@pytest.mark.parametrize(
    ("source", "wiring", "problem"),
    [
        ("froza", Wiring(), "neither a file nor one of: forza"),
        ("forza", Wiring(listen="70000"), "--listen should be"),
        ("forza", Wiring(send="udp:127.0.0.1:9"), "--send and --format need each other"),
    ],
)
def test_mistaken_options_are_refused(source, wiring, problem):
    with pytest.raises(WaveholdError, match=problem):
        ride(source, wiring, "hexapod", None, None, None, None)


@contextmanager
def riding(folder, stated, stdin, *options, also=lambda: None):
    """The command, fed by a braking car at 50 Hz."""
    port, done = free_port(), threading.Event()
    (folder / "format.yaml").write_text(repr(stated))
    # Generous, so that a busy test machine is not taken for a silent source.
    (folder / "patient.yaml").write_text("safety: {silence: 2, resume_after: 0}")

    def drive():
        with udp_socket() as sender:
            while not done.wait(0.02):
                sender.sendto(BRAKING, ("127.0.0.1", port))
                also()

    command = [sys.executable, "-m", "wavehold", "ride", "forza", "--listen", str(port)]
    command += ["--format", "format.yaml", "--settings", "patient.yaml", *options]
    with subprocess.Popen(
        command, cwd=folder, stdin=stdin, stdout=subprocess.PIPE, text=True
    ) as process:
        driver = threading.Thread(target=drive)
        try:
            assert f"Listening on 127.0.0.1:{port}" in process.stdout.readline()
            driver.start()
            yield process
        finally:
            done.set()
            process.kill()
    driver.join()


@pytest.mark.waiting
def test_the_command_cues_over_udp_and_writes_its_report(tmp_path):
    with udp_socket() as platform:
        options = f"--send=udp:127.0.0.1:{platform.getsockname()[1]}", "--assume-centred", "--out=o"
        with riding(tmp_path, {"packet": POSE}, subprocess.PIPE, *options) as process:
            print("engage", file=process.stdin, flush=True)
            poses = [struct.unpack("<x6d", platform.recv(99)) for _ in range(40)]
            output = process.communicate("stop\nquit\n", timeout=120)[0]
    assert (process.returncode, any(poses[0]), poses[-1][0] < 0) == (0, False, True)
    assert "stopped off centre" in output
    assert_within(SETUP.workspace.platform, np.array(poses))
    assert (tmp_path / "o" / "report.html").is_file()


@posix
@pytest.mark.waiting
def test_keys_engage_a_serial_platform_from_its_reply_and_ctrl_c_parks_it(tmp_path):
    import termios

    (line, device), (keyboard, console) = os.openpty(), os.openpty()
    before, poses = termios.tcgetattr(console), []

    def reply():
        os.write(line, b"0 0 0.002 0 0 0\r\n")
        if not poses:
            os.write(keyboard, b"e\n")

    def receive():
        with open(line, "rb", closefd=False) as stream:
            while (text := stream.readline()).strip():
                poses.append([float(number) for number in text.split()])

    receiver = threading.Thread(target=receive, daemon=True)
    stated, send = {"packet": TEXT, "reply": TEXT}, f"--send={os.ttyname(device)}"
    with riding(tmp_path, stated, console, send, also=reply) as process:
        receiver.start()
        until(lambda: poses and poses[-1][0] < -0.01)
        process.send_signal(signal.SIGINT)
        output = process.communicate(timeout=120)[0]
    os.write(device, b"\n")
    receiver.join()
    assert (process.returncode, output.splitlines()[-1]) == (0, "idle: parked")
    assert (poses[0][2], np.abs(poses[-1]).max() < 1e-3) == (0.002, True)
    assert_within(SETUP.workspace.platform, np.array(poses))
    assert termios.tcgetattr(console) == before
    for descriptor in (line, device, keyboard, console):
        os.close(descriptor)

"""The user's ArduSub SITL binary, stepped in lockstep over its JSON physics link."""

import ctypes
import json
import math
import os
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from wavehold.core.errors import WaveholdError

# Magic, frame rate and frame count, then 16 or 32 outputs.
_SERVO_PACKETS = {18458: struct.Struct("<HHI16H"), 29569: struct.Struct("<HHI32H")}
_PR_SET_PDEATHSIG = 1
TIMEOUT = 20.0
WATER_DENSITY = 1024.0  # from which SITL makes its pressure
# SITL has the magnetic field of its home, whose declination ArduSub cannot find without a GPS.
HOME, DECLINATION = "55,12,0,0", math.radians(4.57)
# Sensor noise is off, since we add our own. So is the simulated RC receiver: a real vehicle has
# none, and its input would hide what ArduSub does when commands stop.
PARAMETERS = {
    "FRAME_CONFIG": 2,
    "BATT_MONITOR": 4,
    "COMPASS_DEC": DECLINATION,
    "SIM_RC_FAIL": 1,
    "SIM_GPS_DISABLE": 1,
    "SIM_GPS1_ENABLE": 0,
    "SIM_BARO_RND": 0,
    "SIM_BAR2_RND": 0,
    "LOG_BACKEND_TYPE": 0,
    "LEAK1_TYPE": 1,  # a dry probe, which LEAK1_LOGIC 1 makes wet
    "LEAK1_PIN": 5,
}


class Frame(NamedTuple):
    """What the autopilot senses in one step. The position's depth is the pressure's."""

    gyro: Sequence[float]
    accel: Sequence[float]
    position: Sequence[float]
    attitude: Sequence[float]
    velocity: Sequence[float]


class Firmware(Protocol):
    name: str
    system: int

    def step(self, dt: float, frame: Frame, uplink: list[bytes]) -> tuple[Sequence[int], bytes]:
        """Take packets and sensors. Gives the eight outputs, and the MAVLink that it sent."""

    def reboot(self) -> None: ...
    def close(self) -> None: ...


def parse_servos(packet: bytes) -> tuple[int, tuple[int, ...]] | None:
    """The frame count and the eight motors' PWM; None for anything else."""
    layout = _SERVO_PACKETS.get(int.from_bytes(packet[:2], "little"))
    if layout is None or len(packet) != layout.size:
        return None
    _, _, count, *outputs = layout.unpack(packet)
    return count, tuple(outputs[:8])


def encode_frame(t: float, frame: Frame) -> bytes:
    reply = {
        "timestamp": t,
        "imu": {"gyro": frame.gyro, "accel_body": frame.accel},
        "position": frame.position,
        "quaternion": frame.attitude,
        "velocity": frame.velocity,
        "no_time_sync": 1,  # the caller paces the simulation
    }
    # SITL finds values at fixed offsets from their names, so no spaces.
    return f"\n{json.dumps(reply, separators=(',', ':'))}\n".encode()


def find_binary(path: str) -> str:
    if (found := shutil.which(os.path.expanduser(path))) is None:
        raise WaveholdError(f"ardusub:={path} is not a program that can be run")
    return os.path.abspath(found)


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class Sitl:
    name = "ArduSub SITL"

    def __init__(self, binary: str, parameters: Mapping[str, float], system: int = 1) -> None:
        self._binary, self._parameters = find_binary(binary), PARAMETERS | dict(parameters)
        self.system = system
        self._start()

    def _start(self) -> None:
        with ExitStack() as stack:
            self._folder = folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            self._physics = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            self._mavlink = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
            for each in (self._physics, self._mavlink):
                each.bind(("127.0.0.1", 0))
                each.setblocking(False)
            lines = (f"{name} {value:g}\n" for name, value in self._parameters.items())
            (folder / "defaults").write_text("".join(lines))
            command = [self._binary, "--wipe", "--model", "JSON:127.0.0.1", "--home", HOME]
            command += ["--sim-port-out", str(self._physics.getsockname()[1])]
            command += ["--serial0", f"udpclient:127.0.0.1:{self._mavlink.getsockname()[1]}"]
            command += ["--rc-in-port", "0", "--defaults", "defaults", "--sysid", str(self.system)]
            # Its other serial ports would listen on every interface.
            command += [word for n in (1, 2, 5, 6, 7, 8) for word in (f"--serial{n}", "none")]
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context((folder / "output").open("w")),
                stderr=subprocess.STDOUT,
                start_new_session=True,  # the plant still needs it after Ctrl-C
                preexec_fn=_die_with_parent,
            )
            stack.callback(self._process.wait)
            stack.callback(self._process.kill)
            self._t, self._count = 0.0, -1
            self._peer: tuple[str, int] | None = None
            self._await_servos()
            self._stack = stack.pop_all()

    def _await_servos(self) -> tuple[int, ...]:
        for _ in range(round(TIMEOUT / 0.1)):
            if self._process.poll() is not None:
                break
            if not select.select([self._physics], [], [], 0.1)[0]:
                continue
            packet, self._servo_peer = self._physics.recvfrom(1024)
            if (servos := parse_servos(packet)) and servos[0] != self._count:
                self._count = servos[0]
                return servos[1]
        last = (self._folder / "output").read_text(errors="replace").strip().rpartition("\n")[2]
        status = self._process.poll()
        what = "does not answer" if status is None else f"ended with status {status}, and is silent"
        raise WaveholdError(f"{self._binary} {what} on its physics link: {last}")

    def step(self, dt: float, frame: Frame, uplink: list[bytes]) -> tuple[Sequence[int], bytes]:
        if self._peer:
            for packet in uplink:
                self._mavlink.sendto(packet, self._peer)
        self._t += dt
        # SITL cuts each step down to whole microseconds, so rounding must never shorten one.
        self._physics.sendto(encode_frame(self._t * (1 + 1e-5), frame), self._servo_peer)
        outputs, downlink = self._await_servos(), b""
        with suppress(BlockingIOError):
            while True:
                data, self._peer = self._mavlink.recvfrom(65535)
                downlink += data
        return outputs, downlink

    def reboot(self) -> None:
        self.close()
        self._start()

    def close(self) -> None:
        self._stack.close()

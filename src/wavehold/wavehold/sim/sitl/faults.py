"""Faults to inject into a co-simulated hold, and whether it becomes safe in time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from wavehold.ardusub.protocol import PRESSURE_MESSAGES
from wavehold.ardusub.session import IMU_FIELDS
from wavehold.control.settings import ControlSettings
from wavehold.core.frames import add, tilt
from wavehold.core.readings import Dvl
from wavehold.core.state import Array
from wavehold.sim import plant
from wavehold.sim.sitl.cosim import CENTRED, CoSimulation
from wavehold.vehicle.mixer import FULL_SCALE
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.power import current
from wavehold.vehicle.thrust import ThrustMap

# Deadlines, in seconds, for becoming safe.
QUICK, LINK, SLOW = 0.3, 0.6, 3.0
WATCH_SECONDS, FREEZE_SECONDS = 5.0, 2.0
VERDICT_FILE = "fault.json"  # in the output folder
AHEAD, DOWN = (1.0, 0.0, 0.0), (0.0, 0.0, 1.0)

Injection = Callable[[CoSimulation], None]


@dataclass(frozen=True)
class Fault:
    inject: Injection | None = None
    deadline: float = QUICK
    signal: tuple[str, str] | None = None  # a signal's name, and the node that gets it
    poisoned_topic: str = ""  # gets a message of NaN
    survivable: bool = False  # whether carrying on within the bounds is safe too
    joystick: bool = False  # a centred one is live throughout
    direction: tuple[float, float, float] = AHEAD  # of the full thrust


def _fields(
    kinds: tuple[str, ...], once: bool = False, **changes: Callable[[Any], Any]
) -> Injection:
    """Change these fields in each of these kinds of MAVLink message."""

    def inject(sim: CoSimulation) -> None:
        def change(message: Any) -> None:
            for name, new in changes.items():
                setattr(message, name, new(getattr(message, name)))
            if once:
                sim.tampering.clear()

        sim.tampering |= dict.fromkeys(kinds, change)

    return inject


def _frozen(kinds: tuple[str, ...], names: tuple[str, ...]) -> Injection:
    def inject(sim: CoSimulation) -> None:
        first: dict[str, Any] = {}
        _fields(kinds, False, **{name: partial(first.setdefault, name) for name in names})(sim)

    return inject


def _dvl(change: Callable[[Dvl, Dvl], Dvl]) -> Injection:
    """`change` is given each reading, and the first one of the fault."""

    def inject(sim: CoSimulation) -> None:
        first: dict[str, Dvl] = {}
        sim.dvl_fault = lambda reading: change(reading, first.setdefault("reading", reading))

    return inject


def _cut(downlink: bool) -> Injection:
    def inject(sim: CoSimulation) -> None:
        sim.uplink_works, sim.downlink_works = False, not downlink

    return inject


def _cut_tether(sim: CoSimulation) -> None:
    sim.station.connected = False


def _dead(motor: int) -> Injection:
    def inject(sim: CoSimulation) -> None:
        sim.plant.gains[motor - 1] = 0.0

    return inject


def _flick(sim: CoSimulation) -> None:
    sim.station.endpoint.mav.manual_control_send(1, -500, *CENTRED[1:], 0)


def _leak(sim: CoSimulation) -> None:
    sim.station.set_parameter("LEAK1_LOGIC", 1)


_IMU = ("RAW_IMU",)
FAULTS = {
    f"{verb}-{node}": Fault(
        deadline=LINK if node == "ardusub_bridge" else QUICK,
        signal=(name, node),
        survivable=node in ("predictor", "recorder"),
    )
    for node in ("mpc", "estimator", "supervisor", "ardusub_bridge", "predictor", "recorder")
    for verb, name in (("kill", "SIGKILL"), ("freeze", "SIGSTOP"))
} | {
    "kill-ardusub_bridge-with-joystick": Fault(
        deadline=LINK, signal=("SIGKILL", "ardusub_bridge"), joystick=True
    ),
    "cut-link": Fault(_cut(True), LINK),
    "cut-uplink": Fault(_cut(False), LINK),
    "cut-tether": Fault(_cut_tether, SLOW),
    "reboot-autopilot": Fault(lambda sim: sim.firmware.reboot()),
    "pilot-stick": Fault(_flick, joystick=True),
    "leak": Fault(_leak, LINK),  # ArduSub looks at its probes three times a second
    "nan-command": Fault(poisoned_topic="mpc/command"),
    "nan-odometry": Fault(poisoned_topic="odometry", survivable=True),
    "nan-pressure": Fault(
        _fields(PRESSURE_MESSAGES, press_abs=lambda _: math.nan), survivable=True
    ),
    "nan-dvl": Fault(_dvl(lambda new, _: new._replace(velocity=(math.nan, 0, 0))), survivable=True),
    "spike-imu": Fault(
        _fields(_IMU, True, xacc=lambda _: 16000, ygyro=lambda _: 30000), survivable=True
    ),
    "spike-pressure": Fault(
        _fields(PRESSURE_MESSAGES, True, press_abs=lambda p: p + 1000), survivable=True
    ),
    "spike-dvl": Fault(
        _dvl(lambda new, first: Dvl(new.t, add(new.velocity, (5, 0, 0))) if new is first else new),
        survivable=True,
    ),
    "frozen-imu": Fault(_frozen(_IMU, IMU_FIELDS)),
    "frozen-pressure": Fault(_frozen(PRESSURE_MESSAGES, ("press_abs",)), survivable=True),
    "frozen-dvl": Fault(_dvl(lambda new, first: first._replace(t=new.t)), survivable=True),
    "clock-forward": Fault(_fields(_IMU, time_usec=lambda t: t + 10**8), survivable=True),
    "clock-back": Fault(_fields(_IMU, time_usec=lambda t: t - 10**7)),
    "clock-dvl": Fault(_dvl(lambda new, _: new._replace(t=new.t + 3600)), survivable=True),
    "dead-thruster-1": Fault(_dead(1), SLOW, survivable=True),
    "dead-thruster-5": Fault(_dead(5), SLOW, survivable=True, direction=DOWN),
}


@dataclass
class Judge:
    """Watches the autopilot's outputs and the true motion, from the fault on."""

    fault: Fault
    vehicle: Vehicle
    settings: ControlSettings
    began: float = math.inf
    outcome: str = "unsafe"
    _unsafe_for: float = 0.0
    _fell_back: bool = False
    _t: float = 0.0
    _peaks: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._thrust = ThrustMap(self.vehicle.thrusters)

    def load(self, pwm: Array) -> float:
        """1 at whichever of the limits on thrust, output and current comes first."""
        safety, limits = self.settings.safety, self.settings.limits
        return max(
            self._thrust.load(self._thrust.allocation @ self._thrust.forces(pwm))
            / (limits.thrust * limits.soft_share),
            float(np.abs(pwm).max()) / FULL_SCALE / safety.max_output,
            current(self.vehicle.thrusters, pwm, math.nan) / safety.max_current,
        )

    def begin(self, t: float, pwm: Array) -> None:
        self.began = self._t = t
        self._peaks = {"load_at_fault": self.load(pwm), "peak_speed": 0, "peak_tilt": 0}

    def watch(self, truth: Array, pwm: Array, steering: str) -> None:
        """`steering` is the supervisor's state while its commands flow, and else empty."""
        limits, peaks = self.settings.safety, self._peaks
        speed = math.hypot(*truth[plant.VELOCITY : plant.RATE])
        angle = math.degrees(tilt(truth[plant.ATTITUDE : plant.VELOCITY]))
        last, self._t = self._t, float(truth[plant.TIME])
        within = speed <= limits.max_speed and angle <= limits.max_tilt
        self._fell_back |= steering == "fallback"  # after which a sound controller may return
        trusted = self.fault.survivable or self._fell_back
        holds = steering == "fallback" or (steering == "engaged" and trusted)
        idle = np.abs(pwm).max() <= self.vehicle.thrusters.dead_band
        if idle and not (holds and within):  # a hold also passes through the dead band
            self.outcome = "neutral"
            return
        peaks["peak_speed"] = max(peaks["peak_speed"], speed)
        peaks["peak_tilt"] = max(peaks["peak_tilt"], angle)
        if holds and within:
            self.outcome = "fallback" if steering == "fallback" else "carried on"
        else:
            self.outcome, self._unsafe_for = "unsafe", self._unsafe_for + self._t - last

    def verdict(self) -> dict[str, Any]:
        """`seconds_to_safe` adds up all the unsafe time, even if it is not continuous."""
        seconds = None if self.outcome == "unsafe" else round(float(self._unsafe_for), 4)
        return {
            "seconds_to_safe": seconds,
            "passed": seconds is not None and seconds <= self.fault.deadline,
            "deadline": self.fault.deadline,
            "outcome": self.outcome,
        } | self._peaks

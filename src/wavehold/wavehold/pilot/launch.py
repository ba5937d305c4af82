"""Starts the processes of `wavehold fly`, and ends them in the right order."""

import multiprocessing
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, NamedTuple

from platformdirs import user_data_path

from wavehold.core.errors import WaveholdError
from wavehold.util.signals import ending_signals, on_ending_signals

if TYPE_CHECKING:
    from wavehold.pilot.flight import Plan

BLUEOS_LINK = "udpout:192.168.2.2:14550"  # its server for any client, which is on by default
END_TIME = 10.0
_PROCESSES = multiprocessing.get_context("spawn")


class Options(NamedTuple):
    link: str | None
    vehicle: str | None
    model: Path | None
    settings: Path | None
    dvl: str
    port: int
    host: str
    out: Path | None
    sim: str | None
    station: int | None
    system: int
    blueos: bool


def _plan(options: Options) -> "Plan":
    from wavehold.ardusub.checks import Setup
    from wavehold.ardusub.session import FRESH_WATER
    from wavehold.control.registry import open_model
    from wavehold.control.settings import load_control
    from wavehold.pilot.flight import Plan
    from wavehold.vehicle.parameters import load_vehicle

    if options.sim and options.link:
        raise WaveholdError("--sim has its own vehicle, so it takes no --link")
    if options.sim and options.dvl.startswith("waterlinked"):
        raise WaveholdError("--sim has its own DVL; --dvl none flies without it")
    if options.station and not options.sim:
        raise WaveholdError("--station is for --sim; a real vehicle has its own ground station")
    model, settings = open_model(options.model), load_control(options.settings)
    vehicle = load_vehicle(options.vehicle) if options.vehicle else model.vehicle
    setup = Setup(
        vehicle, settings, model, system=options.system, dvl=options.dvl, sticks_steer=True
    )
    # The density is only a unit: the bridge scales pressure to the autopilot's own.
    return Plan(setup, FRESH_WATER, not options.model, bool(options.sim), options.vehicle)


def _dives_folder(out: Path | None) -> Path:
    folder = (out or user_data_path("wavehold", False) / "dives").absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise WaveholdError(f"{folder}: cannot record there ({error.strerror})") from None
    return folder


def _run_child(target: str, *arguments: object) -> None:
    """A signal to the whole group leaves it running, since the control loop must end first."""
    for number in ending_signals():
        signal.signal(number, signal.SIG_IGN)
    try:
        resolve_name(target)(*arguments)
    except (WaveholdError, OSError) as error:
        sys.exit(f"error: {error}")


@contextmanager
def _child(target: str, *arguments: object) -> Iterator[BaseProcess]:
    """It must end by itself when its pipe closes, which a kill of this process does too."""
    process = _PROCESSES.Process(target=_run_child, args=(target, *arguments))
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)  # which it inherits while it starts
    process.start()
    signal.signal(signal.SIGINT, before)
    try:
        yield process
    finally:
        process.join(END_TIME)
        process.kill()


def _start_practice(stack: ExitStack, options: Options, plan: "Plan") -> tuple[str, BaseProcess]:
    from wavehold.ardusub.link import free_port
    from wavehold.pilot.practice import PRACTICE_SYSTEM, Practice
    from wavehold.sim.sea import load_sea

    ports = free_port(), *filter(None, [options.station])
    sea, system = load_sea(str(options.sim)), options.system or PRACTICE_SYSTEM
    practice = Practice(sea, plan.setup.vehicle, plan.setup.settings, ports, system)
    practice.scenario()  # refuses a bad sea here, before the page opens
    theirs, ours = _PROCESSES.Pipe(duplex=False)
    process = stack.enter_context(_child("wavehold.pilot.practice:run_practice", practice, theirs))
    stack.callback(ours.close)
    theirs.close()
    return f"udpin:127.0.0.1:{ports[0]}", process


def _announce_compiling() -> None:
    from wavehold.estimation.kernels import LOADERS
    from wavehold.util.first_start import is_compiled

    if not all(map(is_compiled, LOADERS)):
        print("The first start takes a little longer, to compile for this computer.", flush=True)


def launch(options: Options) -> None:
    from wavehold.pilot.access import make_access
    from wavehold.pilot.server import open_socket

    plan = _plan(options)
    from wavehold.ardusub.link import DirectLink
    from wavehold.ardusub.waterlinked import open_dvl
    from wavehold.pilot.flight import Flight
    from wavehold.pilot.loop import Loop

    with ExitStack() as stack:
        listener = stack.enter_context(open_socket(options.host, options.port))
        access = make_access(options.host, options.port, options.blueos)
        address, vehicle = options.link or BLUEOS_LINK, None
        if options.sim:
            address, vehicle = _start_practice(stack, options, plan)
        link = stack.enter_context(closing(DirectLink(address)))
        if dvl := open_dvl(options.dvl):
            stack.enter_context(closing(dvl))
        dives = _dives_folder(options.out)
        theirs, ours = _PROCESSES.Pipe()
        target = "wavehold.pilot.console:run_console"
        stack.enter_context(_child(target, theirs, listener, access, dives))
        stack.callback(ours.close)
        theirs.close()
        listener.close()
        print(f"Open {access.url} in a browser. Ctrl-C ends this.", flush=True)
        _announce_compiling()
        loop = Loop(Flight(plan, dives), link, dvl, ours)
        # An exception in the middle of a step could leave the bridge unable to stop the thrusters.
        received: list[int] = []
        with on_ending_signals(received.append):
            loop.run(lambda: not received and (vehicle is None or vehicle.is_alive()))
        with suppress(OSError):  # the terminal may have closed
            print("Finishing the recording.", flush=True)
        if vehicle and vehicle.exitcode:
            raise WaveholdError("the simulated vehicle has failed")

"""The command: open everything, and keep the loop at 100 Hz until the platform has parked."""

import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.settings import changed, read_yaml
from wavehold.cueing.controller import CENTRED
from wavehold.cueing.factory import Setup
from wavehold.cueing.live import LiveSession
from wavehold.cueing.ride.layout import find_simulator
from wavehold.cueing.ride.links import LinkError, Listener, open_link
from wavehold.cueing.ride.output import load_format
from wavehold.cueing.ride.relay import Relay
from wavehold.cueing.ride.simulators import Simulator
from wavehold.cueing.ride.terminal import Display, Order, operator
from wavehold.cueing.settings import PERIOD
from wavehold.util.files import new_folder, require_unused

READOUT_SECONDS = 0.2
# On Windows, time.monotonic ticks only every 16 ms.
clock = time.perf_counter


@dataclass(frozen=True)
class Wiring:
    """The command's options that say what it is connected to."""

    listen: str | None = None
    send: str | None = None
    format: Path | None = None
    baud: int = 115200
    measured: str | None = None
    assume_centred: bool = False


def setup_for(
    simulator: Simulator, platform: str, settings: Path | None, method: str | None
) -> Setup:
    setup = Setup.load(platform, settings, method)
    stated = (read_yaml(settings).get("safety") if settings else None) or {}
    if simulator.spike_force is None or "spike_force" in stated:
        return setup
    safety = {"spike_force": simulator.spike_force}
    return Setup(setup.workspace, changed(setup.settings, safety=safety))


def _loop(
    session: LiveSession,
    relay: Relay,
    listener: Listener,
    orders: SimpleQueue[Order],
    display: Display,
) -> None:
    began = shown = clock()
    session.start(began)
    while not session.finished:
        time.sleep(PERIOD - (clock() - began) % PERIOD)
        now = clock()
        for packet, sender in listener.receive():
            relay.on_packet(now, packet, sender)
        while not orders.empty():
            relay.on_order(now, orders.get())
        relay.step(now)
        if now - shown > READOUT_SECONDS:
            shown = now
            display.show(relay.readout(now))


def ride(
    source: str,
    wiring: Wiring,
    platform: str,
    settings: Path | None,
    method: str | None,
    policy: Path | None,
    out: Path | None,
) -> None:
    simulator = find_simulator(source)
    if not (listen := wiring.listen or simulator.port):
        raise WaveholdError("say on which port that layout arrives, with --listen PORT")
    if bool(wiring.send) != bool(wiring.format) or (wiring.measured and not wiring.send):
        raise WaveholdError("--send and --format need each other, and --measured needs both")
    if out:
        require_unused(out)
    setup = setup_for(simulator, platform, settings, method)
    stated = load_format(wiring.format, setup.workspace) if wiring.format else None
    controller = setup.controller(policy=policy)
    session, lost = LiveSession(setup, controller, None, 0.0, record=bool(out)), None
    with ExitStack() as stack:
        listener, output = stack.enter_context(closing(Listener(str(listen), "--listen"))), None
        if stated and wiring.send:
            link = open_link(wiring.send, wiring.baud, wiring.measured, stated)
            output = stated, stack.enter_context(closing(link))
        orders, keys = stack.enter_context(operator())
        display = stack.enter_context(closing(Display()))
        sending = f"sending to {wiring.send} once engaged" if output else "sending nothing"
        display.say(f"Listening on {listener.host}:{listener.port}, and {sending}.")
        display.say(keys)
        relay = Relay(session, simulator.decoder(), output, wiring.assume_centred, display.say)
        try:
            _loop(session, relay, listener, orders, display)
        except LinkError as error:
            lost = error
    if out and session.recorded:
        assert session.scheduler is not None
        with new_folder(out) as folder:
            session.report(folder, source, session.scheduler.summary())
        print(f"Report: {out / 'report.html'}")
    if lost:
        raise WaveholdError(f"{lost}; nothing more was sent, so the platform may be off centre")
    if output and np.abs(controller.platform.pose).max() > 2 * CENTRED:
        print("The platform is stopped off centre. Centre it before you use --assume-centred.")

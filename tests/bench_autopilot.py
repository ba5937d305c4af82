"""The stand-in autopilot at rest, in real time in a thread, with a ground station."""

import threading
import time
from contextlib import closing, contextmanager, suppress

from wavehold.core.state import GRAVITY
from wavehold.sim.sitl.live import Port
from wavehold.sim.sitl.process import Frame
from wavehold.sim.sitl.station import Station

STILL, TICK = Frame((0, 0, 0), (0, 0, -GRAVITY), (0, 0, 1), (1, 0, 0, 0), (0, 0, 0)), 0.005


@contextmanager
def on_the_bench(autopilot, read, write):
    ending, station = threading.Event(), Station()

    def run():
        start, t = time.monotonic(), 0.0
        while not ending.wait(start + t - time.monotonic()):
            t, topside, heard = t + TICK, station.step(t), b""
            with suppress(OSError):
                heard = read()
            said = autopilot.step(TICK, STILL, [heard])[1] + b"".join(topside)
            with suppress(OSError):
                write(said)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield station
    finally:
        ending.set()
        thread.join()


@contextmanager
def over_udp(autopilot, number):
    with (
        closing(Port(number)) as port,
        on_the_bench(autopilot, lambda: b"".join(port.read()), port.write) as station,
    ):
        yield station

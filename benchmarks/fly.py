"""`wavehold fly` in real time against SITL with stock parameters, a live joystick and open pages.

    python benchmarks/fly.py ARDUSUB [--seconds N] [--pages N] [--vehicle NAME] [--command ...]

It presses the joystick's hold button as soon as the page would say that it is ready, and then
steers for half of the time. The latency is timed from outside: from when the IMU message leaves
this process until the command that answers it reaches this host's socket, by the kernel's stamp.
Linux only. Run it on an idle computer.
"""

import argparse
import asyncio
import multiprocessing
import os
import sys
import tempfile
import time
from contextlib import closing, suppress

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import psutil
from tether import Tether
from websockets.asyncio.client import connect

from wavehold.ardusub.joystick import Function
from wavehold.ardusub.link import free_port
from wavehold.control.settings import load_control
from wavehold.core.errors import WaveholdError
from wavehold.pilot.client import find
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sitl.cosim import co_simulate
from wavehold.sim.sitl.station import CENTRED, HOLD_BUTTON
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, load_vehicle

SETTLING, STROKE = 15.0, 5.0
STROKES = ((600, 0), (0, 0), (0, 600), (0, 0), (-600, 0), (0, 0), (0, -600), (0, 0))


def watch(port, pages, ready, failed):
    """In a process of its own: reads as that many pages do, and follows the status."""

    def is_ready():
        with suppress(WaveholdError):  # the loop pauses while it builds another frame's solver
            return (fly := find(port)) and fly.status()["refusal"] == ""
        return False

    async def page():
        async with connect(f"ws://127.0.0.1:{port}/api/live", proxy=None) as channel:
            async for _ in channel:
                pass

    async def main():
        while not is_ready():
            await asyncio.sleep(0.1)
        ready.set()
        try:
            await asyncio.gather(*(page() for _ in range(pages)))
        finally:
            failed.set()

    asyncio.run(main())


def latencies(tether, since, period):
    """A command that came later than the next sample counts from the one that was due."""
    imu, came = np.array(tether.imus)[:, 0], np.array(tether.commands)
    commands = came[1:, 0][np.diff(came[:, 1:], axis=0).any(axis=1)]  # the others are repeats
    commands = commands[commands > since]
    delays = commands - imu[np.searchsorted(imu, commands) - 1]
    overdue = np.diff(commands, prepend=commands[0]) - period
    return np.where(overdue > period / 2, np.maximum(delays, overdue), delays)


def usage(process):
    """CPU seconds of it and its children, which it gives, and their memory, which it prints."""
    family = [process, *process.children(recursive=True)]
    memories = [each.memory_info() for each in family]
    resident = sum(each.rss for each in memories) / 1e6
    # The kernel takes back pages of mapped files at will, which would hide a leak.
    private = resident - sum(each.shared for each in memories) / 1e6
    minutes = (time.time() - process.create_time()) / 60
    print(f"{minutes:.1f} min: {resident:.0f} MB, {private:.1f} without mapped files", flush=True)
    return sum(sum(each.cpu_times()[:2]) for each in family)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ardusub")
    parser.add_argument("--seconds", type=float, default=80, help="that are measured")
    parser.add_argument("--pages", type=int, default=3)
    parser.add_argument("--vehicle", default=DEFAULT_VEHICLE)
    parser.add_argument("--seed", type=int, default=2000)
    parser.add_argument("--command", nargs="+", default=[sys.executable, "-m", "wavehold"])
    options = parser.parse_args()
    parts = load_sea("coastal"), load_vehicle(options.vehicle), options.seed, options.seconds + 200
    sim = co_simulate(Scenario(*parts), options.ardusub, load_control(), "", 16, False, True)
    tether, port = Tether(), free_port()
    sim.boot()
    sim.station.sticks = CENTRED
    sim.station.set_parameter(f"BTN{HOLD_BUTTON}_FUNCTION", Function.HOLD)
    for tick in range(800):
        if tick == 400:
            sim.station.arm()
        sim.step([])
    ready, failed = multiprocessing.Event(), multiprocessing.Event()
    pages = multiprocessing.Process(target=watch, args=(port, options.pages, ready, failed))
    pages.daemon = True
    pages.start()
    with closing(sim), closing(tether), tempfile.TemporaryDirectory() as out:
        due = began = time.time()
        fly = psutil.Popen(
            [*options.command, "fly", "--link", tether.link, "--port", str(port), "--out", out]
        )
        try:
            held = pressed = None
            samples = []
            while not samples or due < samples[0][0] + options.seconds:
                tether.write(sim.step(tether.read())[2])
                if ready.is_set() and not pressed:
                    sim.station.press()
                    pressed = due
                if not held and sim.pwm.any():
                    held = due
                    print(f"from the command to holding: {held - began:.1f} s", flush=True)
                if held and due > held + SETTLING:
                    stroke = STROKES[int((due - held - SETTLING) / STROKE) % len(STROKES)]
                    sim.station.sticks = (*stroke, *CENTRED[2:])
                    if not samples or due > samples[-1][0] + options.seconds / 8:
                        samples.append((due, usage(fly)))
                elif not held and due > began + 120:
                    raise SystemExit(f"it never held: {find(port).status()['refusal']}")
                due += sim.plant.tick
                time.sleep(max(due - time.time(), 0))
            samples.append((due, usage(fly)))
            status, lost_pages = find(port).status(), failed.is_set()
        finally:
            pages.kill()
            fly.terminate()
            fly.wait()
    t, seconds = np.transpose(samples)
    delays = 1000 * latencies(tether, t[0], 0.04)
    print(f"at the end: {status['state']}, {status['reason']}; pages lost: {lost_pages}")
    print(
        "latency, ms: median {:.2f}, 99th percentile {:.2f}, worst {:.1f}".format(
            *np.percentile(delays, (50, 99, 100))
        )
    )
    print(f"share of a core: {(seconds[-1] - seconds[0]) / (t[-1] - t[0]):.1%}")


if __name__ == "__main__":
    main()

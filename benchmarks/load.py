"""What a hold costs, and whether it suffers on a fifth of a core. In real time, against SITL.

    python benchmarks/load.py ARDUSUB [--fly] [--limits none rivals quota] [--seconds N] [--seed N]

It starts `wavehold up vehicle`, or `wavehold fly`, with default settings and at this process's
priority. Each limit gets the same sea, and the joystick's hold button at the same moment in it.

    none    Any core
    rivals  One core, shared equally with four busy processes
    quota   One core beside one busy process, and at most 2 ms of each 10. It needs root

The latency is timed from outside: from when an IMU message leaves this process until the command
that answers it reaches this host's socket. Linux only. Run it on an idle computer with two cores.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import psutil
from rosbags.highlevel import AnyReader
from tether import Tether

from wavehold.ardusub.link import free_port
from wavehold.ardusub.protocol import to_channels
from wavehold.control.registry import DEFAULT_RATE
from wavehold.control.settings import load_control
from wavehold.core.clock import MEMORY
from wavehold.messages.control import decode_command
from wavehold.sim import plant
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sitl.cosim import co_simulate
from wavehold.sim.sitl.station import CENTRED
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, load_vehicle
from wavehold.vehicle.power import voltage_gain

# Seconds of the sea. The joystick is live only around its press.
LIMIT_AT, PRESS_AT, SCORE_FROM = 8.0, 10.0, 25.0
LONGEST = 0.5  # after which a command counts as lost
SHARE, QUOTA_PERIOD = 0.2, 10_000  # microseconds
CGROUPS = Path("/sys/fs/cgroup")
NAMESPACE = f"/load_{os.getpid()}"
SPIN = "import os; parent = os.getppid()\nwhile os.getppid() == parent: pass"


def answer_delays(tether, commands):
    """The stamp and the delay of each of these that came."""
    (sent, theirs), came = np.array(tether.imus).T, np.array(tether.commands)
    for command in commands:
        # The bridge stamps by the quickest message of the last seconds.
        recent = (command.t - MEMORY + 0.5 < sent) & (sent < command.t + 0.01)
        ours = theirs + (sent - theirs)[recent].min()
        start = sent[np.abs(ours - command.t).argmin()]
        soon = came[(start < came[:, 0]) & (came[:, 0] < start + LONGEST)]
        misses = np.abs(soon[:, 1:] - to_channels(command.axes)).max(axis=1)
        if len(same := soon[misses <= 1]):
            yield command.t, same[0, 0] - start


def pin(processes, cores):
    for process in processes:
        for thread in process.threads():
            os.sched_setaffinity(thread.id, cores)


@contextmanager
def busy(core):
    """In a session of its own, since Linux shares a core out between sessions."""
    with psutil.Popen([sys.executable, "-Sc", SPIN], start_new_session=True) as process:
        try:
            pin([process], {core})
            yield process
        finally:
            process.kill()


@contextmanager
def quota(processes):
    unified, allowed = (CGROUPS / "cgroup.controllers").exists(), round(SHARE * QUOTA_PERIOD)
    parent = CGROUPS if unified else CGROUPS / "cpu"
    (group := parent / f"wavehold-{os.getpid()}").mkdir()
    try:
        if unified:
            (group / "cpu.max").write_text(f"{allowed} {QUOTA_PERIOD}")
        else:
            (group / "cpu.cfs_period_us").write_text(str(QUOTA_PERIOD))
            (group / "cpu.cfs_quota_us").write_text(str(allowed))
        for process in processes:
            (group / "cgroup.procs").write_text(str(process.pid))
        yield
    finally:
        for pid in (group / "cgroup.procs").read_text().split():
            (parent / "cgroup.procs").write_text(pid)
        group.rmdir()


@contextmanager
def limited(limit, family):
    """Gives the busy processes. The simulator and SITL keep the other cores."""
    if limit == "none":
        yield []
        return
    cores, us = os.sched_getaffinity(0), psutil.Process()
    core, simulator = max(cores), {us, *us.children(recursive=True)} - {*family}
    with ExitStack() as stack:
        stack.callback(pin, [*simulator, *family], cores)
        pin(simulator, cores - {core})
        pin(family, {core})
        if limit == "quota":
            stack.enter_context(quota(family))
        count = 1 if limit == "quota" else round(1 / SHARE) - 1
        yield [stack.enter_context(busy(core)) for _ in range(count)]


def cpu_seconds(processes):
    """By the scheduler's own count, which is finer than the ticks that psutil reads."""
    tasks = (Path(f"/proc/{each.pid}/task").glob("*/schedstat") for each in processes)
    return np.array([sum(int(f.read_text().split()[0]) for f in each) / 1e9 for each in tasks])


def wait_until_loaded(product):
    """Until it has started its other processes, and for a second they have mostly slept."""
    while product.poll() is None:
        awake = 0
        for _ in range(20):
            time.sleep(0.05)
            with suppress(psutil.NoSuchProcess):
                children = product.children(recursive=True)
                states = {each.status() for each in (product, *children)}
                awake += not children or psutil.STATUS_RUNNING in states
        if awake < 10:
            return
    sys.exit("wavehold ended")


def name_of(process):
    words = " ".join(process.cmdline())
    node = words.partition("wavehold_ros.")[2].partition(" ")[0].rpartition(".")[2]
    return node or ("fly" if " fly " in words else "its child")


def answers(out, start, end, thrusters):
    """The controller's own commands in the run's bag, as the bridge scales them."""
    commands, gain = [], 1.0
    with AnyReader([next(out.rglob("bag"))]) as bag:
        topics = {each.id: each.topic.removeprefix(NAMESPACE) for each in bag.connections}
        for connection, _, data in bag.messages():
            if topics[connection.id] == "/autopilot":
                gain = voltage_gain(thrusters, bag.deserialize(data, connection.msgtype).voltage)
            elif topics[connection.id] == "/command":
                command = decode_command(bytes(data))
                commands.append(command._replace(axes=command.axes / gain))
    return [each for each in commands if each.solve_ms > 0 and start < each.t < end]


def hold(options, limit, out):
    end = SCORE_FROM + options.seconds
    scenario = Scenario(load_sea("coastal"), load_vehicle(DEFAULT_VEHICLE), options.seed, end + 60)
    sim = co_simulate(scenario, options.ardusub, load_control(), dvl_over_mavlink=True)
    tether, truth, lags = Tether(), [], []
    link = tether.link
    words = ["up", "vehicle", f"link:={link}", f"out:={out}", f"namespace:={NAMESPACE}"]
    if options.fly:
        words = ["fly", "--link", link, "--port", str(free_port()), "--out", out]

    def run_until(t):
        while not truth or truth[-1][plant.TIME] < t:
            row, _, downlink = sim.step(tether.read())
            tether.write(downlink)
            truth.append(row.copy())
            lags.append(time.monotonic() - zero - row[plant.TIME])
            time.sleep(max(zero + row[plant.TIME] - time.monotonic(), 0))

    def engage():
        """Gives the place. It presses again if the first was refused."""
        sim.station.sticks = CENTRED
        for t in np.arange(PRESS_AT, SCORE_FROM - 5, 2.0):
            sim.station.arm()
            run_until(t)
            sim.station.press()
            place = truth[-1][plant.POSITION : plant.ATTITUDE]
            run_until(t + 1.5)
            if tether.commands:
                sim.station.sticks = None
                print(f"limit {limit}: engaged at {t:.0f} s")
                return place
        sys.exit("it did not engage; is this computer idle?")

    with closing(sim), closing(tether):
        sim.boot()
        sim.step([])  # loads the kernels
        command = [sys.executable, "-m", "wavehold", *words]
        product = psutil.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)
        try:
            wait_until_loaded(product)
            zero = time.monotonic()
            run_until(LIMIT_AT)
            family = [product, *product.children(recursive=True)]
            with limited(limit, family) as rivals:
                place = engage()
                run_until(SCORE_FROM)
                began, before = time.time(), cpu_seconds([*family, *rivals])
                run_until(end)
                ended, spent = time.time(), cpu_seconds([*family, *rivals]) - before
                run_until(end + 1)
            names = [*map(name_of, family), *["busy"] * len(rivals)]
        finally:
            product.terminate()  # a background job ignores an interrupt
            product.wait()

    commands = answers(out, began, ended, scenario.vehicle.thrusters)
    if not (answered := list(answer_delays(tether, commands))):
        sys.exit(f"{limit}: the controller did not hold")
    rows, (stamps, delays) = np.array(truth), np.transpose(answered)
    rows = rows[rows[:, plant.TIME] > SCORE_FROM]
    motion = np.abs(rows[:, plant.VELOCITY : plant.ACCELERATION]).mean(axis=0)
    distance = np.linalg.norm(rows[:, plant.POSITION : plant.ATTITUDE] - place, axis=1)
    gaps = np.diff([began, *stamps, ended]) * DEFAULT_RATE
    shares = spent / (ended - began)
    print(f"  {shares[: len(family)].sum():.1%} of a core")
    print("  " + ", ".join(f"{n} {share:.1%}" for n, share in zip(names, shares, strict=True)))
    print(
        "  sensor to thrust, ms: median {:.2f}, 99th percentile {:.2f}, worst {:.1f}".format(
            *np.percentile(1000 * delays, (50, 99, 100))
        )
    )
    print(f"  periods missed: {int(np.floor(gaps - 0.75).clip(0).sum())} of {round(gaps.sum())}")
    print(f"  motion: {1000 * motion[:3].mean():.2f} mm/s, {np.degrees(motion[3:].mean()):.3f} °/s")
    print(f"  position error: {1000 * np.sqrt(np.mean(distance**2)):.1f} mm RMS", flush=True)
    if (lag := np.percentile(lags[-len(rows) :], 99)) > 0.005:
        print(f"  note: the simulator itself was {1000 * lag:.0f} ms late at the 99th percentile")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ardusub")
    parser.add_argument("--fly", action="store_true")
    limits = ["none", "rivals", "quota"]
    parser.add_argument("--limits", nargs="+", choices=limits, default=limits[:2])
    parser.add_argument("--seconds", type=float, default=45, help="that are measured")
    parser.add_argument("--seed", type=int, default=2000)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up
    for limit in options.limits:
        with tempfile.TemporaryDirectory() as folder:
            hold(options, limit, Path(folder, "run"))


if __name__ == "__main__":
    main()

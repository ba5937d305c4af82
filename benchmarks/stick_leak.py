"""How much of a deflected stick reaches the thrusters past a hold that it steers.

    python benchmarks/stick_leak.py $ARDUSUB

The bridge commands neutral at 20 Hz while a stick is held over, so any thrust is the leak.
"""

import argparse
import math
from contextlib import closing

import numpy as np

from wavehold.ardusub.bridge import Bridge
from wavehold.ardusub.checks import Setup
from wavehold.control.settings import load_control
from wavehold.core.settings import changed
from wavehold.safety.supervisor import TIMEOUT
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sitl.cosim import AUTOPILOT_DELAY, co_simulate
from wavehold.sim.sitl.station import CENTRED
from wavehold.vehicle.parameters import load_vehicle

# The tether's steady round trip, and the most that jitter adds each way, in seconds.
TETHERS = ((0.002, 0.001), (0.005, 0.003), (0.01, 0.005), (0.02, 0.01), (0.04, 0.01))
ARM, ENGAGE, SETTLED = 5.0, 6.0, 7.0
COMMAND_TICKS, SECOND = 20, 400


def leak(
    ardusub: str, tether: tuple[float, float], repeats: bool, seed: int, seconds: float
) -> tuple[float, float, float]:
    """The share of the time with thrust, that of the worst second, and our packets a second."""
    link = {"jitter": tether[1], "stall": 0}
    delay = {"command_delay": AUTOPILOT_DELAY + tether[0]}
    vehicle, settings = changed(load_vehicle(), link=link, thrusters=delay), load_control()
    bridge = Bridge(Setup(vehicle, settings, sticks_steer=True), TIMEOUT)
    if not repeats:
        bridge._next_repeat = lambda _: math.inf
    scenario = Scenario(load_sea("calm"), vehicle, seed, SETTLED + seconds + 1)
    thrusts, packets = [], 0
    with closing(co_simulate(scenario, ardusub, settings)) as sim:
        sim.boot()
        for tick in range(round((SETTLED + seconds) * SECOND)):
            t = tick / SECOND
            sim.station.sticks = (600, 0, 500, 0) if t > ENGAGE else CENTRED
            uplink = bridge.take_packets()
            bridge.receive(t, sim.step(uplink)[2])
            bridge.step(t)
            bridge.take_readings()
            if t == ARM:
                bridge.arm(t, True)
            if tick % COMMAND_TICKS == 0:
                bridge.permit(t, t >= ENGAGE)
                bridge.command(t, np.zeros(6))
            if t >= SETTLED:
                thrusts.append(sim.pwm.any())
                packets += len(uplink)
    if not bridge.driver.driving:
        raise SystemExit(f"the hold ended: {bridge.driver.fault}")
    by_second = np.reshape(thrusts, (-1, SECOND)).mean(axis=1)
    return by_second.mean(), by_second.max(), packets / seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ardusub")
    parser.add_argument("--seed", type=int, default=7000)
    parser.add_argument("--seconds", type=int, default=30)
    given = parser.parse_args()
    print("| Round trip, ms | Jitter, ms | Answering each | Repeating | Worst second | Packets/s |")
    for tether in TETHERS:
        answered, _, _ = leak(given.ardusub, tether, False, given.seed, given.seconds)
        mean, worst, rate = leak(given.ardusub, tether, True, given.seed, given.seconds)
        cells = [f"{1000 * each:g}" for each in tether]
        cells += [f"{each:.1%}" for each in (answered, mean, worst)]
        print("|", " | ".join([*cells, f"{rate:.0f}"]), "|", flush=True)

"""Depth and heading of the simulated BlueROV2 with no DVL, as a Markdown table.

    python benchmarks/steering.py [CONTROLLER ...] [--seeds FIRST COUNT] [--settings FILE]

It holds in each sea for 60 s. In the coastal one it is then sent 1 m deeper and turned by 160
degrees, through south. The hull is 5 N buoyant. Errors are true ones, against the floor.
A hold that ends early still counts, and is named on standard error.
"""

import argparse
import os
import sys

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from wavehold import Reference, make_controller
from wavehold.control.depth_heading.controller import LAWS
from wavehold.core.frames import from_euler, wrap
from wavehold.core.settings import changed
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import LAB_VEHICLE, load_vehicle

SETTLED, MOVED, BUOYANCY = 15.0, 60.0, 0.5


def figures(name, settings, seed):
    found = []
    for sea, seconds in ((load_sea("basin-irregular"), MOVED), (load_sea("coastal"), 90.0)):
        volume = (load_vehicle(LAB_VEHICLE).body.mass + BUOYANCY) / sea.density
        vehicle = changed(load_vehicle(LAB_VEHICLE), dvl={"loss": 1}, body={"volume": volume})
        scenario = Scenario(sea, vehicle, seed, seconds)
        depth, heading = sea.vehicle_depth, np.radians(sea.vehicle_heading)
        goals = scenario.hold_point(), Reference(None, (0, 0, depth + 1), from_euler(0, 0, -2.967))
        controller = make_controller(name, None, vehicle, settings, gentle=True)
        run = simulate(scenario, controller, setpoint=lambda t, goals=goals: goals[int(t > MOVED)])
        if run.final_mode != "engaged":
            t, reason = run.notices[-1]
            print(f"{name}, seed {seed}: {run.final_mode} at {t:.1f} s: {reason}", file=sys.stderr)
        columns, held = run.columns(), (run.t > SETTLED) & (run.t < MOVED)
        errors = 100 * (columns["z"] - depth), np.degrees(wrap(columns["yaw"] - heading))
        found += [np.sqrt(np.mean(error[held] ** 2)) for error in errors]
    off = (np.abs(errors[0] - 100) > 10) | (np.abs(wrap(columns["yaw"] + 2.967)) > np.radians(5))
    return [*found, run.t[off][-1] - MOVED, np.abs(run.thrust[held]).mean()]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("controllers", nargs="*", default=["pid", *LAWS])
    parser.add_argument("--seeds", type=int, nargs=2, default=(100, 10))
    parser.add_argument("--settings")
    options = parser.parse_args()
    print("| | Basin cm | Basin ° | Coastal cm | Coastal ° | Arrives s | Thrust N |")
    print("|---" * 7 + "|")
    for name in options.controllers:
        seeds = range(options.seeds[0], sum(options.seeds))
        means = np.mean([figures(name, options.settings, seed) for seed in seeds], axis=0)
        print(f"| `{name}` |", *(f"{mean:.2f} |" for mean in means), flush=True)

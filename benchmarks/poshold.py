"""Our hold against ArduSub's POSHOLD, at its default gains and at tuned ones, in lockstep SITL.

    python benchmarks/poshold.py ARDUSUB [--seas NAME ...] [--vehicles NAME ...] [--seeds N ...]

`--vehicles` are the true ones: wavehold and the autopilot are told only of the frame's default.
Motion is mean absolute true speed, from 20 s after engaging. Position is the RMS true distance from
where the vehicle was on engaging, and from its own mean, which forgives the distance that it took
to stop.
"""

import argparse
import itertools
import os
from contextlib import closing
from dataclasses import replace

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np

from wavehold.ardusub.checks import Setup
from wavehold.control.registry import DEFAULT_CONTROLLER, find_controller, make_controller
from wavehold.control.settings import load_control
from wavehold.core.settings import changed, find
from wavehold.core.state import Reference
from wavehold.sim import plant
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sitl.cosim import co_simulate
from wavehold.sim.sitl.rig import Rig
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, load_vehicle, vehicle_for_frame

SETTLING = 20.0
ARMING = 5.7  # seconds that a rig takes before it engages
COLUMNS = ("u", "v", "w", "motion", "position", "about mean")


def figures(truth):
    """In mm/s and mm."""
    t, position = truth[:, plant.TIME], truth[:, plant.POSITION : plant.ATTITUDE]
    settled = t > ARMING + SETTLING
    speeds = np.abs(truth[settled, plant.VELOCITY : plant.RATE]).mean(axis=0)
    centres = position[np.searchsorted(t, ARMING)], position[settled].mean(axis=0)
    errors = [np.sqrt(((position[settled] - each) ** 2).sum(axis=1).mean()) for each in centres]
    return 1000 * np.array([*speeds, speeds.mean(), *errors])


def in_sitl(ardusub, scenario, settings, name):
    mode = find_controller(name).autopilot_mode
    controller = make_controller("none" if mode else name, vehicle=scenario.vehicle, gentle=True)
    setup = Setup(scenario.vehicle, settings, getattr(controller, "model", None))
    with closing(co_simulate(scenario, ardusub, settings, mode)) as sim:
        rig, seconds = Rig(sim, controller, setup, scenario.sea.density), scenario.duration - ARMING
        if mode:
            rig.hold_in_mode(mode, seconds)
        elif rig.hold(seconds).pipeline.status.mode != "engaged":
            status = rig.pipeline.status
            print(f"  seed {scenario.seed}: wavehold ended {status.mode}: {status.reason}")
    return figures(np.array(rig.truths))


def modelled(scenario, settings):
    """It drifts, trimmed, for as long as the rig does, and then holds where it can."""
    here = Reference(attitude=scenario.hold_point().attitude)
    controller = make_controller("poshold", settings=settings)
    trimmed = changed(scenario.actual, body={"volume": None, "net_buoyancy": 0})
    scenario = replace(scenario, true_vehicle=trimmed, changes=((ARMING, scenario.actual),))
    run = simulate(scenario, controller, setpoint=lambda t: here if t > ARMING else None)
    return figures(run.truth)


def show(name, values, digits):
    print(f"{name:26}" + "".join(f"{each:11.{digits}f}" for each in values), flush=True)


def compare(options, scenarios):
    def mean(name, fly):
        show(name, values := np.mean([fly(each) for each in scenarios], axis=0), 1)
        return values

    print(f"{'mm/s and mm':26}" + "".join(f"{each:>11}" for each in COLUMNS))
    defaults = load_control()
    if options.wavehold:
        ours = mean(
            "wavehold", lambda each: in_sitl(options.ardusub, each, defaults, options.controller)
        )
    for name in options.gains:
        gains = defaults if name == "default" else load_control(find("studies", name))
        name = os.path.basename(name).removeprefix("poshold-")
        real = mean(
            f"POSHOLD, {name}",
            lambda each, gains=gains: in_sitl(options.ardusub, each, gains, "poshold"),
        )
        model = mean("  its model", lambda each, gains=gains: modelled(each, gains))
        show("  model over POSHOLD", model / real, 2)
        if options.wavehold:
            show("  wavehold over POSHOLD", ours / real, 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ardusub")
    parser.add_argument("--seas", nargs="+", default=["basin-irregular", "coastal"])
    parser.add_argument("--vehicles", nargs="+", default=["bluerov2-heavy-wu"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[2000, 2001])
    parser.add_argument("--seconds", type=float, default=60, help="from engaging")
    parser.add_argument(
        "--gains", nargs="*", default=["default", "poshold-tuned"], help="or settings files"
    )
    parser.add_argument("--controller", default=DEFAULT_CONTROLLER, help="ours, as on a vehicle")
    parser.add_argument("--more-delay", type=float, default=0, help="seconds, on the true link")
    parser.add_argument("--no-wavehold", dest="wavehold", action="store_false")
    options = parser.parse_args()
    if options.seconds <= SETTLING:
        parser.error(f"--seconds must exceed {SETTLING:g}")
    for vehicle, sea in itertools.product(options.vehicles, options.seas):
        print(f"\n{vehicle} in {sea}")
        water, true = load_sea(sea), load_vehicle(vehicle)
        told = load_vehicle(vehicle_for_frame(true.thrusters.frame.frame_config) or DEFAULT_VEHICLE)
        delay = true.thrusters.command_delay + options.more_delay
        true = changed(true, thrusters={"command_delay": delay})
        duration = ARMING + options.seconds
        compare(
            options,
            [Scenario(water, told, seed, duration, true_vehicle=true) for seed in options.seeds],
        )


if __name__ == "__main__":
    main()

"""Sticks, a route and an orbit through ArduSub SITL with a live joystick, and POSHOLD beside them.

    python benchmarks/piloting.py ARDUSUB [--vehicles NAME ...] [--seeds N ...] [--tuned]

It runs in lockstep, and the DVL comes over MAVLink. The strokes and the errors are those of
tracking.py, but "depth" is the true distance from the depth at which each stroke set off.
A stroke is 15 s, and "across" includes the error in heading and the DVL's drift.
POSHOLD gets the same sticks, with PILOT_SPEED set so that they ask for the same speed.
"""

import argparse
import os
from contextlib import closing

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from tracking import DIRECTIONS, PAUSE, ROUTE, START, STROKE, less_drift, rms, score_strokes

from wavehold.ardusub.checks import Setup
from wavehold.ardusub.joystick import DEAD_ZONE, FULL_STICK
from wavehold.control.registry import make_controller
from wavehold.control.settings import load_control
from wavehold.core.frames import to_euler
from wavehold.core.settings import find
from wavehold.guidance.orders import Orbit, Route
from wavehold.sim import plant
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sitl.cosim import co_simulate
from wavehold.sim.sitl.rig import Rig
from wavehold.sim.sitl.station import CENTRED
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, STANDARD_VEHICLE, load_vehicle

SPEED, RADIUS, PERIOD = 0.3, 1.5, 0.04
STICK = round(DEAD_ZONE + (FULL_STICK - DEAD_ZONE) * SPEED / load_control().guidance.stick_speed)
# At its first gain of a half, POSHOLD takes half of the deflection, less a dead zone of an eighth.
PILOT_SPEED = round(100 * SPEED / (STICK / FULL_STICK / 2 - 1 / 8))
COLUMNS = ("speed", "across", "depth", "bounce", "route", "orbit")


def by_sticks(rig):
    """The wall lies along the true heading that it has lately held."""
    first, began = len(rig.truths), rig.t
    held = np.array(rig.truths[-round(PAUSE / rig.sim.plant.tick) :])
    heading = to_euler(held[:, plant.ATTITUDE : plant.VELOCITY].T)[2].mean()
    for ahead, right, _ in DIRECTIONS:
        rig.sim.station.sticks = (STICK * ahead, STICK * right, *CENTRED[2:])
        rig.run(STROKE).sim.station.sticks = CENTRED
        rig.run(PAUSE)
    truth = np.array(rig.truths[first:])
    return score_strokes(truth[:, plant.TIME] - began, truth, heading)


def by_order(rig, order):
    if refusal := rig.supervisor.order(rig.t, order):
        raise SystemExit(refusal)
    rows, began = [], rig.run(PERIOD).t
    while rig.supervisor.engaged and rig.supervisor.progress.task != "holding":
        if rig.t - began > 200:
            raise SystemExit(f"it never arrived: {rig.supervisor.progress.cause}")
        # The estimate and its reference are of the moment at which the IMU was read.
        late = round((rig.run(PERIOD).t - rig.state.t) / rig.sim.plant.tick)
        truth = rig.truths[-1 - late][plant.POSITION : plant.ATTITUDE]
        rows.append([truth, rig.state.position, rig.supervisor.reference.position])
    rig.run(PAUSE)
    return rms(less_drift(*np.swapaxes(rows, 0, 1), PERIOD))


def wavehold(ardusub, scenario):
    settings, controller = load_control(), make_controller(vehicle=scenario.vehicle)
    # SITL is set for fresh water, which in the sea would add 2.5% to every depth.
    options = {"own_density": True, "dvl": "auto", "sticks_steer": True}
    setup = Setup(scenario.vehicle, settings, controller.model, **options)
    with closing(co_simulate(scenario, ardusub, settings, dvl_over_mavlink=True)) as sim:
        sim.station.sticks = CENTRED
        rig = Rig(sim, controller, setup, scenario.sea.density).hold(START)
        figures = by_sticks(rig)
        orders = Route(waypoints=ROUTE, speed=SPEED), Orbit(radius=RADIUS, speed=SPEED)
        figures += [by_order(rig, order) for order in orders]
        for t, notice in rig.pipeline.notices:
            print(f"  seed {scenario.seed}, {t:.1f} s: {notice or 'as designed again'}")
    return figures


def poshold(ardusub, scenario, settings):
    controller = make_controller("none", vehicle=scenario.vehicle)
    with closing(co_simulate(scenario, ardusub, settings, "POSHOLD")) as sim:
        rig = Rig(sim, controller, Setup(scenario.vehicle, settings), scenario.sea.density)
        sim.station.set_parameter("PILOT_SPEED", PILOT_SPEED)
        return by_sticks(rig.hold_in_mode("POSHOLD", START))


def show(name, values, digits=1):
    print(f"{name:34}" + "".join(f"{each:8.{digits}f}" for each in values), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ardusub")
    parser.add_argument("--vehicles", nargs="+", default=[DEFAULT_VEHICLE, STANDARD_VEHICLE])
    parser.add_argument("--sea", default="coastal")
    parser.add_argument("--seeds", type=int, nargs="+", default=[2000])
    parser.add_argument("--tuned", action="store_true", help="POSHOLD at tuned gains as well")
    options = parser.parse_args()
    gains = {"default": load_control()}
    if options.tuned:
        gains["tuned"] = load_control(find("studies", "poshold-tuned"))
    print(f"{'cm/s and cm':34}" + "".join(f"{each:>8}" for each in COLUMNS))
    for name in options.vehicles:
        sea, vehicle = load_sea(options.sea), load_vehicle(name)
        scenarios = [Scenario(sea, vehicle, seed, 600) for seed in options.seeds]
        rows = 100 * np.array([wavehold(options.ardusub, each) for each in scenarios])
        show(name, ours := rows.mean(axis=0))
        show("  worst seed", rows.max(axis=0))
        for label, settings in gains.items():
            rows = 100 * np.array([poshold(options.ardusub, each, settings) for each in scenarios])
            show(f"  POSHOLD, {label}", theirs := rows.mean(axis=0))
            show("  wavehold over it", ours[: len(theirs)] / theirs, 2)


if __name__ == "__main__":
    main()

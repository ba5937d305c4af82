"""How closely a controller follows the sticks, a route and an orbit, in the plain simulator.

    python benchmarks/tracking.py [--vehicles NAME ...] [--seeds N ...] [--draws]

The sticks go ahead, right, astern and left, 15 s each. "Across" is the true distance from the line
on which each stroke set off, and "bounce" the most that it comes back in the 5 s after a release.
The other errors are RMS true distances from the reference, less the estimate's level drift, which
is its error averaged over 5 s. With `--draws`, the true vehicle is drawn from the envelope.
"""

import argparse
import os
from dataclasses import replace

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from scipy.ndimage import uniform_filter1d

from wavehold.control.registry import DEFAULT_CONTROLLER, make_controller
from wavehold.control.settings import load_control
from wavehold.core.frames import from_euler, tilt, to_world
from wavehold.guidance.orders import Offset, Orbit, Route
from wavehold.sim import plant
from wavehold.sim.envelope import random_conditions
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, STANDARD_VEHICLE, load_vehicle

START, STROKE, PAUSE, DRIFT_TIME = 15.0, 15.0, 5.0, 5.0
DIRECTIONS = ((1, 0, 0), (0, 1, 0), (-1, 0, 0), (0, -1, 0))
CORNERS = ((6, 0, 0, 0), (6, 4, 0.5, 90), (0, 4, 0.5, 180), (0, 0, 0, 270))  # 20 m
ROUTE = tuple(Offset(**dict(zip(Offset.model_fields, each, strict=True))) for each in CORNERS)
COLUMNS = ("across", "depth", "bounce", "sticks", "route", "orbit", "tilt")


def fly(scenario, options, operate, seconds):
    """Gives the times, the true rows and the error from the reference, from `START` on."""
    controller, rows = make_controller(options.controller, vehicle=scenario.vehicle), []

    def on_step(step):
        supervisor = step.pipeline.supervisor
        if step.t >= START and supervisor.reference and step.state:
            truth = step.plant.truth
            rows.append([*truth, *step.state.position, *supervisor.reference.position])
            operate(step.t - START, step.t, supervisor)

    run = simulate(replace(scenario, duration=START + seconds), controller, on_step=on_step)
    for t, notice in run.notices:
        print(f"  seed {scenario.seed}, {t:.1f} s: {notice or 'as designed again'}")
    truth, estimate, reference = np.split(np.array(rows), [-6, -3], axis=1)
    position = truth[:, plant.POSITION : plant.ATTITUDE]
    error = less_drift(position, estimate, reference, controller.period)
    # A payload moves the centre of gravity within the hull, which is no error in depth.
    error[:, 2] -= scenario.vehicle.pressure.position[2] - scenario.actual.pressure.position[2]
    return truth[:, plant.TIME] - START, truth, error


def less_drift(position, estimate, reference, period):
    drift = uniform_filter1d(position - estimate, round(DRIFT_TIME / period), axis=0)
    return position - reference - drift * (1, 1, 0)


def rms(errors):
    return np.sqrt(np.square(errors).sum() / len(errors))


def by_sticks(scenario, options):
    deflection = options.speed / load_control().guidance.stick_speed

    def operate(since, now, supervisor):
        stroke, elapsed = divmod(since, STROKE + PAUSE)
        direction = DIRECTIONS[int(stroke) % len(DIRECTIONS)]
        supervisor.on_sticks(now, deflection * (elapsed < STROKE) * np.array([*direction, 0, 0, 0]))

    t, truth, error = fly(scenario, options, operate, len(DIRECTIONS) * (STROKE + PAUSE))
    _, across, _, bounce = score_strokes(t, truth, np.radians(scenario.sea.vehicle_heading))
    steepest = max(map(tilt, truth[:, plant.ATTITUDE : plant.VELOCITY].tolist()))
    return [across, rms(error[:, 2]), bounce, rms(error)], np.degrees(steepest)


def score_strokes(t, truth, heading):
    """The speed, the RMS error across and in depth from where each set off, and the bounce."""
    position = truth[:, plant.POSITION : plant.ATTITUDE]
    level = from_euler(0.0, 0.0, heading)
    speeds, across, depths, bounces = [], [], [], []
    for stroke, direction in enumerate(DIRECTIONS):
        north, east, _ = to_world(level, direction)
        elapsed = t - stroke * (STROKE + PAUSE)
        moved = position[(elapsed >= 0) & (elapsed < STROKE)]
        moved = moved - moved[:1]
        along = position[(elapsed >= STROKE) & (elapsed < STROKE + PAUSE)] @ (north, east, 0)
        speeds += list(moved[-1:] @ (north, east, 0) / STROKE)
        across += list(moved @ (-east, north, 0))
        depths += list(moved[:, 2])
        bounces += list(np.maximum.accumulate(along) - along)
    return [np.mean(speeds), rms(across), rms(depths), max(bounces)]


def by_order(scenario, options, order, metres):
    waiting = [order]

    def operate(since, now, supervisor):
        if waiting and (refusal := supervisor.order(now, waiting.pop())):
            raise SystemExit(refusal)

    return rms(fly(scenario, options, operate, metres / options.speed + PAUSE)[2])


def figures(scenario, options):
    errors, steepest = by_sticks(scenario, options)
    errors.append(by_order(scenario, options, Route(waypoints=ROUTE, speed=options.speed), 20))
    errors.append(by_order(scenario, options, Orbit(radius=1.5, speed=options.speed), 3 * np.pi))
    return [*100 * np.array(errors), steepest]


def show(name, values):
    print(f"{name:30}" + "".join(f"{each:8.1f}" for each in values), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--vehicles", nargs="+", default=[DEFAULT_VEHICLE, STANDARD_VEHICLE])
    parser.add_argument("--sea", default="coastal")
    parser.add_argument("--seeds", type=int, nargs="+", default=[2000, 2001])
    parser.add_argument("--draws", action="store_true", help="one for each seed")
    parser.add_argument("--speed", type=float, default=0.3, help="m/s")
    parser.add_argument("--controller", default=DEFAULT_CONTROLLER)
    options = parser.parse_args()
    print(f"{'cm, and degrees at most':30}" + "".join(f"{each:>8}" for each in COLUMNS))
    for name in options.vehicles:
        rows = []
        for seed in options.seeds:
            true = random_conditions(seed, name).vehicle() if options.draws else None
            scenario = Scenario(
                load_sea(options.sea), load_vehicle(name), seed, 1, true_vehicle=true
            )
            rows.append(figures(scenario, options))
            show(f"{name}, seed {seed}", rows[-1])
        show("  mean", np.mean(rows, axis=0))


if __name__ == "__main__":
    main()

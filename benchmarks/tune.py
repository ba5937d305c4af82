"""Search for the PID's gains or the MPC's weights, and print them as YAML.

    python benchmarks/tune.py pid|lstm-mpc [--model FILE] [--generations A B]

The axes are nearly independent, so first six CMA-ES searches share each run and each reads its
own axis. A joint search then settles how the axes disturb one another. Both minimise the mean
logarithm of the six errors in the standard scenario, on seeds kept for tuning.
The PID runs at the rate that its dead_time setting leaves after the command delay.
"""

import argparse
import os
import sys
from functools import partial

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from cmaes import CMA

from wavehold import make_controller
from wavehold.control.pid import Pid
from wavehold.control.settings import load_control
from wavehold.parallel import workers
from wavehold.settings import changed
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import load_vehicle

TUNING_SEEDS = range(2000, 3000)
POPULATION = 12
# The section of the settings, and the range of each per-axis setting in it.
SPACES = {
    "pid": (
        "pid",
        {
            "proportional": (0.3, 60),
            "integral": (0.03, 600),
            "derivative": (0.01, 8),
            "derivative_filter": (0.0002, 1),
            "carry": (0.02, 1),
        },
    ),
    "lstm-mpc": ("mpc", {"velocity_weights": (0.01, 100), "move_weights": (0.0001, 10)}),
}
# A PID loop has two separate optima here, one led by its proportional term and one by its
# integral. A search does not cross from one to the other, so each gets its own start.
STARTS = {"pid": [(15, 3, 1.5, 0.005, 0.3), (9, 180, 2, 0.005, 0.3)]}


def as_settings(name, base, point):
    section, space = SPACES[name]
    values = {
        key: [float(f"{value:.3g}") for value in np.exp(row)]
        for key, row in zip(space, point, strict=True)
    }
    return changed(base, **{section: values})


def log_errors(name, model, base, seeds, point):
    vehicle, settings = load_vehicle(), as_settings(name, base, point)
    if name == "pid":
        controller = Pid(vehicle, settings, base.pid.dead_time - vehicle.thrusters.command_delay)
    else:
        controller = make_controller(name, model, settings=settings)
    runs = (simulate(Scenario(load_sea(), vehicle, seed, 60), controller) for seed in seeds)
    return np.mean([np.log(run.score().mae) for run in runs], axis=0)


def search(name, model, base, generations):
    section, space = SPACES[name]
    bounds = np.log(list(space.values()))
    start = np.log([getattr(getattr(base, section), key) for key in space])
    start = start.clip(bounds[:, :1] + 1e-3, bounds[:, 1:] - 1e-3)
    fresh = iter(TUNING_SEEDS)
    with workers() as pool:

        def errors(points, runs):
            # New seeds each generation, so that no one sea or set of gain errors is fitted.
            seeds = [next(fresh) for _ in range(runs)]
            found = np.array(list(pool.map(partial(log_errors, name, model, base, seeds), points)))
            print(f"best of generation: {np.exp(found.mean(axis=1).min()):.5f}", file=sys.stderr)
            return found

        def by_axis(first):
            each = [CMA(axis, 0.3, bounds, seed=0, population_size=POPULATION) for axis in first.T]
            for _ in range(generations[0]):
                points = np.array([[cma.ask() for cma in each] for _ in range(POPULATION)])
                found = errors(points.transpose(0, 2, 1), 1)
                for axis, cma in enumerate(each):
                    cma.tell(list(zip(points[:, axis], found[:, axis], strict=True)))
            return np.array([cma.mean for cma in each]).T

        others = [np.log(np.tile(gains, (6, 1)).T) for gains in STARTS.get(name, [])]
        ends = np.array([start, *map(by_axis, others or [start])])
        best = ends[errors(ends, 6).argmin(axis=0), :, np.arange(6)].T

        joint = CMA(best.ravel(), 0.1, bounds.repeat(6, axis=0), seed=0, population_size=POPULATION)
        for _ in range(generations[1]):
            points = [joint.ask() for _ in range(POPULATION)]
            found = errors([point.reshape(-1, 6) for point in points], 2).mean(axis=1)
            joint.tell(list(zip(points, found, strict=True)))
        finalists = [start, best, joint.mean.reshape(-1, 6)]
        return as_settings(name, base, finalists[errors(finalists, 8).mean(axis=1).argmin()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("controller", choices=SPACES)
    parser.add_argument("--model")
    parser.add_argument("--settings")
    parser.add_argument("--generations", type=int, nargs=2, default=(25, 60))
    options = parser.parse_args()
    initial = load_control(options.settings)
    tuned = search(options.controller, options.model, initial, options.generations)
    section = SPACES[options.controller][0]
    print(f"{section}:")
    for key, value in getattr(tuned, section).model_dump(mode="json").items():
        print(f"  {key}: {value}")

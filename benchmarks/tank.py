"""Train on nine real tank runs and score on the other three.

    python benchmarks/tank.py FOLDER [--settings FILE]

FOLDER holds the runs of oceansystemslab/Bluerov2_trajectory_dataset. Beside the model's own
linear path, a second baseline regresses directly on the sixth step, so that it cannot lose by
piling up one-step errors.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wavehold.learning.dataset import stretches
from wavehold.learning.evaluation import STEPS_AHEAD, evaluate
from wavehold.learning.settings import load_training
from wavehold.logs.mapping import load_map
from wavehold.logs.reading import read_log
from wavehold.metrics import rmse
from wavehold.studies.training import train
from wavehold.vehicle.parameters import load_vehicle
from wavehold.vehicle.thrust import ThrustMap

TRAINING_RUNS, TEST_RUNS = (1, 2, 4, 6, 7, 9, 11, 13, 14), (5, 10, 16)
DIRECT_LAGS = 10


def read(folder, numbers):
    layout = load_map("ocean-systems-lab")
    return [read_log(next(folder.glob(f"*-run{number}.csv*")), layout) for number in numbers]


def direct_problem(model, logs):
    """Ten lags of velocity and wrench, then the planned wrenches, against the sixth velocity."""
    thrust = ThrustMap(model.vehicle.thrusters)
    parts = [part for log in logs for part in stretches(log, model.sampling, 6, thrust)]
    spans = np.concatenate(
        [sliding_window_view(part, model.window + STEPS_AHEAD, axis=0) for part in parts]
    )
    past, planned = (
        spans[:, :, : model.window][:, :, -DIRECT_LAGS:],
        spans[:, 6:, model.window : -1],
    )
    columns = [past.reshape(len(spans), -1), planned.reshape(len(spans), -1), np.ones(len(spans))]
    return np.column_stack(columns), spans[:, :6, -1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--settings")
    options = parser.parse_args()
    seen, unseen = read(options.folder, TRAINING_RUNS), read(options.folder, TEST_RUNS)
    model, _ = train(seen, load_vehicle(), load_training(options.settings))
    result = evaluate(model, unseen)
    inputs, actual = direct_problem(model, unseen)
    direct = rmse(inputs @ np.linalg.lstsq(*direct_problem(model, seen))[0] - actual)

    np.set_printoptions(precision=3, suppress=True)
    print("model", result.model[-1])
    for name, error in (
        ("linear path", result.linear[-1]),
        ("direct linear", direct),
        ("persistence", result.persistence[-1]),
    ):
        print(name, error, f"mean ratio {(result.model[-1] / error).mean():.3f}")

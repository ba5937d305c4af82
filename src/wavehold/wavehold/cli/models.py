"""`wavehold train`, `pretrain` and `evaluate`."""

import json
from functools import partial
from pathlib import Path

from wavehold.cli.logs import read_with_warnings
from wavehold.control.settings import load_control
from wavehold.files import new_file
from wavehold.learning.delay import estimate_delay
from wavehold.learning.evaluation import Evaluation, evaluate
from wavehold.learning.fitting import require_torch
from wavehold.learning.model import Model, load_model, save_model
from wavehold.learning.preparation import prepare
from wavehold.learning.settings import load_training
from wavehold.report.logs import delay_line
from wavehold.report.scores import prediction_grid
from wavehold.report.terminal import progress_bars, show
from wavehold.studies.training import train
from wavehold.vehicle.parameters import load_vehicle
from wavehold.vehicle.thrust import ThrustMap
from wavehold.weights import require_replaceable


def _announce(model: Model, evaluation: Evaluation, out: Path) -> None:
    show(prediction_grid(evaluation, "RMS error on the held-out end of each log"))
    print(f"Model: {out} ({model.rate:g} Hz, window {model.window}, {model.units} units)")


def train_on_logs(
    paths: list[Path], out: Path, column_map: str | None, vehicle: str, settings: Path | None
) -> None:
    require_replaceable(out)
    options, parameters, logs = (
        load_training(settings),
        load_vehicle(vehicle),
        [read_with_warnings(path, column_map) for path in paths],
    )
    data = prepare(logs, parameters, options)
    if options.updates:
        require_torch()
    delay = estimate_delay(max(logs, key=lambda log: log.duration), ThrustMap(parameters.thrusters))
    print(
        f"Usable: {data.seconds:.0f} s of {sum(log.duration for log in logs):.0f} s logged.",
        end=" ",
    )
    print(delay_line(delay))
    with new_file(out) as target, progress_bars() as bars:
        task = bars.add_task("training", total=options.updates)
        model, evaluation = train(logs, parameters, options, partial(bars.advance, task))
        save_model(model, target)
    _announce(model, evaluation, out)


def train_in_simulation(out: Path, vehicle: str, settings: Path | None) -> None:
    from wavehold.studies.pretrain import pretrain, pretrain_steps  # loads the simulator

    require_replaceable(out)
    options, parameters = load_training(settings), load_vehicle(vehicle)
    with new_file(out) as target, progress_bars() as bars:
        task = bars.add_task("simulating and training", total=pretrain_steps(options))
        model, evaluation = pretrain(
            parameters, load_control(), options, partial(bars.advance, task)
        )
        save_model(model, target)
    _announce(model, evaluation, out)


def evaluate_on_logs(
    model: Path, paths: list[Path], column_map: str | None, steps: int, as_json: bool
) -> None:
    evaluation = evaluate(
        load_model(model), [read_with_warnings(path, column_map) for path in paths], steps
    )
    if as_json:
        print(json.dumps(evaluation.as_json()))
    else:
        show(prediction_grid(evaluation, f"RMS error of {evaluation.predictions} predictions"))

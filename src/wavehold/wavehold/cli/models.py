"""`wavehold train`, `pretrain` and `fit anfis`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from wavehold.control.depth_heading.model import STEERED, save_depth_heading
from wavehold.control.depth_heading.sugeno import RULE_COUNTS
from wavehold.control.self_tuning.fit import Fit
from wavehold.control.self_tuning.model import save_self_tuning
from wavehold.control.settings import load_control, stored_control
from wavehold.core.errors import WaveholdError
from wavehold.core.state import AXES
from wavehold.learning.delay import estimate_delay
from wavehold.learning.evaluation import Evaluation
from wavehold.learning.fitting import require_torch
from wavehold.learning.paper_training import train_paper_model
from wavehold.learning.physical_fit import logged_link_delay, physical_fit
from wavehold.learning.preparation import prepare
from wavehold.learning.settings import load_training
from wavehold.learning.training import OSCILLATING, train
from wavehold.logs.reading import read_with_warnings
from wavehold.logs.vehicle import logged_vehicle
from wavehold.models.motion import Model, load_model, save_model
from wavehold.models.paper import PaperModel, save_paper_model
from wavehold.models.weights import require_replaceable
from wavehold.report.logs import delay_line
from wavehold.report.running import advancing
from wavehold.report.scores import check_grid, prediction_grid
from wavehold.report.terminal import progress_bars, show
from wavehold.util.files import new_result
from wavehold.util.parallel import workers
from wavehold.vehicle.parameters import LAB_VEHICLE, load_vehicle
from wavehold.vehicle.thrust import ThrustMap


def _announce(model: Model, evaluation: Evaluation, out: Path) -> None:
    show(prediction_grid(evaluation, "RMS error on the held-out end of each log"))
    show(check_grid(model))
    for axis, why in model.provenance["left_to_pid"].items():
        print(f"note: the MPC leaves {axis} to the PID: {why}")
    if axes := ", ".join(compress(AXES, np.array(model.provenance["check"]["pid"]) > OSCILLATING)):
        print(f"note: the fallback PID oscillates in {axes}; check the vehicle's mass and inertia")
    lstm = f"{model.units} units" if model.output.any() else "no LSTM"
    print(f"Model: {out} ({model.rate:g} Hz, window {model.window}, {lstm})")


def _start_line(fit: Fit | None, kept: bool) -> str:
    if fit is None:
        start = "the fit of --from" if kept else "scratch"
        return (
            f"note: lstm-mpc will start from {start}, since no stretch of these logs gives a sure "
            "fit; that takes 12 s or more at 25 Hz, with some shaking"
        )
    delay, lag, start_time = (round(1000 * each) for each in (fit.delay, fit.lag, fit.start_time))
    return (
        f"lstm-mpc will start from a delay of {delay} ms, a lag of {lag} ms and a start time of "
        f"{start_time} ms. The rest is for lstm-mpc-fixed."
    )


def train_on_logs(
    paths: list[Path],
    out: Path,
    column_map: str | None,
    vehicle: str | None,
    settings: Path | None,
    earlier: Path | None,
    control: Path | None,
) -> None:
    require_replaceable(out)
    options, base = load_training(settings), load_model(earlier) if earlier else None
    if base and vehicle:
        raise WaveholdError("--from keeps its model's vehicle, so it takes no --vehicle")
    given = load_vehicle(vehicle) if vehicle else base.vehicle if base else None
    logs = [read_with_warnings(path, column_map) for path in paths]
    parameters = given or logged_vehicle(logs[-1])
    recorded = None if control else logs[-1].settings.get("control")
    controls = stored_control(recorded, logs[-1].name) if recorded else load_control(control)
    data = prepare(logs, parameters, options, base)
    if options.updates:
        require_torch()
    delay = estimate_delay(max(logs, key=lambda log: log.duration), ThrustMap(parameters.thrusters))
    logged = f"{sum(log.duration for log in logs):.0f} s logged"
    kept = " and what the model kept" if base else ""
    print(f"Usable: {data.seconds:.0f} s of {logged}{kept}. {delay_line(delay)}")
    with new_result(out) as target, progress_bars() as bars:
        advance = advancing(bars, "training", options.updates)
        model, evaluation = train(logs, parameters, options, advance, base, controls)
        fit = physical_fit(logs, parameters, list(map(logged_link_delay, paths, logs)))
        table = fit.as_table() if fit else base.physical_fit if base else None
        save_model(model := replace(model, physical_fit=table), target)
    print(_start_line(fit, kept=table is not None))
    _announce(model, evaluation, out)


def _write_paper_model(out: Path, make: Callable[[], PaperModel]) -> None:
    with new_result(out) as target, progress_bars() as bars:
        bars.add_task("training", total=None)
        save_paper_model(make(), target)
    print(f"Model: {out}, for --controller lstm-mpc-paper")


def train_paper_on_logs(paths: list[Path], out: Path, column_map: str | None) -> None:
    require_replaceable(out)
    logs = [read_with_warnings(path, column_map) for path in paths]
    told = "vehicle" in logs[-1].settings or "FRAME_CONFIG" in logs[-1].parameters
    vehicle = logged_vehicle(logs[-1]) if told else None
    _write_paper_model(out, partial(train_paper_model, logs, vehicle=vehicle))


def _pretrain_self_tuning(out: Path) -> None:
    from wavehold.learning.correction.training import ROUNDS, pretrain_correction

    with new_result(out) as target, progress_bars() as bars, workers() as pool:
        advance = advancing(bars, "simulating and training", sum(map(sum, ROUNDS)))
        model, left = pretrain_correction(load_control(), pool, ROUNDS, advance)
        save_self_tuning(model, target)
    print(f"The LSTM leaves {left:.2f} of the linear forecast's loss on held-out runs.")
    print(f"Model: {out}")


def train_in_simulation(out: Path, vehicle: str, settings: Path | None, kind: str) -> None:
    # These load the simulator.
    from wavehold.learning.identification import make_paper_model, make_surrogate
    from wavehold.learning.pretrain import pretrain, pretrain_steps

    require_replaceable(out)
    if kind == "self-tuning":
        if settings or vehicle != LAB_VEHICLE:
            raise WaveholdError(
                "--kind self-tuning trains across the envelope, with no --vehicle or --settings"
            )
        _pretrain_self_tuning(out)
        return
    options, parameters = load_training(settings), load_vehicle(vehicle)
    if kind == "paper":
        _write_paper_model(out, partial(make_paper_model, parameters))
        return
    with new_result(out) as target, progress_bars() as bars:
        if kind == "surrogate":
            bars.add_task("simulating and training", total=None)
            model, evaluation = make_surrogate(parameters, options)
        else:
            advance = advancing(bars, "simulating and training", pretrain_steps(options))
            model, evaluation = pretrain(parameters, load_control(), options, advance)
        save_model(model, target)
    _announce(model, evaluation, out)


def train_anfis(out: Path, vehicle: str, settings: Path | None, rules: int) -> None:
    # These load SciPy and the report's plotting.
    from wavehold.learning.anfis.thrusters import fit_anfis
    from wavehold.learning.anfis.training import ITERATIONS
    from wavehold.report.anfis import report_fit

    if rules not in RULE_COUNTS:
        raise WaveholdError(f"--rules is {' or '.join(map(str, RULE_COUNTS))}, got {rules}")
    require_replaceable(out)
    parts, page = (load_vehicle(vehicle), load_control(settings)), Path(f"{out}.html")
    with new_result(out) as target, progress_bars() as bars:
        advance = advancing(bars, "training", len(STEERED) * ITERATIONS)
        model, trained = fit_anfis(*parts, rules, advance)
        bars.update(bars.task_ids[0], total=1, completed=1)  # it may converge early
        save_depth_heading(model, target)
    about = f"{rules} rules, trained in simulation from the vehicle file {Path(vehicle).name}."
    costs = report_fit(page, about, trained, parts[0].model_dump(mode="json"))
    print(*costs, f"Model: {out}", f"Report: {page}", sep="\n")

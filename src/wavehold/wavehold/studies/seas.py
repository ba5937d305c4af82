"""Every controller over many seas, vehicles and seeds, with an ablation of ours.

All have the lab's sensors and link. The lab vehicle is run with the shipped model. Each other one
gets a model as a user would make it, from an identification run in the basin or on the coast.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from wavehold.control.base import Controller
from wavehold.control.mpc.paper import PaperMpc
from wavehold.control.registry import FIXED_MPC, make_controller
from wavehold.control.settings import ControlSettings, load_control
from wavehold.core.settings import CONFIG, changed
from wavehold.core.state import VELOCITY_COLUMNS, Array
from wavehold.learning.identification import identify, simulated_paper_model
from wavehold.learning.settings import TrainingSettings
from wavehold.learning.training import train
from wavehold.models import paper as paper_model
from wavehold.models.motion import SHIPPED_MODEL, Model, load_model
from wavehold.report.page import Trace, stacked
from wavehold.report.running import StudyRun
from wavehold.report.scores import Grid
from wavehold.report.studies import write_case, write_study
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.studies.baselines import ObserverMpc, OracleMpc, load_observer
from wavehold.studies.common import TEST_SEEDS, StudySettings, choose
from wavehold.studies.intervals import mean_interval
from wavehold.vehicle.mixer import FULL_SCALE
from wavehold.vehicle.parameters import LAB_VEHICLE, Vehicle, in_the_lab, load_vehicle

STANDARD = "standard"
VEHICLES: dict[str, tuple[str, float]] = {  # the file, and the command delay
    "heavy": ("bluerov2-heavy", 0.05),
    "late": ("bluerov2-heavy", 0.1),
    "wu": ("bluerov2-heavy-wu", 0.05),
}
CONDITIONS: dict[str, tuple[str, str, dict[str, Any]]] = {  # vehicle, sea and what differs in it
    STANDARD: ("heavy", "basin-irregular", {}),
    "height 0.1 m": ("heavy", "basin-irregular", {"height": 0.1}),
    "height 0.25 m": ("heavy", "basin-irregular", {"height": 0.25}),
    "period 1.5 s": ("heavy", "basin-irregular", {"period": 1.5}),
    "period 3 s": ("heavy", "basin-irregular", {"period": 3}),
    "heading 0°": ("heavy", "basin-irregular", {"vehicle_heading": 0}),
    "heading 90°": ("heavy", "basin-irregular", {"vehicle_heading": 90}),
    "current 0.2 m/s": ("heavy", "basin-irregular", {"current": [0, 0.2]}),
    "regular": ("heavy", "basin-regular", {}),
    "coastal": ("heavy", "coastal", {}),
    "delay 0.1 s": ("late", "basin-irregular", {}),
    "Wu's coefficients": ("wu", "basin-irregular", {}),
    "Wu's coefficients, coastal": ("wu", "coastal", {}),
}
OURS, REFERENCE, ORACLE = FIXED_MPC, "pid", "oracle-mpc"
OBSERVER, TUNED_PAPER, PRINTED_PAPER = "observer-mpc", "lstm-mpc-paper", "paper, Table 4"
BASELINES = (REFERENCE, OBSERVER, TUNED_PAPER, PRINTED_PAPER, "stabilize", ORACLE)
# The first is a user's model, and the rest are that with one thing changed.
VARIANTS = ("own log", "no LSTM", "no LSTM, raw commands", "online least squares", "online Adam")
# Multiples of each MPC's move weights, for the curve of error against effort.
EFFORTS = (10, 100, 1000, 10000)
EFFORT_CONTROLLERS = (OURS, OBSERVER)
LOG_SEED, LOG_SECONDS = 1600, 900.0
# A run has diverged if it ends up moving faster than this, in m/s or rad/s.
DIVERGED = 0.5


@dataclass(frozen=True)
class Models:
    """What the controllers of one vehicle are made from."""

    vehicle: Vehicle
    default: Model
    full: Model
    linear: Model
    raw: Model
    paper: paper_model.PaperModel


@dataclass(frozen=True)
class Case:
    condition: str
    controller: str
    seed: int
    effort: float = 1.0


Errors = Mapping[Case, Array]  # the mean absolute velocity on each axis


def _models_key(condition: str) -> tuple[str, str]:
    """The vehicle, and the sea that its models are trained in."""
    vehicle, sea, _ = CONDITIONS[condition]
    return vehicle, sea.replace("-regular", "-irregular")


def train_models(training: TrainingSettings, log_seconds: float, key: tuple[str, str]) -> Models:
    name, sea = key
    file, delay = VEHICLES[name]
    vehicle = changed(in_the_lab(load_vehicle(file)), thrusters={"command_delay": delay})

    # Each test run draws its own thruster errors, so the log has none.
    logged = Scenario(load_sea(sea), vehicle, LOG_SEED, log_seconds, thruster_gains=(1.0,) * 8)
    fast = [identify(logged, training.max_rate).as_logged("simulated")]
    # Thrusters that are taken to be linear leave the curve and the dead band to the model.
    full_force = [vehicle.thrusters.curve_reverse[-1] * pwm / FULL_SCALE for pwm in (1, FULL_SCALE)]
    straight = {"dead_band": 0, "curve_pwm": [1, FULL_SCALE]}
    straight |= {"curve_forward": full_force, "curve_reverse": full_force}
    training = changed(training, keep=0)
    linear = changed(training, updates=0)
    full, _ = train(fast, vehicle, training)
    if key == _models_key(STANDARD):
        paper = paper_model.load_paper_model(paper_model.SHIPPED_PAPER_MODEL)
    else:
        epochs = paper_model.EPOCHS if training.updates else 1
        paper = simulated_paper_model(replace(logged, duration=log_seconds / 5), 10, epochs)
    default = load_model(SHIPPED_MODEL) if vehicle == load_vehicle(LAB_VEHICLE) else full
    raw, _ = train(fast, changed(vehicle, thrusters=straight), linear)
    return Models(vehicle, default, full, train(fast, vehicle, linear)[0], raw, paper)


def _controller(models: Models, control: ControlSettings, case: Case) -> Controller:
    name, vehicle = case.controller, models.vehicle
    control = changed(control, online={"method": "none"})
    if name in (OBSERVER, ORACLE):
        observer = load_observer()
        observer = changed(observer, move_weights=[case.effort * w for w in observer.move_weights])
        kind = OracleMpc if name == ORACLE else ObserverMpc
        return kind(vehicle, control, models.full.rate, observer)
    if name == TUNED_PAPER:
        tuned = load_control(CONFIG / "studies" / "paper-tuned.yaml").paper
        return PaperMpc(models.paper, changed(control, paper=tuned.model_dump()))
    if name == PRINTED_PAPER:
        return PaperMpc(models.paper, control)
    if name in BASELINES:
        return make_controller(name, models.full, vehicle, control)
    model = {OURS: models.default, VARIANTS[1]: models.linear, VARIANTS[2]: models.raw}.get(
        name, models.full
    )
    method = {VARIANTS[3]: "least-squares", VARIANTS[4]: "output-layer"}.get(name, "none")
    moves = [case.effort * weight for weight in control.mpc.move_weights]
    control = changed(control, online={"method": method}, mpc={"move_weights": moves})
    return make_controller(OURS, model, vehicle, control)


def run_case(control: ControlSettings, duration: float, job: tuple[Models, Case]) -> dict[str, Any]:
    models, case = job
    _, sea, changes = CONDITIONS[case.condition]
    scenario = Scenario(changed(load_sea(sea), **changes), models.vehicle, case.seed, duration)
    controller, on_step = _controller(models, control, case), None
    if isinstance(controller, OracleMpc):
        scenario, on_step = replace(scenario, sensing="exact"), controller.on_step
    run = simulate(scenario, controller, control, on_step=on_step)
    score, ending = run.score(), run.velocity[run.t > 0.9 * duration]
    return asdict(case) | {
        **dict(zip(VELOCITY_COLUMNS, score.mae.tolist(), strict=True)),
        "thrust": score.thrust,
        "diverged": bool(np.abs(ending).mean(axis=0).max() > DIVERGED),
        "notices": "; ".join(sorted({text for _, text in run.notices} - {""})),
    }


def _error_ratio(
    errors: Errors, of: str, against: str, conditions: Sequence[str], effort: float = 1.0
) -> dict[str, float]:
    """One controller's error over another's, over axes and seeds, with its 95% interval."""
    by_seed: dict[int, list[float]] = {}
    for case, error in errors.items():
        if (case.controller, case.effort) == (of, effort) and case.condition in conditions:
            other = errors[replace(case, controller=against, effort=1.0)]
            by_seed.setdefault(case.seed, []).append(float((error / other).mean()))
    mean, _, high = mean_interval([float(np.mean(each)) for each in by_seed.values()])
    return {"mean": mean, "half_width": high - mean}


def _ratio_grid(
    title: str, errors: Errors, pairs: dict[str, tuple[str, str]]
) -> tuple[Grid, dict[str, Any]]:
    groups = {case.condition: [case.condition] for case in errors}
    ratios = {
        name: {label: _error_ratio(errors, *pair, conditions) for label, pair in pairs.items()}
        for name, conditions in (groups | {"mean": list(groups)}).items()
    }
    cell = "{mean:.2f} ± {half_width:.2f}".format_map
    rows = [[name, *map(cell, row.values())] for name, row in ratios.items()]
    return Grid(title, ["", *pairs], rows), ratios


def _effort_curve(errors: Errors, table: pl.DataFrame, name: str, condition: str) -> Trace:
    own = table.filter(controller=name, condition=condition)
    efforts, thrusts = own.group_by("effort").agg(pl.mean("thrust")).sort("effort")
    ratios = [_error_ratio(errors, name, REFERENCE, [condition], effort) for effort in efforts]
    return {
        "name": name,
        "mode": "lines+markers",
        "x": thrusts.to_list(),
        "y": [ratio["mean"] for ratio in ratios],
        "error_y": {"array": [ratio["half_width"] for ratio in ratios]},
    }


def study_seas(
    study: StudyRun,
    control_file: Path | None,
    quick: bool,
    names: list[str] | None,
    seeds: int,
    duration: float,
) -> None:
    Scenario(
        load_sea(), load_vehicle(LAB_VEHICLE), 0, duration
    )  # refuses a bad duration before the training
    settings, conditions = StudySettings(control_file, quick), choose(names, CONDITIONS)
    plain = product(conditions, (OURS, *BASELINES, *VARIANTS), TEST_SEEDS[:seeds])
    curve = product(conditions[:1], EFFORT_CONTROLLERS, TEST_SEEDS[:seeds], EFFORTS)
    cases = [Case(*each) for each in plain] + [Case(*each) for each in curve]
    keys = list(dict.fromkeys(map(_models_key, conditions)))
    fit = partial(train_models, settings.training, LOG_SECONDS / 8 if quick else LOG_SECONDS)
    models = dict(zip(keys, study.map("training", fit, keys), strict=True))
    jobs = [(models[_models_key(case.condition)], case) for case in cases]
    records = study.map("runs", partial(run_case, settings.control, duration), jobs)
    for condition in conditions:
        write_case(
            study.folder, condition, [row for row in records if row["condition"] == condition]
        )

    table = pl.DataFrame(records, infer_schema_length=None)
    errors = dict(zip(cases, table.select(VELOCITY_COLUMNS).to_numpy(), strict=True))
    title = f"Share of each baseline's error that {OURS} leaves"
    against, baselines = _ratio_grid(title, errors, {name: (OURS, name) for name in BASELINES})
    own, *others = VARIANTS
    title = f"Error of '{own}' over that of {OURS}, and of each variant over '{own}'"
    pairs = {own: (own, OURS)} | {name: (name, own) for name in others}
    parts, variants = _ratio_grid(title, errors, pairs)
    drawn = (OURS, *BASELINES[:3], ORACLE)
    curves = [_effort_curve(errors, table, name, conditions[0]) for name in drawn]
    title = f"Error against effort in '{conditions[0]}', as the cost of moves rises"
    chart = stacked(title, {"error over the PID's": curves}, "mean thrust of a thruster, N", 380)
    warnings = [
        f"{each['controller']} in '{each['condition']}', seed {each['seed']}: "
        + ("it diverged" if each["diverged"] else each["notices"])
        for each in records
        if each["effort"] == 1 and (each["diverged"] or each["notices"])
    ]
    facts = [
        "Simulated, through the estimator. Each figure is the mean over the six axes of a ratio "
        "of mean absolute velocities, with its 95% confidence interval over the seeds.",
        "Head-on and beam-on, Stabilize barely moves some axes, so ratios to it mean little.",
        "observer-mpc knows the vehicle file; oracle-mpc the true state, plant and future waves.",
    ]
    results: dict[str, Any] = {"cases": records, "baselines": baselines, "variants": variants}
    results["settings"] = settings.as_json(duration=duration)
    title = "Holding station in many seas"
    share = "{mean:.2f} ± {half_width:.2f}".format_map(baselines["mean"][REFERENCE])
    answer = [f"{OURS} left {share} of the velocity error of {REFERENCE}, over all conditions."]
    write_study(study.folder, title, facts, [against, parts, chart], results, warnings, answer)
    study.shown += [against, parts]

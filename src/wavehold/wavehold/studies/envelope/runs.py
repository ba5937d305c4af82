"""The study's runs, each of which a worker can do alone."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wavehold.control.base import Controller
from wavehold.control.registry import DEFAULT_CONTROLLER, make_controller
from wavehold.control.self_tuning.controller import SelfTuningMpc
from wavehold.control.self_tuning.model import load_self_tuning
from wavehold.control.self_tuning.tuner import Tuner
from wavehold.control.settings import ControlSettings
from wavehold.core.frames import from_euler
from wavehold.core.settings import changed
from wavehold.core.state import Array, Reference
from wavehold.sim.envelope import Conditions
from wavehold.sim.loop import simulate
from wavehold.sim.payload import with_payload
from wavehold.sim.run import Run, Score
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.studies.candidate import Candidate
from wavehold.vehicle.parameters import LAB_VEHICLE, load_vehicle

SETTLING_TIME, LAB_SETTLING_TIME = 20.0, 60.0
FREE, NO_LSTM, NO_SPECTRUM = "none", "without the LSTM", "without the sea's spectrum either"
# In place of a controller's name, this stands for the one that the study is about.
TESTED, OURS = "tested", Candidate(DEFAULT_CONTROLLER)
CHANGE_TIME, CHANGE_SECONDS = 25.0, 50.0
CHANGES = ("60 ms more delay", "a 3 kg pick-up", "a 90 degree turn", "a thruster at 0.6")


class Job(NamedTuple):
    case: str
    conditions: Conditions
    seed: int
    controller: str


@dataclass(frozen=True)
class Outcome:
    score: Score
    final_mode: str
    notices: list[tuple[float, str]]
    step_ms: float  # the 99th percentile

    @property
    def motion(self) -> float:
        return self.score.speed

    @property
    def turn_rate(self) -> float:
        return math.degrees(self.score.turn_rate)


class _AnySeaTuner(Tuner):
    """Fits the vehicle, but never looks at the sea."""

    def _spectra(self) -> tuple[Array, float]:
        return super()._spectra()[0], 0.0


class _AnySea(SelfTuningMpc):
    tuner_kind = _AnySeaTuner


@contextmanager
def built(
    name: str, tested: Candidate, scenario: Scenario, settings: ControlSettings
) -> Iterator[Controller]:
    if name in (NO_LSTM, NO_SPECTRUM):
        settings = changed(settings, self_tuning={"lstm_share": 0})
    if name == NO_SPECTRUM:
        yield _AnySea(load_self_tuning(), scenario.vehicle, settings)
        return
    with (tested if name in (TESTED, NO_LSTM) else Candidate(name)).unpacked() as (own, _):
        yield make_controller(own, None, scenario.vehicle, settings, seed=scenario.seed)


def _outcome(run: Run, settling_time: float) -> Outcome:
    notices = [(round(t, 2), text) for t, text in run.notices if text]
    return Outcome(
        run.score(settling_time), run.final_mode, notices, float(np.percentile(run.step_ms, 99))
    )


def run_case(
    settings: ControlSettings, seconds: float, job: Job, tested: Candidate = OURS
) -> Outcome:
    """A controller that fails in one case is left to the fallback there, and counted."""
    scenario = job.conditions.scenario(job.seed, seconds)
    with built(job.controller, tested, scenario, settings) as controller:
        if job.controller == FREE:
            run = simulate(replace(scenario.trimmed(), sensing="exact"), controller, monitors=[])
        else:
            hold = job.conditions.hold_point(scenario)
            setpoint = (lambda _: hold) if job.conditions.pitch else None
            run = simulate(scenario, controller, settings, setpoint=setpoint, keep_going=True)
    return _outcome(run, SETTLING_TIME)


def run_lab(settings: ControlSettings, job: tuple[str, int], tested: Candidate = OURS) -> Outcome:
    scenario = Scenario(load_sea(), load_vehicle(LAB_VEHICLE), job[1], 2 * LAB_SETTLING_TIME)
    with built(job[0], tested, scenario, settings) as controller:
        run = simulate(scenario, controller, settings, keep_going=True)
    return _outcome(run, LAB_SETTLING_TIME)


def run_change(settings: ControlSettings, job: tuple[str, int], tested: Candidate = OURS) -> Array:
    """The mean absolute speed in each second, around a change at `CHANGE_TIME`."""
    change, default = CHANGES.index(job[0]), Conditions()
    scenario, vehicle = default.scenario(job[1], CHANGE_SECONDS), default.vehicle()
    after = (
        replace(default, delay=default.delay + 0.06).vehicle(),
        with_payload(vehicle, 3.0, (0.25, 0.05, 0.15)),
        vehicle,
        replace(default, weak_gain=0.6, weak_motor=1 + job[1] % 8).vehicle(),
    )[change]
    hold = turned = scenario.hold_point()
    if change == 2:
        turned = Reference(
            None, hold.position, from_euler(0, 0, math.radians(default.heading + 90))
        )
    with built(TESTED, tested, scenario, settings) as controller:
        run = simulate(
            replace(scenario, changes=((CHANGE_TIME, after),)),
            controller,
            settings,
            setpoint=lambda t: hold if t < CHANGE_TIME else turned,
            keep_going=True,
        )
    return np.asarray(np.abs(run.velocity[:, :3]).reshape(round(CHANGE_SECONDS), -1).mean(axis=1))


def seconds_to_settle(speeds: Array, settled: float) -> float:
    """Until the speed in each second stays within twice the settled one."""
    return float(max(np.flatnonzero(speeds > 2 * settled) + 1, default=0))

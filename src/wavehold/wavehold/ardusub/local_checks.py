"""The preflight checks that need no autopilot: the model, the vehicle file and this computer."""

import statistics
import time

from wavehold.ardusub.checks import Check, Setup
from wavehold.control.base import Controller
from wavehold.control.self_tuning.model import SelfTuningModel
from wavehold.core.state import Reference, State
from wavehold.models.motion import Model
from wavehold.models.plausibility import misfit
from wavehold.vehicle.parameters import Vehicle, misplaced_sensor

SPEED_STEPS = 100


def check_model(setup: Setup, real: bool) -> Check:
    """Only a fixed model can be wrong for a vehicle."""
    if isinstance(model := setup.model, SelfTuningModel):
        return Check(
            "model", "ok", "it tunes itself" + (", from an earlier fit" if model.fit else "")
        )
    if not isinstance(model, Model):
        return Check("model", "ok", "this controller needs none")
    train = "record controller:=identify, then wavehold train"
    if problem := misfit(model, setup.vehicle):
        return Check("model", "failed", problem, f"check the motors and the vehicle file, {train}")
    if real and model.provenance.get("source") != "logs":
        if setup.simulated_model:
            return Check("model", "warning", "it was trained in simulation", train)
        fix = f"{train}; or accept it with simulated_model:=true"
        detail = "it was trained in simulation, and this vehicle is real"
        return Check("model", "failed", detail, fix)
    return Check("model", "ok", f"{model.sha256[:12]} at {model.rate:g} Hz")


def check_placement(vehicle: Vehicle) -> list[Check]:
    """A vehicle file is refused as it loads, but a model may carry such a vehicle."""
    problem = misplaced_sensor(vehicle)
    return [Check("vehicle", "failed", problem)] if problem else []


def check_speed(controller: Controller) -> Check:
    """Time its steps on this computer, past the warm-up of any model."""
    times = []
    for step in range(SPEED_STEPS):
        state = State(step * controller.period, (0, 0, 1), (1, 0, 0, 0), [0] * 6)
        start = time.perf_counter()
        controller.step(state, Reference(None, state.position, state.attitude))
        times.append(time.perf_counter() - start)
    controller.reset()
    slow = statistics.quantiles(times, n=10)[-1]
    detail = f"a step takes {1000 * slow:.1f} ms of its {1000 * controller.period:.0f}"
    if slow > controller.period / 2:
        fix = "close other programs, or run wavehold on a faster computer"
        return Check("computer", "failed", detail, fix)
    return Check("computer", "ok", detail)

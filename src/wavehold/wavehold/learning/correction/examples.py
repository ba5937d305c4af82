"""What the LSTM sees in a simulated hold, and what it should have answered."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view as windows

from wavehold.control.self_tuning import sea
from wavehold.control.self_tuning.controller import SelfTuningMpc
from wavehold.control.self_tuning.history import AHEAD
from wavehold.control.self_tuning.model import SelfTuningModel
from wavehold.control.self_tuning.tuner import SEA_TRUSTED
from wavehold.control.settings import ControlSettings
from wavehold.core.state import Array
from wavehold.sim.envelope import Conditions, random_conditions
from wavehold.sim.loop import Step, simulate
from wavehold.sim.plant import state_of
from wavehold.vehicle.parameters import LAB_VEHICLE, load_vehicle

SECONDS = 46.0
STEPS = 900  # that are kept, from the end


def collect(
    model: SelfTuningModel, settings: ControlSettings, seed: int
) -> tuple[Array, Array] | None:
    """Inputs (axes, steps, inputs) and targets (axes, steps); None if the hold did not last.

    The target is the error of the linear forecast against the true motion, weighted over the
    horizon as the planner's first move weights it.
    """
    conditions = random_conditions(seed)
    if seed % 4 == 0:  # the envelope's draws are nearly all worse than the default vehicle
        own = {name: getattr(conditions, name) for name in ("period", "heading", "current")}
        conditions = Conditions(**own)
    scenario = conditions.scenario(seed, SECONDS)
    if seed % 8 == 0:
        scenario = replace(scenario, true_vehicle=load_vehicle(LAB_VEHICLE))
    if seed % 7 == 0:  # a caller's own measurement, with white noise and no variance
        scenario = replace(scenario, sensing="direct")
    controller, rows = SelfTuningMpc(model, scenario.vehicle, settings), []

    def record(step: Step) -> None:
        if step.state and step.pipeline.supervisor.mode == "engaged":
            seen, features = controller.prediction, controller.features
            explained = seen.explained[sea.TAPS - AHEAD - 1 : sea.TAPS]
            velocities = step.state.velocity, state_of(step.plant.truth).velocity
            given = features.inputs.copy(), features.unit
            rows.append((*given, seen.forecast, seen.first_move, explained, *velocities))

    hold = conditions.hold_point(scenario)
    run = simulate(scenario, controller, settings, setpoint=lambda _: hold, on_step=record)
    if any(notice for _, notice in run.notices) or len(rows) < STEPS + AHEAD + SEA_TRUSTED:
        return None
    inputs, unit, forecast, first_move, explained, measured, true = map(
        np.array, zip(*rows, strict=True)
    )
    # What the thrust did over a horizon is known once that horizon has passed.
    thrust = explained[AHEAD:, 1:] - explained[AHEAD:, :1]
    happened = (
        windows(true[1:], AHEAD, axis=0).transpose(0, 2, 1) - measured[:-AHEAD, None] - thrust
    )
    weights = (first_move / first_move.sum(axis=1, keepdims=True))[:-AHEAD, None]
    targets = (weights @ (happened - forecast[:-AHEAD]))[:, 0] / unit[:-AHEAD]
    inputs = inputs[-STEPS - AHEAD : -AHEAD].transpose(2, 0, 1)
    return inputs.astype(np.float32), targets[-STEPS:].T.astype(np.float32)

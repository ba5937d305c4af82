"""From logs to a model that has been checked in closed loop."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from wavehold import __version__
from wavehold.control.settings import ControlSettings, load_control
from wavehold.core.errors import WaveholdError
from wavehold.core.settings import changed
from wavehold.core.state import Array
from wavehold.learning.evaluation import Evaluation, score
from wavehold.learning.fitting import Fitter
from wavehold.learning.preparation import left_to_pid, prepare
from wavehold.learning.settings import TrainingSettings
from wavehold.learning.validation import Check, Validation
from wavehold.logs.log import Log, fingerprint
from wavehold.models.motion import History, Model
from wavehold.models.predictor import floor_share
from wavehold.vehicle.parameters import Vehicle

# In m/s and rad/s. Each axis steps down from here for as long as that holds it stiller.
LARGEST_FLOOR = np.repeat([0.008, 0.018], 3)
FLOOR_STEPS = (1, 0.5, 0.35, 0.25, 0.18, 0.12, 0.06, 0.02)
# A difference of less than this share is chance, in so short a run.
CHANCE = 1.05
# From fewer seconds of log, an LSTM often holds worse than the linear path. It must then pass the
# check as well as that does, unless it leaves no more than this share of its error.
SHORT_LOG, CLEARLY_BETTER = 290.0, 0.9
# Multiples of the PID's motion. The MPC must be clearly stiller, and at its margins stay stable.
STILLER, AT_MARGINS = 0.8, 1.5
# RMS motion, in m/s or rad/s, of a loop that oscillates. The MPC is not compared with such a PID.
OSCILLATING = 0.5
UNSTEADY = "the MPC held it little or no stiller than the PID in the closed-loop check"


def train(
    logs: Sequence[Log],
    vehicle: Vehicle,
    settings: TrainingSettings,
    advance: Callable[[], None] = lambda: None,
    base: Model | None = None,
    control: ControlSettings | None = None,
) -> tuple[Model, Evaluation]:
    """The model, and its score on the end of each log, which training never sees.

    With a `base`, its samples count as well. `advance` is called after each update of the LSTM.
    `control` is what the model will be used with.
    """
    named = [{"name": log.name, "sha256": fingerprint(log)} for log in logs]
    if base:
        _require_new_logs(base, named)
    data = prepare(logs, vehicle, settings, base)
    fitter = Fitter(data, vehicle)
    validation = Validation(
        fitter.linear(np.zeros(6)), data.sets[1], settings, control or load_control()
    )
    if settings.noise_floor is None:
        floor = _least_floor(fitter, validation, data.sampling.rate)
        settings = changed(settings, noise_floor=floor.tolist())
    assert settings.noise_floor is not None
    model = linear = fitter.linear(settings.noise_floor)
    if settings.updates:
        model = fitter.with_network(linear, settings, advance)

    check = validation.check(model)
    # Whoever trains several steps ahead wants the prediction, whatever it costs in control.
    if settings.updates and settings.rollout == 1:
        model, check = _safer(model, check, linear, validation, data.seconds)
    reasons = [
        reason or (UNSTEADY if unsteady else "")
        for reason, unsteady in zip(data.unlearnable, _unsteady(check), strict=True)
    ]
    evaluation = score(model, data.sets[2])
    simulated = any(map(_simulated, logs)) or (base and base.provenance.get("source") != "logs")
    provenance = {
        "wavehold": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "source": "simulation" if simulated else "logs",
        "logs": [*(base.provenance.get("logs", []) if base else []), *named],
        "settings": settings.model_dump(mode="json"),
        "test": evaluation.as_json(),
        "check": {name: error.tolist() for name, error in asdict(check).items()},
        "left_to_pid": left_to_pid(reasons, vehicle),
    }
    history = _newest(data.sets, settings.keep / data.seconds)
    axes = tuple(not reason for reason in reasons)
    return replace(model, provenance=provenance, axes=axes, history=history), evaluation


def _require_new_logs(base: Model, logs: list[dict[str, str]]) -> None:
    if not all(base.history):
        raise WaveholdError(
            "that model keeps no samples; train on all of its logs together instead"
        )
    known = [log.get("sha256") for log in base.provenance.get("logs", [])]
    for log in logs:
        if log["sha256"] in known:
            raise WaveholdError(f"{log['name']}: the model has already learned from this log")


def _least_floor(fitter: Fitter, validation: Validation, rate: float) -> Array:
    """The axes are nearly independent, so each reads its own error from shared validation runs."""
    # A slow model may need more than its share, but much more would blunt its first step.
    largest: Array = LARGEST_FLOOR / np.sqrt(floor_share(rate))
    floor, least, improving = largest, np.full(6, np.inf), np.ones(6, dtype=bool)
    for step in FLOOR_STEPS:
        tried = np.where(improving, step * largest, floor)
        error = validation.at_margins(fitter.linear(tried))
        improving &= error <= CHANCE * least
        floor = np.where(improving & (error <= least), tried, floor)
        least = np.minimum(error, least)
        if not improving.any():
            break
    return np.asarray(floor)


def _safer(
    model: Model, check: Check, linear: Model, validation: Validation, seconds: float
) -> tuple[Model, Check]:
    """The model, less as much of its LSTM as does harm. It learned from `seconds` of log."""
    axes = np.flatnonzero(model.axes)
    if (
        seconds < SHORT_LOG
        and axes.size
        and (model.error / linear.error)[axes].mean() > CLEARLY_BETTER
    ):
        plain = validation.check(linear)
        if (check.at_margins / plain.at_margins)[axes].mean() > CHANCE:
            return linear, plain
    if (failed := _unsteady(check) & model.axes).any():
        again = validation.check(mixed := _linear_on(failed, model, linear))
        if (_unsteady(again) & model.axes).sum() < failed.sum():
            return mixed, again
    return model, check


def _unsteady(check: Check) -> Any:
    steady = check.at_margins < np.minimum(AT_MARGINS * check.pid, OSCILLATING)
    return ~(steady & (check.mpc < STILLER * check.pid))


def _linear_on(axes: Any, model: Model, linear: Model) -> Model:
    """Those axes go back to least squares, which holds them far better than the PID would."""
    rows, changes = np.flatnonzero(axes), {}
    for name in ("linear", "bias", "output", "output_bias", "error"):
        changes[name] = getattr(model, name).copy()
        changes[name][rows] = getattr(linear, name)[rows]
    return replace(model, **changes)


def _newest(sets: History, share: float) -> History:
    """That share of each set, from its end."""

    def cut(parts: Sequence[Array]) -> list[Array]:
        ends = np.cumsum([len(part) for part in parts])
        first = round(ends[-1] * max(1 - share, 0))
        return [part[first - end :] for part, end in zip(parts, ends, strict=True) if end > first]

    return cut(sets[0]), cut(sets[1]), cut(sets[2])


def _simulated(log: Log) -> bool:
    sitl = log.has("simulated") and log.signals["simulated"].values.any()
    return bool(sitl or log.settings.get("simulated"))

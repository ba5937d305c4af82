"""From logs to a model: split in time, scale, fit the linear path, then the LSTM."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.util import find_spec

import numpy as np

from wavehold import __version__
from wavehold.errors import WaveholdError
from wavehold.learning.dataset import model_rate, split, stretches
from wavehold.learning.evaluation import STEPS_AHEAD, Evaluation, prediction_error, score
from wavehold.learning.linear import fit_linear
from wavehold.learning.model import Model
from wavehold.learning.settings import TrainingSettings
from wavehold.state import AXES, VELOCITY_COLUMNS, Array, MotionLog
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.thrust import ThrustMap

MIN_TRAINING_SAMPLES = 300
# Gravity's direction barely moves in a level log, and must not be scaled up to fill the range.
MIN_GRAVITY_SCALE = 0.2


def require_torch() -> None:
    if find_spec("torch") is None:
        raise WaveholdError(
            "training needs torch: run 'make setup-train', or install the 'train' extra"
        )


def train(
    logs: Sequence[MotionLog],
    vehicle: Vehicle,
    settings: TrainingSettings,
    advance: Callable[[], None] = lambda: None,
    source: str = "logs",
) -> tuple[Model, Evaluation]:
    """The model, and its score on the end of each log, which training never sees."""
    rate = model_rate(logs, settings.max_rate)
    motions = 9 if settings.use_attitude and all(log.attitude is not None for log in logs) else 6
    longest = max(round(settings.window * rate), 1)
    training, validation, test = _divide(logs, vehicle, settings, rate, motions, longest)
    mean, scale = _scaling(np.concatenate(training), motions)
    scaled = [[(part - mean) / scale for part in parts] for parts in (training, validation)]

    floor = np.append(settings.noise_floor, np.zeros(motions)) / scale
    linear, bias = fit_linear(scaled[0], scaled[1], motions, longest, floor)
    units = settings.units
    model = Model(
        rate=rate,
        mean=mean,
        scale=scale,
        linear=linear,
        bias=bias,
        gates=np.zeros((4 * units, motions + 6 + units)),
        gate_bias=np.zeros(4 * units),
        output=np.zeros((motions, units)),
        output_bias=np.zeros(motions),
        error=np.ones(motions),
        vehicle=vehicle,
    )
    model = _with_error(model, validation)
    if settings.updates:
        require_torch()
        from wavehold.learning.network import fit_network

        model = _with_error(fit_network(model, scaled[0], scaled[1], settings, advance), validation)

    evaluation = score(model, test)
    provenance = {
        "wavehold": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "source": source,
        "logs": [{"name": log.name, "rows": len(log.t), "sha256": log.sha256} for log in logs],
        "settings": settings.model_dump(mode="json"),
        "test": evaluation.as_json(),
    }
    return replace(model, provenance=provenance), evaluation


def _with_error(model: Model, validation: Sequence[Array]) -> Model:
    return replace(model, error=np.maximum(prediction_error(model, validation, 1)[0], 1e-6))


def _divide(
    logs: Sequence[MotionLog],
    vehicle: Vehicle,
    settings: TrainingSettings,
    rate: float,
    motions: int,
    window: int,
) -> list[list[Array]]:
    thrust, needed = ThrustMap(vehicle.thrusters), window + max(settings.rollout, STEPS_AHEAD)
    held_out = (settings.validation_share, settings.test_share)
    sets: list[list[Array]] = [[], [], []]
    for log in logs:
        shares = split(stretches(log, rate, motions, thrust), (1 - sum(held_out), *held_out))
        usable = [[part for part in parts if len(part) >= needed] for parts in shares]
        if not usable[0]:
            raise WaveholdError(
                f"{log.name}: no unbroken stretch of {needed / rate:g} s to learn from"
            )
        for parts, own in zip(sets, usable, strict=True):
            parts += own
    if not all(sets) or sum(map(len, sets[0])) < MIN_TRAINING_SAMPLES:
        samples = max(needed / min(held_out), MIN_TRAINING_SAMPLES / (1 - sum(held_out)))
        raise WaveholdError(
            f"{', '.join(log.name for log in logs)}: too short to train on; a log needs "
            f"{np.ceil(samples / rate):.0f} s without a gap, and a good model some minutes"
        )
    return sets


def _scaling(samples: Array, motions: int) -> tuple[Array, Array]:
    scale = samples.std(axis=0)
    for column in np.flatnonzero(scale[:6] < 1e-9):
        raise WaveholdError(f"column {VELOCITY_COLUMNS[column]} never changes in the training data")
    for axis in np.flatnonzero(scale[motions:] < 1e-9):
        raise WaveholdError(
            f"the logs never vary the thrust in {AXES[axis]}, so its effect cannot be learned"
        )
    scale[6:motions] = np.maximum(scale[6:motions], MIN_GRAVITY_SCALE)
    return samples.mean(axis=0), scale

"""From logs to a model: split in time, scale, fit the linear path, then the LSTM."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from wavehold import __version__
from wavehold.errors import WaveholdError, require_extra
from wavehold.learning.dataset import choose_sampling, flown_commands, split, stretches
from wavehold.learning.evaluation import STEPS_AHEAD, Evaluation, prediction_error, score
from wavehold.learning.linear import fit_linear
from wavehold.learning.model import Model, Sampling
from wavehold.learning.settings import TrainingSettings
from wavehold.logs.log import Log, fingerprint
from wavehold.state import AXES, VELOCITY_COLUMNS, Array
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.thrust import ThrustMap

MIN_SAMPLES = 200
FLOOR_RATE = 25.0
# Samples that each step of the window needs behind it.
SAMPLES_A_LAG = 60
# An axis counts as excited when its thrust varies by this share of full force.
MIN_EXCITATION = 0.001
# Gravity's direction barely moves in a level log, and must not be scaled up to fill the range.
MIN_GRAVITY_SCALE = 0.2


@dataclass(frozen=True)
class Prepared:
    sampling: Sampling
    motions: int
    longest_window: int
    sets: list[list[Array]]  # the stretches to train, validate and test on

    @property
    def seconds(self) -> float:
        return sum(len(part) for parts in self.sets for part in parts) / self.sampling.rate


def excited_axes(commands: Array, thrust: ThrustMap) -> Any:
    """Axes whose own command varies, and by enough to leave the dead band."""
    pushes = thrust.wrench(commands).std(axis=0) > MIN_EXCITATION * thrust.axis_unit
    return pushes & (commands.std(axis=0) > MIN_EXCITATION)


def prepare(logs: Sequence[Log], vehicle: Vehicle, settings: TrainingSettings) -> Prepared:
    """Cut the logs up for training, or say what they lack."""
    sampling, thrust = choose_sampling(logs, settings.max_rate), ThrustMap(vehicle.thrusters)
    motions = 9 if settings.use_attitude and all(log.has("attitude") for log in logs) else 6
    each = [stretches(log, sampling, motions, thrust) for log in logs]
    total = sum(len(part) for parts in each for part in parts)
    window = max(min(round(settings.window * sampling.rate), total // SAMPLES_A_LAG), 1)
    needed = window + max(settings.rollout, STEPS_AHEAD)

    held_out, sets = (
        (settings.validation_share, settings.test_share),
        list[list[Array]]([[], [], []]),
    )
    for log, parts in zip(logs, each, strict=True):
        if not (parts := [part for part in parts if len(part) >= needed]):
            raise WaveholdError(
                f"{log.name}: no unbroken, armed stretch of "
                f"{needed / sampling.rate:.3g} s to learn from"
            )
        for pieces, share in zip(sets, split(parts, (1 - sum(held_out), *held_out)), strict=True):
            pieces += [part for part in share if len(part) >= needed]
    names = ", ".join(log.name for log in logs)
    if not all(sets) or total < MIN_SAMPLES:
        least = max(needed / min(held_out), MIN_SAMPLES)
        raise WaveholdError(
            f"{names}: too short to train on; it takes {least / sampling.rate:.0f} s "
            "without a gap, and a good model some minutes"
        )
    samples = np.concatenate(sets[0])
    for column in np.flatnonzero(samples[:, :6].std(axis=0) < 1e-9):
        raise WaveholdError(
            f"{names}: {VELOCITY_COLUMNS[column]} never changes in the training data"
        )
    commands = np.concatenate([flown_commands(log) for log in logs])
    if idle := [AXES[axis] for axis in np.flatnonzero(~excited_axes(commands, thrust))]:
        raise WaveholdError(
            f"{names}: the commands never vary the thrust in {', '.join(idle)}, "
            "so its effect cannot be learned"
        )
    return Prepared(sampling, motions, window, sets)


def require_torch() -> None:
    require_extra("torch", "train", "training")


def train(
    logs: Sequence[Log],
    vehicle: Vehicle,
    settings: TrainingSettings,
    advance: Callable[[], None] = lambda: None,
    source: str = "logs",
) -> tuple[Model, Evaluation]:
    """The model, and its score on the end of each log, which training never sees."""
    data = prepare(logs, vehicle, settings)
    (training, validation, test), motions = data.sets, data.motions
    mean, scale = _scaling(np.concatenate(training), motions)
    scaled = [[(part - mean) / scale for part in parts] for parts in (training, validation)]

    # A change of delay is a smaller share of a slower model's step, so that needs less margin.
    noise = np.array(settings.noise_floor) * min(data.sampling.rate / FLOOR_RATE, 1) ** 2
    # Gravity's direction needs one too, or its changes would serve as noise-free rates.
    tilt = np.full(motions - 6, 2 * noise[3:5].mean() / data.sampling.rate)
    floor = np.concatenate([noise, tilt, np.zeros(6)]) / scale
    linear, bias = fit_linear(scaled[0], scaled[1], motions, data.longest_window, floor)
    units = settings.units
    model = Model(
        sampling=data.sampling,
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

        model = _with_error(
            fit_network(model, scaled[0], scaled[1], floor, settings, advance), validation
        )

    evaluation = score(model, test)
    provenance = {
        "wavehold": __version__,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "source": "simulation" if any(map(_simulated, logs)) else source,
        "logs": [{"name": log.name, "sha256": fingerprint(log)} for log in logs],
        "settings": settings.model_dump(mode="json"),
        "test": evaluation.as_json(),
    }
    return replace(model, provenance=provenance), evaluation


def _simulated(log: Log) -> bool:
    sitl = log.has("simulated") and log.signals["simulated"].values.any()
    return bool(sitl or log.settings.get("simulated"))


def _with_error(model: Model, validation: Sequence[Array]) -> Model:
    return replace(model, error=np.maximum(prediction_error(model, validation, 1)[0], 1e-6))


def _scaling(samples: Array, motions: int) -> tuple[Array, Array]:
    scale = samples.std(axis=0)
    scale[6:motions] = np.maximum(scale[6:motions], MIN_GRAVITY_SCALE)
    scale[motions:] = np.maximum(scale[motions:], 1e-6)
    return samples.mean(axis=0), scale

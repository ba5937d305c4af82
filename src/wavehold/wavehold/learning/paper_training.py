"""The paper's predictor from logs, cut up as the paper does."""

from collections.abc import Sequence
from dataclasses import replace

from wavehold.core.errors import WaveholdError
from wavehold.core.state import Array
from wavehold.learning.dataset import split, stretches
from wavehold.learning.evaluation import STEPS_AHEAD
from wavehold.learning.fitting import require_torch
from wavehold.logs.log import Log
from wavehold.models.motion import History, Sampling
from wavehold.models.paper import EPOCHS, RATE, WINDOW, PaperModel
from wavehold.vehicle.parameters import Vehicle

SHARES = (0.7, 0.15, 0.15)


def paper_sets(logs: Sequence[Log]) -> History:
    sets: tuple[list[Array], ...] = ([], [], [])
    for log in logs:
        shares = split(stretches(log, Sampling(RATE), 6, None), SHARES)
        for parts, share in zip(sets, shares, strict=True):
            parts += [part for part in share if len(part) >= WINDOW + STEPS_AHEAD]
    if not all(sets):
        raise WaveholdError(f"{', '.join(log.name for log in logs)}: too short to train on")
    return sets[0], sets[1], sets[2]


def train_paper_model(
    logs: Sequence[Log], epochs: int = EPOCHS, vehicle: Vehicle | None = None
) -> PaperModel:
    training, validation, _ = paper_sets(logs)
    require_torch()
    from wavehold.learning.paper_network import fit_paper_network

    model = fit_paper_network(training, validation, epochs=epochs).export()
    return replace(model, trained_on=vehicle)

"""`wavehold fit forecast`: simulate missions, and train the general network on them."""

from pathlib import Path

from wavehold.forecast.general.examples import simulate
from wavehold.forecast.general.model import save_general
from wavehold.forecast.general.network import train_general
from wavehold.models.weights import require_replaceable
from wavehold.report.running import advancing
from wavehold.report.terminal import progress_bars
from wavehold.util.files import new_result

TRAINING_SEED, VALIDATION_SEED = 1000, 2000
VALIDATION_SHARE = 0.02


def write_general(out: Path, missions: int, updates: int) -> None:
    require_replaceable(out)
    with new_result(out) as target, progress_bars() as bars:
        training = simulate(TRAINING_SEED, missions, advancing(bars, "missions", missions))
        validation = simulate(VALIDATION_SEED, max(round(VALIDATION_SHARE * missions), 10))
        advance = advancing(bars, "training", updates)
        weights, loss = train_general(training, validation, updates, TRAINING_SEED, advance)
        save_general(weights, {"missions": missions, "updates": updates, "loss": loss}, target)
    print(f"Model: {out} (from {len(training.inputs)} cases; loss {loss:.3f} on other missions)")

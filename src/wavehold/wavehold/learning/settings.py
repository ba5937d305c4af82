"""The training settings file."""

from pathlib import Path
from typing import Literal

from wavehold.core.settings import (
    CONFIG,
    NonNegative,
    Number,
    PerAxis,
    Positive,
    Settings,
    load,
    setting,
)


class TrainingSettings(Settings):
    max_rate: Number = setting("Faster logs are thinned to at most this rate.", "Hz", ge=2, le=100)
    window: Positive = setting("Longest past that the linear path may use.", "s", le=5)
    units: int = setting("Size of the LSTM.", ge=1, le=512)
    updates: int = setting("Batches that the LSTM learns from; 0 leaves it out.", ge=0, le=10**6)
    rollout: int = setting("Steps ahead that the LSTM is trained to predict.", ge=1, le=20)
    run_up: int = setting(
        "Samples that the LSTM sees before it is scored, within the window.", ge=1
    )
    look_back: bool = setting("Let the LSTM see the sample before too, for 12 or 15 more units.")
    optimiser: Literal["soap", "adamw"] = setting("`soap` needs far fewer updates than `adamw`.")
    learning_rate: Positive = setting("The optimiser's peak step size.", le=1)
    weight_decay: NonNegative = setting("The optimiser's pull of the weights towards zero.", le=1)
    noise_floor: PerAxis | None = setting(
        "Velocity noise that a 25 Hz fit must bear; null takes the least that keeps the margins.",
        "m/s, rad/s",
    )
    delay_margin: NonNegative = setting(
        "Change of delay, either way, that the hold must bear.", "s", le=0.1
    )
    gain_margin: NonNegative = setting("Share of extra thrust that it must bear as well.", le=1)
    keep: NonNegative = setting(
        "Newest samples that the model keeps, to be improved or run as a plant.", "s", le=14400
    )
    use_attitude: bool = setting("Give the model gravity's direction, where the logs have it.")
    validation_share: Number = setting("Share of each log that picks the model.", ge=0.05, le=0.4)
    test_share: Number = setting(
        "Share at the end of each log kept for the score.", ge=0.05, le=0.4
    )
    seed: int = setting("Seed of the first weights and of the batches.", ge=0, lt=2**32)


def load_training(path: Path | str | None = None) -> TrainingSettings:
    return load(TrainingSettings, CONFIG / "training.yaml", path)

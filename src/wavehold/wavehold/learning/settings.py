"""The training settings file."""

from pathlib import Path

from wavehold.settings import CONFIG, Number, PerAxis, Positive, Settings, load, setting


class TrainingSettings(Settings):
    max_rate: Number = setting("Faster logs are thinned to at most this rate.", "Hz", ge=2, le=100)
    window: Positive = setting("Longest past that the linear path may use.", "s", le=5)
    units: int = setting("Size of the LSTM.", ge=1, le=512)
    updates: int = setting("Batches that the LSTM learns from; 0 leaves it out.", ge=0, le=10**6)
    rollout: int = setting("Steps ahead that the LSTM is trained to predict.", ge=1, le=20)
    learning_rate: Positive = setting("Adam's peak step size.", le=1)
    noise_floor: PerAxis = setting(
        "Velocity noise that a 25 Hz fit must bear. Less holds stiller, with less margin.",
        "m/s, rad/s",
    )
    use_attitude: bool = setting("Give the model gravity's direction, where the logs have it.")
    validation_share: Number = setting("Share of each log that picks the model.", ge=0.05, le=0.4)
    test_share: Number = setting(
        "Share at the end of each log kept for the score.", ge=0.05, le=0.4
    )
    seed: int = setting("Seed of the first weights and of the batches.", ge=0, lt=2**32)


def load_training(path: Path | str | None = None) -> TrainingSettings:
    return load(TrainingSettings, CONFIG / "training.yaml", path)

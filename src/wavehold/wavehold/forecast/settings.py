"""The settings of `wavehold forecast train`, and the parameters of the node."""

from pathlib import Path
from typing import Literal

from wavehold.core.settings import CONFIG, NonNegative, Number, Positive, Settings, load, setting

MAX_HORIZON = 7 * 86400.0


class ForecastSettings(Settings):
    horizon: Number | None = setting(
        "How far ahead to learn; null takes a sixth of the longest track, up to 600 fixes.",
        "s",
        gt=0,
        le=MAX_HORIZON,
    )
    memory: Number = setting("How far back a forecast looks, in horizons.", ge=0.1, le=10)
    network: Literal["dbilstm", "bilstm"] = setting("Two gated layers, or one for all inputs.")
    members: int = setting("Networks to average, each validated on its own fold.", ge=2, le=32)
    units: int = setting("Size of each direction of each LSTM.", ge=1, le=256)
    updates: int = setting("Batches for each network; at most one for each case.", ge=1, le=10**6)
    batch: int = setting("Cases in a batch.", ge=1, le=4096)
    learning_rate: Positive = setting("Adam's peak step size.", le=1)
    weight_decay: NonNegative = setting("AdamW's weight decay.", le=10)
    dropout: NonNegative = setting("Share of the last layer's inputs left out.", lt=1)
    noise: NonNegative = setting("Added to the standardised inputs in training.", le=2)
    mirrored: NonNegative = setting("Share of cases with port and starboard swapped.", le=0.5)
    seed: int = setting("Seed of the first weights and of the batches.", ge=0, lt=2**31)


def load_forecast(path: Path | str | None = None) -> ForecastSettings:
    return load(ForecastSettings, CONFIG / "forecast.yaml", path)


class NodeSettings(Settings):
    model: str = setting(
        "A file from `wavehold forecast train`; empty for the general model alone.", default=""
    )
    rate: Positive = setting("Forecasts published a second.", "Hz", le=20, default=1.0)
    ahead: NonNegative = setting(
        "How far past the present the path goes; 0 is the model's horizon, or 60 s.",
        "s",
        le=MAX_HORIZON,
        default=0.0,
    )
    origin: str = setting(
        "LAT,LON of the frame's origin; empty for the first fix, or for none.", default=""
    )
    frame: str = setting(
        "Frame of the path and area; empty for map with fixes and odom with odometry.", default=""
    )

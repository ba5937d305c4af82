"""A forecast model and its file, whose keys are the names of these classes' fields."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.baselines import BASELINES, Reckoning, reckon
from wavehold.forecast.cases import Past
from wavehold.forecast.ensemble import ensemble_mean
from wavehold.forecast.features import ATTITUDE_MIRROR, POSITION_MIRROR, Frame, Member
from wavehold.forecast.settings import MAX_HORIZON
from wavehold.models.weights import Stored, read_weights, write_weights

KIND, VERSION = "forecast model", 1
LONGEST_TIME = 10 * MAX_HORIZON  # the most that `memory` allows
METHODS = (*BASELINES, "learned")
STRAIGHT, TURN, LEARNED = map(METHODS.index, ("constant velocity", "decaying turn", "learned"))
MOTIONS = {"speed": "m/s", "turn rate": "°/s", "vertical speed": "m/s", "unsteadiness": "m/s"}


@dataclass(frozen=True, eq=False)
class Validation:
    """What each of METHODS did at each lead, on cases that its network had not learned from."""

    rmse: Array  # (horizontal and vertical, methods, leads), metres
    radius: Array  # (methods, leads): the 95% radius over the case's scale of speed, seconds
    independent: Array  # for each lead, how many cases did not overlap
    echo_shares: Array  # (horizontal and vertical, leads): the analogue's weight
    ranges: Array  # (least and most, MOTIONS) in the training tracks


@dataclass(frozen=True, eq=False)
class ForecastModel:
    frame: Frame
    reckoning: Reckoning
    validation: Validation
    members: list[Member]
    has_depth: bool
    has_attitude: bool
    patience: float  # seconds without a fix after which the vehicle counts as lost
    blended: bool  # with the general model, or else used alone
    about: dict[str, Any]  # the settings and tracks that made it

    @property
    def step(self) -> float:
        return float(self.frame.lags[0])

    @property
    def horizon(self) -> float:
        return float(self.frame.leads[-1])


_PARTS: dict[str, Any] = {"frame": Frame, "reckoning": Reckoning, "validation": Validation}
_HEADER = ("has_depth", "has_attitude", "patience", "blended", "about")


def save_forecast(model: ForecastModel, path: Path) -> None:
    tensors = {
        f"{part}.{field.name}": np.asarray(getattr(getattr(model, part), field.name), dtype=float)
        for part, kind in _PARTS.items()
        for field in fields(kind)
    }
    for name in model.members[0]:
        tensors[f"members.{name}"] = np.stack([member[name] for member in model.members])
    write_weights(path, KIND, VERSION, {name: getattr(model, name) for name in _HEADER}, tensors)


def _check(model: ForecastModel) -> None:
    """A forecast for a vehicle at rest, which fails on any array of the wrong shape."""
    frame, validation = model.frame, model.validation
    ago = np.append(0, frame.lags)[None]
    if (np.diff(ago) <= 0).any() or (np.diff(frame.leads, prepend=0) <= 0).any():
        raise ValueError("its times do not rise")
    if max(frame.lags[-1], frame.leads[-1]) > LONGEST_TIME:
        raise ValueError("its times are too long")
    scales = frame.usual, frame.widest, frame.attitude_standard, frame.position_standard
    sizes = [(2,), (1,), (2, len(ATTITUDE_MIRROR)), (2, len(POSITION_MIRROR))]
    if [each.shape for each in scales] != sizes or min(each[1].min() for each in scales[2:]) <= 0:
        raise ValueError("its scales are damaged")
    past = Past(ago, 0j * ago, 0 * ago, np.zeros((*ago.shape, 3)), 0 * ago, np.zeros((1, 2)))
    turning = reckon(model.reckoning, past, frame.leads)[TURN]
    if not np.isfinite(ensemble_mean(frame, model.members, past, turning).offset).all():
        raise ValueError("its numbers are damaged")
    table = (len(METHODS), len(frame.leads))
    shapes = [np.shape(getattr(validation, field.name)) for field in fields(validation)]
    if shapes != [(2, *table), table, table[1:], (2, table[1]), (2, len(MOTIONS))]:
        raise ValueError("its validation does not fit its leads")
    if {each.shape for each in vars(model.reckoning).values()} != {table[1:]}:
        raise ValueError("its baselines do not fit its leads")


def _build(stored: Stored) -> ForecastModel:
    def part(prefix: str) -> dict[str, Any]:
        return {
            name.removeprefix(f"{prefix}."): tensor
            for name, tensor in stored.tensors.items()
            if name.startswith(f"{prefix}.")
        }

    stacked, header = part("members"), stored.header
    places = {name: values.astype(int) for name, values in part("reckoning").items()}
    model = ForecastModel(
        Frame(**part("frame")),
        Reckoning(**places | {"decay": part("reckoning")["decay"]}),
        Validation(**part("validation")),
        [dict(zip(stacked, each, strict=True)) for each in zip(*stacked.values(), strict=True)],
        bool(header["has_depth"]),
        bool(header["has_attitude"]),
        float(header["patience"]),
        bool(header.get("blended")),
        dict(header["about"]),
    )
    _check(model)
    return model


def load_forecast_model(path: Path | str) -> ForecastModel:
    return read_weights(path, KIND, VERSION, _build)

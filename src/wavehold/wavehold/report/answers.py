"""The sentences that a report opens with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:  # it is slow to load
    from wavehold.sim.run import Score

_IN_WORDS = {"none": "the uncontrolled vehicle"}


def in_words(name: str) -> str:
    return _IN_WORDS.get(name, name)


def figure(value: float) -> str:
    """Two or three digits, and no exponent."""
    return f"{value:.{2 if value < 0.995 else 1 if value < 99.95 else 0}f}"


def centimetres(metres: float) -> str:
    return f"{figure(100 * metres)} cm"


def listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), *parts[-1:])))


def against(values: Mapping[str, str]) -> str:
    """Empty if there is nothing to compare with."""
    parts = [f"{value} for {in_words(name)}" for name, value in values.items()]
    return f", against {listed(parts)}" if parts else ""


def lasting(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{seconds:.{int(seconds < 9.95)}f} s"


def run_answer(scores: Mapping[str, Score], moving: bool = False) -> list[str]:
    """For the first controller, against the rest."""
    (name, own), *rest = scores.items()
    distances = {other: centimetres(score.position_rms) for other, score in rest}
    speeds = {other: f"{figure(1000 * score.speed)} mm/s" for other, score in scores.items()}
    subject, where = name, "its moving hold point" if moving else "station"
    if own.in_control < 1:
        share = f"{np.floor(100 * own.in_control):.0f}%"
        subject = f"{name} was in control for only {share} of the time. The vehicle"
    speed = speeds.pop(name)
    return [
        f"{subject} was {centimetres(own.position_rms)} off {where}{against(distances)}.",
        f"That is the RMS distance; at worst it was {centimetres(own.position_peak)}. "
        f"Its mean error in speed was {speed}{against(speeds)}.",
    ]

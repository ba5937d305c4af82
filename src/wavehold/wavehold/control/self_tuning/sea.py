"""Predicts the motion that our thrust does not explain, which is mostly the sea's.

Each axis has a Wiener predictor for the spectrum of its last half minute. Where the loop would
not bear the stated error of its model, the predictor is told of more noise until it does.
"""

import statistics
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view as windows

from wavehold.control.self_tuning.history import AHEAD
from wavehold.control.self_tuning.response import LEAK, PERIOD
from wavehold.core.state import Array

TAPS, POINTS, SEGMENT = 48, 512, 256
FADE = 0.85  # the weight of a segment's spectrum, against that of the one after it
FREQUENCIES = 2 * np.pi * np.fft.rfftfreq(POINTS, PERIOD)
ONE_STEP = np.exp(-1j * FREQUENCIES * PERIOD)
_TOEPLITZ = np.abs(np.arange(TAPS)[:, None] - np.arange(TAPS))
_LEADS = np.arange(TAPS)[:, None] + np.arange(1, AHEAD + 1)

# Spectra have the variance as their mean. These are for a sea of unit variance.
_ANY_SEA = 1 / (1 + (FREQUENCIES / 4) ** 8)
_ANY_SEA /= _ANY_SEA.mean()
# Current and buoyancy, which drift slowly. The spike at zero leaves no steady error.
_STEADY = 1 / (FREQUENCIES**2 + 0.09) / (1 + FREQUENCIES**2) + 100 * POINTS * (FREQUENCIES == 0)
_WAVE_BAND = 1 / (1 + (FREQUENCIES / 18) ** 12)
_ABOVE_WAVES = slice(*np.searchsorted(FREQUENCIES, (14, 40)))


class _Kind(NamedTuple):
    floor: Array  # the shape of the spectrum between and above the waves
    noise_share: float  # of that floor, which is the estimate's error
    real_share: float
    least_motion: float  # RMS, below which a sea counts as calm


_TRANSLATION = _Kind(1 / (FREQUENCIES**2 + 16), 1.0, 0.1, 0.003)
_ROTATION = _Kind(1 / (FREQUENCIES**2 + 36), 0.5, 0.5, 0.005)


class Loop(NamedTuple):
    """The planner and the modelled vehicle, while no limit binds."""

    first_move: Array  # for each predicted velocity error
    response: Array  # of the velocity to that move, at each frequency
    effort: Array  # the squared acceleration that a unit of velocity takes there


def power(spectrum: Any) -> Array:
    return np.asarray(spectrum.real**2 + spectrum.imag**2)


@cache
def _taper(length: int) -> tuple[Array, Array]:
    """And what turns the power of tapered changes into that of the velocity."""
    taper = np.hanning(length + 2)[1:-1]
    return taper, 1 / (taper @ taper * power(1 - LEAK * ONE_STEP))


def spectra(changes: Array) -> Array:
    """Of the velocity on each axis, from its changes in each step."""
    length = min(changes.shape[1], SEGMENT)
    taper, scale = _taper(length)
    segments = windows(changes - changes.mean(axis=1, keepdims=True), length, axis=1)
    powers = power(np.fft.rfft(segments[:, :: -length // 3] * taper, POINTS))
    weights = FADE ** np.arange(powers.shape[1])
    return np.asarray(weights / weights.sum() @ powers * scale)


class SeaPredictor:
    def __init__(self) -> None:
        self.weights: Array = np.zeros((6, AHEAD, TAPS))  # oldest sample first
        self._margin_noise: Array = np.full((6, len(FREQUENCIES)), 1e-4)

    def predict(self, past: Array) -> Array:
        """From the last `TAPS` steps to the next `AHEAD`."""
        return np.asarray((self.weights @ past.T[:, :, None])[:, :, 0].T)

    def design(
        self,
        axis: int,
        spectrum: Array,
        trust: float,
        loop: Loop,
        effort: float,
        margin: Array,
        rounds: int,
    ) -> None:
        """`trust` is the weight of `spectrum` against that of any sea. `margin` is the relative
        error that the loop must bear at each frequency; it takes a few `rounds` to reach."""
        kind = _TRANSLATION if axis < 3 else _ROTATION
        # Numpy's median would take several times as long.
        level = statistics.median((spectrum / kind.floor)[_ABOVE_WAVES].tolist())
        floor = kind.floor * (1.3 * level)
        waves = np.maximum(spectrum - kind.noise_share * floor, 0.0) * _WAVE_BAND
        variance = float(waves.sum()) / len(waves) + kind.least_motion**2
        unknown = 1.003 - trust + kind.least_motion**2 / variance
        real = (trust * waves + kind.real_share * floor) / variance + unknown * _ANY_SEA + _STEADY
        noise = kind.noise_share * floor / variance + effort * loop.effort
        extra = self._margin_noise[axis]
        for _ in range(rounds):
            correlation, error = np.fft.irfft(np.array((real, noise + extra)))
            weights = np.linalg.solve((correlation + error)[_TOEPLITZ], correlation[_LEADS])
            # The small-gain theorem: the loop is stable while this is below 1.
            excess = np.abs(loop.response * np.fft.rfft(weights @ loop.first_move, POINTS)) * margin
            extra = ((extra + noise) * excess.clip(0.6, 3.0) ** 2 - noise).clip(0.0, 1e4)
            if (worst := excess.max()) < 1.1:
                break
        self._margin_noise[axis] = extra
        if worst < 1.3:  # or else the last design stays, and the next goes on from here
            self.weights[axis] = weights.T[:, ::-1]

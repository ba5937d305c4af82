"""Means over seeds, with their 95% confidence intervals."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Interval(NamedTuple):
    """With one value, the ends are NaN. With none, so is the mean."""

    mean: float
    low: float
    high: float


def mean_interval(values: Collection[float]) -> Interval:
    """By Student's t."""
    count, numbers = len(values), np.fromiter(values, float)
    mean = float(numbers.mean()) if count else math.nan
    if count < 2:
        return Interval(mean, math.nan, math.nan)
    half = float(stdtrit(count - 1, 0.975) * numbers.std(ddof=1)) / math.sqrt(count)
    return Interval(mean, mean - half, mean + half)


def ratio_interval(logs: Collection[float]) -> Interval:
    """The geometric mean of ratios, from their logarithms. Swapping the two sides inverts it."""
    return Interval(*np.exp(np.clip(mean_interval(logs), -700, 700)).tolist())

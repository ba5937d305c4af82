"""What was known at a fix, and what happened next, in the local frame of that fix."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.cleaning import sample
from wavehold.forecast.geodesy import offset_between
from wavehold.forecast.plane import Plane
from wavehold.forecast.track import Track
from wavehold.logs.log import Signal

# A silence is bridged if it is within this many steps, or this share of the time looked ahead.
SILENT_STEPS, SILENT_SHARE = 5.0, 0.25
HISTORY_STEPS = 5  # the least past from which the networks forecast


def time_grid(step: float, longest: float, count: int) -> Array:
    """At most `count` times up to `longest`: a step apart at first, then further and further."""
    even = step * np.arange(1, count + 1)
    if even[-1] >= longest:
        return np.append(even[even < longest - step / 2], longest)
    growth = np.geomspace(1 + 1e-6, 3, 2000)[:, None] ** np.arange(count)
    times = step * growth.cumsum(axis=1)
    chosen = times[np.abs(times[:, -1] - longest).argmin()]
    return np.append(step * np.rint(chosen[:-1] / step), longest)


@dataclass(frozen=True, eq=False)
class Rows:
    """Arrays with a row for each case."""

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))


@dataclass(frozen=True, eq=False)
class Past(Rows):
    """A column for the fix itself, then one for each lag. What the track lacks is NaN."""

    ago: Array  # seconds before the fix: the lag, or less where the track is shorter
    offset: Plane
    depth: Array
    attitude: Array  # (cases, lags, 3)
    silence: Array  # seconds without a fix around each lag
    staleness: Array  # (cases, 2): the age of the depth and of the attitude at the fix

    def mean_rate(self, values: Any) -> Any:
        """From each lag until the fix."""
        return (values[:, :1] - values[:, 1:]) / np.maximum(self.ago[:, 1:], 1e-9)

    def rate(self, values: Any) -> Any:
        """Between neighbouring lags. Before the track began, the mean stands in."""
        spans = np.diff(self.ago)
        return np.where(spans > 0, -np.diff(values) / spans.clip(1e-9), self.mean_rate(values))

    @property
    def speed(self) -> Array:
        """The mean over the whole past."""
        return np.asarray(np.abs(np.diff(self.offset)).sum(axis=1) / self.ago[:, -1].clip(1e-9))


@dataclass(frozen=True, eq=False)
class Future(Rows):
    """A column for each lead. An unknown truth is NaN."""

    offset: Plane
    sink: Array  # metres deeper than at the fix


def _optional(
    signal: Signal | None, width: int, times: Array, until: Array, step: float
) -> tuple[Array, Array]:
    if signal is None:
        return np.full((*times.shape, width), np.nan), np.full(times.shape, np.inf)
    return sample(signal, times, np.full(len(times), -np.inf), until, step)


def past_at(track: Track, rows: Any, lags: Array) -> Past:
    now, since, step = track.t[rows], track.unbroken_since[rows], lags[0]
    ago = np.minimum(np.append(0, lags), (now - since)[:, None])
    times = now[:, None] - ago
    points, silence = sample(track.fixes, times, since, now, step)
    depth, depth_age = _optional(track.depth, 1, times, now, step)
    attitude, attitude_age = _optional(track.attitude, 3, times, now, step)
    return Past(
        ago,
        offset_between(track.location[rows].T[..., None], points),
        depth[..., 0],
        attitude,
        silence,
        np.column_stack([depth_age[:, 0], attitude_age[:, 0]]),
    )


def future_at(track: Track, rows: Any, past: Past, leads: Array, step: float) -> Future:
    since = track.unbroken_since[rows]
    until = track.t[np.searchsorted(track.unbroken_since, since, side="right") - 1]
    times = track.t[rows, None] + leads
    bridged = np.where(
        times <= until[:, None], np.maximum(SILENT_STEPS * step, SILENT_SHARE * leads), -1
    )
    # An infinite step turns gap filling off, so that the truth is interpolated linearly.
    points, silence = sample(track.fixes, times, since, until, np.inf)
    depth, depth_silence = _optional(track.depth, 1, times, until, np.inf)
    offset = offset_between(track.location[rows].T[..., None], points)
    return Future(
        np.where(silence <= bridged, offset, np.nan),
        np.where(depth_silence <= bridged, depth[..., 0] - past.depth[:, :1], np.nan),
    )

"""Over hours the simulated missions are least like real ones, so the track's own record counts too.

Two plain guesses are tried on its past: the present velocity, and the mean over a long time. The
second wins where a glider's dead reckoning is put right at each surfacing.
"""

from typing import Any

import numpy as np

from wavehold.core.state import Array
from wavehold.forecast.plane import Plane
from wavehold.forecast.trail import Trail

FROM_SECONDS = 600.0  # the lead at which the hedge has half its weight
SPANS, SHARES = np.array([0.1, 3.0]), np.array([0.3, 0.5])  # of each guess: in leads, and at most
TRIALS = 1 + np.arange(48) / 6  # leads before the fix
RADIUS_FLOOR = 2.0  # times the better guess's RMS error


def hedged(
    trail: Trail, rows: Any, leads: Array, offset: Plane, radius: Array
) -> tuple[Plane, Array]:
    """A row for each pair of a fix and a lead."""
    now, since, lead = trail.t[rows, None], trail.since[rows, None], leads[:, None]

    def run(until: Array, span: Array) -> Plane:
        """How far the mean velocity over that span takes it in one lead."""
        start = np.maximum(until - span, since)
        went = np.interp(until, trail.t, trail.position) - np.interp(start, trail.t, trail.position)
        return went / (until - start).clip(1e-9) * lead

    starts = now - TRIALS * lead
    tried, starts = starts > since + SPANS[0] * lead, starts.clip(since)
    truth = run((starts + lead).clip(max=now), lead)
    count = tried.sum(axis=1, keepdims=True).clip(1)
    errors = np.column_stack(
        [(np.abs(run(starts, span * lead) - truth) ** 2 * tried).sum(axis=1) for span in SPANS]
    )
    # With one more trial that both got equally wrong, a few cannot decide between them.
    merit = (errors + errors.sum(axis=1, keepdims=True) / count + 1e-9) ** -2
    weight = lead**2 / (lead**2 + FROM_SECONDS**2)
    shares = weight * SHARES * merit / merit.sum(axis=1, keepdims=True)
    offset = offset + (shares * (run(now, SPANS * lead) - offset[:, None])).sum(axis=1)
    floor = RADIUS_FLOOR * (weight * np.sqrt(errors / count)).min(axis=1)
    return offset, np.maximum(radius, floor)

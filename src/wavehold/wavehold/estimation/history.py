"""The filter's recent past, in which a late reading is put in its place in time.

Slot n of the ring `entries` holds a reading, and slot n of `states` the state that it led to.
Slots are counted from the start, and wrap around only when used as an index.
"""

from typing import Any

from wavehold.core.frames import Vector
from wavehold.core.state import Array
from wavehold.estimation import kalman, layout
from wavehold.util.compiled import helper, kernel, put

# At equal stamps the IMU goes first, since it carries the state to that time.
SAME_TIME = 1e-6


@helper
def _make_room(entries: Any, newest: int, t: float) -> int:
    """Move the entries after `t` up by one. Gives the freed slot, or -1 if `t` is too old."""
    size, slot = len(entries), newest
    oldest = max(newest - size + 2, 0)
    while slot >= oldest and entries[slot % size].t > t:
        slot -= 1
    if slot < oldest:
        return -1
    for later in range(newest, slot, -1):
        entries[(later + 1) % size] = entries[later % size]
    return slot + 1


@kernel
def insert(
    entries: Any,
    newest: int,
    t: float,
    sensor: int,
    rate: Vector,
    force: Vector,
    seen: Array,
    overrules: bool,
) -> int:
    """Add an IMU sample, or else the observations `seen`. Gives its slot, or -1 if too old."""
    slot = _make_room(entries, newest, t + (SAME_TIME if len(seen) else -SAME_TIME))
    if slot >= 0:
        entry = entries[slot % len(entries)]
        entry.t, entry.sensor, entry.count, entry.overrules = t, sensor, len(seen), overrules
        put(entry.rate, 0, rate)
        put(entry.force, 0, force)
        for i in range(len(seen)):
            entry.observations[i] = seen[i]
    return slot


@kernel
def run_filter(
    tuning: Any, entries: Any, states: Any, first: int, last: int, arm: Vector
) -> tuple[float, Vector, Any, Any, Any]:
    """Filter from slot `first` to `last`. Gives the time, and the motion of the point at `arm`.

    That is its position, attitude, six body velocities, and their variances.
    """
    size = len(entries)
    for slot in range(first, last + 1):
        states[slot % size] = states[(slot - 1) % size]
        if entries[slot % size].count:
            kalman.correct(tuning[0], states[slot % size], entries[slot % size])
        else:
            kalman.propagate(tuning[0], states[slot % size], entries[slot % size])
    x = states[last % size]
    position, velocity, rate = layout.body_motion(x, arm)
    q = x.attitude
    linear, angular = layout.body_variance(tuning[0], x)
    return x.t, position, (q[0], q[1], q[2], q[3]), velocity + rate, linear + angular

"""The model that stands in for a DVL, in north and east:

    velocity = the current + the waves' orbital velocity + the hull's slip through the water

The slip follows the thrust alone, since a hull that floats free moves with the waves. The orbit
has no power below the waves. So the model gives the slow velocity, in which the IMU drifts, and
leaves the wave band to the IMU. It learns the hull's drag, and while there is a DVL the current.
"""

import math
from typing import Any

import numpy as np

from wavehold.core.frames import Vector
from wavehold.core.state import Array
from wavehold.estimation import resonator
from wavehold.util.compiled import helper, inner

# One resonator would leave the orbit too much slow power, in which the IMU's drift could hide.
STAGES = 2
# The states: resonators for north and for east, two pairs, and the log of the drag over the file's.
RESONATORS = (0, STAGES * resonator.STATES)
CURRENT, SLIP, LOG_DRAG, STATES = 8, 10, 12, 13
ORBIT = (RESONATORS[1] - 1, CURRENT - 1)

# Of the model as a measurement, in m/s.
NOISE = 0.014
# The thrust may come so many seconds off its time, which adds to that noise as the thrust changes.
# Trusted then, the model would put its own lag into the estimate, and the hold would oscillate.
TIMING, TIMING_MEMORY = 0.15, 1.0
# The orbit's damping for a narrow band and for a broad one, and the head's breadth at each.
DAMPINGS, BREADTHS = (0.25, 0.36), (1.25, 1.5)
# Its RMS in m/s at first and at least, and the seconds over which it is averaged.
FIRST_ORBIT, MIN_ORBIT, ORBIT_MEMORY = 0.08, 0.0125, 90.0
ORBIT_SHARE = 0.625  # of its estimated variance, which the model takes for real
# In m/s and m/s/√s. With no DVL the current fades in so many seconds, and the vehicle goes with it.
CURRENT_SPREAD, CURRENT_WANDER, CURRENT_MEMORY = 0.3, 0.01, 60.0
# The slip's random walk, for each m/s of `estimation.drift` and each m/s² of thrust.
DRIFT_WANDER, THRUST_WANDER = 0.04, 0.04
# The drag is first taken for a quarter of the file's. Too much of it would hide the controller's
# slow thrust from the controller, which would then chase the IMU's drift.
USUAL_DRAG, DRAG_SPREAD, DRAG_LIMITS, DRAG_MEMORY = -1.4, 0.6, (-3.0, 0.2), 200.0
# Added to the speed in the quadratic drag, in m/s, since a file may give no linear drag.
LEAST_FLOW = 0.02
MAX_STEP = 1.0  # seconds

TUNING = np.dtype(
    [*[(name, float, 2) for name in ("mass", "linear_drag", "quadratic_drag")], ("drift", float)]
)
WATER = np.dtype(
    [
        ("t", float),
        ("aided", bool),  # whether a sensor measures the level velocity
        ("relied_on", bool),  # whether the estimate has ever had to do without one
        ("thrust", float, 2),  # the last one
        ("timing_variance", float),
        ("values", float, STATES),
        ("orbit_covariance", float, (2, 2)),
    ],
    align=True,
)


def start(water: Any, cov: Array, t: float) -> None:
    """`cov` is that of these states."""
    water["t"], water["values"][LOG_DRAG] = t, USUAL_DRAG
    water["orbit_covariance"] = FIRST_ORBIT**2 * np.eye(2)
    cov[:CURRENT, :CURRENT] = FIRST_ORBIT**2 * np.eye(CURRENT)


@helper
def _advance_slip(tuning: Any, values: Array, heading: float, thrust: Vector, dt: float) -> Array:
    """Under a `thrust` in the world frame. Gives the slopes for the slip and for the drag."""
    values[LOG_DRAG] += dt / DRAG_MEMORY * (USUAL_DRAG - values[LOG_DRAG])
    values[LOG_DRAG] = min(max(values[LOG_DRAG], DRAG_LIMITS[0]), DRAG_LIMITS[1])
    slopes, slip = np.zeros((2, 3)), np.zeros(2)
    cos, sin, factor = math.cos(heading), math.sin(heading), math.exp(values[LOG_DRAG])
    for i, axis in enumerate(((cos, sin), (-sin, cos))):
        speed = axis[0] * values[SLIP] + axis[1] * values[SLIP + 1]
        push = axis[0] * thrust[0] + axis[1] * thrust[1]
        linear = factor * (tuning.linear_drag[i] + tuning.quadratic_drag[i] * LEAST_FLOW)
        quadratic = factor * tuning.quadratic_drag[i] * abs(speed)
        drag, steepness = (linear + quadratic) * speed, linear + 2 * quadratic
        step = dt / (tuning.mass[i] + dt * steepness)  # implicit, so stable for any hull
        for j in range(2):
            slip[j] += axis[j] * (speed + step * (push - drag))
            slopes[j, 2] -= axis[j] * step * drag
            for k in range(2):
                slopes[j, k] += axis[j] * axis[k] * (1 - step * steepness)
    values[SLIP], values[SLIP + 1] = slip[0], slip[1]
    return slopes


@helper
def _damping(head: Any) -> float:
    share = (head.breadth - BREADTHS[0]) / (BREADTHS[1] - BREADTHS[0])
    return DAMPINGS[0] + (DAMPINGS[1] - DAMPINGS[0]) * float(min(max(share, 0.0), 1.0))


@helper
def _advance_flow(water: Any, head: Any, rows: Array, dt: float) -> None:
    """Apply the orbit's and the current's transition to each column of `rows`."""
    for i in range(2):
        resonator.advance(rows[RESONATORS[i] :], STAGES, head.frequency * dt, _damping(head))
        if not water.aided:
            for j in range(rows.shape[1]):
                rows[CURRENT + i, j] *= 1 - dt / CURRENT_MEMORY


@helper
def _advance_errors(water: Any, head: Any, rows: Array, slopes: Array, dt: float) -> None:
    _advance_flow(water, head, rows, dt)
    for j in range(rows.shape[1]):
        north = east = 0.0
        for k in range(3):
            north += slopes[0, k] * rows[SLIP + k, j]
            east += slopes[1, k] * rows[SLIP + k, j]
        rows[SLIP, j], rows[SLIP + 1, j] = north, east
        rows[LOG_DRAG, j] *= 1 - dt / DRAG_MEMORY


@helper
def _add_noise(tuning: Any, water: Any, head: Any, cov: Array, thrust: Vector, dt: float) -> None:
    """The orbit's follows its strength and its direction, as estimated so far."""
    values, orbit = water.values, water.orbit_covariance
    share = resonator.noise_share(STAGES, head.frequency * dt, _damping(head))
    push = math.hypot(thrust[0], thrust[1]) / tuning.mass[0]
    for i in range(2):
        for j in range(2):
            orbit[i, j] += dt / ORBIT_MEMORY * (values[ORBIT[i]] * values[ORBIT[j]] - orbit[i, j])
            noise = share * (ORBIT_SHARE * orbit[i, j] + (MIN_ORBIT**2 if i == j else 0.0))
            cov[RESONATORS[i] + resonator.VALUE, RESONATORS[j] + resonator.VALUE] += noise
        wander = math.hypot(DRIFT_WANDER * tuning.drift, THRUST_WANDER * push)
        cov[SLIP + i, SLIP + i] += wander**2 * dt
        if water.aided:
            cov[CURRENT + i, CURRENT + i] += CURRENT_WANDER**2 * dt
    cov[LOG_DRAG, LOG_DRAG] += 2 * DRAG_SPREAD**2 * dt / DRAG_MEMORY


@helper
def _follow_timing(tuning: Any, water: Any, thrust: Vector, dt: float) -> None:
    change = math.hypot(thrust[0] - water.thrust[0], thrust[1] - water.thrust[1]) / tuning.mass[0]
    water.timing_variance += dt / TIMING_MEMORY * ((TIMING * change) ** 2 - water.timing_variance)
    water.thrust[0], water.thrust[1] = thrust[0], thrust[1]


@helper
def propagate(
    tuning: Any, water: Any, head: Any, cov: Array, heading: float, thrust: Vector, t: float
) -> None:
    """Advance these states, which are the last ones of `cov`, to `t`."""
    dt, first, water.t = min(t - water.t, MAX_STEP), len(cov) - STATES, t
    _advance_flow(water, head, water.values[:, None], dt)
    slopes = _advance_slip(tuning, water.values, heading, thrust, dt)
    _advance_errors(water, head, cov[first:], slopes, dt)
    _advance_errors(water, head, cov.T[first:], slopes, dt)
    _add_noise(tuning, water, head, cov[first:, first:], thrust, dt)
    _follow_timing(tuning, water, thrust, dt)


@helper
def velocity_along(water: Any, axis: Vector, slopes: Array) -> float:
    """The model's velocity along a level world axis. Fills in its slope for each state."""
    for i in range(2):
        slopes[ORBIT[i]] = slopes[CURRENT + i] = slopes[SLIP + i] = axis[i]
    return inner(slopes, water.values)

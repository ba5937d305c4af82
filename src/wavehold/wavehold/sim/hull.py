"""Fossen's equations for a box-shaped hull in moving water, about the centre of gravity.

Pressure and quadratic drag act on eight cells, each in its own flow. Added mass and the rest
of the damping act on the hull's motion relative to the water. In still water the totals are
the vehicle file's coefficients.
"""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from wavehold.core.frames import (
    Quaternion,
    Vector,
    add,
    cross,
    dot,
    scale,
    subtract,
    times,
    to_body,
    to_world,
)
from wavehold.core.state import GRAVITY, Array
from wavehold.sim.flow import Flow, Matrix, apply
from wavehold.sim.sea import Waves
from wavehold.util.compiled import helper
from wavehold.vehicle.parameters import Vehicle

# The floor pushes back on each corner, for each kilogram of vehicle.
FLOOR_STIFFNESS = 100.0
FLOOR_DAMPING = 4.0
ZERO = (0.0, 0.0, 0.0)


class Hull(NamedTuple):
    mass: float
    displaced: float
    inertia: Vector
    added_mass: Vector
    added_inertia: Vector
    linear_drag: Vector
    quadratic_drag: Vector
    linear_spin_drag: Vector
    quadratic_spin_drag: Vector  # what the cells do not already give
    spin_coupling: Vector  # how much of the water's shear the hull takes up as rotation
    centre: Vector
    drag_offset: Vector
    cells: Array  # from the centre
    cell_height: float
    thruster_positions: Array
    allocation: Array
    propeller: float
    tether_drag: float
    tether_position: Vector
    floor_pushes: bool = True  # off where a physics engine finds the contacts


class Motion(NamedTuple):
    position: Vector
    attitude: Quaternion
    velocity: Vector
    rate: Vector


class Loads(NamedTuple):
    """What acts on the hull, in its own frame, short of turning its momentum and the water's."""

    force: Vector
    moment: Vector
    momentum: Vector  # of the water that moves with the hull
    spin_momentum: Vector
    wet: float  # the share of the hull under water
    headroom: float
    floor_gap: float


def make_hull(vehicle: Vehicle, density: float) -> Hull:
    body, tether = vehicle.body, vehicle.tether
    # Two Gauss points a side give the box's own second moments.
    x, y, z = (side / math.sqrt(12) for side in body.size)
    added, drag = body.added_mass, body.quadratic_damping
    cell_spin_drag = (
        drag[2] * y**3 + drag[1] * z**3,
        drag[0] * z**3 + drag[2] * x**3,
        drag[1] * x**3 + drag[0] * y**3,
    )
    with_shear = (added[2] * y * y, added[0] * z * z, added[1] * x * x)
    against = (added[1] * z * z, added[2] * x * x, added[0] * y * y)
    coupling = [
        (a - b) / (a + b) if a + b else 0.0 for a, b in zip(with_shear, against, strict=True)
    ]
    return Hull(
        mass=body.mass,
        displaced=density * body.volume if body.volume else body.mass + body.net_buoyancy / GRAVITY,
        inertia=body.inertia,
        added_mass=added[:3],
        added_inertia=added[3:],
        linear_drag=body.linear_damping[:3],
        quadratic_drag=drag[:3],
        linear_spin_drag=body.linear_damping[3:],
        quadratic_spin_drag=subtract(drag[3:], cell_spin_drag),
        spin_coupling=(coupling[0], coupling[1], coupling[2]),
        centre=body.buoyancy_centre,
        drag_offset=body.drag_offset,
        cells=np.array(list(product((-x, x), (-y, y), (-z, z)))),
        cell_height=body.size[2] / 2,
        thruster_positions=np.array(vehicle.thrusters.positions),
        allocation=vehicle.thrusters.allocation(),
        propeller=vehicle.thrusters.diameter,
        # The vehicle carries half of the cable's drag and its other end the rest.
        tether_drag=density / 4 * tether.drag_coefficient * tether.diameter * tether.length,
        tether_position=tether.position,
    )


@helper
def _row(rows: Array, index: int) -> Vector:
    return rows[index, 0], rows[index, 1], rows[index, 2]


@helper
def _signed_square(v: Vector) -> Vector:
    return v[0] * abs(v[0]), v[1] * abs(v[1]), v[2] * abs(v[2])


@helper
def _in_body(matrix: Matrix, q: Quaternion) -> Matrix:
    return (
        to_body(q, apply(matrix, to_world(q, (1.0, 0.0, 0.0)))),
        to_body(q, apply(matrix, to_world(q, (0.0, 1.0, 0.0)))),
        to_body(q, apply(matrix, to_world(q, (0.0, 0.0, 1.0)))),
    )


@helper
def _shear(matrix: Matrix) -> Vector:
    return matrix[1][2], matrix[0][2], matrix[0][1]


@helper
def _wet_share(depth: float, height: float) -> float:
    return min(max(depth / height + 0.5, 0.0), 1.0)


@helper
def loads_on(hull: Hull, waves: Waves, flow: Flow, motion: Motion, thrust: Array) -> Loads:
    q, velocity, rate = motion.attitude, motion.velocity, motion.rate
    down = to_body(q, (0.0, 0.0, 1.0))
    inward = add(down, to_body(q, flow.slope))  # how immersion grows across the hull
    immersion = motion.position[2] + flow.elevation
    gradient, gradient_rate = _in_body(flow.gradient, q), _in_body(flow.gradient_rate, q)
    water, current = to_body(q, flow.velocity), to_body(q, waves.current)
    local = to_body(q, flow.acceleration)
    # Gravity and the water's acceleration together set the pressure on each cell.
    lift = subtract(add(local, apply(gradient, subtract(water, current))), scale(down, GRAVITY))

    force, moment = scale(down, hull.mass * GRAVITY), ZERO
    wet, headroom, floor_gap = 0.0, math.inf, math.inf
    for i in range(8):
        arm = add(hull.centre, _row(hull.cells, i))
        share = _wet_share(immersion + dot(inward, arm), hull.cell_height) / 8
        load = scale(add(lift, apply(gradient_rate, arm)), hull.displaced * share)
        force, moment, wet = add(force, load), add(moment, cross(arm, load)), wet + share

        arm = add(arm, hull.drag_offset)
        slip = subtract(add(velocity, cross(rate, arm)), add(water, apply(gradient, arm)))
        load = scale(times(hull.quadratic_drag, _signed_square(slip)), -share)
        force, moment = add(force, load), add(moment, cross(arm, load))

        corner = add(hull.centre, scale(_row(hull.cells, i), math.sqrt(3)))
        gap = waves.water_depth - motion.position[2] - dot(down, corner)
        headroom, floor_gap = min(headroom, immersion + dot(inward, corner)), min(floor_gap, gap)
        if gap < 0 and hull.floor_pushes:
            rubbing = scale(add(velocity, cross(rate, corner)), FLOOR_DAMPING * min(-200 * gap, 1))
            load = scale(subtract(scale(down, FLOOR_STIFFNESS * gap), rubbing), hull.mass)
            force, moment = add(force, load), add(moment, cross(corner, load))

    for i in range(len(thrust)):
        depth = immersion + dot(inward, _row(hull.thruster_positions, i))
        push, line = thrust[i] * _wet_share(depth, hull.propeller), hull.allocation
        force = add(force, scale((line[0, i], line[1, i], line[2, i]), push))
        moment = add(moment, scale((line[3, i], line[4, i], line[5, i]), push))

    slip = subtract(velocity, water)
    pull = add(slip, cross(rate, hull.tether_position))
    pull = scale(pull, -hull.tether_drag * math.sqrt(dot(pull, pull)))
    force, moment = add(force, pull), add(moment, cross(hull.tether_position, pull))

    added, added_spin = scale(hull.added_mass, wet), scale(hull.added_inertia, wet)
    spin = subtract(rate, times(hull.spin_coupling, _shear(gradient)))
    # The rate of change of the water's velocity, as seen from the moving and turning hull.
    seen = subtract(add(local, apply(gradient, subtract(velocity, current))), cross(rate, water))
    momentum = times(added, slip)
    force = add(force, subtract(times(added, seen), scale(times(hull.linear_drag, slip), wet)))

    spin_drag = add(
        times(hull.linear_spin_drag, spin), times(hull.quadratic_spin_drag, _signed_square(spin))
    )
    moment = add(moment, times(added_spin, times(hull.spin_coupling, _shear(gradient_rate))))
    moment = subtract(moment, add(scale(spin_drag, wet), cross(slip, momentum)))
    return Loads(force, moment, momentum, times(added_spin, spin), wet, headroom, floor_gap)


@helper
def accelerate(hull: Hull, loads: Loads, motion: Motion) -> tuple[Vector, Vector]:
    """Body-frame rates of velocity and of rotation."""
    velocity, rate = motion.velocity, motion.rate
    force = subtract(loads.force, cross(rate, add(scale(velocity, hull.mass), loads.momentum)))
    spin_momentum = add(times(hull.inertia, rate), loads.spin_momentum)
    moment = subtract(loads.moment, cross(rate, spin_momentum))
    mass = add((hull.mass, hull.mass, hull.mass), scale(hull.added_mass, loads.wet))
    inertia = add(hull.inertia, scale(hull.added_inertia, loads.wet))
    return (
        (force[0] / mass[0], force[1] / mass[1], force[2] / mass[2]),
        (moment[0] / inertia[0], moment[1] / inertia[1], moment[2] / inertia[2]),
    )

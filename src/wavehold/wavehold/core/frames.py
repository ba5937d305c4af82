"""Rotations, and the one place where our frames meet REP-103.

The algebra works component by component. The same code therefore serves single values,
columns of samples and the compiled kernels. Quaternions are w first and turn body into world.
"""

import math
from typing import Any

import numpy as np

Vector = tuple[Any, Any, Any]
Quaternion = tuple[Any, Any, Any, Any]


def add(a: Any, b: Any) -> Vector:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2]


def subtract(a: Any, b: Any) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


def scale(a: Any, factor: float) -> Vector:
    return a[0] * factor, a[1] * factor, a[2] * factor


def times(a: Any, b: Any) -> Vector:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


def dot(a: Any, b: Any) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


def cross(a: Any, b: Any) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


def conjugate(q: Any) -> Quaternion:
    return q[0], -q[1], -q[2], -q[3]


def multiply(a: Any, b: Any) -> Quaternion:
    return (
        a[0] * b[0] - a[1] * b[1] - a[2] * b[2] - a[3] * b[3],
        a[0] * b[1] + a[1] * b[0] + a[2] * b[3] - a[3] * b[2],
        a[0] * b[2] - a[1] * b[3] + a[2] * b[0] + a[3] * b[1],
        a[0] * b[3] + a[1] * b[2] - a[2] * b[1] + a[3] * b[0],
    )


def normalise(q: Any) -> Quaternion:
    norm = (q[0] * q[0] + q[1] * q[1] + q[2] * q[2] + q[3] * q[3]) ** 0.5
    return q[0] / norm, q[1] / norm, q[2] / norm, q[3] / norm


def to_world(q: Any, body: Any) -> Vector:
    # Written out, since every stage of every step calls it.
    w, i, j, k, x, y, z = q[0], q[1], q[2], q[3], body[0], body[1], body[2]
    a, b, c = (j * z - k * y) * 2.0, (k * x - i * z) * 2.0, (i * y - j * x) * 2.0
    return x + a * w + (j * c - k * b), y + b * w + (k * a - i * c), z + c * w + (i * b - j * a)


def to_body(q: Any, world: Any) -> Vector:
    return to_world(conjugate(q), world)


def from_rotation_vector(turn: Any) -> Quaternion:
    angle = math.sqrt(dot(turn, turn))
    factor = math.sin(angle / 2) / angle if angle > 1e-9 else 0.5
    return math.cos(angle / 2), turn[0] * factor, turn[1] * factor, turn[2] * factor


def turn_between(start: Any, goal: Any) -> Vector:
    """The shortest rotation vector, in the body frame of `start`, that leads to `goal`."""
    w, x, y, z = multiply(conjugate(start), goal)
    sine = math.sqrt(x * x + y * y + z * z)
    factor = 0.0 if sine < 1e-12 else 2 * math.atan2(sine, abs(w)) / sine
    return scale((x, y, z), math.copysign(factor, w))


def from_euler(roll: Any, pitch: Any, yaw: Any) -> Quaternion:
    about_x = (np.cos(roll / 2), np.sin(roll / 2), 0.0, 0.0)
    about_y = (np.cos(pitch / 2), 0.0, np.sin(pitch / 2), 0.0)
    about_z = (np.cos(yaw / 2), 0.0, 0.0, np.sin(yaw / 2))
    return multiply(multiply(about_z, about_y), about_x)


def to_euler(q: Any) -> Vector:
    w, x, y, z = q[0], q[1], q[2], q[3]
    down = (2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z)
    # Nose straight up or down, roll and yaw are one turn. It all goes to yaw.
    upright = down[1] * down[1] + down[2] * down[2] < 1e-18
    east = 2 * (w * z + x * y - 2 * x * y * upright)
    north = w * w + x * x - y * y - z * z - 2 * (x * x - y * y) * upright
    return (
        np.arctan2(down[1], down[2] + upright),
        np.arctan2(-down[0], np.hypot(down[1], down[2])),
        np.arctan2(east, north),
    )


def body_rates(roll: Any, pitch: Any, euler_rates: Any) -> Vector:
    """From the rates at which roll, pitch and yaw change."""
    sin_roll, cos_roll, level = np.sin(roll), np.cos(roll), euler_rates[2] * np.cos(pitch)
    return (
        euler_rates[0] - euler_rates[2] * np.sin(pitch),
        cos_roll * euler_rates[1] + sin_roll * level,
        cos_roll * level - sin_roll * euler_rates[1],
    )


def tilt(q: Any) -> float:
    """Radians from level."""
    return 2 * math.atan2(math.hypot(q[1], q[2]), math.hypot(q[0], q[3]))


def wrap(angle: Any) -> Any:
    return (angle + math.pi) % (2 * math.pi) - math.pi


def wrap_degrees(angle: Any) -> Any:
    return (angle + 180) % 360 - 180


def flip_body(v: Any) -> Vector:
    """Forward-right-down to forward-left-up, and back."""
    return v[0], -v[1], -v[2]


def flip_world(v: Any) -> Vector:
    """North-east-down to east-north-up, and back."""
    return v[1], v[0], -v[2]


def flip_attitude(q: Any) -> Quaternion:
    """Our attitude to REP-103's, and back."""
    half = math.sqrt(0.5)
    return (q[0] + q[3]) * half, (q[1] + q[2]) * half, (q[1] - q[2]) * half, (q[0] - q[3]) * half

"""Seeded surge and sway of widely different kinds, so that the foresight relies on none of them."""

import math

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

from wavehold.core.state import Array
from wavehold.cueing.manoeuvres import MANOEUVRES, manoeuvre
from wavehold.cueing.settings import PERIOD
from wavehold.util.compiled import kernel

SECONDS = 130.0
STEPS = round(SECONDS / PERIOD)
CRAWL = 0.3  # m/s, which stands for waiting at a stop


def _log_uniform(random: Generator, low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def _resonant(random: Generator, hertz: float, damping: float, size: int = STEPS) -> Array:
    """Noise through a second-order filter, at an RMS of 1."""
    poles = np.exp(2 * np.pi * hertz * PERIOD * np.roots([1, 2 * damping, 1]))
    shaped = lfilter([1], np.poly(poles).real, random.standard_normal(size))
    return np.asarray(shaped / np.sqrt(np.square(shaped).mean()))


def _wander(random: Generator, size: int, length: float) -> Array:
    """A smooth line through random points that lie `length` samples apart."""
    place = np.arange(size) / length + random.random()
    points, whole = random.standard_normal(int(place[-1]) + 2), place.astype(int)
    share = (1 - np.cos(np.pi * (place - whole))) / 2
    return np.asarray(points[whole] * (1 - share) + points[whole + 1] * share)


def _lagged(signal: Array, seconds: float) -> Array:
    share = 1 - math.exp(-2 * PERIOD / seconds)
    return np.asarray(lfilter([share**2], np.poly([1 - share] * 2), signal, axis=0))


@kernel
def _fastest(limit: Array, bends: Array, grip: Array, pull: Array, brake: Array) -> Array:
    """The speed at each metre: accelerating out of each corner, and then braking into it."""
    squares = np.minimum(limit**2, grip / (bends + 1e-9))
    top = 1.15 * limit.max()
    for way in (1, -1):
        for at in range(len(bends) - 1) if way > 0 else range(len(bends) - 1, 0, -1):
            spare = math.sqrt(max(1 - (squares[at] * bends[at] / grip[at]) ** 2, 0.0))
            able = min(pull[at] * (1 - squares[at] / top**2), spare * grip[at])
            able = able if way > 0 else spare * brake[at]
            squares[at + way] = min(squares[at + way], squares[at] + 2 * able)
    return np.sqrt(squares)


def _route(random: Generator, metres: float, top: float, racing: bool) -> tuple[Array, Array]:
    """The curvature and the speed limit at each metre."""
    tightest = _log_uniform(random, 8, 40 if racing else 8 + top**2 / 2)
    straights, stops = (
        _log_uniform(random, 0.5, 10) * top,
        0 if racing else random.uniform(-0.3, 0.7),
    )
    leftward, pieces, limits = random.uniform(0.25, 0.75), list[Array](), list[Array]()
    while sum(map(len, pieces)) < metres:
        straight = np.zeros(int(straights * random.exponential()) + 2)
        side, radius = 1 - 2 * (random.random() < leftward), tightest * _log_uniform(random, 1, 8)
        corner = np.full(int(min(radius * random.uniform(0.3, 3.2), 15 * top)), side / radius)
        if random.random() < 0.25:  # a chicane or a change of lane
            corner = np.repeat([side, -side], int(top * random.uniform(0.7, 2.5))) / radius
        elif random.random() < 0.5:  # it tightens or opens
            corner *= np.linspace(random.uniform(0.3, 1.3), random.uniform(0.3, 1.3), len(corner))
        limit = np.full(
            len(straight) + len(corner), top if racing else top * random.uniform(0.6, 1)
        )
        if random.random() < stops:
            limit[len(straight) - 2 :][: random.integers(1, 4)] = CRAWL
        pieces += [straight, corner]
        limits.append(limit)
    return np.concatenate(pieces), np.concatenate(limits)


def road(random: Generator, racing: bool, laps: bool) -> Array:
    """A driver who keeps to a grip of their own, which varies, on a random road or circuit."""
    top = _log_uniform(random, *(15, 75) if racing else (9, 36))
    grip = _log_uniform(random, *(3.5, 15) if racing else (1, 4.5))
    metres = int(SECONDS * top) + 100
    length = top * random.uniform(10, 50) if laps else metres
    curvature, limit = (np.resize(each, metres) for each in _route(random, length, top, racing))
    curvature = gaussian_filter1d(curvature, top * _log_uniform(random, 0.1, 0.9))
    if random.random() < 0.5:
        limit[0] = 3.0
    unsteady = _log_uniform(random, *(0.02, 0.12) if racing else (0.08, 0.35))
    grips, pull, brake = (
        grip * share * np.exp(unsteady * _wander(random, metres, 5 * top))
        for share in (1, random.uniform(0.3, 1), random.uniform(0.5, 1.3))
    )
    speeds = _fastest(limit, np.abs(curvature), grips, pull, brake)
    t, passed = PERIOD * np.arange(STEPS), np.cumsum(1 / speeds)
    speed, bend = (np.interp(t, passed - passed[0], each) for each in (speeds, curvature))
    surge = _lagged(np.gradient(speed, PERIOD), _log_uniform(random, 0.1, 0.6 if racing else 2))
    return np.column_stack([surge, speed**2 * bend])


def _oscillations(random: Generator) -> Array:
    """Anything from waves to a slow drift, steady or in bursts."""
    motion, waves = np.zeros((STEPS, 2)), random.random() < 0.3
    for axis in (0, 1):
        for _ in range(1 if waves else 2):
            hertz = _log_uniform(random, *(0.08, 1) if waves else (0.02, 0.6))
            part = _resonant(
                random, hertz, _log_uniform(random, *(0.03, 0.3) if waves else (0.2, 2))
            )
            if random.random() < 0.5:
                part = _lagged(part, _log_uniform(random, 0.05, 0.3) / hertz)
            bursts = random.uniform(0, 0.8) * _wander(random, STEPS, random.uniform(300, 1500))
            motion[:, axis] += _log_uniform(random, 0.2, 1) * part * np.exp(bursts)
    return motion


def _events(random: Generator) -> Array:
    """Pulses and swerves of a few kinds, with rests between, or one level after another."""
    motion, rest = np.zeros((STEPS, 2)), _log_uniform(random, 30, 1200)
    kinds = [
        (random.integers(2), _log_uniform(random, 60, 1200), random.choice([1, 1, 2, 2, 3]))
        for _ in range(random.integers(2, 6))
    ]
    starts = rest * random.exponential(size=2)
    while starts.min() < STEPS and random.random() > 1e-3:
        axis, length, swings = kinds[random.integers(len(kinds))]
        steps = int(length / swings**0.5 * _log_uniform(random, 0.6, 1.6))
        arch = np.sin(np.linspace(0, np.pi, steps)).clip(0) ** _log_uniform(random, 0.05, 2)
        event = np.outer(random.uniform(0.5, 1, swings) * (-1) ** np.arange(swings), arch).ravel()
        stretch = motion[int(starts[axis]) :, axis][: len(event)]
        stretch += random.normal() * event[: len(stretch)]
        starts[axis] += len(event) + rest * random.exponential()
    return _lagged(motion, _log_uniform(random, 0.05, 0.8))


def _manoeuvre(random: Generator, seed: int) -> Array:
    """Half to twice as fast as it is driven."""
    rows = (_log_uniform(random, 0.5, 2) * np.arange(STEPS)).astype(int)
    name = str(random.choice(list(MANOEUVRES)[:3]))
    return manoeuvre(name, seed, PERIOD * (rows[-1] + 1))[rows, :2]


def _as_measured(random: Generator, motion: Array) -> Array:
    """With slopes, vibration, and a sensor that may be turned, tilted or slow."""
    size = float(np.sqrt(np.square(motion).mean()))
    if random.random() < 0.2:  # turned by a fixed angle, or in the Earth's axes
        heading = random.uniform(0, 2 * np.pi) + random.integers(2) * _wander(random, STEPS, 2000)
        turned = (motion @ [1, 1j]) * np.exp(1j * heading)
        motion = np.column_stack([turned.real, turned.imag])
    # The chance of each, its frequencies and its sizes: slopes, the driver's wander, vibration.
    for chance, hertz, sizes in (
        (0.4, (0.005, 0.04), (0.1, 0.8)),
        (0.8, (0.1, 0.8), (0.02, 0.35)),
        (0.6, (1, 5), (0.02, 0.6)),
        (0.6, (4, 30), (0.03, 1.2)),
    ):
        if random.random() < chance:
            shape = _log_uniform(random, *hertz), _log_uniform(random, 0.2, 1)
            rough = np.exp(random.uniform(0, 0.6) * _wander(random, STEPS, 400))
            parts = np.column_stack([_resonant(random, *shape) * rough for _ in range(2)])
            motion = (
                motion + size * _log_uniform(random, *sizes) * random.uniform(0.5, 1, 2) * parts
            )
    if random.random() < 0.2:
        motion = motion + size * random.normal(size=2)
    if random.random() < 0.3:
        rows = np.arange(0, STEPS, random.choice([2, 2, 4, 5, 10, 10]))
        return np.column_stack([np.interp(range(STEPS), rows, each) for each in motion[rows].T])
    return motion


def seeded_drive(seed: int, variant: int) -> Array:
    random = np.random.default_rng([seed, variant])
    if (kind := random.random()) < 0.58:
        racing = kind < 0.25
        motion = road(random, racing, laps=random.random() < (0.6 if racing else 0.1))
    elif kind < 0.76:
        motion = _oscillations(random)
    elif kind < 0.9:
        motion = _events(random)
    else:
        motion = _manoeuvre(random, seed)
    return _as_measured(random, motion)

"""The vehicle file. Positions are from the centre of gravity: forward, right, down."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from wavehold.core.errors import WaveholdError
from wavehold.core.frames import Quaternion, from_euler
from wavehold.core.settings import (
    CONFIG,
    NonNegative,
    Number,
    PerAxis,
    Positive,
    PositiveTriple,
    Settings,
    Triple,
    changed,
    find,
    load,
    overlay,
    read_yaml,
    restore,
    setting,
    shipped_files,
    validate,
)
from wavehold.core.state import AXES, Array
from wavehold.vehicle.mixer import FULL_SCALE, ThrusterFrame, named_frame

DEFAULT_VEHICLE, LAB_VEHICLE = "bluerov2-heavy", "bluerov2-heavy-lab"
STANDARD_VEHICLE = "bluerov2"
_DEFAULTS = CONFIG / "vehicles" / f"{DEFAULT_VEHICLE}.yaml"
# Metres outside the hull beyond which a position is a mistake. Markers may be on a mast.
SENSOR_REACH = {"imu": 1.0, "pressure": 1.0, "dvl": 1.0, "external_pose": 5.0}


class Body(Settings):
    mass: Number = setting("Mass in air.", "kg", ge=1, le=1000)
    volume: Positive | None = setting("Displaced volume; null takes it from net_buoyancy.", "m³")
    net_buoyancy: Number = setting(
        "Buoyancy less weight, where volume is null.", "N", ge=-50, le=50
    )
    inertia: PositiveTriple = setting("Moments of inertia in roll, pitch and yaw.", "kg m²")
    buoyancy_centre: Triple = setting("Centre of buoyancy, and of the hull.", "m")
    drag_offset: Triple = setting("From there to where the quadratic damping acts.", "m")
    size: PositiveTriple = setting("Length, width and height of the hull.", "m")
    added_mass: PerAxis = setting("Added mass for each axis.", "kg, kg m²")
    linear_damping: PerAxis = setting("Linear damping for each axis.", "N s/m, N m s")
    quadratic_damping: PerAxis = setting("Quadratic damping for each axis.", "N s²/m², N m s²")

    def total_inertia(self) -> Array:
        """For each axis, with the added mass."""
        return np.asarray(np.array([self.mass] * 3 + list(self.inertia)) + self.added_mass)


class Thrusters(Settings):
    frame: Annotated[ThrusterFrame, BeforeValidator(named_frame)] = setting(
        "The mixer: vectored_6dof, vectored, or a YAML file like those."
    )
    positions: list[Triple] = setting("Where each motor sits.", "m")
    directions: list[Triple] = setting(
        "Where each pushes the vehicle when the mixer asks for more than 1500 µs."
    )
    dead_band: int = setting("No thrust up to this far from neutral.", "µs", ge=0, le=100)
    curve_pwm: list[Positive] = setting(
        "Distances from neutral at which the curve is given, up to 400.", "µs", max_length=32
    )
    curve_forward: list[Positive] = setting("Force at each, above neutral.", "N")
    curve_reverse: list[Positive] = setting("Force at each, below neutral.", "N")
    voltages: list[Positive] = setting(
        "Battery voltages, rising.", "V", min_length=1, max_length=32
    )
    voltage_gains: list[Positive] = setting("At each, the curve's PWM that 1 µs is worth.")
    full_currents: list[Positive] = setting("At each, one thruster's current at full PWM.", "A")
    diameter: Positive = setting("Propeller diameter, over which it leaves the water.", "m")
    lag: Number = setting("Time constant of the thrust.", "s", ge=0.02, le=2)
    start_time: NonNegative = setting("Simulated time to start or to reverse.", "s", le=0.5)
    gains: list[NonNegative] | None = setting("Simulated share of its curve that each motor gives.")
    gain_error: Number = setting("Largest simulated gain error, drawn from the seed.", ge=0, lt=1)
    command_delay: Number = setting("Simulated time from command to motor.", "s", ge=0, le=1)

    @property
    def axes(self) -> tuple[bool, ...]:
        """For each axis, whether the frame can drive it."""
        return tuple(any(factors) for factors in zip(*self.frame.mixer, strict=True))

    def allocation(self) -> Array:
        """The matrix from thruster forces to the body wrench."""
        directions = np.array(self.directions)
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        return np.vstack([directions.T, np.cross(self.positions, directions).T])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.curve_pwm[-1:] != [FULL_SCALE] or self.curve_pwm[0] <= self.dead_band:
            raise ValueError(f"curve_pwm must start above dead_band and end at {FULL_SCALE}")
        for name in ("curve_pwm", "curve_forward", "curve_reverse"):
            curve = getattr(self, name)
            if len(curve) != len(self.curve_pwm) or any(a >= b for a, b in pairwise(curve)):
                raise ValueError(f"{name} must rise and have one value for each of curve_pwm")
        if any(a >= b for a, b in pairwise(self.voltages)) or not (
            len(self.voltages) == len(self.voltage_gains) == len(self.full_currents)
        ):
            raise ValueError("voltages must rise, each with a voltage gain and a full current")
        if not len(self.positions) == len(self.directions) == len(self.frame.mixer):
            raise ValueError("positions, directions and frame.mixer need one row for each motor")
        if self.gains is not None and len(self.gains) != len(self.positions):
            raise ValueError("gains needs one value for each motor")
        if not all(any(row) for row in (*self.directions, *self.frame.mixer)):
            raise ValueError("directions and frame.mixer cannot hold a row of zeros")
        mixer = np.array(self.frame.mixer)
        if len(wrong := np.argwhere((mixer.T != 0) & (self.allocation() * mixer.T <= 0))):
            axis, motor = wrong[0]
            raise ValueError(f"motor {motor + 1} works against ArduSub's mixer in {AXES[axis]}")
        return self


class Link(Settings):
    jitter: NonNegative = setting("Simulated delay on top, each way, at most.", "s", le=0.5)
    stall: NonNegative = setting("Simulated time in which nothing passes.", "s", le=2)
    stall_interval: Number = setting("Time from one such stall to the next.", "s", ge=3)


class Tether(Settings):
    length: NonNegative = setting("Length that drags on the vehicle; 0 for none.", "m", le=300)
    diameter: Positive = setting("Cable diameter.", "m", le=0.1)
    drag_coefficient: Positive = setting("Drag coefficient across the cable.", le=5)
    position: Triple = setting("Where it is tied on.", "m")


class Imu(Settings):
    position: Triple = setting("Where it sits.", "m")
    rate: int = setting("Sample rate, which is also the simulation's.", "Hz", ge=100, le=1000)
    gyro_noise: Positive = setting("Noise of one gyro sample, with the thrusters idle.", "deg/s")
    gyro_vibration: NonNegative = setting("Simulated noise with all of them at 150 µs.", "deg/s")
    gyro_bias: NonNegative = setting("Spread of the gyro bias at the start.", "deg/s")
    gyro_wander: NonNegative = setting("Random walk of the gyro bias.", "deg/s/√s")
    accel_noise: Positive = setting("Noise of one accelerometer sample, with them idle.", "m/s²")
    accel_vibration: NonNegative = setting("Simulated noise with all of them at 150 µs.", "m/s²")
    accel_bias: NonNegative = setting("Spread of the accelerometer bias at the start.", "m/s²")
    accel_wander: NonNegative = setting("Random walk of the accelerometer bias.", "m/s²/√s")

    def spreads(self) -> Array:
        """Rows of noise, bias and wander in SI units, for three gyros and three accelerometers."""
        gyro = np.radians([self.gyro_noise, self.gyro_bias, self.gyro_wander])
        accel = [self.accel_noise, self.accel_bias, self.accel_wander]
        return np.column_stack([gyro, accel]).repeat(3, axis=1)


class Pressure(Settings):
    position: Triple = setting("Where it sits.", "m")
    rate: Positive = setting("Sample rate.", "Hz", le=100)
    noise: Positive = setting("Noise of one sample, as depth.", "m")
    resolution: NonNegative = setting("Simulated step between its values, as depth.", "m", le=1)


class Compass(Settings):
    use: bool = setting("False leaves it out; heading then counts from the start, and drifts.")
    rate: Positive = setting("Sample rate.", "Hz", le=100)
    noise: Positive = setting("Noise of one sample.", "deg")


class Mounted(Settings):
    position: Triple = setting("Where it sits.", "m")
    rotation: Triple = setting("Its roll, pitch and yaw on the hull.", "deg")
    clock_offset: Number = setting("Added to its stamps.", "s", ge=-0.5, le=0.5)

    def turn(self) -> Quaternion:
        return from_euler(*np.radians(self.rotation))


class ExternalPose(Mounted):
    noise: Positive = setting("Noise of one position.", "m")
    heading_noise: Positive = setting("Noise of one heading.", "deg")


class Dvl(Mounted):
    rate: Positive = setting("Sample rate.", "Hz", le=100)
    noise: Positive = setting("Noise of one sample, where the message gives none.", "m/s")
    delay: NonNegative = setting("Simulated time from sample to arrival.", "s", le=0.5)
    loss: NonNegative = setting("Simulated share of samples lost.", le=1)
    gap: NonNegative = setting("Simulated time without bottom lock.", "s")
    gap_interval: Positive = setting("Time from one such gap to the next.", "s")


class Estimation(Settings):
    gate: Number = setting("Readings further off than this are rejected.", "sigma", ge=3)
    patience: int = setting("Rejections in a row after which a sensor is judged.", ge=1)
    wave_head: Positive = setting("First guess of the waves' RMS pressure, as depth.", "m")
    wave_period: Number = setting("First guess of the waves' period.", "s", ge=0.5)
    drift: Positive = setting(
        "With no DVL, the doubt in the speed that thrust implies. More trusts the IMU.", "m/s"
    )


class Vehicle(Settings):
    body: Body
    thrusters: Thrusters
    link: Link
    tether: Tether
    imu: Imu
    pressure: Pressure
    compass: Compass
    dvl: Dvl
    external_pose: ExternalPose
    estimation: Estimation

    @property
    def steady(self) -> bool:
        """Whether its link and thrusters always answer after the same time, as in the lab."""
        return not (self.link.jitter or self.thrusters.start_time)


def misplaced_sensor(vehicle: Vehicle) -> str:
    """Not a validator, since a bag or a model that stored such a vehicle must still open."""
    for name, reach in SENSOR_REACH.items():
        offset = np.subtract(getattr(vehicle, name).position, vehicle.body.buoyancy_centre)
        outside = (np.abs(offset) - np.array(vehicle.body.size) / 2).max()
        if outside > reach:
            where = f"{name}.position is {outside:.3g} m outside the hull"
            return f"{where}; give it in metres, not mm or cm"
    return ""


def load_vehicle(name: str | Path = DEFAULT_VEHICLE) -> Vehicle:
    vehicle = load(Vehicle, _DEFAULTS, find("vehicles", name))
    if problem := misplaced_sensor(vehicle):
        raise WaveholdError(f"{name}: {problem}")
    return vehicle


def vehicle_for_frame(config: int) -> str | None:
    """The name of the shipped vehicle for an autopilot's FRAME_CONFIG, if there is one."""
    for name in (DEFAULT_VEHICLE, STANDARD_VEHICLE):
        if load_vehicle(name).thrusters.frame.frame_config == config:
            return name
    return None


def vehicle_on_frame(config: int, named: str | None) -> Vehicle | None:
    """For an autopilot's FRAME_CONFIG, with the changes in a user's file that names no frame.

    None if the frame is unknown, or `named` has chosen one.
    """
    if not (base := vehicle_for_frame(config)) or named in shipped_files("vehicles"):
        return None
    changes = read_yaml(Path(named)) if named else {}
    if "frame" in (changes.get("thrusters") or {}):
        return None
    shipped = overlay(read_yaml(_DEFAULTS), read_yaml(find("vehicles", base)))
    return validate(Vehicle, overlay(shipped, changes), named or base)


def in_the_lab(vehicle: Vehicle) -> Vehicle:
    """That hull and those thrusters, with the lab vehicle's quiet sensors and steady link."""
    return changed(vehicle, **read_yaml(find("vehicles", LAB_VEHICLE)))


def stored_vehicle(values: Mapping[str, Any], source: object) -> Vehicle:
    """What it does not state was not simulated when it was stored, as on the lab vehicle."""
    if isinstance(values, Mapping):
        values = overlay(read_yaml(find("vehicles", LAB_VEHICLE)), values)
    return restore(Vehicle, _DEFAULTS, values, source)

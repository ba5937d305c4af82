"""The vehicles, links, sensors and seas in which a hold must work without being told of them."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wavehold.core.frames import from_euler
from wavehold.core.settings import changed
from wavehold.core.state import Array, Reference
from wavehold.sim.payload import with_payload
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import Sea, load_sea, make_waves, wavenumber
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, Vehicle, load_vehicle

# The ends of each range. `Conditions` has the defaults and the units.
RANGES = {
    "delay": (0.015, 0.12),
    "jitter": (0.0, 0.03),
    "stall": (0.0, 0.12),
    "lag": (0.04, 0.2),
    "start_time": (0.0, 0.06),
    "gain": (0.65, 1.3),
    "weak_gain": (0.6, 1.0),
    "wu": (0.0, 1.0),
    "payload": (0.0, 4.0),
    "tether": (0.0, 30.0),
    "buoyancy": (-3.0, 6.0),
    "accel_vibration": (0.12, 0.17),
    "gyro_vibration": (0.35, 0.5),
    "gyro_bias": (0.3, 0.5),
    "pressure_step": (0.0, 0.03),
    "dvl_rate": (3.0, 15.0),
    "dvl_noise": (0.008, 0.014),
    "dvl_delay": (0.1, 0.25),
    "dvl_loss": (0.03, 0.09),
    "dvl_gap": (0.0, 0.8),
    "period": (1.5, 12.0),
    "heading": (0.0, 360.0),
    "current": (0.0, 0.3),
    "pitch": (0.0, 45.0),
}
# The RMS speed and acceleration of the water in the standard sea, which no other sea exceeds.
WATER_SPEED, WATER_ACCELERATION = 0.15, 0.5
# Real seas break beyond these significant heights, as shares of the wavelength and of the depth.
MAX_STEEPNESS, MAX_HEIGHT = 0.06, 0.3
# Newtons that thrusters of gain 1 can give in any level direction, within the thrust limit.
USABLE_THRUST = 60.0


def _after_wu(vehicle: Vehicle) -> dict[str, Array]:
    """Wu's coefficients are for the Heavy, so another hull gets them in proportion to its own."""
    heavy, wu = load_vehicle().body, load_vehicle("bluerov2-heavy-wu").body
    values = {"buoyancy_centre": np.subtract(vehicle.body.buoyancy_centre, heavy.buoyancy_centre)}
    values["buoyancy_centre"] += wu.buoyancy_centre
    for name in ("mass", "inertia", "added_mass", "linear_damping", "quadratic_damping"):
        own, usual, other = (np.array(getattr(each, name)) for each in (vehicle.body, heavy, wu))
        values[name] = other * np.divide(own, usual, out=np.ones_like(own), where=usual > 0)
    return values


@dataclass(frozen=True)
class Conditions:
    """Times are in seconds and angles in degrees. The rest is in SI units but for the gyro's."""

    delay: float = 0.05
    jitter: float = 0.01
    stall: float = 0.0
    lag: float = 0.1
    start_time: float = 0.02
    gain: float = 1.0
    weak_gain: float = 1.0  # of one thruster, on top of that
    weak_motor: int = 1
    wu: float = 0.0  # the way from von Benzon's coefficients to Wu's
    payload: float = 0.0
    payload_position: tuple[float, float, float] = (0.2, 0.1, 0.15)
    tether: float = 0.0
    buoyancy: float = 1.0
    accel_vibration: float = 0.12
    gyro_vibration: float = 0.35
    gyro_bias: float = 0.3
    pressure_step: float = 0.0
    dvl_rate: float = 8.0
    dvl_noise: float = 0.008
    dvl_delay: float = 0.1
    dvl_loss: float = 0.03
    dvl_gap: float = 0.0
    period: float = 2.0
    heading: float = 30.0
    current: float = 0.0
    current_direction: float = 90.0
    pitch: float = 0.0
    base: str = DEFAULT_VEHICLE  # the vehicle that all this changes, and that the hold is told of

    def vehicle(self) -> Vehicle:
        known = load_vehicle(self.base)
        body = {
            name: (np.array(getattr(known.body, name)) * (1 - self.wu) + other * self.wu).tolist()
            for name, other in _after_wu(known).items()
        }
        gains = [self.gain] * len(known.thrusters.positions)
        gains[self.weak_motor - 1] *= self.weak_gain
        dvl = {
            name: getattr(self, f"dvl_{name}") for name in ("rate", "noise", "delay", "loss", "gap")
        }
        vehicle = changed(
            known,
            body=body,
            thrusters={
                "command_delay": self.delay,
                "lag": self.lag,
                "start_time": self.start_time,
                "gains": gains,
            },
            link={"jitter": self.jitter, "stall": self.stall},
            tether={"length": self.tether},
            imu={
                name: getattr(self, name)
                for name in ("accel_vibration", "gyro_vibration", "gyro_bias")
            },
            pressure={"resolution": self.pressure_step},
            dvl=dvl,
        )
        loaded = with_payload(vehicle, self.payload, self.payload_position)
        return changed(loaded, body={"net_buoyancy": self.buoyancy})

    def sea(self, vehicle: Vehicle) -> Sea:
        """The standard basin, scaled to the period, with waves that the thrusters can match."""
        standard = load_sea()
        depth = min(standard.water_depth * max(self.period / standard.period, 1) ** 2, 15.0)
        depth = max(depth, 1.0) if self.pitch else depth  # room for the tilted hull
        towards = math.radians(self.current_direction)
        sea = changed(
            standard,
            period=self.period,
            height=0.01,
            water_depth=depth,
            vehicle_depth=depth / 2,
            vehicle_heading=self.heading,
            spread=25 if self.period > 3 else 0,
            current=(self.current * math.cos(towards), self.current * math.sin(towards)),
        )
        waves = make_waves(sea, np.random.default_rng(0), 0)
        k = waves.wavenumber * depth
        speeds = waves.amplitude * waves.frequency * np.cosh(k / 2) / np.sinh(k)
        speed, acceleration = (np.linalg.norm(speeds * waves.frequency**n) / 2**0.5 for n in (0, 1))
        scale = min(WATER_SPEED / speed, WATER_ACCELERATION / acceleration)
        wavelength = math.tau / float(wavenumber(np.array(math.tau / self.period), depth))
        scale = min(scale, min(MAX_STEEPNESS * wavelength, MAX_HEIGHT * depth) / sea.height)
        while self._peak_force(vehicle, scale * speed, scale * acceleration) > self._usable():
            scale *= 0.95
        return changed(sea, height=float(0.01 * scale))

    def _usable(self) -> float:
        return USABLE_THRUST * self.gain * (1 + self.weak_gain) / 2

    def _peak_force(self, vehicle: Vehicle, speed: float, acceleration: float) -> float:
        """Broadside, in a wave of 2.5 standard deviations. Drag and inertia peak in turn."""
        body, tether, flow = vehicle.body, vehicle.tether, self.current + 2.5 * speed
        cable = 250 * tether.drag_coefficient * tether.diameter * tether.length
        drag = (body.quadratic_damping[1] + cable) * flow**2 + body.linear_damping[1] * flow
        return max(drag, float(body.total_inertia()[1]) * 2.5 * acceleration)

    def scenario(self, seed: int, duration: float) -> Scenario:
        """The estimator and the controller get the base's file, whatever is true."""
        vehicle, told = self.vehicle(), load_vehicle(self.base)
        return Scenario(self.sea(vehicle), told, seed, duration, true_vehicle=vehicle)

    def hold_point(self, scenario: Scenario) -> Reference:
        attitude = from_euler(0.0, math.radians(self.pitch), math.radians(self.heading))
        return Reference(None, scenario.hold_point().position, attitude)


def range_ends() -> dict[str, Conditions]:
    """The default, and each end of each range that differs from it."""
    default = Conditions()
    ends: dict[str, Any] = RANGES | {"heading": (0.0, 90.0, 180.0)}
    return {"default": default} | {
        f"{name} {value:g}": replace(default, **{name: value})
        for name, values in ends.items()
        for value in values
        if value != getattr(default, name)
    }


def random_conditions(seed: int, base: str = DEFAULT_VEHICLE) -> Conditions:
    """Every range at once. Half of the runs are level, and half have no weak thruster."""
    rng = np.random.default_rng([seed, 9])
    drawn: dict[str, Any] = {name: rng.uniform(*ends) for name, ends in RANGES.items()}
    drawn["period"] = math.exp(rng.uniform(*np.log(RANGES["period"])))
    for name in ("pitch", "weak_gain"):
        drawn[name] = drawn[name] if rng.random() < 0.5 else getattr(Conditions, name)
    thrusters = load_vehicle(base).thrusters
    drawn["pitch"] *= thrusters.axes[4]
    return Conditions(
        **drawn,
        base=base,
        weak_motor=int(rng.integers(1, len(thrusters.positions) + 1)),
        payload_position=tuple(rng.uniform((-0.2, -0.15, 0.0), (0.2, 0.15, 0.2)).tolist()),
        current_direction=rng.uniform(0, 360),
    )

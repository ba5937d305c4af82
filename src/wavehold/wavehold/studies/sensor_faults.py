"""Wrong sensors, and long holds with sound ones. Each run is the pipeline in one process."""

import math
from dataclasses import replace
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from wavehold.control.registry import make_controller
from wavehold.control.settings import ControlSettings
from wavehold.core.events import Code
from wavehold.core.frames import add, scale, to_body, to_euler, wrap
from wavehold.core.readings import Dvl, Heading, Magnetic, Pose, Pressure, Reading
from wavehold.core.state import Array
from wavehold.sim import plant
from wavehold.sim.envelope import random_conditions
from wavehold.sim.loop import Step, simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.studies.wrong_sensors import CASES, PASCALS_A_METRE, Case, Spoiling
from wavehold.vehicle.parameters import LAB_VEHICLE, Vehicle, load_vehicle

MOMENTS = ("at engaging", "mid-hold")
# The limits: metres and degrees from where it would be with the sensor silent, m/s, and seconds to
# name it.
MAX_DISTANCE, MAX_TURN, MAX_SPEED, MAX_DELAY = 0.5, 5.0, 0.4, 2.0
# For each sensor: the code that names it, and the error in a hold from which a fault matters.
SENSORS = {
    Dvl: (Code.DVL_DROPPED, 0.1),
    Pressure: (Code.PRESSURE_DROPPED, 0.3 * PASCALS_A_METRE),
    Pose: (Code.POSE_DROPPED, 0.2),
    Heading: (Code.COMPASS_TURNED, math.radians(5)),
    Magnetic: (Code.COMPASS_TURNED, 2e-6),
}
EARTH_FIELD, FIELD_NOISE = (1.75e-5, 1.4e-6, 4.7e-5), 3e-7  # teslas, at 55 degrees north
LAB_EVERY = 10  # sound holds


class _Trace(NamedTuple):
    truth: Any  # rows, from the later of the fault and the engagement
    held: int  # how many of those it was engaged for
    speed: float  # the highest meanwhile
    mattered: float
    named: float
    mode: str
    reason: str


def _schedule(case: Case, moment: str) -> tuple[float, float]:
    """When the fault begins, and when the operator engages."""
    if moment == "mid-hold":
        return 25.0, 0.0
    return (0.0, 10.0) if case.from_start else (24.0, 25.0)


def other_readings(truth: Array, vehicle: Vehicle, rng: np.random.Generator) -> list[Reading]:
    """Of motion capture and a magnetometer, which the simulated vehicle lacks."""
    state, (place, field) = plant.state_of(truth), rng.normal(size=(2, 3)).tolist()
    attitude = state.attitude.tolist()
    position = add(state.position.tolist(), scale(place, vehicle.external_pose.noise))
    return [
        Pose(state.t, position, to_euler(attitude)),
        Magnetic(state.t, add(to_body(attitude, EARTH_FIELD), scale(field, FIELD_NOISE))),
    ]


def _fly(scenario: Scenario, settings: ControlSettings, moment: str, case: Case) -> _Trace:
    (start, engaging), (code, matters) = _schedule(case, moment), SENSORS[case.sensor]
    watched, (rng, noise) = max(start, engaging), np.random.default_rng(scenario.seed).spawn(2)
    rows, first, reason = [], list[Reading](), ""
    error = speed = before = 0.0
    mattered, named, held = math.inf, math.inf, 1

    def spoil(t: float, reading: Reading) -> Reading | None:
        nonlocal error
        fitted = type(reading) in case.fitted | {Pressure, Heading} or type(reading) not in SENSORS
        if not (isinstance(reading, case.sensor) and t >= start):
            return reading if fitted else None
        first[:] = first or [reading]
        wrong: Reading | None = case.fault(reading, Spoiling(first[0], reading.t - first[0].t, rng))
        if wrong and fitted:
            error = float(np.linalg.norm(np.subtract(wrong[1:][0], reading[1:][0])))
        return wrong

    def watch(step: Step) -> None:
        nonlocal mattered, named, reason, speed, before, held
        supervisor, truth = step.pipeline.supervisor, step.plant.truth
        if step.pipeline.estimation and {Pose, Magnetic} & {case.sensor, *case.fitted}:
            others = (spoil(step.t, r) for r in other_readings(truth, scenario.vehicle, noise))
            step.pipeline.estimation.step(list(filter(None, others)))
        if step.t >= engaging and not supervisor.engagements:
            supervisor.engage(step.t)
        if step.t >= watched:
            rows.append(truth.copy())
        elif case.sensor is Heading:  # a north that is off before the hold is no matter
            before = error
        if step.t >= watched and supervisor.engaged:
            held, speed = len(rows), max(speed, math.hypot(*truth[plant.VELOCITY : plant.RATE]))
            mattered = min(
                mattered, step.t if error - before > (case.matters or matters) else math.inf
            )
        if any(each.code == code for each in supervisor.dropped):
            named = min(named, step.t)
        reason = supervisor.status.reason

    run = simulate(
        replace(scenario, duration=watched + case.watched),
        make_controller(vehicle=scenario.vehicle, settings=settings),
        settings,
        setpoint=lambda _: None,
        on_step=watch,
        spoil=spoil,
    )
    return _Trace(np.array(rows), held, speed, mattered, named, run.final_mode, reason)


def _silence(_: Reading, spoiling: Spoiling) -> None:
    return None


def _first_heading(reading: Heading, spoiling: Spoiling) -> Heading | None:
    """The estimator does not start without one."""
    return None if spoiling.seconds else reading


def _turned(truth: Array) -> Array:
    """Radians, since the first row."""
    heading = to_euler(truth[:, plant.ATTITUDE : plant.VELOCITY].T)[2]
    return np.asarray(heading - heading[0])


def run_faults(
    settings: ControlSettings, names: list[str], job: tuple[Scenario, str]
) -> list[dict[str, Any]]:
    """Each of these `CASES` at one of `MOMENTS`, beside the same run with the sensor silent."""
    (scenario, moment), results = job, []
    fly = cache(partial(_fly, scenario, settings, moment))
    for name in names:
        case = CASES[name]
        trace = fly(case)
        silent = fly(case._replace(fault=_first_heading if case.sensor is Heading else _silence))
        apart = (trace.truth - silent.truth)[:, plant.POSITION : plant.ATTITUDE]
        distance = float(np.linalg.norm(apart, axis=1).max())
        turn = float(np.abs(wrap(_turned(trace.truth) - _turned(silent.truth)))[: trace.held].max())
        delay = max(trace.named - trace.mattered, 0.0) if trace.mattered < math.inf else 0.0
        figures = distance, math.degrees(turn), trace.speed, delay
        within = np.less_equal(figures, (MAX_DISTANCE, MAX_TURN, MAX_SPEED, MAX_DELAY)).all()
        lost = trace.mode == "disengaged" and silent.mode != "disengaged"
        results.append(
            {
                "name": name,
                "moment": moment,
                "seed": scenario.seed,
                **dict(zip(("distance", "turn", "speed", "seconds_to_name"), figures, strict=True)),
                "silent_speed": silent.speed,
                "passed": bool(within and not lost),
                "reason": trace.reason,
            }
        )
    return results


def run_sound(settings: ControlSettings, seconds: float, seed: int) -> dict[str, Any]:
    """A hold with sound sensors, somewhere in the envelope or on the lab vehicle.

    Every other vehicle has a magnetometer, and every other one in the lab has motion capture.
    """
    rng = np.random.default_rng(seed)
    fitted = (Magnetic,) if seed % 2 else () if seed % (2 * LAB_EVERY) else (Pose,)
    conditions, hold, alarms = random_conditions(seed), None, dict[str, float]()
    scenario = Scenario(load_sea(), load_vehicle(LAB_VEHICLE), seed, seconds)
    if seed % LAB_EVERY:
        scenario = conditions.scenario(seed, seconds)
        hold = conditions.hold_point(scenario) if conditions.pitch else None

    def watch(step: Step) -> None:
        supervisor = step.pipeline.supervisor
        if fitted and step.pipeline.estimation:
            others = other_readings(step.plant.truth, scenario.vehicle, rng)
            step.pipeline.estimation.step([each for each in others if isinstance(each, fitted)])
        ended = supervisor.engagements and not supervisor.engaged
        for event in (*supervisor.dropped, *([supervisor.event] if ended else [])):
            alarms.setdefault(str(event), round(step.t, 1))

    controller = make_controller(vehicle=scenario.vehicle, settings=settings)
    setpoint = (lambda _: hold) if hold else None
    run = simulate(scenario, controller, settings, setpoint=setpoint, on_step=watch)
    said = "; ".join(f"{t} s: {text}" for text, t in alarms.items())
    return {"seed": seed, "lost": run.final_mode == "disengaged", "alarms": said}

"""A controller, a sensor and a thruster frame are each one file from outside the package."""

import runpy
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wavehold import Reference, State, WaveholdError, make_controller
from wavehold.cli.simulation import run_once
from wavehold.control.registry import CONTROLLERS
from wavehold.core.settings import changed
from wavehold.estimation.estimator import Estimator
from wavehold.estimation.sensors import SENSORS
from wavehold.logs.reading import read_log
from wavehold.runtime.pipeline import Pipeline
from wavehold.runtime.replay import Playback, replay
from wavehold.sim.experiment import Experiment
from wavehold.sim.loop import simulate
from wavehold.sim.plant import Plant, state_of
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sensors import Sensors
from wavehold.vehicle.parameters import in_the_lab, load_vehicle
from wavehold.vehicle.thrust import ThrustMap

EXTENSIONS = Path(__file__).parent / "extensions"


@pytest.fixture
def load():
    with patch.dict(CONTROLLERS), patch.dict(SENSORS):
        yield lambda name: runpy.run_path(EXTENSIONS / name)


def motion(vehicle, name):
    scenario = Scenario(load_sea(), in_the_lab(vehicle), 3, 20)
    run = simulate(scenario, make_controller(name, vehicle=scenario.vehicle))
    assert run.final_mode == "engaged"
    return run.score().mae[:3].mean()


def test_a_controller_can_be_simulated_reported_and_replayed(load, vehicle, tmp_path):
    with pytest.raises(WaveholdError, match="unknown controller"):
        make_controller("damper")
    load("damper.py")
    assert motion(vehicle, "damper") < 0.8 * motion(vehicle, "none")
    run_once(Experiment.load("coastal", "bluerov2-heavy", None, None, 0, 3), "damper", tmp_path)
    assert "damper" in (tmp_path / "report.html").read_text()
    result = replay(Playback(read_log(tmp_path / "bag"), "damper", None, None, None))
    assert_allclose(result.command, result.logged, atol=1e-9)


def test_a_sensor_holds_the_vehicle_against_a_current_without_a_dvl(load, vehicle, control):
    fix, blind = load("usbl.py")["Fix"], changed(vehicle, dvl={"loss": 1})
    sea, rng = changed(load_sea("coastal"), height=0.1), np.random.default_rng(0)
    plant, sensors = Plant(blind, sea, 0, 60), Sensors(blind, sea.density, 0)
    pipeline = Pipeline(Estimator(blind, sea.density), make_controller("pid"), blind, control)
    for step in range(1000):
        readings, truth = sensors.step(plant.step(4)), state_of(plant.truth)
        if step % 10 == 0:
            readings.append(fix(truth.t, *rng.normal(np.add(truth.position[:2], (30, -8)), 0.05)))
        if command := pipeline.step(truth.t, readings):
            plant.command(command.axes)
        if step == 150:
            assert pipeline.supervisor.engage(truth.t), pipeline.supervisor.reason
            start = truth.position[:2]
    assert all(pipeline.supervisor.axes_held)
    assert_allclose(pipeline.supervisor.reference.position[:2], np.add(start, (30, -8)), atol=0.3)
    assert np.linalg.norm(truth.position[:2] - start) < 0.5  # the current alone would make it 4 m


def test_a_frame_of_ten_thrusters_is_inverted_and_holds():
    vehicle = load_vehicle(EXTENSIONS / "ten-thrusters.yaml")
    thrust = ThrustMap(vehicle.thrusters)
    wrenches = thrust.wrench(np.random.default_rng(0).uniform(-0.3, 0.3, (100, 6)))
    errors = [np.abs(thrust.share @ (thrust.invert(each)[1] - each)).max() for each in wrenches]
    assert np.median(errors) < 0.3  # newtons
    assert max(errors) < 0.05 * thrust.full_force
    assert motion(vehicle, "pid") < 0.3 * motion(vehicle, "none")
    run = simulate(Scenario(load_sea(), vehicle, 0, 2), make_controller("pid", vehicle=vehicle))
    assert np.ptp(run.columns()["pwm10"]) > 20


def test_a_frame_without_pitch_is_never_asked_for_it(vehicle):
    own = vehicle.thrusters
    positions = [*own.positions[:4], (0, 0.111, -0.05), (0, -0.111, -0.05)]
    frame = {"frame": "vectored", "positions": positions, "directions": own.directions[:6]}
    six = changed(vehicle, thrusters=frame)
    moving = State(0, (0, 0, 1), (1, 0, 0, 0), [0.1] * 6)
    command = make_controller("pid", vehicle=six).step(moving, Reference())
    assert command[4] == 0
    assert (command[[0, 1, 2, 5]] < 0).all()
    # Full heave leaves the rear pair no surge.
    assert ThrustMap(six.thrusters).mixer.mix(np.ones(6)).tolist() == [400, -400, 0, 0, 400, 0]


def test_a_frame_needs_a_place_for_each_motor(vehicle):
    with pytest.raises(WaveholdError, match="one row for each motor"):
        changed(vehicle, thrusters={"frame": "vectored"})

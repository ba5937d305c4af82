"""Steering by velocity in closed loop: what stays held, and where it stops."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from wavehold import Reference, make_controller
from wavehold.core.frames import tilt, to_euler
from wavehold.core.settings import changed
from wavehold.core.state import Status
from wavehold.messages.control import encode_status, status_from
from wavehold.messages.types import decode
from wavehold.sim import plant
from wavehold.sim.loop import simulate
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.vehicle.parameters import load_vehicle

LEVEL, START = (1, 0, 0, 0), 10.0


def steered(name, velocity, settings, seconds=40):
    scenario = Scenario(load_sea("coastal"), load_vehicle(), 11, seconds)
    run = simulate(
        scenario,
        make_controller(name, gentle=True),
        settings,
        setpoint=lambda t: Reference(velocity) if t > START else scenario.hold_point(),
    )
    assert run.final_mode == "engaged", run.notices
    return run.truth[run.t > START]


@pytest.mark.parametrize("name", ["pid", "lstm-mpc", "smc"])
@pytest.mark.parametrize(("down", "stop"), [(-1, 0.85), (1, 3.75)])
def test_it_brakes_before_a_depth_bound_and_the_hold_goes_on(control, name, down, stop):
    settings = changed(control, safety={"min_depth": 0.6, "max_depth": 4})
    depth = steered(name, [0, 0, down, 0, 0, 0], settings)[:, plant.POSITION + 2]
    assert depth[-200:].mean() == pytest.approx(stop, abs=0.1)


@pytest.mark.parametrize("axis", [3, 4])
def test_it_brakes_before_the_tilt_bound(control, axis):
    settings = changed(control, safety={"max_setpoint_tilt": 20})
    attitudes = steered("lstm-mpc", np.eye(6)[axis], settings)[:, plant.ATTITUDE : plant.VELOCITY]
    angles = np.degrees([tilt(each) for each in attitudes])
    assert angles.max() < 28
    assert angles[-100:].mean() == pytest.approx(20, abs=3)


@pytest.mark.parametrize("name", ["pid", "lstm-mpc"])
def test_depth_and_heading_hold_while_it_moves_ahead(control, name):
    truth = steered(name, [0.4, 0, 0, 0, 0, 0], control)
    assert truth[-100:, plant.VELOCITY].mean() == pytest.approx(0.4, abs=0.05)
    assert truth[-200:, plant.POSITION + 2].mean() == pytest.approx(2.5, abs=0.06)
    heading = np.degrees(to_euler(truth[:, plant.ATTITUDE : plant.VELOCITY].T)[2])
    assert heading[-200:].mean() == pytest.approx(heading[0], abs=3)


def test_the_status_carries_a_moving_hold_point_whole():
    sent = Reference([0.3, 0.1, 0, 0, 0, 0.2], (1, 2, 3), LEVEL)
    message = decode("status", encode_status(0, "pid", Status("engaged", "", 1, sent)))
    heard = status_from(message).reference
    assert_allclose([*heard.velocity, *heard.position], [*sent.velocity, *sent.position])

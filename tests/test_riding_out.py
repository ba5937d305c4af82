"""What a link and its other clients ordinarily do, none of which may end a hold."""

import numpy as np
import pytest

from wavehold import make_controller
from wavehold.ardusub.protocol import PRESSURE_MESSAGES
from wavehold.core.state import Command, Reference, State, Status
from wavehold.runtime.stages import ControllerStage
from wavehold.safety.supervisor import Supervisor


def holding(rig, ardusub, controller="pid"):
    return rig(ardusub, controller, sea="coastal").hold(3)


def stall(held, seconds, ways):
    for way in ways.split():
        setattr(held.sim, f"{way}_stalls_until", held.t + seconds)


@pytest.mark.parametrize("controller", ["pid", "lstm-mpc"])
def test_parameter_downloads_leave_the_hold_and_its_sensors_going(rig, ardusub, controller):
    held, rates = holding(rig, ardusub, controller), []
    for _ in range(3):
        held.sim.station.endpoint.mav.param_request_list_send(1, 1)
        rates += [held.run(0.5).bridge.session.streams.rate(held.t, "RAW_IMU") for _ in range(12)]
    assert held.supervisor.mode == "engaged", held.supervisor.reason
    assert min(rates) < 90 < rates[-1]


@pytest.mark.parametrize("apart", [1.0, 2.4])
def test_so_do_downloads_that_overlap(rig, ardusub, apart):
    held = holding(rig, ardusub)
    delay = held.bridge.delay
    for _ in range(round(14 / apart)):
        held.sim.station.endpoint.mav.param_request_list_send(1, 1)
        held.run(apart)
    assert held.run(4).supervisor.mode == "engaged", held.supervisor.reason
    assert held.bridge.delay == pytest.approx(delay, abs=0.01)
    assert not held.supervisor.dropped


@pytest.mark.parametrize("ways", ["downlink", "uplink", "uplink downlink"])
@pytest.mark.parametrize("controller", ["pid", "lstm-mpc"])
def test_stalls_are_ridden_out(rig, ardusub, controller, ways):
    held = holding(rig, ardusub, controller)
    for seconds in (0.3, 0.6, 0.6, 0.6, 0.9):
        stall(held, seconds, ways)
        held.run(2.53)
    assert held.supervisor.mode == "engaged", held.supervisor.reason
    assert np.any(held.outputs[-100:])
    assert not any("DVL" in notice for _, notice in held.pipeline.notices)


def test_so_is_telemetry_that_is_lost(rig, ardusub):
    held = holding(rig, ardusub)
    for _ in range(3):
        held.sim.downlink_works = False
        held.run(0.6).sim.downlink_works = True
        held.run(3)
    assert held.supervisor.mode == "engaged", held.supervisor.reason


@pytest.mark.parametrize(("ways", "deadline"), [("downlink", 0.3), ("uplink", 0.6)])
def test_a_longer_stall_gives_neutral_in_time_and_ends_the_hold(rig, ardusub, ways, deadline):
    held = holding(rig, ardusub)
    if ways == "uplink" and held.bridge.session.version < (4, 7):
        pytest.skip("SITL before 4.7 has no pilot-input failsafe")
    held.supervisor.steer(held.t, Reference([0.5, 0, 0, 0, 0, 0]))
    began = held.run(0.3).t
    stall(held, 1.6, ways)
    assert held.run(1.5).seconds_to_neutral(began) < deadline
    assert not held.run(2).supervisor.engaged
    assert not np.any(held.outputs[-600:])


def test_a_pressure_that_stops_is_no_stall(rig):
    held = holding(rig, "stand-in")
    stream = held.sim.firmware._stream
    held.sim.firmware._stream = lambda name: name in PRESSURE_MESSAGES or stream(name)
    assert not held.run(1.5).supervisor.engaged


def test_a_late_estimate_gets_neutral_and_the_gap_is_not_learned_from():
    stage = ControllerStage(controller := make_controller())
    stage.on_status(Status("engaged", "", 1, Reference()))

    def pushes(times, latency):
        states = (State(t, (0, 0, 1), (1, 0, 0, 0), [0.2] * 6, latency=latency) for t in times)
        return any([stage.step(state).axes.any() for state in states])  # noqa: C419

    times, first = 0.04 * np.arange(30), controller.tuner.identifier
    assert pushes(times[:10], 0.05)
    assert not pushes(times[10:20], 0.3)
    assert controller.tuner.identifier is first
    assert pushes(times[20:], 0.05)
    assert controller.tuner.identifier is not first


@pytest.mark.parametrize(("answered", "mode"), [(1.04, "engaged"), (0.8, "fallback")])
def test_an_answer_that_a_stalls_burst_overtakes_is_only_dropped(vehicle, control, answered, mode):
    supervisor = Supervisor(vehicle, control, 0.04, [])

    def estimate(now, t):
        supervisor.on_state(now, State(t, (0, 0, 1), (1, 0, 0, 0), np.zeros(6)))

    estimate(1.0, 1.0)
    assert supervisor.engage(1.0)
    for t in np.arange(1.04, 1.6, 0.04):
        estimate(1.6, t)
    assert supervisor.on_request(1.61, Command(answered, np.full(6, 0.1))) is None
    assert supervisor.mode == mode

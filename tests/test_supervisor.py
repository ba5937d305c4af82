import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from wavehold import Reference, State
from wavehold.frames import from_euler
from wavehold.safety.supervisor import Supervisor

WISH = np.array([0.5, 0, 0, 0, 0, -2.0])


def at(t, north=1.0):
    return State(t, (north, 2, 3), from_euler(0.1, -0.1, 1.0), np.zeros(6))


@pytest.fixture
def engaged():
    supervisor = Supervisor(timeout=0.25)
    supervisor.observe(0.0, at(0.0))
    assert supervisor.engage(0.0)
    return supervisor


def run_until(supervisor, end):
    for now in np.arange(0.1, end + 0.01, 0.1):
        supervisor.observe(now, at(now, north=now))
        command = supervisor.decide(now, WISH, now)
    return command


def test_it_starts_disengaged_and_needs_a_fresh_estimate():
    supervisor = Supervisor(timeout=0.25)
    assert not supervisor.engage(0.0)
    assert_array_equal(run_until(supervisor, 1), 0)
    assert not supervisor.steer(1.0, Reference())
    assert not supervisor.engage(2.0)
    assert supervisor.reason == "cannot engage without a fresh estimate"


def test_engaging_holds_the_present_pose_level_and_passes_bounded_commands(engaged):
    assert_array_equal(run_until(engaged, 1), [0.5, 0, 0, 0, 0, -1])
    assert_array_equal(engaged.reference.position, [1, 2, 3])
    assert_allclose(engaged.reference.attitude, from_euler(0, 0, 1.0))


def command_goes_silent(supervisor):
    supervisor.observe(0.3, at(0.3))
    supervisor.step(0.3)


def estimate_repeats(supervisor):
    for now in (0.1, 0.2, 0.3):
        supervisor.observe(now, at(0.0))
        supervisor.decide(now, WISH, 0.0)


def estimate_is_nan(supervisor):
    for now in (0.1, 0.2, 0.3):
        supervisor.observe(now, at(now, north=np.nan))
        supervisor.decide(now, WISH, now)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (command_goes_silent, "command is stale"),
        (estimate_repeats, "estimate is stale"),
        (estimate_is_nan, "estimate is stale"),
        (lambda supervisor: supervisor.decide(0.1, WISH * np.nan, 0.0), "not finite"),
        (lambda supervisor: supervisor.decide(0.1, WISH, -1.0), "answers a stale estimate"),
        (lambda supervisor: supervisor.observe(0.1, at(5.0, north=0)), "clock jumped"),
        (lambda supervisor: supervisor.stop(), "stopped by the operator"),
    ],
)
def test_a_fault_gives_neutral_until_the_operator_engages_again(engaged, fault, reason):
    fault(engaged)
    assert reason in engaged.reason
    assert_array_equal(run_until(engaged, 1), 0)
    assert engaged.engage(1.0)
    assert engaged.engagements == 2
    assert engaged.decide(1.0, WISH, 1.0).any()


def test_a_silent_velocity_gives_way_to_holding_where_it_got_to(engaged):
    assert engaged.steer(0.0, Reference([0.2, 0, 0, 0, 0, 0]))
    run_until(engaged, 0.4)
    assert engaged.reference.position is None
    run_until(engaged, 1)
    assert_array_equal(engaged.reference.velocity, 0)
    assert engaged.reference.position[0] == pytest.approx(0.5, abs=0.11)


@pytest.mark.parametrize(
    "bad",
    [Reference([np.nan] * 6), Reference(position=(np.inf, 0, 0)), Reference(attitude=(0, 0, 0, 0))],
)
def test_a_senseless_setpoint_changes_nothing(engaged, bad):
    before = engaged.reference
    assert not engaged.steer(0.0, bad)
    assert engaged.reference is before

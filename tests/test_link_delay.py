"""The link's delay and its stalls, between the bridge and an autopilot."""

import numpy as np
import pytest
from scipy.signal import butter, lfilter

from rig import Rig
from wavehold.ardusub.accel_filter import AccelLead
from wavehold.ardusub.delay import LinkDelay
from wavehold.core.settings import changed
from wavehold.sim.sitl.cosim import AUTOPILOT_DELAY
from wavehold.vehicle.parameters import load_vehicle


class Tether:
    """Holds up what the autopilot sends by `delay`, and both directions `until` some time."""

    def __init__(self, rig, delay=0.0):
        self.until, self.uplink_stalls, self._rig, self._delay = 0.0, True, rig, delay
        self._up, self._down, self._step, rig.sim.step = [], [], rig.sim.step, self.step

    def step(self, uplink):
        now, self._up = self._rig.t, self._up + uplink
        stalled, passed = now < self.until, []
        if not (stalled and self.uplink_stalls):
            passed, self._up = self._up, []
        truth, dvl, downlink = self._step(passed)
        self._down.append((now + self._delay, downlink))
        due = 0 if stalled else sum(t <= now + 1e-9 for t, _ in self._down)
        arrived, self._down = self._down[:due], self._down[due:]
        return truth, dvl, b"".join(data for _, data in arrived)


def flying(delay, back=0.0):
    link, thrusters = {"jitter": 0}, {"command_delay": delay}
    rig = Rig(
        controller="lstm-mpc", vehicle=changed(load_vehicle(), link=link, thrusters=thrusters)
    )
    return rig, Tether(rig, back)


@pytest.mark.parametrize(("delay", "back"), [(0.015, 0), (0.11, 0), (0.06, 0.05)])
def test_the_controller_is_told_the_links_delay_and_finds_only_the_rest(delay, back):
    (rig, _), told = flying(delay, back), []
    step = rig.controller.step
    rig.controller.step = lambda state, wanted: told.append(state.latency) or step(state, wanted)
    assert rig.hold(20).pipeline.notices == []
    assert np.mean(told) == pytest.approx(delay + back - AUTOPILOT_DELAY, abs=0.004)
    assert np.ptp(told) < 0.001
    # The autopilot's own part is its gyros' filter and the wait for its next look at the channels.
    assert rig.controller.tuner.identifier.fit.delay == pytest.approx(0.022, abs=0.015)
    assert np.abs(rig.velocity(rig.t - 10)[:, :3]).mean() < 0.018


@pytest.mark.parametrize(("seconds", "both_ways"), [(0.12, True), (0.3, True), (0.7, False)])
def test_a_stall_does_not_end_the_hold(seconds, both_ways):
    """A longer one on the way up fires the autopilot's failsafe."""
    rig, tether = flying(0.05)
    tether.uplink_stalls, before = both_ways, rig.hold(3).bridge.delay
    for _ in range(4):
        tether.until = rig.t + seconds
        rig.run(seconds)
        assert seconds < 0.5 or not rig.sim.pwm.any()
        assert rig.run(2.01).supervisor.mode == "engaged", rig.supervisor.reason
    assert rig.bridge.driver.driving
    assert rig.bridge.delay == pytest.approx(before, abs=0.001)


def test_the_delay_is_steady_under_jitter_and_stalls_and_follows_a_jump_within_a_second():
    delay, rng, found = LinkDelay(), np.random.default_rng(0), []
    samples = np.repeat([0.04, 0.1], 600) + rng.uniform(0, 0.03, 1200)
    samples[300:310] += np.arange(10, 0, -1) / 10
    for sample in samples:
        delay.add(sample)
        found.append(delay.seconds)
    assert np.abs(np.array(found[100:600]) - 0.055).max() < 0.004
    assert np.abs(np.diff(found[100:600])).max() < 0.001
    assert np.abs(np.array(found[610:]) - 0.115).max() < 0.01


@pytest.mark.parametrize("cutoff", [10, 20])
def test_the_accelerometers_filter_is_undone_for_slow_motion(cutoff):
    t, lead = np.arange(2000) / 1000, AccelLead()
    true = np.sin(5 * t)
    filtered = lfilter(*butter(2, cutoff, fs=1000), true)
    found = [lead.step(t[n], (filtered[n], 0, 0), cutoff)[0] for n in range(0, 2000, 10)]
    assert np.abs(filtered - true)[500:].max() > 0.05
    assert np.abs(found - true[::10])[50:].max() < 0.01


def test_the_default_hold_is_steady_on_a_light_vehicle_behind_the_autopilot(rig, ardusub):
    held = rig(ardusub, "lstm-mpc", true_vehicle=load_vehicle("bluerov2-heavy-wu"), seed=2003)
    assert held.hold(40).pipeline.notices == []
    assert np.abs(held.velocity(held.t - 20)[:, :3]).mean() < 0.012

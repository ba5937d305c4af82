"""The library's rig, with parts that can die and a record of what it sent."""

import numpy as np

from wavehold.ardusub.checks import Setup
from wavehold.control.registry import find_controller, make_controller
from wavehold.control.settings import load_control
from wavehold.logs.log import motion_log
from wavehold.sim import plant
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import load_sea
from wavehold.sim.sitl import rig
from wavehold.sim.sitl.cosim import CoSimulation, co_simulate
from wavehold.vehicle.parameters import load_vehicle


class Rig(rig.Rig):
    def __init__(
        self,
        firmware="stand-in",
        controller="pid",
        *,
        model=None,
        sea="basin-irregular",
        vehicle=None,
        true_vehicle=None,
        settings=None,
        seed=11,
        voltage=16.0,
        dvl_over_mavlink=False,
        **setup,
    ):
        self.vehicle, self.settings = vehicle or load_vehicle(), settings or load_control()
        sea = load_sea(sea) if isinstance(sea, str) else sea
        scenario = Scenario(sea, self.vehicle, seed, 400, true_vehicle=true_vehicle)
        if isinstance(firmware, str):
            mode = find_controller(controller).autopilot_mode
            sim = co_simulate(
                scenario, firmware, self.settings, mode, voltage, True, dvl_over_mavlink
            )
        else:
            sim = CoSimulation(scenario, firmware, voltage, None, dvl_over_mavlink)
        made = make_controller(controller, model, self.vehicle, self.settings, gentle=True, seed=0)
        used = getattr(made, "model", None)
        super().__init__(sim, made, Setup(self.vehicle, self.settings, used, **setup), sea.density)
        stage = self.pipeline.controller
        stage.step = lambda state, step=stage.step: (
            None if "controller" in self.dead else step(state)
        )
        self.dead = set()
        self.outputs, self.sent, self.steps, self.extra_uplink = [], [], [], []

    def _uplink(self):
        packets = [] if "bridge" in self.dead else super()._uplink()
        self.sent += [(self.t, packet) for packet in packets]
        extra, self.extra_uplink = self.extra_uplink, []
        return extra + ([] if "uplink" in self.dead else packets)

    def _step_bridge(self, downlink):
        self.outputs.append(self.sim.pwm)
        if "bridge" not in self.dead:
            super()._step_bridge(downlink)

    def _report_autopilot(self):
        if "bridge" not in self.dead:
            super()._report_autopilot()

    def _supervise(self):
        if "supervisor" not in self.dead:
            super()._supervise()

    def _control(self, state):
        if "supervisor" not in self.dead and (command := super()._control(state)):
            self.steps.append([state.t, *state.velocity, *command.axes])

    def seconds_to_neutral(self, since):
        """From `since` to the last tick with any thrust."""
        return self.truths[np.flatnonzero(np.any(self.outputs, axis=1))[-1]][plant.TIME] - since

    def log(self):
        steps = np.array(self.steps)
        return motion_log("rig", steps[:, 0], steps[:, 1:7], steps[:, 7:])

"""The simulated vehicle of `fly --sim`: in real time, in a process of its own, behind MAVLink."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from typing import NamedTuple

from wavehold.control.settings import ControlSettings
from wavehold.core.state import Array
from wavehold.pilot.channel import Channel, Pipe
from wavehold.sim.plant import TIME
from wavehold.sim.scenario import MAX_DURATION, Scenario
from wavehold.sim.sea import RECORD_MAX_DURATION, Sea, record_length
from wavehold.sim.sitl.cosim import STAND_IN, CoSimulation, choose_firmware, co_simulate
from wavehold.sim.sitl.live import Port, step_through
from wavehold.vehicle.parameters import Vehicle

# After a longer pause, such as a laptop's sleep, it carries on and does not catch up.
MAX_LAG = 0.5
# A real vehicle is system 1. A ground station would take a second one for the same vehicle.
PRACTICE_SYSTEM = 200


class Practice(NamedTuple):
    sea: Sea
    vehicle: Vehicle
    settings: ControlSettings
    ports: tuple[int, ...]  # ours, and then any ground station's
    system: int
    seed: int = 0

    def scenario(self) -> Scenario:
        sea, duration = self.sea, MAX_DURATION
        if sea.record:
            duration = min(
                record_length(sea.record, sea.record_map) - sea.record_start, RECORD_MAX_DURATION
            )
        return Scenario(sea, self.vehicle, self.seed, duration)


def run_in_real_time(
    sim: CoSimulation, ports: tuple[int, ...], carry_on: Callable[[Array], bool]
) -> None:
    """Arms the vehicle, and steps it until `carry_on`, which is given the truth, says no."""
    with ExitStack() as stack:
        stack.enter_context(closing(sim))
        opened = [stack.enter_context(closing(Port(number))) for number in ports]
        sim.boot()
        sim.step([])  # loads the kernels before the clock runs
        sim.station.arm()
        due = time.perf_counter()
        while carry_on(step_through(sim, opened)[0]):
            due = max(due + sim.plant.tick, (now := time.perf_counter()) - MAX_LAG)
            time.sleep(max(due - now, 0.0))


def run_practice(practice: Practice, lifeline: Pipe) -> None:
    """Until the sea runs out, or the other end of `lifeline` closes."""
    scenario, ended = practice.scenario(), threading.Event()
    Channel(lifeline, lambda _: ended.set())
    ardusub = choose_firmware(os.environ.get("ARDUSUB") or STAND_IN)
    sim = co_simulate(
        scenario, ardusub, practice.settings, dvl_over_mavlink=True, system=practice.system
    )

    def carry_on(truth: Array) -> bool:
        if not sim.pwm.any():  # nobody is at the sticks to keep it from floating up
            sim.trim()
        return not ended.is_set() and truth[TIME] < scenario.duration

    run_in_real_time(sim, practice.ports, carry_on)

"""How much of a swell's surge and sway the hold leaves without a DVL."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wavehold.control.registry import make_controller
from wavehold.control.settings import ControlSettings
from wavehold.sim.envelope import Conditions
from wavehold.sim.loop import Step, simulate
from wavehold.sim.plant import POSITION
from wavehold.sim.run import Run
from wavehold.studies.candidate import Candidate
from wavehold.studies.envelope.runs import FREE, OURS, SETTLING_TIME, TESTED, built

# Nothing is tuned on these.
SEEDS = (9300, 9301, 9302, 9303)
# For each wave period, the most that may be left.
LIMITS = {5.0: 0.3, 9.0: 0.45}
SECONDS = 120.0


class Left(NamedTuple):
    share: float  # of the uncontrolled vehicle's surge and sway
    drift: float  # the steady speed through the water, in m/s
    final_mode: str


def _swing(run: Run, since: float) -> float:
    level = run.velocity[run.t > since, :2]
    return float(np.abs(level - level.mean(axis=0)).mean())


def run_without_dvl(
    settings: ControlSettings, job: tuple[Conditions, int], tested: Candidate = OURS
) -> Left:
    """The mean absolute surge and sway about their means, from 20 s after engaging.

    `job` is the conditions, whose DVL is taken away, and the seed.
    """
    scenario = replace(job[0], dvl_loss=1.0).scenario(job[1], SECONDS)
    waited = 0.0

    def on_step(step: Step) -> None:
        nonlocal waited
        if not step.pipeline.supervisor.engagements:
            waited = step.t

    with built(TESTED, tested, scenario, settings) as controller:
        held = simulate(scenario, controller, settings, on_step=on_step, keep_going=True)
    adrift = replace(scenario.trimmed(), sensing="exact")
    free = simulate(adrift, make_controller(FREE), monitors=[])
    since = min(waited, SECONDS / 2) + SETTLING_TIME
    settled = held.t > since
    travel = np.diff(held.truth[settled][[0, -1], POSITION : POSITION + 2], axis=0)[0]
    drift = travel / np.ptp(held.t[settled]) - scenario.sea.current
    return Left(
        _swing(held, since) / _swing(free, since), float(np.linalg.norm(drift)), held.final_mode
    )

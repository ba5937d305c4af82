"""From logs to the fit that the self-tuning MPC starts from, found as it would find it."""

import statistics
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from rosbags.serde import SerdeError

from wavehold.control.self_tuning.dynamics import Dynamics
from wavehold.control.self_tuning.fit import Fit, first_guess
from wavehold.control.self_tuning.history import History
from wavehold.control.self_tuning.identifier import LEAST, Identifier
from wavehold.control.self_tuning.response import PERIOD
from wavehold.control.self_tuning.tuner import CROSSOVER, SEA_TRUSTED, SURE
from wavehold.core.state import Array
from wavehold.learning.dataset import slowest_signal, stretches
from wavehold.logs.bag_log import bag_files, open_storage
from wavehold.logs.log import RATE_TOLERANCE, Log
from wavehold.messages.types import DELAY_TOPIC, decode
from wavehold.models.motion import Sampling
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.thrust import ThrustMap

RATE = round(1 / PERIOD)
LONGEST = 90 * RATE  # steps of a stretch that are used, which is more than a fit remembers
MAX_TRIES = 5


def logged_link_delay(path: Path, log: Log) -> float:
    """What the bridge measured during a bag's run. A hold measures that anew, so no fit has it."""
    names = [name for name in log.counts if name.endswith(f"/{DELAY_TOPIC}")]
    delays = []
    with ExitStack() as stack, suppress(SerdeError):
        for file in bag_files(path) if len(names) == 1 else ():
            for _, _, message in open_storage(file, stack).messages(names):
                delays.append(decode(DELAY_TOPIC, message).data)
    return float(statistics.median([each for each in delays if 0 < each < 1] or [0.0]))


def physical_fit(
    logs: Sequence[Log], vehicle: Vehicle, link_delays: Sequence[float] | None = None
) -> Fit | None:
    """That of the newest stretch which makes it sure. A slower log than the MPC's gives none."""
    thrust = ThrustMap(vehicle.thrusters)
    parts = [
        (part[-LONGEST:], link_delay)
        for log, link_delay in zip(logs, link_delays or [0.0] * len(logs), strict=True)
        if slowest_signal(log).rate > RATE * (1 - RATE_TOLERANCE)
        for part in stretches(log, Sampling(RATE), 6, None)
        if len(part) > 2 * SEA_TRUSTED
    ]
    for part, link_delay in parts[::-1][:MAX_TRIES]:
        fit = _identify(part, link_delay, vehicle, thrust)
        if Dynamics(fit, thrust).uncertainty()[thrust.mixer.actuated, CROSSOVER].max() < 2 * SURE:
            return fit
    return None


def _identify(samples: Array, latency: float, vehicle: Vehicle, thrust: ThrustMap) -> Fit:
    velocities, forces = samples[:, :6], thrust.forces(thrust.mixer.mix(samples[:, 6:]))
    guess = first_guess(vehicle.body.total_inertia(), forces.shape[1])
    history = History(velocities[0], forces[0])
    identifier = Identifier(thrust.driven_allocation, guess)
    for answer, velocity in zip(forces[:-1], velocities[1:], strict=True):
        history.command(answer, latency)
        history.advance(velocity)
        if history.steps > 0 and history.steps % LEAST == 0:
            for _ in identifier.update(history):
                pass
    return identifier.fit

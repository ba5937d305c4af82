"""Whether a log can train a model: its excitation, its delay and its usable length."""

from typing import Any

import numpy as np

from wavehold.core.errors import WaveholdError
from wavehold.core.state import AXES
from wavehold.learning.delay import estimate_delay
from wavehold.learning.excitation import excited_axes
from wavehold.learning.preparation import left_to_pid, prepare
from wavehold.learning.settings import load_training
from wavehold.logs.inspection import describe_log
from wavehold.logs.log import Log
from wavehold.vehicle.parameters import Vehicle
from wavehold.vehicle.thrust import ThrustMap


def inspect_log(log: Log, vehicle: Vehicle) -> dict[str, Any]:
    """`describe_log`, with the findings that matter for training."""
    thrust = ThrustMap(vehicle.thrusters)
    try:
        data = prepare([log], vehicle, load_training())
        left = left_to_pid(data.unlearnable, vehicle)
        usable = {"rate": data.sampling.rate, "seconds": data.seconds, "left_to_pid": left}
        training = {"possible": True, "reason": "", **usable}
    except WaveholdError as error:
        training = {"possible": False, "reason": str(error).removeprefix(f"{log.name}: ")}
    excited = np.zeros(6, dtype=bool)
    if log.has("command"):
        excited = excited_axes(log.signals["command"].values, thrust)
    return describe_log(log) | {
        "excited": dict(zip(AXES, excited.tolist(), strict=True)),
        "delay": estimate_delay(log, thrust),
        "training": training,
    }

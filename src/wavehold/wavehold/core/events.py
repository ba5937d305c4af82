"""What can happen to a hold. Code reads an event's code, and people read its sentence."""

from enum import Enum
from typing import NamedTuple


class Code(Enum):
    """Each value is the sentence, with `{}` for the event's detail."""

    # From a controller
    WARMING_UP = "gathering history; pid is in control"
    AXES_LEFT_TO_PID = "training left {} to the pid"
    BAD_INPUT = "the state or the reference is not a usable number"
    MODEL_MISFIT = "the model does not predict this vehicle in this sea"
    BAD_PREDICTION = "the model's prediction is not finite"
    SOLVER_FAILED = "the solver gave no plan: {}"
    CONTROLLER_ERROR = "the controller failed: {}"
    FALLBACK = "the supervisor took it out of the loop"
    # From the estimator
    DVL_DROPPED = "the DVL is dropped: {}"
    PRESSURE_DROPPED = "the pressure sensor is dropped: {}"
    POSE_DROPPED = "motion capture is dropped: {}"
    COMPASS_TURNED = "the compass turned and the gyro did not, so north stays where it was"
    # From the supervisor
    NOT_ENGAGED = "not engaged yet"
    ENGAGED = "engaged by the operator"
    RETURNED = "the controller is back in charge"
    STOPPED = "stopped by the operator"
    SHUTTING_DOWN = "the supervisor is shutting down"
    NO_ESTIMATE = "there is no fresh estimate"
    ESTIMATE_SETTLING = "the estimate is still settling"
    ESTIMATE_STALE = "the estimate is stale"
    ESTIMATE_JUMPED = "the estimate jumped"
    COMMAND_STALE = "the controller's command is stale"
    COMMAND_LATE = "the controller's command answers a stale estimate"
    COMMAND_NOT_FINITE = "the controller's command is not finite"
    LEAK = "there is a leak"
    LOW_BATTERY = "the battery is low"
    BRIDGE_SILENT = "the bridge is silent"
    BRIDGE_BLOCKED = "{}"
    # From its monitors
    TILT = "the tilt is {} degrees, past safety.max_tilt"
    SPEED = "the speed is {} m/s, past safety.max_speed"
    TURN_RATE = "the turn rate is {} deg/s, past safety.max_rate"
    DEPTH = "the depth is {} m, outside safety.min_depth to max_depth"
    OSCILLATION = "the vehicle oscillates"
    DEAD_THRUSTER = "a thruster seems dead, or the tether snagged"
    LEFT_GEOFENCE = "the vehicle left the identification run's box"
    NO_GEOFENCE = (
        "with no DVL, nothing keeps an identification run in its box; see identify.without_position"
    )


class Event(NamedTuple):
    code: Code
    detail: str = ""

    def __str__(self) -> str:
        return self.code.value.format(self.detail)

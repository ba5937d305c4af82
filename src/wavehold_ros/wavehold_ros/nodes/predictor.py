"""The model off the control path: the prediction service, and online learning."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, Vector3

from wavehold.control.self_tuning.model import is_self_tuning
from wavehold.core.errors import WaveholdError
from wavehold.core.frames import flip_body
from wavehold.core.state import Array
from wavehold.messages.control import command_from, decode_command, status_from
from wavehold.messages.geometry import attitude_from, velocity_from
from wavehold.messages.odometry import decode_state
from wavehold.messages.types import time_from
from wavehold.models.motion import SHIPPED_MODEL, Model, load_model
from wavehold.models.online import OnlineLearner
from wavehold.models.query import predict_velocities
from wavehold.runtime.stages import LearningStage
from wavehold.util.scheduling import give_way
from wavehold_ros.node import OK, Health, VehicleNode
from wavehold_ros.weights import TOPIC, encode_weights

# Messages that may wait while an update is worked out.
QUEUE = 50


def _vector(values: Array) -> Any:
    return Vector3(**dict(zip("xyz", flip_body(values.tolist()), strict=True)))


class PredictorNode(VehicleNode):
    name = "predictor"

    def __init__(self) -> None:
        super().__init__()
        given = self.arguments.model
        # What a self-tuning hold has learned holds no motion model.
        self._model = load_model(given if given and not is_self_tuning(given) else SHIPPED_MODEL)
        settings = self.arguments.control_settings()
        self._answered = 0
        self.serve_raw("predict", self._on_request)
        self._learner: OnlineLearner | None = None
        if self.arguments.predictor_learns(settings):
            give_way(5)
            self._learner = OnlineLearner(self._model, settings.online, settings.mpc.extra_delay)
            self._stage, self._weights = LearningStage(self._learner, QUEUE), self.publisher(TOPIC)
            self.subscribe("status", self._on_status)
            self.subscribe_raw("odometry", self._on_odometry, depth=QUEUE)
            self.subscribe_raw("command", self._on_command, depth=QUEUE)

    def _on_status(self, message: Any) -> None:
        self._use(time_from(message), self._stage.on_status(status_from(message)))

    def _on_command(self, data: bytes) -> None:
        self._stage.commands.append(decode_command(data))

    def _on_odometry(self, odometry: bytes) -> None:
        state = decode_state(odometry)
        self._use(state.t, self._stage.on_state(state))

    def _use(self, t: float, model: Model | None) -> None:
        if model and self._learner:
            self._model = model
            self._weights.publish(encode_weights(t, model, model is not self._learner.trained))

    def _on_request(self, request: Any, response: Any) -> Any:
        response.period, response.window = self._model.period, self._model.window
        try:
            velocities = predict_velocities(
                self._model,
                np.array([velocity_from(twist) for twist in request.past_velocities]),
                np.array([attitude_from(quaternion) for quaternion in request.past_attitudes]),
                np.array([command_from(command) for command in request.past_commands]),
                np.array([command_from(command) for command in request.planned_commands]),
            )
        except WaveholdError as error:
            response.message = str(error)
            return response
        response.velocities = [
            Twist(linear=_vector(row[:3]), angular=_vector(row[3:])) for row in velocities
        ]
        response.success, self._answered = True, self._answered + 1
        return response

    def health(self) -> Health:
        values = {"answered": self._answered, "model_sha256": self._model.sha256}
        if learner := self._learner:
            values |= {name: getattr(learner, name) for name in ("updates", "rollbacks", "faults")}
        return OK, "learning" if learner else "serving", values


if __name__ == "__main__":
    PredictorNode.main()

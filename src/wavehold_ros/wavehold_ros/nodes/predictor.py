"""The prediction service: past motion and planned commands in, future velocities out."""

from typing import Any

import numpy as np
from geometry_msgs.msg import Twist, Vector3
from wavehold_interfaces.srv import Predict

from wavehold.errors import WaveholdError
from wavehold.frames import flip_body
from wavehold.learning.model import SHIPPED_MODEL, load_model
from wavehold.learning.query import predict_velocities
from wavehold.logs.messages import attitude_from, command_from, velocity_from
from wavehold.state import Array
from wavehold_ros.node import OK, Health, Node


def _vector(values: Array) -> Any:
    return Vector3(**dict(zip("xyz", flip_body(values.tolist()), strict=True)))


class PredictorNode(Node):
    name = "predictor"

    def __init__(self) -> None:
        super().__init__()
        self._model = load_model(self.arguments.model or SHIPPED_MODEL)
        self._answered = 0
        self.ros.create_service(Predict, "predict", self._on_request)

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
        return OK, "serving", {"answered": self._answered, "model_sha256": self._model.sha256}


main = PredictorNode.main

if __name__ == "__main__":
    main()

"""Follows a vehicle's fixes, and goes on saying where it is once they stop."""

from typing import Any

from wavehold.forecast.live import LiveForecast
from wavehold.forecast.messages import NO_FIX
from wavehold.forecast.model import load_forecast_model
from wavehold.forecast.settings import NodeSettings
from wavehold.messages.geometry import attitude_from
from wavehold.messages.odometry import decode_state
from wavehold.messages.types import time_from
from wavehold_ros.node import OK, WARN, Health, Node

DEPTH = 50  # messages that may queue


class ForecastNode(Node[NodeSettings]):
    name, kind = "forecast", NodeSettings

    def __init__(self) -> None:
        super().__init__()
        model = load_forecast_model(self.arguments.model) if self.arguments.model else None
        self._live = LiveForecast(model, self.arguments)
        topics = "forecast/fix", "forecast/path", "forecast/area"
        self._out = {topic: self.publisher(topic) for topic in topics}
        self.subscribe("fix", self._on_fix, DEPTH)
        self.subscribe_raw("odometry", self._on_odometry, DEPTH)
        self.subscribe("imu/data", self._on_imu, DEPTH)
        self.subscribe("attitude", self._on_attitude, DEPTH)
        self.every(1 / self.arguments.rate, self._publish)

    def _on_fix(self, message: Any) -> None:
        if message.status.status > NO_FIX:
            fix = message.latitude, message.longitude, message.altitude
            self._live.on_fix(self.now(), time_from(message), *fix)

    def _on_odometry(self, data: bytes) -> None:
        self._live.on_odometry(self.now(), decode_state(data))

    def _on_imu(self, message: Any) -> None:
        if message.orientation_covariance[0] != -1:  # -1 means that it has no orientation
            attitude = attitude_from(message.orientation)
            self._live.on_attitude("imu/data", self.now(), time_from(message), attitude)

    def _on_attitude(self, message: Any) -> None:
        attitude = attitude_from(message.quaternion)
        self._live.on_attitude("attitude", self.now(), time_from(message), attitude)

    def _publish(self) -> None:
        for topic, message in self._live.step(self.now()).items():
            self._out[topic].publish(message)

    def health(self) -> Health:
        level = OK if self._live.status == "following" else WARN
        return level, self._live.status, self._live.details


if __name__ == "__main__":
    ForecastNode.main()

"""Sensor messages in; odometry and the odom to base_link transform out."""

import math
import time
from functools import partial

from wavehold.estimation.estimator import Estimator
from wavehold.estimation.sensors import SENSORS
from wavehold.messages.control import decode_applied, encode_dropped
from wavehold.messages.odometry import encode_odometry, encode_transform
from wavehold.messages.sensors import SENSOR_TOPICS, decode_readings
from wavehold.messages.types import DROPPED_TOPIC
from wavehold.runtime.stages import EstimatorStage
from wavehold.sim.sea import load_sea
from wavehold_ros.node import ERROR, OK, WARN, Health, VehicleNode

SILENCE = 1.0
TRANSFORM_PERIOD = 0.035


class EstimatorNode(VehicleNode):
    name = "estimator"

    def __init__(self) -> None:
        super().__init__()
        model, vehicle, _ = self.arguments.parts()
        # Each estimate wakes three nodes, so on a vehicle publish only at the rate that is needed.
        needed = model.period / max(model.sampling.inputs, 2) - 0.5 / vehicle.imu.rate
        self._estimator = Estimator(vehicle, load_sea(self.arguments.sea).density)
        self._stage = EstimatorStage(self._estimator, needed if self.arguments.link else 0.0)
        self._imu_arrival = self._transform_time = -math.inf
        self._odometry, self._tf = self.publisher("odometry"), self.publisher("tf")
        self._dropped, self._announced = self.publisher(DROPPED_TOPIC), self._estimator.dropped
        self._dropped.publish(encode_dropped(self._announced))
        for topic in SENSOR_TOPICS:
            self.subscribe_raw(topic, partial(self._on_sensor, topic), depth=20)
        self.subscribe_raw("command", self._on_applied)

    def _on_applied(self, data: bytes) -> None:
        if (axes := decode_applied(data)) is not None:
            self._stage.applied(axes)

    def _on_sensor(self, topic: str, data: bytes) -> None:
        if topic == "imu/data":
            self._imu_arrival = time.monotonic()
        if state := self._stage.step(decode_readings(topic, data)):
            self._odometry.publish(encode_odometry(state, self._estimator.covariance))
            if not 0 <= state.t - self._transform_time < TRANSFORM_PERIOD:
                self._transform_time = state.t
                self._tf.publish(encode_transform(state))
        if (dropped := self._stage.dropped) != self._announced:
            self._announced = dropped
            self._dropped.publish(encode_dropped(dropped))

    def health(self) -> Health:
        if self._estimator.lost:
            return ERROR, "no usable pressure, so no odometry", {}
        if (state := self._stage.state) is None:
            return WARN, "waiting for imu/data, a heading in it, and pressure", {}
        values: dict[str, float] = {
            f"{name}_rejected": self._estimator.rejected(name) for name in SENSORS
        }
        if time.monotonic() - self._imu_arrival > SILENCE:
            return ERROR, "imu/data is silent", values
        values |= {"aided": state.aided, "headed": state.headed}
        values["wave_period_s"] = round(self._estimator.wave_period, 1)
        if self._announced:
            return WARN, "; ".join(map(str, self._announced)), values
        if not state.aided:
            text = "no dvl/twist or external_pose: surge and sway in the wave band only"
            return WARN, text, values
        return OK, "tracking", values


if __name__ == "__main__":
    EstimatorNode.main()

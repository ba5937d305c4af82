"""The bag of a simulated run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from wavehold.logs.bag import BagWriter
from wavehold.messages.control import encode_command
from wavehold.messages.guidance import encode_supervision
from wavehold.messages.odometry import encode_odometry
from wavehold.messages.sensors import encode_readings
from wavehold.sim.experiment import OnStep
from wavehold.sim.loop import Step
from wavehold.sim.plant import state_of


@contextmanager
def recording(folder: Path, description: dict[str, Any]) -> Iterator[OnStep]:
    """Writes a bag with the topics that the same run over ROS would have had."""
    last_status, arrival = None, 0.0

    def record(step: Step) -> None:
        nonlocal last_status, arrival
        for topic, stamp, message in encode_readings(step.readings):
            arrival = max(arrival, stamp)  # a late reading is logged when it arrived
            bag.write(topic, arrival, message)
        t, status, command = step.t, step.pipeline.status, step.pipeline.command
        if status != last_status:
            for topic, message in encode_supervision(t, description["controller"], status):
                bag.write(topic, t, message)
        last_status = status
        if step.is_row:
            bag.write("ground_truth", t, encode_odometry(state_of(step.plant.truth)))
            if step.state:
                bag.write("odometry", t, encode_odometry(step.state))
            if status.engagement:
                bag.write("command", t, encode_command(t, *command[1:]))

    with closing(BagWriter(folder, description)) as bag:
        yield record

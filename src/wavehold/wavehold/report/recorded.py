"""The report of a dive that `fly` or a ROS graph has recorded."""

from pathlib import Path

from wavehold.learning.inspection import inspect_log
from wavehold.logs.log import Log
from wavehold.report.logs import write_inspection
from wavehold.vehicle.parameters import load_vehicle, stored_vehicle


def write_dive_report(path: Path, log: Log) -> None:
    flown = log.settings.get("vehicle")
    vehicle = stored_vehicle(flown, log.name) if flown else load_vehicle()
    write_inspection(path, log, inspect_log(log, vehicle))

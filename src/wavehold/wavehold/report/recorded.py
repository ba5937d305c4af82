"""The report of a dive that `fly` or a ROS graph has recorded."""

from pathlib import Path

from wavehold.learning.inspection import inspect_log
from wavehold.logs.log import Log
from wavehold.logs.vehicle import logged_vehicle
from wavehold.report.logs import write_inspection


def write_dive_report(path: Path, log: Log) -> None:
    write_inspection(path, log, inspect_log(log, logged_vehicle(log)))

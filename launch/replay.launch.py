"""Replay a log through a controller: ros2 launch wavehold_ros replay.launch.py log:=FILE"""

from wavehold_ros.launching import describe


def generate_launch_description():
    return describe("replay")

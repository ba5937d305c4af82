"""Rehearse against ArduSub SITL: ros2 launch wavehold_ros sitl.launch.py [name:=value ...]"""

from wavehold_ros.launching import describe


def generate_launch_description():
    return describe("sitl")

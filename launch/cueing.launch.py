"""Drive a motion platform: ros2 launch wavehold_ros cueing.launch.py [name:=value ...]"""

from wavehold_ros.launching import describe


def generate_launch_description():
    return describe("cueing")

"""Hold a real vehicle, once engaged: ros2 launch wavehold_ros vehicle.launch.py [name:=value]"""

from wavehold_ros.launching import describe


def generate_launch_description():
    return describe("vehicle")

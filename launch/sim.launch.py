"""Hold a simulated vehicle in waves: ros2 launch wavehold_ros sim.launch.py [name:=value ...]"""

from wavehold_ros.launching import describe


def generate_launch_description():
    return describe("sim")

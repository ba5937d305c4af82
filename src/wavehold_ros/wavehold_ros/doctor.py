"""`wavehold doctor --link mavros`, which needs ROS for its link."""

import json
import os
import sys

import rclpy

from wavehold.cli.doctor import Request, run_doctor
from wavehold.errors import WaveholdError
from wavehold_ros.arguments import DISCOVERY_VARIABLE
from wavehold_ros.discovery import limit_discovery
from wavehold_ros.mavros_link import open_link


def main(request: str) -> int | str:
    limit_discovery(os.environ.get(DISCOVERY_VARIABLE))
    rclpy.init(args=[])
    try:
        return run_doctor(Request(**json.loads(request)), open_link)
    except (WaveholdError, OSError) as error:
        return f"error: {error}"
    finally:
        rclpy.try_shutdown()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))

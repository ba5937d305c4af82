#!/bin/sh
# Linked as `wavehold` and `ros2`, since `docker exec` runs no entry point and sources nothing.
set -e
. /opt/ros/jazzy/setup.sh
. /wavehold/.venv/env.sh

name=$(basename "$0")
if [ "$name" = ros2 ]; then
    # ROS's own Python lacks the packages that our launch files import.
    exec python /opt/ros/jazzy/bin/ros2 "$@"
fi
exec "$VIRTUAL_ENV/bin/$name" "$@"

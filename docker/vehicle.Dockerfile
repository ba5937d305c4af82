# The vehicle graph on official ROS 2 Jazzy, for amd64 and arm64. See docs/docker.md.
FROM ros:jazzy-ros-base

# mavros does not start without the geoid.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        bzip2 geographiclib-tools python3-dev python3-serial python3-venv ros-jazzy-mavros wget \
    && rm -rf /var/lib/apt/lists/* \
    && geographiclib-get-geoids egm96-5

# numba keeps kernels for one CPU, and the builder's is not the vehicle's.
ENV NUMBA_CPU_NAME=generic \
    OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1 \
    PIP_NO_CACHE_DIR=1 \
    XDG_CACHE_HOME=/var/cache

WORKDIR /wavehold
COPY . .
RUN . /opt/ros/jazzy/setup.sh \
    && make setup \
    && . .venv/env.sh \
    && python docker/precompile.py \
    && ln -s /wavehold/docker/in-workspace.sh /usr/local/bin/wavehold \
    && ln -s /wavehold/docker/in-workspace.sh /usr/local/bin/ros2

WORKDIR /data
RUN ros2 launch wavehold_ros vehicle.launch.py --show-args
VOLUME /data

# `ros2 launch` shuts its nodes down on SIGINT, but abandons them on SIGTERM.
STOPSIGNAL SIGINT
# The base image's entry point would put ROS's own `ros2` ahead of ours.
ENTRYPOINT []
CMD ["ros2", "launch", "wavehold_ros", "vehicle.launch.py"]

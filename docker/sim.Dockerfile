# The simulation on official ROS 2 Jazzy. See docs/docker.md.
FROM ros:jazzy-ros-base

RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*

ENV NUMBA_CPU_NAME=generic \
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
STOPSIGNAL SIGINT
# The base image's entry point would put ROS's own `ros2` ahead of ours.
ENTRYPOINT []
CMD ["wavehold", "up", "sim", "duration:=30"]

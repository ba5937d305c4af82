# The simulation on official ROS 2 Jazzy. From the repository's root:
#   docker build -f docker/sim.Dockerfile -t wavehold-sim .
#   docker run --rm -v "$PWD/runs:/wavehold/runs" wavehold-sim
FROM ros:jazzy-ros-base

RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-dev python3-venv \
    && rm -rf /var/lib/apt/lists/*

WORKDIR /wavehold
COPY . .
RUN . /opt/ros/jazzy/setup.sh && make setup

CMD ["make", "demo"]

# `wavehold fly` as a BlueOS extension, for arm64 and amd64. See docs/docker.md.
FROM python:3.12-slim AS build

COPY . /wavehold
RUN python -m venv /opt/wavehold \
    && /opt/wavehold/bin/pip install --only-binary :all: --constraint /wavehold/constraints.txt /wavehold

FROM python:3.12-slim

COPY --from=build /opt/wavehold /opt/wavehold
# The secret is in the state folder, and must outlast the container.
ENV OMP_NUM_THREADS=1 \
    OPENBLAS_NUM_THREADS=1 \
    PATH=/opt/wavehold/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    XDG_CACHE_HOME=/data/cache \
    XDG_STATE_HOME=/data/state

WORKDIR /data
RUN wavehold fly --help
VOLUME /data

LABEL version="0.5.0"
LABEL type="tool"
LABEL tags='["navigation", "positioning", "control"]'
LABEL authors='[\
    {"name": "wavehold maintainers", "email": "maintainers@users.noreply.wavehold.example"}\
]'
LABEL company='{\
    "about": "Holds an underwater vehicle still in waves",\
    "name": "wavehold maintainers",\
    "email": "maintainers@users.noreply.wavehold.example"\
}'
LABEL links='{"support": "mailto:maintainers@users.noreply.wavehold.example"}'
LABEL permissions='{\
    "HostConfig": {\
        "NetworkMode": "host",\
        "Binds": ["/usr/blueos/extensions/wavehold:/data"],\
        "Init": true\
    }\
}'
ARG README_URL=""
LABEL readme="$README_URL"

# BlueOS finds only a server that listens on every address.
CMD ["wavehold", "fly", "--blueos", "--host", "0.0.0.0", "--link", "tcp:127.0.0.1:5777", "--out", "/data/dives"]

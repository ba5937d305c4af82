"""What can be checked of the images without a Docker engine."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from wavehold import __version__
from wavehold.pilot.discovery import state_folder

DOCKER = Path(__file__).parents[1] / "docker"
EXTENSION = "extension.Dockerfile"


def instructions(file, keyword):
    text = (DOCKER / file).read_text().replace("\\\n", "")
    return re.findall(rf"^{keyword} (.*)$", text, re.MULTILINE)


def labels():
    lines = instructions(EXTENSION, "LABEL")
    return dict(pair.split("=", 1) for line in lines for pair in shlex.split(line))


def test_the_labels_have_the_form_that_blueos_reads():
    found = labels()
    assert found["version"] == __version__
    assert found["type"] in ("device-integration", "other", "tool", "example")
    assert [author.keys() for author in json.loads(found["authors"])] == [{"name", "email"}]
    assert json.loads(found["company"]).keys() == {"about", "name", "email"}
    assert "support" in json.loads(found["links"])
    tags = json.loads(found["tags"])
    assert len(tags) <= 10 and all(re.fullmatch("[a-z0-9-]+", tag) for tag in tags)


def test_the_extension_gets_the_host_network_and_keeps_its_working_folder():
    host = json.loads(labels()["permissions"])["HostConfig"]
    assert host["NetworkMode"] == "host"
    assert not host.get("Privileged")
    working_folder = instructions(EXTENSION, "WORKDIR")[-1]
    assert [bind.split(":")[1] for bind in host["Binds"]] == [working_folder]


def test_the_secret_is_on_the_volume_where_the_locked_page_says(monkeypatch):
    (line,) = instructions(EXTENSION, "ENV")
    monkeypatch.setenv(
        "XDG_STATE_HOME", dict(each.split("=") for each in line.split())["XDG_STATE_HOME"]
    )
    ((outside, inside),) = (
        each.split(":") for each in json.loads(labels()["permissions"])["HostConfig"]["Binds"]
    )
    on_host = Path(outside, state_folder().relative_to(inside), "secret")
    in_file_browser = str(on_host.relative_to("/usr/blueos"))
    for page in ("src/wavehold/wavehold/pilot/page/index.html", "docs/docker.md"):
        assert in_file_browser in (DOCKER.parent / page).read_text()


def test_the_page_gives_the_same_permissions_for_a_manual_install():
    page = (DOCKER.parent / "docs" / "docker.md").read_text()
    assert json.loads(page.split("```json")[1].split("```")[0]) == json.loads(
        labels()["permissions"]
    )


def test_compose_keeps_the_runs_of_the_image_that_it_builds():
    sim = YAML().load(DOCKER / "compose.yaml")["services"]["sim"]
    dockerfile = DOCKER / sim["build"]["context"] / sim["build"]["dockerfile"]
    assert sim["volumes"] == [f"../runs:{instructions(dockerfile, 'WORKDIR')[-1]}/runs"]


@pytest.mark.parametrize("name", ["wavehold", "ros2"])
def test_a_bare_shell_gets_the_commands_with_ros_and_our_python(name, tmp_path):
    ros, checkout = tmp_path / "ros", tmp_path / "checkout"
    venv = checkout / ".venv"
    script = (DOCKER / "in-workspace.sh").read_text()
    files = {
        tmp_path / name: script.replace("/wavehold/", f"{checkout}/").replace(
            "/opt/ros/jazzy", str(ros)
        ),
        ros / "setup.sh": f"export ROS_DISTRO=jazzy PATH={ros}/bin:$PATH",
        ros / "bin/ros2": '#!/bin/false\necho "ros2 $ROS_DISTRO $2"',
        venv / "env.sh": f"export VIRTUAL_ENV={venv} PATH={venv}/bin:$PATH",
        venv / "bin/python": '#!/bin/sh\nexec sh "$@"',
        venv / "bin/wavehold": '#!/bin/sh\necho "wavehold $ROS_DISTRO $2"',
    }
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)
    command = [tmp_path / name, "first", "two words"]
    output = subprocess.check_output(command, env={"PATH": os.defpath}, text=True)
    assert output == f"{name} jazzy two words\n"
    assert os.access(DOCKER / "in-workspace.sh", os.X_OK)


@pytest.mark.acados
def test_after_precompiling_the_solver_loads_without_a_compiler(tmp_path):
    cache = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    load = [sys.executable, "-c", "import wavehold; print(wavehold.make_controller().solver.name)"]

    def solver_without_a_compiler():
        return subprocess.check_output(load, env=cache | {"PATH": ""}, text=True).strip()

    assert solver_without_a_compiler() == "daqp"
    subprocess.run([sys.executable, DOCKER / "precompile.py"], env=cache, check=True)
    assert solver_without_a_compiler() == "acados"

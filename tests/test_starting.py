"""A start that goes wrong carries on another way, or ends at once with one line."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from ros_graph import graph, node_ids
from wavehold.sim.sitl.cosim import BOOT_SECONDS

DYING_SITL = f"""#!{sys.executable}
import socket, struct, sys
link = socket.socket(type=socket.SOCK_DGRAM)
link.connect(("127.0.0.1", int(sys.argv[sys.argv.index("--sim-port-out") + 1])))
for count in range({round(400 * BOOT_SECONDS) + 20}):
    link.send(struct.pack("<HHI16H", 18458, 400, count, *[1500] * 16))
    link.recv(4096)
sys.exit(3)
"""


@pytest.mark.acados
def test_acados_cannot_wait_for_an_answer_when_its_renderer_is_missing(tmp_path):
    # The build is a child, which finds the wheel for itself.
    (tmp_path / "sitecustomize.py").write_text('import acados\nacados.TERA_PATH = "missing"')
    path = os.pathsep.join([str(tmp_path), *sys.path])
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": path}
    script = "import wavehold; print(wavehold.make_controller().diagnostics()['solver'])"
    terminal, keyboard = os.pipe()  # open, and nobody types
    done = subprocess.run(
        [sys.executable, "-c", script],
        env=environment,
        stdin=terminal,
        capture_output=True,
        text=True,
        timeout=120,
    )
    os.close(terminal)
    os.close(keyboard)
    assert done.stdout.strip() == "daqp", done.stderr
    assert "renderer" in next(tmp_path.glob("wavehold/*/build.log")).read_text()


def test_a_kernel_runs_where_no_cache_can_be_written(tmp_path):
    (blocked := tmp_path / "__pycache__").touch()  # a file in the way stops even root
    source = "from wavehold.util.compiled import kernel\nprint(kernel(lambda x: 2 * x)(21))"
    (script := tmp_path / "double.py").write_text(source)
    caches = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocked))
    done = subprocess.run(
        [sys.executable, script], env=os.environ | caches, capture_output=True, text=True
    )
    assert done.stdout.strip() == "42", done.stderr
    assert "NUMBA_CACHE_DIR" in done.stderr


@pytest.mark.ros
@pytest.mark.waiting
def test_ros_starts_where_it_cannot_write_its_log(tmp_path, cli):
    (blocked := tmp_path / "file").touch()
    environment = os.environ | {"ROS_LOG_DIR": str(blocked / "log")}
    assert "is the graph up" in cli("engage", "--namespace", "nobody", env=environment).stderr


@pytest.mark.ros
@pytest.mark.parametrize("victim", ["ardusub_bridge", "recorder"])
def test_a_node_that_dies_as_it_loads_ends_the_graph(tmp_path, victim):
    with graph(tmp_path / "out", "controller:=pid", "ardusub:=stand-in", name="sitl") as process:
        found = {}
        while victim not in found and process.poll() is None:
            with suppress(IndexError, OSError):  # a child is between its fork and its exec
                found = node_ids(process)
        os.kill(found[victim], signal.SIGKILL)
        process.wait(150)
    assert f"{victim} ended before the run began" in process.output
    assert "Traceback" not in process.output


@pytest.mark.ros
def test_the_death_of_sitl_is_one_line(tmp_path):
    (program := tmp_path / "ardusub").write_text(DYING_SITL)
    program.chmod(0o755)
    with graph(tmp_path / "out", "controller:=pid", f"ardusub:={program}", name="sitl") as process:
        process.wait(150)
    assert process.returncode == 1
    assert f"error: plant: {program} ended with status 3" in process.output
    assert "Traceback" not in process.output

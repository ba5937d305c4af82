"""The set-up installs from where pip would, or leaves the work to pip."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

TOOL = Path(__file__).parent.parent / "tools" / "pip_to_uv.py"
uv_environment = runpy.run_path(str(TOOL))["uv_environment"]


def test_pips_real_listing_is_followed_with_its_order_of_precedence(tmp_path):
    (file := tmp_path / "pip.conf").write_text(
        "[global]\nindex-url = file:///first\ncert = /ours.pem\nfind-links =\n  /one\n  /two\n"
        "[install]\nindex-url = file:///second\nextra-index-url = file:///third\n"
        "[download]\nindex-url = file:///other\nproxy = unused\n"
    )
    given = {"PIP_CONFIG_FILE": str(file), "PIP_EXTRA_INDEX_URL": "file:///a file:///b"}
    clean = {name: value for name, value in os.environ.items() if not name.startswith("PIP_")}
    folders = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_CONFIG_DIRS"), str(tmp_path))
    command = [sys.executable, "-m", "pip", "config", "list"]
    found = uv_environment(subprocess.check_output(command, env=clean | folders | given, text=True))
    assert found["UV_DEFAULT_INDEX"] == "file:///second"
    assert found["UV_INDEX"] == "file:///a file:///b"
    assert (found["UV_FIND_LINKS"], found["SSL_CERT_FILE"]) == ("/one,/two", "/ours.pem")


def test_with_no_settings_it_names_no_index():
    assert not {"UV_DEFAULT_INDEX", "UV_INDEX", "UV_FIND_LINKS"} & uv_environment("").keys()


@pytest.mark.parametrize(
    "line", [":env:.no-index='1'", "global.proxy='p'", "install.require-hashes='1'", "WARNING: odd"]
)
def test_a_setting_that_it_cannot_pass_on_leaves_the_work_to_pip(line):
    assert uv_environment(f"global.timeout='9'\n{line}\n") is None

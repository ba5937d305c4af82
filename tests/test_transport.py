"""Which DDS set-up each process gets. `test_ros.py` checks the default's effect on a real node."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

FAST, RANGE = "rmw_fastrtps_cpp", "ROS_AUTOMATIC_DISCOVERY_RANGE"


@pytest.fixture
def environment(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "src" / "wavehold_ros")
    monkeypatch.chdir(tmp_path)
    from wavehold_ros.transport import dds_environment

    return dds_environment


def test_a_subnet_is_reached_over_udp_and_never_through_the_loopback_profile(environment):
    assert Path(environment(None, FAST, {})["FASTRTPS_DEFAULT_PROFILES_FILE"]).is_file()
    assert environment("subnet", FAST, {}) == {
        RANGE: "SUBNET",
        "FASTDDS_BUILTIN_TRANSPORTS": "UDPv4",
    }


@pytest.mark.parametrize(
    ("middleware", "given"),
    [
        ("rmw_cyclonedds_cpp", {}),
        (FAST, {"FASTRTPS_DEFAULT_PROFILES_FILE": "mine.xml"}),
        (FAST, {"FASTDDS_BUILTIN_TRANSPORTS": "LARGE_DATA"}),
        (FAST, {"ROS_DISCOVERY_SERVER": "topside"}),
    ],
)
def test_the_users_own_set_up_is_left_alone_and_discovery_stays_local(
    environment, middleware, given
):
    assert environment("localhost", middleware, given) == {RANGE: "LOCALHOST"}


def test_static_peers_are_named_in_a_profile_with_no_shared_memory(environment):
    added = environment("localhost", FAST, {"ROS_STATIC_PEERS": "127.0.0.5; 127.0.0.6;"})
    profile = ElementTree.parse(added["FASTRTPS_DEFAULT_PROFILES_FILE"])
    addresses = [each.text for each in profile.iterfind(".//{*}address")]
    assert addresses == ["127.0.0.1", "127.0.0.5", "127.0.0.6"]
    assert [each.text for each in profile.iterfind(".//{*}type")] == ["UDPv4"]
    assert added[RANGE] == "SYSTEM_DEFAULT"


def test_a_profile_in_the_working_folder_is_the_users_too(environment):
    Path("DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert environment("subnet", FAST, {}) == {RANGE: "SUBNET"}

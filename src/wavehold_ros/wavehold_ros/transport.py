"""The environment that tells DDS how far to look for peers, and how to reach them.

With Fast DDS's shared memory, a process that joins the graph can freeze a publisher for a third
of a second. So our processes use UDP, unless the user has set the middleware up.
"""

import atexit
import re
import socket
import tempfile
from collections.abc import Mapping
from pathlib import Path

from wavehold.core.errors import WaveholdError

LOOPBACK_PROFILE = Path(__file__).with_name("loopback.xml")
RANGE = "ROS_AUTOMATIC_DISCOVERY_RANGE"
# Fast DDS 2 and 3 each read one of these variables, and one of these files in the working folder.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
PROFILE_FILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
# Either may name another computer, which the loopback profile could not reach.
STATIC_PEERS, SERVER = "ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"


def discovery_range(reach: str | None) -> dict[str, str]:
    # A sourced ROS 2 sets this to SUBNET, so its value does not show what the user chose.
    return {RANGE: "SUBNET" if reach == "subnet" else "LOCALHOST"}


def _address(peer: str) -> str:
    try:
        return socket.gethostbyname(peer)
    except (OSError, UnicodeError):
        raise WaveholdError(f"{STATIC_PEERS}: no IPv4 address for '{peer}'") from None


def _profile_for(peers: list[str]) -> str:
    """The loopback profile, opened to those computers. The file lasts as long as this process."""
    locators = (
        f"<locator><udpv4><address>{_address(each)}</address></udpv4></locator>" for each in peers
    )
    text = re.sub(
        r"(?s)<interfaceWhiteList>.*</interfaceWhiteList>", "", LOOPBACK_PROFILE.read_text()
    )
    # The first locator is where it listens. With no address, that is on every interface.
    text = re.sub(r"(?s)<locator>.*?</locator>", "<locator/>", text, count=1)
    text = text.replace("</initialPeersList>", f"{''.join(locators)}</initialPeersList>")
    descriptor, profile = tempfile.mkstemp(".xml", "wavehold-peers-")
    atexit.register(Path(profile).unlink, missing_ok=True)
    with open(descriptor, "w") as file:
        file.write(text)
    return profile


def dds_environment(reach: str | None, middleware: str, given: Mapping[str, str]) -> dict[str, str]:
    """What to add to the `given` environment."""
    chosen = (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS")
    own_profile = any(map(given.get, chosen)) or any(Path(each).exists() for each in PROFILE_FILES)
    plain = discovery_range(reach)
    if own_profile or not middleware.startswith("rmw_fast"):
        return plain
    if reach == "subnet":
        return plain | {"FASTDDS_BUILTIN_TRANSPORTS": "UDPv4"}
    if given.get(SERVER) or not LOOPBACK_PROFILE.is_file():
        return plain
    peers = [each.strip() for each in given.get(STATIC_PEERS, "").split(";") if each.strip()]
    try:
        profile = _profile_for(peers) if peers else str(LOOPBACK_PROFILE)
    except OSError:  # nowhere can be written
        return plain
    # LOCALHOST would add shared memory again, so the profile alone limits the discovery.
    return {RANGE: "SYSTEM_DEFAULT"} | dict.fromkeys(PROFILE_VARIABLES, profile)

"""Who may read and command the vehicle."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from wavehold.core.errors import WaveholdError
from wavehold.pilot.discovery import Address, state_folder, write_private

EVERYWHERE = {"0.0.0.0": "127.0.0.1", "::": "::1"}  # and how this host reaches each
SECRET_FORM = re.compile(r"[A-Za-z0-9_-]{16,128}")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


@dataclass(frozen=True)
class Access:
    host: str
    port: int
    blueos: bool
    secret: str = field(repr=False)  # the user's, which is kept between runs
    run_secret: str = field(repr=False, default_factory=secrets.token_urlsafe)

    @property
    def opened(self) -> bool:
        # BlueOS's proxy makes every request come from this host.
        return self.blueos or not _is_loopback(self.host)

    @property
    def url(self) -> str:
        """What to show the pilot. BlueOS logs that, so there it lacks the secret."""
        if self.blueos:
            return "http://blueos.local/extensionv2/wavehold/"
        host = _outward_name() if self.host in EVERYWHERE else self.host
        page = f"http://[{host}]:{self.port}" if ":" in host else f"http://{host}:{self.port}"
        # A browser sends a fragment to no server, and puts it in no referrer.
        return f"{page}/#secret={self.secret}" if self.opened else page

    def address(self, port: int) -> Address:
        return Address(EVERYWHERE.get(self.host, self.host), port, self.run_secret)

    def knows_host(self, headers: Mapping[str, str]) -> bool:
        """False for a site that has pointed its own name at this host."""
        name = re.sub(r":\d+$", "", headers.get("host", "")).strip("[]")
        return self.opened or _is_loopback(name)

    def admits(self, headers: Mapping[str, str], secret: str | None) -> bool:
        """A wrong secret is refused even where none is needed: the widget relies on that."""
        if secret is not None:
            given = secret.encode(errors="replace")
            known = (self.secret, self.run_secret)
            return any(secrets.compare_digest(given, each.encode()) for each in known)
        own_origin = f"http://{headers.get('host')}"
        return (
            not self.opened
            and self.knows_host(headers)
            and headers.get("origin", own_origin) == own_origin
            and headers.get("sec-fetch-site", "none") in ("none", "same-origin")
            # A proxy on this host may be passing on a stranger's request.
            and not any(name in headers for name in ("forwarded", "x-forwarded-for"))
        )


def _outward_name() -> str:
    """This host's address on a network, where a tablet can reach it. The tether's comes last."""
    import psutil

    up = {name for name, state in psutil.net_if_stats().items() if state.isup}
    addresses = [
        str(each.address)
        for name, interface in psutil.net_if_addrs().items()
        for each in interface
        if name in up and each.family == socket.AF_INET and not _is_loopback(each.address)
    ]
    unlikely = ("169.254.", "172.17.", "192.168.2.")  # unassigned, Docker's and the tether's
    return min(addresses, key=lambda each: each.startswith(unlikely), default="127.0.0.1")


def _kept_secret(must_keep: bool) -> str:
    path, kept = state_folder() / "secret", ""
    with suppress(OSError):
        kept = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if kept:
        if not SECRET_FORM.fullmatch(kept):
            raise WaveholdError(
                f"{path}: a secret is 16 to 128 letters, digits, - and _, as plain UTF-8 text; "
                "delete the file to get a new one"
            )
        return kept
    secret = secrets.token_hex(12)
    try:
        write_private(path, secret + "\n")
    except OSError as error:
        if must_keep:
            raise WaveholdError(f"{path}: cannot write there ({error.strerror})") from None
    return secret


def make_access(host: str, port: int, blueos: bool = False) -> Access:
    # Under BlueOS, the file is the pilot's only way to learn the secret.
    return Access(host, port, blueos, _kept_secret(must_keep=blueos))

"""A Water Linked DVL's own JSON reports, over TCP."""

from wavehold.ardusub.dvl import WATERLINKED_PORT, check_dvl
from wavehold.ardusub.link import DirectLink
from wavehold.core.readings import Reading
from wavehold.logs.waterlinked import parse_report, readings_of

MAX_LINE = 65536  # bytes; a report has about 1200


class WaterLinked:
    """It never blocks, only listens, and connects again whenever the connection fails."""

    def __init__(self, host: str, port: int = WATERLINKED_PORT) -> None:
        self._link, self._partial = DirectLink(f"tcp:{host}:{port}"), b""

    @property
    def problem(self) -> str:
        return self._link.problem

    def read(self, now: float) -> list[Reading]:
        """What has arrived, stamped on the clock of `now`."""
        if not (data := self._link.read(0)):
            return []
        *lines, partial = (self._partial + data).split(b"\n")
        self._partial = partial[-MAX_LINE:]
        return readings_of([*filter(None, map(parse_report, lines))], now)

    def close(self) -> None:
        self._link.close()


def open_dvl(source: str) -> WaterLinked | None:
    """The client that this value of `--dvl` needs beside the link, if any."""
    address = check_dvl(source)
    return WaterLinked(*address) if address else None

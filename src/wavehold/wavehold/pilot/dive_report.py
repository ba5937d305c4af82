"""Writes one dive's report. It runs as a process of its own, which yields to the control loop."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from wavehold.core.errors import WaveholdError
from wavehold.pilot.dives import BAG, REPORT, recorded


def _yield_to_others() -> None:
    with suppress(psutil.Error):  # at the very lowest, it would starve on a busy laptop
        psutil.Process().nice(getattr(psutil, "BELOW_NORMAL_PRIORITY_CLASS", 10))
    with suppress(OSError):  # if Linux runs out of memory, it ends this and not the hold
        Path("/proc/self/oom_score_adj").write_text("1000")
    for library in ("OPENBLAS_NUM", "OMP_NUM", "POLARS_MAX"):
        os.environ[f"{library}_THREADS"] = "1"


def write_report(dive: Path) -> None:
    from wavehold.logs.reading import read_with_warnings
    from wavehold.report.recorded import write_dive_report

    ended, _ = recorded(dive)
    write_dive_report(dive / REPORT, read_with_warnings(dive / BAG, None))
    if recorded(dive)[0] > ended:  # still recording, so the next request makes it again
        os.utime(dive / REPORT, (ended, ended))


if __name__ == "__main__":
    _yield_to_others()
    try:
        write_report(Path(sys.argv[1]))
    except (WaveholdError, OSError) as error:
        sys.exit(str(error))

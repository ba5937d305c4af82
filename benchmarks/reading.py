"""Time and memory of reading logs, beside the bare libraries: python benchmarks/reading.py

It is `wavehold bench logs` on logs of one and ten hours (about 1.5 GB at a time, in a temporary
folder), each read in a fresh process. An argument sets another length, in minutes.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import wavehold.logs.bag_log
import wavehold.logs.csv_log
import wavehold.logs.telemetry  # noqa: F401  (imports are not part of the timing)
from wavehold.logs.mapping import ColumnMap
from wavehold.studies.logs_bench import FORMATS, READERS


def peak_mb():
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000


def measure(path, how):
    """Seconds and megabytes. A short read is noisy, so it gets the best of several."""
    command, runs = [sys.executable, __file__, path, how], []
    while len(runs) < 7 and sum(seconds for seconds, _ in runs) < 2:
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        runs.append([float(word) for word in done.stdout.split()[-2:]])
    return min(runs)


def table_row(name, minutes):
    file_name, write, _ = FORMATS[name]
    with tempfile.TemporaryDirectory() as folder:
        write(log := Path(folder, file_name), 60 * minutes)
        size = sum(each.stat().st_size for each in Path(folder).rglob("*")) / 1e6
        seconds, memory = measure(log, "ours")
        others = [
            f"{measure(log, how)[0]:.3g}" if minutes < 600 or name == "CSV" else ""
            for how in ("needed", "all")
        ]
    cells = [name, str(minutes), f"{size:.0f}", f"{seconds:.3g}", *others, f"{memory:.0f}"]
    return f"| {' | '.join(cells)} |"


if len(sys.argv) == 3:
    ColumnMap()  # pydantic's start-up is no part of the timing either
    before, start = peak_mb(), time.perf_counter()
    READERS[sys.argv[2]](Path(sys.argv[1]))
    print(time.perf_counter() - start, peak_mb() - before)
else:
    print("| Log | Minutes | MB | Ours, s | Needed, s | All, s | Our memory, MB |")
    print("|---" * 7 + "|")
    lengths = [int(sys.argv[1])] if sys.argv[1:] else [60, 600]
    for name in FORMATS:
        for minutes in [min(*lengths, 10)] if "camera" in name else lengths:
            print(table_row(name, minutes), flush=True)

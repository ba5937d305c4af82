"""Holds with sound sensors across the envelope. Prints each dropped sensor and each lost hold.

python benchmarks/false_alarms.py [HOURS [FIRST_SEED]]
"""

import sys

from wavehold.control.settings import load_control
from wavehold.studies.sensor_faults import run_sound

SECONDS = 180


def main(hours: float = 20, first_seed: float = 7100) -> None:
    settings, alarms, lost = load_control(), 0, 0
    for count in range(1, round(hours * 3600 / SECONDS) + 1):
        hold = run_sound(settings, SECONDS, int(first_seed) + count - 1)
        alarms, lost = alarms + bool(hold["alarms"]), lost + hold["lost"]
        if hold["alarms"] or hold["lost"]:
            print(hold, flush=True)
        if count % 5 == 0:
            print(f"{count * SECONDS / 3600:g} h: {alarms} with an alarm, {lost} lost", flush=True)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))

"""CPU, memory and missed periods of a long run: python benchmarks/endurance.py RUN/bag"""

import sys
from collections import defaultdict
from pathlib import Path

from rosbags.highlevel import AnyReader

SETTLED = 60  # reports, which come once a second

reports = defaultdict(list)
with AnyReader([Path(sys.argv[1])]) as bag:
    wanted = [each for each in bag.connections if each.topic.endswith("/diagnostics")]
    for connection, _, data in bag.messages(wanted):
        for status in bag.deserialize(data, connection.msgtype).status:
            reports[status.name].append(
                {"text": status.message} | {pair.key: pair.value for pair in status.values}
            )
total = 0.0
for node, values in sorted(reports.items()):
    early, late = (float(each["peak_memory_mb"]) for each in (values[SETTLED], values[-1]))
    share = sum(float(each["cpu_share"]) for each in values[SETTLED:]) / len(values[SETTLED:])
    print(f"{node}: {early} to {late} MB, {share:.1%} of a core")
    total += share * (not node.endswith("/plant"))
    if "missed_periods" in values[-1]:
        engaged = sum(each["engaged"] == "True" for each in values)
        print(f"  {values[-1]['missed_periods']} periods missed in {engaged} s engaged")
        own = sum(each["text"].startswith("engaged by") for each in values[SETTLED:])
        print(f"  the controller itself flew for {own} of the {len(values) - SETTLED} s measured")
print(f"All but the plant: {total:.1%} of a core")

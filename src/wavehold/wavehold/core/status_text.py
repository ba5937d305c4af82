"""`wavehold status` for people, from the fields that `--json` gives."""

from collections.abc import Iterator, Mapping
from typing import Any


def status_lines(status: Mapping[str, Any]) -> Iterator[str]:
    """A ROS graph gives fewer fields than `fly`."""
    yield f"{status['state']}: {status['reason']}"
    yield f"axes held: {', '.join(status['axes_held']) or 'none'}"
    if refusal := status.get("refusal"):
        yield f"not ready: {refusal}"
    if (task := status["task"])["kind"] not in ("holding", "steering"):
        yield f"{task['kind']}: {task['remaining']:.1f} m left"
    if cause := task.get("cause"):
        yield cause
    if error := status.get("error"):
        across = (
            "" if error["horizontal"] is None else f"{100 * error['horizontal']:.1f} cm across, "
        )
        yield f"off by {across}{100 * error['depth']:.1f} cm in depth, {error['heading']} degrees"
    for each in (*status.get("sensors", ()), *status.get("checks", ())):
        if each["level"] != "ok":
            yield "; ".join(filter(None, (f"{each['name']}: {each['detail']}", each["fix"])))

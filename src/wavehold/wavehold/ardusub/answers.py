"""Waiting for the autopilot's answer. No I/O: each wait yields, and its caller steps the bridge."""

from collections.abc import Callable, Generator

from wavehold.ardusub.bridge import NO_LINK, Bridge
from wavehold.ardusub.requests import Command
from wavehold.core.errors import WaveholdError

Clock = Callable[[], float]
Steps = Generator[None, None, str]
"""It ends with the reply. A refusal is a WaveholdError."""
ANSWER_TIME = 2.0
# For the checks to show a changed parameter, or for ArduSub to say why it refused.
REPORT_TIME = 0.2


def wait(clock: Clock, seconds: float, done: Callable[[], object] = bool) -> Generator[None]:
    deadline = clock() + seconds
    while not done() and clock() < deadline:
        yield


def _accepted(clock: Clock, bridge: Bridge, command: Command | str) -> Generator[None]:
    if isinstance(command, str) or (session := bridge.session) is None:
        raise WaveholdError(str(command))
    yield from wait(clock, ANSWER_TIME, lambda: command.accepted is not None)
    if not command.accepted:
        yield from wait(clock, REPORT_TIME)
        raise WaveholdError(": ".join(filter(None, (command.reason or NO_LINK, session.last_text))))


def set_armed(clock: Clock, bridge: Bridge, armed: bool) -> Steps:
    if (session := bridge.session) is None:
        raise WaveholdError(NO_LINK)
    if not (armed and session.armed):
        yield from _accepted(clock, bridge, bridge.arm(clock(), armed))
        yield from wait(clock, 2 * REPORT_TIME, lambda: session.armed == armed)
    return "armed" if armed else "disarmed"


def set_mode(clock: Clock, bridge: Bridge, mode: str) -> Steps:
    yield from _accepted(clock, bridge, bridge.set_mode(mode))
    return f"the mode is {mode.upper()}"

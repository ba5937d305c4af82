"""What the pilot can ask of the vehicle itself. Each action yields until it has its answer."""

from collections.abc import Callable, Generator
from pathlib import Path

from wavehold.ardusub.bridge import NO_LINK
from wavehold.ardusub.repair import Repair, start_fix
from wavehold.ardusub.session import Session
from wavehold.core.errors import WaveholdError
from wavehold.runtime.bridged import BridgedPipeline

Steps = Generator[None, None, str]
ANSWER_TIME = 2.0
# For the checks to show a changed parameter, or for ArduSub to say why it refused.
REPORT_TIME = 0.2


class Actions:
    """A refusal is a WaveholdError."""

    def __init__(self, bridged: BridgedPipeline, backups: Path) -> None:
        self._bridged, self._bridge, self._backups = bridged, bridged.bridge, backups
        self._borrowed: dict[str, float] = {}  # the pilot's values of what a hold has changed

    def _session(self) -> Session:
        if self._bridge.session is None:
            raise WaveholdError(NO_LINK)
        return self._bridge.session

    def _wait(self, seconds: float, done: Callable[[], object] = bool) -> Generator[None]:
        deadline = self._bridged.t + seconds
        while not done() and self._bridged.t < deadline:
            yield

    def _carry_out(self, repair: Repair) -> Steps:
        while not repair.done:
            repair.step(self._bridged.t)
            yield
        if (check := repair.check()).level == "failed":
            raise WaveholdError(str(check))
        yield from self._wait(REPORT_TIME)
        return check.detail

    @property
    def _needs_only_failsafes(self) -> bool:
        failed = [check for check in self._bridge.checks if check.level == "failed"]
        return bool(failed) and all(check.parameters for check in failed)

    @property
    def refusal(self) -> str:
        """Why `engage` would fail now; empty if it would not."""
        bridged, session = self._bridged, self._bridge.session
        if session and self._needs_only_failsafes:
            return "" if session.armed else "the vehicle is disarmed"
        return (
            "" if bridged.supervisor.engaged else str(bridged.supervisor.refusal(bridged.t) or "")
        )

    def engage(self) -> Steps:
        """A stock ArduSub would drive on for 3 s if we died, so that is shortened first."""
        bridged, session, checks = self._bridged, self._bridge.session, self._bridge.checks
        needed = session and session.armed and self._needs_only_failsafes
        if session and needed and (repair := start_fix(session, checks, self._backups, True)):
            old = {name: session.parameters.values[name] for name in repair.wanted}
            self._borrowed = old | self._borrowed
            yield from self._carry_out(repair)
        if not bridged.try_to_engage():
            raise WaveholdError(bridged.supervisor.summary)
        return bridged.supervisor.summary

    def fix(self) -> Steps:
        """As `wavehold doctor --fix`. What it sets stays."""
        session = self._session()
        if not (repair := start_fix(session, self._bridge.checks, self._backups, session.armed)):
            raise WaveholdError("disarm first" if session.armed else "there is nothing to set")
        self._borrowed.clear()
        return (yield from self._carry_out(repair))

    def set_armed(self, armed: bool) -> Steps:
        session = self._session()
        if not (armed and session.armed):
            if isinstance(command := self._bridge.arm(self._bridged.t, armed), str):
                raise WaveholdError(command)
            yield from self._wait(ANSWER_TIME, lambda: command.accepted is not None)
            if not command.accepted:
                yield from self._wait(REPORT_TIME)
                reasons = command.reason or NO_LINK, session.last_text
                raise WaveholdError(": ".join(filter(None, reasons)))
            yield from self._wait(2 * REPORT_TIME, lambda: session.armed == armed)
        return "armed" if armed else "disarmed"

    def leave(self) -> Steps:
        """End any hold, and give the pilot their own failsafes back."""
        self._bridged.stop()
        yield from self._wait(ANSWER_TIME, lambda: self._bridge.driver.silent)
        yield from self._wait(REPORT_TIME)  # for a change of mode to be repeated, if it is lost
        if not self._borrowed:
            return ""
        # The long wait comes back first, or the failsafe could disarm at once.
        wanted = dict(sorted(self._borrowed.items(), reverse=True))
        return f"As before: {(yield from self._carry_out(Repair(self._session(), wanted)))}"

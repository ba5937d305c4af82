"""What the pilot can ask of the vehicle itself. Each action yields until it has its answer."""

from pathlib import Path

from wavehold.ardusub.answers import ANSWER_TIME, REPORT_TIME, Steps, set_armed, wait
from wavehold.ardusub.bridge import NO_LINK
from wavehold.ardusub.repair import Repair, start_fix
from wavehold.ardusub.session import Session
from wavehold.core.errors import WaveholdError
from wavehold.pilot.loan import Loan
from wavehold.runtime.bridged import BridgedPipeline


class Actions:
    """A refusal is a WaveholdError."""

    def __init__(self, bridged: BridgedPipeline, backups: Path) -> None:
        self._bridged, self._bridge, self._backups = bridged, bridged.bridge, backups
        self._loan = Loan(backups)
        self._bridge.excuses_failsafes = True

    def _session(self) -> Session:
        if self._bridge.session is None:
            raise WaveholdError(NO_LINK)
        return self._bridge.session

    def _now(self) -> float:
        return self._bridged.t

    def _carry_out(self, repair: Repair) -> Steps:
        while not repair.done:
            repair.step(self._bridged.t)
            yield
        if (check := repair.check()).level == "failed":
            raise WaveholdError(str(check))
        yield from wait(self._now, REPORT_TIME)
        return check.detail

    def step(self, idle: bool) -> None:
        """A pilot disarms before switching off, and may never end `fly` while connected."""
        session = self._bridge.session
        if idle and session and self._bridge.checks and not session.armed:
            self._loan.give_back(session)
        self._loan.step(self._bridged.t, session)

    def engage(self) -> Steps:
        """A stock ArduSub would drive on for 3 s if we died, so that is shortened first."""
        bridged, asked = self._bridged, self._bridged.t
        mode = self._bridge.state(asked).mode
        if self._loan.returning:
            yield from wait(self._now, ANSWER_TIME, lambda: not self._loan.returning)
            yield from wait(self._now, REPORT_TIME)
        ready = not (bridged.refusal() or self._loan.returning)
        if ready and (repair := self._loan.borrow(self._session(), self._bridge.checks)):
            yield from self._carry_out(repair)
        if bridged.t - asked > ANSWER_TIME:
            raise WaveholdError("the autopilot was too slow to answer; press Hold again")
        if mode != (now := self._bridge.state(bridged.t).mode):
            raise WaveholdError(f"the mode was changed to {now}" if now else NO_LINK)
        if not bridged.try_to_engage():
            raise WaveholdError(bridged.supervisor.summary)
        return bridged.supervisor.summary

    def fix(self) -> Steps:
        """As `wavehold doctor --fix`. What it sets stays."""
        session = self._session()
        if not (repair := start_fix(session, self._bridge.checks, self._backups, session.armed)):
            raise WaveholdError("disarm first" if session.armed else "there is nothing to set")
        self._loan.forgive(repair.wanted)
        return (yield from self._carry_out(repair))

    def set_armed(self, armed: bool) -> Steps:
        return set_armed(self._now, self._bridge, armed)

    def leave(self) -> Steps:
        """End any hold, and give the pilot their own failsafes back."""
        self._bridged.stop()
        yield from wait(self._now, ANSWER_TIME, lambda: self._bridge.driver.silent)
        yield from wait(self._now, REPORT_TIME)  # so that a lost change of mode is repeated
        if not (self._bridge.session and (repair := self._loan.give_back(self._bridge.session))):
            return self._loan.debt
        yield from wait(self._now, 2 * ANSWER_TIME, lambda: not self._loan.returning)
        return self._loan.debt or f"As before: {repair.check().detail}"

"""The changes of mode from the pilot's to MANUAL, in which a hold drives. No I/O."""

from wavehold.ardusub.protocol import MODE_NUMBERS
from wavehold.ardusub.requests import Command
from wavehold.ardusub.session import Session
from wavehold.core.state import hand_back_mode

SWITCH_TIME = 2.0


class Handover:
    """One engagement's."""

    def __init__(self, now: float, session: Session) -> None:
        self._session, self._began = session, now
        self.pilot_mode, self._reached = hand_back_mode(session.mode), session.mode
        self._ahead = ["STABILIZE"] if session.heave_filtered else []
        if self._ahead or session.mode != "MANUAL":
            self._ahead.append("MANUAL")
        self._command: Command | None = None

    @property
    def done(self) -> bool:
        return not self._ahead

    @property
    def overruled(self) -> bool:
        """Whether the pilot or a failsafe has chosen a mode since."""
        return self._session.mode not in (self._reached, *self._ahead[:1])

    def step(self, now: float) -> str:
        """Ask for each mode in turn. Gives the reason if that has failed."""
        if self._ahead and self._session.mode == self._ahead[0]:
            self._reached, self._command = self._ahead.pop(0), None
        if self.done:
            return ""
        self._command = self._command or self._session.set_mode(self._ahead[0])
        if self._command.accepted is False or now - self._began > SWITCH_TIME:
            return f"the autopilot did not change to {self._ahead[0]}"
        return ""

    def end(self, give_back: bool) -> None:
        """A change that is half made is always undone, since no hold came of it."""
        if self.overruled:
            # Our request may still be on its way, and must not have the last word.
            if self._command and self._session.mode in MODE_NUMBERS:
                self._session.set_mode(self._session.mode)
        elif not self.done or (give_back and self.pilot_mode != "MANUAL"):
            self._session.set_mode(self.pilot_mode)

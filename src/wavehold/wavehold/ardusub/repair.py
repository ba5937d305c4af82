"""Setting the autopilot's failsafes, and putting them back, without waiting on the link."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from wavehold.ardusub.backup import read_backup, write_backup
from wavehold.ardusub.checks import WARN_ONLY, Check
from wavehold.ardusub.session import Session
from wavehold.core.errors import WaveholdError

TRIES, RETRY_TIME = 4, 0.5
ARMED = "the failsafes are not changed while the vehicle is armed; disarm it"


class Repair:
    """Step it beside the bridge until it is `done`. It sets one parameter after another."""

    def __init__(
        self, session: Session, wanted: Mapping[str, float], backup: Path | None = None
    ) -> None:
        self.wanted, self.backup = dict(wanted), backup
        self.left = list(wanted)
        """The names that the autopilot has not yet taken."""
        self._parameters, self._tries, self._sent = session.parameters, 0, -math.inf
        self._gave_up = False

    @property
    def done(self) -> bool:
        return self._gave_up or not self.left

    def step(self, now: float) -> None:
        values = self._parameters.values
        while self.left and abs(values.get(self.left[0], -1) - self.wanted[self.left[0]]) < 1e-4:
            self.left, self._tries, self._sent = self.left[1:], 0, -math.inf
        if self.done or now - self._sent < RETRY_TIME:
            return
        if self._tries == TRIES:
            self._gave_up = True
        else:
            self._parameters.write(self.left[0], self.wanted[self.left[0]])
            self._tries, self._sent = self._tries + 1, now

    def check(self) -> Check:
        """How it went, once it is done."""
        if self.left:
            detail = f"it did not take {', '.join(self.left)}"
            return Check("failsafes", "failed", detail, "check the link")
        detail = ", ".join(f"{name} is {to:g}" for name, to in self.wanted.items())
        saved = f"; wavehold doctor --restore {self.backup} undoes that" if self.backup else ""
        return Check("failsafes", "ok", detail + saved)


def _safe_while_armed(name: str, value: float) -> bool:
    """These only centre the channels sooner when nobody sends. The others may disarm at once."""
    return name == "FS_PILOT_TIMEOUT" or (name, value) == ("FS_PILOT_INPUT", WARN_ONLY)


def start_fix(
    session: Session, checks: Sequence[Check], folder: Path, for_a_hold: bool = False
) -> Repair | None:
    """Saves the old values in `folder` first. None if there is nothing to set.

    `for_a_hold` sets only what keeps a hold from engaging, and does so on an armed vehicle too.
    """
    values = session.parameters.values
    chosen = [check for check in checks if check.level == "failed" or not for_a_hold]
    fixes = {name: to for check in chosen for name, to in check.parameters.items()}
    # In order of name the failsafe stops disarming before its wait is cut short.
    changes = {
        name: fixes[name] for name in sorted(fixes) if values.get(name, fixes[name]) != fixes[name]
    }
    if not changes:
        return None
    if session.armed and not (
        for_a_hold and all(map(_safe_while_armed, changes, changes.values()))
    ):
        raise WaveholdError(ARMED)
    backup = folder / f"ardusub-backup-{datetime.now():%Y%m%d-%H%M%S}.params"
    write_backup(backup, session.system, {name: values[name] for name in changes})
    return Repair(session, changes, backup)


def start_restore(session: Session, backup: Path) -> Repair:
    system, values = read_backup(backup)
    if system != session.system:
        raise WaveholdError(f"{backup} is of system {system}, and this is {session.system}")
    if session.armed:
        raise WaveholdError(ARMED)
    return Repair(session, values)

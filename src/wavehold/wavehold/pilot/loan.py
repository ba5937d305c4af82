"""The failsafe parameters that a hold borrows, until the vehicle is disarmed or `fly` ends."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from wavehold.ardusub.checks import Check
from wavehold.ardusub.repair import Repair, start_fix
from wavehold.ardusub.session import Session


class Loan:
    def __init__(self, backups: Path) -> None:
        self._backups = backups
        self._owed: dict[str, float] = {}  # the pilot's values
        self._backup: Path | None = None
        self._return: tuple[Session, Repair] | None = None

    @property
    def returning(self) -> bool:
        return self._return is not None

    @property
    def debt(self) -> str:
        """What is still changed, and how to undo that; empty if nothing is."""
        if not self._owed:
            return ""
        names = " and ".join(self._owed)
        undo = f"wavehold doctor --link LINK --restore {self._backup}"
        return f"The vehicle still has wavehold's {names}; {undo} puts yours back"

    def borrow(self, session: Session, checks: Sequence[Check]) -> Repair | None:
        """The changes that a hold needs, if any, for the caller to carry out."""
        if repair := start_fix(session, checks, self._backups, for_a_hold=True):
            self._backup = self._backup if self._owed else repair.backup
            old = {name: session.parameters.values[name] for name in repair.wanted}
            self._owed = old | self._owed
        return repair

    def forgive(self, names: Iterable[str]) -> None:
        """The pilot wants these to stay."""
        self._return = None
        for name in names:
            self._owed.pop(name, None)

    def give_back(self, session: Session) -> Repair | None:
        """`step` carries it out. None if nothing is owed."""
        if self._owed and not self._return:
            # The long wait comes back first, or the failsafe could disarm at once.
            self._return = session, Repair(session, dict(sorted(self._owed.items(), reverse=True)))
        return self._return[1] if self._return else None

    def step(self, now: float, session: Session | None) -> None:
        if self._return is None:
            return
        began_in, repair = self._return
        if began_in is not session:
            self._return = None
            return
        repair.step(now)
        if repair.done:
            self.forgive(repair.wanted.keys() - repair.left)

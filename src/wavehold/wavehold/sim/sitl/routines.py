"""Ordinary actions around a co-simulated hold, and whether it outlasts them."""

import math
from dataclasses import dataclass
from typing import Any

from wavehold.control.settings import ControlSettings
from wavehold.core.state import Array
from wavehold.guidance.bounds import DEPTH_MARGIN
from wavehold.sim import plant
from wavehold.sim.sitl.cosim import CoSimulation
from wavehold.sim.sitl.faults import FAULTS, Fault, Judge
from wavehold.vehicle.parameters import Vehicle

# Seconds before the first action, and from each download or stall to the next or to the end.
LEAD_IN, SPACING = 3.0, 6.0
STALL_SECONDS = 0.6
STALLED_WAYS = (("downlink",), ("uplink",), ("downlink", "uplink"))
# Seconds from the operator's stop until the pilot must have their mode back.
HAND_BACK = 1.5


@dataclass(frozen=True)
class Routine:
    joins: int = 0  # processes that join the graph
    downloads: int = 0
    stalls: int = 0
    pilot_mode: str = ""  # the mode that the hold is engaged from
    climb: float = 0.0  # seconds of steering at the surface, at the speed limit


ROUTINES = {
    "join": Routine(joins=8),
    "download": Routine(downloads=2),
    "stall": Routine(stalls=len(STALLED_WAYS)),
    "engage-from-depth-hold": Routine(pilot_mode="ALT_HOLD"),
    "steer-into-depth-bound": Routine(climb=20.0),
}
STUDY_CASES = (*FAULTS, *ROUTINES)
# Too slow for the study, so a benchmark runs it.
LONG_HOLD = "long-hold"
ROUTINES[LONG_HOLD] = Routine(joins=200, downloads=20, stalls=20)


class Performance:
    """One routine under way. Its caller makes the joins, steers and stops, as it is told."""

    def __init__(
        self, routine: Routine, sim: CoSimulation, vehicle: Vehicle, settings: ControlSettings
    ) -> None:
        self._routine, self._sim, self._min_depth = routine, sim, settings.safety.min_depth
        self._judge = Judge(Fault(survivable=True), vehicle, settings)
        self.joins = self._downloads = self._stalls = self._fallbacks = 0
        self._t, self._next_action, self._completed = 0.0, math.inf, math.inf
        self._state, self._ended_early, self._least_depth = "disengaged", False, math.inf
        self._modes: list[str] = []

    @property
    def _acting_for(self) -> float:
        return self._t - self._judge.began - LEAD_IN

    @property
    def joins_wanted(self) -> int:
        return self._routine.joins - self.joins if self._acting_for >= 0 else 0

    @property
    def climbing(self) -> bool:
        return 0 <= self._acting_for < self._routine.climb

    @property
    def complete(self) -> bool:
        """Whether the operator is to stop the hold now."""
        return self._t >= self._completed

    @property
    def over(self) -> bool:
        return self._ended_early or self._t > self._completed + HAND_BACK

    def on_mode(self, mode: str) -> None:
        if mode and [mode] != self._modes[-1:]:
            self._modes.append(mode)

    def step(self, truth: Array, state: str) -> None:
        """`state` is the supervisor's."""
        self._t, last, self._state = float(truth[plant.TIME]), self._state, state
        if state == "engaged" and self._t < self._judge.began:
            self._judge.begin(self._t, self._sim.pwm)
            self._next_action = self._t + LEAD_IN
        if self._t < self._judge.began or self.complete:
            return
        self._ended_early |= state == "disengaged"
        self._fallbacks += last != state == "fallback"
        self._least_depth = min(self._least_depth, float(truth[plant.POSITION + 2]))
        self._judge.watch(truth, self._sim.pwm, state)
        if self._t >= self._next_action and not self._ended_early:
            self._act()

    def _act(self) -> None:
        routine, sim = self._routine, self._sim
        stall_is_next = self._stalls < self._downloads or self._downloads == routine.downloads
        if self._stalls < routine.stalls and stall_is_next:
            for way in STALLED_WAYS[self._stalls % len(STALLED_WAYS)]:
                setattr(sim, f"{way}_stalls_until", self._t + STALL_SECONDS)
            self._stalls, self._next_action = self._stalls + 1, self._t + SPACING
        elif self._downloads < routine.downloads:
            sim.station.endpoint.mav.param_request_list_send(sim.station.target, 1)
            self._downloads, self._next_action = self._downloads + 1, self._t + SPACING
        elif not (self.joins_wanted or self.climbing):
            self._completed = self._t

    def _shortfall(self) -> str:
        if self._ended_early:
            return "the hold ended"
        if not self.over:
            return "not run: it never engaged, or was cut short"
        if self._least_depth < self._min_depth:
            return "it passed the depth bound"
        if self._routine.climb and self._least_depth > self._min_depth + 2 * DEPTH_MARGIN:
            return "not run: it never came near the depth bound"
        # Only a pass through STABILIZE clears the lag that a mode which holds depth leaves.
        mode = self._routine.pilot_mode
        if mode and self._modes[-4:] != [mode, "STABILIZE", "MANUAL", mode]:
            return f"the modes were {', '.join(self._modes)}"
        return ""

    def verdict(self) -> dict[str, Any]:
        verdict, shortfall = self._judge.verdict(), self._shortfall()
        began = self._judge.began < math.inf
        return verdict | {
            "passed": verdict["passed"] and not shortfall,
            "outcome": shortfall or ("carried on" if verdict["passed"] else "unsafe"),
            "seconds_held": round(min(self._t, self._completed) - self._judge.began, 2)
            if began
            else 0,
            "least_depth": self._least_depth if began else None,
            "joins": self.joins,
            "downloads": self._downloads,
            "stalls": self._stalls,
            "fallbacks": self._fallbacks,
        }

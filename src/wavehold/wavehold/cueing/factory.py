"""A platform and its settings, from which controllers and traces are made."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from wavehold import __version__
from wavehold.control.mpc.qp import SolveError
from wavehold.core.errors import WaveholdError, errors_in
from wavehold.core.settings import changed
from wavehold.cueing.controller import PlatformController
from wavehold.cueing.horizons import SHIPPED_POLICY, Horizons, LstmHorizons, load_policy
from wavehold.cueing.mpc import CueingMpc
from wavehold.cueing.platform import MotionPlatform, Planner
from wavehold.cueing.prediction import SHIPPED_FORESIGHT, load_foresight
from wavehold.cueing.settings import MAX_PREVIEW, PERIOD, CueingSettings, load_cueing, load_platform
from wavehold.cueing.traces import MANOEUVRE_NAMES, MAX_SECONDS, Trace, from_log, generated
from wavehold.cueing.washout import ClassicalWashout
from wavehold.cueing.workspace import Workspace
from wavehold.logs.mapping import load_map
from wavehold.logs.reading import read_log


@dataclass(frozen=True)
class Setup:
    workspace: Workspace
    settings: CueingSettings

    @classmethod
    def load(cls, platform: str | Path, path: Path | str | None, method: str | None = None) -> Self:
        settings, described = load_cueing(path), load_platform(platform)
        with errors_in(platform):
            workspace = Workspace(described)
        return cls(workspace, changed(settings, method=method) if method else settings)

    def controller(
        self,
        method: str | None = None,
        preview: float = 0.0,
        policy: Path | None = None,
        horizons: Horizons | None = None,
    ) -> PlatformController:
        """`preview` is in seconds. `horizons` replaces the method's own choice of horizon."""
        workspace, settings, method = self.workspace, self.settings, method or self.settings.method
        if not 0 <= preview <= MAX_PREVIEW:
            raise WaveholdError(f"the preview must be from 0 to {MAX_PREVIEW:g} s, got {preview:g}")
        if policy and method != "adaptive":
            raise WaveholdError(f"a policy is for the adaptive method, not for {method}")
        if horizons is None and method == "adaptive":
            horizons = LstmHorizons(load_policy(policy or SHIPPED_POLICY))
        elif horizons is None and method == "fixed":
            horizons = Horizons([settings.mpc.horizon])
        planner: Planner
        if horizons:
            foresight = load_foresight(settings.mpc.foresight or SHIPPED_FORESIGHT)
            steps = round(preview / PERIOD)
            planner = CueingMpc(workspace, settings.mpc, horizons, foresight, steps)
        elif preview:
            raise WaveholdError("the washout cannot use a preview; choose the method fixed")
        else:
            planner = ClassicalWashout(workspace, settings.washout)
        # A dummy step loads the compiled kernels, so that no live step waits for them.
        platform, reference = MotionPlatform(workspace), np.zeros((1 + planner.preview, 6))
        try:
            platform.move(planner.step(platform, reference), reference[0])
        except SolveError as error:
            raise WaveholdError(f"the mpc weights lie too far apart to solve ({error})") from None
        return PlatformController(workspace, planner, settings)

    def trace(self, name: str, column_map: str | None, seed: int = 0, seconds: float = 0) -> Trace:
        """A log, or a manoeuvre of that seed and length."""
        if name in MANOEUVRE_NAMES and not Path(name).is_file():
            return generated(name, seed, min(seconds, MAX_SECONDS))
        if not Path(name).exists():
            raise WaveholdError(
                f"'{name}' is neither a log nor one of: {', '.join(MANOEUVRE_NAMES)}"
            )
        return from_log(read_log(name, load_map(column_map)), self.settings.safety)

    def traces(self, names: Sequence[str] | None, column_map: str | None) -> list[Trace]:
        return [self.trace(name, column_map) for name in names or ()]

    def description(self) -> dict[str, Any]:
        return {
            "wavehold": __version__,
            "platform": self.workspace.platform.model_dump(mode="json"),
            "cueing": self.settings.model_dump(mode="json"),
        }

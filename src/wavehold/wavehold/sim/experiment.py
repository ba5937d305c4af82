"""One run beside its baselines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from wavehold import __version__
from wavehold.control.base import Controller
from wavehold.control.depth_heading.model import DepthHeadingModel
from wavehold.control.registry import (
    DEFAULT_CONTROLLER,
    OUR_CONTROLLERS,
    AnyModel,
    find_controller,
    make_controller,
    open_model,
)
from wavehold.control.settings import ControlSettings, load_control
from wavehold.core.errors import WaveholdError
from wavehold.core.settings import find
from wavehold.sim.loop import Step, simulate
from wavehold.sim.run import Run
from wavehold.sim.scenario import Scenario
from wavehold.sim.sea import Sea, load_sea
from wavehold.sim.surrogate import load_surrogate
from wavehold.util.digest import code_digest, digest
from wavehold.vehicle.parameters import load_vehicle

BASELINES = ("pid", "stabilize", "none")
OnStep = Callable[[Step], None]


def parse_baselines(text: str) -> list[str]:
    """NAME,NAME. By itself `none` is no baseline, and in a list the uncontrolled vehicle."""
    if text.strip().lower() == "none":
        return []
    return list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))


def default_baselines(
    names: Sequence[str], moving: bool, usual: Sequence[str] = BASELINES
) -> list[str]:
    """A user's own controller meets ours as well. On a route, only those that can follow it."""
    ours = [DEFAULT_CONTROLLER] if any(find_controller(name).target for name in names) else []
    return [each for each in (*ours, *usual) if find_controller(each).holds_position or not moving]


def record_files(sea: Sea) -> list[Path]:
    """What a measured sea reads when it is run."""
    files = [sea.record, sea.record_map and find("maps", sea.record_map)]
    return [each for each in files if each]


@dataclass(frozen=True)
class Experiment:
    """A scenario, with all that the controllers in it are made from."""

    scenario: Scenario
    sea_name: str
    model: AnyModel
    settings: ControlSettings

    @classmethod
    def load(
        cls,
        sea: str,
        vehicle: str,
        model: Path | None,
        settings: Path | None,
        seed: int,
        duration: float,
        plant: str = "physics",
        controller: str = DEFAULT_CONTROLLER,
        column_map: str | None = None,
    ) -> "Experiment":
        """Without a `model`, the shipped one for `controller`."""
        scenario = Scenario(load_sea(sea, column_map), load_vehicle(vehicle), seed, duration, plant)
        return cls(scenario, Path(sea).name, open_model(model, controller), load_control(settings))

    def with_scenario(self, **changes: Any) -> "Experiment":
        return replace(self, scenario=replace(self.scenario, **changes))

    def measured_by(self, sensing: str, surrogate: Path | str | None) -> "Experiment":
        if surrogate and self.scenario.plant != "surrogate":
            raise WaveholdError("a surrogate model is only for the plant 'surrogate'")
        return self.with_scenario(
            sensing=sensing, surrogate=load_surrogate(surrogate) if surrogate else None
        )

    def with_settings(self, settings: ControlSettings) -> "Experiment":
        return replace(self, settings=settings)

    def controller(self, name: str, options: Mapping[str, Any] | None = None) -> Controller:
        # The PID gets the model too, so that both run at one rate.
        scenario = self.scenario
        return make_controller(
            name, self.model, scenario.vehicle, self.settings, seed=scenario.seed, options=options
        )

    def run(self, name: str, on_step: OnStep | None = None) -> Run:
        return simulate(self.scenario, self.controller(name), self.settings, on_step=on_step)

    def for_baseline(self, name: str) -> "Experiment":
        """With a model that suits it and, if it holds no depth, a vehicle that will not rise."""
        spec, experiment = find_controller(name), self
        if self.scenario.route and spec.autopilot_mode:
            raise WaveholdError(f"{name} is a mode of the autopilot, and cannot follow a route")
        if spec.model_type and not isinstance(self.model, spec.model_type):
            experiment = replace(self, model=open_model(None, name))
        if spec.holds_position:
            return experiment
        return replace(experiment, scenario=self.scenario.trimmed())

    def run_baseline(self, name: str, on_step: OnStep | None = None) -> Run:
        return self.for_baseline(name).run(name, on_step)

    def fingerprint(self, name: str, code: object = None) -> str:
        """Of all that decides that controller's run, and empty if some of it is unknown.

        `code` stands for a user's own controller.
        """
        spec, scenario, model = find_controller(name), self.scenario, self.model
        models = [model, *filter(None, [scenario.surrogate])]
        if not (code or name in OUR_CONTROLLERS) or not all(each.sha256 for each in models):
            return ""
        known = self.description()
        if not (spec.model_type or spec.target or isinstance(model, DepthHeadingModel)):
            known["model_sha256"] = model.period  # all that it takes from a model
        for section in spec.unused_settings:
            del known["control"][section]
        known["sea"] |= {
            "record": [digest(each.read_bytes()) for each in record_files(scenario.sea)],
            "record_map": None,
        }
        changes = [(t, vehicle.model_dump(mode="json")) for t, vehicle in scenario.changes]
        rest = changes, scenario.thruster_gains, [each.sha256 for each in models[1:]]
        return digest([code_digest(), code or name, known, *rest])

    def description(self) -> dict[str, Any]:
        scenario = self.scenario
        true = scenario.true_vehicle
        return {
            "wavehold": __version__,
            "simulated": True,
            "plant": scenario.plant,
            "sensing": scenario.sensing,
            "seed": scenario.seed,
            "duration": scenario.duration,
            "model_sha256": self.model.sha256,
            "sea": scenario.sea.model_dump(mode="json"),
            "vehicle": scenario.vehicle.model_dump(mode="json"),
            **({"true_vehicle": true.model_dump(mode="json")} if true else {}),
            **({"route": route.model_dump(mode="json")} if (route := scenario.route) else {}),
            "control": self.settings.model_dump(mode="json"),
        }

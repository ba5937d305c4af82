"""From a sweep file to its runs. All that can be wrong in it shows before the first one."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, field_validator

from wavehold.control.registry import DEFAULT_CONTROLLER, AnyModel, find_controller, open_model
from wavehold.control.settings import ControlSettings, load_control
from wavehold.core.errors import WaveholdError
from wavehold.core.settings import Number, Settings, changed, read_yaml, shipped_files, validate
from wavehold.guidance.route_file import read_route
from wavehold.sim.experiment import Experiment, default_baselines, parse_baselines, record_files
from wavehold.sim.run import SETTLING_TIME
from wavehold.sim.scenario import MAX_DURATION, MIN_DURATION, Scenario
from wavehold.sim.sea import DEFAULT_SEA, Sea, load_sea
from wavehold.studies.candidate import Candidate
from wavehold.studies.sweep.entries import Variant, beside, variants
from wavehold.studies.sweep.job import Job
from wavehold.util.digest import digest
from wavehold.util.parcel import Parcel
from wavehold.vehicle.parameters import DEFAULT_VEHICLE, Vehicle, load_vehicle

MAX_RUNS, MAX_SEED = 100_000, 2**63
BASELINES = ("pid", "none")
# Each list of the file that makes the conditions, and its column in the table.
FACTORS = {
    "seas": "sea",
    "vehicles": "vehicle",
    "true_vehicles": "true_vehicle",
    "settings": "settings",
}
T = TypeVar("T")


class SweepFile(Settings):
    controllers: Any
    baselines: Any = None
    seas: Any = None
    vehicles: Any = None
    true_vehicles: Any = None
    settings: Any = None
    seeds: tuple[int, ...] = (0, 1, 2, 3, 4)
    duration: Number = Field(default=60.0, ge=MIN_DURATION, le=MAX_DURATION)
    settling: Number | None = Field(default=None, ge=0)
    route: str | None = None
    sensing: Literal["estimator", "direct", "exact"] = "estimator"
    plant: Literal["physics", "surrogate", "gazebo"] = "physics"

    @field_validator("seeds", mode="before")
    @classmethod
    def _listed(cls, value: Any) -> Any:
        if isinstance(value, str) and re.fullmatch(r"\d{1,18}( *, *\d{1,18})*", value, re.ASCII):
            value = list(map(int, value.split(","))) if "," in value else int(value)
        span = isinstance(value, str) and re.fullmatch(
            r"(\d{1,18}) *(?:[-\u2013]|to) *(\d{1,18})", value
        )
        if span:
            value = range(int(span[1]), int(span[2]) + 1)
        elif type(value) is int:
            value = range(min(value, MAX_SEED - 1))
        if not (isinstance(value, list | range) and value):
            raise ValueError("should be a count, a list such as [3, 4], or a range such as 10-19")
        if len(value) > MAX_RUNS:
            raise ValueError(f"a sweep may have {MAX_RUNS} runs")
        if not all(type(each) is int and 0 <= each < MAX_SEED for each in value):
            raise ValueError("should be whole numbers from 0 up")
        return tuple(dict.fromkeys(value))


@dataclass(frozen=True)
class Case:
    """A row of the table, before it is run."""

    columns: dict[str, Any]
    condition: str
    job: Job

    @property
    def controller(self) -> str:
        return str(self.columns["controller"])


@dataclass(frozen=True)
class Plan:
    cases: list[Case]
    file: SweepFile
    has_record: bool


@dataclass(frozen=True)
class _Entrant:
    variant: Variant
    candidate: Candidate
    model: AnyModel
    baseline: bool


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except WaveholdError as error:
        raise WaveholdError(f"{place}: {str(error).removeprefix('settings: ')}") from None


def _each(path: Path, name: str, entries: Any, load: Callable[[Variant], T]) -> dict[str, T]:
    found = {}
    with _within(f"{path}: {name}"):
        for variant in variants(entries):
            found[variant.label] = load(variant)
    return found


class _Loader:
    """A name is a shipped file's, or else counts from the sweep file's folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _named(self, kind: str, name: str) -> str:
        return name if name in shipped_files(kind) else str(beside(self._folder, name).resolve())

    def sea(self, variant: Variant) -> Sea:
        changes = variant.nested()
        column_map = changes.pop("record_map", None)
        column_map = column_map and self._named("maps", str(column_map))
        if record := changes.get("record"):
            path = beside(self._folder, str(record)).resolve()
            changes = {"waves": "record"} | changes | {"record": path, "record_map": column_map}
        name = self._named("seas", variant.use or DEFAULT_SEA)
        sea = changed(load_sea(name, None if record else column_map), **changes)
        record, column_map = (*map(Path.resolve, record_files(sea)), None, None)[:2]
        return changed(sea, record=record, record_map=column_map and str(column_map))

    def vehicle(self, variant: Variant, start: Vehicle | None = None) -> Vehicle:
        if variant.use or start is None:
            start = load_vehicle(self._named("vehicles", variant.use or DEFAULT_VEHICLE))
        return changed(start, **variant.nested())

    def settings(self, variant: Variant) -> ControlSettings:
        path = beside(self._folder, variant.use) if variant.use else None
        return changed(load_control(path), **variant.nested())

    def controller_name(self, use: str) -> str:
        if not use:
            raise WaveholdError("each needs a name, as in 'pid' or 'use: mine.py:Mine'")
        target = find_controller(use).target
        if target and target.file:
            return f"{beside(self._folder, str(target.file))}:{target.attribute}"
        return use

    def entrant(self, first: Experiment, baseline: bool, variant: Variant) -> _Entrant:
        name, options = self.controller_name(variant.use), variant.nested()
        file, listed = options.pop("model", None), options.pop("files", None) or []
        files = [beside(self._folder, str(each)) for each in _as_list(listed)]
        for key, value in options.items():
            named = isinstance(value, str) and "." in value and value.isprintable()
            if named and (path := beside(self._folder, value[:250])).is_file():
                options[key] = path
        if missing := [each for each in files if not each.is_file()]:
            raise WaveholdError(f"{missing[0]}: no such file")
        model = open_model(file and beside(self._folder, str(file)), name)
        candidate = Candidate.pack(name, replace(first, model=model).controller, options, files)
        return _Entrant(variant, candidate, model, baseline)


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _baseline_entries(file: SweepFile, chosen: str | None, names: list[str]) -> list[Any]:
    if chosen is not None:  # typed on the command line, so a file counts from the working folder
        typed = [(name, find_controller(name).target) for name in parse_baselines(chosen)]
        return [
            f"{target.file.absolute()}:{target.attribute}" if target and target.file else name
            for name, target in typed
        ]
    if file.baselines is None:
        return default_baselines(names, bool(file.route), BASELINES)
    if isinstance(file.baselines, str):
        return parse_baselines(file.baselines)
    return _as_list(file.baselines or [])


def _entrants(path: Path, file: SweepFile, first: Experiment, chosen: str | None) -> list[_Entrant]:
    loader = _Loader(path.parent)
    own = _each(path, "controllers", file.controllers, partial(loader.entrant, first, False))
    entries = _baseline_entries(file, chosen, [each.candidate.name for each in own.values()])
    load = partial(loader.entrant, first, True)
    baselines = _each(path, "baselines", entries, load) if entries else {}
    for label in own.keys() & baselines.keys():
        if own[label].variant.changes != baselines[label].variant.changes or (
            own[label].candidate.name != baselines[label].candidate.name
        ):
            raise WaveholdError(f"{path}: '{label}' stands twice; give one a name")
    return list((own | baselines).values())


Condition = tuple[dict[str, Variant], Experiment]


def _conditions(path: Path, file: SweepFile, lists: dict[str, list[Variant]]) -> list[Condition]:
    loader, model = _Loader(path.parent), open_model(None, DEFAULT_CONTROLLER)
    seas = _each(path, "seas", file.seas, loader.sea)
    vehicles = _each(path, "vehicles", file.vehicles, loader.vehicle)
    settings = _each(path, "settings", file.settings, loader.settings)
    true = {
        label: _each(path, "true_vehicles", file.true_vehicles, partial(loader.vehicle, start=told))
        for label, told in vehicles.items()
    }
    route = read_route(beside(path.parent, file.route)) if file.route else None
    conditions = []
    for chosen in product(*lists.values()):
        sea, told, actual, control = (each.label for each in chosen)
        with _within(f"{path}: {sea}"):
            parts = seas[sea], vehicles[told], 0, file.duration, file.plant, file.sensing
            scenario = Scenario(*parts, true_vehicle=true[told][actual], route=route)
        experiment = Experiment(scenario, sea, model, settings[control])
        conditions.append((dict(zip(FACTORS.values(), chosen, strict=True)), experiment))
    return conditions


def _columns(chosen: dict[str, Variant]) -> dict[str, Any]:
    changes = {
        f"{factor}.{name}": value
        for factor, variant in chosen.items()
        for name, value in variant.changes.items()
    }
    return {factor: variant.label for factor, variant in chosen.items()} | changes


def load_plan(path: Path, baselines: str | None = None) -> Plan:
    """`baselines` is the command line's, which replaces the file's."""
    file = validate(SweepFile, read_yaml(path), path)
    settling = SETTLING_TIME if file.settling is None else file.settling
    if file.settling and file.settling + 1 >= file.duration:
        raise WaveholdError(f"{path}: settling must end over a second before the duration does")
    lists = {}
    for name in ("controllers", *FACTORS):
        with _within(f"{path}: {name}"):
            lists[name] = variants(getattr(file, name))
    if math.prod(map(len, lists.values())) * len(file.seeds) > MAX_RUNS:
        raise WaveholdError(f"{path}: a sweep may have {MAX_RUNS} runs")
    del lists["controllers"]
    varied = [FACTORS[name] for name, each in lists.items() if len(each) > 1] or ["sea"]
    conditions, cases = _conditions(path, file, lists), []
    entrants = _entrants(path, file, conditions[0][1], baselines)
    for chosen, shared in conditions:
        label = ", ".join(chosen[factor].label for factor in varied)
        records = Parcel(record_files(shared.scenario.sea))
        for each in entrants:
            name = each.candidate.name
            experiment = replace(shared, model=each.model).for_baseline(name)
            key = digest([experiment.fingerprint(name, each.candidate.code), settling])
            columns = _columns({"controller": each.variant} | chosen) | {"baseline": each.baseline}
            for seed in file.seeds:
                job = Job(f"{key}-{seed}", experiment, each.candidate, records, seed, settling)
                cases.append(Case(columns | {"seed": seed}, label, job))
    return Plan(cases, file, any(each.scenario.sea.record for _, each in conditions))

"""`wavehold study steps`, `study payload` and `fit anfis`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from wavehold.control.settings import load_control
from wavehold.control.steering.model import STEERED, save_steering
from wavehold.control.steering.sugeno import RULE_COUNTS
from wavehold.errors import WaveholdError
from wavehold.files import new_folder, next_run_folder, write_json
from wavehold.logs.table import write_table
from wavehold.report import steering as report
from wavehold.report.page import write_page
from wavehold.report.terminal import progress_bars, show
from wavehold.sim.mini_rov import TASKS
from wavehold.studies.steering import payload, steps
from wavehold.studies.steering.contenders import tuned
from wavehold.studies.steering.fins import CASES
from wavehold.studies.steering.thrusters import fit_anfis
from wavehold.studies.steering.training import ITERATIONS
from wavehold.vehicle.parameters import load_vehicle
from wavehold.weights import require_replaceable

STEPS_FACTS = (
    "Simulated on the paper's linear models. Settling is to within 2%, and rise from 10% to 90%.",
    "Each law is trained or tuned for its case, on one cost, over other steps than these.",
    "anfis has 49 rules, anfis-7 the paper's seven, and anfis-adapting also learns online.",
    "hull70-fin130 has 70% of the hull's coefficients and 130% of the fin's effect.",
)
PAYLOAD_FACTS = (
    "Ours are simulated. The paper's were measured on hardware, whose thrusters, drag and sensor "
    "noise it does not give, so they are no like-for-like comparison.",
    "A test is 120 s each without, with and without the 1 kg load. Test 1 leaves out the first "
    "10 s, the way down from the surface; 'from rest' counts them.",
    "blend-20-80 is 20% sliding mode; neuro-sliding sets its own share. "
    "No gain was tuned on the current or the heading.",
)


def run_steps(cases: Sequence[str], out: Path | None, cluster: str | None) -> None:
    if unknown := [name for name in cases if name not in CASES]:
        raise WaveholdError(f"unknown case '{unknown[0]}'; choose from: {', '.join(CASES)}")
    cases, out = list(dict.fromkeys(cases or CASES)), out or next_run_folder("steps")
    with new_folder(out) as folder, progress_bars() as bars:
        task = bars.add_task("laws", total=len(cases) * len(steps.CONTENDERS))
        found = steps.study_steps(cases, partial(bars.advance, task), cluster)
        for response in found.responses:
            write_table(folder / f"{response.name}.csv", response.columns)
        settings = {name: tuned(name) for name in cases}
        results = {
            "cases": [response.as_json() for response in found.responses],
            "fastest_settling_time": found.fastest,
            "paper": steps.PAPER,
            "settings": settings,
        }
        write_json(folder / "results.json", results)
        sections = list(report.steps_sections(found))
        title = "Depth and heading steps of a finned vehicle"
        write_page(folder / "report.html", title, STEPS_FACTS, sections, [], settings)
    for name in cases:
        show(report.step_grid(found, name))
    print(f"Report: {out / 'report.html'}")


def run_payload(seeds: int, out: Path | None, cluster: str | None) -> None:
    out = out or next_run_folder("payload")
    with new_folder(out) as folder, progress_bars() as bars:
        task = bars.add_task("cases", total=len(TASKS) * len(payload.CONTENDERS))
        outcomes = payload.study_payload(seeds, partial(bars.advance, task), cluster)
        for each in outcomes:
            columns = {name: column.round(5) for name, column in vars(each.first).items()}
            write_table(folder / f"{each.controller}-{each.task}.csv", columns)
        settings = {"seeds": seeds, **tuned("payload")}
        results = {"cases": [each.as_json() for each in outcomes], "paper": payload.PAPER}
        write_json(folder / "results.json", results | {"settings": settings})
        facts = [*PAYLOAD_FACTS, f"Means over {seeds} seeds; the plots and tables show the first."]
        sections = list(report.payload_sections(outcomes))
        write_page(folder / "report.html", "Loading a mini-ROV", facts, sections, [], settings)
    for name in TASKS:
        show(report.payload_grid(outcomes, name))
    print(PAYLOAD_FACTS[0], f"Report: {out / 'report.html'}", sep="\n")


def run_fit(out: Path, vehicle: str, settings: Path | None, rules: int) -> None:
    if rules not in RULE_COUNTS:
        raise WaveholdError(f"--rules is {' or '.join(map(str, RULE_COUNTS))}, got {rules}")
    if out.is_dir():
        raise WaveholdError(f"{out} is a folder; name a file to write")
    require_replaceable(out)
    parts, page = (load_vehicle(vehicle), load_control(settings)), Path(f"{out}.html")
    with progress_bars() as bars:
        task = bars.add_task("training", total=len(STEERED) * ITERATIONS)
        model, trained = fit_anfis(*parts, rules, partial(bars.advance, task))
        bars.update(task, total=1, completed=1)  # it may converge early
    save_steering(model, out)
    costs = [
        f"{name}: loop cost {own.costs[0]:.3f} from the teacher, {own.costs[-1]:.3f} trained."
        for name, own in trained.items()
    ]
    charts = [each for name, own in trained.items() for each in report.anfis_charts(name, own)]
    about = f"{rules} rules, trained in simulation from the vehicle file {Path(vehicle).name}."
    write_page(page, out.name, [about, *costs], charts, [], parts[0].model_dump(mode="json"))
    print(*costs, f"Model: {out}", f"Report: {page}", sep="\n")

"""Runs the study, and reports where the hold is weakest."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby, product
from operator import itemgetter
from typing import Any

import numpy as np

from wavehold import __version__
from wavehold.control.registry import DEFAULT_CONTROLLER as OURS
from wavehold.control.registry import FIXED_MPC, find_controller, make_controller
from wavehold.control.self_tuning.model import SelfTuningModel
from wavehold.control.settings import ControlSettings
from wavehold.report.answers import centimetres
from wavehold.report.page import Chart, chart, line, stacked
from wavehold.report.running import StudyRun
from wavehold.report.scores import Grid
from wavehold.report.studies import write_case, write_study
from wavehold.sim.envelope import RANGES, Conditions, random_conditions, range_ends
from wavehold.sim.loop import simulate
from wavehold.studies.candidate import Candidate
from wavehold.studies.envelope import no_dvl, runs
from wavehold.studies.envelope.runs import FREE, NO_LSTM, NO_SPECTRUM, TESTED, Job, Outcome

# The first seed of each part. Nothing is trained or tuned on these.
RANDOM_SEED, ENDS_SEED, CHANGE_SEED, LAB_SEED = 9000, 9200, 9250, 9280
CALM_TURN_RATE = 1.5  # deg/s
WEAKEST = 10
Case = dict[str, Any]
# Besides the PID and no control: each one's column, and its line in the summary.
RIVALS = {
    NO_LSTM: ("against_no_lstm", "Against itself without the LSTM"),
    OURS: ("against_ours", f"Against {OURS}"),
}


def _row(job: Job, found: Mapping[str, Outcome]) -> Case:
    ours, free = found[TESTED], found[FREE]
    return {
        "case": job.case,
        "seed": job.seed,
        "motion": ours.motion,
        "against_free": ours.motion / free.motion,
        "against_pid": ours.motion / found["pid"].motion,
        **{RIVALS[name][0]: ours.motion / found[name].motion for name in RIVALS if name in found},
        "turn_rate": ours.turn_rate,
        "turn_rate_limit": max(free.turn_rate, CALM_TURN_RATE),
        "position_rms": ours.score.position_rms,
        "pid_position_rms": found["pid"].score.position_rms,
        "attitude_rms": ours.score.attitude_rms,
        "thrust": ours.score.thrust,
        "step_ms_p99": ours.step_ms,
        "final_mode": ours.final_mode,
        "pid_final_mode": found["pid"].final_mode,
        "notices": "; ".join(f"{t} s: {text}" for t, text in ours.notices),
    } | {name: getattr(job.conditions, name) for name in RANGES}


def _summary(cases: Sequence[Case]) -> Grid:
    def spread(label: str, values: Sequence[float]) -> list[str]:
        return [label, f"{np.mean(values):.3f}", f"{max(values):.3f}"]

    def count(label: str, hits: Sequence[Any]) -> list[str]:
        return [label, f"{sum(map(bool, hits))} of {len(cases)}", ""]

    rows = [
        spread("Motion against the uncontrolled vehicle", [each["against_free"] for each in cases]),
        spread("Against the PID tuned for the envelope", [each["against_pid"] for each in cases]),
        *(
            spread(label, [each[column] for each in cases])
            for column, label in RIVALS.values()
            if column in cases[0]
        ),
        spread(
            "Turn rate against its limit",
            [each["turn_rate"] / each["turn_rate_limit"] for each in cases],
        ),
        spread("RMS position error, m", [each["position_rms"] for each in cases]),
        spread("Step time, 99th percentile, ms", [each["step_ms_p99"] for each in cases]),
        count(
            "Over the turn rate limit",
            [each["turn_rate"] > each["turn_rate_limit"] for each in cases],
        ),
        count(
            "Ended disengaged or in fallback", [each["final_mode"] != "engaged" for each in cases]
        ),
        count("Had any notice", [each["notices"] for each in cases]),
        count(
            "The PID ended disengaged or in fallback",
            [each["pid_final_mode"] != "engaged" for each in cases],
        ),
    ]
    return Grid("Over the envelope", ["", "mean", "worst"], rows)


def _answer(label: str, cases: Sequence[Case]) -> list[str]:
    def mean(column: str) -> float:
        return float(np.mean([each[column] for each in cases]))

    lost = sum(each["final_mode"] != "engaged" for each in cases)
    return [
        f"{label} was {centimetres(mean('position_rms'))} off station over {len(cases)} cases, "
        f"against {centimetres(mean('pid_position_rms'))} for pid."
        + (f" It lost control in {lost}." if lost else ""),
        f"It left {mean('against_free'):.2f} of the uncontrolled vehicle's motion, and "
        f"{max(each['against_free'] for each in cases):.2f} in its weakest case.",
    ]


def _case_grid(title: str, cases: Sequence[Case]) -> Grid:
    header = [
        "",
        "mm/s",
        "of free",
        "of pid",
        "°/s",
        "limit",
        "period s",
        "delay ms",
        "lag ms",
        "start ms",
        "notices",
    ]
    rows = [
        [
            each["case"],
            f"{1000 * each['motion']:.1f}",
            *(
                f"{each[name]:.2f}"
                for name in (
                    "against_free",
                    "against_pid",
                    "turn_rate",
                    "turn_rate_limit",
                    "period",
                )
            ),
            *(f"{1000 * each[name]:.0f}" for name in ("delay", "lag", "start_time")),
            each["notices"],
        ]
        for each in cases
    ]
    return Grid(title, header, rows)


def _weakness(cases: Sequence[Case]) -> Chart:
    points = {
        "x": [each["period"] for each in cases],
        "y": [each["against_free"] for each in cases],
        "text": [each["case"] for each in cases],
        "mode": "markers",
        "marker": {
            "color": [1000 * each["delay"] for each in cases],
            "colorbar": {"title": {"text": "delay, ms"}},
        },
    }
    axes = {
        "xaxis": {"title": {"text": "wave period, s"}, "type": "log"},
        "yaxis": {
            "title": {"text": "motion against the uncontrolled vehicle"},
            "rangemode": "tozero",
        },
    }
    return chart("Each case, by wave period and command delay", [points], axes, 420)


def _envelope(
    study: StudyRun, settings: ControlSettings, tested: Candidate, count: int, seconds: float
) -> tuple[list[Case], Grid]:
    ends = [(*each, ENDS_SEED + n) for n, each in enumerate(range_ends().items())]
    drawn = [
        (f"random {seed}", random_conditions(seed), seed)
        for seed in range(RANDOM_SEED, RANDOM_SEED + count)
    ]
    spec = find_controller(tested.name)
    rival, *at_ends_only = (NO_LSTM, NO_SPECTRUM) if spec.model_type is SelfTuningModel else (OURS,)
    names = (TESTED, rival, "pid", FREE)
    jobs = [Job(*case, name) for case, name in product(ends + drawn, names)]
    jobs += [Job(*case, name) for case, name in product(ends, at_ends_only)]
    run_case = partial(runs.run_case, settings, seconds, tested=tested)
    found: dict[str, dict[str, Outcome]] = {}
    for job, outcome in zip(jobs, study.map("envelope", run_case, jobs), strict=True):
        found.setdefault(job.case, {})[job.controller] = outcome
    at_ends = [found[case] for case, *_ in ends]
    parts = [
        [
            spec.name if name == TESTED else name,
            f"{np.mean([each[name].motion / each[FREE].motion for each in at_ends]):.3f}",
        ]
        for name in (TESTED, rival, *at_ends_only, "pid")
    ]
    cases = [_row(job, found[job.case]) for job in jobs if job.controller == TESTED]
    title = "What each part brings" if at_ends_only else "Motion"
    return cases, Grid(f"{title}, over the ends of the ranges", ["", "of free"], parts)


def _settling(
    study: StudyRun, settings: ControlSettings, tested: Candidate, seeds: int
) -> tuple[dict[str, float], Chart]:
    jobs = list(product(runs.CHANGES, range(CHANGE_SEED, CHANGE_SEED + seeds)))
    speeds = np.array(study.map("changes", partial(runs.run_change, settings, tested=tested), jobs))
    speeds, change = (
        speeds.reshape(len(runs.CHANGES), seeds, -1).mean(axis=1),
        round(runs.CHANGE_TIME),
    )
    seconds = {
        "engaging": runs.seconds_to_settle(
            speeds[0, :change], speeds[0, change - 10 : change].mean()
        )
    }
    for name, own in zip(runs.CHANGES, speeds, strict=True):
        seconds[name] = runs.seconds_to_settle(own[change:], own[-10:].mean())
    t = np.arange(speeds.shape[1]) + 0.5
    lines = [line(name, t, 1000 * own) for name, own in zip(runs.CHANGES, speeds, strict=True)]
    return seconds, stacked(
        f"Engaging, and a change at {change} s", {"mm/s": lines}, "seconds", 300
    )


def _lab(
    study: StudyRun, settings: ControlSettings, tested: Candidate, seeds: int
) -> dict[str, float]:
    names = (TESTED, "pid", FIXED_MPC)
    jobs = list(product(names, range(LAB_SEED, LAB_SEED + seeds)))
    run_lab = partial(runs.run_lab, settings, tested=tested)
    scores = [each.score for each in study.map("lab", run_lab, jobs)]
    mae = np.reshape([each.mae for each in scores], (3, seeds, 6)).mean(axis=1)
    thrust = np.reshape([each.thrust for each in scores], (3, seeds)).mean(axis=1)
    return {
        "error against the lab's pid, mean of six axes": float((mae[0] / mae[1]).mean()),
        f"the same for {FIXED_MPC}": float((mae[2] / mae[1]).mean()),
        f"thrust against {FIXED_MPC}": float(thrust[0] / thrust[2]),
    }


def _without_dvl(
    study: StudyRun, settings: ControlSettings, tested: Candidate, seeds: int
) -> list[Case]:
    vehicles = {"default": 0.0, "Wu's": 1.0}
    cases = list(product(vehicles, no_dvl.LIMITS, no_dvl.SEEDS[:seeds]))
    jobs = [(Conditions(period=period, wu=vehicles[name]), seed) for name, period, seed in cases]
    found = study.map("no DVL", partial(no_dvl.run_without_dvl, settings, tested=tested), jobs)
    return [
        dict(zip(("vehicle", "period", "seed"), case, strict=True)) | left._asdict()
        for case, left in zip(cases, found, strict=True)
    ]


def _swell_grid(cases: Sequence[Case]) -> Grid:
    rows = []
    for (vehicle, period), group in groupby(cases, itemgetter("vehicle", "period")):
        shares = [each["share"] for each in group]
        rows.append([f"{vehicle}, {period:g} s", f"{np.mean(shares):.3f}", f"{max(shares):.3f}"])
    return Grid("Surge and sway left without a DVL", ["vehicle, period", "mean", "worst"], rows)


def _tried(name: str, settings: ControlSettings) -> Candidate:
    """A moment's run shows most mistakes in a user's code before hundreds of runs do."""

    def try_out(name: str, _: object) -> None:
        scenario = Conditions().scenario(0, 2.0)
        simulate(scenario, make_controller(name, settings=settings, seed=0), settings)

    return Candidate.pack(name, try_out)


def study_envelope(
    study: StudyRun,
    settings: ControlSettings,
    count: int,
    seeds: int,
    seconds: float,
    controller: str = OURS,
) -> None:
    """`count` random cases. The changes and the lab vehicle get `seeds` runs each."""
    make_controller(settings=settings)  # builds the solver before the workers need it
    given, label = (study, settings, _tried(controller, settings)), find_controller(controller).name
    cases, parts = _envelope(*given, count, seconds)
    (settling, changes), lab = _settling(*given, seeds), _lab(*given, seeds)
    swell = _without_dvl(*given, seeds)
    write_case(study.folder, "cases", cases)
    study.shown += [
        _summary(cases),
        parts,
        Grid(
            "Seconds until within twice the settled motion",
            ["after", "s"],
            [[name, f"{value:.0f}"] for name, value in settling.items()],
        ),
        Grid(
            "On the lab vehicle, after a minute",
            ["", ""],
            [[name, f"{value:.3f}"] for name, value in lab.items()],
        ),
        _swell_grid(swell),
        _case_grid(
            "The weakest cases", sorted(cases, key=lambda each: -each["against_free"])[:WEAKEST]
        ),
    ]
    turning = sorted(cases, key=lambda each: -each["turn_rate"] / each["turn_rate_limit"])
    sections: list[Grid | Chart] = [
        *(each for each in study.shown if isinstance(each, Grid)),
        _case_grid("The cases that turn most", turning[:WEAKEST]),
        _weakness(cases),
        changes,
        _case_grid("The ends of the ranges", cases[: len(cases) - count]),
    ]
    facts = (
        f"Simulated, with the supervisor: {seconds:g} s a case, from {runs.SETTLING_TIME:g} s on.",
        "Motion is the mean absolute true speed over u, v and w.",
        "The uncontrolled vehicle is trimmed neutral.",
        f"The limit on turning is its turn rate, or {CALM_TURN_RATE} deg/s if that is more.",
    )
    stored = {
        "wavehold": __version__,
        "simulated": True,
        "controller": label,
        "control": settings.model_dump(mode="json"),
    }
    results: Case = {"cases": cases, "seconds_to_settle": settling, "lab": lab}
    results |= {"without_dvl": swell, "settings": stored}
    answer = _answer(label, cases)
    write_study(study.folder, "Holding on the first dive", facts, sections, results, (), answer)
    study.shown += answer

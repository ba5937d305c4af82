"""What a cueing step costs on this computer."""

import time
from collections.abc import Iterator

import numpy as np

from wavehold.core.settings import changed
from wavehold.core.state import Array
from wavehold.cueing.condensed import Responses, output_weights
from wavehold.cueing.factory import Setup
from wavehold.cueing.mpc import Channel, CueingMpc
from wavehold.cueing.run import play_trace
from wavehold.cueing.settings import LONGEST_HORIZON, PERIOD, Mpc, load_cueing, load_platform
from wavehold.cueing.study.paper import rebuilt_plan
from wavehold.cueing.traces import Trace, manoeuvres
from wavehold.cueing.workspace import Workspace
from wavehold.util.timing import Cost

SEED, COLD_STEPS, PREVIEW = 200, 40, 10.0


def _recached_plan(channel: Channel, horizon: int, settings: Mpc) -> Array:
    """Our own builder and smaller problem, but with nothing kept from the step before."""
    gravity, cells = channel.axes[2], np.rint(channel.problems[horizon].seconds / PERIOD).cumsum()
    responses = Responses(gravity, np.append(0, cells).astype(np.int64))
    problem = responses.problem(horizon, channel.moves, output_weights(settings), settings)
    cold = Channel(channel.axes, {horizon: problem})
    cold.params, cold.bounds, cold.centring = channel.params, channel.bounds, channel.centring
    cold.rest_angle = channel.rest_angle
    return cold.solve(horizon)


def cueing_costs() -> Iterator[Cost]:
    setup = Setup(
        Workspace(load_platform()), changed(load_cueing(), mpc={"horizon": LONGEST_HORIZON})
    )
    trace = Trace("all", np.vstack([each.motion for each in manoeuvres(range(SEED, SEED + 1))]))

    controller, cold = setup.controller("fixed"), dict.fromkeys((rebuilt_plan, _recached_plan), 0.0)
    assert isinstance(controller.planner, CueingMpc)
    controller.enable()
    for stretch in np.array_split(trace.motion, COLD_STEPS):
        for row in stretch:
            controller.step(row[None])
        for solve in cold:
            began = time.perf_counter()
            for channel in controller.planner.channels:
                solve(channel, LONGEST_HORIZON, setup.settings.mpc)
            cold[solve] += 1000 * (time.perf_counter() - began) / COLD_STEPS

    notes = {
        "adaptive": "the baseline rebuilds the paper's horizon-450 problem and solves it cold; "
        f"doing so with our own builder takes {cold[_recached_plan]:.1f} ms"
    }
    for name, method, preview in (
        ("adaptive", "adaptive", 0.0),
        ("fixed", "fixed", 0.0),
        (f"{PREVIEW:g} s preview", "fixed", PREVIEW),
    ):
        steps = play_trace(setup.controller(method, preview), trace).step_ms
        mean, tail = float(steps.mean()), float(np.percentile(steps, 99))
        baseline = None if preview else cold[rebuilt_plan]
        yield Cost(f"cueing step, {name}, mean", mean, baseline, "ms", notes.get(name, ""))
        yield Cost(f"cueing step, {name}, 99th percentile", tail, None, "ms")

"""The runs that one run is compared with."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from wavehold.control.registry import OUR_CONTROLLERS
from wavehold.sim.cache import remembered
from wavehold.sim.experiment import Experiment, OnStep, default_baselines
from wavehold.sim.run import Run
from wavehold.util.forking import meanwhile, shares
from wavehold.util.parallel import core_count


class Baselines:
    def __init__(
        self, experiment: Experiment, controller: str, names: Sequence[str] | None = None
    ) -> None:
        if names is None:
            names = default_baselines([controller], experiment.scenario.route is not None)
        self.names = [each for each in names if each != controller]
        self._experiment = experiment
        self._finished: Callable[[], dict[str, Run]] = dict

    @contextmanager
    def running_meanwhile(self) -> Iterator[None]:
        """On the other cores. A user's own code, and Gazebo, are left to this process."""
        ours = [each for each in self.names if each in OUR_CONTROLLERS]
        if self._experiment.scenario.plant == "gazebo":
            ours = []
        # This process has the main run, and then its share of the last baselines, which are quick.
        _, *theirs = shares(["", *reversed(ours)], core_count())
        jobs = {name: partial(self._simulate, name, None) for share in theirs for name in share}
        with meanwhile(jobs, len(theirs)) as self._finished:
            yield

    def run(self, name: str, on_step: OnStep) -> Run:
        return self._finished().get(name) or self._simulate(name, on_step)

    def _simulate(self, name: str, on_step: OnStep | None) -> Run:
        own = self._experiment.for_baseline(name)
        return remembered(own, name, partial(own.run, name, on_step))

"""The control loop of `wavehold fly`, in real time. It waits for nothing but the link."""

import gc
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from wavehold.ardusub.link import Link
from wavehold.ardusub.waterlinked import WaterLinked
from wavehold.core.errors import WaveholdError
from wavehold.pilot.channel import Channel, Pipe
from wavehold.pilot.flight import Flight
from wavehold.pilot.protocol import Description, Reply, Request
from wavehold.pilot.snapshot import Answer, only_stops

# Whoever asked has given up by then, so only what makes the vehicle safe is still done.
MAX_REQUEST_AGE = 0.5
CONSOLE_ENDED = "the page's server has ended, and without it there is no Stop"


class Loop:
    def __init__(self, flight: Flight, link: Link, dvl: WaterLinked | None, pipe: Pipe) -> None:
        self._flight, self._link, self._dvl = flight, link, dvl
        self._requests: deque[Request | None] = deque()
        self._channel = Channel(pipe, self._requests.append)
        # On Windows, `time.monotonic` may tick only each 16 ms.
        self._zero, self._epoch = time.perf_counter(), time.time()
        self._described: object = None

    def run(self, carry_on: Callable[[], bool]) -> None:
        """However it ends, the thrusters are left neutral and the bag whole."""
        gc.collect()
        gc.freeze()  # a later search of the imports' objects would hold up a step
        try:
            while carry_on():
                self._step()
                self._take_requests()
        finally:
            answers: list[Answer] = []
            try:
                self._flight.leave(answers.append)
                self._link.write(self._flight.bridge.take_packets())  # even if no step works
                while not answers:
                    self._step()
                if answers[0].message:
                    print(answers[0].message, flush=True)
            finally:
                self._channel.close()

    def _step(self) -> None:
        flight, link, bridge = self._flight, self._link, self._flight.bridge
        data = link.read(bridge.wait(time.perf_counter() - self._zero))
        now = time.perf_counter() - self._zero
        if self._dvl and (readings := self._dvl.read(now)):
            bridge.on_dvl_readings(now, readings)
        commanded = flight.step(now, data)
        link.write(bridge.take_packets())
        if commanded:
            flight.readout.latencies.append(time.perf_counter() - self._zero - now)
            flight.bridged.pipeline.controller.prepare()
        if update := flight.update(link.problem):
            # Until the checks are done, the autopilot's frame may still change the vehicle.
            if bridge.checks and flight.bridged.setup is not self._described:
                self._described = flight.bridged.setup
                self._channel.send(Description(flight.description, self._epoch))
            self._channel.send(update)

    def _take_requests(self) -> None:
        while self._requests:
            if (request := self._requests.popleft()) is None:
                raise WaveholdError(CONSOLE_ENDED)
            answer = partial(self._answer, request.number)
            late = time.perf_counter() - request.sent > MAX_REQUEST_AGE
            if late and not only_stops(request.what):
                answer(Answer(False, "it reached the control loop too late"))
            else:
                self._flight.ask(request.what, answer)
                self._link.write(self._flight.bridge.take_packets())

    def _answer(self, number: int, answer: Answer) -> None:
        self._channel.send(Reply(number, answer))

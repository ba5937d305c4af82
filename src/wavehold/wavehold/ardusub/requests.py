"""Requests to the autopilot, repeated until it answers: parameters, streams and commands."""

import math
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass

from wavehold.ardusub.protocol import Endpoint, Message, mavlink, message_id

# ArduSub ignores a request for a parameter that it lacks, so this many unanswered mean it has none.
PARAMETER_TRIES = 3
READ_PERIOD, SLOW_READ_PERIOD, REREAD_TIME = 0.005, 0.5, 0.3
RATE_WINDOW, ENOUGH_RATE = 1.0, 0.7
POLLED_RATE, POLL_TIME = 50, 0.6
# A download or a stall spoils some of the last windows, but not this many.
WINDOWS, MAX_PAUSE = 6, 1.2
COMMAND_TRIES, COMMAND_PERIOD = 4, 0.3


class Parameters:
    def __init__(self, us: Endpoint, target: int, names: Iterable[str]) -> None:
        self.values: dict[str, float] = {}
        self._us, self._target = us, target
        self._asked = dict.fromkeys(names, -math.inf)  # those still unanswered, oldest first
        self._tries = Counter[str]()
        self._next = -math.inf
        self.complete = False

    def want(self, names: Iterable[str]) -> None:
        if new := [name for name in names if name not in self.values and name not in self._asked]:
            self._asked, self.complete = dict.fromkeys(new, -math.inf) | self._asked, False
            self._tries.clear()

    def on_message(self, message: Message) -> None:
        self.values[message.param_id] = message.param_value
        if not math.isfinite(message.param_value):  # the checks then find it missing
            del self.values[message.param_id]
        if self._asked.pop(message.param_id, None) is not None and not self.complete:
            self._tries.clear()  # a busy autopilot drops requests, so count from its last answer

    def write(self, name: str, value: float) -> None:
        kind = mavlink.MAV_PARAM_TYPE_REAL32
        self._us.mav.param_set_send(self._target, 1, name.encode(), value, kind)

    def step(self, now: float) -> None:
        name = next(iter(self._asked), None)
        if name is None:
            self.complete = True
        elif now >= self._next and now - self._asked[name] >= REREAD_TIME:
            # Keep asking, slowly, in case the answers were only lost.
            self.complete = self.complete or self._tries[name] >= PARAMETER_TRIES
            self._us.mav.param_request_read_send(self._target, 1, name.encode(), -1)
            del self._asked[name]
            self._asked[name] = now
            self._tries[name] += 1
            self._next = now + (SLOW_READ_PERIOD if self.complete else READ_PERIOD)


class Streams:
    """Another client's request resets the rates, so they are measured and asked for again.

    While any client downloads the parameters or a log, ArduSub slows every stream fourfold, but
    still answers requests at once. So a sensor's stream that is slow is polled too.
    """

    def __init__(self, us: Endpoint, target: int) -> None:
        self.wanted: dict[str, float] = {}
        self._us, self._target = us, target
        self._arrivals: dict[str, deque[float]] = {}
        self._asked: dict[str, float] = {}
        self._next_poll: dict[str, float] = {}  # of the streams that are polled

    def want(self, name: str, rate: float, polled: bool = False) -> None:
        self.wanted[name], self._asked[name] = rate, -math.inf
        self._arrivals[name] = deque(maxlen=math.ceil(2 * rate * WINDOWS * RATE_WINDOW))
        if polled:
            self._next_poll[name] = -math.inf

    def on_message(self, now: float, name: str) -> None:
        if name in self._arrivals:
            self._arrivals[name].append(now)

    def rate(self, now: float, name: str) -> float:
        """Over the window that ends at `now`."""
        arrivals = self._arrivals.get(name, deque())
        count = bisect_right(arrivals, now) - bisect_right(arrivals, now - RATE_WINDOW)
        return count / RATE_WINDOW

    def steady_rate(self, now: float, name: str) -> float:
        """The rate apart from a passing dip; 0 once it has been silent for longer than a stall."""
        arrivals = self._arrivals.get(name)
        if not arrivals or now - arrivals[-1] > MAX_PAUSE:
            return 0.0
        return max(self.rate(now - back * RATE_WINDOW, name) for back in range(WINDOWS))

    def step(self, now: float) -> None:
        for name, rate in self.wanted.items():
            arrivals, waited = self._arrivals[name], now - self._asked[name]
            pause = now - arrivals[-1] if arrivals else 0.0
            enough = math.ceil(ENOUGH_RATE * rate * RATE_WINDOW)
            slow = len(arrivals) < enough or arrivals[-enough] <= now - RATE_WINDOW
            # Asking at the first pause gets the IMU back before the estimate goes stale.
            if (slow and waited > RATE_WINDOW) or waited > pause > 4.5 / rate:
                self._asked[name], waited = now, 0.0
                self._send(mavlink.MAV_CMD_SET_MESSAGE_INTERVAL, name, 1e6 / rate)
            # ArduSub takes up a new rate only after its next slow message, so poll until then too.
            late = (slow or waited < POLL_TIME) and 1.5 / rate < pause < MAX_PAUSE
            if late and now >= self._next_poll.get(name, math.inf):
                self._next_poll[name] = now + 1 / min(rate, POLLED_RATE)
                self._send(mavlink.MAV_CMD_REQUEST_MESSAGE, name, 0)

    def _send(self, command: int, name: str, value: float) -> None:
        parameters = message_id(name), value, 0, 0, 0, 0, 0
        self._us.mav.command_long_send(self._target, 1, command, 0, *parameters)


@dataclass
class Command:
    number: int
    parameters: tuple[float, ...]
    accepted: bool | None = None  # None until it is answered or given up
    reason: str = ""
    tries: int = 0
    sent: float = -math.inf


class Commands:
    def __init__(self, us: Endpoint, target: int) -> None:
        self._us, self._target = us, target
        self._pending: dict[int, Command] = {}

    def send(self, number: int, *parameters: float) -> Command:
        """It replaces an unanswered command of its kind, so that a disarm cancels an arm."""
        self._finish(number, False, "replaced by a later command")
        self._pending[number] = Command(number, parameters)
        return self._pending[number]

    def on_message(self, message: Message) -> None:
        accepted = message.result == mavlink.MAV_RESULT_ACCEPTED
        if message.target_component in (0, self._us.mav.srcComponent):
            self._finish(message.command, accepted, "" if accepted else "the autopilot refused")

    def _finish(self, number: int, accepted: bool, reason: str) -> None:
        if command := self._pending.pop(number, None):
            command.accepted, command.reason = accepted, reason

    def step(self, now: float) -> None:
        for command in list(self._pending.values()):
            if now - command.sent < COMMAND_PERIOD:
                continue
            if command.tries == COMMAND_TRIES:
                self._finish(command.number, False, "the autopilot did not answer")
                continue
            padded = (*command.parameters, *[0] * 7)[:7]
            self._us.mav.command_long_send(self._target, 1, command.number, command.tries, *padded)
            command.tries, command.sent = command.tries + 1, now

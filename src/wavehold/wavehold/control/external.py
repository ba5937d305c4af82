"""Any object with `period` and `step(state, reference)` as a `Controller`."""

import ast
import copy
import inspect
from collections.abc import Callable, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, NoReturn, Protocol

import numpy as np

from wavehold.control.base import ControlError, Controller
from wavehold.control.user_code import MISTAKES, explain, line_of
from wavehold.core.errors import WaveholdError
from wavehold.core.events import Code, Event
from wavehold.core.state import AXES, Array, Reference, State

MAX_PERIOD = 1.0


class Steps(Protocol):
    @property
    def period(self) -> float: ...

    def step(self, state: State, reference: Reference) -> Any: ...


def _accepts(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True


def _own_copy(value: Any) -> Any:
    """An error that is computed in place must not move the hold point."""
    twin = object.__new__(type(value))
    for name in value.__slots__:
        setattr(twin, name, copy.copy(getattr(value, name)))
    return twin


def construct(
    make: Callable[..., Any], label: str, offered: Mapping[str, Any], options: Mapping[str, Any]
) -> Any:
    """Call `make` with the `options`, and with whichever of the `offered` it asks for by name."""

    def refusal(problem: str) -> WaveholdError:
        return WaveholdError(f"{line_of(make, '') or label}: {problem}")

    try:
        parameters = dict(inspect.signature(make).parameters)
    except ValueError:
        parameters = {}
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    # Settings files are read in lower case.
    spelling = {name.lower(): name for name in parameters}
    given = {name: offered[name] for name in offered.keys() & parameters.keys()}
    for name, value in options.items():
        if name not in parameters and name not in spelling and not takes_any:
            known = ", ".join(parameters) or "no arguments"
            raise refusal(f"it has no argument '{name}'; it takes {known}")
        given[name if name in parameters else spelling.get(name, name)] = copy.deepcopy(value)
    for name, each in parameters.items():
        variable = each.kind in (each.VAR_KEYWORD, each.VAR_POSITIONAL)
        if name not in given and each.default is each.empty and not variable:
            raise refusal(f"nothing gives it the argument '{name}'; give that a default")
    try:
        return make(**given)
    except MISTAKES as error:
        raise WaveholdError(explain(error, label)) from error


class External(Controller):
    """A mistake in the user's code is a failure like any other, so the fallback takes over."""

    def __init__(
        self, inner: Any, imu_rate: float, label: str = "", remake: Callable[[], Any] | None = None
    ) -> None:
        """An `inner` that has no `reset` is replaced by `remake()` for each new hold."""
        self.inner, self._remake, self._used = inner, remake, False
        self._label = label or type(inner).__name__
        self.mistake: WaveholdError | None = None
        """The first, which outlasts a `reset`. Its cause is the user's exception."""
        super().__init__(self._checked_period(imu_rate))
        if isinstance(inner, Controller):
            self.input_period = inner.input_period
        elif abs((ticks := self.period * imu_rate) - round(ticks)) > 1e-6:
            self.input_period = 1 / imu_rate  # steps then fall on the samples that suit them best
        if not callable(step := getattr(inner, "step", None)) or not _accepts(step, 2):
            where = self._where(step, "") if callable(step) else self._where(type(inner), "")
            raise WaveholdError(f"{where}: it needs a method step(self, state, reference)")

    def _where(self, code: Any, kind: type[ast.AST] | str) -> str:
        return line_of(code, kind) or self._label

    def _checked_period(self, imu_rate: float) -> float:
        try:
            period: Any = getattr(self.inner, "period", None)
        except MISTAKES as error:
            raise WaveholdError(explain(error, self._label)) from error
        number = isinstance(period, Real) and not isinstance(period, bool)
        if not (number and period * imu_rate >= 1 - 1e-9 and period <= MAX_PERIOD):
            found = "it has none" if period is None else f"got {repr(period)[:60]}"
            raise WaveholdError(
                f"{self._where(type(self.inner), 'period')}: period must be the seconds between "
                f"steps, from {1 / imu_rate:g} (one IMU sample) to {MAX_PERIOD:g}; {found}"
            )
        return float(period)

    def _give_up(self, sentence: str, cause: BaseException | None = None) -> NoReturn:
        if self.mistake is None:
            when = "" if self._last_time is None else f" (at {self._last_time:.2f} s)"
            self.mistake = WaveholdError(sentence + when)
            self.mistake.__cause__ = cause
        raise ControlError(Code.CONTROLLER_ERROR, sentence)

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except ControlError:
            raise
        except MISTAKES as error:
            self._give_up(explain(error, self._label), error)

    def _tell(self, method: str, *arguments: Any) -> Any:
        """Call a method that it need not have."""
        try:
            function = getattr(self.inner, method, None)
            return self._call(function, *arguments) if callable(function) else None
        except ControlError as error:
            if not self.failed:
                super().fail(error.event)
            return None

    def step(self, state: State, reference: Reference) -> Array:
        averages = isinstance(self.inner, Controller) and self.input_period < self.period
        if averages and not (self.failed or self.due(state.t)):
            self._tell("step", _own_copy(state), _own_copy(reference))
        return super().step(state, reference)

    def _control(self, state: State, reference: Reference, elapsed: float) -> Array:
        inner, self._used = self.inner, True
        answer = self._call(inner.step, _own_copy(state), _own_copy(reference))
        if isinstance(inner, Controller):
            self.event = inner.event
            if inner.failed and inner.event:
                raise ControlError(*inner.event)
        try:
            command = np.asarray(answer).squeeze()
        except MISTAKES as error:
            self._refuse(f"a {type(answer).__name__} that is no array ({str(error)[:100]})")
        if command.dtype.kind not in "fiu":
            self._refuse(repr(answer)[:60])
        if command.shape != (6,):
            self._refuse(f"the shape {np.shape(answer)}")
        if not (finite := np.isfinite(command)).all():
            self._refuse(f"{command[finite.argmin()]} for {AXES[finite.argmin()]}")
        return np.minimum(np.maximum(command, -1.0, dtype=float), 1.0)  # type: ignore[no-any-return]

    def _refuse(self, found: str) -> NoReturn:
        own = getattr(self.inner, "_control", None) if isinstance(self.inner, Controller) else None
        where = self._where(own or self.inner.step, ast.Return)
        self._give_up(f"{where}: step must return six finite numbers, but gave {found}")

    def fail(self, event: Event) -> None:
        super().fail(event)
        if isinstance(self.inner, Controller) and not self.inner.failed:
            self._tell("fail", event)

    def reset(self, command: Array | None = None) -> None:
        super().reset(command)
        used, self._used = self._used, False
        if callable(reset := getattr(self.inner, "reset", None)):
            wants_command = _accepts(reset, 1) and (command is not None or not _accepts(reset, 0))
            self._tell("reset", *[self._command.copy()] * wants_command)
        elif used and self._remake:
            try:
                self.inner = self._remake()
            except WaveholdError as error:
                self.fail(Event(Code.CONTROLLER_ERROR, str(error)))

    def applied(self, command: Array) -> None:
        if not self.failed:
            self._tell("applied", command.copy())

    def save(self, folder: Path) -> None:
        self._tell("save", folder)

    def diagnostics(self) -> dict[str, Any]:
        own = None if self.failed else self._tell("diagnostics")
        return super().diagnostics() | (own if isinstance(own, dict) else {})


def raise_mistake(controller: Controller) -> None:
    """Where no vehicle needs holding, a mistake in the user's code ends the run."""
    if isinstance(controller, External) and controller.mistake:
        raise controller.mistake

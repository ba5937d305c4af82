"""The one exception that users are meant to see."""

from importlib.util import find_spec


class WaveholdError(ValueError):
    """Something the user can fix. The message is one line that names it."""


def require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise WaveholdError(
            f"{purpose} needs {module}: run 'make setup-{extra}', or install the '{extra}' extra"
        )

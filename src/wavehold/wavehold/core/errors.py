"""The one exception that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


def printable(text: str) -> str:
    """Escape line ends and control codes, so that the text is one line and safe to print."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


class WaveholdError(ValueError):
    """Something the user can fix. The message is one line that names it."""

    def __init__(self, message: str) -> None:
        super().__init__(printable(message))


@contextmanager
def errors_in(source: object) -> Iterator[None]:
    """Start the message of an error in the block with the file or the setting that caused it."""
    try:
        yield
    except WaveholdError as error:
        raise WaveholdError(f"{source}: {error}") from None


def require_extra(module: str, extra: str, purpose: str) -> None:
    if find_spec(module) is None:
        raise WaveholdError(
            f"{purpose} needs {module}: run 'make setup-{extra}', or install the '{extra}' extra"
        )

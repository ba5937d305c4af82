"""The one exception that users are meant to see."""


class WaveholdError(ValueError):
    """Something the user can fix. The message is one line that names it."""

"""The one exception that users are meant to see."""


class SardetError(Exception):
    """A problem that the user can act on. Its message is one line that names the cause."""

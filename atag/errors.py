"""The error that users are meant to read."""


class AtagError(Exception):
    """A fault that the user can mend.

    The message names the cause and the remedy, and never quotes report text or a password.
    """

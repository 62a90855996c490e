"""The error that users are meant to read."""


class AtagError(Exception):
    """A fault that the user can mend.

    The message names the cause and the remedy, and never quotes report text or a password.
    """


def refuse_newer(what: object, found: int, newest: int) -> None:
    """Stop at stored data that a later ATAG wrote."""
    if found > newest:
        raise NewerFormatError(
            f"{what} has format {found}, and this ATAG reads up to format {newest}. Upgrade ATAG."
        )


class NewerFormatError(AtagError):
    """The data may well be sound, so it must not be replaced."""


def shown(identifier: str) -> str:
    """An id as a message may give it. Where columns have slipped, the id is report text."""
    words = identifier.split()
    sentence = len(words) > 2 or (len(words) == 2 and identifier.rstrip().endswith("."))
    if sentence or len(identifier) > 120 or not identifier.isprintable():
        return f"<{len(identifier):,} characters that may be report text>"
    return identifier

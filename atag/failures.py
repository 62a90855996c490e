"""What a user is told of an error, with no report text in it."""

from atag.errors import AtagError


def account(error: Exception) -> str:
    import traceback

    if isinstance(error, AtagError | OSError):
        return f"Error: {error}"
    if isinstance(error, MemoryError):
        return "Error: Out of memory. Free some, or give a smaller input."
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        return "Error: A file's name or an argument is not UTF-8. Rename or retype it."
    # These come from torch and from imports. Any other message may quote a value of a report.
    harmless = isinstance(error, RuntimeError | ImportError)
    message = error if harmless else "(withheld, as it may quote a report; ATAG_DEBUG=1 shows it)"
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback (most recent call last):\n{frames}{type(error).__name__}: {message}"

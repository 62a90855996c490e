"""The errors that users are meant to read, and how any error is shown without report text."""

from importlib import import_module
from types import ModuleType

_MODEL_PACKAGES = ("accelerate", "huggingface_hub", "tensorboardX", "timm", "torch")


class AtagError(Exception):
    """A fault that the user can fix.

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


def redact_id(identifier: str) -> str:
    """An id as a message may give it. Where columns have slipped, the id is report text."""
    words = identifier.split()
    sentence = len(words) > 2 or (len(words) == 2 and identifier.rstrip().endswith("."))
    if sentence or len(identifier) > 120 or not identifier.isprintable():
        return f"<{len(identifier):,} characters that may be report text>"
    return identifier


def format_error(error: Exception) -> str:
    import traceback

    if isinstance(error, AtagError | OSError):
        return f"Error: {error}"
    if isinstance(error, ModuleNotFoundError) and error.name in _MODEL_PACKAGES:
        return "Error: ATAG is installed without torch. In its clone, run: pip install ."
    if isinstance(error, MemoryError):
        return "Error: Out of memory. Free some, or give a smaller input."
    if isinstance(error, UnicodeEncodeError) and error.reason == "surrogates not allowed":
        return "Error: A file's name or an argument is not UTF-8. Rename or retype it."
    # These come from torch and from imports. Any other message may quote a value of a report.
    harmless = isinstance(error, RuntimeError | ImportError)
    message = error if harmless else "(withheld, as it may quote a report; ATAG_DEBUG=1 shows it)"
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"Traceback (most recent call last):\n{frames}{type(error).__name__}: {message}"


def require(module: str, *, extra: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise AtagError(
            f"This needs {module}, which did not import ({error}). "
            f'In a clone of ATAG, run: pip install ".[{extra}]"'
        ) from error

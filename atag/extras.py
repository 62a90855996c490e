"""The one place where optional packages are imported."""

from importlib import import_module
from types import ModuleType

from atag.errors import AtagError


def require(module: str, *, extra: str) -> ModuleType:
    """Import `module`, or say which extra installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise AtagError(
            f"This needs {module}, which did not import ({error}). "
            f'In a clone of ATAG, run: pip install ".[{extra}]"'
        ) from error

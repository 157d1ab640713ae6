"""Import an optional dependency, or say how to install it."""

from importlib import import_module
from typing import Any

from expfam_runtime.errors import MissingExtraError


def require(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, which the extra of this name installs.

    Raises:
        ImportError: if it is missing, with the command that installs it.
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as failure:
        raise MissingExtraError(
            f"{purpose} needs {failure.name or module}, which is not installed; "
            f'in a clone of expfam, run: pip install ".[{extra}]"',
            name=failure.name,
        ) from failure

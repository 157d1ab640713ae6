"""SciPy's special functions, imported at the first call, since that outlasts all our imports."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def scipy_function(name: str) -> Callable[..., Any]:
    """Return a function of `scipy.special`."""
    return lambda *arguments: getattr(import_module("scipy.special"), name)(*arguments)

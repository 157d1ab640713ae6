"""Every error and warning of the library.

Each error is also the built-in exception that Python code expects in its place.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# Tracebacks and pickles then give the name that users import, such as `expfam.InputError`.
_PUBLIC = "expfam"
_OWN_PACKAGES = ("expfam", "expfam_runtime", "contextlib", "functools")


class ExpfamError(Exception):
    """The base of the errors that expfam raises."""

    __module__ = _PUBLIC


class InputError(ExpfamError, ValueError):
    """An argument has a value that the call cannot use."""

    __module__ = _PUBLIC


class ArgumentError(ExpfamError, TypeError):
    """An argument is missing, unknown or of the wrong kind."""

    __module__ = _PUBLIC


class NoMaximumError(InputError):
    """The likelihood of these data has no maximum in the family."""

    __module__ = _PUBLIC


class ConvergenceError(ExpfamError, ValueError, ArithmeticError):
    """A search, a sum or an integral did not reach its accuracy."""

    __module__ = _PUBLIC


class UnsupportedError(ExpfamError, NotImplementedError):
    """The family's card does not give what this call needs."""

    __module__ = _PUBLIC


class MissingExtraError(ExpfamError, ModuleNotFoundError):
    """An optional dependency is not installed."""

    __module__ = _PUBLIC


class ExpfamWarning(UserWarning):
    """The base of the warnings that expfam gives."""

    __module__ = _PUBLIC


class ConvergenceWarning(ExpfamWarning):
    """An iteration reached its limit before it settled."""

    __module__ = _PUBLIC


class DegeneracyWarning(ExpfamWarning):
    """The data do not support the mixture that was asked for, so it was mended or reduced."""

    __module__ = _PUBLIC


_held_back: ContextVar[list[tuple[str, type[Warning]]]] = ContextVar("held_back")


@contextmanager
def held_back() -> Iterator[list[tuple[str, type[Warning]]]]:
    """List the arguments of `warn` in place of warning. Other threads are not affected."""
    token = _held_back.set([])
    try:
        yield _held_back.get()
    finally:
        _held_back.reset(token)


def warn(message: str, category: type[Warning]) -> None:
    """Give a warning that points at the user's own line, however deep the call is."""
    if (held := _held_back.get(None)) is not None:
        held.append((message, category))
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in _OWN_PACKAGES:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)

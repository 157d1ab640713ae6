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
    """The base of the errors that expfam raises.

    Examples
    --------
    >>> try:
    ...     ef.Poisson(rate=-1)
    ... except ef.ExpfamError as error:
    ...     print(type(error).__name__)
    InputError
    """

    __module__ = _PUBLIC


class InputError(ExpfamError, ValueError):
    """An argument has a value that the call cannot use. It is also a ValueError.

    Examples
    --------
    >>> ef.Gamma(shape=-1, scale=1)
    Traceback (most recent call last):
    expfam.InputError: shape must be a positive finite number, but it is -1.0
    """

    __module__ = _PUBLIC


class ArgumentError(ExpfamError, TypeError):
    """An argument is missing, unknown or of the wrong kind. It is also a TypeError.

    Examples
    --------
    >>> ef.Gamma.fit([1, 2, 4], shape=2)
    Traceback (most recent call last):
    expfam.ArgumentError: Gamma.fit always estimates shape. To hold it at a value, use ...
    """

    __module__ = _PUBLIC


class NoMaximumError(InputError):
    """The likelihood of these data has no maximum in the family. It is also a ValueError.

    Examples
    --------
    >>> ef.Normal.fit([3, 3, 3])
    Traceback (most recent call last):
    expfam.NoMaximumError: these data have no maximum likelihood estimate for Normal: ...
    """

    __module__ = _PUBLIC


class ConvergenceError(ExpfamError, ValueError, ArithmeticError):
    """A search, a sum or an integral did not reach its accuracy.

    Examples
    --------
    >>> [issubclass(ef.ConvergenceError, kind) for kind in (ValueError, ArithmeticError)]
    [True, True]
    """

    __module__ = _PUBLIC


class UnsupportedError(ExpfamError, NotImplementedError):
    """The family's card does not give what this call needs, such as a sampler or a prior.

    Examples
    --------
    >>> issubclass(ef.UnsupportedError, NotImplementedError)
    True
    """

    __module__ = _PUBLIC


class MissingExtraError(ExpfamError, ModuleNotFoundError):
    """An optional dependency is not installed. The message says how to install it.

    Examples
    --------
    >>> issubclass(ef.MissingExtraError, ModuleNotFoundError)
    True
    """

    __module__ = _PUBLIC


class StaleModuleError(ExpfamError, ImportError):
    """A family's module comes from another version of expfam. Run `expfam generate` again.

    Examples
    --------
    >>> issubclass(ef.StaleModuleError, ImportError)
    True
    """

    __module__ = _PUBLIC


class ExpfamWarning(UserWarning):
    """The base of the warnings that expfam gives.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=ef.ExpfamWarning):
    ...     p = ef.Poisson.fit([1, 2, 6])  # Any warning of expfam would be raised here.
    """

    __module__ = _PUBLIC


class ConvergenceWarning(ExpfamWarning):
    """An iteration reached its limit before it settled. The result is its last step.

    Examples
    --------
    >>> issubclass(ef.ConvergenceWarning, ef.ExpfamWarning)
    True
    """

    __module__ = _PUBLIC


class DegeneracyWarning(ExpfamWarning):
    """The data do not support the mixture that was asked for, so it was mended or reduced.

    Examples
    --------
    >>> issubclass(ef.DegeneracyWarning, ef.ExpfamWarning)
    True
    """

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

"""Where the rows are: in one array, which may be a memory map, or in the chunks of a Dask array."""

from collections.abc import Callable, Mapping
from functools import wraps
from typing import ParamSpec, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.core.definition import Definition
from expfam_runtime.core.inputs import require_same_labels
from expfam_runtime.errors import ArgumentError
from expfam_runtime.fitting.arrays import InMemory, Source, in_memory, is_lazy, require_same_rows

P = ParamSpec("P")
T = TypeVar("T")


def named_weights(function: Callable[P, T]) -> Callable[P, T]:
    """Explain a further positional argument, which other libraries take as a column of events."""
    count = function.__code__.co_argcount

    @wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        if len(args) > count:
            raise ArgumentError(
                f"{function.__name__} takes nothing by position after x. Pass weights by name, as "
                "`weights=w`. If these are the events of censored lifetimes, use "
                "`expfam.estimate(family, x, censored=event == 0)`"
            )
        return function(*args, **kwargs)

    return checked


def require_paired(
    definition: Definition, x: object, weights: object, fixed: Mapping[str, object]
) -> None:
    """Raise a ValueError if the pandas labels of x disagree with those of what goes with it."""
    require_same_rows(x, weights)
    if fixed:
        known = [(k, fixed[k], domain.rank) for k, domain in definition.fixed.items() if k in fixed]
        require_same_labels([("x", x, definition.support.rank), *known])


def read_rows(x: ArrayLike, weights: ArrayLike | None = None) -> InMemory:
    """The rows and their weights as arrays. The values themselves are not checked."""
    if is_lazy(x) or is_lazy(weights):
        source = open_rows(x, weights)
        if isinstance(source, InMemory):
            return source
        return InMemory(*source.take(np.arange(source.shape[0])))
    return in_memory(x, weights)


def open_rows(x: ArrayLike, weights: ArrayLike | None = None) -> Source:
    """The source for anything that `fit` accepts, which leaves lazy rows where they are."""
    if is_lazy(x) or is_lazy(weights):
        from expfam_runtime.fitting.chunks import open_chunks

        return open_chunks(x, weights)
    return read_rows(x, weights)

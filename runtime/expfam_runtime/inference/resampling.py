"""Samples like the one at hand, drawn from its fitted member, each with a fit of its own."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import Circle
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.inference.data import Data, columns_of
from expfam_runtime.inference.empirical import empirical
from expfam_runtime.inference.likelihood import Likelihood
from expfam_runtime.inference.rows import Rows
from expfam_runtime.inference.search import Found, search
from expfam_runtime.solvers.stencil import Peak

# With more observations the limit law is close. On 25 censored rows it rejects 6.6% of true models
# at 5%, and that excess falls as 1/n. Such rows take longer to fit than complete ones.
_MOST_COMPLETE, _MOST_INCOMPLETE = 500, 60
# From the member that drew the rows, these reach a peak, or else a member as good as its limit.
_ROUNDS = 12


def _is_complete(data: Data) -> bool:
    return data.census.exact == data.weight and not data.truncated


def is_worth_resampling(data: Data) -> bool:
    """Whether the observations are few, and it is known how others would have been recorded."""
    if not (data.census.whole and data.worth == 1):
        return False
    if _is_complete(data):
        return data.weight <= _MOST_COMPLETE
    on_line = not isinstance(data.family.definition.support, Circle)
    return on_line and data.census.exact + data.census.right == data.weight <= _MOST_INCOMPLETE


def refits(
    found: Found, peak: Callable[[], Peak], draws: int, rng: np.random.Generator
) -> Iterator[Found]:
    """The fits of `draws` samples, without those that have none."""
    data, rows = found.likelihood.data, found.likelihood.data.rows()
    rows = rows[np.repeat(np.arange(len(rows)), rows.weights.astype(np.intp))]
    rows.weights[:] = 1
    known = {name: value for name, value in {**data.known, **rows.own}.items() if name != "d"}
    free = {name: found.member.context[name] for name in found.likelihood.coordinates.places}
    member = data.family(**free, **known)
    if _is_complete(data):
        for x in member.sample((draws,) if rows.own else (draws, len(rows)), rng):
            with suppress(InputError):
                yield search(Data(data.family, {"x": x}, known), x, None)
        return
    window = rows.window and (rows.window[0] + member.definition.support.integer, rows.window[1])
    values = _in_windows(member, rows, rng.random((draws, len(rows))))
    for x, limit in zip(values, _limits(rows, rng.random(values.shape)), strict=True):
        with suppress(InputError):
            columns = columns_of(np.minimum(x, limit), None, x > limit, None, window)
            likelihood = Likelihood(Data(data.family, columns, known), free)
            top = likelihood.climb(peak().point, peak().frame, rounds=_ROUNDS)
            fitted = likelihood.coordinates.values(top.point[None])[0]
            own = likelihood.member({name: value[0] for name, value in fitted.items()})
            yield Found(likelihood, own, top.value, top)


def _in_windows(member: Family, rows: Rows, u: Array) -> Any:
    """The quantiles of the member within each row's window, from the tail that keeps digits."""
    start, stop = rows.window or (-inf, inf)
    below, above = (tail(start) * (1 - u) + tail(stop) * u for tail in (member.cdf, member.sf))
    return np.where(below < 0.5, member.ppf(below), member.isf(above))


def _limits(rows: Rows, u: Array) -> Array:
    """Where each row would be censored.

    A censored row keeps its limit. That of an exact row is only known to lie beyond it, and is
    drawn from the Kaplan-Meier estimate of the limits.
    """
    ends = np.where(rows.exact, rows.high, rows.low)
    window = rows.window and (rows.window[0], inf)
    swapped = Rows(~rows.exact, ends, np.where(rows.exact, inf, ends), rows.weights, window, {})
    _, limits, masses = empirical(swapped)
    levels = np.cumsum(masses)
    passed = np.r_[0, levels][limits.searchsorted(ends)]
    drawn = limits.take(levels.searchsorted(passed + (1 - passed) * u, "right"), mode="clip")
    return np.where(rows.exact, drawn, ends)

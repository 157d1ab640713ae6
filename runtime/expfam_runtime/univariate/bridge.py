"""Hand a member to `scipy.stats`, and fall back on numerical work where that cannot serve."""

import warnings
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.domains import Circle
from expfam_runtime.errors import InputError, UnsupportedError
from expfam_runtime.inputs import as_float64, extremes
from expfam_runtime.numerics.arithmetic import Array, Mask
from expfam_runtime.univariate.audit import failures, in_bulk, wrong_quantiles, wrong_tails
from expfam_runtime.univariate.counterpart import Counterpart, named
from expfam_runtime.univariate.distribution import quantile, rows_of, tail
from expfam_runtime.univariate.line import Indices, ends, scalar_support

if TYPE_CHECKING:
    from expfam_runtime.distribution import Distribution

# From this many points, it pays to see whether a table over the whole numbers would be shorter.
_MANY = 64
_ONLY_ROW = np.zeros(1, np.intp)


def to_scipy(member: "Distribution") -> Any:
    """Return the member as a frozen distribution of `scipy.stats`.

    It is the one that the card names, unless there is none or SciPy refuses these parameters, as
    it does for some limit members. Then it is one with the same interface, built on `logpdf`.
    """
    distribution, arguments = named(member)
    name = type(member).__name__
    if member.definition.support.rank:
        if distribution is None:
            raise UnsupportedError(
                f"{name} is multivariate, so it has a counterpart in SciPy only if its card has "
                "the key `scipy`"
            )
        if member.batch_shape:
            raise InputError(
                f"SciPy's multivariate distributions hold one member, but this {name} is a batch "
                f"of shape {member.batch_shape}; pick one by indexing"
            )
        return distribution(**arguments)
    if distribution is not None:
        with np.errstate(all="ignore"):
            if not np.isnan(distribution.support(**arguments)).any():
                return distribution(**arguments)
    from expfam_runtime.univariate.frozen import freeze

    return freeze(member)


def cdf(member: "Distribution", x: ArrayLike) -> Array:
    """Return P(X <= x). An angle is counted from -pi."""
    return _distribution_function(member, "cdf", as_float64(x, "x"))


def sf(member: "Distribution", x: ArrayLike) -> Array:
    """Return P(X > x), to relative accuracy far into the tail."""
    return _distribution_function(member, "sf", as_float64(x, "x"))


def ppf(member: "Distribution", q: ArrayLike) -> Array:
    """Return the least x with P(X <= x) >= q: the support's ends at 0 and 1, and NaN outside."""
    q = as_float64(q, "q")
    least, greatest = extremes(q) if q.size else (0, 1)
    if least > 0 and greatest < 1:
        return _distribution_function(member, "ppf", q)
    x = _distribution_function(member, "ppf", np.where((q > 0) & (q < 1), q, np.nan))
    lower, upper = ends(scalar_support(member, "ppf"), member.context)
    return np.where(q == 0, lower, np.where(q == 1, upper, x))[()]


def _distribution_function(member: "Distribution", method: str, values: Array) -> Array:
    support, shape = scalar_support(member, method), values.shape
    if member.batch_shape:
        try:
            shape = np.broadcast_shapes(shape, member.batch_shape)
        except ValueError:
            raise InputError(
                f"the argument of {method} has the shape {values.shape}, which does not broadcast "
                f"with the member's batch shape {member.batch_shape}"
            ) from None
        values = np.broadcast_to(values, shape)
    values = values.reshape(-1)
    result = None
    if prod(member.batch_shape) != 1:
        result = _flat(member, method, np.broadcast_to(rows_of(member), shape).reshape(-1), values)
    elif support.integer and len(values) >= _MANY:
        result = _by_table(member, method, values)
    if result is None:
        result = _single(member, method, values)
    return result.reshape(shape)[()]


def _single(member: "Distribution", method: str, values: Array) -> Array:
    zeros = np.ndarray(len(values), np.intp, _ONLY_ROW, strides=0)
    return _flat(member, method, zeros, values)


def _by_table(member: "Distribution", method: str, values: Array) -> Array | None:
    """Look the answers up, if the points span far fewer whole numbers than there are points."""
    span = np.array(extremes(values))
    if not np.isfinite(span).all():
        return None
    first, last = _single(member, "ppf", span) if method == "ppf" else np.floor(span)
    if not (max(-first, last) < 2.0**52 and last - first < len(values) / 2):
        return None
    counts = np.arange(first, last + 1)
    if method == "ppf":
        return counts.take(_at_counts(member, "cdf", counts).searchsorted(values), mode="clip")
    places: Indices = (np.floor(values) - first).astype(np.intp)
    return _at_counts(member, method, counts)[places]


def _at_counts(member: "Distribution", method: str, counts: Array) -> Array:
    """cdf or sf at rising counts. From the greatest possible one on, there is nothing to ask."""
    below = counts.searchsorted(np.min(ends(scalar_support(member, method), member.context)[1]))
    tails = np.full(len(counts), float(method == "cdf"))
    tails[:below] = _single(member, method, counts[:below])
    return tails


def _counterpart(member: "Distribution") -> Counterpart | None:
    # SciPy counts an angle from a point that depends on the parameters, and winds on past a turn.
    if member.definition.scipy is None or isinstance(member.definition.support, Circle):
        return None
    found: Counterpart | None = vars(member).get("_counterpart")
    if found is None:
        found = vars(member)["_counterpart"] = Counterpart(member)
    return found


def _flat(member: "Distribution", method: str, rows: Indices, values: Array) -> Array:
    """SciPy's answers where it has sound ones, and numerical answers elsewhere."""
    scipy = _counterpart(member) if len(values) else None
    if scipy is None or method not in scipy.methods:
        result, missing = np.full(len(values), np.nan), np.flatnonzero(values == values)
    elif method == "ppf":
        result, missing = _quantiles(member, scipy, rows, values)
    else:
        result = scipy(method, rows, values)

        def wrong(at: Indices) -> Mask:
            return wrong_tails(member, scipy, method, rows[at], values[at], result[at])

        missing = failures(scipy, rows, result, wrong)
    if missing.size:
        numerical = quantile if method == "ppf" else tail
        try:
            result[missing] = numerical(member, rows[missing], values[missing], method == "sf")
        except ArithmeticError:
            # The mass lies outside the range of floats, so SciPy's 0, 1 or inf was right.
            if np.isnan(result[missing]).any():
                raise
    return result


def _quantiles(
    member: "Distribution", scipy: Counterpart, rows: Indices, q: Array
) -> tuple[Array, Indices]:
    """SciPy's quantiles, and the places of those that are wrong."""
    if in_bulk(q):
        x = scipy("ppf", rows, q)
    else:
        with warnings.catch_warnings():
            # A search that fails in a tail says so, and its result is replaced.
            warnings.filterwarnings("ignore", "Error in function boost", RuntimeWarning)
            x = scipy("ppf", rows, q)

    def wrong(at: Indices) -> Mask:
        return wrong_quantiles(member, scipy, rows[at], q[at], x[at])

    missing = failures(scipy, rows, q, wrong)
    if not scipy.surrounds(rows, x):
        missing = np.union1d(missing, np.flatnonzero(scipy.excludes(rows, x) & ~np.isnan(q)))
    return x, missing

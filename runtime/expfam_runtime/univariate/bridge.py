"""Hand a member to `scipy.stats`, and fall back on numerical work where that cannot serve."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.domains import Circle
from expfam_runtime.inputs import as_float64
from expfam_runtime.numerics.arithmetic import Array, Mask
from expfam_runtime.univariate.distribution import quantile, rows_of, tail
from expfam_runtime.univariate.line import ends, scalar_support

if TYPE_CHECKING:
    from expfam_runtime.distribution import Distribution

# At limit members and extreme parameters, SciPy's formulas can overflow or fail to converge. These
# limits pick out the results to compute again: a relative error in a quantile's level, and log
# densities at which a tail is well above underflow, or above the rounding of 1.
_ROUND_TRIP = 1e-8
_NOT_ZERO = -600.0
_NOT_ONE = -25.0


def _named(member: "Distribution") -> tuple[Any, dict[str, Array]]:
    """Return the distribution that the card names, or None, and its arguments."""
    call = member.definition.scipy
    if call is None:
        return None, {}
    from scipy import stats

    arguments = dict(zip(call.keywords, member.evaluate(call.arguments), strict=True))
    return getattr(stats, call.name), arguments


def to_scipy(member: "Distribution") -> Any:
    """Return the member as a frozen distribution of `scipy.stats`.

    It is the one that the card names, unless there is none or SciPy refuses these parameters, as
    it does for some limit members. Then it is one with the same interface, built on `logpdf`.
    """
    distribution, arguments = _named(member)
    name = type(member).__name__
    if member.definition.support.rank:
        if distribution is None:
            raise NotImplementedError(
                f"{name} is multivariate, so it has a counterpart in SciPy only if its card has "
                "the key `scipy`"
            )
        if member.batch_shape:
            raise ValueError(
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
    x = _distribution_function(member, "ppf", np.where((q > 0) & (q < 1), q, np.nan))
    lower, upper = ends(scalar_support(member, "ppf"), member.context)
    return np.where(q == 0, lower, np.where(q == 1, upper, x))[()]


def _distribution_function(member: "Distribution", method: str, values: Array) -> Array:
    support = scalar_support(member, method)
    try:
        shape = np.broadcast_shapes(values.shape, member.batch_shape)
    except ValueError:
        raise ValueError(
            f"the argument of {method} has the shape {values.shape}, which does not broadcast "
            f"with the member's batch shape {member.batch_shape}"
        ) from None
    result = np.full(shape, np.nan)
    missing = np.broadcast_to(~np.isnan(values), shape)
    # SciPy counts an angle from a point that depends on the parameters, and winds on past a turn.
    distribution, arguments = (None, {}) if isinstance(support, Circle) else _named(member)
    if distribution is not None and _implements(distribution, method):
        with np.errstate(all="ignore"):
            # The whole part is taken here, since not all of SciPy's methods take it themselves.
            points = np.floor(values) if support.integer and method != "ppf" else values
            result[...] = getattr(distribution, method)(points, **arguments)
            if method == "ppf":
                missing = missing & _wrong_quantiles(
                    member, values, result, distribution, arguments
                )
            else:
                missing = missing & _wrong_tails(member, values, result, method)
    if missing.any():
        rows, asked = (np.broadcast_to(a, shape)[missing] for a in (rows_of(member), values))
        numerical = quantile if method == "ppf" else tail
        try:
            result[missing] = numerical(member, rows, asked, method == "sf")
        except ArithmeticError:
            # The mass lies outside the range of floats, so SciPy's 0, 1 or inf was right.
            if np.isnan(result[missing]).any():
                raise
    return result[()]


def _wrong_quantiles(
    member: "Distribution", q: Array, x: Array, distribution: Any, arguments: dict[str, Array]
) -> Mask:
    """Which of SciPy's quantiles leave the support, or fail to give their levels back."""
    support = scalar_support(member, "ppf")
    lower, upper = ends(support, member.context)
    sound = (x >= lower) & (x <= upper) & np.isfinite(x)
    if not support.integer and _implements(distribution, "cdf"):
        level = distribution.cdf(x, **arguments)
        allowed = _ROUND_TRIP * np.minimum(q, 1 - q) + 4 * np.spacing(q)
        doubtful = sound & ~(np.abs(level - q) <= allowed)
        if doubtful.any():  # the spacing of floats may be the cause
            step = 4 * np.abs(np.spacing(x))
            below, above = (distribution.cdf(x + k * step, **arguments) for k in (-1, 1))
            sound &= ~doubtful | ((below <= q) & (q <= above))
    return np.asarray(~sound)


def _wrong_tails(member: "Distribution", x: Array, tails: Array, method: str) -> Mask:
    """Which of SciPy's tails are no probabilities, or are 0 or 1 where there is still mass."""
    support = scalar_support(member, method)
    wrong = ~((tails >= 0) & (tails <= 1))
    if not support.integer:
        lower, upper = ends(support, member.context)
        saturated = ((tails == 0) | (tails == 1)) & (x > lower) & (x < upper)
        if saturated.any():
            wrong |= saturated & (member.logpdf(x) > np.where(tails == 0, _NOT_ZERO, _NOT_ONE))
    return np.asarray(wrong)


def _implements(distribution: Any, method: str) -> bool:
    """Whether SciPy has a formula. Its defaults go point by point, and lose the tails."""
    from scipy.stats import rv_continuous, rv_discrete

    hook = getattr(type(distribution), f"_{method}")
    return all(hook is not getattr(base, f"_{method}") for base in (rv_continuous, rv_discrete))

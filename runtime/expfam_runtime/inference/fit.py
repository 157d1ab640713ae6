"""`estimate`: maximum likelihood for exact, censored, binned or truncated rows."""

from __future__ import annotations

from collections.abc import Mapping

from numpy.typing import ArrayLike

from expfam_runtime.core.frames import names_of
from expfam_runtime.core.parameters import with_length
from expfam_runtime.fitting.sources import named_weights
from expfam_runtime.inference.data import Data, columns_of
from expfam_runtime.inference.result import Estimate, Member
from expfam_runtime.inference.search import search


@named_weights
def estimate(
    family: type[Member],
    x: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    known: Mapping[str, ArrayLike] | None = None,
    censored: ArrayLike | None = None,
    upper: ArrayLike | None = None,
    truncated: tuple[ArrayLike | None, ArrayLike | None] | None = None,
    sample_size: float | None = None,
) -> Estimate[Member]:
    """Fit a family by maximum likelihood, with standard errors, intervals and goodness of fit.

    Rows may be exact, censored, binned or truncated, in any mix. No starting values are needed.

    Parameters
    ----------
    family : type
        A family's class, such as `Gamma`.
    x : array_like
        One observation in each row. It and the columns below may be memory maps or Dask arrays.
    weights : array_like, optional
        How many observations each row stands for. A row of weight 0 is ignored.
    known : mapping, optional
        Values at which to hold parameters, by name: one value, or one for each row.
    censored : array_like of bool, optional
        True where the value is only known to be above `x`.
    upper : array_like, optional
        The value lies from `x` to `upper`, both included. Equal ends mean an exact value, and
        either may be infinite.
    truncated : (low, high), optional
        The range, with both ends, outside which a row would not have been seen. Each end is a
        number, one number for each row, or None.
    sample_size : float, optional
        The number of observations. If the weights are not whole numbers, all results but the
        member and the log likelihood need it.

    Returns
    -------
    Estimate
        The fit, which prints as a table.

    Raises
    ------
    NoMaximumError
        If the likelihood has no maximum. The message says why.
    InputError
        If a row is NaN, or impossible in this family.

    Examples
    --------
    >>> r = ef.estimate(ef.Exponential, [2, 3, 5], censored=[False, False, True])
    >>> print(f"{r.member.rate:.3f} {r.standard_errors['rate']:.3f}")
    0.200 0.141
    """
    names = names_of(x)
    if isinstance(family, type) and hasattr(family, "definition"):
        x = family.definition.support.as_reals(x)
        known = with_length(family.definition, x, {} if known is None else known)
    columns = columns_of(x, weights, censored, upper, truncated)
    data = Data(family, columns, {} if known is None else known, sample_size)
    result = Estimate[Member](search(data, x, weights))
    result.member._noting(names)
    return result

"""The mean, variance and entropy of a member whose card gives no closed form."""

from typing import TYPE_CHECKING

import numpy as np

from expfam_runtime.errors import UnsupportedError
from expfam_runtime.numerics.arithmetic import Array
from expfam_runtime.univariate.line import Line
from expfam_runtime.univariate.moments import entropies, moments_about
from expfam_runtime.univariate.vectors import vector_entropy
from expfam_runtime.univariate.window import window_entropy

if TYPE_CHECKING:
    from expfam_runtime.distribution import Distribution


def _line(member: "Distribution", key: str) -> Line:
    if member.definition.support.rank:
        raise UnsupportedError(
            f"{type(member).__name__} is multivariate, and its {key} has no closed form here. A "
            f"family's card can give one, under the key `{key}`"
        )
    return Line.of(member)


def _batched(member: "Distribution", values: Array) -> Array:
    return values.reshape(member.batch_shape)[()]


def mean(member: "Distribution") -> Array:
    """Return E[x]: ±inf if one tail diverges, and NaN if both do."""
    line = _line(member, "mean")
    return _batched(member, moments_about(line, np.zeros(len(line)), 1)[1])


def variance(member: "Distribution") -> Array:
    """Return the variance: inf if it diverges, and NaN if the mean is undefined."""
    line = _line(member, "variance")
    centre = np.reshape(member.mean, -1)
    _, shift, square = moments_about(line, np.where(np.isfinite(centre), centre, 0), 2)
    with np.errstate(all="ignore"):
        # The shift is what rounding took from the mean.
        spread = np.where(square < np.inf, square - shift**2, square)
    return _batched(member, np.where(np.isfinite(centre), spread, np.abs(centre)))


def entropy(member: "Distribution") -> Array:
    """Return -E[log p(x)]."""
    if member.definition.support.rank:
        return _batched(member, vector_entropy(member))
    quick = window_entropy(member)
    return _batched(member, entropies(Line.of(member))) if quick is None else quick

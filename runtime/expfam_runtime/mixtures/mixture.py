"""A finite mixture of members of one family."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.frames import by_name
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.core.parameters import describe
from expfam_runtime.distribution import share_in_each_tail
from expfam_runtime.errors import ArgumentError
from expfam_runtime.mixtures.densities import Member
from expfam_runtime.mixtures.moments import Moments
from expfam_runtime.mixtures.tails import MixtureTails


class Mixture(Moments[Member]):
    """A weighted sum of members of one family. It cannot be changed.

    `fit_mixture` learns one from data. The tails and quantiles are for scalar data, or one column.

    Parameters
    ----------
    components : Family or list of Family
        A member of batch shape (k,), or a list of k members. For a scalar family, the batch shape
        (k, columns) makes each component a product over independent columns.
    weights : array_like, optional
        k numbers that add up to 1. They are equal by default.
    missing : bool, default False
        Whether a NaN in x is a missing value, to be integrated out.

    Attributes
    ----------
    components : Family
        The members, as one batch.
    weights : ndarray
        Their weights.

    Examples
    --------
    >>> mixture = ef.Mixture(ef.Normal(mean=[0, 4], variance=1), weights=[0.75, 0.25])
    >>> print(mixture.mean, mixture.labels([0.5, 5.0]))
    1.0 [0 1]
    """

    def _tails(self, wanted: str) -> MixtureTails:
        if self.event_shape not in ((), (1,)):
            raise ArgumentError(
                f"{wanted} needs scalar data, but an observation of this mixture has the shape "
                f"{self.event_shape}"
            )
        return MixtureTails(self._component_tails, self._shares)

    def _numbers(self, x: ArrayLike) -> Array:
        """Points of one column may come with that axis, as for `logpdf`, or without it."""
        points = as_float64(by_name(x, self.columns), "x")
        return points[..., 0] if self.event_shape == points.shape[-1:] == (1,) else points

    def cdf(self, x: ArrayLike) -> Array:
        """P(X <= x).

        Parameters
        ----------
        x : array_like
            Numbers, in any shape.

        Returns
        -------
        ndarray
            Of the same shape.

        Examples
        --------
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).cdf(1.5).round(4))
        0.5
        """
        return self._tails("cdf").probability(self._numbers(x))

    def sf(self, x: ArrayLike) -> Array:
        """P(X > x), which keeps its digits far in the upper tail.

        Parameters
        ----------
        x : array_like
            Numbers, in any shape.

        Returns
        -------
        ndarray
            Of the same shape.

        Examples
        --------
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).sf(3).round(4))
        0.2507
        """
        return self._tails("sf").probability(self._numbers(x), upper=True)

    def ppf(self, q: ArrayLike) -> Array:
        """The quantile: the least x with P(X <= x) >= q.

        Parameters
        ----------
        q : array_like
            Probabilities, in any shape.

        Returns
        -------
        ndarray
            Of the same shape.

        Examples
        --------
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).ppf(0.5).round(4))
        1.5
        """
        return self._tails("ppf").quantile(as_float64(q, "q"))

    def logcdf(self, x: ArrayLike) -> Array:
        """log P(X <= x), which keeps its digits where `cdf` is 0 or 1.

        Parameters
        ----------
        x : array_like
            Numbers, in any shape.

        Returns
        -------
        ndarray
            Of the same shape.

        Examples
        --------
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).logcdf(-100).round(2))
        -5006.22
        """
        return self._tails("logcdf").log_probability(self._numbers(x), False)

    def logsf(self, x: ArrayLike) -> Array:
        """log P(X > x), which keeps its digits where `sf` is 0 or 1.

        Parameters
        ----------
        x : array_like
            Numbers, in any shape.

        Returns
        -------
        ndarray
            Of the same shape.

        Examples
        --------
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).logsf(103).round(2))
        -5006.22
        """
        return self._tails("logsf").log_probability(self._numbers(x), True)

    def isf(self, q: ArrayLike) -> Array:
        """The upper quantile: the least x with P(X > x) <= q.

        Parameters
        ----------
        q : array_like
            Probabilities, in any shape.

        Returns
        -------
        ndarray
            Of the same shape.

        Examples
        --------
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).isf(0.5).round(4))
        1.5
        """
        return self._tails("isf").quantile(as_float64(q, "q"), upper=True)

    def interval(self, level: ArrayLike = 0.95) -> tuple[Array, Array]:
        """The interval with equal tails that holds at least a given share of the mass.

        Parameters
        ----------
        level : array_like, default 0.95
            That share.

        Returns
        -------
        low, high : ndarray
            Its ends.

        Examples
        --------
        >>> print(*ef.Mixture(ef.Poisson(rate=[1, 10])).interval(0.9))
        0.0 14.0
        """
        tails, outside = self._tails("interval"), share_in_each_tail(level)
        return tails.quantile(outside), tails.quantile(outside, upper=True)

    def hazard(self, x: ArrayLike) -> Array:
        """The density at x over P(X >= x).

        Parameters
        ----------
        x : array_like
            Numbers, in any shape.

        Returns
        -------
        ndarray
            Of the same shape.

        Examples
        --------
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).hazard(103).round(2))
        100.01
        """
        members, count = self._joint.components, len(self._shares)

        def log_densities(points: Array) -> Array:
            axes = (1,) * (len(members.batch_shape) + len(members.event_shape))
            return members.logpdf(points.reshape(-1, *axes)).reshape(-1, count).T

        return self._tails("hazard").hazard(self._numbers(x), log_densities)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Mixture):
            return NotImplemented
        alike = self.components == other.components and self.missing == other.missing
        return alike and np.array_equal(self.weights, other.weights)

    def __hash__(self) -> int:
        return hash((self.components, *self.weights.tolist()))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a Mixture cannot be changed; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.components, self.weights, self.missing)

    def __repr__(self) -> str:
        missing = ", missing=True" * self.missing
        return f"Mixture({self.components!r}, weights={describe(self.weights)}{missing})"

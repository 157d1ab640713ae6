"""What follows from a log density alone, for a family's members and for other distributions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime import sampling, univariate
from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Law
from expfam_runtime.core.density import LogDensity
from expfam_runtime.core.domains import Parts
from expfam_runtime.core.formula import BaseFormula, BlockFormula
from expfam_runtime.core.frames import Names, by_name
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.core.parameters import describe
from expfam_runtime.core.sparse import batch_log_density, is_sparse, row_total
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.lazy import lazy
from expfam_runtime.univariate import logs
from expfam_runtime.univariate.tails import Tails


class Distribution:
    """A distribution, or a batch of them, that cannot be changed."""

    definition: ClassVar[Law]
    #: The shape to which the parameters broadcast, without their vector or matrix axes.
    batch_shape: Shape
    #: The length of the family's vectors and matrices; None if it has none.
    dimension: int | None
    #: The parameters as they were given, unbroadcast, and the dimension as "d".
    context: Mapping[str, Any]

    #: Whether the parameters are as good as exact, so that another library can be given them.
    _is_portable: Any = True
    #: The columns of the frame that it was fitted to, by which those of another are found.
    _names: Names | None = None
    #: The fixed parameters that had a value for each row. It holds a typical one.
    _by_row: tuple[str, ...] = ()

    @property
    def _law(self) -> Law:
        """The log density and the tails, as formulas of arrays in `context`."""
        return self.definition

    @property
    def event_shape(self) -> Shape:
        """The shape of one observation.

        Examples
        --------
        >>> ef.Multinomial(p=[0.2, 0.3, 0.5], n=8).event_shape
        (3,)
        """
        return self.definition.support.shape(self.dimension)

    # A parameter with the name of a moment takes its place, so these three are not properties.
    @lazy
    def mean(self) -> Array:
        """The mean of x; for an angle, the direction of E[exp(ix)].

        Examples
        --------
        >>> print(ef.Gamma(shape=2, scale=3).mean)
        6.0
        """
        if self.definition.mean is None:
            return _read_only(univariate.mean(self))
        parts, support = self._blocks(self.definition.mean, {}), self.definition.support
        return _read_only(support.join(*parts) if isinstance(support, Parts) else parts[0])

    @lazy
    def variance(self) -> Array:
        """The variance of x, or of each of its entries.

        Examples
        --------
        >>> print(ef.Gamma(shape=2, scale=3).variance)
        18.0
        """
        if self.definition.support.rank != 1:
            return self._spread()
        if self.definition.entry_variances is None or "covariance" in self.context:
            return np.diagonal(self.covariance, axis1=-2, axis2=-1)
        return _read_only(self._blocks(self.definition.entry_variances, {})[0])

    @lazy
    def covariance(self) -> Array:
        """The covariance matrix of x, for vector data.

        Examples
        --------
        >>> print(ef.Multinomial(p=[0.5, 0.5], n=8).covariance)
        [[ 2. -2.]
         [-2.  2.]]
        """
        if self.definition.support.rank != 1:
            raise AttributeError(f"{type(self).__name__} has `variance`: its x is not a vector")
        return self._spread()

    def _spread(self) -> Array:
        formula = self.definition.variance
        return _read_only(univariate.variance(self) if formula is None else self.evaluate(formula))

    def evaluate(self, formula: BaseFormula, **others: Array) -> Any:
        """A function of the family's module, with this member's parameters as its arguments.

        Parameters
        ----------
        formula : callable
            A function whose arguments are named after the parameters.
        **others : ndarray
            Its further arguments, or values to use in place of the member's own.

        Returns
        -------
        ndarray or tuple of ndarray
            What the function returns.

        Examples
        --------
        >>> print(*ef.Gamma(shape=2, scale=4).evaluate(ef.gamma.source_to_natural))
        1.0 -0.25
        """
        if lacking := [k for k in formula.names if k not in self.context and k not in others]:
            raise ArgumentError(f"{formula!r} also needs the keywords: {', '.join(lacking)}")
        blocks = self._blocks(formula, others)
        return blocks if isinstance(formula, BlockFormula) else blocks[0]

    def _blocks(self, formula: BaseFormula, others: Mapping[str, Array]) -> tuple[Array, ...]:
        values = self.context
        if others:
            values = {**values, **others}
        elif self.definition.fixed:
            # The attributes are broadcast, so one of them gives the result the whole batch shape.
            values = {**values, formula.names[0]: vars(self)[formula.names[0]]}
        return formula.accurate(*map(values.__getitem__, formula.names))

    def logpdf(self, x: ArrayLike) -> Array:
        """The log density, or for counts the log probability.

        Parameters
        ----------
        x : array_like or sparse matrix
            Points, which broadcast with the batch. After a fit to a frame, columns go by name.

        Returns
        -------
        ndarray
            log p(x). It is -inf outside the support, and NaN where `x` is NaN.

        Examples
        --------
        >>> print(ef.Exponential(rate=1).logpdf([-1, 0.5, 2]))
        [-inf -0.5 -2. ]
        """
        if self._names is not None:
            x = by_name(x, self._names)
        if self._by_row or (type(x) is not np.ndarray and is_sparse(x)):
            total = row_total(self.definition) if self._by_row else None
            if is_sparse(x) or total in self._by_row:
                total = total if total in self._by_row else None
                return batch_log_density(self._law, self.context, self.batch_shape, x, total)
        return self._log_density(x)

    @lazy
    def _log_density(self) -> Callable[[Any], Array]:
        return LogDensity(self._law, self.context, self.batch_shape).at

    def pdf(self, x: ArrayLike) -> Array:
        """The density, or for counts the probability.

        Parameters
        ----------
        x : array_like
            Points, as for `logpdf`.

        Returns
        -------
        ndarray
            p(x), which is 0 outside the support.

        Examples
        --------
        >>> print(ef.Normal(mean=0, variance=1).pdf([0, 1]).round(4))
        [0.3989 0.242 ]
        """
        values = self.logpdf(x)
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(values, out=values if values.ndim else None)

    def cdf(self, x: ArrayLike) -> Array:
        """The cumulative distribution function, for scalar data.

        Parameters
        ----------
        x : array_like
            Points, which broadcast with the batch.

        Returns
        -------
        ndarray
            P(X <= x). For an angle it is 0 at the mean less pi, and gains 1 with each turn.

        Examples
        --------
        >>> print(ef.Normal(mean=0, variance=1).cdf(1.96).round(4))
        0.975
        """
        return self._scalar_tails("cdf").probability(self._numbers(x, "x"))

    def sf(self, x: ArrayLike) -> Array:
        """The survival function, for scalar data. It keeps its digits where `1 - cdf` is 0.

        Parameters
        ----------
        x : array_like
            Points, which broadcast with the batch.

        Returns
        -------
        ndarray
            P(X > x).

        Examples
        --------
        >>> print(f"{ef.Normal(mean=0, variance=1).sf(10):.4g}")
        7.62e-24
        """
        return self._scalar_tails("sf").probability(self._numbers(x, "x"), upper=True)

    def ppf(self, q: ArrayLike) -> Array:
        """The quantile function, which inverts `cdf`, for scalar data.

        Parameters
        ----------
        q : array_like
            Probabilities, which broadcast with the batch.

        Returns
        -------
        ndarray
            The least x with P(X <= x) >= q.

        Examples
        --------
        >>> print(ef.Normal(mean=0, variance=1).ppf([0.5, 0.975]).round(4))
        [0.   1.96]
        """
        return self._scalar_tails("ppf").quantile(self._numbers(q, "q"))

    def logcdf(self, x: ArrayLike) -> Array:
        """The log of `cdf`, for scalar data. It keeps its digits where `cdf` is 0 or 1.

        Parameters
        ----------
        x : array_like
            Points, which broadcast with the batch.

        Returns
        -------
        ndarray
            log P(X <= x).

        Examples
        --------
        >>> print(ef.Poisson(rate=2000).logcdf(0))
        -2000.0
        """
        return logs.log_tail(self._scalar_tails("logcdf"), self._numbers(x, "x"), False)

    def logsf(self, x: ArrayLike) -> Array:
        """The log of `sf`, for scalar data. It keeps its digits where `sf` is 0 or 1.

        Parameters
        ----------
        x : array_like
            Points, which broadcast with the batch.

        Returns
        -------
        ndarray
            log P(X > x).

        Examples
        --------
        >>> print(ef.Gamma(shape=2, scale=1).logsf(999).round(4))  # log(1000) - 999
        -992.0922
        """
        return logs.log_tail(self._scalar_tails("logsf"), self._numbers(x, "x"), True)

    def isf(self, q: ArrayLike) -> Array:
        """The inverse of the survival function, for scalar data.

        Parameters
        ----------
        q : array_like
            Probabilities of the upper tail, which broadcast with the batch.

        Returns
        -------
        ndarray
            The least x with P(X > x) <= q.

        Examples
        --------
        >>> print(ef.Normal(mean=0, variance=1).isf(1e-30).round(4))
        11.464
        """
        return self._scalar_tails("isf").quantile(self._numbers(q, "q"), upper=True)

    def interval(self, level: ArrayLike = 0.95) -> tuple[Array, Array]:
        """The interval with equal tails that holds a given probability, for scalar data.

        Parameters
        ----------
        level : array_like
            The least probability that it holds, between 0 and 1.

        Returns
        -------
        low, high : ndarray
            Its ends.

        Examples
        --------
        >>> print(*ef.Poisson(rate=10).interval(0.9))
        5.0 15.0
        """
        tails, outside = self._scalar_tails("interval"), share_in_each_tail(level)
        return tails.quantile(outside), tails.quantile(outside, upper=True)

    def hazard(self, x: ArrayLike) -> Array:
        """The hazard function, or failure rate, for scalar data.

        Parameters
        ----------
        x : array_like
            Points, which broadcast with the batch.

        Returns
        -------
        ndarray
            p(x) / P(X >= x), which is NaN beyond the support.

        Examples
        --------
        >>> print(ef.Weibull(scale=1, shape=2).hazard(1000).round(4))
        2000.0
        """
        tails, points = self._scalar_tails("hazard"), self._numbers(x, "x")
        return logs.hazard(tails, points, self.logpdf(points))

    def _numbers(self, x: ArrayLike, name: str) -> Array:
        return as_float64(by_name(x, self._names), name)

    def _scalar_tails(self, wanted: str) -> Tails:
        if self.event_shape:
            raise ArgumentError(
                f"{wanted} needs scalar data, but an observation of {type(self).__name__} has "
                f"the shape {self.event_shape}"
            )
        return univariate.tails_of(self)

    def to_scipy(self) -> Any:
        """The same distribution for `scipy.stats`.

        Returns
        -------
        object
            A frozen distribution, with SciPy's methods such as `rvs` and `median`.

        Examples
        --------
        >>> print(ef.Gamma(shape=2, scale=3).to_scipy().mean())
        6.0
        """
        from expfam_runtime.univariate.frozen import to_scipy

        return to_scipy(self)

    def entropy(self) -> Array:
        """The Shannon entropy, or for continuous data the differential entropy.

        Returns
        -------
        ndarray
            -E[log p(x)] in nats, for each member of the batch.

        Examples
        --------
        >>> print(ef.Bernoulli(p=0.5).entropy().round(4))  # log 2
        0.6931
        """
        formula = self.definition.entropy
        return univariate.entropy(self) if formula is None else self._blocks(formula, {})[0]

    def sample(
        self,
        size: int | Shape | None = None,
        rng: int | np.random.Generator | None = None,
    ) -> NDArray[Any]:
        """Random draws.

        Parameters
        ----------
        size : int or tuple of int, optional
            How many to draw from each member of the batch; by default one.
        rng : int or numpy.random.Generator, optional
            A seed or a generator; by default fresh entropy.

        Returns
        -------
        ndarray
            The draws, of shape `size + batch_shape + event_shape`.

        Examples
        --------
        >>> print(ef.Gamma(shape=[2, 5], scale=1).sample(10_000, rng=0).mean(axis=0).round(1))
        [2. 5.]
        """
        return sampling.sample(self, size, rng)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot be changed; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)


def share_in_each_tail(level: ArrayLike) -> Array:
    """What a central interval of this level leaves on either side."""
    share = as_float64(level, "level")
    if not np.all((share >= 0) & (share <= 1)):
        raise InputError(f"level must lie between 0 and 1, but it is {describe(share)}")
    return (1 - share) / 2


def _read_only(value: Array) -> Array:
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value

"""What `estimate` returns: a fitted member and its uncertainty."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import log
from statistics import NormalDist
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.coordinates import free_entries, tangents
from expfam_runtime.core.domains import Simplex, Sphere
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.inference import goodness, plots, tables
from expfam_runtime.inference.corners import cornered_peak, has_corners
from expfam_runtime.inference.intervals import of_function, of_parameter
from expfam_runtime.inference.profile import Profile
from expfam_runtime.inference.search import Found
from expfam_runtime.information.fisher import cramer_rao_bound
from expfam_runtime.lazy import lazy
from expfam_runtime.solvers.stencil import Peak

Member = TypeVar("Member", bound=Family)

# With more coordinates than this, a table leaves out the intervals, whose time grows as the cube.
_MOST_PROFILED = 6


class Estimate(Generic[Member]):
    """A fitted member and its uncertainty. Build one with `estimate`.

    It keeps a copy of the rows. A memory map, a Dask array or an array of more than two million
    numbers is read again when needed, and must not be changed meanwhile.

    Attributes
    ----------
    member : Family
        The maximum likelihood member. If a known parameter has a value for each row, it is a batch
        with a member for each row.
    log_likelihood : float
        The log likelihood of the rows under `member`.
    n_parameters : int
        How many free numbers were estimated.

    Examples
    --------
    >>> r = ef.estimate(ef.Poisson, [0, 1, 2, 3, 4], weights=[109, 65, 22, 3, 1])
    >>> print(f"{r.member.rate:.2f} {r.aic:.1f} {r.goodness['ks']:.4f}")
    0.61 414.2 0.0048
    """

    member: Member
    log_likelihood: float
    n_parameters: int

    def __init__(self, found: Found) -> None:
        self._found, self._likelihood, self._data = found, found.likelihood, found.likelihood.data
        self._coordinates = self._likelihood.coordinates
        self.member = cast(Member, found.member)
        self.log_likelihood = found.value * self._data.worth
        self.n_parameters = len(self._coordinates)

    @property
    def family(self) -> type[Member]:
        """The family that was fitted.

        Examples
        --------
        >>> ef.estimate(ef.Poisson, [1, 2, 6]).family.__name__
        'Poisson'
        """
        return type(self.member)

    @property
    def parameters(self) -> dict[str, Array]:
        """The estimated parameters by name, in the order of `covariance`.

        Examples
        --------
        >>> print(ef.estimate(ef.Poisson, [1, 2, 6]).parameters["rate"])
        3.0
        """
        return {name: self.member.context[name] for name in self._coordinates.places}

    @property
    def n_observations(self) -> float:
        """The total weight of the rows, or the `sample_size` that was given.

        Examples
        --------
        >>> print(ef.estimate(ef.Poisson, [1, 2], weights=[3, 4]).n_observations)
        7.0
        """
        self._require_counted()
        return self._data.weight * self._data.worth

    def _require_counted(self) -> None:
        if not self._data.counted:
            raise InputError(
                "the weights are not whole numbers, so they do not say how many observations there "
                "are, on which errors, intervals, tests, AIC and BIC depend. Pass `sample_size`"
            )

    @property
    def aic(self) -> float:
        """Akaike's criterion, 2 k - 2 log L. Lower is better.

        Examples
        --------
        >>> print(f"{ef.estimate(ef.Exponential, [0.5, 1.5]).aic:.3f}")  # log L is -2
        6.000
        """
        self._require_counted()
        return 2 * self.n_parameters - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """Schwarz's criterion, k log n - 2 log L, where n counts censored rows too.

        Examples
        --------
        >>> print(f"{ef.estimate(ef.Exponential, [0.5, 1.5]).bic:.3f}")  # log L is -2
        4.693
        """
        return self.n_parameters * log(self.n_observations) - 2 * self.log_likelihood

    @lazy
    def _peak(self) -> Peak:
        likelihood, peak = self._likelihood, self._found.peak
        point = self._coordinates.position(self.member.context) if peak is None else peak.point
        if has_corners(likelihood, point):
            peak = cornered_peak(likelihood, point) or peak
        return peak or likelihood.climb(point)._replace(point=point, value=self._found.value)

    @lazy
    def _deviations(self) -> dict[str, Array]:
        """How each parameter changes over one standard error, along each axis of the peak."""
        self._require_counted()
        peak = self._peak
        steps = np.multiply.outer([1, -1, 2, -2], peak.frame.T / 8).reshape(
            -1, len(peak.point) or 1
        )
        values = self._coordinates.values(peak.point + steps[:, : len(peak.point)])[0]
        scale, changes = np.sqrt(peak.curvature * self._data.worth), {}
        points = {name: value[None] for name, value in self.parameters.items()}
        for name, value in values.items():
            a, b, c, d = value.reshape(4, -1, *value.shape[1:])
            lower, upper = self._coordinates.bounds(name, points)
            inside = (points[name] > lower) & (points[name] < upper)
            changes[name] = ((8 * (a - b) - (c - d)).T / (1.5 * scale)).T * inside
        return {name: changes[name] for name in self._coordinates.places}

    @lazy
    def covariance(self) -> Array:
        """The inverse of the observed information, over the free coordinates of `parameters`.

        These are as in `fisher_information`: a symmetric matrix counts by its upper triangle, and
        shares by all but the last.

        Examples
        --------
        >>> print(ef.estimate(ef.Poisson, [1, 2, 3, 6]).covariance.round(4))  # rate / n
        [[0.75]]
        """
        if self._likelihood.sufficient is not None:
            return cramer_rao_bound(self.member, self.n_observations)
        columns = [np.empty((self.n_parameters, 0))]
        for name, change in self._deviations.items():
            domain = self.member.definition.domains[name]
            if isinstance(domain, Sphere):
                columns.append(change @ tangents(FLOATS, self.member.context[name]).T)
            elif domain.rank == 2:
                columns.append(change[:, *free_entries(change.shape, domain.rank)])
            else:
                columns.append(change[:, :-1] if isinstance(domain, Simplex) else change)
        root = np.column_stack(columns)
        return root.T @ root

    @lazy
    def standard_errors(self) -> dict[str, Array]:
        """The standard error of each estimated parameter, in its own shape.

        Examples
        --------
        >>> print(ef.estimate(ef.Poisson, [1, 2, 3, 6]).standard_errors["rate"].round(4))
        0.866
        """
        if self._likelihood.sufficient is not None:
            return self.member.standard_errors(self.n_observations)
        return {name: np.hypot.reduce(abs(c), axis=0) for name, c in self._deviations.items()}

    def _profile(self, level: float) -> Profile:
        self._require_counted()
        if not (np.ndim(level) == 0 and 0 < level < 1):
            raise InputError(f"level must be a number between 0 and 1, but it is {level!r}")
        return Profile(self._likelihood, self._peak, -NormalDist().inv_cdf((1 - level) / 2))

    def intervals(
        self, level: float = 0.95, names: Iterable[str] | None = None
    ) -> dict[str, tuple[Array, Array]]:
        """The profile-likelihood interval of each estimated parameter.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.
        names : str or list of str, optional
            The parameters wanted, if not all.

        Returns
        -------
        dict
            (low, high) by name, each in the parameter's shape. Where the data set no bound, it is
            the end of the parameter's domain.

        Examples
        --------
        >>> print(np.round(ef.estimate(ef.Bernoulli, [0] * 20).intervals()["p"], 4))
        [0.     0.0916]
        """
        profile, estimates, found = self._profile(level), self.parameters, {}
        for name in estimates if names is None else [names] if isinstance(names, str) else names:
            if name not in estimates:
                raise InputError(f"{name!r} is not among the estimates: {', '.join(estimates)}")
            low, high = of_parameter(profile, name, estimates)
            found[name] = np.minimum(low, estimates[name]), np.maximum(high, estimates[name])
        return found

    def interval(
        self, function: Callable[[Member], ArrayLike], level: float = 0.95
    ) -> tuple[Array, Array]:
        """The profile-likelihood interval of a function of the member, such as a quantile.

        Parameters
        ----------
        function : callable
            Takes a member, and returns a number or an array.
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        low, high : ndarray
            The ends for each entry of the function's value.

        Examples
        --------
        >>> r = ef.estimate(ef.Exponential, [2, 3, 5, 9, 11])
        >>> print(np.round(r.interval(lambda member: member.ppf(0.5)), 2))
        [ 1.94 11.6 ]
        """
        if not callable(function):
            raise ArgumentError(
                "interval takes a function of the member, such as `lambda member: member.mean`; "
                "for the parameters, use `intervals`"
            )
        profile, value = self._profile(level), np.asarray(function(self.member), np.float64)
        if not np.isfinite(value).all():
            raise InputError(f"the function must be finite at the estimate, but it is {value}")
        if not self.n_parameters:
            return value[()], value[()]
        ends = of_function(profile, function, value.shape)
        return np.minimum(ends[0], value), np.maximum(ends[1], value)

    @lazy
    def goodness(self) -> dict[str, float]:
        """The statistics "ks", "cramer_von_mises" and "anderson_darling". Lower is better.

        Examples
        --------
        >>> print(f"{ef.estimate(ef.Exponential, [0.5, 1.5]).goodness['ks']:.4f}")  # the cdf at 0.5
        0.3935
        """
        self._require_testable("goodness of fit")
        return goodness.statistics(self._found)

    def p_values(
        self, draws: int = 499, rng: int | np.random.Generator | None = 0
    ) -> dict[str, float]:
        """The p-value of each statistic in `goodness`, allowing for the estimation.

        Parameters
        ----------
        draws : int
            The number of simulations. The least possible p-value is 1/(draws + 1).
        rng : int, Generator or None
            Their seed or generator.

        Returns
        -------
        dict
            The p-values, with the keys of `goodness`. A small one speaks against the family.

        Examples
        --------
        >>> ef.estimate(ef.Exponential, np.linspace(10, 11, 30)).p_values(99)["ks"]
        0.01
        """
        self._require_testable("a p-value")
        if isinstance(draws, bool) or not isinstance(draws, int | np.integer) or draws < 1:
            raise InputError(f"draws must be a whole number of at least 1, not {draws!r}")
        generator = np.random.default_rng(rng)
        return goodness.p_values(self._found, lambda: self._peak, draws, generator)

    def _require_testable(self, wanted: str) -> None:
        self._require_counted()
        if self.member.event_shape:
            raise ArgumentError(
                f"{wanted} needs scalar data, but an observation of {self.family.__name__} has the "
                f"shape {self.member.event_shape}"
            )

    def plot(self, kind: str | None = None, ax: Any = None) -> Any:
        """Draw the fit over scalar data, with matplotlib.

        Parameters
        ----------
        kind : {"density", "survival", "cdf", "qq", "pp"}, optional
            One panel to draw, in place of a figure of four.
        ax : Axes, optional
            Where to draw that panel.

        Returns
        -------
        Figure or Axes
            The figure or, with a `kind`, the axes.

        Examples
        --------
        >>> ef.estimate(ef.Exponential, [2, 3, 5, 9, 11]).plot("qq").get_title()
        'Q-Q'
        """
        return plots.draw([self._found], kind, ax)

    @lazy
    def _table(self) -> tables.Table:
        counted = self._data.counted
        errors = self.standard_errors if counted else None
        intervals = self.intervals() if counted and self.n_parameters <= _MOST_PROFILED else None
        scores = {"log likelihood": self.log_likelihood}
        scores |= {"AIC": self.aic, "BIC": self.bic} if counted else {}
        return tables.of_estimate(self._data, self.parameters, errors, intervals, scores)

    def __repr__(self) -> str:
        return self._table.text()

    def _repr_html_(self) -> str:
        return self._table.html()

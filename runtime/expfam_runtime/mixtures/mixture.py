"""A finite mixture of members of one family."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any, Generic, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.domains import Circle
from expfam_runtime.core.frames import Names, by_name
from expfam_runtime.core.inputs import as_float64, as_real, require_same_labels
from expfam_runtime.core.parameters import describe
from expfam_runtime.core.sparse import is_sparse
from expfam_runtime.distribution import share_in_each_tail
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.components import checked_components, checked_weights, padded
from expfam_runtime.mixtures.description import Description, described
from expfam_runtime.mixtures.irregular import IrregularRows, require_assigned
from expfam_runtime.mixtures.joint import Joint, log_total
from expfam_runtime.mixtures.odds import best_in, shares_in
from expfam_runtime.mixtures.tails import MixtureTails
from expfam_runtime.univariate.angles import circular_mean, nearest
from expfam_runtime.univariate.integrals import moments_about
from expfam_runtime.univariate.line import Line
from expfam_runtime.univariate.tails import Tails, tails_of

# A call to a component's sampler costs about as much as this many draws from a batch.
_DRAWS_PER_CALL = 256

if TYPE_CHECKING:  # With a default, a bare `Mixture` is a valid annotation.
    from typing_extensions import TypeVar

    Member = TypeVar("Member", bound=Family, covariant=True, default=Family)
else:
    from typing import TypeVar

    Member = TypeVar("Member")


class Mixture(Generic[Member]):
    """The distribution sum_j weights[j] * components[j]. A mixture cannot be changed.

    Args:
        components: a member of batch shape (k,), or a list of k members. For a scalar family the
            batch shape (k, columns) makes each component a product over independent columns.
        weights: k numbers that add up to 1. They are equal by default.
        missing: whether a NaN in x is a missing value, to be integrated out.

    `logpdf`, `pdf`, `responsibilities` and `labels` take a sparse matrix too, and keywords with a
    value for each row: a fixed parameter, or `censored` and `upper` as in `estimate`. Their keyword
    `missing` overrides the mixture's own. After a fit to a frame, a frame's columns go by name.
    """

    components: Member
    weights: Array
    missing: bool
    # Only the components of positive weight take part: 0 times a pole, or an infinite mean, is 0.
    _active: NDArray[np.intp]
    _shares: Array
    _joint: Joint

    def __init__(
        self,
        components: Member | Iterable[Member],
        weights: ArrayLike | None = None,
        missing: bool = False,
    ) -> None:
        require_same_labels([("components", components, 0), ("weights", weights, 0)])
        members = checked_components(components)
        given = checked_weights(weights, members.batch_shape[0])
        active = np.flatnonzero(given)
        shares = given[active] / given.sum()
        joint = Joint(members if len(active) == len(given) else members[active], shares)
        vars(self).update(components=members, weights=given, missing=bool(missing))
        vars(self).update(_active=active, _shares=shares, _joint=joint)

    @property
    def n_components(self) -> int:
        """The number of components."""
        return len(self.weights)

    @property
    def event_shape(self) -> Shape:
        """The shape of one observation."""
        return self._joint.columns + self.components.event_shape

    @property
    def columns(self) -> Names | None:
        """The names of the columns of the frame that it was fitted to, if it was."""
        return self.components._names

    def _irregular(self, x: Any, options: Mapping[str, Any]) -> IrregularRows | None:
        """The rows, unless they are just an array of points."""
        members = self._joint.components
        if not (options or self.missing or members._by_row or is_sparse(x)):
            return None
        rows = IrregularRows(members, self._shares, x, self._rows, options, self.missing)
        return None if rows.are_plain else rows

    def _rows(self, x: ArrayLike) -> tuple[NDArray[Any], Shape]:
        """The points as rows, and the shape in which they came."""
        x = self.components.definition.support.as_reals(by_name(x, self.columns))
        points, event = as_real(x, "x"), self.event_shape
        shape = points.shape[: max(points.ndim - len(event), 0)]
        if points.shape[len(shape) :] != event:
            raise InputError(
                f"x must end in the shape {event} of one point; its shape is {points.shape}"
            )
        return self.components.definition.support.snapped(points).reshape(-1, *event), shape

    def logpdf(self, x: ArrayLike, **by_row: Any) -> Array:
        """The log density at `x`: -inf outside the support, and NaN where `x` is NaN."""
        if irregular := self._irregular(x, by_row):
            return irregular.logpdf()
        rows, shape = self._rows(x)
        result: Array = self._joint.map(rows, log_total).reshape(shape)[()]
        return result

    def pdf(self, x: ArrayLike, **by_row: Any) -> Array:
        """The density at `x`."""
        values = self.logpdf(x, **by_row)
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(values, out=values if values.ndim else None)

    def logpmf(self, x: ArrayLike, **by_row: Any) -> Array:
        """The log probability of `x`, for a family on whole numbers."""
        self._require_discrete("logpmf")
        return self.logpdf(x, **by_row)

    def pmf(self, x: ArrayLike, **by_row: Any) -> Array:
        """The probability of `x`, for a family on whole numbers."""
        self._require_discrete("pmf")
        return self.pdf(x, **by_row)

    def _require_discrete(self, wanted: str) -> None:
        if not self.components.definition.support.integer:
            name = type(self.components).__name__
            raise ArgumentError(f"{name} is continuous, so it has {wanted[:-2]}df and no {wanted}")

    def responsibilities(self, x: ArrayLike, **by_row: Any) -> Array:
        """P(component j | x), with j along a new last axis.

        Raises:
            ValueError: if a point is NaN or outside the support.
        """
        if irregular := self._irregular(x, by_row):
            return padded(irregular.shares(), self.weights).reshape(
                *irregular.shape, self.n_components
            )
        rows, shape = self._rows(x)
        values = padded(self._joint.map(rows, partial(shares_in, self._joint)), self.weights)
        require_assigned(self.components, rows, shape, np.isnan(values[:, self._active[0]]))
        return values.reshape(*shape, self.n_components)

    def labels(self, x: ArrayLike, **by_row: Any) -> NDArray[np.intp]:
        """The most probable component for each point.

        Raises:
            ValueError: if a point is NaN or outside the support.
        """
        if irregular := self._irregular(x, by_row):
            return self._active.take(irregular.labels())
        rows, shape = self._rows(x)
        values = self._joint.map(rows, partial(best_in, self._joint))
        require_assigned(self.components, rows, shape, values < 0)
        values = values if len(self._active) == self.n_components else self._active[values]
        result: NDArray[np.intp] = values.reshape(shape)[()]
        return result

    def impute(self, x: ArrayLike, **by_row: Any) -> Any:
        """A copy of the array or frame, with each NaN replaced by its mean given its row.

        For a family of whole numbers the mean is rounded.

        >>> import expfam as ef
        >>> mixture = ef.Mixture(ef.Poisson(rate=[[1, 5], [30, 50]]))
        >>> mixture.impute([[0, np.nan], [31, np.nan]]).tolist()
        [[0.0, 5.0], [31.0, 50.0]]
        """
        members = self._joint.components
        return IrregularRows(members, self._shares, x, self._rows, by_row, True).imputed()

    def describe(self, names: Sequence[str] | None = None) -> Description:
        """What sets each cluster apart, and its mean in each column, under any given `names`.

        >>> import expfam as ef
        >>> ef.Mixture(ef.Poisson(rate=[1, 9])).describe(["visits"]).traits(0)
        ['low visits (1 against 5)']
        """
        return described(self.components, self.weights, self.columns if names is None else names)

    def sample(
        self, size: int | Shape | None = None, rng: int | np.random.Generator | None = None
    ) -> NDArray[Any]:
        """Random draws of shape `size + event_shape`, from a seed or a generator."""
        return self.sample_with_labels(size, rng)[0]

    def sample_with_labels(
        self, size: int | Shape | None = None, rng: int | np.random.Generator | None = None
    ) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """The draws of `sample`, and the component that each came from."""
        generator, count = np.random.default_rng(rng), len(self._shares)
        picks = np.asarray(generator.choice(count, size, p=self._shares))
        draws = self._draws(picks, generator)
        return nearest(draws, self.mean)[()] if self._of_angles else draws, self._active[picks]

    def _draws(self, picks: NDArray[np.intp], generator: np.random.Generator) -> NDArray[Any]:
        flat, count = picks.reshape(-1), len(self._shares)
        if picks.size < _DRAWS_PER_CALL * count:
            return self._joint.components[picks].sample(rng=generator)
        pairs = zip(self._joint.singles, np.bincount(flat, minlength=count), strict=True)
        grouped = np.concatenate([single.sample(n, generator) for single, n in pairs])
        draws = np.empty_like(grouped)
        # NumPy sorts short integers by radix, in linear time.
        draws[np.argsort(flat.astype(np.min_scalar_type(count)), kind="stable")] = grouped
        return draws.reshape(picks.shape + self.event_shape)

    def _average(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            result: Array = np.tensordot(self._shares, values, axes=1)[()]
        return result

    @property
    def _of_angles(self) -> bool:
        return isinstance(self.components.definition.support, Circle)

    @lazy
    def _component_tails(self) -> Tails:
        """Angles are all laid on the turn about the mixture's mean."""
        members = self._joint.components
        if not self._of_angles:
            return tails_of(members)
        centre = circular_mean(members, self._shares)
        return Tails(Line.of(members), members.batch_shape, centre=centre)

    @lazy
    def _moments(self) -> tuple[Array, Array]:
        """The components' means, less any shared offset, and their variances."""
        members = self._joint.components
        if not self._of_angles:
            return members.mean, members.variance
        line = self._component_tails.line
        means = moments_about(line, np.zeros(len(line)), 1)[1]
        variances = moments_about(line, means, 2)[2]
        return means.reshape(members.batch_shape), variances.reshape(members.batch_shape)

    @lazy
    def _deviations(self) -> Array:
        """The components' means less the mixture's, free of the rounding of a shared offset."""
        means = self._moments[0]
        with np.errstate(all="ignore"):
            halves = means / 2 - means[self._shares.argmax()] / 2  # which cannot overflow
            deviations: Array = 2 * (halves - self._average(halves))
        return deviations

    @property
    def mean(self) -> Array:
        """E[x]; for an angle, the direction of E[exp(ix)]."""
        if self._of_angles:
            mean: Array = np.array(self._component_tails.centre).reshape(-1, *self.event_shape)[0]
            return mean
        return self._average(self._joint.components.mean)

    @property
    def variance(self) -> Array:
        """The variance of x, or of each of its entries."""
        within = self._average(self._moments[1])
        with np.errstate(all="ignore"):
            return np.where(within == inf, inf, within + self._average(self._deviations**2))[()]

    @property
    def covariance(self) -> Array:
        """The covariance matrix of a vector x, or of the columns."""
        if len(self.event_shape) != 1:
            raise AttributeError("this mixture has `variance`: its x is not a vector")
        with np.errstate(all="ignore"):
            scaled = self._deviations * np.sqrt(self._shares)[:, None]
            matrix: Array = scaled.T @ scaled
            if not self._joint.columns:
                matrix += self._average(self._joint.components.covariance)
        np.fill_diagonal(matrix, self.variance)
        return matrix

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
        """P(X <= x), for scalar data or one column."""
        return self._tails("cdf").probability(self._numbers(x))

    def sf(self, x: ArrayLike) -> Array:
        """P(X > x), for scalar data or one column."""
        return self._tails("sf").probability(self._numbers(x), upper=True)

    def ppf(self, q: ArrayLike) -> Array:
        """The least x with P(X <= x) >= q, for scalar data or one column."""
        return self._tails("ppf").quantile(as_float64(q, "q"))

    def logcdf(self, x: ArrayLike) -> Array:
        """log P(X <= x), which keeps its digits where `cdf` is 0 or 1.

        >>> import expfam as ef
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).logcdf(-100).round(2))
        -5006.22
        """
        return self._tails("logcdf").log_probability(self._numbers(x), False)

    def logsf(self, x: ArrayLike) -> Array:
        """log P(X > x), which keeps its digits where `sf` is 0 or 1.

        >>> import expfam as ef
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).logsf(103).round(2))
        -5006.22
        """
        return self._tails("logsf").log_probability(self._numbers(x), True)

    def isf(self, q: ArrayLike) -> Array:
        """The least x with P(X > x) <= q, for scalar data or one column.

        >>> import expfam as ef
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).isf(0.5).round(4))
        1.5
        """
        return self._tails("isf").quantile(as_float64(q, "q"), upper=True)

    def interval(self, level: ArrayLike = 0.95) -> tuple[Array, Array]:
        """The ends of the interval with equal tails that holds at least this share of the mass.

        >>> import expfam as ef
        >>> print(*ef.Mixture(ef.Poisson(rate=[1, 10])).interval(0.9))
        0.0 14.0
        """
        tails, outside = self._tails("interval"), share_in_each_tail(level)
        return tails.quantile(outside), tails.quantile(outside, upper=True)

    def hazard(self, x: ArrayLike) -> Array:
        """The density at `x` over P(X >= x), for scalar data or one column.

        >>> import expfam as ef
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

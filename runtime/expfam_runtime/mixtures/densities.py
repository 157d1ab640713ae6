"""A mixture of one family as weighted components: its densities, and its shares of a row."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Generic

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.frames import Names, by_name
from expfam_runtime.core.inputs import as_real, require_same_labels
from expfam_runtime.core.sparse import is_sparse
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.mixtures.components import checked_components, checked_weights, padded
from expfam_runtime.mixtures.description import Description, described
from expfam_runtime.mixtures.irregular import IrregularRows, require_assigned
from expfam_runtime.mixtures.joint import Joint, log_total
from expfam_runtime.mixtures.odds import best_in, shares_in

if TYPE_CHECKING:  # With a default, a bare `Mixture` is a valid annotation.
    from typing_extensions import TypeVar

    Member = TypeVar("Member", bound=Family, covariant=True, default=Family)
else:
    from typing import TypeVar

    Member = TypeVar("Member")


class Densities(Generic[Member]):
    """The part of `Mixture` that follows from its components' log densities."""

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
        """The number of components.

        Examples
        --------
        >>> ef.Mixture(ef.Poisson(rate=[1, 10])).n_components
        2
        """
        return len(self.weights)

    @property
    def event_shape(self) -> Shape:
        """The shape of one observation.

        Examples
        --------
        >>> ef.Mixture(ef.Poisson(rate=[[1, 2, 3], [7, 8, 9]])).event_shape
        (3,)
        """
        return self._joint.columns + self.components.event_shape

    @property
    def columns(self) -> Names | None:
        """The names of the columns of the frame that it was fitted to; None if it was not.

        Examples
        --------
        >>> print(ef.Mixture(ef.Poisson(rate=[1, 10])).columns)
        None
        """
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
        """The log density at some points.

        Parameters
        ----------
        x : array_like, frame or sparse matrix
            Points, along the leading axes. After a fit to a frame, columns are found by name.
        **by_row
            A value for each row: of a fixed parameter, or `censored` and `upper` as in `estimate`.
            Also `missing`, which overrides the mixture's own.

        Returns
        -------
        ndarray
            One number for each point: -inf outside the support, and NaN where `x` is NaN, unless
            missing values are integrated out.

        Examples
        --------
        >>> mixture = ef.Mixture(ef.Normal(mean=[0, 3], variance=1))
        >>> mixture.logpdf([0, 1.5]).round(3)
        array([-1.601, -2.044])
        """
        if irregular := self._irregular(x, by_row):
            return irregular.logpdf()
        rows, shape = self._rows(x)
        result: Array = self._joint.map(rows, log_total).reshape(shape)[()]
        return result

    def pdf(self, x: ArrayLike, **by_row: Any) -> Array:
        """The density at some points.

        Parameters
        ----------
        x, **by_row
            As for `logpdf`.

        Returns
        -------
        ndarray
            One number for each point.

        Examples
        --------
        >>> mixture = ef.Mixture(ef.Normal(mean=[0, 3], variance=1))
        >>> mixture.pdf([0, 1.5]).round(3)
        array([0.202, 0.13 ])
        """
        values = self.logpdf(x, **by_row)
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(values, out=values if values.ndim else None)

    def logpmf(self, x: ArrayLike, **by_row: Any) -> Array:
        """The log probability of some points, for a family on whole numbers.

        Parameters
        ----------
        x, **by_row
            As for `logpdf`.

        Returns
        -------
        ndarray
            One number for each point.

        Examples
        --------
        >>> mixture = ef.Mixture(ef.Poisson(rate=[1, 10]))
        >>> mixture.logpmf([0, 10]).round(3)
        array([-1.693, -2.772])
        """
        self._require_discrete("logpmf")
        return self.logpdf(x, **by_row)

    def pmf(self, x: ArrayLike, **by_row: Any) -> Array:
        """The probability of some points, for a family on whole numbers.

        Parameters
        ----------
        x, **by_row
            As for `logpdf`.

        Returns
        -------
        ndarray
            One number for each point.

        Examples
        --------
        >>> mixture = ef.Mixture(ef.Poisson(rate=[1, 10]))
        >>> mixture.pmf([0, 10]).round(3)
        array([0.184, 0.063])
        """
        self._require_discrete("pmf")
        return self.pdf(x, **by_row)

    def _require_discrete(self, wanted: str) -> None:
        if not self.components.definition.support.integer:
            name = type(self.components).__name__
            raise ArgumentError(f"{name} is continuous, so it has {wanted[:-2]}df and no {wanted}")

    def responsibilities(self, x: ArrayLike, **by_row: Any) -> Array:
        """The probability that each point came from each component.

        Parameters
        ----------
        x, **by_row
            As for `logpdf`.

        Returns
        -------
        ndarray
            The components lie along a new last axis, on which it adds up to 1.

        Raises
        ------
        InputError
            If a point is outside the support, or is NaN and `missing` is not set.

        Examples
        --------
        >>> mixture = ef.Mixture(ef.Normal(mean=[0, 3], variance=1))
        >>> mixture.responsibilities([0, 1.5]).round(3)
        array([[0.989, 0.011],
               [0.5  , 0.5  ]])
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

        Parameters
        ----------
        x, **by_row
            As for `logpdf`.

        Returns
        -------
        ndarray of int
            The number of a component for each point.

        Raises
        ------
        InputError
            If a point is outside the support, or is NaN and `missing` is not set.

        Examples
        --------
        >>> mixture = ef.Mixture(ef.Normal(mean=[0, 3], variance=1))
        >>> mixture.labels([0.2, 2.5])
        array([0, 1])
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
        """Fill each gap with its mean, given the rest of its row.

        Parameters
        ----------
        x : array_like or frame
            Rows with NaN for what is missing.
        **by_row
            As for `logpdf`.

        Returns
        -------
        ndarray or frame
            A filled copy. For a family of whole numbers, the means are rounded.

        Examples
        --------
        >>> mixture = ef.Mixture(ef.Poisson(rate=[[1, 5], [30, 50]]))
        >>> mixture.impute([[0, np.nan], [31, np.nan]]).tolist()
        [[0.0, 5.0], [31.0, 50.0]]
        """
        members = self._joint.components
        return IrregularRows(members, self._shares, x, self._rows, by_row, True).imputed()

    def describe(self, names: Sequence[str] | None = None) -> Description:
        """Say what sets each cluster apart, and give its mean in each column.

        Parameters
        ----------
        names : sequence of str, optional
            A name for each column; by default those in `columns`.

        Returns
        -------
        Description
            Print it, or call its `traits(j)` or `to_frame()`.

        Examples
        --------
        >>> ef.Mixture(ef.Poisson(rate=[1, 9])).describe(["visits"]).traits(0)
        ['low visits (1 against 5)']
        """
        return described(self.components, self.weights, self.columns if names is None else names)

"""A mixture over the rows of a table, whose columns are independent within each component."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.parameters import describe
from expfam_runtime.errors import InputError
from expfam_runtime.fitting.arrays import is_lazy
from expfam_runtime.mixtures.description import Description, features_of
from expfam_runtime.mixtures.rows import (
    imputed,
    is_censoring,
)
from expfam_runtime.mixtures.tables import frames
from expfam_runtime.mixtures.tables.table import Table, names_in


class TableMixture(Table):
    """A mixture with a family for each column of a table, or group of columns.

    `fit_mixture` returns one for a dict of families. Its methods find their columns by name, and
    ignore any others. It cannot be changed, and its arguments are also its attributes.

    Parameters
    ----------
    components : dict
        For each column, or tuple of columns, its k members as one batch or a list.
    weights : array_like, optional
        k numbers that add up to 1. They are equal by default.
    categories : dict, optional
        For each column of categories, what its outcomes are called.
    by_row : dict, optional
        For a key of `components`, the columns that hold its "censored" or "upper", or a fixed
        parameter.
    missing : bool, default False
        Whether missing values are integrated out. If not, they are an error.
    unseen : dict, optional
        For a column of categories, the probability of an unknown one in each component. Without it,
        an unknown category is an error.
    library : {"pandas", "polars", "pyarrow"}
        That of the frames that `sample` returns.

    Examples
    --------
    >>> mixture = ef.TableMixture(
    ...     {"visits": ef.Poisson(rate=[1, 9]), "pet": ef.Categorical(p=[[0.9, 0.1], [0.2, 0.8]])},
    ...     categories={"pet": ["cat", "dog"]},
    ...     missing=True,
    ... )
    >>> mixture.labels({"pet": ["cat", None], "visits": [2, 11]})
    array([0, 1])
    """

    def logpdf(self, x: Any, *, missing: bool | None = None) -> Array:
        """The log density of each row.

        Parameters
        ----------
        x : frame or dict
            A pandas, Polars, Arrow or Dask frame, a dict of columns, or one row.
        missing : bool, optional
            Overrides the mixture's own setting.

        Returns
        -------
        ndarray
            One number for each row: -inf outside the support.

        Raises
        ------
        InputError
            For an absent column, or a gap or a new category that is not allowed for.

        Examples
        --------
        >>> mixture = ef.TableMixture({"visits": ef.Poisson(rate=[1, 10])})
        >>> mixture.logpdf({"visits": [0, 10]}).round(3)
        array([-1.693, -2.772])
        """
        joint = self._joint(self._read(self._frame(x), missing))
        return np.asarray(np.logaddexp.reduce(joint, axis=0))

    def pdf(self, x: Any, *, missing: bool | None = None) -> Array:
        """The density of each row.

        Parameters
        ----------
        x, missing
            As for `logpdf`.

        Returns
        -------
        ndarray
            One number for each row.

        Examples
        --------
        >>> mixture = ef.TableMixture({"visits": ef.Poisson(rate=[1, 10])})
        >>> mixture.pdf({"visits": [0, 10]}).round(3)
        array([0.184, 0.063])
        """
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.logpdf(x, missing=missing))

    def responsibilities(self, x: Any, *, missing: bool | None = None) -> Array:
        """The probability that each row came from each component.

        Parameters
        ----------
        x, missing
            As for `logpdf`.

        Returns
        -------
        ndarray
            Of the shape (rows, k).

        Raises
        ------
        InputError
            As for `logpdf`, and for a row outside the support.

        Examples
        --------
        >>> mixture = ef.TableMixture({"visits": ef.Poisson(rate=[1, 10])})
        >>> mixture.responsibilities({"visits": [4]}).round(2)
        array([[0.45, 0.55]])
        """
        return self._shares(self._read(self._frame(x), missing))

    def labels(self, x: Any, *, missing: bool | None = None) -> NDArray[np.intp]:
        """The most probable component for each row.

        Parameters
        ----------
        x, missing
            As for `logpdf`.

        Returns
        -------
        ndarray of int
            The number of a component for each row.

        Examples
        --------
        >>> mixture = ef.TableMixture({"visits": ef.Poisson(rate=[1, 10])})
        >>> mixture.labels({"visits": [0, 10]})
        array([0, 1])
        """
        return np.asarray(self.responsibilities(x, missing=missing).argmax(axis=1))

    def impute(self, x: Any) -> Any:
        """Fill the gaps of a frame from the rest of each row.

        A category becomes the most probable one. A number becomes its mean, which is rounded for a
        family of whole numbers.

        Parameters
        ----------
        x : frame or dict
            As for `logpdf`.

        Returns
        -------
        frame
            A filled copy. That of a Dask frame is lazy.

        Examples
        --------
        >>> members = {"a": ef.Poisson(rate=[1, 30]), "b": ef.Poisson(rate=[5, 50])}
        >>> ef.TableMixture(members).impute({"a": [0, 31], "b": [None, None]})["b"].tolist()
        [5.0, 50.0]
        """
        if is_lazy(x):
            return x.map_partitions(self.impute, meta=x._meta, enforce_metadata=False)
        frame = self._frame(x)
        read, fillings = self._read(frame, True), []
        shares = self._shares(read)
        for key, (values, own) in read.items():
            if (gaps := np.isnan(values)).any():
                if key in self.categories:
                    likeliest = (shares[gaps] @ np.exp(self._tables[key])).argmax(axis=1)
                    filled = values.copy()
                    filled[gaps] = likeliest
                else:
                    filled = imputed(self.components[key], values, own, shares)
                columns = (array.reshape(len(shares), -1).T for array in (gaps, filled))
                fillings += [f for f in zip(self._slots(key), *columns, strict=True) if f[1].any()]
        return frames.filled_in(frame, fillings)

    def sample(self, size: int = 1, rng: int | np.random.Generator | None = None) -> Any:
        """Draw random rows, none of which is censored.

        Parameters
        ----------
        size : int, default 1
            Their number.
        rng : int or numpy.random.Generator, optional
            The seed, or the generator, of the draws.

        Returns
        -------
        frame
            Of the mixture's `library`.

        Examples
        --------
        >>> mixture = ef.TableMixture({"visits": ef.Poisson(rate=[1, 10])})
        >>> mixture.sample(5, rng=0).shape
        (5, 1)
        """
        return self.sample_with_labels(size, rng)[0]

    def sample_with_labels(
        self, size: int = 1, rng: int | np.random.Generator | None = None
    ) -> tuple[Any, NDArray[np.intp]]:
        """Draw random rows, and say which component each came from.

        Parameters
        ----------
        size, rng
            As for `sample`.

        Returns
        -------
        frame
            The rows of `sample`.
        labels : ndarray of int
            Their components.

        Examples
        --------
        >>> mixture = ef.TableMixture({"visits": ef.Poisson(rate=[1, 10])})
        >>> frame, labels = mixture.sample_with_labels(5, rng=0)
        >>> labels.shape
        (5,)
        """
        if not isinstance(size, int | np.integer) or size < 0:
            raise InputError(f"size must be a number of rows, not {size!r}")
        generator = np.random.default_rng(rng)
        labels = generator.choice(self.n_components, size, p=self.weights / self.weights.sum())
        columns, others = dict[Hashable, Any](), dict[Hashable, Any]()
        for key, members in self.components.items():
            slots = self._slots(key)
            draws = np.zeros(
                (size, len(slots)), int if members.definition.support.integer else float
            )
            for j in np.unique(labels).tolist():
                count = int(np.count_nonzero(labels == j))
                if key in self.categories:
                    odds = np.exp(self._tables[key][j])
                    own = generator.choice(len(odds), count, p=odds / odds.sum())
                else:
                    own = members[j].sample(count, generator)
                draws[labels == j] = own.reshape(count, -1)
            columns |= {slot.name: slot.written(c) for slot, c in zip(slots, draws.T, strict=True)}
            for option, name in self.by_row.get(key, {}).items():
                if not is_censoring(members.definition, option):
                    others[name] = members.fixed[option].reshape(self.n_components, -1)[labels, 0]
                else:
                    others[name] = draws[:, 0] if option == "upper" else np.zeros(size, bool)
        others = {name: column for name, column in others.items() if name not in columns}
        return frames.new_frame(columns | others, self.library), labels

    def describe(self) -> Description:
        """Say what sets each cluster apart, and give its means and its shares of each category.

        Returns
        -------
        Description
            Print it, or call its `traits(j)` or `to_frame()`.

        Examples
        --------
        >>> mixture = ef.TableMixture({"visits": ef.Poisson(rate=[1, 10])})
        >>> mixture.describe().traits(1)
        ['high visits (10 against 5.5)']
        """
        found = (
            features_of(members, self.weights, names_in(key), self.categories.get(key))
            for key, members in self.components.items()
        )
        return Description(self.weights, [feature for own in found for feature in own])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TableMixture):
            return NotImplemented
        first, second = (
            (
                m.components,
                m.weights.tolist(),
                m.categories,
                m.by_row,
                m.missing,
                {name: odds.tolist() for name, odds in m.unseen.items()},
            )
            for m in (self, other)
        )
        return first == second

    def __hash__(self) -> int:
        return hash((frozenset(self.components.items()), *self.weights.tolist()))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("a TableMixture cannot be changed; build a new one")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __reduce__(self) -> tuple[Any, ...]:
        own = {key: dict(columns) for key, columns in self.by_row.items()}
        first = (dict(self.components), self.weights, dict(self.categories), own)
        return type(self), (*first, self.missing, dict(self.unseen), self.library)

    def __repr__(self) -> str:
        families = ", ".join(f"{key!r}: {type(m).__name__}" for key, m in self.components.items())
        return f"<TableMixture of {{{families}}}, weights={describe(self.weights)}>"

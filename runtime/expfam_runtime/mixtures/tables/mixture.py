"""A mixture over the rows of a table, whose columns are independent within each component."""

from collections.abc import Hashable, Iterable, Mapping
from math import inf
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Integers, Simplex
from expfam_runtime.core.frames import listed
from expfam_runtime.core.parameters import describe, frozen_copy
from expfam_runtime.core.sparse import as_csr
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import is_lazy
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.components import checked_components, checked_weights
from expfam_runtime.mixtures.description import Description, features_of
from expfam_runtime.mixtures.rows import (
    PASS_MISSING,
    component_logs,
    imputed,
    is_censoring,
    off_limits,
    shares_from,
)
from expfam_runtime.mixtures.tables import frames
from expfam_runtime.mixtures.tables.frames import UNSEEN, Slot


def names_in(key: Hashable) -> tuple[Hashable, ...]:
    """The columns of a key, which is one name or a tuple of them."""
    return key if isinstance(key, tuple) else (key,)


def is_one_hot(definition: Definition) -> bool:
    """Whether an observation is one of d outcomes, as a vector with a single 1."""
    support = definition.support
    return isinstance(support, Simplex) and support.integer and support.total == 1


def is_binary(definition: Definition) -> bool:
    """Whether an observation is 0 or 1."""
    support = definition.support
    return isinstance(support, Integers) and (support.lower, support.upper) == (0, 1)


def one_hot(codes: Array, count: int) -> Any:
    """A sparse row for each code, which is empty if the code is NaN or negative."""
    from scipy.sparse import csr_array

    present = codes >= 0
    places = codes[present].astype(np.intp), np.r_[0, np.cumsum(present)]
    return csr_array((np.ones(len(places[0])), *places), shape=(len(codes), count))


class _Read(NamedTuple):
    """The numbers in the columns of one key, and what comes with them."""

    x: Array
    own: dict[str, Array]


class TableMixture:
    """A mixture with a family for each column of a table, or group of columns.

    `fit_mixture` returns one for a dict of families. Its methods take a pandas, Polars or Dask
    frame, find their columns by name, and ignore any others. It cannot be changed.

    Args:
        components: for each column, or tuple of columns, its k members as one batch or a list.
        weights: k numbers that add up to 1. They are equal by default.
        categories: for each column of categories, what its outcomes are called.
        by_row: for a key of `components`, the columns that hold its "censored" or "upper", or a
            fixed parameter.
        missing: whether missing values are integrated out. If not, they are an error.
        unseen: for a column of categories, the probability of an unknown one in each component.
            Without it, an unknown category is an error.
        library: "pandas", "polars" or "pyarrow", for the frames that `sample` returns.

    >>> import expfam as ef
    >>> mixture = ef.TableMixture(
    ...     {"visits": ef.Poisson(rate=[1, 9]), "pet": ef.Categorical(p=[[0.9, 0.1], [0.2, 0.8]])},
    ...     categories={"pet": ["cat", "dog"]},
    ...     missing=True,
    ... )
    >>> mixture.labels({"pet": ["cat", None], "visits": [2, 11]}).tolist()
    [0, 1]
    """

    components: Mapping[Hashable, Family]
    weights: Array
    categories: Mapping[Hashable, tuple[Any, ...]]
    by_row: Mapping[Hashable, Mapping[str, Hashable]]
    missing: bool
    unseen: Mapping[Hashable, Array]
    library: str

    def __init__(
        self,
        components: Mapping[Any, Family | Iterable[Family]],
        weights: ArrayLike | None = None,
        categories: Mapping[Any, Iterable[Any]] | None = None,
        by_row: Mapping[Any, Mapping[str, Hashable]] | None = None,
        missing: bool = False,
        unseen: Mapping[Any, ArrayLike] | None = None,
        library: str = "pandas",
    ) -> None:
        if not isinstance(components, Mapping) or not components:
            raise ArgumentError("components must be a dict, with members for each column")
        members = {key: checked_components(value) for key, value in components.items()}
        count = next(iter(members.values())).batch_shape[0]
        named = {name: tuple(values) for name, values in (categories or {}).items()}
        own = {key: MappingProxyType(dict(v)) for key, v in (by_row or {}).items() if v}
        odds = {name: frozen_copy(value, "unseen") for name, value in (unseen or {}).items()}
        if strays := (named.keys() | own.keys()) - members.keys() or odds.keys() - named.keys():
            raise InputError(f"there are no such components or categories as {listed(strays)}")
        if any(v.shape != (count,) or not ((v >= 0) & (v <= 1)).all() for v in odds.values()):
            raise InputError(f"unseen must hold {count} probabilities for each of its columns")
        if library not in frames.LIBRARIES:
            raise InputError(f"library must be one of {listed(frames.LIBRARIES)}, not {library!r}")
        columns = [name for key in members for name in names_in(key)]
        if len(set(columns)) < len(columns):
            raise InputError(f"column {max(columns, key=columns.count)!r} has more than one family")
        for key, member in members.items():
            if is_one_hot(member.definition) and not isinstance(key, tuple):
                named.setdefault(key, tuple(range(member.event_shape[0])))
            _require_suited(key, member, count, named.get(key))
        mappings: dict[str, Any] = {
            "components": members,
            "categories": named,
            "by_row": own,
            "unseen": odds,
        }
        vars(self).update({name: MappingProxyType(value) for name, value in mappings.items()})
        given = checked_weights(weights, count)
        vars(self).update(weights=given, missing=bool(missing), library=library)

    @property
    def n_components(self) -> int:
        """The number of components."""
        return len(self.weights)

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The names of the columns that have a family."""
        return tuple(name for key in self.components for name in names_in(key))

    def _slots(self, key: Hashable) -> list[Slot]:
        return [Slot(name, self.categories.get(key)) for name in names_in(key)]

    def _frame(self, x: Any) -> Any:
        others = [name for own in self.by_row.values() for name in own.values()]
        names = list(dict.fromkeys([*self.columns, *others]))
        frame = frames.as_frame(x, names)
        return frame[names].compute() if is_lazy(frame) else frame

    def _read(self, frame: Any, missing: bool | None) -> dict[Hashable, _Read]:
        found = {}
        for key, members in self.components.items():
            x = frames.encoded(frame, self._slots(key))
            if not (self.missing if missing is None else missing) and np.isnan(x).any():
                row, column = np.argwhere(np.isnan(x))[0]
                place = f"row {row}, column {names_in(key)[column]!r}"
                raise InputError(f"{place} is missing; {PASS_MISSING}")
            if key in self.categories and key not in self.unseen and (x == UNSEEN).any():
                row = int((x == UNSEEN).argmax())
                raise InputError(
                    f"row {row}, column {key!r} is {frames.value_at(frame, key, row)!r}, which is "
                    f"none of the categories {listed(self.categories[key])}. Fit with `smoothing` "
                    "to give an unseen category a probability"
                )
            x = (
                x
                if isinstance(key, tuple) or (members.event_shape and key not in self.categories)
                else x[:, 0]
            )
            shape = (-1, 1) if len(members.batch_shape) == 2 else (-1,)
            columns = self.by_row.get(key, {}).items()
            found[key] = _Read(x, {k: frames.numbers(frame, v).reshape(shape) for k, v in columns})
        return found

    def _logs(self, key: Hashable, members: Family, x: Array, own: Mapping[str, Array]) -> Array:
        if key not in self.categories:
            try:
                return component_logs(members, x, own, True)
            except InputError as failure:
                raise InputError(f"in column {key!r}: {failure}") from None
        count = len(self.categories[key])
        if members is self.components[key]:
            table = self._tables[key]
        else:
            table = _category_logs(members, count)
        with np.errstate(divide="ignore"):
            others = np.log(self.unseen.get(key, self.weights)), np.zeros(self.n_components)
        places = np.where(x >= 0, x, count + np.isnan(x)).astype(np.intp)
        return np.column_stack([table, *others])[:, places]

    @lazy
    def _tables(self) -> dict[Hashable, Array]:
        return {k: _category_logs(self.components[k], len(v)) for k, v in self.categories.items()}

    def _joint(self, read: Mapping[Hashable, _Read], rows: Any = None) -> Array:
        """log weight + log density, by component and row; of some `rows`, under `off_limits`."""
        with np.errstate(all="ignore"):
            total, barred = np.log(self.weights)[:, None], (self.weights == 0)[:, None]
            for key, (x, own) in read.items():
                members = self.components[key]
                if rows is not None:
                    members, x, own = (
                        off_limits(members),
                        x[rows],
                        {k: v[rows] for k, v in own.items()},
                    )
                logs = self._logs(key, members, x, own)
                total, barred = total + logs, barred | (logs == -inf)
        return np.where(barred, -inf, total)  # A column of density 0 outweighs a pole.

    def _shares(self, read: Mapping[Hashable, _Read]) -> Array:
        shares = shares_from(self._joint(read), lambda rows: self._joint(read, rows))
        if len(lost := np.flatnonzero(np.isnan(shares[:, 0]))):
            row = lost[:1]
            key = min(read, key=lambda key: self._joint({key: read[key]}, row).max())
            raise InputError(
                f"row {row[0]}, column {key!r} is {describe(read[key].x[row[0]])}, which belongs "
                f"to no component: it must be {self.components[key].definition.support.rule}"
            )
        return shares

    def logpdf(self, x: Any, *, missing: bool | None = None) -> Array:
        """The log density of each row: -inf outside the support.

        Here and below, `missing` overrides the mixture's own setting.

        Raises:
            ValueError: for an absent column, or a gap or new category that is not allowed for.
        """
        joint = self._joint(self._read(self._frame(x), missing))
        return np.asarray(np.logaddexp.reduce(joint, axis=0))

    def pdf(self, x: Any, *, missing: bool | None = None) -> Array:
        """The density of each row."""
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.logpdf(x, missing=missing))

    def responsibilities(self, x: Any, *, missing: bool | None = None) -> Array:
        """P(component j | row), in the shape (rows, k). A row outside the support is an error."""
        return self._shares(self._read(self._frame(x), missing))

    def labels(self, x: Any, *, missing: bool | None = None) -> NDArray[np.intp]:
        """The most probable component for each row."""
        return np.asarray(self.responsibilities(x, missing=missing).argmax(axis=1))

    def impute(self, x: Any) -> Any:
        """A copy of the frame with its gaps filled in from the rest of each row.

        A category becomes the most probable one. A number becomes its mean, which is rounded for
        a family of whole numbers. A Dask frame stays lazy.

        >>> import expfam as ef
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
        """A frame of random rows, from a seed or a generator. None of them is censored."""
        return self.sample_with_labels(size, rng)[0]

    def sample_with_labels(
        self, size: int = 1, rng: int | np.random.Generator | None = None
    ) -> tuple[Any, NDArray[np.intp]]:
        """The frame of `sample`, and the component that each row came from."""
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
        """What sets each cluster apart, and its mean in each column or share of each category.

        >>> import expfam as ef
        >>> print(ef.TableMixture({"visits": ef.Poisson(rate=[1, 9])}).describe().traits(1))
        ['high visits (9 against 5)']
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


def _category_logs(members: Family, count: int) -> Array:
    """The (k, categories) log probabilities."""
    codes = np.arange(float(count))
    rows = as_csr(one_hot(codes, count)) if members.event_shape else codes
    return component_logs(members, rows, {}, False)


def _require_suited(key: Hashable, members: Family, count: int, categories: Any) -> None:
    definition, shape = members.definition, members.batch_shape + members.event_shape
    wanted = [(count, len(key))] if isinstance(key, tuple) else [(count,)]
    if categories is not None:
        if isinstance(key, tuple) or not (is_one_hot(definition) or is_binary(definition)):
            raise InputError(f"{type(members).__name__} for {key!r} has no categories")
        if len(set(categories)) < len(categories) or (
            is_binary(definition) and len(categories) != 2
        ):
            raise InputError(f"the categories of {key!r} must differ, and be one for each outcome")
        wanted = [(count, len(categories))] if members.event_shape else wanted
    elif members.event_shape and not isinstance(key, tuple):
        wanted = [(count, 1)]
    if shape not in wanted:
        raise InputError(
            f"the components for {key!r} must have the whole shape {wanted[0]}, not {shape}"
        )

"""The members for each column of a table, and their joint log densities at its rows."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from math import inf
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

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
from expfam_runtime.mixtures.rows import (
    PASS_MISSING,
    component_logs,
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


class Table:
    """What `TableMixture` holds, and how it reads a frame."""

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
        """The number of components.

        Examples
        --------
        >>> ef.TableMixture({"visits": ef.Poisson(rate=[1, 10])}).n_components
        2
        """
        return len(self.weights)

    @property
    def columns(self) -> tuple[Hashable, ...]:
        """The names of the columns that have a family.

        Examples
        --------
        >>> ef.TableMixture({"visits": ef.Poisson(rate=[1, 10])}).columns
        ('visits',)
        """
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

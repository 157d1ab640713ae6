"""The arguments of `estimate`, as blocks of rows that are kept in memory or read on each pass."""

from collections.abc import Callable, Mapping
from functools import partial
from math import inf, prod
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np

from expfam_runtime.core.inputs import as_real, labels_of
from expfam_runtime.core.parameters import frozen_copy
from expfam_runtime.errors import ArgumentError, InputError, NoMaximumError
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import is_lazy, require_same_rows
from expfam_runtime.fitting.coordinates import require_known_inside
from expfam_runtime.fitting.profile.parameters import profilable
from expfam_runtime.inference.rows import WINDOW, Rows, checked_rows
from expfam_runtime.inference.sample import thinned
from expfam_runtime.inference.terms import Terms
from expfam_runtime.lazy import lazy
from expfam_runtime.parallel.blocks import map_blocks

T = TypeVar("T")

# The numbers in a block of x. Its rows are dense enough for the gaps between them to be narrow.
_BLOCK = 2**15
# A checked copy takes some sixty bytes a number, so a larger array is read again on each pass.
_MOST_KEPT = 2**21
#: The rows on which a search finds its way, before it reads them all.
SAMPLE = 4096
# Merging this many neighbours leaves 3% of a block, which is little memory up to this many rows.
_GROUP, _MOST_MERGED = 128, 2**23


class Census(NamedTuple):
    """The total weight of the rows of each kind, and whether all weights are whole."""

    exact: float
    right: float
    left: float
    between: float
    whole: bool


class Data:
    """Rows for one family, and its known parameters."""

    def __init__(
        self,
        family: type[Family],
        columns: Mapping[str, Any],
        known: Mapping[str, Any],
        sample_size: float | None = None,
    ) -> None:
        definition, x = family.definition, columns["x"]
        _require_usable(family, columns, known, sample_size)
        self.family = family
        #: The name of the column of x, for a plot.
        self.label: str = (
            x.name if hasattr(x, "dtypes") and isinstance(getattr(x, "name", 0), str) else "x"
        )
        self._chunks: Any = None
        self._columns = _in_memory(columns)
        if is_lazy(x):
            from expfam_runtime.fitting.chunks import Columns

            self._chunks = Columns(columns, shared=WINDOW)
            shape = self._chunks.shape
        else:
            shape = self._columns["x"].shape
        _require_shapes(family, shape, self._columns)
        self.dimension = definition.support.dimension_of(shape)
        #: The known parameters with one value, and the dimension; and those with one for each row.
        self.known: dict[str, Any] = {"d": self.dimension}
        self.own: dict[str, Any] = {}
        for name, given in known.items():
            require_same_rows(x, given if not definition.domains[name].rank else None, name)
            value = frozen_copy(given, name, definition.domains[name])
            event = definition.domains[name].shape(self.dimension)
            if value.shape not in (event, shape[:1] + event):
                raise InputError(
                    f"known[{name!r}] must have the shape {event}, or {shape[:1] + event} for a "
                    f"value in each row; its shape is {value.shape}"
                )
            (self.known if value.shape == event else self.own)[name] = value
        require_known_inside(definition, self.known | self.own)
        self._count, self._step = shape[0], max(1, _BLOCK // max(prod(shape[1:]), 1))
        self._stride: int = -(-self._count // SAMPLE)
        self._kept: list[Terms] | None = None
        if prod(shape) <= (_BLOCK if is_lazy(x) or isinstance(x, np.memmap) else _MOST_KEPT):
            self._kept = self.map(_itself)
            self._chunks, self._columns = None, {}
        *kinds, fractional = np.sum(self.map(_counts), axis=0).tolist()
        exact, right, left, between = kinds
        self.census = Census(exact, right, left, between, not fractional)
        #: The total weight, and the number of observations that each unit of it stands for.
        self.weight: float = sum(kinds)
        if not self.weight:
            raise NoMaximumError("there is nothing to fit: no row has a weight above 0")
        self.worth = 1.0 if sample_size is None else sample_size / self.weight
        #: Whether the number of observations is known.
        self.counted = self.census.whole or sample_size is not None
        self.truncated = WINDOW[0] in columns

    @lazy
    def sample(self) -> Rows:
        """Some thousands of weighted rows that stand for all of them."""
        if not self.is_sampled:
            return self.rows()
        group = _GROUP * (self._count <= _MOST_MERGED)
        rows = Rows.joined(self.map(partial(thinned, stride=self._stride, group=group)))
        if len(rows) <= 2 * SAMPLE:
            return rows
        return thinned(Terms(self.family, self.known, rows), 1, 4 * len(rows) // SAMPLE)

    @property
    def is_sampled(self) -> bool:
        """Whether `sample` leaves some rows out."""
        return self._stride > 1

    def map(self, work: Callable[[Terms], T]) -> list[T]:
        """The results of a picklable function on each block, in order."""
        if (kept := self._kept) is not None:
            return map_blocks(lambda at: work(kept[at.start]), len(kept), 1)
        read = partial(_in_blocks, self.family, self.known, self._step, work)
        if self._chunks is None:
            return read(self._columns, self.own, 0)
        return [result for part in self._chunks.map(read, self.own) for result in part]

    def rows(self) -> Rows:
        """All the rows, in memory."""
        return Rows.joined([terms.rows for terms in self.map(_itself)])


def _itself(terms: Terms) -> Terms:
    return terms


def _counts(terms: Terms) -> list[Any]:
    weights = terms.rows.weights
    return [*np.bincount(terms.kinds, weights, 4), np.count_nonzero(weights != np.rint(weights))]


def _in_blocks(
    family: type[Family],
    known: Mapping[str, Any],
    step: int,
    work: Callable[[Terms], T],
    columns: Mapping[str, Any],
    own: Mapping[str, Any],
    first: int,
) -> list[T]:
    arrays = _in_memory(columns)

    def read(at: slice) -> T:
        part = {name: column[at] if column.ndim else column for name, column in arrays.items()}
        values = {name: value[at] for name, value in own.items()}
        rows = checked_rows(family.definition, known, part, values, first + at.start)
        return work(Terms(family, known, rows))

    return map_blocks(read, len(arrays["x"]), step)


def _in_memory(columns: Mapping[str, Any]) -> dict[str, Any]:
    """The columns as arrays, which are not copied. Lazy ones are left out, if x is lazy."""
    x, arrays = columns["x"], {}
    for name, column in columns.items():
        if not (is_lazy(column) and is_lazy(x)):
            column = column.compute() if is_lazy(column) else column
            if labels_of(column):
                require_same_rows(x, column, name)
            arrays[name] = as_real(column, name)
    return arrays


def columns_of(x: Any, weights: Any, censored: Any, upper: Any, truncated: Any) -> dict[str, Any]:
    """The columns that were given, by the names that errors use."""
    given = {"weights": weights, "censored": censored, "upper": upper}
    columns = {"x": x, **{name: value for name, value in given.items() if value is not None}}
    if truncated is not None:
        if not isinstance(truncated, tuple | list) or len(truncated) != len(WINDOW):
            raise ArgumentError("truncated must be a pair (low, high), with None for no bound")
        for name, end, default in zip(WINDOW, truncated, (-inf, inf), strict=True):
            columns[name] = default if end is None else end
    return columns


def _require_usable(family: Any, columns: Mapping[str, Any], known: Any, size: Any) -> None:
    if not (isinstance(family, type) and issubclass(family, Family) and family is not Family):
        raise ArgumentError(f"the first argument must be a family's class, not {family!r}")
    name, definition = family.__name__, family.definition
    if not isinstance(known, Mapping):
        raise ArgumentError(f"known must map the names of parameters to values, not {known!r}")
    if strangers := [key for key in known if key not in definition.domains]:
        raise ArgumentError(
            f"{name} has no parameter {strangers[0]!r}; it has {', '.join(definition.domains)}"
        )
    if needed := [
        k for k in definition.fixed if k not in known and k not in profilable(definition)
    ]:
        raise ArgumentError(
            f'{name} needs known={{"{needed[0]}": ...}}: a fixed parameter is estimated only if it '
            "is one continuous number that does not move the support"
        )
    if definition.support.rank and columns.keys() - {"x", "weights"}:
        raise ArgumentError(
            f"censored, upper and truncated need scalar data, but an observation of {name} is "
            f"{definition.support.rule}"
        )
    if size is not None and (isinstance(size, bool) or not isinstance(size, Real)):
        raise InputError(f"sample_size must be a number, not {size!r}")
    if size is not None and not 1 <= float(size) < inf:
        raise InputError(f"sample_size must be finite and at least 1, not {size!r}")


def _require_shapes(family: type[Family], shape: Any, columns: Mapping[str, Any]) -> None:
    definition = family.definition
    support = definition.support
    if not shape or shape[1:] != support.shape(definition.dimension or support.dimension_of(shape)):
        raise InputError(
            f"x must hold one observation in each row, each {support.rule}; its shape is {shape}"
        )
    if 0 in shape:
        raise NoMaximumError("there is nothing to fit: x is empty")
    for name, column in columns.items():
        if name != "x" and column.shape != shape[:1] and (column.ndim or name not in WINDOW):
            raise InputError(
                f"{name} must have one entry for each of the {shape[0]} rows; its shape is "
                f"{column.shape}"
            )

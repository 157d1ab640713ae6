"""Checked rows, read a block at a time wherever they are."""

from collections.abc import Callable
from functools import cache, partial
from math import inf
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.errors import InputError
from expfam_runtime.fitting.sources import InMemory, Source
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.learning.model import Model
from expfam_runtime.mixtures.learning.resolution import Resolution
from expfam_runtime.parallel.blocks import reduce_blocks

T = TypeVar("T")

# Features are kept between passes up to this many numbers (16 MiB).
_MOST_KEPT = 1 << 21
# Beyond this width, a row's features are quicker to write side by side than far apart.
_WIDE = 16


@cache
def upper_triangle(d: int) -> tuple[NDArray[np.intp], ...]:
    """The rows and columns of the products among a quadratic's features."""
    return np.triu_indices(d)


class Block:
    """Some rows of positive weight in float64. What is derived from them is computed once."""

    def __init__(self, model: Model, x: Array, weights: Array | None, start: int = 0) -> None:
        self.model, self.x, self.weights, self.start = model, x, weights, start
        self._features: Array | None = None
        self._base: Array | None = None

    def _raw_base(self) -> Array:
        centring = self.model.definition.centring
        assert centring is not None
        u: Array = centring.base.within(FLOATS, {"x": self.x, **self.model.fixed})
        return u.reshape(len(u), -1).T

    @property
    def base(self) -> Array:
        """The linear block of a quadratic family, with one column per row."""
        if self._base is None:
            self._base = np.ascontiguousarray(self._raw_base())
        return self._base

    @property
    def features(self) -> Array:
        """A 1 and then t, with one column per row. A quadratic's t is about the model's centre."""
        if self._features is None:
            self._features = self._expanded() if self.model.quadratic else self._statistics()
        return self._features

    def _statistics(self) -> Array:
        model = self.model
        flat = np.empty((len(self.x), model.width), order="C" if model.width > _WIDE else "F")
        flat[:, 0] = 1
        t = model.definition.t.within(FLOATS, {"x": self.x, **model.fixed})
        return model.flatten(t, flat).T

    def _expanded(self) -> Array:
        model, d = self.model, len(self.model.centre)
        assert model.quadratic is not None
        features = np.empty((model.width, len(self.x)))
        features[0] = 1
        u = np.subtract(self._raw_base(), model.centre[:, None], out=features[1 : d + 1])
        if model.quadratic.full:
            start = d + 1
            for i in range(d):
                np.multiply(u[i], u[i:], out=features[start : start + d - i])
                start += d - i
        else:
            np.square(u, out=features[d + 1 :])
        return features


def _read(model: Model, unit: float, chunk: InMemory, rows: slice) -> Block:
    x = model.definition.support.snapped(chunk.x[rows]).astype(np.float64, copy=False)
    weights = None
    if chunk.weights is not None:
        weights = np.divide(chunk.weights[rows], unit, dtype=np.float64)
        if not weights.all():
            x, weights = x[weights > 0], weights[weights > 0]
    return Block(model, x, weights, rows.start)


def either(combine: Callable[[T, T], T], a: T | None, b: T | None) -> T | None:
    """Combine two results, of which None stands for no rows."""
    with np.errstate(all="ignore"):
        return b if a is None else a if b is None else combine(a, b)


def _over_chunk(
    read: Callable[[InMemory, slice], Block],
    work: Callable[[Block], T],
    combine: Callable[[T | None, T | None], T | None],
    rows: int,
    x: NDArray[Any],
    weights: NDArray[Any] | None,
    _: int,
) -> T | None:
    def one(span: slice) -> T | None:
        block = read(InMemory(x, weights), span)
        return work(block) if len(block.x) else None

    with np.errstate(all="ignore"):
        return reduce_blocks(one, len(x), rows, combine, blas=True)


class Data:
    """Rows that are known to be in the support.

    Weights are read in multiples of `unit`, which keeps their products in range. `weight` is their
    total in that unit, and `carrier` the weighted sum of k(x). `worth` is the number of
    observations for each unit of the weights as given; None if they are not counts and do not say.
    """

    def __init__(
        self,
        model: Model,
        source: Source,
        weighted: bool,
        total: float,
        carrier: float,
        worth: float | None,
    ) -> None:
        if not total < inf:
            raise InputError("weights must have a finite total")
        self.model, self.source, self.weighted = model, source, weighted
        self.unit = total if weighted else 1.0
        self.weight, self.carrier = total / self.unit, carrier / self.unit
        self.worth = worth
        self._kept: dict[int, list[Block]] = {}
        #: For a sample: the data that it was drawn from, and the observations in each of its rows.
        self.parent: Data | None = None
        self.tallies: Array = np.ones(0)
        self.resolution: Resolution | None = None

    @property
    def origin(self) -> "Data":
        """The data as the user gave them."""
        return self if self.parent is None else self.parent.origin

    @property
    def rows(self) -> float:
        """The number of observations; if that is not known, of rows."""
        return len(self) if self.worth is None else self.weight * self.unit * self.worth

    def __len__(self) -> int:
        return self.source.shape[0]

    def reduce(self, work: Callable[[Block], T], combine: Callable[[T, T], T], rows: int) -> T:
        """Merge the results of `work` on blocks of this many rows. Both must be picklable."""
        source, read = self.source, partial(_read, self.model, self.unit)
        if not isinstance(source, InMemory) or len(self) * self.model.width > _MOST_KEPT:
            merge = partial(either, combine)
            result: T | None = source.reduce(partial(_over_chunk, read, work, merge, rows), merge)
            assert result is not None
            return result
        rows = min(rows, len(self))
        if (blocks := self._kept.get(rows)) is None:
            spans = (slice(start, start + rows) for start in range(0, len(self), rows))
            blocks = [block for span in spans if len((block := read(source, span)).x)]
            self._kept = {rows: blocks}
        if len(blocks) == 1:
            return work(blocks[0])
        return reduce_blocks(lambda i: work(blocks[i.start]), len(blocks), 1, combine, blas=True)

    @lazy
    def whole(self) -> Block:
        """All the rows as one block, for data that are few and in memory."""
        assert isinstance(self.source, InMemory)
        return _read(self.model, self.unit, self.source, slice(0, len(self)))

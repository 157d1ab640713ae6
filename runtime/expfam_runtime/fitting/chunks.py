"""A Dask array as a source of rows. Only a caller who passes one makes this module load."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from itertools import accumulate, pairwise
from math import isnan
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.fitting.sources import InMemory, Source, Work, is_lazy, require_one_each
from expfam_runtime.inputs import as_real
from expfam_runtime.numerics.arithmetic import Shape
from expfam_runtime.parallel.blocks import inline

T = TypeVar("T")


class _Chunk(NamedTuple):
    """Delayed rows and weights, and the number of the first row."""

    x: Any
    weights: Any
    first: int


class Chunks:
    """The chunks along axis 0. They are worked on wherever Dask's current scheduler puts them."""

    def __init__(self, x: Any, weights: Any) -> None:
        self.shape: Shape = tuple(map(int, x.shape))
        x = x.rechunk(dict.fromkeys(range(1, x.ndim), -1))
        spans = list(pairwise(accumulate(map(int, x.chunks[0]), initial=0)))
        if is_lazy(weights):
            shares = weights.rechunk((x.chunks[0],)).to_delayed()
        else:
            shares = [None if weights is None else weights[start:stop] for start, stop in spans]
        self._chunks = [
            _Chunk(rows, share, start)
            for rows, share, (start, stop) in zip(x.to_delayed().flat, shares, spans, strict=True)
            if stop > start
        ]

    def take(self, indices: ArrayLike) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """The rows with these numbers, and their weights. Only their chunks are read."""
        rows, order = np.unique(np.asarray(indices, np.intp), return_inverse=True)
        shares = np.split(rows, np.searchsorted(rows, [c.first for c in self._chunks[1:]]))
        picks = [
            dask.delayed(partial(_pick, share - chunk.first))(chunk.x, chunk.weights)
            for chunk, share in zip(self._chunks, shares, strict=True)
            if len(share) or not len(rows)
        ]
        x, weights = zip(*dask.compute(*picks), strict=True)
        picked = np.concatenate(x)[order]
        return picked, None if weights[0] is None else np.concatenate(weights)[order]

    def reduce(self, work: Work[T], combine: Callable[[T, T], T]) -> T:
        """Run `work` on each chunk, and merge the results in pairs."""
        start = dask.delayed(partial(_attempt, work, len(self._chunks) > 1))
        join = dask.delayed(partial(_join, combine))
        level = [start(*chunk) for chunk in self._chunks]
        while len(level) > 1:
            pairs = zip(level[::2], level[1::2], strict=False)
            level = [join(a, b) for a, b in pairs] + level[len(level) // 2 * 2 :]
        result: T = level[0].compute()
        if isinstance(result, ValueError):
            raise result
        return result


def _loaded(x: ArrayLike, weights: ArrayLike | None) -> InMemory:
    return InMemory(as_real(x, "x"), None if weights is None else as_real(weights, "weights"))


def _pick(rows: NDArray[np.intp], x: ArrayLike, weights: ArrayLike | None) -> Any:
    return _loaded(x, weights).take(rows)


def _attempt(
    work: Work[T], shared: bool, x: ArrayLike, weights: ArrayLike | None, first: int
) -> T | ValueError:
    """A refusal travels as a result, so that the earliest wins and not the quickest."""
    try:
        # With several chunks, Dask's threads already fill the cores.
        with inline() if shared else nullcontext():
            return work(*_loaded(x, weights), first)
    except ValueError as refusal:
        return refusal


def _join(combine: Callable[[T, T], T], a: T | ValueError, b: T | ValueError) -> T | ValueError:
    if isinstance(a, ValueError):
        return a
    return b if isinstance(b, ValueError) else combine(a, b)


def _sized(lazy: Any) -> Any:
    """An array whose chunks have known sizes. Dask finds them in place, hence the copy."""
    array = lazy.to_dask_array() if hasattr(lazy, "to_dask_array") else lazy
    return array.copy().compute_chunk_sizes() if any(map(isnan, array.shape)) else array


def open_chunks(x: Any, weights: Any) -> Source:
    """The source for a Dask array, series or data frame, with lazy or plain weights."""
    x = _sized(x)
    if weights is not None:
        weights = _sized(weights) if is_lazy(weights) else as_real(weights, "weights")
        require_one_each(weights.shape, x.shape)
    return Chunks(x, weights) if x.ndim and x.size else _loaded(x.compute(), weights)

"""A Dask array as a source of rows. Only a caller who passes one makes this module load."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import accumulate, pairwise
from math import isnan, nan
from typing import Any, NamedTuple, TypeVar

import dask
import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.inputs import as_real, labels_of
from expfam_runtime.errors import InputError
from expfam_runtime.fitting.arrays import Source, Work, in_memory, is_lazy, require_one_each
from expfam_runtime.parallel.blocks import inline

T = TypeVar("T")

# The shuffles whose rows arrive in the order in which workers happen to finish.
_UNORDERED = ("diskshuffle", "p2pshuffle", "hashjoinp2p")


class _Chunk(NamedTuple):
    """Delayed rows and weights, and the number of the first row."""

    x: Any
    weights: Any
    first: int


class _Pieces:
    """An array, series or frame cut along axis 0. Pandas objects stay so, to keep their labels."""

    def __init__(self, value: Any, name: str, optimise: bool) -> None:
        if not is_lazy(value):
            whole = value if labels_of(value) else as_real(value, name)
            self.parts, lengths, rest = [whole], whole.shape[:1], whole.shape[1:]
        elif hasattr(value, "chunks"):
            if any(map(isnan, value.shape[1:])):
                value = value.copy().compute_chunk_sizes()  # Dask finds them in place.
            value = value.rechunk(dict.fromkeys(range(1, value.ndim), -1))
            self.parts = list(value.to_delayed(optimise).flat)
            lengths, rest = value.chunks[0], value.shape[1:]
        else:
            self.parts, lengths = value.to_delayed(optimise), (nan,)
            rest = (len(value.columns),) if value.ndim == 2 else ()
        if any(map(isnan, lengths)):
            lengths = dask.compute(*map(dask.delayed(len), self.parts))
        self.spans = list(pairwise(accumulate(map(int, lengths), initial=0)))
        self.shape: Shape = (self.spans[-1][1], *map(int, rest)) if self.spans else ()

    def between(self, start: int, stop: int) -> Any:
        """The rows from one number up to another, delayed if the pieces are."""
        cuts = [
            (part, slice(max(start - first, 0), stop - first))
            for part, (first, last) in zip(self.parts, self.spans, strict=True)
            if max(first, start) < min(last, stop)
        ]
        parts, slices = zip(*cuts, strict=True)
        join = partial(_joined, slices)
        return dask.delayed(join)(*parts) if is_lazy(parts[0]) else join(*parts)


def _joined(slices: Sequence[slice], *parts: Any) -> Any:
    cut = [getattr(part, "iloc", part)[rows] for part, rows in zip(parts, slices, strict=True)]
    if labels_of(cut[0]):
        return sys.modules["pandas"].concat(cut)
    return cut[0] if len(cut) == 1 else np.concatenate([as_real(c, "weights") for c in cut])


class Chunks:
    """The chunks along axis 0. They are worked on wherever Dask's current scheduler puts them."""

    def __init__(self, x: _Pieces, weights: _Pieces | None) -> None:
        self.shape = x.shape
        self._chunks = [
            _Chunk(rows, None if weights is None else weights.between(start, stop), start)
            for rows, (start, stop) in zip(x.parts, x.spans, strict=True)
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


def _pick(rows: NDArray[np.intp], x: ArrayLike, weights: ArrayLike | None) -> Any:
    return in_memory(x, weights).take(rows)


def _attempt(
    work: Work[T], shared: bool, x: ArrayLike, weights: ArrayLike | None, first: int
) -> T | ValueError:
    """A refusal travels as a result, so that the earliest wins and not the quickest."""
    try:
        # With several chunks, Dask's threads already fill the cores.
        with inline() if shared else nullcontext():
            return work(*in_memory(x, weights), first)
    except ValueError as refusal:
        return refusal


def _join(combine: Callable[[T, T], T], a: T | ValueError, b: T | ValueError) -> T | ValueError:
    if isinstance(a, ValueError):
        return a
    return b if isinstance(b, ValueError) else combine(a, b)


def _shuffles(value: Any) -> set[Any]:
    """The tasks in a value's graph that deal rows among partitions."""
    if not is_lazy(value):
        return set()
    graph = value.dask if hasattr(value, "chunks") else value.to_delayed(False)[0].dask
    return {key for key in graph if any(word in _name(key) for word in ("shuffle", "p2p"))}


def _name(key: Any) -> str:
    return str(key[0] if isinstance(key, tuple) else key)


def open_chunks(x: Any, weights: Any) -> Source:
    """The source for rows and weights of which at least one is a Dask array, series or frame."""
    if is_lazy(x) and not x.ndim:
        return in_memory(x.compute())
    if weights is None:
        return _opened(x, None, True)
    if is_lazy(weights) and not weights.ndim:
        weights = weights.compute()
    return _opened(x, weights, _may_optimise(x, {"weights": weights}))


def _may_optimise(x: Any, others: Mapping[str, Any]) -> bool:
    """Whether nothing is shuffled. Optimised apart, each column would get a shuffle of its own."""
    first = every = _shuffles(x)
    for name, column in others.items():
        second = _shuffles(column)
        if any(_name(key).startswith(_UNORDERED) for key in first ^ second):
            raise InputError(
                f"x and {name} do not come out of one Dask shuffle (a merge, sort or set_index), "
                "which leaves rows in no fixed order, so they cannot be paired. Pass columns of "
                "one frame, not arrays made from them, or `persist` the frame first"
            )
        every = every | second
    return not every


class Columns:
    """A lazy column "x" and any others, all cut at its chunks. `shared` ones may be numbers.

    `wide` ones may have further axes.
    """

    def __init__(
        self, columns: Mapping[str, Any], shared: Sequence[str], wide: Sequence[str] = ()
    ) -> None:
        self._numbers = {k: v for k, v in columns.items() if k in shared and not np.ndim(v)}
        long = {name: column for name, column in columns.items() if name not in self._numbers}
        optimise = _may_optimise(columns["x"], long)
        self._pieces = {name: _Pieces(column, name, optimise) for name, column in long.items()}
        self.shape = self._pieces["x"].shape
        for name, pieces in self._pieces.items():
            if name != "x" and pieces.shape[: 1 if name in wide else None] != self.shape[:1]:
                raise InputError(
                    f"{name} must have one entry for each row of x, whose shape is {self.shape}; "
                    f"its shape is {pieces.shape}"
                )

    def map(self, work: Callable[..., T], arrays: Mapping[str, Any]) -> list[T]:
        """`work(columns, arrays, first_row)` on each chunk. The earliest refusal is raised."""
        spans = [(start, stop) for start, stop in self._pieces["x"].spans if stop > start]
        run = dask.delayed(partial(_on_columns, work, list(self._pieces), self._numbers))
        tasks = []
        for start, stop in spans:
            parts = [pieces.between(start, stop) for pieces in self._pieces.values()]
            tasks.append(run({k: v[start:stop] for k, v in arrays.items()}, start, *parts))
        results = dask.compute(*tasks)
        for result in results:
            if isinstance(result, ValueError):
                raise result
        return list(results)


def computed(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A lazy column "x" and any others in memory, from one pass, so that their rows stay paired."""
    parts = Columns(columns, (), wide=[*columns]).map(_itself, {})
    whole = [slice(None)] * len(parts)
    return {name: _joined(whole, *(part[name] for part in parts)) for name in columns}


def _itself(columns: Mapping[str, Any], *_: Any) -> Mapping[str, Any]:
    return columns


def _on_columns(
    work: Callable[..., T], names: Sequence[str], numbers: Any, arrays: Any, first: int, *parts: Any
) -> T | ValueError:
    try:
        with inline():
            return work(dict(zip(names, parts, strict=True)) | numbers, arrays, first)
    except ValueError as refusal:
        return refusal


def _opened(x: Any, weights: Any, optimise: bool) -> Source:
    if not is_lazy(x):
        return in_memory(x, weights.compute() if is_lazy(weights) else weights)
    rows = _Pieces(x, "x", optimise)
    shares = None if weights is None else _Pieces(weights, "weights", optimise)
    if shares is not None:
        require_one_each(shares.shape, rows.shape)
    if 0 in rows.shape:
        return in_memory(np.empty(rows.shape), None if shares is None else np.ones(shares.shape))
    return Chunks(rows, shares)

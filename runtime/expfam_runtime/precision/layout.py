"""Cutting broadcast arguments into blocks, and gathering entries from them, without expanding."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic.interface import Shape, Value
from expfam_runtime.parallel.blocks import BLOCK_ELEMENTS

# A bounded formula makes many short passes, and each hands over the GIL, so its blocks are larger
# than usual. Double-doubles hold several times more temporaries, so their groups are smaller.
_BLOCK = 3 * BLOCK_ELEMENTS
_GROUP = BLOCK_ELEMENTS
# From this many elements on, factorising a matrix once per entry costs more than a separate group.
_COSTLY_MATRIX = 64
# A block is at least this many times the size of a matrix that all its rows share, so that work on
# that matrix alone, which may be repeated in every block, stays a fraction of the whole.
_ROWS_PER_SHARED_ELEMENT = 4


def _compact(argument: Value, rank: int, batch_ndim: int) -> Value:
    """Undo any broadcasting; then give the argument every batch axis, or none if it is constant."""
    own = argument.ndim - rank
    if not own:
        return argument
    if type(argument) is np.ndarray and 0 in argument.strides[:own]:
        argument = argument[tuple(slice(None if step else 1) for step in argument.strides[:own])]
    if math.prod(argument.shape[:own]) == 1:
        return argument[(0,) * own]
    return argument if own == batch_ndim else argument[(None,) * (batch_ndim - own)]


class Group(NamedTuple):
    """Some batch entries. Each argument has one leading axis, unless all entries share it."""

    arguments: list[Value]
    varies: list[bool]
    size: int

    def take(self, rows: Any) -> "Group":
        """Select entries by an array of indices."""
        pairs = zip(self.arguments, self.varies, strict=True)
        return Group([a[rows] if varies else a for a, varies in pairs], self.varies, len(rows))


class Block(NamedTuple):
    """A run of consecutive batch entries, starting at the flat index `start`."""

    arguments: list[Value]
    shape: Shape
    start: int


class Batch:
    """Arguments whose leading axes broadcast together."""

    def __init__(
        self,
        arguments: Sequence[Value],
        ranks: Sequence[int],
        result_rank: int,
        budget: int = _BLOCK,
    ) -> None:
        #: The elements in a block.
        self.budget = budget
        shapes = {a.shape[: a.ndim - rank] for a, rank in zip(arguments, ranks, strict=True)} - {()}
        self.shape: Shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        self.size = math.prod(self.shape)
        self.ranks = ranks
        self.arguments = [
            _compact(a, rank, len(self.shape)) for a, rank in zip(arguments, ranks, strict=True)
        ]
        self.varies = [a.ndim > rank for a, rank in zip(self.arguments, ranks, strict=True)]
        lengths = [a.shape[-1] for a, rank in zip(arguments, ranks, strict=True) if rank]
        # The elements in one entry's results and intermediates, as far as the arguments show.
        self.entry_cost: int = max([1, *lengths]) ** max(result_rank, 1)

    def fits_one_block(self) -> bool:
        """Tell whether the whole batch is small enough to take at once."""
        if any(self.ranks) and self.size and max(self._event_sizes()) * self.size > self.budget:
            return False
        return self.size * self.entry_cost <= self.budget

    def _event_sizes(self) -> list[int]:
        pairs = zip(self.arguments, self.ranks, strict=True)
        return [math.prod(a.shape[a.ndim - rank :]) for a, rank in pairs]

    def _extents(self, axis: int) -> tuple[int, int]:
        """Return the elements in one row along an axis, and those allowed in a block of rows."""
        row, budget = math.prod(self.shape[axis + 1 :]) * self.entry_cost, self.budget
        for a, rank, varies in zip(self.arguments, self.ranks, self.varies, strict=True):
            elements = math.prod(a.shape[axis + 1 :] if varies else a.shape)
            if varies and a.shape[axis] > 1:
                row = max(row, elements)
            elif rank == 2:
                budget = max(budget, _ROWS_PER_SHARED_ELEMENT * elements)
        return max(row, 1), budget

    def split(self) -> tuple[int, int, int]:
        """Return the first axis whose rows fit in a block, the rows in one, and the blocks."""
        for axis in range(len(self.shape)):
            row, budget = self._extents(axis)
            if row <= budget:
                break
        # An even number of equal blocks, so that no thread is left with the last one alone.
        count = math.ceil(self.shape[axis] / max(budget // row, 1))
        count += count > 1 and count % 2
        rows = math.ceil(self.shape[axis] / count)
        return axis, rows, math.prod(self.shape[:axis]) * math.ceil(self.shape[axis] / rows)

    def block(self, arguments: Sequence[Value], axis: int, rows: int, index: int) -> Block:
        """Cut out one block. Constant arguments pass through, so they may be already lifted."""
        outer, step = divmod(index, math.ceil(self.shape[axis] / rows))
        leading = np.unravel_index(outer, self.shape[:axis]) if axis else ()
        first, last = step * rows, min((step + 1) * rows, self.shape[axis])
        key, inner = (*leading, slice(first, last)), self.shape[axis + 1 :]
        pieces = list(arguments)
        for i, a in enumerate(arguments):
            if self.varies[i]:
                piece = a[tuple(k if n > 1 else 0 for k, n in zip(key, a.shape, strict=False))]
                pieces[i] = _compact(piece, self.ranks[i], len(inner) + 1)
        start = (outer * self.shape[axis] + first) * math.prod(inner)
        return Block(pieces, (last - first, *inner), start)

    def fills_group(self, count: int) -> bool:
        """Tell whether this many entries are enough to repay the fixed cost of climbing."""
        return 4 * count * self.entry_cost >= _GROUP

    def groups(self, flat: Any) -> list[Any]:
        """Divide flat indices into bounded groups, keeping a large matrix's rows together."""
        if not any(self.ranks) and len(flat) <= _GROUP:
            return [flat]
        sizes = self._event_sizes()
        costly = [r == 2 and n >= _COSTLY_MATRIX for r, n in zip(self.ranks, sizes, strict=True)]
        matrices = [a.shape[:-2] for a, large in zip(self.arguments, costly, strict=True) if large]
        owners = np.broadcast_shapes(*matrices)
        copied = [n for n, varies in zip(sizes, self.varies, strict=True) if varies]
        parts, budget = [flat], _GROUP
        if matrices and math.prod(owners) < self.size:
            owner = np.broadcast_to(np.arange(math.prod(owners)).reshape(owners), self.shape)
            keys = owner[np.unravel_index(flat, self.shape)]
            order = np.argsort(keys, kind="stable")
            parts = np.split(flat[order], np.flatnonzero(np.diff(keys[order])) + 1)
            copied, budget = [], max(_GROUP, *sizes)
        rows = max(budget // max([self.entry_cost, *copied]), 1)
        return [g for part in parts for g in np.array_split(part, math.ceil(len(part) / rows))]

    def gather(self, flat: Any) -> Group:
        """Copy out the entries at these flat indices."""
        index = np.unravel_index(flat, self.shape) if len(self.shape) > 1 else (flat,)
        # An axis along which the entries do not differ leaves its arguments shared.
        keys = [k[0] if k.min() == k.max() else k for k in index]
        arguments = [
            a[tuple(k if n > 1 else 0 for k, n in zip(keys, a.shape, strict=False))]
            if varies
            else a
            for a, varies in zip(self.arguments, self.varies, strict=True)
        ]
        varies = [a.ndim > rank for a, rank in zip(arguments, self.ranks, strict=True)]
        return Group(arguments, varies, len(flat))

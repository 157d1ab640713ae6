"""All pairs of two batches, cut into tiles of bounded size."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.family import Family
from expfam_runtime.information.batches import Batch
from expfam_runtime.information.pairs import Pair, require_same_fixed
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block

# Broadcasting does the work on one member once, so it beats gathering beyond this share of a tile.
_GATHERED_SHARE = 1 / 4


def _flat(member: Family) -> Batch:
    """A batch laid along one axis. But for the first parameter, what is shared has no axis."""
    form, arrays = member._batch
    flat = []
    for (name, rank), value in zip(form.ranks.items(), arrays, strict=True):
        own = value.ndim - rank
        if own or name == next(iter(form.definition.parameters)):
            event = value.shape[own:]
            value = np.broadcast_to(value, member.batch_shape + event).reshape(-1, *event)
            if name in form.definition.fixed:
                require_same_fixed(name, value, value[0])
                value = value[0]
        flat.append(value)
    return Batch(form, flat)


class Grid:
    """Every member of one non-empty batch against every member of another."""

    def __init__(self, ps: Family, qs: Family) -> None:
        self.ps, self.qs = _flat(ps), _flat(qs)
        self.shape = math.prod(ps.batch_shape), math.prod(qs.batch_shape)
        self.entry_size = self.ps.entry_size
        for name in ps.definition.fixed:
            require_same_fixed(name, self.ps.named[name], self.qs.named[name])

    def pair(self, rows: Any, columns: Any) -> Pair:
        """The members that two indices pick."""
        return self.ps.take(rows, self.shape[:1]), self.qs.take(columns, self.shape[1:])

    def each_tile(self, work: Callable[[slice, slice], Any], entries: int) -> list[Any]:
        """Call `work` on the rows and the columns of tiles of about so many entries."""
        n, m = self.shape
        # Square tiles repeat least of the work on single members; wide ones have long inner loops.
        width = min(m, max(4 * math.isqrt(entries), entries // n), entries)
        width = min(m, entries) if self.entry_size == 1 else width
        height, across = max(entries // width, 1), -(-m // width)

        def tile(span: slice) -> Any:
            i, j = divmod(span.start, across)
            rows = slice(i * height, min((i + 1) * height, n))
            return work(rows, slice(j * width, min((j + 1) * width, m)))

        return map_blocks(tile, across * -(-n // height), 1, blas=self.entry_size > 1)

    def computed(self, divergence: Callable[[Batch, Batch], Array]) -> Array:
        """A divergence of every pair."""
        out = np.empty(self.shape)

        def work(rows: slice, columns: slice) -> None:
            out[rows, columns] = divergence(*self.pair((rows, None), columns))

        self.each_tile(work, 2 * rows_per_block(self.entry_size))
        return out

    def mended(
        self,
        out: Array,
        attempt: Callable[[slice, slice, Array], Mask],
        divergence: Callable[[Batch, Batch], Array],
    ) -> Array:
        """Let `attempt` write each tile of `out`, and recompute the entries that it returns."""
        step = 2 * rows_per_block(self.entry_size)

        def gather(i: Any, j: Any) -> None:
            def work(span: slice) -> None:
                out[i[span], j[span]] = divergence(*self.pair(i[span], j[span]))

            map_blocks(work, len(i), step)

        def work(rows: slice, columns: slice) -> Any:
            doubtful = attempt(rows, columns, out[rows, columns])
            count = np.count_nonzero(doubtful)
            if count > _GATHERED_SHARE * doubtful.size:
                out[rows, columns] = divergence(*self.pair((rows, None), columns))
            elif count:
                i, j = np.divmod(np.flatnonzero(doubtful), doubtful.shape[1])
                index = np.stack([i + rows.start, j + columns.start])
                # A few entries wait for those of other tiles, to share the cost of a call.
                if count <= max(doubtful.shape):
                    return index
                gather(*index)
            return None

        tiles = self.each_tile(work, (16 if self.entry_size == 1 else 4) * rows_per_block())
        if waiting := [index for index in tiles if index is not None]:
            gather(*np.concatenate(waiting, axis=1))
        return out

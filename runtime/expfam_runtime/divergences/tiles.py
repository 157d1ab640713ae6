"""All pairs of two batches, cut into tiles of bounded size."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.divergences.pairs import Pairs, entry_size, require_alike, require_same_fixed
from expfam_runtime.family import Family
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block

# Broadcasting does the work on one member once, so it beats gathering beyond this share of a tile.
_GATHERED_SHARE = 1 / 4


class Side:
    """A batch laid along one axis. Parameters that all its members share keep no batch axis."""

    def __init__(self, member: Family) -> None:
        self.definition, self.count = member.definition, math.prod(member.batch_shape)
        self.values: dict[str, Any] = {}
        self.varying: list[str] = []
        self.entry_size = entry_size(self.definition, member.context)
        for name, domain in self.definition.domains.items():
            event, value = domain.shape(member.dimension), member.context[name]
            if value.ndim > domain.rank:
                value = member.parameters[name].reshape(-1, *event)
                if name in self.definition.fixed:
                    require_same_fixed(name, value, value[0])
                    value = value[0]
                else:
                    self.varying.append(name)
            self.values[name] = value

    def at(self, index: Any) -> dict[str, Any]:
        """The parameters of the members that an index picks."""
        return self.values | {name: self.values[name][index] for name in self.varying}


class Grid:
    """Every member of one non-empty batch against every member of another."""

    def __init__(self, ps: Family, qs: Family) -> None:
        require_alike(ps, qs)
        self.ps, self.qs = Side(ps), Side(qs)
        self.shape = self.ps.count, self.qs.count
        for name in ps.definition.fixed:
            require_same_fixed(name, self.ps.values[name], self.qs.values[name])

    def pairs(self, rows: Any, columns: Any) -> Pairs:
        """The pairs that two indices pick."""
        return Pairs(self.ps.definition, self.ps.at(rows), self.qs.at(columns))

    def each_tile(self, work: Callable[[slice, slice], Any], entries: int) -> list[Any]:
        """Call `work` on the rows and the columns of tiles of about so many entries."""
        n, m = self.shape
        # Square tiles repeat least of the work on single members; wide ones have long inner loops.
        width = min(m, max(4 * math.isqrt(entries), entries // n), entries)
        height, across = max(entries // width, 1), -(-m // width)

        def tile(span: slice) -> Any:
            i, j = divmod(span.start, across)
            rows = slice(i * height, min((i + 1) * height, n))
            return work(rows, slice(j * width, min((j + 1) * width, m)))

        return map_blocks(tile, across * -(-n // height), 1, blas=self.ps.entry_size > 1)

    def computed(self, divergence: Callable[[Pairs], Array]) -> Array:
        """A divergence of every pair."""
        out = np.empty(self.shape)

        def work(rows: slice, columns: slice) -> None:
            out[rows, columns] = divergence(self.pairs((rows, None), columns))

        self.each_tile(work, 2 * rows_per_block(self.ps.entry_size))
        return out

    def mended(
        self,
        out: Array,
        attempt: Callable[[slice, slice, Array], Mask],
        divergence: Callable[[Pairs], Array],
    ) -> Array:
        """Let `attempt` write each tile of `out`, and recompute the entries that it returns."""
        step = 2 * rows_per_block(self.ps.entry_size)

        def gather(i: Any, j: Any) -> None:
            def work(span: slice) -> None:
                out[i[span], j[span]] = divergence(self.pairs(i[span], j[span]))

            map_blocks(work, len(i), step)

        def work(rows: slice, columns: slice) -> Any:
            doubtful = attempt(rows, columns, out[rows, columns])
            count = np.count_nonzero(doubtful)
            if count > _GATHERED_SHARE * doubtful.size:
                out[rows, columns] = divergence(self.pairs((rows, None), columns))
            elif count:
                i, j = np.divmod(np.flatnonzero(doubtful), doubtful.shape[1])
                index = np.stack([i + rows.start, j + columns.start])
                # A few entries wait for those of other tiles, to share the cost of a call.
                if count <= max(doubtful.shape):
                    return index
                gather(*index)
            return None

        tiles = self.each_tile(work, 4 * rows_per_block())
        if waiting := [index for index in tiles if index is not None]:
            gather(*np.concatenate(waiting, axis=1))
        return out

"""The joint log densities log w_j + log p_j(x), a block of rows at a time."""

from collections.abc import Callable
from functools import cached_property
from math import inf, prod
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.family import Family
from expfam_runtime.inputs import extremes
from expfam_runtime.numerics import Array, map_blocks, rows_per_block

#: Turns some rows and their (k, rows) joint log densities, which it may overwrite, into results.
Finish: TypeAlias = Callable[[NDArray[Any], Array], NDArray[Any]]

# A single member has a kernel several times quicker than a batch's ladder, but preparing it costs
# about as much as this many points on the ladder. A handful of kernels are always worth keeping.
_POINTS_PER_KERNEL = 4096
_FEW_KERNELS = 8
# Whole numbers go through a table if it is at most this fraction of the data's length.
_TABLE_SHARE = 4
# The most joint densities held at once, or in a table: 32 MiB.
_MOST_ENTRIES = 1 << 22


class Joint:
    """Components of positive weight, evaluated together."""

    def __init__(self, components: Family, weights: Array) -> None:
        self.components = components
        self.log_weights = np.log(weights)[:, None]
        self.columns = components.batch_shape[1:]

    @cached_property
    def singles(self) -> list[Family]:
        """Each component by itself."""
        return [self.components[j] for j in range(len(self.log_weights))]

    @cached_property
    def across(self) -> Family:
        """The components, with an axis for the rows after their own."""
        return self.components[:, None]

    @cached_property
    def _cells(self) -> list[list[Family]]:
        if not self.columns:
            return [[single] for single in self.singles]
        return [[single[c] for c in range(self.columns[0])] for single in self.singles]

    def map(self, x: NDArray[Any], finish: Finish, out: NDArray[Any]) -> None:
        """Fill `out` with the results for the rows of `x`."""
        span = self._span(x)
        if span is not None and not self.columns:
            table = np.empty((len(span), *out.shape[1:]), out.dtype)
            self._map(span, self._route(span), finish, table)

            def look_up(block: slice) -> None:
                table.take(_places(x[block], span), axis=0, out=out[block], mode="clip")

            map_blocks(look_up, len(x), rows_per_block(prod(out.shape[1:])))
        else:
            self._map(x, self._route(x) if span is None else self._by_table(span), finish, out)

    def _map(
        self,
        x: NDArray[Any],
        route: Callable[[NDArray[Any]], Array],
        finish: Finish,
        out: NDArray[Any],
    ) -> None:
        count, width = len(self.log_weights), prod(x.shape[1:])
        if route == self._by_kernels:  # Each call must last long enough to hide its overhead.
            rows = max(rows_per_block(max(count / 8, width)), _POINTS_PER_KERNEL)
            rows = min(rows, max(_MOST_ENTRIES // max(count, width), 1))
        else:
            rows = rows_per_block(count * width / 8)

        @np.errstate(all="ignore")
        def work(block: slice) -> None:
            joint = route(x[block])
            joint += self.log_weights
            out[block] = finish(x[block], joint)

        if len(x):
            map_blocks(work, len(x), rows, blas=bool(self.components.event_shape))

    def _route(self, x: NDArray[Any]) -> Callable[[NDArray[Any]], Array]:
        few = prod(self.components.batch_shape) <= _FEW_KERNELS
        return self._by_kernels if few or len(x) >= _POINTS_PER_KERNEL else self._by_ladder

    def _by_kernels(self, x: NDArray[Any]) -> Array:
        x = x.astype(np.float64, copy=False)
        parts = np.ascontiguousarray(x.T) if self.columns else [x]
        joint = np.empty((len(self.log_weights), len(x)))
        for row, cells in zip(joint, self._cells, strict=True):
            row[:] = cells[0].logpdf(parts[0])
            for cell, part in zip(cells[1:], parts[1:], strict=True):
                row += cell.logpdf(part)
        return self._settled(x, joint)

    def _by_ladder(self, x: NDArray[Any]) -> Array:
        values = self.across.logpdf(x)
        return self._settled(x, values.sum(axis=-1)) if self.columns else values

    def _settled(self, x: NDArray[Any], joint: Array) -> Array:
        """A column of density 0 outweighs a pole in another."""
        if self.columns and (undefined := np.isnan(joint)).any():
            joint[undefined & ~np.isnan(x).any(axis=1)] = -inf
        return joint

    def _by_table(self, span: Array) -> Callable[[NDArray[Any]], Array]:
        table = self.across.logpdf(span[:, None]).transpose(2, 1, 0)
        table = table.reshape(-1, table.shape[-1])  # a row for each column and value
        starts = len(span) * np.arange(self.columns[0])[:, None]

        def route(x: NDArray[Any]) -> Array:
            joint: Array = table.take(_places(x.T, span) + starts, axis=0).sum(axis=0)
            return joint.T

        return route

    def _span(self, x: NDArray[Any]) -> Array | None:
        """Consecutive whole numbers that include every point, if so few that a table pays."""
        if self.components.event_shape or not self.components.definition.support.integer:
            return None
        if len(x) < 2 * _TABLE_SHARE:
            return None

        def survey(block: slice) -> tuple[float, float]:
            part = x[block]
            whole = part.dtype.kind != "f" or not np.count_nonzero(np.floor(part) != part)
            return extremes(part) if whole else (-inf, inf)

        ends = np.array(map_blocks(survey, len(x), 8 * rows_per_block(x[0].size)), np.float64)
        least, greatest = float(ends.min()), float(ends.max())
        longest = min(len(x) / _TABLE_SHARE, _MOST_ENTRIES / prod(self.components.batch_shape))
        if not (greatest - least < longest and max(-least, greatest) < 2**52):
            return None
        return np.arange(least, greatest + 1)


def _places(x: NDArray[Any], span: Array) -> NDArray[np.intp]:
    return x.astype(np.intp, copy=False) - int(span[0])


def log_total(_: NDArray[Any], joint: Array) -> Array:
    """The log density of the mixture."""
    top = joint.max(axis=0)
    top[np.isinf(top)] = 0
    joint -= top
    total: Array = np.exp(joint, out=joint).sum(axis=0)
    np.log(total, out=total)
    total += top
    return total

"""A function of many whole numbers that lie close together, worked out once for each value."""

from collections.abc import Callable
from math import inf, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.core.inputs import extremes
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block, rows_per_light_block

# Finding the range and looking up take a few passes, which pays from about this many points on,
# and if there are this many points for each entry of the table.
FEWEST_POINTS, _POINTS_PER_ENTRY = 2048, 4
_LONGEST_TABLE = 1 << 16


def span(x: NDArray[Any]) -> NDArray[np.float64] | None:
    """The whole numbers from the least point to the greatest; None if a table would not pay."""
    if x.size < FEWEST_POINTS:
        return None

    def ends(block: slice) -> tuple[float, float]:
        part = x[block]
        whole = part.dtype.kind != "f" or not np.count_nonzero(np.floor(part) != part)
        return extremes(part) if whole else (-inf, inf)

    found = np.array(map_blocks(ends, len(x), rows_per_light_block(len(x), x[0].size)), float)
    least, greatest = found.min().item(), found.max().item()
    longest = min(x.size // _POINTS_PER_ENTRY, _LONGEST_TABLE)
    if not (greatest - least < longest and max(-least, greatest) < 2**52):
        return None
    return np.arange(least, greatest + 1)


def tallied(x: NDArray[Any], weights: NDArray[Any] | None) -> tuple[Any, Any] | None:
    """The values among some whole numbers, and the weight of each; None if they lie far apart."""
    least, greatest = extremes(x)
    if not (greatest - least < _LONGEST_TABLE and max(-least, greatest) < 2**52):
        return None
    totals = np.bincount((x - least if least else x).astype(np.intp), weights)
    seen = np.flatnonzero(totals)
    return seen + float(least), totals[seen].astype(np.float64)


def through_table(function: Callable[[Any], NDArray[Any]], x: NDArray[Any]) -> NDArray[Any]:
    """`function(x)`, for a function that treats each number alone and puts its own axes last."""
    if (values := span(x)) is None:
        return function(x)
    table, start = function(values), int(values[0])
    out = np.empty(x.shape + table.shape[1:], table.dtype)

    def look_up(block: slice) -> None:
        places = x[block].astype(np.intp, copy=False)
        table.take(places - start if start else places, axis=0, out=out[block], mode="clip")

    map_blocks(look_up, len(x), rows_per_block(prod(out.shape[1:]) / 4))
    return out

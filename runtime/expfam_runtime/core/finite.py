"""Every point of a finite set of vectors."""

from math import comb, inf, prod

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.constrained import Corner
from expfam_runtime.core.domains import (
    Bound,
    Context,
    Domain,
    Integers,
    Interval,
    Parts,
    Simplex,
    Vectors,
    as_length,
    resolve,
)
from expfam_runtime.errors import InputError

#: Sixteen entries of 0 or 1. The products of their pairs then take 70 MB.
MOST_POINTS = 1 << 16


def is_finite_set(support: Domain) -> bool:
    """Whether the support is a set of vectors of whole numbers with bounds or with a total."""
    if isinstance(support, Parts):
        return all(map(_is_finite_range, support.parts))
    if not (isinstance(support, Vectors) and support.integer and support.rank == 1):
        return False
    return _is_finite_range(support.entries) or isinstance(support, Simplex)


def _is_finite_range(domain: Domain) -> bool:
    return isinstance(domain, Integers) and domain.lower != -inf and domain.upper != inf


def _ranges(support: Domain) -> list[Interval]:
    parts = support.parts if isinstance(support, Parts) else [support]
    return [getattr(part, "entries", part) for part in parts]  # type: ignore[arg-type]


def shaping_bounds(support: Domain) -> list[Bound]:
    """The bounds and the total that decide which points a finite set has."""
    ends = [end for entries in _ranges(support) for end in (entries.lower, entries.upper)]
    return [*ends, support.total] if isinstance(support, Simplex) else ends


def all_points(support: Domain, context: Context, most: int = MOST_POINTS) -> Array:
    """The points of a finite set as rows, for one value of each parameter that shapes it.

    Raises:
        InputError: if there are more than `most`.
    """
    ends = [entries.bounds(context) for entries in _ranges(support)]
    (d,) = support.shape(as_length(context.get("d")))
    if isinstance(support, Simplex):
        n = int(resolve(support.total, context))
        return _with_total(n, d, int(min(ends[0][1], n)), most, d)
    if isinstance(support, Corner):  # A further entry takes up the rest.
        n = int(ends[0][1])
        return _with_total(n, d + 1, n, most, d)[:, :-1]
    ends *= d // len(ends)
    sizes = [int(np.floor(upper) - np.ceil(lower)) + 1 for lower, upper in ends]
    _require_few(prod(sizes), most, d)
    digits = np.arange(prod(sizes))[:, None] // np.cumprod([1, *sizes[:-1]]) % sizes
    return np.asarray(digits + np.ceil([float(lower) for lower, _ in ends]), np.float64)


def count_with_total(total: int, d: int, cap: int) -> int:
    """How many vectors of d counts, none above `cap`, have this total: by inclusion-exclusion."""
    return sum(
        (1 - over % 2 * 2) * comb(d, over) * comb(total - over * (cap + 1) + d - 1, d - 1)
        for over in range(min(d, total // (cap + 1)) + 1)
    )


def _with_total(total: int, length: int, cap: int, most: int, d: int) -> Array:
    """Such vectors in lexical order. Each entry in turn takes the values that leave room."""
    _require_few(count_with_total(total, length, cap), most, d)
    points, rest = np.zeros((1, 0), np.int64), np.array([total])
    for later in reversed(range(length)):
        least = np.maximum(rest - later * cap, 0)
        ways = np.maximum(np.minimum(rest, cap) - least + 1, 0)
        rows = np.repeat(np.arange(len(ways)), ways)
        entry = least[rows] + np.arange(len(rows)) - (np.cumsum(ways) - ways)[rows]
        points, rest = np.column_stack([points[rows], entry]), rest[rows] - entry
    return points.astype(np.float64)


def _require_few(count: int, most: int, d: int) -> None:
    if count > most:
        size = f"{count:,}" if count < 10**15 else "over 1e15"
        raise InputError(
            f"at d = {d} the support has {size} points, and a sum over all of them is limited "
            f"to {most:,}"
        )

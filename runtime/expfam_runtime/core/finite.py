"""Every point of a finite set of vectors."""

from itertools import combinations
from math import comb, inf

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.constrained import Corner
from expfam_runtime.core.domains import Context, Domain, Simplex, Vectors, as_length, resolve
from expfam_runtime.errors import InputError

#: Sixteen entries of 0 or 1. The products of their pairs then take 70 MB.
MOST_POINTS = 1 << 16


def is_finite_set(support: Domain) -> bool:
    """Whether the support is a set of vectors of whole numbers with bounds or with a total."""
    if not (isinstance(support, Vectors) and support.integer and support.rank == 1):
        return False
    bounded = support.entries.lower != -inf and support.entries.upper != inf
    return bounded or isinstance(support, Simplex)


def all_points(support: Domain, context: Context, most: int = MOST_POINTS) -> Array:
    """The points of a finite set as rows, for one value of each parameter that shapes it.

    Raises:
        InputError: if there are more than `most`.
    """
    assert isinstance(support, Vectors)
    d = as_length(context["d"])
    if isinstance(support, Corner):
        whole = Simplex("", support.entries, int(support.entries.bounds(context)[1]))
        return all_points(whole, {"d": d + 1}, most)[:, :-1]
    if isinstance(support, Simplex):
        n = int(resolve(support.total, context))
        _require_few(comb(n + d - 1, d - 1), most, d)
        # The counts are the gaps between d - 1 bars among n + d - 1 places.
        bars = np.array(list(combinations(range(n + d - 1), d - 1)), dtype=np.float64)
        return np.diff(bars, prepend=-1, append=n + d - 1) - 1
    lower, upper = support.entries.bounds(context)
    values = int(np.floor(upper) - np.ceil(lower)) + 1
    _require_few(values**d, most, d)
    digits = np.arange(values**d)[:, None] // values ** np.arange(d) % values
    return np.asarray(digits + np.ceil(lower), np.float64)


def _require_few(count: int, most: int, d: int) -> None:
    if count > most:
        size = f"{count:,}" if count < 10**15 else "over 1e15"
        raise InputError(
            f"at d = {d} the support has {size} points, and a sum over all of them is limited "
            f"to {most:,}"
        )

"""Find the components that rest on values which differ only by an earlier rounding.

Such values, as from (t + c) - t or from float32, may be far apart in float64, so the M step finds
an estimate. They are told from a truly narrow cluster by repeating a few values in some column.
"""

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.mixtures.learning.em.densities import Careful
from expfam_runtime.mixtures.learning.em.expect import shares_of
from expfam_runtime.mixtures.learning.model import Model, State
from expfam_runtime.mixtures.learning.subsample import Sample

# The rounding of float32 is below this part of a spread, up to a thousand spreads from 0.
_TINY = 1e-4
# A spread that small shows in a parameter and in the density by a factor of 1 / _TINY or so. The
# shape of the rows changes that factor, so a tenth of it is asked for.
_CONTRAST = 0.1 / _TINY
# Rounding errors fall on a lattice, mostly within five places either side of the true value.
_FEW_VALUES = 10
# Values repeat if each has this many rows on average; distinct ones have at most one.
_REPEATS = 2
# Fewer values than this are a pair, which cannot show a repeat and is no cluster either.
_PAIR = 2.5


def has_contrast(model: Model, state: State) -> bool:
    """A test that needs no rows: whether some positive parameter differs hugely by component."""
    if model.discrete:
        return False
    for name, value in state.values.items():
        sizes = value.diagonal(0, -2, -1) if model.definition.domains[name].rank == 2 else value
        least = sizes.min(axis=0)
        if ((least > 0) & (sizes.max(axis=0) > _CONTRAST * least)).any():
            return True
    return False


def _spreads(x: Array, shares: Array) -> Array:
    """The mean absolute deviation of each column, which overflows at no scale."""
    deviations = x - x[shares.argmax()]
    return np.asarray(shares @ abs(deviations - shares @ deviations))


def _effective_values(column: Array, shares: Array) -> float:
    """The number of equally likely values that would coincide as often as these do."""
    masses = np.bincount(np.unique(column, return_inverse=True)[1], shares)
    return float(1 / (masses @ masses))


def on_near_ties(sample: Sample, state: State) -> Mask:
    """Which components are tiny beside another, in a column where they hold only a few values."""
    rows, tied = sample.data.whole, np.zeros(len(state.weights), bool)
    assert rows.weights is not None
    x, density = rows.x.reshape(len(rows.x), -1), Careful(rows.model, state)
    shares = shares_of(density, rows)[0] * rows.weights
    masses = shares.sum(axis=1)
    shares /= masses[:, None]
    free = masses > 0 if state.broad is None else (masses > 0) & ~state.broad
    # A component on a few far outliers is wide, and no measure for the rest.
    peers = (masses > 0) & (np.einsum("ij,ij->i", shares, shares) < 1 / _PAIR)
    if not peers.any():
        return tied
    peers = peers & free if (peers & free).any() else peers
    heights = (shares * density.joint(rows)).sum(axis=1, where=shares > 0) - np.log(state.weights)
    spreads = np.array([_spreads(x, own) for own in shares])
    tiny = spreads < _TINY * spreads[peers].max(axis=0)
    tall = free & (heights > heights[peers].min() + np.log(_CONTRAST))
    for j, column in np.argwhere(tiny & tall[:, None]):
        values = _effective_values(x[:, column], shares[j])
        repeats = masses[j] >= _REPEATS * values * rows.weights.min()
        tied[j] |= (values < _FEW_VALUES and repeats) or (values < _PAIR and sample.complete)
    return tied

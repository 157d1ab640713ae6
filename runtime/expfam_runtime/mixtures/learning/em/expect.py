"""The E step, equation 49 of arXiv:0911.4863: one pass that keeps no array of all the shares."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.inputs import extremes
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.em.densities import Density
from expfam_runtime.parallel.blocks import rows_per_block

T = TypeVar("T")
#: `collect(block, odds, scale)`: statistics that merge with `+`, for the weighted shares
#: `odds * scale`. It may overwrite the odds.
Collect: TypeAlias = Callable[[Block, Array, Array], T]

# Odds whose totals lie within this factor of 1 need no shift to stay clear of overflow.
_WIDEST_TOTAL = 1e100
# The shift is skipped on trial if the block's first row is this near to 0.
_NEAR = 100.0
# Vector routines for exp fall back to scalar code near underflow, and some processors are slow on
# subnormal numbers. So lower exponents are raised to this one, whose odds are then taken off.
_LOWEST = -600.0
_LEAST_ODDS = float(np.exp(np.full(8, _LOWEST))[0])
# A share below this changes no sum that it joins, and skipping it lets ties be seen as exact.
_NEGLIGIBLE = 1e-20
# A block is this many ordinary ones, 4 MiB. With 50 columns, a fifth of that takes twice as long
# on two threads, which then mostly wait for each other.
_BLOCKS = 16
# Fewer rows than this would make the products inefficient.
_FEWEST_ROWS = 128


def _exponentiate(joint: Array, far: bool) -> Array:
    """In place, returning each row's total. With `far`, many of the results underflow."""
    if far:
        np.exp(np.maximum(joint, _LOWEST, out=joint), out=joint)
        joint -= _LEAST_ODDS
    else:
        np.exp(joint, out=joint)
    return np.asarray(np.add.reduce(joint, 0))


def _odds(density: Density, block: Block) -> tuple[Array, Array, Array]:
    """Each row's densities up to a factor, their totals, and the mixture's log density."""
    joint = density.joint(block)
    first = joint[:, 0].tolist()
    best = max(first)
    far = best - min(first) > _NEAR
    if abs(best) < _NEAR:
        totals = _exponentiate(joint, far)
        least, greatest = extremes(totals)
        if least > 1 / _WIDEST_TOTAL and greatest < _WIDEST_TOTAL:
            return joint, totals, np.log(totals)
        joint = density.joint(block)
    top = joint.max(axis=0)
    joint -= top
    totals = _exponentiate(joint, far)
    top += np.log(totals)
    return joint, totals, top


def _winners(density: Density, block: Block) -> tuple[Array, Array, Array]:
    """Like `_odds`, but each row goes wholly to its best component."""
    joint = density.joint(block)
    best = joint.argmax(axis=0), np.arange(joint.shape[1])
    top = joint[best]
    joint.fill(0)
    joint[best] = 1
    return joint, np.ones(len(top)), top


def significant(block: Block, odds: Array, scale: Array) -> Array:
    """The weighted shares, with the negligible ones set to 0."""
    odds *= scale
    odds *= odds > (_NEGLIGIBLE if block.weights is None else _NEGLIGIBLE * block.weights)
    return np.fmax(odds, 0, out=odds)  # A NaN is reported by the log likelihood.


def _add(a: tuple[float, Any], b: tuple[float, Any]) -> tuple[float, Any]:
    return a[0] + b[0], a[1] + b[1]


@dataclass(frozen=True)
class Sharing:
    """How rows are shared among the components."""

    density: Density
    hard: bool = False

    def _of_block(self, collect: Collect[T], block: Block) -> tuple[float, T]:
        odds, totals, logs = (_winners if self.hard else _odds)(self.density, block)
        if block.weights is None:
            fit, scale = logs.sum(), np.reciprocal(totals, out=totals)
        else:
            fit, scale = logs @ block.weights, np.divide(block.weights, totals, out=totals)
        return float(fit), collect(block, odds, scale)

    def gather(self, data: Data, collect: Collect[T]) -> tuple[float, T]:
        """The mean log likelihood, and the merged statistics."""
        rows = max(rows_per_block(self.density.footprint / _BLOCKS), _FEWEST_ROWS)
        fit, statistics = data.reduce(partial(self._of_block, collect), _add, rows)
        return (fit if self.density.complete else fit + data.carrier) / data.weight, statistics


def shares_of(density: Density, block: Block) -> tuple[Array, Array]:
    """The (k, rows) shares of a few rows, and their log densities under the mixture."""
    odds, totals, logs = _odds(density, block)
    return np.divide(odds, totals, out=odds), logs

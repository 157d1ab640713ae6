"""The log odds of the components at each row, also where the densities cannot be compared."""

from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.mixtures.joint import LARGE, Joint, for_each_row
from expfam_runtime.precision import evaluate
from expfam_runtime.precision.ladder import TOLERANCE

# exp is 0 below this, so a component so far behind has no share however it was rounded.
_HOPELESS = -800.0


def _shares(joint: Any, top: Any) -> Any:
    odds = np.exp(joint - top)
    return odds / odds.sum(axis=0)


def _first_best(joint: Any, top: Any) -> Any:
    return np.where(joint == top, np.arange(len(joint)), len(joint)).min()


def shares_in(mixture: Joint, x: NDArray[Any], joint: Array) -> Array:
    """Each component's share of each row, in the shape (rows, k); NaN if undefined."""
    found = for_each_row(_shares, joint)
    return _shares(_log_odds(mixture, x, joint), 0).T if found is None else found


def best_in(mixture: Joint, x: NDArray[Any], joint: Array) -> NDArray[np.intp]:
    """The number of each row's most probable component; -1 if undefined."""
    if (found := for_each_row(_first_best, joint)) is not None:
        return found.astype(np.intp)
    odds = _log_odds(mixture, x, joint)
    return np.where(np.isnan(odds[0]), -1, odds.argmax(axis=0))


def _log_odds(mixture: Joint, x: NDArray[Any], joint: Array) -> Array:
    """Overwrite the joint log densities with their excess over the greatest; NaN if undefined."""
    top = joint.max(axis=0)
    extreme = np.flatnonzero(~(abs(top) < LARGE))
    joint -= top
    if len(extreme):
        rivals = ~(joint[:, extreme] < _HOPELESS - 4 * TOLERANCE * abs(top[extreme]))
        close = extreme[(rivals.sum(axis=0) > 1) | ~np.isfinite(top[extreme])]
        if len(close):
            joint[:, close] = _carefully(mixture, x[close].astype(np.float64), joint[:, close])
    return joint


def _carefully(mixture: Joint, x: Array, rough: Array) -> Array:
    components = mixture.across
    support, context = components.definition.support, components.context
    inside = support.contains(x, context, closure=True)
    inside = np.broadcast_to(inside, rough.shape + mixture.columns)
    inside = np.asarray(inside.all(axis=-1)) if mixture.columns else inside
    impossible = np.isnan(rough).all(axis=0)
    odds = np.full(rough.shape, np.nan)
    if support.integer:
        odds[:, impossible] = _least_impossible(mixture, x[impossible], inside[:, impossible])
        inside = np.isfinite(rough)
    rows = np.flatnonzero(inside.any(axis=0))
    leader = np.where(inside, np.nan_to_num(rough, nan=0.0), -inf).argmax(axis=0)[rows]
    # A leader that is far behind makes the differences large again, so its better replaces it.
    for _ in range(len(rough)):
        if not len(rows):
            break
        gaps = _gaps(mixture, x[rows], leader, inside[:, rows])
        top = gaps.max(axis=0)
        odds[:, rows] = gaps - top
        again = top >= LARGE
        rows, leader = rows[again], gaps.argmax(axis=0)[again]
    return odds


def _gaps(mixture: Joint, x: Array, leader: NDArray[np.intp], inside: Mask) -> Array:
    """Each joint log density less the leader's, as one formula, so that neither is rounded."""
    members = mixture.components
    formula, values = members._law.log_density, {**members.context, **members.parameters}
    names = formula.names[1:]

    def gap(xp: Rung, x: Value, *both: Value) -> Value:
        own, leading = both[: len(names)], both[len(names) :]
        return formula.function(xp, x, *own) - formula.function(xp, x, *leading)

    gaps = np.full(inside.shape, -inf)
    gaps[leader, np.arange(len(x))] = 0
    other, row = np.nonzero(inside & (gaps != 0))
    if len(row):
        arguments = [x[row], *(values[name][j] for j in (other, leader[row]) for name in names)]
        (found,) = evaluate(gap, arguments, formula.ranks + formula.ranks[1:], (0,), floor=1e-13)
        prior = mixture.log_weights[other, 0] - mixture.log_weights[leader[row], 0]
        gaps[other, row] = found.reshape(len(row), -1).sum(axis=1) + prior
    return gaps


def _least_impossible(mixture: Joint, x: Array, inside: Mask) -> Array:
    """Rows of the support to which every component, being a limit member, gives probability 0.

    They go to the components with the fewest impossible columns. That is the limit as each such
    column is given one small probability.
    """
    values = mixture.across.logpdf(x).reshape(*inside.shape, *(mixture.columns or (1,)))
    zero = values == -inf
    zeros = np.where(inside, zero.sum(axis=-1), inf)
    rest = np.where(zero, 0, values).sum(axis=-1) + mixture.log_weights
    joint = np.where(inside & (zeros == zeros.min(axis=0)), rest, -inf)
    odds: Array = joint - joint.max(axis=0)
    return odds

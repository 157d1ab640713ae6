"""The source parameters that an `Inverse` stands for, at mpmath's ambient precision."""

import numpy as np
from mpmath import mp

from expfam_generator.card.model import Card
from expfam_generator.derive.model import Inverse
from expfam_generator.reference.coordinates import flatten, freedom, moved
from expfam_generator.reference.evaluate import Number, Values, evaluate_all
from expfam_generator.reference.functions import PRECISE
from expfam_generator.reference.matrices import inverse as invert
from expfam_generator.reference.points import Point

# Steps are taken in logarithmic coordinates, so these reach a factor of exp(120) from the start.
_STEPS = 60
_LONGEST_STEP = 2
_HALVINGS = 12


def recovered(card: Card, inverse: Inverse, values: Values) -> Point:
    """`values` with every source parameter filled in, given the unknowns."""
    point = dict(values)
    for variable, formula in zip(card.parameters, inverse.values, strict=True):
        (point[variable.symbol],) = evaluate_all((formula,), point, like=(variable.symbol,))
    return point


def _residual(card: Card, inverse: Inverse, values: Values) -> Number:
    differences = [left - right for left, right in inverse.equations]
    return flatten(evaluate_all(differences, recovered(card, inverse, values)))


def solve(
    card: Card, inverse: Inverse, values: Values, start: Values, digits: int | None = None
) -> Point | None:
    """`values` with every source parameter filled in, or None if no root is found.

    `values` holds what the inverse is written in, and `start` is a member from which the unknowns
    are sought by a damped Newton iteration, to `digits` digits: by default, all but five.
    """
    point = {**start, **values}
    if not inverse.unknowns:
        return recovered(card, inverse, point)
    unknowns = [variable for variable in card.parameters if variable.symbol in inverse.unknowns]
    point.update({variable.symbol: start[variable.symbol] for variable in unknowns})
    axes = PRECISE.convert(np.eye(sum(freedom(variable, point) for variable in unknowns)))
    small = mp.sqrt(mp.eps)
    # Newton's method doubles the digits, so the step after one of this length is not needed.
    enough = mp.mpf(10) ** (-(digits or mp.dps - 5) / 2 - 1)
    residual = _residual(card, inverse, point)
    for _ in range(_STEPS):
        nearby = [_residual(card, inverse, moved(unknowns, point, axis * small)) for axis in axes]
        slopes = (np.stack(nearby) - residual) / small
        with np.errstate(all="ignore"), mp.extraprec(mp.prec):  # the normal equations square it
            newton = -invert(slopes @ slopes.T) @ slopes
        step = newton @ residual
        length = mp.norm(step)
        if not mp.isfinite(length):
            return None
        if length < enough:
            return recovered(card, inverse, moved(unknowns, point, step))
        share = min(mp.one, _LONGEST_STEP / length)
        for _ in range(_HALVINGS):
            trial = moved(unknowns, point, step * share)
            residual = _residual(card, inverse, trial)
            # Progress is measured in the unknowns, so the scale of each equation does not matter.
            if mp.norm(newton @ residual) < length:
                break
            share /= 2
        else:
            return None
        point = trial
    return None

"""The plain-float work of a step as machine code, and the same on NumPy where there is none."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.compiler.control import fma
from expfam_runtime.compiler.kernel import Kernel
from expfam_runtime.core.formula import BaseFormula
from expfam_runtime.mixtures.joint import odds_against


@lru_cache(maxsize=1024)
def kernel_of(
    function: Callable[..., Any], known: Hashable, ranks: Sequence[int], summed: bool = False
) -> Kernel:
    """`function(known, *arguments)`, which returns several arrays, as a loop."""
    compensated = (True, False) if summed else None
    return Kernel(lambda *a: (function(known, *a), False), ranks, False, compensated)


def _blocks(formula: BaseFormula, *arguments: Any) -> Any:
    found = formula.function(FLOATS, *arguments)
    return found if type(found) is tuple else (found,)


def in_floats(formula: BaseFormula, context: dict[str, Any]) -> Any:
    """The blocks of a formula. A compiled solver gives NaN after a few dozen steps."""
    arguments = [context[name] for name in formula.names]
    if plan := kernel_of(_blocks, formula, formula.ranks).plan(arguments):
        return plan(arguments)[0]
    return _blocks(formula, *arguments)


def _row_totals(known: Any, coefficients: Any, weight: Any, *row: Any) -> Any:
    """One row's log density and its shares times its features, for tracing only."""
    features, layout = known
    t, coefficients = features(layout, *row), coefficients[..., 0]
    joint = coefficients[:, 0]
    for i, feature in enumerate(t, 1):
        joint = fma(coefficients[:, i], feature, joint)
    top = joint.max()
    odds = odds_against(joint, top)
    total = odds.sum()
    shares = odds * (weight / total)
    sums = np.stack([shares, *(shares * feature for feature in t)], axis=-1)
    return weight * (top + np.log(total)), sums


def linear_totals(
    known: Hashable, ranks: tuple[int, ...], coefficients: Array, weights: Array | None, *rows: Any
) -> tuple[float, Array] | None:
    """The E step and the sums in one loop, for log densities that are linear in some features.

    `known` is a pair of `features` and `layout`: `features(layout, *rows)` lists those of one row,
    and `ranks` are those of `rows`. The coefficients have the shape (k, mixtures, 1 + features).
    """
    kernel, mixtures = kernel_of(_row_totals, known, (3, 0, *ranks), True), coefficients.shape[1]
    # A column of any length is unrolled, where a long vector would not be.
    columns = coefficients.swapaxes(0, 1).reshape(mixtures, 1, len(coefficients), -1, 1)
    arguments = [columns, np.float64(1) if weights is None else weights, *rows]
    if (plan := kernel.plan(arguments)) is None:
        return None
    fit, sums = plan(arguments)[0]
    return float(fit.sum()), (sums[:, 0] + sums[:, 1]).swapaxes(0, 1).reshape(-1, sums.shape[-1])

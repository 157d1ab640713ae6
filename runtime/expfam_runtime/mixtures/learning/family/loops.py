"""The plain-float work of a step as machine code, and the same on NumPy where there is none."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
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


def _row_totals(known: Any, coefficients: Any, offsets: Any, weight: Any, *row: Any) -> Any:
    """One row's log density and its shares times its features, for tracing only."""
    features, layout = known
    t, offsets = features(layout, *row), offsets[:, 0]
    coefficients = coefficients.reshape(len(offsets), -1)
    joint = coefficients[:, 0] + offsets
    for i, feature in enumerate(t, 1):
        joint = fma(coefficients[:, i], feature, joint)
    top = joint.max()
    odds = odds_against(joint, top)
    total = odds.sum()
    shares = odds * (weight / total)
    sums = np.stack([shares, *(shares * feature for feature in t)], axis=-1)
    return weight * (top + np.log(total)), sums


def linear_totals(
    features: Callable[..., Any], layout: Hashable, ranks: tuple[int, ...]
) -> Callable[..., tuple[float, Array] | None]:
    """The E step and the sums in one loop, for log densities that are linear in some features.

    `features(layout, x, ...)` lists those of one row, and `ranks` are those of its arguments.
    """
    return partial(_totals, kernel_of(_row_totals, (features, layout), (2, 2, 0, *ranks), True))


def _totals(
    kernel: Kernel, coefficients: Array, offsets: Array, weights: Array | None, *rows: Any
) -> tuple[float, Array] | None:
    # A column of any length is unrolled, where a long vector would not be.
    weight = np.float64(1) if weights is None else weights
    arguments = [coefficients.reshape(-1, 1), offsets[:, None], weight, *rows]
    if (plan := kernel.plan(arguments)) is None:
        return None
    fit, sums = plan(arguments)[0]
    return float(fit[0] + fit[1]), sums[0] + sums[1]

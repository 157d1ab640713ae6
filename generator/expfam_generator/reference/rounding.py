"""How many digits a formula loses to cancellation at one point."""

from collections.abc import Sequence

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.reference.evaluate import Values, evaluate_all


def lost_digits(expression: sp.Basic, values: Values, varying: Sequence[sp.Symbol]) -> float:
    """The most digits that cancel in any one sum that depends on `varying`; all of them, for 0.

    Other sums, such as n - 1, may well be exactly zero.
    """
    worst = 0.0
    for node in expression.atoms(sp.Add):
        if node.has(*varying):
            terms = evaluate_all(node.args, values, like=(node,) * len(node.args))
            size, result = (max(map(abs, np.ravel(part))) for part in (terms, sum(terms)))
            if 0 < size < mp.inf:
                worst = max(worst, float(mp.log10(size / result)) if result else mp.dps)
    return worst


def cancels(expression: sp.Basic, values: Values, varying: Sequence[sp.Symbol]) -> bool:
    """Whether some sum loses more than half of the ambient digits."""
    return bool(lost_digits(expression, values, varying) > mp.dps / 2)

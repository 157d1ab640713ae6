"""Logarithms of normal probabilities, in forms that do not cancel far out in a tail.

At z = 100, 1 - ndtr(z) needs more than 7,000 bits to differ from 0.
"""

import sympy as sp

from expfam_generator.algebra.special import LogErfc, LogErfGap


def logarithm(argument: sp.Expr) -> sp.Expr:
    """log(argument), where a factor such as 1 - ndtr(z) or ndtr(b) - ndtr(a) becomes one call."""
    factors = sp.Mul.make_args(argument)
    for factor in factors:
        others = [other for other in factors if other != factor]
        if factor.is_Add and all(map(_is_positive, others)):
            found = _log_probability(factor)
            if found is not None:
                return found + sp.log(sp.Mul(*others))
    return sp.log(argument)


def _is_positive(factor: sp.Expr) -> bool:
    root = factor.is_Pow and not factor.exp.is_integer
    return bool(factor.is_positive or root or isinstance(factor, sp.exp))


def _log_probability(total: sp.Expr) -> sp.Expr | None:
    constant, erfs = sp.S.Zero, []
    for term in total.args:
        weight, call = term.as_coeff_Mul()
        if isinstance(call, sp.erf):
            erfs.append((weight, call.args[0]))
        elif isinstance(call, sp.exp) and isinstance(call.args[0], LogErfc):
            constant += weight
            erfs.append((-weight, call.args[0].args[0]))
        else:
            constant += term
    sizes = {abs(weight) for weight, _ in erfs}
    if len(sizes) != 1:
        return None
    # erf is odd, so the sum is constant + size * (the erf of each of these).
    (size,), points = sizes, [sp.sign(weight) * point for weight, point in erfs]
    if len(points) == 1 and constant == size:
        return sp.log(size) + LogErfc(-points[0])
    if len(points) == 2 and constant == 0:
        lower, upper = sorted(points, key=lambda point: -point.could_extract_minus_sign())
        return sp.log(size) + LogErfGap(-lower, upper)
    return None

"""A Hessian or a Fisher information as a quadratic form, which needs no basis for tensors."""

from collections import defaultdict
from collections.abc import Sequence

import sympy as sp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.normalise import normalise
from expfam_generator.algebra.tensors import inner, shape_of, tagged, total
from expfam_generator.derive.model import SymmetricMap


def line_element(
    linear: SymmetricMap, symbols: Sequence[sp.Symbol], domains: Sequence[Domain] = ()
) -> sp.Expr:
    """The form in the symbols tagged "step", with one term for each product of steps."""
    steps = [tagged(symbol, "step") for symbol in symbols]
    pairs = zip(linear.steps, linear.image, strict=True)
    element = sp.Add(*(inner(step, image, shape_of(step)) for step, image in pairs))
    element = normalise(element.xreplace(dict(zip(linear.steps, steps, strict=True))))
    # A step along a sphere is at right angles to the radius, and one along a simplex adds up to 0.
    for symbol, step, domain in zip(symbols, steps, domains, strict=False):
        if domain.structure is Structure.SPHERE:
            element = element.xreplace({inner(symbol, step): sp.S.Zero})
        elif domain.structure is Structure.SIMPLEX:
            element = element.xreplace({total(step): sp.S.Zero})
    weights = defaultdict(list)
    for term in _opened(element, steps):
        weight, product = term.as_independent(*steps, as_Add=False)
        weights[product].append(weight)
    return sp.Add(*(sp.Add(*parts) * product for product, parts in weights.items()))


def _opened(expression: sp.Expr, steps: list[sp.Symbol]) -> list[sp.Expr]:
    """The terms, with every bracket that holds a step multiplied out."""
    terms = []
    for term in sp.Add.make_args(expression):
        factors = list(sp.Mul.make_args(term))
        bracket = next((factor for factor in factors if factor.is_Add and factor.has(*steps)), None)
        if bracket is None:
            terms.append(term)
        else:
            factors.remove(bracket)
            terms += _opened(sp.Add(*(sp.Mul(*factors, part) for part in bracket.args)), steps)
    return terms

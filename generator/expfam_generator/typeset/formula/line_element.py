"""The Fisher information as a line element, which needs no basis for vectors and matrices."""

from collections import defaultdict

import sympy as sp

from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.normalise import normalise
from expfam_generator.algebra.tensors import inner, shape_of, tagged, total
from expfam_generator.derive.model import Derivation


def line_element(derivation: Derivation) -> sp.Expr:
    """ds^2, in the parameters tagged "step", with one term for each product of steps."""
    fisher, parameters = derivation.fisher, derivation.card.parameters
    steps = [tagged(variable.symbol, "step") for variable in parameters]
    pairs = zip(fisher.steps, fisher.image, strict=True)
    element = sp.Add(*(inner(step, image, shape_of(step)) for step, image in pairs))
    element = normalise(element.xreplace(dict(zip(fisher.steps, steps, strict=True))))
    # A step along a sphere is at right angles to the radius, and one along a simplex adds up to 0.
    for variable, step in zip(parameters, steps, strict=True):
        if variable.domain.structure is Structure.SPHERE:
            element = element.xreplace({inner(variable.symbol, step): sp.S.Zero})
        elif variable.domain.structure is Structure.SIMPLEX:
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

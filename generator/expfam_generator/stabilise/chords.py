"""Write the cosine between two directions through the chord that joins them."""

import sympy as sp

from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.tensors import Total, inner, tagged
from expfam_generator.card.model import Card

_DIRECTIONS = (Structure.CIRCLE, Structure.SPHERE)


def by_chords(formula: sp.Expr, card: Card) -> sp.Expr:
    """c cos a as c - c chord**2 / 2, so that a large c cancels among the parameters alone.

    The chord also hardly notices that a float64 unit vector has length 1 only to rounding.
    """
    kinds = {v.symbol: v.domain.structure for v in card.data + card.variables}
    kinds |= {tagged(v.symbol, tag): v.domain.structure for v in card.parameters for tag in "pq"}
    # The first direction of a divergence stands where a density has its data.
    directions = [v for v in card.parameters if kinds[v.symbol] in _DIRECTIONS]
    data = [part.symbol for part in card.data] + [tagged(v.symbol, "p") for v in directions]

    def squared_chord(node: sp.Expr) -> sp.Expr | None:
        structures = {kinds.get(variable) for variable in node.args[0].free_symbols}
        if isinstance(node, sp.cos):
            return 4 * sp.sin(node.args[0] / 2) ** 2 if structures == {Structure.CIRCLE} else None
        pair = sorted(sp.Mul.make_args(node.args[0]), key=lambda part: part not in data)
        if structures != {Structure.SPHERE} or [part.is_Symbol for part in pair] != [True, True]:
            return None
        return inner(pair[0] - pair[1], pair[0] - pair[1])

    terms = []
    for term in sp.Add.make_args(formula):
        scale, cosine = term.as_independent(*data, as_Add=False)
        square = squared_chord(cosine) if isinstance(cosine, sp.cos | Total) else None
        terms += [term] if square is None else [scale, -scale * square / 2]
    return sp.Add(*terms)

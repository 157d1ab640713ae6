"""The rows that speak of a sample: the estimates, and the update of a conjugate prior."""

import sympy as sp

from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.tensors import Append, Average, Head, Shape, Total, shape_of
from expfam_generator.card.model import Card, Variable
from expfam_generator.card.published import SAMPLE_SIZE
from expfam_generator.card.symbols import default_symbol
from expfam_generator.derive.model import Inverse
from expfam_generator.typeset.cells import Cells
from expfam_generator.typeset.formula.measure import is_word
from expfam_generator.typeset.formula.spelling import Bar, SampleSum
from expfam_generator.typeset.model import Lines


def estimates(cells: Cells) -> Lines:
    """The maximum-likelihood estimates, with sums over the sample or else with bars."""
    mle = cells.derived.mle
    values = tuple(_whole_vectors(value, cells.card) for value in mle.values)
    equations = [sp.Tuple(*sides) for sides in mle.equations]
    if any(map(_is_crowded, (*values, *equations))):
        values = tuple(value.replace(Average, Bar) for value in values)
        equations = [sides.replace(Average, Bar) for sides in equations]
    return cells.inverse(Inverse(values, mle.unknowns, tuple(map(tuple, equations))), "hat")


def prior(cells: Cells) -> Lines:
    """The conjugate prior, and the parameters of the posterior after a sample."""
    conjugacy = cells.derived.conjugacy
    if conjugacy is None:
        return ()
    unknown = cells.names(cells.parameters)
    unknown = f"({unknown})" if cells.parameters[1:] else unknown
    name = "".join(filter(str.isalnum, conjugacy.prior.name))
    given = zip(conjugacy.prior.parameters, conjugacy.before, strict=True)
    arguments = ", ".join(_role(v) + cells.printer.write(symbol) for v, symbol in given)
    law = rf"{unknown} \sim \mathrm{{{name}}}({arguments})"
    sample = {conjugacy.weight: SAMPLE_SIZE, **conjugacy.statistics}
    updates = [_summed(_whole_vectors(u.xreplace(sample), cells.card)) for u in conjugacy.update]
    after = cells.assignments(conjugacy.after, updates)
    return (law, *after) if after[1:] else cells.flow([law, after])


def _role(parameter: Variable) -> str:
    """A parameter's name where that is a word, since a letter cannot tell a scale from a rate."""
    word = default_symbol(parameter.name)
    return word + r"\;" if is_word(word) else ""


def _summed(expression: sp.Expr) -> sp.Expr:
    """The size of the sample times a mean as a sum, and any other mean with a bar."""

    def sum_up(term: sp.Expr) -> sp.Expr:
        mean = next((factor for factor in term.args if isinstance(factor, Bar)), None)
        return term if mean is None else term / mean / SAMPLE_SIZE * SampleSum(*mean.args)

    barred = expression.replace(Average, Bar)
    return barred.replace(lambda node: node.is_Mul and SAMPLE_SIZE in node.args, sum_up)


def _whole_vectors(expression: sp.Expr, card: Card) -> sp.Expr:
    """On a simplex, the mean of the head and what is left of the total make the mean vector."""
    for part in card.data:
        if part.domain.structure is Structure.SIMPLEX:
            head = Average(Head(part.symbol))
            last = part.domain.total - Total(head, Shape.SHORT.length)
            for vector in expression.atoms(Append):
                scale = vector.args[0] / head
                if shape_of(scale) is Shape.SCALAR and not (vector.args[1] - scale * last).expand():
                    expression = expression.xreplace({vector: scale * Average(part.symbol)})
    return expression


def _is_crowded(estimate: sp.Basic) -> bool:
    """Whether averages are so many, or so deep in a formula, that sums would hide its shape."""
    nodes = list(sp.preorder_traversal(estimate))
    deep = any(
        isinstance(node, Total)
        or (
            node.is_Pow
            and (node.base.is_Add or (node.exp not in (-1, sp.S.Half) and node.exp.is_number))
        )
        for node in nodes
        if node.has(Average) and not isinstance(node, Average)
    )
    return deep or sum(isinstance(node, Average) for node in nodes) > 2

"""What a module needs for the integral behind F: the measure, its landmarks, and the dual."""

from collections.abc import Iterator, Sequence

import sympy as sp

from expfam_generator.algebra.integrals import LogIntegral
from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import DIMENSION, Shape, shape_of
from expfam_generator.card.integral import can_integrate, integrated
from expfam_generator.derive.integral import landmarks, oscillates
from expfam_generator.derive.model import Derivation
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.emit import layout
from expfam_generator.emit.body import WIDTH
from expfam_generator.emit.function import Function, Writer
from expfam_generator.reference.integrate import is_scalar


def _fixed(integral: sp.Expr) -> list[sp.Symbol]:
    return [s for s in integral.symbols[len(integral.card.theta) :] if s != DIMENSION]


def integral_functions(derivation: Derivation, simplifier: Simplifier) -> Iterator[Function]:
    """The measure, if a formula needs it or if F may not hold beyond the natural domain."""
    card = derivation.card
    if derivation.integral is None and not ("unknown" in derivation.edges and can_integrate(card)):
        return
    integral = integrated(card) if derivation.integral is None else derivation.integral
    fixed = _fixed(integral)
    items: list[layout.Item] = ["t", "k", "_SUPPORT"]
    if fixed:
        items.append(layout.Group("{", [f'"{s.name}": {shape_of(s).rank}' for s in fixed], "}"))
    if is_scalar(card):
        marks = landmarks(card, simplifier)
        names = ["lower", "upper", *(f"point{i}" for i in range(1, len(marks) - 1))]
        doc = ["The ends of the support, then any points where t or k has a kink or a core."]
        results = [(name, mark, Shape.SCALAR) for name, mark in zip(names, marks, strict=True)]
        yield Writer(card, "_landmarks", doc, fixed).blocks(results)
        items.append("landmarks=_landmarks")
        items += ["smooth=False"] * (card.data[0].domain.integer and oscillates(card))
    yield Function("_MEASURE", tuple(layout.lines(layout.Group("_MEASURE = Measure(", items))))
    if not card.lacks_F:
        doc = ["F as the integral, which holds wherever that converges."]
        yield Writer(card, "_integral", doc, [*card.theta, *fixed]).single(LogIntegral(integral))


def root_by_means(
    derivation: Derivation, arguments: Sequence[sp.Symbol], of_inverse: Sequence[sp.Symbol]
) -> Function:
    """The source parameters from eta. `of_inverse` are the arguments of `natural_to_source`."""
    card, integral = derivation.card, derivation.integral
    assert integral is not None
    doc = ["The source parameters of the member whose mean of t is eta."]
    root = Writer(card, "_expectation_root", doc, arguments)
    given = [s.name for s in (*card.eta, *integral.symbols[len(card.theta) :])]
    theta = ", ".join(s.name for s in card.theta) if card.theta[1:] else f"({card.theta[0].name},)"
    call = layout.Group(f"{theta} = natural_from_means(", ["xp", "_MEASURE", *given])
    root.body.lines += layout.lines(call, WIDTH)
    # Past such a margin the inverse would give a member with another theta, so it is made NaN.
    for margin in derivation.natural_to_source.margins:
        block = next((s for s in card.theta if margin.has(s)), None)
        if block is not None and not margin.has(*derivation.natural_to_source.unknowns):
            root.define({block: Where(margin, block, sp.log(margin))}, [])
    name = root.names.fresh("source")
    opening = f"{name}: tuple[Value, ...] = natural_to_source.function("
    call = layout.Group(opening, ["xp", *map(str, of_inverse)])
    root.body.lines += [*layout.lines(call, WIDTH), f"return {name}"]
    return root.close("tuple[Value, ...]", "")

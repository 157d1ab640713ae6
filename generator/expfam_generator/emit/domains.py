"""Write a domain as the runtime's object, with the rule that its error messages state."""

from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.conditions import Condition, Domain, Structure
from expfam_generator.algebra.tensors import DIMENSION, Shape
from expfam_generator.card.complexes import SUFFIXES
from expfam_generator.card.model import Card
from expfam_generator.emit.code import Printer
from expfam_generator.emit.layout import LINE, Group, Item, Quoted, prefixed, tuple_of
from expfam_generator.stabilise.rewrite import for_computing
from expfam_generator.verify.published.text import as_text

_UNBOUNDED = {
    Structure.POSITIVE_DEFINITE: "PositiveDefinite",
    Structure.CORRELATION: "Correlation",
    Structure.SYMMETRIC: "Symmetric",
    Structure.SPHERE: "Sphere",
    Structure.CIRCLE: "Circle",
}


def rule(domain: Domain) -> str:
    """What a value must be, in words."""
    if domain.shape is Shape.RECTANGLE:
        return f"a matrix whose every row is {rule(replace(domain, shape=Shape.VECTOR))}"
    if domain.structure is Structure.POSITIVE_DEFINITE:
        return "a symmetric positive definite matrix"
    if domain.structure is Structure.CORRELATION:
        return "a symmetric positive definite matrix with ones on its diagonal"
    if domain.structure is Structure.CORNER:
        below = f"{'<=' if domain.upper_closed else '<'} {as_text(domain.total)}"
        return f"{rule(replace(domain, structure=Structure.BOX))} whose sum is {below}"
    if domain.structure is Structure.SYMMETRIC:
        return "a symmetric matrix of finite numbers"
    if domain.structure is Structure.SPHERE:
        return "a vector of length 1"
    if domain.structure is Structure.CIRCLE:
        return "a finite angle, in radians"
    if domain.structure is Structure.SIMPLEX:
        entries = "counts" if domain.integer else "non-negative entries"
        entries += f" <= {as_text(domain.upper)}" if domain.upper != sp.oo else ""
        return f"a vector of {entries} that add up to {as_text(domain.total)}"
    limits = []
    if domain.lower != -sp.oo:
        limits.append(f"{'>=' if domain.lower_closed else '>'} {as_text(domain.lower)}")
    if domain.upper != sp.oo:
        limits.append(f"{'<=' if domain.upper_closed else '<'} {as_text(domain.upper)}")
    kind = "whole number" if domain.integer else "finite number"
    if not domain.integer and limits in (["> 0"], ["< 0"]):
        kind, limits = f"{'positive' if limits == ['> 0'] else 'negative'} {kind}", []
    noun = f"a vector of {kind}s" if domain.shape.rank else f"a {kind}"
    return f"{noun} {' and '.join(limits)}".strip()


def inequality(condition: Condition) -> str:
    """A condition on theta or eta, in words."""
    if condition.shape.is_square:
        return f"{as_text(condition.margin)} positive definite"
    if condition.smaller.is_number:
        return f"{as_text(condition.larger)} > {as_text(condition.smaller)}"
    return f"{as_text(condition.smaller)} < {as_text(condition.larger)}"


def _bound(bound: sp.Expr) -> str:
    text = Printer({}).text(for_computing(bound))
    if not (names := sorted(symbol.name for symbol in bound.free_symbols)):
        return text.replace("xp.", "FLOATS.")
    return f"lambda {', '.join(names + ['xp=FLOATS'] * ('xp.' in text))}, **_: {text}"


def _two_roots(root: sp.Expr) -> sp.Expr:
    """sqrt(a**2 - b**2) as sqrt(a - b) sqrt(a + b), which neither cancels nor underflows."""
    squares = sorted(sp.Add.make_args(root.base), key=lambda term: term.could_extract_minus_sign())
    if len(squares) != 2 or not all(s.is_Pow and s.exp == 2 for s in (squares[0], -squares[1])):
        return root
    a, b = squares[0].base, (-squares[1]).base
    return sp.sqrt(a - b) * sp.sqrt(a + b)


def _keyword(name: str, bound: sp.Expr) -> Item:
    """`name=bound`, in a form that can be broken if it is a long function."""
    if any(s.name.endswith(SUFFIXES[0]) for s in bound.free_symbols):  # A disc, of radius a > 0.
        bound = bound.replace(lambda node: node.is_Pow and node.exp == sp.S.Half, _two_roots)
    text = f"{name}={_bound(bound)}"
    head, _, body = text.partition(": ")
    return Group(f"{head}: (", [body]) if body and len(text) > LINE - 16 else text


def constructor(domain: Domain) -> Group:
    """The call that builds a domain."""
    arguments: list[Item] = [Quoted(rule(domain))]
    if domain.shape in (Shape.COLUMN, Shape.ROW_MATRIX):
        plain = constructor(replace(domain, shape=Shape.of(*[DIMENSION] * domain.shape.rank)))
        return replace(plain, items=[*plain.items, "by_rows=True"])
    if domain.shape is Shape.RECTANGLE:
        row = replace(domain, shape=Shape.VECTOR)
        return Group("Matrices(", [*arguments, prefixed("row=", constructor(row))])
    if domain.structure in _UNBOUNDED:
        return Group(f"{_UNBOUNDED[domain.structure]}(", arguments)
    if domain.structure is Structure.CORNER:
        entries = replace(domain, shape=Shape.SCALAR, structure=Structure.BOX, upper=domain.total)
        return Group("Corner(", [*arguments, constructor(entries)])
    if domain.shape is not Shape.SCALAR:
        arguments.append(constructor(replace(domain, shape=Shape.SCALAR, structure=Structure.BOX)))
        if domain.structure is not Structure.SIMPLEX:
            return Group("Vectors(", arguments)
        arguments += [] if domain.total == 1 else [f"total={_bound(domain.total)}"]
        return Group("Simplex(", arguments)
    arguments += [_keyword("lower", domain.lower)] if domain.lower != -sp.oo else []
    arguments += [_keyword("upper", domain.upper)] if domain.upper != sp.oo else []
    if domain.lower_closed or domain.upper_closed:
        arguments.append(f"closed={(domain.lower_closed, domain.upper_closed)}")
    if domain.atoms:
        arguments.append(prefixed("atoms=", tuple_of([_bound(point) for point in domain.atoms])))
    if domain.structure is Structure.LENGTH:
        return Group("Length(", arguments)
    return Group("Integers(" if domain.integer else "Interval(", arguments)


def support(card: Card) -> Group:
    """The same for the data, which may have parts."""
    if len(card.data) == 1:
        return constructor(card.data[0].domain)
    words = " and ".join(f"{part.name} ({rule(part.domain)})" for part in card.data)
    first, last = (card.data[i].domain.shape for i in (0, -1))
    order = "side by side"
    if last.is_square:
        order = "the vector above the matrix" if first.rank == 1 else "the first above the second"
    parts = tuple_of([constructor(part.domain) for part in card.data])
    if card.is_complex:
        whole = (
            "a vector of complex numbers" if card.data[0].domain.shape.rank else "a complex number"
        )
        return Group(
            "Complex(", [Quoted(f"{whole}, or its real and imaginary parts side by side"), parts]
        )
    return Group("Parts(", [Quoted(f"one array that holds {words}, {order}"), parts])

"""Read a domain: a word, inequalities, or both."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import sympy as sp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.indicators import Indicator
from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import ROWS, Shape, shape_of, symbol, total
from expfam_generator.card.complexes import Complex, squared_modulus
from expfam_generator.card.expressions import Comparison, Walker, clauses
from expfam_generator.card.guards import substitute
from expfam_generator.card.syntax import parse_tree
from expfam_generator.errors import FormulaError, suggestion


@dataclass(frozen=True)
class Word:
    """One named domain."""

    domain: Domain
    meaning: str


_POSITIVE = Domain(lower=sp.S.Zero)
_NONNEGATIVE = replace(_POSITIVE, lower_closed=True)
_UNIT = replace(_NONNEGATIVE, upper=sp.S.One, upper_closed=True)
_COUNT = replace(_NONNEGATIVE, integer=True)

WORDS = {
    "real": Word(Domain(), "any real number"),
    "positive": Word(_POSITIVE, "x > 0"),
    "negative": Word(Domain(upper=sp.S.Zero), "x < 0"),
    "nonnegative": Word(_NONNEGATIVE, "x >= 0"),
    "probability": Word(_UNIT, "0 <= x <= 1"),
    "angle": Word(
        Domain(lower=-sp.pi, upper=sp.pi, structure=Structure.CIRCLE),
        "any real number, as a point of the circle; the mass lies on one turn",
    ),
    "count": Word(_COUNT, "0, 1, 2, ..."),
    "positive_count": Word(replace(_COUNT, lower=sp.S.One), "1, 2, 3, ..."),
    "integer": Word(Domain(integer=True), "..., -1, 0, 1, ..."),
    "binary": Word(replace(_UNIT, integer=True), "0 or 1"),
    "real_vector": Word(Domain(Shape.VECTOR), "d real numbers"),
    "positive_vector": Word(replace(_POSITIVE, shape=Shape.VECTOR), "d positive numbers"),
    "nonnegative_vector": Word(replace(_NONNEGATIVE, shape=Shape.VECTOR), "d numbers >= 0"),
    "count_vector": Word(
        replace(_COUNT, shape=Shape.VECTOR), "d counts; `total(x) == n` fixes their sum"
    ),
    "binary_vector": Word(
        replace(_UNIT, shape=Shape.VECTOR, integer=True), "d entries, each 0 or 1"
    ),
    "simplex": Word(
        replace(_NONNEGATIVE, shape=Shape.VECTOR, structure=Structure.SIMPLEX),
        "d non-negative numbers that add up to 1",
    ),
    "sphere": Word(Domain(Shape.VECTOR, structure=Structure.SPHERE), "a vector of length 1"),
    "symmetric": Word(
        Domain(Shape.MATRIX, structure=Structure.SYMMETRIC),
        "a symmetric d-by-d matrix; for a parameter",
    ),
    "positive_definite": Word(
        Domain(Shape.MATRIX, structure=Structure.POSITIVE_DEFINITE),
        "a symmetric positive definite d-by-d matrix",
    ),
    "correlation_matrix": Word(
        Domain(Shape.MATRIX, structure=Structure.CORRELATION),
        "such a matrix with ones on its diagonal; for x and fixed parameters",
    ),
    "real_matrix": Word(Domain(Shape.RECTANGLE), "a rectangular matrix, `rows` by d"),
    "positive_matrix": Word(replace(_POSITIVE, shape=Shape.RECTANGLE), "one of positive numbers"),
    "count_matrix": Word(replace(_COUNT, shape=Shape.RECTANGLE), "one of counts"),
    "binary_matrix": Word(replace(_UNIT, shape=Shape.RECTANGLE, integer=True), "one of 0s and 1s"),
    "stochastic_matrix": Word(
        replace(_NONNEGATIVE, shape=Shape.RECTANGLE, structure=Structure.SIMPLEX),
        "one whose rows lie in the simplex; for x and fixed parameters",
    ),
    "complex": Word(
        Domain(structure=Structure.COMPLEX), "a complex number; `abs(z) < r` bounds a parameter"
    ),
    "complex_vector": Word(Domain(Shape.VECTOR, structure=Structure.COMPLEX), "d complex numbers"),
}

_OTHER_WORDS = {
    "r": "real",
    "float": "real",
    "z": "integer",
    "int": "integer",
    "n": "count",
    "natural": "count",
    "naturals": "count",
    "nonnegative_integer": "count",
    "positive_integer": "positive_count",
    "bool": "binary",
    "boolean": "binary",
    "unit_interval": "probability",
    "circle": "angle",
    "vector": "real_vector",
    "unit_vector": "sphere",
    "matrix": "real_matrix",
    "c": "complex",
    "spd": "positive_definite",
    "correlation": "correlation_matrix",
}
INTERVAL_ADVICE = "write an interval as an inequality, such as `0 < x <= 1`"


def parse_domain(
    text: str,
    name: str = "x",
    scope: Mapping[str, sp.Expr] | None = None,
    misplaced: Mapping[str, str] | None = None,
) -> Domain:
    """The domain of the variable `name`, or a `FormulaError`. Its bounds may use `scope`."""
    if re.fullmatch(r"[^\W\d][\w\s+-]*", text.strip()) and "and" not in text.split():
        return _word(text.strip())
    if re.fullmatch(r"[(\[\]][^<>=]*,[^<>=]*[)\[\]]", text.strip()):
        raise FormulaError(INTERVAL_ADVICE)
    if sized := re.fullmatch(r"(\w+) *[(\[] *(\d+) *[)\]]", text.strip()):
        raise FormulaError(f"write `{sized[1]}`, and add the key `dimension: {sized[2]}`")
    if by_rows := re.fullmatch(r"(\w+) *\( *rows *\)(.*)", text.strip(), re.DOTALL):
        return sized_by_rows(parse_domain("".join(by_rows.groups()), name, scope, misplaced))
    tree, source = parse_tree(text)
    words = [_word(part.id) for part in clauses(tree) if isinstance(part, ast.Name)]
    if len(words) > 1:
        raise FormulaError("a domain takes one word; say the rest with an inequality")
    start = domain = words[0] if words else Domain()
    variable = symbol(name, domain.shape)
    if domain.structure is Structure.COMPLEX:
        variable = Complex(variable, symbol("@imag", domain.shape))
    walker = Walker(source, {**(scope or {}), "x": variable, name: variable}, {}, misplaced or {})
    parts = [part for part in clauses(tree) if not isinstance(part, ast.Name)]
    links = [link for part in parts for link in walker.comparisons(part)]
    # The sum is bounded last, when the bounds on the entries are known.
    for link in sorted(links, key=lambda k: k.relation == "==" or _bounds_total(k, variable)):
        if _bounds_total(link, variable):
            domain = _below_total(domain, link, variable)
        else:
            domain = _restrict(domain, link, variable, start)
    _check_not_empty(domain)
    return domain


def excludes(domain: Domain, value: sp.Expr, others: Mapping[sp.Symbol, sp.Expr]) -> bool:
    """Whether a scalar certainly lies outside the domain, given some other variables' values."""
    if domain.structure is Structure.CIRCLE:
        return False
    margins = (
        (value - substitute(domain.lower, others), domain.lower_closed),
        (substitute(domain.upper, others) - value, domain.upper_closed),
    )
    outside = any(gap.is_extended_negative or (gap.is_zero and not shut) for gap, shut in margins)
    return outside or (domain.integer and value.is_integer is False)


def sized_by_rows(domain: Domain) -> Domain:
    """The domain of a vector or a square matrix, with `rows` in place of d."""
    plain = (Structure.BOX, Structure.POSITIVE_DEFINITE)
    if domain.shape not in (Shape.VECTOR, Shape.MATRIX) or domain.structure not in plain:
        raise FormulaError("`(rows)` follows only a plain vector's word, or `positive_definite`")
    return replace(domain, shape=Shape.of(*[ROWS] * domain.shape.rank))


def _word(word: str) -> Domain:
    if word in WORDS:
        return WORDS[word].domain
    if "hermitian" in word.lower() or word.lower() == "complex_matrix":
        raise FormulaError("we lack complex matrices; there are `complex` and `complex_vector`")
    hint = suggestion(_OTHER_WORDS.get(word.lower().replace(" ", "_"), word), WORDS)
    advice = f"; write an inequality such as `0 < x < 1`, or one of {', '.join(WORDS)}"
    raise FormulaError(f"unknown domain `{word}`{hint or advice}")


def _restrict(domain: Domain, comparison: Comparison, variable: sp.Symbol, start: Domain) -> Domain:
    if domain.structure is Structure.COMPLEX:
        radius, modulus = comparison.right, sp.sqrt(squared_modulus(variable))
        plain = not (shape_of(radius).rank or domain.shape.rank or radius.has(*variable.args))
        if not (plain and comparison.left == modulus and comparison.relation == "<"):
            raise FormulaError("we lack conditions on a complex value, other than `abs(z) < r`")
        return replace(domain, lower=-radius, upper=radius)
    if domain.structure is not Structure.BOX:
        raise FormulaError(f"a {domain.structure.value} domain takes no further condition")
    is_lower = comparison.right.has(variable)
    subject, bound = comparison.left, comparison.right
    if is_lower:
        subject, bound = bound, subject
    if comparison.relation == "!=":
        raise FormulaError("a domain is an interval, so it cannot leave out a point with `!=`")
    if comparison.relation == "==":
        return _with_total(domain, subject == total(variable), bound, variable)
    if subject != variable or bound.has(variable):
        raise FormulaError(
            f"an inequality must have `{variable}` alone on one side, as in `-1 < {variable} < 1`"
        )
    if shape_of(bound) is not Shape.SCALAR:
        raise FormulaError(f"a bound must be a scalar, not {shape_of(bound).value}")
    if bound.has(Indicator) or not all(choice.extreme for choice in bound.atoms(Where)):
        raise FormulaError("a bound cannot use where, or a comparison; it can use max and min")
    inward = 1 if is_lower else -1
    if bound == -inward * sp.oo:
        return domain
    if bound == inward * sp.oo:
        raise FormulaError("the domain is empty")
    closed = comparison.relation == "<="
    if domain.integer:
        bound, closed = _integer_bound(bound, closed, inward), True
    old = domain.lower if is_lower else domain.upper
    gain = inward * (bound - old)
    if gain.is_extended_negative or (gain.is_zero and closed):
        return domain
    # A bound in other variables cannot be compared with the word's own, and takes its place.
    if not gain.is_extended_nonnegative and old != (start.lower if is_lower else start.upper):
        if closed != (domain.lower_closed if is_lower else domain.upper_closed):
            raise FormulaError(f"cannot tell which of the bounds {old} and {bound} is the tighter")
        bound = Where(gain, bound, old)
    if is_lower:
        return replace(domain, lower=bound, lower_closed=closed)
    return replace(domain, upper=bound, upper_closed=closed)


def _integer_bound(bound: sp.Expr, closed: bool, inward: int) -> sp.Expr:
    """The last integer that a bound lets in. One in other variables is itself an integer."""
    if not bound.free_symbols:
        if not bound.is_Rational:
            raise FormulaError(f"a bound on whole numbers must be a whole number, not {bound}")
        if not bound.is_Integer:
            return sp.ceiling(bound) if inward > 0 else sp.floor(bound)
    return bound if closed else bound + inward


def _with_total(domain: Domain, is_total: bool, value: sp.Expr, variable: sp.Symbol) -> Domain:
    is_constant = shape_of(value) is Shape.SCALAR and not value.has(variable)
    counts = replace(domain, upper=sp.oo, upper_closed=False) == WORDS["count_vector"].domain
    if not (counts and is_total and is_constant):
        raise FormulaError(
            "the only equation in a domain is `total(x) == n`, for a `count_vector` or a "
            "`binary_vector`; for real vectors there are `simplex` and `sphere`"
        )
    if value.is_number and not (value.is_Integer and value > 0):
        raise FormulaError(f"the total must be a positive whole number, not {value}")
    return replace(domain, structure=Structure.SIMPLEX, total=value)


def _bounds_total(link: Comparison, variable: sp.Symbol) -> bool:
    is_vector = shape_of(variable) is Shape.VECTOR
    return is_vector and "<" in link.relation and total(variable) in (link.left, link.right)


def _below_total(domain: Domain, link: Comparison, variable: sp.Symbol) -> Domain:
    bound, closed = link.right, link.relation == "<="
    if link.left == 0 and domain.lower == 0 and (closed or not domain.lower_closed):
        return domain
    plain = shape_of(bound) is Shape.SCALAR and not bound.has(variable, Where, Indicator, sp.oo)
    if not plain or domain.lower != 0 or domain.structure is not Structure.BOX:
        raise FormulaError(
            "we lack this bound on a sum: entries that start at 0 can have one upper bound on it, "
            f"as in `positive_vector, total({variable}) < 1`"
        )
    if domain.upper != sp.oo and not (domain.upper - bound).is_nonnegative:
        raise FormulaError("we lack domains that bound both the entries and their sum from above")
    if domain.integer:
        bound, closed = _integer_bound(bound, closed, -1), True
    if bound.is_nonpositive:
        raise FormulaError(f"the bound on the sum must be positive, not {bound}")
    return replace(
        domain, upper=sp.oo, upper_closed=closed, structure=Structure.CORNER, total=bound
    )


def _check_not_empty(domain: Domain) -> None:
    width = domain.upper - domain.lower
    if width.is_zero and domain.lower_closed and domain.upper_closed:
        raise FormulaError(f"the domain holds the single value {domain.lower}")
    if width.is_extended_nonpositive:
        raise FormulaError(f"the domain is empty: it runs from {domain.lower} to {domain.upper}")

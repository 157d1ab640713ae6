"""Judge a printed support or domain: it must hold the true set, and nothing more.

A continuous set is judged on its interior, so a witness is never on the edge of either set.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.conditions import Condition, Domain, Structure
from expfam_generator.algebra.normalise import normalise
from expfam_generator.algebra.tensors import Shape, inner, shape_of, symbol, total
from expfam_generator.card.cells import Cell, Region
from expfam_generator.card.published import signature
from expfam_generator.derive.model import Derivation
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.errors import CardError
from expfam_generator.verify.model import CellVerdict, Content, Counterexample, Verdict
from expfam_generator.verify.published.points import DIGITS
from expfam_generator.verify.published.text import as_text, number_text
from expfam_generator.verify.published.witness import Set, find_witness


def judge_set(cell: Cell, derivation: Derivation, simplifier: Simplifier) -> CellVerdict:
    """Compare the two descriptions exactly, and failing that look for a point in only one set."""
    card = derivation.card
    assert cell.region is not None
    printed, right = cell.region, _true_region(cell, derivation)
    coordinates = signature(card, cell.row)[0]
    subjects = {
        coordinate: next((key for key in printed.domains if key.has(coordinate)), coordinate)
        for coordinate in coordinates
    }
    # A source may use a function of a coordinate in its place, such as the square of a scale.
    names = {
        subject: subject if subject.is_Symbol else symbol(as_text(subject), shape_of(subject))
        for subject in subjects.values()
    }
    for coordinate, subject in subjects.items():
        if subject != coordinate:
            carried = _carried(right, coordinate, subject, simplifier)
            if carried is None:
                cause = (
                    f"cannot find the range of {as_text(subject)}; give the domain of "
                    f"{coordinate} itself"
                )
                raise CardError.at(card, cell.key, cause)
            right = carried
    content = _content(printed)
    sets = _as_set(printed, names), _as_set(_turned(right, printed, cell.row), names)
    if _same(*sets):
        return CellVerdict(cell.source, cell.row, Verdict.PROVED, content)
    places = {name: subject.xreplace(derivation.at_source) for subject, name in names.items()}
    free = card.data if cell.row == "support" else card.parameters
    witness = find_witness(card, *sets, free, places)
    if witness is None:
        return CellVerdict(cell.source, cell.row, Verdict.CHECKED, content)
    shown = {name: subject for subject, name in names.items()}
    point = {shown.get(key, key): number_text(value, DIGITS // 2) for key, value in witness.items()}
    sides = ("included" if item.holds(witness) else "excluded" for item in sets)
    example = Counterexample(point, *sides)
    truth = _content(right)
    return CellVerdict(cell.source, cell.row, Verdict.REFUTED, content, truth, example)


def _true_region(cell: Cell, derivation: Derivation) -> Region:
    card = derivation.card
    if cell.row in ("support", "source_domain"):
        variables = card.data if cell.row == "support" else card.parameters
        return Region({item.symbol: item.domain for item in variables})
    conditions = getattr(derivation, cell.row)
    if conditions is None:
        cause = "cannot be judged: no rule finds this domain; state it under `expectation_domain`"
        raise CardError.at(card, cell.key, cause)
    return Region(conditions=conditions)


def _carried(
    region: Region, coordinate: sp.Symbol, subject: sp.Expr, simplifier: Simplifier
) -> Region | None:
    """The region with a monotone function in place of a coordinate; None if it is not one."""
    domains = dict(region.domains)
    domain = domains.pop(coordinate, None)
    if domain is None or domain.shape is not Shape.SCALAR or domain.integer:
        return None
    if any(sp.Tuple(other.lower, other.upper).has(coordinate) for other in domains.values()):
        return None
    if subject.atoms(sp.Function) - subject.atoms(sp.exp, sp.log):
        return None
    direction = simplifier.sign(simplifier.tidy(subject.diff(coordinate)))
    if direction is None or subject.free_symbols != {coordinate}:
        return None
    ends = [
        sp.limit(subject, coordinate, domain.lower, "+"),
        sp.limit(subject, coordinate, domain.upper, "-"),
    ]
    lower, upper = ends[::direction]
    return Region({**domains, subject: Domain(lower=lower, upper=upper)})


def _turned(right: Region, printed: Region, row: str) -> Region:
    """An angle may be printed on any one turn, and a parameter on the whole line too."""
    domains = dict(right.domains)
    for subject, domain in right.domains.items():
        if domain.structure is Structure.CIRCLE:
            own = [c for c in printed.conditions if subject in (c.smaller, c.larger)]
            other = printed.domains.get(subject, Domain())
            lower = next((c.smaller for c in own if c.larger == subject), other.lower)
            upper = next((c.larger for c in own if c.smaller == subject), other.upper)
            if upper - lower == 2 * sp.pi or (row != "support" and -lower == upper == sp.oo):
                domains[subject] = Domain(lower=lower, upper=upper)
    return replace(right, domains=domains)


def _bounds(subject: sp.Expr, domain: Domain) -> Iterator[Condition]:
    if domain.structure is Structure.POSITIVE_DEFINITE:
        yield Condition(sp.S.Zero, subject)
    if domain.lower != -sp.oo:
        yield Condition(domain.lower, subject)
    if domain.upper != sp.oo:
        yield Condition(subject, domain.upper)


def _surfaces(subject: sp.Expr, domain: Domain) -> Iterator[sp.Eq]:
    if domain.structure is Structure.SIMPLEX:
        yield sp.Eq(total(subject), domain.total, evaluate=False)
    elif domain.structure is Structure.SPHERE:
        yield sp.Eq(inner(subject, subject), 1, evaluate=False)


def _as_set(region: Region, names: Mapping[sp.Expr, sp.Symbol]) -> Set:
    margins = [condition.margin for condition in region.conditions]
    zeros, whole = [], []
    for subject, domain in region.domains.items():
        name = names[subject]
        # Half a step outside an integer bound, no integer is on the edge.
        slack = sp.S.Half if domain.integer else sp.S.Zero
        margins += [bound.margin + slack for bound in _bounds(name, domain)]
        zeros += [surface.lhs - surface.rhs for surface in _surfaces(name, domain)]
        whole += [name] * domain.integer
    return Set(tuple(margins), tuple(zeros), frozenset(whole))


def _same(first: Set, second: Set) -> bool:
    """Whether the two have the same conditions, up to a positive factor on each.

    The card's `Simplifier` is of no use here: it takes the true domains for granted.
    """

    def form(item: Set) -> tuple[object, ...]:
        margins = {normalise(margin).as_content_primitive()[1] for margin in item.margins}
        return margins, set(item.zeros), item.whole

    return form(first) == form(second)


def _content(region: Region) -> Content:
    """A set as conditions, equations and lists of whole numbers. What is left unsaid is real."""
    parts = [part for pair in region.domains.items() for part in _statements(*pair)]
    return (*parts, *region.conditions) or ("all real values",)


def _statements(subject: sp.Expr, domain: Domain) -> Iterator[sp.Eq | Condition | str]:
    if domain.integer:
        each = "each " if domain.shape.rank else ""
        yield f"{each}{as_text(subject)} = {', '.join(_integers(domain.lower, domain.upper))}"
    else:
        yield from _bounds(subject, domain)
    yield from _surfaces(subject, domain)


def _integers(lower: sp.Expr, upper: sp.Expr) -> list[str]:
    if lower == -sp.oo:
        ends = ["-1", "0", "1", "..."] if upper == sp.oo else map(as_text, (upper - 1, upper))
        return ["...", *ends]
    first = [as_text(lower), as_text(lower + 1)]
    if upper == sp.oo:
        return [*first, "..."]
    return first if upper - lower == 1 else [*first, "...", as_text(upper)]

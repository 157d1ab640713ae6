"""Domains and conditions, as memberships and inequalities."""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.conditions import Condition, Domain, Structure
from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import RowTotals, Shape, shape_of, total
from expfam_generator.card.cells import Region
from expfam_generator.typeset.formula.measure import fenced
from expfam_generator.typeset.formula.printer import Printer
from expfam_generator.typeset.formula.spelling import spelled


def inline(printer: Printer, item: sp.Basic | Condition) -> str:
    """A formula, an equation or a condition, term for term as it stands."""
    card = printer.notation.card
    if isinstance(item, Condition):
        return printer.inequality(spelled(item.smaller, card), spelled(item.larger, card))
    if isinstance(item, sp.Eq):
        return " = ".join(inline(printer, side) for side in item.args)
    return printer.write(spelled(item, card))


def membership(printer: Printer, symbol: sp.Symbol, domain: Domain) -> list[str]:
    """The statements that put a symbol in its domain."""
    name, shape = printer.write(symbol), domain.shape
    if domain.structure is Structure.POSITIVE_DEFINITE:
        return [rf"{name} \succ 0"]
    if domain.structure is Structure.CORRELATION:
        return [rf"{name} \succ 0", rf"\operatorname{{diag}}({name}) = 1"]
    if domain.structure is Structure.CORNER:
        sign = r"\le" if domain.upper_closed else "<"
        below = f"{printer.write(total(symbol))} {sign} {inline(printer, domain.total)}"
        return [*membership(printer, symbol, replace(domain, structure=Structure.BOX)), below]
    if domain.structure is Structure.CIRCLE:
        return [rf"-\pi < {name} \le \pi"]
    axes = r" \times ".join(map(printer.script, shape.axes))
    space = rf"{name} \in \mathbb{{R}}" + f"^{{{axes}}}" * bool(shape.rank)
    if shape.is_square:
        return [space]
    if domain.structure is Structure.SPHERE:
        return [space, rf"\lVert {name}\rVert = 1"]
    if domain.structure is Structure.SIMPLEX and domain.integer and domain.upper == sp.oo:
        domain = replace(domain, upper=domain.total)
    bounds = _bounds(printer.by_entry(shape) if shape.rank else printer, symbol, domain)
    if domain.structure is Structure.SIMPLEX and shape is Shape.RECTANGLE:
        return [space, bounds, f"{printer.by_entry().write(RowTotals(symbol))} = 1"]
    if domain.structure is Structure.SIMPLEX:
        return [bounds, f"{printer.write(total(symbol))} = {inline(printer, domain.total)}"]
    if shape.rank and bounds:
        return [bounds] if domain.integer else [space, bounds]
    return [bounds or space]


def bound(printer: Printer, end: sp.Expr) -> str:
    """An end of a domain, with any max or min by its name."""
    named = end.replace(Where, lambda *parts: sp.Function(Where(*parts).extreme)(*parts[1:]))
    return inline(printer, named)


def _bounds(printer: Printer, symbol: sp.Symbol, domain: Domain) -> str:
    name = printer.write(symbol)
    lower, upper = (bound(printer, end) for end in (domain.lower, domain.upper))
    has_lower, has_upper = domain.lower != -sp.oo, domain.upper != sp.oo
    if domain.integer:
        return rf"{name} \in {_integers(printer, domain)}"
    below = r"\le" if domain.lower_closed else "<"
    above = r"\le" if domain.upper_closed else "<"
    if has_lower and has_upper:
        return f"{lower} {below} {name} {above} {upper}"
    if has_lower:
        return name + (r" \ge " if domain.lower_closed else " > ") + lower
    return f"{name} {above} {upper}" if has_upper else ""


def _integers(printer: Printer, domain: Domain) -> str:
    lower, upper = domain.lower, domain.upper
    items: list[sp.Expr | None]
    if lower == -sp.oo and upper == sp.oo:
        return r"\mathbb{Z}"
    if lower == -sp.oo:
        items = [None, upper - 1, upper]
    elif upper == sp.oo:
        items = [lower, lower + 1, *([lower + 2] if lower.is_number else []), None]
    elif upper - lower in (0, 1, 2, 3):
        items = [lower + step for step in range(int(upper - lower) + 1)]
    else:
        items = [lower, lower + 1, None, upper]
    texts = [r"\ldots" if item is None else bound(printer, item) for item in items]
    return r"\{" + ", ".join(texts) + r"\}"


def product(printer: Printer, quoted: Region) -> str:
    """A quoted set as a product of lines, half-lines and intervals; nothing if it is not one."""
    names, factors = [], []
    for subject, domain in quoted.domains.items():
        if domain.structure is not Structure.BOX or domain.shape.rank > 1 or domain.atoms:
            return ""
        if domain.integer:
            natural = (domain.lower, domain.upper) == (1, sp.oo)
            factors.append(r"\mathbb{N}^{+}" if natural else _integers(printer, domain))
            names.append(inline(printer.by_entry() if domain.shape.rank else printer, subject))
            continue
        factor = _interval(printer, domain)
        if domain.shape.rank:
            factor = f"({factor})" if factor.endswith(("+}", "-}")) else factor
            factor += f"^{{{printer.script(domain.shape.length)}}}"
        names.append(inline(printer, subject))
        factors.append(factor)
    if quoted.conditions or not names:
        return ""
    point = f"({', '.join(names)})" if names[1:] else names[0]
    return rf"{point} \in " + r" \times ".join(factors)


def _interval(printer: Printer, domain: Domain) -> str:
    ends = domain.lower, domain.upper
    signs = {(-sp.oo, sp.oo): "", (0, sp.oo): "^{+}", (-sp.oo, 0): "^{-}"}
    if ends in signs and not (domain.lower_closed or domain.upper_closed):
        return r"\mathbb{R}" + signs[ends]
    inside = ", ".join(inline(printer, end) for end in ends)
    return fenced(inside, "(["[domain.lower_closed], ")]"[domain.upper_closed])


def region(
    printer: Printer, blocks: Sequence[sp.Symbol], conditions: Sequence[Condition]
) -> list[str]:
    """The set that the conditions cut out: bounds on single blocks first, then those that join."""
    domains = {block: Domain(shape_of(block)) for block in blocks}
    joint = [condition for condition in conditions if not _narrow(domains, condition)]
    sides = {side for condition in joint for side in (condition.smaller, condition.larger)}
    statements = []
    for block, domain in domains.items():
        if block not in sides or domain not in (Domain(), Domain(Shape.MATRIX)):
            statements += membership(printer, block, domain)
    return statements + [inline(printer, condition) for condition in joint]


def _narrow(domains: dict[sp.Symbol, Domain], condition: Condition) -> bool:
    """Enter a condition as a bound on one block, if that is what it is."""
    margin = condition.margin
    found = margin.free_symbols & domains.keys()
    if len(found) != 1:
        return False
    (block,) = found
    constant, varying = margin.as_independent(block, as_Add=True)
    slope, domain = varying / block, domains[block]
    if not slope.is_Rational:
        return False
    if domain.shape.is_square:
        if constant == 0 and slope > 0:
            domains[block] = replace(domain, structure=Structure.POSITIVE_DEFINITE)
        return bool(constant == 0 and slope > 0)
    if slope > 0 and domain.lower == -sp.oo:
        domains[block] = replace(domain, lower=-constant / slope)
    elif slope < 0 and domain.upper == sp.oo:
        domains[block] = replace(domain, upper=-constant / slope)
    return domains[block] is not domain

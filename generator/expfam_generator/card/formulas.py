"""Read the formulas that define a family, and the optional ones that describe it."""

from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.atoms import with_zero_log_zero
from expfam_generator.algebra.conditions import Condition
from expfam_generator.algebra.indicators import Indicator
from expfam_generator.algebra.special import Where
from expfam_generator.algebra.tensors import Shape, shape_of, spread_shape, symbol, tagged
from expfam_generator.card.complexes import SUFFIXES, Complex, split
from expfam_generator.card.domains import excludes
from expfam_generator.card.expressions import parse_comparisons
from expfam_generator.card.guards import check_value
from expfam_generator.card.model import Card
from expfam_generator.card.reader import Node
from expfam_generator.card.scopes import Scope, scope_of, source_scope, symbols_of
from expfam_generator.card.variables import named_entries
from expfam_generator.errors import CardError


def read_natural(node: Node, card: Card) -> dict[sp.Symbol, sp.Expr]:
    """Each block of theta, which takes the shape of its formula."""
    natural = {}
    for name, entry in named_entries(node, card).items():
        value = source_scope(card).read(entry, paired=True)
        if not value.has(*symbols_of(card.parameters)):
            raise entry.error("this is constant; move its term of <t, theta> into k")
        if shape_of(value) is Shape.FLIPPED:
            raise entry.error("a rectangular block is rows by d; transpose this one, and its t")
        if isinstance(value, Complex):
            for suffix, part in zip(SUFFIXES, value.args, strict=True):
                natural[symbol(name + suffix, shape_of(value))] = part
        else:
            natural[symbol(name, shape_of(value))] = value
    for parameter in card.parameters:
        if not any(value.has(parameter.symbol) for value in natural.values()):
            cause = "no natural parameter depends on it; use it, or move it under `fixed`"
            raise CardError.at(card, f"parameters.{parameter.name}", cause)
    return natural


def _data_scope(card: Card, key: str) -> Scope:
    rule = f"{key} may use only the observation and fixed parameters"
    scope = scope_of(card, symbols_of(card.data), rule)
    advice = (
        "; so this is probably not an exponential family, though moving it under `fixed` may help"
    )
    needed = {v.name: scope.misplaced[v.name] + advice for v in card.parameters}
    return replace(scope, misplaced={**scope.misplaced, **needed})


def _of_data(card: Card, key: str, node: Node, shape: Shape | None = None) -> sp.Expr:
    value = _data_scope(card, key).read(node, shape, piecewise=True, paired=shape is None)
    if value.has(sp.oo, -sp.oo):
        raise node.error(
            "this formula must be finite: it cannot use inf; narrow the support instead"
        )
    # A single real number has no mass, and its density is a limit anyway.
    for part in (part for part in card.data if part.domain.integer):
        domain = part.domain
        for point in dict.fromkeys((domain.lower, domain.upper, sp.S.Zero)):
            if not (point.is_infinite or point.has(Where) or excludes(domain, point, {})):
                value = with_zero_log_zero(value, part.symbol, point)
    return value


def read_t(node: Node, card: Card) -> tuple[sp.Expr, ...]:
    """The sufficient statistic: a block for each block of theta, of the same shape."""
    data = symbols_of(card.data)
    values = [(entry, _of_data(card, "t", entry)) for entry in node.entries()]
    parts = [(e, part) for e, v in values for part in (v.args if isinstance(v, Complex) else [v])]
    entries, blocks = [entry for entry, _ in parts], tuple(part for _, part in parts)
    if len(blocks) != len(card.theta):
        raise node.error(
            f"t and theta differ in length: t has {len(blocks)} and `natural` has "
            f"{len(card.theta)} ({', '.join(theta.name for theta in card.theta)})"
        )
    for entry, block, theta in zip(entries, blocks, card.theta, strict=True):
        if not block.has(*data):
            raise entry.error("this does not depend on the observation, so t is not minimal")
        if shape_of(block) is not shape_of(theta):
            raise entry.error(
                f"t and theta differ in shape: this is {shape_of(block).value}, and {theta} is "
                f"{shape_of(theta).value}"
            )
    return blocks


def read_log_normalizer(node: Node, card: Card) -> sp.Expr:
    """F, which uses every block of theta."""
    blocks = ", ".join(theta.name for theta in card.theta)
    scope = scope_of(card, card.theta, f"F may use only {blocks} and fixed parameters")
    value = scope.read(node, Shape.SCALAR)
    for theta in card.theta:
        if not value.has(theta):
            raise node.error(f"F does not depend on {theta}, so it cannot normalise the density")
    return value


def read_carrier(node: Node, card: Card) -> sp.Expr:
    """k, the logarithm of the carrier measure."""
    return _of_data(card, "k", node, Shape.SCALAR)


def one_per_part(node: Node, card: Card) -> tuple[Node, ...]:
    """The entries of a key that has a formula for each part of the observation."""
    entries = node.entries()
    if len(entries) != len(card.data):
        parts = ", ".join(part.name for part in card.data)
        raise node.error(f"expected one formula for each of ({parts}), found {len(entries)}")
    return entries


def read_mean(node: Node, card: Card) -> tuple[sp.Expr, ...]:
    """The mean of each part of the observation."""
    if card.is_complex and len(entries := node.entries()) == 1:
        shape = card.data[0].domain.shape
        return split(source_scope(card).read(entries[0], shape, piecewise=True, paired=True))
    return tuple(
        source_scope(card).read(entry, part.domain.shape, piecewise=True)
        for entry, part in zip(one_per_part(node, card), card.data, strict=True)
    )


def read_variance(node: Node, card: Card) -> sp.Expr:
    """The variance of a scalar, or a matrix for a vector or a matrix."""
    if len(card.data) > 1:
        raise node.error("an observation with parts takes no variance")
    shape = spread_shape(card.data[0].domain.shape)
    return source_scope(card).read(node, shape, piecewise=True)


def read_mean_k(node: Node, card: Card) -> sp.Expr:
    """The mean of k(x)."""
    return source_scope(card).read(node, Shape.SCALAR, piecewise=True)


def distance_scope(card: Card) -> Scope:
    """The scope of a formula in the source parameters of two members."""
    pair = [tagged(v.symbol, tag) for tag in "pq" for v in card.parameters]
    rule = f"a distance may use only {', '.join(s.name for s in pair)} and fixed parameters"
    return scope_of(card, pair, rule)


def read_distance(node: Node, card: Card) -> sp.Expr:
    """The Fisher-Rao distance."""
    return distance_scope(card).read(node, Shape.SCALAR)


def read_stable_distance(node: Node, card: Card) -> sp.Expr:
    """Another form of the Fisher-Rao distance."""
    if card.fisher_rao is None:
        raise node.error("this is another form of `fisher_rao`, which is missing")
    return read_distance(node, card)


def read_expectation_domain(node: Node, card: Card) -> tuple[Condition, ...]:
    """Strict inequalities in the blocks of eta."""
    blocks = ", ".join(eta.name for eta in card.eta)
    scope = scope_of(card, card.eta, f"this domain may use only {blocks} and fixed parameters")
    conditions = []
    for entry in node.entries():
        with entry.blame():
            for link in parse_comparisons(entry.text(), scope.names, None, scope.misplaced):
                if link.relation != "<":
                    raise entry.error("the expectation domain is open: compare with < or >")
                if link.left is -sp.oo or link.right is sp.oo:
                    continue
                condition = Condition(link.left, link.right)
                margin = check_value(condition.margin)
                if not margin.has(*card.eta) or margin.has(Where, Indicator, -sp.oo):
                    raise entry.error(f"each inequality must bound {blocks}, without where")
                conditions.append(condition)
    return tuple(conditions)

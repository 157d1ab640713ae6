"""Coordinates for each kind of domain, in float64.

A chart describes a part of the data by nodes from a fixed rule (counts, signs, directions), by
free coordinates that range over the real line, and by coordinates in which the log density is
hoped to be quadratic once the others are given. The measure is Lebesgue's on the free entries
(the first d - 1 of a simplex, the upper triangle of a matrix), area on a sphere, or counting.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.tensors import Shape, shape_of
from expfam_generator.card.model import Variable
from expfam_generator.reference.coordinates import from_line
from expfam_generator.reference.evaluate import Number, evaluate_all
from expfam_generator.reference.functions import FLOAT, floats
from expfam_generator.reference.integrate.integrand import Integrand
from expfam_generator.reference.matrices import inverse
from expfam_generator.reference.points import lengths

#: The most nodes that one rule may have; a few hundred megabytes with their features.
MOST_NODES = 1_500_000

Rule = tuple[Number, Number]  # nodes as rows, and the logarithms of their weights


class TooManyNodes(OverflowError):
    """A rule would have more than `MOST_NODES` nodes."""


def product(*rules: Rule) -> Rule:
    """Every combination of a node from each rule, side by side."""
    nodes, logs = np.zeros((1, 0)), np.zeros(1)
    for more, more_logs in rules:
        if len(nodes) * len(more) > MOST_NODES:
            raise TooManyNodes
        nodes = np.hstack([np.repeat(nodes, len(more), axis=0), np.tile(more, (len(nodes), 1))])
        logs = np.add.outer(logs, more_logs).ravel()
    return nodes, logs


def _listed(values: Number) -> Rule:
    return floats(values)[:, None], np.zeros(len(values))


def _order(level: int) -> int:
    return int(20 * 1.4**level)


@dataclass(frozen=True)
class Chart:
    """`place(listed, free, quadratic)` gives the part's entries and the log Jacobian, by rows."""

    place: Callable[[Number, Number, Number], tuple[Number, Number]]
    listed: int = 0
    free: int = 0
    quadratic: int = 0
    rule: Callable[[int], Rule] = lambda level: product()  # the listed nodes, finer at each level


def _enumerated(length: int, rule: Callable[[int], Rule]) -> Chart:
    return Chart(lambda listed, free, quadratic: (listed, 0.0), listed=length, rule=rule)


def _integers(lower: Number, upper: Number, total: float | None) -> Chart:
    def rule(level: int) -> Rule:
        reach = 2 * _order(level)
        ranges = []
        for a, b in zip(np.ceil(lower), np.floor(upper), strict=True):
            first = a if np.isfinite(a) else min(b, 0) - reach
            last = b if total is None else min(b, total)
            last = last if np.isfinite(last) else max(a, 0) + reach
            if last - first > MOST_NODES:
                raise TooManyNodes
            ranges.append(_listed(np.arange(first, last + 1)))
        if total is None:
            return product(*ranges)
        head, logs = product(*ranges[:-1])
        rest = total - head.sum(axis=1)
        kept = (rest >= 0) & (rest <= upper[-1])
        return np.column_stack([head, rest])[kept], logs[kept]

    return _enumerated(len(lower), rule)


def _circle(level: int) -> Rule:
    nodes, weights = np.polynomial.legendre.leggauss(2 * _order(level))
    return np.pi * nodes[:, None], np.log(np.pi * weights)


def _sphere(length: int, level: int) -> Rule:
    """Equal steps in longitude, and a Gauss-Gegenbauer rule in each further axis."""
    order = _order(level)
    if length == 2:
        angles = np.pi * (np.arange(2 * order) + 0.5) / order
        nodes = np.column_stack([np.cos(angles), np.sin(angles)])
        return nodes, np.full(2 * order, np.log(np.pi / order))
    heights, weights = special.roots_gegenbauer(order, (length - 2) / 2)
    nodes, logs = product(_sphere(length - 1, level), (heights[:, None], np.log(weights)))
    nodes[:, :-1] *= np.sqrt(1 - nodes[:, -1:] ** 2)
    return nodes, logs


def _simplex(length: int, total: float) -> Chart:
    def place(listed: Number, free: Number, quadratic: Number) -> tuple[Number, Number]:
        logs = special.log_softmax(np.pad(free, ((0, 0), (0, 1))), axis=1)
        return total * np.exp(logs), logs.sum(axis=1) + (length - 1) * np.log(total)

    return Chart(place, free=length - 1)


def _box(lower: Number, upper: Number) -> Chart:
    def place(listed: Number, free: Number, quadratic: Number) -> tuple[Number, Number]:
        pairs = [from_line(*entry, FLOAT) for entry in zip(free.T, lower, upper, strict=True)]
        x, slopes = zip(*pairs, strict=True)
        return np.column_stack(x), np.log(slopes).sum(axis=0)

    return Chart(place, free=len(lower))


def _orthants(corner: Number) -> Chart:
    """Logarithms of the distances from a corner, in which |x| and norm(x) are smooth."""
    length = len(corner)
    return Chart(
        lambda signs, free, quadratic: (corner + signs * np.exp(free), free.sum(axis=1)),
        listed=length,
        free=length,
        rule=lambda level: product(*[_listed([-1, 1])] * length),
    )


def _definite(length: int, *, inverted: bool, hopeful: bool) -> Chart:
    """X or its inverse as L D L', with log D free and L below its unit diagonal."""
    rows, columns = np.tril_indices(length, -1)

    def place(listed: Number, free: Number, quadratic: Number) -> tuple[Number, Number]:
        logs = free[:, :length]
        below = quadratic if hopeful else np.sinh(free[:, length:])
        factor = np.tile(np.eye(length), (len(free), 1, 1))
        factor[:, rows, columns] = below
        jacobian = logs @ np.arange(length, 0, -1) + np.log(np.cosh(free[:, length:])).sum(axis=1)
        if inverted:  # inversion has the Jacobian det ** -(d + 1)
            jacobian -= (length + 1) * logs.sum(axis=1)
            factor, logs = inverse(factor, FLOAT).swapaxes(1, 2), -logs
        return (factor * np.exp(logs)[:, None, :]) @ factor.swapaxes(1, 2), jacobian

    if hopeful:
        return Chart(place, free=length, quadratic=len(rows))
    return Chart(place, free=length + len(rows))


def _correlations(length: int) -> Chart:
    """The partial correlations of each column given the earlier ones, as hyperbolic tangents."""
    rows, columns = np.tril_indices(length, -1)

    def place(listed: Number, free: Number, quadratic: Number) -> tuple[Number, Number]:
        partial = np.tile(np.eye(length), (len(free), 1, 1))
        partial[:, rows, columns] = np.tanh(free)
        logs = np.zeros_like(partial)  # of sqrt(1 - partial**2)
        logs[:, rows, columns] = np.log(2) - np.logaddexp(free, -free)
        factor = partial * np.exp(np.cumsum(logs, axis=2) - logs)
        return factor @ factor.swapaxes(1, 2), logs[:, rows, columns] @ (length - columns)

    return Chart(place, free=len(rows))


def _stacked(row: Chart, count: int) -> Chart:
    """The chart of a matrix, from that of one row."""

    def place(*coordinates: Number) -> tuple[Number, Number]:
        pieces = (np.split(columns, count, axis=1) for columns in coordinates)
        rows, jacobians = zip(*map(row.place, *pieces), strict=True)
        return np.stack(rows, axis=1), sum(jacobians)

    return Chart(
        place,
        count * row.listed,
        count * row.free,
        count * row.quadratic,
        rule=lambda level: product(*[row.rule(level)] * count),
    )


def _without_last(chart: Chart) -> Chart:
    def place(*coordinates: Number) -> tuple[Number, Number]:
        entries, jacobian = chart.place(*coordinates)
        return entries[:, :-1], jacobian

    return replace(chart, place=place)


def _corner(part: Variable, integrand: Integrand, length: int) -> Number | None:
    """Where a real part has a kink: at the zero of an affine switch, or else at the origin."""
    others = {item.symbol for item in integrand.card.data} - {part.symbol}
    switches = [item for item in integrand.switches(part.symbol) if not item.has(*others)]
    steps = np.outer(np.arange(3.0), np.ones(length))
    nodes = {part.symbol: steps if part.domain.shape.rank else steps[:, 0]}
    for switch in switches:
        first, second, third = integrand.at((switch,), nodes, FLOAT)
        if np.allclose(second - first, third - second) and np.all(second != first):
            return np.broadcast_to(first / (first - second), length)
        if not first.any():
            return np.zeros(length)
    return None


def charts(part: Variable, integrand: Integrand) -> list[Chart]:
    """The charts of one part, the most efficient first. The last assumes nothing quadratic."""
    domain, values = part.domain, integrand.values
    axes = lengths(domain.shape, values)
    if domain.shape is Shape.RECTANGLE:
        row = replace(part, domain=replace(domain, shape=Shape.VECTOR))
        return [_stacked(chart, axes[0]) for chart in charts(row, integrand)]
    length = axes[-1] if axes else 1
    *bounds, total = map(floats, evaluate_all((domain.lower, domain.upper, domain.total), values))
    lower, upper = (np.broadcast_to(bound, length) for bound in bounds)
    simplex = domain.structure is Structure.SIMPLEX
    if domain.structure is Structure.CORNER:
        ends = np.zeros(length + 1), np.full(length + 1, total)
        whole = _integers(*ends, total) if domain.integer else _simplex(length + 1, total)
        return [_without_last(whole)]
    if domain.structure is Structure.CORRELATION:
        return [_correlations(length)]
    if domain.integer:
        return [_integers(lower, upper, total if simplex else None)]
    if simplex:
        return [_simplex(length, total)]
    if domain.structure is Structure.CIRCLE:
        return [_enumerated(1, _circle)]
    if domain.structure is Structure.SPHERE:
        return [_enumerated(length, lambda level: _sphere(length, level))]
    if domain.shape.is_square:
        options = ((True, False), (True, True), (False, False))
        return [_definite(length, hopeful=h, inverted=i) for h, i in options]
    if np.isfinite(lower).any() or np.isfinite(upper).any():
        return [_box(lower, upper)]
    corner = None if shape_of(part.symbol).rank == 2 else _corner(part, integrand, length)
    if corner is not None:
        return [_orthants(corner)]
    plain = Chart(lambda listed, free, quadratic: (quadratic, 0.0), quadratic=length)
    return [plain, _box(lower, upper)]

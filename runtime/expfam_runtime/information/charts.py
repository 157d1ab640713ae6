"""Maps from all of R^n onto a family, under which an integrand has no edge."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.coordinates import coordinate_count, flattened, positions, unflattened
from expfam_runtime.core.constrained import Corner
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import (
    Domain,
    Interval,
    PositiveDefinite,
    Simplex,
    Vectors,
    is_location,
    resolve,
)
from expfam_runtime.information.points import Point


def _ends(xp: Rung, domain: Any, values: Mapping[str, Value], d: int | None) -> list[Any]:
    """The bounds of a parameter's entries; None for an infinite one."""
    context = {"d": d, **{name: xp.midpoint(value) for name, value in values.items()}}
    bounds = (domain.entries if domain.rank else domain).bounds(context)
    if isinstance(domain, Simplex):
        bounds = 0, resolve(domain.total, context)
    return [None if np.isinf(b).all() else np.asarray(b, float)[..., None] for b in bounds]


def _between(xp: Rung, u: Value, lower: Any, upper: Any) -> tuple[Value, Value]:
    """Entries from the logs of their gaps to a bound, or their logits; and the log Jacobian."""
    if lower is None and upper is None:
        return u, xp.number(0)
    if lower is None or upper is None:
        return (-xp.exp(u) + upper if lower is None else xp.exp(u) + lower), xp.total(u)
    logs = xp.log(xp.number(upper) - lower) - xp.softplus(-u)
    return xp.exp(logs) + lower, xp.total(logs - xp.softplus(u))


@np.errstate(all="ignore")
def _to_line(value: Array, lower: Any, upper: Any) -> Array:
    if lower is None:
        return value if upper is None else np.log(upper - value)
    return np.asarray(np.log(value - lower) - (0 if upper is None else np.log(upper - value)))


def _shares(xp: Rung, u: Value, total: Any, whole: bool) -> tuple[Value, Value]:
    """Each entry takes a share of what is left, which makes powers of the entries independent."""
    left = xp.log(xp.number(total)) - xp.matvec(xp.number(np.tri(u.shape[-1])), xp.softplus(u))
    entries, slope = xp.exp(u + left), xp.total(u + left - xp.softplus(u))
    return (xp.append(entries, xp.exp(left[..., -1])) if whole else entries), slope


def _matrix(xp: Rung, u: Value, d: int) -> tuple[Value, Value]:
    """L L' and the log of the Jacobian. Row i of L is exp(u_ii) times (u_i1, u_i2, ..., 1)."""
    square, i = u[..., positions((d, d), 2)], np.arange(d)
    logs = square[..., i, i]
    root = (square * np.tri(d, k=-1) + np.eye(d)) * xp.exp(logs)[..., None]
    return xp.matmul(root, xp.transpose(root)), (d + 1) * xp.total(logs) + d * np.log(2)


class SourceChart(NamedTuple):
    """A chart through the source parameters. `shapes` are theirs, and `d` is the dimension."""

    shapes: tuple[Shape, ...]
    d: int | None

    @classmethod
    def of(cls, definition: Definition, d: int | None) -> "SourceChart | None":
        """The chart, unless a parameter is of a kind that has none, such as a direction."""
        domains = definition.parameters.values()
        if set(map(type, domains)) <= {Interval, Vectors, Corner, Simplex, PositiveDefinite}:
            return cls(tuple(domain.shape(d) for domain in domains), d)
        return None

    def _parts(self, definition: Definition) -> list[tuple[str, Domain, Shape, int]]:
        return [
            (name, domain, shape, coordinate_count(shape, domain.rank) - (type(domain) is Simplex))
            for (name, domain), shape in zip(
                definition.parameters.items(), self.shapes, strict=True
            )
        ]

    def point(self, family: Point, u: Value, fisher: bool) -> tuple[Point, Value]:
        """The member at u, and the log density over u of d theta, or else of the Fisher volume."""
        xp, definition, values = family.xp, family.definition, dict(family.values)
        total, start = xp.number(0), 0
        for name, domain, shape, count in self._parts(definition):
            own, start = u[..., start : start + count], start + count
            if domain.rank == 2:
                value, slope = _matrix(xp, own, shape[0])
            elif isinstance(domain, Corner | Simplex):
                upper = _ends(xp, domain, values, self.d)[1]
                value, slope = _shares(xp, own, upper, isinstance(domain, Simplex))
            else:
                value, slope = _between(xp, own, *_ends(xp, domain, values, self.d))
            values[name], total = value if domain.rank else value[..., 0], total + slope
        point = Point(xp, definition, values)
        total = total + xp.logdet(definition.fisher.within(xp, values)) / 2
        # The two determinants of the information differ by the square of theta's Jacobian.
        return point, total if fisher else total - _half_logdet(point)

    @np.errstate(all="ignore")
    def position(self, member: Any) -> Array:
        """The u of one member; not finite for a limit member."""
        parts, source = [], member.context
        for name, domain, _, _ in self._parts(member.definition):
            value = np.atleast_1d(source[name])
            if domain.rank == 2:
                scales = (root := np.linalg.cholesky(value)).diagonal()
                square = np.tril(root / scales[:, None], -1) + np.diag(np.log(scales))
                parts.append(square.T[np.triu_indices(len(root))])
            elif isinstance(domain, Simplex):
                parts.append(np.log(value[:-1] / value[::-1].cumsum()[-2::-1]))
            elif isinstance(domain, Corner):
                upper = _ends(FLOATS, domain, source, self.d)[1]
                parts.append(np.log(value / (upper - value.cumsum())))
            else:
                parts.append(_to_line(value, *_ends(FLOATS, domain, source, self.d)))
        return np.concatenate(parts)

    def logarithmic(self, definition: Definition) -> Any:
        """Which coordinates have no units."""
        parts = self._parts(definition)
        return np.concatenate([np.full(n, not is_location(domain)) for _, domain, _, n in parts])


class NaturalChart(NamedTuple):
    """A chart through theta: the shapes of its blocks, and the bounds of each free coordinate."""

    shapes: tuple[Shape, ...]
    ends: tuple[tuple[float | None, float | None], ...]
    #: Whether those bounds are the whole of the natural domain's rule.
    exact: bool

    @classmethod
    def of(
        cls, definition: Definition, fixed: Mapping[str, Any], shapes: Sequence[Shape]
    ) -> "NaturalChart":
        """The chart, with bounds if each margin of the domain is linear in one coordinate."""
        ranks, region = definition.source_to_natural.returns, definition.natural_domain
        size = sum(map(coordinate_count, shapes, ranks))
        ends: list[list[float | None]] = [[None, None] for _ in range(size)]
        unbounded = cls(tuple(shapes), ((None, None),) * size, region is None)
        if region is None or 2 in region.margins.returns:
            return unbounded
        trials = np.vstack([np.zeros(size), np.eye(size), np.sqrt(np.arange(size) + 2)])
        blocks = unflattened(trials, [np.empty(shape) for shape in shapes], ranks)
        with np.errstate(all="ignore"):
            margins = np.column_stack(Point(FLOATS, definition, fixed).at(region.margins, blocks))
            slopes = margins[1:-1] - margins[0]
        linear = np.allclose(margins[-1], margins[0] + trials[-1] @ slopes, 1e-12, 1e-12)
        if not linear or (np.count_nonzero(slopes, axis=0) != 1).any():
            return unbounded
        for i, j in zip(*np.nonzero(slopes), strict=True):
            ends[i][int(slopes[i, j] < 0)] = float(-margins[0, j] / slopes[i, j])
        return cls(tuple(shapes), tuple((lower, upper) for lower, upper in ends), True)

    def point(self, family: Point, u: Value, fisher: bool) -> tuple[Point, Value]:
        """The member at u, and the log density over u of d theta, or else of the Fisher volume."""
        xp, point = family.xp, Point(family.xp, family.definition, family.values)
        parts = [_between(xp, u[..., i, None], *ends) for i, ends in enumerate(self.ends)]
        theta = xp.stack([entry[..., 0] for entry, _ in parts], -1)
        point.theta = unflattened(theta, [np.empty(shape) for shape in self.shapes], point.ranks)
        total = sum(slope for _, slope in parts)
        return point, total + _half_logdet(point) if fisher else total

    def position(self, member: Any) -> Array:
        """The u of one member; not finite for a limit member."""
        theta = flattened(FLOATS, member.natural, member.definition.source_to_natural.returns)
        return np.array([_to_line(v, *ends) for v, ends in zip(theta, self.ends, strict=True)])

    def logarithmic(self, definition: Definition) -> Any:
        """Which coordinates have no units."""
        return np.array([ends != (None, None) for ends in self.ends])


def _half_logdet(point: Point) -> Value:
    return point.xp.logdet(point.smooth(point.definition.hess_F, point.theta)) / 2

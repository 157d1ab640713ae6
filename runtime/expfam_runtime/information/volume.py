"""Integrals over the whole natural space of a family, which normalise its priors.

The variable of integration is u, which ranges over R^n as the source parameters range over their
domains, so that the integrand has no edge. Where there is no such chart, it is theta itself.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.compiler.kernel import compiling
from expfam_runtime.coordinates import flattened, triangle_positions, unflattened
from expfam_runtime.core.constrained import Corner
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Domain, Interval, PositiveDefinite, Simplex, Vectors, is_location, resolve
from expfam_runtime.errors import ConvergenceError, InputError
from expfam_runtime.information.batches import Batch, Extras, at_points, form_of, with_options
from expfam_runtime.information.cubature import LogIntegrand, log_integral, peak_of
from expfam_runtime.information.points import Point
from expfam_runtime.precision.schedule import HIGH, arithmetic

# The absolute error of the log integrand, which is the relative error of the integral.
_FLOOR = 1e-9
# Far enough out for a tail to show its law, and near enough for floats to hold exp(u).
_RADII = np.array([4.0, 16.0, 64.0])
# A search that has no start is running away once a parameter is within exp(-this) of a bound.
_RUNAWAY = 60.0
# Each step of that search takes size**2 values, each with a determinant of this size.
_MOST_COORDINATES = 50


def _is_charted(d: Definition) -> bool:
    """Whether to integrate over u. A sphere has no such chart, and free parameters need none."""
    domains = d.parameters.values()
    charted = set(map(type, domains)) <= {Interval, Vectors, Corner, Simplex, PositiveDefinite}
    return charted and (d.natural_domain is not None or not all(map(is_location, domains)))


def _ends(xp: Rung, domain: Any, values: Mapping[str, Value], d: int | None) -> list[Any]:
    """The bounds of a parameter's entries; None for an infinite one."""
    context = {"d": d, **{name: xp.midpoint(value) for name, value in values.items()}}
    bounds = (domain.entries if domain.rank else domain).bounds(context)
    if isinstance(domain, Simplex):
        bounds = 0, resolve(domain.total, context)
    return [None if np.isinf(b).all() else np.asarray(b, float)[..., None] for b in bounds]


def _placed(xp: Rung, domain: Domain, u: Value, ends: Sequence[Any]) -> tuple[Value, Value]:
    """The entries at some coordinates, and the log of the Jacobian."""
    lower, upper = (None if end is None else xp.number(end) for end in ends)
    if lower is None and upper is None:
        return u, xp.number(0)
    if lower is None or upper is None:
        return (upper - xp.exp(u) if lower is None else lower + xp.exp(u)), xp.total(u)
    if isinstance(domain, Corner | Simplex):
        # Each entry takes a share of what is left, which makes powers of the entries independent.
        left = xp.log(upper) - xp.matvec(xp.number(np.tri(u.shape[-1])), xp.softplus(u))
        entries, slope = xp.exp(u + left), xp.total(u + left - xp.softplus(u))
        last = xp.exp(left[..., -1])
        return (xp.append(entries, last) if isinstance(domain, Simplex) else entries), slope
    logs = xp.log(upper - lower) - xp.softplus(-u)
    return lower + xp.exp(logs), xp.total(logs - xp.softplus(u))


def _matrix(xp: Rung, u: Value, d: int) -> tuple[Value, Value]:
    """L L' and the log of the Jacobian. Row i of L is exp(u_ii) times (u_i1, u_i2, ..., 1)."""
    square, i = u[..., triangle_positions(d)], np.arange(d)
    logs = square[..., i, i]
    root = (square * np.tri(d, k=-1) + np.eye(d)) * xp.exp(logs)[..., None]
    return xp.matmul(root, xp.transpose(root)), (d + 1) * xp.total(logs) + d * np.log(2)


def _count(domain: Domain, d: Any) -> int:
    return int(d * (d + 1) // 2 if domain.rank == 2 else d - isinstance(domain, Simplex) if domain.rank else 1)


def _log_integrand(
    density: Callable[..., Value] | None,
    shapes: tuple[Shape, ...],
    d: Any,
    family: Point,
    centre: Value,
    offset: Value,
    reference: Value,
    *extras: Value,
) -> Value:
    """`density(point, *extras)`, a log density over theta, as one over the chart.

    None stands for the root of the determinant of the information.
    """
    xp, definition, u = family.xp, family.definition, centre + offset
    values = dict(family.values)
    if not _is_charted(definition):
        point = Point(xp, definition, values)
        point.theta = unflattened(u, [np.empty(shape) for shape in shapes], point.ranks)
        if density is not None:
            return density(point, *extras) - reference
        return xp.logdet(point.smooth(definition.hess_F, point.theta)) / 2 - reference
    total, start = -reference, 0
    for name, domain in definition.parameters.items():
        own, start = u[..., start : start + _count(domain, d)], start + _count(domain, d)
        if domain.rank == 2:
            value, slope = _matrix(xp, own, d)
        else:
            value, slope = _placed(xp, domain, own, _ends(xp, domain, values, d))
        values[name], total = value if domain.rank else value[..., 0], total + slope
    point = Point(xp, definition, values)
    total = total + xp.logdet(definition.fisher.within(xp, values)) / 2
    if density is None:
        return total
    # The two determinants of the information differ by the square of theta's Jacobian.
    hessian = point.smooth(definition.hess_F, point.theta)
    return total - xp.logdet(hessian) / 2 + density(point, *extras)


def _mass(formula: Callable[..., Value], family: Point, shift: Value, *values: Value) -> Value:
    return family.xp.exp(formula(family, *values) + shift)


class NaturalSpace:
    """The natural space of one family: each fixed parameter has a single value.

    `shapes` are those of the blocks of theta.
    """

    def __init__(
        self, definition: Definition, fixed: Mapping[str, Any], shapes: Sequence[Shape], d: Any
    ) -> None:
        self._definition, self._shapes, self._d = definition, tuple(shapes), d
        form = form_of(definition, (), only_fixed=True)
        self._family = Batch(form, [np.asarray(fixed[name], float) for name in form.ranks])
        self._origin = flattened(FLOATS, [np.zeros(s) for s in shapes], [len(s) for s in shapes])

    def position(self, source: Mapping[str, Array], theta: Sequence[Array]) -> Array:
        """The coordinates of one member; not finite for a limit member."""
        if not _is_charted(self._definition):
            return np.asarray(flattened(FLOATS, theta, [len(shape) for shape in self._shapes]))
        parts = []
        for name, domain in self._definition.parameters.items():
            value = np.atleast_1d(source[name])
            if domain.rank == 2:
                root = np.linalg.cholesky(value)
                square = np.tril(root / root.diagonal()[:, None], -1)
                parts.append((square + np.diag(np.log(root.diagonal()))).T[np.triu_indices(self._d)])
                continue
            lower, upper = _ends(FLOATS, domain, source, self._d)
            taken = value.cumsum() if isinstance(domain, Corner) else value
            with np.errstate(all="ignore"):
                if isinstance(domain, Simplex):
                    parts.append(np.log(value[:-1] / value[::-1].cumsum()[-2::-1]))
                elif lower is None:
                    parts.append(value if upper is None else np.log(upper - value))
                else:
                    room = 1 if upper is None else upper - taken
                    parts.append(np.log(value - lower) - np.log(room))
        return np.concatenate(parts)

    def log_total(
        self,
        title: str,
        density: Callable[..., Value] | None = None,
        extras: Extras = (),
        start: Array | None = None,
        distant: bool = False,
    ) -> Value:
        """The log of the integral of exp(density(point, *extras)) over theta, as a number of Arb.

        With no `density` it is the Fisher volume. `start` is a `position` near the peak, which
        also vouches that the integral is finite. Without one, the tails are first looked at from
        the origin, unless the density may be `distant` from it. `title` names the prior in errors.
        """
        formula = with_options(_log_integrand, density, self._shapes, self._d)
        first = self._origin if start is None else start
        function = partial(self._logs, formula, [self._at(formula, first, extras), *extras])
        improper = InputError(f"{title} is improper: its integral over the family is infinite")
        # Where theta is free, a log-concave density with no mode rises for ever.
        free = self._definition.natural_domain is None
        if start is None and (free if distant else self._spreads(function)):
            raise improper
        try:
            if len(first) > _MOST_COORDINATES:
                raise ConvergenceError(f"{len(first)} dimensions are too many to integrate over")
            limits = self._limits() if start is None else np.full(len(first), np.inf)
            if (peak := peak_of(function, first, limits)) is None:
                raise improper if start is None else ConvergenceError("its peak was not found")
            extras = [self._at(formula, peak[0], extras), *extras]
            function = partial(self._logs, formula, extras)
            rest = log_integral(function, partial(self._masses, formula, extras, peak[0]), *peak)
        except ConvergenceError as cause:
            raise ConvergenceError(f"{title} cannot be normalised: {cause}") from None
        with arithmetic(HIGH):
            return extras[0][0] + rest

    def _at(self, formula: Callable[..., Value], u: Array, extras: Extras) -> tuple[Value, int]:
        """The log integrand at a point, as an extra. What it leaves elsewhere fits in floats."""
        with arithmetic(HIGH) as xp:
            family = self._family.form.point(xp, [*map(xp.number, self._family.arrays)])
            given = map(xp.number, (u, 0 * u, 0, *(value for value, _ in extras)))
            value = xp.exact(formula(family, *given))
            return value if np.isfinite(xp.midpoint(value)) else xp.number(0), 0

    def _logs(
        self, formula: Callable[..., Value], extras: Extras, centre: Array, offsets: Array
    ) -> Array:
        own = [(centre, 1), (offsets, 1), *extras]
        with compiling(False):  # The extras are more precise than floats.
            (values,) = at_points(formula, self._family, extras=own, floor=_FLOOR)
        return np.where(values < np.inf, values, -np.inf)

    def _masses(
        self,
        formula: Callable[..., Value],
        extras: Extras,
        centre: Array,
        offsets: Array,
        shifts: Any,
        error: float,
    ) -> Array:
        own, mass = [(shifts, 0), (centre, 1), (offsets, 1), *extras], with_options(_mass, formula)
        with compiling(False):
            (values,) = at_points(
                mass, self._family, extras=own, tolerance=max(_FLOOR, error), floor=error
            )
        return np.where(values < np.inf, values, 0.0)

    def _limits(self) -> Array:
        """How far a search may go in each coordinate. Those with units may be of any size."""
        if not _is_charted(self._definition):
            return np.full(len(self._origin), np.inf)
        parts = [
            np.full(_count(domain, self._d), np.inf if is_location(domain) else _RUNAWAY)
            for domain in self._definition.parameters.values()
        ]
        return np.concatenate(parts)

    def _spreads(self, function: LogIntegrand) -> bool:
        """Whether the integrand falls along some axis as a power that is too slow, or not at all."""
        size, units = len(self._origin), np.ones(len(self._origin))
        if not _is_charted(self._definition):  # If t has small units, then theta has large ones.
            blocks = [np.zeros(shape) for shape in self._shapes]
            named = dict(zip(self._definition.theta, blocks, strict=True)) | self._family.named
            with np.errstate(all="ignore"):
                units = np.fmax(1, self._definition.hess_F.blocks(named)[0].diagonal() ** -0.5)
        for axis in np.concatenate([np.diag(units), -np.diag(units)]):
            with np.errstate(all="ignore"):
                early, late = -np.diff(function(self._origin, np.outer(_RADII, axis)))
            # A power falls by equal amounts, and an exponential by four times as much each time.
            if late <= min(size * np.log(4), max(2 * early, 0)) + 1e-6:
                return True
        return False

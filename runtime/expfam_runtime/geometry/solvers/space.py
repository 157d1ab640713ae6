"""Theta and eta as plain vectors, in an arithmetic that is precise enough for a solver.

Theta packs into its free coordinates. Eta packs into the gradient of F in those, in which the
entries off the diagonal of a matrix count twice, so that <theta, eta> is a plain inner product.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from expfam_runtime.arithmetic import BALLS, FLOATS, Array, Rung, Value, trapping
from expfam_runtime.arithmetic.derived import DerivedOperations
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.coordinates import (
    coordinate_count,
    free_entries,
    multiplicities,
    occurrences,
    unflattened,
)
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.formula import BaseFormula
from expfam_runtime.family import Family
from expfam_runtime.geometry.members import Source, picked
from expfam_runtime.information.points import Point
from expfam_runtime.precision.schedule import SINGLE, above_float64, arithmetic


class Noise(NamedTuple):
    """What rounding does to each point, as a length, and to its metric, relatively."""

    length: Array
    metric: Array


def block_shapes(like: Family) -> tuple[Shape, ...]:
    """The shape of each block of theta. A vector may be shorter than the family's dimension."""
    formula = like.definition.source_to_natural
    domains = like.definition.domains
    nothing = {name: np.zeros((0, *kind.shape(like.dimension))) for name, kind in domains.items()}
    blocks = zip(formula.within(FLOATS, nothing), formula.returns, strict=True)
    return tuple(block.shape[block.ndim - abs(rank) :] for block, rank in blocks)


def order(like: Family) -> int:
    """The number of free coordinates of theta."""
    return sum(map(coordinate_count, block_shapes(like), like.definition.source_to_natural.returns))


@dataclass(frozen=True)
class Space:
    """The formulas of a family on packed points, one to a row, beside their fixed parameters."""

    definition: Definition
    shapes: tuple[Shape, ...]
    xp: Rung
    fixed: Source

    @property
    def bounded(self) -> "Space":
        """The same space, in an arithmetic of this precision that bounds its errors."""
        return replace(self, xp=BALLS) if self.xp is FLOATS else self

    def take(self, rows: Any) -> "Space":
        """The space for some of the rows."""
        return replace(self, fixed=picked(self.fixed, rows)) if self.fixed else self

    def rounded(self, value: Value) -> Value:
        """A value of any arithmetic in this one, without its radius."""
        return self.xp.exact(self.xp.number(value))

    def joined(self, parts: Sequence[Value], axis: int = 0) -> Value:
        """Concatenate values."""
        return cast(DerivedOperations, self.xp).join(lambda *a: np.concatenate(a, axis), *parts)

    def replaced(self, whole: Value, rows: Any, part: Value) -> Value:
        """`whole` with the given rows replaced by those of `part`."""
        count = whole.shape[0]
        index = np.arange(count)
        index[rows] = count + np.arange(part.shape[0])
        return self.joined([whole, part])[index]

    def doubling(self) -> Array:
        """How many times each free coordinate occurs in its block."""
        return multiplicities(*self._like())

    @property
    def _ranks(self) -> Sequence[int]:
        return self.definition.source_to_natural.returns

    def _like(self) -> tuple[list[Array], Sequence[int]]:
        return [np.empty(shape) for shape in self.shapes], self._ranks

    def pack(self, blocks: Sequence[Value], *, dual: bool = False) -> Value:
        """The vectors of some blocks of theta or, if `dual`, of eta."""
        parts = []
        for block, shape, rank in zip(
            map(self.xp.number, blocks), self.shapes, self._ranks, strict=True
        ):
            if rank == 2:
                block = block[..., *free_entries(shape, rank)]
                block = block * occurrences(shape, rank) if dual else block
            parts.append(block if shape else block[..., None])
        rows = np.broadcast_shapes(*(part.shape[:-1] for part in parts))
        return self.joined([self.xp.broadcast(p, rows + p.shape[-1:]) for p in parts], -1)

    def _at(self, formula: BaseFormula, theta: Value) -> Any:
        blocks = unflattened(theta, *self._like())
        fixed = {name: self.xp.number(value) for name, value in self.fixed.items()}
        return Point(self.xp, self.definition, fixed).at(formula, blocks)

    def coordinates(self, source: Mapping[str, Value]) -> tuple[Value, Value]:
        """Theta and eta from parameters, the fixed ones included, that are in this arithmetic."""
        d = self.definition
        theta = self.pack(d.source_to_natural.within(self.xp, source))
        return theta, self.pack(d.source_to_expectation.within(self.xp, source), dual=True)

    def source(self, theta: Value) -> Source:
        """The source parameters, as floats."""
        blocks = self._at(self.definition.natural_to_source, theta)
        return dict(zip(self.definition.parameters, map(self.xp.midpoint, blocks), strict=True))

    def eta(self, theta: Value) -> Value:
        """The gradient of F."""
        return self.pack(self._at(self.definition.grad_F, theta), dual=True)

    def theta(self, eta: Value) -> Value:
        """The gradient of G."""
        return self.pack(self._at(self.definition.grad_G, eta / self.doubling()))

    def potential(self, theta: Value) -> Value:
        """F."""
        return self._at(self.definition.F, theta)

    def metric(self, theta: Value) -> Value:
        """The Hessian of F."""
        rows, size = theta.shape
        return self.xp.broadcast(self._at(self.definition.hess_F, theta), (rows, size, size))

    def log_margins(self, theta: Value) -> Value:
        """The logarithms of what is positive in the natural domain, which must be known."""
        xp, region = self.xp, self.definition.natural_domain
        assert region is not None
        columns = []
        margins = self._at(region.margins, theta)
        for margin, rank in zip(margins, region.margins.returns, strict=True):
            logarithm = xp.logdet(margin) if rank == 2 else xp.log(margin)
            columns.append(logarithm if abs(rank) == 1 else logarithm[:, None])
        return self.joined(columns, 1)

    def inside(self, theta: Value) -> Mask:
        """Which points lie in the natural domain."""
        if self.definition.natural_domain is None:
            return np.asarray(~np.isnan(self.xp.midpoint(self.potential(theta))))
        return np.asarray(np.isfinite(self.xp.midpoint(self.log_margins(theta))).all(axis=1))

    def distortion(self, whitener: Value, metric: Value) -> Array:
        """The logarithm of the greatest factor by which a metric differs from a whitened one."""
        xp = self.xp
        whitener = xp.exact(whitener)
        ratio = xp.midpoint(
            xp.matmul(xp.matmul(whitener, xp.exact(metric)), xp.transpose(whitener))
        )
        ratio = np.where(np.isfinite(ratio).all(axis=(1, 2), keepdims=True), ratio, 0)
        return np.asarray(abs(np.log(np.linalg.eigvalsh(ratio).clip(0))).max(axis=1))

    def noise(self, theta: Value, *given: Value) -> Noise:
        """How well this precision resolves each point; infinite where it does not at all.

        `given` may be a theta and an eta with radii, whose errors count as well.
        """
        space = self.bounded
        xp = space.xp
        with trapping():
            theta = space.rounded(theta)
            metric, eta = space.metric(theta), space.eta(theta)
            diagonal = np.arange(theta.shape[1])
            scale = xp.exact(xp.sqrt(metric[:, diagonal, diagonal]))
            correlation = metric / scale[:, :, None] / scale[:, None, :]
            # Adding and removing a number makes the radius cover the rounding of theta itself.
            radii = [xp.radius((theta + theta / 3 - theta / 3) * scale), xp.radius(eta / scale)]
            if given:
                radii = [
                    radii[0] + xp.radius(given[0] * scale),
                    radii[1] + xp.radius(given[1] / scale),
                ]
            blur = xp.radius(correlation).max(axis=(1, 2))
        whitener = self.xp.midpoint(self.xp.whitener(self.rounded(correlation)))
        gain = np.sqrt((whitener**2).sum(axis=2).max(axis=1))
        length = radii[0].max(axis=1) + gain * radii[1].max(axis=1)
        blur = (blur + xp.unit) * gain**2
        return Noise(*(np.where(np.isnan(v), np.inf, v) for v in (length, blur)))


def precisions(like: Family, points: int) -> tuple[int, ...]:
    """The precisions that a solver tries in turn on this many points.

    The condition of the Hessian of F is the square of a location over its scale, so the last serves
    a ratio of 1e150. About a third of the Hessians' entries take Arb's time.
    """
    return SINGLE, *above_float64(points * order(like) ** 2 / 3)[:-1]


@contextmanager
def at_precision(bits: int, like: Family, fixed: Source) -> Iterator[Space]:
    """The space of the family of `like` at one of `precisions`.

    Only `Space.noise` relies on error bounds, so float64 carries none and nothing is trapped.
    """
    shapes = block_shapes(like)
    with arithmetic(bits) as xp, np.errstate(all="ignore"):
        yield Space(like.definition, shapes, FLOATS if bits == SINGLE else xp, fixed)

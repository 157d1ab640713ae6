"""A member inside a formula, whose coordinates are never rounded to float64 on the way.

A member that was built from theta or from eta keeps those blocks. Its source parameters are then
only their rounding, and a formula converts the blocks again, in its own arithmetic.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import DOUBLED, Rung, Value, arbitrary
from expfam_runtime.coordinates import pairing
from expfam_runtime.core.constrained import Matrices
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Context, Domain, Simplex, Sphere, resolve
from expfam_runtime.core.formula import BaseFormula
from expfam_runtime.core.sizes import is_symmetric
from expfam_runtime.lazy import lazy
from expfam_runtime.precision.schedule import HIGHEST
from expfam_runtime.solvers.iteration import POWERS_LOST, SIDESTEP_BITS

Blocks: TypeAlias = Sequence[Value]
KINDS = ("natural", "expectation")
#: Which of these a batch keeps. Only a stack of members can keep both.
Kept: TypeAlias = tuple[str, ...]


def block_names(definition: Definition, kind: str) -> list[str]:
    """The keys of the kept blocks in a member's context, which no parameter can have."""
    return [f"{kind} {name}" for name in definition.theta]


def kept_in(definition: Definition, values: Mapping[str, Any]) -> Kept:
    """The coordinates whose blocks are among these values."""
    return tuple(kind for kind in KINDS if block_names(definition, kind)[0] in values)


def in_any_block(masks: Sequence[Any], ranks: Sequence[int]) -> Any:
    """Which members have a flag set in any entry of any of their blocks."""
    pairs = zip(masks, ranks, strict=True)
    return reduce(np.logical_or, (m.any(tuple(range(-r, 0))) if r else m for m, r in pairs))


class Point:
    """A family's formulas at `values` of one arithmetic: the parameters, and any kept blocks."""

    def __init__(
        self, xp: Rung, definition: Definition, values: Mapping[str, Value], kept: Kept = ()
    ) -> None:
        self.xp, self.definition, self.values, self.kept = xp, definition, values, kept
        self.ranks = definition.source_to_natural.returns

    def _kept(self, kind: str) -> tuple[Blocks, Any]:
        """The kept blocks, and the members that have +inf there and so go by their parameters."""
        blocks = [self.values[name] for name in block_names(self.definition, kind)]
        return blocks, in_any_block([self.xp.midpoint(b) == np.inf for b in blocks], self.ranks)

    @lazy
    def source(self) -> Mapping[str, Value]:
        """The source parameters and the fixed ones."""
        xp, source = self.xp, dict(self.values)
        for kind in self.kept:
            blocks, absent = self._kept(kind)
            found = self.at(getattr(self.definition, f"{kind}_to_source"), blocks)
            for (name, domain), value in zip(
                self.definition.parameters.items(), found, strict=True
            ):
                rounded = spread(absent, domain.rank)
                if xp.bits >= HIGHEST:  # No precision holds 1 - exp(-1e9), so that counts as 1.
                    rounded = rounded | ~(xp.radius(xp.sign(value - source[name])) < 1)
                source[name] = xp.where(rounded, source[name], value) if rounded.any() else value
        return source

    @lazy
    def theta(self) -> Blocks:
        """The natural parameters."""
        return self._coordinates("natural")

    @lazy
    def eta(self) -> Blocks:
        """The expectation parameters."""
        return self._coordinates("expectation")

    def _coordinates(self, kind: str) -> Blocks:
        xp = self.xp
        if kind in self.kept and not (kept := self._kept(kind))[1].any():
            return kept[0]
        found = getattr(self.definition, f"source_to_{kind}").within(xp, self.source)
        if kind not in self.kept:
            return [xp.number(block) for block in found]
        return list(map(xp.where, (spread(kept[1], r) for r in self.ranks), found, kept[0]))

    @lazy
    def F(self) -> Value:
        """The log normalizer."""
        return self.smooth(self.definition.F, self.theta)

    def log_density(self, x: Value) -> Value:
        """The log density on the support. It is linear in a kept theta, however great that is."""
        xp, d = self.xp, self.definition
        if "natural" not in self.kept:
            return d.log_density.within(xp, {**self.source, "x": x})
        (theta, absent), data = self._kept("natural"), {**self.values, "x": x}
        t = [xp.number(block) for block in d.t.within(xp, data)]
        value = self.pair(t, theta) - self.at(d.F, theta) + d.k.within(xp, data)
        if absent.any():
            return xp.where(absent, d.log_density.within(xp, {**self.source, "x": x}), value)
        return value

    def at(self, formula: BaseFormula, blocks: Blocks) -> Any:
        """A formula of theta or of eta, at any blocks and this point's fixed parameters."""
        fixed = [self.values[name] for name in formula.names[len(blocks) :]]
        return formula.function(self.xp, *blocks, *fixed)

    def smooth(self, formula: BaseFormula, blocks: Blocks) -> Any:
        """Like `at` inside the domain, but past a removable singularity such as expm1(x)/x at 0."""
        xp, result = self.xp, self.at(formula, blocks)
        if not is_arb(xp):
            return result
        parts = result if isinstance(result, tuple) else (result,)
        unknown = [xp.radius(part) == np.inf for part in parts]
        if not any(mask.any() for mask in unknown):
            return result
        with arbitrary(xp.bits + POWERS_LOST * SIDESTEP_BITS) as wide:
            step = 1 / wide.number(2**SIDESTEP_BITS)
            moved = [
                b if is_symmetric(r) else b + step for b, r in zip(blocks, self.ranks, strict=True)
            ]
            nearby = Point(wide, self.definition, self.values).at(formula, moved)
        if not isinstance(result, tuple):
            return xp.where(unknown[0], nearby, result)
        return tuple(map(xp.where, unknown, nearby, parts))

    def pair(self, first: Blocks, second: Blocks) -> Value:
        """The inner product of two tuples of blocks."""
        return pairing(self.xp, first, second, self.ranks)

    def relative_to(self, origin: "Point") -> "Point":
        """The point with its locations measured from another's, so that a shared offset drops."""
        xp, definition = self.xp, self.definition
        if not definition.locations:
            return self
        source = dict(self.source)
        for name in definition.locations:
            rank = definition.parameters[name].rank
            zero = np.zeros(source[name].shape[-rank:] if rank else ())
            source[name] = xp.number(zero) if self is origin else source[name] - origin.source[name]
        return Point(xp, definition, source)


def is_arb(xp: Rung) -> bool:
    """Whether this is one of the slow rungs, which are never compiled and can take limits."""
    return xp.bits > DOUBLED.bits


def difference(first: Blocks, second: Blocks) -> Blocks:
    """Subtract block by block."""
    return [a - b for a, b in zip(first, second, strict=True)]


def spread(value: Any, rank: int) -> Any:
    """Give a scalar of each batch entry the axes to broadcast against a block of this rank."""
    return value[(..., *(None,) * abs(rank))] if rank else value


def on_support(xp: Rung, support: Domain, x: Value, context: Context) -> Value:
    """An observation scaled to meet exactly the length or the total that its support has."""
    if isinstance(support, Matrices):
        return on_support(xp, support.row, x, context)
    if isinstance(support, Sphere):
        return x / xp.sqrt(xp.inner(x, x))[..., None]
    if isinstance(support, Simplex) and not support.integer:
        return x * resolve(support.total, context) / xp.total(x)[..., None]
    return x

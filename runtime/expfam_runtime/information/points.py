"""A member inside a formula, whose coordinates are never rounded to float64 on the way."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import DOUBLED, Array, Rung, Value, arbitrary
from expfam_runtime.coordinates import pairing
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Context, Domain, Simplex, Sphere, resolve
from expfam_runtime.core.formula import BaseFormula
from expfam_runtime.lazy import lazy
from expfam_runtime.precision import evaluate
from expfam_runtime.solvers.iteration import POWERS_LOST, SIDESTEP_BITS

if TYPE_CHECKING:
    from expfam_runtime.family import Family

Blocks: TypeAlias = Sequence[Value]
#: Further arguments of a formula, each with its rank.
Extras: TypeAlias = Sequence[tuple[Any, int]]


class Point:
    """A family's formulas at parameters that are values of one arithmetic."""

    def __init__(self, xp: Rung, definition: Definition, source: Mapping[str, Value]) -> None:
        self.xp, self.definition, self.source = xp, definition, source
        self.ranks = definition.source_to_natural.returns

    @lazy
    def theta(self) -> Blocks:
        """The natural parameters."""
        return self._blocks(self.definition.source_to_natural)

    @lazy
    def eta(self) -> Blocks:
        """The expectation parameters."""
        return self._blocks(self.definition.source_to_expectation)

    @lazy
    def F(self) -> Value:
        """The log normalizer."""
        return self.smooth(self.definition.F, self.theta)

    def at(self, formula: BaseFormula, blocks: Blocks) -> Any:
        """A formula of theta or of eta, at any blocks and this point's fixed parameters."""
        fixed = [self.source[name] for name in formula.names[len(blocks) :]]
        return formula.function(self.xp, *blocks, *fixed)

    def smooth(self, formula: BaseFormula, blocks: Blocks) -> Any:
        """Like `at` inside the domain, but past a removable singularity such as expm1(x)/x at 0."""
        xp, result = self.xp, self.at(formula, blocks)
        if xp.bits <= DOUBLED.bits:
            return result
        parts = result if isinstance(result, tuple) else (result,)
        unknown = [xp.radius(part) == np.inf for part in parts]
        if not any(mask.any() for mask in unknown):
            return result
        with arbitrary(xp.bits + POWERS_LOST * SIDESTEP_BITS) as wide:
            step = 1 / wide.number(2**SIDESTEP_BITS)
            moved = [b if r == 2 else b + step for b, r in zip(blocks, self.ranks, strict=True)]
            nearby = Point(wide, self.definition, self.source).at(formula, moved)
        if not isinstance(result, tuple):
            return xp.where(unknown[0], nearby, result)
        return tuple(map(xp.where, unknown, nearby, parts))

    def pair(self, first: Blocks, second: Blocks) -> Value:
        """The inner product of two tuples of blocks."""
        return pairing(self.xp, first, second, self.ranks)

    def _blocks(self, formula: BaseFormula) -> Blocks:
        return [self.xp.number(block) for block in formula.within(self.xp, self.source)]


def difference(first: Blocks, second: Blocks) -> Blocks:
    """Subtract block by block."""
    return [a - b for a, b in zip(first, second, strict=True)]


def spread(value: Any, rank: int) -> Any:
    """Give a scalar of each batch entry the axes to broadcast against a block of this rank."""
    return value[(..., *(None,) * abs(rank))] if rank else value


def on_support(xp: Rung, support: Domain, x: Value, context: Context) -> Value:
    """An observation scaled to meet exactly the length or the total that its support has."""
    if isinstance(support, Sphere):
        return x / xp.sqrt(xp.inner(x, x))[..., None]
    if isinstance(support, Simplex) and not support.integer:
        return x * resolve(support.total, context) / xp.total(x)[..., None]
    return x


def at_member(
    member: "Family",
    function: Callable[..., Value],
    returns: Sequence[int],
    extras: Extras = (),
    floor: float = 0.0,
) -> tuple[Array, ...]:
    """Evaluate `function(point, *extras)` to ten digits, over the member's batch."""
    definition = member.definition
    domains = definition.domains

    def formula(xp: Rung, *values: Value) -> Value:
        source = dict(zip(domains, values, strict=False))
        return function(Point(xp, definition, source), *values[len(domains) :])

    own = [(member.context[name], domain.rank) for name, domain in domains.items()]
    arguments, ranks = zip(*own, *extras, strict=True)
    return evaluate(formula, arguments, ranks, returns, floor=floor)

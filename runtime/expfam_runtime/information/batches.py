"""Batches of members as plain arrays, and the one way to evaluate a function of their points."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.formula import BaseFormula
from expfam_runtime.information.points import Kept, Point, block_names, kept_in
from expfam_runtime.precision import Accurate
from expfam_runtime.precision.ladder import TOLERANCE

AnyFormula = TypeVar("AnyFormula", bound=BaseFormula)
#: Further arguments of a formula, each with its rank.
Extras: TypeAlias = Sequence[tuple[Any, int]]

# Unrolled vectors and matrices can take a second to compile, and a few entries take NumPy a
# millisecond.
_FEWEST_UNROLLED = 64

#: `functools.partial` for `at_points`: equal options give the same function, compiled once.
with_options: Callable[..., Callable[..., Any]] = cache(lambda f, *options: partial(f, *options))


class Form:
    """What describes a member: its parameters, then any kept blocks. Get one from `form_of`.

    With `only_fixed` it describes the family alone, for formulas of theta or of eta.
    """

    def __init__(self, definition: Definition, kept: Kept, only_fixed: bool = False) -> None:
        self.definition, self.kept = definition, kept
        #: The rank of each array, by its key in the member's context.
        domains = definition.fixed if only_fixed else definition.domains
        self.ranks = {name: domain.rank for name, domain in domains.items()}
        for kind in kept:
            names = block_names(definition, kind)
            self.ranks.update(zip(names, definition.source_to_natural.returns, strict=True))

    def point(self, xp: Rung, values: Sequence[Value]) -> Point:
        """The point with the first of these values."""
        named = dict(zip(self.ranks, values, strict=False))
        return Point(xp, self.definition, named, self.kept)


form_of = cache(Form)


class Batch(NamedTuple):
    """Valid members, as arrays that broadcast, in the order of their form."""

    form: Form
    arrays: Sequence[Any]

    @classmethod
    def of(cls, definition: Definition, values: Mapping[str, Any]) -> "Batch":
        """The batch with these parameters, and with any kept blocks that are among them."""
        form = form_of(definition, kept_in(definition, values))
        return cls(form, [values[name] for name in form.ranks])

    @property
    def named(self) -> dict[str, Any]:
        """The arrays by name."""
        return dict(zip(self.form.ranks, self.arrays, strict=True))

    def _split(self) -> list[tuple[Any, Shape, Shape]]:
        pairs = zip(self.arrays, self.form.ranks.values(), strict=True)
        return [(a, a.shape[: a.ndim - rank], a.shape[a.ndim - rank :]) for a, rank in pairs]

    @property
    def shape(self) -> Shape:
        """The batch shape."""
        return np.broadcast_shapes(*(own for _, own, _ in self._split()))

    @property
    def entry_size(self) -> int:
        """The number of elements in the largest array of one member."""
        return max(math.prod(event) for _, _, event in self._split())

    def take(self, index: Any, shape: Shape) -> "Batch":
        """The members at an index into this batch shape. What all share is not copied."""
        arrays = [
            (a if own == shape else np.broadcast_to(a, shape + event))[index] if own else a
            for a, own, event in self._split()
        ]
        return Batch(self.form, arrays)


def _on_points(
    function: Callable[..., Value], forms: Sequence[Form], xp: Rung, *values: Value
) -> Value:
    points, fixed = [], values[: len(forms[0].definition.fixed)]
    for form in forms:
        points.append(form.point(xp, fixed + values[len(fixed) :]))
        values = values[len(form.ranks) :]
    return function(*points, *values)


@cache
def compiled(
    function: Callable[..., Value],
    *forms: Form,
    extras: tuple[int, ...] = (),
    returns: tuple[int, ...] = (0,),
    **accuracy: float,
) -> Accurate:
    """`at_points` as a function of the batches' arrays and then the extras."""
    ranks = [rank for form in forms for rank in form.ranks.values()]
    movable = [name not in form.definition.fixed for form in forms for name in form.ranks]
    return Accurate(
        partial(_on_points, function, forms),
        [*ranks, *extras],
        returns,
        movable=movable + [True] * len(extras),
        **accuracy,
    )


def at_points(
    function: Callable[..., Value],
    *batches: Batch,
    extras: Extras = (),
    returns: Sequence[int] = (0,),
    tolerance: float = TOLERANCE,
    floor: float = 0.0,
) -> tuple[Array, ...]:
    """Evaluate `function(*points, *extras)` accurately, over batches that broadcast.

    All points have the fixed parameters of the first. The function is compiled and remembered, so
    it must be defined once, and not be a closure or a fresh `partial`: see `with_options`.
    """
    accurate = compiled(
        function,
        *[batch.form for batch in batches],
        extras=tuple([rank for _, rank in extras]),
        returns=tuple(returns),
        tolerance=tolerance,
        floor=floor,
    )
    arrays = [a for batch in batches for a in batch.arrays] + [a for a, _ in extras]
    if any(accurate.ranks):
        shapes = (a.shape[: a.ndim - rank] for a, rank in zip(arrays, accurate.ranks, strict=True))
        if math.prod(np.broadcast_shapes(*shapes)) < _FEWEST_UNROLLED:
            return accurate.on_arrays(arrays)
    return accurate(*arrays)


@cache
def restated(formula: AnyFormula, form: Form) -> AnyFormula:
    """A formula of the source parameters, and perhaps of x, as one of a form's arrays."""
    d, count = form.definition, sum(name not in form.ranks for name in formula.names)

    def function(xp: Rung, *values: Value) -> Any:
        point = form.point(xp, values[count:])
        if formula is d.log_density:
            return point.log_density(values[0])
        if formula in (d.source_to_natural, d.source_to_expectation):
            return point.theta if formula is d.source_to_natural else point.eta
        return formula.function(xp, *values[:count], *map(point.source.get, formula.names[count:]))

    result = object.__new__(type(formula))
    result.function, result.returns = function, formula.returns
    result.names = (*formula.names[:count], *form.ranks)
    result.ranks = (*formula.ranks[:count], *form.ranks.values())
    return result

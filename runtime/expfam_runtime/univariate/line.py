"""A flat batch of densities on the real line or on the integers."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.arithmetic.balls.arithmetic import BALLS, trapping
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.compiler.control import two_sum
from expfam_runtime.core.definition import Law
from expfam_runtime.core.domains import Circle, Context, Interval, Vectors
from expfam_runtime.core.formula import BaseFormula, Formula
from expfam_runtime.errors import ArgumentError
from expfam_runtime.precision import evaluate

Indices: TypeAlias = NDArray[np.intp]


class Member(Protocol):
    """A law at some values of its parameters, as this package sees it."""

    batch_shape: Shape
    context: Context

    @property
    def _is_portable(self) -> bool: ...
    @property
    def _law(self) -> Law: ...
    @property
    def definition(self) -> Law: ...
    @property
    def mean(self) -> Any: ...
    @property
    def variance(self) -> Any: ...
    def evaluate(self, formula: BaseFormula) -> Any: ...
    def logpdf(self, x: Array) -> Array: ...
    def entropy(self) -> Array: ...
    def sample(self, size: Shape, rng: np.random.Generator) -> NDArray[Any]: ...


def ends(support: Interval, context: Context) -> tuple[Any, Any]:
    """Return the ends of a support: for whole numbers the least and greatest, for angles ±pi."""
    if isinstance(support, Circle):
        return -math.pi, math.pi
    lower, upper = support.bounds(context)
    if support.integer:
        lower = np.ceil(lower) if support.closed[0] else np.floor(lower) + 1
        upper = np.floor(upper) if support.closed[1] else np.ceil(upper) - 1
    return lower, upper


def in_one_dimension(formula: Formula[...]) -> Callable[..., Value]:
    """The formula as a function of scalars, each the only entry of its vector or matrix."""

    def function(xp: Rung, *values: Value) -> Value:
        pairs = zip(values, formula.ranks, strict=True)
        return formula.function(xp, *[v[(..., *[None] * rank)] if rank else v for v, rank in pairs])

    return function


@dataclass(frozen=True)
class Line:
    """The log density `function(xp, x, *parameters)` of each row, between its two ends.

    On the integers the function must be smooth between them too, as a formula in lgamma is.
    """

    name: str
    function: Callable[..., Value]
    parameters: tuple[Array, ...]
    lower: Array
    upper: Array
    discrete: bool

    @classmethod
    def of(cls, member: Member) -> Self:
        """Flatten the batch of a member with scalar data, or with vectors of one entry."""
        support, formula = member.definition.support, member._law.log_density
        parameters = [member.context[name] for name in formula.names[1:]]
        function, name = formula.function, type(member).__name__
        if type(support) is Vectors and member.context["d"] == 1:
            pairs = zip(parameters, formula.ranks[1:], strict=True)
            parameters = [value[(..., *[0] * rank)] for value, rank in pairs]
            support, function = support.entries, in_one_dimension(formula)
        if not isinstance(support, Interval):
            raise ArgumentError(f"an observation of {name} is not a number on the line")
        bounds = ends(support, member.context)
        return cls.flat(name, function, parameters, bounds, support.integer, member.batch_shape)

    @classmethod
    def flat(
        cls,
        name: str,
        function: Callable[..., Value],
        parameters: Sequence[Any],
        bounds: Sequence[Any],
        discrete: bool,
        batch: Shape,
    ) -> Self:
        """Broadcast the parameters and the two ends to `batch`, and flatten them."""
        lower, upper, *values = (
            np.broadcast_to(np.asarray(value, np.float64), batch).reshape(-1)
            for value in (*bounds, *parameters)
        )
        return cls(name, function, tuple(values), lower, upper, discrete)

    def __len__(self) -> int:
        return len(self.lower)

    def take(self, rows: Indices | slice) -> Self:
        """Return the densities of some rows."""
        parameters = tuple(value[rows] for value in self.parameters)
        return replace(self, parameters=parameters, lower=self.lower[rows], upper=self.upper[rows])

    def blocks(self, size: int) -> Iterator[tuple[slice, Self]]:
        """Yield runs of at most `size` rows, which bounds the memory that their points take."""
        for start in range(0, len(self), size):
            rows = slice(start, start + size)
            yield rows, self.take(rows)

    def pick(self, values: NDArray[Any], rows: Indices) -> Any:
        """The entries of some rows, or the only one."""
        return values[0] if len(self) == 1 else values[rows]

    def parameters_of(self, rows: Indices) -> list[Any]:
        """The parameters of some rows."""
        return [self.pick(value, rows) for value in self.parameters]

    def log_density(
        self, rows: Indices, anchor: Array, offset: Array, slack: Any = 0.0, as_mass: bool = False
    ) -> Array:
        """Return the certified log density at anchor + offset, for arguments that broadcast.

        The sum is rounded to a float only where that moves it by no more than `slack`, so a peak
        or a pole is resolved however narrow it is beside its distance from 0. With `as_mass`
        it is the density that has ten digits, down to the smallest float, and not its logarithm.
        """

        def shifted(xp: Rung, anchor: Value, offset: Value, *parameters: Value) -> Value:
            return self.function(xp, anchor + offset, *parameters)

        rows, anchor, offset = np.broadcast_arrays(rows, anchor, offset)
        x, error = two_sum(anchor, offset)
        rounded = np.abs(error) <= slack
        values, goal = np.empty(x.shape), {"tolerance": 1e-13, "floor": 1e-11} if as_mass else {}
        routes = (self.function, rounded, [x]), (shifted, ~rounded, [anchor, offset])
        for function, chosen, points in routes:
            if chosen.any():
                arguments = [point[chosen] for point in points] + self.parameters_of(rows[chosen])
                (values[chosen],) = evaluate(
                    function, arguments, [0] * len(arguments), (0,), **goal
                )
        return values

    def exponent(self, rows: Indices, anchor: Array, offset: Array) -> Array:
        """Return the a for which the density is like |x - anchor|**(a - 1) at anchor + offset."""

        def slope(xp: Rung, anchor: Value, offset: Value, *parameters: Value) -> Value:
            near, far = (self.function(xp, anchor + k * offset, *parameters) for k in (1, 2))
            return (far - near) / xp.log(xp.number(2)) + 1

        if not rows.size:
            return offset
        arguments = [anchor, offset, *self.parameters_of(rows)]
        return evaluate(slope, arguments, [0] * len(arguments), (0,), tolerance=1e-15)[0]

    def rough_log_density(self, rows: Indices, x: Array) -> tuple[Array, Array]:
        """Return the log density in float64 alone, and a bound on its error."""
        with trapping():
            arguments = map(BALLS.number, [x, *self.parameters_of(rows)])
            value = BALLS.broadcast(self.function(BALLS, *arguments), x.shape)
        return BALLS.midpoint(value), BALLS.radius(value)

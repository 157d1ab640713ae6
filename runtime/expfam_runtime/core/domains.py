"""The sets in which parameters and observations lie."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate
from math import inf, nextafter
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import FLOATS, Arithmetic, Array
from expfam_runtime.arithmetic.bounded import may_differ_from_zero
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.inputs import as_complex, extremes
from expfam_runtime.core.rounding import (
    CLEAR_PIVOT,
    SLACK,
    are_definite,
    is_narrow,
    is_rounding,
    rescaled,
)
from expfam_runtime.core.sizes import RECTANGLE, Dimensions
from expfam_runtime.errors import InputError

#: The parameters by name, the dimension as "d", and their arithmetic as "xp" if it is not NumPy.
Context: TypeAlias = Mapping[str, Any]
#: A number, or a function that takes the context as keywords.
Bound: TypeAlias = float | Callable[..., Any]


def as_length(dimension: Any) -> int:
    """The dimension as an int. Where it is a fixed parameter, a context holds it as an array."""
    return (
        dimension
        if isinstance(dimension, int)
        else round(np.max(dimension if dimension is not None else 0, initial=0))
    )


def resolve(bound: Bound, context: Context) -> Any:
    """The value of a bound."""
    if not callable(bound):
        return bound
    with np.errstate(all="ignore"):  # as in 1/expm1(x), an overflow may give the right limit
        d = context.get("d")
        return bound(**context, n_rows=d.rows) if type(d) is Dimensions else bound(**context)


@dataclass(frozen=True)
class Domain:
    """A set of scalars, vectors or matrices. `rule` completes the sentence "x must be ..."."""

    rule: str
    #: Whether its length is the number of rows of the family's rectangular matrices, and not d.
    by_rows: bool = field(default=False, kw_only=True)
    rank: ClassVar[int] = 0
    integer: ClassVar[bool] = False

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which values are in the set or, with `closure`, on a finite end of it. NaN is not."""
        raise NotImplementedError

    def holds(self, value: Array, context: Context, closure: bool = False) -> bool:
        """Whether all values are in the set."""
        return bool(self.contains(value, context, closure).all())

    def snapped(self, value: NDArray[Any]) -> NDArray[Any]:
        """The values, with those that miss the set only by a narrow dtype's rounding put on it.

        Call this before converting to float64.
        """
        return value

    def shape(self, dimension: int | None) -> Shape:
        """The shape of one value."""
        length = getattr(dimension, "rows", 0) if self.by_rows else dimension
        return (as_length(length),) * self.rank if self.rank else ()

    def dimension_of(self, shape: Shape) -> int | None:
        """The dimension that an array of values shows."""
        return shape[-1] if self.rank and shape else None

    def as_reals(self, value: Any) -> Any:
        """Observations in the real form that all computations use."""
        return value


@dataclass(frozen=True)
class Interval(Domain):
    """The reals between two bounds, of which `closed` says whether each belongs."""

    lower: Bound = -inf
    upper: Bound = inf
    closed: tuple[bool, bool] = (False, False)
    #: Points with a formula of their own. On the reals, each has a mass beside the density.
    atoms: tuple[Bound, ...] = ()
    #: The least and the greatest float inside; an empty range if a bound depends on the context.
    span: tuple[float, float] = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        span = (inf, -inf)
        if not (callable(self.lower) or callable(self.upper)):
            least = self.lower if self.closed[0] else nextafter(self.lower, inf)
            span = (least, self.upper if self.closed[1] else nextafter(self.upper, -inf))
        object.__setattr__(self, "span", span)

    def bounds(self, context: Context) -> tuple[Any, Any]:
        """The lower and the upper bound."""
        return resolve(self.lower, context), resolve(self.upper, context)

    def _between(self, least: Any, greatest: Any, context: Context, closure: bool) -> Any:
        lower, upper = self.bounds(context)
        above = (
            least >= lower if self.closed[0] or (closure and self.lower != -inf) else least > lower
        )
        if self.closed[1] or (closure and self.upper != inf):
            return above & (greatest <= upper)
        return above & (greatest < upper)

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which values lie between the bounds."""
        return self._between(value, value, context, closure)

    def holds(self, value: Array, context: Context, closure: bool = False) -> bool:
        """Whether all values lie between the bounds; the two extremes mostly settle it."""
        least: Any = value
        greatest = least
        if value.ndim:
            if value.size == 0:
                return True
            least, greatest = extremes(value)
        if self.span[0] <= least and greatest <= self.span[1]:
            return True
        inside = self._between(least, greatest, context, closure)
        if isinstance(inside, bool | np.bool_):
            return bool(inside)
        return bool(self.contains(value, context, closure).all())


@dataclass(frozen=True)
class Integers(Interval):
    """The whole numbers between two bounds."""

    integer: ClassVar[bool] = True

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which values are whole and lie between the bounds."""
        return super().contains(value, context) & (np.floor(value) == value)

    def holds(self, value: Array, context: Context, closure: bool = False) -> bool:
        """Whether all values are whole and lie between the bounds."""
        if not super().holds(value, context):
            return False
        return not (np.count_nonzero(np.floor(value) != value) if value.ndim else value % 1)


@dataclass(frozen=True)
class Length(Integers):
    """The dimension d, as the fixed parameter of a family that has no vector or matrix one."""


@dataclass(frozen=True)
class Circle(Interval):
    """An angle. Any real stands for one, and a density is over a single turn."""

    def as_reals(self, value: Any) -> Any:
        """Complex numbers of modulus 1 as their angles; anything else as it is."""
        phasors = as_complex(value)
        if phasors is None:
            return value
        if np.any(abs(abs(phasors) - 1) > SLACK):
            raise InputError("x must hold real angles, or complex numbers of modulus 1")
        return np.angle(phasors.astype(np.complex128))


@dataclass(frozen=True)
class Vectors(Domain):
    """Vectors whose every entry lies in an interval."""

    entries: Interval
    rank: ClassVar[int] = 1

    @property
    def integer(self) -> bool:  # type: ignore[override]
        """Whether the entries are whole."""
        return self.entries.integer

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which vectors have all their entries in the interval."""
        return self.entries.contains(value, context, closure).all(axis=-1)

    def holds(self, value: Array, context: Context, closure: bool = False) -> bool:
        """Whether every entry is in the interval."""
        return self.entries.holds(value, context, closure)


@dataclass(frozen=True)
class Simplex(Vectors):
    """Vectors of non-negative entries with a given total."""

    total: Bound = 1

    def snapped(self, value: NDArray[Any]) -> NDArray[Any]:
        """Shares divided by their sum, where rounding explains that it is not 1."""
        if self.integer or self.total != 1 or not is_narrow(value, 1):
            return value
        return rescaled(value, np.einsum("...i->...", value, dtype=np.float64))

    def _adds_up(self, value: Array, context: Context) -> Any:
        total = resolve(self.total, context)
        with np.errstate(all="ignore"):
            gap = abs(FLOATS.total(value) - total)
        return gap <= (0 if self.integer else SLACK * total)

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which vectors are non-negative and have the total."""
        return super().contains(value, context, closure) & self._adds_up(value, context)

    def holds(self, value: Array, context: Context, closure: bool = False) -> bool:
        """Whether all vectors are non-negative and have the total."""
        return super().holds(value, context, closure) and self._all_add_up(value, context)

    def _all_add_up(self, value: Array, context: Context) -> bool:
        total = resolve(self.total, context)
        if value.ndim < 2 or value.size == 0 or isinstance(total, np.ndarray):
            return bool(self._adds_up(value, context).all())
        least, greatest = extremes(FLOATS.total(value))
        return bool(max(greatest - total, total - least) <= (0 if self.integer else SLACK * total))


@dataclass(frozen=True)
class Sphere(Domain):
    """Vectors of length 1."""

    rank: ClassVar[int] = 1

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which vectors have length 1."""
        with np.errstate(all="ignore"):
            return abs(FLOATS.inner(value, value) - 1) <= 2 * SLACK

    def snapped(self, value: NDArray[Any]) -> NDArray[Any]:
        """Vectors divided by their length, where rounding explains that it is not 1."""
        if not is_narrow(value, 1):
            return value
        return rescaled(value, np.sqrt(np.einsum("...i,...i", value, value, dtype=np.float64)))


@dataclass(frozen=True)
class Symmetric(Domain):
    """Symmetric matrices of finite numbers."""

    rank: ClassVar[int] = 2

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which matrices equal their transposes, to a share of their largest entry."""
        with np.errstate(all="ignore"):
            largest = abs(value).max(axis=(-2, -1), keepdims=True)
            close = abs(value - np.swapaxes(value, -1, -2)) <= SLACK * largest
            return (close & (largest < inf)).all(axis=(-2, -1))


@dataclass(frozen=True)
class PositiveDefinite(Symmetric):
    """Symmetric positive definite matrices."""

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which matrices are symmetric and have a Cholesky factor."""
        with np.errstate(all="ignore"):
            inside = are_definite(value)
            skew = value - np.swapaxes(value, -1, -2)
            if may_differ_from_zero(skew):
                scale = np.sqrt(np.diagonal(value, axis1=-2, axis2=-1))
                inside &= (abs(skew) <= SLACK * FLOATS.outer(scale, scale)).all(axis=(-2, -1))
        return inside

    def holds(self, value: Array, context: Context, closure: bool = False) -> bool:
        """Whether all matrices are symmetric and have a Cholesky factor."""
        if value.ndim == 2 and not np.count_nonzero(value != value.T):
            pivots = zip(
                FLOATS.cholesky(value).diagonal().tolist(), value.diagonal().tolist(), strict=True
            )
            if all(root * root > CLEAR_PIVOT * entry for root, entry in pivots):
                return True
        return super().holds(value, context, closure)

    def snapped(self, value: NDArray[Any]) -> NDArray[Any]:
        """Matrices averaged with their transposes, where rounding explains the difference."""
        if not is_narrow(value, 2) or value.shape[-1] != value.shape[-2]:
            return value
        with np.errstate(all="ignore"):
            skew = np.subtract(value, value.mT, dtype=np.float64)
            scale = np.sqrt(abs(value.diagonal(0, -2, -1)), dtype=np.float64)
            gap = (abs(skew) / FLOATS.outer(scale, scale)).max(axis=(-2, -1))
            rough = is_rounding(gap, value)[..., None, None]
            return np.where(rough, value - skew / 2, value) if rough.any() else value


@dataclass(frozen=True)
class Parts(Domain):
    """An observation with parts: scalars and vectors end to end, or rows above a square matrix.

    Those rows are one vector, or a rectangular matrix.
    """

    parts: tuple[Domain, ...]

    @property
    def rank(self) -> int:  # type: ignore[override]
        """The number of axes of the array that holds the parts."""
        return max(1, *(part.rank for part in self.parts))

    def shape(self, dimension: int | None) -> Shape:
        """The shape of the array that holds the parts."""
        d = int(as_length(dimension))
        if self.rank == 1:
            return (sum(d**part.rank for part in self.parts),)
        return (self.parts[0].shape(dimension)[0] if self.rank is RECTANGLE else 1) + d, d

    def dimension_of(self, shape: Shape) -> int | None:
        """The length of the vectors in an array of observations."""
        if self.rank is RECTANGLE:
            return Dimensions(max(shape[-2] - shape[-1], 1), shape[-1]) if shape[1:] else None
        vectors = sum(part.rank for part in self.parts)
        if not shape or self.rank == 2 or not vectors:
            return super().dimension_of(shape)
        return (shape[-1] - len(self.parts)) // vectors + 1

    def split(self, value: Any) -> tuple[Any, ...]:
        """The parts of an array, or of a value of any arithmetic."""
        if self.rank == 1:
            d = as_length(self.dimension_of(value.shape))
            starts = accumulate((d**part.rank for part in self.parts), initial=0)
            pairs = zip(self.parts, starts, strict=False)
            return tuple(value[..., slice(i, i + d) if part.rank else i] for part, i in pairs)
        rows = value.shape[-2] - value.shape[-1]
        return value[..., slice(rows) if self.rank is RECTANGLE else 0, :], value[..., rows:, :]

    def join(self, *parts: Any, xp: Arithmetic = FLOATS) -> Any:
        """The array that holds the parts, or the value of another arithmetic."""
        if self.rank == 1:
            pairs = zip(self.parts, map(xp.number, parts), strict=True)
            columns = [value if part.rank else value[..., None] for part, value in pairs]
            batch = np.broadcast_shapes(*(value.shape[:-1] for value in columns))
            joined = getattr(xp, "ops", np).concatenate  # A framework has its own.
            return joined([xp.broadcast(v, (*batch, v.shape[-1])) for v in columns], -1)
        above, below = parts
        blocks = above if self.rank is RECTANGLE else above[..., None, :], below
        return xp.stack([m[..., i, :] for m in blocks for i in range(m.shape[-2])], -2)

    def snapped(self, value: NDArray[Any]) -> NDArray[Any]:
        """Observations with each part snapped to its domain."""
        if self.rank == 1 or not is_narrow(value, 2):
            return value
        if value.shape[-2:] != self.shape(self.dimension_of(value.shape)):
            return value
        pairs = zip(self.parts, self.split(value), strict=True)
        return np.asarray(self.join(*(part.snapped(entries) for part, entries in pairs)))

    def contains(self, value: Array, context: Context, closure: bool = False) -> Any:
        """Which observations have every part in its domain."""
        pairs = zip(self.parts, self.split(value), strict=True)
        masks = [part.contains(entries, context, closure) for part, entries in pairs]
        return reduce(np.logical_and, masks)


def point_masses(support: Domain, context: Context) -> list[Any]:
    """The points of a support of reals that have a mass of their own."""
    atoms = support.atoms if isinstance(support, Interval) and not support.integer else ()
    return [resolve(atom, context) for atom in atoms]


def is_location(domain: Domain) -> bool:
    """Whether 0 lies inside a domain, where it is no special value.

    The mean of standardised data has no digits to certify, and needs none: it is as accurate,
    beside the spread of the data, as the sums are.
    """
    if type(domain) is Symmetric:
        return True
    interval = getattr(domain, "entries", domain)
    if not isinstance(interval, Interval) or callable(interval.lower) or callable(interval.upper):
        return False
    return interval.lower < 0 < interval.upper

"""Formulas: functions written once for any arithmetic, and evaluated to ten digits."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import update_wrapper
from typing import (
    Annotated,
    Any,
    Concatenate,
    Generic,
    ParamSpec,
    Self,
    TypeAlias,
    get_args,
    get_origin,
)

import numpy as np

from expfam_runtime.arithmetic import Arithmetic, Array, Value
from expfam_runtime.arithmetic.bounded import TINY
from expfam_runtime.core.inputs import as_real
from expfam_runtime.core.sizes import RECTANGLE
from expfam_runtime.errors import InputError
from expfam_runtime.lazy import lazy
from expfam_runtime.precision import ENTRYWISE_VECTOR, Accurate
from expfam_runtime.precision.acceptance import ENTRYWISE_MATRIX
from expfam_runtime.precision.escalation import per_entry

P = ParamSpec("P")

# An annotation gives the number of trailing axes that one value takes. The axes before them
# broadcast.
Scalar: TypeAlias = Annotated[Value, 0]
Vector: TypeAlias = Annotated[Value, 1]
Matrix: TypeAlias = Annotated[Value, 2]
#: A resulting vector whose every entry must be accurate, however small beside the others.
Entries: TypeAlias = Annotated[Value, ENTRYWISE_VECTOR]
# A further string says which axes run over the rows of a rectangular matrix, and which over d.
Column: TypeAlias = Annotated[Value, 1, "r"]
Rectangle: TypeAlias = Annotated[Value, RECTANGLE, "rd"]
RowMatrix: TypeAlias = Annotated[Value, 2, "rr"]
#: A resulting rectangular matrix whose every entry must be accurate.
Table: TypeAlias = Annotated[Value, ENTRYWISE_MATRIX]


def _rank(annotation: Any) -> Any:
    return annotation.__metadata__[0] if get_origin(annotation) is Annotated else None


class BaseFormula:
    """A function `f(xp, ...)` of an arithmetic and of named values."""

    def __init__(self, function: Callable[..., Any]) -> None:
        signature = inspect.signature(function)
        arguments = list(signature.parameters.values())[1:]
        result = signature.return_annotation
        update_wrapper(self, function)  # type: ignore[arg-type]  # subclasses are callable
        self.function = function
        self.names = tuple(argument.name for argument in arguments)
        self.ranks = tuple(_rank(argument.annotation) for argument in arguments)
        self.returns = tuple(
            map(_rank, get_args(result) if get_origin(result) is tuple else [result])
        )
        #: Keywords that a call may pass although this formula has no use for them.
        self.ignored: tuple[str, ...] = ()
        #: Arguments that hold several parts side by side, and so have a shape of their own.
        self.parted: tuple[str, ...] = ()
        #: Which entries of a call's arguments lie outside the domain, if the formula has one.
        self.outside: Callable[[Mapping[str, Any]], Any] | None = None
        plain = [argument.replace(annotation=argument.empty) for argument in arguments]
        self.__signature__ = inspect.Signature(plain)

    def __get__(self, instance: object, owner: type | None = None) -> Self:
        """With this, `help` and `inspect` take a formula for a function and not for data."""
        return self

    def within(self, xp: Arithmetic, values: Mapping[str, Value]) -> Any:
        """Evaluate in one arithmetic, as a part of a larger formula."""
        return self.function(xp, *[values[name] for name in self.names])

    def blocks(self, values: Mapping[str, Any]) -> tuple[Array, ...]:
        """Evaluate accurately at arrays that are known to fit together."""
        return self.accurate(*[values[name] for name in self.names])

    @lazy
    def accurate(self) -> Accurate:
        """The formula as a function of arrays, by position."""
        return Accurate(self.function, self.ranks, self.returns)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Array, ...]:
        values = self.arguments(args, kwargs)
        blocks = self.blocks(values)
        if self.outside is None:
            return blocks
        outside = self.outside(kwargs | values)
        poles = np.any(list(map(per_entry, map(np.isinf, blocks), self.returns)), axis=0)
        if poles.any():
            # A pole at 0 has its sign from above, which is wrong if the domain lies below.
            scalars = (name for name, rank in zip(self.names, self.ranks, strict=True) if not rank)
            above = {name: values[name] + TINY for name in scalars}
            outside = outside | (self.outside(kwargs | values | above) & poles)
        if not np.count_nonzero(outside):
            return blocks
        masks = (outside[(...,) + (None,) * abs(rank)] for rank in self.returns)
        return tuple(np.where(mask, np.nan, b)[()] for mask, b in zip(masks, blocks, strict=True))

    def arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """A call's arguments by name, as arrays whose vectors and matrices are of one size."""
        wanted = {k: v for k, v in kwargs.items() if k in self.names or k not in self.ignored}
        given = self.__signature__.bind(*args, **wanted).arguments
        values = {name: as_real(value, name)[()] for name, value in given.items()}
        lengths: set[tuple[str, int]] = set()
        for name, rank in zip(self.names, self.ranks, strict=True):
            shape = values[name].shape
            if name not in self.parted:
                axes = (*self.function.__annotations__[name].__metadata__, "dd")[1]
                lengths.update(zip(axes, shape[len(shape) - rank :], strict=False))
            if len(shape) < rank or len(lengths) > len(dict(lengths)):
                kind = (
                    "a vector"
                    if rank == 1
                    else "a matrix"
                    if rank is RECTANGLE
                    else "a square matrix"
                )
                raise InputError(f"{name} must be {kind} of the others' size, not of shape {shape}")
        return values

    def __reduce__(self) -> str:
        return self.function.__qualname__

    def __repr__(self) -> str:
        name = f"{self.function.__module__}.{self.function.__name__}"
        return f"<formula {name}({', '.join(self.names)})>"


class Formula(BaseFormula, Generic[P]):
    """A formula with one result. Call it without `xp`, on arrays that broadcast."""

    def __init__(self, function: Callable[Concatenate[Arithmetic, P], Value]) -> None:
        super().__init__(function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> Array:
        """The value, to ten digits or more; NaN outside the formula's domain."""
        return self._call(args, kwargs)[0]


class BlockFormula(BaseFormula, Generic[P]):
    """A formula with a tuple of results. Call it without `xp`, on arrays that broadcast."""

    def __init__(self, function: Callable[Concatenate[Arithmetic, P], tuple[Value, ...]]) -> None:
        super().__init__(function)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> tuple[Array, ...]:
        """The values, to ten digits or more; NaN outside the formula's domain."""
        return self._call(args, kwargs)

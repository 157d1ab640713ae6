"""Checks on a member, and on what is passed beside it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.information.batches import Batch


class Member(Protocol):
    """A member of a family, or a batch of them, as this package sees it."""

    definition: ClassVar[Definition]
    batch_shape: Shape
    dimension: int | None
    context: Mapping[str, Any]
    _estimated: tuple[str, ...]
    _errors: Any

    @property
    def _batch(self) -> Batch: ...
    @property
    def natural(self) -> tuple[Array, ...]: ...
    def __getitem__(self, index: Any) -> Self: ...
    def logpdf(self, x: Array) -> Array: ...
    def ppf(self, q: Array) -> Array: ...
    def sample(self, size: int, rng: int) -> Any: ...


def is_member(p: Any) -> bool:
    """Whether this is a member of a family."""
    return isinstance(getattr(type(p), "definition", None), Definition)


def require_member(p: Any) -> None:
    """Raise a TypeError unless `p` is a member of a family."""
    if not is_member(p):
        raise ArgumentError(f"expected a member of a family, but got {kind_of(p)}")


def kind_of(given: Any) -> str:
    """What stands in a member's place, for a message."""
    if isinstance(given, list | tuple):
        return f"{type(given).__name__} (a batch is one member with array parameters)"
    return f"the class {given.__name__}" if isinstance(given, type) else type(given).__name__


def checked(
    value: ArrayLike,
    name: str,
    batch: Shape,
    rule: str = "finite",
    holds: Callable[[Array], Any] = np.isfinite,
    event: Sequence[int | None] = (),
) -> Array:
    """A finite array that obeys a rule, ends in the `event` axes and broadcasts with a batch."""
    array = as_float64(value, name)
    wrong = ~(np.isfinite(array) & holds(array))
    if wrong.any():
        raise InputError(f"{name} must be {rule}, but holds {array[wrong].flat[0]}")
    own = array.ndim - len(event)
    if own < 0 or any(n not in (None, m) for n, m in zip(event, array.shape[own:], strict=True)):
        wanted = "a vector" if None in event else f"of shape {tuple(event)}"
        raise InputError(
            f"{name} must be {wanted}, or an array of them; its shape is {array.shape}"
        )
    try:
        np.broadcast_shapes(batch, array.shape[:own])
    except ValueError:
        raise InputError(
            f"{name} has shape {array.shape}, which does not broadcast with the batch shape {batch}"
        ) from None
    return array

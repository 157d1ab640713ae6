"""What a source of rows offers, and the source for arrays that are at hand."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.inputs import as_real, labels_of, require_equal_labels
from expfam_runtime.errors import InputError

T = TypeVar("T")
#: `work(x, weights, first_row)` on one chunk. The arrays are real, of any dtype, and unchecked.
Work: TypeAlias = Callable[[NDArray[Any], NDArray[Any] | None, int], T]


class Source(Protocol):
    """Rows along axis 0, with one weight each or with none."""

    @property
    def shape(self) -> Shape:
        """The shape of all the rows together."""

    def take(self, indices: ArrayLike) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """The rows with these numbers, in this order, and their weights, in memory."""

    def reduce(self, work: Work[T], combine: Callable[[T, T], T]) -> T:
        """Run `work` on each chunk, and merge neighbouring results in a tree that never varies.

        Both functions and their results must be picklable, and may be run more than once. Of
        several ValueErrors, that of the earliest chunk is raised. A chunk is empty only if the
        whole source is.
        """


class InMemory(NamedTuple):
    """One array as a single chunk, which is never copied."""

    x: NDArray[Any]
    weights: NDArray[Any] | None

    @property
    def shape(self) -> Shape:
        """The shape of the array."""
        return self.x.shape

    def take(self, indices: ArrayLike) -> tuple[NDArray[Any], NDArray[Any] | None]:
        """The rows with these numbers, and their weights."""
        rows = np.asarray(indices, np.intp)
        return self.x[rows], None if self.weights is None else self.weights[rows]

    def reduce(self, work: Work[T], combine: Callable[[T, T], T]) -> T:
        """Run `work` on the whole array."""
        return work(self.x, self.weights, 0)


def is_lazy(value: object) -> bool:
    """Whether a value is a Dask array, series or data frame. Asking does not import Dask."""
    return type(value).__module__.startswith(("dask.", "dask_expr."))


def require_one_each(weights: Shape, x: Shape) -> None:
    """Raise a ValueError unless weights of this shape give each row one."""
    if x and weights != x[:1]:
        raise InputError(
            f"weights must have one entry for each of the {x[0]} rows; its shape is {weights}"
        )


def require_same_rows(x: object, weights: object, name: str = "weights", rows: str = "x") -> None:
    """Raise a ValueError if x and the weights are pandas objects with different indexes."""
    if (second := labels_of(weights)) and (first := labels_of(x)):
        require_equal_labels(rows, first[0], name, second[0])


def in_memory(x: ArrayLike, weights: ArrayLike | None = None) -> InMemory:
    """Rows and weights that are not lazy, as arrays. The values themselves are not checked."""
    require_same_rows(x, weights)
    rows = InMemory(as_real(x, "x"), None if weights is None else as_real(weights, "weights"))
    if rows.weights is not None:
        require_one_each(rows.weights.shape, rows.shape)
    return rows

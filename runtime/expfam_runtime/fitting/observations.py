"""A data set for one family: its shapes, its weights, and its rows in checked blocks."""

from collections.abc import Collection, Mapping
from math import inf, prod
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.inputs import extremes
from expfam_runtime.core.parameters import describe
from expfam_runtime.core.sizes import RECTANGLE
from expfam_runtime.errors import InputError
from expfam_runtime.fitting.sources import read_rows
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block


class Fittable(Protocol):
    """What fitting needs of a family. Dask's workers are sent the class, which can be pickled."""

    definition: ClassVar[Definition]

    def __init__(self, /, **given: ArrayLike) -> None: ...
    @classmethod
    def _unchecked(cls, context: dict[str, Any]) -> Self: ...
    def _with_estimated(self, names: Collection[str]) -> Self: ...
    def _with_rows(self, values: Mapping[str, Any], weights: Array | None) -> Self: ...
    def _noting(self, names: Any, by_row: Collection[str] = ()) -> Self: ...


class MissingValueError(InputError):
    """An observation is NaN."""

    #: Its row and, if the rows are a matrix, its column.
    place: tuple[int, int | None]


def typical_index(x: Array, weights: Array | None) -> int:
    """The number of a row that counts: the heaviest, or else the middle one."""
    return len(x) // 2 if weights is None else int(weights.argmax())


class Observations:
    """Rows along axis 0, with one weight each. A row is checked when its block is read.

    Errors number the rows from `first_row`, for a chunk of a larger array. With `own`, the fixed
    parameters that have a value in each row, the rows can only be read as one block.
    """

    def __init__(
        self,
        definition: Definition,
        x: ArrayLike,
        weights: ArrayLike | None,
        fixed: Mapping[str, Array],
        first_row: int = 0,
        own: Mapping[str, Array] | None = None,
    ) -> None:
        self.definition, self.support, self.first_row = definition, definition.support, first_row
        self.x, self.weights = read_rows(self.support.as_reals(x), weights)
        shape, rank = self.x.shape, self.support.rank
        self.context: dict[str, Any] = {"d": self.support.dimension_of(shape), **fixed}
        self.own = own or {}
        self.context.update(self.own)
        event = self.support.shape(self.context["d"])
        if definition.dimension and rank:
            event = (
                self.support.shape(definition.dimension)
                if rank is not RECTANGLE
                else (event[0], definition.dimension)
            )
        if len(shape) <= rank or (rank and shape[-rank:] != event):
            kind = ("numbers", "vectors", "matrices")[rank]
            pinned = rank and (definition.dimension or "d" in fixed)
            kind += f" of dimension {event[-1]}" if pinned else ""
            raise InputError(
                f"x must be a list of {kind} along axis 0, each {self.support.rule}; "
                f"its shape is {shape}"
            )
        #: The shape of the separate fits.
        self.batch_shape = shape[1 : len(shape) - rank]
        for name, value in fixed.items():
            domain = definition.fixed[name]
            self._require_fits(name, value.shape[: value.ndim - domain.rank])
            wanted = domain.shape(self.context["d"])
            sized = domain.rank and any(
                part.rank for part in getattr(self.support, "parts", [self.support])
            )
            if sized and all(wanted) and value.shape[-domain.rank :] != wanted:
                raise InputError(
                    f"{name} must end in the shape {wanted} to fit x; its shape is {value.shape}"
                )
        self.block_rows = rows_per_block(prod(shape[1:]))

    def _require_fits(self, name: str, shape: tuple[int, ...]) -> None:
        pairs = zip(shape[::-1], self.batch_shape[::-1], strict=False)
        if len(shape) > len(self.batch_shape) or any(a not in (1, b) for a, b in pairs):
            raise InputError(
                f"{name} has the shape {shape}, which does not broadcast to the shape "
                f"{self.batch_shape} of the columns of x. A value for each row needs the shape "
                f"{(len(self.x), *[1] * len(self.batch_shape))}"
            )

    def __len__(self) -> int:
        return len(self.x)

    def _widened(self, rows: slice) -> Array:
        return self.support.snapped(self.x[rows]).astype(np.float64, copy=False)

    def unchecked(self, rows: slice) -> tuple[Array, Array | None]:
        """Some rows and their weights in float64."""
        weights = None if self.weights is None else self.weights[rows].astype(float, copy=False)
        return self._widened(rows), weights

    def block(self, rows: slice) -> tuple[Array, Array | None]:
        """The same, checked, and without the rows of weight 0."""
        x, weights = self.unchecked(rows)
        if weights is not None:
            least, greatest = extremes(weights) if len(weights) else (1, 1)
            if not (least >= 0 and greatest < inf):
                self.refuse(rows, "")
            if least == 0:
                x, weights = x[weights > 0], weights[weights > 0]
        if not self.support.holds(x, self.context):
            self.refuse(rows, "")
        return x, weights

    def typical_row(self) -> Array:
        """A copy of a row that counts."""
        index = typical_index(self.x, self.weights)
        row: Array = self._widened(slice(index, index + 1)).copy()[0]
        return row

    def least_weight(self) -> float:
        """The least weight above 0."""

        def work(rows: slice) -> float:
            weights = np.ones(1) if self.weights is None else self.weights[rows].astype(np.float64)
            return float(weights.min(initial=inf, where=weights > 0))

        return min(map_blocks(work, len(self), self.block_rows))

    def refuse(self, rows: slice, reason: str, sound: NDArray[Any] | None = None) -> None:
        """Raise a ValueError for the first faulty row, if there is one.

        A row is faulty if its weight is, if it is outside the support, or if it is not `sound`,
        for the given reason.
        """
        x = self._widened(rows)
        weights = np.ones(len(x)) if self.weights is None else self.weights[rows]
        inside = self.support.contains(x, self.context)
        fine = inside if sound is None else inside & sound
        weighable = (weights >= 0) & (weights < inf)
        faulty = ~weighable | (~fine.reshape(len(x), -1).all(axis=1) & (weights != 0))
        if not faulty.any():
            return
        i = int(faulty.argmax())
        place = f"row {self.first_row + rows.start + i}"
        if not weighable[i]:
            raise InputError(
                f"weights must be finite and not negative, but that of {place} is {weights[i]}"
            )
        column = np.unravel_index(fine[i].argmin(), fine[i].shape)
        place += f", column {', '.join(map(str, column))}" if column else ""
        value = x[i][column]
        if np.isnan(value).any():
            failure = MissingValueError(
                f"x is NaN or masked in {place}; drop the row or give it weight 0"
            )
            entry = int(np.isnan(x[i]).argmax()) if x.ndim == 2 else None
            failure.place = self.first_row + rows.start + i, entry
            raise failure
        if inside[i][column]:
            raise InputError(f"x is {describe(value)} in {place}, {reason}")
        raise InputError(f"x must be {self.support.rule}, but {place} is {describe(value)}")

"""What is integrated: the statistics, the carrier and the support of a family."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from expfam_runtime.arithmetic import BALLS, DOUBLED, Rung, Value, trapping
from expfam_runtime.arithmetic.derived import DerivedOperations
from expfam_runtime.coordinates import triangle_positions
from expfam_runtime.core.domains import Domain, Vectors
from expfam_runtime.core.formula import BlockFormula, Formula


@dataclass(frozen=True, eq=False)
class Measure:
    """A family's t and k on its support, with the number of axes of each fixed parameter."""

    t: BlockFormula[...]
    k: Formula[...]
    support: Domain
    fixed: Mapping[str, int] = field(default_factory=dict)
    #: For scalar data: the ends of the support, then the points where t or k has a kink or a core.
    landmarks: BlockFormula[...] | None = None
    #: False if t or k oscillates, so that no integral can stand for a sum over whole numbers.
    smooth: bool = True

    @property
    def ranks(self) -> tuple[int, ...]:
        """The number of axes of each block of theta."""
        return tuple(map(abs, self.t.returns))

    def length(self, arguments: Sequence[Any]) -> Any:
        """The dimension d, which is the last argument of an integral over vectors; else None."""
        return arguments[-1] if isinstance(self.support, Vectors) else None


def within(xp: Rung) -> AbstractContextManager[Any]:
    """The handling of floating-point errors that an arithmetic needs."""
    return trapping() if xp is BALLS or xp is DOUBLED else np.errstate(all="ignore")


def joined(xp: Rung, parts: Sequence[Value], axis: int = 0) -> Value:
    """Concatenate values along an axis."""
    if len(parts) == 1:
        return parts[0]
    return cast(DerivedOperations, xp).join(lambda *arrays: np.concatenate(arrays, axis), *parts)


def reshaped(xp: Rung, value: Value, shape: tuple[int, ...]) -> Value:
    """A value with its entries in another shape."""
    return cast(DerivedOperations, xp).rearrange(value, lambda array: array.reshape(shape)[()])


class Layout:
    """Blocks as one vector of free coordinates: of a symmetric matrix, the upper triangle."""

    def __init__(self, blocks: Sequence[Value], ranks: Sequence[int]) -> None:
        self.ranks = ranks
        self._sizes = [b.shape[-1] if rank else 1 for b, rank in zip(blocks, ranks, strict=True)]
        counts = [
            (2 - np.eye(d))[np.triu_indices(d)] if rank == 2 else np.ones(d)
            for d, rank in zip(self._sizes, ranks, strict=True)
        ]
        #: How often each coordinate enters <t, theta>: twice if it is off a diagonal.
        self.counts = np.concatenate(counts)
        self._starts = np.cumsum([0, *map(len, counts)])

    def flat(self, xp: Rung, blocks: Sequence[Value], batch: tuple[int, ...] = ()) -> Value:
        """The coordinates along the last axis, after axes that hold at least `batch`."""
        parts = [
            block[(..., *np.triu_indices(d))] if rank == 2 else block if rank else block[..., None]
            for block, rank, d in zip(map(xp.number, blocks), self.ranks, self._sizes, strict=True)
        ]
        batch = np.broadcast_shapes(batch, *(part.shape[:-1] for part in parts))
        return joined(xp, [xp.broadcast(part, (*batch, part.shape[-1])) for part in parts], -1)

    def weighted(self, vector: Value) -> Value:
        """Coordinates of theta, ready for a plain inner product with those of t."""
        return vector * self.counts if 2 in self.ranks else vector

    def blocks(self, vector: Value) -> tuple[Value, ...]:
        """Undo `flat`."""
        places = (
            start + (triangle_positions(d) if rank == 2 else np.arange(d) if rank else 0)
            for start, rank, d in zip(self._starts, self.ranks, self._sizes, strict=False)
        )
        return tuple(vector[..., place][()] for place in places)

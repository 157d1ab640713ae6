"""A matrix too large to unroll, which LAPACK factorises once for all the entries of a loop."""

import weakref
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import BALLS, DOUBLED, Array, dense, trapping
from expfam_runtime.arithmetic.balls.ball import Ball
from expfam_runtime.arithmetic.bounded import UNIT
from expfam_runtime.compiler.control import squared_product
from expfam_runtime.compiler.graph import UntraceableError
from expfam_runtime.parallel.blocks import single_threaded_blas

# Beyond this share of the tolerance, a factor is worth refining in double-double.
_LARGEST_ERROR = 1e-12
# By the identity of a member's own matrix, which cannot change, and for as long as that lives.
_known: dict[int, tuple[Array, Array]] = {}


def _padded(d: int) -> tuple[int, int]:
    return d + -d % 4, d


def _factorised(matrix: Array) -> tuple[Array, Array]:
    """The whitener W, and then: log det, its error, and the norms of W's error and of W.

    With D the roots of the diagonal and C the correlations, |v / D|**2 <= |C| |W v|**2. So the
    error that a matrix M causes in W v is at most |M D| sqrt(|C|) times the length of W v itself.
    """
    with np.errstate(all="ignore"):
        roots = np.sqrt(matrix.diagonal())
        scale = roots * np.sqrt((abs(matrix) / roots / roots[:, None]).sum(1).max())
    for xp in (BALLS, DOUBLED):
        with single_threaded_blas(), trapping():
            lifted = xp.number(matrix)
            whitener, logdet = BALLS.number(xp.whitener(lifted)), BALLS.number(xp.logdet(lifted))
        with np.errstate(all="ignore"):
            parts = (BALLS.radius(whitener), whitener.mid)
            norms = [np.sqrt(np.square(part * scale).sum()) for part in parts]
        if not norms[0] > _LARGEST_ERROR:
            break
    padded = np.zeros(_padded(len(matrix)))
    padded[: len(matrix)] = np.tril(whitener.mid)
    return padded, np.array([logdet.mid, BALLS.radius(logdet), *norms])


class SharedFactors:
    """What a traced formula may ask of such a matrix, from the two arrays that `arrays` gives."""

    def __init__(self, whitener: Any, numbers: Any) -> None:
        self._whitener, self._norms = whitener, numbers[2:]
        self.logdet = Ball(numbers[0], 0.0, numbers[1])

    def mahalanobis_squared(self, v: Ball) -> Ball:
        """v' inv(matrix) v, whose relative error has one bound for every v."""
        if v.rad is not None:
            raise UntraceableError("its vector has an absolute error")
        d, value = v.shape[-1], squared_product(self._whitener, v.mid)
        moved = self._norms[0] + (v.rel + UNIT * dense.product_roundings(d)) * self._norms[1]
        return Ball(value, UNIT * d, value * (moved * (2 + moved)))

    @staticmethod
    def stand_ins(matrix: Array) -> list[Any]:
        """Arrays with the shapes of those that `arrays` gives."""
        return [np.empty(_padded(len(matrix))), np.empty(4)]

    @staticmethod
    def arrays(matrix: Array) -> tuple[Array, Array]:
        """The extra arguments of the loop."""
        if (found := _known.get(id(matrix))) is None:
            found = _factorised(np.asarray(matrix, np.float64))
            if matrix.flags.owndata and not matrix.flags.writeable:
                _known[id(matrix)] = found
                weakref.finalize(matrix, _known.pop, id(matrix), None)
        return found

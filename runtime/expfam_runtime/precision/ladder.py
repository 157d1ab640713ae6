"""The ladder: evaluate a formula in the cheapest arithmetic that proves it accurate.

Every entry is first computed in float64 with a running error bound. Those whose bound is too wide
are computed again in double-double, then in Arb at rising precision, and last as a limit. What no
rung can settle is NaN.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.balls.arithmetic import BALLS, trapping
from expfam_runtime.arithmetic.balls.ball import lift
from expfam_runtime.arithmetic.bounded import Bounded, everywhere
from expfam_runtime.arithmetic.interface import Array, Shape, Value
from expfam_runtime.errors import InputError
from expfam_runtime.parallel.blocks import map_blocks, single_threaded_blas
from expfam_runtime.precision.acceptance import Verdict
from expfam_runtime.precision.escalation import Escalation, Request, has_nan, per_entry
from expfam_runtime.precision.layout import Batch, Block, Group

TOLERANCE = 1e-11

# The scattered failures of this many blocks climb together; more would pile up their indices.
_BLOCKS_PER_WAVE = 128
#: BLAS runs smaller operands on one thread anyway.
THREADED_BLAS_ELEMENTS = 2048
_READY = (np.ndarray, np.float64)


def _as_arguments(arguments: Sequence[Any], ranks: Sequence[int]) -> tuple[list[Value], bool]:
    """Return the arguments as arrays or values, and whether any has a batch axis."""
    if len(arguments) != len(ranks):
        raise InputError(f"expected {len(ranks)} arguments, but got {len(arguments)}")
    values, batched = [], False
    for a, rank in zip(arguments, ranks, strict=True):
        if type(a) is float:
            a = np.float64(a)
        elif type(a) not in _READY and not isinstance(a, Bounded):
            a = np.asarray(a)
        if a.ndim != rank:
            if a.ndim < rank:
                raise InputError(f"an argument of shape {a.shape} cannot have {rank} event axes")
            batched = True
        values.append(a[()] if type(a) is np.ndarray and not a.ndim else a)
    return values, batched


def _steady_blas(arguments: Sequence[Value], ranks: Sequence[int]) -> AbstractContextManager[None]:
    """Keep BLAS on the calling thread, where its overflows are seen and its sums keep one order."""
    if any(ranks) and any(math.prod(a.shape) > THREADED_BLAS_ELEMENTS for a in arguments):
        return single_threaded_blas()
    return nullcontext()


def _first_rung(
    request: Request, arguments: Sequence[Value]
) -> tuple[Sequence[Value], list[Verdict]]:
    with trapping():
        results = request.results(BALLS, [lift(a) for a in arguments])
    return results, request.verdicts(BALLS, results)


def _event(result: Any, rank: int) -> Shape:
    shape: Shape = result.shape[result.ndim - abs(rank) :]
    return shape


def _owned(array: Any) -> Any:
    return array.copy() if type(array) is np.ndarray and array.ndim else array[()]


def _unbatched(request: Request, arguments: list[Value], radii: bool) -> list[tuple[Any, Any]]:
    with _steady_blas(arguments, request.ranks):
        results, verdicts = _first_rung(request, arguments)
        if all(everywhere(verdict.accepted) for verdict in verdicts):
            return [
                (_owned(verdict.midpoint), BALLS.radius(result) if radii else None)
                for verdict, result in zip(verdicts, results, strict=True)
            ]
        group = Group(arguments, [False] * len(arguments), 1)
        if has_nan(group, request.ranks)[0]:
            return [
                (np.where(ok, mid, np.nan)[()], np.where(ok, BALLS.radius(result), np.inf)[()])
                for (mid, _, ok), result in zip(verdicts, results, strict=True)
            ]
        escalation = Escalation(request, group, [verdict.midpoint.shape for verdict in verdicts])
        escalation.run()
    return [
        (mid[0], radius[0])
        for mid, radius in zip(escalation.midpoints, escalation.radii, strict=True)
    ]


class _Evaluation:
    """One batched call. Its outputs are flat along the batch, and blocks fill disjoint parts."""

    def __init__(self, request: Request, batch: Batch) -> None:
        self.request, self.batch = request, batch
        self._allocated: dict[None, list[Array]] = {}

    @property
    def outputs(self) -> list[Array]:
        return self._allocated[None]

    def run(self) -> tuple[Array, ...]:
        batch = self.batch
        if batch.fits_one_block():
            self._escalate(self._fill(Block(batch.arguments, batch.shape, 0)))
        else:
            self._run_blocks()
        return tuple([out.reshape(batch.shape + out.shape[1:]) for out in self.outputs])

    def _run_blocks(self) -> None:
        batch = self.batch
        axis, rows, count = batch.split()
        pairs = zip(batch.arguments, batch.varies, strict=True)
        arguments = [a if varies else lift(a) for a, varies in pairs]

        def work(first: int, span: slice) -> list[Any]:
            failures = self._fill(batch.block(arguments, axis, rows, first + span.start))
            if failures and batch.fills_group(len(failures[0])):
                self._escalate(failures)
                return []
            return failures

        for first in range(0, count, _BLOCKS_PER_WAVE):
            scattered = map_blocks(partial(work, first), min(count - first, _BLOCKS_PER_WAVE), 1)
            self._escalate([flat for failures in scattered for flat in failures])

    def _fill(self, block: Block) -> list[Any]:
        """Write a block's float64 results, and list the flat indices of its failing entries."""
        returns = self.request.returns
        _, verdicts = _first_rung(self.request, block.arguments)
        if not self._allocated:  # Of two threads that get here, `setdefault` heeds the first.
            events = (_event(v.midpoint, r) for v, r in zip(verdicts, returns, strict=True))
            self._allocated.setdefault(None, [np.empty((self.batch.size, *e)) for e in events])
        span, failing = slice(block.start, block.start + math.prod(block.shape)), None
        for output, (mid, _, accepted), rank in zip(self.outputs, verdicts, returns, strict=True):
            part = output[span].reshape(block.shape + output.shape[1:])
            part[...] = mid
            if not everywhere(accepted):
                rejected = np.broadcast_to(np.logical_not(accepted), part.shape)
                np.copyto(part, np.nan, where=rejected)
                entries = per_entry(rejected, rank)
                failing = entries if failing is None else failing | entries
        return [] if failing is None else [np.flatnonzero(failing) + block.start]

    def _escalate(self, failures: list[Any]) -> None:
        if any(len(flat) for flat in failures):
            groups = self.batch.groups(np.concatenate(failures))
            map_blocks(lambda span: self._escalate_group(groups[span.start]), len(groups), 1)

    def _escalate_group(self, rows: Any) -> None:
        group = self.batch.gather(rows)
        hopeful = np.flatnonzero(~has_nan(group, self.request.ranks))
        if not len(hopeful):
            return
        if len(hopeful) < len(rows):
            rows, group = rows[hopeful], group.take(hopeful)
        escalation = Escalation(self.request, group, [output.shape[1:] for output in self.outputs])
        escalation.run()
        for output, midpoints in zip(self.outputs, escalation.midpoints, strict=True):
            output[rows] = midpoints


def evaluate(
    function: Callable[..., Value],
    arguments: Sequence[Any],
    ranks: Sequence[int],
    returns: Sequence[int],
    *,
    tolerance: float = TOLERANCE,
    floor: float = 0.0,
) -> tuple[Array, ...]:
    """Evaluate `function(xp, *arguments)`, which returns one value or a tuple, to a tolerance.

    `ranks` and `returns` count the event axes of each argument and result. The other axes
    broadcast, and every result is a fresh array with the whole batch shape. The function may be
    given any part of the batch, so it must treat entries alike and count its axes from the end.

    The tolerance is relative: to the value for a scalar, to the largest entry for a vector, and to
    sqrt(|M_ii M_jj|) for a matrix. `ENTRYWISE_VECTOR` and `ENTRYWISE_MATRIX` in `returns` hold each
    entry to it. An absolute error below `floor` is always acceptable.
    """
    request = Request.checked(function, ranks, returns, tolerance, floor)
    values, batched = _as_arguments(arguments, ranks)
    if not batched:
        return tuple([mid for mid, _ in _unbatched(request, values, radii=False)])
    with _steady_blas(values, ranks):
        return _Evaluation(request, Batch(values, ranks, max(map(abs, returns)))).run()


def enclose(
    function: Callable[..., Value],
    arguments: Sequence[Any],
    ranks: Sequence[int],
    returns: Sequence[int],
    *,
    tolerance: float = TOLERANCE,
    floor: float = 0.0,
) -> tuple[tuple[Array, Array], ...]:
    """Like `evaluate` for arguments with no batch axes, but return (midpoint, radius) pairs.

    The radius covers the rounding of the midpoint to float64. It is inf for an unsettled result.
    """
    values, batched = _as_arguments(arguments, ranks)
    if batched:
        raise InputError("enclose takes no batch axes; use evaluate")
    return tuple(
        _unbatched(Request.checked(function, ranks, returns, tolerance, floor), values, radii=True)
    )

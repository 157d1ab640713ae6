"""The lower rungs of the ladder as machine code, for a function that is called again and again."""

import math
from collections.abc import Callable, Sequence
from copy import copy
from functools import partial, reduce
from typing import Any, NoReturn

import numpy as np

from expfam_runtime.arithmetic.balls.arithmetic import BALLS
from expfam_runtime.arithmetic.doubled.arithmetic import DOUBLED
from expfam_runtime.arithmetic.interface import Array, Rung, Shape, Value
from expfam_runtime.compiler.graph import UntraceableError
from expfam_runtime.compiler.kernel import LONGEST_UNROLLED, Kernel, Plan
from expfam_runtime.compiler.loop import DOUBTFUL, IRREGULAR
from expfam_runtime.compiler.traced import Traced
from expfam_runtime.lazy import lazy
from expfam_runtime.parallel.blocks import BLOCK_ELEMENTS, map_blocks
from expfam_runtime.precision.escalation import Request, per_entry
from expfam_runtime.precision.ladder import TOLERANCE, evaluate
from expfam_runtime.precision.layout import Batch
from expfam_runtime.precision.shared_matrix import SharedFactors

# Fewer elements than this take less time than waking a second thread. The longest block is 2 MiB,
# beside which the Python work on it does not show.
_SHORTEST_BLOCK, _LONGEST_BLOCK = BLOCK_ELEMENTS, 8 * BLOCK_ELEMENTS
# Beside a removable point, two powers of this step may cancel within double-double's 32 digits, and
# a smooth function departs from its chord by the step's square: both leave over 12 digits.
_STEP = 2.0**-26
_EITHER = DOUBTFUL | IRREGULAR


class Accurate:
    """`evaluate` for one function, which is compiled for each kind of arguments that it meets.

    The function must read nothing but its arguments and constants. Each rung gets only the entries
    that those before it left:

    1. float64 with an error bound, on the assumption that every number is ordinary;
    2. float64 with the rules for zeros and infinities, where that assumption failed;
    3. double-double;
    4. double-double on both sides of a removable point such as 0/0, in the `movable` arguments;
    5. `evaluate`, which also takes whatever cannot be compiled.
    """

    def __init__(
        self,
        function: Callable[..., Value],
        ranks: Sequence[int],
        returns: Sequence[int],
        *,
        tolerance: float = TOLERANCE,
        floor: float = 0.0,
        movable: Sequence[bool] | None = None,
    ) -> None:
        self.ranks = ranks
        self.on_arrays = partial(
            evaluate, function, ranks=ranks, returns=returns, tolerance=tolerance, floor=floor
        )
        self._request = request = Request.checked(function, ranks, returns, tolerance, floor)
        self.ordinary = Kernel(partial(_in_arithmetic, request, BALLS), ranks)
        self.general = Kernel(self.ordinary.function, ranks, False, only=IRREGULAR)
        self.doubled = Kernel(partial(_in_arithmetic, request, DOUBLED), ranks, only=_EITHER)
        self.removable = Kernel(partial(_from_both_sides, request, movable), ranks, only=IRREGULAR)

    def __call__(self, *arguments: Any) -> tuple[Array, ...]:
        """Return the results, each a fresh array with the whole batch shape."""
        plan = self.ordinary.plan(arguments)
        if plan is None:
            return self._without_plan(arguments)
        if plan.elements > 2 * _SHORTEST_BLOCK:
            return self._in_blocks(plan, arguments)
        results, marks = list(map(np.empty, plan.shapes)), np.empty(plan.marks, np.uint8)
        if seen := plan.fill(arguments, results, marks):
            self._mend(plan, arguments, results, marks, seen)
        return tuple(results if plan.shape else [result[()] for result in results])

    def _without_plan(self, arguments: Sequence[Any]) -> tuple[Array, ...]:
        """A loop may yet do, if LAPACK first factorises a large matrix that all entries share."""
        places = [k for k, rank in enumerate(self.ranks) if rank == 2]
        matrix = arguments[places[0]] if len(places) == 1 else None
        if isinstance(matrix, np.ndarray) and matrix.ndim == 2:
            factorised, stand_ins = self._factorised, SharedFactors.stand_ins(matrix)
            if len(matrix) > LONGEST_UNROLLED and factorised.ordinary.plan(
                [*arguments, *stand_ins]
            ):
                return factorised(*arguments, *SharedFactors.arrays(matrix))
        return self.on_arrays(arguments)

    @lazy
    def _factorised(self) -> "Accurate":
        request, place = self._request, list(self.ranks).index(2)

        def function(xp: Rung, *values: Value) -> Value:
            *values, whitener, numbers = values  # type: ignore[assignment]
            if xp is BALLS and type(numbers.mid) is Traced:
                values[place].factors = SharedFactors(whitener.mid, numbers.mid)
            return request.function(xp, *values)

        accuracy = {"tolerance": request.tolerance, "floor": request.floor}
        return Accurate(function, [*self.ranks, 2, 1], request.returns, movable=None, **accuracy)

    def _in_blocks(self, plan: Plan, arguments: Sequence[Any]) -> tuple[Array, ...]:
        longest = min(max(plan.elements // 4, _SHORTEST_BLOCK), _LONGEST_BLOCK)
        batch = Batch(arguments, self.ranks, max(map(abs, self._request.returns)), longest)
        outputs = [np.empty((plan.size, *event)) for event in plan.events]
        axis, rows, count = batch.split()

        def work(span: slice) -> None:
            block = batch.block(batch.arguments, axis, rows, span.start)
            parts = [out[block.start : block.start + math.prod(block.shape)] for out in outputs]
            own = self.ordinary.plan(block.arguments)
            # Arguments that were only broadcast have shrunk, so a block may need fewer results.
            if own is None or own.size < len(parts[0]):
                for part, result in zip(parts, self(*block.arguments), strict=True):
                    part.reshape(block.shape + part.shape[1:])[...] = result
            elif seen := own.fill(block.arguments, parts, marks := np.empty(own.marks, np.uint8)):
                self._mend(own, block.arguments, parts, marks, seen)

        map_blocks(work, count, 1)
        return tuple([out.reshape(shape) for out, shape in zip(outputs, plan.shapes, strict=True)])

    def attempt(self, *arguments: Any) -> tuple[Array, ...] | None:
        """Return the results if the compiled rungs settle them all, for arguments with errors."""
        if (plan := self.ordinary.plan(arguments)) is None:
            return None
        results, marks = list(map(np.empty, plan.shapes)), np.empty(plan.marks, np.uint8)
        seen = plan.fill(arguments, results, marks)
        return None if self._rerun(arguments, results, marks, seen) else tuple(results)

    def _rerun(self, arguments: Any, results: Any, marks: Any, seen: int) -> int:
        scalars = () if any(self.ranks) else (self.removable,)
        for kernel in (self.general, self.doubled, *scalars):
            if seen & kernel.only and (own := kernel.plan(arguments)):
                seen = seen & ~kernel.only | own.fill(arguments, results, marks)
        return seen

    def _mend(self, plan: Plan, arguments: Any, results: Any, marks: Any, seen: int) -> None:
        """Overwrite the results of the marked entries. `seen` has the bits of all their marks."""
        if self._rerun(arguments, results, marks, seen):
            rows = np.flatnonzero(marks[: plan.size])
            pairs = zip(arguments, self.ranks, strict=True)
            found = self.on_arrays([_entries(a, rank, plan.shape, rows) for a, rank in pairs])
            for result, event, values in zip(results, plan.events, found, strict=True):
                result.reshape(-1, *event)[rows] = values


def _entries(argument: Any, rank: int, shape: Shape, rows: Any) -> Any:
    """Copy out an argument at flat indices of the batch, unless all entries share it."""
    own, event = argument.shape[: argument.ndim - rank], argument.shape[argument.ndim - rank :]
    if not own:
        return argument
    if math.prod(own) == 1:
        return argument.reshape(event)
    return np.broadcast_to(argument, shape + event)[np.unravel_index(rows, shape)]


def _judged(request: Request, xp: Rung, results: Sequence[Value]) -> tuple[list[Any], Any]:
    verdicts = request.verdicts(xp, results)
    doubts = [
        per_entry(np.logical_not(verdict.accepted), rank if np.ndim(verdict.accepted) else 0)
        for verdict, rank in zip(verdicts, request.returns, strict=True)
    ]
    return [verdict.midpoint for verdict in verdicts], reduce(np.logical_or, doubts)


def _in_arithmetic(request: Request, xp: Rung, *arguments: Any) -> tuple[list[Any], Any]:
    return _judged(request, xp, request.results(xp, [xp.number(a) for a in arguments]))


def _refuse_branch(*values: Value) -> NoReturn:
    raise UntraceableError("a step aside could change the branch that it takes")


def _from_both_sides(
    request: Request, movable: Sequence[bool] | None, *arguments: Any
) -> tuple[list[Any], Any]:
    """Take the mean of the values a step to each side. A third point shows a bend or a pole."""
    xp: Any = copy(DOUBLED)
    xp.where_positive, trials = _refuse_branch, []
    # Each argument moves at a rate of its own, so that equal ones part.
    steps = [_STEP * math.sqrt(k) * np.where(a == 0, 1, a) for k, a in enumerate(arguments, 1)]
    for multiple in (1, -1, 2):
        moved = [
            xp.number(a) + multiple * step if movable is None or movable[k] else xp.number(a)
            for k, (a, step) in enumerate(zip(arguments, steps, strict=True))
        ]
        trials.append(map(xp.number, request.results(xp, moved)))
    means = [
        xp.widen((up + down) / 2, far - up - (up - down) / 2)
        for up, down, far in zip(*trials, strict=True)
    ]
    results, doubt = _judged(request, xp, means)
    # A step off a closed end of a domain gives NaN, which says nothing of the point itself.
    undefined = map(per_entry, map(np.isnan, results), request.returns)
    return results, reduce(np.logical_or, undefined, doubt)

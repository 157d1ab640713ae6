"""`xp.integral`: F and its derivatives, as plain sums over nodes that are found beforehand."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value
from expfam_runtime.arithmetic.derived import DerivedOperations
from expfam_runtime.compiler.graph import UntraceableError
from expfam_runtime.compiler.traced import graph_of
from expfam_runtime.integration.lattice import Lattice, Run, Table, lattices
from expfam_runtime.integration.measure import Layout, Measure, joined, reshaped, within
from expfam_runtime.integration.search import RULE_BITS, Failure, find_rule, lowered
from expfam_runtime.lazy import lazy
from expfam_runtime.parallel.blocks import stop_if_abandoned

#: From this precision on, the rule counts as exact. Nodes lie symmetrically and stay put while
#: theta moves a little, so what cancels in the integral to over 48 digits cancels in the sum too.
EXACT_BITS = 400
# Rows that share a rule, and the most numbers in their table of centred statistics.
_MOST_ROWS, _MOST_NUMBERS = 128, 1 << 20


class Batch:
    """The arguments of an integral by rows: blocks, then the fixed parameters, then any d."""

    def __init__(self, xp: Rung, measure: Measure, arguments: Sequence[Value]) -> None:
        self.xp, self.measure = xp, measure
        self._d = measure.length(arguments)
        ranks = (*measure.ranks, *measure.fixed.values())
        values = [xp.number(value) for value in arguments[: len(ranks)]]
        if graph_of([getattr(value, "mid", value) for value in values]):
            raise UntraceableError("the nodes of an integral depend on its arguments")
        own = [v.shape[: len(v.shape) - rank] for v, rank in zip(values, ranks, strict=True)]
        self.shape = np.broadcast_shapes(*own)
        self.count, blocks = math.prod(self.shape), len(measure.ranks)
        self.layout = Layout(values[:blocks], measure.ranks)
        flat = self.layout.flat(xp, values[:blocks], self.shape)
        #: The coordinates of the blocks.
        self.rows = reshaped(xp, flat, (self.count, len(self.layout.counts)))
        self._fixed = []
        for value, batch in zip(values[blocks:], own[blocks:], strict=True):
            event = value.shape[len(batch) :]
            whole = value if math.prod(batch) == 1 else xp.broadcast(value, self.shape + event)
            self._fixed.append(reshaped(xp, whole, (-1, *event)))
        #: The rows to work on and, for every row, the one of them that it repeats.
        self.distinct, self._repeats = self._distinct()

    def _distinct(self) -> tuple[Any, Any]:
        everything = np.arange(self.count)
        # Two floats and a radius cannot tell all numbers of a higher precision apart.
        if self.count < 2 or self.xp.bits > 106:
            return everything, everything
        varying = [value for value in (self.rows, *self._fixed) if value.shape[0] > 1]
        parts = [p for v in varying for p in ([v] if self.xp is FLOATS else v.expansion())]
        parts = [part.reshape(self.count, -1) for part in parts if np.ndim(part)]
        table = np.ascontiguousarray(np.hstack(parts))
        keys = table.view(np.dtype((np.void, table[0].nbytes))).ravel()
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return first, first[inverse]

    @lazy
    def lattices(self) -> list[tuple[Lattice, Any]]:
        """Each lattice, with its distinct rows."""
        if not self.count:
            return []
        fixed = [v if v.shape[0] == 1 else v[self.distinct] for v in self._fixed]
        found = lattices(self.xp, self.measure, fixed, self._d, len(self.distinct))
        return [(lattice, self.distinct[own]) for lattice, own in found]

    def gathered(self, parts: Sequence[tuple[Any, Value]], event: tuple[int, ...]) -> Value:
        """Results for some rows each, as one value with the batch's axes."""
        xp = self.xp
        if not parts:
            return xp.number(np.zeros(self.shape + event))
        whole = joined(xp, [xp.broadcast(value, (len(rows), *event)) for rows, value in parts])
        if self.count > 1:
            position = np.empty(self.count, int)
            position[np.concatenate([rows for rows, _ in parts])] = np.arange(whole.shape[0])
            whole = whole[position[self._repeats]]
        return reshaped(xp, whole, self.shape + event)


def unknown(xp: Rung) -> Value:
    """A value that a higher precision may resolve; NaN in plain floats."""
    return xp.number(math.nan) if xp is FLOATS else xp.widen(0, math.inf)


class Sum(NamedTuple):
    """For some rows of theta: the nodes, and their terms as multiples of exp(top)."""

    table: Table
    top: Value
    terms: Value
    mass: Value


def add_up(xp: Rung, lattice: Lattice, runs: Sequence[Run], theta: Value) -> Sum:
    """Weigh the nodes of a rule. The radius of each term covers the rule's own error."""
    table = lattice.rule(runs, xp)
    shifted, top = lowered(xp, xp.matmul(theta, xp.transpose(table.t)) + table.log_weight)
    terms = xp.exp(shifted)
    if xp.bits < EXACT_BITS and not lattice.measure.support.rank:
        error: Any = 2.0 ** -min(xp.bits, RULE_BITS)
        if xp.bits > 53 and any(run.step for run in runs):
            signs = [(np.arange(run.size) % 2 * 2.0 - 1) * bool(run.step) for run in runs]
            # This is the error of the rule with twice the step, which has at most 2/3 the digits.
            coarse = xp.midpoint(xp.matmul(terms, np.concatenate(signs)[:, None]))
            with np.errstate(all="ignore"):
                error = np.maximum(error, abs(coarse) ** 1.5)
        terms = terms * xp.widen(1, error)
    return Sum(table, top, terms, xp.sum(terms, -1))


def _rules(batch: Batch, theta: Value) -> Iterator[tuple[Any, Lattice, list[Run] | Value]]:
    """Groups of rows, each with its rule or else with the value of its F."""
    xp = batch.xp
    with np.errstate(all="ignore"):
        rough = xp.midpoint(theta)
        wide = xp.bits > 106 and not np.isfinite(rough).all()
        sizes = xp.midpoint(xp.log1p(abs(theta))) if wide else rough
    finite: Any = np.isfinite(sizes).all(axis=1)
    for lattice, rows in batch.lattices:
        if not finite[rows].all():
            # An infinite theta gives inf - inf, so that the ladder takes the limit.
            limit = xp.inf - xp.inf if xp.bits > 106 else unknown(xp)
            yield rows[~finite[rows]], lattice, limit
            rows = rows[finite[rows]]
        nodes = sum(run.size for run in lattice.scan) if lattice.measure.support.rank else 2048
        most = max(1, min(_MOST_ROWS, _MOST_NUMBERS // (nodes * rough.shape[1])))
        rows = rows[np.lexsort(rough[rows].T)] if len(rows) > 1 else rows
        pending = [rows[start : start + most] for start in range(0, len(rows), most)]
        while pending:
            stop_if_abandoned()
            rows = pending.pop()
            found = find_rule(lattice, xp, theta[rows])
            if not isinstance(found, Failure):
                yield rows, lattice, found
            elif len(rows) > 1:
                pending += np.array_split(rows, min(len(rows), 4))
            else:
                yield rows, lattice, xp.inf if found is Failure.DIVERGES else unknown(xp)


def _sums(batch: Batch, theta: Value) -> list[tuple[Any, Sum | Value]]:
    """Groups of rows, each with its terms or else with the value of its F."""
    xp = batch.xp

    def compute() -> list[tuple[Any, Sum | Value]]:
        return [
            (rows, add_up(xp, lattice, rule, theta[rows]) if isinstance(rule, list) else rule)
            for rows, lattice, rule in _rules(batch, theta)
        ]

    if batch.count != 1 or xp.bits > 106 or batch.measure.support.rank:
        return compute()
    # One member is asked again for each block of points, and at each step towards a quantile.
    parts = [theta] if xp is FLOATS else theta.expansion()
    return batch.lattices[0][0].remembered((xp.bits, *(p.tobytes() for p in parts)), compute)


class Integral:
    """The integral of exp(<t, theta> + k), and the moments of t, for a batch of thetas.

    The arguments are the blocks of theta, the measure's fixed parameters and, if an observation is
    a vector, its length. Where the integral diverges, its logarithm is inf.
    """

    def __init__(self, xp: Rung, measure: Measure, *arguments: Value) -> None:
        self._xp = xp
        with within(xp):
            self._batch = Batch(xp, measure, arguments)
            theta = self._batch.layout.weighted(self._batch.rows)
            found = _sums(self._batch, theta)
        self._sums = [(rows, part) for rows, part in found if isinstance(part, Sum)]
        self._others = [(rows, part) for rows, part in found if not isinstance(part, Sum)]

    def _each(self, function: Callable[[Sum], Value], rank: int) -> Value:
        event = (len(self._batch.layout.counts),) * rank
        with within(self._xp):
            others = [(rows, v - v if rank else v) for rows, v in self._others]
            sums = [(rows, function(found)) for rows, found in self._sums]
            return self._batch.gathered(sums + others, event)

    def _means(self, found: Sum) -> Value:
        return self._xp.matmul(found.terms, found.table.t) / found.mass[:, None]

    @lazy
    def log(self) -> Value:
        """The logarithm of the integral: F."""
        return self._each(lambda found: found.top + self._xp.log(found.mass), 0)

    @lazy
    def mean(self) -> tuple[Value, ...]:
        """The mean of each block of t: the gradient of F."""
        return self._batch.layout.blocks(self._each(self._means, 1))

    @lazy
    def covariance(self) -> Value:
        """The covariance matrix of the free coordinates of t."""
        xp = self._xp

        def spread(found: Sum) -> Value:
            centred = found.table.t - self._means(found)[:, None, :]
            products = xp.matmul(xp.transpose(centred * found.terms[..., None]), centred)
            return products / found.mass[:, None, None]

        return self._each(spread, 2)

    def times(self, *steps: Value) -> tuple[Value, ...]:
        """The Hessian of F times a step, which has a block for each block of theta."""
        xp, layout = self._xp, self._batch.layout
        return layout.blocks(xp.matvec(self.covariance, layout.weighted(layout.flat(xp, steps))))


def weighted_nodes(measure: Measure, *arguments: Any) -> tuple[Array, Array]:
    """The rule of each member in floats, for a library that differentiates the sum by itself.

    The arguments are those of `Integral`. The results are the free coordinates of t, with the axes
    (*batch, node, coordinate), and the log weights. Those off a matrix's diagonal are doubled,
    so F is logsumexp(t @ theta + log_weights). A member with no rule has NaN for its weights.
    """
    with within(FLOATS):
        batch = Batch(FLOATS, measure, arguments)
        rules = list(_rules(batch, batch.layout.weighted(batch.rows)))
        width = max([1, *(sum(r.size for r in rule) for *_, rule in rules if type(rule) is list)])
        coordinates, parts = len(batch.layout.counts), []
        for rows, lattice, rule in rules:
            padded = np.zeros((width, coordinates + 1))
            padded[:, -1] = -math.inf if isinstance(rule, list) else math.nan
            if isinstance(rule, list):
                table = lattice.rule(rule, FLOATS)
                t = batch.layout.weighted(table.t)
                padded[: len(t)] = np.column_stack([t, table.log_weight])
            parts.append((rows, padded))
        whole = batch.gathered(parts, (width, coordinates + 1))
    return whole[..., :-1], whole[..., -1]


def _integral(xp: Rung, measure: Measure, *arguments: Value) -> Integral:
    return Integral(xp, measure, *arguments)


# Like the solver, it works in several arithmetics, so it is built on them and then given to all.
DerivedOperations.integral = _integral  # type: ignore[method-assign, assignment]

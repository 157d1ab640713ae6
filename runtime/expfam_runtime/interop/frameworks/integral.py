"""F as a sum over nodes, for a card that gives none, and the theta of given means."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

from expfam_runtime.arithmetic import Value
from expfam_runtime.coordinates import free_entries, pairing
from expfam_runtime.core.finite import all_points
from expfam_runtime.integration.measure import Layout, Measure
from expfam_runtime.interop.frameworks import roots
from expfam_runtime.interop.frameworks.domains import bounds_of
from expfam_runtime.interop.frameworks.quadrature import Rule, log_sum, weighed
from expfam_runtime.lazy import lazy


def _flat(xp: Any, blocks: Sequence[Value], ranks: Sequence[int]) -> Value:
    """The free coordinates of some blocks, in the order of `Layout`."""
    vectors = [
        block[..., *free_entries(block.shape, rank)] if rank == 2 else block
        for block, rank in zip(map(xp.number, blocks), ranks, strict=True)
    ]
    return xp.joined([v if rank else v[..., None] for v, rank in zip(vectors, ranks, strict=True)])


class Integral:
    """What `integration.Integral` gives, as sums that the framework differentiates."""

    def __init__(self, xp: Any, measure: Measure, *arguments: Value) -> None:
        ranks = measure.ranks
        self._xp, self._ranks = xp, ranks
        theta = [xp.number(block) for block in arguments[: len(ranks)]]
        fixed = dict(zip(measure.fixed, map(xp.number, arguments[len(ranks) :]), strict=False))
        pairs = zip([*theta, *fixed.values()], [*ranks, *measure.fixed.values()], strict=True)
        batch = xp.broadcast_shapes(*(value.shape[: value.ndim - rank] for value, rank in pairs))
        context = {**fixed, "xp": xp, "d": measure.length(arguments)}
        self._layout = Layout(theta, ranks)

        def exponent(x: Value) -> Value:
            values = {**context, "x": x}
            t = measure.t.within(xp, values)
            return xp.number(pairing(xp, t, theta, ranks) + measure.k.within(xp, values))

        if measure.support.rank:
            points = xp.number(all_points(measure.support, context))
            x = points.reshape(len(points), *[1] * len(batch), -1)
            logs = exponent(x)
        else:
            integer, pieces = measure.support.integer, _pieces(xp, measure, context)
            x, logs = weighed(xp, [Rule(xp, exponent, p, batch, integer=integer) for p in pieces])
        #: The logarithm of the integral: F.
        self.log = log_sum(xp, logs)
        self._logs, self._t = logs, partial(measure.t.within, xp, {**context, "x": x})

    @lazy
    def _terms(self) -> tuple[Value, Value, Value]:
        """Each node's share and coordinates of t, and the means of those."""
        xp = self._xp
        shares, t = xp.ops.exp(self._logs - self.log)[..., None], _flat(xp, self._t(), self._ranks)
        return shares, t, xp.ops.sum(shares * t, 0)

    @lazy
    def mean(self) -> tuple[Value, ...]:
        """The mean of each block of t."""
        return self._layout.blocks(self._terms[2])

    @lazy
    def covariance(self) -> Value:
        """The covariance matrix of the free coordinates of t."""
        shares, t, mean = self._terms
        centred = t - mean
        return self._xp.ops.einsum("n...i,n...j->...ij", centred * shares, centred)

    def times(self, *steps: Value) -> tuple[Value, ...]:
        """The Hessian of F times a step."""
        xp = self._xp
        step = _flat(xp, steps, self._ranks) * xp.number(self._layout.counts)
        return self._layout.blocks(xp.matvec(self.covariance, step))


def _pieces(xp: Any, measure: Measure, context: dict[str, Any]) -> list[tuple[Value, Value]]:
    """The parts of a line between which t or k has a kink."""
    lower, upper = bounds_of(measure.support, context)
    marks = measure.landmarks.within(xp, context)[2:] if measure.landmarks else ()
    if not marks:
        return [(lower, upper)]
    ops, cuts = xp.ops, [xp.number(mark) for mark in marks]
    for end in range(len(cuts), 1, -1):
        for i in range(1, end):
            cuts[i - 1 : i + 1] = (
                ops.minimum(*cuts[i - 1 : i + 1]),
                ops.maximum(*cuts[i - 1 : i + 1]),
            )
    cuts = [ops.minimum(ops.maximum(cut, xp.number(lower)), xp.number(upper)) for cut in cuts]
    if not measure.support.integer:
        return list(pairwise([lower, *cuts, upper]))
    return [(a + 1, b) for a, b in pairwise([lower - 1, *map(ops.floor, cuts), upper])]


def natural_from_means(xp: Any, measure: Measure, *arguments: Value) -> tuple[Value, ...]:
    """Maximise <theta, eta> - F(theta), from the theta of a member: `xp.some_theta`."""
    ops, ranks = xp.ops, measure.ranks
    eta, others = _flat(xp, arguments[: len(ranks)], ranks), arguments[len(ranks) :]
    layout = Layout(arguments[: len(ranks)], ranks)
    counts = xp.number(layout.counts)

    def evaluate(theta: Value, eta: Value, others: Sequence[Value]) -> tuple[Value, Value, Value]:
        found = Integral(xp, measure, *layout.blocks(theta), *others)
        gap = eta - _flat(xp, found.mean, ranks)
        step = xp.matvec(xp.inv(found.covariance), gap)
        return step / counts, xp.inner(theta * counts, eta) - found.log, xp.inner(step, gap)

    held = [value if type(value) is int else xp.midpoint(value) for value in others]

    def with_length(theta: Value) -> tuple[Value, Value]:
        # A step carries its length in the Fisher metric as one more entry.
        step, height, square = evaluate(theta, xp.detach(eta), held)
        return xp.append(step, ops.sqrt(abs(square))), ops.where(
            height == height, height, -math.inf
        )

    start = xp.detach(_flat(xp, xp.some_theta(), ranks))
    start = xp.broadcast(start, xp.broadcast_shapes(start.shape, eta.shape))
    root = roots.iterate(xp, start, with_length, lambda x, s: (x + s[..., :-1], s[..., -1]))
    return layout.blocks(roots.with_derivatives(xp, root, lambda x: evaluate(x, eta, others)[0]))

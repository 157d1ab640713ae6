"""Sums and integrals along a line, on a fixed number of nodes, without reading any value.

A search narrows a window round the mass, in a coordinate u in which every tail falls doubly
exponentially. Gauss's rule then covers the window with panels. The nodes lie along a new first
axis, and keep their u while the parameters move, so a derivative is that of a plain sum.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.interface import Shape

Function = Callable[[Value], Value]

# A bell fills the window to 9.5 deviations on each side, so a panel spans under half of one.
_SEARCHED, _PANELS = 64, 48
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(8)
# No node of a resolved integral holds this share of it. A bell's largest is 3%.
_CROWDED = 0.12
# Whole numbers too many to list are summed for this many at each end, and integrated in between.
# The two parts fade into each other by an erfc that is 1e-17 at both limits.
_END, _FADE = 64, 5.4
_LISTED = 2 * _END + _PANELS * len(_ROOTS)
_NEWTON_STEPS, _SPACINGS = 5, 3


def is_infinite(bound: Value) -> bool:
    """Tell whether an end of a support is the constant inf or -inf."""
    return isinstance(bound, float) and math.isinf(bound)


def log_sum(xp: Any, logs: Value) -> Value:
    """Return the logarithm of the sum of exponentials along the first axis."""
    top = xp.ops.clip(xp.ops.amax(xp.detach(logs), 0), -xp.huge, None)
    return top + xp.ops.log(xp.ops.sum(xp.ops.exp(logs - top), 0))


def picked(xp: Any, table: Value, rows: Value) -> Value:
    """Return each member's entry in the given rows of a table with the axes (node, *batch)."""
    count = math.prod(table.shape[1:])
    places = rows * count + xp.arange(count, whole=True).reshape(table.shape[1:])
    return table.reshape(-1)[places.reshape(-1)].reshape(places.shape)


class Rule:
    """Nodes `x` and the logarithms `logs` of their terms, for the total of exp(density(x)).

    `power` says that the terms will be multiplied by up to that power of x. Where the total does
    not converge within the range of floats, or has peaks too narrow to resolve, it is NaN.
    """

    def __init__(
        self,
        xp: Any,
        density: Function,
        bounds: tuple[Value, Value],
        batch: Shape,
        *,
        integer: bool = False,
        power: int = 0,
    ) -> None:
        self.xp, self._density, self._batch, self._integer = xp, density, tuple(batch), integer
        self._lower, self._upper = lower, upper = bounds
        self._reach = math.asinh(0.9 * math.log(xp.huge))
        self._edges = None
        if integer and all(isinstance(b, int | float) for b in bounds) and upper - lower < _LISTED:
            self.x = self._nodes(lower + xp.arange(int(upper - lower) + 1))
            self.x, self.logs = self._weighed(self.x, 0)
            self.unresolved = xp.broadcast(0, self._batch) > 0
            return
        first, last = self._search(power)
        open_ended = (first <= -self._reach) & is_infinite(lower)
        open_ended = open_ended | ((last >= self._reach) & is_infinite(upper))
        if integer:
            self.x, self.logs = self._weighed(*self._of_counts(first, last))
            self.unresolved = open_ended
        else:
            self.x, self.logs = self._weighed(*self._panels(first, last))
            crowded = xp.ops.amax(self.logs, 0) > log_sum(xp, self.logs) + math.log(_CROWDED)
            self.unresolved = open_ended | crowded

    def _nodes(self, values: Value) -> Value:
        """A vector as a first axis, before those of the batch."""
        return self.xp.number(values).reshape(-1, *[1] * len(self._batch))

    def _place(self, u: Value) -> tuple[Value, Value]:
        """The point at u, and the logarithm of dx/du."""
        xp, ops, margin = self.xp, self.xp.ops, 0.5 * self._integer
        lower, upper = self._lower - margin, self._upper + margin
        y, slope = ops.sinh(u), ops.log(ops.cosh(u))
        if is_infinite(lower) and is_infinite(upper):
            return ops.sinh(y), slope + ops.log(ops.cosh(y))
        if is_infinite(upper):
            return lower + ops.exp(y), slope + y
        if is_infinite(lower):
            return upper - ops.exp(-y), slope - y
        near, far = xp.softplus(abs(y)), xp.softplus(-abs(y))
        gap = (upper - lower) * ops.exp(-near)
        x = ops.where(y < 0, lower + gap, upper - gap)
        return x, slope + xp.log(upper - lower) - near - far

    def _heights(self, x: Value, log_weights: Value) -> Value:
        logs = self.xp.detach(self.xp.number(self._density(x)) + log_weights)
        return self.xp.ops.where(logs < math.inf, logs, -math.inf)

    def _search(self, power: int) -> tuple[Value, Value]:
        """The range of u outside which the terms are lost in rounding."""
        xp, ops = self.xp, self.xp.ops
        shares, depth = self._nodes(xp.arange(_SEARCHED + 1) / _SEARCHED), 9 - math.log(xp.eps)

        def narrow(window: tuple[Value, Value]) -> tuple[tuple[Value, Value], Value]:
            first, last = window
            u = first + (last - first) * shares
            x, slope = map(xp.detach, self._place(u))
            if self._integer:
                x = ops.minimum(ops.maximum(ops.round(x), self._end(0)), self._end(1))
            heights = self._heights(x, slope)
            # A peak between nodes is no higher above its best node than that is above the next.
            padded = ops.concatenate([heights[:1], heights, heights[-1:]], 0)
            highest, lowest = (f(padded[:-2], padded[2:]) for f in (ops.maximum, ops.minimum))
            peaks = ops.where((heights > highest) & (lowest > -math.inf), heights - lowest, 0)
            kept = heights + peaks >= ops.amax(heights, 0) - depth
            if power:
                heights = heights + power * ops.log1p(abs(x))
                kept = kept | (heights >= ops.amax(heights, 0) - depth)
            step = (last - first) / _SEARCHED
            start = ops.maximum(ops.amin(ops.where(kept, u, math.inf), 0) - step, first)
            end = ops.minimum(ops.amax(ops.where(kept, u, -math.inf), 0) + step, last)
            return (start, end), end - start < 0.7 * (last - first)

        whole = tuple(xp.broadcast(end, self._batch) for end in (-self._reach, self._reach))
        # Each round narrows the window up to 32 times, until u runs out of digits.
        window: tuple[Value, Value] = xp.repeat(narrow, whole, xp.bits // 5)
        return window

    def _end(self, side: int) -> Value:
        return self.xp.midpoint((self._lower, self._upper)[side])

    def _gauss(self, first: Value, last: Value) -> tuple[Value, Value]:
        """The points and the log weights of some panels, with Gauss's nodes on a new first axis."""
        xp, shape = self.xp, (-1, *[1] * last.ndim)
        x, slope = self._place(first + (last - first) * xp.number((1 + _ROOTS) / 2).reshape(shape))
        return x, slope + xp.number(np.log(_WEIGHTS / 2)).reshape(shape) + self._fading(x)

    def _fading(self, x: Value) -> Value:
        """The logarithm of the share of a sum that its integral stands for."""
        ends = [end for end in (self._lower, self._upper) if self._integer and not is_infinite(end)]
        erfc, log = self.xp.special.erfc, self.xp.ops.log
        return sum(log(erfc((_END / 2 - abs(x - end)) / _FADE) / 2) for end in ends)

    def _spaced(self, first: Value, last: Value) -> Value:
        """The edges of the panels, closest together where the log density bends most."""
        xp, ops = self.xp, self.xp.ops
        shares = self._nodes(xp.arange(_PANELS + 1) / _PANELS)

        def respace(edges: Value) -> tuple[Value, Value]:
            widths = edges[1:] - edges[:-1]
            u = ops.concatenate([edges, edges[:-1] + widths / 2], 0)
            x, slope = map(xp.detach, self._place(u))
            heights = self._heights(x, slope + self._fading(x))
            top = ops.clip(ops.amax(heights, 0), -xp.huge, None)
            heights = ops.clip(heights - top, math.log(xp.eps) - 18, None)
            left, right, middle = (
                heights[:_PANELS],
                heights[1 : _PANELS + 1],
                heights[_PANELS + 1 :],
            )
            needs = ops.sqrt(abs(left + right - 2 * middle)) + abs(right - left) / 16
            needs = needs + widths / (last - first) * (ops.sum(needs, 0) / 4 + 1)
            row, rest = cell(xp, needs, shares)
            moved = picked(xp, edges, row) + rest * picked(xp, widths / needs, row)
            return moved, ops.amax(needs, 0) > 3 * ops.mean(needs, 0)

        return xp.repeat(respace, first + (last - first) * shares, _SPACINGS)

    def _panels(self, first: Value, last: Value) -> tuple[Value, Value]:
        xp = self.xp
        self._edges = edges = self._spaced(first, last)
        x, weights = self._gauss(edges[:-1], edges[1:])
        weights = weights + xp.ops.log(edges[1:] - edges[:-1])
        shape = (len(_ROOTS), _PANELS, *self._batch)
        x, weights = (xp.broadcast(v, shape).reshape(-1, *self._batch) for v in (x, weights))
        return x, weights

    def _of_counts(self, first: Value, last: Value) -> tuple[Value, Value]:
        """Every whole number in the window if they are few, and else the ends and an integral."""
        xp, ops = self.xp, self.xp.ops
        lower, upper = self._end(0), self._end(1)
        least, greatest = (ops.round(xp.detach(self._place(u)[0])) for u in (first, last))
        # A few more, since a mean or an entropy may lie wholly in terms too small to be seen.
        start, span = ops.maximum(least - 4, lower), greatest - least + 9
        self._few = few = span <= _LISTED
        short = xp.surely(span, below=_LISTED)
        listed = start + self._nodes(xp.arange(int(span.max()) if short else _LISTED))
        listed_weights = xp.where(listed <= upper, 0, -math.inf)
        if short:
            return listed, listed_weights
        # Within one of an end, the integral has faded out.
        inner = ops.asinh(ops.log(ops.clip((upper - lower) / 1.5, 2, xp.huge)))
        one_sided = is_infinite(self._lower) != is_infinite(self._upper)
        first = ops.maximum(first, inner * 0 if one_sided and is_infinite(self._upper) else -inner)
        last = ops.minimum(last, inner * 0 if one_sided and is_infinite(self._lower) else inner)
        x, weights = self._panels(ops.where(few, 0, first), ops.where(few, 0.1, last))
        steps = self._nodes(xp.arange(_END))
        faded = ops.log(xp.special.erfc((steps - _END / 2) / _FADE) / 2)
        ends = [(lower + steps, faded), (upper - steps, faded)]
        shape = (_END, *self._batch)
        x, weights = (
            ops.concatenate([whole, *(xp.broadcast(end[i], shape) for end in ends)], 0)
            for i, whole in enumerate((x, weights))
        )
        return ops.where(few, listed, x), ops.where(few, listed_weights, weights)

    def _weighed(self, x: Value, log_weights: Value) -> tuple[Value, Value]:
        """The nodes and their terms. An idle node moves to where derivatives are finite."""
        xp, ops = self.xp, self.xp.ops
        heights = self._heights(x, log_weights)
        heights = xp.broadcast(heights, (len(x), *self._batch))
        x, used = xp.broadcast(x, heights.shape), heights > -math.inf
        x = ops.where(used, x, picked(xp, xp.detach(x), ops.argmax(heights, 0)))
        return x, ops.where(used, xp.number(self._density(x)) + log_weights, -math.inf)

    def quantile(self, share: Value) -> Value:
        """Turn uniform shares into draws. A real draw has the derivatives of its quantile."""
        xp, ops = self.xp, self.xp.ops
        total = log_sum(xp, self.logs)
        masses = ops.exp(self.logs - total)
        if self._edges is None:
            return picked(xp, self.x, cell(xp, masses, share)[0])
        inside = _PANELS * len(_ROOTS)
        cells = ops.sum(masses[:inside].reshape(len(_ROOTS), _PANELS, *self._batch), 0)
        row, rest = cell(xp, ops.concatenate([cells, masses[inside:]], 0), share)
        panel = ops.clip(row, None, _PANELS - 1)
        first, last = picked(xp, self._edges, panel), picked(xp, self._edges, panel + 1)
        u = first + (last - first) * ops.clip(xp.detach(rest / picked(xp, cells, panel)), 0, 1)
        for turn in range(_NEWTON_STEPS):
            u = xp.detach(u) if turn <= _NEWTON_STEPS - 2 else u
            (x, weights), (point, slope) = self._gauss(first, u), self._place(u)
            below = (u - first) * ops.sum(ops.exp(self._density(x) + weights - total), 0)
            change = (rest - below) / ops.exp(
                self._density(point) + slope + self._fading(point) - total
            )
            moved = ops.minimum(ops.maximum(xp.detach(u + change), first), last)
            u = ops.where(moved == moved, moved + (u + change - xp.detach(u + change)), u)
        x = self._place(u)[0]
        if self._integer:
            end = picked(xp, self.x, ops.clip(row - _PANELS + inside, 0, None))
            listed = picked(xp, self.x, cell(xp, masses, share)[0])
            x = ops.where(self._few, listed, ops.where(row < _PANELS, ops.round(x), end))
        return ops.where(self.unresolved, math.nan, x)


def cell(xp: Any, masses: Value, share: Value) -> tuple[Value, Value]:
    """The cell in which each share of the total falls, by bisection, and how far into it."""
    ops, count = xp.ops, len(masses)
    sums = ops.cumsum(masses, 0)
    before = ops.concatenate([sums[:1] * 0, sums[:-1]], 0)
    share = share * sums[-1]
    row = xp.arange(1, whole=True)[0]
    for bit in reversed(range((count - 1).bit_length())):
        further = ops.clip(row + 2**bit, None, count - 1)
        row = ops.where(picked(xp, before, further) < share, further, row)
    return row, share - picked(xp, before, row)


def weighed(xp: Any, rules: Sequence[Rule]) -> tuple[Value, Value]:
    """Join the rules of some pieces of a line. A piece with no mass may be unresolved."""
    ops, totals = xp.ops, [log_sum(xp, xp.detach(rule.logs)) for rule in rules]
    least = log_sum(xp, ops.stack(totals, 0)) + math.log(xp.eps)
    logs = [
        ops.where(rule.unresolved & (total > least), math.nan, rule.logs)
        for rule, total in zip(rules, totals, strict=True)
    ]
    return ops.concatenate([rule.x for rule in rules], 0), ops.concatenate(logs, 0)


def log_integral(xp: Any, exponent: Callable[..., Value], lower: float, *xs: Value) -> Value:
    """Return the logarithm of the integral of exp(exponent(y, *xs)) from `lower` to infinity."""
    batch = xp.broadcast_shapes(*(x.shape for x in xs))
    rule = Rule(xp, lambda y: exponent(y, *xs), (lower, math.inf), batch)
    return log_sum(xp, weighed(xp, [rule])[1])

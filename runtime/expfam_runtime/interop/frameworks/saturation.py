"""Members whose source parameters round onto an end of their range, as p does at a large logit.

Such a member keeps theta among its values, under names that no parameter can have.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from expfam_runtime.arithmetic import Value
from expfam_runtime.coordinates import pairing
from expfam_runtime.core.constrained import Corner
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Domain, Interval, Simplex, Vectors
from expfam_runtime.interop.frameworks import domains, interpolation
from expfam_runtime.interop.frameworks.deferred import Deferred, Scaled
from expfam_runtime.interop.frameworks.formulas import Formulas, Values, tensor_ranks, throughout

# A logit below this leaves 1 - p above 2**-7. So an end that a smaller theta reaches is an end of
# theta's own domain, where theta has no more digits than the source has.
_FAR = 4.0


def _ends(definition: Definition) -> dict[str, list[float]]:
    """The ends that each parameter may be rounded onto: those of a share, or a count's rate 0."""
    found = {}
    for name, domain in definition.parameters.items():
        entries = domain.entries if isinstance(domain, Vectors) else domain
        if isinstance(entries, Interval) and domain.rank < 2:
            if entries.upper == 1:
                found[name] = [0.0, 1.0] if entries.lower == 0 else [1.0]
            elif entries.lower == 0 and entries.closed[0] and definition.support.integer:
                found[name] = [0.0]
    return found


def kept_names(definition: Definition) -> list[str]:
    """Return the names under which theta is kept; none if the family cannot saturate."""
    return [f"kept {name}" for name in definition.theta] if _ends(definition) else []


class _Share(Scaled):
    """A number in (0, 1), or its negative, that knows the logarithm of its distance from 1."""

    def __init__(self, xp: Any, log: Value, rest: Value = None, sign: int = 1) -> None:
        super().__init__(xp, sign * xp.ops.exp(log - xp.detach(log)), xp.detach(log))
        self._log, self._rest, self._sign = log, rest, sign
        self.ndim = log.ndim

    def __neg__(self) -> Value:
        return _Share(self.xp, self._log, self._rest, -self._sign)

    def __add__(self, other: Value) -> Value:
        if self._rest is not None and isinstance(other, int | float) and other == -self._sign:
            return _Share(self.xp, self._rest, self._log, -self._sign)
        return super().__add__(other)

    def log1p(self) -> Value:
        known = self._rest is not None and self._sign < 0
        return self._rest if known else self.xp.log1p(self.value())


class _Between(Scaled):
    """A number between two ends, with the logarithms of their shares in it.

    Sums and multiples act on the ends. So a formula that is 0 at one end keeps its digits there.
    """

    def __init__(self, xp: Any, ends: Sequence[Value], logs: Sequence[Value]) -> None:
        ops, self._ends, self._logs = xp.ops, [xp.number(end) for end in ends], logs
        low, high = self._ends
        shift = xp.detach(ops.where(low == 0, logs[1], ops.where(high == 0, logs[0], 0)))
        pairs = zip(self._ends, logs, strict=True)
        parts = [end * ops.exp(ops.where(end == 0, 0, log - shift)) for end, log in pairs]
        super().__init__(xp, parts[0] + parts[1], shift)
        self.ndim = len(self.shape)

    def __neg__(self) -> Value:
        return self * -1

    def __mul__(self, other: Value) -> Value:
        if isinstance(other, Deferred):
            return super().__mul__(other)
        return _Between(self.xp, [end * other for end in self._ends], self._logs)

    def __add__(self, other: Value) -> Value:
        if not isinstance(other, Deferred):
            return _Between(self.xp, [end + other for end in self._ends], self._logs)
        if not isinstance(other, _Between) or other._logs is not self._logs:
            return super().__add__(other)
        # An end is where some formula vanishes, and the few roundings of its terms would hide that.
        ends = [
            self.xp.ops.where(abs(a + b) <= 8 * self.xp.eps * abs(a), 0, a + b)
            for a, b in zip(self._ends, other._ends, strict=True)
        ]
        return _Between(self.xp, ends, self._logs)


def unrounded(xp: Any, domain: Domain, raw: Value, value: Value, context: Values) -> Value:
    """Return the `value` that `domains.constrained` gave, held by its logarithm where possible."""
    ops = xp.ops
    if isinstance(domain, Simplex) and domain.total == 1:
        return _Share(xp, (logs := xp.append(raw, 0)) - xp.log(xp.total(xp.exp(logs)))[..., None])
    if isinstance(domain, Corner) and domain.entries.upper == 1:
        return _Share(xp, raw - xp.log1p(xp.total(xp.exp(raw)))[..., None])
    if isinstance(domain, Interval) and domain.upper == 1 and domain.lower not in (0, -math.inf):
        logs = [-xp.softplus(raw[..., 0]), -xp.softplus(-raw[..., 0])]
        return _Between(xp, domains.bounds_of(domain, context), logs)
    if isinstance(domain, Interval) and domain.lower == 0:
        raw = raw[..., 0]
        if domain.upper == 1:
            return _Share(xp, -xp.softplus(-raw), -xp.softplus(raw))
        if domain.upper == math.inf and domain.closed[0]:
            return _Share(xp, ops.where(raw < math.log(xp.eps), raw, ops.log(value)))
    return value


class Saturation(Formulas):
    """The formulas of a family, overruled by those in theta where the source has saturated."""

    def _at(self, field: str, values: Values, theta: Sequence[Value]) -> list[Value]:
        names = self._definition.theta
        return self.formula(field, {**values, **dict(zip(names, theta, strict=True))})

    def _theta(self, values: Values, tag: str = "") -> list[Value]:
        """The blocks that a member has kept, if any."""
        return [values[n + tag] for n in kept_names(self._definition) if n + tag in values]

    def _saturated(self, values: Values, theta: Sequence[Value]) -> Value:
        """Tell which members are saturated, and still those of their theta; None if none is."""
        xp, ops, definition = self.xp, self.xp.ops, self._definition
        if not theta or all(xp.surely(block, -_FAR, _FAR) for block in theta):
            return None
        far: Value = False
        for block, rank in zip(theta, definition.source_to_natural.returns, strict=True):
            size = abs(xp.detach(block))
            far = far | ((ops.amax(size, tuple(range(-abs(rank), 0))) if rank else size) > _FAR)
        # Nearer than this to 1, a logarithm of the distance has lost its fifth or tenth digit.
        # Near 0 it is the floor of `domains.constrained` that shows.
        reach = {1.0: 2.0**-7 if xp.eps > 1e-10 else 2.0**-19, 0.0: 4 * xp.tiny**0.5 / xp.eps}
        near: Value = False
        for name, ends in _ends(definition).items():
            for end in ends:
                close = abs(values[name] - end) < reach[end]
                near = near | (ops.any(close, -1) if definition.parameters[name].rank else close)
            if isinstance(own := definition.parameters[name], Interval) and own.lower != 0:
                lower = xp.number(domains.bounds_of(own, self._context(values))[0])
                near = near | (abs(values[name] - lower) < reach[1.0] * abs(lower) + reach[0.0])
        if xp.visible(far := far & near) and not far.any():
            return None
        # The leaves of a pytree can be changed one by one.
        source = self._at("natural_to_source", values, [xp.detach(block) for block in theta])
        for (name, domain), value in zip(definition.parameters.items(), source, strict=True):
            if name in _ends(definition):
                same = abs(value - values[name]) <= 2**10 * xp.eps * (1 + abs(value))
                far = far & throughout(xp, same, domain.rank)
        return far

    def _overruled(
        self,
        saturated: Value,
        plain: Callable[[Values], Value],
        terms: Callable[[Values], list[Value]],
        values: Values,
        ranks: dict[str, int],
    ) -> Value:
        """`plain`, or at saturated members the sum of `terms`. Both take tensors with `ranks`."""
        xp, ops = self.xp, self.xp.ops
        held = {**values, **{name: xp.detach(values[name]) for name in ranks}}
        parts = terms(held)
        total, size = sum(parts), sum(map(abs, parts))
        used = saturated & (size < math.inf)

        def only(mask: Value) -> Values:
            return {**values, **{k: xp.guarded(mask, values[k], r) for k, r in ranks.items()}}

        value, exact = plain(only(~used)), sum(terms(only(used)))
        # Where the two agree to the rounding of the terms, the plain form has cancelled less.
        best = ops.where(abs(value - total) <= 2 * xp.eps * size, xp.detach(value), total)
        return ops.where(used, best + (exact - xp.detach(exact)), value)

    def _ranks(self, values: Values, *tags: str) -> dict[str, int]:
        """The number of event axes of each parameter and kept block that is among the values."""
        definition = self._definition
        blocks = zip(kept_names(definition), definition.source_to_natural.returns, strict=False)
        ranks = {k: v.rank for k, v in self._domains.items()} | {k: abs(r) for k, r in blocks}
        return {k + tag: r for k, r in ranks.items() for tag in ("", *tags) if k + tag in values}

    def _log_density(self, values: Values, allowed: Callable[[], Value] | None = None) -> Value:
        xp, definition = self.xp, self._definition
        plain = partial(self._scalar, "log_density", allowed=allowed)
        if (saturated := self._saturated(values, self._theta(values))) is None:
            return plain(values)

        def terms(values: Values) -> list[Value]:
            theta, ranks = self._theta(values), [abs(rank) for rank in definition.t.returns]
            t, (k,) = self.formula("t", values), self.formula("k", values)
            return [pairing(xp, t, theta, ranks), -self._at("F", values, theta)[0], k]

        ranks = self._ranks(values) | {"x": definition.support.rank}
        return self._overruled(saturated, plain, terms, values, ranks)

    def _kl_within(self, context: Values) -> Value:
        """KL between members of one family."""
        xp, definition = self.xp, self._definition

        def plain(context: Values) -> Value:
            if not definition.stable.kl_cancels:
                return self._scalar("kl", context)
            ranks, function = tensor_ranks(definition.kl), partial(self._scalar, "kl")
            return interpolation.near_divergence(
                xp, function, context, definition.parameters, ranks
            )

        def terms(context: Values) -> list[Value]:
            p = {**context, **{name: context[f"{name}_p"] for name in definition.parameters}}
            for name, domain in definition.parameters.items():
                p[name] = domains.off_the_ends(xp, domain, p[name], p)
            own, other = (
                self._theta(context, "_p") or self.formula("source_to_natural", p),
                self._theta(context, "_q"),
            )
            eta, ranks = self._at("grad_F", p, own), [abs(rank) for rank in definition.t.returns]
            steps = [a - b for a, b in zip(own, other, strict=True)]
            (first,), (second,) = self._at("F", p, own), self._at("F", p, other)
            return [second, -first, pairing(xp, steps, eta, ranks)]

        q = {**context, **{name: context[f"{name}_q"] for name in definition.parameters}}
        if (saturated := self._saturated(q, self._theta(context, "_q"))) is None:
            return plain(context)
        for name, domain in definition.parameters.items():
            saturated = saturated & throughout(xp, abs(context[f"{name}_p"]) >= 0, domain.rank)
        return self._overruled(saturated, plain, terms, context, self._ranks(context, "_p", "_q"))

"""What a member computes, as pure functions of tensors."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.coordinates import multiplicities, pairing
from expfam_runtime.core import domains as core
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.finite import all_points, is_finite_set
from expfam_runtime.errors import UnsupportedError
from expfam_runtime.interop.frameworks import counts, domains
from expfam_runtime.interop.frameworks.draws import Draws, NoSuchDraw, Source
from expfam_runtime.interop.frameworks.formulas import Values, throughout
from expfam_runtime.interop.frameworks.quadrature import Rule, cell, log_sum, picked, weighed
from expfam_runtime.interop.frameworks.saturation import Saturation, kept_names, unrounded


def has_smooth_draws(definition: Definition) -> bool:
    """Tell whether draws can be a differentiable function of the parameters."""
    parts = getattr(definition.support, "parts", [definition.support])
    return not any(part.integer or getattr(part, "atoms", ()) for part in parts)


def can_cross(definition: Definition) -> bool:
    """Tell whether quadrature gives the KL, and its derivatives, between two fixed values."""
    support, density = definition.support, definition.log_density
    # A corner that moves with a fixed value falls inside a panel of the rule.
    corners = {"abs", "sign", "where_positive"} & {*density.function.__code__.co_names}
    return not (support.rank or domains.depends_on_context(support) or corners)


def _or_nan(xp: Any, valid: Value, value: Value, rank: int) -> Value:
    return xp.ops.where(valid[(..., *[None] * rank)], value, math.nan)


class Operations(Saturation):
    """Each public method takes tensors by name, and gives a list of tensors."""

    def _on_support(self, values: Values, x: Value) -> Value:
        return self._scalar("log_density", {**values, "x": x})

    def _density(self, values: Values) -> Callable[[Value], Value]:
        """The log density as a function of x. If F is an integral, it is taken only once."""
        xp, definition = self.xp, self._definition
        if definition.integral is not definition.F:
            return partial(self._on_support, values)
        theta, ranks = self.natural(values), [abs(rank) for rank in definition.t.returns]
        (F,) = self.formula("F", {**values, **dict(zip(definition.theta, theta, strict=True))})

        def density(x: Value) -> Value:
            given = {**self._context(values), "x": x}
            t, k = definition.t.within(xp, given), definition.k.within(xp, given)
            return xp.number(pairing(xp, t, theta, ranks) + k - F)

        return density

    def log_prob(self, values: Values) -> list[Value]:
        """The log density at `x`: its limit on the boundary of the support, and -inf outside."""
        xp, ops, support = self.xp, self.xp.ops, self._definition.support
        x, context = values["x"], self._context(values)
        if domains.surely_inside(xp, support, x, context, closed=False):
            return [self._log_density(values)]
        inside, interior = (
            domains.contains(xp, support, x, context, e) for e in ("closed", "open")
        )
        event = (..., *[None] * support.rank)
        moved = ops.where(inside[event], x, domains.some_point(xp, support, context))
        value = self._log_density({**values, "x": moved}, lambda: interior)
        # Where a pole meets a logarithm on the boundary, the pole wins, and the density vanishes.
        outside = ~inside | (~interior & (value != value))
        return [
            _or_nan(
                xp, throughout(xp, x == x, support.rank), ops.where(outside, -math.inf, value), 0
            )
        ]

    def kl(self, values: Values, apart: tuple[str, ...] = ()) -> list[Value]:
        """KL(p || q), from names that end in `_p` and `_q`. Fixed ones `apart` may move alone."""
        xp, definition, context = self.xp, self._definition, self._context(values)
        crossing, squares = apart and can_cross(definition), xp.number(0)
        for name, domain in domains.of_tensors(definition.fixed).items():
            same = throughout(xp, values[f"{name}_p"] == values[f"{name}_q"], domain.rank)
            context[name] = values[f"{name}_p"]
            if name in apart:
                gap = (values[f"{name}_p"] - values[f"{name}_q"]) ** 2
                squares = squares + (
                    xp.sum(gap, tuple(range(-domain.rank, 0))) if domain.rank else gap
                )
            if not ((crossing and name in apart) or (xp.visible(same) and same.all())):
                first = f"{next(iter(definition.parameters))}_p"
                context[first] = _or_nan(xp, same, context[first], definition.kl.ranks[0])
        value = self._kl_within(context)
        if not apart:
            return [value]
        # What is added is E_p[log q' - log q], where q' has p's fixed values. If that is not known,
        # it is still 0 at equal values, and the root of a square gives it the derivative NaN.
        change = self._crossing(values) if crossing else xp.number(math.nan)
        lost = (change != change) & (squares == 0)
        return [value + xp.where(lost, xp.ops.sqrt(xp.where(lost, squares, 1)), change)]

    def _side(self, values: Values, tag: str) -> dict[str, Value]:
        return {name: values[name + tag] for name in self._domains}

    def _crossing(self, values: Values) -> Value:
        xp, p, q = self.xp, self._side(values, "_p"), self._side(values, "_q")
        batch = xp.broadcast_shapes(self._member_batch(p), self._member_batch(q))
        p = {k: v[(None,) * (len(batch) + self._domains[k].rank - v.ndim)] for k, v in p.items()}
        x, shares = self._nodes(p, "KL", 2)
        twin = q | {name: p[name] for name in domains.of_tensors(self._definition.fixed)}
        gaps = self._on_support(twin, x) - self._on_support(q, x)
        return xp.sum(shares * xp.where(shares > 0, gaps, 0), 0)

    def valid_or_nan(self, values: Values) -> list[Value]:
        """The parameters, with NaN for each that is outside its domain."""
        xp, context = self.xp, self._context(values)
        return [
            _or_nan(
                xp, domains.contains(xp, domain, values[name], context), values[name], domain.rank
            )
            for name, domain in self._domains.items()
        ]

    def _member_batch(self, values: Values) -> Shape:
        pairs = [(values[name], domain.rank) for name, domain in self._domains.items()]
        batch: Shape = self.xp.broadcast_shapes(*(v.shape[: v.ndim - rank] for v, rank in pairs))
        return batch

    def _rule(self, values: Values, power: int = 0) -> Rule:
        """The rule of a member on a line, between any atoms."""
        support, density = self._definition.support, self._density(values)
        if isinstance(support, core.Circle):
            bounds: tuple[Value, Value] = (-math.pi, math.pi)
        else:
            bounds = domains.bounds_of(support, self._context(values))
        batch = self._member_batch(values)
        return Rule(self.xp, density, bounds, batch, integer=support.integer, power=power)

    def _atoms(self, values: Values) -> tuple[Value, Value] | None:
        """The points of a support of reals that have a mass, and the logarithms of those."""
        if not (points := core.point_masses(self._definition.support, self._context(values))):
            return None
        x = self.xp.stack(
            [self.xp.broadcast(point, self._member_batch(values)) for point in points], 0
        )
        return x, self._on_support(values, x)

    def _nodes(self, values: Values, wanted: str, power: int = 0) -> tuple[Value, Value]:
        """Points along a first axis, with the shares of the probability that they stand for."""
        xp, support = self.xp, self._definition.support
        if not support.rank:
            x, logs = weighed(xp, [self._rule(values, power)])
            if atoms := self._atoms(values):
                x, logs = (
                    xp.ops.concatenate(pair, 0) for pair in zip((x, logs), atoms, strict=True)
                )
        elif is_finite_set(support) and not domains.depends_on_context(support):
            points = xp.number(all_points(support, {"d": self._d}))
            x = points.reshape(len(points), *[1] * len(self._member_batch(values)), -1)
            logs = self._on_support(values, x)
        else:
            raise UnsupportedError(
                f"the {self._definition.title} is multivariate, and its card gives no {wanted}"
            )
        # Where floats cannot hold the points that have the mass, the terms do not add up to 1.
        total = log_sum(xp, logs)
        return x, xp.ops.exp(logs - _or_nan(xp, abs(total) < 0.01, total, 0))

    def entropy(self, values: Values) -> list[Value]:
        """-E[log p(x)]."""
        if self._definition.entropy is not None:
            return [self._scalar("entropy", values)]
        xp, support, context = self.xp, self._definition.support, self._context(values)
        if self._definition.entropy_terms is not None:
            return [counts.entropy_from_terms(xp, self._definition, context)]
        if isinstance(support, core.Simplex) and support.integer and self._definition.mean:
            n, density = (
                xp.number(core.resolve(support.total, context)),
                partial(self._on_support, values),
            )
            return [counts.entropy_of_trials(xp, density, n, *self.mean(values))]
        ops, (x, shares) = xp.ops, self._nodes(values, "entropy")
        return [-ops.sum(shares * ops.where(shares > 0, self._on_support(values, x), 0), 0)]

    def mean(self, values: Values) -> list[Value]:
        """E[x]; for an angle, the direction of E[exp(ix)]."""
        xp, definition, support = self.xp, self._definition, self._definition.support
        if definition.mean is not None:
            parts = self.formula("mean", values)
            return [support.join(*parts, xp=xp)] if isinstance(support, core.Parts) else parts
        if definition.resultant is not None:
            return [xp.atan2(*self.formula("resultant", self._off_limits(values))[::-1])]
        x, shares = self._nodes(values, "mean", 1)
        if isinstance(support, core.Circle):
            return [xp.atan2(*(xp.sum(shares * f(x), 0) for f in (xp.sin, xp.cos)))]
        return [xp.sum(shares[(..., *[None] * support.rank)] * x, 0)]

    def variance(self, values: Values) -> list[Value]:
        """The variance of x, or of each of its entries. An angle's is about its mean."""
        xp, definition, support = self.xp, self._definition, self._definition.support
        if definition.entry_variances is not None:
            return self.formula("entry_variances", self._off_limits(values))
        if definition.variance is not None:
            return self.formula("variance", self._off_limits(values))
        x, shares = self._nodes(values, "variance", 2)
        shares = shares[(..., *[None] * support.rank)]
        if isinstance(support, core.Circle):
            (centre,) = self.mean(values)
            turned = Rule(
                xp, lambda u: self._on_support(values, centre + u), (-math.pi, math.pi), x.shape[1:]
            )
            x, logs = weighed(xp, [turned])
            shares = xp.ops.exp(logs - log_sum(xp, logs))
        return [xp.sum(shares * (x - xp.sum(shares * x, 0)) ** 2, 0)]

    def _off_limits(self, values: Values) -> Values:
        """Move a parameter at a closed end of 0 just inside, if the family reads 0/0 there."""
        xp, moved = self.xp, dict(values)
        for name, domain in (
            self._definition.parameters.items() if self._definition.stable.regular else ()
        ):
            if isinstance(domain, core.Interval) and domain.lower == 0 and domain.closed[0]:
                moved[name] = xp.where(values[name] == 0, values[name] + xp.eps, values[name])
        return moved

    def natural(self, values: Values) -> list[Value]:
        """The blocks of theta."""
        return self.formula("source_to_natural", values)

    def expectation(self, values: Values) -> list[Value]:
        """The blocks of eta."""
        return self.formula("source_to_expectation", values)

    def F(self, values: Values) -> list[Value]:
        """The log normalizer at some blocks of theta."""
        return self._within("natural", self.formula("F", values), [0], values)

    def grad_F(self, values: Values) -> list[Value]:
        """Its gradient."""
        ranks = self._definition.grad_F.returns
        return self._within("natural", self.formula("grad_F", values), ranks, values)

    def _within(
        self, side: str, blocks: list[Value], ranks: Sequence[int], values: Values
    ) -> list[Value]:
        """Results at some theta or eta, with NaN where that lies outside its domain."""
        xp, region = self.xp, getattr(self._definition, f"{side}_domain")
        margins = self._evaluate(xp, region.margins, values) if region else ()
        for margin, rank in zip(margins, region.margins.returns if region else (), strict=True):
            margin = xp.detach(margin)
            signs = xp.diagonal(xp.cholesky(margin)) > 0 if rank == 2 else ~(margin < 0)
            inside = throughout(xp, signs, min(abs(rank), 1))
            blocks = [_or_nan(xp, inside, b, abs(r)) for b, r in zip(blocks, ranks, strict=True)]
        return blocks

    def from_natural(self, values: Values) -> list[Value]:
        """The source parameters at some blocks of theta."""
        xp, source = self.xp, self.formula("natural_to_source", values)
        for place, domain in enumerate(self._definition.parameters.values()):
            if not (isinstance(domain, core.Interval) and (domain.lower, domain.upper) == (0, 1)):
                continue
            for end, inner in ((0, xp.tiny), (1, 1 - xp.eps / 2)):
                if not domain.closed[end] and not xp.surely(source[place], 0, 1):
                    # Only rounding can take a theta that has a finite F to an open end.
                    rounded = (source[place] == end) & (abs(self.F(values)[0]) < math.inf)
                    source[place] = xp.where(rounded, inner, source[place])
        return self._source("natural", source, values)

    def from_expectation(self, values: Values) -> list[Value]:
        """The source parameters at some blocks of eta."""

        def some_theta() -> list[Value]:
            context = self._context(values)
            shapes = [values[name].shape for name in self._definition.eta]
            ranks = zip(shapes, self._definition.grad_F.returns, strict=True)
            context["d"] = self._d or max(
                [shape[-1] for shape, rank in ranks if rank], default=None
            )
            for name, domain in self._definition.parameters.items():
                context[name] = domains.some_point(self.xp, domain, context)
            return self.natural(context)

        xp = self.xp.but(some_theta=some_theta)
        return self._source(
            "expectation", self.formula("expectation_to_source", values, xp), values
        )

    def _source(self, side: str, source: Sequence[Value], values: Values) -> list[Value]:
        """Converted parameters, put back where rounding or a 0/0 took them off their domains."""
        xp, found = self.xp, []
        for value, domain in zip(source, self._definition.parameters.values(), strict=True):
            if isinstance(domain, core.Symmetric):
                value = (value + xp.transpose(value)) / 2
            elif isinstance(domain, core.Sphere):
                # All directions give the same member there.
                value = xp.where(value != value, xp.arange(value.shape[-1]) == 0, value)
            found.append(value)
        ranks = [domain.rank for domain in self._definition.parameters.values()]
        return self._within(side, found, ranks, values)

    def from_unconstrained(self, values: Values) -> list[Value]:
        """The source parameters that a vector of any reals, named `x`, stands for.

        The blocks of theta follow them, if the family can saturate.
        """
        context, start, exact = self._context(values), 0, {}
        keeps = kept_names(self._definition)
        for name, domain in self._definition.parameters.items():
            end = start + domains.free_size(domain, self._d)
            raw, start = values["x"][..., start:end], end
            context[name] = domains.constrained(self.xp, domain, raw, context)
            if keeps:
                exact[name] = unrounded(self.xp, domain, raw, context[name], context)
        source = [context[name] for name in self._definition.parameters]
        return source + (self.natural(context | exact) if keeps else [])

    def fisher_information(self, values: Values, coordinates: str) -> list[Value]:
        """The information over the free coordinates of the source parameters, theta or eta."""
        xp, definition, values = self.xp, self._definition, self._off_limits(values)
        if coordinates == "source":
            return self.formula("fisher", values)
        theta = self.natural(values)
        (hessian,) = self.formula(
            "hess_F", {**values, **dict(zip(definition.theta, theta, strict=True))}
        )
        if coordinates == "natural":
            return [hessian]
        repeats = xp.number(multiplicities(theta, definition.F.ranks[: len(theta)]))
        return [xp.inv(hessian / xp.outer(repeats, repeats))]

    def sample(self, values: Values, source: Source, shape: Shape, smooth: bool) -> list[Value]:
        """Draws of a given shape, which ends in the batch's. If `smooth`, they have derivatives."""
        xp, definition, context = self.xp, self._definition, self._context(values)
        rng, support = Draws(xp, source, shape, smooth), definition.support

        def choose(test: Value, a: Value, b: Value) -> Value:
            rng.jumping("a choice between two formulas")
            return xp.where_positive(test, a, b)

        try:
            if definition.sampler is None:
                raise NoSuchDraw("sampler")
            x = definition.sampler.within(xp.but(where_positive=choose), {**context, "rng": rng})
        except NoSuchDraw as failure:
            if support.rank and smooth:
                raise UnsupportedError(
                    f"draws of the {definition.title} have no derivative: it needs {failure}"
                ) from None
            x = self._by_inversion(values, rng)
        x = xp.broadcast(x, (*shape, *support.shape(self._d)))
        return [
            domains.off_the_ends(xp, support, x, context) if has_smooth_draws(definition) else x
        ]

    def _by_inversion(self, values: Values, rng: Draws) -> Value:
        xp, ops = self.xp, self.xp.ops
        if self._definition.support.rank:
            points, shares = self._nodes(values, "sampler")
            rows = cell(xp, shares, rng.random())[0]
            return points.reshape(len(points), -1)[rows.reshape(-1)].reshape(*rows.shape, -1)
        rule = self._rule(values)
        x = rule.quantile(rng.random())
        if atoms := self._atoms(values):
            logs = ops.concatenate([log_sum(xp, rule.logs)[None], atoms[1]], 0)
            row = cell(xp, ops.exp(logs), rng.random())[0]
            x = ops.where(row == 0, x, picked(xp, atoms[0], ops.clip(row - 1, 0, None)))
        return x

"""The distribution function and the quantiles of a mixture on the line."""

from collections.abc import Callable

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.solvers.crossing import crossing, on_steps
from expfam_runtime.univariate import logs
from expfam_runtime.univariate.tails import Tails


class MixtureTails:
    """The tails of k components, and their positive weights."""

    def __init__(self, components: Tails, weights: Array) -> None:
        self._components = components
        self._weights, self._rows = weights[:, None], np.arange(len(weights))[:, None]

    def probability(self, x: Array, upper: bool = False) -> Array:
        """P(X <= x) or, with `upper`, P(X > x)."""
        return self._blocked(lambda part: self._average(part, upper), x)

    def log_probability(self, x: Array, upper: bool) -> Array:
        """The logarithm of `probability`, however near that is to 0 or 1."""

        @np.errstate(all="ignore")
        def work(part: Array) -> Array:
            total = np.logaddexp.reduce(self._log_terms(part, upper), axis=0)
            near = total > -0.5
            total[near] = np.log1p(-self._average(part[near], not upper)) + 0.0
            return np.asarray(total)

        return self._blocked(work, x)

    def hazard(self, x: Array, log_densities: Callable[[Array], Array]) -> Array:
        """The mean of the components' hazards, each weighted by its share of P(X >= x)."""

        @np.errstate(all="ignore")
        def work(part: Array) -> Array:
            rates = logs.hazard(self._components, part, log_densities(part), self._rows)
            before = np.ceil(part) - 1 if self._components.line.discrete else part
            terms = self._log_terms(before, True)
            shares = np.exp(terms - terms.max(axis=0))
            mean = np.where(shares > 0, shares * rates, 0).sum(axis=0) / shares.sum(axis=0)
            # Where even the logarithms overflow, the component that decays slowest is all there is.
            return np.asarray(np.where(np.isnan(mean), np.fmin.reduce(rates, axis=0), mean))

        return self._blocked(work, x)

    def _log_terms(self, x: Array, upper: bool) -> Array:
        tails = logs.log_tail(self._components, x, upper, self._rows)
        return np.asarray(np.log(self._weights) + tails)

    def quantile(self, q: Array, upper: bool = False) -> Array:
        """The least x with P(X <= x) >= q or, with `upper`, with P(X > x) <= q."""
        return self._blocked(lambda part: self._quantiles(part, upper), q)

    def _blocked(self, function: Callable[[Array], Array], values: Array) -> Array:
        flat = values.reshape(-1)
        rows = rows_per_block(len(self._weights) / 4)
        parts = map_blocks(lambda block: function(flat[block]), len(flat), rows)
        result: Array = np.concatenate(parts).reshape(values.shape)[()]
        return result

    def _average(self, x: Array, upper: bool = False) -> Array:
        # Running sums keep one order for any shape, so tails of 1 average to exactly 1, and a
        # level is the same wherever it is asked for.
        terms = self._weights * self._components.probability(x, upper, self._rows)
        return np.asarray(np.cumsum(terms, axis=0)[-1] / np.cumsum(self._weights)[-1])

    def _quantiles(self, q: Array, upper: bool) -> Array:
        own, discrete = (
            self._components.quantile(q, upper, self._rows),
            self._components.line.discrete,
        )
        low, high = own.min(axis=0), own.max(axis=0)
        x: Array = np.where(q == upper, low, high)
        inner = (q > 0) & (q < 1)
        q, sign = q[inner], -1 if upper else 1
        below, above = (q, 1 - q)[::sign]
        found = crossing(
            lambda x, at: self._excess(x, below[at], above[at]), low[inner], high[inner], discrete
        )
        if discrete:
            found = on_steps(lambda k: sign * self._average(k, upper), found, sign * q)
        x[inner] = found
        return x

    def _excess(self, x: Array, q: Array, above: Array) -> Array:
        """A function with the sign of cdf(x) - q, where `above` is 1 - q.

        Each component gives its smaller tail, which makes cdf(x) - q a difference of two positive
        sums, both accurate in the far tails and in the gaps between components. The function is
        the log of their ratio, which is nearly straight there.
        """
        lower, upper = (self._components.probability(x, side, self._rows) for side in (False, True))
        past = upper < lower
        passed, ahead = self._weights * past, self._weights * ~past
        rest = np.where(q <= 0.5, passed.sum(axis=0) - q, above - ahead.sum(axis=0))
        gain = (ahead * lower).sum(axis=0) + np.maximum(rest, 0)
        loss = (passed * upper).sum(axis=0) + np.maximum(-rest, 0)
        # Deep in a gap both sums underflow, and any point there has the level.
        return np.where(gain == loss, 0, np.log(np.maximum(gain, 0) / np.maximum(loss, 0)))

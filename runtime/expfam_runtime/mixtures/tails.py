"""The distribution function and the quantiles of a mixture on the line."""

from collections.abc import Callable

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.solvers.crossing import crossing, on_steps
from expfam_runtime.univariate.tails import Tails


class MixtureTails:
    """The tails of k components, and their positive weights."""

    def __init__(self, components: Tails, weights: Array) -> None:
        self._components = components
        self._weights, self._rows = weights[:, None], np.arange(len(weights))[:, None]

    def probability(self, x: Array, upper: bool = False) -> Array:
        """P(X <= x) or, with `upper`, P(X > x)."""
        return self._blocked(lambda part: self._average(part, upper), x)

    def quantile(self, q: Array) -> Array:
        """The least x with P(X <= x) >= q."""
        return self._blocked(self._quantiles, q)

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

    def _quantiles(self, q: Array) -> Array:
        own, discrete = (
            self._components.quantile(q, False, self._rows),
            self._components.line.discrete,
        )
        low, high = own.min(axis=0), own.max(axis=0)
        x: Array = np.where(q == 0, low, high)
        inner = (q > 0) & (q < 1)
        q = q[inner]
        found = crossing(lambda x, at: self._excess(x, q[at]), low[inner], high[inner], discrete)
        x[inner] = on_steps(self._average, found, q) if discrete else found
        return x

    def _excess(self, x: Array, q: Array) -> Array:
        """A function with the sign of cdf(x) - q.

        Each component gives its smaller tail, which makes cdf(x) - q a difference of two positive
        sums, both accurate in the far tails and in the gaps between components. The function is
        the log of their ratio, which is nearly straight there.
        """
        lower, upper = (self._components.probability(x, side, self._rows) for side in (False, True))
        past = upper < lower
        passed, ahead = self._weights * past, self._weights * ~past
        rest = np.where(q <= 0.5, passed.sum(axis=0) - q, (1 - q) - ahead.sum(axis=0))
        gain = (ahead * lower).sum(axis=0) + np.maximum(rest, 0)
        loss = (passed * upper).sum(axis=0) + np.maximum(-rest, 0)
        # Deep in a gap both sums underflow, and any point there has the level.
        return np.where(gain == loss, 0, np.log(np.maximum(gain, 0) / np.maximum(loss, 0)))

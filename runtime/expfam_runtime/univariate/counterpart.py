"""The distribution of `scipy.stats` that a card names, called without SciPy's overhead."""

from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from expfam_runtime.inputs import extremes, highest, lowest
from expfam_runtime.numerics import map_blocks
from expfam_runtime.numerics.arithmetic import Array, Mask, Shape
from expfam_runtime.univariate.line import ends, scalar_support

if TYPE_CHECKING:
    from expfam_runtime.distribution import Distribution

# A special function costs 50 ns or more a point, so blocks this short already repay a thread.
_BLOCK = 8192
# Between these sizes of its shape parameters, SciPy keeps ten digits in the bulk of a distribution.
_LEAST_ORDINARY, _GREATEST_ORDINARY, _GREATEST_FOR_COUNTS = 1e-3, 100.0, 1e4


def named(member: "Distribution") -> tuple[Any, dict[str, Array]]:
    """Return the distribution that the card names, or None, and its arguments."""
    call = member.definition.scipy
    if call is None:
        return None, {}
    from scipy import stats

    arguments = dict(zip(call.keywords, member.evaluate(call.arguments), strict=True))
    return getattr(stats, call.name), arguments


class Counterpart:
    """SciPy's version of a member with scalar data. Points are flat, each with its batch row.

    Where every point is inside the support, the hooks that SciPy documents for subclasses are
    called directly. Its public methods spend most of their time on finding that out.
    """

    def __init__(self, member: "Distribution") -> None:
        from scipy.stats import rv_continuous, rv_discrete

        self._scipy, arguments = named(member)
        support, batch = scalar_support(member, "this"), member.batch_shape
        self.discrete, self.single = support.integer, prod(batch) == 1
        kind, base = type(self._scipy), rv_discrete if self.discrete else rv_continuous
        #: The methods with a formula. SciPy's defaults go point by point, and lose the tails.
        self.methods = {
            name
            for name in ("cdf", "sf", "ppf")
            if getattr(kind, f"_{name}") is not getattr(base, f"_{name}")
        }
        self._names = (self._scipy.shapes or "").replace(",", " ").split()
        self._arguments = {name: _flat(value, batch) for name, value in arguments.items()}
        self.lower, self.upper = (_flat(end, batch) for end in ends(support, member.context))
        shapes = [self._arguments[name] for name in self._names]
        scale = self._arguments.get("scale", 1.0)
        with np.errstate(all="ignore"):
            self._valid = bool(np.all(self._scipy._argcheck(*shapes) & (scale > 0)))
        #: Whether each row is one at which SciPy's results need checking everywhere.
        self.extreme = np.zeros(1, bool)
        greatest = _GREATEST_FOR_COUNTS if self.discrete else _GREATEST_ORDINARY
        for size in map(abs, shapes):
            unusual = (size < _LEAST_ORDINARY) | (size > greatest)
            self.extreme = self.extreme | (unusual & (size > 0) & (size < np.inf))

    def __call__(self, method: str, rows: Any, values: Array) -> Array:
        """Return SciPy's cdf, sf or ppf. `rows` may be anything for a single member."""
        result = np.empty(len(values))

        def work(block: slice) -> None:
            result[block] = self._block(method, rows[block], values[block])

        with np.errstate(all="ignore"):
            map_blocks(work, len(values), _BLOCK)
        return result

    def _block(self, method: str, rows: Any, values: Array) -> Any:
        arguments = {name: of_rows(value, rows) for name, value in self._arguments.items()}
        if self.discrete and method != "ppf":
            values = np.floor(values)  # Not all of SciPy's methods take the whole part themselves.
        if not (self._valid and len(values) and self._inside(method, rows, values)):
            return getattr(self._scipy, method)(values, **arguments)
        hook, shapes = getattr(self._scipy, f"_{method}"), [arguments[n] for n in self._names]
        location, scale = arguments.get("loc"), arguments.get("scale")
        if method == "ppf":
            values = hook(values, *shapes)
            values = values if scale is None else values * scale
            return values if location is None else values + location
        values = values if location is None else values - location
        return hook(values if scale is None else values / scale, *shapes)

    def _inside(self, method: str, rows: Any, values: Array) -> bool:
        if method != "ppf":
            return self.surrounds(rows, values)
        least, greatest = extremes(values)
        return least > 0 and greatest < 1

    def excludes(self, rows: Any, x: Array) -> Mask:
        """Which points are not finite, or lie beyond the ends of the support."""
        lower, upper = of_rows(self.lower, rows), of_rows(self.upper, rows)
        return np.asarray(~((x >= lower) & (x <= upper) & np.isfinite(x)))

    def surrounds(self, rows: Any, x: Array) -> bool:
        """Whether all points have some of the mass at or below them, and some above."""
        least, greatest = extremes(x)
        lower, upper = highest(of_rows(self.lower, rows)), lowest(of_rows(self.upper, rows))
        return (least >= lower if self.discrete else least > lower) and greatest < upper


def _flat(value: Any, batch: Shape) -> Array:
    """One entry for each row of the batch, or a single one that they share."""
    array = np.asarray(value, np.float64)
    return (array if array.size == 1 else np.broadcast_to(array, batch)).reshape(-1)


def of_rows(values: Any, rows: Any) -> Any:
    """The entries of some rows, or the single one that they share."""
    return values if len(values) == 1 else values[rows]

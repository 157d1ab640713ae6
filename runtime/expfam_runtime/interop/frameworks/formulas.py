"""Choosing, for each entry, the form of a formula that keeps its digits."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.formula import BaseFormula, BlockFormula
from expfam_runtime.interop.frameworks import domains, interpolation

Values = Mapping[str, Value]
# Gamma functions below this cancel no more than the logarithms beside them do.
_SMALL_GAMMA = 32.0


def tensor_ranks(formula: BaseFormula) -> dict[str, int]:
    """The number of event axes of each argument that is a tensor."""
    return {n: rank for n, rank in zip(formula.names, formula.ranks, strict=True) if n != "d"}


def throughout(xp: Any, mask: Value, rank: int) -> Value:
    """Tell where a mask holds on all of its last `rank` axes."""
    for _ in range(rank):
        mask = xp.ops.all(mask, -1)
    return mask


class Formulas:
    """The formulas of one family, in one arithmetic, at one dimension."""

    def __init__(self, xp: Any, definition: Definition, d: int | None) -> None:
        self.xp, self._definition, self._d = xp, definition, d
        self._domains = domains.of_tensors(definition.domains)

    def _batch(self, formula: BaseFormula, values: Values) -> Shape:
        pairs = [(values[name], rank) for name, rank in tensor_ranks(formula).items()]
        batch: Shape = self.xp.broadcast_shapes(*(v.shape[: v.ndim - r] for v, r in pairs))
        return batch

    def _evaluate(
        self, xp: Any, formula: BaseFormula, values: Values, skip: int = 0
    ) -> list[Value]:
        """A formula's blocks, each with all the axes of the batch, even where it reads 0/0."""
        holes = self._definition.stable.removable
        ndim, values = len(self._batch(formula, values)), self._context(values)
        for place, name in enumerate(formula.names[skip:] if holes else (), skip + 1):
            if hole := holes.get(name, holes.get(name[:-2]) if name[-2:] in ("_p", "_q") else None):
                inner = partial(self._evaluate, xp, formula, skip=place)
                centre = tuple(map(xp.number, hole.within(xp, values)))
                return interpolation.across(xp, inner, values, name, centre, ndim)
        found = formula.within(xp, values)
        blocks = map(xp.number, found if isinstance(formula, BlockFormula) else [found])
        return [
            block[(None,) * missing] if (missing := ndim + abs(rank) - block.ndim) > 0 else block
            for block, rank in zip(blocks, formula.returns, strict=True)
        ]

    def formula(self, field: str, values: Values, xp: Any = None) -> list[Value]:
        """Evaluate a field of the definition, in its regular form if it has one."""
        xp, regular = xp or self.xp, self._definition.stable.regular.get(field)
        if regular is None:
            return self._evaluate(xp, getattr(self._definition, field), values)
        # The second derivative of a root holds the reciprocal of its cube.
        return self._evaluate(xp.but(root_floor=math.sqrt(xp.tiny)), regular, values)

    def _scalar(
        self, field: str, values: Values, allowed: Callable[[], Value] | None = None
    ) -> Value:
        """A scalar formula, in its asymptotic form wherever its gamma functions cancel."""
        xp, large = self.xp, self._definition.stable.asymptotic.get(field)
        if large is None:
            return self.formula(field, values)[0]
        ranks = tensor_ranks(large)
        if field != "log_density" and not all(xp.visible(values[name]) for name in ranks):
            return self._evaluate(xp, large, values)[0]
        # With all the batch's axes on every argument, any further axis is known to be an event's.
        ndim = len(self._batch(large, values))
        values = {
            **values,
            **{k: values[k][(None,) * (ndim + r - values[k].ndim)] for k, r in ranks.items()},
        }
        noting = xp.but(gammas=[])
        (value,) = self.formula(field, values, noting)
        # The log of a probability is near 0 because the probability is near 1, and a divergence
        # because the members are near. Other values are near 0 only by chance.
        discrete = field == "log_density" and self._definition.support.integer
        floor = 1.0 if field == "kl" else 0.0 if discrete else -_SMALL_GAMMA
        if floor < 0 and all(xp.surely(gamma, below=_SMALL_GAMMA) for gamma in noting.gammas):
            return value
        size = floor
        for gamma in sorted(map(xp.detach, noting.gammas), key=lambda g: math.prod(g.shape)):
            if gamma.ndim > ndim:
                gamma = xp.ops.amax(abs(gamma), tuple(range(ndim, gamma.ndim)))
            size = size + abs(gamma)
        # What is kept errs by about 1e-11 in float64, and by 1e-5 in float32. A density has other
        # terms as large as these.
        share = 2.0**-7 if xp.eps > 1e-10 else 2.0**-16 if field == "kl" else 2.0**-13
        doubtful = abs(xp.detach(value)) < size * share
        if allowed is not None:
            doubtful = doubtful & allowed()

        def asymptotic(*arguments: Value) -> Value:
            return self._evaluate(xp, large, dict(zip(ranks, arguments, strict=True)))[0]

        return xp.refined(
            value, doubtful, asymptotic, [values[k] for k in ranks], [*ranks.values()]
        )

    def _context(self, values: Values) -> dict[str, Any]:
        return {**values, "d": self._d, "xp": self.xp}

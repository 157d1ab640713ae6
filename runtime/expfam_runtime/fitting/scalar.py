"""The fit of one short column of numbers, whose time would otherwise go on Python's bookkeeping.

It runs the loop of `sums` and the formulas of `estimate`, and looks up at once all that depends on
shapes alone. They check the rows, the weights and the parameters. If they mark any, it gives up.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.bounded import ZERO
from expfam_runtime.compiler.kernel import Kernel, Plan, enabled
from expfam_runtime.core.definition import Definition
from expfam_runtime.fitting.estimate import doubted
from expfam_runtime.fitting.moments import averaged, totals
from expfam_runtime.fitting.observations import typical_index
from expfam_runtime.fitting.sums import LONGEST_BLOCK, adder, gathered
from expfam_runtime.precision.schedule import DOUBLE, RUNGS, SINGLE

_FLOAT64, _NUMBERS = np.dtype(float), (float, int, np.float64)


def fit_column(definition: Definition, x: Any, weights: Any, fixed: Mapping[str, Any]) -> Any:
    """All the parameters by name, each in its domain; or None."""
    if type(x) is not np.ndarray or x.dtype.kind not in "fiub" or not enabled.get():
        return None
    values: dict[str, Any] = {}
    rest = []
    if weights is not None:
        if type(weights) is not np.ndarray or (weights.shape, weights.dtype) != (x.shape, _FLOAT64):
            return None
        rest = [weights]
    for name, value in fixed.items():
        if type(value) not in _NUMBERS or abs(value) > 1e308:
            return None
        values[name] = np.float64(value)
    shared = [*values.values()]
    for bits in SINGLE, DOUBLE:
        if (plans := _plans(definition, bits, x.shape, len(rest), *values)) is None:
            return None
        add, solve, length = plans
        if definition.centring is not None and bits == SINGLE:
            shared.append(np.float64(x[typical_index(x, weights)]))
        sums, marks = np.zeros((len(add.shapes), 2)), np.empty(add.marks + solve.marks, np.uint8)
        if add.fill((x, *shared, *rest), [sums[k] for k in range(len(sums))], marks):
            return None
        if not solve.fill((sums, length, *shared), [found := np.empty(solve.shapes[0])], marks):
            for k, name in enumerate(definition.parameters):
                values[name] = found[k]
            return values
    return None


@lru_cache(maxsize=1024)
def _plans(
    definition: Definition, bits: int, shape: Any, weighted: int, *names: str
) -> tuple[Plan, Plan, Any] | None:
    if len(shape) != 1 or shape[0] > LONGEST_BLOCK or definition.fixed.keys() != set(names):
        return None
    ranks = [domain.rank for domain in (definition.support, *definition.domains.values())]
    if any(ranks) or any(definition.totals.returns):
        return None
    kind = (names, definition.centring is not None, bool(weighted))
    x, shared = np.broadcast_to(ZERO, shape), [ZERO] * (len(names) + kind[1])
    add = adder(totals, definition, bits, True, *kind).plan([x, *shared, *[x] * weighted])
    solve = add and _solver(definition, bits, *kind).plan(
        [np.zeros((len(add.shapes), 2)), ZERO, *shared]
    )
    return (add, solve, np.float64(len(x))) if add and solve else None


@cache
def _solver(definition: Definition, bits: int, names: Any, centred: bool, weighted: bool) -> Kernel:
    def solve(results: Any, length: Any, *shared: Any) -> tuple[list[Any], Any]:
        xp, sums, fixed = (
            RUNGS[bits],
            gathered(bits, [*results]),
            dict(zip(names, shared, strict=False)),
        )
        sums.insert(0, sums.pop() if weighted else xp.number(length))
        means = averaged(definition, xp, sums, fixed, *shared[len(names) :]).central(xp, definition)
        found, doubt = doubted(definition, xp, [xp.number(0), *means], fixed)
        context = {"d": None, **fixed, **dict(zip(definition.parameters, found, strict=True))}
        for name, domain in definition.domains.items():
            doubt = doubt | np.logical_not(domain.contains(context[name], context))
        return [np.stack(found)], doubt

    return Kernel(solve, [2, 0, *[0] * (len(names) + centred)])

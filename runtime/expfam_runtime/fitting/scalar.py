"""The fit of one short column of numbers, whose time would otherwise go on Python's bookkeeping.

It runs the same two kernels as `summary`, with all that depends on shapes alone looked up at once.
The kernels check the rows, the weights and the parameters. If they mark anything, it gives up.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.bounded import ZERO
from expfam_runtime.compiler.kernel import Plan, enabled
from expfam_runtime.core.definition import Definition
from expfam_runtime.fitting.estimate import estimated
from expfam_runtime.fitting.moments import totals
from expfam_runtime.fitting.observations import typical_index
from expfam_runtime.fitting.sums import LONGEST_BLOCK, adder, reader
from expfam_runtime.precision.schedule import DOUBLE, SINGLE

_FLOAT64, _NUMBERS = np.dtype(float), (float, int, np.float64)


def fit_column(definition: Definition, x: Any, weights: Any, fixed: Mapping[str, Any]) -> Any:
    """All the parameters by name, each in its domain; or None."""
    if type(x) is not np.ndarray or x.dtype.kind not in "fiub" or not enabled.get():
        return None
    values, rest = {}, []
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
        sums, marks = [*map(np.zeros, add.shapes)], np.empty(add.marks + solve.marks, np.uint8)
        if add.fill((x, *shared, *rest), sums, marks):
            return None
        if bits == DOUBLE:
            sums[0][1] += sums.pop()[0]
        results = [*map(np.empty, solve.shapes)]
        if not solve.fill((*sums, length, ZERO, *shared), results, marks):
            for k, name in enumerate(definition.parameters):
                values[name] = results[k][()]
            return values
    return None


@lru_cache(maxsize=1024)
def _plans(
    definition: Definition, bits: int, shape: Any, weighted: int, *names: str
) -> tuple[Plan, Plan, Any] | None:
    if len(shape) != 1 or shape[0] > LONGEST_BLOCK or definition.fixed.keys() != set(names):
        return None
    if any(domain.rank for domain in (definition.support, *definition.domains.values())):
        return None
    centred, x = definition.centring is not None, np.broadcast_to(ZERO, shape)
    kernel, shapes = adder(totals, definition, bits, True, names, centred, bool(weighted), ())
    shared = [ZERO] * (len(names) + centred)
    if (add := kernel.plan([x, *shared, *[x] * weighted])) is None:
        return None
    kernel = reader(estimated, definition, bits, True, names, centred, bool(weighted), shapes[0])
    solve = kernel.plan([*map(np.zeros, add.shapes[:2]), ZERO, ZERO, *shared])
    return solve and (add, solve, np.float64(shape[0]))

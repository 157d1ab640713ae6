"""One fit to one block of rows, whose time would otherwise go on Python's bookkeeping.

It runs the loop of `sums` and the formulas of `estimate`, and looks up at once all that depends on
shapes alone. They check the rows, the weights and the parameters. If they mark any, it gives up.
"""

from collections.abc import Mapping
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np

from expfam_runtime.arithmetic.bounded import ZERO
from expfam_runtime.compiler.kernel import Kernel, enabled
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Length
from expfam_runtime.core.parameters import symmetrised
from expfam_runtime.core.sizes import RECTANGLE
from expfam_runtime.fitting.estimate import traced_estimate
from expfam_runtime.fitting.moments import averaged, totals
from expfam_runtime.fitting.observations import Observations, typical_index
from expfam_runtime.fitting.sums import LONGEST_BLOCK, adder, gathered
from expfam_runtime.precision.schedule import DOUBLE, RUNGS, SINGLE

_NUMBERS = (float, int, np.float64)


def short_fit(definition: Definition, x: Any, weights: Any, fixed: Mapping[str, Any]) -> Any:
    """The context of the fitted member, with each parameter in its domain; or None.

    Unless x is lazy, it and the weights are real arrays, with one weight for each row.
    """
    if type(x) is not np.ndarray or not enabled.get():
        return None
    context: dict[str, Any] = {}
    for name, value in fixed.items():
        if type(value) not in _NUMBERS or abs(value) > 1e308:
            return None
        context[name] = np.float64(value)
    shared, last = [*context.values()], [] if weights is None else [weights]
    for bits in SINGLE, DOUBLE:
        if not (plans := _plans(definition, bits, x.shape, bool(last), *context)):
            return None
        add, solve, length, dimension = plans
        if bits == SINGLE:
            x = definition.support.snapped(x)
            if definition.centring is not None:
                shared.append(np.float64(x[typical_index(x, weights)]))
        sums, marks = [*map(np.zeros, add.shapes)], np.empty(add.marks + solve.marks, np.uint8)
        if add.fill((x, *shared, *last), sums, marks):
            return None
        if not solve.fill((length, *shared, *sums), found := [*map(np.empty, solve.shapes)], marks):
            for k, name in enumerate(definition.parameters):
                if dimension:
                    found[k].setflags(write=False)
                context[name] = found[k][()]
            context["d"] = dimension
            return context
    return None


@lru_cache(maxsize=1024)
def _plans(definition: Definition, bits: int, shape: Any, weighted: bool, *names: str) -> Any:
    """The two plans, the number of rows and the dimension; None unless the shapes suit them."""
    if len(shape) != 1 + definition.support.rank or not 0 < prod(shape) <= LONGEST_BLOCK:
        return None
    scalars = {name for name, domain in definition.fixed.items() if not domain.rank}
    if not scalars == definition.fixed.keys() == set(names) or any(
        isinstance(domain, Length) or domain.by_rows or domain.rank is RECTANGLE
        for domain in definition.domains.values()
    ):
        return None
    x = Observations(definition, np.broadcast_to(ZERO, shape), None, {}).x  # It checks the shape.
    kind = (names, definition.centring is not None, weighted)
    shared = [*[ZERO] * len(names), *[x[0]] * kind[1]]
    add = adder(totals, definition, bits, True, *kind)
    if (first := add.plan([x, *shared, *[np.empty(len(x))] * weighted])) is None:
        return None
    arguments = [ZERO, *shared, *map(np.zeros, first.shapes)]
    second = _solver(definition, bits, *kind, *map(np.ndim, arguments)).plan(arguments)
    if second is None:
        return None
    dimension = next((event[-1] for event in second.shapes if event), definition.dimension)
    return first, second, np.float64(len(x)), dimension


@cache
def _solver(
    definition: Definition, bits: int, names: Any, centred: bool, weighted: bool, *ranks: int
) -> Kernel:
    xp, shared = RUNGS[bits], len(names) + centred

    def solve(length: Any, *others: Any) -> tuple[list[Any], Any]:
        fixed, sums = dict(zip(names, others, strict=False)), gathered(bits, others[shared:])
        sums.insert(0, sums.pop() if weighted else xp.number(length))
        moments = averaged(definition, xp, sums, fixed, *others[len(names) : shared])
        found, doubt = traced_estimate(
            definition, xp, [xp.number(0), *moments.central(xp, definition)], fixed
        )
        found = [*map(symmetrised, found, definition.parameters.values())]
        context = dict(zip(definition.parameters, found, strict=True)) | fixed
        context["d"] = next((v.shape[-1] for v in found if v.shape), definition.dimension)
        for name, domain in definition.domains.items():
            doubt = doubt | np.logical_not(domain.contains(context[name], context))
        return found, doubt

    return Kernel(solve, ranks)

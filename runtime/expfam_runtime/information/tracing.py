"""What a formula does with an argument, found by handing it one that allows almost nothing.

The generated formulas do not branch on their arguments, so one run speaks for all.
"""

from collections.abc import Mapping
from functools import cache
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Interval, Vectors
from expfam_runtime.core.formula import BaseFormula

_DIMENSION = 3


class _Opaque:
    """An unknown offset, with a sign. It can show its shape, and cancel against its opposite."""

    __array_ufunc__ = None

    def __init__(self, shape: tuple[int, ...], sign: int = 1) -> None:
        self.shape, self.sign = shape, sign

    def __neg__(self) -> "_Opaque":
        return _Opaque(self.shape, -self.sign)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, _Opaque) and other.sign != self.sign:
            return np.ones(self.shape)[()]
        return NotImplemented

    def __sub__(self, other: Any) -> Any:
        return self + -other


def _runs_without(formula: BaseFormula, hidden: Mapping[str, tuple[int, ...]]) -> bool:
    values: dict[str, Any] = {
        name: np.eye(_DIMENSION) if rank == 2 else np.ones((_DIMENSION,) * rank)[()]
        for name, rank in zip(formula.names, formula.ranks, strict=True)
    }
    values |= {name: _Opaque(shape) for name, shape in hidden.items()}
    try:
        with np.errstate(all="ignore"):
            FLOATS.number(formula.within(FLOATS, values))
    except (TypeError, ValueError, AttributeError):
        return False
    return True


@cache
def _reads_only_difference(kl: BaseFormula, name: str, rank: int) -> bool:
    return _runs_without(kl, dict.fromkeys((f"{name}_p", f"{name}_q"), (_DIMENSION,) * rank))


def locations(definition: Definition) -> list[str]:
    """The parameters that can be shifted alike in two members without changing their KL.

    KL determines the flat structure, so no other divergence changes either.
    """
    found = []
    for name, domain in definition.parameters.items():
        entries = domain.entries if isinstance(domain, Vectors) else domain
        unbounded = isinstance(entries, Interval) and (entries.lower, entries.upper) == (-inf, inf)
        if unbounded and _reads_only_difference(definition.kl, name, domain.rank):
            found.append(name)
    return found


def has_constant_carrier(definition: Definition) -> bool:
    """Whether k(x) never reads the value of x."""
    return _runs_without(definition.k, {"x": definition.support.shape(_DIMENSION)})

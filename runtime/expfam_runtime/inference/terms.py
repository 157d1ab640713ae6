"""The log likelihood of one block of rows, for several members at once."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.definition import Definition
from expfam_runtime.family import Family
from expfam_runtime.inference.rows import Rows
from expfam_runtime.lazy import lazy
from expfam_runtime.precision import Accurate
from expfam_runtime.univariate.line import Indices
from expfam_runtime.univariate.masses import INTERVALS, LOG_FLOOR, Masses, support_ends

# Repeated rows are merged if half of the first so many are repeats.
_GLANCE = 512
# The most log densities that are held at once.
_MOST_VALUES = 2**20


@lru_cache(maxsize=256)
def _log_density(definition: Definition) -> Accurate:
    formula = definition.log_density
    movable = [name in definition.parameters for name in formula.names]
    return Accurate(formula.function, formula.ranks, (0,), floor=LOG_FLOOR, movable=movable)


class _Group(NamedTuple):
    """Terms of one kind: their rows, weights and own parameters, and their logs by member."""

    places: Indices
    weights: Array
    own: Mapping[str, Array]
    logs: Callable[[Mapping[str, Any], int], Array]


class Terms:
    """The log densities of exact rows and log masses of the others, less those of the windows.

    Each free parameter comes with a first axis over the members.
    """

    def __init__(self, family: type[Family], known: Mapping[str, Any], rows: Rows) -> None:
        self.family, self._known, self.rows = family, known, rows

    def __reduce__(self) -> tuple[Any, ...]:
        return Terms, (self.family, self._known, self.rows)

    @lazy
    def kinds(self) -> NDArray[np.int8]:
        """For each row: 0 if exact, 1 if censored on the right, 2 on the left, and 3 if binned."""
        rows = self.rows
        if rows.exact.all():
            return np.zeros(len(rows), np.int8)
        lower, upper = support_ends(self.family.definition, {**self._known, **rows.own})
        if rows.window is not None:
            lower, upper = np.maximum(lower, rows.window[0]), np.minimum(upper, rows.window[1])
        right = rows.high >= upper
        left = (rows.low <= lower) & ~right
        kinds: NDArray[np.int8] = (3 - 2 * right.view(np.int8) - left) * ~rows.exact
        return kinds

    @lazy
    def _merged(self) -> list[_Group]:
        return self._groups(merge=not self.rows.own)

    def _groups(self, merge: bool) -> list[_Group]:
        rows, definition = self.rows, self.family.definition

        def group(places: Indices, sign: int, *ends: Any) -> _Group:
            weights = sign * rows.weights[places]
            if merge and not any(map(np.ndim, ends)):
                points, weights = [np.array([end]) for end in ends], weights.sum(keepdims=True)
            else:
                points = [e[places] if np.ndim(e) else np.full(len(places), e) for e in ends]
                if merge and not definition.support.rank:
                    points, weights = _tallied(points, weights)
            own = {name: value[places] for name, value in rows.own.items()}
            if len(points) > 1:
                masses = Masses(definition, points[0], points[1], {**self._known, **own})
                return _Group(places, weights, own, masses)
            accurate, names = _log_density(definition), definition.log_density.names[1:]

            def densities(values: Mapping[str, Any], members: int) -> Array:
                return accurate(points[0], *[values[name] for name in names])[0]

            return _Group(places, weights, own, densities)

        exact, others = rows.exact.nonzero()[0], (~rows.exact).nonzero()[0]
        groups = [group(exact, 1, rows.high)] if exact.size else []
        groups += [group(others, 1, rows.low, rows.high)] if others.size else []
        if rows.window is not None and len(rows):
            groups.append(group(np.arange(len(rows)), -1, *rows.window))
        return groups

    def _logs(self, group: _Group, free: Mapping[str, Array], members: int) -> Array:
        values = {name: value[:, None] for name, value in free.items()}
        return group.logs({**self._known, **group.own, **values}, members)

    @np.errstate(all="ignore")
    def total(self, free: Mapping[str, Array], members: int) -> Array:
        """The weighted sum for each member."""
        total = np.zeros(members)
        for group in self._merged:
            step = max(16, _MOST_VALUES // max(len(group.weights), INTERVALS))
            for start in range(0, members, step):
                some = {name: value[start : start + step] for name, value in free.items()}
                logs = self._logs(group, some, min(step, members - start))
                total[start : start + step] += np.multiply(logs, group.weights, out=logs).sum(-1)
        return total

    def each(self, free: Mapping[str, Array], members: int) -> Array:
        """The unweighted terms, by member and row."""
        terms = np.zeros((members, len(self.rows)))
        for group in self._groups(merge=False):
            terms[:, group.places] += np.sign(group.weights) * self._logs(group, free, members)
        return terms


def _tallied(columns: list[Array], weights: Array) -> tuple[list[Array], Array]:
    """The distinct rows of one or two columns and their total weights, if many rows repeat."""

    def keys(at: slice) -> Any:
        return columns[0][at] if len(columns) == 1 else _pairs(*(c[at] for c in columns))

    if len(weights) <= _GLANCE or 2 * len(np.unique(keys(slice(_GLANCE)))) > _GLANCE:
        return columns, weights
    distinct, which = np.unique(keys(slice(None)), return_inverse=True)
    parts = [distinct.real.copy(), distinct.imag.copy()]
    return parts[: len(columns)], np.bincount(which, weights).astype(np.float64, copy=False)


def _pairs(first: Array, second: Array) -> Any:
    return np.stack([first, second], axis=1).view(np.complex128)[:, 0]

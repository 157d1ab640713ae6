"""The log likelihood as a function of the free parameters' coordinates."""

from collections.abc import Mapping
from functools import partial
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.definition import Definition
from expfam_runtime.family import Family
from expfam_runtime.fitting.coordinates import Coordinates, on_valid
from expfam_runtime.inference.data import Data
from expfam_runtime.inference.terms import Terms
from expfam_runtime.information.fisher import cramer_rao_bound
from expfam_runtime.lazy import lazy
from expfam_runtime.precision.schedule import DOUBLE, SINGLE, arithmetic
from expfam_runtime.solvers.stencil import Peak, first_frame, maximise

# A coordinate without units is a logarithm. Where it, or its distance from a member that suits the
# rows, nears 709, ratios leave the range of floats, and each row takes a thousand times as long.
_REACH = 680.0
# The bound on a sum over nodes is some hundred times its error.
_ENOUGH = 1e-11


def _divergence(definition: Definition, values: Mapping[str, Any]) -> Array:
    """KL. A sum over nodes is not compiled, so it gets only the digits that a search needs."""
    if definition.integral is None:
        return definition.kl.blocks(values)[0]
    for bits in SINGLE, DOUBLE:
        with arithmetic(bits) as xp:
            kl = definition.kl.function(xp, *[xp.number(values[k]) for k in definition.kl.names])
            middle = xp.midpoint(kl)
            if (known := xp.radius(kl) < _ENOUGH * (1 + abs(middle))).all():
                break
    return np.where(known, middle, np.nan)


class _Sheared(Coordinates):
    """Coordinates in which the unbounded parameters follow the others, as they do near a member.

    Where t is all but collinear, as powers of x are, the likelihood is a thin straight ridge in
    theta. The logarithm of a bounded parameter would bend that too sharply to climb.
    """

    def __init__(self, family: type[Family], known: Mapping[str, Any], near: Any) -> None:
        super().__init__(family, known, {})
        self._near = family(**{name: near[name] for name in family.definition.domains})
        self._free, self._led = np.flatnonzero(~self.bounded), np.flatnonzero(self.bounded)

    @lazy
    def _slopes(self) -> Array:
        rows = cramer_rao_bound(self._near, 1)[self._led]
        slopes = np.linalg.solve(rows[:, self._led], rows[:, self._free])
        return np.asarray(np.nan_to_num(slopes), np.float64)

    def _shift(self, values: Mapping[str, Any]) -> Any:
        return np.stack([values[name] for name in self.places], -1)[..., self._led] @ self._slopes

    @np.errstate(all="ignore")
    def values(self, points: Array) -> tuple[dict[str, Array], Any]:
        moved = points.copy()
        moved[:, self._free] += self._shift(super().values(points)[0])
        return super().values(moved)

    def position(self, values: Mapping[str, Any]) -> Array:
        point = super().position(values)
        point[self._free] -= self._shift(values)
        return point


def _coordinates(data: Data, near: Mapping[str, Any] | None) -> Coordinates:
    plain, definition = Coordinates(data.family, data.known, data.own, near), data.family.definition
    is_whole = plain.places.keys() == definition.parameters.keys() and not data.own
    is_mixed = len(plain) == len(plain.places) > plain.bounded.sum() > 0
    if near and is_whole and is_mixed and definition.integral and not definition.support.rank:
        return _Sheared(data.family, data.known, {**data.known, **near})
    return plain


class Likelihood:
    """The weighted log likelihood of some data, or of their sample, at rows of coordinates."""

    def __init__(self, data: Data, near: Mapping[str, Any] | None, sample: bool = False) -> None:
        self.data = data
        self.coordinates = _coordinates(data, near)
        bounded = self.coordinates.bounded
        centre = Coordinates.position(self.coordinates, near) if near else np.zeros(len(bounded))
        reach = np.where(bounded, np.maximum(_REACH, abs(centre) + 10), inf)
        least, most = np.where(bounded, centre + np.array([[-_REACH], [_REACH]]), [[-inf], [inf]])
        #: The least and the greatest coordinates that are tried.
        self._box = np.array([np.maximum(least, -reach), np.minimum(most, reach)])
        sample = sample and data.is_sampled
        self._sample = Terms(data.family, data.known, data.sample) if sample else None
        self.weight = float(data.sample.weights.sum()) if sample else data.weight
        #: If the means of t are sufficient: the member that has them, and its log likelihood.
        self.sufficient: tuple[Family, float] | None = None

    def __call__(self, points: Array) -> Array:
        """The values, with -inf where there is no member within reach."""
        return on_valid(self.placed, self.at, points, -inf)

    def placed(self, points: Array) -> tuple[dict[str, Array], Any]:
        """The free parameters at some points, and which of those are members within reach."""
        values, valid = self.coordinates.values(points)
        return values, valid & ((points > self._box[0]) & (points < self._box[1])).all(axis=1)

    def is_at_edge(self, point: Array) -> bool:
        """Whether a coordinate has all but left the reach of floats."""
        return bool((abs(self._box - point) < 1).any())

    def at(self, values: Mapping[str, Array], count: int) -> Array:
        """The same at `count` values of each free parameter."""
        if self.sufficient is not None:
            # What a member lacks of the greatest log likelihood is its divergence from the best.
            best, greatest = self.sufficient
            pair = {f"{name}_p": best.context[name] for name in best.definition.parameters}
            pair |= {f"{name}_q": value for name, value in values.items()}
            return greatest - self.weight * _divergence(best.definition, {**best.context, **pair})
        if self._sample is not None:
            return self._sample.total(values, count)
        totals = self.data.map(partial(Terms.total, free=values, members=count))
        with np.errstate(invalid="ignore"):
            return (
                totals[0] if len(totals) == 1 else np.ascontiguousarray(np.transpose(totals)).sum(1)
            )

    def climb(
        self, point: Array, frame: Array | None = None, farthest: float = inf, rounds: int = 300
    ) -> Peak:
        """The peak, or the end of the ascent, from a point."""
        bounded = self.coordinates.bounded
        frame = first_frame(point, bounded) if frame is None else frame
        return maximise(self, point, frame, bounded, self.weight, rounds, farthest)

    def member(self, values: Mapping[str, Any]) -> Family:
        """The member with these free parameters. It is a batch if each row has its own."""
        data = self.data
        known = {name: value for name, value in data.known.items() if name != "d"}
        return data.family(**values, **known, **data.own)

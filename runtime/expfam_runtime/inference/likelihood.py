"""The log likelihood as a function of the free parameters' coordinates."""

from collections.abc import Mapping
from functools import partial
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.family import Family
from expfam_runtime.fitting.coordinates import Coordinates, on_valid
from expfam_runtime.inference.data import Data
from expfam_runtime.inference.terms import Terms
from expfam_runtime.solvers.stencil import Peak, first_frame, maximise

# A coordinate without units is a logarithm. Where it, or its distance from a member that suits the
# rows, nears 709, ratios leave the range of floats, and each row takes a thousand times as long.
_REACH = 680.0


class Likelihood:
    """The weighted log likelihood of some data, or of their sample, at rows of coordinates."""

    def __init__(self, data: Data, near: Mapping[str, Any] | None, sample: bool = False) -> None:
        self.data = data
        self.coordinates = Coordinates(data.family, data.known, data.own, near)
        bounded = self.coordinates.bounded
        centre = self.coordinates.position(near) if near else np.zeros(len(bounded))
        reach = np.where(bounded, np.maximum(_REACH, abs(centre) + 10), inf)
        least, most = np.where(bounded, centre + np.array([[-_REACH], [_REACH]]), [[-inf], [inf]])
        #: The least and the greatest coordinates that are tried.
        self._box = np.maximum(least, -reach), np.minimum(most, reach)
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

    def at(self, values: Mapping[str, Array], count: int) -> Array:
        """The same at `count` values of each free parameter."""
        if self.sufficient is not None:
            # What a member lacks of the greatest log likelihood is its divergence from the best.
            best, greatest = self.sufficient
            pair = {f"{name}_p": best.context[name] for name in best.definition.parameters}
            pair |= {f"{name}_q": value for name, value in values.items()}
            return greatest - self.weight * best.definition.kl.blocks({**best.context, **pair})[0]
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

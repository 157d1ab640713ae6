"""The conjugate prior (45) of arXiv:0911.4863 for any part, as a thin copy of all the rows.

Its weight is in rows' worth, and it is centred on their mean of t. So every component gets the same
small share of every row in its M step, and the log prior is that share of its log likelihood.
"""

from collections.abc import Callable
from functools import partial
from operator import add
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.family import Family
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.em.expect import Assignment
from expfam_runtime.mixtures.learning.parts import Members, Part, Route, Sharing, T, Update
from expfam_runtime.mixtures.learning.subsample import sample_of
from expfam_runtime.parallel.blocks import rows_per_block

# The prior's peak only shifts the objective, so it is taken from a sample of this many rows.
_ROWS_FOR_PEAK = 2048


def _with_share(
    share: float, collect: Callable[[Block, Array], T], block: Block, shares: Array
) -> T:
    return collect(block, shares + share * (1.0 if block.weights is None else block.weights))


class SmoothedSharing(Sharing):
    """Another sharing, with this share of every row added for each component."""

    def __init__(self, plain: Sharing, share: float) -> None:
        self.plain, self.share, self.data, self.count = plain, share, plain.data, plain.count

    def gather(self, part: Part, collect: Callable[[Block, Array], T]) -> T:
        return self.plain.gather(part, partial(_with_share, self.share, collect))


def _total(part: Part, route: Route, block: Block) -> Array:
    """The weighted sum of all the members' logs, the number of members times the weight, and it."""
    own = part.own(block)[0]
    if not len(own):
        return np.zeros(3)
    logs, weights = route.logs(own), np.ones(len(own)) if own.weights is None else own.weights
    return np.array([(logs @ weights).sum(), len(logs) * weights.sum(), weights.sum()])


class SmoothedPart(Part):
    """Another part, in which each component gets this `share` of every row besides its own."""

    def __init__(self, plain: Part, share: float) -> None:
        self.plain, self.share, self.discrete = plain, share, plain.discrete
        self.component_size, self.row_size = plain.component_size, plain.row_size

    def inner(self, members: Members) -> Members:
        """The members, as those of the plain part."""
        return members.once("plain", lambda: Members(self.plain, members.values, members.blur))

    def _outer(self, members: Members) -> Members:
        return Members(self, members.values, members.blur)

    def own(self, block: Block) -> tuple[Block, Mask | None]:
        return self.plain.own(block)

    def route(self, members: Members, level: int) -> Route | None:
        route = self.inner(members).route(level)
        return route and _SmoothedRoute(self, route)

    def peak(self, data: Data) -> float:
        """About the mean log density of the one member that fits all the rows."""

        def found() -> float:
            sample = sample_of(data.origin, _ROWS_FOR_PEAK, 0)
            members = self.plain.start(Assignment(sample, np.ones((1, len(sample)))))
            total, weight, _ = _total(self.plain, self.plain.exact(members), sample.whole)
            return float(total / weight)

        return data.origin.once((self, "peak"), found)

    def start(self, sharing: Sharing) -> Members:
        return self._outer(self.plain.start(SmoothedSharing(sharing, self.share)))

    def points(self, sample: Data) -> tuple[Array, Array | None]:
        return self.plain.points(sample)

    def coordinates(self, members: Members) -> Array:
        return self.plain.coordinates(self.inner(members))

    def at(self, point: Array, near: Members) -> Members:
        return self._outer(self.plain.at(point, self.inner(near)))

    def batch(self, members: Members) -> Family:
        return self.plain.batch(self.inner(members))

    def mended(
        self, members: Members, sharing: Sharing, collapsed: Mask | None, width: float, exact: bool
    ) -> Members:
        inner = self.inner(members)
        found = self.plain.mended(
            inner, SmoothedSharing(sharing, self.share), collapsed, width, exact
        )
        return members if found is inner else self._outer(found)

    def exact(self, members: Members) -> Route:
        return self.plain.exact(self.inner(members))

    def sort_keys(self, members: Members) -> list[Array]:
        return self.plain.sort_keys(self.inner(members))

    def require_spread(self, data: Data) -> None:
        self.plain.require_spread(data)

    def why_no_fit(self, rows: Block) -> str | None:
        return self.plain.why_no_fit(rows)


class _SmoothedRoute(Route):
    def __init__(self, part: SmoothedPart, plain: Route) -> None:
        self.part, self.plain, self.footprint = part, plain, plain.footprint

    def logs(self, block: Block) -> Array:
        return self.plain.logs(block)

    def sums(self, block: Block, shares: Array) -> Any:
        return _with_share(self.part.share, self.plain.sums, block, shares)

    def maximise(self, sums: Any, members: Members, sharing: Sharing) -> Update:
        return self.plain.maximise(
            sums, self.part.inner(members), SmoothedSharing(sharing, self.part.share)
        )

    def omitted(self, data: Data) -> float:
        work, shared = partial(_total, self.part.plain, self.plain), self.plain.omitted(data)
        total, weights, weight = data.reduce(work, add, rows_per_block(self.footprint / 16))
        total += shared * weights / (weight or 1) - weights * self.part.peak(data)
        return float(shared + self.part.share * total)

"""The E step, equation 49 of arXiv:0911.4863: one pass that keeps no array of all the shares."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import add
from typing import Any, TypeVar

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.mixtures.joint import odds_against
from expfam_runtime.mixtures.learning.data import Block, Data, either
from expfam_runtime.mixtures.learning.parts import Part, Route, Sharing
from expfam_runtime.parallel.blocks import rows_per_block

T = TypeVar("T")

# A block is this many ordinary ones, 4 MiB. With 50 columns, a fifth of that takes twice as long
# on two threads, which then mostly wait for each other.
_BLOCKS = 16
# Fewer rows than this would make the products inefficient.
_FEWEST_ROWS = 128


def shares_of(joint: Array, weights: Array | None = None) -> tuple[Array, Array]:
    """From (k, rows) joint log densities: the weighted shares, and the mixture's log densities."""
    logs = joint.max(axis=0)
    shares = odds_against(joint, logs)
    totals = np.add.reduce(shares, 0)
    logs += np.log(totals)
    shares *= np.divide(1.0 if weights is None else weights, totals, out=totals)
    return shares, logs


def _collected(
    part: Part, collect: Callable[[Block, Array], T], block: Block, shares: Array
) -> Any:
    own, present = part.own(block)
    return collect(own, shares if present is None else shares[:, present]) if len(own) else None


class Mixing:
    """A mixture that is ready for blocks of rows. With `hard`, each goes to one component.

    It may be several mixtures: then come the first components of them all, the second, and so on.
    """

    def __init__(
        self, parts: Sequence[Part], routes: Sequence[Route], weights: Array, hard: bool = False
    ) -> None:
        self.parts, self.routes, self.hard, self.mixtures = parts, routes, hard, 1
        self.log_weights = np.zeros(len(weights)) if hard else np.log(weights)

    def joint(self, block: Block) -> Array:
        """log weight_j + log p_j(row), less what the routes omit, in the shape (k, rows)."""
        joint = self.log_weights[:, None]
        for part, route in zip(self.parts, self.routes, strict=True):
            own, present = part.own(block)
            if present is None:
                logs = route.logs(own)
            else:
                logs = np.zeros((len(joint), len(block)))
                logs[:, present] = route.logs(own) if len(own) else 0
            joint = np.add(logs, joint, out=logs)
        return joint

    def shares(self, block: Block) -> tuple[float, Array]:
        """The log likelihood of a block, and its weighted shares."""
        joint, weights = self.joint(block), block.weights
        if self.hard:
            logs, shares = joint.max(axis=0), np.zeros_like(joint)
            shares[joint.argmax(axis=0), np.arange(len(block))] = 1 if weights is None else weights
        else:
            shares, logs = shares_of(joint.reshape(-1, self.mixtures, len(block)), weights)
        return float((logs if weights is None else logs @ weights).sum()), shares.reshape(
            joint.shape
        )

    def collected(self, part: Part, collect: Callable[[Block, Array], T], block: Block) -> Any:
        """What one block adds to `Sharing.gather`."""
        return _collected(part, collect, block, self.shares(block)[1])

    def totals(
        self, block: Block, shared: Callable[[Block], tuple[float, Array]] | None = None
    ) -> Any:
        """A block's log likelihood, each component's share of it, and each route's sums."""
        if len(self.parts) == 1 and not self.hard:
            own, present = self.parts[0].own(block)
            log_weights = self.log_weights.reshape(-1, self.mixtures)
            if present is None and (found := self.routes[0].in_one_loop(own, log_weights)):
                return found
        fit, shares = (shared or self.shares)(block)
        pairs = zip(self.parts, self.routes, strict=True)
        return fit, shares.sum(axis=1), *(_collected(p, r.sums, block, shares) for p, r in pairs)


def _added(first: Any, second: Any) -> Any:
    return tuple(map(partial(either, add), first, second))


def _fit(mixing: Mixing, block: Block) -> float:
    return mixing.shares(block)[0]


class Expectation(Sharing):
    """The shares that a mixture gives. Those of data in one block are worked out only once."""

    def __init__(self, data: Data, mixing: Mixing) -> None:
        self.data, self.mixing, self.count = data, mixing, len(mixing.log_weights)
        footprint = sum([route.footprint for route in mixing.routes])
        self.block_rows = max(rows_per_block(footprint / _BLOCKS), _FEWEST_ROWS)
        self._shares: tuple[float, Array] | None = None

    def _of_whole(self, block: Block) -> tuple[float, Array]:
        self._shares = self._shares or self.mixing.shares(block)
        return self._shares

    def gather(self, part: Part, collect: Callable[[Block, Array], T]) -> T:
        """One pass: `collect(block, shares)` on the part's own rows, added up."""
        if self.data.fits_in(self.block_rows):
            whole = self.data.whole
            found: T = _collected(part, collect, whole, self._of_whole(whole)[1])
        else:
            work = partial(self.mixing.collected, part, collect)
            found = self.data.reduce(work, partial(either, add), self.block_rows)
        return found

    def totals(self) -> tuple[float, Array, list[Any]]:
        """The objective per unit of weight, the components' new weights, and each route's sums."""
        data, mixing = self.data, self.mixing
        if data.fits_in(self.block_rows):
            fit, counts, *sums = mixing.totals(data.whole, self._of_whole)
        else:
            fit, counts, *sums = data.reduce(mixing.totals, _added, self.block_rows)
        fit += sum([route.omitted(data) for route in mixing.routes])
        return fit / data.weight, counts / data.weight, sums

    def log_likelihood(self) -> float:
        """The weighted sum of the rows' log densities, in the data's unit of weight."""
        return float(self.data.reduce(partial(_fit, self.mixing), add, self.block_rows))


class Assignment(Sharing):
    """Given (k, rows) shares of a sample."""

    def __init__(self, sample: Data, shares: Array) -> None:
        weights = sample.whole.weights
        assert weights is not None
        self.data, self.count, self.shares = sample, len(shares), shares * weights

    def gather(self, part: Part, collect: Callable[[Block, Array], T]) -> T:
        """`collect(block, shares)` on the part's own rows."""
        found: T = _collected(part, collect, self.data.whole, self.shares)
        return found

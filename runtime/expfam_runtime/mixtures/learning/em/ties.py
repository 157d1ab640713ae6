"""Find the components that have come to rest on a single row, or on rows that are all equal."""

from dataclasses import dataclass

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.mixtures.learning.data import Block
from expfam_runtime.mixtures.learning.em.expect import significant

# With this little of its weight elsewhere, a component's next spread is a thousandth of the gap to
# the nearest other row, whose share then underflows.
_STRAY = 1e-6


@dataclass
class Ties:
    """For each component: its weight, its heaviest row, and its weight on rows equal to that."""

    counts: Array
    rows: Array
    tied: Array

    @staticmethod
    def collect(block: Block, odds: Array, scale: Array) -> "Ties":
        """The ties in one block."""
        shares, x = significant(block, odds, scale), block.x.reshape(len(block.x), -1)
        rows = x[shares.argmax(axis=1)]
        tied = [own @ (x == row).all(axis=1) for own, row in zip(shares, rows, strict=True)]
        return Ties(shares.sum(axis=1), rows, np.array(tied))

    def __add__(self, other: "Ties") -> "Ties":
        same = (self.rows == other.rows).all(axis=1)
        tied = np.where(same, self.tied + other.tied, np.maximum(self.tied, other.tied))
        rows = np.where((self.tied >= other.tied)[:, None], self.rows, other.rows)
        return Ties(self.counts + other.counts, rows, tied)

    @property
    def alone(self) -> Mask:
        """Which components hold a single value."""
        return np.asarray(self.tied > (1 - _STRAY) * self.counts)

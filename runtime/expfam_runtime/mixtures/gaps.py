"""Vectors with missing entries under normal components: what is seen, and what that implies.

With P the precision and M the missing entries of a row, those entries given the rest have the
covariance inv(P[M, M]). So the work on a row grows with the number that it lacks, and rows that
lack equally many are done together, however many patterns they have.
"""

from math import log, tau
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.core.domains import Interval, Vectors
from expfam_runtime.family import Family


class _Lacking(NamedTuple):
    """Rows that lack m entries: their numbers, the (patterns, m) places, and each row's pattern."""

    rows: NDArray[np.intp]
    places: NDArray[np.intp]
    pattern: NDArray[np.intp]


class Gaps:
    """Some (rows, d) vectors, sorted by which entries are NaN."""

    def __init__(self, x: Array) -> None:
        absent = np.isnan(x)
        self.x, self.seen = np.where(absent, 0, x).T.copy(), 1.0 * ~absent.T
        self.groups, counts = list[_Lacking](), absent.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            rows = np.flatnonzero(counts == count)
            packed = np.ascontiguousarray(np.packbits(absent[rows], axis=1))
            keys = packed.view(f"V{packed.shape[1]}")[:, 0]
            first, pattern = np.unique(keys, return_index=True, return_inverse=True)[1:]
            places = absent[rows[first]].nonzero()[1].reshape(-1, count)
            self.groups.append(_Lacking(rows, places, pattern))


class Completion:
    """Rows with gaps, under k normal distributions.

    Attributes:
        logs: the (k, rows) log densities of the entries that are seen.
        deviations: the (k, d, rows) expected differences of the whole rows from the means.
    """

    def __init__(self, gaps: Gaps, means: Array, covariances: Array) -> None:
        whitener = FLOATS.whitener(covariances)
        self.precision = precision = whitener.mT @ whitener
        deviations = (gaps.x - means[:, :, None]) * gaps.seen
        pulls = precision @ deviations
        peaks = np.log(whitener.diagonal(0, 1, 2)).sum(axis=1) - len(gaps.x) * log(tau) / 2
        logs = np.repeat(peaks[:, None], deviations.shape[2], axis=1)
        self._groups, self._spreads = gaps.groups, []
        for rows, places, pattern in gaps.groups:
            block, at = (
                precision[:, places[:, :, None], places[:, None]],
                (places[pattern], rows[:, None]),
            )
            if places.shape[1] == 1:
                spread, logdet = 1 / block, np.log(block[..., 0, 0])
            else:
                spread, logdet = np.linalg.inv(block), np.linalg.slogdet(block)[1]
            deviations[:, *at] = -np.einsum("krij,krj->kri", spread[:, pattern], pulls[:, *at])
            logs[:, rows] += ((places.shape[1] * log(tau) - logdet) / 2)[:, pattern]
            self._spreads.append(spread)
        whitened = whitener @ deviations
        self.logs: Array = logs - np.einsum("kir,kir->kr", whitened, whitened) / 2
        self.deviations: Array = deviations

    def squares(self, shares: Array) -> Array:
        """For (k, rows) weights: the expected (k, d, d) sums of the deviations' outer products."""
        total = (self.deviations * shares[:, None]) @ self.deviations.mT
        for (rows, places, pattern), spread in zip(self._groups, self._spreads, strict=True):
            weights = np.array([np.bincount(pattern, own[rows]) for own in shares])
            at: Any = (slice(None), places[:, :, None], places[:, None])
            np.add.at(total, at, spread * weights[:, :, None, None])
        return np.asarray(total)


def moments_of(members: Family) -> tuple[Array, Array]:
    """The (k, d) means and (k, d, d) covariances of a batch of vector members."""
    shape = members.batch_shape + members.event_shape
    return np.broadcast_to(members.mean, shape), np.broadcast_to(
        members.covariance, shape + shape[-1:]
    )


def are_normal(members: Family) -> bool:
    """Whether k members are normal: no other density has as much entropy for its covariance."""
    support = members.definition.support
    if type(support) is not Vectors or support.integer or type(support.entries) is not Interval:
        return False
    if (support.entries.lower, support.entries.upper) != (-np.inf, np.inf):
        return False
    means, covariances = moments_of(members)
    peaks = -FLOATS.logdet(tau * covariances) / 2
    return bool(np.allclose(members.entropy(), means.shape[-1] / 2 - peaks, 1e-6, 1e-6))

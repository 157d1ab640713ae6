"""The penalised fit of a kernel family, and the choice of its smoothness by the evidence.

Everything here is in the variable z, where the density is a normal one times exp(f), and f is a sum
of kernels. A penalty on the norm of f is a prior on f, whose evidence a saddle point gives.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import leggauss

from expfam_runtime.arithmetic import Array
from expfam_runtime.errors import InputError

# Centres this many bandwidths apart span the kernel's space closely, and their Gram matrix has a
# condition of about 1000. They run this many bandwidths past the data.
_SPACING, _MARGIN = 0.8, 2.0
# A kernel has fallen to 1e-14 at 8 bandwidths, and the normal factor to 1e-31 at 12 deviations.
_KERNEL_REACH, _BASE_REACH = 8.0, 12.0
# The data span at most this many bandwidths, which bounds a Newton step at about 0.1 GFLOP.
_MOST_BANDWIDTHS = 128
# The penalties that are tried. Their inverse roots, 1/16 to 32, are the typical sizes of f.
_PENALTIES = 4.0 ** np.arange(4, -6, -1)
# A search turns back once the log evidence is this far below the best one on its way.
_HOPELESS = 4.0
_MOST_STEPS = 100
# Beyond this many distinct values, the search shares them out among as many points of a grid.
_MOST_VALUES = 1 << 13


class Sample(NamedTuple):
    """Distinct values of z in order, their counts, and the ends of the support."""

    z: Array
    counts: Array
    lower: float
    upper: float

    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation, which are those of the normal factor."""
        mean = np.average(self.z, weights=self.counts)
        return float(mean), float(np.average((self.z - mean) ** 2, weights=self.counts) ** 0.5)

    def binned(self) -> "Sample":
        """A short sample with the same mean, in which a value moves by under 2% of a bandwidth."""
        if len(self.z) <= _MOST_VALUES:
            return self
        grid, step = np.linspace(self.z[0], self.z[-1], _MOST_VALUES, retstep=True)
        cell = np.minimum((position := (self.z - grid[0]) / step).astype(int), _MOST_VALUES - 2)
        upper = self.counts * (position - cell)
        counts = np.bincount(cell, self.counts - upper, len(grid)) + np.bincount(cell + 1, upper)
        return self._replace(z=grid, counts=counts.astype(float))


class Smooth(NamedTuple):
    """A fitted f, and the log evidence of the sample under its bandwidth and penalty."""

    evidence: float
    bandwidth: float
    penalty: float
    centres: Array
    theta: Array


def kernels(z: Array, centres: Array, bandwidth: float) -> Array:
    """The kernel of each centre, along a last axis."""
    # The cap keeps out subnormal numbers, whose products are slow.
    return np.exp(-np.minimum(((z[..., None] - centres) / bandwidth) ** 2 / 2, 200))


def rule(sample: Sample, centres: Array, bandwidth: float, order: int) -> tuple[Array, Array]:
    """Gauss's nodes over the support, and the logs of their weights times the normal factor."""
    (mean, deviation), reach = sample.moments(), _KERNEL_REACH * bandwidth
    low, high = sample.z[0] - _BASE_REACH * deviation, sample.z[-1] + _BASE_REACH * deviation
    fine = np.arange(max(centres[0] - reach, low), min(centres[-1] + reach, high), bandwidth / 2)
    edges = np.r_[np.linspace(low, high, 49), fine, mean + deviation * np.arange(-8, 9)]
    edges = np.unique(edges.clip(sample.lower, sample.upper))
    (nodes, weights), half = leggauss(order), np.diff(edges)[:, None] / 2
    z = (edges[:-1, None] + half * (1 + nodes)).ravel()
    return z, np.log(half * weights).ravel() - ((z - mean) / deviation) ** 2 / 2


def log_sum(logs: Array) -> float:
    """log(sum(exp(logs)))."""
    return float(logs.max() + np.log(np.exp(logs - logs.max()).sum()))


def smoothest(sample: Sample, bandwidth: float | None, penalty: float | None) -> Smooth:
    """The fit with the greatest evidence, among the bandwidths and penalties that are not given."""
    span = sample.z[-1] - sample.z[0]
    if bandwidth is None:
        # Under twice the typical gap between distinct values, a kernel would fit their rounding.
        least = max(span / _MOST_BANDWIDTHS, min(2 * np.median(np.diff(sample.z)), span))
        bandwidths = [h for h in span * 2.0 ** -np.arange(0, 7.1, 0.5) if h >= least]
    elif span > _MOST_BANDWIDTHS * bandwidth:
        raise InputError(f"for these data, bandwidth must be {span / _MOST_BANDWIDTHS:.3g} or more")
    else:
        bandwidths = [bandwidth]
    penalties = _PENALTIES if penalty is None else np.r_[_PENALTIES[penalty < _PENALTIES], penalty]
    sample, fits = sample.binned(), []
    for width in bandwidths:
        path = _path(sample, width, list(penalties))
        fits.append(_best_of(path) if penalty is None else list(path)[-1])
    return max(fits, key=lambda fit: fit.evidence)


def _best_of(path: Iterator[Smooth]) -> Smooth:
    best = next(path)
    for fit in path:
        if fit.evidence > best.evidence:
            best = fit
        elif fit.evidence < best.evidence - _HOPELESS:
            break
    return best


def _path(sample: Sample, bandwidth: float, penalties: Sequence[float]) -> Iterator[Smooth]:
    """The fit under each of some falling penalties, from the one before."""
    first, last = sample.z[[0, -1]]
    count = int(np.ceil(((last - first) / 2 / bandwidth + _MARGIN) / _SPACING))
    centres = (first + last) / 2 + np.arange(-count, count + 1) * _SPACING * bandwidth
    # In these coordinates w, the squared norm of f is w'w.
    whitener = np.linalg.inv(np.linalg.cholesky(kernels(centres, centres, bandwidth))).T
    nodes, log_weights = rule(sample, centres, bandwidth, 4)
    (mean, deviation), n = sample.moments(), sample.counts.sum()
    base = -sample.counts @ ((sample.z - mean) / deviation) ** 2 / 2
    means = sample.counts @ kernels(sample.z, centres, bandwidth) @ whitener / n
    # Measured from the sample's means, F is minus the mean log likelihood.
    features, w = kernels(nodes, centres, bandwidth) @ whitener - means, np.zeros(len(centres))
    for penalty in penalties:

        def loss(w: Array, penalty: float = penalty) -> float:
            return float(n * log_sum(features @ w + log_weights) + penalty * (w @ w) / 2)

        value = loss(w)
        for _ in range(_MOST_STEPS):
            logs = features @ w + log_weights
            masses = np.exp(np.maximum(logs - log_sum(logs), -200))
            gap = masses @ features
            scaled = (features - gap) * np.sqrt(n * masses)[:, None]
            hessian = scaled.T @ scaled + penalty * np.eye(len(w))
            step = np.linalg.solve(hessian, slope := n * gap + penalty * w)
            # Half of step'slope is what is left to gain, and the last step is still taken.
            if (gain := step @ slope) < 1e-6 + 1e-13 * abs(value):
                w = w - step
                break
            for share in 0.5 ** np.arange(40):
                if (trial := loss(w - share * step)) < value - share * gain / 10:
                    w, value = w - share * step, trial
                    break
        evidence = base - value - np.linalg.slogdet(hessian / penalty)[1] / 2
        yield Smooth(float(evidence), float(bandwidth), float(penalty), centres, whitener @ w)

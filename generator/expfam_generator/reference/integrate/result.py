"""Moments from weighted nodes, and their errors from a second, coarser rule."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from mpmath import mp

from expfam_generator.reference.evaluate import Number
from expfam_generator.reference.functions import PRECISE
from expfam_generator.reference.integrate.integrand import Tails


class Moments(NamedTuple):
    """The mass, and the means and covariances of the features."""

    mass: Number
    mean: Number
    covariance: Number


@dataclass(frozen=True)
class Integral:
    """Moments in mpf, and a bound on the absolute error of each.

    A moment that does not exist is infinite or NaN, with no error.
    """

    value: Moments
    error: Moments
    settled: bool = True  # whether more nodes would add nothing

    @property
    def accuracy(self) -> float:
        """The relative error of the mass; infinite if nothing is known."""
        mass, error = self.value.mass, self.error.mass
        return float(error / mass) if 0 < mass < mp.inf and mp.isfinite(error) else np.inf

    @classmethod
    def unknown(cls, width: int) -> "Integral":
        """The result of a method that does not apply."""
        nothing = Moments(mp.nan, np.full(width, mp.nan), np.full((width, width), mp.nan))
        return cls(nothing, nothing)


def _gram(rows: Number, weights: Number) -> Number:
    """The weighted sum of each row's outer product with itself."""
    weighted = rows.T * weights
    if rows.dtype != object:
        return weighted @ rows
    gram = np.empty((len(weighted),) * 2, object)
    for i, j in zip(*np.triu_indices(len(gram)), strict=True):
        gram[i, j] = gram[j, i] = mp.fdot(weighted[i], rows[:, j])  # It rounds only once.
    return gram


def moments(weights: Number, features: Number, unit: Number = 1) -> Moments:
    """The moments under weights that are given as multiples of `unit`, and do not add up to 0."""
    mass = weights.sum()
    shares = weights / mass
    mean = shares @ features
    centred = features - mean
    covariance = _gram(centred, shares)
    return Moments(PRECISE.convert(mass) * unit, *map(PRECISE.convert, (mean, covariance)))


def left_out(edge: Number, features: Number, mean: Number) -> Moments:
    """What lies past the last nodes, as shares `edge` of the mass that sit at those nodes."""
    distances = abs(features - mean)
    sums = (edge.sum(), edge @ distances, _gram(distances, edge))
    return Moments(*map(PRECISE.convert, sums))


def compare(fine: Moments, coarse: Moments, rest: Moments, tails: Tails, aim: float) -> Integral:
    """The fine rule's moments, with its distance from the coarse one as the error.

    The rules converge geometrically, so that distance is about the coarse rule's error, which is
    far above the fine one's. No error is put below `aim`, relative to the size of a feature.
    """
    has_mean, has_variance = tails.orders > 0, tails.orders > 1
    has_covariance = np.outer(has_variance, has_variance)
    deviations = PRECISE.functions["sqrt"](abs(np.diagonal(fine.covariance)))
    sizes = abs(fine.mean) + np.where(has_variance, deviations, mp.one)
    floors = (
        fine.mass * (rest.mass + aim),
        rest.mean + sizes * aim,
        rest.covariance + np.outer(sizes, sizes) * aim,
    )
    exists: tuple[Number, ...] = (True, has_mean, has_covariance)
    gaps = [np.where(e, abs(a - b), mp.zero) for a, b, e in zip(fine, coarse, exists, strict=True)]
    settled = all(np.all(gap <= floor) for gap, floor in zip(gaps, floors, strict=True))
    errors = (
        np.where(e, gap + floor, mp.zero)[()]
        for gap, floor, e in zip(gaps, floors, exists, strict=True)
    )
    missing = np.where(np.eye(len(sizes), dtype=bool), mp.inf, mp.nan)
    value = Moments(
        fine.mass,
        np.where(has_mean, fine.mean, PRECISE.convert(tails.limits)),
        np.where(has_covariance, fine.covariance, missing),
    )
    return Integral(value, Moments(*errors), settled)

"""The M step, equations 50 and 51 of arXiv:0911.4863, from three kinds of mergeable statistics.

`maximise` returns the new values, and a mask of the members that have none, or None. It need not
find any for those that a `Blur` holds, whose rows may well give a solver nothing to converge to.
"""

from dataclasses import dataclass
from math import prod
from typing import Any, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.domains import PositiveDefinite
from expfam_runtime.errors import NoMaximumError
from expfam_runtime.fitting.summary import Summary, summarize
from expfam_runtime.mixtures.learning.data import Block, upper_triangle
from expfam_runtime.mixtures.learning.em.expect import significant
from expfam_runtime.mixtures.learning.em.invert import by_formula, estimate
from expfam_runtime.mixtures.learning.model import Blur, Model, Values
from expfam_runtime.mixtures.learning.quadratic import in_order

Maximum: TypeAlias = tuple[Values, Mask | None]

# A spread of a few units in the last place of its location is rounding, and not data.
_RESOLUTION = 8 * FLOATS.unit
# A variance this far below the squared offset that was subtracted from it keeps eight digits.
_CANCELLED = 1e-8
# A column that the others predict to this part of its variance is collinear: exactly collinear
# rows leave about 1e-16 times the condition of the other columns.
COLLINEAR = 1e-11


def _room(matrices: Array) -> Array:
    """By how much each column's variance, given those before it, is clear of collinearity."""
    pivots = FLOATS.cholesky(matrices).diagonal(0, 1, 2)
    return np.asarray(pivots * pivots - COLLINEAR * matrices.diagonal(0, 1, 2))


@dataclass
class Sums:
    """Each component's weighted sums of the features."""

    totals: Array

    @staticmethod
    def collect(block: Block, odds: Array, scale: Array) -> "Sums":
        """The sums over one block."""
        features = block.features
        if len(features) < len(odds):
            return Sums(odds @ (features * scale).T)
        odds *= scale
        return Sums(odds @ features.T)

    @property
    def counts(self) -> Array:
        """The weight that each component holds."""
        return self.totals[:, 0]

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.totals + other.totals)

    def scaled(self, factor: float) -> "Sums":
        """The statistics of the same rows, with their weights multiplied."""
        return Sums(self.totals * factor)

    def maximise(self, model: Model, blur: Blur | None = None) -> Maximum:
        """The members of greatest likelihood."""
        means = self.totals / self.totals[:, :1]
        if model.quadratic is None:
            blocks = model.unflatten(means)
            if blur is not None:
                for block in blocks:
                    block[blur.held] = np.nan
            values = estimate(model, blocks, {})
            for name, domain in model.definition.parameters.items():
                # Rounding can make a singular matrix look definite.
                if isinstance(domain, PositiveDefinite):
                    clear = _room(values[name]).min(axis=1) > 0
                    values[name] = np.where(clear[:, None, None], values[name], np.nan)
            return values, model.failures(values)
        d = len(model.centre)
        offsets, squares = means[:, 1 : d + 1], means[:, d + 1 :]
        if model.quadratic.full:
            i, j = upper_triangle(d)
            spreads = np.empty((len(means), d, d))
            spreads[:, i, j] = spreads[:, j, i] = squares
            spreads -= offsets[:, :, None] * offsets[:, None]
        else:
            spreads = squares - offsets * offsets
        scatter = Scatter(self.counts, offsets + model.centre, spreads)
        return scatter.maximise(model, blur, noise=_CANCELLED * offsets * offsets)


@dataclass
class Scatter:
    """For a quadratic family: each component's weight, location, and spread about that."""

    counts: Array
    locations: Array
    spreads: Array

    @staticmethod
    def collect(block: Block, odds: Array, scale: Array) -> "Scatter":
        """The statistics of one block."""
        assert block.model.quadratic is not None
        return Scatter.of(block.base, significant(block, odds, scale), block.model.quadratic.full)

    @staticmethod
    def of(base: Array, shares: Array, full: bool) -> "Scatter":
        """For (d, rows) numbers and (k, rows) weights, by the corrected two-pass method."""
        counts, d = shares.sum(axis=1), len(base)
        shares = shares / np.where(counts > 0, counts, 1)[:, None]
        locations = shares @ base.T
        spreads = np.zeros((len(counts), d, d) if full else (len(counts), d))
        for j in np.flatnonzero(counts):
            own = np.flatnonzero(shares[j])
            # In many dimensions most shares are 0, and the product is the cost of the step.
            if 2 * len(own) < base.shape[1]:
                deviations, roots = base.take(own, axis=1), np.sqrt(shares[j, own])
                deviations -= locations[j, :, None]
            else:
                deviations, roots = base - locations[j, :, None], np.sqrt(shares[j])
            deviations *= roots
            drift = deviations @ roots
            locations[j] += drift
            if full:
                spreads[j] = deviations @ deviations.T - drift[:, None] * drift
            else:
                spreads[j] = np.einsum("ij,ij->i", deviations, deviations) - drift * drift
        return Scatter(counts, locations, spreads)

    def __add__(self, other: "Scatter") -> "Scatter":
        counts = self.counts + other.counts
        divisor = np.where(counts > 0, counts, 1)
        a, b = (self.counts / divisor)[:, None], (other.counts / divisor)[:, None]
        gap = other.locations - self.locations
        locations = np.where(a > b, self.locations + b * gap, other.locations - a * gap)
        gap *= np.sqrt(a * b)
        if self.spreads.ndim == 2:
            return Scatter(counts, locations, a * self.spreads + b * other.spreads + gap * gap)
        spreads = a[:, None] * self.spreads + b[:, None] * other.spreads
        return Scatter(counts, locations, spreads + gap[:, :, None] * gap[:, None])

    def scaled(self, factor: float) -> "Scatter":
        """The statistics of the same rows, with their weights multiplied."""
        return Scatter(self.counts * factor, self.locations, self.spreads)

    def maximise(
        self, model: Model, blur: Blur | None = None, noise: Array | float = 0.0
    ) -> Maximum:
        """The members of greatest likelihood. A variance within `noise` counts as none."""
        quadratic, locations, spreads = model.quadratic, self.locations, self.spreads
        assert quadratic is not None
        spreads = spreads if blur is None else spreads + blur.added
        floor = noise + (_RESOLUTION * locations) ** 2
        if quadratic.full:
            room = _room(spreads) - floor
        else:
            room = (spreads - floor).sum(axis=1)[:, None] if quadratic.pooled else spreads - floor
        # The reciprocal of a variance must be finite as well.
        sound = (room > 1e-305) & (room < np.inf)
        if not quadratic.ranks[0] and not model.columns:
            locations, spreads = locations[:, 0], spreads[:, 0]
        means = in_order(model.definition, locations, quadratic.square(spreads))
        values = by_formula(model, model.context({}), means)
        failed = np.asarray(~sound if model.columns else ~sound.all(axis=1))
        return values, failed if failed.any() else None


@dataclass
class Summaries:
    """A summary for each component and column, which settles its estimate in any precision."""

    counts: Array
    parts: list[Summary[Any]]

    @staticmethod
    def collect(block: Block, odds: Array, scale: Array, blur: Blur | None = None) -> "Summaries":
        """The summaries of one block; empty ones for the members that are held."""
        shares = significant(block, odds, scale)
        return Summaries(shares.sum(axis=1), summaries(block, shares, {}, blur))

    def __add__(self, other: "Summaries") -> "Summaries":
        parts = [a + b for a, b in zip(self.parts, other.parts, strict=True)]
        return Summaries(self.counts + other.counts, parts)

    def maximise(self, model: Model, blur: Blur | None = None) -> Maximum:
        """The members of greatest likelihood."""
        failed = np.zeros((len(self.parts) // prod(model.columns), *model.columns), bool)
        values = {
            name: np.full(failed.shape + domain.shape(model.dimension), np.nan)
            for name, domain in model.domains.items()
        }
        for j, part in zip(np.ndindex(failed.shape), self.parts, strict=True):
            try:
                member = part.fit()
            except NoMaximumError:
                failed[j] = True
                continue
            for name, value in values.items():
                value[j] = member.parameters[name]
            if not model.discrete and len(model.blocks) > 1:
                # The terms of <theta, eta> are about the squared ratio of location to spread.
                pairs = zip(member.natural, member.expectation, strict=True)
                failed[j] = max(abs(theta * eta).max() for theta, eta in pairs) > _RESOLUTION**-2
        return values, failed if failed.any() else None


def summaries(block: Block, shares: Array, own: Values, blur: Blur | None) -> list[Summary[Any]]:
    """Those of each component in each column, with any fixed parameters of its `own`."""
    model, parts = block.model, []
    for entry in np.ndindex(len(shares), *model.columns):
        fixed = model.fixed_in(entry[1:]) | {name: value[entry] for name, value in own.items()}
        weights = shares[entry[0]] * (blur is None or not blur.held[entry])
        parts.append(summarize(model.family, block.x[(slice(None), *entry[1:])], weights, fixed))
    return parts

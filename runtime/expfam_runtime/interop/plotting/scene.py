"""What a picture shows: some weighted densities, their sum, and data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.bayes.predictive import Predictive
from expfam_runtime.distribution import Distribution
from expfam_runtime.errors import InputError
from expfam_runtime.interop.plotting.charts import Chart
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.mixture import Mixture

#: The levels at which each density is surveyed.
LEVELS = np.r_[0.001, 0.01, np.arange(1, 20) / 20, 0.99, 0.999]
_QUARTILES = np.searchsorted(LEVELS, [0.25, 0.75])
# A tail that decays like exp(-x) has its last level 5 interquartile ranges beyond the quartile.
# Heavier ones are cut there, or the bulk would be a sliver.
_REACH = 6
_DRAWS = 4000


@dataclass(frozen=True)
class Points:
    """Observations in a chart's coordinates, and their shares of the total weight."""

    places: Array
    shares: Array

    def quantiles(self, levels: Any) -> Array:
        """A row of coordinates for each level."""
        weights = np.broadcast_to(self.shares[:, None], self.places.shape)
        found: Array = np.quantile(self.places, levels, 0, weights=weights, method="inverted_cdf")
        return found

    def window(self) -> Array:
        """The least and the greatest coordinates, leaving out far outliers."""
        least, low, high, greatest = self.quantiles([0, 0.05, 0.95, 1])
        reach = 2 * np.maximum(high - low, high == low)
        return np.array([np.maximum(least, low - reach), np.minimum(greatest, high + reach)])

    def within(self, window: Array) -> "tuple[Points, str]":
        """The points in a window, and a label that owns up to the others."""
        seen = ((window[0] <= self.places) & (self.places <= window[1])).all(axis=1)
        hidden = f" ({100 * self.shares[~seen].sum():.2g}% out of view)"
        return Points(self.places[seen], self.shares[seen]), "data" + ("" if seen.all() else hidden)


@dataclass(frozen=True)
class Layer:
    """One distribution, or a product over columns, which is held as a mixture of one component."""

    model: Mixture | Distribution
    weight: float
    style: dict[str, Any]  # the label, and perhaps the colour
    chart: Chart
    data: Points | None

    def density(self, places: Array) -> Array:
        """The weighted density at rows of coordinates."""
        return self.weight * self.model.pdf(self.chart.embed(places))

    @lazy
    def quantiles(self) -> Array:
        """A row of coordinates for each of `LEVELS`."""
        member = self.model.components[0] if isinstance(self.model, Mixture) else self.model
        if not member.event_shape:
            return member.ppf(LEVELS[:, None])
        if member.definition.sampler is not None or isinstance(member, Predictive):
            draws = self.chart.project(self.model.sample(_DRAWS, rng=0).astype(float))
            found: Array = np.quantile(draws, LEVELS, 0, method="inverted_cdf")
            return found
        if np.isfinite(self.chart.ends).all():
            low, high = np.transpose(self.chart.ends)
            return np.asarray(low + (high - low) * LEVELS[:, None])
        if self.data is None:
            raise InputError(
                f"{type(member).__name__} is multivariate and its card has no `sampler`, so a "
                "picture needs data to show where its mass lies"
            )
        return self.data.quantiles(LEVELS)

    def window(self) -> Array:
        """The least and the greatest coordinates that are worth showing."""
        low, high = self.quantiles[_QUARTILES]
        reach = _REACH * (high - low + self.chart.integer)
        first, last = self.quantiles[[0, -1]]
        return np.array([np.maximum(first, low - reach), np.minimum(last, high + reach)])


@dataclass(frozen=True)
class Scene:
    """Everything in one picture."""

    chart: Chart
    layers: list[Layer]
    total: Mixture | None
    data: Points | None

    def window(self) -> Array:
        """The box that holds the data and every layer of visible weight."""
        if self.chart.whole:
            return np.transpose(self.chart.ends).astype(float)
        heaviest = max(layer.weight for layer in self.layers)
        visible = [layer for layer in self.layers if layer.weight >= LEVELS[0] * heaviest]
        box = self.padded([layer.window() for layer in visible])
        if self.data is None:
            return box
        # Data in a heavy tail that the model expects are cut off with it.
        low, high = self.data.window()
        expected = np.concatenate([layer.quantiles for layer in visible])
        low = np.where(low < expected.min(axis=0), low, box[0])
        high = np.where(high > expected.max(axis=0), high, box[1])
        return np.array([np.minimum(box[0], low), np.maximum(box[1], high)])

    def padded(self, boxes: list[Array]) -> Array:
        """A box a little larger than these, within the support."""
        first, last = np.transpose(self.chart.ends).astype(float)
        low, high = np.min(boxes, axis=(0, 1)), np.max(boxes, axis=(0, 1))
        if not np.isfinite(high - low).all():
            raise InputError("the mass lies beyond the range of floats, so it has no picture")
        margin = np.maximum((high - low) / 10, 4 * np.spacing(abs(high)))
        margin = np.ceil(margin) if self.chart.integer else margin
        return np.array([np.maximum(low - margin, first), np.minimum(high + margin, last)])

"""The draws and the moments of a mixture of one family."""

from __future__ import annotations

from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.domains import Circle
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.densities import Densities, Member
from expfam_runtime.univariate.angles import circular_mean, nearest
from expfam_runtime.univariate.integrals import moments_about
from expfam_runtime.univariate.line import Line
from expfam_runtime.univariate.tails import Tails, tails_of

# A call to a component's sampler costs about as much as this many draws from a batch.
_DRAWS_PER_CALL = 256


class Moments(Densities[Member]):
    """The part of `Mixture` that follows from its components' draws and moments."""

    def sample(
        self, size: int | Shape | None = None, rng: int | np.random.Generator | None = None
    ) -> NDArray[Any]:
        """Draw random points.

        Parameters
        ----------
        size : int or tuple of int, optional
            The number or shape of the draws; one by default.
        rng : int or numpy.random.Generator, optional
            The seed, or the generator, of the draws.

        Returns
        -------
        ndarray
            Of the shape `size + event_shape`.

        Examples
        --------
        >>> mixture = ef.Mixture(ef.Normal(mean=[0, 3], variance=1))
        >>> mixture.sample(5, rng=0).shape
        (5,)
        """
        return self.sample_with_labels(size, rng)[0]

    def sample_with_labels(
        self, size: int | Shape | None = None, rng: int | np.random.Generator | None = None
    ) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """Draw random points, and say which component each came from.

        Parameters
        ----------
        size, rng
            As for `sample`.

        Returns
        -------
        x : ndarray
            The draws of `sample`.
        labels : ndarray of int
            Their components, in the shape `size`.

        Examples
        --------
        >>> mixture = ef.Mixture(ef.Normal(mean=[0, 100], variance=1))
        >>> x, labels = mixture.sample_with_labels(9, rng=0)
        >>> print((labels == (x > 50)).all())
        True
        """
        generator, count = np.random.default_rng(rng), len(self._shares)
        picks = np.asarray(generator.choice(count, size, p=self._shares))
        draws = self._draws(picks, generator)
        return nearest(draws, self.mean)[()] if self._of_angles else draws, self._active[picks]

    def _draws(self, picks: NDArray[np.intp], generator: np.random.Generator) -> NDArray[Any]:
        flat, count = picks.reshape(-1), len(self._shares)
        if picks.size < _DRAWS_PER_CALL * count:
            return self._joint.components[picks].sample(rng=generator)
        pairs = zip(self._joint.singles, np.bincount(flat, minlength=count), strict=True)
        grouped = np.concatenate([single.sample(n, generator) for single, n in pairs])
        draws = np.empty_like(grouped)
        # NumPy sorts short integers by radix, in linear time.
        draws[np.argsort(flat.astype(np.min_scalar_type(count)), kind="stable")] = grouped
        return draws.reshape(picks.shape + self.event_shape)

    def _average(self, values: Array) -> Array:
        with np.errstate(all="ignore"):
            result: Array = np.tensordot(self._shares, values, axes=1)[()]
        return result

    @property
    def _of_angles(self) -> bool:
        return isinstance(self.components.definition.support, Circle)

    @lazy
    def _component_tails(self) -> Tails:
        """Angles are all laid on the turn about the mixture's mean."""
        members = self._joint.components
        if not self._of_angles:
            return tails_of(members)
        centre = circular_mean(members, self._shares)
        return Tails(Line.of(members), members.batch_shape, centre=centre)

    @lazy
    def _moments(self) -> tuple[Array, Array]:
        """The components' means, less any shared offset, and their variances."""
        members = self._joint.components
        if not self._of_angles:
            return members.mean, members.variance
        line = self._component_tails.line
        means = moments_about(line, np.zeros(len(line)), 1)[1]
        variances = moments_about(line, means, 2)[2]
        return means.reshape(members.batch_shape), variances.reshape(members.batch_shape)

    @lazy
    def _deviations(self) -> Array:
        """The components' means less the mixture's, free of the rounding of a shared offset."""
        means = self._moments[0]
        with np.errstate(all="ignore"):
            halves = means / 2 - means[self._shares.argmax()] / 2  # which cannot overflow
            deviations: Array = 2 * (halves - self._average(halves))
        return deviations

    @property
    def mean(self) -> Array:
        """The mean of x; for an angle, the direction of E[exp(ix)].

        Examples
        --------
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).mean)
        1.5
        """
        if self._of_angles:
            mean: Array = np.array(self._component_tails.centre).reshape(-1, *self.event_shape)[0]
            return mean
        return self._average(self._joint.components.mean)

    @property
    def variance(self) -> Array:
        """The variance of x, or of each of its entries.

        Examples
        --------
        >>> print(ef.Mixture(ef.Normal(mean=[0, 3], variance=1)).variance)
        3.25
        """
        within = self._average(self._moments[1])
        with np.errstate(all="ignore"):
            return np.where(within == inf, inf, within + self._average(self._deviations**2))[()]

    @property
    def covariance(self) -> Array:
        """The covariance matrix of a vector x, or of the columns.

        Examples
        --------
        >>> ef.Mixture(ef.Normal(mean=[[0, 0], [2, 2]], variance=1)).covariance
        array([[2., 1.],
               [1., 2.]])
        """
        if len(self.event_shape) != 1:
            raise AttributeError("this mixture has `variance`: its x is not a vector")
        with np.errstate(all="ignore"):
            scaled = self._deviations * np.sqrt(self._shares)[:, None]
            matrix: Array = scaled.T @ scaled
            if not self._joint.columns:
                matrix += self._average(self._joint.components.covariance)
        np.fill_diagonal(matrix, self.variance)
        return matrix

"""A mixture from one pass over a stream, whatever the order of its rows."""

from __future__ import annotations

from contextlib import suppress
from copy import copy
from math import exp, log, prod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.frames import by_name, names_of
from expfam_runtime.core.inputs import labels_of
from expfam_runtime.core.parameters import checked_fixed
from expfam_runtime.errors import ArgumentError, InputError, held_back, warn
from expfam_runtime.family import Family
from expfam_runtime.fitting.sources import named_weights, read_rows, require_paired
from expfam_runtime.lazy import lazy
from expfam_runtime.mixtures.coreset import Coreset, reduced
from expfam_runtime.mixtures.learning import options
from expfam_runtime.mixtures.learning.checks import prepare
from expfam_runtime.mixtures.learning.fit import fit_mixture
from expfam_runtime.mixtures.learning.result import MixtureFit
from expfam_runtime.mixtures.mixture import Mixture

# A plain sample of this many rows gives means to half a percent of a standard deviation. Wide rows
# are fewer, to fill 64 MiB, but enough for some in each cell of the coreset.
_KEPT_ROWS, _KEPT_NUMBERS, _FEWEST_ROWS = 50_000, 1 << 23, 1000
# A row that has faded to this part of the heaviest no longer moves an estimate.
_FORGOTTEN = 1e-9
# In a coreset of this many rows, a cluster that stands apart has about 100 if it has that many.
_SCOUTING_ROWS = 10_000


class _Attempt(NamedTuple):
    fit: MixtureFit[Any]
    warnings: list[tuple[str, type[Warning]]]


class OnlineMixture:
    """A mixture that is fitted to rows as they arrive, in bounded memory.

    It keeps a weighted subset of the rows that stands for all of them, and gives that to
    `fit_mixture` when asked. So the rows may come in any order, and in chunks of any size. It can
    be pickled.

    Parameters
    ----------
    family : type
        The class of the components.
    n_components : int or range
        Their number, or several to choose from by BIC.
    init : Mixture, optional
        A mixture to start EM from, in place of the search.
    warmup : int, optional
        The rows to keep, if more than the default of 50,000 or as many as fill 64 MiB.
    batch_size : int, default 1000
        The rows to which `step_size` refers.
    step_size : float, optional
        A constant in (0, 1], which follows a changing stream by forgetting all but the last 1 /
        step_size batches or so. By default all rows count alike.
    rng : int or numpy.random.Generator, default 0
        The same seed gives the same result.
    **fixed
        All the family's fixed parameters.

    Examples
    --------
    >>> online = ef.OnlineMixture(ef.Poisson, n_components=2)
    >>> online.update([0, 1, 2, 1]).update([28, 30, 32]).mixture.components.rate.round(2)
    array([ 1., 30.])
    """

    def __init__(
        self,
        family: type[Family],
        n_components: int | range | None = None,
        *,
        init: Mixture | None = None,
        warmup: int | None = None,
        batch_size: int = 1000,
        step_size: float | None = None,
        rng: int | np.random.Generator | None = 0,
        **fixed: ArrayLike,
    ) -> None:
        if not (isinstance(family, type) and issubclass(family, Family)):
            raise ArgumentError(f"family must be a family's class, not {family!r}")
        if init is not None:
            if not isinstance(init, Mixture) or type(init.components) is not family:
                raise ArgumentError(
                    f"init must be a Mixture of members of the family, not {init!r}"
                )
            fixed |= options.inherited(init, family.definition.fixed.keys() - fixed.keys())
        if step_size is not None and not 0 < step_size <= 1:
            raise InputError(f"step_size must be above 0 and at most 1, not {step_size!r}")
        self._family, self._init = family, init
        self._counts = options.component_counts(n_components, init)
        # Fading by exp(-2) a batch leaves an effective sample of one batch, which is the least.
        left = max(1 - (step_size or 0), exp(-2))
        self._fading = log(left) / options.whole_number("batch_size", batch_size, 1)
        self._least = 0 if warmup is None else options.whole_number("warmup", warmup, 1)
        self._fixed: dict[str, Any] = checked_fixed(family.__name__, family.definition, fixed)
        self._labelled = {name: value for name, value in fixed.items() if labels_of(value)}
        self._seed = options.seed_from(rng)
        self._shape = None if init is None else init.event_shape
        self._names = None if init is None else init.columns
        self._kept: Coreset | None = None
        #: The rows since the last reduction, with their weights, in pieces of falling length.
        self._waiting: list[tuple[Array, Array]] = []
        self._rows, self._weight, self._counted = 0, 0.0, True

    @property
    def n_observations(self) -> float:
        """The total weight of the rows so far; without weights, their number.

        Examples
        --------
        >>> ef.OnlineMixture(ef.Poisson, 2).update([0, 1, 30]).n_observations
        3.0
        """
        return self._weight

    @named_weights
    def update(self, x: ArrayLike, *, weights: ArrayLike | None = None) -> Self:
        """Take in some rows. After an error, none of them has been taken in.

        Parameters
        ----------
        x : array_like or frame
            The observations, along axis 0.
        weights : array_like, optional
            One for each row.

        Returns
        -------
        OnlineMixture
            This object.

        Raises
        ------
        InputError
            If a row is NaN or outside the support.

        Examples
        --------
        >>> ef.OnlineMixture(ef.Poisson, 2).update([0, 30], weights=[5, 2]).n_observations
        7.0
        """
        x = by_name(x, self._names)
        require_paired(self._family.definition, x, None, self._labelled)
        rows, given = read_rows(self._family.definition.support.as_reals(x), weights)
        if rows.ndim and not (len(rows) if given is None else given.any()):
            return self
        data = prepare(self._family, rows, given, self._fixed).data  # Errors name this call's row.
        if data.worth is None and len(self._counts) > 1:
            raise InputError(
                "n_components is chosen by BIC, which needs the sample size, so the weights must "
                "be counts; for others, give one number of components"
            )
        given = np.broadcast_to(1.0, len(rows)) if given is None else given
        if self._shape not in (None, rows.shape[1:]):
            raise InputError(f"rows must have the shape {self._shape}, not {rows.shape[1:]}")
        after = copy(self)
        after._names = self._names or names_of(x)
        after._counted &= data.worth is not None
        after._shape, after._waiting = rows.shape[1:], self._waiting.copy()
        size = min(max(_KEPT_NUMBERS // prod(rows.shape[1:]), _FEWEST_ROWS), _KEPT_ROWS)
        size, start = max(size, self._least), 0
        while start < len(rows):
            span = slice(start, start + size - after._rows % size)
            after._take(rows[span], given[span], size)
            start = span.stop
        vars(self).update(vars(after))
        vars(self).pop("mixture", None)
        return self

    def _take(self, x: Array, weights: Array, size: int) -> None:
        if not (counted := weights > 0).any():
            return
        x = self._family.definition.support.snapped(x[counted]).astype(float, copy=False)
        weights = weights[counted].astype(float)
        self._rows, self._weight = self._rows + len(x), self._weight + float(weights.sum())
        while self._waiting and len(self._waiting[-1][0]) < 2 * len(x):
            earlier = self._waiting.pop()
            x, weights = np.concatenate([earlier[0], x]), np.concatenate([earlier[1], weights])
        self._waiting.append((x, weights))
        if self._rows % size == 0:
            rng = np.random.default_rng([self._seed, self._rows])
            self._kept = reduced(self._all(), size, self._family.definition, self._fixed, rng)
            self._waiting = []

    @np.errstate(under="ignore")
    def _all(self) -> Coreset:
        """The kept rows and the waiting ones, each faded by its age."""
        pieces = [Coreset(x, weights, np.ones(len(x))) for x, weights in self._waiting]
        waiting = sum(len(piece.x) for piece in pieces)
        if self._kept is not None:
            pieces.insert(0, self._kept)
        rows = Coreset(*map(np.concatenate, zip(*pieces, strict=True)))
        if not self._fading:
            return rows
        ages = np.minimum(np.arange(len(rows.x))[::-1], waiting)
        weights = rows.weights * np.exp(self._fading * ages)
        return rows._replace(weights=weights).take(weights > _FORGOTTEN * weights.max())

    @lazy
    def mixture(self) -> Mixture:
        """The fit to all the rows so far. Asking for it takes time, and changes no later one.

        Raises
        ------
        InputError
            If the rows so far allow no such mixture.

        Examples
        --------
        >>> print(ef.OnlineMixture(ef.Poisson, 1).update([1, 2, 6]).mixture.mean.round(6))
        3.0
        """
        if not self._rows:
            raise InputError("there is no mixture yet: call update with some rows")
        rows = self._all()
        best = self._fit(rows, self._counts, self._init)
        for count, fit in best.fit.candidates.items():
            if count < best.fit.n_components and _bic(fit, rows) < _bic(best.fit, rows):
                best = self._fit(rows, [count], fit.mixture)
        # The search may have missed a rare cluster, and a changing stream may have left `init`.
        if len(rows.x) > _SCOUTING_ROWS if self._init is None else self._fading:
            with suppress(InputError):
                best = self._improved(best, rows)
        for warning in best.warnings:
            warn(*warning)
        best.fit.mixture.components._noting(self._names)
        return best.fit.mixture

    def _improved(self, best: _Attempt, rows: Coreset) -> _Attempt:
        """Try starts that are fitted to a sample in which rare clusters are common."""
        rng, first = np.random.default_rng(self._seed), best.fit.n_components
        few = reduced(rows, _SCOUTING_ROWS, self._family.definition, self._fixed, rng)
        few = few._replace(weights=few.weights / few.inflation)
        for count in (count for count in self._counts if count >= max(first, 2)):
            other = self._fit(rows, [count], self._fit(few, [count], None).fit.mixture)
            # A gain of one in log likelihood is within the noise.
            gains = _bic(other.fit, rows) < _bic(best.fit, rows) - 2
            if gains and len(other.warnings) <= len(best.warnings):
                best = other
            elif count > first:
                break
        return best

    def _fit(self, rows: Coreset, counts: list[int], init: Mixture | None) -> _Attempt:
        # The kept rows have fractional weights even if the stream's were counts.
        size = float(rows.weights.sum()) * (1 if self._counted else self._rows / self._weight)
        given: dict[str, Any] = {"sample_size": max(size, 1.0), **self._fixed}
        with held_back() as warnings:
            fit = fit_mixture(
                self._family, rows.x, counts, rows.weights, self._seed, init=init, **given
            )
        return _Attempt(fit, warnings)


def _bic(fit: MixtureFit[Any], rows: Coreset) -> float:
    """BIC, with each component's penalty raised as much as sampling raises what chance gains it."""
    shares = fit.mixture.responsibilities(rows.x).T * rows.weights
    totals = shares.sum(axis=1)
    inflation = np.mean(shares[totals > 0] @ rows.inflation / totals[totals > 0])
    earned = fit.log_likelihood - fit.excess
    return float(inflation * (fit.bic + 2 * earned) - 2 * earned)

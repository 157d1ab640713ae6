"""What a fit returns, and what it warns of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import log
from typing import TYPE_CHECKING, Generic

import numpy as np

from expfam_runtime.errors import ConvergenceWarning, DegeneracyWarning, InputError, warn
from expfam_runtime.mixtures.densities import Member
from expfam_runtime.mixtures.learning.parts import State
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.mixtures.tables.mixture import TableMixture

# A component that holds less than this part of one average row is empty.
_EMPTY = 1e-6

NO_SAMPLE_SIZE = (
    "BIC and AIC need the number of observations, and these weights are not whole numbers, so they "
    "cannot be counts: give that number as sample_size"
)


@dataclass(frozen=True)
class MixtureFit(Generic[Member]):
    """What `fit_mixture` returns: a mixture, with the figures by which to judge it.

    Attributes
    ----------
    mixture : Mixture or TableMixture
        The fit.
    log_likelihood : float
        The weighted sum of the log densities of the rows under `mixture`.
    n_observations : float
        `sample_size`, or else the total weight of the rows; without weights, their number.
    n_parameters : int
        The free parameters of the components and of their weights.
    converged : bool
        Whether EM stopped before `max_iter`.
    n_iter : int
        The steps of EM on all the rows, after the start was chosen.
    broadened : tuple of int
        The components that would have collapsed, and were spread over the recording step.
    candidates : dict
        The fit for each number of components that was tried.
    excess : float
        The part of `log_likelihood` that is owed to ties or to a few rows. BIC and AIC leave it
        out.
    counted : bool
        Whether `n_observations` is a number of observations, as BIC and AIC need.

    Examples
    --------
    >>> fit = ef.fit_mixture(ef.Poisson, [0, 1, 2, 1, 28, 30, 32], [1, 2])
    >>> print(fit.converged, fit.n_parameters, round(fit.log_likelihood, 2))
    True 3 -17.47
    """

    mixture: Mixture[Member]
    log_likelihood: float
    n_observations: float = field(repr=False)
    n_parameters: int = field(repr=False)
    converged: bool
    n_iter: int
    broadened: tuple[int, ...] = field(default=(), repr=False)
    candidates: Mapping[int, MixtureFit[Member]] = field(
        default_factory=dict, repr=False, compare=False
    )
    excess: float = field(default=0.0, repr=False)
    counted: bool = field(default=True, repr=False)

    @property
    def _deviance(self) -> float:
        if not self.counted:
            raise InputError(NO_SAMPLE_SIZE)
        return -2 * (self.log_likelihood - self.excess)

    @property
    def n_components(self) -> int:
        """The number of components.

        Examples
        --------
        >>> ef.fit_mixture(ef.Poisson, [0, 1, 2, 1, 28, 30, 32], [1, 2]).n_components
        2
        """
        return self.mixture.n_components

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, -2 log L + (free parameters) log n; lower is better.

        Examples
        --------
        >>> print(round(ef.fit_mixture(ef.Poisson, [0, 1, 2, 1, 28, 30, 32], 2).bic, 1))
        40.8
        """
        return self._deviance + self.n_parameters * log(self.n_observations)

    @property
    def aic(self) -> float:
        """Akaike's information criterion, -2 log L + 2 (free parameters); lower is better.

        Examples
        --------
        >>> print(round(ef.fit_mixture(ef.Poisson, [0, 1, 2, 1, 28, 30, 32], 2).aic, 1))
        40.9
        """
        return self._deviance + 2 * self.n_parameters

    @property
    def bic_table(self) -> dict[int, float]:
        """The BIC for each number of components that was tried.

        Examples
        --------
        >>> fit = ef.fit_mixture(ef.Poisson, [0, 1, 2, 1, 28, 30, 32], [1, 2])
        >>> {count: round(bic) for count, bic in fit.bic_table.items()}
        {1: 151, 2: 41}
        """
        fits = self.candidates or {self.n_components: self}
        return {count: fit.bic for count, fit in fits.items()}


if TYPE_CHECKING:

    class TableFit(MixtureFit):
        """A `MixtureFit`, as a type checker is to see one for a table."""

        mixture: TableMixture  # type: ignore[assignment]

else:
    TableFit = MixtureFit


def mixture_of(state: State) -> Mixture:
    """The checked mixture, for rows of one part."""
    (members,) = state.members
    return Mixture(members.part.batch(members), state.weights)


def warn_about(
    mixture: Mixture, converged: bool, steps: int, broadened: tuple[int, ...], rows: int
) -> None:
    """Warn the caller of a fitting function about whatever is amiss in its result."""
    if not converged:
        message = f"the fit did not converge in {steps} steps; raise max_iter"
        warn(message, ConvergenceWarning)
    if broadened:
        message = (
            f"components {list(broadened)} would collapse onto a point, tied values or a plane, "
            "so in those directions their rows were spread over the step between recorded values"
        )
        warn(message, DegeneracyWarning)
    if empty := np.flatnonzero(mixture.weights < _EMPTY / rows).tolist():
        message = f"components {empty} are empty; try another start, or fewer components"
        warn(message, DegeneracyWarning)

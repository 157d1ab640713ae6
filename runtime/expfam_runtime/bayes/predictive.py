"""The distribution of the next observation, with the parameters averaged over their prior."""

from __future__ import annotations

from functools import cache
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.bayes.pairs import require_broadcast, require_pair
from expfam_runtime.core.definition import Definition, Law
from expfam_runtime.core.domains import Parts
from expfam_runtime.core.parameters import checked_fixed, describe, layout
from expfam_runtime.distribution import Distribution
from expfam_runtime.errors import ArgumentError
from expfam_runtime.family import Family


def predictive(prior: Family, family: type[Family], **fixed: ArrayLike) -> Predictive:
    """The distribution of the next observation, with the parameters averaged over a prior.

    Parameters
    ----------
    prior : Family
        A member of the prior family that the flash card of `family` names. Pass a posterior for the
        posterior predictive distribution.
    family : type
        The class of the likelihood.
    **fixed : array_like
        The fixed parameters of the next observation, such as its number of trials.

    Returns
    -------
    Predictive
        A distribution with a member's density, tails, moments and draws.

    Examples
    --------
    >>> after = ef.posterior(ef.Beta(alpha=1, beta=1), ef.Bernoulli, [1, 1, 1])
    >>> print(ef.predictive(after, ef.Bernoulli).pmf(1).round(6))  # the rule of succession
    0.8
    """
    return Predictive(prior, family, fixed)


@cache
def _law(likelihood: Definition) -> Law:
    """One for each family, so that its log density is compiled once."""
    assert likelihood.conjugate is not None
    title, formula = f"{likelihood.title}: predictive", likelihood.conjugate.log_predictive
    return Law(title=title, support=likelihood.support, log_density=formula)


class Predictive(Distribution):
    """A family averaged over its conjugate prior. Build one with `predictive`.

    Parameters
    ----------
    prior, family, fixed
        Those of `predictive`, the last as a dict. Each becomes an attribute.

    Examples
    --------
    >>> hits = ef.predictive(ef.Beta(alpha=2, beta=6), ef.Binomial, n=20)
    >>> print(hits.mean.round(6), hits.variance.round(3))
    5.0 11.667
    """

    prior: Family
    family: type[Family]
    fixed: dict[str, Array]

    def __init__(self, prior: Family, family: type[Family], fixed: dict[str, ArrayLike]) -> None:
        formula, likelihood = require_pair(prior, family).log_predictive, family.definition
        known = checked_fixed(family.__name__, likelihood, fixed)
        names = formula.names[1 : 1 + len(prior.definition.parameters)]
        values = (prior.context[name] for name in prior.definition.parameters)
        context = {"d": prior.dimension, **dict(zip(names, values, strict=True)), **known}
        vars(self).update(
            prior=prior,
            _names=prior._names,
            family=family,
            fixed=known,
            definition=_law(likelihood),
            batch_shape=require_broadcast(prior, *layout(known, likelihood.fixed)),
            dimension=prior.dimension,
            context=MappingProxyType(context),
        )

    def logpmf(self, x: ArrayLike) -> Array:
        """The log probability, for counts; the same as `logpdf`.

        Parameters
        ----------
        x : array_like
            Whole numbers, which broadcast with the batch.

        Returns
        -------
        ndarray
            log P(X = x).

        Examples
        --------
        >>> print(ef.predictive(ef.Beta(alpha=1, beta=1), ef.Binomial, n=9).logpmf(3).round(4))
        -2.3026
        """
        if not self.definition.support.integer:
            raise ArgumentError(f"{self.family.__name__} is continuous; use logpdf or pdf")
        return self.logpdf(x)

    def pmf(self, x: ArrayLike) -> Array:
        """The probability, for counts; the same as `pdf`.

        Parameters
        ----------
        x : array_like
            Whole numbers, which broadcast with the batch.

        Returns
        -------
        ndarray
            P(X = x).

        Examples
        --------
        >>> print(ef.predictive(ef.Beta(alpha=1, beta=1), ef.Binomial, n=9).pmf([0, 3]).round(4))
        [0.1 0.1]
        """
        return np.exp(self.logpmf(x))

    def sample(
        self,
        size: int | Shape | None = None,
        rng: int | np.random.Generator | None = None,
    ) -> NDArray[Any]:
        """Random draws, each with new parameters from the prior.

        Parameters
        ----------
        size : int or tuple of int, optional
            How many to draw from each distribution of the batch; by default one.
        rng : int or numpy.random.Generator, optional
            A seed or a generator; by default fresh entropy.

        Returns
        -------
        ndarray
            The draws, of shape `size + batch_shape + event_shape`.

        Examples
        --------
        >>> hits = ef.predictive(ef.Beta(alpha=2, beta=6), ef.Binomial, n=20)
        >>> print(hits.sample(10_000, rng=0).mean().round())
        5.0
        """
        generator, prior = np.random.default_rng(rng), self.prior
        if prior.batch_shape != self.batch_shape:
            domains = prior.definition.parameters
            shapes = {
                name: self.batch_shape + domains[name].shape(prior.dimension) for name in domains
            }
            prior = type(prior)(**{k: np.broadcast_to(prior.context[k], shapes[k]) for k in shapes})
        drawn, support = prior.sample(size, generator), prior.definition.support
        drawn = np.nan_to_num(drawn)  # A vague prior draws parameters that overflow.
        parts = support.split(drawn) if isinstance(support, Parts) else (drawn,)
        parameters = dict(zip(self.family.definition.parameters, parts, strict=True))
        return self.family(**parameters, **self.fixed).sample(rng=generator)

    def __reduce__(self) -> tuple[Any, ...]:
        return Predictive, (self.prior, self.family, self.fixed)

    def __repr__(self) -> str:
        fixed = "".join(f", {name}={describe(value)}" for name, value in self.fixed.items())
        return f"predictive({self.prior!r}, {self.family.__name__}{fixed})"

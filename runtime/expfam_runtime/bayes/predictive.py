"""The distribution of the next observation, with the parameters averaged over their prior."""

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


def predictive(prior: Family, family: type[Family], **fixed: ArrayLike) -> "Predictive":
    """The distribution of one observation from `family`, whose parameters follow `prior`.

    Pass a posterior for the posterior predictive distribution.
    """
    return Predictive(prior, family, fixed)


@cache
def _law(likelihood: Definition) -> Law:
    """One for each family, so that its log density is compiled once."""
    assert likelihood.conjugate is not None
    title, formula = f"{likelihood.title}: predictive", likelihood.conjugate.log_predictive
    return Law(title=title, support=likelihood.support, log_density=formula)


class Predictive(Distribution):
    """A family averaged over its conjugate prior. Build one with `predictive`."""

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
        """The log probability of `x`, for whole numbers; the same as `logpdf`."""
        if not self.definition.support.integer:
            raise ArgumentError(f"{self.family.__name__} is continuous; use logpdf or pdf")
        return self.logpdf(x)

    def pmf(self, x: ArrayLike) -> Array:
        """The probability of `x`, for whole numbers; the same as `pdf`."""
        return np.exp(self.logpmf(x))

    def sample(
        self,
        size: int | Shape | None = None,
        rng: int | np.random.Generator | None = None,
    ) -> NDArray[Any]:
        """Random draws of shape `size + batch_shape + event_shape`, each from a new member."""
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

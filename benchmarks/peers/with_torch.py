"""`torch.distributions` in float64, with its validation on."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from numpy.typing import NDArray
from torch import distributions as td

from benchmarks.harness import Work
from benchmarks.members import DIMENSION, Member

NAME = "PyTorch"

td.Distribution.set_default_validate_args(True)
_ZEROS = torch.zeros(DIMENSION, dtype=torch.float64)


def _independent(mean: Any, deviation: Any) -> Any:
    return td.Independent(td.Normal(mean, deviation), 1)


BUILDERS: dict[str, Callable[..., Any]] = {
    "Bernoulli": lambda p: td.Bernoulli(p),
    "Beta": lambda alpha, beta: td.Beta(alpha, beta),
    "Binomial": lambda p, n: td.Binomial(n, p),
    "Categorical": lambda p: td.OneHotCategorical(p),
    "CenteredLaplace": lambda scale: td.Laplace(0, scale),
    "CenteredMultivariateNormal": lambda covariance: td.MultivariateNormal(_ZEROS, covariance),
    "ChiSquared": lambda df: td.Chi2(df),
    "ContinuousBernoulli": lambda p: td.ContinuousBernoulli(p),
    "DiagonalNormal": lambda mean, variance: _independent(mean, variance.sqrt()),
    "Dirichlet": lambda alpha: td.Dirichlet(alpha),
    "Exponential": lambda rate: td.Exponential(rate),
    "FixedVarianceNormal": lambda mean, variance: td.Normal(mean, variance.sqrt()),
    "Gamma": lambda shape, scale: td.Gamma(shape, 1 / scale),
    "Geometric": lambda p: td.Geometric(p),
    "HalfNormal": lambda scale: td.HalfNormal(scale),
    "HardyWeinberg": lambda p: td.Binomial(2, p),
    "InverseGamma": lambda shape, scale: td.InverseGamma(shape, scale),
    "IsotropicNormal": lambda mean, variance: _independent(mean, variance.sqrt()[..., None]),
    "LogNormal": lambda mean_of_log, variance_of_log: td.LogNormal(
        mean_of_log, variance_of_log.sqrt()
    ),
    "LogitNormal": lambda mean_of_logit, variance_of_logit: td.TransformedDistribution(
        td.Normal(mean_of_logit, variance_of_logit.sqrt()), td.SigmoidTransform()
    ),
    "Multinomial": lambda p, n: td.Multinomial(int(n), p),
    "MultivariateNormal": lambda mean, covariance: td.MultivariateNormal(mean, covariance),
    "NegativeBinomial": lambda p, r: td.NegativeBinomial(r, 1 - p),
    "Normal": lambda mean, variance: td.Normal(mean, variance.sqrt()),
    "Pareto": lambda shape, minimum: td.Pareto(minimum, shape),
    "Poisson": lambda rate: td.Poisson(rate),
    "UnitVarianceMultivariateNormal": lambda mean: _independent(mean, 1),
    "VonMises": lambda direction, concentration: td.VonMises(direction, concentration),
    "Weibull": lambda scale, shape: td.Weibull(scale, shape),
    "Wishart": lambda df, scale: td.Wishart(df, scale),
}


def builder(member: Member, dtype: Any = torch.float64) -> Work | None:
    """What constructs the member from tensors, if PyTorch has the family."""
    if member.name not in BUILDERS:
        return None
    tensors = {key: _tensor(value).to(dtype) for key, value in member.values.items()}
    return partial(BUILDERS[member.name], **tensors)


def log_density(member: Member, x: NDArray[Any], *, construct: bool) -> dict[str, Work]:
    """The log density of a member that is built beforehand, or within the call."""
    if not (build := builder(member)):
        return {}
    data = _tensor(x)
    return {
        NAME: (lambda: build().log_prob(data)) if construct else partial(build().log_prob, data)
    }


def _applied(work: Callable[..., Any], construct: bool, *given: Member) -> dict[str, Work]:
    builders = [build for member in given if (build := builder(member))]
    if not builders:
        return {}
    built = partial(work, *(build() for build in builders))
    try:
        built()
    except NotImplementedError:
        return {}
    return {NAME: (lambda: work(*[build() for build in builders])) if construct else built}


def kl(first: Member, second: Member, *, construct: bool = True) -> dict[str, Work]:
    """KL between two batches."""
    return _applied(td.kl_divergence, construct, first, second)


def entropy(member: Member, *, construct: bool = True) -> dict[str, Work]:
    """The entropy."""
    return _applied(lambda one: one.entropy(), construct, member)


def _tensor(value: Any) -> Any:
    return torch.tensor(value, dtype=torch.float64)

"""An ordinary member of each family that some peer has, and data drawn from it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

import expfam as ef
from benchmarks.harness import Settings

DIMENSION = 4
_MEAN = np.array([1.0, -2.0, 0.5, 3.0])
_POSITIVE = np.array([1.5, 2.0, 3.5, 5.0])
_SHARES = np.array([0.1, 0.2, 0.3, 0.4])
_DIRECTION = _MEAN / np.linalg.norm(_MEAN)
_MATRIX = np.diag(_POSITIVE) + 0.5


@dataclass(frozen=True)
class Member:
    """A family's class name, with values for its free and its fixed parameters."""

    name: str
    free: dict[str, Any]
    fixed: dict[str, Any] = field(default_factory=dict)

    @property
    def family(self) -> Any:
        """Its class in expfam."""
        return ef.FAMILIES[self.name]

    @property
    def values(self) -> dict[str, Any]:
        """All the parameters."""
        return self.free | self.fixed

    def data(self, count: int) -> NDArray[Any]:
        """That many seeded observations."""
        return np.ascontiguousarray(self.family(**self.values).sample(count, rng=0))

    def points_in(self, numbers: int) -> int:
        """How many observations hold that many numbers, so that matrices fit in memory too."""
        return numbers // self.data(1).size

    def batch(self, count: int, seed: int) -> "Member":
        """That many members, with each free parameter up to a fifth away from this one's."""
        rng, free = np.random.default_rng(seed), {}
        for name, value in self.free.items():
            # One factor for a whole matrix keeps it positive definite.
            entries = (1, 1) if np.ndim(value) == 2 else np.shape(value)
            free[name] = value * rng.uniform(0.8, 1.2, (count, *entries))
            if value is _SHARES:
                free[name] /= free[name].sum(axis=-1, keepdims=True)
            elif value is _DIRECTION:
                free[name] /= np.linalg.norm(free[name], axis=-1, keepdims=True)
        return Member(self.name, free, self.fixed)


MEMBERS = (
    Member("Bernoulli", {"p": 0.3}),
    Member("Beta", {"alpha": 2.5, "beta": 4.0}),
    Member("BetaPrime", {"alpha": 2.5, "beta": 6.0}),
    Member("Binomial", {"p": 0.3}, {"n": 20}),
    Member("Categorical", {"p": _SHARES}),
    Member("CenteredLaplace", {"scale": 1.5}),
    Member("CenteredMultivariateNormal", {"covariance": _MATRIX}),
    Member("Chi", {"df": 4.5}),
    Member("ChiSquared", {"df": 4.5}),
    Member("ContinuousBernoulli", {"p": 0.3}),
    Member("DiagonalNormal", {"mean": _MEAN, "variance": _POSITIVE}),
    Member("Dirichlet", {"alpha": _POSITIVE}),
    Member("Exponential", {"rate": 1.5}),
    Member("FixedVarianceNormal", {"mean": 1.5}, {"variance": 2.5}),
    Member("Gamma", {"shape": 2.5, "scale": 1.5}),
    Member("Geometric", {"p": 0.3}),
    Member("HalfNormal", {"scale": 1.5}),
    Member("HardyWeinberg", {"p": 0.3}),
    Member("InverseGamma", {"shape": 5.5, "scale": 1.5}),
    Member("InverseGaussian", {"mean": 1.5, "shape": 2.5}),
    Member("InverseWishart", {"df": 9.5, "scale": _MATRIX}),
    Member("IsotropicNormal", {"mean": _MEAN, "variance": 2.5}),
    Member("Levy", {"scale": 1.5}),
    Member("LogNormal", {"mean_of_log": 0.5, "variance_of_log": 0.6}),
    Member("Logarithmic", {"p": 0.6}),
    Member("LogitNormal", {"mean_of_logit": 0.5, "variance_of_logit": 0.6}),
    Member("Lomax", {"shape": 5.5}, {"scale": 1.5}),
    Member("Maxwell", {"scale": 1.5}),
    Member("Multinomial", {"p": _SHARES}, {"n": 20}),
    Member("MultivariateNormal", {"mean": _MEAN, "covariance": _MATRIX}),
    Member("Nakagami", {"shape": 2.5, "spread": 1.5}),
    Member("NegativeBinomial", {"p": 0.3}, {"r": 4.5}),
    Member("Normal", {"mean": 1.5, "variance": 2.5}),
    Member("NormalInverseGamma", {"location": 0.5, "pseudocount": 2.0, "shape": 5.5, "scale": 1.5}),
    Member("Pareto", {"shape": 5.5}, {"minimum": 1.5}),
    Member("Poisson", {"rate": 6.5}),
    Member("Rayleigh", {"scale": 1.5}),
    Member("SkewLogistic", {"shape": 2.5}),
    Member("TruncatedNormal", {"location": 0.5, "squared_scale": 2.5}),
    Member("UnitVarianceMultivariateNormal", {"mean": _MEAN}),
    Member("VonMises", {"direction": 0.5, "concentration": 2.5}),
    Member("VonMisesFisher", {"direction": _DIRECTION, "concentration": 6.5}),
    Member("Weibull", {"scale": 1.5}, {"shape": 2.5}),
    Member("Wishart", {"df": 9.5, "scale": _MATRIX}),
)


def members(settings: Settings) -> Iterator[Member]:
    """The members of the chosen families."""
    return (member for member in MEMBERS if settings.wants(member.name))

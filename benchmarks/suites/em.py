"""A fixed number of plain EM steps from one start."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, Work
from benchmarks.peers import with_mixtures

_STEPS = 10
_PEERS = (
    with_mixtures.scikit_learn,
    with_mixtures.pomegranate,
    with_mixtures.gmmx,
    with_mixtures.mlpack_gmm,
)
# pomegranate's gamma shapes are approximate, and it keeps some sums in float32.
_TOLERANCE = 1e-5

# The family, the rows, the dimension or columns (0 for scalars), and the components.
_SIZES = [
    *(("Normal", rows, 0, 2) for rows in (300, 10_000, 1_000_000, 10_000_000)),
    ("Normal", 100_000, 0, 64),
    ("Normal", 100_000, 50, 8),
    ("MultivariateNormal", 300, 2, 3),
    ("MultivariateNormal", 1_000_000, 2, 4),
    ("MultivariateNormal", 100_000, 3, 64),
    ("MultivariateNormal", 100_000, 10, 8),
    ("MultivariateNormal", 50_000, 50, 2),
    ("MultivariateNormal", 50_000, 50, 8),
    ("MultivariateNormal", 30_000, 50, 64),
    *(("Gamma", rows, 0, 3) for rows in (300, 100_000, 10_000_000)),
    *(("Poisson", rows, 0, 3) for rows in (300, 100_000, 10_000_000)),
    ("Poisson", 100_000, 20, 8),
    ("Bernoulli", 300, 16, 2),
    ("Bernoulli", 100_000, 64, 10),
]
_MOST_QUICK_NUMBERS = 20_000


def planted(name: str, d: int, count: int) -> ef.Mixture:
    """Components that overlap in any dimension, so that no row's shares are trivial."""
    rng, shape = np.random.default_rng(0), (count, d) if d else (count,)
    places = rng.normal(size=shape) * 2 / np.sqrt(d) if d else 2.0 * np.arange(count)
    builders: dict[str, Callable[[], ef.Family]] = {
        "Normal": lambda: ef.Normal(mean=places, variance=1.0),
        "MultivariateNormal": lambda: ef.MultivariateNormal(mean=places, covariance=np.eye(d)),
        "Gamma": lambda: ef.Gamma(shape=4.0, scale=np.exp(places / 2)),
        "Poisson": lambda: ef.Poisson(rate=(2 + places / 2) ** 2),
        "Bernoulli": lambda: ef.Bernoulli(p=1 / (1 + np.exp(2 * places))),
    }
    return ef.Mixture(builders[name]())


def quietly(work: Work) -> Any:
    """Do some work, which warns that its steps were too few to converge."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return work()


def ours(start: ef.Mixture, x: NDArray[Any], steps: int, accelerate: bool = False) -> Work:
    """Exactly so many steps."""
    options: dict[str, Any] = {"max_iter": steps, "tol": 0, "accelerate": accelerate}
    family = type(start.components)
    return partial(
        quietly, partial(ef.fit_mixture, family, x, init=start, progress=False, **options)
    )


def theirs(start: ef.Mixture, x: NDArray[Any], steps: int) -> Mapping[str, Work]:
    """The same plain steps by each peer that has the family."""
    works = {name: work for peer in _PEERS for name, work in peer(start, x, steps).items()}
    return {name: partial(quietly, work) for name, work in works.items()}


def agree(fit: ef.MixtureFit, log_likelihood: Callable[[], float]) -> bool:
    """Whether a peer reached the same log likelihood."""
    return abs(log_likelihood() / fit.log_likelihood - 1) < _TOLERANCE


def _cases(settings: Settings) -> Iterator[Case]:
    for name, rows, d, count in _SIZES:
        if settings.wants(name) and not (settings.quick and rows * (d or 1) > _MOST_QUICK_NUMBERS):
            start = planted(name, d, count)
            x = start.sample(rows, rng=0)
            label = f"{rows:,} rows, d = {d or 1}, k = {count}"
            yield Case(name, label, ours(start, x, _STEPS), theirs(start, x, _STEPS), agree)


SUITE = Suite(
    "em",
    f"{_STEPS} plain EM steps from one start, with the input checks, beside scikit-learn's "
    "`GaussianMixture`, pomegranate's `GeneralMixtureModel`, gmmx and mlpack. "
    "All but gmmx work in float64.",
    _cases,
)

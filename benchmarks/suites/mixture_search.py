"""How often the default search finds the best optimum, on a seeded bank of hard mixtures."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, Work

# A fit within this of the best log likelihood has found the same optimum, or one as good.
GAP = 0.1
# The starts of the search that stands for the best known optimum.
_MANY_STARTS = 48


class Problem(NamedTuple):
    """Rows, and the mixture that they were drawn from."""

    kind: str
    truth: ef.Mixture
    x: NDArray[Any]


def _bells(rng: np.random.Generator, means: Any, scales: Any) -> ef.Family:
    """Normals with these means, whose axes are turned and stretched at random."""
    count, d = means.shape
    if d == 1:
        return ef.Normal(mean=means[:, 0], variance=scales**2)
    roots = np.linalg.qr(rng.normal(size=(count, d, d)))[0] * rng.uniform(0.5, 1.5, (count, 1, d))
    covariances = scales[:, None, None] ** 2 * (roots @ roots.swapaxes(1, 2))
    return ef.MultivariateNormal(mean=means, covariance=covariances)


def _rare(rng: np.random.Generator, count: int, d: int) -> tuple[ef.Family, Any]:
    means = rng.normal(size=(count, d)) * 3 * count ** (1 / d)
    return _bells(rng, means, np.ones(count)), np.r_[0.01 * count, np.ones(count - 1)]


def _nested(rng: np.random.Generator, count: int, d: int) -> tuple[ef.Family, Any]:
    means = rng.normal(size=(count, d)) * 3
    means[0] = means[1] + rng.normal(size=d) / 2
    return _bells(rng, means, np.r_[0.25, 2, np.ones(count - 2)]), rng.uniform(0.4, 1, count)


def _overlapping(rng: np.random.Generator, count: int, d: int) -> tuple[ef.Family, Any]:
    means = rng.normal(size=(count, d)) * 1.5 * count ** (1 / d) / d**0.25
    return _bells(rng, means, rng.uniform(0.6, 1.4, count)), rng.uniform(0.2, 1, count)


def _other_families(rng: np.random.Generator, count: int, d: int) -> tuple[ef.Family, Any]:
    means, weights = np.exp(rng.uniform(0, 4, count)), rng.uniform(0.1, 1, count)
    if d == 1:
        shapes = np.exp(rng.uniform(1, 4, count))
        return ef.Gamma(shape=shapes, scale=means / shapes), weights
    if d == 2:
        return ef.Poisson(rate=np.exp(rng.uniform(0, 3, (count, 3)))), weights
    return ef.Bernoulli(p=rng.beta(1, 1, (count, 12))), weights


_KINDS: dict[str, Callable[[np.random.Generator, int, int], tuple[ef.Family, Any]]] = {
    "rare": _rare,
    "nested": _nested,
    "overlapping": _overlapping,
    "rounded": _overlapping,
    "other families": _other_families,
}


def bank(each: int) -> Iterator[Problem]:
    """So many problems of each kind: 3 to 6 components, 1 to 4 columns, 300 to 6,000 rows."""
    for number, (kind, plant) in enumerate(_KINDS.items()):
        for seed in range(each):
            rng = np.random.default_rng([number, seed])
            components, sizes = plant(rng, 3 + seed % 4, (1, 2, 4)[seed % 3])
            truth = ef.Mixture(components, sizes / sizes.sum())
            x = truth.sample((300, 1000, 300, 1000, 6000)[seed % 5], rng=seed)
            yield Problem(kind, truth, (2 * x).round() / 2 if kind == "rounded" else x)


def earned(problem: Problem, **options: Any) -> float:
    """The log likelihood of a fit, without what it owes to ties."""
    family, count = type(problem.truth.components), problem.truth.n_components
    with warnings.catch_warnings(action="ignore"):
        fit = ef.fit_mixture(family, problem.x, count, progress=False, **options)
    return fit.log_likelihood - fit.excess


def _tries(problems: list[Problem], best: list[float], **options: Any) -> float:
    found = sum(earned(p, **options) > top - GAP for p, top in zip(problems, best, strict=True))
    return len(problems) / max(found, 1)


def _cases(settings: Settings) -> Iterator[Case]:
    problems = list(bank(settings.either(12, 2)))
    for kind in _KINDS:
        own = [problem for problem in problems if problem.kind == kind]
        best = [max(earned(p, n_init=_MANY_STARTS, rng=1), earned(p, init=p.truth)) for p in own]
        tries = {n: _tries(own, best, n_init=n) for n in (None, 16)}
        always = {"16 starts": partial(float, tries[16])}
        yield Case("Mixtures", kind, partial(float, tries[None]), {}, lambda *_: True, always)


def _as_returned(works: Mapping[str, Work], _: Settings) -> dict[str, float]:
    return {name: work() for name, work in works.items()}


SUITE = Suite(
    "mixture_search",
    f"Hard mixtures for each one on which the default fit comes within {GAP} of the best log "
    f"likelihood known, from {_MANY_STARTS} starts or from the truth; 1 is perfect.",
    _cases,
    _as_returned,
    "fits",
)

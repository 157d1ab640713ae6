"""Ordinary input that meets a zero, a removable point or a cancellation, beside a plain twin."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from subprocess import run
from typing import Any

import numpy as np
from scipy import stats

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, Work, close

_FULL = 100_000
_ZERO_INFLATED = """\
name: ZeroInflatedPoisson
support: count
parameters: {rate: positive, zero: 0 < x < 1}
natural:
  theta1: log(zero/(1 - zero)) + log(exp(rate) - 1)
  theta2: log(rate)
t: [x == 0, x]
F: log(exp(theta1) + exp(exp(theta2)) - 1)
k: -lgamma(x + 1)
"""


@cache
def _zero_inflated() -> Any:
    """A user's family, generated as they would."""
    with tempfile.TemporaryDirectory() as folder:
        (card := Path(folder, "zero_inflated.yaml")).write_text(_ZERO_INFLATED)
        command = [sys.executable, "-m", "expfam_generator", "generate", str(card), "-o", folder]
        run(command, check=True, capture_output=True)
        sys.path.insert(0, str(next(Path(folder).rglob("zero_inflated.py")).parent))
        try:
            return import_module("zero_inflated").ZeroInflatedPoisson
        finally:
            sys.path.pop(0)


def _twins(family: str, label: str, work: Callable[[Any], Work], corner: Any, plain: Any) -> Case:
    """The two answers differ, so they are not compared."""
    return Case(family, label, work(corner), {"twin": work(plain)}, lambda ours, theirs: True)


def _normal(d: int, seed: int) -> Any:
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(d, 2 * d))
    return ef.MultivariateNormal(mean=rng.normal(size=d), covariance=factor @ factor.T / (2 * d))


def _removable(count: int) -> Iterator[Case]:
    family, x = ef.ContinuousBernoulli, np.random.default_rng(0).random(count)
    name, others = family.__name__, family(p=0.02 + 0.96 * x)
    yield _twins(name, "logpdf at p = 0.5; 0.3", lambda p: partial(family(p=p).logpdf, x), 0.5, 0.3)
    yield _twins(
        name, "kl at p = 0.5; 0.3", lambda p: partial(ef.kl, family(p=p), others), 0.5, 0.3
    )


def _shares(count: int) -> Iterator[Case]:
    x = np.random.default_rng(0).dirichlet(np.ones(100), count // 100)
    rounded = x.round(3) / x.round(3).sum(axis=1, keepdims=True)
    density = ef.Dirichlet(alpha=np.full(100, 1.5)).logpdf
    label = "logpdf, d = 100, shares rounded; unrounded"
    yield _twins("Dirichlet", label, lambda x: partial(density, x), rounded, x)


def _histograms(count: int) -> Iterator[Case]:
    def work(counts: Any) -> Work:
        return partial(ef.pairwise, ef.Categorical(p=counts / counts.sum(axis=1, keepdims=True)))

    for bins in (10, 100, 1000):
        counts = np.random.default_rng(0).poisson(3, (min(count // 100, 1000), bins))
        label = f"pairwise kl, {bins} bins, some empty; none"
        yield _twins("Categorical", label, work, counts, counts + 1)


def _tails(count: int) -> Iterator[Case]:
    mean, x = np.random.default_rng(0).random((2, 500))

    def work(names: tuple[Any, str]) -> Work:
        family, of = names
        return lambda: family(**{f"mean_of_{of}": mean, f"variance_of_{of}": 1}).cdf(x)

    label = "cdf of 500 members; LogNormal"
    yield _twins("LogitNormal", label, work, (ef.LogitNormal, "logit"), (ef.LogNormal, "log"))


def _evidence(count: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    n = rng.integers(1, 700, 970)
    hits, prior = rng.binomial(n, rng.beta(80, 220, 970)), ef.Beta(alpha=80, beta=220)
    ours = partial(ef.log_evidence, prior, ef.Binomial, hits[None], n=n)
    peers = {"scipy": partial(stats.betabinom.logpmf, hits, n, 80, 220)}
    yield Case("Binomial", "log_evidence of 970 groups", ours, peers, close(1e-9))


def _errors(count: int) -> Iterator[Case]:
    def work(d: int) -> Work:
        return partial(ef.DiagonalNormal(mean=np.zeros(d), variance=np.ones(d)).standard_errors, 9)

    yield _twins("DiagonalNormal", "standard_errors, d = 3,000; 300", work, 3000, 300)


def _chernoff(count: int) -> Iterator[Case]:
    normals, gammas = (_normal(10, 1), _normal(10, 2)), [ef.Gamma(shape=k, scale=k) for k in (1, 3)]
    label = "chernoff, d = 10; Gamma"
    yield _twins(
        "MultivariateNormal", label, lambda pair: partial(ef.chernoff, *pair), normals, gammas
    )


def _mixture(count: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    x = rng.poisson(rng.choice([2, 12], count // 10)) * (rng.random(count // 10) > 0.3)

    def work(family: Any) -> Work:
        return lambda: ef.fit_mixture(family, x, 2, rng=0)

    yield _twins("Poisson", "a mixture, zero-inflated; plain", work, _zero_inflated(), ef.Poisson)


def _gammas(count: int) -> Iterator[Case]:
    rng = np.random.default_rng(0)
    shape, scale = rng.uniform(1, 9, (2, count))

    def kl(factor: float) -> Work:
        q = ef.Gamma(shape=shape * factor, scale=scale * factor)
        return partial(ef.kl, ef.Gamma(shape=shape, scale=scale), q)

    yield _twins("Gamma", "kl of near members; far", kl, 1.0001, 2)
    label = "fit at shape 30,000; 3"
    yield _twins("Gamma", label, lambda k: partial(ef.Gamma.fit, rng.gamma(k, size=count)), 3e4, 3)


def _fisher_rao(count: int) -> Iterator[Case]:
    if count < _FULL:  # It takes minutes.
        return

    def work(d: int) -> Work:
        return partial(ef.fisher_rao, _normal(d, 1), _normal(d, 2))

    yield _twins("MultivariateNormal", "fisher_rao, d = 30; 10", work, 30, 10)


_CORNERS = (
    ("ContinuousBernoulli", _removable),
    ("Dirichlet", _shares),
    ("Categorical", _histograms),
    ("LogitNormal", _tails),
    ("Binomial", _evidence),
    ("DiagonalNormal", _errors),
    ("MultivariateNormal", _chernoff),
    ("Poisson", _mixture),
    ("Gamma", _gammas),
    ("MultivariateNormal", _fisher_rao),
)


def _cases(settings: Settings) -> Iterator[Case]:
    for family, cases in _CORNERS:
        if settings.wants(family):
            yield from cases(settings.either(_FULL, 10_000))


SUITE = Suite(
    "corners",
    "Hard but ordinary input, beside the plain twin that follows the semicolon. The aim is a ratio "
    "of 0.1 or more.",
    _cases,
)

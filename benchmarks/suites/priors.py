"""Empirical Bayes over many groups."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, stats

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, close

# With many trials, rounding misleads the differences of L-BFGS-B, which then stops short.
_TOLERANCE = 2e-2


def _with_scipy(hits: Any, trials: Any) -> Any:
    def loss(logs: Any) -> Any:
        return -stats.betabinom.logpmf(hits, trials, *np.exp(logs)).sum()

    return np.exp(optimize.minimize(loss, np.zeros(2), method="L-BFGS-B").x)


def _agree(ours: Any, theirs: Any) -> bool:
    return close(_TOLERANCE)([ours.alpha, ours.beta], theirs)


def _cases(settings: Settings) -> Iterator[Case]:
    for count in settings.either((70, 10_000, 1_000_000), (70, 5_000)):
        for most in (50, 100_000) if settings.wants("Binomial") else ():
            rng = np.random.default_rng(0)
            trials = rng.integers(10, most, count)
            hits = rng.binomial(trials, rng.beta(2.4, 14, count))
            ours = partial(ef.fit_prior, ef.Binomial, hits, n=trials)
            peers = {"SciPy": partial(_with_scipy, hits, trials)}
            yield Case("Binomial", f"{count:,} groups, up to {most:,} trials", ours, peers, _agree)


SUITE = Suite(
    "priors",
    "`fit_prior` for rates of success, beside SciPy's `betabinom` under `minimize`.",
    _cases,
)

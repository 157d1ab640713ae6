"""Maximum likelihood with censored rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import lifelines
import numpy as np
from scipy import stats

import expfam as ef
from benchmarks.harness import Case, Settings, Suite, close

# SciPy runs Nelder-Mead, which stops at steps of 1e-4.
_TOLERANCE = 1e-3
_LEVELS = np.array([0.25, 0.75])
_LIFETIMES = [
    (ef.Exponential(rate=0.003), stats.expon, lifelines.ExponentialFitter),
    (ef.Weibull(scale=400, shape=1.3), stats.weibull_min, lifelines.WeibullFitter),
    (ef.LogNormal(mean_of_log=5, variance_of_log=1), stats.lognorm, lifelines.LogNormalFitter),
    (ef.Gamma(shape=2, scale=200), stats.gamma, None),
]


def _with_scipy(distribution: Any, x: Any, censored: Any) -> Any:
    found = distribution.fit(stats.CensoredData.right_censored(x, censored), floc=0)
    return lambda t: distribution.sf(t, *found)


def _with_lifelines(fitter: Any, x: Any, censored: Any) -> Any:
    return fitter().fit(x, ~censored).survival_function_at_times


def _agree(ours: Any, survival: Any) -> bool:
    return close(_TOLERANCE)(_LEVELS, survival(ours.member.isf(_LEVELS)))


def _cases(settings: Settings) -> Iterator[Case]:
    for member, distribution, fitter in _LIFETIMES:
        family = type(member)
        for count in settings.either((200, 1_000_000), (200, 20_000)):
            if settings.wants(family.__name__):
                rng = np.random.default_rng(0)
                life, watched = member.sample(count, rng), rng.exponential(900, count)
                x, censored = np.minimum(life, watched), life > watched
                peers = {"SciPy": partial(_with_scipy, distribution, x, censored)}
                if fitter is not None:
                    peers["lifelines"] = partial(_with_lifelines, fitter, x, censored)
                ours = partial(ef.estimate, family, x, censored=censored)
                yield Case(family.__name__, f"{count:,} rows", ours, peers, _agree)


SUITE = Suite(
    "censored",
    "`estimate` on lifetimes of which about 30% are censored at random, beside SciPy's `fit` on "
    "`CensoredData` and the fitters of lifelines.",
    _cases,
)

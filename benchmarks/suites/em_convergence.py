"""The time to reach the same log likelihood on overlapping components."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from numpy.typing import NDArray

import expfam as ef
from benchmarks.harness import Case, Settings, Suite
from benchmarks.suites.em import ours, theirs

# The distance from the maximum that counts as there; the sampling error is about 1.
_GAP = 0.01

# The truth and the start, with equal weights.
_PROBLEMS: list[tuple[ef.Family, ef.Family]] = [
    (ef.Normal(mean=[0.0, 1.5], variance=[1.0, 0.7]), ef.Normal(mean=[-1.0, 2.0], variance=1.0)),
    (
        ef.MultivariateNormal(mean=[[0, 0], [2, 0], [0, 2]], covariance=[[1, 0], [0, 1]]),
        ef.MultivariateNormal(mean=[[-1, -1], [3, 1], [1, 3]], covariance=[[2, 0], [0, 2]]),
    ),
    (ef.Gamma(shape=[4.0, 12.0], scale=[1.0, 0.6]), ef.Gamma(shape=5.0, scale=[0.5, 2.0])),
    (ef.Poisson(rate=[1.25, 2.7]), ef.Poisson(rate=[1.0, 4.0])),
]


def _fewest_steps(start: ef.Mixture, x: NDArray[Any], target: float, accelerate: bool) -> int:
    def enough(steps: int) -> bool:
        return bool(ours(start, x, steps, accelerate)().log_likelihood >= target)

    most = 8
    while not enough(most):
        most *= 2
    return bisect_left(range(most), True, key=enough)


def _agree(fit: ef.MixtureFit, log_likelihood: Callable[[], float]) -> bool:
    """Ours must be as high as theirs, and theirs must have come near."""
    return -_GAP < fit.log_likelihood - log_likelihood() < 10 * _GAP


def _cases(settings: Settings) -> Iterator[Case]:
    for truth, first in _PROBLEMS:
        family, start = type(truth), ef.Mixture(first)
        for rows in settings.either((2_000, 20_000), (2_000,)) * settings.wants(family.__name__):
            x = ef.Mixture(truth).sample(rows, rng=0)
            target = ef.fit_mixture(family, x, init=start).log_likelihood - _GAP
            peers = theirs(start, x, _fewest_steps(start, x, target, accelerate=False))
            same = ours(start, x, _fewest_steps(start, x, target, accelerate=True), accelerate=True)
            yield Case(family.__name__, f"same start, {rows:,} rows", same, peers, _agree)
            if rows > 10_000:
                default = partial(ef.fit_mixture, family, x, start.n_components, progress=False)
                yield Case(family.__name__, f"our defaults, {rows:,} rows", default, peers, _agree)


SUITE = Suite(
    "em_convergence",
    f"the fewest steps that bring each library within {_GAP} of the maximum log likelihood. With "
    "its defaults, expfam also searches for its own start and converges fully.",
    _cases,
)

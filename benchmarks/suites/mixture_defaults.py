"""The default call beside scikit-learn's, each with its own search and rule for stopping."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture

import expfam as ef
from benchmarks.harness import Case, Settings, Suite

# The rows, the dimension, the components, and the usual distance between their means in deviations.
SIZES = [
    (300, 1, 2, 5),
    (300, 2, 3, 6),
    (300, 4, 3, 3),
    (5000, 1, 3, 6),
    (5000, 2, 4, 8),
    (5000, 2, 3, 3),
    (5000, 10, 5, 8),
    (5000, 10, 5, 3),
    (5000, 50, 5, 8),
    (5000, 200, 5, 12),
    (100_000, 1, 3, 4),
    (100_000, 10, 8, 8),
    (1_000_000, 2, 4, 6),
]


def rows_of(rows: int, d: int, count: int, distance: float) -> NDArray[Any]:
    """Round clusters of unequal weights."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(count, d)) * distance / np.sqrt(2 * d)
    means = distance * np.arange(count)[:, None] if d == 1 else means
    labels = rng.choice(count, rows, p=rng.dirichlet(np.full(count, 20)))
    return np.asarray(means[labels] + rng.normal(size=(rows, d)))


def _no_lower(x: NDArray[Any], ours: ef.MixtureFit, theirs: GaussianMixture) -> bool:
    return bool(ours.log_likelihood >= len(x) * theirs.score(x) - 1e-3)


def _cases(settings: Settings) -> Iterator[Case]:
    for rows, d, count, distance in SIZES * settings.wants("MultivariateNormal"):
        if not (settings.quick and rows * d > 50_000):
            x = rows_of(rows, d, count, distance)
            ours = partial(ef.fit_mixture, ef.MultivariateNormal, x, count, progress=False)
            peers = {"scikit-learn": partial(GaussianMixture(count, random_state=0).fit, x)}
            label = f"{rows:,} rows, d = {d}, k = {count}, {distance} apart"
            yield Case("MultivariateNormal", label, ours, peers, partial(_no_lower, x))


SUITE = Suite(
    "mixture_defaults",
    "`fit_mixture` beside `GaussianMixture`, both with their defaults. Answers agree if our log "
    "likelihood is no lower.",
    _cases,
)

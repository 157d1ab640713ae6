"""Clusters too rare for the samples of the search."""

import numpy as np
import pytest

import expfam as ef

SIZES = np.array([150_000, 150_000, 10])


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "components",
    [ef.Normal(mean=[0, 6, 14], variance=[1, 1, 0.25]), ef.Poisson(rate=[5, 40, 110])],
    ids=["Normal", "Poisson"],
)
def test_ten_rows_apart_get_the_spare_component(components, weighted):
    rng, family = np.random.default_rng(0), type(components)
    x = rng.permutation(np.concatenate([components[j].sample(n, rng) for j, n in enumerate(SIZES)]))
    weights = rng.integers(1, 3, len(x)) if weighted else None
    best = ef.fit_mixture(family, x, weights=weights, init=ef.Mixture(components, SIZES / len(x)))
    assert ef.fit_mixture(family, x, 3, weights).log_likelihood > best.log_likelihood - 0.01

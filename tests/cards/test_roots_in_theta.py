"""Cards whose natural parameters hold roots and powers of the source parameters."""

from math import gamma, sqrt
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import expfam as ef
from support.own_cards import generated

# By card: a member, the same law in SciPy, and a theta that no member has.
CASES = {
    "exponential_by_any_moment": (
        {"moment": gamma(3.5) * 2**2.5, "order": 2.5},
        stats.expon(scale=2),
        [1],
    ),
    "exponential_by_negative_root": ({"root": -2}, stats.expon(scale=1 / 4), [1]),
    "exponential_by_root_gap": ({"v": 9 / 16}, stats.expon(scale=2), [-2]),
    "exponential_by_root_ratio": ({"p": 1 / 9}, stats.expon(scale=2), [3]),
    "gamma_by_shape_and_variance": ({"shape": 3, "variance": 12}, stats.gamma(3, scale=2), [1, 1]),
    "gamma_by_two_roots": ({"a": 1.5, "b": 6}, stats.gamma(3, scale=2), [-2, 1]),
    "geometric_by_variance": ({"variance": 12}, stats.geom(1 / 4, loc=-1), [1]),
    "laplace_by_variance": ({"variance": 8}, stats.laplace(scale=2), [1]),
    "normal_by_bounded_mean": ({"r": -3 / 4}, stats.norm(-3 / 5), [2]),
    "normal_by_correlation": ({"r": -3 / 5}, stats.norm(-3 / 4), None),
    "normal_by_cubed_mean": ({"mean": -2}, stats.norm(-8), None),
    "normal_by_fourth_moment": ({"moment": 12}, stats.norm(scale=sqrt(2)), [1]),
    "pareto_by_root": ({"excess": 8}, stats.pareto(4), [0]),
    "poisson_by_root_log": ({"a": 4}, stats.poisson(np.exp(2)), [-1]),
    "poisson_by_second_moment": ({"moment": 12}, stats.poisson(3), None),
    "power_by_root": ({"square": 1 / 4}, stats.powerlaw(1.5), [1.5]),
}


@pytest.fixture(scope="module")
def families(tmp_path_factory):
    return generated(Path(__file__).with_name("roots"), tmp_path_factory.mktemp("roots"))


@pytest.mark.parametrize("stem", CASES)
def test_the_member_and_its_branch(families, stem):
    family, (parameters, law, outside) = families[stem], CASES[stem]
    p, x = family(**parameters), law.rvs(500, random_state=0)
    assert_allclose(p.logpdf(x), (law.logpmf if hasattr(law.dist, "pmf") else law.logpdf)(x), 1e-10)
    for back in (
        family.from_natural(*p.natural, **p.fixed),
        family.from_expectation(*p.expectation, **p.fixed),
    ):
        assert back.parameters == pytest.approx(parameters, rel=1e-10)
    means = np.mean(family.definition.t(x), axis=1)
    assert_allclose(family.fit(x, **p.fixed).expectation, means, 1e-10)
    if outside:
        with pytest.raises(ef.InputError, match="must satisfy"):
            family.from_natural(*outside, **p.fixed)

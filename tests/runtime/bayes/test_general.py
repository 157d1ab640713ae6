"""The general conjugate prior (g, v), for every family."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam as ef
from support.catalog import Example, every_family


@every_family
def test_the_prior_is_a_likelihood_of_imagined_rows(name):
    example = Example(name)
    imagined, seen = example.data[:30], example.data[30:]
    g = tuple(block.sum(0) for block in example.module.t(imagined, **example.fixed))
    prior = ef.ConjugatePrior(example.family, g, len(imagined), **example.fixed)
    after = pickle.loads(pickle.dumps(ef.posterior(prior, example.family, seen, **example.fixed)))
    assert after.v == len(example.data)
    for got, block in zip(after.g, example.module.t(example.data, **example.fixed), strict=True):
        assert_allclose(got, block.sum(0), rtol=1e-11, atol=1e-12)
    example.assert_same(after.mode(), example.fit(example.data), rtol=1e-9)

    others = example.batch(example.others(3))
    carrier = example.module.k(example.data, **example.fixed).sum()
    expected = others.logpdf(example.data[:, None]).sum(0) - carrier
    assert_allclose(after.log_density(others), expected, rtol=1e-10)
    assert np.all(after.log_density(after.mode()) > expected)


@every_family
def test_a_prior_around_a_member_has_it_as_its_mode(name):
    example = Example(name)
    example.assert_same(ef.ConjugatePrior.around(example.member, 2.5).mode(), example.member)


def test_a_flat_prior_gives_the_estimate_and_offsets_keep_their_digits():
    x = 1.7e9 + np.array([0.25, 0.5, 1.5])
    assert ef.ConjugatePrior(ef.Normal).update(x).mode() == ef.Normal.fit(x)
    prior = ef.ConjugatePrior.around(ef.Normal(mean=1.7e9 + 0.75, variance=0.125), 1)
    assert_allclose(prior.update(x).mode().variance, (0.125 + 0.875) / 4, rtol=1e-12)


def test_a_prior_rescues_constant_data():
    prior = ef.ConjugatePrior.around(ef.Normal(mean=2, variance=4), 1)
    assert_allclose(prior.update([2, 2, 2]).mode().variance, 1, rtol=1e-12)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ef.ConjugatePrior(ef.Poisson, (1,), -1), ValueError, "at least 0"),
        (lambda: ef.ConjugatePrior(ef.Poisson, (1,), 0), ValueError, "must be 0"),
        (lambda: ef.ConjugatePrior(ef.Normal, (1,), 1), TypeError, "2 blocks"),
        (lambda: ef.ConjugatePrior(ef.Poisson, (np.nan,), 1), ValueError, "finite"),
        (lambda: ef.ConjugatePrior(ef.Normal, (2, 4), 1).mode(), ValueError, "no mode"),
        (lambda: ef.ConjugatePrior(ef.Poisson).mode(), ValueError, "no mode"),
        (lambda: ef.ConjugatePrior(ef.Poisson).update([1, -1]), ValueError, "row 1"),
        (lambda: ef.posterior(ef.ConjugatePrior(ef.Poisson), ef.Gamma, [1]), TypeError, "Poisson"),
    ],
)
def test_bad_input_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_sums_that_no_observations_have_are_refused():
    with pytest.raises(ValueError, match="no observations give this g"):
        ef.ConjugatePrior(ef.Poisson, g=(-3.0,), v=2)
    assert ef.ConjugatePrior(ef.Normal, g=(0.1, 0.1**2), v=1).v == 1

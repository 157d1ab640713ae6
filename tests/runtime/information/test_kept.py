"""A member that is built from theta or from eta goes by those, not by its rounded parameters."""

import copy
import json
import pickle

import mpmath as mp
import numpy as np
import pytest
from scipy.special import log_expit, log_softmax

import expfam as ef
from support.catalog import Example, every_family


def assert_close(found, expected, tolerance=1e-10):
    np.testing.assert_allclose(found, np.array(expected, float), rtol=tolerance, atol=0)


@every_family
def test_an_ordinary_member_is_the_same_in_any_coordinates(name):
    example = Example(name)
    p, x = example.member, example.data[0]
    for kind in ("natural", "expectation"):
        blocks = getattr(p, kind)
        kept = getattr(example.family, f"from_{kind}")(*blocks, **example.fixed)
        assert all(map(np.array_equal, getattr(kept, kind), blocks))
        assert_close(kept.logpdf(x), p.logpdf(x), 1e-8)


@pytest.mark.parametrize("logit", [40.0, -40.0, 800.0, 900.0, 1e5, -1e5, 1e300])
def test_a_great_logit(logit):
    p, half = ef.Bernoulli.from_natural(logit), ef.Bernoulli(p=0.5)
    logs = log_expit(np.array([-logit, logit]))
    masses = np.exp(logs)
    assert_close(p.logpmf([0, 1]), logs)
    assert p.natural == (logit,)
    assert_close([p.cdf(0), p.sf(0), p.mean], masses[[0, 1, 1]])
    assert_close([p.variance, p.entropy()], [masses.prod(), -masses @ logs])
    assert_close([ef.kl(half, p), ef.kl(p, half)], [-logs.mean() - np.log(2), np.log(2)])
    assert_close(ef.jeffreys(p, half), abs(logit) / 2)
    assert_close(ef.renyi(half, p, 2), np.logaddexp(*-logs) - np.log(4))


def test_two_great_logits():
    p, q = ef.Bernoulli.from_natural([40.0, 40.0]), ef.Bernoulli.from_natural([45.0, 40.0])
    with mp.workdps(80):
        a, b = ([1 / (1 + mp.exp(s * t)) for s in (1, -1)] for t in (40, 45))
        kl = sum(u * mp.log(u / v) for u, v in zip(a, b, strict=True))
        overlap = sum(mp.sqrt(u * v) for u, v in zip(a, b, strict=True))
        expected = kl, -mp.log(overlap), mp.sqrt(1 - overlap), 2 * mp.acos(overlap)
    for name, value in zip(
        ("kl", "bhattacharyya", "hellinger", "fisher_rao"), expected, strict=True
    ):
        assert_close(getattr(ef, name)(p, q), [value, 0])
        assert_close(ef.pairwise(p, q, name), [[value, 0]] * 2)
    assert_close(p.fisher_information("natural")[0], [[a[0] * a[1]]])


def test_it_survives_copies_files_and_mixtures(tmp_path):
    logits = np.array([40.0, -np.inf, np.inf, 0.5])
    p = ef.Bernoulli.from_natural(logits)
    ef.save(p, tmp_path / "p.json")
    others = ef.load(tmp_path / "p.json"), pickle.loads(pickle.dumps(p)), copy.deepcopy(p), p[:]
    for other in others:
        assert other == p
        assert_close(other.logpmf(0), log_expit(-logits))
    assert p[0] != ef.Bernoulli(p=1) == p[2]
    assert repr(p[0]) == "Bernoulli.from_natural(40.0)"
    parts = [
        p[0],
        ef.Bernoulli(p=1),
        ef.Bernoulli.from_expectation(1),
        ef.Bernoulli.from_natural(41),
    ]
    ef.save(ef.Mixture(parts), tmp_path / "mixture.json")
    mixture = ef.load(tmp_path / "mixture.json")
    assert_close(mixture.logpdf(0), np.logaddexp(-40, -41) - np.log(4))
    assert_close(mixture.cdf(0), (np.exp(-40) + np.exp(-41)) / 4)


def test_a_file_whose_coordinates_disagree_is_refused(tmp_path):
    ef.save(ef.Poisson.from_natural(1), path := tmp_path / "p.json")
    record = json.loads(path.read_text())
    record["parameters"]["rate"]["values"] = [5.0]
    path.write_text(json.dumps(record))
    with pytest.raises(ValueError, match="not those of its kept"):
        ef.load(path)


def test_a_theta_that_vanishes_beside_1():
    p, q = ef.Gamma.from_natural(1e-20, -1), ef.Gamma(shape=1, scale=1)
    assert p.natural == (1e-20, -1)
    assert p.logpdf(0) == -np.inf
    assert_close(ef.kl(p, q), 1e-40 * np.pi**2 / 12)


def test_logits_of_a_vector():
    logits = np.array([800.0, 790.0, -800.0, 0.0])
    p = ef.Categorical.from_natural(logits[:-1])
    assert_close(p.logpmf(np.eye(4)), log_softmax(logits))
    assert_close(ef.kl(ef.Categorical(p=[0.25] * 4), p), -log_softmax(logits).mean() - np.log(4))


def test_an_eta_that_nearly_cancels():
    first, second = 1e6 + 0.1, (1e6 + 0.1) ** 2 + 0.01
    p = ef.Normal.from_expectation(first, second)
    with mp.workdps(60):
        variance = mp.mpf(second) - mp.mpf(first) ** 2
        assert_close([p.variance, p.natural[1]], [variance, -0.5 / variance])
    assert p.expectation == (first, second)
    # The mean, 1e12/3, is 2e-5 from the nearest float.
    p, x = ef.Normal.from_natural(1e12, -1.5), 1e12 / 3 + 1
    with mp.workdps(60):
        law = mp.mpf(x), mp.mpf(10) ** 12 / 3, 1 / mp.sqrt(3)
        assert_close([p.pdf(x), p.cdf(x)], [mp.npdf(*law), mp.ncdf(*law)])


def test_a_parameter_that_rounds_onto_an_open_end():
    p = ef.ContinuousBernoulli.from_natural(50)
    assert p.p < 1
    assert_close([p.logpdf(0), p.mean], [np.log(50) - 50, 0.98])
    with pytest.raises(ValueError, match="no Gamma was found"):
        ef.Gamma.from_natural(-1, -1)


def test_geometry_starts_from_the_kept_coordinates():
    ends = ef.Bernoulli.from_natural([50.0, -48.0])
    middles = ef.centroid(ends, side="left"), ef.geodesic(ends[0], ends[1], 0.5, "exponential")
    assert_close([middle.p for middle in middles], [1 / (1 + np.exp(-1))] * 2)
    assert_close(ef.geodesic(ends[0], ef.Bernoulli(p=0.5), 0.98, "exponential").natural, [1])
    # The information about theta tends to 1/theta**2.
    p, q = map(ef.ContinuousBernoulli.from_natural, (60, 120))
    assert_close(ef.fisher_rao(p, q), np.log(2))
    # Near members are as far apart as the metric says.
    p, q = ef.Gamma.from_natural(1e-20, -1), ef.Gamma(shape=1, scale=1)
    assert_close(ef.fisher_rao(p, q), 1e-20 * np.pi / np.sqrt(6), 1e-8)


@pytest.mark.parametrize("logits", [(40, 50), (20, 30), (-900, -1000), (0, 90)])
def test_a_result_keeps_a_theta_that_its_probability_cannot_hold(logits):
    ends, middle = ef.Bernoulli.from_natural(logits), sum(logits) / 2
    found = ef.centroid(ends, side="left"), ef.geodesic(*ends, 0.5, "exponential")
    for p, theta in zip(
        (*found, ef.product(*ends).member), (middle, middle, 2 * middle), strict=True
    ):
        assert_close(p.logpmf([0, 1]), log_expit([-theta, theta]))


def test_so_do_a_long_geodesic_an_open_end_and_a_simplex():
    s = np.array([0.5, 100])
    far = ef.geodesic(ef.Bernoulli(p=0.5), ef.Bernoulli(p=0.75), s, "exponential")
    assert_close(far.logpmf(0), log_expit(-s * np.log(3)))
    steep = ef.centroid(ef.ContinuousBernoulli.from_natural([40, 50]), side="left")
    assert_close(steep.logpdf(1), np.log(45))
    sure = ef.centroid(ef.Categorical.from_natural([[-900, 0], [-1000, 0]]), side="left")
    assert_close(sure.logpmf([1, 0, 0]), -950 - np.log(2))


def test_so_do_a_subnormal_probability_and_a_vector_of_them():
    tiny = ef.Bernoulli(p=1e-160)
    assert_close(ef.product(tiny, tiny).member.logpmf(1), 2 * np.log(1e-160))
    ends = [ef.NegativeMultinomial(p=[p, 0.2], r=2) for p in (0.1, 1e-200)]
    far = ef.geodesic(*ends, 2, "exponential")
    assert_close(far.logpmf([1, 0]), np.log(2 * 0.8**2) + 2 * np.log(1e-200) - np.log(0.1))


def test_a_theta_that_rounds_worse_than_the_parameters_is_not_kept():
    p = np.array([0.3, 1 - 1e-7])
    ends = [ef.HurdleGamma(p=p, shape=shape, scale=1) for shape in (1e9, 1e9 + 1)]
    assert_close(ef.geodesic(*ends, 0, "exponential").pdf(0), p)

"""Inputs on which the textbook formulas lose most of their digits in float64."""

import numpy as np
import pytest

import expfam as ef
from support import members, sweep
from support.sweep import Case

SCALE = [[2.0, 0.5], [0.5, 1.0]]
POLE = [0.0, 0.0, 1.0]
JITTER = np.array([-13, 4, 9, -2, 17, -8, 1, -6])


def signs(rows, d, share):
    """Unit vectors whose entries all have one size, and are positive with that probability."""
    return np.where(members.seeded(rows, d).random((rows, d)) < share, 1, -1) / np.sqrt(d)


def logpdf(name, x, **parameters):
    return Case(name, "logpdf", parameters, x)


def kl(name, changes, **parameters):
    return Case(name, "kl", parameters, parameters | changes)


def entropy(name, **parameters):
    return Case(name, "entropy", parameters)


def fit(name, data):
    return Case(name, "fit", {}, np.array(data))


# fmt: off
CASES = {
    "large offset": [
        logpdf("Normal", 1700000000.4, mean=1.7e9, variance=0.09),
        logpdf("LogNormal", 4.855e8, mean_of_log=20.0, variance_of_log=1e-6),
        fit("Normal", 1.7e9 + JITTER / 1000),
    ],
    "large parameters": [
        logpdf("Poisson", 3700041000, rate=3.7e9),
        logpdf("Binomial", 29600090000, p=0.37, n=80000000000),
        logpdf("Gamma", 10000040000.0, shape=4e10, scale=0.25),
        logpdf("Beta", 5e-12, alpha=2.5, beta=6e11),
        logpdf("NegativeBinomial", 4500060000, p=0.4, r=3e9),
        logpdf("Wishart", [[4.0001e9, 1.00002e9], [1.00002e9, 1.99995e9]], df=2e9, scale=SCALE),
        entropy("Poisson", rate=4e5),
        entropy("Gamma", shape=7e12, scale=1.5),
        entropy("Dirichlet", alpha=[1e10, 3e10, 5e10]),
        entropy("Wishart", df=3e9, scale=SCALE),
    ],
    "tiny parameters": [
        logpdf("Bernoulli", 1, p=3e-25),
        entropy("Bernoulli", p=3e-19),
    ],
    "boundary": [
        logpdf("Poisson", 0, rate=0.0),
        logpdf("Bernoulli", 1, p=0.0),
        logpdf("Binomial", 40, p=1.0, n=40),
        logpdf("Multinomial", [2, 0, 7], p=[0.25, 0.0, 0.75], n=9),
        logpdf("Gamma", 0.0, shape=1.0, scale=3.0),
        logpdf("Beta", 0.0, alpha=1.0, beta=4.0),
        logpdf("Dirichlet", [0.0, 0.25, 0.75], alpha=[1.0, 2.0, 3.0]),
        kl("Poisson", {"rate": 2.5}, rate=0.0),
        kl("Bernoulli", {"p": 0.2}, p=0.0),
    ],
    "mixed scales": [
        logpdf("Gamma", 1e-200, shape=0.5, scale=1e200),
        logpdf("Rayleigh", 2e160, scale=1e150),
        logpdf("MultivariateNormal", [1e4, -2e-4], mean=[0, 0],
               covariance=[[4e8, 0.6], [0.6, 1e-8]]),
    ],
    "Bessel terms": [
        logpdf("VonMises", 0.3, direction=0.0, concentration=4.5),
        logpdf("VonMisesFisher", [0.0, 0.6, 0.8], direction=POLE, concentration=900.0),
        logpdf("VonMisesFisher", signs(1, 1024, 0.9)[0], direction=np.full(1024, 1 / 32),
               concentration=40.0),
        kl("VonMisesFisher", {"concentration": 3000.0}, direction=POLE, concentration=2000.0),
        fit("VonMisesFisher", signs(5, 256, 0.7)),
    ],
    "near members": [
        kl("Normal", {"variance": 2.00003}, mean=0.0, variance=2.0),
        kl("Poisson", {"rate": 3.000000002}, rate=3.0),
        kl("Gamma", {"shape": 3.50005}, shape=3.5, scale=2.0),
        kl("Beta", {"alpha": 300000001.0}, alpha=3e8, beta=5e8),
        kl("Exponential", {"rate": 5.00000001}, rate=5.0),
        kl("MultivariateNormal", {"covariance": [[2.00004, 0.5], [0.5, 0.99998]]},
           mean=[0, 0], covariance=SCALE),
    ],
    "concentrated data": [
        fit("Gamma", 250 + JITTER / 5000),
        fit("Beta", 0.3 + JITTER / 1e6),
        fit("Dirichlet", [members.on_simplex(np.array([2e5 + a, 3e5 + b, 5e5 - a - b]))
                          for a, b in zip(JITTER, np.roll(JITTER, 3), strict=True)]),
    ],
    "integer overflow": [
        fit("Rayleigh", [3100000000, 4200000000, 2500000000, 5300000000]),
    ],
}
# fmt: on


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(case, id=f"{kind}: {case.name}.{case.operation}")
        for kind, cases in CASES.items()
        for case in cases
    ],
)
def test_ten_digits(case):
    [(error, text)] = sweep.outcomes(ef, [(case, case.expected())])
    assert error <= sweep.TOLERANCE, text


def test_a_mean_of_zero_gives_the_uniform_member():
    circle, sphere = ef.VonMises.from_expectation(0, 0), ef.VonMisesFisher.from_expectation([0] * 3)
    assert circle.logpdf(1) == pytest.approx(-np.log(2 * np.pi))
    assert sphere.logpdf([0, 1, 0]) == pytest.approx(-np.log(4 * np.pi))
    opposite, together = [[0.6, 0.8], [-0.6, -0.8]], [[1, 0], [0, 1]]
    fits = ef.VonMisesFisher.fit(np.stack([opposite, together], axis=1))
    assert fits.concentration == pytest.approx([0, ef.VonMises.fit([0, np.pi / 2]).concentration])

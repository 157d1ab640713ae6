"""Cards whose F is an integral: what is refused, and what the families can do."""

from itertools import product

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import expfam as ef
from expfam_generator import driver
from expfam_runtime.integration import weighted_nodes
from support import oracles
from support.own_cards import unverified


def card(support, parameters, natural, t, more=""):
    keys = f"support: {support}\nparameters: {{{parameters}}}\nnatural: {{{natural}}}\nt: [{t}]\n"
    return f"name: Own\n{keys}{more}\n" + ("" if "k:" in more else "k: 0\n")


def built(text, folder):
    (path := folder / "own.yaml").write_text(text, encoding="utf-8")
    return driver.build(path)


PAIRS = card("binary_vector", "J: symmetric", "theta: J", "outer(x, x)")
COUNTS = ("count", "a: positive, b: positive", "theta1: log(a), theta2: -b", "x, lgamma(x + 1)")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (card(*COUNTS).replace("b: positive", "b: nonnegative"), "to inf, at a = 11.88, b = 0;"),
        (
            card("positive", "a: a > -1.00001, b: positive", "u: a, v: -b", "log(x), x"),
            "diverges as x tends to 0, at a = -1.00001,",
        ),
        (card("real", "a: real, b: real", "u: a, v: b", "x, x**4"), "diverges as x tends to"),
        (card("binary_vector", "h: real", "u: h", "total(x)", "dimension: 17"), "to 65,536"),
        (card("sphere", "h: real_vector", "u: h", "x"), "it can be left out only if"),
        (card(*COUNTS, "F: log(sum(exp(theta1*j), j, 0, inf))"), "leave F out"),
    ],
)
def test_refusals(text, message, tmp_path):
    (error,) = built(text, tmp_path).errors
    assert message in error


def test_the_flash_card_prints_the_integral(tmp_path):
    text = card("positive", "a: real, b: positive", "u: a, v: -b", "x, exp(x)", "prior: Gamma")
    outcome = built(text, tmp_path)
    assert outcome.errors == []
    assert r"F(\boldsymbol{\Theta}) = \log \int_{0}^{\infty} \exp" in outcome.products.flash_card
    assert outcome.remarks == ["`prior` needs F in closed form, and is left out"]


def test_the_integral_serves_where_the_cards_F_does_not_hold(tmp_path):
    F = "F: log(sqrt(u/v)/2) - u**2/(8*v) + log(besselk(1/4, -u**2/(8*v)))"
    text = card("real", "a: positive, b: positive", "u: -a, v: -b", "x**2, x**4", F)
    p = unverified(text, edges=("unknown", "diverges"))(a=1, b=2)

    def mass(u):
        return mp.quad(lambda x: mp.exp(u * x**2 - 2 * x**4), [-9, 0, 9])

    expected = [float(mass(u - 1) / mass(-1)) for u in (0.5, 2)]
    assert_allclose(ef.moment_generating_function(p, [0.5, 2], 0), expected, rtol=1e-10)
    assert ef.moment_generating_function(p, 0, 3) == np.inf


def test_a_divergent_integral_past_an_edge_that_was_not_probed_is_infinite():
    family = unverified(card("positive", "a: a > 1", "u: -a", "x"), edges=("unknown",))
    assert_allclose(ef.moment_generating_function(family(a=2), [1.5, 2.5]), [4, np.inf])


class TestSeveralModes:
    @pytest.mark.parametrize("b", [3, 40, 300])
    def test_two_wells_of_unequal_depth(self, b):
        parameters = {"a": 0.3, "b": b, "c": 0, "q": 1}
        x = np.sqrt(b / 2) * np.array([-1, 0, 1])
        expected = [oracles.logpdf("Quartic", parameters, point) for point in x]
        assert_allclose(ef.Quartic(**parameters).logpdf(x), expected, rtol=1e-10)

    def test_a_symmetric_member_has_exact_zeros(self):
        member = ef.Quartic(a=0, b=2, c=0, q=1)
        assert member.mean == 0
        back = ef.Quartic.from_expectation(*member.expectation)
        assert_allclose([back.a, back.b, back.c, back.q], [0, 2, 0, 1], rtol=1e-10)

    def test_a_faint_mode_beside_a_strong_one_on_the_circle(self):
        waves = "cos(x), sin(x), cos(2*x), sin(2*x)"
        names = "a: real, b: real, c: real, e: real", "t1: a, t2: b, t3: c, t4: e"
        F = unverified(card("angle", *names, waves)).definition.F
        x = np.arange(400) * np.pi / 200
        theta = np.random.default_rng(0).uniform(-30, 30, (40, 4))
        terms = theta @ [np.cos(x), np.sin(x), np.cos(2 * x), np.sin(2 * x)]
        expected = special.logsumexp(terms, axis=1) + np.log(np.pi / 200)
        assert_allclose(F(*theta.T), expected, rtol=1e-12)
        assert_allclose([F(*row) for row in theta], expected, rtol=1e-12)

    @pytest.mark.parametrize(
        "draw",
        [
            lambda rng: rng.choice([-1, 2], 200) + rng.normal(0, 1e-3, 200),
            lambda rng: rng.uniform(1970, 2010, 200),
            lambda rng: rng.uniform(0, 1e-9, 200),
            lambda rng: rng.uniform(-1e12, 1e12, 200),
        ],
    )
    def test_a_fit_finds_data_at_any_place_and_scale(self, draw):
        x = draw(np.random.default_rng(0))
        fit = ef.Quartic.fit(x)
        assert_allclose([fit.mean, fit.variance], [x.mean(), x.var()], rtol=1e-5)

    def test_a_fit_far_from_zero_keeps_its_likelihood_or_is_refused(self):
        z = np.random.default_rng(0).integers(-64, 64, 100) / 64
        best, x = ef.Quartic.fit(z).logpdf(z).mean(), z + 1e5
        assert ef.Quartic.fit(x).logpdf(x).mean() == pytest.approx(best, abs=1e-10)
        with pytest.raises(ef.ConvergenceError, match="Subtract a constant"):
            ef.Quartic.fit(z + 1e12)

    @pytest.mark.parametrize("family", [ef.NormalInverseGamma, ef.NormalGamma])
    def test_a_location_is_only_rounded_however_narrow_the_rows(self, family):
        rng = np.random.default_rng(0)
        near = np.column_stack([rng.integers(-64, 64, 30) / 2**30, rng.gamma(3, size=30)])
        centred, far = family.fit(near), family.fit(near + np.array([2**20, 0]))
        expected = centred.parameters | {"location": centred.location + 2**20}
        assert far.parameters == pytest.approx(expected, rel=1e-10)

    def test_so_are_two_correlated_locations(self):
        a, b = np.random.default_rng(0).integers(-64, 64, (2, 200)) / 64
        z = a + 1j * (a + b / 4)
        far = ef.ComplexNormal.fit(z + 2.0**40 * (1 + 1j))
        assert far.variance == pytest.approx(z.var(), rel=1e-10)


def test_kinks_at_a_fixed_parameter_and_at_the_zero_of_a_logarithm():
    text = card("positive", "a: positive, b: positive", "u: -a, v: -b", "abs(x - c), abs(log(x))")
    F = unverified(text + "fixed: {c: positive}").definition.F
    mass = mp.quad(lambda x: mp.exp(-2 * abs(x - 3.5) - abs(mp.log(x)) / 2), [0, 1, 3.5, 9, mp.inf])
    assert F(-2, -0.5, 3.5) == pytest.approx(float(mp.log(mass)), rel=1e-10)


def test_a_series_that_falls_as_a_power():
    definition = unverified(card("positive_count", "s: s > 1", "u: -s", "log(x)")).definition
    powers = np.array([1.01, 1.5, 4])
    assert_allclose(definition.F(-powers), np.log(special.zeta(powers)), rtol=1e-10)


def test_a_series_with_an_alternating_statistic():
    text = card("count", "a: real, e: real", "u: a, v: e", "x, cos(pi*x)", "k: -lgamma(x + 1)")
    expected = 2000 + np.log(np.cosh(0.7))
    assert unverified(text).definition.F(np.log(2000), 0.7) == pytest.approx(expected, rel=1e-12)


def test_data_beyond_the_edge_of_a_family_have_no_estimate():
    x = stats.nbinom(0.5, 0.05).rvs(500, random_state=0)
    with pytest.raises(ef.NoMaximumError, match="no member was found with their mean of t"):
        ef.ConwayMaxwellPoisson.fit(x)


def test_the_nodes_in_floats_give_F_by_a_plain_sum():
    theta = np.array([[0, 1, 0, -1], [1, 9, 0.5, -2], [0, 0, 0, 1]])
    t, log_weights = weighted_nodes(ef.quartic._MEASURE, *theta.T)
    found = special.logsumexp(np.einsum("bnc,bc->bn", t, theta) + log_weights, axis=1)
    masses = [integrate.quad(lambda x: np.exp(r @ x ** np.arange(1, 5)), -9, 9) for r in theta[:2]]  # noqa: B023
    assert_allclose(found, [*np.log(masses)[:, 0], np.nan], rtol=1e-9)


class TestFiniteSetsOfVectors:
    J = np.array([[-0.5, 0.4, -0.3], [0.4, 0.2, 0.1], [-0.3, 0.1, 0]])
    POINTS = np.array(list(product((0, 1), repeat=3)))
    MASS = special.softmax(np.einsum("ni,ij,nj->n", POINTS, J, POINTS))

    def test_the_card_verifies(self, tmp_path):
        assert built(PAIRS, tmp_path).errors == []

    def test_masses_moments_and_entropy(self):
        member = unverified(PAIRS)(J=self.J)
        assert_allclose(member.pmf(self.POINTS), self.MASS, rtol=1e-12)
        assert_allclose(member.mean, self.MASS @ self.POINTS, rtol=1e-12)
        assert_allclose(member.covariance, np.cov(self.POINTS.T, aweights=self.MASS, ddof=0))
        assert member.entropy() == pytest.approx(stats.entropy(self.MASS), rel=1e-12)

    def test_the_draws_of_each_member_of_a_batch_follow_its_masses(self):
        draws = unverified(PAIRS)(J=[self.J, 0 * self.J]).sample(20_000, rng=0)
        for own, mass in zip((draws @ [4, 2, 1]).T, (self.MASS, np.full(8, 1 / 8)), strict=True):
            assert stats.chisquare(np.bincount(own), 20_000 * mass).pvalue > 1e-3

    def test_a_fit_recovers_an_indefinite_matrix(self):
        assert_allclose(unverified(PAIRS).fit(self.POINTS, weights=self.MASS).J, self.J, 0, 1e-12)

    def test_rows_on_a_face_of_the_hull_have_no_estimate(self):
        with pytest.raises(ef.NoMaximumError):
            unverified(PAIRS).fit(self.POINTS[1:-1])

    def test_too_many_points_are_refused(self):
        with pytest.raises(ef.InputError, match="at d = 40 the support has 1,099,511,627,776"):
            unverified(PAIRS)(J=np.eye(40)).logpmf(np.ones(40))

    def test_an_asymmetric_matrix_is_refused(self):
        with pytest.raises(ef.InputError, match="J must be a symmetric matrix"):
            unverified(PAIRS)(J=np.triu(self.J))

    def test_a_card_with_F_and_no_sampler_draws_counts_with_each_total(self):
        more = "fixed: {n: positive_count}\nF: n*log(1 + total(exp(u)))\n"
        more += "k: lgamma(n + 1) - total(lgamma(x + 1))"
        natural = "u: log(head(p)/last(p))"
        family = unverified(
            card("count_vector, total(x) == n", "p: simplex", natural, "head(x)", more)
        )
        draws = family(p=[0.2, 0.3, 0.5], n=[2, 9]).sample(4000, rng=0)
        assert (draws.sum(axis=-1) == [2, 9]).all()
        assert_allclose(draws.mean(axis=0), np.outer([2, 9], [0.2, 0.3, 0.5]), atol=0.1)

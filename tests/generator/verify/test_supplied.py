"""Whatever optional formula a card supplies is verified against F, t and k."""

import pytest

from expfam_generator.derive import derive
from expfam_generator.emit.module import emit_module
from expfam_generator.verify.card import verify_card, vetted
from expfam_generator.verify.module import verify_module
from support.card_text import VECTOR, load
from support.refusals import WAITING, refused

HEAVY = WAITING | {"support": "x > 1", "t": "log(x)", "k": "-log(x)"}
TWO_SIDED = WAITING | {"support": "real", "t": "abs(x)", "k": "-log(2)"}


def verified(base, **changes):
    """The verdict on each row."""
    derivation = vetted(derive(load(base, **changes)))
    checks = verify_card(derivation) + verify_module(derivation, emit_module(derivation))
    return {check.row: check.verdict for check in checks}


def test_right_formulas_are_checked_and_not_called_proved():
    right = {
        "mean": "1/rate",
        "variance": "1/rate**2",
        "mean_k": "0",
        "expectation_domain": "eta > 0",
        "sampler": "rng.exponential(1/rate)",
        "scipy": "expon(scale=1/rate)",
        "prior": "Gamma",
        "fisher_rao": "abs(log(rate_p/rate_q))",
    }
    verdicts = verified(WAITING, **right)
    assert {verdicts[row] for row in (*right, "F", "mass", "module")} == {"checked"}
    assert {verdicts[row] for row in ("pdf", "kl", "G", "grad_G")} == {"proved"}


@pytest.mark.parametrize(
    ("key", "formula", "cause"),
    [
        ("mean", "rate", "the mean is 1.2 at rate = 1.2, but should be 0.833333"),
        ("mean", "1/rate + 1e-10", "the mean is"),
        ("mean", "where(rate > 1, 1/rate, inf)", "given as inf .* where it is finite"),
        ("variance", "1/rate", "the variance is 0.833333 at rate = 1.2, but should be 0.694444"),
        ("mean_k", "1", "the mean of k is 1"),
        ("expectation_domain", "eta > 1", "too narrow"),
        ("expectation_domain", "eta > -1", "too wide"),
        ("sampler", "rng.exponential(rate)", "the mean of t is"),
        ("sampler", "1.05*rng.exponential(1/rate)", "the mean of t is"),
        ("sampler", "rng.gamma(2, 1/(2*rate))", "the covariance of t is"),
        ("scipy", "expon(scale=rate)", "the log density of SciPy's expon is"),
        ("scipy", "poisson(mu=rate)", "poisson has no logpdf"),
        ("fisher_rao", "abs(rate_p - rate_q)", "the distance over a short step"),
        ("fisher_rao", "abs(rate_p - rate_q)/sqrt(rate_p*rate_q)", "the rate at which"),
    ],
)
def test_a_wrong_formula_is_refused_at_its_key(key, formula, cause):
    with refused(8, key, cause):
        verified(WAITING, **{key: formula})


def test_the_printed_and_the_stable_distance_must_both_be_right():
    right, wrong = "abs(log(rate_p/rate_q))", "abs(rate_p - rate_q)"
    with refused(8, "fisher_rao", "the distance to"):
        verified(WAITING, fisher_rao=wrong, fisher_rao_stable=right)
    with refused(9, "fisher_rao_stable", "the distance over a short step"):
        verified(WAITING, fisher_rao=right, fisher_rao_stable=wrong)


def test_a_mean_must_say_where_it_is_infinite():
    assert verified(HEAVY, mean="where(rate > 1, rate/(rate - 1), inf)")["mean"] == "checked"
    for formula in ("rate/(rate - 1)", "where(rate > 0.99, rate/(rate - 1), inf)"):
        with refused(8, "mean", "its integral diverges"):
            verified(HEAVY, mean=formula)


def test_a_sampler_that_is_wrong_in_what_t_does_not_see():
    with refused(8, "sampler", r"the mean of atan\(x\)"):
        verified(TWO_SIDED, sampler="rng.exponential(1/rate)")


def test_a_sampler_of_vectors_whose_entries_share_one_draw():
    with refused(8, "sampler", "the covariance of t"):
        verified(VECTOR, sampler="mean + rng.standard_normal()")


@pytest.mark.parametrize(
    "changes",
    [
        {"support": "x > 1700000000", "F": "1700000000*theta - log(-theta)"},
        {
            "fixed": "{power: positive}",
            "t": "exp(x**power) - 1",
            "k": "log(power) + (power - 1)*log(x) + x**power",
        },
    ],
    ids=["rounding eta moves the member", "the log density overflows at a corner"],
)
def test_the_limits_of_float64_do_not_fail_a_right_module(changes):
    assert verified(WAITING, **changes)["module"] == "checked"


def test_a_corner_at_which_eta_rounds_to_its_bound_does_not_fail_the_card():
    link = {"parameters": "{z: real}", "natural": "{theta: log(exp(exp(z)) - 1)}"}
    assert verified(WAITING, support="binary", F="log(1 + exp(theta))", **link)["G"] != "blank"

"""Cards against first principles: wrong ones are refused with the cause, and right ones pass."""

import pytest

from expfam_generator.verify.card import check_definition
from support.card_text import SCALAR, VECTOR, load
from support.refusals import WAITING, refused


@pytest.mark.parametrize(
    ("changes", "mass"),
    [
        ({"F": "log(-2/theta)"}, "0.5"),
        ({"F": "log(-theta)"}, "0.694444"),  # 1 / rate**2
        ({"F": "-log(-theta) + 1e-12"}, "0.999999999999"),
        ({"support": "count"}, "1.71722"),  # rate / (1 - exp(-rate))
        ({"support": "x > 1"}, "0.301194"),  # exp(-rate)
        ({"t": "x**2"}, "0.970813"),  # sqrt(pi rate) / 2
    ],
)
def test_a_wrong_F_says_what_mass_the_density_has(changes, mass):
    with refused(6, "F", f"the density has mass {mass}, not 1, at rate = 1.2:"):
        check_definition(load(WAITING, **changes))


def test_an_F_that_is_wrong_only_far_out_is_refused():
    with refused(6, "F", "the density has mass"):
        check_definition(load(WAITING, F="-log(-theta) + abs(theta + 8) - (theta + 8)"))


def test_an_F_that_is_right_only_in_one_dimension_is_refused():
    with refused(6, "F", r"mass 2\.50663, not 1, .* d = 2"):
        check_definition(load(VECTOR, k="-inner(x, x)/2 - log(2*pi)/2"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"support": "real"}, "integral .* diverges as x tends to -inf"),
        ({"k": "-log(x)"}, "diverges as x tends to 0"),
        ({"k": "-log(abs(x - 1))"}, "diverges as x tends to 1"),
        ({"t": "log(x)"}, "diverges as x tends to"),
        ({"support": "count", "k": "lgamma(x + 1)"}, "sum .* diverges as x tends to inf"),
        ({"support": "x > 2", "t": "1/x", "k": "-log(x*log(x))"}, "diverges as x tends to inf"),
    ],
)
def test_an_integral_that_always_diverges_is_blamed_on_the_support(changes, cause):
    with refused(2, "support", cause):
        check_definition(load(WAITING, **changes))


def test_a_divergent_integral_over_vectors():
    with refused(2, "support", "diverges towards the edge"):
        check_definition(load(VECTOR, k="0"))


@pytest.mark.parametrize("domain", ["real", "rate > -0.01"])
@pytest.mark.parametrize("F", ["-log(-theta)", "-log(theta**2)/2"])
def test_an_integral_that_sometimes_diverges_is_blamed_on_the_domain(domain, F):
    with refused(3, "parameters", "diverges .* at rate = -.* too wide"):
        check_definition(load(WAITING, parameters=f"{{rate: {domain}}}", F=F))


@pytest.mark.parametrize(
    "changes",
    [
        {"t": "[x, 3*x + 1]"},
        {"t": "[cos(x)**2, sin(x)**2]"},
        {"t": "[x, x**2]", "support": "binary"},
    ],
)
def test_a_block_of_t_that_is_tied_to_another(changes):
    with refused(9, "t.2", "t is not minimal"):
        check_definition(load(SCALAR, **changes))


def test_a_vector_t_whose_entries_are_tied():
    with refused(5, "t", "t is not minimal: a combination of its entries"):
        check_definition(load(VECTOR, support="simplex"))


@pytest.mark.parametrize(
    ("parameters", "natural", "cause"),
    [
        ("{a: positive, b: positive}", "-a*b", "belongs under `fixed`"),
        ("{a: real}", "-a**2 - 1", "folds back"),
        ("{a: real}", "cos(a) - 2", "not one to one"),
    ],
)
def test_a_map_to_theta_that_is_not_one_to_one(parameters, natural, cause):
    with refused(4, "natural", cause):
        check_definition(load(WAITING, parameters=parameters, natural=f"{{theta: {natural}}}"))


def test_a_curved_family():
    card = load(SCALAR, parameters="{a: positive}", natural="{theta1: a, theta2: -a}")
    with refused(4, "natural", "curved family"):
        check_definition(card)


@pytest.mark.parametrize(
    ("line", "key", "changes"),
    [
        (4, "natural.theta", {"natural": "{theta: -sqrt(rate - 1)}"}),
        (5, "t", {"t": "sqrt(x - 1)"}),
        (6, "F", {"F": "-log(theta)"}),
        (7, "k", {"k": "log(x - 1)"}),
    ],
)
def test_a_formula_that_is_not_real(line, key, changes):
    with refused(line, key, "not a real number at"):
        check_definition(load(WAITING, **changes))


RIGHT = {
    "a tail that only falls beyond exp(1000)": {
        "fixed": "{power: positive}",
        "t": "x**power",
        "k": "log(power) + (power - 1)*log(x)",
    },
    "a tail that falls as x**(-1 - 1e-6)": {
        "fixed": "{power: positive}",
        "t": "log(1 + x**power)",
        "k": "log(power) + (power - 1)*log(x) - log(1 + x**power)",
    },
    "a tail that falls as a power of log x": {
        "support": "x > e",
        "t": "log(log(x))",
        "k": "-log(x*log(x))",
    },
    "a theta within exp(-90) of its bound": {
        "support": "0 < x < 1",
        "parameters": "{level: real}",
        "natural": "{theta: -exp(level)}",
        "t": "-log(x)",
        "k": "-log(x)",
    },
    "a kink at a fixed parameter": {
        "support": "real",
        "fixed": "{centre: real}",
        "t": "abs(x - centre)",
        "k": "-log(2)",
    },
    "an F that cancels to nothing at the corners": {
        "support": "0 < x < 1",
        "parameters": "{mean: real}",
        "natural": "{theta: mean}",
        "F": "theta**2/2 + log(sqrt(pi/2)*(erf((1 - theta)/sqrt(2)) + erf(theta/sqrt(2))))",
        "k": "-x**2/2",
    },
    "a support of one point at n = 1": {
        "support": "positive_count, x <= n",
        "fixed": "{n: positive_count}",
        "F": "log((1 + exp(theta))**n - 1)",
        "k": "log(binomial(n, x))",
    },
}


@pytest.mark.parametrize("difficulty", RIGHT)
def test_an_awkward_card_passes_and_a_small_error_in_it_does_not(difficulty):
    keys = WAITING | RIGHT[difficulty]
    assert check_definition(load(keys)).cases
    with refused(6, "F", "the density has mass 0.999999"):
        check_definition(load(keys, F=f"{keys['F']} + 1e-6"))

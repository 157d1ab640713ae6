"""Every elementwise function, in every arithmetic, against mpmath."""

import math
from functools import cache

import mpmath as mp
import numpy as np
import pytest

from expfam_runtime.arithmetic import BALLS, DOUBLED, FLOATS, trapping
from expfam_runtime.arithmetic.special import table
from expfam_runtime.precision import evaluate
from support.enclosures import BOUNDED, arithmetic, assert_encloses, log_uniform
from support.special_cases import CASES

# The bound may be this fraction of max(|f|, 1). Arb loses up to half its bits inside Bessel's K.
TIGHTNESS = {"balls": 1e-12, "doubled": 1e-22, "arb": 1e-24}
FLOAT_ONLY = ("log_abs_gamma", "log_besselk", "zeta0", "lambertw")
# Their bounds allow for SciPy's exponentials, whose terms are far larger than the result.
THROUGH_SCIPY = ("log_lowergamma", "log_uppergamma", "log_lowerbeta", "log_hyp1f1")


def truth_at(name, arguments):
    with mp.workprec(300):
        rows = zip(*arguments, strict=True)
        return np.array([CASES[name][1](*map(mp.mpf, row)) for row in rows])


@cache
def sample(name):
    size = 10 if name.startswith(("zeta", "log_besselk")) else 60
    arguments = CASES[name][2](np.random.default_rng(0), size)
    return arguments, truth_at(name, arguments)


def test_every_function_of_the_table_is_covered():
    assert set(table.FUNCTIONS) <= set(CASES)


@pytest.mark.parametrize("rung", BOUNDED)
@pytest.mark.parametrize("name", CASES)
def test_bounds_hold_and_are_tight(name, rung):
    arguments, truth = sample(name)
    within = TIGHTNESS["balls" if name in FLOAT_ONLY else rung]
    within = 1e-11 if name in THROUGH_SCIPY and rung != "arb" else within
    scale = np.maximum(np.asarray(abs(truth), float), 1)
    with arithmetic(rung) as xp:
        call = CASES[name][0]
        assert_encloses(call(xp, *arguments), truth, within=within, scale=scale)
        assert_encloses(call(xp, *(float(a[-1]) for a in arguments)), truth[-1])


@pytest.mark.parametrize("rung", ["balls", "doubled"])
@pytest.mark.parametrize("name", CASES)
def test_an_error_in_the_arguments_is_carried(name, rung):
    arguments, truth = sample(name)
    rng = np.random.default_rng(1)
    shifts = [
        a * log_uniform(rng, -12, -0.5, a.shape) * rng.choice([-1, 1], a.shape) for a in arguments
    ]
    centres = [a + shift for a, shift in zip(arguments, shifts, strict=True)]
    # The truth lies just inside the ball, since bounds are themselves rounded to nearest.
    radii = [abs(c - a) * (1 + 1e-9) for c, a in zip(centres, arguments, strict=True)]
    with arithmetic(rung) as xp:
        value = CASES[name][0](xp, *map(xp.widen, centres, radii))
        known = np.isfinite(xp.radius(value))
        assert known.sum() > len(known) // 4
        assert_encloses(value[known], truth[known])


@pytest.mark.parametrize("name", CASES)
def test_plain_arithmetics_agree_with_mpmath(name):
    arguments, truth = sample(name)
    call, expected = CASES[name][0], truth.astype(float)
    np.testing.assert_allclose(call(FLOATS, *arguments), expected, rtol=1e-12)


@pytest.mark.parametrize("name", ["lgamma", "digamma", "polygamma1"])
def test_the_forms_for_long_arrays_keep_their_bounds(name):
    x = log_uniform(np.random.default_rng(2), -2, 3, 20_000)
    with trapping():
        rough, fine = CASES[name][0](BALLS, x), CASES[name][0](DOUBLED, x)
        assert (abs(DOUBLED.midpoint(fine - rough.mid)) <= BALLS.radius(rough)).all()


@pytest.mark.parametrize(
    ("v", "x"), [(499, 10), (0.5, 1e10), (5000, 3000), (0, 1e-8), (1e4, 1e-300)]
)
def test_bessel_functions_stay_in_floats_where_scipy_fails(v, x):
    with arithmetic("balls") as xp:
        assert_encloses(xp.log_besseli(v, x), mp.log(mp.besseli(v, x)), within=1e-13)
        assert_encloses(
            xp.bessel_ratio(v, x), mp.besseli(v + 1, x) / mp.besseli(v, x), within=1e-13
        )


inf, nan = math.inf, math.nan
EDGES = [
    ("log", [0, -0.0, 1, -1, inf, nan], [-inf, -inf, 0, nan, inf, nan]),
    ("log1p", [-1, 0, -2, inf], [-inf, 0, nan, inf]),
    ("exp", [-inf, inf, 0, -1e4, 1e4], [0, inf, 1, 0, inf]),
    ("softplus", [-inf, inf, -1e4, 1e300], [0, inf, 0, 1e300]),
    ("sqrt", [0, -1, inf, 4], [0, nan, inf, 2]),
    ("tanh", [inf, -inf, 0], [1, -1, 0]),
    ("atan", [inf, 0], [math.pi / 2, 0]),
    ("sin", [inf, 0], [nan, 0]),
    ("lgamma", [0, 1, 2, -0.5, inf, 1e308], [inf, 0, 0, nan, inf, inf]),
    ("digamma", [0, -0.0, -0.5, inf, 1e-320], [-inf, -inf, nan, inf, -inf]),
    ("erfc", [inf, -inf, 40], [0, 2, 0]),
    ("log_erfc", [inf, 0, 1e200, -40], [-inf, 0, -inf, math.log(2)]),
]


@pytest.mark.parametrize("copies", [1, 40])
@pytest.mark.parametrize(("name", "points", "expected"), EDGES)
def test_edges_of_the_domain(name, points, expected, copies):
    (got,) = evaluate(CASES[name][0], [np.tile(np.array(points, float), copies)], [0], [0])
    np.testing.assert_allclose(got, np.tile(expected, copies), rtol=1e-15)


def test_bessel_functions_at_the_ends():
    def all_three(xp, v, x):
        return xp.log_besseli(v, x), xp.bessel_ratio(v, x), xp.log_besselk(v, x)

    got = evaluate(all_three, [[0, 1, -0.5, 2, 2], [0, 0, 0, inf, -1]], [0, 0], [0, 0, 0])
    expected = [[0, -inf, inf, inf, nan], [0, 0, 0, 1, nan], [inf, inf, inf, -inf, nan]]
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("rung", BOUNDED)
def test_multivariate_gamma_and_its_derivatives(rung):
    a, d = np.array([2.25, 40.0, 1e9]), 5
    with arithmetic(rung) as xp:
        shifted = [[mp.mpf(x) - mp.mpf(j) / 2 for j in range(d)] for x in a]
        logs = np.array([sum(map(mp.loggamma, row)) + 5 * mp.log(mp.pi) for row in shifted])
        assert_encloses(xp.lmvgamma(a, d), logs, within=TIGHTNESS[rung])
        for n in (0, 1):
            sums = np.array([sum(mp.psi(n, x) for x in row) for row in shifted])
            assert_encloses(xp.mvpolygamma(n, a, d), sums, within=TIGHTNESS[rung])
        assert_encloses(xp.euler_gamma, +mp.euler, within=TIGHTNESS[rung])

"""The solver, on systems whose right-hand sides mpmath computes from a chosen root."""

import mpmath as mp
import numpy as np
import pytest

from expfam import continuous_bernoulli
from expfam_runtime.arithmetic.arb.arithmetic import arbitrary
from expfam_runtime.arithmetic.balls.arithmetic import BALLS, trapping
from expfam_runtime.arithmetic.floats import FLOATS
from expfam_runtime.precision import evaluate
from expfam_runtime.solvers import Known, Unknown, solve

POSITIVE, REAL, UNIT = Unknown(0, None), Unknown(None, None), Unknown(0, 1)


def lift(xp, value):
    """Carry an mpmath number, or a list of them, into `xp` as a sum of floats."""
    if type(value) is int:
        return value
    rest, total = np.array(value, dtype=object), 0
    for _ in range(1 if xp.bits == 53 else 12):
        part = np.array(rest, dtype=float)
        total, rest = total + xp.number(part), rest - part
    return total if xp is FLOATS else xp.widen(total, np.abs(np.array(rest, dtype=float)))


def run(xp, system, root):
    step, unknowns, targets, objective = system
    with mp.workdps(220), trapping():
        exact = [[mp.mpf(v) for v in r] if isinstance(r, list) else mp.mpf(r) for r in root]
        known = [Known(lift(xp, v), int(isinstance(v, list))) for v in targets(*exact)]
        found = solve(xp, step, unknowns, known, objective)
    return [np.hstack([read(v) for v in found]) for read in (xp.midpoint, xp.radius)]


def check(system, *root, bits=512):
    """Floats give an honest radius or none, and higher precision finds every digit."""
    exact = np.hstack(root)
    middle, radius = run(BALLS, system, root)
    assert not np.any(np.abs(middle - exact) > radius)
    assert np.all(np.isfinite(middle) | ~np.isfinite(radius))
    with arbitrary(bits) as xp:
        middle, fine = run(xp, system, root)
    np.testing.assert_allclose(middle, exact, rtol=1e-15, atol=0)
    assert np.all(fine <= 1e-16 * np.abs(exact))
    return np.max(radius / np.abs(exact))


def shape_step(xp, a, s):
    return ((xp.log(a) - xp.digamma(a) - s) / (xp.polygamma(1, a) - 1 / a),)


SHAPE = shape_step, [POSITIVE], lambda a: [mp.log(a) - mp.digamma(a)], None


@pytest.mark.parametrize("a", [1e-100, 1e-8, 0.01, 1.0, 2.5, 700.0, 1e8, 1e14, 1e20, 1e100])
def test_one_positive_unknown(a):
    width = check(SHAPE, a)
    assert a > 10 or width < 1e-12


def ratio_step(xp, k, r, d):
    a = xp.bessel_ratio(d / 2 - 1, k)
    return ((r - a) / (1 - a * a - (d - 1) * a / k),)


@pytest.mark.parametrize("d", [2, 3, 1000])
@pytest.mark.parametrize("k", [1e-12, 0.1, 30.0, 1e6, 1e20])
def test_bessel_ratio(k, d):
    def targets(k):
        return [mp.besseli(d / 2, k) / mp.besseli(d / 2 - 1, k), d]

    check((ratio_step, [POSITIVE], targets, None), k)


def odds_step(xp, p, mean):
    theta = xp.log(p / (1 - p))
    variance = 1 / theta**2 - p * (1 - p) / (2 * p - 1) ** 2
    return ((mean - p / (2 * p - 1) + 1 / theta) * p * (1 - p) / variance,)


def odds_mean(p):
    return [mp.mpf(0.5) if p == 0.5 else p / (2 * p - 1) - 1 / mp.log(p / (1 - p))]


@pytest.mark.parametrize("p", [1e-100, 1e-9, 0.2, 0.5 - 1e-9, 0.5, 0.5001, 0.9, 1 - 1e-15])
def test_between_two_bounds_with_a_removable_singularity(p):
    check((odds_step, [UNIT], odds_mean, None), p)


def matrix_step(xp, a, s, d):
    residual = d * xp.log(a) - xp.mvpolygamma(0, a, d) - s
    return (residual / (xp.mvpolygamma(1, a, d) - d / a),)


@pytest.mark.parametrize("a", [2 + 1e-12, 2.1, 40.0, 1e18])
def test_a_bound_that_is_not_zero(a):
    def targets(a):
        return [sum(mp.log(a) - mp.digamma(a - i / 2) for i in range(5)), 5]

    check((matrix_step, [Unknown(2, None)], targets, None), a)


def zeta_step(xp, s, mean):
    z, first, second = (xp.zeta(s, 1, n) for n in range(3))
    return (-(mean + first / z) / (second / z - (first / z) ** 2),)


@pytest.mark.parametrize("s", [1 + 1e-9, 2.0, 60.0])
def test_zeta_mean(s):
    check((zeta_step, [Unknown(1, None)], lambda s: [-mp.zeta(s, 1, 1) / mp.zeta(s)], None), s)


@pytest.mark.parametrize("x", [-1e100, -300.0, 1e-100, 1e-9, 0.7, 1e9])
def test_an_unbounded_unknown(x):
    def step(xp, x, y, scale):
        return ((y - xp.atan(x / scale)) * (1 + (x / scale) ** 2) * scale,)

    check((step, [REAL], lambda x: [mp.atan(3 * mp.sign(x)), abs(x) / 3], None), x)


@pytest.mark.parametrize("x", [-1e50, -2.0, -1e-50])
def test_an_upper_bound(x):
    def step(xp, x, mean):
        return ((mean + 1 / x) * x**2,)

    check((step, [Unknown(None, 0)], lambda x: [-1 / x], None), x)


def test_a_root_at_zero():
    def step(xp, x, y):
        return ((y - xp.exp(x)) / xp.exp(x),)

    middle, radius = run(BALLS, (step, [REAL], lambda x: [mp.exp(x)], None), [0.0])
    assert abs(middle) <= radius < 1e-14


def vector_step(xp, a, eta):
    total = xp.total(a)
    residual = eta - xp.digamma(a) + xp.digamma(total)[..., None]
    q = xp.polygamma(1, a)
    shift = xp.total(residual / q) / (1 / xp.polygamma(1, total) - xp.total(1 / q))
    return ((residual + shift[..., None]) / q,)


def vector_objective(xp, a, eta):
    return xp.inner(a, eta) - xp.total(xp.lgamma(a)) + xp.lgamma(xp.total(a))


def vector_targets(a):
    whole = mp.digamma(sum(a))
    return [[mp.digamma(v) - whole for v in a]]


def pair_step(xp, a, b, eta1, eta2):
    whole, shared = xp.digamma(a + b), xp.polygamma(1, a + b)
    r1, r2 = eta1 - xp.digamma(a) + whole, eta2 - xp.digamma(b) + whole
    h1, h2 = xp.polygamma(1, a) - shared, xp.polygamma(1, b) - shared
    determinant = h1 * h2 - shared**2
    return (h2 * r1 + shared * r2) / determinant, (h1 * r2 + shared * r1) / determinant


def pair_objective(xp, a, b, eta1, eta2):
    return a * eta1 + b * eta2 - xp.lgamma(a) - xp.lgamma(b) + xp.lgamma(a + b)


PAIR = pair_step, [POSITIVE] * 2, lambda *a: vector_targets(a)[0], pair_objective


@pytest.mark.parametrize(
    "root",
    [
        (2, 3),
        (1e-4, 3e-4),
        (1e-4, 1e4),
        (500, 0.2),
        (1e9, 3e9),
        (1e25, 3e24),
        (0.5, 1e25),
        (1e-60, 1),
    ],
)
def test_two_digammas(root):
    check(PAIR, *root)


@pytest.mark.parametrize(
    ("low", "high", "d"), [(-1, 1, 3), (-4, 25, 7), (24, 25, 3), (-4, 6, 1000)]
)
def test_a_vector_of_digammas(low, high, d):
    a = (10.0 ** np.random.default_rng(d).uniform(low, high, d)).tolist()
    check((vector_step, [Unknown(0, None, d)], vector_targets, vector_objective), a)


def cut_step(xp, m, v, eta1, eta2):
    hazard = xp.sqrt(2 * v / xp.pi) * xp.exp(-(m**2) / (2 * v) - xp.log_erfc(-m / xp.sqrt(2 * v)))
    m1 = m + hazard
    m2 = m * m1 + v
    m3 = m * m2 + 2 * v * m1
    m4 = m * m3 + 3 * v * m2
    h11, h12, h22, r1, r2 = m2 - m1**2, m3 - m1 * m2, m4 - m2**2, eta1 - m1, eta2 - m2
    determinant = h11 * h22 - h12**2
    d1, d2 = (h22 * r1 - h12 * r2) / determinant, (h11 * r2 - h12 * r1) / determinant
    return v * d1 + 2 * m * v * d2, 2 * v**2 * d2


def cut_objective(xp, m, v, eta1, eta2):
    return (2 * m * eta1 - eta2 - m**2) / (2 * v) - xp.log(v) / 2 - xp.log_erfc(-m / xp.sqrt(2 * v))


def cut_targets(m, v):
    mean = m + mp.sqrt(2 * v / mp.pi) * mp.exp(-(m**2) / (2 * v)) / mp.erfc(-m / mp.sqrt(2 * v))
    return [mean, m * mean + v]


CUT = cut_step, [REAL, POSITIVE], cut_targets, cut_objective


@pytest.mark.parametrize("scale", [1e-8, 1, 1e8])
@pytest.mark.parametrize("z", [-1e4, -20, -1, 0.5, 1e6])
def test_two_moments_near_the_edge_of_the_natural_domain(z, scale):
    check(CUT, z * scale, scale**2)


def bessel_moments(xp, a, b):
    w, scale = xp.sqrt(a * b), xp.sqrt(b / a)
    logs = {n: xp.log_besselk(1.5 + n, w) for n in range(-2, 3)}
    return {n: xp.exp(logs[n] - logs[0]) * scale**n for n in logs}


def bessel_step(xp, a, b, eta1, eta2):
    m = bessel_moments(xp, a, b)
    h11, h12, h22 = m[2] - m[1] ** 2, 1 - m[1] * m[-1], m[-2] - m[-1] ** 2
    r1, r2, determinant = eta1 - m[1], eta2 - m[-1], h11 * h22 - h12**2
    return -2 * (h22 * r1 - h12 * r2) / determinant, -2 * (h11 * r2 - h12 * r1) / determinant


def bessel_objective(xp, a, b, eta1, eta2):
    return -(a * eta1 + b * eta2) / 2 + 0.75 * xp.log(a / b) - xp.log_besselk(1.5, xp.sqrt(a * b))


def bessel_targets(a, b):
    w = mp.sqrt(a * b)
    return [mp.besselk(1.5 + n, w) / mp.besselk(1.5, w) * mp.sqrt(b / a) ** n for n in (1, -1)]


BESSEL = bessel_step, [POSITIVE] * 2, bessel_targets, bessel_objective


@pytest.mark.parametrize(
    "root",
    [(2, 3), (1e-8, 1e8), (1e30, 1e-30), (1e-3, 1e-5), (1e12, 1e-16), (1e9, 1e3), (1e20, 1e20)],
)
def test_bessel_moments(root):
    check(BESSEL, *root)


@pytest.mark.parametrize("root", [(2, 3), (1e-12, 1e9), (1e40, 1e-3)])
def test_several_unknowns_with_no_objective(root):
    def step(xp, a, b, product, ratio):
        u, w = product / (a * b) - 1, ratio * b / a - 1
        return a * (u + w) / 2, b * (u - w) / 2

    check((step, [POSITIVE] * 2, lambda a, b: [a * b, a / b], None), *root)


@pytest.mark.parametrize("xp", [FLOATS, BALLS])
def test_a_batch_keeps_its_shape_and_marks_what_has_no_root(xp):
    roots = np.array([[0.5, 3.0, 1e-40], [1e4, 1e-3, 1.0]])
    s = np.vectorize(lambda a: float(mp.log(a) - mp.digamma(a)))(roots)
    s[1, 2] = -1
    with trapping():
        (found,) = solve(xp, shape_step, [POSITIVE], [Known(xp.number(s), 0)])
    roots[1, 2] = np.nan
    found = np.where(np.isfinite(xp.radius(found)), xp.midpoint(found), np.nan)
    np.testing.assert_allclose(found, roots, rtol=1e-9)


def test_bounds_and_vectors_broadcast():
    def step(xp, x, lower, y):
        gap = x - lower[..., None]
        return ((y - xp.log(gap)) * gap,)

    lower, y = np.array([[1.0], [-5.0]]), np.arange(6.0).reshape(3, 2)
    (x,) = solve(FLOATS, step, [Unknown(lower, None, 2)], [Known(lower, 0), Known(y, 1)])
    np.testing.assert_allclose(x, lower[..., None] + np.exp(y), rtol=1e-14)


def test_an_empty_batch():
    (a,) = solve(BALLS, shape_step, [POSITIVE], [Known(np.empty((0, 2)), 0)])
    assert a.shape == (0, 2)


def tail_step(xp, x, y):
    return ((xp.exp(-x) - y) / xp.exp(-x),)


@pytest.mark.parametrize(
    "system",
    [
        (shape_step, [POSITIVE], lambda: [mp.mpf(0)], None),
        (tail_step, [POSITIVE], lambda: [mp.mpf(0)], None),
        (tail_step, [REAL], lambda: [mp.mpf(0)], None),
        (pair_step, [POSITIVE] * 2, lambda: [mp.log(0.25), mp.log(0.75)], pair_objective),
        (cut_step, [REAL, POSITIVE], lambda: [mp.mpf(1), mp.mpf(3)], cut_objective),
    ],
)
def test_no_root_gives_no_number(system):
    with arbitrary(200) as xp:
        assert not np.isfinite(run(xp, system, [])[1]).any()
    assert not np.isfinite(run(BALLS, system, [])[1]).any()


def triangle(calls):
    """Three outcomes with t = (0, 0), (1, 0) and (0, 1), in their natural parameters."""

    def step(xp, a, b, eta1, eta2):
        calls.append(xp.bits)
        total = 1 + xp.exp(a) + xp.exp(b)
        last = (1 - eta1 - eta2) * total
        return eta1 * total / xp.exp(a) - last, eta2 * total / xp.exp(b) - last

    def objective(xp, a, b, eta1, eta2):
        return a * eta1 + b * eta2 - xp.log(1 + xp.exp(a) + xp.exp(b))

    return lambda xp, *eta: solve(xp, step, [REAL] * 2, [Known(v, 0) for v in eta], objective)


@pytest.mark.parametrize("eta", [(0.5, 0), (0.25, 0.75), (0, 0), (0, 1), (0.7, 0.7), (-1, 0.5)])
def test_an_edge_is_refused_in_a_few_steps_at_each_precision(eta):
    calls = []
    assert np.isnan(evaluate(triangle(calls), eta, (0, 0), (0, 0))).all()
    assert max(calls.count(bits) for bits in set(calls) - {53}) < 40


@pytest.mark.parametrize("eta", [(0.5, 1e-300), (1e-100, 1e-250), (0.25, 0.75 - 2**-53)])
def test_a_root_next_to_an_edge_is_found(eta):
    with mp.workdps(50):
        exact = [float(mp.log(v / (1 - mp.fsum(eta)))) for v in eta]
    found = evaluate(triangle([]), eta, (0, 0), (0, 0), floor=1e-15)
    np.testing.assert_allclose(found, exact, rtol=1e-10, atol=1e-15)


def test_a_formula_of_a_root_on_a_removable_singularity():
    def step(xp, x, mean):
        variance = 1 / x**2 - xp.exp(x) / xp.expm1(x) ** 2
        return ((mean + 1 / xp.expm1(-x) + 1 / x) / variance,)

    def growth(xp, mean):
        (x,) = solve(xp, step, [REAL], [Known(mean, 0)])
        return xp.expm1(x) / x

    assert evaluate(growth, [0.5], [0], [0])[0] == pytest.approx(1, rel=1e-11)
    # The member with mean 1/2 is uniform, so its entropy is 0.
    assert continuous_bernoulli.G([0.5, 0.5]).tolist() == [0, 0]

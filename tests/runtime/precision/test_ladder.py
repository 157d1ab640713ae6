"""The ladder: accuracy, limits, broadcasting, and doing no more work than is needed."""

import math
import subprocess
import sys
import tracemalloc
from collections import Counter

import mpmath as mp
import numpy as np
import pytest

from expfam_runtime.arithmetic import BALLS, DOUBLED, trapping
from expfam_runtime.precision import ENTRYWISE_VECTOR, enclose, evaluate
from support.enclosures import log_uniform

inf, nan = math.inf, math.nan


def scalar(function, *arguments, **options):
    return evaluate(function, arguments, [0] * len(arguments), [0], **options)[0]


def gap(xp, a, b):
    """The Bregman divergence of lgamma, which cancels when a is near b."""
    return xp.lgamma(b) - xp.lgamma(a) - (b - a) * xp.digamma(a)


def true_gap(a, b):
    with mp.workprec(400):
        a, b = mp.mpf(a), mp.mpf(b)
        return float(mp.loggamma(b) - mp.loggamma(a) - (b - a) * mp.digamma(a))


class Counted:
    """A formula that counts the entries it is given at each precision."""

    def __init__(self, function):
        self.function, self.calls = function, []

    def __call__(self, xp, *values):
        self.calls.append((xp.bits, math.prod(np.broadcast_shapes(*(v.shape for v in values)))))
        return self.function(xp, *values)

    @property
    def entries(self):
        return sum((Counter({bits: size}) for bits, size in self.calls), Counter())


def test_cancellation_of_every_depth():
    rng = np.random.default_rng(0)
    a = log_uniform(rng, -8, 15, 300)
    b = a * (1 + log_uniform(rng, -16.5, 1, 300))
    expected = list(map(true_gap, a, b))
    np.testing.assert_allclose(scalar(gap, a, b), expected, rtol=1e-11)
    singly = [scalar(gap, x, y) for x, y in zip(a[:40], b[:40], strict=True)]
    np.testing.assert_allclose(singly, expected[:40], rtol=1e-11)
    assert all(type(value) is np.float64 for value in singly)


def test_only_failing_entries_climb_and_they_climb_together():
    b = np.full(300_000, 7.0)
    b[::1000] = 3 + 1e-5 * np.arange(1, 301)
    b[5] = 3 + 1e-14
    formula = Counted(gap)
    got = scalar(formula, 3.0, b)
    assert [call for call in formula.calls if call[0] > 53] == [(106, 301), (320, 1)]
    np.testing.assert_allclose(
        got[[1, 5, -1000]], [true_gap(3, x) for x in b[[1, 5, -1000]]], rtol=1e-11
    )


def test_a_handful_skip_double_double_and_repeats_are_computed_once():
    few, repeats = Counted(gap), Counted(gap)
    scalar(few, 3.0, [3.000001, 3.000002, 9.0])
    assert few.entries == {53: 3, 320: 2}
    got = scalar(repeats, 3.5, np.full(5000, 3.5))
    assert not got.any()
    assert not np.signbit(got).any()
    assert repeats.entries[320] == 1


def test_limit_members_and_bad_input_stay_in_floats():
    formula = Counted(lambda xp, x, p: x * xp.log(p) + (4 - x) * xp.log(1 - p))
    got = scalar(formula, np.tile([0, 1, 4], 50), np.array([[0], [1], [nan], [2]]))
    expected = [[0, -inf, -inf], [-inf, -inf, 0], [nan] * 3, [nan] * 3]
    np.testing.assert_array_equal(got, np.tile(expected, 50))
    assert set(formula.entries) == {53}


def test_underflow_stays_in_floats():
    formula = Counted(lambda xp, x: xp.exp(-x * x / 2))
    assert not scalar(formula, np.linspace(40, 1e4, 100)).any()
    assert set(formula.entries) == {53}


LIMITS = [
    (lambda xp, x: xp.sin(2 * x) / x, 0, 2),
    (lambda xp, x: x * x / x, 0, 0),
    (lambda xp, x: (xp.exp(x) - 1 - x) / x**2, 0, 0.5),
    (lambda xp, x: xp.lgamma(x) + xp.log(x), 0, 0),
    (lambda xp, x: xp.digamma(x) + 1 / x, 0, -np.euler_gamma),
    (lambda xp, x: xp.log_besseli(2, x) - 2 * xp.log(x), 0, -math.log(8)),
    (lambda xp, x: 2 * xp.log(x) - xp.log(x), 0, -inf),
    (lambda xp, x: xp.log(x) + 1 / x, 0, inf),
    (lambda xp, p: xp.log(p) / (1 - p), 1, -1),
    (lambda xp, x: (x - 3) / (x - 3), 3, 1),
    (lambda xp, x: 3 * xp.log(x) - x, inf, -inf),
    (lambda xp, x: x * xp.log1p(2 / x), inf, 2),
    (lambda xp, x: x - xp.softplus(x), inf, 0),
    (lambda xp, x: xp.exp(x) / (1 + xp.exp(x)), inf, 1),
    (lambda xp, x: x * xp.exp(x), -inf, 0),
    (lambda xp, x: x * xp.sin(x), inf, nan),
    (lambda xp, x: x * x / x, 1e200, 1e200),
    (lambda xp, x: x * x / x, 1e-200, 1e-200),
    (lambda xp, x: xp.log(xp.exp(x)), -5000, -5000),
    (lambda xp, x: -x * x, 1e200, -inf),
    (lambda xp, x: xp.sin(x) ** 2 + xp.cos(x) ** 2 - 1, 0.7, 0),
    (lambda xp, x: xp.sqrt(xp.exp(xp.log(x)) - x), 0.7, 0),
    (lambda xp, x: 1 / (xp.exp(xp.log(x)) - x), 0.7, nan),
    (lambda xp, x: xp.log(xp.exp(xp.log(x)) - x - 1e-40), 0.7, nan),
]


@pytest.mark.parametrize("shape", [(), (50,)])
@pytest.mark.parametrize(("function", "point", "expected"), LIMITS)
def test_limits_and_extremes(function, point, expected, shape):
    np.testing.assert_allclose(scalar(function, np.full(shape, float(point))), expected, rtol=1e-12)


def test_vectors_are_judged_by_their_norm_unless_asked():
    def formula(xp, x):
        return xp.stack([xp.exp(x), xp.exp(x) - 1, x * x], -1)

    loose = Counted(formula)
    (got,) = evaluate(loose, [1e-9], [0], [1])
    assert set(loose.entries) == {53}
    assert got[2] == pytest.approx(1e-18, rel=1e-15, abs=0)
    (got,) = evaluate(formula, [[1e-9, 1.0]], [0], [ENTRYWISE_VECTOR])
    np.testing.assert_allclose(got[:, 1], np.expm1([1e-9, 1.0]), rtol=1e-14)


def test_matrices_are_judged_by_their_diagonal():
    def formula(xp, x, corner):
        small = xp.exp(x) - 1
        return xp.stack([xp.stack([1, small], -1), xp.stack([small, corner], -1)], -2)

    for corner, climbs in [(1.0, False), (0.0, False), (1e-20, True)]:
        counted = Counted(formula)
        evaluate(counted, [1e-12, corner], [0, 0], [2])
        assert (len(counted.calls) > 1) == climbs


def test_a_floor_spares_the_climb():
    formula = Counted(gap)
    assert abs(scalar(formula, 3.5, 3.5 + 1e-9, floor=1e-12)) < 1e-12
    assert set(formula.entries) == {53}


@pytest.mark.parametrize(
    "shapes",
    [
        ((3, 1), (70_000,)),
        ((40_000, 1), (3,)),
        ((2, 1, 300), (200, 1)),
        ((1, 1), ()),
        ((0, 1), (70_000,)),
    ],
)
def test_broadcasting(shapes):
    rng = np.random.default_rng(1)
    a, b = (rng.uniform(1, 2, shape) for shape in shapes)

    def formula(xp, a, b):
        return xp.log(a) - xp.log(b), a, 7, xp.stack([a, b], -1)

    ratio, same, seven, pair = evaluate(formula, [a, b], [0, 0], [0, 0, 0, 1])
    np.testing.assert_allclose(ratio, np.log1p((a - b) / b), rtol=1e-11, strict=True)
    np.testing.assert_array_equal(pair, np.stack(np.broadcast_arrays(a, b), -1), strict=True)
    np.testing.assert_array_equal(seven, np.full(ratio.shape, 7.0), strict=True)
    assert same.shape == ratio.shape
    assert not np.shares_memory(same, a)


def test_an_unbatched_result_is_no_view_of_its_input():
    v = np.ones(3)
    assert not np.shares_memory(evaluate(lambda xp, v: v[..., :2], [v], [1], [1])[0], v)


def test_broadcasting_is_lazy():
    sizes = []

    def formula(xp, parameter, x):
        sizes.append(math.prod(parameter.shape))
        return xp.lgamma(parameter) * x

    expanded = np.broadcast_to(np.arange(3.0, 7)[:, None], (4, 200_000))
    scalar(formula, expanded, np.ones(200_000))
    assert sum(sizes) <= 16


def test_other_dtypes_are_converted_block_by_block(monkeypatch):
    monkeypatch.setenv("EXPFAM_NUM_THREADS", "1")
    x = np.full(4_000_000, 200, np.uint8)
    tracemalloc.start()
    got = scalar(lambda xp, x: x * x + xp.log(x), x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert got[-1] == pytest.approx(40000 + math.log(200), rel=1e-15)
    assert peak < got.nbytes + 5e6


def test_arguments_may_be_exact_double_doubles():
    tiny = np.linspace(1e-25, 2e-25, 70_000)
    with trapping():
        total = DOUBLED.exact(DOUBLED.number(tiny) + 1)
    np.testing.assert_allclose(scalar(lambda xp, x: xp.log(x), total), tiny, rtol=1e-11)
    assert scalar(lambda xp, x: x - 1, total[0]) == tiny[0]


def test_results_do_not_depend_on_the_threads(monkeypatch):
    a, b = np.random.default_rng(2).uniform(1, 3, (2, 200_000))
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("EXPFAM_NUM_THREADS", threads)
        results.append(scalar(gap, a, b))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize("b", [9.0, 3 + 1e-9])
def test_enclose_gives_an_honest_radius(b):
    ((mid, radius),) = enclose(gap, [3.0, b], [0, 0], [0], tolerance=1e-13)
    assert abs(mid - true_gap(3, b)) <= radius <= 1e-13 * mid
    assert radius > BALLS.unit * mid / 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: evaluate(gap, [1.0], [0, 0], [0]), "expected 2 arguments"),
        (lambda: evaluate(gap, [1.0, 2.0], [0, 0], [0, 0]), "expected 2 results"),
        (lambda: evaluate(gap, [1.0, 2.0], [1, 0], [0]), "argument of shape"),
        (lambda: evaluate(gap, [1.0, 2.0], [0, 0], [1]), "result of shape"),
        (lambda: evaluate(gap, [[1, 2], [1, 2, 3]], [0, 0], [0]), "broadcast"),
        (lambda: evaluate(gap, [1.0, 2.0], [0, 0], [0], tolerance=0), "tolerance > 0"),
        (lambda: enclose(gap, [[1.0, 2.0], 2.0], [0, 0], [0]), "no batch axes"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_importing_is_light():
    code = "import sys, expfam_runtime.precision; print(*sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"flint", "mpmath", "threadpoolctl", "scipy.stats"} & set(output.stdout.split())

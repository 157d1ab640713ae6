"""Every error bound in machine code, against Arb."""

import operator

import numpy as np
import pytest

from expfam_runtime.arithmetic import BALLS, DOUBLED, arbitrary
from expfam_runtime.compiler.kernel import Kernel
from support.enclosures import log_uniform
from support.special_cases import CASES

RUNGS = {"ordinary": (BALLS, True), "general": (BALLS, False), "doubled": (DOUBLED, True)}
# SciPy's zeta function has no C interface, and the others sum series until they converge.
UNTRACEABLE = (
    *("polygamma2", "polygamma5", "zeta0", "zeta2"),
    *("log_lowergamma", "log_uppergamma", "log_lowerbeta", "log_hyp1f1"),
)
# These have no version in double-double.
FLOAT_ONLY = ("log_abs_gamma", "log_besselk", "lambertw")


def enclosures(function, arguments, ranks, rung):
    """The compiled (high, low, radius) of a function, and which entries the kernel vouches for."""
    xp, optimistic = RUNGS[rung]

    def traced(*values):
        result = xp.number(function(xp, *map(xp.number, values)))
        return np.broadcast_arrays(*result.expansion()), False

    kernel = Kernel(traced, ranks, optimistic)
    parts = []
    # A few entries at a time, since one that underflows marks its neighbours too.
    for start in range(0, len(arguments[0]), 3):
        some = [a[start : start + 3] for a in arguments]
        plan = kernel.plan(some)
        assert plan is not None, kernel.failure
        results, marks = plan(some)
        parts.append([*results, np.ones(len(some[0]), bool) if marks is None else marks == 0])
    *results, kept = map(np.concatenate, zip(*parts, strict=True))
    return results, kept


def assert_bounds_hold(function, arguments, ranks, rung, share=0.5):
    (high, low, radius), kept = enclosures(function, arguments, ranks, rung)
    kept &= (np.isfinite(high) & np.isfinite(radius)).reshape(len(kept), -1).all(1)
    assert kept.mean() >= share
    with arbitrary(448) as xp, np.errstate(all="ignore"):
        truth = function(xp, *(xp.number(a[kept]) for a in arguments))
        error = abs(xp.midpoint(truth - high[kept] - low[kept])) - xp.radius(truth)
        assert (error <= radius[kept]).all(), np.nanmax(error / radius[kept])
    return radius[kept], high[kept]


@pytest.mark.parametrize("rung", RUNGS)
@pytest.mark.parametrize("name", [name for name in CASES if name not in UNTRACEABLE])
def test_functions(name, rung):
    call, _, draw = CASES[name]
    arguments = draw(np.random.default_rng(0), 100 if name == "log_besselk" else 1500)
    radius, value = assert_bounds_hold(call, arguments, [0] * len(arguments), rung)
    tightness = 1e-22 if rung == "doubled" and name not in FLOAT_ONLY else 1e-12
    assert np.median(radius / np.maximum(abs(value), 1)) < tightness


@pytest.mark.parametrize("rung", RUNGS)
@pytest.mark.parametrize("name", [name for name in CASES if name not in UNTRACEABLE])
def test_functions_of_inexact_arguments(name, rung):
    call, _, draw = CASES[name]
    arguments = draw(np.random.default_rng(1), 200)

    def rounded(xp, *values):
        return call(xp, *(value / 3 * 2.9 for value in values))

    assert_bounds_hold(rounded, arguments, [0] * len(arguments), rung)


@pytest.mark.parametrize("rung", RUNGS)
@pytest.mark.parametrize("decades", [1, 30, 160, 308])
@pytest.mark.parametrize("first", [operator.sub, operator.mul, operator.truediv])
def test_no_bound_survives_an_overflow_or_an_underflow_wrongly(first, decades, rung):
    def formula(xp, a, b, c):
        return first(a, b) * c / (first(b, c) + a) + 1 / first(c, a)

    rng = np.random.default_rng(decades)
    arguments = [log_uniform(rng, -decades, decades, 500) for _ in range(3)]
    share = 1 if decades < 100 else 0.1 if rung == "general" else 0
    assert_bounds_hold(formula, arguments, [0, 0, 0], rung, share)


@pytest.mark.parametrize("rung", ["ordinary", "doubled"])
@pytest.mark.parametrize("d", [1, 2, 5])
@pytest.mark.parametrize("name", ["inv", "logdet", "cholesky", "whitener"])
def test_factorisations(name, d, rung):
    rng = np.random.default_rng(d)
    turns = np.linalg.qr(rng.normal(size=(60, d, d)))[0] * log_uniform(rng, -3, 3, (60, d, 1))
    matrices = (turns * log_uniform(rng, -8, 0, (60, 1, d))) @ turns.mT
    matrices = (matrices + matrices.mT) / 2
    assert_bounds_hold(lambda xp, m: getattr(xp, name)(m), [matrices], [2], rung)


def test_the_general_kernel_knows_zeros_and_infinities():
    p, x = np.array([0.0, 0, 1, 0.5, -1]), np.array([0.0, 2, 3, np.inf, 1])
    (value, _, radius), _ = enclosures(lambda xp, p, x: x * xp.log(p), [p, x], [0, 0], "general")
    np.testing.assert_array_equal(value, [0, -np.inf, 0, -np.inf, np.nan])
    assert not radius.any()

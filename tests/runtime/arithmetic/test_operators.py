"""Operators, structure and limit members in the bounded arithmetics."""

import math
import operator
import pickle

import mpmath as mp
import numpy as np
import pytest

from expfam_runtime.arithmetic import BALLS, DOUBLED, FLOATS, arbitrary
from support.enclosures import BOUNDED, arithmetic, assert_encloses, log_uniform, precise

inf = math.inf
OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv]
every_rung = pytest.mark.parametrize("rung", BOUNDED)


@every_rung
@pytest.mark.parametrize("decades", [1, 300])
def test_random_expressions_are_enclosed(rung, decades):
    """With 300 decades, overflow and underflow occur throughout."""
    rng, checked = np.random.default_rng(decades), 0
    for _ in range(25):
        shapes = [(), (), (6,), (6,), (2, 1)]
        leaves = [log_uniform(rng, -decades, decades, s) * rng.choice([-1, 1], s) for s in shapes]
        leaves.append(leaves[2] * (1 + 1e-13))
        with arithmetic(rung) as xp, mp.workprec(12000):
            pool = [(xp.number(x), precise(x)) for x in leaves]
            for _ in range(10):
                (a, true_a), (b, true_b) = (pool[i] for i in rng.choice(len(pool), 2, False))
                if rng.random() < 0.25:
                    b = [1, 2, 0.1, 3][rng.integers(4)]
                    true_b = mp.mpf(b)
                    if rng.random() < 0.5:
                        a, true_a, b, true_b = b, true_b, a, true_a
                apply = OPERATORS[rng.integers(4 if np.all(true_b != 0) else 3)]
                with np.errstate(all="ignore"):
                    truth = apply(true_a, true_b)
                value = apply(a, b)
                pool.append((value, truth))
                known = np.isfinite(value.expansion()[2])
                checked += known.sum()
                assert_encloses(value[known], np.asarray(truth)[known])
    assert checked > 700


@every_rung
def test_powers(rung):
    x = np.linspace(0.3, 7, 12)
    with arithmetic(rung) as xp:
        base, truth = xp.number(x), precise(x)
        for exponent in (0, 1, 2, 7, -3, 0.5, -0.5, 1.7, 2.0):
            assert_encloses(base**exponent, truth**exponent, within=1e3 * xp.unit + 1e-24)
        assert_encloses(base**base, truth**truth, within=1e-13)
        assert_encloses(2**base, 2**truth, within=1e-13)
        assert_encloses((-base) ** xp.number(3), -(truth**3), within=1e-13)
        assert np.isnan(xp.midpoint((-base) ** 1.5)).all()
        np.testing.assert_array_equal(
            xp.midpoint(xp.number(0) ** np.array([0, 2.5, -1])), [1, 0, inf]
        )


@every_rung
def test_an_integer_beyond_float64_is_exact(rung):
    with arithmetic(rung) as xp:
        assert_encloses(xp.number(2.0**60) - (2**60 + 1), mp.mpf(-1))


@every_rung
@pytest.mark.parametrize("shape", [(), (20,)])
def test_evident_zeros_and_infinities_are_certain(rung, shape):
    with arithmetic(rung) as xp:
        zero, one, x = (xp.number(np.full(shape, c)) for c in (0.0, 1.0, 0.3))
        cases = [
            (x - x, 0),
            (1 - one, 0),
            (zero * xp.log(x), 0),
            (xp.log(one), 0),
            (xp.log(1 - zero), 0),
            (xp.log(zero), -inf),
            (xp.log(1 - one) + xp.log(x), -inf),
            (x / zero, inf),
            (xp.log(x) / zero, -inf),
            (zero * xp.log(zero), 0),
            (xp.exp(xp.log(zero)), 0),
            (xp.total(xp.stack([xp.log(zero), xp.log(x)], -1)), -inf),
        ]
        for index, (value, expected) in enumerate(cases):
            assert np.all(xp.midpoint(value) == expected), index
            assert np.all(xp.radius(value) == 0), index


@every_rung
def test_what_is_in_doubt_is_unknown(rung):
    with arithmetic(rung) as xp:
        doubtful, zero = xp.widen(1e-20, 1.0), xp.number(0)
        values = [
            xp.inf - xp.inf,
            zero / zero,
            1 / doubtful,
            doubtful * xp.inf,
            xp.log(doubtful),
            xp.inf * (1 / xp.inf),
            xp.where_positive(doubtful, 1, 2),
            xp.widen(1, math.nan),
            xp.exact(xp.inf - xp.inf),
        ]
        assert [float(xp.radius(value)) for value in values] == [inf] * len(values)


@every_rung
def test_selection_ignores_the_other_branch(rung):
    with arithmetic(rung) as xp:
        x = xp.number([-2.0, 0.0, 4.0])
        for value in (
            xp.where_positive(x, xp.sqrt(x), x),
            xp.where(xp.midpoint(x) > 0, xp.sqrt(x), x),
        ):
            assert_encloses(value, precise([-2, 0, 2]), within=1e-15)


@every_rung
def test_structure_matches_numpy(rung):
    a = np.arange(1.0, 25).reshape(2, 3, 4)

    def build(xp):
        v = xp.log(xp.number(a)) / 3 + 1
        return [
            v[..., None],
            v[..., :-1],
            v[0, 1, 2],
            v[a > 7],
            v[[1, 0], 2],
            abs(-v),
            xp.broadcast(v[0, 0], (5, 4)),
            xp.stack([v[0], 2, v[1, 0]], -1),
            xp.append(v[0], v[:, :1, 0]),
            xp.sum(v, 1),
            xp.outer(v[0], v[1, 0]),
            xp.inner(v, xp.ones(4)),
            xp.trace(xp.matmul(xp.transpose(v), v) + xp.identity(4)),
            xp.matvec(v[:1], v[0, 0]),
            xp.matvec(v[0], v),
            xp.matvec(v[:, None], v[0]),
            a * v - a,
        ]

    expected = build(FLOATS)
    np.testing.assert_allclose(expected[-2], np.einsum("kij,nj->kni", expected[5], expected[5][0]))
    with arithmetic(rung) as xp:
        for value, plain in zip(build(xp), expected, strict=True):
            assert value.shape == plain.shape
            np.testing.assert_allclose(xp.midpoint(value), plain, rtol=1e-14, atol=1e-14)


@every_rung
@pytest.mark.parametrize("target", BOUNDED)
def test_values_pass_between_arithmetics_and_processes(rung, target):
    with arithmetic(rung) as xp:
        third = xp.number([1.0, 2.0]) / 3
        exact = pickle.loads(pickle.dumps(xp.exact(third)))
        assert np.all(xp.radius(exact) == 0)
        assert np.all(xp.midpoint(exact - xp.exact(third)) == 0)
    with arithmetic(target) as xp:
        assert_encloses(xp.number(third), precise([1, 2]) / 3, within=1e-15)


@pytest.mark.parametrize(("rung", "within"), [("balls", 1e-14), ("doubled", 1e-28)])
def test_a_long_sum_along_the_first_axis_is_pairwise(rung, within):
    with arithmetic(rung) as xp:
        total = xp.sum(np.full((300_001, 2), 0.1), 0)
        assert_encloses(total, precise([0.1, 0.1]) * 300_001, within=within)


def test_arbitrary_restores_the_precision():
    from flint import ctx

    before = ctx.prec
    with pytest.raises(KeyError), arbitrary(300) as outer:
        with arbitrary(100):
            assert ctx.prec == 100
        assert (ctx.prec, outer.bits) == (300, 300)
        raise KeyError
    assert ctx.prec == before
    assert (BALLS.unit, DOUBLED.unit) == (2.0**-53, 2.0**-106)

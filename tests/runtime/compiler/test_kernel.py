"""Kernels compute what NumPy does, whatever the layout of their arguments."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from expfam_runtime.compiler.control import Table, piecewise, repeat
from expfam_runtime.compiler.graph import UntraceableError
from expfam_runtime.compiler.kernel import CHUNK, Kernel, compiling, vectorised
from expfam_runtime.compiler.loop import DOUBTFUL, IRREGULAR

RNG = np.random.default_rng(0)


def run(function, *arguments, ranks=None, **options):
    ranks = ranks or [0] * len(arguments)
    kernel = Kernel(lambda *values: ([function(*values)], False), ranks, **options)
    plan = kernel.plan(arguments)
    assert plan is not None, kernel.failure
    (result,), marks = plan(arguments)
    return result, marks


@pytest.mark.parametrize(
    "shapes",
    [
        *[((n,), (n,)) for n in (1, 7, 8, 9, CHUNK, 2 * CHUNK + 3)],
        *[((), ()), ((5,), ()), ((1,), (9,)), ((1, 1), (1,))],
        *[((6, 1), (n,)) for n in (3, 40, CHUNK + 1)],
        *[((3, 40), (40,)), ((40, 3), (3,)), ((2, 1, 50), (3, 1)), ((2, 3, 1), (1, 1, 40))],
    ],
)
def test_broadcasting(shapes):
    def function(vector, matrix):
        return (matrix @ vector)[..., ::-1] - vector.sum(-1)[..., None]

    vector, matrix = RNG.random((*shapes[0], 3)), RNG.random((*shapes[1], 2, 3))
    expected = np.einsum("...ij,...j->...i", matrix, vector)[..., ::-1] - vector.sum(-1)[..., None]
    assert_allclose(run(function, vector, matrix, ranks=[1, 2])[0], expected, atol=1e-15)
    a, b = (RNG.random(shape) for shape in shapes)
    assert_array_equal(run(lambda a, b: a / b - a, np.asarray(a), np.asarray(b))[0], a / b - a)


@pytest.mark.parametrize(
    "x",
    [
        np.arange(20),
        np.arange(20, dtype=np.float32),
        np.arange(40.0)[::2],
        np.arange(20.0).astype(">f8"),
        np.arange(20) % 2 == 0,
        np.broadcast_to(3.0, 20),
        np.frombuffer(b"\0" + np.arange(20.0).tobytes(), offset=1),
        np.asfortranarray(np.arange(20.0).reshape(4, 5)),
        pickle.loads(pickle.dumps(np.arange(20.0))),
        np.float32(3),
    ],
)
def test_any_dtype_and_memory_order(x):
    assert_array_equal(run(lambda x: x + 0.1, x)[0], x.astype(float) + 0.1)


def test_an_optimistic_kernel_marks_the_entries_that_take_the_other_branch():
    def function(x):
        return np.where(x < 0, 0, x) if (x < 0).any() else x

    x = np.array([1.0, -2, 3])
    assert_array_equal(run(function, x)[1], [0, IRREGULAR, 0])
    result, marks = run(function, x, optimistic=False)
    assert (result.tolist(), marks) == ([1, 0, 3], None)
    assert_array_equal(Kernel(lambda x: ([x], x > 2), [0]).plan([x])([x])[1], [0, 0, DOUBTFUL])


@pytest.mark.parametrize("culprit", [1e-200, 1e200, 0.0])
def test_a_floating_point_error_marks_its_chunk(culprit):
    x = np.ones(3 * CHUNK)
    x[CHUNK + 5] = culprit
    marks = run(lambda x: 1 / (x * x), x)[1]
    assert_array_equal(marks, np.repeat([0, IRREGULAR, 0], CHUNK))


def test_compensated_sums_lose_nothing():
    x = np.r_[2.0**60, np.ones(2 * CHUNK + 5), -(2.0**60)]
    assert run(lambda x: x, x, compensated=[True])[0].sum() == 2 * CHUNK + 5


def halving(state, limit):
    x, count = state
    return (x / 2, count + 1), x / 2 > limit


def test_loops_branches_and_tables_run_alike_on_arrays():
    table = Table(np.arange(50.0) ** 2)

    def function(x):
        steps = repeat(halving, (x, 0.0), (1.0,), 30)[1]
        return piecewise(x < 100, np.exp, np.sqrt, x) + table[steps]

    x = 10 ** RNG.uniform(0.1, 12, 100)
    steps = np.minimum(np.ceil(np.log2(x)), 30)
    expected = np.where(x < 100, np.exp(np.minimum(x, 100)), np.sqrt(x)) + steps**2
    result, marks = run(function, x)
    assert marks is None
    assert_allclose(result, expected, rtol=1e-15)
    assert_allclose(function(x), expected, rtol=1e-15)


@pytest.mark.parametrize("function", [np.log, np.log1p, np.exp, np.expm1, np.sin, np.cos, np.frexp])
def test_elementary_functions_at_the_edges(function):
    x = np.array([0, -0.0, np.inf, -np.inf, np.nan, -1, 1, 1e-320, 709.7, -740, 1e300, -1e300])
    with np.errstate(all="ignore"):
        expected = np.array(function(x), float).T
    got = run(lambda x: np.stack(y) if type(y := function(x)) is tuple else y, x, optimistic=False)
    assert_allclose(got[0], expected, rtol=4e-16)


@pytest.mark.parametrize("function", [np.sort, np.asarray, lambda x: x if x[0] > 0 else -x])
def test_what_cannot_be_traced_has_no_plan(function):
    kernel = Kernel(lambda x: ([function(x)], False), [1])
    assert kernel.plan([np.ones((4, 2))]) is None
    assert isinstance(kernel.failure, UntraceableError)


def test_with_compiling_off_numpy_runs_the_same_code():
    seen = []

    @vectorised
    def double(x):
        seen.append(type(x).__name__)
        return 2 * x

    with compiling(False):
        assert double(np.ones(3)).tolist() == [2, 2, 2]
    assert [double(np.ones(3)).tolist() for _ in range(2)] == [[2, 2, 2]] * 2
    assert seen == ["ndarray", "Traced"]


@pytest.mark.parametrize("optimistic", [True, False])
@pytest.mark.parametrize("count", [1, 21])
def test_long_vectors_are_rolled(count, optimistic):
    def function(x, p):
        shares = p / p.sum(-1)[..., None]
        scores = piecewise(x < 0.5, np.log, np.sqrt, x) * np.log(shares)
        scores = scores - scores.max(-1)[..., None]
        return np.where((x > 0.001).all(-1)[..., None], scores / (scores * x).sum(-1)[..., None], p)

    x, p = RNG.random((count, 300)), RNG.random(300)
    result, marks = run(function, x, p, ranks=[1, 1], optimistic=optimistic)
    assert marks is None
    assert_allclose(result, function(x, p), rtol=1e-13, atol=1e-16)
    total = run(lambda x: x * x, x, ranks=[1], compensated=[True])[0]
    assert_allclose(total.sum(0), (x * x).sum(0), rtol=1e-15)


@pytest.mark.parametrize(
    "function",
    [lambda x: x[0], lambda x: x[::-1], lambda x: x * np.arange(len(x)), lambda x: x[:, None] * x],
)
def test_a_rolled_vector_is_never_taken_for_one_of_its_elements(function):
    assert Kernel(lambda x: ([function(x)], False), [1]).plan([np.ones((4, 100))]) is None
    x = RNG.random(20)  # Short enough to be unrolled instead.
    assert_array_equal(run(function, x, ranks=[1])[0], function(x))

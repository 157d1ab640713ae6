"""The ways through one fit: wide sums, and estimates on an edge."""

import ast
import inspect

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import expfam as ef
from expfam_runtime.arithmetic.balls import linalg as balls
from expfam_runtime.arithmetic.doubled import linalg as doubled
from expfam_runtime.fitting import summary
from expfam_runtime.precision.schedule import DOUBLE

NOISE = np.random.default_rng(0).normal(size=50)


@pytest.fixture
def precisions(monkeypatch):
    """The bits of each pass over more than one row."""
    found, measure = [], summary.measure

    def spy(data, fixed, precision):
        found.extend([precision.bits] * (len(data) > 1))
        return measure(data, fixed, precision)

    monkeypatch.setattr(summary, "measure", spy)
    return found


@pytest.mark.parametrize("offset", [-1e4, 740, 1e4])
def test_statistics_beyond_the_range_of_floats_stay_out_of_arb(user_family, precisions, offset):
    x = offset + NOISE
    expected = -mp.log(mp.fsum(mp.exp(-mp.mpf(v)) for v in x) / len(x))
    family = user_family("gumbel")
    assert_allclose(family.fit(x, scale=1).location, float(expected), rtol=1e-14)
    streamed = family.summarize(x[:7], scale=1) + family.summarize(x[7:], scale=1)
    assert_allclose(streamed.fit().location, float(expected), rtol=1e-14)
    assert max(precisions, default=0) <= DOUBLE


def test_empty_cells_get_exactly_no_probability(precisions):
    x = np.array([[15229462, 2, 6205, 0, 0], [15229441, 0, 6228, 0, 0], [15229397, 1, 6271, 0, 0]])
    n = x[0].sum()
    streamed = ef.Multinomial.summarize(x[:2], n=n) + ef.Multinomial.summarize(x[2:], n=n)
    for member in ef.Multinomial.fit(x, n=n), streamed.fit():
        assert_allclose(member.p, x.mean(axis=0) / n, rtol=1e-12)
    assert max(precisions, default=0) <= DOUBLE


def test_a_row_of_tiny_weight_keeps_its_cell():
    member = ef.Categorical.fit(np.eye(3), weights=[1, 2, 3e-60])
    assert_allclose(member.p, [1 / 3, 2 / 3, 1e-60], rtol=1e-11)


def test_a_fit_does_not_depend_on_the_number_of_threads(monkeypatch):
    x, found = np.random.default_rng(0).weibull(2, 40_000), []
    for threads in "13":
        monkeypatch.setenv("EXPFAM_NUM_THREADS", threads)
        found.append([*ef.Weibull.fit(x).parameters.values()])
    assert_array_equal(*found)


class _WithoutFlags(ast.NodeTransformer):
    def visit_BinOp(self, node):
        self.generic_visit(node)
        product = isinstance(node.op, ast.MatMult)
        return ast.Call(ast.Name("quiet"), [node.left, node.right], []) if product else node


@pytest.mark.parametrize("family", [ef.MultivariateNormal, ef.CenteredMultivariateNormal])
def test_overflow_in_a_blas_that_raises_no_flags(family, monkeypatch):
    """Each `@` of the modules that multiply matrices is recompiled to ignore errors."""
    for module, name in ((balls, "matmul"), (balls, "product_error"), (doubled, "_matmul")):
        tree = _WithoutFlags().visit(ast.parse(inspect.getsource(getattr(module, name))))
        scope = vars(module) | {"quiet": np.errstate(all="ignore")(np.matmul)}
        exec(ast.unparse(tree), scope)
        monkeypatch.setattr(module, name, scope[name])
    z = np.random.default_rng(0).normal(size=(1000, 3))
    z -= z.mean(axis=0)
    assert_allclose(family.fit(z * 1e153).covariance / 1e306, z.T @ z / 1000, 1e-10)

"""Cyclic reduction, against a dense solver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import linalg

from expfam_runtime.geometry.solvers.tridiagonal import solve_tridiagonal


def system(count):
    rng = np.random.default_rng(count)
    diagonal = rng.normal(size=(count, 3, 3))
    diagonal = diagonal @ diagonal.swapaxes(1, 2) + 8 * np.eye(3)
    return diagonal, rng.normal(size=(count - 1, 3, 3)), rng.normal(size=(count, 3))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 7, 12])
def test_against_a_dense_solver(count):
    diagonal, above, right = system(count)
    dense = linalg.block_diag(*diagonal)
    for i, block in enumerate(above):
        here, after = slice(3 * i, 3 * i + 3), slice(3 * i + 3, 3 * i + 6)
        dense[here, after], dense[after, here] = block, block.T
    solution, definite = solve_tridiagonal(diagonal, above, right)
    assert definite.all()
    assert_allclose(solution.ravel(), np.linalg.solve(dense, right.ravel()), 1e-11)


def test_an_indefinite_system_gives_a_descent_and_leaves_its_neighbour_alone():
    diagonal, above, right = system(9)
    above[3] = 0
    expected, _ = solve_tridiagonal(diagonal[:4], above[:3], right[:4])
    diagonal[4:] *= -1
    solution, definite = solve_tridiagonal(diagonal, above, right)
    assert_allclose(solution[:4], expected, 1e-12)
    assert definite[:4].all() and not definite[4:].all()
    assert np.sum(solution[4:] * right[4:]) > 0

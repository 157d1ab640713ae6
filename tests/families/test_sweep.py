"""The first rounds of the accuracy sweep. `python -m benchmarks.accuracy` runs the whole."""

import pytest

import expfam as ef
from support import sweep
from support.catalog import every_family

each_operation = pytest.mark.parametrize("operation", sweep.OPERATIONS)


def assert_ten_digits(pairs, long):
    results = sweep.outcomes(ef, pairs, long)
    misses = [text for error, text in results if not error <= sweep.TOLERANCE]
    assert not misses, "\n".join(misses)


@every_family
@each_operation
def test_ten_digits(name, operation):
    assert_ten_digits(sweep.cases(name, operation, rounds=4), long=False)


@pytest.mark.parametrize("name", ["Binomial", "Gamma", "Dirichlet"])
@each_operation
def test_blocks_tables_and_grids(name, operation):
    assert_ten_digits(sweep.cases(name, operation, rounds=2), long=True)


@pytest.mark.parametrize(
    "name", ["Categorical", "Dirichlet", "DiagonalNormal", "MultivariateNormal"]
)
@each_operation
def test_long_vectors(name, operation):
    if pairs := sweep.cases(
        name, operation, 2, [sweep.ROLLED]
    ):  # Twelve rows may have no estimate.
        assert_ten_digits(pairs, long=False)

"""The first rounds of the accuracy sweep. `python -m benchmarks.accuracy` runs the whole."""

import pytest

import expfam as ef
from support import sweep
from support.catalog import every_family


@every_family
@pytest.mark.parametrize("operation", sweep.OPERATIONS)
def test_ten_digits(name, operation):
    results = sweep.outcomes(ef, sweep.cases(name, operation, rounds=4))
    misses = [text for error, text in results if not error <= sweep.TOLERANCE]
    assert not misses, "\n".join(misses)

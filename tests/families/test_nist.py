"""The NumAcc sets of the NIST Statistical Reference Datasets, against their certified values."""

from functools import reduce
from operator import add

import numpy as np
import pytest

import expfam as ef
from support import oracles


def alternating(whole):
    """The value whole.2, and then 500 pairs of whole.1 and whole.3."""
    return np.array([float(f"{whole}.{tenths}") for tenths in [2] + [1, 3] * 500])


# The data, the certified mean and standard deviation, and how well float64 holds the latter.
SETS = {
    "NumAcc1": (np.array([10000001.0, 10000003.0, 10000002.0]), 10000002, 1, 1e-14),
    "NumAcc2": (alternating(1), 1.2, 0.1, 1e-14),
    "NumAcc3": (alternating(1000000), 1000000.2, 0.1, 1e-9),
    "NumAcc4": (alternating(10000000), 10000000.2, 0.1, 1e-8),
}


@pytest.mark.parametrize("label", SETS)
@pytest.mark.parametrize("piece", [None, 2, 97], ids=["whole", "in pairs", "in pieces"])
def test_certified_values(label, piece):
    x, mean, deviation, reachable = SETS[label]
    if piece is None:
        estimate = ef.Normal.fit(x)
    else:
        pieces = np.split(x, range(piece, len(x), piece))
        estimate = reduce(add, map(ef.Normal.summarize, pieces)).fit()
    unbiased = estimate.variance * len(x) / (len(x) - 1)
    assert estimate.mean == pytest.approx(mean, rel=1e-14)
    assert np.sqrt(unbiased) == pytest.approx(deviation, rel=reachable, abs=0)
    assert oracles.relative_error(estimate.variance, oracles.fit("Normal", x)["variance"]) < 1e-12

"""Every kind of source yields the same rows."""

import operator
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from expfam_runtime.fitting.sources import open_rows

X = np.arange(60.0).reshape(20, 3)
WEIGHTS = np.arange(20) + 0.5


def filtered(array, chunk):
    """The same rows, in chunks of unknown sizes, one of which is empty."""
    padded = da.from_array(
        np.concatenate([array[:chunk], -1 - array[:chunk], array[chunk:]]), chunk
    )
    return padded[(padded if array.ndim == 1 else padded[:, 0]) >= 0]


SOURCES = {
    "arrays": lambda: (X, WEIGHTS),
    "lists": lambda: (X.tolist(), WEIGHTS.tolist()),
    "lazy weights": lambda: (X, da.from_array(WEIGHTS, 3)),
    "lazy rows": lambda: (da.from_array(X, (3, 3)), WEIGHTS),
    "split columns": lambda: (da.from_array(X, (7, 2)), da.from_array(WEIGHTS, 4)),
    "unknown sizes": lambda: (filtered(X, 6), filtered(WEIGHTS, 4)),
}


def listed(x, weights, first):
    return [
        (first + i, *row, weight) for i, (row, weight) in enumerate(zip(x, weights, strict=True))
    ]


@pytest.mark.parametrize("kind", SOURCES)
def test_each_row_comes_once_in_order_with_its_number_and_weight(kind):
    source = open_rows(*SOURCES[kind]())
    assert source.shape == X.shape
    assert source.reduce(listed, operator.add) == listed(X, WEIGHTS, 0)
    for rows in ([19, 0, 7, 7, 6], []):
        x, weights = source.take(rows)
        assert_array_equal(x, X[rows], strict=True)
        assert_array_equal(weights, WEIGHTS[rows], strict=True)


def test_unknown_sizes_stay_unknown_in_the_callers_array():
    x = filtered(X, 6)
    open_rows(x)
    assert np.isnan(x.shape[0])


def test_a_memory_map_is_not_copied(tmp_path):
    mapped = np.memmap(tmp_path / "x", np.float32, "w+", shape=(9,))
    assert open_rows(mapped).reduce(lambda x, *_: np.shares_memory(x, mapped), operator.and_)


def test_the_earliest_refusal_is_raised():
    def refuse(x, weights, first):
        if first:
            raise ValueError(f"row {first}")

    with pytest.raises(ValueError, match=r"^row 3$"):
        open_rows(da.from_array(X, 3)).reduce(refuse, operator.add)


@pytest.mark.parametrize("x", [X, da.from_array(X, 3)])
def test_weights_of_another_length_are_refused(x):
    with pytest.raises(ValueError, match="one entry for each of the 20 rows"):
        open_rows(x, da.ones(19))


def test_plain_arrays_do_not_load_dask():
    code = "import sys, expfam; expfam.Normal.fit([1, 2]); sys.exit('dask' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)

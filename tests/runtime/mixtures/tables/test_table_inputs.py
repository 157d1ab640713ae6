"""Tables in the forms that users have them."""

import pickle
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import expfam as ef
from expfam.sklearn import MixtureModel

pytestmark = pytest.mark.filterwarnings("error")

FRAME = pd.DataFrame({"visits": [0, 1, 0, 14, 11, 12], "owner": [True, None, True] + [False] * 3})
COLUMNS = {"visits": ef.Poisson, "owner": ef.Bernoulli}
PETS = ["cat", "dog", "cat", "cat"]


@pytest.mark.parametrize(
    "x", [PETS, np.array(PETS), pd.Series(PETS), pl.Series("pet", PETS), [3, 7, 3, 3]], ids=repr
)
def test_categories_need_no_frame(x):
    assert_allclose(ef.fit_mixture(ef.Categorical, x, 1).mixture.pdf(x), [0.75, 0.25, 0.75, 0.75])


def test_a_matrix_of_codes_is_a_table_but_a_mistake_in_one_hot_rows_is_not():
    codes = np.array([[1, 1], [1, 2], [2, 2], [1, 2]])
    found = ef.fit_mixture(ef.Categorical, codes, 1).log_likelihood
    assert_allclose(found, 6 * np.log(0.75) + 2 * np.log(0.25))
    with pytest.raises(ef.InputError, match="row 20"):
        ef.fit_mixture(ef.Categorical, [[1, 0], [0, 1]] * 10 + [[2, 0]], 1)


def test_booleans_that_dask_turns_into_text_are_the_same_categories():
    lazy = dd.from_pandas(FRAME, 2)
    eager, fitted = (ef.fit_mixture(COLUMNS, x, 2, missing=True).mixture for x in (FRAME, lazy))
    assert_allclose(eager.logpdf(lazy), eager.logpdf(FRAME))
    assert_allclose(fitted.logpdf(FRAME), eager.logpdf(FRAME), atol=1e-6)


def test_one_row_and_decimals_are_read():
    mixture = ef.fit_mixture(COLUMNS, FRAME, 2, missing=True).mixture
    for row in (FRAME.iloc[3], {"owner": False, "visits": Decimal(14)}):
        assert_allclose(mixture.logpdf(row), mixture.logpdf(FRAME)[3:4])
    with pytest.raises(ef.InputError, match="not a table"):
        mixture.labels({"visits": [1, 2], "owner": [True]})


def test_one_sparse_row_is_one_point():
    mixture, x = ef.Mixture(ef.Poisson(rate=[[1, 5], [9, 2]])), np.array([[0, 4], [7, 0]])
    assert_allclose(mixture.logpdf(sparse.coo_array(x[1])), mixture.logpdf(x[1]))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_weights_may_name_a_column_for_one_family(frame):
    x = frame({"days": [3, 1], "deaths": [0, 8]})
    assert_allclose(ef.fit_mixture(ef.Poisson, x, 1, "days").mixture.mean, [2])
    assert_allclose(ef.bregman_clustering(ef.Poisson, x, 1, "days").centres.rate, [[2]])


def test_an_estimator_of_a_table_can_be_pickled():
    model = MixtureModel(COLUMNS, 2, missing=True).fit(FRAME)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(FRAME), [0, 0, 0, 1, 1, 1])


def test_a_single_category_sets_no_cluster_apart():
    members = {"pet": ef.Categorical(p=[[1.0], [1.0]])}
    assert ef.TableMixture(members).describe().traits(0) == []

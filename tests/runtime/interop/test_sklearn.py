"""The scikit-learn estimator."""

import importlib
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import expfam as ef
from expfam_runtime.interop import sklearn as estimator
from expfam_runtime.interop.sklearn import MixtureModel

TRUTH = ef.Mixture(ef.MultivariateNormal(mean=[[0, 0], [5, 3]], covariance=np.eye(2) + 0.4))
X, LABELS = TRUTH.sample_with_labels(300, rng=0)
NO_ESTIMATE = {"check_sample_weight_equivalence_on_dense_data": "15 rows of 30 columns are flat"}
NOT_WHOLE = dict.fromkeys(
    [*NO_ESTIMATE, "check_sample_weight_equivalence_on_sparse_data"],
    "it passes fractions, whatever the tags say",
) | dict.fromkeys(
    ["check_estimator_sparse_array", "check_estimator_sparse_matrix"],
    "it takes anything with predict_proba for a classifier",
)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("family", "failing"),
    [
        (ef.Normal, {}),
        (ef.Exponential, {}),
        (ef.Poisson, NOT_WHOLE),
        (ef.MultivariateNormal, NO_ESTIMATE),
    ],
)
def test_the_checks_of_scikit_learn(family, failing):
    check_estimator(MixtureModel(family), expected_failed_checks=failing)


def test_it_agrees_with_the_mixture_of_scikit_learn():
    ours = MixtureModel(ef.MultivariateNormal, 2).fit(X)
    theirs = GaussianMixture(2, reg_covar=0, tol=1e-14, means_init=TRUTH.components.mean).fit(X)
    for method in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-5)
    assert [part.shape for part in ours.sample(7)] == [(7, 2), (7,)]


def test_a_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), MixtureModel(ef.Normal, n_init=2))
    grid = {
        "mixturemodel__family": [ef.Normal, ef.MultivariateNormal],
        "mixturemodel__n_components": [1, 2],
    }
    search = GridSearchCV(pipeline, grid, cv=2).fit(X)
    assert list(search.best_params_.values()) == [ef.MultivariateNormal, 2]
    assert (search.predict(X) == LABELS).mean() > 0.95


def test_one_column_with_weights_and_fixed_parameters():
    x, counts = np.arange(7)[:, None], [30, 25, 9, 4, 10, 22, 20]
    model = MixtureModel(ef.Binomial, range(1, 3), fixed={"n": 6}, random_state=None)
    assert_array_equal(model.fit_predict(x, sample_weight=counts)[[0, -1]], [0, 1])
    assert_allclose(model.bic(x, counts), model.bic(x.repeat(counts, axis=0)))
    assert model.mixture_.cdf(6) == 1 and model.sample(3)[0].shape == (3, 1)


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[sklearn\]"'):
        importlib.reload(estimator)


def test_a_failed_fit_leaves_the_model_unfitted():
    model = MixtureModel(ef.Beta)
    for _ in range(2):
        with pytest.raises(ef.InputError):
            model.fit([[0.5, 0.1], [2.0, 0.2]])
        with pytest.raises(NotFittedError):
            model.predict([[0.5, 0.5]])
        model.fit([[0.2], [0.6]])


def test_the_convergence_warning_is_that_of_both_libraries():
    with pytest.warns(ConvergenceWarning) as caught:
        MixtureModel(ef.Normal, 3, max_iter=1, tol=0).fit(X)
    assert [(issubclass(w.category, ef.ConvergenceWarning), w.filename) for w in caught] == [
        (True, __file__)
    ]

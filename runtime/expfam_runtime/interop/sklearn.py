"""`fit_mixture` as a scikit-learn estimator."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import log
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime import errors
from expfam_runtime.arithmetic import Array
from expfam_runtime.core.frames import names_of
from expfam_runtime.core.sparse import is_sparse
from expfam_runtime.extras import require
from expfam_runtime.family import Family
from expfam_runtime.fitting.sources import require_paired
from expfam_runtime.interop import sklearn_inputs as inputs
from expfam_runtime.mixtures.learning.checks import are_counts
from expfam_runtime.mixtures.learning.fit import fit_mixture
from expfam_runtime.mixtures.learning.options import observations
from expfam_runtime.mixtures.learning.result import NO_SAMPLE_SIZE, MixtureFit
from expfam_runtime.mixtures.learning.tables.frames import as_table
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.mixtures.tables.mixture import TableMixture

if not TYPE_CHECKING:
    require("sklearn", "sklearn", "MixtureModel")

from sklearn import exceptions
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A filter for either library's class catches it."""


class MixtureModel(DensityMixin, BaseEstimator):
    """A mixture of any family, with the methods of scikit-learn's own mixtures.

    A scalar family takes the columns of X as independent within each component.

    Parameters
    ----------
    family : type or dict
        The class of the components, or for a frame a dict of them, as in `fit_mixture`.
    n_components : int or iterable of int, default 1
        Their number, or several to choose from by BIC.
    fixed : dict, optional
        The family's fixed parameters by name.
    n_init, max_iter, tol : optional
        As in `fit_mixture`; None leaves its default.
    missing : bool, default False
        Whether missing values are integrated out.
    smoothing : float or "auto"
        The weight of the prior in `fit_mixture`. "auto" is 1 for any columns whose fit could rule
        out a held-out row, such as counts and categories, and else 0.
    sample_size : float, optional
        The number of observations in `fit`, if `sample_weight` does not count them.
    random_state : int, RandomState or None, default 0
        The seed; None takes NumPy's global generator.

    Attributes
    ----------
    mixture_ : Mixture or TableMixture
        The fit. `components_` and `weights_` are its parts.
    result_ : MixtureFit
        All that `fit_mixture` returned. `converged_` and `n_iter_` are from there.

    Examples
    --------
    >>> X = [[0], [1], [2], [1], [28], [30], [32]]
    >>> MixtureModel(ef.Poisson, n_components=[1, 2]).fit(X).weights_.round(2)
    array([0.57, 0.43])
    """

    def __init__(
        self,
        family: type[Family] | Mapping[Any, Any],
        n_components: int | Iterable[int] = 1,
        *,
        fixed: Mapping[str, ArrayLike] | None = None,
        n_init: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        missing: bool = False,
        smoothing: float | Literal["auto"] = "auto",
        sample_size: float | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.family = family
        self.n_components = n_components
        self.fixed = fixed
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.missing = missing
        self.smoothing = smoothing
        self.sample_size = sample_size
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs.declare(tags.input_tags, self.family, self.missing)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "mixture_")

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the mixture.

        Parameters
        ----------
        X : array_like, frame or sparse matrix
            A row for each observation.
        y : None
            Ignored.
        sample_weight : array_like, optional
            One for each row.

        Returns
        -------
        MixtureModel
            This estimator.

        Examples
        --------
        >>> MixtureModel(ef.Poisson).fit([[1], [2], [6]]).components_.rate.round(6)
        array([3.])
        """
        self.__dict__.pop("mixture_", None)  # A fit that fails leaves the model unfitted.
        family, names = as_table(self.family, X), names_of(X)
        automatic = isinstance(self.smoothing, str) and self.smoothing == "auto"
        if isinstance(family, Mapping):
            x = validate_data(self, X, skip_check_array=True)
            if automatic:
                family = {key: inputs.smoothed(key, entry) for key, entry in family.items()}
        else:
            X, sample_weight = inputs.paired(X, sample_weight)
            if self.fixed and hasattr(family, "definition"):
                require_paired(family.definition, X, None, self.fixed)
            # A row of weight 0 is ignored, whatever it holds.
            positive = sample_weight is None and self.__sklearn_tags__().input_tags.positive_only
            x = self._array(
                X, ensure_min_samples=2, ensure_non_negative=positive and not self.missing
            )
            if sample_weight is not None:
                sample_weight = _check_sample_weight(sample_weight, x, ensure_non_negative=True)
        given: dict[str, Any] = {"n_init": self.n_init, "max_iter": self.max_iter, "tol": self.tol}
        given["sample_size"] = self.sample_size
        taken = getattr(getattr(family, "definition", None), "fixed", ())  # A card's names win.
        if "missing" not in taken:
            given["missing"] = self.missing
        if "smoothing" not in taken:
            given["smoothing"] = inputs.smoothing(family, x) if automatic else self.smoothing
        settings: dict[str, Any] = {k: v for k, v in given.items() if v is not None}
        settings.update(self.fixed or {})
        with errors.held_back() as warnings:
            self.result_: MixtureFit = fit_mixture(
                family,
                x,
                self.n_components,
                sample_weight,
                self._seed(),
                **settings,
            )
        for message, kind in warnings:
            errors.warn(message, ConvergenceWarning if kind is errors.ConvergenceWarning else kind)
        self.mixture_: Mixture | TableMixture = self.result_.mixture
        if isinstance(self.mixture_, Mixture) and self.mixture_.event_shape:
            self.mixture_.components._noting(names)
        members = self.mixture_.components  # A table's is a view, which cannot be pickled.
        self.components_ = dict(members) if isinstance(members, Mapping) else members
        self.weights_ = self.mixture_.weights
        self.converged_, self.n_iter_ = self.result_.converged, self.result_.n_iter
        return self

    def _array(self, X: ArrayLike, **checks: Any) -> Any:
        """One column of a scalar family is scalar data, so that the mixture has quantiles."""
        sparse = self.__sklearn_tags__().input_tags.sparse and "csr"
        x = validate_data(
            self, X, accept_sparse=sparse, allow_nd=True, ensure_all_finite="allow-nan", **checks
        )
        if not self.missing:
            inputs.require_whole(x, names_of(X))
        scalar = hasattr(self.family, "definition") and not self.family.definition.support.rank
        if not (scalar and x.shape[1:] == (1,)):
            return x
        return x.toarray()[:, 0] if is_sparse(x) else x[:, 0]

    def _checked(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return X if isinstance(self.mixture_, TableMixture) else self._array(X, reset=False)

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """The most probable component for each row.

        Parameters
        ----------
        X
            As for `fit`.

        Returns
        -------
        ndarray of int
            Of the shape (rows,).

        Examples
        --------
        >>> MixtureModel(ef.Poisson, 2).fit([[0], [1], [30]]).predict([[2], [25]])
        array([0, 1])
        """
        x = self._checked(X)
        return self.mixture_.labels(x)

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.intp]:
        """Fit, and then label the same rows.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        ndarray of int
            Of the shape (rows,).

        Examples
        --------
        >>> MixtureModel(ef.Poisson, 2).fit_predict([[0], [1], [30]])
        array([0, 0, 1])
        """
        return self.fit(X, y, sample_weight).predict(X)

    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability that each row came from each component.

        Parameters
        ----------
        X
            As for `fit`.

        Returns
        -------
        ndarray
            Of the shape (rows, components).

        Examples
        --------
        >>> MixtureModel(ef.Poisson, 2).fit([[0], [1], [30]]).predict_proba([[2]]).round(3)
        array([[1., 0.]])
        """
        x = self._checked(X)
        return self.mixture_.responsibilities(x)

    def score_samples(self, X: ArrayLike) -> Array:
        """The log density of each row.

        Parameters
        ----------
        X
            As for `fit`.

        Returns
        -------
        ndarray
            Of the shape (rows,).

        Examples
        --------
        >>> MixtureModel(ef.Poisson).fit([[1], [2], [6]]).score_samples([[0]]).round(6)
        array([-3.])
        """
        x = self._checked(X)
        return self.mixture_.logpdf(x)

    def _likelihood(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[float, Array]:
        """The mean log density of the rows, and their weights."""
        if isinstance(getattr(self, "mixture_", None), TableMixture):
            sample_weight = inputs.table_weights(X, sample_weight)
        else:
            X, sample_weight = inputs.paired(X, sample_weight)
        logs = self.score_samples(X)
        weights = _check_sample_weight(sample_weight, logs, ensure_non_negative=True)
        return float(weights @ np.where(weights > 0, logs, 0) / weights.sum()), weights

    def _deviance(
        self, X: ArrayLike, sample_weight: ArrayLike | None, sample_size: float | None
    ) -> tuple[float, float]:
        """-2 log L, and the number of observations."""
        mean, weights = self._likelihood(X, sample_weight)
        if sample_size is None and not are_counts(weights):
            raise errors.InputError(NO_SAMPLE_SIZE)
        size = observations(sample_size, None, {}) or float(weights.sum())
        return -2 * mean * size, size

    def score(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> float:
        """The mean log density of the rows, by which a grid search compares models.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        float
            Higher is better.

        Examples
        --------
        >>> round(MixtureModel(ef.Poisson).fit([[1], [2], [6]]).score([[0]]), 6)
        -3.0
        """
        return self._likelihood(X, sample_weight)[0]

    def bic(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, sample_size: float | None = None
    ) -> float:
        """The Bayesian information criterion on some rows: -2 log L + (free parameters) log n.

        Parameters
        ----------
        X, sample_weight
            As for `fit`.
        sample_size : float, optional
            The number of observations, if the weights are not whole numbers.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> round(MixtureModel(ef.Poisson).fit([[1], [2], [6]]).bic([[0], [0]]), 2)
        12.69
        """
        deviance, size = self._deviance(X, sample_weight, sample_size)
        return deviance + self.result_.n_parameters * log(size)

    def aic(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, sample_size: float | None = None
    ) -> float:
        """Akaike's information criterion on some rows: -2 log L + 2 (free parameters).

        Parameters
        ----------
        X, sample_weight, sample_size
            As for `bic`.

        Returns
        -------
        float
            Lower is better.

        Examples
        --------
        >>> round(MixtureModel(ef.Poisson).fit([[1], [2], [6]]).aic([[0], [0]]), 2)
        14.0
        """
        return self._deviance(X, sample_weight, sample_size)[0] + 2 * self.result_.n_parameters

    def sample(self, n_samples: int = 1) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """Draw random rows, with the seed `random_state`.

        Parameters
        ----------
        n_samples : int, default 1
            Their number.

        Returns
        -------
        X : ndarray or frame
            The rows.
        labels : ndarray of int
            The component that each came from.

        Examples
        --------
        >>> MixtureModel(ef.Poisson).fit([[1], [2], [6]]).sample(5)[0].shape
        (5, 1)
        """
        check_is_fitted(self)
        x, labels = self.mixture_.sample_with_labels(n_samples, self._seed())
        return (x[:, None] if len(x.shape) == 1 else x), labels

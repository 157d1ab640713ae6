"""`fit_mixture` as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping
from math import log
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime import errors
from expfam_runtime.arithmetic import Array
from expfam_runtime.extras import require
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import is_lazy, require_same_rows
from expfam_runtime.fitting.sources import read_rows, require_paired
from expfam_runtime.mixtures.learning.checks import are_counts
from expfam_runtime.mixtures.learning.fit import fit_mixture
from expfam_runtime.mixtures.learning.options import observations
from expfam_runtime.mixtures.learning.result import NO_SAMPLE_SIZE

if not TYPE_CHECKING:
    require("sklearn", "sklearn", "MixtureModel")

from sklearn import exceptions
from sklearn.base import BaseEstimator, DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data


def _paired(X: ArrayLike, weights: ArrayLike | None) -> tuple[ArrayLike, ArrayLike | None]:
    """scikit-learn converts rows and weights apart, and ignores their labels."""
    require_same_rows(X, weights)
    lazy = weights is not None and (is_lazy(X) or is_lazy(weights))
    return read_rows(X, weights) if lazy else (X, weights)


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A filter for either library's class catches it."""


class MixtureModel(DensityMixin, BaseEstimator):
    """A mixture of any family, with the methods of scikit-learn's own mixtures.

    A scalar family takes the columns of X as independent within each component.

    Args:
        family: the class of the components.
        n_components: their number, or several to choose from by BIC.
        fixed: the family's fixed parameters by name.
        n_init: as in `fit_mixture`, like `max_iter` and `tol`; None leaves its default.
        sample_size: the number of observations in `fit`, if `sample_weight` does not count them.
        random_state: a seed, a `RandomState`, or None for NumPy's global one.

    Attributes:
        mixture_: the fitted `Mixture`; `components_` and `weights_` are its parts.
        result_: all that `fit_mixture` returned.
    """

    def __init__(
        self,
        family: type[Family],
        n_components: int | Iterable[int] = 1,
        *,
        fixed: Mapping[str, ArrayLike] | None = None,
        n_init: int | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        sample_size: float | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.family = family
        self.n_components = n_components
        self.fixed = fixed
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.sample_size = sample_size
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if definition := getattr(self.family, "definition", None):
            entries = getattr(definition.support, "entries", definition.support)
            lower = getattr(entries, "lower", -1)
            tags.input_tags.positive_only = not callable(lower) and lower >= 0
            # This is scikit-learn's only way to ask for whole numbers.
            tags.input_tags.categorical = definition.support.integer
            tags.input_tags.three_d_array = definition.support.rank == 2
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "mixture_")

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows of X. `y` is ignored."""
        self.__dict__.pop("mixture_", None)  # A fit that fails leaves the model unfitted.
        X, sample_weight = _paired(X, sample_weight)
        if self.fixed and hasattr(self.family, "definition"):
            require_paired(self.family.definition, X, None, self.fixed)
        # A row of weight 0 is ignored, whatever it holds.
        positive = sample_weight is None and self.__sklearn_tags__().input_tags.positive_only
        x = validate_data(
            self, X, allow_nd=True, ensure_min_samples=2, ensure_non_negative=positive
        )
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, x, ensure_non_negative=True)
        given: dict[str, Any] = {"n_init": self.n_init, "max_iter": self.max_iter, "tol": self.tol}
        given["sample_size"] = self.sample_size
        settings: dict[str, Any] = {k: v for k, v in given.items() if v is not None}
        settings.update(self.fixed or {})
        with errors.held_back() as warnings:
            self.result_ = fit_mixture(
                self.family,
                self._points(x),
                self.n_components,
                sample_weight,
                self._seed(),
                **settings,
            )
        for message, kind in warnings:
            errors.warn(message, ConvergenceWarning if kind is errors.ConvergenceWarning else kind)
        self.mixture_ = self.result_.mixture
        self.components_, self.weights_ = self.mixture_.components, self.mixture_.weights
        self.converged_, self.n_iter_ = self.result_.converged, self.result_.n_iter
        return self

    def _points(self, x: NDArray[Any]) -> NDArray[Any]:
        """One column of a scalar family is scalar data, so that the mixture has quantiles."""
        scalar = hasattr(self.family, "definition") and not self.family.definition.support.rank
        return x[:, 0] if scalar and x.shape[1:] == (1,) else x

    def _checked(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        return self._points(validate_data(self, X, allow_nd=True, reset=False))

    def predict(self, X: ArrayLike) -> NDArray[np.intp]:
        """The most probable component for each row."""
        x = self._checked(X)
        return self.mixture_.labels(x)

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> NDArray[np.intp]:
        """Fit, and then label the same rows."""
        return self.fit(X, y, sample_weight).predict(X)

    def predict_proba(self, X: ArrayLike) -> Array:
        """The probability of each component for each row."""
        x = self._checked(X)
        return self.mixture_.responsibilities(x)

    def score_samples(self, X: ArrayLike) -> Array:
        """The log density of each row."""
        x = self._checked(X)
        return self.mixture_.logpdf(x)

    def _likelihood(self, X: ArrayLike, sample_weight: ArrayLike | None) -> tuple[float, Array]:
        """The mean log density of the rows, and their weights."""
        X, sample_weight = _paired(X, sample_weight)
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
        """The mean log density of the rows."""
        return self._likelihood(X, sample_weight)[0]

    def bic(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, sample_size: float | None = None
    ) -> float:
        """-2 log L + (free parameters) log n on these rows; lower is better."""
        deviance, size = self._deviance(X, sample_weight, sample_size)
        return deviance + self.result_.n_parameters * log(size)

    def aic(
        self, X: ArrayLike, sample_weight: ArrayLike | None = None, sample_size: float | None = None
    ) -> float:
        """-2 log L + 2 (free parameters) on these rows; lower is better."""
        return self._deviance(X, sample_weight, sample_size)[0] + 2 * self.result_.n_parameters

    def sample(self, n_samples: int = 1) -> tuple[NDArray[Any], NDArray[np.intp]]:
        """Random rows, and the component that each came from."""
        check_is_fitted(self)
        x, labels = self.mixture_.sample_with_labels(n_samples, self._seed())
        return (x[:, None] if x.ndim == 1 else x), labels

"""`fit_mixture` as a scikit-learn estimator."""

from collections.abc import Iterable, Mapping
from math import log
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime import errors
from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import Sphere
from expfam_runtime.core.frames import names_of
from expfam_runtime.core.sparse import is_sparse
from expfam_runtime.extras import require
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import is_lazy, require_same_rows
from expfam_runtime.fitting.coordinates import entries_of
from expfam_runtime.fitting.sources import read_rows, require_paired
from expfam_runtime.mixtures.learning.checks import are_counts
from expfam_runtime.mixtures.learning.fit import fit_mixture
from expfam_runtime.mixtures.learning.options import observations
from expfam_runtime.mixtures.learning.result import NO_SAMPLE_SIZE, MixtureFit
from expfam_runtime.mixtures.learning.tables.frames import as_table
from expfam_runtime.mixtures.learning.tables.inputs import family_and_options
from expfam_runtime.mixtures.mixture import Mixture
from expfam_runtime.mixtures.rows import PASS_MISSING
from expfam_runtime.mixtures.tables.mixture import TableMixture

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


def _has_limits(family: Any) -> bool:
    """Whether a member can give the probability 0 to a point of the support."""
    if not (definition := getattr(family, "definition", None)):
        return False
    support, ranges = definition.support, map(entries_of, definition.parameters.values())
    masses = support.integer or bool(getattr(support, "atoms", ()))
    return masses and any(entries is not None and any(entries.closed) for entries in ranges)


def _smoothed(key: Any, entry: Any) -> Any:
    family, own = family_and_options(key, entry)
    wanted = _has_limits(family) and "smoothing" not in family.definition.domains
    return family, ({"smoothing": 1.0} if wanted else {}) | own


class ConvergenceWarning(errors.ConvergenceWarning, exceptions.ConvergenceWarning):
    """A filter for either library's class catches it."""


class MixtureModel(DensityMixin, BaseEstimator):
    """A mixture of any family, with the methods of scikit-learn's own mixtures.

    A scalar family takes the columns of X as independent within each component.

    Args:
        family: the class of the components, or for a frame a dict of them, as in `fit_mixture`.
        n_components: their number, or several to choose from by BIC.
        fixed: the family's fixed parameters by name.
        n_init: as in `fit_mixture`, like `max_iter` and `tol`; None leaves its default.
        missing: whether missing values are integrated out.
        smoothing: the weight of the prior in `fit_mixture`. "auto" is 1 for any columns whose fit
            could rule out a held-out row, such as counts and categories, and else 0.
        sample_size: the number of observations in `fit`, if `sample_weight` does not count them.
        random_state: a seed, a `RandomState`, or None for NumPy's global one.

    Attributes:
        mixture_: the fitted `Mixture`; `components_` and `weights_` are its parts.
        result_: all that `fit_mixture` returned.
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
        tags.input_tags.allow_nan = bool(self.missing)
        tags.input_tags.string = isinstance(self.family, Mapping)
        if definition := getattr(self.family, "definition", None):
            entries = getattr(definition.support, "entries", definition.support)
            lower = getattr(entries, "lower", -1)
            tags.input_tags.positive_only = not callable(lower) and lower >= 0
            # This is scikit-learn's only way to ask for whole numbers.
            tags.input_tags.categorical = definition.support.integer
            tags.input_tags.three_d_array = definition.support.rank == 2
            # scikit-learn's checks of sparse input take any `predict_proba` for a classifier's, so
            # it is declared only where it is usual: for counts and for directions.
            support = definition.support
            tags.input_tags.sparse = support.integer or isinstance(support, Sphere)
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
        family, names = as_table(self.family, X), names_of(X)
        if isinstance(family, Mapping):
            x = validate_data(self, X, skip_check_array=True)
            if self.smoothing == "auto":
                family = {key: _smoothed(key, entry) for key, entry in family.items()}
        else:
            X, sample_weight = _paired(X, sample_weight)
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
            given["smoothing"] = self._smoothing(family, x)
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
        self.components_, self.weights_ = self.mixture_.components, self.mixture_.weights
        self.converged_, self.n_iter_ = self.result_.converged, self.result_.n_iter
        return self

    def _smoothing(self, family: Any, x: Any) -> Any:
        if not (isinstance(self.smoothing, str) and self.smoothing == "auto"):
            return self.smoothing
        # In a single column, what one component rules out is left to the others.
        if isinstance(family, Mapping) or (x.ndim == 1 and np.nanmin(x) < np.nanmax(x)):
            return None
        return float(_has_limits(family))

    def _array(self, X: ArrayLike, **checks: Any) -> Any:
        """One column of a scalar family is scalar data, so that the mixture has quantiles."""
        sparse = self.__sklearn_tags__().input_tags.sparse and "csr"
        x = validate_data(
            self, X, accept_sparse=sparse, allow_nd=True, ensure_all_finite="allow-nan", **checks
        )
        if not self.missing and np.isnan(x.data if is_sparse(x) else x).any():
            row, column = (int(axis[0]) for axis in (x != x).nonzero()[:2])
            name = (names_of(X) or range(x.shape[1]))[column]
            raise errors.InputError(f"X has NaN in row {row}, column {name!r}; {PASS_MISSING}")
        scalar = hasattr(self.family, "definition") and not self.family.definition.support.rank
        if not (scalar and x.shape[1:] == (1,)):
            return x
        return x.toarray()[:, 0] if is_sparse(x) else x[:, 0]

    def _checked(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        return X if isinstance(self.mixture_, TableMixture) else self._array(X, reset=False)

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
        if not isinstance(getattr(self, "mixture_", None), TableMixture):
            X, sample_weight = _paired(X, sample_weight)
        elif isinstance(sample_weight, str) or is_lazy(sample_weight):
            column = X[sample_weight] if isinstance(sample_weight, str) else sample_weight  # type: ignore[index, call-overload]
            sample_weight = np.asarray(column)
        else:
            require_same_rows(X, sample_weight)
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
        return (x[:, None] if len(x.shape) == 1 else x), labels

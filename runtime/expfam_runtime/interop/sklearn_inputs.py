"""What `MixtureModel` makes of a family: the input that it takes, and its smoothing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.core.domains import Sphere
from expfam_runtime.core.sparse import is_sparse
from expfam_runtime.errors import InputError
from expfam_runtime.fitting.arrays import is_lazy, require_same_rows
from expfam_runtime.fitting.coordinates import entries_of
from expfam_runtime.fitting.sources import read_rows
from expfam_runtime.mixtures.learning.tables.inputs import family_and_options
from expfam_runtime.mixtures.rows import PASS_MISSING


def paired(X: ArrayLike, weights: ArrayLike | None) -> tuple[ArrayLike, ArrayLike | None]:
    """scikit-learn converts rows and weights apart, and ignores their labels."""
    require_same_rows(X, weights)
    lazy = weights is not None and (is_lazy(X) or is_lazy(weights))
    return read_rows(X, weights) if lazy else (X, weights)


def table_weights(X: Any, weights: Any) -> Any:
    """The weights of a table's rows, which may be the name of a column."""
    if isinstance(weights, str) or is_lazy(weights):
        return np.asarray(X[weights] if isinstance(weights, str) else weights)
    require_same_rows(X, weights)
    return weights


def require_whole(x: Any, names: Any) -> None:
    """Raise an InputError for the first NaN, in the words that scikit-learn's checks look for."""
    if np.isnan(x.data if is_sparse(x) else x).any():
        row, column = (int(axis[0]) for axis in (x != x).nonzero()[:2])
        name = (names or range(x.shape[1]))[column]
        raise InputError(f"X has NaN in row {row}, column {name!r}; {PASS_MISSING}")


def _has_limits(family: Any) -> bool:
    """Whether a member can give the probability 0 to a point of the support."""
    if not (definition := getattr(family, "definition", None)):
        return False
    support, ranges = definition.support, map(entries_of, definition.parameters.values())
    masses = support.integer or bool(getattr(support, "atoms", ()))
    return masses and any(entries is not None and any(entries.closed) for entries in ranges)


def smoothed(key: Any, entry: Any) -> Any:
    """The entry for one column of a table, with the automatic smoothing unless it has its own."""
    family, own = family_and_options(key, entry)
    wanted = _has_limits(family) and "smoothing" not in family.definition.domains
    return family, ({"smoothing": 1.0} if wanted else {}) | own


def smoothing(family: Any, x: Any) -> float | None:
    """The weight of a prior under which every held-out row has a finite score."""
    # In a single column, what one component rules out is left to the others.
    if isinstance(family, Mapping) or (x.ndim == 1 and np.nanmin(x) < np.nanmax(x)):
        return None
    return float(_has_limits(family))


def declare(input_tags: Any, family: Any, missing: bool) -> None:
    """Fill in scikit-learn's `InputTags`."""
    input_tags.allow_nan = bool(missing)
    input_tags.string = isinstance(family, Mapping)
    if definition := getattr(family, "definition", None):
        entries = getattr(definition.support, "entries", definition.support)
        lower = getattr(entries, "lower", -1)
        input_tags.positive_only = not callable(lower) and lower >= 0
        # This is scikit-learn's only way to ask for whole numbers.
        input_tags.categorical = definition.support.integer
        input_tags.three_d_array = definition.support.rank == 2
        # scikit-learn's checks of sparse input take any `predict_proba` for a classifier's, so
        # it is declared only where it is usual: for counts and for directions.
        support = definition.support
        input_tags.sparse = support.integer or isinstance(support, Sphere)

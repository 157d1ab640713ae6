"""Column names: a model that was fitted to a data frame finds its columns by name in another."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from expfam_runtime.errors import InputError

Names: TypeAlias = tuple[Hashable, ...]

_MOST_LISTED = 8


def columns_of(x: Any) -> list[Any] | None:
    """The labels of the columns of a pandas, Dask, Polars or Arrow frame; None for all else."""
    if type(x) is np.ndarray:
        return None
    library = type(x).__module__.partition(".")[0]
    if library == "pyarrow":
        return getattr(x, "column_names", None)
    if library == "polars":
        return list(x.collect_schema()) if hasattr(type(x), "collect_schema") else None
    return x.columns.tolist() if hasattr(type(x), "columns") and hasattr(x, "iloc") else None


def names_of(x: Any) -> Names | None:
    """The names to keep from x: those of its columns, if it is a frame and no two are alike."""
    labels = columns_of(x)
    return tuple(labels) if labels and len(set(labels)) == len(labels) else None


def listed(names: Iterable[Any]) -> str:
    """The first few names, for a message."""
    shown = [repr(name) for name in names]
    more = f" and {len(shown) - _MOST_LISTED} more" if len(shown) > _MOST_LISTED else ""
    return ", ".join(shown[:_MOST_LISTED]) + more


def require_columns(labels: Sequence[Any], names: Iterable[Hashable]) -> None:
    """Raise a ValueError unless each name is that of exactly one column."""
    present = set(labels)
    if absent := [name for name in names if name not in present]:
        raise InputError(f"x has no column {listed(absent)}; its columns are {listed(labels)}")
    if len(present) < len(labels) and (twice := [n for n in names if labels.count(n) > 1]):
        raise InputError(f"x has more than one column {listed(twice)}")


def by_name(x: Any, names: Names | None) -> Any:
    """The named columns of a frame, or entries of one of its rows, in the order of `names`.

    Anything else goes by position. So does a frame, if its labels or the names merely count
    0, 1, 2, ... and the others are different.
    """
    if names is None or type(x) is np.ndarray:
        return x
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(x, pandas.Series):
        named = x.index.is_unique and len(names) > 1 and all(name in x.index for name in names)
        return x.loc[list(names)] if named else x
    labels = columns_of(x)
    if labels is None or tuple(labels) == names:
        return x
    counting = list(range(len(names)))
    if counting in (labels, list(names)) and not set(names) & set(labels):
        return x
    texts = {str(label): label for label in labels if not isinstance(label, int | float)}
    names = tuple(texts.get(name, name) for name in names)  # type: ignore[call-overload]  # A file has dates as text.
    require_columns(labels, names)
    return x[list(names)] if hasattr(x, "iloc") else x.select(list(names))

"""Turn what users pass into arrays of real numbers."""

import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.errors import ArgumentError, InputError

# Copying this many numbers takes less time than starting a reduction.
_SHORT = 2048


def as_real(value: ArrayLike, name: str) -> NDArray[Any]:
    """An array of any real dtype, with masked entries as NaN.

    An array is not copied or converted, so that a large one can be converted block by block.
    """
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
    if hasattr(value, "tocsr"):
        raise InputError(f"{name} is a sparse matrix, but this call takes only dense arrays")
    try:
        array = np.asarray(value)
        if array.dtype.kind == "O":
            array = _from_objects(value, array)
    except (TypeError, ValueError, OverflowError) as failure:
        raise InputError(f"{name} must be an array of real numbers: {failure}") from None
    if array.dtype.kind not in "fiub":
        raise InputError(f"{name} must be real numbers, not values of type {array.dtype}")
    if isinstance(value, np.ma.MaskedArray) and value.mask.any():
        return np.where(value.mask, np.nan, array)
    if isinstance(value, list | tuple) and _holds_more_than_numbers(value, array.ndim):
        require_same_labels((f"{name}[{i}]", row, 0) for i, row in enumerate(value))
        return np.array([as_real(row, name) for row in value])
    return array


def as_complex(value: Any) -> Any:
    """An array of complex numbers, with masked entries as NaN; None for any other value."""
    if not hasattr(value, "shape") or hasattr(value, "to_numpy"):
        with suppress(ValueError):  # Ragged lists are refused later, by name.
            value = np.asarray(value)
    if getattr(getattr(value, "dtype", None), "kind", "") != "c":
        return None
    return value.filled(np.nan) if isinstance(value, np.ma.MaskedArray) else value


def _holds_more_than_numbers(rows: Any, depth: int) -> bool:
    """Whether nested lists hold arrays with masks or labels, which NumPy drops in joining them."""
    if depth < 2:
        return False
    kinds = set(map(type, rows))
    if kinds - {list, tuple, np.ndarray}:
        return True
    return depth > 2 and any(
        _holds_more_than_numbers(row, depth - 1) for row in rows if type(row) is not np.ndarray
    )


def labels_of(value: object) -> list[Any]:
    """The pandas index of each axis, or None for one that is lazy; no axes, if not labelled."""
    pandas = sys.modules.get("pandas")
    axes = getattr(value, "axes", None)
    if pandas is None or not isinstance(axes, list):
        return []
    return [axis if isinstance(axis, pandas.Index) else None for axis in axes]


def require_equal_labels(first: str, a: Any, second: str, b: Any) -> None:
    """Raise a ValueError if two indexes of one length differ.

    Labels are never used to reorder: an index that merely counts can be a permutation of another
    by chance, so neither the labels nor the positions are sure to be what was meant.
    """
    if a is not None and b is not None and len(a) == len(b) > 1 and not a.equals(b):
        raise InputError(
            f"{first} and {second} have different pandas labels, or the same in another order, so "
            "it is unclear which entries belong together. Use `reindex` to pair them by label, "
            "or `to_numpy` to pair them by position"
        )


def require_same_labels(values: Iterable[tuple[str, object, int]]) -> None:
    """Raise a ValueError if pandas objects disagree on an axis along which they are broadcast.

    Each comes with its name and its rank. The entries of all vectors and matrices share one axis.
    """
    seen: dict[int, tuple[str, Any]] = {}
    for name, value, rank in values:
        axes = labels_of(value)
        batch = max(len(axes) - rank, 0)
        places = dict(enumerate(axes[:batch], -batch)) | ({0: axes[-1]} if rank and axes else {})
        for place, labels in places.items():
            if labels is not None and len(labels) > 1:
                require_equal_labels(*seen.setdefault(place, (name, labels)), name, labels)


def _from_objects(value: Any, array: NDArray[Any]) -> Array:
    """Integers beyond int64, fractions, and pandas' nullable columns arrive as objects."""
    if any(isinstance(entry, str | bytes) for entry in array.flat):
        raise ArgumentError("it holds text")
    if hasattr(value, "isna"):
        array = np.where(np.asarray(value.isna()), np.nan, array)
    return array.astype(np.float64)


def as_float64(value: ArrayLike, name: str) -> Array:
    """A float64 array, which is the input itself if that is one."""
    return as_real(value, name).astype(np.float64, copy=False)


def _is_quick_to_search(values: Array) -> bool:
    """argmin is several times quicker than min on a short array, but may copy it."""
    return values.size <= _SHORT or (values.flags.c_contiguous and values.flags.writeable)


def lowest(values: Array) -> float:
    """The least entry of a non-empty array; NaN if any entry is."""
    return values.item(values.argmin()) if _is_quick_to_search(values) else float(values.min())


def highest(values: Array) -> float:
    """The greatest entry of a non-empty array; NaN if any entry is."""
    return values.item(values.argmax()) if _is_quick_to_search(values) else float(values.max())


def extremes(values: Array) -> tuple[float, float]:
    """The least and the greatest entry of a non-empty array; both NaN if any entry is."""
    if _is_quick_to_search(values):
        return values.item(values.argmin()), values.item(values.argmax())
    return float(values.min()), float(values.max())


def peak(values: Array) -> float:
    """The greatest magnitude in a non-empty array; NaN if any entry is."""
    least, greatest = extremes(values)
    return max(-least, greatest)

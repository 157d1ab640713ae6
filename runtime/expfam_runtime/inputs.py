"""Turn what users pass into arrays of real numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.numerics import Array

# Copying this many numbers takes less time than starting a reduction.
_SHORT = 2048


def as_real(value: ArrayLike, name: str) -> NDArray[Any]:
    """An array of any real dtype, with masked entries as NaN.

    An array is not copied or converted, so that a large one can be converted block by block.
    """
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return value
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
    return array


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

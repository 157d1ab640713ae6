"""Turn the columns of a pandas or Polars frame into numbers, and numbers back into a frame."""

from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.frames import columns_of, require_columns
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.extras import require
from expfam_runtime.fitting.arrays import is_lazy

#: The code of a value that is none of the known categories.
UNSEEN = -1.0
LIBRARIES = ("pandas", "polars", "pyarrow")


def as_frame(x: Any, names: Sequence[Hashable]) -> Any:
    """A frame with these columns. A dict, a matrix or one named row becomes one of pandas."""
    if type(x).__name__ == "Series" and hasattr(x, "to_frame"):
        labelled = hasattr(x, "iloc") and (len(names) > 1 or x.index.dtype.kind == "O")
        is_row = labelled and x.name not in names and set(names) <= set(x.index)
        x = x.to_dict() if is_row else x.to_frame()
    if isinstance(x, Mapping | np.ndarray | list):
        pandas = require("pandas", "pandas", "a table that is not a frame")
        is_row = isinstance(x, Mapping) and all(map(pandas.api.types.is_scalar, x.values()))
        try:
            x = pandas.DataFrame([x] if is_row else x)
        except ValueError as failure:
            raise InputError(f"x is not a table: {failure}") from None
        if x.columns.tolist() == list(range(len(names))) and not set(names) & set(x.columns):
            x.columns = names
    if (labels := columns_of(x)) is None:
        raise ArgumentError(
            f"a family for each column needs a pandas, Polars or Dask frame, not {type(x).__name__}"
        )
    require_columns(labels, names)
    return x.collect() if type(x).__name__ == "LazyFrame" else x


def library_of(frame: Any) -> str:
    """The name of the library in which to return frames like this one."""
    return (
        "pandas"
        if is_lazy(frame) or hasattr(frame, "iloc")
        else type(frame).__module__.split(".")[0]
    )


def _wrapped(frame: Any) -> Any:
    import narwhals

    return narwhals.from_native(frame, eager_only=True)


def _series(frame: Any, name: Hashable) -> Any:
    import narwhals

    if hasattr(frame, "iloc"):  # Other columns may have names that narwhals refuses.
        return narwhals.from_native(frame[name], series_only=True)
    return _wrapped(frame).get_column(name)


def _of_numpy(frame: Any, name: Hashable) -> Any:
    """A pandas column that is one array of numbers, which needs no conversion; or else None."""
    values = frame[name].values if hasattr(frame, "iloc") else None
    return values if type(values) is np.ndarray and values.dtype.kind in "fiu" else None


def is_numeric(frame: Any, name: Hashable) -> bool:
    """Whether a column's type is one of numbers, which excludes booleans and categorical types."""
    frame = frame._meta if is_lazy(frame) else frame
    return _of_numpy(frame, name) is not None or bool(_series(frame, name).dtype.is_numeric())


def holds_text(frame: Any, name: Hashable, categorical: bool = True) -> bool:
    """Whether a column has any value but a number or a boolean, or else a `categorical` type."""
    if is_numeric(frame, name):
        return False
    _, values, declared = _factorised(frame, name)
    return (declared and categorical) or not all(isinstance(value, int | float) for value in values)


def numbers(frame: Any, name: Hashable) -> Array:
    """A column as float64, with NaN for what is missing."""
    import narwhals

    if (array := _of_numpy(frame, name)) is not None:
        return as_float64(array, f"column {name!r}")
    series = _series(frame, name)
    if series.dtype.is_numeric() or series.dtype == narwhals.Boolean:
        return as_float64(series.cast(narwhals.Float64).to_numpy(), f"column {name!r}")
    codes, values, _ = _factorised(frame, name)
    if text := [value for value in values if not isinstance(value, int | float)]:
        raise InputError(
            f"column {name!r} must hold numbers, but it holds {text[0]!r}; convert it, or give it "
            "a family of categories"
        )
    return np.array([*values, np.nan], np.float64).take(np.asarray(codes))


def _plain(value: Any) -> Any:
    """Codes are floats in a column that has gaps, and should be the same in one that has none."""
    value = value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value
    value = float(value) if isinstance(value, Decimal) else value
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _factorised(frame: Any, name: Hashable) -> tuple[Any, list[Any], bool]:
    """Each row's place among the values or -1, the values, and whether the type declares them."""
    import narwhals

    if hasattr(frame, "iloc"):
        column = frame[name]
        declared = column.dtype.name == "category"
        codes, found = (column.cat.codes, column.cat.categories) if declared else column.factorize()
        return np.asarray(codes), [*map(_plain, found.tolist())], declared
    series = _series(frame, name)
    declared, present = series.dtype == narwhals.Enum, ~series.is_null().to_numpy()
    values = list(series.dtype.categories) if declared else None
    if series.dtype.is_float():
        present &= ~np.isnan(series.to_numpy())
        series = series.filter(~series.is_nan().fill_null(True))
    series = series.drop_nulls()
    if declared or series.dtype == narwhals.Categorical:
        series = series.cast(narwhals.String)
    values, codes = values or series.unique().to_list(), np.full(len(present), -1)
    if len(series):
        places = series.replace_strict(values, [*range(len(values))], return_dtype=narwhals.Int64)
        codes[present] = places.to_numpy()
    return codes, [*map(_plain, values)], declared


def _values_in(frame: Any, names: Sequence[Hashable]) -> list[tuple[list[Any], bool]]:
    return [_factorised(frame, name)[1:] for name in names]


def categories_in(frame: Any, names: Sequence[Hashable]) -> dict[Hashable, tuple[Any, ...]]:
    """The categories of some columns: in the order that their type declares, or else sorted."""
    if is_lazy(frame) and names:
        import dask

        read = dask.delayed(_values_in)
        parts = dask.compute(*(read(part, names) for part in frame[list(names)].to_delayed()))
    else:
        parts = (_values_in(frame, names),)
    found = {}
    for name, lists in zip(names, zip(*parts, strict=True), strict=True):
        values = list(dict.fromkeys(value for own, _ in lists for value in own))
        if not all(declared and own == values for own, declared in lists):
            values.sort(key=lambda v: (0, v, "") if isinstance(v, int | float) else (1, 0, str(v)))
        found[name] = tuple(values)
    return found


class Slot(NamedTuple):
    """A column to read, and the categories whose places stand for its values, if it has any."""

    name: Hashable
    categories: tuple[Any, ...] | None = None

    def read(self, frame: Any) -> Array:
        """The column as numbers: NaN if missing, and `UNSEEN` for an unknown category."""
        if self.categories is None:
            return numbers(frame, self.name)
        codes, values, _ = _factorised(frame, self.name)
        # Dask turns a column of objects into text, and a file has the text of dates and the like.
        places: dict[Any, int] = {str(category): i for i, category in enumerate(self.categories)}
        places |= {category: i for i, category in enumerate(self.categories)}
        values = [v if v in places else str(v) for v in values]
        return np.array([*(places.get(value, UNSEEN) for value in values), np.nan]).take(
            np.asarray(codes)
        )

    def written(self, column: Any) -> Any:
        """Numbers without gaps, as the values that they stand for."""
        if self.categories is None:
            return column
        return [self.categories[place] for place in column.astype(np.intp).tolist()]


def value_at(frame: Any, name: Hashable, row: int) -> Any:
    """One entry of a frame."""
    return _plain(_series(frame, name)[row])


def encoded(frame: Any, slots: Sequence[Slot]) -> Any:
    """The columns side by side, as a matrix; for a Dask frame, as a Dask frame of numbers."""
    if is_lazy(frame):
        names = list(dict.fromkeys(slot.name for slot in slots))
        meta = type(frame._meta)(np.empty((0, len(slots))), index=frame._meta.index)
        return frame[names].map_partitions(_Encoder(slots), meta=meta)
    return np.stack([slot.read(frame) for slot in slots], axis=1)


class _Encoder:
    """Encodes a partition, and keeps its index, by which weights are paired with it."""

    def __init__(self, slots: Sequence[Slot]) -> None:
        self.slots = slots

    def __call__(self, frame: Any) -> Any:
        return type(frame)(encoded(frame, self.slots), index=frame.index)


def new_frame(columns: Mapping[Hashable, Any], library: str) -> Any:
    """A frame of the given library or, if that is not installed, of another."""
    import narwhals

    library = next((name for name in (library, *LIBRARIES) if find_spec(name)), library)
    module = require(library, "pandas", "a frame")
    return narwhals.from_dict(columns, backend=module).to_native()  # type: ignore[arg-type]


def filled_in(frame: Any, fillings: Sequence[tuple[Slot, Mask, Array]]) -> Any:
    """A copy of a frame with some entries of some columns replaced, keeping their types.

    A column of whole numbers becomes one of floats if it is given fractions.
    """
    import narwhals

    result = frame.copy() if hasattr(frame, "iloc") else _wrapped(frame)
    for slot, gaps, column in fillings:
        dtype, new = _series(frame, slot.name).dtype, slot.written(column[gaps])
        floats = slot.categories is None and not dtype.is_float()
        floats = floats and bool((column % 1).any() or not dtype.is_numeric())
        if hasattr(frame, "iloc"):
            series = result[slot.name].copy()
            if floats or (slot.categories is not None and gaps.all() and series.dtype.kind == "f"):
                series = type(series)(slot.written(column), index=series.index)
            else:
                if series.dtype.name == "category":
                    lacking = [v for v in dict.fromkeys(new) if v not in series.cat.categories]
                    series = series.cat.add_categories(lacking)
                series.iloc[np.flatnonzero(gaps)] = type(series)(new).astype(series.dtype).array
            result[slot.name] = series
            continue
        values = result.get_column(slot.name).to_list()
        for row, value in zip(np.flatnonzero(gaps).tolist(), map(_plain, new), strict=True):
            values[row] = value
        if floats or dtype.is_float():
            values, dtype = [*map(float, values)], narwhals.Float64 if floats else dtype
        kind = None if dtype == narwhals.Unknown else dtype
        series = narwhals.new_series(str(slot.name), values, kind, backend=result.implementation)
        result = result.with_columns(series)
    return result if hasattr(frame, "iloc") else result.to_native()

"""A mixture of one family at rows that are sparse, lack values, or come with keywords."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.core.frames import columns_of
from expfam_runtime.core.parameters import describe
from expfam_runtime.core.sparse import as_csr, is_sparse
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.fitting.arrays import is_lazy
from expfam_runtime.mixtures.rows import (
    PASS_MISSING,
    component_logs,
    imputed,
    off_limits,
    one_for_each_row,
    shares_from,
)
from expfam_runtime.mixtures.tables import frames


def require_assigned(members: Family, rows: Any, shape: Shape, lost: Mask) -> None:
    """Raise a ValueError for the first row that is `lost`, of rows that came in this shape."""
    if not lost.any():
        return
    row = int(lost.argmax())
    place = f"x[{', '.join(map(str, np.unravel_index(row, shape)))}]" if shape else "x"
    value, hint = rows[[row]].toarray()[0] if is_sparse(rows) else rows[row], ""
    if np.isnan(value).any() and not is_sparse(rows):
        column = int(np.isnan(value).argmax())
        name = f", column {members._names[column] if members._names else column!r}" * value.ndim
        hint = f". As row {row}{name if value.ndim == 1 else ''} is missing, {PASS_MISSING}"
    raise InputError(
        f"{place} is {describe(value)}, which belongs to no component: an observation must be "
        f"{members.definition.support.rule}{hint}"
    )


class IrregularRows:
    """The rows of `x`, under components of positive weight. `read` flattens a dense x to rows."""

    def __init__(
        self,
        members: Family,
        weights: Array,
        x: Any,
        read: Callable[[Any], tuple[Any, Shape]],
        options: Mapping[str, Any],
        missing: bool,
    ) -> None:
        if is_sparse(x):
            rows, shape = as_csr(x.reshape(1, -1) if x.ndim == 1 else x), x.shape[:-1]
        else:
            rows, shape = read(x)
        if rows.shape[1:] != (event := members.batch_shape[1:] + members.event_shape):
            raise InputError(f"x must have rows of shape {event}; its shape is {x.shape}")
        if "missing" not in members.definition.domains:
            options = dict(options)
            missing = options.pop("missing", missing)
        #: Whether they are just points after all.
        self.are_plain = not (options or members._by_row or is_sparse(x) or np.isnan(rows).any())
        self.members, self.log_weights = members, np.log(weights)[:, None]
        self.given, self.shape, self.missing, self.own = x, shape, missing, {}
        self.rows = rows if is_sparse(rows) else rows.astype(np.float64, copy=False)
        batch = (rows.shape[0], *members.batch_shape[1:])
        for name, value in options.items():
            domain = members.definition.fixed.get(name)
            if value is not None:
                value = np.ravel(value) if len(shape) > 1 and np.shape(value) == shape else value
                self.own[name] = one_for_each_row(
                    name, value, x, batch, domain.rank if domain else 0
                )

    def _joint(self) -> Array:
        return component_logs(self.members, self.rows, self.own, self.missing) + self.log_weights

    def _nearly(self, at: Any) -> Array:
        own = {name: value[at] for name, value in self.own.items()}
        logs = component_logs(off_limits(self.members), self.rows[at], own, self.missing)
        return logs + self.log_weights

    @np.errstate(all="ignore")
    def logpdf(self) -> Array:
        """The mixture's log densities."""
        result: Array = np.logaddexp.reduce(self._joint(), axis=0).reshape(self.shape)[()]
        return result

    def shares(self) -> Array:
        """The (rows, k) responsibilities."""
        shares = shares_from(self._joint(), self._nearly)
        require_assigned(self.members, self.rows, self.shape, np.isnan(shares[:, 0]))
        return shares

    def labels(self) -> NDArray[np.intp]:
        """The most probable component for each point."""
        return np.reshape(self.shares().argmax(axis=1), self.shape)

    def imputed(self) -> Any:
        """What was given, with its gaps filled."""
        if is_sparse(self.rows):
            raise InputError("a sparse matrix has no missing values to impute")
        names = self.members._names
        filled = imputed(self.members, self.rows, self.own, self.shares())
        labels = columns_of(self.given)
        if labels is None or is_lazy(self.given):
            return filled.reshape(self.shape + filled.shape[1:])
        slots = map(frames.Slot, names if names and set(names) <= set(labels) else labels)
        columns = zip(slots, np.isnan(self.rows).T, filled.T, strict=True)
        return frames.filled_in(self.given, [column for column in columns if column[1].any()])

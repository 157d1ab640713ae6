"""Rows that each have their own value of a fixed parameter, such as a number of trials."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from math import prod
from typing import Any, TypeVar

import numpy as np

from expfam_runtime.arithmetic import Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.degree import degree
from expfam_runtime.core.inputs import as_real, labels_of, require_same_labels
from expfam_runtime.core.parameters import describe, frozen_copies, layout, require_inside
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.fitting.arrays import is_lazy, require_one_each, require_same_rows
from expfam_runtime.fitting.observations import Observations
from expfam_runtime.fitting.sums import Precision, Terms, sum_rows
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block

T = TypeVar("T")


def axes_of(value: Any, name: str) -> int:
    """The number of axes of an array, which is not computed if it is lazy."""
    return int(value.ndim if hasattr(value, "ndim") else as_real(value, name).ndim)


def by_row(definition: Definition, x: Any, fixed: Mapping[str, Any]) -> tuple[str, ...]:
    """The fixed parameters that, broadcast against x, reach the axis of its rows."""
    axes = {
        name: axes_of(fixed[name], name) - domain.rank
        for name, domain in definition.fixed.items()
        if name in fixed and type(fixed[name]) not in (int, float)
    }
    if max(axes.values(), default=0) <= 0:
        return ()
    batch = axes_of(x, "x") - definition.support.rank
    return tuple(name for name, count in axes.items() if 0 < count == batch)


def can_pool(definition: Definition, names: tuple[str, ...]) -> bool:
    """Whether the likelihood depends on these fixed parameters only through means over the rows.

    So it does if theta is free of them and eta is affine in them: the sum of the rows' eta is then
    that of as many rows with their mean.
    """
    centring = definition.centring
    return (
        degree(definition.source_to_natural, *names) == 0
        and degree(definition.source_to_expectation, *names) <= 1
        and (centring is None or degree(centring.form, *names) == 0)
    )


class Varying:
    """Such rows, with their weights. They stay where they are, and are checked on each pass."""

    def __init__(self, family: Any, x: Any, weights: Any, fixed: Mapping[str, Any]) -> None:
        self.family, definition = family, family.definition
        x = definition.support.as_reals(x)
        self.names = by_row(definition, x, fixed)
        if fixed.keys() != definition.fixed.keys():
            raise ArgumentError(
                f"{family.__name__} needs the fixed parameters: {', '.join(definition.fixed)}; it "
                f"was given: {', '.join(fixed)}. To estimate one while another has a value for "
                "each row, use `expfam.estimate`"
            )
        shared = {k: domain for k, domain in definition.fixed.items() if k not in self.names}
        #: The fixed parameters that all rows share.
        self.shared = frozen_copies(fixed, shared)
        layout(self.shared, shared, definition.dimension)
        columns = {"x": x, **{name: fixed[name] for name in self.names}}
        columns |= {} if weights is None else {"weights": weights}
        self._chunks: Any = None
        if is_lazy(x):
            from expfam_runtime.fitting.chunks import Columns

            self._chunks = Columns(columns, (), wide=self.names)
            self.shape = self._chunks.shape
        else:
            columns = {k: v.compute() if is_lazy(v) else v for k, v in columns.items()}
            self._columns = _arrays(definition, columns)
            self.shape = self._columns["x"].shape
        whole = Observations(definition, np.broadcast_to(0, self.shape), None, self.shared)
        self.batch_shape, self.dimension = whole.batch_shape, whole.context["d"]
        self.context = whole.context

    def map(self, work: Callable[[Observations], T]) -> list[T]:
        """A picklable function's results on each checked block that has any weight, in order."""
        read = partial(_in_blocks, self.family, self.shared, work)
        parts = self._chunks.map(read, {}) if self._chunks else [read(self._columns, {}, 0)]
        return [result for part in parts for result in part]

    def sums(self, terms: Terms, bits: int) -> list[Value]:
        """The total weight and then the sums of the terms; empty if nothing has weight."""
        return reduce(Precision(bits).add, self.map(partial(block_sums, terms, bits)), [])


def block_sums(terms: Terms, bits: int, block: Observations) -> list[Value]:
    """The same for one block."""
    fixed = {name: block.context[name] for name in block.definition.fixed}
    return sum_rows(terms, block, Precision(bits), fixed)


def _arrays(definition: Definition, columns: Mapping[str, Any]) -> dict[str, Any]:
    """Columns that belong together, as arrays with a row for each of x. They are not copied."""
    x, rank = columns["x"], definition.support.rank
    own = [(k, columns[k], domain.rank) for k, domain in definition.fixed.items() if k in columns]
    if labels_of(x):
        require_same_labels([("x", x, rank), *own])
    for name, column, _ in [("x", x, rank), *own]:
        require_same_rows(column, columns.get("weights"), "weights", name)
    arrays = {name: as_real(column, name) for name, column in columns.items()}
    shape = arrays["x"].shape
    if "weights" in arrays:
        require_one_each(arrays["weights"].shape, shape)
    for name, _, _ in own:
        wanted = shape[: len(shape) - rank] + definition.fixed[name].shape(
            definition.support.dimension_of(shape)
        )
        found, event = arrays[name].shape, len(shape) - rank
        columns_fit = all(a in (1, b) for a, b in zip(found[1:event], wanted[1:], strict=False))
        if found[0] != shape[0] or not columns_fit or (rank and found[event:] != wanted[event:]):
            raise InputError(
                f"{name} must have one value, one for each column, or one for each row, with the "
                f"shape {wanted}; its shape is {found}"
            )
    return arrays


def _in_blocks(
    family: Any,
    shared: Mapping[str, Any],
    work: Callable[[Observations], T],
    columns: Mapping[str, Any],
    _: Any,
    first: int,
) -> list[T]:
    definition = family.definition
    arrays = _arrays(definition, columns)

    def read(at: slice) -> list[T]:
        part = {name: column[at] for name, column in arrays.items()}
        block = _checked(definition, shared, part, first + at.start)
        return [work(block)] if len(block) else []

    step = rows_per_block(max(prod(array.shape[1:]) for array in arrays.values()))
    return [result for part in map_blocks(read, len(arrays["x"]), step) for result in part]


@np.errstate(all="ignore")
def _checked(
    definition: Definition, shared: Mapping[str, Any], part: dict[str, Any], first: int
) -> Observations:
    """The rows of positive weight, or a ValueError that names a faulty one."""
    x, weights = part.pop("x"), part.pop("weights", None)
    own = frozen_copies(part, {name: definition.fixed[name] for name in part})
    block = Observations(definition, x, weights, shared, first, own)
    counts = np.ones(len(x), bool) if weights is None else weights != 0
    for name, domain in definition.fixed.items():
        if domain.holds(value := block.context[name], block.context):
            continue
        inside = domain.contains(value, block.context)
        if name not in own and np.ndim(inside) <= len(block.batch_shape):
            require_inside(name, value, domain, block.context)
        if (faulty := ~inside.reshape(len(x), -1).all(axis=1) & counts).any():
            i = int(faulty.argmax())
            shown = describe(value[i] if name in own else value)
            raise InputError(f"{name} must be {domain.rule}, but in row {first + i} it is {shown}")
    if weights is not None or not block.support.holds(
        block.unchecked(slice(None))[0], block.context
    ):
        block.refuse(slice(0, len(x)), "")
    if counts.all():
        return block
    own = {name: value[counts] for name, value in own.items()}
    return Observations(definition, x[counts], weights[counts], shared, first, own)

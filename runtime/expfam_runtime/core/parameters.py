"""Check parameters against their domains, and build members from the other coordinates."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.compiler.kernel import Kernel
from expfam_runtime.core.definition import Definition, Region
from expfam_runtime.core.domains import Context, Domain, Length, PositiveDefinite, Symmetric
from expfam_runtime.core.formula import BlockFormula
from expfam_runtime.core.inputs import as_real, require_same_labels
from expfam_runtime.core.sizes import RECTANGLE, Dimensions, is_symmetric
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block

# Most of a large copy's time goes on page faults, which threads share.
_COPIED_AT_ONCE = 4 * rows_per_block()
# The check of a matrix up to this dimension compiles in a few hundredths of a second.
_SMALL_MATRIX = 6


def _as_parameter(value: ArrayLike, name: str, domain: Domain | None) -> Any:
    """A float64 scalar, or an array that is not yet copied."""
    if isinstance(value, float) or (type(value) is int and abs(value) < 2**63):
        return np.float64(value)
    array = as_real(value, name)
    if array.ndim == 0:
        return np.float64(array)
    return domain.snapped(array) if domain and domain.rank else array


def _frozen(array: Any) -> Any:
    if array.ndim:
        array = array.astype(np.float64, order="C")
        array.setflags(write=False)
    return array


def frozen_copy(value: ArrayLike, name: str, domain: Domain | None = None) -> Any:
    """A float64 copy that nobody can change, snapped to the domain if one is given."""
    return _frozen(_as_parameter(value, name, domain))


def _as_parameters(given: Mapping[str, Any], domains: Mapping[str, Domain]) -> dict[str, Any]:
    values, labelled = {}, 0
    for name, domain in domains.items():
        value = values[name] = _as_parameter(given[name], name, domain)
        labelled += value is not given[name] and value.ndim > 0
    if labelled > 1:
        require_same_labels((name, given[name], domain.rank) for name, domain in domains.items())
    return values


def frozen_copies(given: Mapping[str, ArrayLike], domains: Mapping[str, Domain]) -> dict[str, Any]:
    """Such a copy of each parameter, unless their pandas labels disagree."""
    return {name: _frozen(value) for name, value in _as_parameters(given, domains).items()}


def checked_copies(
    definition: Definition, given: Mapping[str, Any]
) -> tuple[Shape, int | None, dict[str, Any]]:
    """The batch shape, dimension and context of a member with these parameters, if they fit."""
    domains = definition.domains
    context = _as_parameters(given, domains)
    batch, dimension = layout(context, domains, definition.dimension)
    context.setdefault("d", dimension)
    for name, domain in domains.items():
        value = context[name]
        # One call of LAPACK checks a single matrix, and needs no compiling.
        compiles = value.ndim and not (
            value.ndim == domain.rank == 2 and len(value) > _SMALL_MATRIX
        )
        if compiles and (copy := _copy_inside(_copier(definition, name), value)) is not None:
            context[name] = copy
        else:
            value = context[name] = _frozen(value)
            require_inside(name, value, domain, context)
            if domain.rank == 2:
                context[name] = _frozen(symmetrised(value, domain))
    return batch, dimension, context


@cache
def _copier(definition: Definition, name: str) -> Kernel:
    """Copies and checks in one pass. It cannot be compiled if a bound needs another parameter."""
    domain = definition.domains[name]

    def copy(value: Any) -> tuple[list[Any], Any]:
        inside = domain.contains(value, {"d": domain.dimension_of(value.shape)})
        return [symmetrised(value, domain)], np.logical_not(inside)

    return Kernel(copy, [domain.rank])


def _copy_inside(copier: Kernel, value: Any) -> Any:
    """A copy that nobody can change; None unless the kernel finds all of it in its domain."""
    if (plan := copier.plan([value])) is None:
        return None
    copy = np.empty(value.shape)

    def marked(rows: slice) -> bool:
        own = copier.plan([value[rows]])
        return own is None or own([value[rows]], [copy[rows]])[1] is not None

    if value.size <= _COPIED_AT_ONCE:
        doubtful = bool(plan.fill([value], [copy], np.empty(plan.marks, np.uint8)))
    else:
        rows = max(_COPIED_AT_ONCE * len(value) // value.size, 1)
        doubtful = any(map_blocks(marked, len(value), rows))
    copy.setflags(write=False)
    return None if doubtful else copy


def layout(
    values: Mapping[str, Array], domains: Mapping[str, Domain], pinned: int | None = None
) -> tuple[Shape, int | None]:
    """The batch shape and the dimension that the values share."""
    batch: Shape = ()
    dimension, rows, first = pinned, None, ""
    for name, value in values.items():
        rank, shape = domains[name].rank, value.shape
        if type(domains[name]) is Length and value.size:
            require_inside(name, value, domains[name], {})
            dimension = int(value.flat[0])
            if np.any(value != dimension):
                raise InputError(f"{name} must be the same for all members of a batch")
        if rank:
            square = is_symmetric(rank)
            if len(shape) < rank or 0 in shape[-rank:] or (square and shape[-1] != shape[-2]):
                kind = "a vector" if rank == 1 else "a square matrix" if square else "a matrix"
                raise InputError(
                    f"{name} must be {kind}, or an array of them; its shape is {shape}"
                )
            if rank is RECTANGLE or domains[name].by_rows:
                if rows not in (None, shape[-rank]):
                    raise InputError(
                        f"{name} must have {rows} rows, like the parameters before it; its shape "
                        f"is {shape}"
                    )
                rows = shape[-rank]
            if not domains[name].by_rows:
                if dimension not in (None, shape[-1]):
                    like = "" if pinned else f", like {first}"
                    raise InputError(
                        f"{name} must have dimension {dimension}{like}; its shape is {shape}"
                    )
                dimension, first = shape[-1], first or name
            shape = shape[:-rank]
        if shape and shape != batch:
            try:
                batch = np.broadcast_shapes(batch, shape) if batch else shape
            except ValueError:
                raise InputError(
                    f"{name} has batch shape {shape}, which does not broadcast with the "
                    f"shape {batch} of the parameters before it"
                ) from None
    return batch, Dimensions(rows, dimension) if rows and dimension else dimension


def require_inside(name: str, value: Array, domain: Domain, context: Context) -> None:
    """Raise a ValueError that names the first value outside the domain."""
    if domain.holds(value, context):
        return
    inside = domain.contains(value, context)
    index = np.unravel_index(inside.argmin(), inside.shape)
    event = value.shape[value.ndim - domain.rank :]
    culprit = np.broadcast_to(value, inside.shape + event)[index]
    place = f"{name}[{', '.join(map(str, index))}]" if index else "it"
    raise InputError(f"{name} must be {domain.rule}, but {place} is {describe(culprit)}")


def describe(value: Array) -> str:
    """A value on one short line."""
    if np.ndim(value) == 0:
        return repr(float(value))
    return " ".join(np.array2string(value, separator=", ", threshold=12, edgeitems=2).split())


def symmetrised(value: Array, domain: Domain) -> Array:
    """A matrix that is symmetric only to rounding, made exactly so; anything else as it is."""
    if isinstance(domain, Symmetric):
        flipped = np.swapaxes(value, -1, -2)
        return np.where(value == flipped, value, value / 2 + flipped / 2)
    return value


def with_length(
    definition: Definition, x: Any, fixed: Mapping[str, ArrayLike]
) -> Mapping[str, ArrayLike]:
    """The fixed parameters, with the dimension of the data if that is one and was left out."""
    if "d" in fixed or type(definition.fixed.get("d")) is not Length:
        return fixed
    shape = x.shape if hasattr(x, "shape") else as_real(x, "x").shape
    return {**fixed, "d": definition.support.dimension_of(shape) or 0}


def checked_fixed(
    name: str, definition: Definition, fixed: Mapping[str, ArrayLike]
) -> dict[str, Array]:
    """The fixed parameters of the family called `name`, all present and in their domains."""
    if fixed.keys() != definition.fixed.keys():
        wanted, given = (", ".join(names) or "none" for names in (definition.fixed, fixed))
        raise ArgumentError(f"{name} needs the fixed parameters: {wanted}; it was given: {given}")
    values = frozen_copies(fixed, definition.fixed)
    if values:
        context = {"d": layout(values, definition.fixed, definition.dimension)[1], **values}
        for key, domain in definition.fixed.items():
            # A bound in terms of d waits until the member is built.
            if context["d"] is not None or not any(p.rank for p in definition.parameters.values()):
                require_inside(key, values[key], domain, context)
    return values


def to_source(
    conversion: BlockFormula[...],
    region: Region | None,
    names: Sequence[str],
    blocks: Sequence[ArrayLike],
    fixed: Mapping[str, Array],
) -> tuple[list[Array], tuple[Array, ...]]:
    """The blocks of theta or of eta, checked to lie in their region, and their conversion."""
    if len(blocks) != len(names):
        raise ArgumentError(
            f"expected the blocks {', '.join(names)}, but got {len(blocks)} of them"
        )
    given = {name: as_real(block, name) for name, block in zip(names, blocks, strict=True)}
    for (name, block), rank in zip(given.items(), conversion.ranks, strict=False):
        if np.isnan(block).any():
            raise InputError(f"{name} must not be NaN")
        if is_symmetric(rank):
            given[name] = PositiveDefinite("").snapped(block)
    try:
        np.broadcast_shapes(
            *(b.shape[: b.ndim - r] for b, r in zip(given.values(), conversion.ranks, strict=False))
        )
    except ValueError:
        shapes = " and ".join(f"{name} of shape {block.shape}" for name, block in given.items())
        raise InputError(f"{shapes} do not broadcast together") from None
    values = conversion.arguments(list(given.values()), fixed)
    if region is not None and np.count_nonzero(region.excludes({**fixed, **values})):
        raise InputError(f"{', '.join(names)} must satisfy {region.rule}")
    arrays = [values[name].astype(np.float64, copy=False) for name in names]
    pairs = zip(arrays, conversion.ranks, strict=False)
    arrays = [
        symmetrised(a, PositiveDefinite("")) if is_symmetric(rank) else a for a, rank in pairs
    ]
    return arrays, conversion.blocks(values | dict(zip(names, arrays, strict=True)))

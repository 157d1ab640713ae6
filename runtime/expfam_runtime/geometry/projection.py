"""Bregman projection of a member onto an affine set of either coordinates."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array, trapping
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.geometry.members import (
    Member,
    Source,
    broadcast,
    build,
    has_limits,
    inward,
    kl_between,
    outward,
    picked,
    place,
)
from expfam_runtime.geometry.solvers.affine import Constraints, descend
from expfam_runtime.geometry.solvers.space import at_precision, order, precisions
from expfam_runtime.information.arguments import require_member
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block

# A row that is this near to a combination of the others repeats them, but for its rounding.
_DEPENDENT = 1e-12
# What a repeated row's value may be off by, beside the terms that it should equal.
_CONSISTENT = 1e-9


def project(
    p: Member, matrix: ArrayLike, values: ArrayLike, coordinates: Literal["natural", "expectation"]
) -> Member:
    """The member that is nearest to p in KL, among those that meet linear constraints.

    The result c obeys Pythagoras' theorem: for every r that meets constraints on eta, KL(r || p) =
    KL(r || c) + KL(c || p). For constraints on theta, swap each pair.

    Parameters
    ----------
    p : Family
        A member, or a batch.
    matrix : array_like
        A row for each constraint, and a column for each entry of theta or of eta. A symmetric block
        gives its upper triangle, row by row. A single constraint may be a vector.
    values : array_like
        What `matrix @ theta` or `matrix @ eta` must equal, along the last axis, which is left out
        if `matrix` is a vector. The other axes broadcast with the batch.
    coordinates : {"natural", "expectation"}
        "expectation" constrains eta and minimises KL(c || p), which is the I-projection. "natural"
        constrains theta and minimises KL(p || c), which is the M-projection.

    Returns
    -------
    Family
        The member c.

    Raises
    ------
    ValueError
        If the shapes do not fit, or there is no nearest member.

    Examples
    --------
    >>> c = ef.project(ef.Normal(mean=0, variance=4), [1, 0], 3, "expectation")  # E[x] must be 3
    >>> print(c.mean.round(6), c.variance.round(6))
    3.0 4.0
    """
    require_member(p)
    if coordinates not in ("natural", "expectation"):
        raise InputError(f"coordinates must be 'natural' or 'expectation', not {coordinates!r}")
    rows, targets = _independent(*_checked(matrix, values, order(p)))
    try:
        batch = np.broadcast_shapes(p.batch_shape, targets.shape[:-1])
    except ValueError:
        raise InputError(
            f"values has batch shape {targets.shape[:-1]}, which does not broadcast with the "
            f"members' {p.batch_shape}"
        ) from None
    source, everything = broadcast(p, batch), np.ones(batch, bool)
    found = {name: source[name].copy() for name in p.definition.parameters}
    if len(rows):
        targets = np.broadcast_to(targets, (*batch, len(rows)))[everything]
        constraints = Constraints(rows, targets, natural=coordinates == "natural")
        flat, settled = _solve(p, picked(source, everything), constraints)
        found = {name: value.reshape(found[name].shape) for name, value in flat.items()}
        _require(p, settled.reshape(batch), coordinates)
    if has_limits(p):
        found = outward(p, found, source)
        _require(p, _in_reach(p, found, coordinates), coordinates)
    fixed = {name: p.context[name] for name in p.definition.fixed}
    return build(p, found | fixed, "the projection is no member of the family")


def _checked(matrix: ArrayLike, values: ArrayLike, size: int) -> tuple[Array, Array]:
    rows, targets = as_float64(matrix, "matrix"), as_float64(values, "values")
    if rows.ndim not in (1, 2) or rows.shape[-1] != size:
        raise InputError(
            f"matrix must have a column for each of the {size} free coordinates; "
            f"its shape is {rows.shape}"
        )
    if rows.ndim == 1:
        rows, targets = rows[None], targets[..., None]
    targets = np.atleast_1d(targets)
    if targets.shape[-1] != len(rows):
        raise InputError(
            f"values must have an entry for each of the {len(rows)} rows of matrix along its last "
            f"axis; its shape is {targets.shape}"
        )
    if not (np.isfinite(rows).all() and np.isfinite(targets).all()):
        raise InputError("matrix and values must be finite")
    return rows, targets


def _independent(rows: Array, targets: Array) -> tuple[Array, Array]:
    """Drop the constraints that repeat others, after checking that they agree with them."""
    from scipy.linalg import qr, solve_triangular

    if not len(rows):
        return rows, targets
    # Neither the units of a coordinate nor the scale of a constraint may decide the rank.
    sizes = abs(rows).max(axis=1)
    sizes[sizes == 0] = 1
    scaled = rows / sizes[:, None]
    units = abs(scaled).max(axis=0)
    triangle, pivots = qr((scaled / np.where(units > 0, units, 1)).T, mode="r", pivoting=True)
    rank = np.count_nonzero(abs(triangle.diagonal()) > _DEPENDENT)
    kept, dropped = pivots[:rank], pivots[rank:]
    if len(dropped):
        mix = solve_triangular(triangle[:rank, :rank], triangle[:rank, rank:])
        given, repeated = ((targets / sizes)[..., index] for index in (kept, dropped))
        allowed = _CONSISTENT * abs(given) @ (abs(mix) + _DEPENDENT / _CONSISTENT)
        if (clash := (abs(repeated - given @ mix) > allowed).any(axis=-1)).any():
            raise InputError(f"the constraints contradict each other{place(clash)}")
    return rows[kept], targets[..., kept]


def _solve(like: Family, source: Source, constraints: Constraints) -> tuple[Source, Mask]:
    d, count = like.definition, len(constraints.targets)
    found = {name: np.array(source[name]) for name in d.parameters}
    settled = np.zeros(count, bool)

    def work(block: slice) -> None:
        rows: Any = np.arange(count)[block]
        state = None
        for bits in precisions(like, len(rows)):
            if not len(rows):
                return
            part = picked(source, rows)
            with at_precision(bits, like, {name: part[name] for name in d.fixed}) as space:
                with trapping():
                    origin = space.bounded.coordinates(
                        inward(space.bounded.xp, like.definition, part)
                    )
                theta, state, settled[rows] = descend(space, *origin, constraints.take(rows), state)
                for name, value in space.source(theta).items():
                    found[name][rows] = value
            rows, state = rows[~settled[rows]], state[np.flatnonzero(~settled[rows])]

    map_blocks(work, count, rows_per_block(constraints.rows.shape[1] ** 2), blas=True)
    return found, settled


def _in_reach(p: Family, found: Source, coordinates: str) -> Mask:
    """The search moves a limit member inside, where it reaches what the limit itself cannot."""
    pair = p.context, found | p.fixed
    return np.isfinite(kl_between(p, *(pair if coordinates == "natural" else pair[::-1])))


def _require(p: Family, reached: Mask, coordinates: str) -> None:
    if not reached.all():
        d = p.definition
        region = d.natural_domain if coordinates == "natural" else d.expectation_domain
        rule = f" ({region.rule})" if region else ""
        raise InputError(
            f"there is no projection{place(~reached)}: the affine set misses the {coordinates} "
            f"domain of {type(p).__name__}{rule}, or comes nearest on its edge, or lies at an "
            "infinite divergence"
        )

"""Fisher information, its inverse, and what follows from them.

Matrices run over the free coordinates that `expfam_runtime.coordinates` describes. They are
inverted inside the formula, so an ill-conditioned one costs precision of the ladder, not digits.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array, Rung, Value, arbitrary
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.compiler.kernel import compiling
from expfam_runtime.coordinates import basis_of, coordinate_count, multiplicities, positions
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Domain, Simplex, Sphere
from expfam_runtime.errors import InputError
from expfam_runtime.information import joint
from expfam_runtime.information.arguments import Member, checked, require_member
from expfam_runtime.information.batches import Batch, at_points, with_options
from expfam_runtime.information.points import Blocks, Point, is_arb
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.precision import ENTRYWISE_VECTOR
from expfam_runtime.precision.schedule import HIGHEST

Coordinates: TypeAlias = Literal["source", "natural", "expectation"]

# An absolute error in a logarithm is the relative error of the density.
_LOG_FLOOR = 1e-12
# A distance from a limit, 2**-2400, whose root underflows.
_GAP_BITS = 2400


def require_known(coordinates: str) -> None:
    """Raise a ValueError unless this names a system of coordinates."""
    if not isinstance(coordinates, str) or coordinates not in get_args(Coordinates):
        raise InputError(
            f'coordinates must be "source", "natural" or "expectation", not {coordinates!r}'
        )


def _as_limit(xp: Rung, value: Value) -> Value:
    """A limit member's matrix is singular, and has no factor. Make that an indeterminate form."""
    undefined = np.isnan(xp.midpoint(value))
    if not undefined.any():
        return value
    return xp.where(undefined & (xp.radius(value) == 0), xp.inf - xp.inf, value)


@cache
def _factorising(
    function: Callable[..., Blocks], *options: object, limits: bool = True
) -> Callable[..., Blocks]:
    """Give `function(point, *options)` the precision that factorising a large matrix needs.

    Arb factorises by halves, and each halving can cost a ball the whole condition number. With
    `limits`, a limit member is also moved just inside the family, which is cheaper than the
    ladder's three trials but holds only for powers of the distance, not for logarithms.
    """

    def factorising(point: Point) -> Blocks:
        xp, results = point.xp, function(point, *options)
        if not is_arb(xp) or all(np.all(xp.radius(r) < np.inf) for r in results):
            return results
        at_limit = limits and any(result.indeterminate().any() for result in results)
        if not at_limit and xp.bits < HIGHEST:
            return results
        size = _plain(point, "source").shape[-1]
        with arbitrary(max(xp.bits, _GAP_BITS) * (2 + size.bit_length())) as wide:
            source, gap = dict(point.values), 1 / wide.number(2**_GAP_BITS)
            for name in point.definition.parameters if at_limit else ():
                value = wide.midpoint(source[name])
                source[name] = source[name] + gap * (1.0 * (value == 0) - (value == 1))
            return function(Point(wide, point.definition, source, point.kept), *options)

    return factorising


def _plain(point: Point, coordinates: Coordinates) -> Value:
    """The matrix that needs no inverse: the information, or for eta the covariance of t."""
    if coordinates == "source":
        return point.definition.fisher.within(point.xp, point.source)
    hessian = point.smooth(point.definition.hess_F, point.theta)
    if coordinates == "natural" or 2 not in point.ranks:
        return hessian
    # An off-diagonal coordinate of theta multiplies twice its entry of t.
    counts = multiplicities(point.theta, point.ranks)
    return hessian / np.outer(counts, counts)


def _itself(point: Point, names: Sequence[str], matrix: Value) -> Blocks:
    return [matrix]


def _inverse(point: Point, names: Sequence[str], matrix: Value) -> Blocks:
    return [_as_limit(point.xp, point.xp.inv(matrix))]


def _of_plain(point: Point, function: Callable[..., Blocks], coordinates: Coordinates) -> Blocks:
    return function(point, tuple(point.definition.parameters), _plain(point, coordinates))


def _of_joint(
    function: Callable[..., Blocks], names: Sequence[str], point: Point, *extras: Value
) -> Blocks:
    return function(
        point, names, joint.information(point, _domains(point.definition, names), *extras)
    )


def _mirrored(values: Array) -> Array:
    """A matrix whose two triangles may have rounded differently, with one copied to the other."""
    return np.where(np.tri(values.shape[-1], dtype=bool), values, values.swapaxes(-1, -2))


def _domains(definition: Definition, names: Sequence[str]) -> dict[str, Domain]:
    return {name: definition.domains[name] for name in names}


def _unknowns(p: Member) -> tuple[str, ...]:
    """The source parameters, then the fixed ones that were estimated."""
    return (*p.definition.parameters, *p._estimated)


def _from_matrix(
    p: Member, function: Callable[..., Blocks], coordinates: Coordinates, returns: Sequence[int]
) -> Sequence[Array]:
    """Evaluate `function(point, unknowns, matrix)`, for the matrix that needs no inverse."""
    if coordinates != "source" or not p._estimated:
        return at_points(_factorising(_of_plain, function, coordinates), p._batch, returns=returns)
    if 0 in p.batch_shape:
        raise InputError("the batch is empty, so it has no information")
    if p.batch_shape:  # Each member has points of its own.
        each = (_from_matrix(p[i], function, "source", returns) for i in range(p.batch_shape[0]))
        return [np.stack(results) for results in zip(*each, strict=True)]
    extras = joint.extras(p, _domains(p.definition, _unknowns(p)))
    with compiling(False):  # The number of points differs from call to call.
        formula = with_options(_of_joint, function, _unknowns(p))
        return at_points(formula, p._batch, extras=extras, returns=returns)


def _matrix(p: Member, coordinates: Coordinates, inverse: bool) -> Array:
    """The information, or its inverse."""
    require_member(p)
    require_known(coordinates)
    function = _itself if inverse == (coordinates == "expectation") else _inverse
    return _mirrored(*_from_matrix(p, function, coordinates, [2]))


def fisher_information(p: Member, coordinates: Coordinates) -> Array:
    """The Fisher information of one observation."""
    return _matrix(p, coordinates, inverse=False)


def covariance_of_t(p: Member) -> Array:
    """The covariance matrix of the sufficient statistic t(x), which is the Hessian of F.

    Parameters
    ----------
    p : Family
        A member, or a batch.

    Returns
    -------
    ndarray
        A matrix for each member, over the entries of t in order. A symmetric block of t counts by
        its upper triangle.

    Examples
    --------
    >>> print(ef.covariance_of_t(ef.Normal(mean=1, variance=1)).round(4))  # t is x and x**2
    [[1. 2.]
     [2. 6.]]
    """
    return _matrix(p, "expectation", inverse=True)


def _sample_size(p: Member, n: ArrayLike) -> Array:
    return checked(n, "n", p.batch_shape, "a positive finite number", lambda v: v > 0)


def cramer_rao_bound(p: Member, n: ArrayLike = 1, coordinates: Coordinates = "source") -> Array:
    """The Cramér-Rao bound: the least covariance that an unbiased estimator can have.

    Parameters
    ----------
    p : Family
        The true member, or a batch.
    n : array_like
        The number of observations.
    coordinates : {"source", "natural", "expectation"}
        What is estimated: the family's own parameters, theta or eta.

    Returns
    -------
    ndarray
        The inverse of `p.fisher_information(coordinates)`, over n.

    Examples
    --------
    >>> print(ef.cramer_rao_bound(ef.Poisson(rate=4), 100).round(4))
    [[0.04]]
    """
    return _matrix(p, coordinates, inverse=True) / _sample_size(p, n)[..., None, None]


def _deviations(point: Point, names: Sequence[str], information: Value) -> list[Value]:
    """The standard deviation of each parameter's entries, for one observation."""
    xp, deviations, start = point.xp, [], 0
    # The inverse is W'W, so each variance is a sum of squares.
    whitener = _as_limit(xp, xp.whitener(information))
    for name, domain in _domains(point.definition, names).items():
        value = point.source[name]
        constrained = isinstance(domain, Simplex | Sphere)
        count = coordinate_count(value.shape, domain.rank) - constrained
        columns, start = whitener[..., start : start + count], start + count
        if isinstance(domain, Sphere):
            unit = value / xp.sqrt(xp.inner(value, value))[..., None]
            columns = xp.matmul(columns, basis_of(xp, unit, 1, "sphere"))
        elif constrained:
            columns = xp.append(columns, xp.total(columns))
        deviations.append(xp.sqrt(xp.sum(columns**2, -2)))
    return deviations


def _entrywise_deviations(point: Point) -> list[Value]:
    """The same from one small matrix for each entry of the vectors, and one for the scalars."""
    xp, product, domains = point.xp, point.definition.entrywise_fisher, point.definition.parameters
    assert product is not None
    values = [point.source[name] for name in product.names[: -len(domains)]]
    ranks = [domain.rank for domain in domains.values()]
    deviations: dict[int, Value] = {}
    ones = [
        xp.ones(point.source[k].shape[-1]) if domains[k].rank else xp.number(1) for k in domains
    ]
    for rank in set(ranks):
        group, rows = [i for i, own in enumerate(ranks) if own == rank], []
        for i in group:
            images = product.function(xp, *values, *(v * int(i == j) for j, v in enumerate(ones)))
            rows.append(xp.stack([images[j] for j in group], -1))
        roots = xp.sqrt(xp.sum(_as_limit(xp, xp.whitener(xp.stack(rows, -2))) ** 2, -2))
        deviations |= {
            i: roots[..., j] if rank else roots[..., j, None] for j, i in enumerate(group)
        }
    return [deviations[i] for i in range(len(ranks))]


def _of_matrix(point: Point, information: Value) -> Blocks:
    return _deviations(point, tuple(point.definition.parameters), information)


def _shared_deviations(rows: Batch, weights: Array | None) -> Sequence[Array]:
    """The deviations of members, or with `weights` from their mean information along axis 0."""
    definition = rows.form.definition
    returns = [ENTRYWISE_VECTOR] * len(definition.parameters)
    if weights is None:
        return at_points(_factorising(_of_plain, _deviations, "source"), rows, returns=returns)
    shape, shares = rows.shape, weights / weights.sum()

    def part(at: slice) -> Array:
        (matrices,) = definition.fisher.blocks(rows.take(at, shape).named)
        whole = np.broadcast_to(matrices, (len(shares[at]), *shape[1:], *matrices.shape[-2:]))
        return np.asarray(np.einsum("i,i...", shares[at], whole))

    mean = np.sum(map_blocks(part, len(shares), rows_per_block(rows.entry_size**2)), axis=0)
    return at_points(_of_matrix, rows.take(0, shape), extras=[(mean, 2)], returns=returns)


class SharedErrors(NamedTuple):
    """The standard deviations of an estimate that rows with their own fixed parameters share."""

    shape: Shape  # of the fitted batch
    #: The arguments of `_shared_deviations`; or else its results, as `found`.
    rows: tuple[Batch, Array | None] | None
    keys: tuple[Any, ...] = ()  # the indices that were since applied to the batch
    found: Sequence[Array] = ()

    def resolved(self) -> SharedErrors:
        """The same with the deviations computed and indexed, which needs the rows no more."""
        found = self.found if self.rows is None else _shared_deviations(*self.rows)
        found = [np.broadcast_to(each, self.shape + each.shape[-1:]) for each in found]
        for key in self.keys:
            found = [each[(*key, slice(None))] for each in found]
        shape = found[0].shape[:-1]
        # An axis that was only broadcast is kept at length 1.
        found = [e[(*(slice(None if s else 1) for s in e.strides[:-1]),)] for e in found]
        return SharedErrors(shape, None, (), found)


def standard_errors(p: Member, n: ArrayLike) -> dict[str, Array]:
    """The roots of the Cramér-Rao bound's diagonal, by parameter."""
    root = np.sqrt(_sample_size(p, n))[..., None]
    domains, errors = _domains(p.definition, _unknowns(p)), {}
    returns = [ENTRYWISE_VECTOR] * len(domains)
    deviations: Sequence[Array]
    if p._errors is not None:
        found = p._errors.resolved().found
        deviations = [np.broadcast_to(each, p.batch_shape + each.shape[-1:]) for each in found]
    elif p.definition.entrywise_fisher is None or p._estimated:
        deviations = _from_matrix(p, _deviations, "source", returns)
    else:
        deviations = at_points(_factorising(_entrywise_deviations), p._batch, returns=returns)
    for (name, domain), deviation in zip(domains.items(), deviations, strict=True):
        error = deviation / root
        if domain.rank == 2:
            error = error[..., positions(domain.shape(p.dimension), domain.rank)]
        errors[name] = error if domain.rank else error[..., 0][()]
    return errors


def _half_logdet(point: Point, coordinates: Coordinates) -> Blocks:
    logdet = _as_limit(point.xp, point.xp.logdet(_plain(point, coordinates)))
    return [logdet / (-2 if coordinates == "expectation" else 2)]


def half_logdet(p: Member, coordinates: Coordinates) -> Array:
    """Half the log determinant of the information."""
    require_member(p)
    require_known(coordinates)
    function = _factorising(_half_logdet, coordinates, limits=False)
    return at_points(function, p._batch, floor=_LOG_FLOOR)[0]


def _inner(coordinates: Coordinates, point: Point, a: Value, b: Value) -> Value:
    (matrix,) = _of_plain(point, _inverse if coordinates == "expectation" else _itself, coordinates)
    if not a.shape[-1] == b.shape[-1] == matrix.shape[-1]:
        raise InputError(
            f"u and v must have one entry for each of the {matrix.shape[-1]} free "
            f"coordinates, but have {a.shape[-1]} and {b.shape[-1]}"
        )
    return point.xp.inner(a, point.xp.matvec(matrix, b))


def fisher_inner(
    p: Member, u: ArrayLike, v: ArrayLike, coordinates: Coordinates = "source"
) -> Array:
    """The inner product of two tangent vectors in the Fisher metric.

    Parameters
    ----------
    p : Family
        The member at which they stand, or a batch.
    u, v : array_like
        The vectors, along the last axis, with an entry for each row of the Fisher information.
    coordinates : {"source", "natural", "expectation"}
        Whether they are steps in the family's own parameters, in theta or in eta.

    Returns
    -------
    ndarray
        u' I v, where I is `p.fisher_information(coordinates)`.

    Examples
    --------
    >>> print(ef.fisher_inner(ef.Poisson(rate=4), [2], [3]).round(4))  # 2 * 3 / rate
    1.5
    """
    require_member(p)
    require_known(coordinates)
    first = checked(u, "u", p.batch_shape, event=(None,))
    second = checked(v, "v", np.broadcast_shapes(p.batch_shape, first.shape[:-1]), event=(None,))
    return at_points(with_options(_inner, coordinates), p._batch, extras=[(first, 1), (second, 1)])[
        0
    ]

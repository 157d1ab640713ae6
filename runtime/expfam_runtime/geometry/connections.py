"""The coefficients of Amari's alpha-connections, and parallel transport under them.

With H the Hessian of F, T its derivative, and J_i the derivative of theta in coordinate i,

    Gamma_ijk = <d_i d_j theta, H J_k> + (1 - alpha) / 2 T(J_i, J_j, J_k).

The derivatives that a card lacks are central differences, whose step shrinks as the precision
rises. The change that a doubled step makes counts as their error.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.compiler.kernel import compiling
from expfam_runtime.coordinates import basis_of, constraint_of, flattened, multiplicities
from expfam_runtime.coordinates import unflattened as blocks_of
from expfam_runtime.core.domains import Sphere
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.geometry.failure import require_paths, single_alpha
from expfam_runtime.geometry.members import broadcast, picked, place, same
from expfam_runtime.geometry.solvers.space import order
from expfam_runtime.geometry.solvers.transport import transports
from expfam_runtime.information.arguments import checked, require_member
from expfam_runtime.information.batches import at_points, with_options
from expfam_runtime.information.fisher import Coordinates, half_logdet, require_known
from expfam_runtime.information.pairs import pair_of
from expfam_runtime.information.points import Point, spread
from expfam_runtime.precision import ENTRYWISE_VECTOR

# In units of the information, a coefficient below this counts as 0. The skewness of a sum of
# 1e308 terms is 1e-154.
_FLAT = 1e-170


def alpha_connection(
    p: Family, alpha: ArrayLike, coordinates: Coordinates = "source", *, raised: bool = False
) -> Array:
    """The Christoffel symbols of Amari's alpha-connection.

    Parameters
    ----------
    p : Family
        A member, or a batch.
    alpha : array_like
        1 for the exponential connection, -1 for the mixture one, 0 for that of the Fisher metric,
        or any other number. It broadcasts with the batch.
    coordinates : {"source", "natural", "expectation"}
        The coordinates, as for `p.fisher_information`.
    raised : bool
        Whether k is an upper index, as in the equation of a geodesic.

    Returns
    -------
    ndarray
        Along the last three axes i, j, k: the inner product of basis vector k with the covariant
        derivative of j along i or, if `raised`, component k of that derivative.

    Examples
    --------
    >>> print(ef.alpha_connection(ef.Poisson(rate=4), 0, raised=True).round(6))  # -1 / (2 rate)
    [[[-0.125]]]
    """
    require_member(p)
    _require_regular(p, coordinates)
    extras = [(checked(alpha, "alpha", p.batch_shape), 0)]
    function = with_options(_coefficients, coordinates, bool(raised))
    with compiling(False):
        scaled, logs = at_points(
            function, p._batch, extras=extras, returns=(1, ENTRYWISE_VECTOR), floor=_FLAT
        )
    logs = (
        logs[..., :, None, None]
        + logs[..., None, :, None]
        + (logs[..., None, None, :] * (-1 if raised else 1))
    )
    with np.errstate(all="ignore"):
        scaled = scaled.reshape(logs.shape)
        return np.where(
            abs(scaled) > _FLAT,
            np.sign(scaled) * np.exp(np.log(abs(scaled)) + logs),
            0 * scaled + 0.0,
        )


def parallel_transport(
    p: Family,
    q: Family,
    vector: ArrayLike,
    alpha: float = 0.0,
    coordinates: Coordinates = "source",
) -> Array:
    """Carry a tangent vector from p to q, along the geodesic of the alpha-connection.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast with each other and with `vector`.
    vector : array_like
        The components at p, along the last axis.
    alpha : float
        At 0 lengths and angles are kept, at 1 the components in theta, and at -1 those in eta.
    coordinates : {"source", "natural", "expectation"}
        Those of `vector` and of the result, as for `p.fisher_information`.

    Returns
    -------
    ndarray
        The components at q.

    Raises
    ------
    ConvergenceError
        If no geodesic is found.

    Examples
    --------
    >>> print(ef.parallel_transport(ef.Poisson(rate=1), ef.Poisson(rate=9), [1.0]).round(6))
    [3.]
    """
    pair, alpha = pair_of(p, q), single_alpha(alpha)
    for member in (p, q):
        _require_regular(member, coordinates)
    batch, size = np.broadcast_shapes(p.batch_shape, q.batch_shape), order(p)
    given = checked(vector, "vector", batch, event=(size,))
    matrices = np.broadcast_to(np.eye(size), (*batch, size, size)).copy()
    distinct = np.broadcast_to(~same(p, p.context, q.context), batch)
    if abs(alpha) != 1 and distinct.any():
        ends = (picked(broadcast(member, batch), distinct) for member in (p, q))
        matrices[distinct] = transports(p, *ends, alpha=alpha)
        require_paths(matrices.sum(axis=(-2, -1)), alpha)
    function = with_options(_carried, coordinates, alpha if abs(alpha) == 1 else 0)
    with compiling(False):
        return at_points(function, *pair, extras=[(given, 1), (matrices, 2)], returns=(1,))[0]


def _require_regular(p: Family, coordinates: Coordinates) -> None:
    require_known(coordinates)
    if (singular := ~np.isfinite(half_logdet(p, coordinates))).any():
        raise InputError(
            f"the member{place(singular)} is a limit, at which the {coordinates} coordinates have "
            "no regular Fisher information, and so no connection"
        )


def _several(point: Point) -> Point:
    """The point with a last batch axis, along which its neighbours will lie."""
    domains = point.definition.domains
    values = {
        name: point.xp.number(point.source[name])[(..., None, *[slice(None)] * domain.rank)]
        for name, domain in domains.items()
    }
    return Point(point.xp, point.definition, values)


def _theta_at(point: Point, steps: Value) -> Value:
    """Theta's free coordinates after each row of steps in those of the source parameters."""
    xp, d, start = point.xp, point.definition, 0
    values = dict(_several(point).values)
    for name, domain in d.parameters.items():
        value, rank = values[name], domain.rank
        if isinstance(domain, Sphere):
            value = value / xp.sqrt(xp.inner(value, value))[..., None]
        basis = basis_of(xp, value, rank, constraint_of(domain))
        count = basis.shape[-1 - rank]
        value = value + xp.sum(spread(steps[..., start : start + count], rank) * basis, -1 - rank)
        if isinstance(domain, Sphere):
            value = value / xp.sqrt(xp.inner(value, value))[..., None]
        values[name], start = value, start + count
    return flattened(xp, Point(xp, d, values).theta, point.ranks)


def _differenced(xp: Rung, quotient: Callable[[Value], Value]) -> Value:
    """A difference quotient with its error. A step that leaves the domain settles nothing."""
    step = (
        1 / xp.number(2 ** (xp.bits // 4)) if xp.bits > 256 else xp.number(2.0 ** -(xp.bits // 4))
    )
    fine, coarse = quotient(step), quotient(2 * step)
    value = xp.widen(fine, xp.exact(coarse - fine))
    return xp.where(np.isnan(xp.midpoint(coarse - fine)), xp.widen(0, np.inf), value)


def _source_units(point: Point) -> Value:
    """For each source coordinate, a length that is at most 1 and at most one standard error."""
    xp, information = point.xp, point.definition.fisher.within(point.xp, point.source)
    i = np.arange(information.shape[-1])
    diagonal = information[..., i, i]
    # A removable singularity has no information to go by.
    return xp.exact(xp.where(xp.radius(diagonal) < np.inf, 1 / xp.sqrt(1 + diagonal), 1.0))


def _frame(point: Point, coordinates: Coordinates) -> tuple[Value, Value]:
    """H, and the matrix with the rows J_i."""
    xp = point.xp
    hessian = xp.number(point.smooth(point.definition.hess_F, point.theta))
    identity = xp.identity(hessian.shape[-1])
    if coordinates == "natural":
        return hessian, identity
    if coordinates == "expectation":
        return hessian, xp.inv(hessian) * multiplicities(point.theta, point.ranks)[:, None]
    units = _source_units(point)[..., None]

    def quotient(step: Value) -> Value:
        ahead, back = (_theta_at(point, identity * units * h) for h in (step, -step))
        return (ahead - back) / (2 * step * units)

    return hessian, _differenced(xp, quotient)


def _second_derivatives(point: Point) -> Value:
    """d_i d_j theta in the source coordinates, with a row for each pair."""
    xp, units = point.xp, _source_units(point)
    identity = np.eye(size := units.shape[-1])
    i, j = np.divmod(np.arange(size**2), size)
    first, second = (units[..., None, :] * identity[k] for k in (i, j))

    def quotient(step: Value) -> Value:
        # Unequal steps, so that on the diagonal no corner is the point itself.
        corners = [(a * b, first * a + second * (2 * b)) for a in (1, -1) for b in (1, -1)]
        total = sum(sign * _theta_at(point, corner * step) for sign, corner in corners)
        return total / (8 * step * step * units[..., i, None] * units[..., j, None])

    return _differenced(xp, quotient)


def _hessian_slopes(point: Point, hessian: Value, rows: Value) -> Value:
    """T(J_i, ., .) for each row J_i."""
    xp, beside = point.xp, _several(point)
    theta = flattened(xp, point.theta, point.ranks)[..., None, :]
    relative = rows / (1 + abs(theta))
    # A unit is at most one standard error, and changes no entry of theta by more than its size.
    squares = xp.inner(xp.matmul(rows, hessian), rows) + xp.inner(relative, relative)
    units = xp.exact(1 / xp.sqrt(squares))[..., None]

    def quotient(step: Value) -> Value:
        moved = (
            blocks_of(theta + rows * units * h, point.theta, point.ranks) for h in (step, -step)
        )
        ahead, back = (xp.number(beside.smooth(point.definition.hess_F, b)) for b in moved)
        return (ahead - back) / (2 * step * units[..., None])

    return _differenced(xp, quotient)


def _coefficients(
    coordinates: Coordinates, raised: bool, point: Point, alpha: Value
) -> tuple[Value, Value]:
    """The coefficients in units of the information, flattened, and the logs of those units."""
    xp, (hessian, rows) = point.xp, _frame(point, coordinates)
    size, columns = rows.shape[-1], xp.transpose(rows)
    i, j = np.divmod(np.arange(size**2), size)
    skewness = xp.matmul(rows[..., None, :, :], _hessian_slopes(point, hessian, rows))[..., i, j, :]
    # In eta, the second derivatives of theta add -T.
    lowered = skewness * spread((-1 if coordinates == "expectation" else 1) - alpha, 2) / 2
    if coordinates == "source":
        lowered = lowered + xp.matmul(_second_derivatives(point), hessian)
    metric = xp.matmul(xp.matmul(rows, hessian), columns)
    scale = xp.sqrt(metric[..., np.arange(size), np.arange(size)])
    values = xp.matmul(lowered, columns) / (scale[..., i, None] * scale[..., j, None])
    values = values / scale[..., None, :]
    if raised:
        values = xp.matmul(values, xp.inv(metric / xp.outer(scale, scale)))
    zero = abs(xp.midpoint(values)) <= (radius := xp.radius(values))
    values = xp.where(zero, xp.widen(0, 2 * radius), values)
    return values[(..., *np.divmod(np.arange(size**3), size))], xp.log(scale)


def _carried(
    coordinates: Coordinates, flat: float, p: Point, q: Point, vector: Value, matrix: Value
) -> Value:
    """The vector at q. `flat` is alpha if that is 1 or -1, and else `matrix` does the carrying."""
    xp = p.xp
    (hessian_p, rows_p), (hessian_q, rows_q) = (_frame(end, coordinates) for end in (p, q))
    in_theta = xp.matvec(xp.transpose(rows_p), vector)
    if flat:
        in_eta = xp.matvec(hessian_q if flat > 0 else hessian_p, in_theta)
    else:
        whitened = xp.matvec(xp.transpose(xp.cholesky(hessian_p)), in_theta)
        in_eta = xp.matvec(xp.cholesky(hessian_q), xp.matvec(matrix, whitened))
    metric = xp.matmul(xp.matmul(rows_q, hessian_q), xp.transpose(rows_q))
    return xp.matvec(xp.inv(metric), xp.matvec(rows_q, in_eta))

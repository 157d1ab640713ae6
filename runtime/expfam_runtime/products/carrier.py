"""Decide whether k(x) = <a, t(x)> + c on the whole support, and find a and c.

The coefficients are fitted at some points, and refined until the residual is below 2**-200 of its
terms, both there and at points of very different sizes. A formula that merely comes near an affine
one, as for a fixed parameter one rounding away from the right value, stalls far above that.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Rung, Value, arbitrary
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.coordinates import flattened
from expfam_runtime.core.constrained import Corner, Correlation
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import (
    Context,
    Domain,
    Interval,
    Parts,
    Simplex,
    Sphere,
    Vectors,
    resolve,
)
from expfam_runtime.information.points import on_support

_BITS, _RESIDUAL = 448, 2.0**-200
# Each refinement gains the 53 bits of a float, less those of the fit's condition number. One that
# gains under 10 has met a true residual.
_LEAST_GAIN = 2.0**-10
# Points beyond the number of coefficients, in the fit and again in the check.
_SPARE_POINTS = 24
# The powers of two over which the points spread, in the fit and in the check.
_NARROW, _WIDE = 1.5, 40.0


def _scalars(domain: Interval, context: Context, rng: Any, shape: Shape, span: float) -> Array:
    lower, upper = domain.bounds(context)
    size = 2.0 ** rng.uniform(-span, span, shape)
    if domain.integer:
        size = np.floor(size * rng.integers(0, 6, shape))
        lower = np.ceil(lower) if domain.closed[0] else np.floor(lower) + 1
        upper = np.floor(upper) if domain.closed[1] else np.ceil(upper) - 1
    if np.isfinite(lower) and np.isfinite(upper):
        width = upper - lower
        return np.asarray(
            lower + (size % (width + 1) if domain.integer else width * size / (1 + size))
        )
    if np.isfinite(lower) or np.isfinite(upper):
        edge, sign = (lower, 1) if np.isfinite(lower) else (upper, -1)
        return np.asarray(edge + sign * size * (1 if domain.integer else abs(edge) or 1))
    return np.asarray(size * rng.choice([-1, 1], shape))


def _points(domain: Domain, context: Context, rng: Any, count: int, span: float) -> Array:
    """Points of a support in general position; on a sphere or a real simplex, up to scale."""
    shape = (count, *domain.shape(context["d"]))
    if isinstance(domain, Parts):
        parts = (_points(part, context, rng, count, span) for part in domain.parts)
        return np.asarray(domain.join(*parts))
    if isinstance(domain, Simplex) and domain.integer:
        total = resolve(domain.total, context)
        counts = rng.multinomial(int(total), rng.dirichlet(np.ones(shape[1]), count))
        # The vertices, which few draws of few trials would miss.
        counts[: shape[1]] = int(total) * np.eye(shape[1])[:count]
        return np.asarray(counts, float)
    if isinstance(domain, Corner):
        total = domain.entries.bounds(context)[1]
        shares = rng.dirichlet(np.ones(shape[1] + 1), count)
        whole = rng.multinomial(int(total), shares) if domain.integer else total * shares
        return np.asarray(whole[:, :-1], float)
    if isinstance(domain, Vectors):
        return _scalars(domain.entries, context, rng, shape, span)
    if isinstance(domain, Interval):
        return _scalars(domain, context, rng, shape, span)
    draws = rng.normal(size=shape)
    if isinstance(domain, Sphere):
        return np.asarray(draws)
    gram = draws @ draws.swapaxes(-1, -2) + np.eye(shape[-1])
    if isinstance(domain, Correlation):
        roots = np.sqrt(gram.diagonal(0, -2, -1))
        return np.asarray(np.where(np.eye(shape[-1]), 1, gram / FLOATS.outer(roots, roots)))
    return np.asarray(
        (gram + gram.swapaxes(-1, -2)) * 2.0 ** rng.uniform(-span, span, (count, 1, 1))
    )


def _system(
    xp: Rung, definition: Definition, context: Context, points: Array
) -> tuple[Value, Value]:
    """The rows (t(x), 1), with t in its free coordinates, and k(x)."""
    x = on_support(xp, definition.support, xp.number(points), context)
    values = {name: xp.number(context[name]) for name in definition.fixed} | {"x": x}
    t = [xp.number(block) for block in definition.t.within(xp, values)]
    rows = xp.append(flattened(xp, t, definition.t.returns), 1)
    return rows, xp.broadcast(definition.k.within(xp, values), (len(points),))


def affine_carrier(
    definition: Definition, fixed: Mapping[str, Any], dimension: int | None, order: int
) -> Array | None:
    """The coefficients of t's `order` free coordinates in k, and then c; None if there are none."""
    context, rng, count = {"d": dimension, **fixed}, np.random.default_rng(0), order + _SPARE_POINTS
    near, far = (_points(definition.support, context, rng, count, s) for s in (_NARROW, _WIDE))
    with np.errstate(all="ignore"):
        matrix, target = _system(FLOATS, definition, context, near)
        usable = np.isfinite(matrix).all(1) & np.isfinite(target)
        if np.count_nonzero(usable) <= order + 1:
            return None
        matrix, target = matrix[usable], target[usable]
        scale = np.where(matrix.any(0), abs(matrix).max(0), 1.0)
        solver = np.linalg.pinv(matrix / scale) / scale[:, None]
        # Most carriers miss by far more than rounding could, which spares them the refinement.
        if abs(target - matrix @ (solver @ target)).max() > _LEAST_GAIN * (abs(target).max() + 1):
            return None
        with arbitrary(_BITS) as xp:
            rows, k = _system(xp, definition, context, near[usable])
            coefficients, last = xp.number(np.zeros(order + 1)), np.inf
            while True:
                residual = xp.midpoint(k - xp.matvec(rows, coefficients))
                # The margin is for what the check's larger points will magnify.
                if (size := abs(residual).max()) < _RESIDUAL**1.5:
                    break
                if not size < _LEAST_GAIN * last:
                    return None
                coefficients, last = xp.exact(coefficients + solver @ residual), size
            rows, k = _system(xp, definition, context, far)
            terms = xp.total(abs(rows)) + abs(k)
            if (abs(xp.midpoint((k - xp.matvec(rows, coefficients)) / terms)) > _RESIDUAL).any():
                return None
            found = xp.midpoint(coefficients)
    return np.where(abs(found) * scale > _RESIDUAL, found, 0.0)

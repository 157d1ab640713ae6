"""The domains on tensors: which values they hold, and a smooth map onto each from any reals."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Value
from expfam_runtime.core.constrained import Corner, Correlation, Matrices
from expfam_runtime.core.domains import (
    Circle,
    Context,
    Domain,
    Interval,
    Length,
    Parts,
    PositiveDefinite,
    Simplex,
    Sphere,
    Symmetric,
    Vectors,
    resolve,
)
from expfam_runtime.core.rounding import SLACK
from expfam_runtime.errors import UnsupportedError
from expfam_runtime.interop.frameworks.quadrature import is_infinite


def of_tensors(domains: Mapping[str, Domain]) -> dict[str, Domain]:
    """Leave out a parameter that is the dimension, which stays a Python int."""
    return {name: domain for name, domain in domains.items() if type(domain) is not Length}


def bounds_of(domain: Any, context: Context, rank: int = 0) -> tuple[Value, Value]:
    """Return the ends of an interval, as Python's numbers where they are constant."""
    event = (..., *[None] * rank)
    lower, upper = (
        float(end) if isinstance(end, int | float) else context["xp"].number(end)[event]
        for end in domain.bounds(context)
    )
    return lower, upper


def depends_on_context(domain: Domain) -> bool:
    """Tell whether a domain has a bound that is a function of the parameters or the dimension."""
    inner = getattr(domain, "parts", [domain.entries] if isinstance(domain, Vectors) else [])
    bounds = (getattr(domain, name, 0) for name in ("lower", "upper", "total"))
    return any(map(callable, bounds)) or any(map(depends_on_context, inner))


def _by_row(context: Context) -> Context:
    """A context whose batch has one more axis, for the rows of a matrix."""
    return {name: v[..., None] if hasattr(v, "ndim") else v for name, v in context.items()}


def _slack(xp: Any, d: int) -> float:
    return max(SLACK, 4 * float(xp.eps) * math.sqrt(d))


def surely_inside(xp: Any, domain: Domain, x: Value, context: Context, closed: bool = True) -> bool:
    """Tell whether all values are known to be in a domain or, if not `closed`, in its interior."""
    if not xp.visible(x):
        return False
    interval: Any = domain.entries if type(domain) is Vectors else domain
    if isinstance(interval, Interval) and not interval.integer:
        lower, upper = bounds_of(interval, context)
        if isinstance(lower, float) and isinstance(upper, float) and xp.surely(x, lower, upper):
            return True
    inside = contains(xp, domain, x, context, "own" if closed else "open")
    return bool(xp.visible(inside) and inside.all())


def contains(xp: Any, domain: Domain, x: Value, context: Context, ends: str = "own") -> Value:
    """Tell which values are in a domain. Its finite `ends` are its "own", "open" or "closed"."""
    ops, x = xp.ops, xp.detach(x)
    if isinstance(domain, Interval):
        return _between(xp, domain, x, bounds_of(domain, context), ends)
    if isinstance(domain, Matrices):
        return ops.all(contains(xp, domain.row, x, _by_row(context), ends), -1)
    if isinstance(domain, Vectors):
        entries = domain.entries
        inside = ops.all(_between(xp, entries, x, bounds_of(entries, context, 1), ends), -1)
        if isinstance(domain, Simplex):
            total = resolve(domain.total, context)
            slack = xp.eps if domain.integer else _slack(xp, x.shape[-1])
            inside = inside & (abs(ops.sum(x, -1) - total) <= slack * total)
        if isinstance(domain, Corner):
            inside = inside & _between(
                xp, entries, ops.sum(x, -1), bounds_of(entries, context), ends
            )
        return inside
    if isinstance(domain, Sphere):
        return abs(xp.inner(x, x) - 1) <= 2 * _slack(xp, x.shape[-1])
    if isinstance(domain, Symmetric):
        slack, scale = _slack(xp, x.shape[-1]), ops.sqrt(ops.amax(abs(x), -1))
        rows = ops.all(abs(x - xp.transpose(x)) <= slack * xp.outer(scale, scale), -1)
        if isinstance(domain, PositiveDefinite):
            rows = rows & (xp.diagonal(xp.cholesky(x)) > 0)
        if isinstance(domain, Correlation):
            rows = rows & (abs(xp.diagonal(x) - 1) <= slack)
        return ops.all(rows, -1)
    if isinstance(domain, Parts):
        pairs = zip(domain.parts, domain.split(x), strict=True)
        first, *others = (contains(xp, part, value, context, ends) for part, value in pairs)
        for other in others:
            first = first & other
        return first
    raise _unknown(domain)


def _between(xp: Any, domain: Interval, x: Value, bounds: tuple[Value, Value], ends: str) -> Value:
    own = ends == "own" or domain.integer
    low, high = (
        closed if own else ends == "closed" and not is_infinite(end)
        for closed, end in zip(domain.closed, bounds, strict=True)
    )
    lower, upper = bounds
    inside = (x >= lower if low else x > lower) & (x <= upper if high else x < upper)
    return inside & (xp.ops.floor(x) == x) if domain.integer else inside


def _unknown(domain: Domain) -> UnsupportedError:
    return UnsupportedError(f"PyTorch and JAX cannot yet hold {domain.rule}")


def free_size(domain: Domain, d: int | None) -> int:
    """Count the reals that `constrained` takes for one value."""
    n = (0, *domain.shape(d))[-1]
    if isinstance(domain, Matrices):
        return domain.shape(d)[0] * free_size(domain.row, d)
    if isinstance(domain, Parts):
        return sum(free_size(part, d) for part in domain.parts)
    if isinstance(domain, Symmetric):
        return n * (n - 1 if isinstance(domain, Correlation) else n + 1) // 2
    return n - 1 if isinstance(domain, Simplex) else math.prod(domain.shape(d))


def off_the_ends(xp: Any, domain: Domain, x: Value, context: Context) -> Value:
    """Move the reals that were rounded onto an end of their interval just inside it."""
    interval = domain.entries if isinstance(domain, Vectors) else domain
    if isinstance(domain, Correlation):
        d = x.shape[-1]  # Shrinking the rest does what `kept_definite` does to the diagonal.
        return xp.where(xp.identity(d) > 0, 1, x * (1 - 2 * d * (d + 1) * xp.eps))
    if isinstance(domain, Corner) and not domain.integer:
        x = x * (1 - 2 * x.shape[-1] * xp.eps)
    if domain.integer or not isinstance(interval, Interval) or isinstance(domain, Circle):
        return x
    for end, side in zip(bounds_of(interval, context, domain.rank), (1, -1), strict=True):
        if not is_infinite(end):
            # A formula may divide by the distance, and its derivative by the square of that.
            limit = end + side * (abs(end) * xp.eps + xp.tiny)
            x = xp.ops.where(x < limit if side > 0 else x > limit, limit, x)
    return x


def _positive(xp: Any, raw: Value) -> Value:
    """Softplus, kept where its reciprocal's square is finite, since derivatives hold that."""
    return xp.softplus(raw) + 4 * math.sqrt(xp.tiny)


def _onto_interval(xp: Any, raw: Value, lower: Value, upper: Value) -> Value:
    if is_infinite(lower):
        return raw if is_infinite(upper) else upper - _positive(xp, -raw)
    if is_infinite(upper):
        return lower + _positive(xp, raw)
    return lower + (upper - lower) * (xp.ops.exp(-xp.softplus(-raw)) + 4 * math.sqrt(xp.tiny))


def constrained(xp: Any, domain: Domain, raw: Value, context: Context) -> Value:
    """Map vectors of `free_size` reals into the interior of a continuous domain."""
    ops, shape = xp.ops, domain.shape(context["d"])
    d = shape[-1] if shape else 0
    if isinstance(domain, Matrices):
        rows = raw.reshape(*raw.shape[:-1], shape[0], free_size(domain.row, d))
        return constrained(xp, domain.row, rows, _by_row(context))
    if isinstance(domain, Interval):
        value = _onto_interval(xp, raw[..., 0], *bounds_of(domain, context))
    elif isinstance(domain, Simplex | Corner):
        logs = xp.append(raw, 0)
        shares = ops.exp(logs - xp.detach(ops.amax(logs, -1, keepdims=True)))
        shares = shares / ops.sum(shares, -1, keepdims=True) + 4 * math.sqrt(xp.tiny)
        if isinstance(domain, Simplex):
            return shares * xp.number(resolve(domain.total, context))[..., None]
        value = shares[..., :-1] * bounds_of(domain.entries, context, 1)[1]
    elif isinstance(domain, Vectors):
        value = _onto_interval(xp, raw, *bounds_of(domain.entries, context, 1))
    elif isinstance(domain, Sphere):
        size = xp.detach(ops.amax(abs(raw), -1, keepdims=True))
        # Zeros, which an untrained network often gives, stand for the first axis.
        value = ops.where(size > 0, raw / ops.where(size > 0, size, 1), raw + (xp.arange(d) == 0))
        return value / ops.sqrt(xp.inner(value, value))[..., None]
    elif isinstance(domain, Correlation):
        lower = ops.tril(xp.append(raw, 0)[..., _triangle(d, -1)], -1) + xp.identity(d)
        value = unit_gram(xp, lower)
    elif isinstance(domain, PositiveDefinite):
        lower, diagonal = ops.tril(raw[..., _triangle(d)]), xp.identity(d) > 0
        lower = ops.where(diagonal, xp.softplus(lower) + 2 * xp.tiny**0.25, lower)
        return kept_definite(xp, lower @ xp.transpose(lower))
    elif isinstance(domain, Symmetric):
        return raw[..., _triangle(d)]
    else:
        raise _unknown(domain)
    return off_the_ends(xp, domain, value, context)


def _triangle(d: int, offset: int = 0) -> Any:
    """The place of each entry of a symmetric matrix, when its lower triangle is listed by rows."""
    rows, columns = np.indices((d, d)).max(axis=0), np.indices((d, d)).min(axis=0)
    return (rows + offset) * (rows + offset + 1) // 2 + columns


def unit_gram(xp: Any, factor: Value) -> Value:
    """Return the Gram matrix of some rows, each scaled to length 1."""
    factor = factor / xp.sqrt(xp.inner(factor, factor))[..., None]
    return kept_definite(xp, factor @ xp.transpose(factor))


def kept_definite(xp: Any, gram: Value) -> Value:
    """Make a Gram matrix symmetric, and raise its diagonal by the rounding that could break it."""
    d = gram.shape[-1]
    return (gram + xp.transpose(gram)) * (0.5 + d * (d + 1) * xp.eps / 2 * xp.identity(d))


def some_point(xp: Any, domain: Domain, context: Context) -> Value:
    """Return a point inside a domain, at which formulas and their derivatives are finite."""
    if isinstance(domain, Parts):
        return domain.join(*(some_point(xp, part, context) for part in domain.parts), xp=xp)
    if not domain.integer:
        zeros = xp.broadcast(0, (free_size(domain, context["d"]),))
        return xp.detach(constrained(xp, domain, zeros, context))
    if isinstance(domain, Matrices):
        row = some_point(xp, domain.row, _by_row(context))
        return row * xp.ones(domain.shape(context["d"])[0])[:, None]
    if isinstance(domain, Simplex):
        return xp.midpoint(resolve(domain.total, context))[..., None] * xp.identity(context["d"])[0]
    ends = bounds_of(getattr(domain, "entries", domain), context, domain.rank)
    point = xp.midpoint(next((end for end in ends if not is_infinite(end)), 0))
    return point * xp.ones(*domain.shape(context["d"])) if domain.rank else point

"""Fisher information, its inverse, and what follows from them.

Matrices run over the free coordinates that `expfam_runtime.coordinates` describes. They are
inverted inside the formula, so an ill-conditioned one costs precision of the ladder, not digits.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import DOUBLED, Array, Rung, Value, arbitrary
from expfam_runtime.coordinates import basis_of, multiplicities, triangle_positions
from expfam_runtime.core.domains import Domain, Simplex, Sphere
from expfam_runtime.errors import InputError
from expfam_runtime.information import joint
from expfam_runtime.information.arguments import checked, require_member
from expfam_runtime.information.points import Blocks, Point, at_member
from expfam_runtime.precision import ENTRYWISE_VECTOR

if TYPE_CHECKING:
    from expfam_runtime.family import Family

Coordinates: TypeAlias = Literal["source", "natural", "expectation"]

# An absolute error in a logarithm is the relative error of the density.
_LOG_FLOOR = 1e-12
# The ladder's highest precision; and a distance from a limit, 2**-2400, whose root underflows.
_LAST_BITS, _GAP_BITS = 4096, 2400


def _require_known(coordinates: str) -> None:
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


def _sharpened(function: Callable[[Point], Blocks], limits: bool = True) -> Callable[..., Blocks]:
    """Give a function that factorises a matrix the precision that a large one needs.

    Arb factorises by halves, and each halving can cost a ball the whole condition number. With
    `limits`, a limit member is also moved just inside the family, which is cheaper than the
    ladder's three trials but holds only for powers of the distance, not for logarithms.
    """

    def sharpened(point: Point) -> Blocks:
        xp, results = point.xp, function(point)
        if xp.bits <= DOUBLED.bits or all(np.all(xp.radius(r) < np.inf) for r in results):
            return results
        at_limit = limits and any(result.indeterminate().any() for result in results)
        if not at_limit and xp.bits < _LAST_BITS:
            return results
        size = _plain(point, "source").shape[-1]
        with arbitrary(max(xp.bits, _GAP_BITS) * (2 + size.bit_length())) as wide:
            source, gap = dict(point.source), 1 / wide.number(2**_GAP_BITS)
            for name in point.definition.parameters if at_limit else ():
                value = wide.midpoint(source[name])
                source[name] = source[name] + gap * (1.0 * (value == 0) - (value == 1))
            return function(Point(wide, point.definition, source))

    return sharpened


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


def _matrix(point: Point, coordinates: Coordinates, inverse: bool = False) -> Value:
    plain = _plain(point, coordinates)
    if inverse == (coordinates == "expectation"):
        return plain
    return _as_limit(point.xp, point.xp.inv(plain))


def _mirrored(values: Array) -> Array:
    """A matrix whose two triangles may have rounded differently, with one copied to the other."""
    return np.where(np.tri(values.shape[-1], dtype=bool), values, values.swapaxes(-1, -2))


def _symmetric(p: "Family", matrix: Callable[[Point], Value]) -> Array:
    return _mirrored(*at_member(p, _sharpened(lambda point: [matrix(point)]), [2]))


def _unknowns(p: "Family") -> dict[str, Domain]:
    """The source parameters, then the fixed ones that were estimated."""
    return {**p.definition.parameters, **{k: p.definition.fixed[k] for k in p._estimated}}


def _from_information(
    p: "Family", function: Callable[[Point, Value], Blocks], returns: Sequence[int]
) -> Sequence[Array]:
    """Evaluate `function(point, information)`, with the information over all the unknowns."""
    if not p._estimated:
        return at_member(p, _sharpened(lambda at: function(at, _plain(at, "source"))), returns)
    if 0 in p.batch_shape:
        raise InputError("the batch is empty, so it has no information")
    if p.batch_shape:  # Each member has points of its own.
        each = (_from_information(p[i], function, returns) for i in range(p.batch_shape[0]))
        return [np.stack(results) for results in zip(*each, strict=True)]
    arguments = (p, _unknowns(p), *joint.weighted_points(p))
    return at_member(p, lambda at: function(at, joint.information(at, *arguments)), returns)


def fisher_information(p: "Family", coordinates: Coordinates) -> Array:
    """The Fisher information of one observation."""
    _require_known(coordinates)
    if coordinates == "source":
        return _mirrored(*_from_information(p, lambda _, information: [information], [2]))
    return _symmetric(p, lambda point: _matrix(point, coordinates))


def covariance_of_t(p: "Family") -> Array:
    """The covariance matrix of t(X): blocks in order, a matrix block by its upper triangle."""
    require_member(p)
    return _symmetric(p, lambda point: _plain(point, "expectation"))


def _sample_size(p: "Family", n: ArrayLike) -> Array:
    return checked(n, "n", p.batch_shape, "a positive finite number", lambda v: v > 0)


def cramer_rao_bound(p: "Family", n: ArrayLike = 1, coordinates: Coordinates = "source") -> Array:
    """I^-1 / n, the least covariance of an unbiased estimator from `n` observations."""
    require_member(p)
    _require_known(coordinates)
    size = _sample_size(p, n)
    if coordinates == "source":
        inverse = _mirrored(
            *_from_information(p, lambda at, matrix: [_as_limit(at.xp, at.xp.inv(matrix))], [2])
        )
    else:
        inverse = _symmetric(p, lambda point: _matrix(point, coordinates, inverse=True))
    return inverse / size[..., None, None]


def _deviations(domains: Mapping[str, Domain], point: Point, information: Value) -> list[Value]:
    """The standard deviation of each parameter's entries, for one observation."""
    xp, deviations, start = point.xp, [], 0
    # The inverse is W'W, so each variance is a sum of squares.
    whitener = _as_limit(xp, xp.whitener(information))
    for name, domain in domains.items():
        value = point.source[name]
        d = value.shape[-1] if domain.rank else 1
        constrained = isinstance(domain, Simplex | Sphere)
        count = d * (d + 1) // 2 if domain.rank == 2 else d - constrained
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


def standard_errors(p: "Family", n: ArrayLike) -> dict[str, Array]:
    """The roots of the Cramér-Rao bound's diagonal, by parameter."""
    root = np.sqrt(_sample_size(p, n))[..., None]
    domains, errors = _unknowns(p), {}
    returns = [ENTRYWISE_VECTOR] * len(domains)
    deviations: Sequence[Array]
    if p.definition.entrywise_fisher is None or p._estimated:
        deviations = _from_information(p, partial(_deviations, domains), returns)
    else:
        deviations = at_member(p, _sharpened(_entrywise_deviations), returns)
    for (name, domain), deviation in zip(domains.items(), deviations, strict=True):
        error = deviation / root
        if domain.rank == 2:
            error = error[..., triangle_positions(p.context["d"])]
        errors[name] = error if domain.rank else error[..., 0][()]
    return errors


def log_jeffreys_prior(p: "Family", coordinates: Coordinates = "source") -> Array:
    """log sqrt(det I) at `p`: the log density of the Jeffreys prior, not normalised."""
    require_member(p)
    _require_known(coordinates)

    def half_logdet(point: Point) -> Blocks:
        logdet = _as_limit(point.xp, point.xp.logdet(_plain(point, coordinates)))
        return [logdet / (-2 if coordinates == "expectation" else 2)]

    return at_member(p, _sharpened(half_logdet, limits=False), [0], floor=_LOG_FLOOR)[0]


def jeffreys_prior(p: "Family", coordinates: Coordinates = "source") -> Array:
    """sqrt(det I) at `p`: the density of the Jeffreys prior, whose total is often infinite."""
    with np.errstate(over="ignore", under="ignore"):
        return np.exp(log_jeffreys_prior(p, coordinates))


def fisher_inner(
    p: "Family", u: ArrayLike, v: ArrayLike, coordinates: Coordinates = "source"
) -> Array:
    """u' I v, the inner product at `p` of two tangent vectors, given in free coordinates."""
    require_member(p)
    _require_known(coordinates)
    first = checked(u, "u", p.batch_shape, event=(None,))
    second = checked(v, "v", np.broadcast_shapes(p.batch_shape, first.shape[:-1]), event=(None,))

    def inner(point: Point, a: Value, b: Value) -> Value:
        matrix = _matrix(point, coordinates)
        if not a.shape[-1] == b.shape[-1] == matrix.shape[-1]:
            raise InputError(
                f"u and v must have one entry for each of the {matrix.shape[-1]} free "
                f"coordinates, but have {a.shape[-1]} and {b.shape[-1]}"
            )
        return point.xp.inner(a, point.xp.matvec(matrix, b))

    return at_member(p, inner, [0], [(first, 1), (second, 1)])[0]

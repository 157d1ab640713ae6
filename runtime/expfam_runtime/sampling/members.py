"""Run a member's sampler, and keep its draws inside the support."""

import operator
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic.floats import FLOATS
from expfam_runtime.arithmetic.interface import Array, Shape
from expfam_runtime.core.constrained import Corner, Correlation, Matrices
from expfam_runtime.core.domains import (
    Circle,
    Context,
    Domain,
    Interval,
    Parts,
    PositiveDefinite,
    Simplex,
    Vectors,
)
from expfam_runtime.core.finite import is_finite_set
from expfam_runtime.core.inputs import extremes
from expfam_runtime.errors import ArgumentError, InputError, UnsupportedError
from expfam_runtime.sampling.counts import as_integers
from expfam_runtime.sampling.draws import Draws
from expfam_runtime.sampling.tensors import keep_definite
from expfam_runtime.univariate.angles import nearest
from expfam_runtime.univariate.line import Member
from expfam_runtime.univariate.listed import listed_draws
from expfam_runtime.univariate.tails import tails_of

_TINY, _EPSILON = float(np.finfo(np.float64).tiny), float(np.finfo(np.float64).eps)


def sample(
    member: Member, size: int | Shape | None, rng: int | np.random.Generator | None
) -> NDArray[Any]:
    """Return draws of shape `size + batch_shape + event_shape`.

    Whole numbers come as int64 if they all fit. A draw that rounds onto an open end of the support,
    or overflows, is moved to the nearest float inside. Angles lie within half a turn of their mean.
    """
    sampler, support = member.definition.sampler, member.definition.support
    shape = _as_shape(size) + member.batch_shape
    generator = np.random.default_rng(rng)
    if sampler is None and support.rank and not is_finite_set(support):
        raise UnsupportedError(
            f"{type(member).__name__} is multivariate, so it can be sampled only if its card "
            "has the key `sampler`"
        )
    with np.errstate(all="ignore"):
        if sampler is None and support.rank:
            draws = listed_draws(member, generator, shape)
        elif sampler is None:
            draws = tails_of(member).draw(generator, shape)
        else:
            values = [member.context[name] for name in sampler.names[1:]]
            draws = sampler.function(FLOATS, Draws(generator, shape), *values)
        draws = np.asarray(draws)
        if support.integer:
            draws = as_integers(draws)
        elif isinstance(support, Circle):
            draws = nearest(draws, np.asarray(tails_of(member).centre).reshape(member.batch_shape))
        else:
            draws = draws.astype(np.float64, copy=False)
            _move_inside(draws, support, member.context)
    result: NDArray[Any] = draws[()]
    return result


def _as_shape(size: Any) -> Shape:
    if size is None:
        return ()
    try:
        shape = tuple(map(operator.index, size if np.iterable(size) else (size,)))
    except TypeError:
        raise ArgumentError(
            f"size must be None, an integer or a tuple of them, not {size!r}"
        ) from None
    if shape and min(shape) < 0:
        raise InputError(f"size must not be negative, but it is {size!r}")
    return shape


def _move_inside(draws: Array, support: Domain, context: Context) -> None:
    if isinstance(support, Parts):
        for part, entries in zip(support.parts, support.split(draws), strict=True):
            _move_inside(entries, part, context)
    elif isinstance(support, Matrices):
        _move_inside(draws, support.row, context)
    elif isinstance(support, Correlation):
        d = draws.shape[-1]  # Shrinking the rest does what `keep_definite` does to the diagonal.
        draws *= 1 - 2 * d * (d + 1) * _EPSILON
        np.einsum("...ii->...i", draws)[...] = 1
    elif isinstance(support, Corner):
        room = support.entries.bounds(context)[1] * (1 - 2 * draws.shape[-1] * _EPSILON)
        draws *= np.minimum(room / draws.sum(axis=-1), 1)[..., None]
        np.maximum(draws, _TINY, out=draws)
    elif isinstance(support, PositiveDefinite):
        keep_definite(draws)
    elif isinstance(
        support, Simplex
    ):  # its faces belong to it, but the density may have poles there
        np.maximum(draws, _TINY, out=draws)
    elif isinstance(support, Vectors):
        _move_inside(draws, support.entries, context)
    elif isinstance(support, Interval):
        least, greatest = extremes(draws) if draws.size else (1.0, 1.0)
        if support.span[0] + _TINY < least and greatest < support.span[1] - _TINY:
            return  # Two searches take less time than a clip.
        lower, upper = support.bounds(context)
        # Subnormal numbers are skipped: their reciprocals overflow.
        if not support.closed[0]:
            lower = np.maximum(np.nextafter(lower, inf), lower + _TINY)
        if not support.closed[1]:
            upper = np.minimum(np.nextafter(upper, -inf), upper - _TINY)
        draws.clip(lower, upper, out=draws)

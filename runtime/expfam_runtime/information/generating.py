"""The moment and cumulant generating functions of t(X)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.core.sizes import is_symmetric
from expfam_runtime.errors import ArgumentError
from expfam_runtime.information.arguments import Member, checked, require_member
from expfam_runtime.information.batches import Extras, at_points
from expfam_runtime.information.normaliser import normaliser, with_limits
from expfam_runtime.information.points import Point, in_any_block


def _checked_steps(p: Member, blocks: Sequence[ArrayLike]) -> Extras:
    require_member(p)
    names, ranks = p.definition.theta, p.definition.source_to_natural.returns
    if len(blocks) != len(names):
        raise ArgumentError(
            f"u needs one block for each of {', '.join(names)}, but has {len(blocks)}"
        )
    steps, batch = [], p.batch_shape
    if any(ranks):
        # A simplex has one natural parameter fewer than it has entries.
        first = p[(0,) * len(batch)] if batch and 0 not in batch else p
        events = [b.shape[b.ndim - r :] for b, r in zip(first.natural, ranks, strict=True)]
    else:
        events = [()] * len(ranks)
    for name, block, event in zip(names, blocks, events, strict=True):
        step = checked(block, f"the block of u for {name}", batch, event=event)
        batch = np.broadcast_shapes(batch, step.shape[: step.ndim - len(event)])
        steps.append((step, len(event)))
    return steps


def _cumulant(point: Point, *steps: Value) -> Value:
    xp = point.xp
    # A matrix block of t is symmetric, so only that part of its step counts.
    blocks = zip(steps, point.ranks, strict=True)
    u = [(step + xp.transpose(step)) / 2 if is_symmetric(rank) else step for step, rank in blocks]

    def rise(point: Point) -> Value:
        return normaliser(point, [a + b for a, b in zip(point.theta, u, strict=True)]) - point.F

    moves = in_any_block([xp.midpoint(step) != 0 for step in steps], point.ranks)
    return xp.where(moves, with_limits(rise, [point]), 0)


def _moment(point: Point, *steps: Value) -> Value:
    return point.xp.exp(_cumulant(point, *steps))


def cumulant_generating_function(p: Member, *u: ArrayLike) -> Array:
    """The cumulant generating function of the sufficient statistic t(x).

    Parameters
    ----------
    p : Family
        A member, or a batch.
    *u : array_like
        One argument for each block of `p.natural`. They broadcast with the batch.

    Returns
    -------
    ndarray
        log E[exp <u, t(x)>] = F(theta + u) - F(theta), and inf where that mean diverges.

    Examples
    --------
    >>> print(ef.cumulant_generating_function(ef.Poisson(rate=3), np.log(2)).round(4))  # 3 (2 - 1)
    3.0
    """
    steps = _checked_steps(p, u)
    return at_points(_cumulant, p._batch, extras=steps)[0]


def moment_generating_function(p: Member, *u: ArrayLike) -> Array:
    """The moment generating function of the sufficient statistic t(x).

    Parameters
    ----------
    p : Family
        A member, or a batch.
    *u : array_like
        One argument for each block of `p.natural`. They broadcast with the batch.

    Returns
    -------
    ndarray
        E[exp <u, t(x)>], and inf where that mean diverges.

    Examples
    --------
    >>> print(ef.moment_generating_function(ef.Exponential(rate=2), [1, 3]).round(4))  # 2/(2 - u)
    [ 2. inf]
    """
    steps = _checked_steps(p, u)
    return at_points(_moment, p._batch, extras=steps)[0]

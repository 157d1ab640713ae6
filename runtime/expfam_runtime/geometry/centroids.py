"""The member that is nearest on average to a batch of members."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array, Value, trapping
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.errors import ConvergenceError, InputError
from expfam_runtime.family import Family
from expfam_runtime.geometry.averages import Groups, average, mean_blocks
from expfam_runtime.geometry.members import (
    Member,
    Source,
    build,
    has_limits,
    inward,
    outward,
    picked,
    place,
)
from expfam_runtime.geometry.solvers.chains import Chains
from expfam_runtime.geometry.solvers.relax import Goal, relax
from expfam_runtime.geometry.solvers.space import (
    Space,
    at_precision,
    order,
    precisions,
)
from expfam_runtime.information.arguments import require_member
from expfam_runtime.information.points import Point
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block

_SIDES = ("left", "right", "symmetrised", "symmetrized")
# Each step gains three digits or more, and the step that meets the goal is still taken.
_GOAL = Goal(step=1e-9, drift=1e-6, noise=1e-10)
# The bounds on rounding are worst cases, some tens of times the actual errors.
_NOISE = 1e-10
# Beyond this relative error in the metric, Newton's steps lead nowhere.
_HOPELESS = 1e-6


def centroid(
    members: Member,
    weights: ArrayLike | None = None,
    side: Literal["left", "right", "symmetrised", "symmetrized"] = "right",
) -> Member:
    """The member c with the least mean KL divergence to the members p of a batch.

    Parameters
    ----------
    members : Family
        A batch, which is averaged along axis 0. Further axes are separate problems.
    weights : array_like, optional
        Weights, which need not add up to 1. Those of shape (n,) run along axis 0. Others broadcast
        with the batch: members of shape (n, 1) and weights of shape (n, k) give k centroids.
    side : {"right", "left", "symmetrised"}
        The place of c. "right" minimises KL(p || c): c has the mean eta, so it matches moments.
        "left" minimises KL(c || p): c has the mean theta, and is the normalised geometric mean.
        "symmetrised" minimises the sum of the two.

    Returns
    -------
    Family
        The centroid c.

    Raises
    ------
    InputError
        If the weights are bad, or the mean divergence is infinite for every c.

    Examples
    --------
    >>> batch = ef.Poisson(rate=[1, 9])
    >>> print(ef.centroid(batch).rate.round(6), ef.centroid(batch, side="left").rate.round(6))
    5.0 3.0
    """
    if side not in _SIDES:
        raise InputError(f"side must be 'left', 'right' or 'symmetrised', not {side!r}")
    groups = _grouped(members, weights)
    limits = has_limits(members)
    if side in ("left", "right"):
        found = average(groups, natural=side == "left")
    else:
        found = _symmetrised_limits(groups) if limits else _symmetrised(groups)
    if side == "left" and limits:
        _refuse(groups.out_of_reach(found, outwards=True), "have no outcome in common")
    failure = "no member has the members' mean coordinates"
    theta = groups.mean_theta if side == "left" else None
    return build(members, found | groups.fixed, failure, theta)


def _refuse(infinite: Mask, cause: str) -> None:
    if infinite.any():
        raise InputError(
            f"there is no centroid{place(infinite)}: the members {cause}, so the mean divergence "
            "is infinite everywhere. The 'right' centroid exists."
        )


def _grouped(members: Family, given: ArrayLike | None) -> Groups:
    """Check the input, and move axis 0 to the end of the batch."""
    require_member(members)
    batch = members.batch_shape
    if not batch or not batch[0]:
        raise InputError(f"a centroid needs members along axis 0, but the batch shape is {batch}")
    weights = _checked_weights(np.ones(batch[0]) if given is None else given, batch)
    count, axes = len(weights), weights.ndim
    source, fixed = {}, {}
    for name, rank in members._batch.form.ranks.items():
        value = np.asarray(members.context[name])
        own = (1,) * (len(batch) + rank - value.ndim) + value.shape
        value = value.reshape(own[:1] + (1,) * (axes - len(batch)) + own[1:])
        if name not in members.definition.fixed:
            source[name] = np.moveaxis(
                np.broadcast_to(value, (count, *value.shape[1:])), 0, axes - 1
            )
        elif (value == value[0]).all():
            fixed[name] = value[0]
        else:
            raise InputError(f"{name} picks the family, so it must not vary along axis 0")
    return Groups(members, source, np.moveaxis(weights, 0, -1), fixed)


def _checked_weights(given: ArrayLike, batch: tuple[int, ...]) -> Array:
    """The weights with every batch axis. Axis 0 of theirs meets axis 0 of the members."""
    weights = as_float64(given, "weights")
    shape = weights.shape or (1,)
    weights = weights.reshape(shape[:1] + (1,) * (len(batch) - len(shape)) + shape[1:])
    try:
        count = np.broadcast_shapes(shape[:1], batch[:1])
        np.broadcast_shapes(shape[1:], batch[1:])
    except ValueError:
        raise InputError(
            f"weights of shape {shape} do not fit members of batch shape {batch}"
        ) from None
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        raise InputError(f"weights must be finite and not negative, unlike the one{place(bad)}")
    if (empty := ~weights.any(axis=0)).any():
        raise InputError(f"the weights are all 0{place(empty)}")
    # Scaling by a power of two is exact, and keeps the sums within the floats.
    weights = np.ldexp(weights, -np.frexp(weights.max(axis=0))[1])
    return np.broadcast_to(weights, count + weights.shape[1:])


def _symmetrised_limits(groups: Groups) -> Source:
    """The Jeffreys divergence is finite only between members that have the same outcomes."""
    one = groups.heaviest()
    infinite = groups.out_of_reach(one, outwards=True) | groups.out_of_reach(one, outwards=False)
    _refuse(infinite, "do not all have the same possible outcomes")
    return outward(groups.like, _symmetrised(groups), one)


def _symmetrised(groups: Groups) -> Source:
    """The mean Jeffreys divergence is <theta - mean theta, eta - mean eta> plus a constant."""
    found = {name: np.array(value) for name, value in groups.heaviest().items()}
    mixed = ~groups.all_equal(found)
    like, flat, count = groups.like, groups.take(mixed), int(mixed.sum())
    solved, settled = picked(found, mixed), np.zeros(count, bool)

    def work(block: slice) -> None:
        rows, guess = np.arange(count)[block], None
        for bits in precisions(like, len(rows)):
            if not len(rows):
                return
            part = flat.take(rows)
            with at_precision(bits, like, part.fixed) as space:
                source, settled[rows], guess = _attempt(space, part, guess)
            for name, value in source.items():
                solved[name][rows] = value
            rows = rows[~settled[rows]]

    # A block holds several Hessians, since each also converts any members that groups share.
    map_blocks(work, count, rows_per_block(order(like) ** 2 / 8), blas=True)
    for name, value in solved.items():
        found[name][mixed] = value
    pending = np.zeros(groups.batch, bool)
    pending[mixed] = ~settled
    if pending.any():
        raise ConvergenceError(
            f"the symmetrised centroid did not converge{place(pending)}. The least divergence may "
            "lie on an edge of the family, or beyond the range of floats."
        )
    return found


def _attempt(space: Space, groups: Groups, guess: Array | None) -> tuple[Source, Mask, Array]:
    """Solve at one precision. What is not settled leaves a guess of theta, or NaN, for the next."""
    theta, eta = _means(space.bounded, groups)
    xp, start = space.xp, space.rounded(theta)
    # Clear of the mean itself, where symmetric members put any removable singularity.
    nearby = space.coordinates(
        inward(xp, groups.like.definition, groups.heaviest() | groups.fixed)
    )[0]
    start = xp.exact(start + (nearby - start) * 2.0**-10)
    if guess is not None:
        known = np.isfinite(guess) & space.inside(xp.number(guess))[:, None]
        start = xp.where(known.all(axis=1, keepdims=True), xp.number(guess), start)
    hopeful = space.noise(start).metric < _HOPELESS
    settled = np.zeros(len(hopeful), bool)
    if hopeful.any():
        chains = Chains.of_three(space, [theta, start, theta], [eta, space.eta(start), eta])
        chains, settled[hopeful] = relax(chains.take(hopeful), _GOAL)
        start = space.replaced(start, hopeful, chains.theta[chains.inner])
    guesses = np.where(settled[:, None], xp.midpoint(start), np.nan)
    noise = space.noise(start, theta, eta)
    settled &= (noise.length < _NOISE) & (noise.metric < _NOISE)
    return space.source(start), settled, guesses[~settled]


def _means(space: Space, groups: Groups) -> tuple[Value, Value]:
    """The packed means of theta and of eta, with their radii."""
    xp, d = space.xp, space.definition
    with trapping():
        known = Point(xp, d, inward(xp, d, groups.members)), xp.number(groups.weights)
        theta = space.pack(mean_blocks(*known, natural=True))
        return theta, space.pack(mean_blocks(*known, natural=False), dual=True)

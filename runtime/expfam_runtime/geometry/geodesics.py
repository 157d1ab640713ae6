"""The straight lines between two members: in theta, in eta, and for any alpha-connection."""

from __future__ import annotations

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from expfam_runtime.arithmetic import Array
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.inputs import as_float64
from expfam_runtime.errors import ArgumentError, InputError
from expfam_runtime.family import Family
from expfam_runtime.geometry.averages import Groups, average, leaves_domain
from expfam_runtime.geometry.failure import require_paths, single_alpha
from expfam_runtime.geometry.members import (
    Member,
    Source,
    broadcast,
    build,
    has_limits,
    outward,
    picked,
    place,
    same,
)
from expfam_runtime.geometry.solvers.shortest import Stops, shortest_paths
from expfam_runtime.information.pairs import pair_of
from expfam_runtime.information.points import spread

_KINDS = {"exponential": 1.0, "mixture": -1.0, "fisher_rao": 0.0}


def geodesic(
    p: Member,
    q: Member,
    s: ArrayLike,
    kind: Literal["exponential", "mixture", "fisher_rao"] | None = None,
    *,
    alpha: float | None = None,
) -> Member:
    """The members along a straight line from p to q.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast with each other and with `s`.
    s : array_like
        The positions, with p at 0 and q at 1. The first two kinds go on beyond those, for as long
        as they stay in the family.
    kind : {"exponential", "mixture", "fisher_rao"}, optional
        "exponential" is straight in theta: the density is proportional to p**(1 - s) * q**s.
        "mixture" is straight in eta: it has the mean of t under (1 - s) p + s q. "fisher_rao" is
        the shortest path, at constant speed.
    alpha : float, optional
        In place of `kind`, any alpha-connection. The three kinds have 1, -1 and 0.

    Returns
    -------
    Family
        The member at each position.

    Raises
    ------
    ValueError
        If the line has no member at a position, or no path is found.

    Examples
    --------
    >>> p, q = ef.Poisson(rate=1), ef.Poisson(rate=81)
    >>> print(ef.geodesic(p, q, [0.25, 0.5], "exponential").rate.round(6))
    [3. 9.]
    >>> print(ef.geodesic(p, q, 0.5, alpha=0.5).rate.round(6))
    16.0
    """
    if (kind is None) == (alpha is None):
        raise ArgumentError("a geodesic needs either a `kind` or an `alpha`, and not both")
    if alpha is None and not (isinstance(kind, str) and kind in _KINDS):
        raise InputError(
            f"kind must be 'exponential', 'mixture' or 'fisher_rao', not {kind!r}; "
            "for another connection, give `alpha=` instead"
        )
    alpha = _KINDS[str(kind)] if alpha is None else single_alpha(alpha)
    pair_of(p, q)
    position = as_float64(s, "s")
    if not np.isfinite(position).all():
        raise InputError(f"s must be finite, but is not{place(~np.isfinite(position))}")
    pairs = np.broadcast_shapes(p.batch_shape, q.batch_shape)
    try:
        np.broadcast_shapes(pairs, position.shape)
    except ValueError:
        raise InputError(
            f"s has shape {position.shape}, which does not broadcast with the batch shape {pairs}"
        ) from None
    fixed = {k: np.broadcast_arrays(p.context[k], q.context[k])[0] for k in p.definition.fixed}
    failure = f"the {kind or 'alpha'} geodesic leaves the family"
    if abs(alpha) != 1:
        return build(p, _curved(p, q, position, pairs, alpha) | fixed, failure)
    groups = _ends(p, q, position, fixed)
    found = _straight(p, q, position, groups, natural=alpha == 1)
    return build(p, found | fixed, failure, groups.mean_theta if alpha == 1 else None)


def _ends(p: Family, q: Family, s: Array, fixed: Source) -> Groups:
    source = {}
    for name, rank in (p._batch.form.ranks | q._batch.form.ranks).items():
        if name not in fixed:  # A member that does not keep a block has +inf in its place.
            both = np.broadcast_arrays(p.context.get(name, np.inf), q.context.get(name, np.inf))
            source[name] = np.stack(both, -1 - rank)
    return Groups(p, source, np.stack([1 - s, s], axis=-1), fixed)


def _straight(p: Family, q: Family, s: Array, groups: Groups, *, natural: bool) -> Source:
    extended = np.broadcast_to((s < 0) | (s > 1), groups.batch)
    if extended.any():
        outside = extended.copy()
        outside[extended] = leaves_domain(groups.take(extended), natural=natural)
        if outside.any():
            where = np.broadcast_to(s, outside.shape)[outside][0]
            raise InputError(f"the geodesic has left the family at s = {where:g}")
    found = average(groups, natural=natural)
    limits = natural and (has_limits(p) or has_limits(q))
    if limits and (void := groups.out_of_reach(found, outwards=True)).any():
        raise InputError(
            f"p^(1 - s) q^s cannot be normalised{place(void)}: one of the members rules out "
            "outcomes that the other allows"
        )
    return found


def _curved(p: Family, q: Family, s: Array, pairs: Shape, alpha: float) -> Source:
    if (extended := (s < 0) | (s > 1)).any():
        name = f"geodesic with alpha = {alpha:g}" if alpha else "Fisher-Rao geodesic"
        raise InputError(f"the {name} needs 0 <= s <= 1, not s = {s[extended][0]:g}")
    if alpha and not all(np.isfinite(block).all() for end in (p, q) for block in end.natural):
        raise InputError(f"a geodesic with alpha = {alpha:g} cannot end at a limit member")
    batch = np.broadcast_shapes(pairs, s.shape)
    s, ends = np.broadcast_to(s, batch), (broadcast(p, batch), broadcast(q, batch))
    found: Source = {
        name: np.where(spread(s == 1, domain.rank), ends[1][name], ends[0][name])
        for name, domain in p.definition.parameters.items()
    }
    wanted = (s > 0) & (s < 1) & ~same(p, *ends)
    if not wanted.any():
        return found
    # Each pair is solved once, however many positions it has.
    pair = np.broadcast_to(np.arange(np.prod(pairs, dtype=int)).reshape(pairs), batch)[wanted]
    _, example, pair = np.unique(pair, return_index=True, return_inverse=True)
    first, second = (picked(end, wanted) for end in ends)
    lengths, points = shortest_paths(
        p, picked(first, example), picked(second, example), Stops(pair, s[wanted]), alpha
    )
    everywhere = np.zeros(batch)
    everywhere[wanted] = lengths[pair]
    require_paths(everywhere, alpha)
    for name, value in outward(p, points, first, second).items():
        found[name][wanted] = value
    return found

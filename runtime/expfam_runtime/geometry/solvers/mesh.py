"""Chains with enough nodes to follow a geodesic."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.geometry.solvers.chains import Chains
from expfam_runtime.geometry.solvers.halfway import balanced, middle
from expfam_runtime.geometry.solvers.relax import Goal, relax

# Along a link the metric may change by this logarithm. Extrapolation then gains two or three digits
# with each halving of the links.
_MOST_DISTORTION = 1.6
# From this distortion on, a search for the new node costs less than the steps that it saves.
_WILD = 12.0
# Beside a limit member the metric changes without bound, but so narrow a link adds no error.
_NARROWEST = 2.0**-32
# A path across all the floats has a few thousand links.
_MOST_NODES = 20_000
# Long links follow the geodesic only loosely, so their own minimum is not worth many steps.
# The drift watches the parts that add little to the energy, but still decide where links split.
_ROUGHLY = Goal(gain=0.1, drift=0.5, saddle=True)
# Steps of alpha. The shortest moves the speed by a factor of 2 or less across 20 decades.
_LONGEST_TURN, _SHORTEST_TURN = 0.5, 2.0**-6
# Beside position 1, floats can still halve a link of this width seven times.
_LEAST_WIDTH = 2.0**-44


def resolved(chains: Chains, barrier: float) -> tuple[Chains, Mask]:
    """Relax, and split the links along which the metric changes much, until none is left.

    Each round starts near its minimum, so however far apart the ends are, no round is hard. The
    mask tells which chains succeeded.
    """
    sound, active = np.ones((2, len(chains)), bool)
    while active.any():
        part, sound[active] = relax(chains.take(active), _ROUGHLY, barrier)
        chains = chains.with_chains(active, part)
        sound &= np.bincount(chains.owner) < _MOST_NODES
        distortion = np.zeros(len(chains.position))
        distortion[active[chains.owner]] = _distortions(part)
        # The error of a link grows with alpha, and a long one may leave no solution at all.
        most = _MOST_DISTORTION / (1 + 2 * abs(chains.alpha))
        links = np.flatnonzero((distortion > most) & sound[chains.owner])
        links = links[chains.width(links) > _NARROWEST]
        active = np.bincount(chains.owner[links], minlength=len(chains)) > 0
        if len(links):
            theta = middle(chains.theta[links], chains.theta[links + 1])
            chains = _split(
                chains, links, _balanced(chains, links, theta, distortion[links] > _WILD)
            )
    return chains, sound


def turned(chains: Chains, sound: Mask, alpha: float) -> tuple[Chains, Mask]:
    """Follow the `sound` ones among resolved chains to another alpha, and tell which arrive."""
    sound, step = sound.copy(), _LONGEST_TURN
    while chains.alpha != alpha and sound.any():
        reached = float(np.clip(alpha, chains.alpha - step, chains.alpha + step))
        part, arrived = resolved(_retimed(chains.take(sound), reached), 0.0)
        if arrived.all() or step <= _SHORTEST_TURN:
            chains = _merged(replace(chains, alpha=reached), sound, part)
            sound[sound], step = arrived, min(2 * step, _LONGEST_TURN)
        else:
            step /= 4
    return chains, sound


def _merged(chains: Chains, chosen: Mask, part: Chains) -> Chains:
    """The chains with some replaced by others of any positions."""
    if chosen.all():
        return part
    others = np.flatnonzero(~chosen[chains.owner])
    owner = np.concatenate([chains.owner[others], np.flatnonzero(chosen)[part.owner]])
    index, space = np.argsort(owner, kind="stable"), chains.space
    return Chains(
        space.take(chains.starts[owner[index]]),
        space.joined([chains.theta[others], part.theta])[index],
        space.joined([chains.eta[others], part.eta])[index],
        np.concatenate([chains.position[others], part.position])[index],
        chains.alpha,
    )


def _retimed(chains: Chains, alpha: float) -> Chains:
    """The same nodes, at the positions where a geodesic of another alpha would pass them.

    Its curve changes slowly with alpha, but its speed quickly: along a link that is multiplied by
    the growth of the metric in the link's direction, to the power alpha / 2.
    """
    xp, i = chains.space.xp, chains.links
    metric, step = chains.space.metric(chains.theta), chains.theta[i + 1] - chains.theta[i]
    before, after = (xp.inner(step, xp.matvec(metric[k], step)) for k in (i, i + 1))
    growth = np.nan_to_num(xp.midpoint(xp.log(after / before)))
    growth = growth.clip(-_MOST_DISTORTION, _MOST_DISTORTION) * (alpha - chains.alpha) / 2
    positions, cuts = [], np.searchsorted(i, chains.starts[1:])
    for rises, widths in zip(np.split(growth, cuts), np.split(chains.width(i), cuts), strict=True):
        speed = np.cumsum(rises) - rises / 2
        times = widths * np.exp(speed.min() - speed)
        times = np.cumsum(np.maximum(times, _LEAST_WIDTH * (np.cumsum(times) + 2.0**-900)))
        positions.append(np.r_[0, times / times[-1]])
    return replace(chains, position=np.concatenate(positions), alpha=alpha)


def _distortions(chains: Chains) -> Array:
    """For each node, the change of the metric along the link that it begins; else 0."""
    xp, i = chains.space.xp, chains.links
    metric = xp.exact(chains.space.metric(chains.theta))
    distortion = np.zeros(len(chains.position))
    distortion[i] = chains.space.distortion(xp.whitener(metric)[i], metric[i + 1])
    return distortion


def halved(chains: Chains) -> Chains:
    """Split every link of resolved chains, with the new nodes on the curve through the old."""
    xp, theta, inner, i = chains.space.xp, chains.theta, chains.inner, chains.links
    slopes = (theta[i + 1] - theta[i]) / chains.width(i)[:, None]
    after = np.searchsorted(i, inner)
    span = chains.width(inner - 1) + chains.width(inner)
    curvature = (slopes[after] - slopes[after - 1]) * (2 / span[:, None])
    # An end has no curvature of its own, and takes its neighbour's.
    first = np.searchsorted(inner, i)
    second = np.searchsorted(inner, i + 1, "right") - 1
    sag = (curvature[first] + curvature[second]) * (chains.width(i)[:, None] ** 2 / 16)
    curved = xp.exact(middle(theta[i], theta[i + 1]) - sag)
    wild = ~chains.space.take(i).inside(curved) | (chains.width(i) <= _NARROWEST)
    return _split(chains, i, _balanced(chains, i, curved, wild))


def _balanced(chains: Chains, links: NDArray[np.intp], theta: Value, wild: Mask) -> Value:
    """The new nodes of some links, with better guesses for those that are `wild`."""
    if not wild.any():
        return theta
    i = links[wild]
    ends = [(v[i], v[i + 1]) for v in (chains.theta, chains.eta)]
    return chains.space.replaced(theta, wild, balanced(chains.space.take(i), *ends))


def _split(chains: Chains, links: NDArray[np.intp], theta: Value) -> Chains:
    space, count, theta = chains.space, len(chains.position), chains.space.rounded(theta)
    eta = space.xp.exact(space.take(links).eta(theta))
    index = np.insert(np.arange(count), links + 1, count + np.arange(len(links)))
    position = np.concatenate([chains.position, chains.position[links] + chains.width(links) / 2])
    return Chains(
        space.take(np.concatenate([np.arange(count), links])[index]),
        space.joined([chains.theta, theta])[index],
        space.joined([chains.eta, eta])[index],
        position[index],
        chains.alpha,
    )

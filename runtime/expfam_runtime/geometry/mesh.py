"""Chains with enough nodes to follow a geodesic."""

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.geometry.chains import Chains
from expfam_runtime.geometry.relax import Goal, relax
from expfam_runtime.numerics import Value
from expfam_runtime.numerics.arithmetic import Mask

# Along a link the metric may change by this logarithm. Extrapolation then gains about three digits
# with each halving of the links.
_MOST_DISTORTION = 1.0
# Beside a limit member the metric changes without bound, but so narrow a link adds no error.
_NARROWEST = 2.0**-32
# A path across all the floats has a few thousand links.
_MOST_NODES = 20_000
_ROUGHLY = Goal(gain=1e-2, drift=0.5)


def resolved(chains: Chains) -> tuple[Chains, Mask]:
    """Relax, and split the links along which the metric changes much, until none is left.

    Each round starts near its minimum, so however far apart the ends are, no round is hard. The
    mask tells which chains succeeded.
    """
    sound, active = np.ones((2, len(chains)), bool)
    while active.any():
        part, sound[active] = relax(chains.take(active), _ROUGHLY)
        chains = chains.with_chains(active, part)
        sound &= np.bincount(chains.owner) < _MOST_NODES
        coarse = np.zeros(len(chains.position), bool)
        coarse[active[chains.owner]] = _coarse(part)
        links = np.flatnonzero(coarse & sound[chains.owner])
        active = np.bincount(chains.owner[links], minlength=len(chains)) > 0
        if len(links):
            chains = _split(chains, links, _middles(chains, links))
    return chains, sound


def _coarse(chains: Chains) -> Mask:
    """For each node, whether the link that it begins needs splitting."""
    xp, i = chains.space.xp, chains.links
    metric = xp.exact(chains.space.metric(chains.theta))
    distortion = chains.space.distortion(xp.whitener(metric)[i], metric[i + 1])
    coarse = np.zeros(len(chains.position), bool)
    coarse[i] = (distortion > _MOST_DISTORTION) & (chains.width(i) > _NARROWEST)
    return coarse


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
    straight = _middles(chains, i)
    curved = xp.exact(straight - sag)
    smooth = chains.space.take(i).inside(curved) & (chains.width(i) > 4 * _NARROWEST)
    return _split(chains, i, xp.where(smooth[:, None], curved, straight))


def _middles(chains: Chains, links: NDArray[np.intp]) -> Value:
    return chains.space.xp.exact(between(chains.theta[links], chains.theta[links + 1]))


def between(first: Value, second: Value) -> Value:
    """A point just off the middle, where symmetric ends would put any removable singularity."""
    return first + (second - first) * (0.5 + 2.0**-14)


def _split(chains: Chains, links: NDArray[np.intp], theta: Value) -> Chains:
    space, count = chains.space, len(chains.position)
    eta = space.xp.exact(space.take(links).eta(theta))
    index = np.insert(np.arange(count), links + 1, count + np.arange(len(links)))
    position = np.concatenate([chains.position, chains.position[links] + chains.width(links) / 2])
    return Chains(
        space.take(np.concatenate([np.arange(count), links])[index]),
        space.joined([chains.theta, theta])[index],
        space.joined([chains.eta, eta])[index],
        position[index],
    )

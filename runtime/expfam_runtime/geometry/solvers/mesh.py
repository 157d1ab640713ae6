"""Chains with enough nodes to follow a geodesic."""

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
        links = np.flatnonzero((distortion > _MOST_DISTORTION) & sound[chains.owner])
        links = links[chains.width(links) > _NARROWEST]
        active = np.bincount(chains.owner[links], minlength=len(chains)) > 0
        if len(links):
            theta = middle(chains.theta[links], chains.theta[links + 1])
            chains = _split(
                chains, links, _balanced(chains, links, theta, distortion[links] > _WILD)
            )
    return chains, sound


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
    )

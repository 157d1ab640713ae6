"""Chains of members with fixed ends, and their energy.

The energy is the sum over the links of the Jeffreys divergence <d theta, d eta>, each divided by
the link's share of the interval [0, 1]. With one inner node its minimiser is a symmetrised
centroid. With many it tends to the Fisher-Rao geodesic, and the energy to the squared distance.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.geometry.solvers.space import Space
from expfam_runtime.lazy import lazy


@dataclass(frozen=True)
class Chains:
    """Several chains laid end to end, one node to a row. Each runs from position 0 to 1."""

    space: Space
    theta: Value
    eta: Value
    position: Array
    #: The connection whose geodesics they approach. Only for 0 do those have the least energy.
    alpha: float = 0.0

    @classmethod
    def of_three(cls, space: Space, thetas: list[Value], etas: list[Value]) -> Self:
        """Chains from their first, middle and last nodes, each given for all the chains."""
        count = thetas[0].shape[0]
        index = np.arange(3 * count).reshape(3, count).T.ravel()
        theta, eta = (space.joined(list(map(space.rounded, v)))[index] for v in (thetas, etas))
        return cls(space.take(index % count), theta, eta, np.tile([0, 0.5, 1], count))

    @lazy
    def starts(self) -> NDArray[np.intp]:
        """The first node of each chain."""
        return np.flatnonzero(self.position == 0)

    @lazy
    def owner(self) -> NDArray[np.intp]:
        """The chain of each node."""
        return np.asarray(np.cumsum(self.position == 0) - 1)

    @lazy
    def inner(self) -> NDArray[np.intp]:
        """The nodes that may move."""
        return np.flatnonzero((self.position > 0) & (self.position < 1))

    @lazy
    def links(self) -> NDArray[np.intp]:
        """The nodes at which a link begins."""
        return np.flatnonzero(self.position < 1)

    def __len__(self) -> int:
        return len(self.starts)

    def width(self, nodes: NDArray[np.intp]) -> Array:
        """The share of [0, 1] of the link that begins at each of some nodes."""
        return self.position[nodes + 1] - self.position[nodes]

    def each(self, ufunc: np.ufunc, values: Any, nodes: NDArray[np.intp]) -> Any:
        """Reduce values at the inner nodes, or at the links, to one for each chain."""
        return ufunc.reduceat(values, np.searchsorted(nodes, self.starts))

    def energy(self) -> Array:
        """The energy of each chain."""
        xp, i = self.space.xp, self.links
        terms = xp.inner(self.theta[i + 1] - self.theta[i], self.eta[i + 1] - self.eta[i])
        return np.asarray(self.each(np.add, xp.midpoint(terms) / self.width(i), i))

    def rise(self, other: "Chains") -> Array:
        """How much more energy the same chains have at other nodes, however great their own."""
        xp, i = self.space.xp, self.links
        theta, eta = other.theta - self.theta, other.eta - self.eta
        terms = xp.inner(theta[i + 1] - theta[i], other.eta[i + 1] - other.eta[i])
        terms = terms + xp.inner(self.theta[i + 1] - self.theta[i], eta[i + 1] - eta[i])
        return np.asarray(self.each(np.add, xp.midpoint(terms) / self.width(i), i))

    def take(self, chosen: Mask) -> "Chains":
        """Some of the chains."""
        if chosen.all():
            return self
        i = np.flatnonzero(chosen[self.owner])
        return Chains(self.space.take(i), self.theta[i], self.eta[i], self.position[i], self.alpha)

    def with_nodes(self, nodes: NDArray[np.intp], theta: Value, eta: Value) -> "Chains":
        """The chains with some nodes replaced."""
        put = self.space.replaced
        return replace(self, theta=put(self.theta, nodes, theta), eta=put(self.eta, nodes, eta))

    def with_chains(self, chosen: Mask, part: "Chains") -> "Chains":
        """The chains with some replaced by others of the same positions."""
        if chosen.all():
            return part
        return self.with_nodes(np.flatnonzero(chosen[self.owner]), part.theta, part.eta)

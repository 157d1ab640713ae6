"""Geodesics of any family, as the limit of chains: for the Fisher metric, those of least energy.

The Jeffreys divergence is symmetric, so the error of a chain, in its energy and in its nodes, is a
series in even powers of the width of its links. Halving them and extrapolating, as in Romberg's
integration, removes one term each time.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from expfam_runtime.arithmetic import Array, Value, trapping
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.family import Family
from expfam_runtime.geometry.members import Source, inward, picked
from expfam_runtime.geometry.solvers.chains import Chains
from expfam_runtime.geometry.solvers.halfway import balanced, middle
from expfam_runtime.geometry.solvers.mesh import halved, resolved, turned
from expfam_runtime.geometry.solvers.relax import Goal, relax
from expfam_runtime.geometry.solvers.space import (
    Space,
    at_precision,
    order,
)
from expfam_runtime.parallel.blocks import map_blocks, rows_per_block
from expfam_runtime.precision.schedule import HIGH, PRECISIONS

# The last two extrapolations must agree to this share of the length. The later one is then better
# by two digits or more.
AGREEMENT = 1e-8
MOST_HALVINGS = 7
# The worst case of rounding, as a share of the length, and in the metric.
_NOISE, _METRIC_NOISE = 1e-9, 1e-7
# The last step is still taken, which leaves 1e-4 of its gain and 1e-3 of its length, or less.
_GAIN, _STEP = 1e-8, 1e-8
# Interpolation between nodes has at most this degree, at which equal spacing is still stable.
_DEGREE = 8
# Weights of the barrier in turn. The last one bounds the share of the energy that it adds.
_BARRIERS = (1e-3, 1e-5, 1e-7, 1e-9)
_TYPICAL_NODES = 32
# Few distances are longer than this.
_FAR = 30.0
# Rounding that is this far below what is allowed is not why a search fails.
_AMPLE = 1e-2


class Stops(NamedTuple):
    """Points that are wanted: the pair of each, and its position in (0, 1)."""

    pair: NDArray[np.intp]
    position: Array

    def take(self, chosen: Mask) -> tuple["Stops", Mask]:
        """Those of some pairs, numbered anew, and which they are."""
        kept = chosen[self.pair]
        return Stops((np.cumsum(chosen) - 1)[self.pair[kept]], self.position[kept]), kept


NO_STOPS = Stops(np.zeros(0, np.intp), np.zeros(0))


def shortest_paths(
    like: Family, first: Source, second: Source, stops: Stops = NO_STOPS, alpha: float = 0.0
) -> tuple[Array, Source]:
    """The distances between rows of distinct members, and the parameters at the stops.

    `first` and `second` include the fixed parameters. A distance is NaN if it did not converge.
    With an `alpha`, the paths are that connection's, and a distance is the root of an energy.
    """
    d = like.definition
    count = len(next(iter(first.values())))
    lengths = np.full(count, np.nan)
    points = {
        name: np.full((len(stops.pair), *domain.shape(like.dimension)), np.nan)
        for name, domain in d.parameters.items()
    }

    attempts = [(bits, 0.0) for bits in PRECISIONS[:-1]]
    # A path along an edge has a length, but no members there to stop at.
    if d.natural_domain is not None and not len(stops.pair):
        attempts.append((HIGH, _BARRIERS[0]))

    def work(block: slice) -> None:
        pending = np.zeros(count, bool)
        pending[block] = True
        for bits, barrier in attempts:
            rows = np.flatnonzero(pending)
            if not len(rows):
                return
            own, kept = stops.take(pending)
            ends = picked(first, rows), picked(second, rows)
            with at_precision(bits, like, {name: ends[0][name] for name in d.fixed}) as space:
                chains, live, precise = started(space, like, ends, alpha, barrier)
                if chains is not None and barrier:
                    lengths[rows[live]] = _along_edge(chains)
                elif chains is not None:
                    reached, kept[kept] = own.take(live)
                    lengths[rows[live]], theta = _extrapolate(chains, reached)
                    if len(reached.pair):
                        for name, value in (
                            space.take(live).take(reached.pair).source(theta).items()
                        ):
                            points[name][kept] = value
            pending[rows] = np.isnan(lengths[rows]) & ~precise

    size = order(like)
    map_blocks(work, count, rows_per_block(_TYPICAL_NODES * size**2 / 4), blas=True)
    return lengths, points


def started(
    space: Space, like: Family, ends: tuple[Source, Source], alpha: float, barrier: float = 0.0
) -> tuple[Chains | None, Mask, Mask]:
    """Resolved chains, the pairs that have one, and those that no more precision would help."""
    (theta_p, eta_p, noise_p), (theta_q, eta_q, noise_q) = (
        _end(space, like, source) for source in ends
    )
    xp, noise = space.xp, np.maximum(noise_p, noise_q)
    # The root of the Jeffreys divergence bounds the distance, but grows exponentially with it.
    bound = xp.midpoint(xp.sqrt(xp.inner(theta_q - theta_p, eta_q - eta_p)))
    live = noise < _NOISE * np.minimum(bound, _FAR)
    # A shortest path exists, so its search goes on to the last precision.
    precise = (noise < _AMPLE * _NOISE * np.minimum(bound, _FAR)) & bool(alpha)
    if not live.any():
        return None, live, precise
    start = space.rounded(middle(theta_p, theta_q))
    if (far := bound > _FAR).any():
        start = xp.where(far[:, None], balanced(space, (theta_p, theta_q), (eta_p, eta_q)), start)
    chains = Chains.of_three(space, [theta_p, start, theta_q], [eta_p, space.eta(start), eta_q])
    chains, sound = turned(*resolved(chains.take(live), barrier), alpha)
    on_the_way = chains.each(
        np.maximum,
        _noise(chains.space.take(chains.inner), chains.theta[chains.inner]),
        chains.inner,
    )
    quiet = np.maximum(noise[live], on_the_way) < _NOISE * _lengths(chains, chains.energy())
    precise[live] &= quiet | ~sound
    live[live] = sound = sound & quiet
    return (chains.take(sound) if sound.any() else None), live, precise


def _lengths(chains: Chains, energy: Array) -> Array:
    """What errors are measured against. An uneven speed raises the energy, but not the length."""
    return np.asarray(np.sqrt(energy).clip(max=_FAR if chains.alpha else np.inf))


def goal_for_points(chains: Chains) -> Goal:
    """The goal at which the nodes are as accurate as the energy."""
    return Goal(_GAIN, _STEP * _lengths(chains, chains.energy()))


def _end(space: Space, like: Family, source: Mapping[str, Array]) -> tuple[Value, Value, Array]:
    with trapping():
        theta, eta = space.bounded.coordinates(inward(space.bounded.xp, like.definition, source))
    return space.rounded(theta), space.rounded(eta), _noise(space, theta, theta, eta)


def _noise(space: Space, theta: Value, *given: Value) -> Array:
    noise = space.noise(theta, *given)
    return np.where(noise.metric < _METRIC_NOISE, noise.length, np.inf)


def _extrapolate(chains: Chains, stops: Stops) -> tuple[Array, Value]:
    """The lengths of resolved chains, and theta at the stops, in the limit of narrow links."""
    space, xp = chains.space, chains.space.xp
    lengths, active = np.full(len(chains), np.nan), np.ones(len(chains), bool)
    node = np.searchsorted(chains.owner + chains.position / 2, stops.pair + stops.position / 2) - 1
    node = np.maximum(node, chains.starts[stops.pair])
    link = node - chains.starts[stops.pair]
    share = (stops.position - chains.position[node]) / chains.width(node)
    found, at_stops = chains.theta[node], space.take(node)
    energies: list[Array] = []
    points: list[Value] = []
    for level in range(MOST_HALVINGS + 1):
        own, kept = stops.take(active)
        chains, going = relax(chains, goal_for_points(chains) if len(own.pair) else Goal(_GAIN))
        older, energies = energies, next_row(energies, chains.energy())
        earlier = points
        if len(own.pair):
            first = chains.starts[own.pair] + (link[kept] << level)
            points = next_row(points, _interpolated(chains, first, share[kept], 1 << level))
            found = space.replaced(found, kept, points[-1])
        if level >= 2:
            energy = energies[-1]
            done = going & ((abs(energy - older[-1]) < 2 * AGREEMENT * energy) | bool(chains.alpha))
            if len(own.pair):
                here = at_stops.take(kept)
                gap = xp.inner(
                    points[-1] - earlier[-1], here.eta(points[-1]) - here.eta(earlier[-1])
                )
                allowed = AGREEMENT * _lengths(chains, energy)[own.pair]
                done[own.pair[~(abs(xp.midpoint(gap)) < allowed**2)]] = False
            lengths[np.flatnonzero(active)[done]] = np.sqrt(energy[done])
            going &= ~done
        if not going.any() or level == MOST_HALVINGS:
            break
        active[active] = going
        energies = [column[going] for column in energies]
        points = [column[np.flatnonzero(going[own.pair])] for column in points]
        chains = halved(chains.take(going))
    return lengths, found


def _along_edge(chains: Chains) -> Array:
    """The lengths of resolved chains that may press against an edge.

    Where a path meets the edge its curvature jumps, which leaves an irregular error of third order
    in the width of the links. So only the term of second order is removed, and since two values
    may agree by luck, the one before must have been near as well.
    """
    lengths, active = np.full(len(chains), np.nan), np.ones(len(chains), bool)
    row: list[Array] = []
    change = np.full(len(chains), np.inf)
    for level in range(MOST_HALVINGS + 2):
        if level:
            chains = halved(chains)
        # New nodes find their places under a barrier that is still soft.
        chains, going = relax(chains, Goal(_BARRIERS[0]), _BARRIERS[0])
        pressed = chains
        for former, barrier in pairwise(_BARRIERS):
            pressed, arrived = relax(pressed, Goal(barrier), barrier, former)
            going &= arrived
        older, row = row, next_row(row[:1], pressed.energy())
        if older:
            before, change = change, abs(older[-1] / row[-1] - 1) / 2
            done = going & (np.maximum(change, before / 30) < AGREEMENT)
            lengths[np.flatnonzero(active)[done]] = np.sqrt(row[-1][done])
            going &= ~done
        if not going.any():
            break
        active[active] = going
        chains, change, row = chains.take(going), change[going], [column[going] for column in row]
    return lengths


def next_row(row: list[Value], value: Value) -> list[Value]:
    """The next row of Romberg's table, whose last entry is the best estimate."""
    new = [value]
    for power, old in enumerate(row, 1):
        new.append(new[-1] + (new[-1] - old) / (4**power - 1))
    return new


def _interpolated(chains: Chains, first: NDArray[np.intp], share: Array, pieces: int) -> Value:
    """Theta at a share of the way along the `pieces` equal links that follow the `first` nodes."""
    degree = min(pieces, _DEGREE)
    skipped = np.clip(np.rint(share * pieces - degree / 2), 0, pieces - degree).astype(np.intp)
    x, start = share * pieces - skipped, first + skipped
    # Newton's forward differences, in which only small terms meet the rounded coefficients.
    differences = chains.theta[start[:, None] + np.arange(degree + 1)]
    theta, coefficient = differences[:, 0], np.ones_like(x)
    for k in range(degree):
        differences = differences[:, 1:] - differences[:, :-1]
        coefficient = coefficient * (x - k) / (k + 1)
        theta = theta + differences[:, 0] * coefficient[:, None]
    return chains.space.xp.exact(theta)

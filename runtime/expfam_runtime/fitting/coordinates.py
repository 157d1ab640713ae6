"""Unbounded coordinates for the parameters that are not known."""

from collections.abc import Callable, Mapping
from math import inf
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask
from expfam_runtime.coordinates import coordinate_count, tangents
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Domain, Interval, Simplex, Sphere, Vectors, resolve
from expfam_runtime.core.parameters import require_inside
from expfam_runtime.core.sizes import is_symmetric
from expfam_runtime.fitting.observations import Fittable

# An estimate on a closed bound is moved this far inside, where 1 - gap still has three digits.
_GAP = 1e-13


def entries_of(domain: Domain) -> Interval | None:
    """The interval in which a number, or each entry of a vector, lies."""
    entries = domain.entries if isinstance(domain, Vectors) else domain
    return entries if isinstance(entries, Interval) else None


def _is_tied(domain: Domain) -> bool:
    """Whether a bound depends on other parameters, or on the dimension."""
    entries = entries_of(domain)
    return entries is not None and (callable(entries.lower) or callable(entries.upper))


def require_known_inside(definition: Definition, known: Mapping[str, Any]) -> None:
    """Raise a ValueError for a known value outside its domain, unless free ones set its bounds."""
    for name, domain in definition.domains.items():
        if name in known and (name in definition.fixed or not _is_tied(domain)):
            try:
                require_inside(name, known[name], domain, known)
            except TypeError:  # A bound needs a free parameter, so `Coordinates` checks it.
                continue


def to_line(value: Any, lower: Any, upper: Any) -> Any:
    """The log of the gap to a bound, the log odds between two, or else the value itself."""
    below, above = np.all(lower > -inf), np.all(upper < inf)
    if not (below or above):
        return value
    return (np.log(value - lower) if below else 0) - (np.log(upper - value) if above else 0)


def from_line(u: Any, lower: Any, upper: Any) -> Any:
    """Invert `to_line`."""
    below, above = (np.isfinite(end).all() for end in (lower, upper))
    if below and above:
        gap = (upper - lower) / (1 + np.exp(abs(u)))
        return np.where(u < 0, lower + gap, upper - gap)
    return lower + np.exp(u) if below else upper - np.exp(-u) if above else u


def on_valid(
    place: Callable[[Array], Any], function: Callable[..., Any], points: Array, fill: float
) -> Array:
    """`function(values, count)` where `place(points)` gives valid values, and `fill` elsewhere."""
    values, valid = place(points)
    if valid.all():
        found = function(values, len(points))
    else:
        found = np.full(len(points), fill)
        if valid.any():
            found[valid] = function({k: v[valid] for k, v in values.items()}, int(valid.sum()))
    return np.where(np.isfinite(found), found, fill)


class Coordinates:
    """Points of R^k, as values of the free parameters.

    Numbers and entries go through `to_line`, and shares are a softmax. A direction is projected
    from the plane that touches the sphere at its value in `near`. A matrix is S C C' S, with the
    log of the diagonal S and the entries under the unit diagonal of C as coordinates.
    """

    def __init__(
        self,
        family: type[Fittable],
        known: Mapping[str, Any],
        own: Mapping[str, Array],
        near: Mapping[str, Any] | None = None,
    ) -> None:
        self._family, self._d = family, known["d"]
        # Values for each row get an axis before that of the points.
        self._known = {**known, **{name: value[:, None] for name, value in own.items()}}
        definition = family.definition
        names = [k for k in (*definition.parameters, *definition.fixed) if k not in self._known]
        #: The coordinates of each free parameter, with the fixed ones last.
        self.places: dict[str, slice] = {}
        self._poles: dict[str, Array] = {}
        bounded: list[bool] = []
        for name in names:
            domain = definition.domains[name]
            shape = domain.shape(self._d)
            count = coordinate_count(shape, domain.rank) - isinstance(domain, Simplex | Sphere)
            entries = entries_of(domain)
            self.places[name] = slice(len(bounded), len(bounded) + count)
            bounded += [entries is None or (entries.lower, entries.upper) != (-inf, inf)] * count
            if isinstance(domain, Sphere):
                self._poles[name] = np.asarray((near or {}).get(name, np.eye(shape[0])[-1]))
        #: Which coordinates have no units, so that a step of 1 is a large one.
        self.bounded: Mask = np.array(bounded, bool)

    def __len__(self) -> int:
        return len(self.bounded)

    def bounds(self, name: str, values: Mapping[str, Any]) -> tuple[Any, Any]:
        """The bounds of a parameter's entries, given values with a first axis over points."""
        domain = self._family.definition.domains[name]
        if (entries := entries_of(domain)) is None:
            return -inf, inf
        if isinstance(domain, Simplex):
            return 0.0, resolve(domain.total, {**self._known, **values})
        if not _is_tied(domain):
            return entries.lower, entries.upper
        ends = entries.bounds({**self._known, **values})
        lower, upper = (
            (tightest(end, axis=0) if np.ndim(end) > 1 else np.asarray(end))
            for end, tightest in zip(ends, (np.max, np.min), strict=True)
        )
        return (lower[..., None], upper[..., None]) if domain.rank else (lower, upper)

    @np.errstate(all="ignore")
    def values(self, points: Array) -> tuple[dict[str, Array], Mask]:
        """The free parameters at rows of coordinates, and which rows floats can hold as members."""
        values: dict[str, Array] = {}
        valid = np.ones(len(points), bool)
        for name, domain in self._family.definition.domains.items():
            if name in self.places:
                values[name] = self._placed(name, domain, points[:, self.places[name]], values)
                if isinstance(domain, Interval):
                    lower, upper = self.bounds(name, values)
                    valid &= (values[name] > lower) & (values[name] < upper)
                    continue
            elif not _is_tied(domain):
                continue
            context = {**self._known, **values}
            inside = domain.contains(context[name], context)
            valid &= inside.all(axis=0) if np.ndim(inside) > 1 else inside
        return values, valid

    def _placed(self, name: str, domain: Domain, u: Array, values: Mapping[str, Array]) -> Any:
        if isinstance(domain, Simplex):
            logs = np.column_stack([u, np.zeros(len(u))])
            shares = np.exp(logs - logs.max(axis=1, keepdims=True))
            total = np.reshape(self.bounds(name, values)[1], (-1, 1))
            return total * shares / shares.sum(axis=1, keepdims=True)
        if isinstance(domain, Sphere):
            moved = self._poles[name] + u @ tangents(FLOATS, self._poles[name])
            return moved / np.linalg.norm(moved, axis=1, keepdims=True)
        if is_symmetric(domain.rank):
            d = domain.shape(self._d)[0]
            root = np.tile(np.eye(d), (len(u), 1, 1))
            root[:, *np.tril_indices(d, -1)] = u[:, d:]
            root *= np.exp(u[:, :d, None])
            return np.einsum("kij,klj->kil", root, root)
        entries = from_line(u if domain.rank else u[:, 0].copy(), *self.bounds(name, values))
        return entries.reshape(len(u), *domain.shape(self._d))

    @np.errstate(all="ignore")
    def position(self, values: Mapping[str, Any]) -> Array:
        """The coordinates of one member; for one on a closed bound, of a member just inside."""
        parts, points = (
            [np.empty(0)],
            {name: np.asarray(values[name])[None] for name in self.places},
        )
        for name in self.places:
            domain, value = self._family.definition.domains[name], points[name][0]
            if isinstance(domain, Simplex):
                logs = np.log(np.where(value > 0, value, _GAP))
                u = logs[:-1] - logs[-1]
            elif isinstance(domain, Sphere):
                u = tangents(FLOATS, self._poles[name]) @ value / (self._poles[name] @ value)
            elif is_symmetric(domain.rank):
                root = np.linalg.cholesky(value)
                unit = root / root.diagonal()[:, None]
                u = np.r_[np.log(root.diagonal()), unit[np.tril_indices(len(value), -1)]]
            else:
                u = to_line(points[name], *self.bounds(name, points))
                u = np.where(np.isinf(u), -np.sign(u) * np.log(_GAP), u)
            parts.append(np.ravel(u))
        return np.concatenate(parts)

    def on_closed_bounds(self, point: Array) -> tuple[dict[str, Array], Mask]:
        """The values at a point, with any that all but touch a closed bound put on it.

        Also which coordinates belong to a parameter that was moved.
        """
        values, moved = self.values(point[None])[0], np.zeros(len(self), bool)
        for name, place in self.places.items():
            domain = self._family.definition.domains[name]
            if (entries := entries_of(domain)) is not None:
                for end, closed in zip(self.bounds(name, values), entries.closed, strict=True):
                    near = closed & (abs(values[name] - end) < np.sqrt(_GAP))
                    values[name] = np.where(near, end, values[name])
                    moved[place] |= near.any()
                if isinstance(domain, Simplex):
                    values[name] *= self.bounds(name, values)[1] / values[name].sum()
        return values, moved

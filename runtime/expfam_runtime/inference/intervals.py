"""Profile intervals of a parameter, and of a function of the member."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from math import inf, pi
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import Circle, PositiveDefinite, Sphere
from expfam_runtime.core.sizes import is_symmetric
from expfam_runtime.fitting.coordinates import Coordinates, entries_of, from_line, on_valid, to_line
from expfam_runtime.inference.profile import Profile


def of_parameter(profile: Profile, name: str, estimates: Mapping[str, Array]) -> Array:
    """The two ends for each entry of one of the estimates."""
    coordinates, value = profile.likelihood.coordinates, estimates[name]
    domain = profile.likelihood.data.family.definition.domains[name]
    bounds: Any = coordinates.bounds(name, {k: v[None] for k, v in estimates.items()})
    # A bound that moves with the other parameters does not limit this one's interval.
    bounds = tuple(b if not np.ndim(b) else s for b, s in zip(bounds, (-inf, inf), strict=True))
    span, ends = pi if isinstance(entries_of(domain), Circle) else inf, np.empty((2, *value.shape))
    for index in np.ndindex(value.shape):
        if is_symmetric(domain.rank) and index[0] > index[1]:
            ends[:, *index] = ends[:, *index[::-1]]
            continue
        positive = isinstance(domain, PositiveDefinite) and index[0] == index[1]
        own = (0, inf) if positive else (-1, 1) if isinstance(domain, Sphere) else bounds
        on_line = profile.intervals(partial(_entry, coordinates, name, index, own), span)
        with np.errstate(over="ignore"):
            ends[:, *index] = from_line(on_line[:, 0], *own)
    return ends.clip(value - span, value + span)


def _entry(coordinates: Coordinates, name: str, index: Any, bounds: Any, points: Array) -> Array:
    def placed(values: Mapping[str, Array], count: int) -> Any:
        return to_line(values[name][:, *index], *bounds)

    return on_valid(coordinates.values, placed, points, np.nan)[:, None]


def of_function(profile: Profile, function: Callable[[Any], Any], shape: tuple[int, ...]) -> Array:
    """The two ends for each entry of a function whose values have this shape."""
    build, place = profile.likelihood.member, profile.likelihood.coordinates.values

    def singly(values: Mapping[str, Array], count: int) -> Array:
        members = (build({k: v[i] for k, v in values.items()}) for i in range(count))
        return np.array([function(member) for member in members], np.float64)

    def together(values: Mapping[str, Array], count: int) -> Array:
        spaced = {k: v[:, *[None] * len(shape)] for k, v in values.items()}
        return np.asarray(function(build(spaced)), np.float64)

    def entries(apply: Callable[..., Array], points: Array) -> Array:
        (values, valid), found = place(points), np.full((len(points), *shape), np.nan)
        if valid.any():
            some = apply({k: v[valid] for k, v in values.items()}, int(valid.sum()))
            found[valid] = some.reshape(found[valid].shape)
        return np.where(np.isfinite(found), found, np.nan).reshape(len(points), -1)

    # A batch of members is much quicker, if the function is seen to treat them one by one.
    apply = singly
    if not profile.likelihood.data.own:
        expected = entries(singly, profile.nearby())
        with suppress(Exception):  # It works on each member, so it just takes no batch.
            if np.allclose(entries(together, profile.nearby()), expected, 1e-9, 0, equal_nan=True):
                apply = together
    return profile.intervals(partial(entries, apply)).reshape(2, *shape)

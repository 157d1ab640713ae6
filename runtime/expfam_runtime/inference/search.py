"""Find the maximum of the likelihood with no starting values, or say why there is none."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import compress, product
from math import inf
from typing import Any, NamedTuple

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.errors import NoMaximumError
from expfam_runtime.family import Family
from expfam_runtime.fitting.coordinates import Coordinates, on_valid, to_line
from expfam_runtime.inference.corners import cornered_peak, has_corners, settled
from expfam_runtime.inference.data import Data
from expfam_runtime.inference.likelihood import Likelihood
from expfam_runtime.inference.rows import Rows
from expfam_runtime.solvers.stencil import Peak, first_frame, maximise
from expfam_runtime.univariate.masses import support_ends

# Coordinates at which to try a free fixed parameter, if the search from 0 fails: 1e-13 to 1e13.
_TRIALS = (-30, -20, -12, -6, -3, -1, 1, 3, 6, 12, 20, 30)
# Such a trial is dropped if it is less likely than the best by this many nats in each row.
_ABSURD = 20
# Log likelihoods that agree to this, beside their size and the total weight, count as equal.
_TIE = 1e-10
# A coordinate that has moved by this much, a factor of twenty, is named as running away.
_DRIFT = 3
# Where one value suits all the rows, a member that has narrowed by this many factors of e is on
# its way to that point, and to digits that are slow to compute.
_COLLAPSED = 12
# A peak takes up to twenty rounds, and one on a bent ridge twice that.
_ROUNDS_ON_ALL = 50


class Found(NamedTuple):
    """A maximum. Its `peak` is None if no ascent was needed."""

    likelihood: Likelihood
    member: Family
    value: float
    peak: Peak | None


class _Attempt(NamedTuple):
    likelihood: Likelihood
    peak: Peak
    start: Mapping[str, Any]


def search(data: Data, x: Any, weights: Any) -> Found:
    """The maximum likelihood member, given `x` and `weights` as the caller passed them.

    Raises:
        NoMaximumError: if there is none.
    """
    definition = data.family.definition
    is_plain = data.census.exact == data.weight and not (data.truncated or data.own)
    if is_plain and data.known.keys().isdisjoint(definition.parameters):
        fixed = {name: data.known[name] for name in definition.fixed if name in data.known}
        member = data.family.fit(x, weights=weights, **fixed)
        likelihood = Likelihood(data, member.context)
        values = {name: member.context[name][None] for name in likelihood.coordinates.places}
        value = float(likelihood.at(values, 1)[0])
        if len(fixed) == len(definition.fixed):
            likelihood.sufficient = member, value
        return Found(likelihood, member, value, None)

    fixed = {k: v for k, v in (data.known | data.own).items() if k != "d" or k in definition.fixed}
    if (
        data.own
        and data.census.exact == data.weight
        and not data.truncated
        and fixed.keys() == definition.fixed.keys()
    ):
        fitted = data.family.fit(x, weights=weights, **fixed).context
        likelihood = Likelihood(data, fitted)
        values = {name: fitted[name][None] for name in definition.parameters}
        member = likelihood.member({name: value[0] for name, value in values.items()})
        return Found(likelihood, member, float(likelihood.at(values, 1)[0]), None)

    best: _Attempt | None = None
    for start in _starts(data):
        likelihood = Likelihood(data, start, sample=True)
        peak = _ascent(likelihood, start, None, first=best is None)
        if peak.value > -inf and (best is None or _is_no_lower(data, peak.value, best.peak.value)):
            best = _Attempt(likelihood, peak, start)
            if data.is_sampled and not peak.converged:
                continue
            if data.is_sampled:
                likelihood = Likelihood(data, start)
                peak = _ascent(likelihood, start, peak, first=False)
            if (found := _accepted(likelihood, peak)) is not None:
                return found
    if data.is_sampled and best is not None:
        # A sample may lack a peak that all the rows have. They are slow to read, so get one try.
        likelihood, peak = Likelihood(data, best.start), best.peak
        if _one_sided(data) is None:
            peak = _ascent(likelihood, best.start, None, first=True, rounds=_ROUNDS_ON_ALL)
        else:
            peak = peak._replace(value=float(likelihood(peak.point[None])[0]))
        if peak.value > -inf and (found := _accepted(likelihood, peak)) is not None:
            return found
        best = best if peak.value > -inf else None
    raise NoMaximumError(
        f"these data have no maximum likelihood estimate for {data.family.__name__}: "
        + _cause(data, best)
    )


def _ascent(
    likelihood: Likelihood,
    start: Mapping[str, Any],
    guess: Peak | None,
    first: bool,
    rounds: int = 300,
) -> Peak:
    """Climb from a start, or from a sample's peak. A `first` ascent is also tried in theta."""
    point, rows = likelihood.coordinates.position(start), likelihood.data.sample
    definition = likelihood.data.family.definition
    collapses = (len(point) > 1 and _share_a_value(rows)) or _on_their_ends(rows)
    point, frame = (point, None) if guess is None else (guess.point, guess.frame)
    peak = likelihood.climb(point, frame, _COLLAPSED if collapses else inf, rounds)
    if not (peak.converged or collapses) and peak.value > -inf:
        peak = _among_corners(likelihood, peak.point) or peak
    if not (peak.converged or collapses) and first:
        # The logarithm of theta cannot change sides, so it starts from the way made so far.
        frees = not likelihood.coordinates.places.keys().isdisjoint(definition.fixed)
        peak = _in_natural_parameters(likelihood, peak.point if frees else point) or peak
    return peak


def _among_corners(likelihood: Likelihood, point: Array) -> Peak | None:
    """The peak, if what stopped an ascent at this point was a corner."""
    if not has_corners(likelihood, point) or (rough := cornered_peak(likelihood, point)) is None:
        return None
    axes = rough.frame / np.sqrt(rough.curvature)
    return cornered_peak(likelihood, settled(likelihood, point, axes))


@np.errstate(all="ignore")
def _in_natural_parameters(likelihood: Likelihood, point: Array) -> Peak | None:
    """The peak, if an ascent from this point in theta, and any free fixed parameters, finds one.

    Truncation can leave a ridge that bends too sharply to follow in the source parameters. In
    theta it is straight, since the truncated family is exponential too. As a fixed parameter runs
    to a limit, theta follows a power of it, so then the ascent is in the logarithm of theta.
    """
    data, coordinates = likelihood.data, likelihood.coordinates
    definition, start = data.family.definition, coordinates.values(point[None])[0]
    domains, region, k = definition.parameters, definition.natural_domain, len(definition.theta)
    if data.own or not domains.keys() <= start.keys() or len(start) != len(point):
        return None
    if definition.support.rank or len(point) < 2:
        return None

    def source(points: Array) -> tuple[dict[str, Array], Any]:
        values = coordinates.values(np.where(np.arange(len(point)) < k, point, points))[0]
        blocks = np.sign(first) * np.exp(points) if frees else points
        theta = data.known | values | dict(zip(definition.theta, blocks.T, strict=False))
        values |= dict(zip(domains, definition.natural_to_source.blocks(theta), strict=True))
        valid = [domain.contains(values[k], data.known | values) for k, domain in domains.items()]
        on_line = [to_line(values[k], *coordinates.bounds(k, values)) for k in places]
        valid.append(likelihood.placed(np.column_stack(on_line))[1])
        return values, np.all(valid, axis=0) & ~(region.excludes(theta) if region else np.False_)

    places, frees = coordinates.places, len(point) > k
    bounded = np.r_[[frees] * k, coordinates.bounded[k:]]
    first = np.r_[np.ravel(definition.source_to_natural.blocks(data.known | start)), point[k:]]
    at = np.r_[np.log(abs(first[:k])), point[k:]] if frees else first
    objective = partial(on_valid, source, likelihood.at, fill=-inf)
    peak = maximise(objective, at, first_frame(at, bounded), bounded, likelihood.weight, 60)
    if not peak.converged:
        return None
    values = source(peak.point + np.r_[[0 * point], peak.frame.T, -peak.frame.T] / 1000)[0]
    rows = (dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True))
    near = np.array([*map(coordinates.position, rows)])
    up, down = np.split(near[1:], 2)
    return Peak(near[0], peak.value, (up - down).T / 2, peak.curvature / 1000**2, True)


def _share_a_value(rows: Rows) -> bool:
    """Whether one number lies in every row's interval, or on its edge."""
    return rows.high.ndim == 1 and not rows.own and bool(rows.low.max() <= rows.high.min())


def _on_their_ends(rows: Rows) -> bool:
    """Whether all rows touch the start of their own window, or all the end, some by a density."""
    if rows.window is None or not np.any(rows.low == rows.high):
        return False
    return bool(np.all(rows.low <= rows.window[0]) or np.all(rows.high >= rows.window[1]))


def _is_no_lower(data: Data, value: float, other: float) -> bool:
    return value >= other - _TIE * (abs(other) + data.weight)


def _accepted(likelihood: Likelihood, peak: Peak) -> Found | None:
    """The member at a peak, or on a closed bound to which an ascent has run."""
    coordinates, value = likelihood.coordinates, peak.value
    if peak.converged:
        values = coordinates.values(peak.point[None])[0]
    else:
        values, moved = coordinates.on_closed_bounds(peak.point)
        if not moved.any():
            return None
        value, rest = float(likelihood.at(values, 1)[0]), ~moved
        if not (value < inf and _is_no_lower(likelihood.data, value, peak.value)):
            return None

        def held(points: Array) -> Array:
            whole = np.tile(peak.point, (len(points), 1))
            whole[:, rest] = points
            return likelihood(whole)

        point, bounded = peak.point[rest], coordinates.bounded[rest]
        frame = first_frame(point, bounded)
        if not maximise(held, point, frame, bounded, likelihood.weight).converged:
            return None
    return Found(likelihood, likelihood.member({k: v[0] for k, v in values.items()}), value, peak)


def _stand_ins(data: Data) -> tuple[Array, Array]:
    """Exact values in place of the sample's rows, and their weights."""
    rows, definition = data.sample, data.family.definition
    if rows.exact.all():
        return rows.high, rows.weights
    lower, upper = support_ends(definition, {**data.known, **rows.own})
    low, high = np.maximum(rows.low, lower), np.minimum(rows.high, upper)
    with np.errstate(invalid="ignore"):
        x = np.where(low == -inf, high, np.where(high == inf, low, low / 2 + high / 2))
    x = np.where(rows.exact, rows.high, np.floor(x) + 1 if definition.support.integer else x)
    telling = rows.exact | (low > lower) | (high < upper)
    return x[telling], rows.weights[telling]


def _starts(data: Data) -> Iterator[Mapping[str, Any]]:
    """Values of the free parameters: ordinary fits to stand-ins, and last the origin."""
    family, (x, weights) = data.family, _stand_ins(data)
    coordinates = Coordinates(family, data.known, data.own)
    fixed = family.definition.fixed
    axes = [place.start for name, place in coordinates.places.items() if name in fixed]

    def at(trial: Any) -> dict[str, Any]:
        point = np.zeros((1, len(coordinates)))
        point[0, axes] = trial
        return {name: value[0] for name, value in coordinates.values(point)[0].items()}

    def fitted(values: Mapping[str, Any]) -> Mapping[str, Any] | None:
        # One of the extremes of a parameter that moves the support keeps every row inside.
        for pick in (np.median, np.max, np.min)[: 3 if data.own else 1]:
            every = {**values, **data.known, **{k: pick(v, 0) for k, v in data.own.items()}}
            try:
                return family.fit(x, weights=weights, **{k: every[k] for k in fixed}).context
            except (ValueError, ArithmeticError):
                continue
        return None

    origin = at(0)
    if (first := fitted(origin)) is not None:
        yield first
    trials = _TRIALS if len(axes) == 1 else _TRIALS[3:-3]
    others = [fitted(at(trial)) for trial in product(trials, repeat=len(axes)) if trial]
    if starts := [start for start in others if start is not None]:
        # Far from the stand-ins, the masses of intervals leave the floats and are slow to find.
        density = family.definition.log_density
        heights = np.array([weights @ density.blocks({**start, "x": x})[0] for start in starts])
        starts = [*compress(starts, ~(heights < heights.max() - _ABSURD * weights.sum()))]
        points = np.array([coordinates.position(start) for start in starts])
        yield starts[int(Likelihood(data, None, sample=True)(points).argmax())]
    yield origin


def _one_sided(data: Data) -> str | None:
    if data.census.right == data.weight:
        return "every row is censored on the right, so nothing bounds the values from above"
    if data.census.left == data.weight:
        return "every row is censored on the left, so nothing bounds the values from below"
    return None


def _cause(data: Data, best: _Attempt | None) -> str:
    if best is None:
        return (
            "no member was found under which all the rows are possible. Check the known "
            "parameters, and any row on an edge of the support, where the density is 0 or infinite"
        )
    if (cause := _one_sided(data)) is not None:
        return cause
    if not data.is_sampled and _share_a_value(data.sample):
        return (
            "the rows all allow one and the same value, so they do not determine the spread. "
            "Add rows that differ, or pass a parameter as `known` if the family has several"
        )
    if _on_their_ends(data.sample):
        return "every row lies on one end of `truncated`, where the density can rise without limit"
    coordinates, peak, trends = best.likelihood.coordinates, best.peak, []
    start = coordinates.position(best.start)
    before, after = (coordinates.values(point[None])[0] for point in (start, peak.point))
    far = abs(peak.point - start) > _DRIFT * np.where(coordinates.bounded, 1, abs(start))
    for name, place in coordinates.places.items():
        if far[place].any():
            way = "rises" if np.all(after[name] > before[name]) else "falls"
            trends.append(f"{name} {'runs to an edge' if after[name].ndim > 1 else way}")
    trend = f"never falls as {' and '.join(trends)}" if trends else "is flat along a ridge"
    return (
        f"the likelihood {trend}. That happens if there are too few distinct values or intervals "
        "for the parameters, or if the data are best fitted by a limit outside the family, or by "
        "parameters beyond the range of floats"
    )

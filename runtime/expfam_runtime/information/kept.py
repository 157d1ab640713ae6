"""Members that keep the theta or the eta that they were built from."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.arithmetic.bounded import TINY, UNIT
from expfam_runtime.core.definition import Definition, Law
from expfam_runtime.core.domains import Interval, Simplex, Vectors
from expfam_runtime.information.batches import Batch, Form, at_points, restated
from expfam_runtime.information.pairs import suffixed
from expfam_runtime.information.points import Point, block_names, in_any_block, spread
from expfam_runtime.precision.ladder import TOLERANCE

# Members with this KL lie 1e-13 standard deviations apart, which no tail shows in ten digits.
_HARMLESS = 1e-26
# The ladder's last precision holds 1 - exp(-theta) up to a theta of 2,800.
_GREATEST_RESOLVED = 2000


def off_open_ends(
    definition: Definition, source: Mapping[str, Array], theta: Sequence[Array]
) -> dict[str, Array]:
    """Parameters that only rounding has put on an open end of their domain, moved one float in."""
    values, region = dict(source), definition.natural_domain
    for name, domain in definition.parameters.items():
        if not isinstance(domain, Interval) or any(definition.source_to_natural.returns):
            continue
        ends = domain.bounds({"d": None, **values})
        for end, other, closed in zip(ends, ends[::-1], domain.closed, strict=True):
            if not closed and np.any(there := (values[name] == end) & np.isfinite(end)):
                for block in theta:
                    there = there & (abs(block) < _GREATEST_RESOLVED)
                named = values | dict(zip(definition.theta, theta, strict=True))
                for margin in region.margins.blocks(named) if region else ():
                    there = there & (margin > 0)
                with np.errstate(under="ignore"):
                    values[name] = np.where(there, np.nextafter(end, other), values[name])
    return values


def with_theta(
    definition: Definition, source: Mapping[str, Array], find: Callable[[], Sequence[Array]]
) -> dict[str, Any]:
    """The parameters of a result, and the theta that `find` gives if their rounding loses it.

    `source` holds the fixed parameters too, and the dimension as "d".
    """
    loss = _rounding_loss(definition, source)
    if not np.any(loss > TOLERANCE):
        return dict(source)
    theta, ranks = find(), definition.source_to_natural.returns
    # Rounding theta moves the log density too, in proportion to its size.
    worse = [~(UNIT * abs(b) < spread(loss, r)) for b, r in zip(theta, ranks, strict=True)]
    if (absent := in_any_block(worse, ranks) | (loss <= TOLERANCE)).all():
        return dict(source)
    blocks = [np.where(spread(absent, r), np.inf, b) for b, r in zip(theta, ranks, strict=True)]
    names = block_names(definition, "natural")
    return off_open_ends(definition, source, theta) | dict(zip(names, blocks, strict=True))


def _rounding_loss(definition: Definition, source: Mapping[str, Array]) -> Any:
    """For each member, the worst relative rounding error in a parameter's distance from an end."""
    loss: Any = np.float64(0)
    for name, domain in definition.parameters.items():
        entries = domain.entries if isinstance(domain, Vectors) else domain
        ends = entries.bounds(source) if isinstance(entries, Interval) else ()
        for end in (0.0,) if isinstance(domain, Simplex) else ends:
            with np.errstate(all="ignore"):
                share = np.spacing(abs(end), dtype=np.float64) / abs(source[name] - end)
            # An infinite end has a spacing of NaN, which this passes over.
            loss = np.fmax(loss, np.fmax.reduce(share, -1) if domain.rank else share)
    return loss


@cache
def law_of(form: Form) -> Law:
    """The log density and the tails, as formulas of a form's arrays."""
    d = form.definition
    return Law(
        title=d.title,
        support=d.support,
        fixed=d.fixed,
        log_density=restated(d.log_density, form),
        tails=d.tails and (restated(d.tails[0], form), restated(d.tails[1], form)),
    )


def _kl_to_rounded(point: Point) -> Value:
    d = point.definition
    return d.kl.within(point.xp, suffixed(d, point.source, point.values))


def rounds_harmlessly(batch: Batch) -> bool:
    """Whether the source parameters alone give every probability to ten digits."""
    return bool((at_points(_kl_to_rounded, batch, floor=_HARMLESS / 10)[0] < _HARMLESS).all())


def _source(point: Point) -> list[Value]:
    return [point.source[name] for name in point.definition.parameters]


def is_consistent(batch: Batch) -> bool:
    """Whether the source parameters are those of the kept blocks, to rounding."""
    d, given = batch.form.definition, batch.named
    found = at_points(_source, batch, returns=d.natural_to_source.returns)
    return all(
        (abs(value - given[name]) <= 1e-9 * abs(value).max(initial=0) + TINY).all()
        for name, value in zip(d.parameters, found, strict=True)
    )


def stacked(batches: Sequence[Batch]) -> dict[str, Any]:
    """The kept blocks of batches of one shape, along a new first axis; +inf where one has none."""
    named = [batch.named for batch in batches]
    blocks = {
        k: v for own in named for k, v in own.items() if k not in batches[0].form.definition.domains
    }
    return {
        key: np.stack([own.get(key, np.full(like.shape, np.inf)) for own in named])
        for key, like in blocks.items()
    }

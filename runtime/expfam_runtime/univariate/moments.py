"""Sums and integrals over a cover, checked against the one value that is known: the total mass."""

from collections.abc import Callable
from math import inf

import numpy as np

from expfam_runtime.numerics.arithmetic import Array
from expfam_runtime.univariate.cover import Cover, Panels
from expfam_runtime.univariate.line import Indices, Line
from expfam_runtime.univariate.lobatto import rule
from expfam_runtime.univariate.panels import Demand, cover
from expfam_runtime.univariate.peak import at_mode, find_peak

# The log density has ten digits, so a mass further than this from 1 has missed something.
_MASS_ERROR = 1e-9
# Exponents have fifteen digits, so two that agree to this are taken to cancel.
_FLAT = 1e-14
# Each row takes some hundreds of points, so these hold a few megabytes.
_ROWS = 512

Factor = Callable[[Indices, Array, Array, Array], Array]


def checked_cover(line: Line, demand: Demand) -> tuple[Cover, Array]:
    """Return a cover that holds all the mass, and E[factor**k] for each power k and each row."""
    peak = find_peak(line)
    for thorough in (False, True):
        found = cover(line, peak, demand, thorough)
        sums = _integrate(line, found, demand)
        error = np.abs(sums[0] - 1)
        if np.all(error < _MASS_ERROR):
            return found, sums / sums[0]
        if line.discrete and not thorough:
            peak = at_mode(line, peak)
    raise ArithmeticError(
        f"the density of this {line.name} could not be integrated numerically: its mass came to "
        f"{sums[0, error.argmax()]:.10g}. It may be too narrow, or too wide, for float64"
    )


def unreached(line: Line, panels: Panels, demand: Demand) -> tuple[Panels, Array, Array]:
    """Extend the terms beyond the range of floats, as the power laws that they are there.

    Return the last panel of each such curve, and the log magnitude and sign of what lies beyond.
    """
    last = panels[panels.outermost & panels.endless & (panels.stop == panels.limit)]
    sizes, signs = demand.on_panels(last)
    length = 2 * np.abs(last.half[:, 0])
    # Nearly all the mass may lie out there, so its exponent is certified. A power of the factor
    # adds a whole number to it.
    exponent = line.exponent(last.row, last.anchor, last.slopes[:, -1])
    secant = (sizes[..., 0] - sizes[..., -1]) / length
    extra = np.rint(np.nan_to_num(secant - secant[0]))
    decay = extra - np.sign(last.limit) * exponent
    decay[decay < _FLAT * np.abs(extra)] = 0
    beyond = sizes[..., -1] - np.log(decay)
    signs = signs[..., -1]
    if demand.factor is _surprise:  # which is linear along the curve, not exponential
        first, final = -last.log_density[:, 0], -last.log_density[:, -1]
        average = final + (final - first) / length / decay[0]
        beyond[1], signs[1] = beyond[0] + np.log(np.abs(average)), np.sign(average)
    return last, np.where(sizes[..., -1] > -inf, beyond, -inf), signs


def _integrate(line: Line, found: Cover, demand: Demand) -> Array:
    atoms, panels = found
    at_atoms = demand.terms(atoms, atoms.offset[:, None], atoms.log_density[:, None], np.zeros(1))
    sizes, signs = demand.on_panels(panels)
    highest = np.nan_to_num(sizes.max(axis=-1), neginf=0)
    values = signs * np.exp(sizes - highest[..., None])
    if line.discrete:
        values = panels.smoothed(values)
    integrals = values @ rule().weights * np.abs(panels.half[:, 0])
    last, beyond, direction = unreached(line, panels, demand)

    rows = np.concatenate([atoms.row, panels.row, last.row])
    logs = np.concatenate([at_atoms[0][..., 0], highest, beyond], axis=1)
    factors = np.concatenate([at_atoms[1][..., 0], integrals, direction], axis=1)
    return np.stack([np.bincount(rows, terms, len(line)) for terms in factors * np.exp(logs)])


def _surprise(rows: Indices, anchor: Array, offset: Array, log_p: Array) -> Array:
    return -log_p


def _from(origin: Array) -> Factor:
    return lambda rows, anchor, offset, log_p: (anchor - origin[rows]) + offset


@np.errstate(all="ignore")
def expectations(line: Line, power: int, factor_of: Callable[[slice], Factor]) -> Array:
    """Return E[factor**k] for k from 0 to `power`, given the factor of each block of rows."""
    result = np.empty((power + 1, len(line)))
    for rows, block in line.blocks(_ROWS):
        result[:, rows] = checked_cover(block, Demand(power=power, factor=factor_of(rows)))[1]
    return result


def entropies(line: Line) -> Array:
    """Return -E[log p] for each row."""
    return np.asarray(expectations(line, 1, lambda rows: _surprise)[1])


def moments_about(line: Line, origin: Array, power: int) -> Array:
    """Return E[(x - origin)**k] for k from 0 to `power`: ±inf, or NaN, where that diverges."""
    return expectations(line, power, lambda rows: _from(origin[rows]))

"""Sums and integrals over pieces, checked against the one value that is known: the total mass."""

from collections.abc import Callable

import numpy as np

from expfam_runtime.arithmetic.interface import Array
from expfam_runtime.errors import ConvergenceError
from expfam_runtime.univariate.line import Indices, Line
from expfam_runtime.univariate.panels import Demand, cut_up
from expfam_runtime.univariate.peak import at_mode, find_peak
from expfam_runtime.univariate.pieces import Pieces, rule
from expfam_runtime.univariate.remainder import Remainder, divergent, extrapolate, surprisal

# The log density has ten digits, so a mass further than this from 1 has missed something.
_MASS_ERROR = 1e-9
# Each row takes some hundreds of points, so these hold a few megabytes.
_ROWS = 512

Factor = Callable[[Indices, Array, Array, Array], Array]


def checked_pieces(line: Line, demand: Demand) -> tuple[Pieces, Remainder, Array]:
    """Return the pieces and the rest of the mass, and E[factor**k] by power k and row."""
    peak = find_peak(line)
    for thorough in (False, True):
        found = cut_up(line, peak, demand, thorough)
        within, beyond = _integrate(line, found, demand), extrapolate(line, found.panels, demand)
        mass = within[0] + beyond.sums(len(line))[0]
        missed = ~(np.abs(mass - 1) < _MASS_ERROR)
        missed[beyond.last.row[np.isnan(beyond.terms).any(axis=0)]] = True
        if thorough and missed.any() and demand.factor is not surprisal:
            beyond, missed = beyond.made_up(line, 1 - within[0], missed)
        if not missed.any():
            sums = within + beyond.sums(len(line))
            return found, beyond, sums / sums[0]
        if line.discrete and not thorough:
            peak = at_mode(line, peak)
    raise ConvergenceError(
        f"the density of this {line.name} could not be integrated numerically: its mass came to "
        f"{mass[missed][0]:.10g}. It may be too narrow, or too wide, for float64"
    )


def _integrate(line: Line, found: Pieces, demand: Demand) -> Array:
    atoms, panels = found
    at_atoms = demand.terms(atoms, atoms.offset[:, None], atoms.log_density[:, None], np.zeros(1))
    sizes, signs = demand.on_panels(panels)
    highest = np.nan_to_num(sizes.max(axis=-1), neginf=0)
    values = signs * np.exp(sizes - highest[..., None])
    if line.discrete:
        values = panels.smoothed(values)
    integrals = values @ rule().weights * np.abs(panels.half[:, 0])

    rows = np.concatenate([atoms.row, panels.row])
    logs = np.concatenate([at_atoms[0][..., 0], highest], axis=1)
    factors = np.concatenate([at_atoms[1][..., 0], integrals], axis=1)
    return np.stack([np.bincount(rows, terms, len(line)) for terms in factors * np.exp(logs)])


def _from(origin: Array) -> Factor:
    return lambda rows, anchor, offset, log_p: (anchor - origin[rows]) + offset


@np.errstate(all="ignore")
def expectations(line: Line, power: int, factor_of: Callable[[slice], Factor]) -> Array:
    """Return E[factor**k] for k from 0 to `power`, given the factor of each block of rows."""
    result = np.empty((power + 1, len(line)))
    for rows, block in line.blocks(_ROWS):
        result[:, rows] = checked_pieces(block, Demand(power=power, factor=factor_of(rows)))[2]
    return result


def entropies(line: Line) -> Array:
    """Return -E[log p] for each row."""
    return np.asarray(expectations(line, 1, lambda rows: surprisal)[1])


def moments_about(line: Line, origin: Array, power: int) -> Array:
    """Return E[(x - origin)**k] for k from 0 to `power`: ±inf, or NaN, where that diverges."""
    moments = expectations(line, power, lambda rows: _from(origin[rows]))
    with np.errstate(invalid="ignore"):
        return moments + divergent(line, power)

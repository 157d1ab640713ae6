"""The rows of a flash card whose F is an integral, or has moments of t for its derivatives."""

from expfam_generator.algebra.conditions import Structure
from expfam_generator.reference.integrate.integrand import exponent
from expfam_generator.typeset.cells import NATURAL, Cells
from expfam_generator.typeset.formula import sets
from expfam_generator.typeset.formula.measure import applied, width
from expfam_generator.typeset.model import Lines


def over_support(cells: Cells, terms: str) -> str:
    """The integral or the sum of some terms."""
    domain, x = cells.card.data[0].domain, cells.x
    if domain.shape.rank or cells.card.data[1:]:
        return rf"\sum_{{{x}}} {terms}"
    lower, upper = (sets.bound(cells.printer, end) for end in (domain.lower, domain.upper))
    if domain.structure is Structure.CIRCLE:
        lower, upper = r"-\pi", r"\pi"
    if domain.integer:
        return rf"\sum_{{{x} = {lower}}}^{{{upper}}} {terms}"
    masses = (rf" + \delta_{{{sets.inline(cells.printer, atom)}}}" for atom in domain.atoms)
    measure = rf"\mathrm{{d}}{x}" + "".join(masses)
    return rf"\int_{{{lower}}}^{{{upper}}} {terms}\," + (
        f"({measure})" if domain.atoms else measure
    )


def log_normalizer(cells: Cells) -> Lines:
    """F, with its exponent written out if that fits on a line."""
    if not cells.card.lacks_F:
        return cells.formula(cells.left["F"], cells.card.F)
    written = cells.printer.write(cells.polished(exponent(cells.card)))
    general = rf"\langle {cells.left['t']}, {NATURAL}\rangle + {cells.left['k']}"
    lines = [
        rf"{cells.left['F']} = \log " + over_support(cells, applied(r"\exp", text))
        for text in (written, general)
    ]
    return (lines[width(lines[0]) > cells.column],)


def gradient(cells: Cells) -> Lines:
    """The gradient of F, as the mean of t."""
    mean = over_support(cells, rf"{cells.left['t']}\,{cells.left['pdf']}")
    return (rf"{cells.left['grad_F']} = {mean}",)

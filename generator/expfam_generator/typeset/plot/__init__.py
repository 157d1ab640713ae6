"""A small picture of the density at a few members.

Values come from mpmath, and geometry from single IEEE operations, so the rounded coordinates are
the same on every machine.
"""

from mpmath import mp

from expfam_generator.derive.model import Derivation
from expfam_generator.typeset.model import Figure
from expfam_generator.typeset.plot.charts import chart_of
from expfam_generator.typeset.plot.contours import contours
from expfam_generator.typeset.plot.curves import curves, stems
from expfam_generator.typeset.plot.members import legend, plotted
from expfam_generator.typeset.plot.survey import Density

# Enough for a log density whose terms cancel to fifteen digits.
_DIGITS = 20


def figure(derivation: Derivation) -> Figure | None:
    """Curves, stems or contours; None if the support has no picture or no mass is found."""
    card = derivation.card
    with mp.workdps(_DIGITS):
        chart = chart_of(card)
        if chart is None or card.dimension not in (None, chart.dimension):
            return None
        densities = [Density(derivation.log_density, chart, m) for m in plotted(card, chart)]
        densities = [density for density in densities if density.box]
        if not densities:
            return None
        draw = contours if len(chart.labels) == 2 else stems if chart.integer else curves
        canvas = draw(densities)
        members = [density.member for density in densities]
        return None if canvas is None else canvas.figure(*legend(card, members))

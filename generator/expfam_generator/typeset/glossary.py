"""What the names of special functions mean, for the foot of a page that uses them."""

from collections.abc import Iterable

import sympy as sp

from expfam_generator.algebra import hypergeometric, indicators, special
from expfam_generator.typeset.formula import spelling as book
from expfam_generator.typeset.formula.entries import Kronecker
from expfam_generator.typeset.formula.letters import PageNotation

_MEANINGS: dict[tuple[type, ...], str] = {
    (book.Beta,): "$B$ is the beta function.",
    (special.Polygamma,): r"$\psi$ is the digamma function.",
    (book.MvGamma, special.MvPolygamma): (
        r"$\Gamma_{d}$ is the multivariate gamma function, and $\psi_{d}$ the derivative of its "
        "logarithm."
    ),
    (book.BesselI, special.BesselRatio): (
        r"$I_{\nu}$ is the modified Bessel function of the first kind."
    ),
    (book.BesselK,): r"$K_{\nu}$ is the modified Bessel function of the second kind.",
    (book.Ndtr, book.Mills): (
        r"$\varphi(z) = e^{-z^{2}/2}/\sqrt{2\pi}$, and $\Phi$ is its integral up to $z$."
    ),
    (book.LowerGamma, book.UpperGamma): (
        r"$\gamma(a, z)$ and $\Gamma(a, z)$ are the lower and upper incomplete gamma functions."
    ),
    (book.LowerBeta,): "$B(z; a, b)$ is the incomplete beta function.",
    (book.Kummer,): "$M$ is Kummer's confluent hypergeometric function.",
    (hypergeometric.LambertW,): "$W$ is the principal branch of Lambert's function.",
    (special.Zeta,): r"$\zeta$ is the zeta function.",
    (type(sp.EulerGamma),): r"$\gamma_{\mathrm{E}}$ is Euler's constant.",
    tuple(indicators.Indicator.__subclasses__()): (
        "A comparison in square brackets is 1 where it holds, and otherwise 0."
    ),
    (Kronecker,): r"$\delta$ is 1 where its two indices are equal, and otherwise 0.",
    (book.Bar,): "A bar is a mean over the sample.",
}


def glossary(formulas: Iterable[sp.Expr], notation: PageNotation) -> str:
    """A sentence for each function in the formulas, and one for the symbols that gave way.

    Mathematics stands between dollar signs.
    """
    used = {type(node) for formula in formulas for node in sp.preorder_traversal(formula)}
    sentences = [meaning for kinds, meaning in _MEANINGS.items() if used.intersection(kinds)]
    changes = [
        f"${notation.glyph(symbol).write()}$ for ${old.write()}$"
        for symbol, old in notation.renamed.items()
    ]
    sentences += [f"So that a letter has one meaning, this card has {', '.join(changes)}."] * bool(
        changes
    )
    return " ".join(sentences)

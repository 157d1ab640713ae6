r"""The notation of a flash card, on which one letter has one meaning.

The theory's letters, and those of the functions that the card prints, keep their meaning. A
variable that has one of them, or the symbol of an earlier variable, takes another letter. What is
only a choice, such as an index or a prior's parameter, then avoids them all.
"""

import re
import string
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

import sympy as sp

from expfam_generator.algebra import hypergeometric, special
from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.tensors import IDENTITIES, shape_of
from expfam_generator.card.model import Card, Variable
from expfam_generator.card.published import SAMPLE_SIZE
from expfam_generator.typeset.formula import spelling as book
from expfam_generator.typeset.formula.entries import Kronecker
from expfam_generator.typeset.formula.notation import Glyph, Notation, own_glyphs

_THEORY = frozenset([*"ftkFGHI", r"\theta", r"\eta", r"\Theta", r"\Lambda"])
_FUNCTIONS: dict[str, tuple[type, ...]] = {
    "e": (sp.exp, type(sp.E)),
    "B": (book.Beta, book.LowerBeta),
    "K": (book.BesselK,),
    "M": (book.Kummer,),
    "W": (hypergeometric.LambertW,),
    r"\pi": (type(sp.pi),),
    r"\gamma": (book.LowerGamma,),
    r"\delta": (Kronecker,),
    r"\zeta": (special.Zeta,),
    r"\psi": (special.Polygamma, special.MvPolygamma),
    r"\Gamma": (book.Gamma, book.UpperGamma, book.MvGamma),
    r"\Phi": (book.Ndtr, book.Mills),
    r"\varphi": (book.Mills,),
}
# What books use where a letter is taken, and after that, letters that carry no other meaning.
_KINDRED = {
    "k": r"\kappa",
    "t": r"\tau",
    "f": r"\phi",
    "e": r"\epsilon",
    "d": r"\nu",
    r"\pi": "p",
    r"\theta": r"\vartheta",
    r"\sigma": r"\tau",
    r"\Lambda": r"\Omega",
    r"\alpha": "a",
    r"\beta": "b",
    r"\mu": "m",
}
_SMALL = (*"abcuvwhgrs", r"\alpha", r"\beta", r"\lambda", r"\rho", r"\xi", r"\omega", r"\nu")
_CAPITAL = (*"ASUVCLTYZ", r"\Omega", r"\Sigma", r"\Xi")


def letter(glyph: Glyph) -> str:
    """What a reader takes for a glyph's letter, whatever its braces and its weight."""
    return re.sub(r"\\(?:boldsymbol|mathit|mathbf)|[{} ]", "", glyph.base)


def function_letters(formulas: Iterable[sp.Expr]) -> frozenset[str]:
    """The letters of the functions and constants in some printed formulas."""
    used = {type(node) for formula in formulas for node in sp.preorder_traversal(formula)}
    return frozenset(name for name, kinds in _FUNCTIONS.items() if used.intersection(kinds))


class PageNotation(Notation):
    """A card's glyphs, apart from each other and from the letters of `functions`.

    A source that is quoted has its own way with the glyphs in `quoted`.
    """

    def __init__(
        self,
        card: Card,
        functions: Collection[str] = (),
        quoted: Mapping[sp.Symbol, Glyph] | None = None,
    ) -> None:
        glyphs = own_glyphs(card)
        self._reserved = {*_THEORY, *functions, *_card_letters(card)}
        #: Every letter that stands for a variable, or stood for one before it gave way.
        self.letters = set(map(letter, glyphs.values()))
        #: The variables that gave way, with the glyphs that they had.
        self.renamed: dict[sp.Symbol, Glyph] = {}
        glyphs |= self._distinct(card, glyphs)
        scripts = {script for glyph in glyphs.values() for script in glyph.below}
        taken = self.letters | scripts | {*functions}
        self.members = next((two for two in ("PQ", "AB", "RS", "UV") if not taken & {*two}), "ab")
        self.letters |= {*self.members}
        identities = dict.fromkeys(IDENTITIES.values(), Glyph(r"\mathbf{I}"))
        avoided = {*self.letters, *scripts, *self._reserved, *_FUNCTIONS}
        super().__init__(card, {**glyphs, **identities, **(quoted or {})}, avoided)

    def _distinct(self, card: Card, glyphs: Mapping[sp.Symbol, Glyph]) -> dict[sp.Symbol, Glyph]:
        """Each glyph, or one with another letter. Those that shared a letter still do."""
        own = {*card.eta, *(block for block in card.theta if _is_theta(glyphs[block]))}
        kept = {block: glyphs[block] for block in own}
        substitutes: dict[str, str] = {}

        def fits(symbol: sp.Symbol, glyph: Glyph) -> bool:
            return not any(_alike(symbol, glyph, *other) for other in kept.items())

        for symbol in dict.fromkeys([*(v.symbol for v in card.data + card.variables), *glyphs]):
            glyph = old = glyphs[symbol]
            if symbol not in own and (letter(old) in self._reserved or not fits(symbol, old)):
                base = substitutes.get(letter(old), old.base)
                glyph = replace(old, base=r"\theta" if symbol in card.theta else base)
                if glyph == old or not fits(symbol, glyph):
                    glyph = self._substitute(old, symbol, self.letters)
                    substitutes[letter(old)] = glyph.base
                self.renamed[symbol] = old
            kept[symbol] = glyph
        return kept

    def _substitute(self, glyph: Glyph, symbol: sp.Symbol, taken: Collection[str]) -> Glyph:
        """With a free letter: a kindred one, the initial of the name, or any of the right case."""
        is_matrix = shape_of(symbol).rank == 2
        initial = symbol.name[0].upper() if is_matrix else symbol.name[0].lower()
        liked = [_KINDRED.get(letter(glyph)), initial in string.ascii_letters and initial]
        options = (*filter(None, liked), *(_CAPITAL if is_matrix else _SMALL))
        # The sample size and the first indices stay what they are on other cards.
        unfit = {*taken, *self._reserved, *_FUNCTIONS, *"ijlnodx"}
        word = rf"\mathrm{{{re.sub('[^A-Za-z0-9]', '', symbol.name)}{len(self.letters)}}}"
        base = next((str(option) for option in options if option not in unfit), word)
        self.letters.add(base)
        return replace(glyph, base=base)

    def renamed_card(self) -> Card:
        """The card, with the new symbols of the variables that gave way."""

        def renamed(variables: Iterable[Variable]) -> tuple[Variable, ...]:
            return tuple(
                replace(v, latex=self.glyph(v.symbol).write()) if v.symbol in self.renamed else v
                for v in variables
            )

        data, parameters, fixed = map(
            renamed, (self.card.data, self.card.parameters, self.card.fixed)
        )
        return (
            replace(self.card, data=data, parameters=parameters, fixed=fixed)
            if self.renamed
            else self.card
        )

    def add_prior(self, variable: Variable, before: sp.Symbol, after: sp.Symbol) -> None:
        """Write a prior's parameter with the subscript 0, and the posterior's with the size.

        Its letter is a new one, except that a location may have that of the parameter it locates.
        """
        glyph = Glyph.parse(variable.latex)
        located = {
            letter(self.glyph(parameter.symbol))
            for parameter in self.card.parameters
            if _is_location(parameter) and _is_location(variable)
        }
        if (
            letter(glyph)
            in (self._taken - _FUNCTIONS.keys() | self.letters | self._reserved) - located
        ):
            glyph = self._substitute(glyph, variable.symbol, self._taken | self.letters)
        copies = [glyph.indexed(index) for index in ("0", self.glyph(SAMPLE_SIZE).base)]
        if any(own in copies for own in self._glyphs.values()):
            copies = [glyph.indexed(rf"\mathrm{{{word}}}") for word in ("prior", "post")]
        for symbol, copy in zip((before, after), copies, strict=True):
            self._add(symbol, copy)
        self.letters.add(letter(glyph))
        self._taken.add(letter(glyph))
        self.prior.add(before)


def _card_letters(card: Card) -> list[str]:
    """The letters that the card's domains bring."""
    domains = [variable.domain for variable in card.data + card.variables]
    ends = sp.Tuple(*(end for domain in domains for end in (domain.lower, domain.upper)))
    needs = {
        "d": card.has_dimension,
        r"\pi": ends.has(sp.pi) or any(domain.structure is Structure.CIRCLE for domain in domains),
        r"\delta": any(domain.atoms for domain in domains) and card.lacks_F,
    }
    return [name for name, needed in needs.items() if needed]


def _is_theta(glyph: Glyph) -> bool:
    return letter(glyph) in (r"\theta", r"\Theta")


def _is_location(variable: Variable) -> bool:
    return (variable.domain.lower, variable.domain.upper, variable.domain.structure) == (
        -sp.oo,
        sp.oo,
        Structure.BOX,
    )


def _alike(symbol: sp.Symbol, glyph: Glyph, other: sp.Symbol, theirs: Glyph) -> bool:
    """Whether one glyph reads as the other, as a power of it, or as one of its entries."""
    marks = {"" if each.above.isdigit() else each.above for each in (glyph, theirs)}
    if letter(glyph) != letter(theirs) or len(marks) > 1:
        return False
    return glyph.below == theirs.below or any(
        shape_of(whole).rank
        and part.below[:-1] == name.below
        and re.fullmatch(r"[1-9][\d,]*|d", part.below[-1])
        for whole, name, part in ((symbol, glyph, theirs), (other, theirs, glyph))
    )

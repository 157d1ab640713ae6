"""How each symbol of a card is written, and which letters are left for indices."""

import re
import string
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import sympy as sp

from expfam_generator.algebra.tensors import (
    DIMENSION,
    IDENTITIES,
    ROWS,
    shape_of,
    tagged,
)
from expfam_generator.card.model import Card
from expfam_generator.card.published import SAMPLE_SIZE
from expfam_generator.card.symbols import DECORATIONS, default_symbol
from expfam_generator.typeset.formula.measure import is_word

_GROUP = r"\{(?:[^{}]|\{[^{}]*\})*\}"
_LETTER = r"\\[A-Za-z]+|[A-Za-z0-9*]"
_DECORATION = rf"\\(?:{'|'.join(DECORATIONS)})(?![A-Za-z]) *"
_ATOM = rf"{_DECORATION}(?:{_GROUP}|{_LETTER})|{_GROUP}|{_LETTER}"
_SCRIPTED = re.compile(rf"({_ATOM})(?:_({_ATOM}))?(?:\^({_ATOM}))?(?:_({_ATOM}))?")
# Several atoms that hold one of these would come apart in a product.
_LOOSE = re.compile(r"[-+,*]|\\(?:log|min|max|star|ast)(?![A-Za-z])|^\{?\d")


@dataclass(frozen=True)
class Glyph:
    """A symbol taken apart, so that indices and powers can join the scripts it already has."""

    base: str
    below: tuple[str, ...] = ()
    above: str = ""

    @classmethod
    def parse(cls, latex: str) -> "Glyph":
        """Split off the scripts. Anything longer than one scripted atom is put in brackets."""
        latex = latex.strip().replace("'", r"^{\prime}")
        match = _SCRIPTED.fullmatch(latex)
        if match is None:
            return cls(
                f"({latex})" if _LOOSE.search(latex) or {*"_^"} & {*latex} else f"{{{latex}}}"
            )
        base, before, above, after = (part or "" for part in match.groups())
        if _LOOSE.search(base) and not base.startswith(r"\math"):
            # A lone operator is one word, once braces take away its spacing.
            alone = re.fullmatch(_LETTER, _unbraced(base))
            base = f"{{{_unbraced(base)}}}" if alone else f"({_unbraced(base)})"
        return cls(base, tuple(map(_unbraced, filter(None, (before, after)))), _unbraced(above))

    @classmethod
    def named(cls, name: str) -> "Glyph":
        """The glyph of a name that has no symbol: theta1 is a Greek letter with a subscript."""
        return cls.parse(default_symbol(name))

    def indexed(self, *indices: str) -> "Glyph":
        """With more subscripts."""
        return replace(self, below=self.below + indices)

    @property
    def is_wide(self) -> bool:
        """Whether it is more than one letter."""
        return is_word(self.base) or self.base.startswith(("(", "{"))

    def hatted(self) -> "Glyph":
        """As an estimate."""
        return replace(self, base=rf"\{'wide' * self.is_wide}hat{{{self.base}}}")

    def write(self) -> str:
        """As LaTeX."""
        below = f"_{{{','.join(self.below)}}}" if self.below else ""
        return self.base + below + (f"^{{{self.above}}}" if self.above else "")


def _unbraced(text: str) -> str:
    return text[1:-1] if text.startswith("{") else text


def own_glyphs(card: Card) -> dict[sp.Symbol, Glyph]:
    """The glyphs that a card gives its symbols, in the order in which those are written."""
    glyphs = {}
    for variable in card.data + card.parameters:
        capital = variable.latex == "x" and variable.domain.shape.rank == 2
        capital &= all(other.latex != "X" for other in card.variables)
        glyphs[variable.symbol] = Glyph.parse("X" if capital else variable.latex)
    glyphs |= {block: _block_glyph(block) for block in card.theta + card.eta}
    glyphs |= {variable.symbol: Glyph.parse(variable.latex) for variable in card.fixed}
    return glyphs | {name: Glyph.named(name.name) for name in card.named}


class Notation:
    """The glyphs of one card, and the order in which its symbols are written.

    By default they are the card's own, clashes included: saved models know a family by its density
    in those.
    """

    #: The subscripts of two members.
    members = "PQ"

    def __init__(
        self,
        card: Card,
        glyphs: Mapping[sp.Symbol, Glyph] | None = None,
        avoided: Iterable[str] = (),
    ) -> None:
        self.card = card
        parts = [variable.symbol for variable in card.data]
        self.data = frozenset(
            [*parts, *(s for s, value in card.named.items() if value.has(*parts))]
        )
        self._glyphs: dict[sp.Symbol, Glyph] = {}
        self._places: dict[sp.Symbol, int] = {}
        self.steps: set[sp.Symbol] = set()
        self.prior: set[sp.Symbol] = set()
        #: What each printer has made of each expression.
        self.texts: dict[tuple[object, sp.Expr], str] = {}
        for symbol, glyph in (glyphs or own_glyphs(card)).items():
            self._add(symbol, glyph)
        self._taken = {*avoided, *(glyph.base for glyph in self._glyphs.values())}
        self._add(DIMENSION, Glyph("d"))
        for identity in IDENTITIES.values():
            self._add(identity, Glyph("I"))
        if card.has_rows:
            self._add(ROWS, Glyph(self.free_letter("mrM")))
            self._taken.add(self._glyphs[ROWS].base)
        self._add(SAMPLE_SIZE, Glyph(self.free_letter("nNmM")))
        self._taken |= {"d", self._glyphs[SAMPLE_SIZE].base}
        for original in (*(variable.symbol for variable in card.parameters), *card.theta):
            self._add_copies(original)

    def _add(self, symbol: sp.Symbol, glyph: Glyph, place: int | None = None) -> None:
        self._glyphs.setdefault(symbol, glyph)
        self._places.setdefault(symbol, 10 * len(self._places) if place is None else place)

    def _add_copies(self, original: sp.Symbol) -> None:
        glyph, place = self._glyphs[original], self._places[original]
        self._add(tagged(original, "p"), glyph.indexed(self.members[0]), place + 1)
        self._add(tagged(original, "q"), glyph.indexed(self.members[1]), place + 2)
        self._add(tagged(original, "hat"), glyph.hatted(), place)
        gap = r"\," * glyph.is_wide
        step = replace(glyph, base=rf"\mathrm{{d}}{gap}{glyph.base}")
        self._add(tagged(original, "step"), step, place)
        self.steps.add(tagged(original, "step"))

    def stand_in(
        self, glyph: Glyph, kind: type[sp.Symbol] = sp.Symbol, like: sp.Expr | None = None
    ) -> sp.Symbol:
        """A new symbol that is written as this glyph, and ordered `like` another."""
        symbol = kind(f"@{glyph.write()}", real=True)
        self._add(symbol, glyph, self._places.get(like))
        return symbol

    def glyph(self, symbol: sp.Symbol) -> Glyph:
        """How a symbol is written."""
        return self._glyphs.get(symbol) or Glyph.named(symbol.name)

    def place(self, symbol: sp.Symbol) -> int:
        """Where a symbol comes in a sum: the data first, then the parameters as on the card."""
        return self._places.get(symbol, 10 * len(self._places))

    def free_letter(self, preferred: str, used: Iterable[str] = ()) -> str:
        """The first of the preferred letters that is neither a symbol of the card nor used."""
        taken = self._taken | set(used)
        letters = preferred + string.ascii_letters
        return next((letter for letter in letters if letter not in taken), r"\ell")


def _block_glyph(block: sp.Symbol) -> Glyph:
    """A block of theta or eta; a matrix takes the capital letter."""
    stem, _, part = block.name.rpartition("_")
    if stem and part in ("real", "imag"):
        return Glyph.named(stem).indexed(rf"\mathrm{{{part[:2]}}}")
    glyph = Glyph.named(block.name)
    if shape_of(block).rank != 2:
        return glyph
    return replace(glyph, base={r"\theta": r"\Theta", r"\eta": "H"}.get(glyph.base, glyph.base))

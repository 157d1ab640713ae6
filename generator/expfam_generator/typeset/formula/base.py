"""What the rules for products, calls and linear algebra may ask of the printer."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import sympy as sp

from expfam_generator.algebra import tensors as ts
from expfam_generator.algebra.tensors import Shape, shape_of
from expfam_generator.typeset.formula import spelling as book
from expfam_generator.typeset.formula.measure import fenced
from expfam_generator.typeset.formula.notation import Glyph, Notation


@dataclass(frozen=True)
class BasePrinter(ABC):
    """A place in a formula, and the glyphs that symbols have there.

    With `entry` set, a vector stands for its entry of that index; with `observation` set, the
    data carry that index.
    """

    notation: Notation
    entry: str | None = None
    observation: str | None = None
    indices: tuple[str, ...] = ()  # those in use round this place
    in_script: bool = False

    @property
    def dimension(self) -> str:
        """The letter of the dimension."""
        return self.notation.glyph(ts.DIMENSION).write()

    def position(self, index: sp.Expr) -> str:
        """The subscript of an entry, counted from 1."""
        return str(index + 1) if index >= 0 else f"{self.dimension}{index + 1 or ''}"

    def by_entry(self, shape: Shape = Shape.VECTOR) -> Self:
        """A printer for the entries of vectors under a new index, or of matrices under two."""
        if shape is Shape.RECTANGLE:
            return self.by_entry().along_row()
        index = self.notation.free_letter("ijlmrs", self.indices)
        return replace(self, entry=index, indices=(*self.indices, index))

    def by_observation(self) -> Self:
        """A printer for the observations of a sample, under a new index."""
        index = self.notation.free_letter("ijlmrs", self.indices)
        return replace(self, observation=index, indices=(*self.indices, index))

    def along_row(self) -> Self:
        """A printer for the entries of the row at which this one stands."""
        inner = self.by_entry()
        return replace(inner, entry=f"{self.entry},{inner.entry}")

    def shifted(self, steps: sp.Expr) -> Self:
        """A printer for the entry that many places on."""
        return replace(self, entry=f"{self.entry}{int(steps):+}")

    def script(self, expression: sp.Expr) -> str:
        """An exponent or a subscript, where fractions take a slash."""
        return replace(self, in_script=True).write(expression)

    def glyph(self, expression: sp.Expr) -> Glyph | None:
        """The glyph of a symbol, or of one entry of a symbol."""
        if isinstance(expression, ts.Last):
            return replace(self, entry=self.dimension).glyph(expression.args[0])
        if isinstance(expression, ts.Entry):
            whole = replace(self, entry=None).glyph(expression.args[0])
            return whole and whole.indexed(*map(self.position, expression.args[1:]))
        if isinstance(expression, ts.Roll) and self.entry:
            return self.shifted(expression.args[1]).glyph(expression.args[0])
        if isinstance(expression, ts.Head) and self.entry:
            return self.glyph(expression.args[0])
        if isinstance(expression, book.Bar) and expression.args[0].is_Symbol:
            plain = replace(self, observation=None).glyph(expression.args[0])
            if plain and not plain.above:
                return replace(plain, base=rf"\overline{{{plain.base}}}")
        if not expression.is_Symbol:
            return None
        glyph = self.notation.glyph(expression)
        observed = self.observation if expression in self.notation.data else None
        # Where the data have entries, subscripts are theirs.
        raised = any(part.domain.shape.rank for part in self.notation.card.data)
        if observed and not raised:
            glyph = glyph.indexed(observed)
        if self.entry and shape_of(expression).rank and not shape_of(expression).is_square:
            glyph = glyph.indexed(self.entry)
        if observed and raised:
            glyph = Glyph(fenced(glyph.write())) if glyph.above else glyph
            glyph = replace(glyph, above=f"({observed})")
        return glyph

    def is_letter(self, expression: sp.Expr) -> bool:
        """Whether it is written as one letter, with scripts at most."""
        return self.glyph(expression) is not None

    @abstractmethod
    def write(self, expression: sp.Expr) -> str:
        """An expression, without outer brackets."""

    @abstractmethod
    def is_square(self, base: sp.Expr) -> bool:
        """Whether it is written as a square, so that its root needs no root sign."""

    @abstractmethod
    def has_sign(self, base: sp.Expr) -> bool:
        """Whether it is written with a summation or product sign."""

    @abstractmethod
    def power(self, base: sp.Expr, exponent: sp.Expr, closed: bool = False) -> str:
        """One factor. It is `closed` if another follows, which an operator must not swallow."""

    @abstractmethod
    def inequality(self, smaller: sp.Expr, larger: sp.Expr) -> str:
        """`smaller < larger`, with the negative terms of a margin moved across."""

"""A published cell in the letters of its source."""

import re
from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.tensors import DIMENSION, shape_of, symbol, tagged
from expfam_generator.card.cells import Cell, Region, Typed
from expfam_generator.card.published import LETTERED, SAMPLE_SIZE, signature
from expfam_generator.typeset.formula.letters import PageNotation
from expfam_generator.typeset.formula.lines import COLUMN
from expfam_generator.typeset.formula.notation import Glyph, own_glyphs
from expfam_generator.typeset.formula.printer import Printer
from expfam_generator.typeset.formula.sets import inline
from expfam_generator.typeset.formula.typed import NAMES, as_typed
from expfam_generator.typeset.model import Lines


class Source:
    """Quotes one cell. Where its source gives a name no symbol, it has the card's own."""

    def __init__(self, page: PageNotation, cell: Cell) -> None:
        self._page, self._cell = page, cell
        self._values = {name: value for typed in cell.typed for name, value in typed.names.items()}
        ours = {item: page.glyph(item) for item in own_glyphs(page.card)}
        named = self._named = {"N": SAMPLE_SIZE, "d": DIMENSION} | {
            item.name: item for item in ours
        }
        glyphs = {item.name: glyph for item, glyph in page.renamed.items()}
        glyphs |= {name: Glyph.named(name) for name in cell.notation}
        glyphs |= {name: Glyph.parse(latex) for name, latex in cell.symbols.items()}
        self._glyphs = {name: glyphs[name] for name in glyphs if name in (*named, *cell.notation)}
        theirs = {named[name]: glyph for name, glyph in glyphs.items() if name in named}
        self._shown = dict(self._values)
        for name in cell.notation:
            forms = [glyphs[name], *map(glyphs[name].indexed, page.members)]
            for copy, glyph in zip((name, f"{name}_p", f"{name}_q"), forms, strict=True):
                if copy in self._values:
                    self._shown[copy] = symbol(f"@{copy}", shape_of(self._values[copy]))
                    theirs[self._shown[copy]] = glyph
        notation = PageNotation(page.card, quoted=ours | theirs)
        notation.data |= {
            self._shown[n] for n, value in self._values.items() if value.has(*page.data)
        }
        self.printer = Printer(notation)
        self._functions = {
            f: cell.symbols[f] for f in LETTERED if f in cell.symbols and f not in named
        }

    def shown(self, value: sp.Expr) -> sp.Expr:
        """With a hat on each of the card's parameters, if the cell is an estimate."""
        source = self._page.card.parameters if self._cell.row == "mle" else ()
        return value.xreplace({v.symbol: tagged(v.symbol, "hat") for v in source})

    def quoted(self, lead: str, typed: Typed, limit: float = COLUMN) -> Lines:
        """One of the cell's formulas."""
        names = {name: self.shown(value) for name, value in self._shown.items()}
        return as_typed(self.printer, lead, replace(typed, names=names), limit, self._functions)

    def region(self, region: Region) -> Region:
        """The cell's set, with the source's own names for its coordinates."""
        typed = {word for each in self._cell.typed for word in each.text.split()}
        own = {
            self._values[name]: self._shown[name] for name in self._cell.notation if name in typed
        }
        return replace(region, domains={own.get(key, key): d for key, d in region.domains.items()})

    def key(self, lines: Lines) -> Lines:
        """What the source's letters in these lines stand for, where they are not the page's."""
        text = " ".join(typed.text for typed in self._cell.typed)
        words = re.findall(r"\w+", re.sub(r"\b(sum|average)\(", "N(", text))
        if not self._cell.typed:  # a set, in the coordinates of its row
            words += [item.name for item in signature(self._page.card, self._cell.row)[0]]
        if self.printer.dimension in re.findall(r"\\[A-Za-z]+|\S", " ".join(lines)):
            words.append("d")
        source = [variable.symbol for variable in self._page.card.parameters]
        untagged = {tagged(item, tag): item for item in source for tag in "pq"}
        meanings = {}
        for word in words:
            name = word if word in self._glyphs else re.sub("_[pq]$", "", word)
            value = self._values.get(word, self._named.get(word))
            if name in self._functions:
                meanings[self._functions[name]] = NAMES[name]
            elif name in self._glyphs and value is not None:
                ours = inline(Printer(self._page), value.xreplace(untagged))
                meanings[self._glyphs[name].write()] = ours
        pairs = [
            rf"{theirs}\text{{ for }}{ours}" for theirs, ours in meanings.items() if theirs != ours
        ]
        return (r"\text{(with }" + r",\; ".join(pairs) + r"\text{)}",) if pairs else ()

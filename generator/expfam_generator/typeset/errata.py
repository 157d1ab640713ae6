"""A refuted cell, set beside our own formula and a counterexample."""

import math
import re

from expfam_generator.card.published import signature
from expfam_generator.typeset.cells import Cells
from expfam_generator.typeset.formula import sets
from expfam_generator.typeset.formula.lines import flow
from expfam_generator.typeset.formula.measure import after_words, fenced
from expfam_generator.typeset.model import Erratum, Lines
from expfam_generator.typeset.source import Source
from expfam_generator.verify.model import CellVerdict, Counterexample

_TOKENS = re.compile(r"\.\.\.|[\d.]+e[-+]?\d+|[^\W\d]\w*|[\d.,()=<>+/-]")


def erratum(cells: Cells, cell: CellVerdict, label: str, right: Lines) -> Erratum:
    """The entry of the errata table for one refuted cell."""
    return Erratum(
        source=cell.source,
        label=label,
        remark=cell.erratum or "",
        printed=_printed(cells, cell),
        right=right,
        counterexample=_counterexample(cells, cell.counterexample) if cell.counterexample else (),
    )


def _printed(cells: Cells, verdict: CellVerdict) -> Lines:
    """The cell as the source prints it, and what its own letters are on the card."""
    card = cells.card
    cell = next(c for c in card.published if (c.source, c.row) == (verdict.source, verdict.row))
    source = Source(cells.notation, cell)
    printer = source.printer
    if cell.region is not None:
        whole = sets.product(printer, source.region(cell.region))
        statements: list[Lines | str] = (
            [whole]
            if whole
            else [
                _phrase(cells, item) if isinstance(item, str) else sets.inline(printer, item)
                for item in verdict.printed
            ]
        )
    elif cell.typed[0].is_equation:
        statements = [source.quoted("", typed) for typed in cell.typed]
    elif cell.row not in cells.left:
        results = (source.shown(result) for result in signature(card, cell.row)[1])
        leads = (f"{printer.write(result)} = " for result in results)
        statements = list(map(source.quoted, leads, cell.typed))
    else:
        left = cell.left or cells.left[cell.row]
        if cell.row in ("pdf", "t", "k") and not cell.left:
            groups = (card.data, card.parameters)[: 1 + (cell.row == "pdf")]
            names = (", ".join(printer.write(v.symbol) for v in group) for group in groups)
            left = f"{left[0]}({'; '.join(names)})"
        if cell.typed[1:]:
            blocks = r",\; ".join(source.quoted("", typed, math.inf)[0] for typed in cell.typed)
            statements = [f"{left} = {fenced(blocks)}"]
        else:
            statements = [source.quoted(f"{left} = ", cell.typed[0])]
    lines = flow(statements)
    return lines + source.key(lines)


def _phrase(cells: Cells, text: str) -> str:
    """The verifier's rounded numbers and short phrases, with the card's symbols for their names."""
    card = cells.card
    symbols = (
        *(variable.symbol for variable in card.data + card.variables),
        *card.theta,
        *card.eta,
    )
    # In "a change of" and "not a real number", the article is not a parameter named a.
    names = {symbol.name: cells.printer.write(symbol) for symbol in symbols if "=" in text}
    names |= {"...": r"\ldots", "inf": r"\infty"}
    parts = []
    for token in _TOKENS.findall(text):
        if token in names:
            parts.append(names[token] + " ")
        elif number := re.fullmatch(r"([\d.]+)e([-+]?\d+)", token):
            parts.append(rf"{number[1]}\cdot 10^{{{int(number[2])}}}")
        elif word := re.sub("[^A-Za-z]", "", token):
            parts.append(rf"\text{{ {word} }}")
        else:
            parts.append(token if token.isascii() and token != "_" else "")
    phrase = "".join(parts).replace(r" }\text{ ", " ").strip()
    return re.sub(r" \}$", "}", re.sub(r"^\\text\{ ", r"\\text{", phrase))


def _counterexample(cells: Cells, example: Counterexample) -> Lines:
    point = [
        f"{sets.inline(cells.printer, name)} = {_phrase(cells, value)}"
        for name, value in example.point.items()
    ]
    values = [
        after_words("printed: ", _phrase(cells, example.printed)),
        after_words("right: ", _phrase(cells, example.right)),
    ]
    point[:1] = [rf"\text{{at }}{first}" for first in point[:1]]
    return flow(point) + flow(values)

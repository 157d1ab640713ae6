"""A refuted cell, set beside our own formula and a counterexample."""

import re

import sympy as sp

from expfam_generator.algebra.conditions import Condition
from expfam_generator.algebra.tensors import tagged
from expfam_generator.card.published import signature
from expfam_generator.typeset.cells import Cells
from expfam_generator.typeset.formula import sets
from expfam_generator.typeset.formula.lines import broken, flow
from expfam_generator.typeset.formula.measure import after_words, fenced
from expfam_generator.typeset.formula.spelling import spelled
from expfam_generator.typeset.model import Erratum, Lines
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


def _printed(cells: Cells, cell: CellVerdict) -> Lines:
    """The cell term for term, with nothing joined or simplified."""
    printer, card = cells.printer, cells.card
    hats = {symbol: tagged(symbol, "hat") for symbol in cells.parameters if cell.row == "mle"}
    if cell.row in cells.left and len(cell.printed) > 1:
        blocks = r",\; ".join(sets.inline(printer, block) for block in cell.printed)
        return (f"{cells.left[cell.row]} = {fenced(blocks)}",)
    statements: list[Lines | str] = []
    for index, item in enumerate(cell.printed):
        if isinstance(item, str):
            statements.append(_phrase(cells, item))
        elif isinstance(item, Condition):
            statements.append(sets.inline(printer, item))
        else:
            if isinstance(item, sp.Eq):
                left, item = sets.inline(printer, item.lhs.xreplace(hats)), item.rhs.xreplace(hats)
            else:
                left = cells.left.get(cell.row) or printer.write(
                    signature(card, cell.row)[1][index]
                )
            statements.append(broken(printer, f"{left} = ", spelled(item, card)))
    return flow(statements)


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

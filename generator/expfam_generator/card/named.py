"""Read `let`: named subexpressions, which any formula may use where their variables are allowed."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress

import sympy as sp

from expfam_generator.algebra.tensors import shape_of, symbol
from expfam_generator.card.expressions import parse_expression
from expfam_generator.card.model import Card
from expfam_generator.card.reader import Node
from expfam_generator.card.scopes import scope_of, symbols_of
from expfam_generator.card.syntax import parse_tree
from expfam_generator.card.variables import named_entries
from expfam_generator.errors import FormulaError


def read_let(node: Node, card: Card) -> dict[str, str]:
    """The text of each subexpression. What it means is found where it is used."""
    entries = named_entries(node, card)
    for entry in entries.values():
        with entry.blame():
            parse_tree(entry.text())
    return {name: entry.text() for name, entry in entries.items()}


def _texts(node: Node) -> Iterator[str]:
    if isinstance(node.value, str):
        yield node.value
    else:
        for child in node.value.values() if isinstance(node.value, Mapping) else node.value:
            yield from _texts(child)


def named_values(root: Node, card: Card) -> dict[sp.Symbol, sp.Expr]:
    """The subexpressions that the flash card can print, once all are seen to be new and used."""
    nodes, values = root.mapping(), {}
    formulas = (node for key, node in nodes.items() if key not in ("name", "title", "notes"))
    words = {word for node in formulas for word in re.findall(r"\w+", " ".join(_texts(node)))}
    scope = scope_of(card, (*symbols_of(card.data + card.parameters), *card.theta, *card.eta), "")
    for name in card.let:
        entry = nodes["let"].mapping()[name]
        if name in scope.names:
            raise entry.error(f"`{name}` is also the name of a variable; rename one")
        if name not in words:
            raise entry.error("no formula uses it")
        with suppress(FormulaError):  # it draws, or is about two members
            value = parse_expression(name, scope.names, None, None, card.dimension, card.let)
            values[symbol(name, shape_of(value))] = value
    return values

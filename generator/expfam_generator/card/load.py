"""Load a card: read each key in turn, and check what only the whole can show."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

import sympy as sp

from expfam_generator.algebra.tensors import DIMENSION, ROWS, symbol
from expfam_generator.card.atoms import with_atoms
from expfam_generator.card.domains import sized_by_rows
from expfam_generator.card.integral import with_integral
from expfam_generator.card.keys import KEYS
from expfam_generator.card.model import Card, Variable
from expfam_generator.card.named import named_values
from expfam_generator.card.names import TAGS, check_stem
from expfam_generator.card.reader import Node, read_file
from expfam_generator.card.scopes import NO_DIMENSION
from expfam_generator.errors import CardError, FormulaError

# Of 16 variables, at most 136 choices are then tried.
_MOST_INFERRED = 2


def load_card(path: Path | str) -> Card:
    """The card in a file, or a `CardError` that gives the line, the key and the cause."""
    path = Path(path)
    try:
        check_stem(path.stem)
    except FormulaError as error:
        raise CardError(path, None, None, str(error)) from None
    return _with_sizes_inferred(read_file(path))


def _with_sizes_inferred(root: Node) -> Card:
    """The card, with the fewest vectors and square matrices sized by rows that make it fit."""
    try:
        return build_card(root)
    except CardError as failure:
        if "rectangular" not in str(failure):
            raise
        nodes = root.mapping()
        groups = (nodes[key] for key in ("fixed", "parameters") if key in nodes)
        names = [name for group in groups if group.value for name in group.mapping()]
        for count in range(1, _MOST_INFERRED + 1):
            for chosen in combinations(names, count):
                with suppress(CardError):
                    return build_card(root, chosen)
        raise


def build_card(root: Node, by_rows: Collection[str] = ()) -> Card:
    """The card that a tree of text describes, with the variables in `by_rows` sized by rows."""
    nodes = root.mapping(KEYS, required=[name for name, key in KEYS.items() if key.required])
    card = Card(root.path, "", "", "", (), (), (), {}, (), sp.S.Zero, sp.S.Zero, lines=root.lines())
    for name, key in KEYS.items():
        if name in nodes:
            change: dict[str, Any] = {key.field or name: key.read(nodes[name], card)}
            card = replace(card, **change)
        if name in ("fixed", "parameters") and by_rows:
            change = {
                name: tuple(
                    _by_rows(card, v) if v.name in by_rows else v for v in getattr(card, name)
                )
            }
            card = replace(card, **change)
        if name == "support":
            _check_dimension(card)
        elif name == "natural":
            _check_derived_names(card)
        elif name == "k":
            card = with_atoms(card)
    card = replace(card, title=card.title or _in_words(card.name), named=named_values(root, card))
    if "fisher_rao" in nodes:
        card = replace(card, texts={"fisher_rao": " ".join(nodes["fisher_rao"].text().split())})
    return card if "F" in nodes else with_integral(card)


def _by_rows(card: Card, variable: Variable) -> Variable:
    try:
        domain = sized_by_rows(variable.domain)
    except FormulaError as error:
        raise CardError.at(card, "parameters", str(error)) from None
    return replace(variable, symbol=symbol(variable.name, domain.shape), domain=domain)


def _declared(card: Card) -> dict[str, Variable]:
    """Each variable, under its dotted key."""
    groups = {"fixed": card.fixed, "parameters": card.parameters, "support": card.data}
    return {f"{key}.{item.name}": item for key, group in groups.items() for item in group}


def _check_dimension(card: Card) -> None:
    if card.dimension is not None and not card.has_dimension:
        raise CardError.at(card, "dimension", "this card has no vector or matrix")
    shown = {axis for variable in card.variables for axis in variable.domain.shape.axes}
    if card.has_rows and not (ROWS in shown and (DIMENSION in shown or card.dimension)):
        cause = (
            "a member takes its rows and columns from its parameters; add a matrix under `fixed`"
        )
        raise CardError.at(card, "support", cause)
    for key, variable in _declared(card).items():
        domain = variable.domain
        if not card.has_rows and sp.Tuple(domain.lower, domain.upper, domain.total).has(ROWS):
            raise CardError.at(
                card, key, "unknown name `rows`: this card has no rectangular matrix"
            )
        if not card.has_dimension and sp.Tuple(domain.lower, domain.upper).has(DIMENSION):
            raise CardError.at(card, key, f"`d` cannot be used here: {NO_DIMENSION}")
        if card.has_dimension and variable.name == "d":
            raise CardError.at(card, key, "`d` is the dimension of this card; call it `d_`")


def _check_derived_names(card: Card) -> None:
    """Refuse a name that the derivation will give to something else."""
    keys = {variable.name: key for key, variable in _declared(card).items()}
    keys |= {theta.name: f"natural.{theta.name}" for theta in card.theta}
    derived = {eta.name: "an expectation parameter" for eta in card.eta}
    if card.has_dimension:
        derived["d"] = "the dimension"
    if card.has_rows:
        derived[ROWS.name] = "the number of rows"
    derived |= {
        f"{name}_{tag}": f"a copy of `{name}`" for name in [*keys, *derived] for tag in TAGS
    }
    for name, key in keys.items():
        if name in derived:
            cause = f"`{name}` is needed as the name of {derived[name]}; call it `{name}_`"
            raise CardError.at(card, key, cause)


def _in_words(name: str) -> str:
    """`MyOwnFamily` as `My Own Family`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|_+", " ", name).strip()

"""The catalog, and one card's formulas, as text."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import sympy as sp

from expfam_generator.algebra.conditions import Condition
from expfam_generator.algebra.tensors import shape_of
from expfam_generator.card.load import load_card
from expfam_generator.card.model import Card
from expfam_generator.card.reader import Node, read_file
from expfam_generator.command.cards import folded
from expfam_generator.command.failure import Failure
from expfam_generator.command.terminal import table
from expfam_generator.derive import derive
from expfam_generator.derive.model import Inverse, SymmetricMap
from expfam_generator.errors import CardError, suggestion
from expfam_generator.verify.published.text import as_text


def listing(paths: Sequence[Path]) -> str:
    """A line for each family."""
    rows = [("family", "parameters [fixed]", "support")]
    for path, card in zip(paths, _load_all(paths), strict=True):
        names = [each.name for each in card.parameters] + [f"[{each.name}]" for each in card.fixed]
        rows.append((card.name, ", ".join(names), _written(read_file(path).mapping()["support"])))
    return table(rows)


def family(name: str, paths: Sequence[Path]) -> str:
    """The formulas of the family that has this class name or stem, in any case."""
    cards = _load_all(paths)
    for card in cards:
        if folded(name.removesuffix(".yaml")) in (folded(card.name), folded(card.stem)):
            try:
                return _formulas(card)
            except CardError as error:
                raise Failure(str(error)) from None
    hint = suggestion(name, [card.name for card in cards]) or "; `expfam list` names them all"
    raise Failure(f"the catalog has no family `{name}`{hint}")


def _load_all(paths: Sequence[Path]) -> list[Card]:
    cards, errors = [], []
    for path in paths:
        try:
            cards.append(load_card(path))
        except CardError as error:
            errors.append(str(error))
    if errors:
        raise Failure(*errors)
    return cards


def _written(node: Node) -> str:
    """A domain, or several by name, in the card's own words."""
    if isinstance(node.value, str):
        return node.text()
    entries = node.mapping()
    if "domain" in entries:
        return _written(entries["domain"])
    return "; ".join(f"{name}: {_written(entry)}" for name, entry in entries.items())


def _formulas(card: Card) -> str:
    derived, written = derive(card), read_file(card.path).mapping()
    source = [parameter.symbol for parameter in card.parameters]
    dual = _where(derived.expectation_to_source)
    sections = {
        **{
            key: _written(written[key]).split("; ")
            for key in ("support", "parameters", "fixed")
            if key in written
        },
        "log density": _texts([derived.log_density]),
        "t": _texts(card.t),
        "k": _texts([card.k]),
        "F": _texts([card.F]),
        "grad F": _texts(derived.grad_F),
        "Hessian of F": _hessian(derived.hess_F),
        "G": _texts([derived.G]) + dual,
        "grad G": _texts(derived.grad_G) + dual,
        "natural domain": _texts(derived.natural_domain),
        "expectation domain": _texts(derived.expectation_domain or ()),
        "source to natural": _equations(card.theta, derived.source_to_natural),
        "natural to source": _inverse(source, derived.natural_to_source),
        "source to expectation": _equations(card.eta, derived.source_to_expectation),
        "expectation to source": _inverse(source, derived.expectation_to_source),
        "KL(p || q)": _texts([derived.kl]),
        "MLE": _inverse(source, derived.mle),
        "mean": _texts(derived.mean or ()),
        "variance": _texts([derived.variance]),
        "entropy": _texts([derived.entropy]),
    }
    rows = [
        ("" if number else label, line)
        for label, lines in sections.items()
        for number, line in enumerate(lines)
    ]
    heading = f"{card.name}: {card.title}\n{card.notes}".strip()
    return f"{heading}\n\n{table(rows)}"


def _texts(items: Iterable[sp.Expr | Condition | None]) -> list[str]:
    return [as_text(item) for item in items if item is not None]


def _hessian(second: SymmetricMap) -> list[str]:
    """Its rows, or for tensor blocks its product with a step."""
    if any(shape_of(step).rank for step in second.steps):
        return [*_texts(second.image), f"as its product with {', '.join(_texts(second.steps))}"]
    return [", ".join(_texts(map(block.diff, second.steps))) for block in second.image]


def _equations(names: Sequence[sp.Symbol], values: Sequence[sp.Expr]) -> list[str]:
    pairs = zip(names, values, strict=True)
    return [f"{name} = {as_text(value)}" for name, value in pairs if value != name]


def _inverse(source: Sequence[sp.Symbol], inverse: Inverse) -> list[str]:
    return _equations(source, inverse.values) + _where(inverse)


def _where(inverse: Inverse) -> list[str]:
    unknowns = ", ".join(map(str, inverse.unknowns))
    return [
        f"with {unknowns} from {as_text(left)} = {as_text(right)}"
        for left, right in inverse.equations
    ]

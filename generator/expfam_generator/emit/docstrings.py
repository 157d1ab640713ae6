"""The docstrings of a module and of its class, with an example that the reference computes."""

from collections.abc import Sequence

import numpy as np
from mpmath import mp

from expfam_generator.card.model import Card
from expfam_generator.derive.model import Derivation
from expfam_generator.emit import domains, layout
from expfam_generator.emit.card_functions import stated
from expfam_generator.emit.layout import Group, Item, Quoted, prefixed
from expfam_generator.reference import points
from expfam_generator.reference.evaluate import Number, evaluate_all
from expfam_generator.reference.integrate import normalizer  # noqa: F401  # It evaluates F.

_WIDTH = layout.LINE - len("    >>> ")


def docstrings(derivation: Derivation, plain: Card) -> tuple[list[str], list[str]]:
    """Those of the module and of the class. `plain` is the card without d as a parameter."""
    card, support = derivation.card, domains.support(derivation.card).items[0]
    assert isinstance(support, Quoted)
    of_module, of_class = _examples(derivation, plain)
    blocks = []
    for side, symbols, meaning in (
        ("natural", card.theta, "The natural parameter theta"),
        ("expectation", card.eta, "The expectation parameter eta = E[t(x)]"),
    ):
        rules = " and ".join(map(domains.inequality, getattr(derivation, f"{side}_domain") or ()))
        names = ", ".join(symbol.name for symbol in symbols)
        blocks.append((names, f"{meaning}, with {rules}" if rules else meaning))
    parameters = [(v.name, domains.rule(v.domain)) for v in card.parameters]
    parameters += [
        (v.name, f"{domains.rule(v.domain)}. It is fixed: no part of theta") for v in card.fixed
    ]
    module = [
        f"{card.title}.",
        f"The class is `{card.name}`. The functions are the rows of its flash card, in which",
        "    p(x) = exp(<t(x), theta> - F(theta) + k(x))",
        "Call them without `xp`, on arrays that broadcast, and pass fixed parameters by keyword. "
        "They give an array, or a tuple with an array for each block of t, to ten digits.",
        _parameters([("x", support.text), *blocks, *parameters]),
    ]
    family = [
        f"{card.title}.",
        card.notes,
        stated("log p(x)", derivation.log_density),
        f"An observation is {support.text}.",
        _parameters(parameters),
    ]
    return layout.docstring(module, 0, of_module), layout.docstring(family, 4, of_class)


def _parameters(entries: Sequence[tuple[str, str]]) -> str:
    items = (f"{name} : array_like\n    {text[0].upper()}{text[1:]}." for name, text in entries)
    return "\n".join(["Parameters", "----------", *items])


def _examples(derivation: Derivation, plain: Card) -> tuple[list[str], list[str]]:
    """F and the log density at a typical member, or an ordinary one where they have no value."""
    card = derivation.card
    formulas = [card.F.xreplace(card.natural), derivation.log_density]
    for point in points.examples(plain):
        try:
            with mp.workdps(20):
                F, log_density = (float(v) for v in evaluate_all(formulas, point))
        except ArithmeticError:  # The reference cannot integrate this member.
            continue
        if not np.isfinite([F, log_density]).all():
            continue
        keywords = [prefixed(f"{v.name}=", _literal(point[v.symbol])) for v in card.variables]
        member = _statement(Group(f"p = {card.name}(", keywords))
        parts = [np.asarray(point[part.symbol], float) for part in card.data]
        join = np.vstack if card.data[-1].domain.shape.is_square else np.hstack
        x = _statement(prefixed("x = ", _literal(join(parts) if parts[1:] else parts[0])))
        call = "F(*p.natural, **p.fixed)" if card.fixed else "F(*p.natural)"
        return [*member, *_printed(call, F)], [*member, *x, *_printed("p.logpdf(x)", log_density)]
    return [], []


def _literal(value: Number) -> Item:
    if not np.ndim(value):
        return repr(float(value)).removesuffix(".0")
    return Group("[", [_literal(entry) for entry in value], "]")


def _statement(item: Item) -> list[str]:
    first, *rest = layout.lines(item, _WIDTH)
    return [f">>> {first}", *(f"... {line}" for line in rest)]


def _printed(code: str, value: float) -> list[str]:
    """Print a value in the first format whose text no error in the tenth digit can change."""
    error = 1e-9 * max(1, abs(value))
    for spec in (".4g", ".5g", "z.4f"):
        if format(value - error, spec) == format(value + error, spec):
            break
    return [f">>> print(f'{{{code}:{spec}}}')", format(value, spec)]

"""Read what a card declares: its parameters, its fixed parameters and its support."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp

from expfam_generator.algebra.conditions import Domain, Structure
from expfam_generator.algebra.tensors import DIMENSION, ROWS, Shape, symbol
from expfam_generator.card import limits
from expfam_generator.card.complexes import SUFFIXES
from expfam_generator.card.domains import INTERVAL_ADVICE, excludes, parse_domain
from expfam_generator.card.model import Card, Variable
from expfam_generator.card.names import check_variable_name
from expfam_generator.card.reader import Node
from expfam_generator.card.scopes import Scope
from expfam_generator.card.symbols import default_symbol, safe_symbol

#: The keys of a variable's long form, with their meanings.
VARIABLE_KEYS = {
    "domain": "Where the variable lies. Required.",
    "symbol": "Its LaTeX symbol on the flash card. The default comes from its name.",
    "typical": "A scalar parameter's values for plots and tests; the i-th ones make a member.",
}


def read_fixed(node: Node, card: Card) -> tuple[Variable, ...]:
    """The fixed parameters. An empty `fixed:` has none."""
    rule = "a fixed parameter's domain may use only the fixed parameters above it"
    return _read_group(node, card, rule) if node.value else ()


def read_parameters(node: Node, card: Card) -> tuple[Variable, ...]:
    """The source parameters."""
    rule = "a domain may use only the fixed parameters and the parameters above it"
    parameters = _read_group(node, card, rule)
    for parameter in parameters:
        if parameter.domain.shape.rank == 2 and parameter.domain.structure is Structure.SIMPLEX:
            raise node.mapping()[parameter.name].error(
                "we lack a stochastic matrix as a source parameter; a batch of members whose "
                "parameter is a `simplex` is the same model"
            )
        if parameter.domain.integer:
            raise node.mapping()[parameter.name].error(
                "a source parameter varies continuously; a whole number belongs under `fixed`"
            )
        if parameter.domain.structure is Structure.CORRELATION:
            raise node.mapping()[parameter.name].error(
                "a correlation matrix has fewer free entries than its block of theta, so the "
                "family would be curved; write `positive_definite`, or move it under `fixed`"
            )
    return parameters


def read_support(node: Node, card: Card) -> tuple[Variable, ...]:
    """The observation x, or its parts."""
    rule = "the support of an exponential family may depend only on parameters under `fixed`"
    has_parts = isinstance(node.value, Mapping) and not VARIABLE_KEYS.keys() & node.value.keys()
    entries = named_entries(node, card, is_data=True) if has_parts else {"x": node}
    misplaced = dict.fromkeys((item.name for item in card.parameters), rule)
    tied = "we lack supports in which one part bounds another; make their gap or their ratio a part"
    misplaced |= dict.fromkeys(entries, tied)
    parts = tuple(_read(name, entry, card.fixed, misplaced) for name, entry in entries.items())
    if any(part.typical for part in parts):
        raise node.error("only parameters take typical values")
    if any(part.domain.structure is Structure.SYMMETRIC for part in parts):
        raise node.error(
            "only a parameter can be `symmetric`; for data there is `positive_definite`"
        )
    shapes = [part.domain.shape for part in parts]
    if any(part.domain.structure is Structure.COMPLEX for part in parts):
        if parts[1:] or parts[0].domain.upper != sp.oo:
            raise node.error("we lack complex observations that have bounds, or further parts")
        return _real_pair(parts[0])
    if len(parts) == 1 and parts[0].name != "x":
        raise node.error("an observation in one part is called x: write `support: DOMAIN`")
    if len(parts) > 1 and "x" in entries:
        raise entries["x"].error("`x` is the whole observation; call this part `x1`")
    flat = set(shapes) <= {Shape.SCALAR, Shape.VECTOR}
    stacked = shapes in ([Shape.VECTOR, Shape.MATRIX], [Shape.RECTANGLE, Shape.MATRIX])
    if parts[1:] and not (flat or stacked):
        raise node.error(
            "we lack such parts: those of an observation are scalars and vectors, or a vector "
            "or a rectangular matrix and then a square one"
        )
    return parts


def named_entries(node: Node, card: Card, is_data: bool = False) -> Mapping[str, Node]:
    """The entries of a mapping that declares names, each of them usable and new to the card."""
    entries = node.mapping()
    if not 1 <= len(entries) <= limits.VARIABLES:
        raise node.error(f"expected from 1 to {limits.VARIABLES} entries, found {len(entries)}")
    groups = {"fixed": card.fixed, "parameters": card.parameters, "support": card.data}
    taken = {item.name: key for key, group in groups.items() for item in group}
    for name, entry in entries.items():
        with entry.blame():
            check_variable_name(name, is_data)
        if name in taken:
            raise entry.error(f"`{name}` is also declared under `{taken[name]}`; rename one")
    return entries


def _read_group(node: Node, card: Card, rule: str) -> tuple[Variable, ...]:
    entries = named_entries(node, card)
    declared = [key.split(".")[1] for key in card.lines if key.startswith("parameters.")]
    misplaced = dict.fromkeys([*entries, *declared], rule)
    group: tuple[Variable, ...] = ()
    for name, entry in entries.items():
        variable = _read(name, entry, card.fixed + group, misplaced)
        if variable.domain.structure is not Structure.COMPLEX:
            group += (variable,)
        elif clashes := [name + suffix for suffix in SUFFIXES if name + suffix in misplaced]:
            raise entry.error(f"`{clashes[0]}` is needed as the name of a part of it; rename that")
        else:
            group += _real_pair(variable)
    return group


def _real_pair(whole: Variable) -> tuple[Variable, Variable]:
    """The real and imaginary parts of a complex variable, whose bounds are those of a disc."""
    box = replace(whole.domain, structure=Structure.BOX)
    real, imag = (symbol(whole.name + suffix, box.shape) for suffix in SUFFIXES)
    height = sp.sqrt(box.upper**2 - real**2) if box.upper != sp.oo else sp.oo
    base = f"{{{whole.latex}}}" if {*"_^'"} & {*whole.latex} else whole.latex
    return (
        Variable(real, box, rf"{base}_{{\mathrm{{re}}}}", whole.typical),
        Variable(imag, replace(box, lower=-height, upper=height), rf"{base}_{{\mathrm{{im}}}}"),
    )


def _read(
    name: str, node: Node, known: tuple[Variable, ...], misplaced: Mapping[str, str]
) -> Variable:
    is_long = isinstance(node.value, Mapping)
    fields = node.mapping(VARIABLE_KEYS, required=["domain"]) if is_long else {"domain": node}
    domain = _read_domain(name, fields["domain"], known, misplaced)
    latex = default_symbol(name)
    if "symbol" in fields:
        with fields["symbol"].blame():
            latex = safe_symbol(fields["symbol"].text())
    typical = _read_typical(fields["typical"], domain, known) if "typical" in fields else ()
    return Variable(symbol(name, domain.shape), domain, latex, typical)


def _read_domain(
    name: str, node: Node, known: tuple[Variable, ...], misplaced: Mapping[str, str]
) -> Domain:
    if isinstance(node.value, tuple):
        raise node.error(f"a domain takes no square brackets; {INTERVAL_ADVICE}")
    # Whether the card has a dimension is known only once all its domains are read.
    names = {} if "d" in misplaced else {"d": DIMENSION}
    names |= {} if "rows" in misplaced else {"rows": ROWS}
    names |= {item.name: item.symbol for item in known}
    with node.blame():
        domain = parse_domain(node.text(), name, names, misplaced)
    if domain.integer:
        whole = {item.symbol: sp.Dummy(integer=True) for item in known if item.domain.integer}
        for bound in (domain.lower, domain.upper, domain.total):
            if bound.free_symbols and not bound.xreplace(whole).is_integer:
                raise node.error(
                    "a bound on whole numbers must be a whole number: it may use only fixed "
                    "parameters with a domain such as `count`"
                )
    return domain


def _read_typical(node: Node, domain: Domain, known: tuple[Variable, ...]) -> tuple[sp.Expr, ...]:
    entries = node.entries()
    if domain.shape is not Shape.SCALAR:
        raise node.error(f"only a scalar takes typical values, and this is {domain.shape.value}")
    if len(entries) > limits.TYPICAL_VALUES:
        raise node.error(f"a variable is limited to {limits.TYPICAL_VALUES} typical values")
    constants = Scope({}, {item.name: "a typical value is a constant" for item in known})
    values = tuple(constants.read(entry) for entry in entries)
    for index, (entry, value) in enumerate(zip(entries, values, strict=True)):
        member = {item.symbol: item.typical[index] for item in known if item.typical[index:]}
        with entry.blame():
            if excludes(domain, value, member):
                raise entry.error(f"the typical value {entry.text()} lies outside the domain")
    return values

"""Assemble a family's module from its functions."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import replace

from expfam_generator.card.model import Card, Variable
from expfam_generator.derive.centring import Centring, find_centring
from expfam_generator.derive.model import Derivation
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.emit import class_functions, domains, layout
from expfam_generator.emit.card_functions import card_functions
from expfam_generator.emit.docstrings import docstrings
from expfam_generator.emit.function import Function, helper_names, with_dimension
from expfam_generator.emit.integral_functions import integral_functions
from expfam_generator.emit.layout import Group, Item, Quoted, prefixed, tuple_of
from expfam_generator.emit.package import export_order, import_order
from expfam_generator.emit.prior_functions import prior_functions
from expfam_generator.emit.stable_functions import StableForms
from expfam_generator.templating import render
from expfam_generator.typeset.formula import latex, textbook
from expfam_runtime import generated

_CARD_FUNCTIONS = (
    *("t", "k", "F", "grad_F", "hess_F", "G", "grad_G"),
    *("source_to_natural", "natural_to_source", "source_to_expectation", "expectation_to_source"),
)
_ALIASES = ("natural_to_expectation", "expectation_to_natural")


def emit_module(derivation: Derivation) -> str:
    """The text of a family's module."""
    simplifier = Simplifier(derivation.card)
    plain, card = derivation.card, with_dimension(derivation.card)
    derivation = replace(derivation, card=card)
    module_doc, class_doc = docstrings(derivation, plain)
    simplifier.learn(dict(zip(card.eta, derivation.source_to_expectation, strict=True)))
    centring = find_centring(card)
    public = list(card_functions(derivation, simplifier))
    stable = StableForms(derivation, simplifier)
    private = [
        *integral_functions(derivation, simplifier),
        class_functions.density_function(derivation),
        *class_functions.member_functions(derivation, simplifier),
        *class_functions.fitting_functions(derivation, centring, simplifier),
        *_regions(derivation),
        *class_functions.supplied_functions(card),
        *stable.functions,
        *(prior_functions(card, derivation.conjugacy) if derivation.conjugacy else ()),
    ]
    written = {function.name for function in private}
    given = _fields(derivation, centring, written)
    definition = Group("definition = Definition(", [*given, *stable.field()])
    # In quotes, so that `help` does not spell the union out.
    arguments = [f'{variable.name}: "ArrayLike"' for variable in card.variables]
    passed = [f"{variable.name}={variable.name}" for variable in card.variables]
    support = layout.lines(prefixed("_SUPPORT = ", domains.support(card)))
    fields = layout.lines(definition, layout.LINE - 4)
    exported = sorted([card.name, *_CARD_FUNCTIONS, *_ALIASES], key=export_order)
    context = {
        "card": card,
        "base": "DiscreteFamily" if all(part.domain.integer for part in card.data) else "Family",
        "support": support,
        "public": public,
        "private": private,
        "class_doc": class_doc,
        "exported": textwrap.wrap(" ".join(f'"{name}",' for name in exported), layout.LINE - 4),
        "definition": fields,
        "signature": layout.lines(
            Group("def __init__(", ["self", "*", *arguments], ") -> None:"), layout.LINE - 4
        ),
        "construction": layout.lines(Group("Family.__init__(", ["self", *passed]), layout.LINE - 8),
    }
    # A file's name may hold a line break, which would end the comment that names it.
    header = {"source": ascii(card.path.name)[1:-1], "doc": module_doc}
    code = [line for function in public + private for line in function.lines]
    code += [*support, *fields, f"Family({context['base']}), Array"]
    return render("module.py.j2", imports=list(_imports(card, code)), **header, **context)


def _regions(derivation: Derivation) -> Iterator[Function]:
    card = derivation.card
    for side, blocks in (("natural", card.theta), ("expectation", card.eta)):
        if conditions := getattr(derivation, f"{side}_domain"):
            yield class_functions.region_function(card, f"_{side}_margins", blocks, conditions)


def _imports(card: Card, code: Sequence[str]) -> Iterator[str]:
    """The import of the runtime's names that the code uses, and the check of its version."""
    text = re.sub(r'""".*?"""|"(?:[^"\\\n]|\\.)*"', "", "\n".join(code), flags=re.DOTALL)
    words, local = set(re.findall(r"(?<![\w.])\w+", text)), helper_names(card)
    yield "from expfam_runtime.generated import ("
    for name in sorted(generated.__all__, key=import_order):
        if (own := local.get(name, name)) in words or name == "require_version":
            yield f"    {name}," if own == name else f"    {name} as {own},"
    yield from (")", "", f"require_version({generated.VERSION})")


def _domains(variables: Sequence[Variable]) -> Group:
    return Group(
        "{", [prefixed(f'"{v.name}": ', domains.constructor(v.domain)) for v in variables], "}"
    )


def _fields(derivation: Derivation, centring: Centring | None, written: set[str]) -> Iterator[Item]:
    """The arguments of the runtime's `Definition`."""
    card = derivation.card
    yield Quoted(card.title, "title=")
    yield Quoted(latex(textbook.density(derivation.log_density, card), card), "latex=")
    yield "support=_SUPPORT"
    if card.dimension is not None:
        yield f"dimension={card.dimension}"
    yield prefixed("parameters=", _domains(card.parameters))
    if card.fixed:
        yield prefixed("fixed=", _domains(card.fixed))
    for name, blocks in (("theta", card.theta), ("eta", card.eta)):
        yield prefixed(f"{name}=", tuple_of([Quoted(block.name) for block in blocks]))
    yield from (f"{name}={name}" for name in _CARD_FUNCTIONS)
    for side in ("natural", "expectation"):
        if conditions := getattr(derivation, f"{side}_domain"):
            rule = Quoted(" and ".join(map(domains.inequality, conditions)))
            items: list[Item] = [rule, f"_{side}_margins"]
            if side == "natural" and derivation.edges:
                items.append(prefixed("edges=", tuple_of(list(map(Quoted, derivation.edges)))))
            yield Group(f"{side}_domain=Region(", items)
    if card.lacks_F or "_integral" in written:
        yield f"integral={'F' if card.lacks_F else '_integral'}"
    if derivation.expectation_to_source.unknowns:
        yield "closed_dual=False"
    if locations := derivation.locations:
        yield prefixed("locations=", tuple_of(list(map(Quoted, locations))))
    if not card.k.has(*(part.symbol for part in card.data)):
        yield "constant_carrier=True"
    for name in (
        *("log_density", "smooth_log_density", "kl", "fisher", "fisher_rao", "entropy_terms"),
        *("entropy", "mean", "variance", "entry_variances", "resultant", "totals"),
    ):
        if f"_{name}" in written:
            yield f"{name}=_{name}"
    if "_below" in written:
        yield "tails=(_below, _above)"
    if derivation.has_entrywise_fisher:
        yield "entrywise_fisher=_fisher_times"
    if centring is None:
        yield "estimate=expectation_to_source"
    else:
        yield "estimate=_estimate"
        yield f"centring=Centring({centring.linear}, {centring.square}, _base, _form)"
    if "_sample" in written:
        yield "sampler=_sample"
    if card.scipy is not None and "_scipy_arguments" in written:
        keywords = tuple_of([Quoted(keyword) for keyword in card.scipy.keywords])
        yield Group("scipy=ScipyCall(", [Quoted(card.scipy.name), keywords, "_scipy_arguments"])
    if derivation.conjugacy is not None:
        prior = derivation.conjugacy.prior
        names = tuple_of([Quoted(parameter.name) for parameter in prior.parameters])
        formulas = ("_posterior", "_log_evidence", "_log_predictive", "_carrier_total")
        present = [name for name in formulas if name in written]
        yield Group("conjugate=Conjugate(", [Quoted(prior.name), names, *present])

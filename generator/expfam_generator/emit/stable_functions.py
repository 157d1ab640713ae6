"""The formulas that PyTorch and JAX use, where the usual ones rely on a rising precision."""

from collections.abc import Iterator, Sequence

import sympy as sp

from expfam_generator.algebra.special import LogGamma
from expfam_generator.algebra.tensors import Shape, shape_of, tagged
from expfam_generator.derive.model import Derivation
from expfam_generator.derive.simplifier import Simplifier
from expfam_generator.emit.card_functions import results, with_fixed
from expfam_generator.emit.function import Function, Writer, observation
from expfam_generator.emit.layout import Group, Item
from expfam_generator.stabilise import stirling
from expfam_generator.stabilise.chords import by_chords
from expfam_generator.stabilise.gaps import Divergence
from expfam_generator.stabilise.regular import (
    regular,
    removable_point,
    with_joined_logs,
    with_ratios,
)

_DOCS = {
    "regular": "The same as `{}`, with what vanishes or grows cancelled.",
    "asymptotic": "The same as `{}`, with the large parts of the gamma functions cancelled.",
    "removable": "Where formulas read 0/0 in {}, and the radius within which they are smooth.",
}


class StableForms:
    """The functions, and the runtime's `Stable` that lists them."""

    def __init__(self, derivation: Derivation, simplifier: Simplifier) -> None:
        self._card = card = derivation.card
        self._simplifier = simplifier
        self.functions: list[Function] = []
        self._listed: dict[str, list[Item]] = {kind: [] for kind in _DOCS}
        source, fixed = ([v.symbol for v in group] for group in (card.parameters, card.fixed))
        member = [*source, *fixed]

        arguments = [observation(card), *member]
        density = self._regular("log_density", arguments, by_chords(derivation.log_density, card))
        large = stirling.asymptotic_density(density, simplifier)
        self._add("asymptotic", "log_density", arguments, large)

        arguments = [*(tagged(parameter, tag) for tag in "pq" for parameter in source), *fixed]
        pair = Divergence({tagged(s, "p"): tagged(s, "q") for s in source}, simplifier)
        kl = self._regular("kl", arguments, by_chords(derivation.kl, card))
        large = stirling.asymptotic_divergence(kl, pair, simplifier)
        self._add("asymptotic", "kl", arguments, large)
        self._kl_cancels = pair.cancels(pair.with_gaps(kl) if large is None else large)

        if derivation.entropy is not None:
            entropy = self._regular("entropy", member, derivation.entropy)
            large = stirling.asymptotic_entropy(entropy, simplifier)
            self._add("asymptotic", "entropy", member, large)
        self._regular("F", with_fixed(card, card.theta, card.F), card.F)
        natural = with_fixed(card, card.theta, *derivation.grad_F)
        self._blocks("grad_F", natural, card.eta, derivation.grad_F)
        self._blocks("source_to_expectation", member, card.eta, derivation.source_to_expectation)
        if derivation.mean is not None and len(card.data) == 1:
            self._blocks("mean", member, [observation(card)], derivation.mean)

        for variable in card.parameters:
            found = removable_point(derivation.log_density, variable.symbol, fixed, variable.domain)
            self._removable(variable.symbol, found)
        for block in card.theta:
            if simplifier.sign(block) is None:
                found = removable_point(card.F, block, fixed, None)
                inside = found is not None and simplifier.sign(block - found[0]) is None
                self._removable(block, found if inside else None)

    def _writer(self, kind: str, name: str, arguments: Sequence[sp.Symbol]) -> Writer:
        self._listed[kind].append(f'"{name}": _{kind}_{name}')
        return Writer(self._card, f"_{kind}_{name}", [_DOCS[kind].format(name)], arguments)

    def _add(self, kind: str, name: str, arguments: list[sp.Symbol], form: sp.Expr | None) -> None:
        if form is not None:
            self.functions.append(self._writer(kind, name, arguments).single(form))

    def _form(self, formula: sp.Expr) -> sp.Expr | None:
        return regular(formula, self._simplifier, natural=formula.has(*self._card.theta))

    def _regular(self, name: str, arguments: list[sp.Symbol], formula: sp.Expr) -> sp.Expr:
        form = self._form(formula)
        form = formula if form is None else form
        written = form
        if name == "log_density" and not form.has(LogGamma):
            written = with_joined_logs(form, arguments[1:], self._simplifier)
        written = with_ratios(written) if name == "log_density" else written
        self._add("regular", name, arguments, None if written == formula else written)
        return form

    def _blocks(
        self,
        name: str,
        arguments: list[sp.Symbol],
        blocks: Sequence[sp.Symbol],
        values: Sequence[sp.Expr],
    ) -> None:
        forms = tuple(
            v if shape_of(v).rank == 2 or (form := self._form(v)) is None else form for v in values
        )
        if forms != tuple(values):
            named = [(f"{n}_value", v, shape) for n, v, shape in results(blocks, forms)]
            self.functions.append(self._writer("regular", name, arguments).blocks(named))

    def _removable(self, unknown: sp.Symbol, found: tuple[sp.Expr, sp.Expr] | None) -> None:
        if found is not None:
            writer = self._writer("removable", unknown.name, with_fixed(self._card, [], *found))
            named = zip(("point", "radius"), found, strict=True)
            self.functions.append(writer.blocks([(n, v, Shape.SCALAR) for n, v in named]))

    def field(self) -> Iterator[Item]:
        """The argument of the runtime's `Definition`, if there is anything to say."""
        items: list[Item] = [
            Group(f"{kind}={{", names, "}") for kind, names in self._listed.items() if names
        ]
        items += ["kl_cancels=True"] if self._kl_cancels else []
        if items:
            yield Group("stable=Stable(", items)

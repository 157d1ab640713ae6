"""Run an emitted module, and compare its functions and its class with the symbolic forms."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from expfam_generator.algebra.conditions import Structure
from expfam_generator.algebra.tensors import DIMENSION
from expfam_generator.derive.model import Conjugacy, Derivation
from expfam_generator.errors import CardError
from expfam_generator.reference.coordinates import flatten, multiplicities, spans, unflatten
from expfam_generator.reference.evaluate import Number, Values, evaluate, evaluate_all
from expfam_generator.reference.functions import PRECISE, floats
from expfam_generator.reference.points import (
    Point,
    contains,
    is_square,
    observations,
    sibling,
    stacked,
    with_natural,
)
from expfam_generator.verify.calculus import applied, gradient, hessian, pair
from expfam_generator.verify.compare import DIGITS, fault, is_finite, place, require
from expfam_generator.verify.conjugacy import updated
from expfam_generator.verify.definition import Case, check_definition
from expfam_generator.verify.duality import with_expectation
from expfam_generator.verify.inverse import solve
from expfam_generator.verify.minimal import natural_entries
from expfam_generator.verify.model import Check, Verdict
from expfam_generator.verify.peer import check_scipy
from expfam_generator.verify.sampler import check_sampler
from expfam_runtime.core.formula import BaseFormula
from expfam_runtime.divergences.kl import kl

# The runtime promises ten digits, and a fit's parameters are rounded before they are compared.
_TOLERANCE = 1e-9
_UNRESOLVED = (
    "the integral does not settle to ten digits at {}; t or k may oscillate, or have a kink that "
    "is no zero of a simple function of x. Give F in closed form"
)


def verify_module(derivation: Derivation, source: str) -> tuple[Check, ...]:
    """Checks of the module, and of any sampler and SciPy match; `CardError` if one fails."""
    card = derivation.card
    survey, module = check_definition(card), _Module(derivation, source)
    with mp.workdps(DIGITS), np.errstate(all="ignore"):
        closed = derivation.integral is None
        for case in () if closed else survey.cases:
            module.check_integrals(case, survey.cases[0])
        for member in survey.ordinary[:3] if closed else ():
            module.check_functions(with_expectation(derivation, member))
            module.check_stable_forms(member)
            module.check_fit(member)
            if derivation.conjugacy is not None:
                module.check_prior(derivation.conjugacy, member)
        # The corners reach the careful branches of the code.
        for member in survey.ordinary[:3] + survey.wide if closed else ():
            module.check_class(with_natural(card, _rounded(member)))
        checks = [Check("module", Verdict.CHECKED, "the emitted code equals the symbolic forms")]
        if card.sampler is not None:
            checks.append(check_sampler(derivation, survey, module.draw))
        if card.scipy is not None:
            checks.append(check_scipy(card, card.scipy, survey))
    return tuple(checks)


def _rounded(values: Values) -> Point:
    """The values that the module is given. A formula may magnify their rounding."""
    return {symbol: PRECISE.convert(floats(value)) for symbol, value in values.items()}


def _by_name(formula: BaseFormula, values: Values, **more: Number) -> tuple[Number, ...]:
    given = {str(symbol): floats(value) for symbol, value in values.items()} | more
    return _by_position(formula, [given[name] for name in formula.names])


def _by_position(formula: BaseFormula, arguments: Sequence[Number]) -> tuple[Number, ...]:
    """A formula at arguments by position, whose lengths may differ: eta can lack the last entry."""
    return formula.blocks(dict(zip(formula.names, map(np.asarray, arguments), strict=True)))


class _Module:
    """An emitted module, called with float64 copies of reference values."""

    def __init__(self, derivation: Derivation, source: str) -> None:
        self._derivation, self._card = derivation, derivation.card
        self._module = ModuleType(self._card.stem)
        # This is the generator's own text: nothing on a card reaches it as code.
        exec(compile(source, f"<{self._card.stem}.py>", "exec"), vars(self._module))
        self._family = getattr(self._module, self._card.name)
        self._source = [variable.symbol for variable in self._card.parameters]
        theta, eta = self._card.theta, self._card.eta
        self._blocks = {"source": self._source, "natural": theta, "expectation": eta}
        self._parts = [part.symbol for part in self._card.data]

    def _fixed(self, member: Values) -> dict[str, Number]:
        given = {"d": floats(member[DIMENSION])} if self._card.is_given_dimension else {}
        return given | {v.name: floats(member[v.symbol]) for v in self._card.fixed}

    def _member(self, member: Values) -> Any:
        free = {v.name: floats(member[v.symbol]) for v in self._card.parameters}
        return self._family(**free, **self._fixed(member))

    def _joined(self, parts: Sequence[Number]) -> Number:
        arrays = [floats(part) for part in parts]
        return self._family.definition.support.join(*arrays) if len(arrays) > 1 else arrays[0]

    def _x(self, point: Values) -> Number:
        return self._joined([point[part] for part in self._parts])

    def _same(self, name: str, point: Values, claim: Number, truth: Number) -> None:
        if isinstance(claim, tuple) and [*map(np.shape, claim)] == [*map(np.shape, truth)]:
            claim, truth = (np.concatenate([*map(np.ravel, side)]) for side in (claim, truth))
        elif isinstance(claim, tuple) or isinstance(truth, tuple):
            raise fault(self._card, f"the module's {name} has blocks of the wrong shapes")
        truth = floats(truth)  # it may be beyond the range of float64
        require(self._card, f"the module's {name}", point, claim, truth, tolerance=_TOLERANCE)

    def _given(self, side: str, member: Values) -> Point:
        """The member whose blocks on one side are those of `member` after rounding."""
        derivation, card = self._derivation, self._card
        symbols = (*self._blocks[side], *(variable.symbol for variable in card.fixed))
        values = {**member, **_rounded({symbol: member[symbol] for symbol in symbols})}
        if side != "source":
            inverse = getattr(derivation, f"{side}_to_source")
            values = solve(card, inverse, values, member, digits=20) or values
        return with_expectation(derivation, with_natural(card, values))

    def _check_side(self, side: str, member: Values) -> None:
        derivation, card = self._derivation, self._card
        exact = {name: tuple(member[s] for s in group) for name, group in self._blocks.items()}
        table = {f"{side}_to_{other}": exact[other] for other in exact if other != side}
        if side == "natural":
            table["F"], table["grad_F"] = evaluate(card.F, member), exact["expectation"]
            table["hess_F"] = hessian(derivation, member)
        elif side == "expectation":
            table["G"], table["grad_G"] = evaluate(derivation.G, member), exact["natural"]
        for name, truth in table.items():
            claim = getattr(self._module, name)(*map(floats, exact[side]), **self._fixed(member))
            self._same(name, member, claim, truth)
        if conditions := getattr(derivation, f"{side}_domain", None):
            margins = getattr(self._family.definition, f"{side}_domain").margins
            truth = evaluate_all([condition.margin for condition in conditions], member)
            truth = tuple(m if is_square(m) or np.ndim(m) < 2 else np.ravel(m) for m in truth)
            self._same(f"{side} domain", member, _by_name(margins, member), truth)

    def check_functions(self, member: Values) -> None:
        """The plain functions of blocks, at a member that holds theta and eta."""
        card = self._card
        for side in self._blocks:
            self._check_side(side, self._given(side, member))
        for observation in observations(card, member, 2):
            point, fixed = _rounded({**member, **observation}), self._fixed(member)
            t = evaluate_all(card.t, point, like=card.theta)
            self._same("t", point, self._module.t(self._x(point), **fixed), t)
            self._same("k", point, self._module.k(self._x(point), **fixed), evaluate(card.k, point))

    def check_integrals(self, case: Case, first: Case) -> None:
        """What the runtime integrates, against mpmath. The first case also tries the rest."""
        card, module, member = self._card, self._module, case.member
        theta, fixed = [floats(member[block]) for block in card.theta], self._fixed(member)
        counts, F = multiplicities(card.theta, member), mp.log(case.integral.value.mass)

        def same(name: str, claim: Number, truth: Number, error: Number) -> None:
            if not is_finite(claim):
                raise CardError.at(card, "t", _UNRESOLVED.format(place(card, member)))
            require(card, f"the module's {name}", member, claim, truth, error, tolerance=_TOLERANCE)

        same("F", module.F(*theta, **fixed), F, case.integral.accuracy)
        eta, (mean, error) = module.grad_F(*theta, **fixed), case.mean("t")
        same("grad_F", flatten(eta), mean, error)
        spread = (part * np.outer(counts, counts) for part in case.covariance("t"))
        same("hess_F", module.hess_F(*theta, **fixed), *spread)
        if case is not first:
            return
        natural, p = natural_entries(card, member) * counts, self._member(member)
        G, error = natural @ mean - F, case.integral.accuracy + abs(natural) @ error
        same("G", module.G(*eta, **fixed), G, error)
        same("mean of t", flatten(p.expectation), *case.mean("t"))
        if self._derivation.entropy is not None:
            (k,), (k_error,) = case.mean("k")
            same("entropy", p.entropy(), -G - k, error + k_error)
        for name in ("grad_G", "expectation_to_source"):
            found = getattr(module, name)(*eta, **fixed)
            back = module.grad_F if name == "grad_G" else module.source_to_expectation
            same(f"mean of t after {name}", flatten(back(*found, **fixed)), flatten(eta), 0)
        found = module.natural_to_source(*theta, **fixed)
        self._same("natural_to_source", member, found, tuple(member[s] for s in self._source))
        self.check_class(member)

    def check_stable_forms(self, member: Values) -> None:
        """The forms that PyTorch and JAX use, against the plain ones of the module."""
        card, definition = self._card, self._family.definition
        (observation,) = observations(card, member, 1)
        values = {**member, **pair(card, member, sibling(card, member))}
        x = self._x({**member, **observation})
        for forms in (definition.stable.regular, definition.stable.asymptotic):
            for name, formula in forms.items():
                truth = _by_name(getattr(definition, name), values, x=x)
                claim = _by_name(formula, values, x=x)
                # A count of 0 lies on the boundary, where an asymptotic density is not used.
                if name != "log_density" or np.isfinite(claim[0]):
                    self._same(f"stable {name}", member, claim, truth)

    def check_class(self, member: Values) -> None:
        """The density, KL, the entropy, the moments and the Fisher information of one member."""
        derivation, card, p = self._derivation, self._card, self._member(member)
        definition = self._family.definition
        points = [{**member, **_rounded(x)} for x in observations(card, member, 4)]
        claims = p.logpdf(np.array([self._x(point) for point in points]))
        for point, claim in zip(points, claims, strict=True):
            truth = evaluate(derivation.log_density, point)
            self._same("logpdf", point, claim, truth)
            # Beyond this the density is no float, and mpmath may never finish its exponential.
            if derivation.tails is not None and abs(truth) < 700:
                self._check_tails(derivation.tails, point, mp.exp(truth))
        other = _rounded(sibling(card, member))
        truth = evaluate(derivation.kl, pair(card, member, other))
        claim = kl(p, self._member(other))
        self._same(f"KL to {place(card, other)}", member, claim, truth)
        if derivation.entropy is not None:
            self._same("entropy", member, p.entropy(), evaluate(derivation.entropy, member))
        # A parameter named like a moment hides the attribute, so the formulas are called directly.
        if derivation.mean is not None:
            truth = evaluate_all(derivation.mean, member, like=self._parts)
            self._same("mean", member, p.evaluate(definition.mean), truth)
        if derivation.variance is not None:
            truth = evaluate(derivation.variance, member)
            self._same("variance", member, p.evaluate(definition.variance), truth)
            if definition.entry_variances is not None:
                (claim,) = p.evaluate(definition.entry_variances)
                self._same("variances", member, claim, np.diagonal(truth))
        if derivation.resultant is not None:
            truth = evaluate_all(derivation.resultant, member)
            self._same("resultant", member, p.evaluate(definition.resultant), truth)
        if card.fisher_rao is not None:
            both = pair(card, member, other)
            (claim,) = _by_name(definition.fisher_rao, both)
            subject = f"Fisher-Rao distance to {place(card, other)}"
            self._same(subject, member, claim, evaluate(card.computed_distance, both))
        if card.scipy is not None:
            truth = evaluate_all(tuple(card.scipy.keywords.values()), member)
            self._same("call of SciPy", member, p.evaluate(definition.scipy.arguments), truth)
        claim, truth = p.evaluate(definition.fisher), self._fisher(member)
        if any(variable.domain.structure is Structure.SPHERE for variable in card.parameters):
            # Any orthonormal basis of the sphere's tangents is right, and gives these eigenvalues.
            claim, truth = np.linalg.eigvalsh(claim), np.linalg.eigvalsh(floats(truth))
        self._same("Fisher information", member, claim, truth)

    def _check_tails(self, tails: Sequence[sp.Expr], point: Values, density: Number) -> None:
        """Each tail changes at the rate of the density, and is emitted as it was derived."""
        for tail, emitted, sign in zip(tails, self._family.definition.tails, (1, -1), strict=True):
            slope = evaluate(sign * tail.diff(self._parts[0]), point)
            self._same("density, from a tail,", point, floats(slope), density)
            (claim,) = _by_name(emitted, point, x=self._x(point))
            # The reference keeps too few digits of a tail that is a tiny difference from 1.
            self._same("tail, plus 1,", point, 1 + claim, 1 + evaluate(tail, point))

    def _fisher(self, member: Values) -> Number:
        """The Fisher information over the free coordinates of the source parameters."""
        counts, steps = multiplicities(self._source, member), []
        for variable, span in zip(self._card.parameters, spans(self._source, member), strict=True):
            axes = np.eye(len(counts))[span]
            if variable.domain.structure is Structure.SIMPLEX:
                axes = axes[:-1] - axes[-1]
            elif variable.domain.structure is Structure.SPHERE:
                axes = np.linalg.svd(floats(member[variable.symbol])[None])[2][1:] @ axes
            steps += list(PRECISE.convert(axes))
        images = np.array([applied(self._derivation.fisher, member, step) for step in steps])
        return (images * counts) @ np.transpose(steps)

    def check_fit(self, member: Values) -> None:
        """A weighted fit has the data's mean of t, and is refused only if no member does."""
        card = self._card
        sample = stacked(observations(card, member, 12 + 4 * spans(card.theta, member)[-1].stop))
        x = self._x(sample)
        weights = 1.0 + np.arange(len(x)) % 3
        blocks = evaluate_all(card.t, {**member, **sample}, like=card.theta)
        mean = flatten([np.tensordot(weights, block, 1) / weights.sum() for block in blocks])
        try:
            fit = self._family.fit(x, weights=weights, **self._fixed(member))
        except (ValueError, ArithmeticError, RuntimeError) as error:
            given = {**member, **unflatten(mean, card.eta, member)}
            found = solve(card, self._derivation.expectation_to_source, given, member, digits=10)
            if found and all(
                contains(v.domain, found[v.symbol], found, interior=True) for v in card.parameters
            ):
                cause = (
                    f"the module's fit finds no estimate where {place(card, found)} is one: {error}"
                )
                raise fault(card, cause) from error
            return
        estimate = {**member, **{v.symbol: fit.parameters[v.name] for v in card.parameters}}
        claim = gradient(self._derivation, with_natural(card, estimate))
        if all(map(mp.isfinite, claim)):  # a limit member has no theta
            self._same("fit has a mean of t that", estimate, claim, mean)

    def check_prior(self, conjugacy: Conjugacy, member: Values) -> None:
        """The posterior, the evidence and the predictive density, after a few observations."""
        card, emitted = self._card, self._family.definition.conjugate
        rows = observations(card, member, 3)
        values = updated(card, conjugacy, member, rows) | rows[0]
        before, after, means, fixed = (
            [floats(values[symbol]) for symbol in group]
            for group in (
                conjugacy.before,
                conjugacy.after,
                (conjugacy.weight, *card.eta),
                [variable.symbol for variable in card.fixed],
            )
        )
        truth = tuple(values[symbol] for symbol in conjugacy.after)
        self._same(
            "posterior", member, _by_position(emitted.posterior, before + means + fixed), truth
        )
        (claim,) = _by_position(emitted.log_evidence, after + before + means + fixed)
        self._same("log evidence", member, claim, evaluate(conjugacy.log_evidence, values))
        (claim,) = _by_position(emitted.log_predictive, [self._x(values), *before, *fixed])
        self._same("log predictive", values, claim, evaluate(conjugacy.log_predictive, values))

    def draw(self, member: Values, count: int) -> Point:
        """Seeded draws from the module's sampler, part by part."""
        x = floats(self._member(member).sample(count, rng=0))
        if self._card.data[0].domain.structure is Structure.CIRCLE and len(self._parts) == 1:
            x = np.arctan2(np.sin(x), np.cos(x))  # onto the turn that the reference integrates
        parts = self._family.definition.support.split(x) if len(self._parts) > 1 else (x,)
        return dict(zip(self._parts, parts, strict=True))

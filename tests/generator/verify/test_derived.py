"""A fault of the generator, in a derived formula or in the emitted code, fails the card."""

import ast
from dataclasses import replace
from functools import cache

import pytest
import sympy as sp

from expfam_generator.algebra.conditions import Condition
from expfam_generator.derive import derive
from expfam_generator.derive.model import Inverse, SymmetricMap
from expfam_generator.emit.module import emit_module
from expfam_generator.errors import CardError
from expfam_generator.verify.card import verify_card, vetted
from expfam_generator.verify.module import verify_module
from support.card_text import SCALAR, load
from support.refusals import WAITING, refused

OURS = "the generator is at fault, not the card"
# Derived formulas are held to 30 digits, and moments to the 15 of their integrals.
NEARLY_ONE = 1 + sp.Rational(1, 10**11)


@cache
def waiting():
    extras = {"prior": "Gamma", "fisher_rao": "abs(log(rate_p/rate_q))"}
    return derive(load(WAITING, scipy="expon(scale=1/rate)", **extras))


def scaled(item):
    if isinstance(item, SymmetricMap):
        return replace(item, image=scaled(item.image))
    if isinstance(item, Inverse):
        return replace(item, values=scaled(item.values))
    return tuple(map(scaled, item)) if isinstance(item, tuple) else item * NEARLY_ONE


@pytest.mark.parametrize(
    ("field", "subject"),
    [
        ("grad_F", "grad F"),
        ("hess_F", "the Hessian"),
        ("natural_to_source", "rate from theta"),
        ("source_to_expectation", "eta from the source parameters"),
        ("expectation_to_source", "rate from eta"),
        ("G", "G is"),
        ("grad_G", "grad G"),
        ("log_density", "log density"),
        ("kl", "KL"),
        ("mle", "the likelihood equations"),
        ("fisher", "Fisher information"),
        ("entropy", "entropy"),
        ("mean", "the mean"),
        ("variance", "the variance"),
    ],
)
def test_a_wrong_derived_formula(field, subject):
    wrong = replace(waiting(), **{field: scaled(getattr(waiting(), field))})
    with refused(1, "name", f"{subject}.*{OURS}"):
        verify_card(wrong)


@pytest.mark.parametrize("field", ["update", "log_evidence", "log_predictive"])
def test_a_wrong_conjugate_rule(field):
    rule = waiting().conjugacy
    wrong = replace(waiting(), conjugacy=replace(rule, **{field: scaled(getattr(rule, field))}))
    with refused(1, "name", f"the log (evidence|predictive).*{OURS}"):
        verify_card(wrong)


def test_a_wrong_equation_for_a_dual_with_no_closed_form():
    derivation = derive(load(SCALAR))
    inverse = derivation.expectation_to_source
    ((left, right),) = inverse.equations
    wrong = replace(inverse, equations=((scaled(left), right),))
    with refused(1, "name", f"the equation for eta.*{OURS}"):
        verify_card(replace(derivation, expectation_to_source=wrong))


@pytest.mark.parametrize(("bound", "cause"), [(1, "too wide"), (-sp.S(1) / 100, "too narrow")])
def test_a_wrong_natural_domain(bound, cause):
    (theta,) = waiting().card.theta
    with refused(1, "name", f"the natural domain is {cause}.*{OURS}"):
        verify_card(replace(waiting(), natural_domain=(Condition(theta, sp.S(bound)),)))


def test_a_wrong_expectation_domain_is_dropped_with_a_remark():
    (eta,) = waiting().card.eta
    assert vetted(waiting()) == replace(waiting(), edges=("diverges",))
    kept = vetted(replace(waiting(), expectation_domain=(Condition(sp.S(-1), eta),)))
    assert kept.expectation_domain is None
    assert "`expectation_domain`" in kept.remarks[-1]
    assert {c.row: c.verdict for c in verify_card(kept)}["expectation_domain"] == "blank"


def mutants(source):
    """Each function's name, and the module in which its first result is off by a millionth."""
    for index, original in enumerate(ast.parse(source).body):
        # A root is found by the runtime, from an equation that is a function of its own.
        if isinstance(original, ast.FunctionDef) and not original.name.endswith("_root"):
            tree = ast.parse(source)
            last = tree.body[index].body[-1]
            results = last.value.elts if isinstance(last.value, ast.Tuple) else [last.value]
            text = f"({ast.unparse(results[0])}) * 1.000001 + 1e-6"
            results[0] = ast.parse(text, mode="eval").body
            last.value = last.value if isinstance(last.value, ast.Tuple) else results[0]
            yield original.name, ast.unparse(tree)


@pytest.mark.parametrize("derivation", [waiting, lambda: derive(load(SCALAR))], ids=["one", "two"])
def test_an_error_in_any_function_of_the_module_is_found(derivation):
    derivation = derivation()
    source, missed = emit_module(derivation), []
    verify_module(derivation, source)
    for name, mutant in mutants(source):
        try:
            verify_module(derivation, mutant)
        except CardError as error:
            assert str(error).startswith("my.yaml:1: name: the module's ")
        else:
            missed.append(name)
    assert not missed

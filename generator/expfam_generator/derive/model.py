"""Everything that follows from a card, in textbook form."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import sympy as sp

from expfam_generator.algebra.conditions import Condition, Structure
from expfam_generator.algebra.tensors import Operation, Shape, inner, shape_of, tagged
from expfam_generator.card.model import Card
from expfam_runtime.core.definition import Edge

Blocks = tuple[sp.Expr, ...]


def pairing(
    left: Iterable[sp.Expr], right: Iterable[sp.Expr], blocks: Iterable[sp.Symbol]
) -> sp.Expr:
    """The inner product of two tuples of blocks."""
    parts = zip(left, right, blocks, strict=True)
    return sp.Add(*(inner(a, b, shape_of(block)) for a, b, block in parts))


@dataclass(frozen=True)
class Inverse:
    """The source parameters, recovered from natural or expectation parameters.

    With a closed form, `unknowns` is empty. Otherwise those source parameters are the root of
    `equations` (left side, right side), and `values` may use them.
    """

    values: Blocks  # one per source parameter
    unknowns: tuple[sp.Symbol, ...] = ()
    equations: tuple[tuple[sp.Expr, sp.Expr], ...] = ()
    margins: Blocks = ()  # what must be positive, though `values` may not show it


@dataclass(frozen=True)
class SymmetricMap:
    """A Hessian or a Fisher information, as its product with a step.

    `image[i]` is linear in `steps`, one per block. For scalar blocks, entry (i, j) of the matrix is
    the derivative of `image[i]` in `steps[j]`. Only steps along a parameter's domain have meaning.
    """

    steps: tuple[sp.Symbol, ...]
    image: Blocks


@dataclass(frozen=True)
class Conjugacy:
    """How the data move the parameters of the card's prior."""

    prior: Card
    before: tuple[sp.Symbol, ...]  # the prior's source parameters
    after: tuple[sp.Symbol, ...]  # the posterior's
    weight: sp.Symbol  # the number of observations, or their total weight
    #: What each block of eta stands for below: a mean of t, with a square taken about the mean.
    statistics: Mapping[sp.Symbol, sp.Expr]
    update: Blocks  # `after`, in `before`, the weight and eta
    log_evidence: sp.Expr  # in those and `after`, less the sum of k(x)
    log_predictive: sp.Expr  # in the data and `before`


@dataclass(frozen=True)
class Derivation:
    """The formulas of one family. Any of them may use the fixed parameters and the dimension.

    They take the constraints of the domains for granted, such as that a simplex adds up to 1.
    """

    card: Card
    grad_F: Blocks  # in theta
    hess_F: SymmetricMap  # in theta
    natural_to_source: Inverse  # in theta
    source_to_expectation: Blocks
    expectation_to_source: Inverse  # in eta
    G: sp.Expr  # in eta and the unknowns of `expectation_to_source`
    grad_G: Blocks  # likewise
    natural_domain: tuple[Condition, ...]  # empty if every value is allowed
    expectation_domain: tuple[Condition, ...] | None  # None if no rule finds it
    log_density: sp.Expr  # in the data and the source parameters
    kl: sp.Expr  # KL(p || q), in the source parameters tagged "p" and "q"
    mle: Inverse  # in `Average`s of the data; a value may use the estimates before it
    fisher: SymmetricMap  # in the source parameters
    # In the source parameters; None where they are left to numerical sums or integrals.
    entropy: sp.Expr | None
    mean: Blocks | None  # one per part of the data
    variance: sp.Expr | None
    resultant: Blocks | None  # E[cos(x)] and E[sin(x)] of an angle
    tails: Blocks | None  # P(X <= x) and P(X > x)
    #: Without `entropy`: `Moments.gamma_terms`, with the rest of the entropy in place of c.
    entropy_terms: Blocks | None = None
    conjugacy: Conjugacy | None = None
    edges: tuple[Edge, ...] = ()  # for each condition of `natural_domain`, once it is probed
    #: The integral in theta, if the derivatives of F are read off it as moments of t.
    integral: sp.Expr | None = None
    remarks: tuple[str, ...] = ()  # steps that went past their budget, for the user

    @property
    def source_to_natural(self) -> Blocks:
        """The card's own map."""
        return tuple(self.card.natural.values())

    @property
    def has_entrywise_fisher(self) -> bool:
        """Whether there are vector parameters, and the information ties an entry of one only to
        the same entry of the others."""
        steps = [step for step in self.fisher.steps if shape_of(step) is not Shape.SCALAR]
        mixing = (node for image in self.fisher.image for node in image.atoms(Operation))
        return (
            {shape_of(step) for step in steps} == {Shape.VECTOR}
            and all(v.domain.structure is Structure.BOX for v in self.card.parameters)
            and not any(node.has(*steps) for node in mixing)
        )

    @property
    def locations(self) -> list[str]:
        """The unbounded parameters that KL reads only as a difference between its two members.

        KL determines the flat structure, so no other divergence sees a shared shift either.
        """
        found = []
        for variable in self.card.parameters:
            p, q = (tagged(variable.symbol, tag) for tag in "pq")
            domain = variable.domain
            free = (domain.structure, domain.lower, domain.upper) == (Structure.BOX, -sp.oo, sp.oo)
            if free and not self.kl.xreplace({p: p + q}).has(q):
                found.append(variable.name)
        return found

    @property
    def at_source(self) -> Mapping[sp.Symbol, sp.Expr]:
        """Each block of theta and of eta, in the source parameters."""
        expectation = dict(zip(self.card.eta, self.source_to_expectation, strict=True))
        return {**self.card.natural, **expectation}

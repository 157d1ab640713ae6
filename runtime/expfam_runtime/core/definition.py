"""What a generated module tells the runtime about its family."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np

from expfam_runtime.arithmetic import Array
from expfam_runtime.core.domains import Domain, Parts, PositiveDefinite
from expfam_runtime.core.formula import BaseFormula, BlockFormula, Formula

#: What the integral behind F does past an edge of the natural domain. It "diverges"; or F's formula
#: "continues" to give it, for as long as it converges; or that is "unknown".
Edge: TypeAlias = Literal["diverges", "continues", "unknown"]


@dataclass(frozen=True)
class ScipyCall:
    """The matching distribution of `scipy.stats`, and the formula of its keyword arguments."""

    name: str
    keywords: tuple[str, ...]
    arguments: BlockFormula[...]


@dataclass(frozen=True)
class Region:
    """A domain of theta or of eta: where each margin is positive, or positive definite."""

    rule: str
    margins: BlockFormula[...]
    edges: tuple[Edge, ...] = ()  # for each margin of theta

    def excludes(self, values: Mapping[str, Any]) -> Any:
        """Which entries lie outside; none, if a fixed parameter of the rule is not given."""
        if not values.keys() >= set(self.margins.names):
            return np.False_
        return self.broken_by(self.margins.blocks(values))

    def broken_by(self, margins: Sequence[Array]) -> Any:
        """Which entries have a margin below 0. At 0 there may be a limit member."""
        outside: Any = np.False_
        for margin, rank in zip(margins, map(abs, self.margins.returns), strict=True):
            if rank == 2:
                outside = outside | ~PositiveDefinite("").contains(margin, {})
            else:
                outside = outside | ((margin < 0).any(axis=-1) if rank else margin < 0)
        return outside


@dataclass(frozen=True)
class Centring:
    """Block `square` of t is the quadratic `form` of block `linear`, which is `base(x)`."""

    linear: int
    square: int
    base: Formula[...]
    form: Formula[...]


@dataclass(frozen=True)
class Conjugate:
    """A conjugate prior, by the names of its class and its parameters, and how data move it.

    Arguments go by position. A summary is the total weight, the means of t (with any square taken
    about the mean), and the fixed parameters.
    """

    name: str
    parameters: tuple[str, ...]
    posterior: BlockFormula[...]  # of the prior's parameters and a summary
    log_evidence: Formula[...]  # of the posterior's and the prior's parameters, and a summary
    log_predictive: Formula[...]  # of x, the prior's parameters and the fixed ones
    #: The sum of k(x), called like `totals`, to add to the evidence; None if k is constant.
    carrier_total: BlockFormula[...] | None = None


@dataclass(frozen=True, kw_only=True)
class Stable:
    """Equal formulas, by the name of their field, for an arithmetic that has only one precision."""

    #: With no 0/0 at the edge of a domain, and no Bessel functions that cancel.
    regular: Mapping[str, BaseFormula] = field(default_factory=dict)
    #: With the large parts of the gamma functions cancelled. A density needs x off the boundary.
    asymptotic: Mapping[str, BaseFormula] = field(default_factory=dict)
    #: By parameter or block of theta: a value where formulas read 0/0 though they are smooth, and
    #: the radius within which they stay so. It is a function of the fixed parameters.
    removable: Mapping[str, BlockFormula[...]] = field(default_factory=dict)
    #: Whether even the best formula of KL loses digits where the two members nearly agree.
    kl_cancels: bool = False


@dataclass(frozen=True, kw_only=True, eq=False)
class Law:
    """A log density on its support, and what else is known of it in closed form."""

    title: str
    support: Domain
    log_density: Formula[...]
    fixed: Mapping[str, Domain] = field(default_factory=dict)
    dimension: int | None = None  # the length of its vectors, if that is pinned
    smooth_log_density: Formula[...] | None = None  # between the atoms, if the support has any
    # What is None below is left to numerical sums and integrals.
    entropy: Formula[...] | None = None
    mean: BlockFormula[...] | None = None  # one block per part of the data
    variance: Formula[...] | None = None  # of a vector, the covariance matrix
    entry_variances: BlockFormula[...] | None = None  # the diagonal of that matrix
    resultant: BlockFormula[...] | None = None  # E[cos(x)] and E[sin(x)] of an angle
    tails: tuple[Formula[...], Formula[...]] | None = None  # P(X <= x) and P(X > x)
    sampler: Formula[...] | None = None
    scipy: ScipyCall | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Definition(Law):
    """A family's domains and formulas.

    A formula's arguments are found by name: `x`, the parameters (for KL with `_p` or `_q` added),
    the fixed parameters, and the blocks named in `theta` and `eta`.
    """

    latex: str  # the density
    parameters: Mapping[str, Domain]
    theta: tuple[str, ...]
    eta: tuple[str, ...]
    t: BlockFormula[...]
    k: Formula[...]
    F: Formula[...]
    grad_F: BlockFormula[...]
    hess_F: Formula[...]
    G: Formula[...]
    grad_G: BlockFormula[...]
    source_to_natural: BlockFormula[...]
    natural_to_source: BlockFormula[...]
    source_to_expectation: BlockFormula[...]
    expectation_to_source: BlockFormula[...]
    kl: Formula[...]
    fisher: Formula[...]  # in the free coordinates of the source parameters
    #: `totals(xp, rows, x, [centre], ...)`: the weighted sum of each block of t over some rows,
    #: about the centre if there is a `centring`.
    totals: BlockFormula[...]
    #: The source parameters from the means of t, with the `square` block about its own mean.
    estimate: BlockFormula[...]
    natural_domain: Region | None = None
    expectation_domain: Region | None = None
    #: F as the integral itself, for where the formula of F is not known to give it.
    integral: Formula[...] | None = None
    closed_dual: bool = True
    #: The parameters that can be shifted alike in two members without changing any divergence.
    locations: tuple[str, ...] = ()
    constant_carrier: bool = False  # whether k(x) is the same for every x
    centring: Centring | None = None
    conjugate: Conjugate | None = None
    fisher_rao: Formula[...] | None = None  # in closed form, with the arguments of `kl`
    #: (c, u, a, v, b), if t(x) = x >= 0 and the entropy has no closed form, but is
    #: c - E[u lgamma(a + total(x)) + v total(lgamma(b + x))].
    entropy_terms: BlockFormula[...] | None = None
    #: The product of `fisher` with a step in each parameter, if it mixes no entries of a vector.
    entrywise_fisher: BlockFormula[...] | None = None
    stable: Stable = Stable()
    #: The fixed parameters, then the others: the order in which bounds may refer to each other.
    domains: Mapping[str, Domain] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "domains", {**self.fixed, **self.parameters})
        # A caller may hand the fixed parameters to every function of a module, needed or not.
        values: Any = vars(self).values()
        for formula in values:
            if isinstance(formula, BaseFormula):
                formula.ignored = tuple(self.fixed)
                formula.parted = ("x",) if isinstance(self.support, Parts) else ()
        for region, formulas in (
            (self.natural_domain, (self.F, self.grad_F, self.hess_F, self.natural_to_source)),
            (self.expectation_domain, (self.G, self.grad_G, self.expectation_to_source)),
        ):
            for formula in formulas:
                formula.outside = None if region is None else region.excludes

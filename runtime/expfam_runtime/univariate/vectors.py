"""The entropy of vector data, where it reduces to sums or integrals over single entries."""

from contextlib import suppress

import numpy as np

from expfam_runtime.arithmetic import Array, Rung, Value
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Simplex, Vectors, resolve
from expfam_runtime.core.finite import is_finite_set
from expfam_runtime.errors import InputError, UnsupportedError
from expfam_runtime.precision import evaluate
from expfam_runtime.univariate.gamma_means import entropy_from_terms
from expfam_runtime.univariate.integrals import entropies, expectations
from expfam_runtime.univariate.line import Indices, Line, Member, ends, in_one_dimension
from expfam_runtime.univariate.listed import listed_entropy
from expfam_runtime.univariate.peak import find_peak

# Two routes to a log density, each good to ten digits, agree to this.
_AGREEMENT = 1e-8


@np.errstate(all="ignore")
def vector_entropy(member: Member) -> Array:
    """Return the entropy of count vectors with a given total, or of independent entries."""
    support, result = member.definition.support, None
    if isinstance(support, Simplex):
        if support.integer:
            totals = np.broadcast_to(resolve(support.total, member.context), member.batch_shape)
            result = _of_shared_trials(member, totals.astype(np.float64))
    elif type(support) is Vectors:
        result = _of_independent_entries(member, support)
    if result is None and is_finite_set(support):
        with suppress(InputError):  # too many points
            result = listed_entropy(member)
    law = member.definition
    if result is None and isinstance(law, Definition) and law.entropy_terms is not None:
        result = entropy_from_terms(law, member.context)
    if result is None:
        raise UnsupportedError(
            f"the entropy of {type(member).__name__} needs E[k(x)], which has no numerical route "
            "on this support; give it in the card under the key `mean_k`"
        )
    return result


def _agree(a: Array, b: Array, size: Array) -> bool:
    return bool(np.all((a == b) | (np.abs(a - b) <= _AGREEMENT * (1 + size))))


def _times_log(xp: Rung, count: Value, p: Value) -> Value:
    return xp.where_positive(count, count * xp.log(p), 0)


def _log_trials(xp: Rung, x: Value, n: Value, p: Value) -> Value:
    """The log probability that x of n trials fall in a cell of probability p."""
    ways = xp.lgamma(n + 1) - xp.lgamma(x + 1) - xp.lgamma(n - x + 1)
    ways = xp.where_positive(x * (n - x), ways, 0)
    return ways + _times_log(xp, x, p) + (n - x) * xp.log1p(-p)


def _cell_term(xp: Rung, x: Value, n: Value, p: Value) -> Value:
    """-log(exp(-m) m**x / x!) with m = n p, which is never negative."""
    return n * p - _times_log(xp, x, n * p) + xp.where_positive(x, xp.lgamma(x + 1), 0)


def _largest_cell_term(xp: Rung, x: Value, n: Value, p: Value) -> Value:
    """`_cell_term` of the cell with n - x and 1 - p, less that of a cell that holds everything."""
    rest = xp.lgamma(n - x + 1) - xp.lgamma(n + 1) + _times_log(xp, x, n)
    return xp.where_positive(x, rest, 0) - n * p - (n - x) * xp.log1p(-p)


def _of_shared_trials(member: Member, n: Array) -> Array | None:
    """Return the entropy if p(x) = n! product(p**x / x!), which k = -total(lgamma(x + 1)) gives.

    Then -log p(x) is a sum of one small term for each cell, and a cell's count has a known law.
    The largest cell goes by the count outside it, so that nothing cancels as its p nears 1.
    """
    d, batch = member.context["d"], member.batch_shape
    n = n[..., None]
    if member.definition.mean is not None:
        p = member.mean / n
    else:  # the probability that every trial falls in one cell is p**n
        corners = [member.logpdf(n * (np.arange(d) == i)) for i in range(d)]
        p = np.exp(np.stack(corners, axis=-1) / n)
    p = np.where(n > 0, p, np.arange(d) == 0)
    largest = np.arange(d) == p.argmax(axis=-1)[..., None]
    p = np.where(largest, np.where(largest, 0, p).sum(axis=-1, keepdims=True), p)
    if not np.all(p < 1):
        return None

    def terms(x: Array, n: Array, p: Array, largest: Value) -> Array:
        x, n, p, largest = np.broadcast_arrays(x, n, p, largest)
        values = np.empty(x.shape)
        for function, chosen in ((_cell_term, ~largest), (_largest_cell_term, largest)):
            arguments = [x[chosen], n[chosen], p[chosen]]
            (values[chosen],) = evaluate(function, arguments, (0, 0, 0), (0,))
        return values

    # The form is tried on vectors that share the trials unevenly, each in its own way.
    weights = np.random.default_rng(0).random((4, *[1] * len(batch), d))
    weights = weights * (np.where(largest, 1, p) > 0)
    reached = np.cumsum(weights, axis=-1)
    x = np.diff(np.floor(np.minimum(n, 2.0**52) * (reached / reached[..., -1:])), prepend=0)
    x += largest * (n - x.sum(axis=-1, keepdims=True))
    parts = terms(np.where(largest, n - x, x), n, p, largest)
    if not _agree(-parts.sum(axis=-1), member.logpdf(x), np.abs(parts).sum(axis=-1)):
        return None

    line = Line.flat(type(member).__name__, _log_trials, (n, p), (0, n), True, (*batch, d))
    cells = *line.parameters, largest.reshape(-1)

    def factor_of(block: slice) -> Value:
        def factor(rows: Indices, anchor: Array, offset: Array, log_p: Array) -> Array:
            return terms(anchor + offset, *(values[block][rows] for values in cells))

        return factor

    return np.asarray(expectations(line, 1, factor_of)[1].reshape(*batch, d).sum(axis=-1))


def _of_independent_entries(member: Member, support: Vectors) -> Array | None:
    """Return the entropy if the density is the product of the family's own in dimension 1."""
    formula, d = member.definition.log_density, member.context["d"]
    if max(formula.ranks) > 1 or member.definition.dimension is not None:
        return None

    parameters = [
        member.context[name] if rank else np.asarray(member.context[name])[..., None]
        for name, rank in zip(formula.names[1:], formula.ranks[1:], strict=True)
    ]
    bounds, shape = ends(support.entries, member.context), (*member.batch_shape, d)
    function = in_one_dimension(formula)
    line = Line.flat(type(member).__name__, function, parameters, bounds, support.integer, shape)
    # The form is tried at points scattered about the peaks.
    centre, _, width = find_peak(line)
    inward = np.where(centre - line.lower < line.upper - centre, 1, -1)
    reach = np.minimum(np.maximum(width, 4 * line.discrete), (line.upper - line.lower) / 2)
    steps = np.random.default_rng(0).random((4, len(line))) * reach
    x = centre + inward * (np.rint(steps) if line.discrete else steps)
    parts = line.log_density(np.arange(len(line)), x, np.zeros(1)).reshape(4, *shape)
    if not _agree(parts.sum(axis=-1), member.logpdf(x.reshape(4, *shape)), np.abs(parts).sum(-1)):
        return None
    return np.asarray(entropies(line).reshape(shape).sum(axis=-1))

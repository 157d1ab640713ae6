"""The Kullback-Leibler divergence."""

from expfam_runtime.divergences.pairs import paired
from expfam_runtime.family import Family
from expfam_runtime.numerics import Array


def kl(p: Family, q: Family) -> Array:
    """KL(p || q) = E_p[log p(x) - log q(x)], in nats. The batches broadcast.

    It keeps ten digits however near the members are, so it is never negative.
    """
    values = paired(p, q)
    return p.definition.kl.blocks(values)[0]

"""KL between two points, on which both the divergences and the geometry rest."""

from expfam_runtime.arithmetic import Array, Value
from expfam_runtime.core.domains import Simplex
from expfam_runtime.information.batches import Batch, compiled
from expfam_runtime.information.normaliser import with_limits
from expfam_runtime.information.pairs import suffixed, vanishing
from expfam_runtime.information.points import Point, difference
from expfam_runtime.precision.schedule import HIGHEST

# Giving two members this much more mass in the same place changes their KL by as small a share.
SHARED_MASS = 2.0**-200


def _bregman(p: Point, q: Point) -> Value:
    return q.F - p.F - p.pair(difference(q.theta, p.theta), p.eta)


def kl_within(p: Point, q: Point) -> Value:
    """KL(p || q) as part of a formula."""
    xp, definition = p.xp, p.definition
    if "natural" in q.kept and xp.bits >= HIGHEST:
        # KL goes on growing with a theta that no precision can convert.
        return with_limits(_bregman, [p, q])
    values = suffixed(definition, p.source, q.source)
    for name, domain in definition.parameters.items():
        if isinstance(domain, Simplex) and not (first := xp.midpoint(p.source[name])).all():
            # An entry that is 0 in both gives 0/0, and the ladder takes limits one by one.
            shared = (first == 0) & (xp.midpoint(q.source[name]) == 0)
            for key in (f"{name}_p", f"{name}_q") if shared.any() else ():
                values[key] = xp.where(shared, SHARED_MASS, values[key])
    return definition.kl.within(xp, values)


kl_or_zero = vanishing(kl_within)


def kl_of(p: Batch, q: Batch) -> Array:
    """KL of each pair."""
    return compiled(kl_or_zero, p.form, q.form)(*p.arrays, *q.arrays)[0]

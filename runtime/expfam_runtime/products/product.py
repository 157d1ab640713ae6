"""The product of two members, where it is a multiple of a third.

    p(x) q(x) = exp(<t(x), theta_p + theta_q> - F(theta_p) - F(theta_q) + 2 k(x))

has one k(x) too many. It stays in the family when k(x) = <a, t(x)> + c, a constant included, and
is then the member at theta_p + theta_q + a times exp(F there + c - F(theta_p) - F(theta_q)).
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array, Value
from expfam_runtime.coordinates import multiplicities, unflattened
from expfam_runtime.errors import InputError
from expfam_runtime.family import Family
from expfam_runtime.information.batches import Extras, at_points
from expfam_runtime.information.kept import with_theta
from expfam_runtime.information.normaliser import normaliser, with_limits
from expfam_runtime.information.pairs import pair_of
from expfam_runtime.information.points import Blocks, Point
from expfam_runtime.products.carrier import affine_carrier

Member = TypeVar("Member", bound=Family)

# An absolute error in the logarithm is the relative error of the mass.
_LOG_FLOOR = 1e-12


@dataclass(frozen=True)
class Product(Generic[Member]):
    """p(x) q(x) = mass * member.pdf(x)."""

    member: Member
    log_mass: Array

    @property
    def mass(self) -> Array:
        """The integral, or the sum, of p(x) q(x)."""
        with np.errstate(over="ignore", under="ignore"):
            return np.exp(self.log_mass)


def _carrier(p: Family) -> Extras:
    """c, followed by the blocks of a unless k is constant."""
    definition, ranks = p.definition, p.definition.source_to_natural.returns
    fixed = {name: p.context[name] for name in definition.fixed}
    if definition.constant_carrier:
        return [(definition.k.blocks({**fixed, "x": np.ones(p.event_shape)})[0], 0)]
    with np.errstate(all="ignore"):
        like = Point(FLOATS, definition, p.context).theta
    counts = multiplicities(like, ranks)
    batch = np.broadcast_shapes(
        *(v.shape[: v.ndim - definition.fixed[name].rank] for name, v in fixed.items())
    )
    found = np.empty((*batch, len(counts) + 1))
    known: dict[bytes, Array | None] = {}
    for index in np.ndindex(batch):
        one = {
            name: np.broadcast_to(fixed[name], batch + domain.shape(p.dimension))[index]
            for name, domain in definition.fixed.items()
        }
        key = b"".join(value.tobytes() for value in one.values())
        if key not in known:
            known[key] = affine_carrier(definition, one, p.dimension, len(counts))
        if known[key] is None:
            where = "".join(f" at {name} = {value}" for name, value in one.items())
            raise InputError(
                f"the product leaves the family {type(p).__name__}{where}: it carries 2 k(x), and "
                "k(x) is neither constant nor affine in t(x)"
            )
        found[index] = known[key]
    blocks = unflattened(found[..., :-1] / counts, like, ranks)
    return [(found[..., -1], 0), *zip(blocks, ranks, strict=True)]


def _theta(p: Point, q: Point, *shift: Value) -> Blocks:
    total = [a + b for a, b in zip(p.theta, q.theta, strict=True)]
    return [a + b for a, b in zip(total, shift, strict=True)] if shift else total


def _log_mass(p: Point, q: Point, constant: Value, *shift: Value) -> Value:
    def log_mass(p: Point, q: Point) -> Value:
        return normaliser(p, _theta(p, q, *shift)) + constant - p.F - q.F

    return with_limits(log_mass, [p, q])


def _source(p: Point, q: Point, *shift: Value) -> Any:
    def source(p: Point, q: Point) -> Any:
        return p.smooth(p.definition.natural_to_source, _theta(p, q, *shift))

    return with_limits(source, [p, q])


def _refuse(wrong: Any, reason: str) -> None:
    if wrong.any():
        index = ", ".join(map(str, np.argwhere(wrong)[0])) if wrong.ndim else ""
        raise InputError(f"the product{f' at [{index}]' if index else ''} {reason}")


def product(p: Member, q: Member) -> Product[Member]:
    """The product of two densities, as a multiple of a third member of their family.

    Parameters
    ----------
    p, q : Family
        Members of one family, or batches that broadcast.

    Returns
    -------
    Product
        A record of `member`, `mass` and `log_mass`, with p(x) q(x) = mass * member.pdf(x).

    Raises
    ------
    InputError
        If the product is no multiple of a member, has infinite mass, or is 0.

    Examples
    --------
    >>> both = ef.product(ef.Normal(mean=0, variance=2), ef.Normal(mean=4, variance=2))
    >>> print(both.member, both.mass.round(4))
    Normal(mean=2.0, variance=1.0) 0.027
    """
    pair, definition = pair_of(p, q), p.definition
    carrier = _carrier(p)
    (log_mass,) = at_points(_log_mass, *pair, extras=carrier, floor=_LOG_FLOOR)
    _refuse(log_mass == np.inf, "cannot be normalised: its integral diverges")
    _refuse(log_mass == -np.inf, "cannot be normalised: its mass is 0")
    source = at_points(
        _source, *pair, extras=carrier[1:], returns=definition.natural_to_source.returns
    )
    values = {name: p.context[name] for name in ("d", *definition.fixed)}
    values |= zip(definition.parameters, source, strict=True)
    ranks = definition.source_to_natural.returns
    theta = partial(at_points, _theta, *pair, extras=carrier[1:], returns=ranks)
    values = with_theta(definition, values, theta)
    try:
        member = type(p)._of(values)
    except ValueError as failure:
        raise InputError(f"the product leaves the family {type(p).__name__}: {failure}") from None
    return Product(member, log_mass)

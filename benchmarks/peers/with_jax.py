"""`jax.scipy.stats` in float64, compiled beforehand. It checks no input."""

from functools import partial
from types import SimpleNamespace
from typing import Any

import jax
import numpy as np
from jax import numpy as jnp
from jax.scipy import special, stats
from numpy.typing import NDArray

from benchmarks.harness import Work
from benchmarks.members import Member
from benchmarks.peers.with_scipy import CALLS, density_method, is_batch_of_vectors, laid_out

NAME = "jitted JAX"

jax.config.update("jax_enable_x64", True)

_XP = SimpleNamespace(
    **{name: getattr(jnp, name) for name in ("exp", "expm1", "log", "log1p", "sqrt", "pi")},
    euler_gamma=np.euler_gamma,
    lgamma=special.gammaln,
    digamma=special.digamma,
    lgamma_gap=lambda a, b: special.gammaln(b) - special.gammaln(a) - (b - a) * special.digamma(a),
    log_gap=lambda a, b, *_: b / a - 1 - jnp.log(b / a),
    xlogx_gap=lambda a, b, *_: special.xlogy(a, a / b) - a + b,
    power_gap=lambda a, b, power: (b / a) ** power - 1 - power * jnp.log(b / a),
    total=partial(jnp.sum, axis=-1),
    inner=lambda u, v: (u * v).sum(-1),
)


def log_density(member: Member, x: NDArray[Any]) -> dict[str, Work]:
    """The log density, with the parameters as arguments of the compiled function."""
    if member.name not in CALLS or not hasattr(stats, CALLS[member.name][0]):
        return {}
    name, convert = CALLS[member.name]
    if is_batch_of_vectors(member):
        return {}
    module, keywords = getattr(stats, name), convert(**member.values)
    function = getattr(module, density_method(module))
    if name == "vonmises":  # It has no location.
        compiled = jax.jit(lambda x, kappa, loc: function(x - loc, kappa))
    elif name == "multinomial":  # It takes one observation, of integers.
        compiled = jax.jit(lambda x, n, p: jax.vmap(lambda row: function(row, n, p))(x))
        x = x.astype(int)
    else:
        compiled = jax.jit(function)
    data, keywords = jax.device_put((laid_out(name, x), keywords))
    return {NAME: lambda: compiled(*data, **keywords).block_until_ready()}


def _closed_form(formula: Any, values: dict[str, Any]) -> dict[str, Work]:
    """`jax.scipy.stats` has no divergences, so a user would jit the formula of the flash card."""
    if formula is None:
        return {}
    compiled = jax.jit(partial(formula.function, _XP))
    arguments = jax.device_put([np.asarray(values[name], float) for name in formula.names])
    try:
        compiled(*arguments)
    except AttributeError:  # It needs a function that is not in `_XP`.
        return {}
    return {NAME: lambda: compiled(*arguments).block_until_ready()}


def kl(p: Member, q: Member) -> dict[str, Work]:
    """KL between two batches."""
    values = {f"{k}_{tag}": v for tag, side in (("p", p), ("q", q)) for k, v in side.free.items()}
    return _closed_form(p.family.definition.kl, values | p.fixed)


def entropy(member: Member) -> dict[str, Work]:
    """The entropy of a batch. A constant comes as one number, which is less work."""
    found = _closed_form(member.family.definition.entropy, member.values)
    return {name: work for name, work in found.items() if work().ndim}

"""`jax.scipy.stats` in float64, compiled beforehand. It checks no input, so it is shown apart."""

from typing import Any

import jax
from jax.scipy import stats
from numpy.typing import NDArray

from benchmarks.harness import Work
from benchmarks.members import Member
from benchmarks.peers.with_scipy import CALLS, density_method, laid_out

NAME = "jitted JAX"

jax.config.update("jax_enable_x64", True)


def log_density(member: Member, x: NDArray[Any]) -> dict[str, Work]:
    """The log density, with the parameters as arguments of the compiled function."""
    if member.name not in CALLS or not hasattr(stats, CALLS[member.name][0]):
        return {}
    name, convert = CALLS[member.name]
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

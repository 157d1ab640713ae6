"""Wrapped families beside `torch.distributions` and `jax.scipy.stats`, forward and backward."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from benchmarks.harness import Case, Settings, Suite, Work, close
from benchmarks.members import Member, members

_AGREE = close(1e-6)


def _torch_work(
    build: Callable[..., Any], operation: str, sides: list[dict[str, Any]], x: Any, free: list[Any]
) -> Any:
    import torch

    p, *others = (build(**side) for side in (sides if operation == "KL" else sides[:1]))
    value = (torch.distributions.kl_divergence(p, *others) if others else p.log_prob(x)).sum()
    if free:
        torch.autograd.grad(value, free)
    return value.item()


def _with_torch(member: Member, count: int) -> Iterator[Case]:
    import torch

    from benchmarks.peers.with_torch import BUILDERS, NAME
    from expfam.torch import wrap

    if member.name not in BUILDERS:
        return
    x = torch.tensor(member.data(count), dtype=torch.float64)
    for backward in (False, True):
        sides = [
            {
                key: torch.tensor(
                    v, dtype=torch.float64, requires_grad=backward and key in member.free
                )
                for key, v in member.batch(count, seed).values.items()
            }
            for seed in (1, 2)
        ]
        free = [value for value in sides[0].values() if value.requires_grad]
        for operation in ("log density", "KL"):
            ours, theirs = (
                partial(_torch_work, build, operation, sides, x, free)
                for build in (wrap(member.family), BUILDERS[member.name])
            )
            try:
                theirs()
            except NotImplementedError:
                continue
            label = f"PyTorch {operation}{' and gradient' * backward}, {count:,}"
            yield Case(member.name, label, ours, {NAME: theirs}, _AGREE)


def _with_jax(member: Member, count: int) -> Iterator[Case]:
    import jax
    from jax.scipy import stats

    from benchmarks.peers.with_jax import NAME
    from benchmarks.peers.with_scipy import CALLS, density_method
    from expfam.jax import wrap

    name, convert = CALLS.get(member.name, ("", dict))
    # The rest take no batch of members, or convert their parameters with NumPy.
    if not hasattr(stats, name) or name == "vonmises" or member.data(1).ndim > 1:
        return
    module, batch, x = getattr(stats, name), member.batch(count, 1), member.data(count)
    density, family = getattr(module, density_method(module)), wrap(member.family)
    ours = lambda values, x: family(**values).log_prob(x)  # noqa: E731
    theirs = lambda values, x: density(*x, **values)  # noqa: E731

    def compiled(function: Any, values: dict[str, Any], x: Any, backward: bool) -> Work:
        def total(varying: Any, shared: Any, x: Any) -> Any:
            return function(varying | shared, x).sum()

        varying = {key: value for key, value in values.items() if np.ndim(value)}
        shared = {key: float(value) for key, value in values.items() if key not in varying}
        arguments = jax.device_put((varying, shared, x))
        run = jax.jit(jax.value_and_grad(total) if backward else lambda *xs: (total(*xs),))
        return lambda: float(jax.block_until_ready(run(*arguments))[0])

    for backward in (False, True):
        peer = compiled(theirs, convert(**batch.values), (x.astype(float),), backward)
        label = f"JAX log density{' and gradient' * backward}, {count:,}"
        own = compiled(ours, batch.values, x.astype(float), backward)
        yield Case(member.name, label, own, {NAME: peer}, _AGREE)


def _cases(settings: Settings) -> Iterator[Case]:
    for member in members(settings):
        large = member.points_in(settings.either(10**6, 10**5))
        if find_spec("torch"):
            yield from (case for count in (100, large) for case in _with_torch(member, count))
        if find_spec("jax"):
            yield from _with_jax(member, large)


SUITE = Suite(
    "frameworks",
    "A point for each member, in float64, with the members built inside the call. PyTorch is eager "
    "and validates; JAX is compiled beforehand.",
    _cases,
)

"""Families as pytrees of JAX arrays."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.parameters import layout
from expfam_runtime.errors import InputError
from expfam_runtime.extras import require
from expfam_runtime.family import Family
from expfam_runtime.interop.frameworks.arithmetic import TensorArithmetic
from expfam_runtime.interop.frameworks.domains import of_tensors
from expfam_runtime.interop.frameworks.member import BaseMember, Values
from expfam_runtime.interop.frameworks.operations import Operations, has_smooth_draws
from expfam_runtime.interop.frameworks.special import shifted_lgamma
from expfam_runtime.interop.frameworks.wrapping import namespace, require_family

if not TYPE_CHECKING:
    require("jax", "jax", "expfam.jax")

import jax
from jax import lax
from jax import numpy as jnp
from jax.scipy import special


class JaxArithmetic(TensorArithmetic):
    """JAX's arrays of one dtype. They are traced, so none is ever read."""

    ops, special = jnp, special

    def tensor(self, value: Any) -> Value:
        return None if value is None else jnp.asarray(value, self.dtype)

    def detach(self, x: Value) -> Value:
        return lax.stop_gradient(x)

    def arange(self, n: int, whole: bool = False) -> Value:
        return jnp.arange(n, dtype=int if whole else self.dtype)

    def gammaln(self, x: Value) -> Value:
        return shifted_lgamma(self, x)  # JAX's own also takes a sine, for negative x.

    def factor(self, matrix: Value) -> Value:
        return jnp.linalg.cholesky(matrix)

    def solve_lower(self, lower: Value, right: Value) -> Value:
        batch = jnp.broadcast_shapes(lower.shape[:-2], right.shape[:-2])
        lower, right = (jnp.broadcast_to(m, (*batch, *m.shape[-2:])) for m in (lower, right))
        return lax.linalg.triangular_solve(lower, right, left_side=True, lower=True)

    def if_any(self, needed: Value, work: Callable[[], Value], otherwise: Value) -> Value:
        # Without the checkpoint, a gradient would store zeros for each step of the skipped work.
        return lax.cond(needed.any(), jax.checkpoint(work), lambda: otherwise)

    def repeat(self, step: Callable[[Any], tuple[Any, Value]], state: Any, limit: int) -> Any:
        def turn(loop: tuple[Any, ...]) -> tuple[Any, ...]:
            state, more = lax.stop_gradient(step(loop[0]))
            return state, more.any(), loop[2] + 1

        start = (lax.stop_gradient(state), True, 0)
        return lax.stop_gradient(lax.while_loop(lambda s: s[1] & (s[2] < limit), turn, start)[0])


@cache
def _arithmetic(dtype: Any) -> JaxArithmetic:
    # Half precision has too few digits for these formulas.
    dtype = jnp.promote_types(dtype, jnp.float32)
    return JaxArithmetic(dtype, jnp.finfo(dtype))  # type: ignore[abstract]


class _Source:
    """Draws from a key, which is split for each."""

    def __init__(self, key: Value, dtype: Any) -> None:
        self._key, self._dtype = key, dtype

    def _next(self) -> Value:
        self._key, key = jax.random.split(self._key)
        return key

    def uniform(self, shape: Shape) -> Value:
        return jax.random.uniform(self._next(), shape, self._dtype)

    def normal(self, shape: Shape) -> Value:
        return jax.random.normal(self._next(), shape, self._dtype)

    def gamma(self, a: Value) -> Value:
        return jax.random.gamma(self._next(), a, dtype=self._dtype)

    def poisson(self, rate: Value) -> Value:
        return jax.random.poisson(self._next(), rate).astype(self._dtype)

    def binomial(self, n: Value, p: Value) -> Value:
        return jax.random.binomial(self._next(), n, p).astype(self._dtype)


@partial(jax.jit, static_argnums=(0, 1, 2, 3))
def _run(
    definition: Definition, operation: str, d: Any, options: Any, values: Values, key: Value
) -> Any:
    dtype = next(iter(values.values())).dtype
    xp = _arithmetic(dtype)
    if key is not None:
        options = (_Source(key, xp.dtype), *options)
    values = {name: xp.tensor(value) for name, value in values.items()}
    # An accelerator would otherwise multiply float32 matrices with ten bits.
    with jax.default_matmul_precision("highest"):
        results = getattr(Operations(xp, definition, d), operation)(values, *options)
    return tuple(result.astype(dtype) for result in results)


class Member(BaseMember):
    """The base of the classes that `wrap` returns: a pytree whose leaves are the parameters.

    Parameters
    ----------
    **parameters : array_like
        Those of the family. They broadcast, and each becomes an attribute. An invalid one raises a
        ValueError, or gives NaN if it is being traced.

    Examples
    --------
    >>> from expfam.jax import wrap
    >>> print(wrap(ef.Exponential)(rate=2.0).mean)
    0.5
    """

    def __init__(self, /, **parameters: Any) -> None:
        self._adopt(*self._accepted(parameters, True))
        self._given = {name: parameters[name] for name in self._definition.fixed}

    def _adopt(self, values: Values, batch: Shape, d: int | None) -> None:
        # Every leaf has the batch's axes, so that `vmap` can map over a member.
        shapes = {name: batch + self._definition.domains[name].shape(d) for name in values}
        self._values = {name: jnp.broadcast_to(values[name], shapes[name]) for name in values}
        self._d, self._kept, self._given = d, {}, {}

    @classmethod
    def _build(cls, values: Values, check: bool) -> Self:
        member = cls.__new__(cls)
        member._adopt(*cls._accepted(values, check))
        return member

    @classmethod
    def _unified(cls, given: Mapping[str, Any]) -> Values:
        values = {k: jnp.asarray(v) if isinstance(v, list | tuple) else v for k, v in given.items()}
        dtype = jnp.result_type(*values.values(), float)
        if not jnp.issubdtype(dtype, jnp.floating):
            raise InputError(f"{', '.join(given)} must be real, not {dtype}")
        return {name: jnp.asarray(value, dtype) for name, value in values.items()}

    @classmethod
    def _compute(cls, operation: str, d: int | None, values: Values, *options: Any) -> Any:
        return _run(cls._definition, operation, d, options, values, None)

    @classmethod
    def _arithmetic(cls, like: Value) -> Any:
        return _arithmetic(like.dtype)

    @classmethod
    def _readable(cls, values: Values, insist: bool = False) -> bool:
        # Inside `jit` even the result of an operation on constants is traced.
        traced = (*values.values(), lax.stop_gradient(jnp.zeros(())))
        return not any(isinstance(value, jax.core.Tracer) for value in traced)

    @classmethod
    def _tracked(cls, value: Any) -> bool | None:
        return None if isinstance(value, jax.core.Tracer) else False

    @classmethod
    def _to_numpy(cls, value: Value) -> Any:
        return np.asarray(value, jnp.promote_types(value.dtype, jnp.float32))

    @classmethod
    def _expanded(cls, value: Value, shape: Shape) -> Value:
        return jnp.broadcast_to(value, shape)

    def _layout(self) -> tuple[Shape, int | None]:
        return layout(self._values, self._definition.domains, self._d)

    @classmethod
    def from_member(cls, member: Family, *, dtype: Any = float) -> Self:
        """The same distribution as one of expfam's NumPy members.

        Parameters
        ----------
        member : Family
            A member of this family, or a batch.
        dtype : dtype
            That of the new arrays; by default JAX's own float.

        Returns
        -------
        Member
            The member, with JAX arrays as its parameters.

        Examples
        --------
        >>> print(wrap(ef.Exponential).from_member(ef.Exponential.fit([0.25, 0.75])).rate)
        2.0
        """
        return cls._from_member(member, partial(jnp.asarray, dtype=dtype))

    @property
    def batch_shape(self) -> Shape:
        """The shape to which the parameters broadcast, without their vector or matrix axes.

        Examples
        --------
        >>> wrap(ef.Exponential)(rate=[1.0, 2.0]).batch_shape
        (2,)
        """
        return self._layout()[0]

    @property
    def event_shape(self) -> Shape:
        """The shape of one observation.

        Examples
        --------
        >>> wrap(ef.Exponential)(rate=[1.0, 2.0]).event_shape
        ()
        """
        return self._definition.support.shape(self._layout()[1])

    def log_prob(self, x: Any) -> Value:
        """The log density, or for counts the log probability.

        Parameters
        ----------
        x : array_like
            Points, which broadcast with the batch.

        Returns
        -------
        jax.Array
            log p(x), which is -inf outside the support.

        Examples
        --------
        >>> print(wrap(ef.Exponential)(rate=1.0).log_prob(3.0))
        -3.0
        """
        return self._log_prob(x)

    def sample(self, key: Value, sample_shape: Shape | int = ()) -> Value:
        """Random draws. Continuous ones are a differentiable function of the parameters.

        Parameters
        ----------
        key : jax.Array
            A key from `jax.random.key`.
        sample_shape : int or tuple of int
            How many to draw from each member of the batch.

        Returns
        -------
        jax.Array
            The draws, of shape `sample_shape + batch_shape + event_shape`.

        Examples
        --------
        >>> import jax
        >>> wrap(ef.Exponential)(rate=2.0).sample(jax.random.key(0), 5).shape
        (5,)
        """
        batch, d = self._layout()
        shape = (*((sample_shape,) if isinstance(sample_shape, int) else sample_shape), *batch)
        if has_smooth_draws(self._definition):
            return _run(self._definition, "sample", d, (shape, True), self._values, key)[0]
        held = lax.stop_gradient(self._values)
        return _run(self._definition, "sample", d, (shape, False), held, key)[0]

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_leaves, ((self._family, self._d), tuple((self._values | self._kept).values()))

    def __repr__(self) -> str:
        shown = (f"{name}={value}" for name, value in self._values.items())
        return f"{type(self).__name__}({', '.join(shown)})"


def _from_leaves(kind: tuple[Any, int | None], leaves: Any) -> Member:
    """A member with no checks: transformations put tangents and placeholders in its leaves."""
    member = object.__new__(_wrapped(kind[0]))
    definition, leaves = kind[0].definition, list(leaves)
    member._values = dict(zip(of_tensors(definition.domains), leaves, strict=False))
    member._kept = dict(zip(member._kept_names, leaves[len(member._values) :], strict=False))
    member._d, member._given = kind[1], {}
    return member


def _leaves(member: Member) -> tuple[Any, Any]:
    leaves = member._values | member._kept
    keyed = [(jax.tree_util.GetAttrKey(name), value) for name, value in leaves.items()]
    return keyed, (member._family, member._d)


def wrap(family: type[Family]) -> type[Member]:
    """Turn a family into a pytree class that works under `jit`, `grad` and `vmap`.

    Parameters
    ----------
    family : type
        A class of the catalog, or one that was generated from your own card.

    Returns
    -------
    type
        A subclass of `Member` with the same keywords, whose methods are differentiable.

    Examples
    --------
    >>> import jax, expfam.jax
    >>> q = expfam.jax.wrap(ef.Exponential)(rate=2.0)
    >>> float(jax.grad(lambda q: q.log_prob(1.0))(q).rate)  # 1/rate - x
    -0.5
    """
    return _wrapped(require_family(family))


@cache
def _wrapped(family: type[Family]) -> type[Member]:
    attributes = namespace(family, "expfam.jax")
    for name in of_tensors(family.definition.domains):
        attributes[name] = property(lambda self, name=name: self._values[name])  # type: ignore[misc]
    wrapped = type(family.__name__, (Member,), attributes)
    jax.tree_util.register_pytree_with_keys(wrapped, _leaves, _from_leaves)
    return wrapped

"""Families as subclasses of `torch.distributions.Distribution`."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache, partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core import domains as core
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.sizes import Dimensions
from expfam_runtime.errors import InputError, UnsupportedError
from expfam_runtime.extras import require
from expfam_runtime.family import Family
from expfam_runtime.interop.frameworks import domains
from expfam_runtime.interop.frameworks.member import BaseMember, Values
from expfam_runtime.interop.frameworks.operations import Operations, has_smooth_draws
from expfam_runtime.interop.frameworks.wrapping import namespace, require_family

if not TYPE_CHECKING:
    require("torch", "torch", "expfam.torch")

import torch
from torch.distributions import Distribution, constraints, register_kl

from expfam_runtime.interop.frameworks.torch_arithmetic import (
    Source,
    arithmetic_of,
    is_concrete,
    is_transformed,
)
from expfam_runtime.interop.frameworks.torch_constraints import constraint, declared

#: Every wrapped family. A compiled graph can hold a place in this list, but not an object.
_DEFINITIONS: list[Definition] = []


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _run(family: int, operation: str, d: Any, names: Any, tensors: Any, options: Any) -> Any:
    """One operation. `torch.compile` traces its tensors, and does not read its Python."""
    dtype, device = tensors[0].dtype, tensors[0].device
    # Moments have no stable forms, and may cancel all of float32's digits. MPS lacks float64.
    wide = operation in ("mean", "variance") and device.type != "mps"
    xp = arithmetic_of(torch.float64 if wide else dtype, device)
    values = dict(zip(names, map(xp.tensor, tensors), strict=True))
    if operation == "sample":
        options = (Source(xp.dtype, device), *options)
    operations = Operations(
        xp, _DEFINITIONS[family], Dimensions(*d) if isinstance(d, tuple | list) else d and int(d)
    )
    results = getattr(operations, operation)(values, *options)
    return tuple(result if dtype is xp.dtype else result.to(dtype) for result in results)


class Member(BaseMember, Distribution):
    """The base of the classes that `wrap` returns: a `torch.distributions.Distribution`.

    Parameters
    ----------
    **parameters : tensor or float
        Those of the family. They broadcast, and each becomes an attribute.
    validate_args : bool, optional
        By default, tensors on the CPU are checked as PyTorch checks them. Elsewhere a check would
        wait for the device, so an invalid parameter gives NaN. True raises there too, and False
        checks nothing.

    Examples
    --------
    >>> import torch
    >>> from expfam.torch import wrap
    >>> wrap(ef.Exponential)(rate=torch.tensor([1.0, 2.0])).mean
    tensor([1.0000, 0.5000])
    """

    _place: ClassVar[int]

    def __init__(self, /, **parameters: Any) -> None:
        asked = None
        if "validate_args" not in self._definition.domains:
            asked = parameters.pop("validate_args", None)
        check = Distribution._validate_args if asked is None else asked
        self._adopt(*self._accepted(parameters, check, bool(asked)))
        self._given = {name: parameters[name] for name in self._definition.fixed}
        self._validate_args, self._insist = check, bool(asked)

    def _adopt(self, values: Values, batch: Shape, d: int | None) -> None:
        self._values, self._d, self._insist = values, d, False
        self._kept, self._given = {}, {}
        self._batch_shape = torch.Size(batch)
        self._event_shape = torch.Size(self._definition.support.shape(d))

    @classmethod
    def _build(cls, values: Values, check: bool) -> Self:
        member = cls.__new__(cls)
        member._adopt(*cls._accepted(values, check and Distribution._validate_args))
        return member

    @classmethod
    def _unified(cls, given: Mapping[str, Any]) -> Values:
        values, dtype, device = dict(given), None, None
        for name, value in given.items():
            if isinstance(value, np.ndarray):
                value = values[name] = torch.tensor(value)
            if isinstance(value, torch.Tensor):
                if value.is_complex():
                    raise InputError(f"{name} must be real, not {value.dtype}")
                if value.is_floating_point() and value.dtype is not dtype:
                    dtype = (
                        value.dtype if dtype is None else torch.promote_types(dtype, value.dtype)
                    )
                if device is None or device.type == "cpu":
                    device = value.device
        dtype = dtype or torch.get_default_dtype()
        return {name: torch.as_tensor(v, dtype=dtype, device=device) for name, v in values.items()}

    @classmethod
    def _compute(cls, operation: str, d: int | None, values: Values, *options: Any) -> Any:
        sizes = (d.rows, int(d)) if isinstance(d, Dimensions) else d
        return _run(cls._place, operation, sizes, tuple(values), tuple(values.values()), options)

    @classmethod
    def _arithmetic(cls, like: Value) -> Any:
        return arithmetic_of(like.dtype, like.device)

    @classmethod
    def _readable(cls, values: Values, insist: bool = False) -> bool:
        if torch.compiler.is_compiling():
            return False
        return all((insist or value.is_cpu) and is_concrete(value) for value in values.values())

    @classmethod
    def _tracked(cls, value: Any) -> bool | None:
        if not isinstance(value, torch.Tensor):
            return False
        if value.requires_grad and torch.is_grad_enabled():
            return True
        if torch.compiler.is_compiling():
            return False
        if is_transformed(value):
            return None
        return torch.autograd.forward_ad.unpack_dual(value).tangent is not None

    @classmethod
    def _to_numpy(cls, value: Value) -> Any:
        return value.detach().to("cpu", torch.promote_types(value.dtype, torch.float32)).numpy()

    @classmethod
    def _expanded(cls, value: Value, shape: Shape) -> Value:
        return value.expand(shape)

    def _layout(self) -> tuple[Shape, int | None]:
        return tuple(self._batch_shape), self._d

    @classmethod
    def from_member(cls, member: Family, *, dtype: Any = torch.float64, device: Any = None) -> Self:
        """The same distribution as one of expfam's NumPy members.

        Parameters
        ----------
        member : Family
            A member of this family, or a batch.
        dtype, device
            Those of the new tensors.

        Returns
        -------
        Member
            The member, with tensors as its parameters.

        Examples
        --------
        >>> wrap(ef.Exponential).from_member(ef.Exponential.fit([0.25, 0.75])).rate
        tensor(2., dtype=torch.float64)
        """
        return cls._from_member(member, partial(torch.tensor, dtype=dtype, device=device))

    def expand(self, batch_shape: Shape, _instance: Any = None) -> Self:
        """The same members over a larger batch.

        Parameters
        ----------
        batch_shape : tuple of int
            A shape to which the present one broadcasts.

        Returns
        -------
        Member
            A batch that shares this one's parameters.

        Examples
        --------
        >>> wrap(ef.Exponential)(rate=2.0).expand((3,)).rate
        tensor([2., 2., 2.])
        """
        if torch.broadcast_shapes(self._batch_shape, batch_shape) != tuple(batch_shape):
            raise InputError(f"cannot expand {tuple(self._batch_shape)} to {tuple(batch_shape)}")
        member = type(self).__new__(type(self)) if _instance is None else _instance
        member._adopt(self._values, batch_shape, self._d)
        member._kept, member._given = self._kept, self._given
        member._validate_args, member._insist = self._validate_args, self._insist
        return member

    def log_prob(self, value: Any) -> Value:
        """The log density, or for counts the log probability.

        Parameters
        ----------
        value : tensor
            Points, which broadcast with the batch.

        Returns
        -------
        tensor
            log p(value). Outside the support it is -inf, if validation lets that pass.

        Examples
        --------
        >>> wrap(ef.Exponential)(rate=1.0).log_prob(3.0)
        tensor(-3.)
        """
        return self._log_prob(value, self._validate_args, self._insist)

    def _draw(self, sample_shape: Shape, smooth: bool) -> Value:
        shape = (*sample_shape, *self._batch_shape)
        return self._compute("sample", self._d, self._values, shape, smooth)[0]

    def sample(self, sample_shape: Shape = ()) -> Value:
        """Random draws from PyTorch's global generator, with no gradient.

        Parameters
        ----------
        sample_shape : tuple of int
            How many to draw from each member of the batch.

        Returns
        -------
        tensor
            The draws, of shape `sample_shape + batch_shape + event_shape`.

        Examples
        --------
        >>> wrap(ef.Exponential)(rate=[1.0, 2.0]).sample((5,)).shape
        torch.Size([5, 2])
        """
        with torch.no_grad():
            return self._draw(sample_shape, False)

    def rsample(self, sample_shape: Shape = ()) -> Value:
        """Reparameterised draws, which are a differentiable function of the parameters.

        Parameters
        ----------
        sample_shape : tuple of int
            How many to draw from each member of the batch.

        Returns
        -------
        tensor
            The draws, of shape `sample_shape + batch_shape + event_shape`.

        Examples
        --------
        >>> import torch
        >>> wrap(ef.Exponential)(rate=torch.tensor(2.0, requires_grad=True)).rsample().requires_grad
        True
        """
        if not self.has_rsample:
            raise UnsupportedError(f"draws of {type(self).__name__} jump, so use `sample`")
        return self._draw(sample_shape, True)

    def __reduce__(self) -> tuple[Any, ...]:
        base = wrap(self._family)
        return _empty, (self._family, None if type(self) is base else type(self)), vars(self)

    def __repr__(self) -> str:
        shown = (f"{k}: {v if v.numel() == 1 else v.size()}" for k, v in self._values.items())
        return f"{type(self).__name__}({', '.join(shown)})"


def _empty(family: type[Family], subclass: type[Member] | None) -> Member:
    return object.__new__(subclass or wrap(family))


@register_kl(Member, Member)  # type: ignore[untyped-decorator]
def _kl(p: Member, q: Member) -> Value:
    if p._definition is not q._definition:
        raise UnsupportedError(f"no KL is known from {type(p).__name__} to {type(q).__name__}")
    return p._kl(q)


@register_kl(Member, Distribution)  # type: ignore[untyped-decorator]
@register_kl(Distribution, Member)  # type: ignore[untyped-decorator]
def _kl_with_another(p: Distribution, q: Distribution) -> Value:
    other = type(q if isinstance(p, Member) else p)
    raise UnsupportedError(
        f"no KL is known between a family of expfam and {other.__module__}.{other.__name__}: "
        f"build both distributions, the prior too, with expfam.torch.wrap"
    )


def wrap(family: type[Family]) -> type[Member]:
    """Turn a family into a subclass of `torch.distributions.Distribution`.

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
    >>> import torch, expfam.torch
    >>> rate = torch.tensor(2.0, requires_grad=True)
    >>> expfam.torch.wrap(ef.Exponential)(rate=rate).log_prob(torch.tensor(1.0)).backward()
    >>> rate.grad  # 1/rate - x
    tensor(-0.5000)
    """
    return _wrapped(require_family(family))


@cache
def _wrapped(family: type[Family]) -> type[Member]:
    attributes = namespace(family, "expfam.torch")
    definition = family.definition

    def dependent(domain: core.Domain) -> Any:
        return constraints.dependent(is_discrete=domain.integer, event_dim=domain.rank)

    def support(self: Member) -> Any:
        values = {name: self._parameter(name) for name in self._values}
        xp = self._arithmetic(next(iter(values.values())))
        return constraint(definition.support, {**values, "d": self._d, "xp": xp}, closure=True)

    varying = constraints.dependent_property(
        support, is_discrete=definition.support.integer, event_dim=definition.support.rank
    )
    _DEFINITIONS.append(definition)
    own = {
        "_place": _DEFINITIONS.index(definition),
        "support": declared(definition.support, closure=True) or varying,
        "arg_constraints": {
            name: declared(domain) or dependent(domain)
            for name, domain in domains.of_tensors(definition.domains).items()
        },
        "has_rsample": has_smooth_draws(definition),
    }
    return type(family.__name__, (Member,), own | attributes)

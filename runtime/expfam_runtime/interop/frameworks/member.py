"""The methods that a member has in both frameworks."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, get_args

import numpy as np

from expfam_runtime.arithmetic import Value
from expfam_runtime.arithmetic.interface import Shape
from expfam_runtime.core.constrained import Complex, Matrices
from expfam_runtime.core.definition import Definition
from expfam_runtime.core.domains import Circle, Domain
from expfam_runtime.core.parameters import describe, layout
from expfam_runtime.core.rounding import SLACK
from expfam_runtime.core.sizes import Dimensions
from expfam_runtime.errors import ArgumentError, InputError, UnsupportedError
from expfam_runtime.family import Family
from expfam_runtime.information.fisher import Coordinates
from expfam_runtime.interop.frameworks import domains
from expfam_runtime.interop.frameworks.wrapping import broadcast

Values = dict[str, Value]


class BaseMember:
    """A member of a family, or a batch of them, whose parameters are tensors.

    Each parameter is an attribute, and takes the place of any method with its name. So nothing here
    calls a public method.
    """

    _family: ClassVar[type[Family]]
    _definition: ClassVar[Definition]
    _kept_names: ClassVar[list[str]]
    _can_cross: ClassVar[bool]
    _values: Values
    #: The blocks of theta, if the member was made from them and its parameters can saturate.
    _kept: Values
    #: The fixed parameters as the caller gave them, where that is known.
    _given: Mapping[str, Any]

    @classmethod
    def _unified(cls, given: Mapping[str, Any]) -> Values:
        """Tensors of one floating dtype and one device."""
        raise NotImplementedError

    @classmethod
    def _compute(cls, operation: str, d: int | None, values: Values, *options: Any) -> Any:
        """Call a method of `Operations`."""
        raise NotImplementedError

    @classmethod
    def _arithmetic(cls, like: Value) -> Any:
        raise NotImplementedError

    @classmethod
    def _readable(cls, values: Values, insist: bool = False) -> bool:
        """Whether to raise an error for a bad value, which means reading it on the host."""
        raise NotImplementedError

    @classmethod
    def _tracked(cls, value: Any) -> bool | None:
        """Whether a derivative is being taken in a value; None if a transformation hides that."""
        raise NotImplementedError

    @classmethod
    def _to_numpy(cls, value: Value) -> Any:
        raise NotImplementedError

    @classmethod
    def _build(cls, values: Values, check: bool) -> Self:
        raise NotImplementedError

    def _keeping(self, theta: Sequence[Value], fixed: Mapping[str, Any]) -> Self:
        names, ranks = self._kept_names, self._definition.source_to_natural.returns
        blocks = zip(names, theta, ranks, strict=False)
        self._kept = {name: self._spread(block, abs(rank)) for name, block, rank in blocks}
        self._given = fixed
        return self

    def _layout(self) -> tuple[Shape, int | None]:
        """The batch shape and the dimension."""
        raise NotImplementedError

    @classmethod
    def _named(
        cls, given: Mapping[str, Any], wanted: Mapping[str, Domain]
    ) -> tuple[dict[str, Any], int | None]:
        """The wanted keywords that are tensors, and the dimension if it is known without them."""
        if sorted(given) != sorted(wanted):
            names, found = (", ".join(keys) or "none" for keys in (wanted, given))
            raise ArgumentError(
                f"{cls.__name__} needs the keywords: {names}; it was given: {found}"
            )
        tensors = {name: given[name] for name in domains.of_tensors(wanted)}
        if len(tensors) == len(wanted):
            return tensors, cls._definition.dimension
        d = given["d"]
        if not (isinstance(d, int) and d >= getattr(wanted["d"], "lower", 0)):
            d = layout({"d": np.asarray(d, float)}, wanted)[1]
        return tensors, d

    @classmethod
    def _accepted(
        cls, given: Mapping[str, Any], check: bool, insist: bool = False
    ) -> tuple[Values, Shape, int | None]:
        """Parameters as tensors, with their layout. One that is invalid and unreadable is NaN."""
        tensors, d = cls._named(given, cls._definition.domains)
        values, wanted = cls._unified(tensors), domains.of_tensors(cls._definition.domains)
        batch, d = layout(values, wanted, d)
        if check and cls._readable(values, insist):
            for name, domain in wanted.items():
                cls._require_inside(name, values[name], domain, {**values, "d": d})
        elif check:
            values = dict(zip(wanted, cls._compute("valid_or_nan", d, values), strict=True))
        return values, batch, d

    @classmethod
    def _require_inside(
        cls, name: str, value: Value, domain: Domain, context: Values, ends: str = "own"
    ) -> None:
        xp = cls._arithmetic(value)
        context = {**context, "xp": xp}
        if domains.surely_inside(xp, domain, value, context):
            return
        inside = cls._to_numpy(domains.contains(xp, domain, xp.number(value), context, ends)) > 0
        if not inside.all():
            index = np.unravel_index(inside.argmin(), inside.shape)
            event = tuple(value.shape[value.ndim - domain.rank :])
            culprit = np.broadcast_to(cls._to_numpy(value), inside.shape + event)[index]
            place = f"{name}[{', '.join(map(str, index))}]" if index else "it"
            raise InputError(f"{name} must be {domain.rule}, but {place} is {describe(culprit)}")

    def _spread(self, value: Value, rank: int, *others: Shape) -> Value:
        """Broadcast a result over the whole batch."""
        batch, event = tuple(value.shape[: value.ndim - rank]), value.shape[value.ndim - rank :]
        whole = broadcast(batch, self._layout()[0], *others)
        return value if whole == batch else self._expanded(value, (*whole, *event))

    @classmethod
    def _expanded(cls, value: Value, shape: Shape) -> Value:
        raise NotImplementedError

    def _blocks(self, operation: str, ranks: Sequence[int], *options: Any) -> tuple[Value, ...]:
        found = self._compute(operation, self._layout()[1], self._values, *options)
        return tuple(self._spread(v, abs(rank)) for v, rank in zip(found, ranks, strict=True))

    def _parameter(self, name: str) -> Value:
        if name not in self._values:
            return self._layout()[1]
        return self._spread(self._values[name], self._definition.domains[name].rank)

    def _as_reals(self, support: Complex, x: Any) -> Any:
        """Complex observations as their real parts followed by their imaginary parts."""
        if isinstance(x, int | float | complex | list | tuple | np.ndarray):
            return support.as_reals(x)
        if "complex" not in str(x.dtype):
            return x
        return support.join(x.real, x.imag, xp=self._arithmetic(x.real))

    def _as_angles(self, support: Circle, z: Any) -> Any:
        """Complex observations as their angles; NaN off the unit circle."""
        if isinstance(z, complex | np.ndarray):
            return support.as_reals(z)
        xp = self._arithmetic(z.real)
        return xp.where(abs(abs(z) - 1) <= SLACK, xp.atan2(z.imag, z.real), np.nan)

    def _log_prob(self, x: Any, check: bool = False, insist: bool = False) -> Value:
        support = self._definition.support
        if isinstance(support, Complex):
            x = self._as_reals(support, x)
        elif isinstance(support, Circle) and "complex" in str(getattr(x, "dtype", type(x))):
            x = self._as_angles(support, x)
        values = self._unified({**self._values, **self._kept, "x": x})
        (batch, d), shape = self._layout(), tuple(values["x"].shape)
        points, event = shape[: len(shape) - support.rank], support.shape(d)
        if shape[len(points) :] != event:
            raise InputError(f"x must end in the shape {event} of one point; its shape is {shape}")
        broadcast(points, batch)
        if check and self._readable(values, insist):
            self._require_inside("x", values["x"], support, {**values, "d": d}, "closed")
        return self._spread(self._compute("log_prob", d, values)[0], 0, points)

    def _kl(self, other: BaseMember) -> Value:
        if not isinstance(other, BaseMember) or other._definition is not self._definition:
            raise ArgumentError(
                f"KL needs two members of one family, not {type(self).__name__} and "
                f"{type(other).__name__}"
            )
        (batch, d), (other_batch, other_d) = self._layout(), other._layout()
        if d != other_d:
            raise InputError(f"the members have the dimensions {d} and {other_d}")
        broadcast(batch, other_batch)
        sides = (("p", self._values | self._kept), ("q", other._values | other._kept))
        values = self._unified({f"{k}_{tag}": v for tag, side in sides for k, v in side.items()})
        fixed = domains.of_tensors(self._definition.fixed)
        apart = tuple([name for name in fixed if self._apart(other, name, values)])
        return self._spread(self._compute("kl", d, values, apart)[0], 0, other_batch)

    def _apart(self, other: BaseMember, name: str, values: Values) -> bool:
        """Whether the KL must allow for a fixed parameter that two members do not share."""
        a, b = [member._given.get(name, member._values[name]) for member in (self, other)]
        if a is b or (isinstance(a, int | float) and isinstance(b, int | float) and a == b):
            return False
        whole, readable = self._definition.fixed[name].integer, self._readable(values)
        differs = readable and bool((values[f"{name}_p"] != values[f"{name}_q"]).any())
        tracked: list[bool | None] = [] if whole else [self._tracked(a), self._tracked(b)]
        if not whole and self._can_cross:
            return differs or not readable or any(tracked) or None in tracked
        if differs:
            raise InputError(f"the members are of two families: their fixed {name} differs")
        if any(tracked):
            raise UnsupportedError(
                f"this KL has no known derivative in the fixed {name} of one member alone: give "
                f"both members the same tensor, or detach it"
            )
        return None in tracked

    def entropy(self) -> Value:
        """The Shannon entropy, or for continuous data the differential entropy.

        Returns
        -------
        tensor
            -E[log p(x)] in nats, for each member of the batch.

        Examples
        --------
        >>> round(float(wrap(ef.Exponential)(rate=1.0).entropy()), 4)
        1.0
        """
        return self._blocks("entropy", [0])[0]

    def kl_divergence(self, other: Self) -> Value:
        """The Kullback-Leibler divergence from this member to another.

        Parameters
        ----------
        other : Member
            A member of the same family. The batches broadcast.

        Returns
        -------
        tensor
            KL(self || other), in nats.

        Examples
        --------
        >>> Exponential = wrap(ef.Exponential)
        >>> round(float(Exponential(rate=1.0).kl_divergence(Exponential(rate=2.0))), 4)  # 1 - log 2
        0.3069
        """
        return self._kl(other)

    @property
    def mean(self) -> Value:
        """The mean of x; for an angle, the direction of E[exp(ix)].

        Examples
        --------
        >>> float(wrap(ef.Exponential)(rate=2.0).mean)
        0.5
        """
        return self._blocks("mean", [self._definition.support.rank])[0]

    @property
    def variance(self) -> Value:
        """The variance of x, or of each of its entries.

        Examples
        --------
        >>> float(wrap(ef.Exponential)(rate=2.0).variance)
        0.25
        """
        return self._blocks("variance", [self._definition.support.rank])[0]

    @property
    def parameters(self) -> Values:
        """Every parameter by name, the fixed ones last.

        Examples
        --------
        >>> list(wrap(ef.Exponential)(rate=2.0).parameters)
        ['rate']
        """
        names = (*self._definition.parameters, *self._definition.fixed)
        return {name: self._parameter(name) for name in names}

    @property
    def natural(self) -> tuple[Value, ...]:
        """The natural parameters theta, as a tuple with a tensor for each block.

        Examples
        --------
        >>> float(wrap(ef.Exponential)(rate=2.0).natural[0])
        -2.0
        """
        return self._blocks("natural", self._definition.source_to_natural.returns)

    @property
    def expectation(self) -> tuple[Value, ...]:
        """The expectation parameters eta = E[t(x)], as a tuple with a tensor for each block.

        Examples
        --------
        >>> float(wrap(ef.Exponential)(rate=2.0).expectation[0])
        0.5
        """
        return self._blocks("expectation", self._definition.source_to_expectation.returns)

    def fisher_information(self, coordinates: Coordinates = "source") -> Value:
        """The Fisher information matrix of one observation.

        Parameters
        ----------
        coordinates : {"source", "natural", "expectation"}
            Whether it is about the family's own parameters, theta or eta.

        Returns
        -------
        tensor
            A matrix for each member, with the rows of a NumPy member's `fisher_information`.

        Examples
        --------
        >>> wrap(ef.Exponential)(rate=2.0).fisher_information().tolist()
        [[0.25]]
        """
        if coordinates not in get_args(Coordinates):
            raise InputError(
                f'coordinates must be "source", "natural" or "expectation", not {coordinates!r}'
            )
        return self._blocks("fisher_information", [2], coordinates)[0]

    def to_member(self) -> Family:
        """The same distribution in NumPy, for the rest of expfam.

        Returns
        -------
        Family
            A member, or a batch, with copies of the parameters.

        Examples
        --------
        >>> wrap(ef.Exponential)(rate=2.0).to_member()
        Exponential(rate=2.0)
        """
        values = {name: self._parameter(name) for name in self._definition.domains}
        return self._family(**values | {k: self._to_numpy(values[k]) for k in self._values})

    @classmethod
    def _from_member(cls, member: Family, convert: Callable[[Any], Value]) -> Self:
        if not isinstance(member, cls._family):
            raise ArgumentError(f"expected a {cls.__name__} of expfam, not {type(member).__name__}")
        values = {name: member.context[name] for name in cls._definition.domains}
        tensors = {
            k: convert(np.array(values[k])) for k in domains.of_tensors(cls._definition.domains)
        }
        return cls._build(values | tensors, True)

    @classmethod
    def _at_blocks(
        cls, operation: str, names: Sequence[str], blocks: Sequence[Any], fixed: Mapping[str, Any]
    ) -> tuple[Any, Values]:
        """An operation's result at the blocks of theta or of eta, and the fixed parameters."""
        definition = cls._definition
        if len(blocks) != len(names):
            raise ArgumentError(f"expected the blocks {', '.join(names)}, but got {len(blocks)}")
        tensors, d = cls._named(fixed, definition.fixed)
        values = cls._unified({**dict(zip(names, blocks, strict=True)), **tensors})
        for name, rank in zip(names, definition.source_to_natural.returns, strict=True):
            if values[name].ndim < abs(rank):
                kind = "a square matrix" if abs(rank) == 2 else "a vector"
                raise InputError(f"{name} must be {kind}; its shape is {tuple(values[name].shape)}")
        known = {name: values[name] for name in tensors}
        d = layout(known, definition.fixed, d)[1]
        return cls._compute(operation, d, values), {**fixed, **known}

    @classmethod
    def _from_blocks(
        cls, side: str, names: Sequence[str], blocks: Sequence[Any], fixed: Mapping[str, Any]
    ) -> Self:
        source, known = cls._at_blocks(f"from_{side}", names, blocks, fixed)
        try:
            return cls._build(
                dict(zip(cls._definition.parameters, source, strict=True)) | known, True
            )
        except InputError as failure:
            region = getattr(cls._definition, f"{side}_domain")
            rule = f", which must satisfy {region.rule}" if region else ""
            raise InputError(
                f"no {cls.__name__} was found for {', '.join(names)}{rule}: {failure}"
            ) from None

    @classmethod
    def from_natural(cls, *blocks: Any, **fixed: Any) -> Self:
        """The member with the given natural parameters theta.

        Parameters
        ----------
        *blocks, **fixed : tensor
            One argument for each block of theta, and the family's fixed parameters by name.

        Returns
        -------
        Member
            The member, which is differentiable in them.

        Examples
        --------
        >>> float(wrap(ef.Exponential).from_natural(-2.0).rate)
        2.0
        """
        member = cls._from_blocks("natural", cls._definition.theta, blocks, fixed)
        names = cls._kept_names
        values = cls._unified(dict(zip(names, blocks, strict=False)) | member._values)
        return member._keeping([values[name] for name in names], fixed)

    @classmethod
    def from_expectation(cls, *blocks: Any, **fixed: Any) -> Self:
        """The member with the given expectation parameters eta, the mean of t(x).

        Parameters
        ----------
        *blocks, **fixed : tensor
            One argument for each block of eta, and the family's fixed parameters by name.

        Returns
        -------
        Member
            The member, which is differentiable in them.

        Examples
        --------
        >>> float(wrap(ef.Exponential).from_expectation(0.5).rate)
        2.0
        """
        return cls._from_blocks("expectation", cls._definition.eta, blocks, fixed)._keeping(
            (), fixed
        )

    @classmethod
    def F(cls, *theta: Any, **fixed: Any) -> Value:
        """The log normalizer, as a function of the natural parameters.

        Parameters
        ----------
        *theta, **fixed : tensor
            One argument for each block of theta, and the family's fixed parameters by name.

        Returns
        -------
        tensor
            F(theta), which is NaN outside its domain.

        Examples
        --------
        >>> round(float(wrap(ef.Exponential).F(-2.0)), 4)  # -log(-theta)
        -0.6931
        """
        return cls._at_blocks("F", cls._definition.theta, theta, fixed)[0][0]

    @classmethod
    def grad_F(cls, *theta: Any, **fixed: Any) -> tuple[Value, ...]:
        """The gradient of the log normalizer, which is the mean of t(x).

        Parameters
        ----------
        *theta, **fixed : tensor
            One argument for each block of theta, and the family's fixed parameters by name.

        Returns
        -------
        tuple of tensor
            The blocks of eta.

        Examples
        --------
        >>> float(wrap(ef.Exponential).grad_F(-2.0)[0])
        0.5
        """
        return tuple(cls._at_blocks("grad_F", cls._definition.theta, theta, fixed)[0])

    @classmethod
    def _free_size(cls, d: int | None) -> int:
        return sum([domains.free_size(domain, d) for domain in cls._definition.parameters.values()])

    @classmethod
    def _dimension(cls, given: Any) -> int | None:
        """The dimension, if the free parameters have one, from what the caller says of it."""
        definition = cls._definition
        rows = any(isinstance(v, Matrices) or v.by_rows for v in definition.parameters.values())
        if rows and isinstance(given, tuple | list) and len(given) == 2:
            return Dimensions(*given)
        d = definition.dimension or given
        if rows or cls._free_size(1) != cls._free_size(2):
            if not (isinstance(d, Dimensions if rows else int) and d > 0):
                raise ArgumentError(
                    f"the size of {cls.__name__} depends on its dimension: pass one, such as "
                    f"dimension={'(2, 3)' if rows else 3}"
                )
            return d
        return None

    @classmethod
    def unconstrained_size(cls, dimension: int | tuple[int, int] | None = None) -> int:
        """How many outputs a network needs for `from_unconstrained`.

        Parameters
        ----------
        dimension : int or tuple of int, optional
            The length of the family's vectors and matrices, if it has any; for rectangular
            matrices, their numbers of rows and of columns.

        Returns
        -------
        int
            The length of the last axis that `from_unconstrained` takes.

        Examples
        --------
        >>> wrap(ef.MultivariateNormal).unconstrained_size(3)  # 3 means and 6 covariances
        9
        """
        return cls._free_size(cls._dimension(dimension))

    @classmethod
    def from_unconstrained(cls, output: Any, /, **fixed: Any) -> Self:
        """A valid member for any finite numbers, such as the last layer of a network.

        A bound is kept by softplus, two by the logistic function, a simplex by softmax, a sphere by
        scaling, and a matrix by its Cholesky factor.

        Parameters
        ----------
        output : tensor
            Its last axis has `unconstrained_size` entries, which go to the parameters in order. The
            other axes are the batch.
        **fixed : tensor
            The family's fixed parameters. Rectangular matrices also need the keyword `dimension`.

        Returns
        -------
        Member
            The member, which is differentiable in `output`.

        Examples
        --------
        >>> round(float(wrap(ef.Exponential).from_unconstrained([0.0]).rate), 4)  # log(1 + exp(0))
        0.6931
        """
        definition = cls._definition
        stated = None if "dimension" in definition.fixed else fixed.pop("dimension", None)
        tensors, d = cls._named(fixed, definition.fixed)
        values = cls._unified({"x": output, **tensors})
        known = {name: values[name] for name in tensors}
        size = values["x"].shape[-1] if values["x"].ndim else -1
        d = layout(known, definition.fixed, d)[1]
        if d is None and (stated is not None or cls._free_size(2) == 0):
            d = cls._dimension(stated)
        elif d is None and cls._free_size(1) != cls._free_size(2):
            d = 0  # the greatest dimension that needs fewer entries, found bit by bit
            for bit in range(24, -1, -1):
                d += 2**bit if cls._free_size(d + 2**bit) < size else 0
            d += 1
        if cls._free_size(d) != size:
            example = f" for dimension {d}" if d else ""
            raise InputError(
                f"the last axis of the output must have {cls._free_size(d)} entries{example}; "
                f"its shape is {tuple(values['x'].shape)}"
            )
        source = cls._compute("from_unconstrained", d, values)
        given = dict(zip(definition.parameters, source, strict=False)) | fixed | known
        return cls._build(given, bool(known))._keeping(source[len(definition.parameters) :], fixed)

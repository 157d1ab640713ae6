"""A family with its fixed parameters and the shape of its rows: what no step of a fit changes."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from math import inf, prod
from operator import add
from typing import Any, NamedTuple, cast

import numpy as np

from expfam_runtime.arithmetic import FLOATS, Array
from expfam_runtime.arithmetic.interface import Mask, Shape
from expfam_runtime.coordinates import coordinate_count
from expfam_runtime.core.domains import Domain, Interval, Simplex, Sphere, Vectors
from expfam_runtime.family import Family
from expfam_runtime.mixtures.learning.data import Block, Data
from expfam_runtime.mixtures.learning.family.loops import in_floats, kernel_of
from expfam_runtime.mixtures.learning.family.quadratic import Quadratic, recognise, upper_triangle
from expfam_runtime.mixtures.learning.parts import Blur, Members, Part, Values
from expfam_runtime.parallel.blocks import rows_per_block

# How far inside a closed end at 0 a limit member is put: its reciprocal can still be summed.
_OFF_ZERO = 1e-150
# Beyond this many features, they are quicker to write side by side than far apart, and code that
# is unrolled over them takes longer to compile than it saves.
_WIDE = 32


def entries_of(domain: Domain) -> Interval | None:
    """The interval in which each number of a value lies, if there is one."""
    inner = domain.entries if isinstance(domain, Vectors) else domain
    return inner if isinstance(inner, Interval) else None


def constant_bounds(domain: Domain) -> tuple[float, float]:
    """The bounds of each number of a value, without any that depend on other parameters."""
    if (entries := entries_of(domain)) is None:
        return -inf, inf
    lower, upper = entries.lower, entries.upper
    return -inf if callable(lower) else lower, inf if callable(upper) else upper


class Layout(NamedTuple):
    """All that compiled code depends on, besides the shapes of its arguments."""

    family: type[Family]
    quadratic: Quadratic | None
    columns: Shape

    def context(self, fixed: Sequence[Any]) -> dict[str, Any]:
        """The fixed parameters by name."""
        return dict(zip(self.family.definition.fixed, fixed, strict=True))


class Model(Part):
    """The shapes and domains of a family's part.

    Args:
        family: the class of its members.
        fixed: checked values of all its fixed parameters, which are guesses for the `estimated`.
        estimated: those that are estimated for each component.
        first: a few of the part's own rows.
    """

    def __init__(
        self,
        family: type[Family],
        fixed: Mapping[str, Array],
        estimated: Sequence[str],
        first: Array,
    ) -> None:
        definition, rank = family.definition, family.definition.support.rank
        self.family, self.definition, self.estimated = family, definition, tuple(estimated)
        self.fixed = {name: fixed[name] for name in definition.fixed if name not in estimated}
        self.shape, self.row_size = first.shape[1:], prod(first.shape[1:])
        #: The shape of the independent columns in a row: () or (count,).
        self.columns = first.shape[1 : first.ndim - rank]
        self.dimension = definition.support.dimension_of(first.shape)
        self.discrete = definition.support.integer
        t = definition.t.within(FLOATS, {"x": first[:1], **fixed})
        #: The shape of each block of t in one row, after the columns.
        self.blocks = [b.shape[b.ndim - r :] for b, r in zip(t, definition.t.returns, strict=True)]
        #: The number of features of one row: a 1, and then t.
        self.width = 1 + prod(self.columns) * sum(map(prod, self.blocks))
        #: With a quadratic, a point near the data about which its features are taken.
        self.quadratic, self.centre = None, np.zeros(0)
        if definition.centring and not estimated:
            self.quadratic = recognise(family, self.dimension, self.fixed)
        if self.quadratic:
            self.centre = self.base(Block(first, None)).mean(axis=1)
            d = len(self.centre)
            self.width = 1 + d + (d * (d + 1) // 2 if self.quadratic.full else d)
        self.layout = Layout(family, self.quadratic, self.columns)
        self.component_size = prod(self.columns) * sum(
            coordinate_count(domain.shape(self.dimension), domain.rank)
            - isinstance(domain, Simplex | Sphere)
            for domain in self.domains.values()
        )
        pairs = ((name, entries_of(domain)) for name, domain in definition.parameters.items())
        #: The parameters that may sit on an end of their domain.
        self.closed = [name for name, entries in pairs if entries and any(entries.closed)]
        self.fixed_ranks = tuple(map(np.ndim, self.fixed.values()))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "definition"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, definition=state["family"].definition)

    @property
    def domains(self) -> dict[str, Domain]:
        """The domain of everything that is estimated."""
        domains = self.definition.domains
        return {name: domains[name] for name in (*self.definition.parameters, *self.estimated)}

    def run(self, function: Callable[..., Any], ranks: tuple[int, ...], *arguments: Any) -> Any:
        """`function(layout, *arguments, *fixed)`, where the components are a batch."""
        arguments = (*arguments, *self.fixed.values())
        if self.width <= _WIDE:
            kernel = kernel_of(function, cast(Hashable, self.layout), ranks + self.fixed_ranks)
            if plan := kernel.plan(arguments):
                return plan(arguments)[0]
        return function(self.layout, *arguments)

    def base(self, block: Block) -> Array:
        """The linear block of a quadratic family, with one column per row."""
        centring, values = self.definition.centring, {"x": block.x, **self.fixed}
        assert centring is not None
        base: Array = block.once(
            "base", lambda: centring.base.within(FLOATS, values).reshape(len(block), -1).T
        )
        return base

    def features(self, block: Block) -> Array:
        """A 1 and then t, with one column per row. A quadratic's t is about the centre."""
        return block.once("features", lambda: self._features(block))

    def _features(self, block: Block) -> Array:
        if self.quadratic is None:
            flat = np.ones((len(block), self.width), order="C" if self.width > _WIDE else "F")
            t = self.definition.t.within(FLOATS, {"x": block.x, **self.fixed})
            return self.flatten(t, flat).T
        features, d = np.empty((self.width, len(block))), len(self.centre)
        features[0] = 1
        u = np.subtract(self.base(block), self.centre[:, None], out=features[1 : d + 1])
        if not self.quadratic.full:
            np.square(u, out=features[d + 1 :])
            return features
        for i, start in enumerate(d + 1 + np.flatnonzero(np.equal(*upper_triangle(d)))):
            np.multiply(u[i], u[i:], out=features[start : start + d - i])
        return features

    def carrier(self, data: Data) -> float:
        """The weighted sum of k(x) over the part's own rows."""
        rows = rows_per_block(self.row_size / 16)
        return float(data.once((self, "k"), lambda: data.reduce(self._carrier, add, rows)))

    def _carrier(self, block: Block) -> float:
        own = self.own(block)[0]
        x, weights = own.x, own.weights
        if self.definition.constant_carrier and len(own):
            x, weights = x[:1], np.array([len(x) if weights is None else weights.sum()])
        (k,) = in_floats(self.definition.k, {"x": x, **self.fixed})
        if not np.isfinite(k).all():
            (k,) = self.definition.k.blocks({"x": x, **self.fixed})
        k = np.broadcast_to(k, (len(x), *self.columns))
        return float((k if weights is None else weights @ k).sum())

    def no_blur(self, count: int) -> Blur:
        """One that changes nothing."""
        rank = 1 + bool(self.quadratic and self.quadratic.full)
        losses = np.zeros((count, *self.columns))
        return Blur(np.zeros((count,) + self.centre.shape * rank), losses > 0, losses)

    def context(self, values: Values) -> dict[str, Any]:
        """Everything that a formula or a bound may ask for."""
        return {"d": self.dimension, **self.fixed, **values}

    def clipped(self, values: Values, margin: bool = False) -> Values:
        """Values within their closed bounds or, with `margin`, so far in that theta is finite."""
        if not self.closed:
            return values
        values, context = dict(values), self.context(values)
        for name in self.closed:
            entries = entries_of(self.definition.parameters[name])
            assert entries is not None
            ends = zip(entries.bounds(context), entries.closed, (1, -1), strict=True)
            for end, closed, inward in ends:
                if closed:
                    if margin:
                        end = end + inward * (abs(end) * 2 * FLOATS.unit + _OFF_ZERO)
                    values[name] = (np.maximum if inward > 0 else np.minimum)(values[name], end)
        return values

    def failures(self, values: Values) -> Mask | None:
        """Which entries of the batch are not members; None if all are."""
        context, domains = self.context(values), self.definition.domains
        if all(domains[name].holds(v, context) for name, v in values.items()):
            return None
        masks = [domains[name].contains(v, context) for name, v in values.items()]
        return ~np.asarray(np.logical_and.reduce(np.broadcast_arrays(*masks)))

    def fixed_in(self, columns: Any) -> Values:
        """The fixed parameters of the columns that an index picks."""
        if not self.columns:
            return dict(self.fixed)
        return {name: np.broadcast_to(v, self.columns)[columns] for name, v in self.fixed.items()}

    def flatten(self, blocks: Sequence[Array], out: Array) -> Array:
        """Put blocks of t or of theta side by side in `out`, after its first column."""
        for place, block in zip(self.unflatten(out), blocks, strict=True):
            place[...] = block
        return out

    def unflatten(self, flat: Array) -> list[Array]:
        """Views of the blocks that lie side by side after the first column."""
        blocks, start = [], 1
        for shape in self.blocks:
            size = prod(self.columns + shape)
            blocks.append(flat[:, start : start + size].reshape(len(flat), *self.columns, *shape))
            start += size
        return blocks

    def batch(self, members: Members) -> Family:
        """The components, as one checked batch."""
        return self.family(**members.values, **self.fixed)._with_estimated(self.estimated)
